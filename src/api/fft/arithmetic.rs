//! Elementwise arithmetic on complex tensors.

use crate::api::complex::shape_of_numbers;
use crate::api::macros::{args, family};
use crate::api::options::Number;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::fft::{ComplexFields, ComplexFunction};
use crate::plan::{Interface, Problem, Settings};

/// The elementwise sum, difference or product of two complex tensors, whose shapes broadcast.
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
    /// a + b.
    pub fn add() -> Self {
        Self(ComplexFunction::Add)
    }

    /// a − b.
    pub fn sub() -> Self {
        Self(ComplexFunction::Sub)
    }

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
    /// The inputs and the result of a [`ComplexBinary`]. `y` may be `a` or `b`.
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
        crate::ops::problem(ComplexFields { a, b: Some(b), function: self.0, alpha: None, beta: None }, settings)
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
pub struct ComplexUnary(ComplexFunction, Option<(Number, Number)>);

impl ComplexUnary {
    /// |a|, which is real.
    pub fn magnitude() -> Self {
        Self(ComplexFunction::Magnitude, None)
    }

    /// a / |a|, or 0 where a is 0: the phase alone.
    pub fn normalize() -> Self {
        Self(ComplexFunction::Normalize, None)
    }

    /// a times the complex number `real` + i·`imaginary`.
    pub fn scale(real: f64, imaginary: f64) -> Self {
        Self(ComplexFunction::Scale, Some((Number(real), Number(imaginary))))
    }
}

args! {
    /// The input and the result of a [`ComplexUnary`]. Unless it is real, `y` may be `a`.
    ComplexUnaryArgs(a, y)
}

family!(ComplexUnary, ComplexUnaryArgs, inputs(a));

impl Describe for ComplexUnary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ComplexFields>()
    }

    fn is_complex(&self, operand: &str) -> Option<bool> {
        Some(operand == "a" || self.0 != ComplexFunction::Magnitude)
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let a = shape_of_numbers(specs.get("a")?).into();
        let (alpha, beta) = self.1.map(|(real, imaginary)| (real.0, imaginary.0)).unzip();
        crate::ops::problem(ComplexFields { a, b: None, function: self.0, alpha, beta }, settings)
    }
}
