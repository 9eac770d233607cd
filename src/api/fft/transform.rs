//! Fourier transforms.

use crate::api::complex::shape_of_numbers;
use crate::api::macros::{args, family};
use crate::api::options::wide_axes;
use crate::api::specs::{Describe, Specs};
use crate::engines::fft::Kind;
use crate::error::{Result, ensure};
use crate::ops::fft::{FftFields, FftNorm};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::Bindings;
use crate::shape::resolve_axis;

/// A discrete Fourier transform of any length, over any axes, as in NumPy.
///
/// Complex tensors hold `Complex<f32>` or `Complex<f64>`. In f16 and bf16 they are real, with a last axis of 2
/// (real, imaginary) that `axes` does not count.
///
/// ```
/// use clprim::ndarray::{Array1, array};
/// use clprim::num_complex::Complex;
/// use clprim::{Device, Fft, Tensor};
///
/// let signal = Tensor::from_array(&Device::best()?, &array![1.0f32, 2.0, 3.0, 4.0])?;
/// let spectrum = Fft::real_to_complex().apply(&signal)?;
/// let bins: Array1<Complex<f32>> = spectrum.to_array()?;
/// assert_eq!(bins, array![Complex::new(10.0, 0.0), Complex::new(-2.0, 2.0), Complex::new(-2.0, 0.0)]);
///
/// let again: Array1<f32> = Fft::complex_to_real(4).apply(&spectrum)?.to_array()?;
/// assert_eq!(again, array![1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Fft {
    kind: Kind,
    real_length: usize,
    axes: Option<Vec<i64>>,
    inverse: bool,
    norm: FftNorm,
    lengths: Option<Vec<usize>>,
    in_place: bool,
    overwrite_input: bool,
    scratch_limit: Option<usize>,
}

impl Fft {
    /// The forward transform of complex data along the last axis.
    pub fn new() -> Self {
        Self::default()
    }

    /// The forward transform of real data. Along the last of `axes`, n samples give n / 2 + 1 frequencies.
    pub fn real_to_complex() -> Self {
        Self { kind: Kind::R2c, ..Self::default() }
    }

    /// The inverse of [`Fft::real_to_complex`], giving `length` samples along the last of `axes`.
    ///
    /// It ignores the imaginary parts that a real signal's spectrum cannot have.
    pub fn complex_to_real(length: usize) -> Self {
        Self { kind: Kind::C2r, real_length: length, ..Self::default() }
    }

    /// The axes to transform; negative ones count from the end. The others are a batch.
    pub fn axes(self, axes: &[isize]) -> Self {
        Self { axes: Some(wide_axes(axes)), ..self }
    }

    /// Makes a complex transform the inverse one.
    pub fn inverse(self, inverse: bool) -> Self {
        Self { inverse, ..self }
    }

    /// Which direction is scaled: by default, the inverse.
    pub fn norm(self, norm: FftNorm) -> Self {
        Self { norm, ..self }
    }

    /// Pads the input with zeros to these lengths, one for each of `axes`, without copying it. See [`next_fast_len`].
    pub fn padded_to(self, lengths: &[usize]) -> Self {
        Self { lengths: Some(lengths.into()), ..self }
    }

    /// Makes `plan` give a complex transform whose result may be its input. `run` and `plan_for` see that themselves.
    pub fn in_place(self, in_place: bool) -> Self {
        Self { in_place, ..self }
    }

    /// Lets a complex-to-real transform over several axes spoil its input, and so do without scratch of that size.
    pub fn overwrite_input(self, overwrite_input: bool) -> Self {
        Self { overwrite_input, ..self }
    }

    /// Lets the plan take at most this many bytes of scratch.
    pub fn scratch_limit(self, bytes: usize) -> Self {
        Self { scratch_limit: Some(bytes), ..self }
    }
}

args! {
    /// The input `x` and the result `y` of an [`Fft`]. They may be one tensor in a complex transform without padding.
    FftArgs(x, y)
}

args! {
    /// The tensors of [`Fft`]'s backward pass. A complex gradient holds those of the real and imaginary parts, as in PyTorch.
    FftBackwardArgs(dy, dx)
}

family!(Fft, FftArgs, backward FftBackwardArgs, inputs(x));

impl Describe for Fft {
    fn interface(&self) -> &'static Interface {
        Interface::of::<FftFields>()
    }

    fn is_complex(&self, operand: &str) -> Option<bool> {
        Some(self.kind != if operand == "x" { Kind::R2c } else { Kind::C2r })
    }

    fn runs_in_place(&self, bindings: &Bindings<'_>) -> bool {
        self.kind == Kind::C2c
            && matches!(bindings.tensors[..], [(_, x), (_, y)] if x.may_overlap(y) && x.shape() == y.shape())
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { kind, real_length, inverse, norm, overwrite_input: overwrite, .. } = *self;
        let in_place = self.in_place || specs.in_place;
        let (spec, axes) = (specs.get("x")?, self.axes.clone().unwrap_or(vec![-1]));
        let mut x = if kind == Kind::R2c { spec.shape() } else { shape_of_numbers(spec) }.to_vec();
        if let (Kind::C2r, Some(&last)) = (kind, axes.last()) {
            let axis = resolve_axis("axes", last, x.len())?;
            let (given, needed) = (std::mem::replace(&mut x[axis], real_length), real_length / 2 + 1);
            ensure!(real_length > 0, "the real length is zero, and a transform needs at least 1");
            ensure!(
                given == needed,
                "a spectrum of {given} points along axis {axis} does not match the real length {real_length}, \
                 whose spectrum has {needed}"
            );
        }
        let (lengths, settings) = (self.lengths.clone(), Settings { scratch_limit: self.scratch_limit, ..settings });
        crate::ops::problem(FftFields { x, kind, axes, inverse, norm, lengths, in_place, overwrite }, settings)
    }
}

/// The least length from `length` up that transforms fast, real or complex: even, with no prime factor over 7.
///
/// ```
/// assert_eq!(clprim::next_fast_len(1009), 1024);
/// assert_eq!(clprim::next_fast_len(1025), 1050);
/// ```
pub fn next_fast_len(length: usize) -> usize {
    crate::engines::fft::next_fast_len(length)
}
