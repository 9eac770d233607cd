//! The constant tables, worked out in f64 and rounded once.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use crate::dtype::DType;
use crate::plan::{Buffer, PlanBuilder};

/// A CPU reads this many entries at once.
const MOST_LANES: usize = 8;

/// exp(-2πi k / length), exact on the axes.
pub fn root(k: usize, length: usize) -> Complex64 {
    let quarters = 4 * (k % length);
    let within = Complex64::cis(-TAU * (quarters % length) as f64 / (4 * length) as f64);
    (0..quarters / length).fold(within, |z, _| Complex64::new(z.im, -z.re))
}

/// Keeps `values` on the device, in the type of its arithmetic.
pub fn upload(plan: &mut PlanBuilder<'_>, values: &[Complex64]) -> Buffer {
    match plan.problem.dtype().accumulator() {
        _ if values.is_empty() => Buffer::NONE,
        DType::F64 => plan.table(values),
        _ => plan.table(&values.iter().map(|z| Complex32::new(z.re as f32, z.im as f32)).collect::<Vec<_>>()),
    }
}

/// A table of roots of unity.
#[derive(Clone, Copy)]
pub struct Roots {
    pub buffer: Buffer,
    /// For a table in two parts, the bits of an index that the first takes.
    pub fine_bits: Option<u32>,
}

impl Roots {
    pub const NONE: Self = Self { buffer: Buffer::NONE, fine_bits: None };

    /// The roots with which `length` points are folded or unfolded.
    pub fn for_folding(plan: &mut PlanBuilder<'_>, length: usize) -> Self {
        let roots: Vec<_> = (0..length).map(|k| root(k, 2 * length)).collect();
        Self { buffer: upload(plan, &roots), fine_bits: None }
    }

    /// All roots of `length`, as products from two tables of about its square root.
    pub fn long(plan: &mut PlanBuilder<'_>, length: usize) -> Self {
        let bits = length.next_power_of_two().trailing_zeros().div_ceil(2).max(MOST_LANES.ilog2());
        let roots: Vec<_> = (0..1 << bits).chain((0..length).step_by(1 << bits)).map(|k| root(k, length)).collect();
        Self { buffer: upload(plan, &roots), fine_bits: Some(bits) }
    }
}

/// What turns a transform of `length` points into a cyclic convolution of `size`.
#[derive(Clone, Copy)]
pub struct Bluestein {
    /// Multiplies the input and the result.
    pub chirp: Buffer,
    /// Multiplies the conjugate of the first transform's result.
    pub filter: Buffer,
}

impl Bluestein {
    /// Holds no tables if `size` is `length`.
    pub fn new(plan: &mut PlanBuilder<'_>, length: usize, size: usize) -> Self {
        if size == length {
            return Self { chirp: Buffer::NONE, filter: Buffer::NONE };
        }
        let square = |k: usize| (k as u128 * k as u128 % (2 * length) as u128) as usize;
        let chirp: Vec<_> = (0..length).map(|k| root(square(k), 2 * length)).collect();
        // The filter is symmetric, so the spectrum of its conjugate is the conjugate of its spectrum.
        let tap = |k: usize| chirp.get(k.min(size - k)).map_or(Complex64::ZERO, |z| z / size as f64);
        let filter = spectrum((0..size).map(tap).collect());
        // Whole vectors may be read across either end.
        let mut with_margins = |values: &[Complex64]| {
            let margin = [Complex64::ZERO; MOST_LANES];
            let buffer = upload(plan, &[&margin, values, &margin].concat());
            buffer.advanced(MOST_LANES * 2 * plan.problem.dtype().accumulator().size())
        };
        Self { chirp: with_margins(&chirp), filter: with_margins(&filter) }
    }
}

/// The transform of a small odd number times a power of two points: direct sums, then Stockham's stages of radix 2.
fn spectrum(mut points: Vec<Complex64>) -> Vec<Complex64> {
    let size = points.len();
    let mut span = size >> size.trailing_zeros();
    let odd_roots: Vec<_> = (0..span).map(|k| root(k, span)).collect();
    let sum = |at: usize| -> Complex64 {
        let legs = points[at / span..].iter().step_by(size / span);
        legs.enumerate().map(|(j, z)| z * odd_roots[j * at % span]).sum()
    };
    let mut done: Vec<_> = (0..size).map(sum).collect();
    while span < size {
        let roots: Vec<_> = (0..span).map(|k| root(k, 2 * span)).collect();
        let (evens, odds) = done.split_at(size / 2);
        for (results, (even, odd)) in points.chunks_mut(2 * span).zip(evens.chunks(span).zip(odds.chunks(span))) {
            for k in 0..span {
                let turned = odd[k] * roots[k];
                (results[k], results[k + span]) = (even[k] + turned, even[k] - turned);
            }
        }
        std::mem::swap(&mut points, &mut done);
        span *= 2;
    }
    done
}
