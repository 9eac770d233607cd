//! The stages that transform one panel: `cl_kernels/fft/vector_stages.cl`.

use crate::dtype::DType;
use crate::engines::fft::lines::{COMPLEX, LINES, Lines};
use crate::engines::fft::tables::{Roots, root, upload};
use crate::engines::fft::{butterfly, lengths};
use crate::order::Order;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};

/// Half of a typical first-level cache.
pub const BLOCK_BYTES: usize = 16 << 10;

pub const LANES: &str = cl_source!("fft/vector_lanes.cl");
pub const SOURCES: [&str; 4] = [COMPLEX, LINES, LANES, cl_source!("fft/vector_stages.cl")];

pub struct Stages {
    pub lanes: usize,
    /// The slots of a panel, gaps included.
    pub slots: usize,
    size: usize,
    real: DType,
    /// The radices that have unrolled butterflies.
    unrolled: &'static [usize],
    radices: Vec<usize>,
    /// The distance between each stage's points.
    pitches: Vec<usize>,
}

impl Stages {
    pub fn new(size: usize, lanes: usize, real: DType, unrolled: &'static [usize], largest_radix: usize) -> Self {
        let mut radices = lengths::radices(size, unrolled, largest_radix);
        radices.retain(|&radix| radix > 1);
        // The kernel skips the first stage's twiddles only if its radix is a multiple of 4.
        radices.order_by_key(|radix| !radix.is_multiple_of(4));
        let (mut pitches, mut pitch) = (Vec::new(), 1);
        for radix in &radices {
            pitches.push(pitch);
            pitch *= radix;
            pitch += usize::from((pitch * lanes.max(8)).is_multiple_of(256));
        }
        // One more for the last point of a real transform's spectrum.
        Self { lanes, slots: (pitch + 1) | 1, size, real, unrolled, radices, pitches }
    }

    pub fn count(&self) -> usize {
        self.radices.len()
    }

    pub fn panel_bytes(&self) -> usize {
        self.slots * self.slot_bytes()
    }

    fn slot_bytes(&self) -> usize {
        2 * self.lanes * self.real.size()
    }

    /// Starts `kernel`'s arguments with those of `lines`, and then the twiddles and places of these stages.
    pub fn kernel(&self, plan: &mut PlanBuilder<'_>, kernel: Kernel, lines: &Lines, tables: (Roots, Buffer)) -> Kernel {
        let digits = || self.radices.iter().zip(&self.pitches);
        let slot = |(k, slot): (usize, usize), (radix, pitch): (&usize, &usize)| (k / radix, slot + k % radix * pitch);
        let entries = (0..self.size).map(|k| digits().rev().fold((k, 0), slot).1);
        let exits = (0..self.size).map(|k| digits().fold((k, 0), slot).1);
        let mut places: Vec<_> = entries.chain([self.slots - 1]).chain(exits).chain([self.slots - 1]).collect();
        places.iter_mut().for_each(|slot| *slot *= self.slot_bytes());

        let (mut twiddles, mut span, mut inner_stages, mut block) = (Vec::new(), 1, 0usize, 1);
        for &radix in &self.radices {
            places.extend([radix, span, twiddles.len()]);
            twiddles.extend((0..span).flat_map(|k| (1..radix).map(move |j| root(j * k, span * radix))));
            if !self.unrolled.contains(&radix) {
                let two_results = |k| (1..=radix / 2).flat_map(move |j| [k, k + 1].map(|k| root(j * k, radix)));
                twiddles.extend((1..=radix / 2).step_by(2).flat_map(two_results));
            }
            span *= radix;
            if span * self.slot_bytes() <= BLOCK_BYTES {
                (inner_stages, block) = (inner_stages + 1, span);
            }
        }
        lines
            .kernel(butterfly::define(kernel, self.unrolled, self.real), 3, tables.0, tables.1)
            .define("WIDTH", self.lanes)
            .buffer(upload(plan, &twiddles))
            .buffer(plan.table(&places.iter().map(|&place| place as i32).collect::<Vec<_>>()))
            .size("size", self.size)
            .size("symmetry", lines.symmetry as usize)
            .size("stage_count", self.count())
            .size("inner_stages", inner_stages)
            .size("block", block)
            .size("panel_slots", self.slots)
    }
}
