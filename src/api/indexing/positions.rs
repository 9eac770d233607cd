//! Making indices: evenly spaced numbers, and the places of what is not zero.

use crate::api::macros::{args, family};
use crate::api::specs::{Describe, Specs};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::{
    self,
    indexing::{ArangeFields, Literal, NonzeroFields},
};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Device, Tensor};
use crate::shape::TensorSpec;

/// Evenly spaced numbers: `y[i] = start + i * step`, for under 2³¹ elements. Integers are exact, and wrap.
///
/// ```
/// # use clprim::{Arange, DType, Device};
/// # let device = Device::best()?;
/// assert_eq!(Arange::integers(5, -2).apply(&device, DType::I64, 3)?.to_vec::<i64>()?, [5, 3, 1]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Arange {
    start: Literal,
    step: Literal,
}

impl Arange {
    /// For a tensor of integers, both must be whole.
    pub fn new(start: f64, step: f64) -> Self {
        Self { start: Literal::Real(start), step: Literal::Real(step) }
    }

    /// The same, for integers that an `f64` would round.
    pub fn integers(start: i64, step: i64) -> Self {
        Self { start: Literal::Integer(start), step: Literal::Integer(step) }
    }

    /// Runs once with a cached plan, and returns a new tensor. It does not wait.
    pub fn apply(&self, device: &Device, dtype: DType, length: usize) -> Result<Tensor> {
        let y = Tensor::empty(device, &TensorSpec::new(dtype, &[length])?)?;
        self.run(ArangeArgs::new(&y)).map(|()| y)
    }
}

impl Describe for Arange {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ArangeFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let y = specs.shape("y")?;
        ensure!(y.len() == 1, "y must have one axis, not {y:?}");
        ops::problem(ArangeFields { length: y[0], start: self.start, step: self.step }, settings)
    }
}

args! {
    /// The tensor that one run of [`Arange`] fills.
    ArangeArgs(y)
    scalars {
        /// The first of a tensor of floats, for this run.
        start: f64,
        /// The first of a tensor of integers, for this run.
        integer_start: i64,
    }
}

family!(Arange, ArangeArgs);

/// Lists the coordinates of the elements that are not zero, in row-major order.
///
/// How many there are is known only on the device. So `run` fills as many rows as its result has, and gives the count
/// beside it, while `exact` waits for the count.
///
/// ```
/// # use clprim::{Device, Nonzero, Tensor};
/// # let device = Device::best()?;
/// let mask = Tensor::from_slice(&device, &[2, 2], &[false, true, true, false])?;
/// assert_eq!(Nonzero::new().exact(&mask)?.to_vec::<i64>()?, [0, 1, 1, 0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
#[non_exhaustive]
pub struct Nonzero {}

impl Nonzero {
    /// It has no options.
    pub fn new() -> Self {
        Self {}
    }

    /// Waits for the count, and returns a new tensor: i64 [count, rank]. It cannot be recorded.
    pub fn exact(&self, x: &Tensor) -> Result<Tensor> {
        ensure!(!x.device().is_recording(), "every replay of `Nonzero::exact` would keep this count: use `run`");
        let empty = |shape: &[usize]| Tensor::empty(x.device(), &TensorSpec::new(DType::I64, shape)?);
        let (count, rank) = (empty(&[1])?, x.shape().len());
        self.run(NonzeroArgs::new(x, &empty(&[0, rank])?, &count))?;
        let y = empty(&[count.to_vec::<i64>()?[0] as usize, rank])?;
        self.run(NonzeroArgs::new(x, &y, &count)).map(|()| y)
    }
}

impl Describe for Nonzero {
    fn interface(&self) -> &'static Interface {
        Interface::of::<NonzeroFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(NonzeroFields { x: specs.shape("x")?, limit: specs.shape("y")?.first().copied() }, settings)
    }
}

args! {
    /// The tensors of one run of [`Nonzero`].
    ///
    /// `y` is i64 [limit, rank]; rows that are not needed become -1. `count` is i64 `[1]`, and may come to more than the limit.
    NonzeroArgs(x, y, count)
}

family!(Nonzero, NonzeroArgs);
