//! A user's own elementwise arithmetic.

use crate::api::Plan;
use crate::api::family;
use crate::api::macros::family;
use crate::api::options::{following_layout, wide_axes};
use crate::api::specs::{Describe, Specs};
use crate::engines::fold::Reduction;
use crate::error::{Result, ensure};
use crate::ops;
use crate::ops::elementwise::{EXPRESSION_INPUTS, EXPRESSION_SCALARS, ExpressionFields, ExpressionInput};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::{TensorSpec, broadcast_shapes};

/// An OpenCL C expression over up to eight named tensors and eight named scalars, optionally reduced.
///
/// It may use `+ - * /`, comparisons, `&& || !`, `?:`, numbers, `INFINITY`, `NAN`, `M_PI_F`, `M_E_F` and the common
/// maths functions. Every value is an f32, so `1 / 2` is 0.5. Nothing else is accepted, which keeps this safe.
///
/// The inputs broadcast, and may have any strides and any dtype but f64 and complex. `y` may be one of them.
///
/// ```
/// # use clprim::{Device, Expression, ExpressionArgs, Reduction, Tensor};
/// # let device = Device::best()?;
/// let p = Tensor::from_slice(&device, &[3], &[1.0f32, 5.0, 2.0])?;
/// let q = Tensor::from_slice(&device, &[3], &[2.0f32, 1.0, 2.5])?;
/// let loss = Tensor::full(&device, &[1], 0.0f32)?;
/// let hinge = Expression::new("fmax(fabs(p - q) - margin, 0)", &["p", "q"]).scalars(&["margin"]);
/// hinge.reduce(Reduction::Sum, &[0]).run(ExpressionArgs::new(&[&p, &q], &loss).scalars(&[0.75]))?;
/// assert_eq!(loss.to_vec::<f32>()?, [3.5]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Expression {
    text: String,
    inputs: Vec<String>,
    scalars: Vec<String>,
    reduce: Option<Reduction>,
    axes: Vec<i64>,
}

impl Expression {
    /// `text`, over tensors with these names. Runs give the tensors in the same order, and errors call them x0, x1...
    pub fn new(text: &str, inputs: &[&str]) -> Self {
        Self { text: text.into(), inputs: owned(inputs), scalars: Vec::new(), reduce: None, axes: Vec::new() }
    }

    /// Names the scalars, whose values each run gives in the same order. One that is not given is 1.
    pub fn scalars(self, names: &[&str]) -> Self {
        Self { scalars: owned(names), ..self }
    }

    /// Reduces the values over `axes`, which may count from the end and stay with size 1.
    pub fn reduce(self, reduction: Reduction, axes: &[isize]) -> Self {
        Self { reduce: Some(reduction), axes: wide_axes(axes), ..self }
    }

    /// Runs once with a cached plan, and returns a new tensor with the first float input's dtype. It does not wait.
    pub fn apply(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        family::apply(self, bind(inputs))
    }

    /// Plans for these inputs and a dense result. For other strides or another dtype, use `plan_for`.
    pub fn plan(&self, device: &Device, inputs: &[&TensorSpec]) -> Result<Plan<Self>> {
        family::plan(self, device, &named(inputs).collect::<Vec<_>>())
    }

    /// The spec of the result for these inputs.
    pub fn output_spec(&self, inputs: &[&TensorSpec]) -> Result<TensorSpec> {
        family::output_spec(self, &named(inputs).collect::<Vec<_>>())
    }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

/// The names of the slots, then one that no plan knows, so that a surplus is an error.
fn slots<'a>(names: &'a [&'a str], surplus: &'a str) -> impl Iterator<Item = &'a str> {
    names.iter().copied().chain([surplus])
}

fn named<'a, T>(inputs: &[&'a T]) -> impl Iterator<Item = (&'a str, &'a T)> {
    slots(EXPRESSION_INPUTS, "x8").zip(inputs.iter().copied())
}

fn bind<'a>(inputs: &[&'a Tensor]) -> Bindings<'a> {
    Bindings { tensors: named(inputs).collect(), ..Bindings::default() }
}

/// The tensors and scalars of one run of an [`Expression`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ExpressionArgs<'a>(Bindings<'a>);

impl<'a> ExpressionArgs<'a> {
    /// The inputs, in the order of their names, and the result: f32, f16 or bf16, or i64 for an argmax.
    pub fn new(inputs: &[&'a Tensor], y: &'a Tensor) -> Self {
        Self(bind(inputs).tensor("y", y))
    }

    /// The scalars, in the order of their names.
    pub fn scalars(self, values: &[f64]) -> Self {
        let scalars = slots(EXPRESSION_SCALARS, "s8").zip(values.iter().map(|&value| value.into())).collect();
        Self(Bindings { scalars, ..self.0 })
    }
}

#[doc(hidden)]
impl<'a> From<ExpressionArgs<'a>> for Bindings<'a> {
    fn from(args: ExpressionArgs<'a>) -> Self {
        args.0
    }
}

family!(Expression, ExpressionArgs);

impl Describe for Expression {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ExpressionFields>()
    }

    fn problem(&self, specs: Specs<'_>, mut settings: Settings) -> Result<Problem> {
        let Self { text, inputs: names, scalars, reduce, axes } = self.clone();
        let given: Vec<_> = specs.inputs().map(|(_, spec)| spec).collect();
        ensure!(given.len() == names.len(), "the expression has inputs {names:?}, but was given {}", given.len());
        let dtypes = specs.optional("y").into_iter().chain(given.iter().copied()).map(|spec| spec.dtype());
        settings.dtype = dtypes.into_iter().find(|dtype| dtype.is_float()).unwrap_or_default();
        if reduce.is_none() {
            let shape = given
                .iter()
                .try_fold(Default::default(), |all: crate::shape::Dims, spec| broadcast_shapes(&all, spec.shape()))?;
            settings = following_layout(specs, settings, &shape)?;
        }
        let inputs = names.into_iter().zip(given);
        let inputs =
            inputs.map(|(name, spec)| ExpressionInput { name, shape: spec.shape().into(), dtype: Some(spec.dtype()) });
        ops::problem(ExpressionFields { text, inputs: inputs.collect(), scalars, reduce, axes }, settings)
    }
}
