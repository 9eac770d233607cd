//! A user's own elementwise arithmetic.

use crate::api::Plan;
use crate::api::family;
use crate::api::macros::family;
use crate::api::options::{following_layout, wide_axes};
use crate::api::specs::{Describe, Specs};
use crate::engines::fold::Reduction;
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::ops::elementwise::{
    EXPRESSION_INPUTS, EXPRESSION_INTEGERS, EXPRESSION_RESULTS, EXPRESSION_SCALARS, ExpressionFields, ExpressionInput,
};
use crate::plan::{Interface, Problem, Scalar, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::TensorSpec;

/// An OpenCL C expression over up to eight named tensors and eight named scalars, optionally reduced.
///
/// It may use C's operators, numbers, casts, `index(axis)` and the maths functions that `docs/elementwise.md` lists. Nothing
/// else is accepted, which keeps this safe. Every value is a real, so `1 / 2` is 0.5, unless it is [`Expression::typed`].
/// Reals are f32, or f64 if a tensor is.
///
/// It may have four results, with `;` between them, and `name = value;` names a value for the text after it.
///
/// The inputs broadcast, and may have any strides and any dtype but complex. A result may be one of them.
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
    integers: Vec<String>,
    typed: bool,
    shape: Vec<usize>,
    reduce: Option<Reduction>,
    axes: Vec<i64>,
}

impl Expression {
    /// `text`, over tensors with these names. Runs give the tensors in the same order, and errors call them x0, x1...
    pub fn new(text: &str, inputs: &[&str]) -> Self {
        Self {
            text: text.into(),
            inputs: owned(inputs),
            scalars: Vec::new(),
            integers: Vec::new(),
            typed: false,
            shape: Vec::new(),
            reduce: None,
            axes: Vec::new(),
        }
    }

    /// Names the scalars, whose values each run gives in the same order. One that is not given is 1.
    pub fn scalars(self, names: &[&str]) -> Self {
        Self { scalars: owned(names), ..self }
    }

    /// Keeps integers and bools exact, with C's rules: `7 / 2` is 3, and `7 / 2.0` is 3.5.
    ///
    /// Bytes compute as i32. Integers wrap, and dividing one by 0 gives 0. `apply` gives the type of the value.
    ///
    /// ```
    /// # use clprim::{Device, Expression, Tensor};
    /// let ids = Tensor::from_slice(&Device::best()?, &[3], &[7i64, -1, 1 << 60])?;
    /// let shifted = Expression::new("kept = id >= 0; kept ? id + first : index(0); kept", &["id"]).typed();
    /// let results = shifted.integers(&["first"]).apply_with(&[&ids], &[], &[3])?;
    /// assert_eq!(results[0].to_vec::<i64>()?, [10, 1, (1 << 60) + 3]);
    /// assert_eq!(results[1].to_vec::<bool>()?, [true, false, true]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn typed(self) -> Self {
        Self { typed: true, ..self }
    }

    /// Names up to eight i64 scalars, which a typed expression keeps exact. One that a run does not give is 1.
    pub fn integers(self, names: &[&str]) -> Self {
        Self { integers: owned(names), ..self }
    }

    /// A shape that broadcasts with the inputs', for `index` to count along. With it, `run` needs no inputs.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self }
    }

    /// Reduces the values over `axes`, which may count from the end and stay with size 1. Typed integers stay exact.
    pub fn reduce(self, reduction: Reduction, axes: &[isize]) -> Self {
        Self { reduce: Some(reduction), axes: wide_axes(axes), ..self }
    }

    /// Runs once with a cached plan, and returns a new tensor, in the first float input's dtype if it is real. It does
    /// not wait. For scalars or several results, use [`Expression::apply_with`].
    pub fn apply(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let results = self.apply_with(inputs, &[], &[])?;
        let [y] = results.try_into().map_err(|_| invalid!("the expression has several results: use `apply_with`"))?;
        Ok(y)
    }

    /// As [`Expression::apply`], with these scalars and integers. It returns every result.
    pub fn apply_with(&self, inputs: &[&Tensor], scalars: &[f64], integers: &[i64]) -> Result<Vec<Tensor>> {
        let given = ExpressionArgs(bind(inputs)).scalars(scalars).integers(integers).0;
        let executable = family::cached(self, &given)?;
        let specs = EXPRESSION_RESULTS.iter().filter_map(|name| executable.problem().operand(name));
        let results = specs.map(|y| Tensor::empty(executable.device(), &y.spec)).collect::<Result<Vec<_>>>()?;
        let tensors = named(inputs).chain(EXPRESSION_RESULTS.iter().copied().zip(&results)).collect();
        executable.run(&Bindings {
            tensors,
            scalars: given.scalars.iter().copied().collect(),
            ..Bindings::default()
        })?;
        Ok(results)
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

/// Replaces the values of the scalars `names`.
fn with_scalars<'a, T>(mut bindings: Bindings<'a>, names: &'a [&'a str], surplus: &'a str, values: &[T]) -> Bindings<'a>
where
    T: Copy + Into<Scalar>,
{
    bindings.scalars.retain(|(name, _)| !names.contains(name) && *name != surplus);
    slots(names, surplus).zip(values).fold(bindings, |bindings, (name, &value)| bindings.scalar(name, value.into()))
}

/// The tensors and scalars of one run of an [`Expression`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ExpressionArgs<'a>(Bindings<'a>);

impl<'a> ExpressionArgs<'a> {
    /// The inputs, in the order of their names, and the first result.
    ///
    /// A result is a float, or i64 for an argmax. That of a typed expression may have any dtype but complex: integers
    /// wrap into it, and reals lose their fraction and saturate.
    pub fn new(inputs: &[&'a Tensor], y: &'a Tensor) -> Self {
        Self(bind(inputs).tensor("y", y))
    }

    /// The results after the first.
    pub fn results(self, results: &[&'a Tensor]) -> Self {
        Self(slots(&EXPRESSION_RESULTS[1..], "y4").zip(results).fold(self.0, |all, (name, y)| all.tensor(name, y)))
    }

    /// The scalars, in the order of their names.
    pub fn scalars(self, values: &[f64]) -> Self {
        Self(with_scalars(self.0, EXPRESSION_SCALARS, "s8", values))
    }

    /// The integer scalars, in the order of their names.
    pub fn integers(self, values: &[i64]) -> Self {
        Self(with_scalars(self.0, EXPRESSION_INTEGERS, "n8", values))
    }

    /// Reads a scalar from a tensor of one element, when the device gets to this run. Scalars are called s0, s1 and so
    /// on here, and integers n0, n1...
    pub fn scalar_from(self, name: &'a str, tensor: &'a Tensor) -> Self {
        Self(self.0.scalar_from(name, tensor))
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
        let Self { text, inputs: names, scalars, integers, typed, shape, reduce, axes } = self.clone();
        let given: Vec<_> = specs.inputs().map(|(_, spec)| spec).collect();
        ensure!(given.len() == names.len(), "the expression has inputs {names:?}, but was given {}", given.len());
        let input = |(name, spec): (_, &&TensorSpec)| ExpressionInput {
            name,
            shape: spec.shape().into(),
            dtype: Some(spec.dtype()),
        };
        let inputs = names.into_iter().zip(&given).map(input).collect();
        let fields = ExpressionFields { text, inputs, scalars, integers, typed, shape, reduce, axes };
        let dtypes = specs.optional("y").into_iter().chain(given).map(|spec| spec.dtype());
        settings.dtype = dtypes.into_iter().find(|dtype| dtype.is_float()).unwrap_or_default();
        let results = EXPRESSION_RESULTS.iter().zip(fields.result_dtypes(settings.dtype)?);
        let dtype = |(&name, usual): (&&str, _)| (name.into(), specs.optional(name).map_or(usual, TensorSpec::dtype));
        settings.dtypes = results.map(dtype).collect();
        if reduce.is_none() {
            settings = following_layout(specs, settings, &fields.full_shape()?)?;
        }
        ops::problem(fields, settings)
    }
}
