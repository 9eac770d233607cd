//! A problem from JSON, and its plan.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::{Args, Operation, Scalar};
use crate::api::Plan;
use crate::api::family;
use crate::api::specs::{Given, placed};
use crate::api::traits::{Family, Key, Options};
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::plan::{self, Place, Role};
use crate::profile::{parse_problems, read_problems};
use crate::runtime::{Device, Executable, PackedWeights, Tensor, pairs};
use crate::shape::TensorSpec;

/// One operation with its shapes and options, validated. It needs no device, and clones are cheap.
///
/// It is displayed as JSON in canonical form, and two are equal if that is.
#[derive(Clone)]
pub struct Problem {
    inner: plan::Problem,
    json: Arc<str>,
}

impl Problem {
    fn new(inner: plan::Problem) -> Self {
        Self { json: inner.to_string().into(), inner }
    }

    /// The problem that `json` holds. An error names the field at fault.
    pub fn from_json(json: &str) -> Result<Self> {
        let mut problems = parse_problems(json, "the problem")?;
        ensure!(problems.len() == 1, "expected one problem, not {}", problems.len());
        Ok(Self::new(problems.remove(0)))
    }

    /// The problems of a file, which holds one object, an array of them, or one a line.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        Ok(read_problems(path.as_ref())?.into_iter().map(Self::new).collect())
    }

    /// The operation that `op` names.
    pub fn operation(&self) -> Operation {
        Operation(self.inner.interface())
    }

    /// The operands that a run may read, apart from the [`kept`](Self::kept) ones.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &TensorSpec)> {
        self.operands(&[Role::Input, Role::Updated])
    }

    /// The operands that a run writes. One that is updated in place is an input too.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &TensorSpec)> {
        self.operands(&[Role::Output, Role::Updated])
    }

    /// The operands of a backward pass that its [`forward`](Self::forward) pass writes.
    pub fn kept(&self) -> impl Iterator<Item = (&str, &TensorSpec)> {
        self.operands(&[Role::Kept])
    }

    fn operands(&self, roles: &'static [Role]) -> impl Iterator<Item = (&str, &TensorSpec)> {
        let operands = self.inner.signature().operands.iter().filter(|operand| roles.contains(&operand.role));
        operands.map(|operand| (operand.name.as_str(), &operand.spec))
    }

    /// The spec of the operand `name`.
    pub fn spec(&self, name: &str) -> Result<&TensorSpec> {
        let operand = self.inner.operand(name).ok_or_else(|| {
            let names: Vec<_> = self.inner.signature().operands.iter().map(|operand| &operand.name).collect();
            invalid!("this {} has no operand `{name}`; it has {names:?}", self.inner.op())
        })?;
        Ok(&operand.spec)
    }

    /// The scalars that a run may give.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> {
        let ours = &self.inner.signature().scalars;
        self.operation().scalars().filter(|scalar| ours.iter().any(|(name, _)| *name == scalar.name))
    }

    /// The operand that a plan's `pack` takes, if the problem is `packed`.
    pub fn packed_operand(&self) -> Option<&str> {
        let weights = self.inner.signature().operands.iter().find(|operand| operand.is_weights);
        weights.filter(|_| self.inner.settings().packed).map(|operand| operand.name.as_str())
    }

    /// The same problem, for operands with these strides and alignments. Their dtypes and shapes must be its own.
    pub fn with_specs(&self, specs: &[(&str, &TensorSpec)]) -> Result<Self> {
        self.problem_for(specs, false).map(Self::new)
    }

    /// The forward pass of a backward problem. It writes the [`kept`](Self::kept) operands, with the same specs.
    pub fn forward(&self) -> Result<Self> {
        ensure!(self.inner.settings().is_backward(), "this {} is a forward pass itself", self.inner.op());
        ops::forward_of(&self.inner).map(Self::new)
    }

    /// Says why `device` cannot run this problem, if its limits rule that out. It compiles and allocates nothing.
    pub fn check(&self, device: &Device) -> Result<()> {
        Executable::recipe_only(device, &self.inner).map(drop)
    }

    /// Plans and compiles, for operands with exactly this problem's specs.
    pub fn plan(&self, device: &Device) -> Result<Plan<Self>> {
        Plan::new(self, device, &self.inner, false)
    }

    /// Runs once with a cached plan, on tensors with any strides. It does not wait.
    pub fn run(&self, args: Args<'_>) -> Result<()> {
        family::run(self, &args.into())
    }
}

impl Options for Problem {
    fn problem_for(&self, given: Given<'_>, _: bool) -> Result<plan::Problem> {
        let mut stored = Vec::new();
        for &(name, spec) in given {
            let (needed, held) = (self.spec(name)?.dtype(), pairs(spec));
            ensure!(held.dtype() == needed, "{name} must be {needed}, not {}", spec.dtype());
            stored.push(held);
        }
        let given: Vec<_> = given.iter().map(|&(name, _)| name).zip(&stored).collect();
        let mut problem = placed(&self.inner, self.inner.settings().clone(), &given)?;
        problem.name.clone_from(&self.inner.name);
        Ok(problem)
    }

    fn write_key(&self, key: &mut Key) {
        (TypeId::of::<Self>(), self).hash(key);
    }
}

impl Family for Problem {
    type Args<'a> = Args<'a>;
}

impl Plan<Problem> {
    /// Does the work that depends on the weights alone, for a `packed` problem.
    ///
    /// The result is a snapshot: `weights` may then be changed or dropped.
    pub fn pack(&self, weights: &Tensor) -> Result<PackedWeights> {
        self.pack_weights(weights)
    }

    /// Whether a run touches the operand `name`. Any other may be left out of its [`Args`].
    pub fn needs(&self, name: &str) -> bool {
        let index = self.executable.problem().signature().position(name);
        index.is_some_and(|index| self.executable.recipe().each_run_uses(Place::Operand(index)))
    }

    /// What `clprim run --json` prints: the `algorithm`, `schedule`, `scratch_bytes`, `parameters`, `parts` and more.
    pub fn to_json(&self) -> String {
        let plan = self.executable.recipe();
        let parts = plan.parts.iter().map(
            |part| json!({"problem": part.problem.to_json(), "parameters": part.parameters, "source": part.origin}),
        );
        let summary = json!({
            "algorithm": plan.algorithm,
            "schedule": plan.schedule,
            "scratch_bytes": plan.scratch_bytes,
            "launches": plan.launches.len(),
            "parameters": plan.parameters,
            "source": plan.origin,
            "parts": parts.collect::<Vec<_>>(),
        });
        summary.to_string()
    }
}

impl PartialEq for Problem {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Eq for Problem {}

impl Hash for Problem {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.json.hash(hasher);
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.json)
    }
}

impl std::fmt::Debug for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Problem({self})")
    }
}
