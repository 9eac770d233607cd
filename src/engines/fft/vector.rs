//! The schedule for CPUs: `cl_kernels/fft/vector.cl`.

use serde::{Deserialize, Serialize};

use super::lines::{BatchAxis, COMPLEX, LINES, Pass, Side};
use super::tables::{Bluestein, Roots, root, upload};
use super::{butterfly, lengths};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Arg, Kernel, PlanBuilder, cl_source};

const RADICES: &[usize] = &[2, 3, 4, 5, 7, 8, 16];
const MOST_LINES: usize = 64;
/// Half of a typical first-level cache.
const BLOCK_BYTES: usize = 16 << 10;
/// Half of a small second-level cache. A group takes fewer lines rather than more memory than this.
const GROUP_BYTES: usize = 288 << 10;
const PAGE_BYTES: usize = 4096;
/// From this length, lines too few for the lanes are split into passes, whose columns fill them.
const WORTH_SPLITTING: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vector {
    /// The lines that are transformed at once: 4 or 8.
    pub(super) lanes: usize,
    /// Only primes may be larger.
    largest_radix: usize,
    /// The lines that a group takes where they lie side by side.
    columns: usize,
    /// The longest transform that is not split into passes.
    longest_pass: usize,
}

impl Vector {
    pub fn untuned(device: &DeviceInfo, real: DType) -> Self {
        let lanes = (device.vector_width * 4 / real.size()).next_power_of_two().clamp(4, 8);
        Self { lanes, largest_radix: 8, columns: 32, longest_pass: 8192 }
    }

    pub fn space(device: &DeviceInfo, real: DType) -> impl Iterator<Item = Self> {
        let untuned = Self::untuned(device, real);
        [8192, 2048, 256].into_iter().flat_map(move |longest_pass| {
            let with = move |largest_radix, columns| Self { largest_radix, columns, longest_pass, ..untuned };
            [32, 16, 64].into_iter().flat_map(move |columns| [8, 16, 4].map(|radix| with(radix, columns)))
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_fits!(matches!(self.lanes, 4 | 8), "lanes must be 4 or 8, not {}", self.lanes);
        ensure_fits!(self.columns <= MOST_LINES, "columns must be at most {MOST_LINES}, not {}", self.columns);
        Ok(())
    }

    /// The radices, the distance between each stage's points, and the slots of a panel.
    fn stages(&self, size: usize) -> (Vec<usize>, Vec<usize>, usize) {
        let mut radices = lengths::radices(size, RADICES, self.largest_radix);
        radices.retain(|&radix| radix > 1);
        // The kernel skips the first stage's twiddles only if its radix is a multiple of 4.
        radices.order_by_key(|radix| !radix.is_multiple_of(4));
        let (mut pitches, mut pitch) = (Vec::new(), 1);
        for radix in &radices {
            pitches.push(pitch);
            pitch *= radix;
            pitch += usize::from(pitch.is_multiple_of(32));
        }
        // One more for the last point of a real transform's spectrum.
        (radices, pitches, (pitch + 1) | 1)
    }

    fn slot_bytes(&self, real: DType) -> usize {
        2 * self.lanes * real.size()
    }

    fn holds(&self, device: &DeviceInfo, real: DType, size: usize, panels: usize) -> bool {
        size <= self.longest_pass.min(device.local_bytes)
            && panels * self.stages(size).2 * self.slot_bytes(real) <= device.local_bytes
    }

    pub(super) fn takes_whole(&self, device: &DeviceInfo, real: DType, Pass { lines, size, .. }: &Pass) -> bool {
        let wastes_lanes = 2 * lines.count() <= self.lanes && lines.length >= WORTH_SPLITTING;
        !wastes_lanes && self.holds(device, real, *size, 1 + usize::from(*size != lines.length))
    }

    pub(super) fn takes_columns(&self, device: &DeviceInfo, real: DType, length: usize) -> bool {
        self.holds(device, real, length, 1)
    }

    pub(super) fn launch(&self, plan: &mut PlanBuilder<'_>, pass: &Pass, roots: Roots) -> Result<()> {
        let (Pass { lines, size, .. }, real) = (pass, plan.problem.dtype().accumulator());
        let (radices, pitches, slots) = self.stages(*size);
        let digits = || radices.iter().zip(&pitches);
        let slot = |(k, slot): (usize, usize), (radix, pitch): (&usize, &usize)| (k / radix, slot + k % radix * pitch);
        let entries = (0..*size).map(|k| digits().rev().fold((k, 0), slot).1);
        let exits = (0..*size).map(|k| digits().fold((k, 0), slot).1);
        let mut places: Vec<_> = entries.chain([slots - 1]).chain(exits).chain([slots - 1]).collect();
        places.iter_mut().for_each(|slot| *slot *= self.slot_bytes(real));

        let (mut twiddles, mut span, mut inner_stages, mut block) = (Vec::new(), 1, 0, 1);
        for &radix in &radices {
            places.extend([radix, span, twiddles.len()]);
            twiddles.extend((0..span).flat_map(|k| (1..radix).map(move |j| root(j * k, span * radix))));
            if !RADICES.contains(&radix) {
                let two_results = |k| (1..=radix / 2).flat_map(move |j| [k, k + 1].map(|k| root(j * k, radix)));
                twiddles.extend((1..=radix / 2).step_by(2).flat_map(two_results));
            }
            span *= radix;
            if span * self.slot_bytes(real) <= BLOCK_BYTES {
                (inner_stages, block) = (inner_stages + 1, span);
            }
        }

        let (panel_bytes, spare) = (slots * self.slot_bytes(real), usize::from(*size != lines.length));
        let across = lines.across();
        let wanted = if across.contains(&true) { self.columns / self.lanes } else { BLOCK_BYTES / 2 / panel_bytes };
        let room = (plan.device.local_bytes.min(GROUP_BYTES) / panel_bytes).saturating_sub(spare);
        let share = lines.count() / self.lanes / plan.device.cores();
        let panels = wanted.min(room).min(share).clamp(1, MOST_LINES / self.lanes);

        // The bytes of a group's rows, if they are short and follow one another.
        let run = |side: &Side, stride: fn(&BatchAxis) -> usize| {
            let row = lines.batch.first().map_or(0, stride);
            let (follow, bytes) = (side.step <= 2 && row <= side.step * side.reals + 16, row * side.dtype.size());
            if follow && bytes < PAGE_BYTES { panels * self.lanes * bytes } else { 0 }
        };

        let bluestein = Bluestein::new(plan, lines.length, *size)?;
        let parts = [COMPLEX, LINES, cl_source!("fft/vector_panels.cl"), cl_source!("fft/vector.cl")];
        let kernel = butterfly::define(Kernel::new("fft_vector", real, &parts), RADICES, real);
        let kernel = lines
            .kernel(kernel, 3, roots, bluestein.chirp)
            .define("WIDTH", self.lanes)
            .define("LARGEST_PRIME", lengths::LARGEST_PRIME)
            .define("MOST_LINES", MOST_LINES)
            .buffer(upload(plan, &twiddles))
            .buffer(bluestein.filter)
            .buffer(plan.table(&places.iter().map(|&place| place as i32).collect::<Vec<_>>()))
            .arg(Arg::Local((panels + spare) * panel_bytes))
            .size("size", *size)
            .size("symmetry", lines.symmetry as usize)
            .size("column_twiddles", pass.twiddle_order.is_some())
            .size("stage_count", radices.len())
            .size("inner_stages", inner_stages as usize)
            .size("block", block)
            .size("panels", panels)
            .size("panel_slots", slots)
            .size("source_run", run(&lines.source, |axis| axis.source))
            .size("target_run", run(&lines.target, |axis| axis.target))
            .size("source_across", across[0])
            .size("target_across", across[1]);
        plan.launch(kernel, lines.count().div_ceil(panels * self.lanes), 1)
    }
}
