//! The constant tables, worked out in f64 and rounded once.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::plan::{Buffer, PlanBuilder};

/// A CPU reads this many entries at once.
pub const MOST_LANES: usize = 8;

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

    /// The twiddles of some `points` of each of `columns` lines of `length`, with a row for each point.
    pub fn by_column(plan: &mut PlanBuilder<'_>, points: &[usize], columns: usize, length: usize) -> Self {
        let row = |&point: &usize| (0..columns).map(move |column| root(column * point, columns * length));
        Self { buffer: upload(plan, &points.iter().flat_map(row).collect::<Vec<_>>()), fine_bits: None }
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
    /// Holds no tables if `size` is `length`. They can take gigabytes, so each is made where it will stay.
    pub fn new(plan: &mut PlanBuilder<'_>, length: usize, size: usize) -> Result<Self> {
        if size == length {
            return Ok(Self { chirp: Buffer::NONE, filter: Buffer::NONE });
        }
        let real = plan.problem.dtype().accumulator();
        // Whole vectors may be read across either end.
        let (point_bytes, margins) = (2 * real.size(), 2 * MOST_LANES);
        let (bytes, most) = ((size + margins) * point_bytes, plan.device.max_buffer_bytes);
        ensure_fits!(
            bytes as u64 <= most,
            "too large: a length of {length} needs a table of {bytes} bytes, over {most}"
        );
        // Both are taken before the slow work, so that a refusal is quick. One more point leaves room to align.
        let mut filter = plan.blank_table((size + margins + 1) * size_of::<Complex64>())?;
        let mut chirp = plan.blank_table((length + margins) * point_bytes)?;

        let chirp_at = |k: usize| root((k as u128 * k as u128 % (2 * length) as u128) as usize, 2 * length);
        // The filter is symmetric, so the spectrum of its conjugate is the conjugate of its spectrum.
        let tap = |k: usize| match k.min(size - k) {
            distance if distance < length => chirp_at(distance) / size as f64,
            _ => Complex64::ZERO,
        };
        let (skipped, points, _) = bytemuck::pod_align_to_mut::<u8, Complex64>(&mut filter);
        let first = skipped.len();
        write_spectrum(&mut points[MOST_LANES..][..size], tap);
        for k in 0..size + margins {
            let point = &filter[first + k * size_of::<Complex64>()..][..size_of::<Complex64>()];
            let point = bytemuck::pod_read_unaligned(point);
            store(&mut filter, k, point, real);
        }
        filter.truncate(bytes);
        filter.shrink_to_fit();
        (0..length).for_each(|k| store(&mut chirp, MOST_LANES + k, chirp_at(k), real));
        let [chirp, filter] = [chirp, filter].map(|table| plan.keep_table(table).advanced(MOST_LANES * point_bytes));
        Ok(Self { chirp, filter })
    }
}

/// Sets one point of a table whose parts are of the type `real`.
fn store(table: &mut [u8], index: usize, z: Complex64, real: DType) {
    let place = &mut table[index * 2 * real.size()..][..2 * real.size()];
    match real {
        DType::F64 => place.copy_from_slice(bytemuck::bytes_of(&z)),
        _ => place.copy_from_slice(bytemuck::bytes_of(&Complex32::new(z.re as f32, z.im as f32))),
    }
}

/// Transforms `signal`, whose length is a small odd number times a power of two, into `points` with no other memory:
/// direct sums in bit-reversed order, then stages of radix 2 in place.
fn write_spectrum(points: &mut [Complex64], signal: impl Fn(usize) -> Complex64) {
    const ROOTS_AT_ONCE: usize = 4096;
    let (size, bits) = (points.len(), points.len().trailing_zeros());
    let odd = size >> bits;
    let (odd_roots, mut legs): (Vec<_>, _) = ((0..odd).map(|k| root(k, odd)).collect(), Vec::new());
    for (block, sums) in points.chunks_mut(odd).enumerate() {
        let first = block.reverse_bits().unbounded_shr(usize::BITS - bits);
        legs.clear();
        legs.extend((0..odd).map(|j| signal(first + (j << bits))));
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum = legs.iter().enumerate().map(|(j, z)| z * odd_roots[j * k % odd]).sum();
        }
    }
    for span in (0..bits).map(|stage| odd << stage) {
        for start in (0..span).step_by(ROOTS_AT_ONCE) {
            let roots: Vec<_> = (start..span.min(start + ROOTS_AT_ONCE)).map(|k| root(k, 2 * span)).collect();
            for pair in points.chunks_mut(2 * span) {
                for (k, twiddle) in (start..).zip(&roots) {
                    let (even, twiddled) = (pair[k], pair[k + span] * twiddle);
                    (pair[k], pair[k + span]) = (even + twiddled, even - twiddled);
                }
            }
        }
    }
}
