//! Joins tensors along an axis.

use crate::api::Plan;
use crate::api::family;
use crate::api::macros::family;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{ConcatenateFields, input_name},
};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::TensorSpec;

/// Joins up to 256 tensors that match on every other axis. The result has the first one's layout, and a dtype that
/// holds them all.
///
/// ```
/// # use clprim::{Concatenate, Device, Tensor};
/// # let device = Device::best()?;
/// let left = Tensor::from_slice(&device, &[2, 1], &[1.0f32, 4.0])?;
/// let right = Tensor::from_slice(&device, &[2, 2], &[2.0f32, 3.0, 5.0, 6.0])?;
/// let y = Concatenate::new().axis(1).apply(&[&left, &right])?;
/// assert_eq!(y.to_vec::<f32>()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Concatenate {
    axis: isize,
}

impl Concatenate {
    /// Joins along the first axis.
    pub fn new() -> Self {
        Self::default()
    }

    /// The axis to join along. A negative one counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis }
    }

    /// Runs once with a cached plan, and returns a new tensor. It does not wait.
    pub fn apply(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        family::apply(self, numbered(inputs, false))
    }

    /// Plans for these inputs and a dense result. For other strides, use `plan_for`.
    pub fn plan(&self, device: &Device, inputs: &[&TensorSpec]) -> Result<Plan<Self>> {
        family::plan(self, device, &named(inputs, false).collect::<Vec<_>>())
    }

    /// The spec of the result for these inputs.
    pub fn output_spec(&self, inputs: &[&TensorSpec]) -> Result<TensorSpec> {
        family::output_spec(self, &named(inputs, false).collect::<Vec<_>>())
    }
}

impl Describe for Concatenate {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ConcatenateFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, mut settings: Settings) -> Result<Problem> {
        let inputs = specs.inputs().map(|(_, spec)| spec.shape().into());
        let fields = ConcatenateFields { inputs: inputs.collect(), axis: self.axis as i64 };
        let promoted = specs.inputs().fold(settings.dtype, |dtype, (_, spec)| dtype.promoted(spec.dtype()));
        settings.dtypes.insert("y".into(), specs.optional("y").map_or(promoted, TensorSpec::dtype));
        ops::problem(fields, Settings { layout: specs.layout("x0")?, ..settings })
    }
}

fn named<'a, T>(inputs: &[&'a T], gradients: bool) -> impl Iterator<Item = (&'a str, &'a T)> {
    inputs.iter().enumerate().map(move |(number, &input)| (input_name(number, gradients), input))
}

fn numbered<'a>(tensors: &[&'a Tensor], gradients: bool) -> Bindings<'a> {
    Bindings { tensors: named(tensors, gradients).collect(), ..Bindings::default() }
}

/// The tensors of one run of [`Concatenate`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ConcatenateArgs<'a>(Bindings<'a>);

impl<'a> ConcatenateArgs<'a> {
    /// The tensors to join, in order, and the result.
    pub fn new(inputs: &[&'a Tensor], y: &'a Tensor) -> Self {
        Self(numbered(inputs, false).tensor("y", y))
    }
}

/// The tensors of [`Concatenate`]'s backward pass. Where a view will do, [`Tensor::slice`] of `dy` costs nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct ConcatenateBackwardArgs<'a>(Bindings<'a>);

impl<'a> ConcatenateBackwardArgs<'a> {
    /// The gradient of the result, and a tensor to receive that of each input, in order.
    pub fn new(dy: &'a Tensor, gradients: &[&'a Tensor]) -> Self {
        Self(numbered(gradients, true).tensor("dy", dy))
    }
}

#[doc(hidden)]
impl<'a> From<ConcatenateArgs<'a>> for Bindings<'a> {
    fn from(args: ConcatenateArgs<'a>) -> Self {
        args.0
    }
}

#[doc(hidden)]
impl<'a> From<ConcatenateBackwardArgs<'a>> for Bindings<'a> {
    fn from(args: ConcatenateBackwardArgs<'a>) -> Self {
        args.0
    }
}

family!(Concatenate, ConcatenateArgs, backward ConcatenateBackwardArgs);
