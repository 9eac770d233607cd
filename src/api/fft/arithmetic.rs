//! Elementwise arithmetic on complex tensors.

use crate::api::complex::shape_of_numbers;
use crate::api::macros::{args, family};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::fft::{ComplexFields, ComplexFunction};
use crate::plan::{Interface, Problem, Settings};

/// The elementwise product of two complex tensors, whose shapes broadcast.
///
/// ```
/// use clprim::ndarray::{Array1, array};
/// use clprim::num_complex::Complex;
/// use clprim::{ComplexBinary, Device, Tensor};
///
/// let z = Tensor::from_array(&Device::best()?, &array![Complex::new(3.0f32, 4.0)])?;
/// let power: Array1<Complex<f32>> = ComplexBinary::mul_conjugate().apply(&z, &z)?.to_array()?;
/// assert_eq!(power[0], Complex::new(25.0, 0.0));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct ComplexBinary(ComplexFunction);

impl ComplexBinary {
    /// a·b. Between two transforms, this convolves.
    pub fn mul() -> Self {
        Self(ComplexFunction::Multiply)
    }

    /// a times the conjugate of b. Between two transforms, this correlates.
    pub fn mul_conjugate() -> Self {
        Self(ComplexFunction::MultiplyConjugate)
    }
}

args! {
    /// The factors and the result of a [`ComplexBinary`]. `y` may be `a` or `b`.
    ComplexBinaryArgs(a, b, y)
}

family!(ComplexBinary, ComplexBinaryArgs, inputs(a, b));

impl Describe for ComplexBinary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ComplexFields>()
    }

    fn is_complex(&self, _: &str) -> Option<bool> {
        Some(true)
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (a, b) = (shape_of_numbers(specs.get("a")?).into(), shape_of_numbers(specs.get("b")?).into());
        crate::ops::problem(ComplexFields { a, b: Some(b), function: self.0 }, settings)
    }
}

/// A function of each element of a complex tensor. No size is so large or small that its square spoils the result.
///
/// ```
/// use clprim::ndarray::{Array1, array};
/// use clprim::num_complex::Complex;
/// use clprim::{ComplexUnary, Device, Tensor};
///
/// let z = Tensor::from_array(&Device::best()?, &array![Complex::new(3.0f32, 4.0)])?;
/// let size: Array1<f32> = ComplexUnary::magnitude().apply(&z)?.to_array()?;
/// assert!((size[0] - 5.0).abs() < 1e-5);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct ComplexUnary(ComplexFunction);

impl ComplexUnary {
    /// |a|, which is real.
    pub fn magnitude() -> Self {
        Self(ComplexFunction::Magnitude)
    }

    /// a / |a|, or 0 where a is 0: the phase alone.
    pub fn normalize() -> Self {
        Self(ComplexFunction::Normalize)
    }
}

args! {
    /// The input and the result of a [`ComplexUnary`]. When normalising, `y` may be `a`.
    ComplexUnaryArgs(a, y)
}

family!(ComplexUnary, ComplexUnaryArgs, inputs(a));

impl Describe for ComplexUnary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ComplexFields>()
    }

    fn is_complex(&self, operand: &str) -> Option<bool> {
        Some(operand == "a" || self.0 == ComplexFunction::Normalize)
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let a = shape_of_numbers(specs.get("a")?).into();
        crate::ops::problem(ComplexFields { a, b: None, function: self.0 }, settings)
    }
}
