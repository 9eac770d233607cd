//! The schedule for CPUs: `cl_kernels/fft/vector.cl`, which has a line in each lane, or `rows` or `short` where they apply.

mod rows;
mod short;
mod stages;

use serde::{Deserialize, Serialize};

use self::stages::{BLOCK_BYTES, SOURCES, Stages};
use super::lengths;
use super::lines::{BatchAxis, Pass, Side};
use super::tables::{Bluestein, Roots};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::plan::{Arg, Kernel, PlanBuilder, cl_source};

const RADICES: &[usize] = &[2, 3, 4, 5, 7, 8, 16];
const MOST_LINES: usize = 64;
/// Half of a small second-level cache. A group takes fewer lines rather than more memory than this.
const GROUP_BYTES: usize = 288 << 10;
/// Longer rows, if prefetched, would push the panel out of that cache.
const PREFETCHED_ROW_BYTES: usize = 20_000;
/// From this length, lines too few for the lanes are split into passes, whose columns fill them.
const WORTH_SPLITTING: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vector {
    /// The lines that are transformed at once: 4, 8 or 16.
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
        let lanes = (device.vector_width * 4 / real.size()).next_power_of_two().clamp(4, 16);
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
        ensure_fits!(matches!(self.lanes, 4 | 8 | 16), "lanes must be 4, 8 or 16, not {}", self.lanes);
        ensure_fits!(self.columns <= MOST_LINES, "columns must be at most {MOST_LINES}, not {}", self.columns);
        Ok(())
    }

    /// Sixteen lanes give way to eight where their panel would outgrow the cache, or too few lines would fill them.
    fn stages(&self, device: &DeviceInfo, real: DType, size: usize, lines: usize) -> Stages {
        let with = |lanes| Stages::new(size, lanes, real, RADICES, self.largest_radix);
        let widest = with(self.lanes);
        let pays = widest.panel_bytes() <= GROUP_BYTES.min(device.local_bytes / 2) && lines > 8 * device.cores();
        if pays { widest } else { with(self.lanes.min(8)) }
    }

    fn in_rows(&self, device: &DeviceInfo, real: DType, pass: &Pass) -> Option<Stages> {
        let stages = rows::stages(self.lanes, self.largest_radix, device, real, pass);
        stages.filter(|stages| pass.size / stages.lanes <= self.longest_pass)
    }

    fn holds(&self, device: &DeviceInfo, real: DType, size: usize, panels: usize) -> bool {
        size <= self.longest_pass.min(device.local_bytes)
            && panels * self.stages(device, real, size, 0).panel_bytes() <= device.local_bytes
    }

    pub(super) fn takes_whole(&self, device: &DeviceInfo, real: DType, pass: &Pass) -> bool {
        let Pass { lines, size, .. } = pass;
        let wastes_lanes = 2 * lines.count() <= self.lanes.min(8) && lines.length >= WORTH_SPLITTING;
        let fits = self.holds(device, real, *size, 1 + usize::from(*size != lines.length));
        (fits && !wastes_lanes) || self.in_rows(device, real, pass).is_some()
    }

    pub(super) fn takes_columns(&self, device: &DeviceInfo, real: DType, length: usize) -> bool {
        self.holds(device, real, length, 1)
    }

    pub(super) fn launch(&self, plan: &mut PlanBuilder<'_>, pass: &Pass, roots: Roots) -> Result<()> {
        let (Pass { lines, size, .. }, real) = (pass, plan.problem.dtype().accumulator());
        if short::applies(self.lanes, pass) {
            return short::launch(plan, pass, self.lanes, roots);
        }
        if let Some(stages) = self.in_rows(plan.device, real, pass) {
            return rows::launch(plan, pass, &stages, roots);
        }
        let stages = self.stages(plan.device, real, *size, lines.count());
        let (lanes, panel_bytes, spare) = (stages.lanes, stages.panel_bytes(), usize::from(*size != lines.length));
        let across = lines.across();
        let wanted = if across.contains(&true) { self.columns / lanes } else { BLOCK_BYTES / 2 / panel_bytes };
        let room = (plan.device.local_bytes.min(GROUP_BYTES) / panel_bytes).saturating_sub(spare);
        let share = lines.count() / lanes / plan.device.cores();
        let panels = wanted.min(room).min(share).clamp(1, MOST_LINES / lanes);

        // The bytes of a group's rows, if they are short and follow one another.
        let run = |side: &Side, stride: fn(&BatchAxis) -> usize| {
            let row = lines.batch.first().map_or(0, stride);
            let (follow, bytes) = (side.step <= 2 && row <= side.step * side.reals + 16, row * side.dtype.size());
            if follow && bytes < PREFETCHED_ROW_BYTES { panels * lanes * bytes } else { 0 }
        };
        let (source_run, target_run) = (run(&lines.source, |axis| axis.source), run(&lines.target, |axis| axis.target));
        let steps = (panels * size * stages.count() * (1 + spare)).max(1);

        let bluestein = Bluestein::new(plan, lines.length, *size)?;
        let sources = [&SOURCES[..], &[cl_source!("fft/vector_panels.cl"), cl_source!("fft/vector.cl")]].concat();
        let kernel = stages
            .kernel(plan, Kernel::new("fft_vector", real, &sources), lines, (roots, bluestein.chirp))
            .define("LARGEST_PRIME", lengths::LARGEST_PRIME)
            .define("MOST_LINES", MOST_LINES)
            .buffer(bluestein.filter)
            .arg(Arg::Local((panels + spare) * panel_bytes))
            .size("column_twiddles", pass.twiddle_order.is_some())
            .size("panels", panels)
            .size("source_run", source_run)
            .size("source_pace", source_run.div_ceil(steps))
            .size("target_pace", target_run.div_ceil(steps))
            .size("source_across", across[0])
            .size("target_across", across[1]);
        plan.launch(kernel, lines.count().div_ceil(panels * lanes), 1)
    }
}
