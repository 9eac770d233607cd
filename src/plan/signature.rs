//! The tensors and scalars that a problem takes and gives.

use std::collections::BTreeMap;

use super::{Interface, Role, Scalar, Settings};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, invalid};
use crate::shape::{Layout, TensorSpec};

/// The values that an operand may hold, for those who fill it at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Any,
    Positive,
    /// Numbers whose product, however long, neither vanishes nor overflows.
    Factors,
    /// Whole numbers from 0 up to, but not including, this one.
    Below(usize),
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub name: String,
    pub role: Role,
    pub spec: TensorSpec,
    pub values: Values,
    /// Whether this is the operand that `packed` is about.
    pub is_weights: bool,
    /// Whether the kernels take any strides. If not, other strides than the natural ones go through a copy.
    pub any_strides: bool,
    /// Whether the caller's strides differ from the natural ones.
    pub restrided: bool,
    /// The inputs that this output may be exactly.
    pub may_be: &'static [&'static str],
    /// The same, for this input's gradient.
    pub gradient_may_be: &'static [&'static str],
}

impl Operand {
    /// An operand that is naturally dense and row-major.
    pub fn new(role: Role, name: &str, dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            role,
            spec: TensorSpec::new(dtype, shape).map_err(|error| invalid!("{error} of {name}"))?,
            values: Values::Any,
            is_weights: false,
            any_strides: false,
            restrided: false,
            may_be: &[],
            gradient_may_be: &[],
        })
    }

    pub fn input(name: &str, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::new(Role::Input, name, dtype, shape)
    }

    pub fn output(name: &str, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::new(Role::Output, name, dtype, shape)
    }

    pub fn layout(mut self, layout: Layout) -> Self {
        self.spec = self.spec.with_layout(layout);
        self
    }

    pub fn values(self, values: Values) -> Self {
        Self { values, ..self }
    }

    pub fn weights(self) -> Self {
        Self { is_weights: true, ..self }
    }

    pub fn any_strides(self) -> Self {
        Self { any_strides: true, ..self }
    }

    pub fn may_be(self, inputs: &'static [&'static str]) -> Self {
        Self { may_be: inputs, ..self }
    }

    pub fn gradient_may_be(self, inputs: &'static [&'static str]) -> Self {
        Self { gradient_may_be: inputs, ..self }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Output | Role::Updated)
    }

    fn gradient(&self, role: Role) -> Self {
        let may_be = if role == Role::Output { self.gradient_may_be } else { &[] };
        Self { name: format!("d{}", self.name), role, values: Values::Any, may_be, ..self.clone() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub operands: Vec<Operand>,
    /// Each is named after the problem's field that holds the value to use when the caller gives none.
    pub scalars: Vec<(&'static str, Scalar)>,
}

impl Signature {
    pub fn new(operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { operands: operands.into_iter().collect(), scalars: Vec::new() }
    }

    pub fn scalar(mut self, name: &'static str, value: Scalar) -> Self {
        self.scalars.push((name, value));
        self
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    /// Turns a forward signature into that of the pass in `settings`, and brings those into canonical form.
    pub(super) fn resolve(mut self, interface: &Interface, settings: &mut Settings) -> Result<Self> {
        self.check_declared(interface)?;
        let mut dtypes = std::mem::take(&mut settings.dtypes);
        self.apply_dtypes(interface, &mut dtypes, settings)?;
        if settings.is_backward() {
            self.turn_backward(interface, settings)?;
            self.apply_dtypes(interface, &mut dtypes, settings)?;
            for Operand { name, spec, .. } in self.operands.iter().filter(|o| interface.source_of(&o.name).is_some()) {
                ensure!(spec.dtype.is_float(), "{name} is a gradient, so it must be a float, not {}", spec.dtype);
            }
        } else {
            ensure!(settings.gradients.is_none(), "gradients needs \"pass\": \"backward\"");
            ensure!(!settings.accumulate, "accumulate needs \"pass\": \"backward\"");
            settings.packed &= self.operands.iter().any(|operand| operand.is_weights);
            settings.keep &= self.operands.iter().any(|operand| operand.role == Role::Kept);
            self.operands.retain(|operand| operand.role != Role::Kept || settings.keep);
            for kept in self.operands.iter_mut().filter(|operand| operand.role == Role::Kept) {
                kept.role = Role::Output;
            }
        }
        if let Some(name) = dtypes.keys().next() {
            return Err(invalid!("dtypes: this problem has no operand `{name}`"));
        }
        self.place_operands(settings)?;
        Ok(self)
    }

    /// Tells the author of an operation where its signature and its declarations disagree.
    fn check_declared(&self, interface: &Interface) -> Result<()> {
        for Operand { name, role, .. } in &self.operands {
            let declared = interface.operand(name).map(|declared| declared.role);
            let agrees = declared == Some(*role) || (declared, *role) == (Some(Role::Updated), Role::Input);
            ensure!(agrees, "{} does not declare {name} as {role:?} in its OPERANDS", interface.op);
        }
        self.scalars.iter().try_for_each(|(name, _)| interface.domain(name).map(drop))
    }

    /// Takes from `wanted` the dtypes of the operands so far, and notes in `settings` those that change anything.
    fn apply_dtypes(
        &mut self,
        interface: &Interface,
        wanted: &mut BTreeMap<String, DType>,
        settings: &mut Settings,
    ) -> Result<()> {
        for Operand { name, spec, .. } in &mut self.operands {
            let Some(dtype) = wanted.remove(name).filter(|&dtype| dtype != spec.dtype) else { continue };
            interface.check_dtype(name, spec.dtype, dtype)?;
            settings.dtypes.insert(name.clone(), dtype);
            spec.dtype = dtype;
        }
        Ok(())
    }

    /// The backward pass may read the forward pass's inputs and outputs, and `dy`.
    fn turn_backward(&mut self, interface: &Interface, settings: &mut Settings) -> Result<()> {
        ensure!(!settings.keep && !settings.packed, "keep and packed need \"pass\": \"forward\"");
        let is_source = |operand: &&Operand| {
            operand.role == Role::Input
                && operand.spec.dtype.is_float()
                && interface.operand(&operand.name).is_some_and(|declared| declared.has_gradient)
        };
        let sources: Vec<_> = self.operands.iter().filter(is_source).cloned().collect();
        let dy = self.position("y").map(|y| self.operands[y].gradient(Role::Input));
        let dtype = dy.as_ref().filter(|_| !sources.is_empty()).map_or(settings.dtype, |dy| dy.spec.dtype);
        ensure!(dtype.is_float(), "pass: only floats have gradients, and this {} has {dtype}", interface.op);
        let names: Vec<_> = sources.iter().map(|operand| operand.name.clone()).collect();
        if let Some(wanted) = &settings.gradients {
            ensure!(!wanted.is_empty(), "gradients is empty; name some of {names:?}");
            if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
                return Err(invalid!("gradients: `{unknown}` has no gradient here; choose from {names:?}"));
            }
        }
        settings.gradients.take_if(|wanted| wanted.len() == names.len());

        for operand in &mut self.operands {
            operand.role = match operand.role {
                Role::Output | Role::Kept => Role::Kept,
                Role::Input | Role::Updated => Role::Input,
            };
        }
        self.operands.extend(dy);
        let role = if settings.accumulate { Role::Updated } else { Role::Output };
        let wanted = |source: &&Operand| settings.gradients.as_ref().is_none_or(|names| names.contains(&source.name));
        self.operands.extend(sources.iter().filter(wanted).map(|source| source.gradient(role)));
        Ok(())
    }

    fn place_operands(&mut self, settings: &mut Settings) -> Result<()> {
        if let Some(name) = settings.strides.keys().chain(&settings.unaligned).find(|n| self.position(n).is_none()) {
            return Err(invalid!("this problem has no operand `{name}`"));
        }
        for operand in &mut self.operands {
            let name = &operand.name;
            operand.spec.aligned = !settings.unaligned.contains(name);
            let Some(strides) = settings.strides.remove(name) else { continue };
            let named = |error: Error| invalid!("strides of {name}: {error}");
            let spec = operand.spec.clone().with_strides(&strides).map_err(named)?;
            if !operand.spec.has_strides(&strides) {
                ensure!(
                    !operand.is_written() || !spec.may_overlap_itself(),
                    "output {name} ({spec}) overlaps itself, as a broadcast view does"
                );
                settings.strides.insert(name.clone(), strides);
                (operand.spec, operand.restrided) = (spec, true);
            }
        }
        Ok(())
    }
}
