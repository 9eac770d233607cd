//! A validated problem of any operation.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::erased::{AnyFields, AnyOperation, object};
use super::{
    Arg, Buffer, Fields, HostTensors, Interface, Operand, Operation, Parameters, Place, PlanBuilder, Recipe, Reference,
    Role, Settings, Signature, View,
};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::shape::Layout;

/// Keeps sums and small multiples of any field far from overflow.
const MAX_WHOLE_NUMBER: u64 = 1 << 40;

/// One operation with its shapes and options. `ops::problem` and `ops::parse` make one.
#[derive(Clone)]
pub struct Problem {
    /// Any text; not part of the problem's identity.
    pub name: Option<String>,
    interface: &'static Interface,
    fields: Arc<dyn AnyFields>,
    /// Made only when a profile, a file or a message needs it.
    fields_json: Arc<OnceLock<Map<String, Value>>>,
    settings: Arc<Settings>,
    signature: Arc<Signature>,
    operation: Arc<dyn AnyOperation>,
    last_step: LastStep,
}

/// What is done to a plan after its operation has added the launches.
type LastStep = fn(&mut PlanBuilder<'_>) -> Result<()>;

impl Problem {
    pub(crate) fn new<F: Fields>(fields: F, settings: Settings) -> Result<Self> {
        refuse_huge_numbers(&fields)?;
        Self::validated(Interface::of::<F>(), &fields, settings)
    }

    fn validated(interface: &'static Interface, fields: &dyn AnyFields, mut settings: Settings) -> Result<Self> {
        let (op, dtype) = (interface.op, settings.dtype);
        ensure!(
            interface.dtypes.contains(&dtype),
            "dtype of {op} must be one of {:?}, not {dtype}",
            interface.dtype_names()
        );
        ensure!(interface.has_backward || !settings.is_backward(), "pass: {op} has no backward pass");
        if let Some(algorithm) = &settings.algorithm {
            let known = interface.algorithms;
            ensure!(known.contains(&algorithm.as_str()), "algorithm `{algorithm}` is not one of {op}'s: {known:?}");
        }
        if !interface.uses_layout {
            settings.layout = Layout::default();
        }
        let (fields, operation) = fields.validated(&settings)?;
        let signature = operation.signature(&settings)?.resolve(interface, &mut settings)?;

        // So that each mixture of dtypes has one spelling, `dtype` is always that of the leading operand.
        let leader = interface.operands.iter().find(|declared| !declared.has_fixed_dtype);
        let leader = leader.and_then(|leader| signature.operands.iter().find(|operand| leader.is_named(&operand.name)));
        if let Some(&dtype) = leader.and_then(|leader| settings.dtypes.get(&leader.name)) {
            let dtypes = signature.operands.iter().map(|operand| (operand.name.clone(), operand.spec.dtype)).collect();
            return Self::validated(interface, &*fields, Settings { dtype, dtypes, ..settings });
        }
        let (settings, signature, fields_json) = (Arc::new(settings), Arc::new(signature), Arc::default());
        Ok(Self { name: None, interface, fields, fields_json, settings, signature, operation, last_step: |_| Ok(()) })
    }

    /// The same fields under other settings, planned by their own operation.
    pub(crate) fn revalidated(&self, settings: Settings) -> Result<Self> {
        Self::validated(self.interface, &*self.fields, settings)
    }

    /// As [`Problem::revalidated`], for the fields that [`Fields::ragged`] gives.
    pub(crate) fn ragged(&self, settings: Settings) -> Result<Self> {
        Self::validated(self.interface, &*self.fields.ragged(), settings)
    }

    /// The same problem, planned by `operation` instead.
    pub(crate) fn planned_by(self, operation: impl Operation) -> Self {
        Self { operation: Arc::new(operation), ..self }
    }

    pub(crate) fn ending_with(self, last_step: LastStep) -> Self {
        Self { last_step, ..self }
    }

    pub fn op(&self) -> &'static str {
        self.interface.op
    }

    pub fn interface(&self) -> &'static Interface {
        self.interface
    }

    /// The operation's own fields, in canonical form.
    pub fn fields(&self) -> &Map<String, Value> {
        self.fields_json.get_or_init(|| self.fields.to_json())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn dtype(&self) -> DType {
        self.settings.dtype
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn operand(&self, name: &str) -> Option<&Operand> {
        self.signature.position(name).map(|index| &self.signature.operands[index])
    }

    /// The operand `name` as this problem's plan sees it.
    pub fn view(&self, name: &str) -> Result<View> {
        let index = self.signature.position(name).ok_or_else(|| invalid!("missing operand {name}"))?;
        Ok(View { buffer: Buffer::at(Place::Operand(index)), spec: self.signature.operands[index].spec.clone() })
    }

    /// The run-time scalar `name`, as a kernel argument.
    pub fn scalar(&self, name: &str) -> Result<Arg> {
        let index = self.signature.scalars.iter().position(|(known, _)| *known == name);
        let index = index.ok_or_else(|| invalid!("missing scalar {name}"))?;
        Ok(Arg::Scalar { index, wide: self.real() == DType::F64 })
    }

    /// The type of its real arithmetic and scalars: f64 if any operand is, and otherwise f32.
    pub fn real(&self) -> DType {
        let has_f64 = self.signature.operands.iter().any(|operand| operand.spec.dtype == DType::F64);
        if has_f64 { DType::F64 } else { self.dtype().accumulator() }
    }

    /// The form in problem files.
    pub fn to_json(&self) -> Value {
        let mut json = self.fields().clone();
        json.extend(object(&*self.settings));
        json.insert("op".into(), self.op().into());
        json.extend(self.name.clone().map(|name| ("name".into(), name.into())));
        json.into()
    }

    /// The form that is equal for all problems that share a plan: no name, and every scalar 1.
    pub fn identity(&self) -> Value {
        let mut json = Self { name: None, ..self.clone() }.to_json();
        for (name, _) in &self.signature.scalars {
            if let Some(value) = json.get_mut(name) {
                *value = 1.into();
            }
        }
        json
    }

    pub fn flops(&self) -> f64 {
        self.operation.flops(self)
    }

    pub fn default_parameters(&self, device: &DeviceInfo) -> Parameters {
        self.operation.default(self, device)
    }

    pub fn space(&self, device: &DeviceInfo) -> Vec<Parameters> {
        let (mut space, mut seen) = (self.operation.space(self, device), HashSet::new());
        space.retain(|parameters| seen.insert(parameters.clone()));
        space
    }

    pub fn reference<'a>(&'a self, inputs: &'a HostTensors) -> Reference<'a> {
        self.operation.reference(self, inputs)
    }

    /// The largest error that `recipe` may make in an output of `dtype`, as a share of its largest magnitude.
    pub fn tolerance(&self, recipe: &Recipe, dtype: DType) -> f64 {
        let plain = |dtype| match dtype {
            DType::F64 => 1e-12,
            DType::F32 => self.operation.tolerance(),
            DType::F16 => 2e-3,
            DType::BF16 => 1.6e-2,
            _ => 0.0,
        };
        if !dtype.is_float() {
            return 0.0;
        }
        let inherited = match self.settings.dtypes.is_empty() {
            true if dtype.size() > self.dtype().size() => plain(self.dtype()),
            true => 0.0,
            // Inputs are exact in any dtype, but what the forward pass kept has been rounded.
            false => (self.signature.operands.iter().enumerate())
                .filter(|(index, operand)| operand.role == Role::Kept && recipe.uses(Place::Operand(*index)))
                .fold(0.0, |coarsest, (_, kept)| plain(kept.spec.dtype).max(coarsest)),
        };
        plain(dtype).max(inherited).max(recipe.allowed_error)
    }

    pub(crate) fn f32_tolerance(&self) -> f64 {
        self.operation.tolerance()
    }

    pub(super) fn add_launches(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        self.operation.plan(plan, parameters)?;
        (self.last_step)(plan)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_json().fmt(formatter)
    }
}

impl std::fmt::Debug for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self}")
    }
}

fn refuse_huge_numbers(fields: &dyn AnyFields) -> Result<()> {
    // A seed and the bits of a fill are the whole numbers that are not sizes.
    for (name, value) in fields.to_json().iter().filter(|(name, _)| *name != "seed" && *name != "bits") {
        ensure!(!is_too_large(value), "too large: {name} is {value}");
    }
    Ok(())
}

fn is_too_large(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_too_large),
        _ => value.as_u64().or(value.as_i64().map(i64::unsigned_abs)).is_some_and(|number| number > MAX_WHOLE_NUMBER),
    }
}
