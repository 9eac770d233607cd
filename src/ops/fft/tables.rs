//! The constant tables, worked out in f64 and rounded once.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use crate::dtype::DType;
use crate::plan::{Buffer, PlanBuilder};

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
        let bits = length.next_power_of_two().trailing_zeros().div_ceil(2);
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
        Self { chirp: upload(plan, &chirp), filter: upload(plan, &filter) }
    }
}

/// The transform of a few odd factors times a power of two points, in Stockham's order.
fn spectrum(mut points: Vec<Complex64>) -> Vec<Complex64> {
    let size = points.len();
    let roots: Vec<_> = (0..size).map(|k| root(k, size)).collect();
    let (mut next, mut span) = (points.clone(), 1);
    for radix in super::lengths::small_factors(size).unwrap_or_default() {
        let (period, distance) = (span * radix, size / radix);
        for (block, results) in next.chunks_mut(period).enumerate() {
            for (k, result) in results.iter_mut().enumerate() {
                let legs = points[block * span + k % span..].iter().step_by(distance);
                *result = legs.enumerate().map(|(j, z)| z * roots[j * k % period * (size / period)]).sum();
            }
        }
        std::mem::swap(&mut points, &mut next);
        span = period;
    }
    points
}
