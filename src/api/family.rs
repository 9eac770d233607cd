//! What every family of operations shares: from options and operands to a problem, a plan and a run.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::plan::{Pass, Problem, Settings};
use crate::runtime::{Bindings, Device, Executable, Tensor};
use crate::shape::{Layout, TensorSpec};

/// The specs of the operands that a caller gave, by name.
#[derive(Clone, Copy)]
pub struct Specs<'a>(pub &'a [(&'a str, &'a TensorSpec)]);

impl<'a> Specs<'a> {
    /// The operand `name` or, failing that, its gradient, which has the same shape.
    pub fn optional(self, name: &str) -> Option<&'a TensorSpec> {
        let exact = self.0.iter().find(|(given, _)| *given == name);
        exact.or_else(|| self.0.iter().find(|(given, _)| given.strip_prefix('d') == Some(name))).map(|&(_, spec)| spec)
    }

    pub fn get(self, name: &str) -> Result<&'a TensorSpec> {
        self.optional(name).ok_or_else(|| invalid!("missing operand {name}"))
    }

    pub fn has(self, name: &str) -> bool {
        self.optional(name).is_some()
    }

    pub fn shape(self, name: &str) -> Result<Vec<usize>> {
        Ok(self.get(name)?.shape().into())
    }

    /// The layout nearest to that of `name`, which results then share.
    pub fn layout(self, name: &str) -> Result<Layout> {
        let spec = self.get(name)?;
        let channels_inmost = spec.shape().len() > 2 && spec.strides()[1] == 1 && !spec.is_dense(Layout::ChannelsFirst);
        Ok(if channels_inmost { Layout::ChannelsLast } else { Layout::ChannelsFirst })
    }
}

/// A public options type. Its hash keys the plan cache, so it must cover every field.
pub trait Describe: Hash + 'static {
    /// The problem for these operands, with natural strides. `settings` has the data's dtype and the pass.
    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem>;
}

/// The options of an operation, such as `Gemm` or `Conv`. It cannot be implemented outside this crate.
pub trait Family: Describe {
    /// The tensors and scalars of one run.
    type Args<'a>: Into<Bindings<'a>>;
}

/// An operation that has a backward pass. It cannot be implemented outside this crate.
pub trait Differentiable: Family {
    /// The tensors of one run of the backward pass.
    type BackwardArgs<'a>: Into<Bindings<'a>>;
}

/// The backward pass of `F`, made by its `backward`. It computes just the gradients that its arguments have room for.
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Backward<F> {
    pub(super) forward: F,
    pub(super) accumulate: bool,
}

impl<F: Differentiable> Backward<F> {
    /// Adds into the gradients instead of overwriting them.
    pub fn accumulate(self, accumulate: bool) -> Self {
        Self { accumulate, ..self }
    }

    /// Runs once, with a cached plan. It does not wait.
    pub fn run(&self, args: F::BackwardArgs<'_>) -> Result<()> {
        run(self, &args.into())
    }

    /// Plans for tensors that lie as these do.
    pub fn plan_for(&self, args: F::BackwardArgs<'_>) -> Result<super::Plan<Self>> {
        plan_for(self, &args.into())
    }
}

impl<F: Differentiable> Describe for Backward<F> {
    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let names = specs.0.iter().filter_map(|(name, _)| name.strip_prefix('d')).filter(|&name| name != "y");
        let gradients = Some(names.map(String::from).collect());
        self.forward
            .problem(specs, Settings { pass: Pass::Backward, gradients, accumulate: self.accumulate, ..settings })
    }
}

impl<F: Differentiable> Family for Backward<F> {
    type Args<'a> = F::BackwardArgs<'a>;
}

/// The problem for operands that lie exactly as `specs` say.
pub fn problem(family: &impl Describe, specs: Specs<'_>) -> Result<Problem> {
    let data = specs.0.iter().find(|(name, _)| !["indices", "condition"].contains(name));
    let dtype = data.map(|(_, spec)| spec.dtype()).unwrap_or_default();
    let mut natural = family.problem(specs, Settings { dtype, ..Settings::default() })?;
    if !natural.settings().is_backward() && specs.0.iter().any(|(name, _)| natural.operand(name).is_none()) {
        natural = ops::with_settings(&natural, Settings { keep: true, ..natural.settings().clone() })?;
    }
    let mut settings = natural.settings().clone();
    for &(name, spec) in specs.0 {
        let needed = &natural.operand(name).ok_or_else(|| invalid!("these options take no operand {name}"))?.spec;
        ensure!(spec.dtype() == needed.dtype(), "{name} must be {}, not {}", needed.dtype(), spec.dtype());
        ensure!(spec.shape() == needed.shape(), "{name} must have shape {:?}, not {:?}", needed.shape(), spec.shape());
        settings = settings.placing(name, spec);
    }
    ops::with_settings(&natural, settings)
}

/// The spec of the result `y` for these operands.
pub fn output_spec(family: &impl Describe, specs: &[(&str, &TensorSpec)]) -> Result<TensorSpec> {
    let problem = problem(family, Specs(specs))?;
    problem.operand("y").map(|y| y.spec.clone()).ok_or_else(|| invalid!("missing operand y"))
}

pub fn plan<F: Family>(family: &F, device: &Device, specs: &[(&str, &TensorSpec)]) -> Result<super::Plan<F>> {
    Executable::plan(device, &problem(family, Specs(specs))?).map(super::Plan::new)
}

pub fn plan_for<F: Family>(family: &F, bindings: &Bindings<'_>) -> Result<super::Plan<F>> {
    plan(family, device_of(bindings)?, &specs_of(bindings))
}

/// The one-call form with the caller's outputs.
pub fn run(family: &impl Describe, bindings: &Bindings<'_>) -> Result<()> {
    cached(family, bindings)?.run(bindings)
}

/// The one-call form that allocates and returns `y`.
pub fn apply(family: &impl Describe, inputs: Bindings<'_>) -> Result<Tensor> {
    let executable = cached(family, &inputs)?;
    let y = executable.problem().operand("y").ok_or_else(|| invalid!("missing operand y"))?;
    let y = Tensor::empty(executable.device(), &y.spec)?;
    executable.run(&inputs.with_output(&y))?;
    Ok(y)
}

impl Bindings<'_> {
    fn with_output<'b>(&'b self, y: &'b Tensor) -> Bindings<'b> {
        let tensors = self.tensors.iter().copied().chain([("y", y)]).collect();
        Bindings { tensors, scalars: self.scalars.clone(), packed: self.packed }
    }
}

fn cached<F: Describe>(family: &F, bindings: &Bindings<'_>) -> Result<Executable> {
    let mut key = Key::default();
    (std::any::TypeId::of::<F>(), family).hash(&mut key);
    for (name, tensor) in &bindings.tensors {
        (name, tensor.spec()).hash(&mut key);
    }
    device_of(bindings)?.cached_plan(&key.0, || problem(family, Specs(&specs_of(bindings))))
}

fn device_of<'a>(bindings: &Bindings<'a>) -> Result<&'a Device> {
    bindings.tensors.first().map(|(_, tensor)| tensor.device()).ok_or_else(|| invalid!("missing operands"))
}

fn specs_of<'a>(bindings: &Bindings<'a>) -> Vec<(&'a str, &'a TensorSpec)> {
    bindings.tensors.iter().map(|&(name, tensor)| (name, tensor.spec())).collect()
}

/// Keeps all that is hashed, so that equal keys mean equal problems.
#[derive(Default)]
struct Key(SmallVec<[u8; 1024]>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
