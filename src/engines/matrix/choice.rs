//! Ranks the cores' candidates for a product.

use super::{Contraction, Core, Index, registers, thin, tiled, tiny, units, vector};
use crate::device_info::DeviceInfo;
use crate::machine::{Estimate, Machine, ranked};
use crate::plan::Settings;

/// A core that is made for another kind of device stays a candidate, but comes last.
const FOREIGN_SCHEDULE: f64 = 1e3;

/// How far over the least estimate that of a thin core with wide loads may be, and still come first.
const THIN_LEEWAY: f64 = 2.0;

/// Rows change with a prompt's length or a batch's size, and each new kernel is a stall. So up to each of these numbers of
/// rows, the default is the kernel that suits the second number best.
const GPU_ROW_RANGES: [(usize, usize); 4] = [(4, 4), (8, 8), (32, 32), (256, 128)];
/// A CPU's tiles of 4, 6 and 8 rows all divide 192, so none wins just by dividing it.
const CPU_ROW_RANGES: [(usize, usize); 4] = [(4, 4), (8, 8), (32, 32), (256, 192)];

/// How far over the least estimate that of its range's kernel may be, and still come first.
const RANGE_LEEWAY: f64 = 1.35;

impl Core {
    /// The candidates worth timing, likeliest first. Each core that applies has one that needs no scratch.
    pub fn candidates(contraction: &Contraction, device: &DeviceInfo) -> Vec<Estimate<Core>> {
        Self::candidates_that(contraction, device, &|_| true)
    }

    fn candidates_that(
        contraction: &Contraction,
        device: &DeviceInfo,
        keep: &dyn Fn(&Core) -> bool,
    ) -> Vec<Estimate<Core>> {
        let machine = Machine::new(device, contraction.a.tensor.dtype);
        let mut all = Vec::new();
        for transposed in [false, true] {
            let oriented = contraction.oriented(transposed);
            all.extend(tiled::candidates(&oriented, &machine, transposed));
            all.extend(vector::candidates(&oriented, &machine, transposed));
            all.extend(thin::candidates(&oriented, &machine, transposed));
            all.extend(tiny::candidates(&oriented, &machine, transposed));
            all.extend(units::candidates(&oriented, device, transposed));
            all.extend(registers::candidates(&oriented, device, transposed));
        }
        all.retain(|each| each.choice.can_read(contraction) && keep(&each.choice));
        // On a GPU the estimates of such a product differ by less than their error, and only `thin` wastes no work.
        let least =
            all.iter().filter(|each| each.choice.suits(device)).map(|each| each.cycles).fold(f64::MAX, f64::min);
        let streaming = all.iter_mut().filter(|each| matches!(each.choice, Core::Thin(thin) if thin.streams()));
        if let Some(best) =
            streaming.min_by(|a, b| a.cycles.total_cmp(&b.cycles)).filter(|best| best.cycles < THIN_LEEWAY * least)
        {
            best.cycles = 0.999 * least;
        }
        let (own, foreign): (Vec<_>, Vec<_>) = ranked(all).into_iter().partition(|each| each.choice.suits(device));
        let best = own.first().map_or(0.0, |estimate| estimate.cycles);
        let foreign = foreign.into_iter().map(|estimate| Estimate { cycles: FOREIGN_SCHEDULE * best, ..estimate });
        let (promising, mut candidates) = (own.len().min(8), Vec::<Estimate<Core>>::new());
        for estimate in own.into_iter().chain(foreign) {
            let stands_in = |earlier: &Estimate<Core>| {
                let (earlier, this) = (&earlier.choice, &estimate.choice);
                earlier.name() == this.name() && (this.needs_scratch() || !earlier.needs_scratch())
            };
            if candidates.len() < promising || estimate.cycles < 1.6 * best || !candidates.iter().any(stands_in) {
                candidates.push(estimate);
            }
        }
        candidates
    }

    /// The candidates for a problem that is this one product, likeliest first.
    pub fn space(contraction: &Contraction, device: &DeviceInfo, settings: &Settings) -> Vec<Core> {
        let panels = vector::packed_panel_columns(contraction, &Machine::new(device, contraction.b.tensor.dtype));
        let keep = |core: &Core| match &settings.algorithm {
            Some(name) => name == core.name(),
            // Packed weights have one form, whatever the rows, so that they serve every plan.
            None => !contraction.b.is_packed_once || core.panel_columns() == panels,
        };
        let mut estimates = Self::candidates_that(contraction, device, &keep);
        if let Some(typical) = typical_of_range(contraction, device).filter(|_| !settings.is_backward())
            && let Some(shared) = Self::candidates_that(&typical, device, &keep).first()
            && let Some(rank) = estimates.iter().position(|each| each.choice.kernel() == shared.choice.kernel())
            && estimates[rank].cycles <= RANGE_LEEWAY * estimates[0].cycles
        {
            estimates[..=rank].rotate_right(1);
        }
        estimates.into_iter().map(|estimate| estimate.choice).collect()
    }

    /// These parameters without those that are only arguments, which cost no compile.
    fn kernel(&self) -> Core {
        let mut kernel = self.clone();
        if let Core::Vector(vector) = &mut kernel {
            (vector.block_rows, vector.block_columns, vector.block_depth) = (0, 0, 0);
        }
        // Partial sums have their own epilogue, however many there are.
        match &mut kernel {
            Core::Tiled(tiled::Tiled { split, .. })
            | Core::Vector(vector::Vector { split, .. })
            | Core::Thin(thin::Thin { split, .. })
            | Core::Units(units::Units { split, .. })
            | Core::Registers(registers::Registers { split, .. }) => *split = (*split).min(2),
            Core::Tiny(_) => {}
        }
        kernel
    }
}

/// The same layer with the typical rows of its range, if it has other rows in one of the ranges.
fn typical_of_range(contraction: &Contraction, device: &DeviceInfo) -> Option<Contraction> {
    let rows = contraction.count(Index::Rows);
    let ranges = if device.is_cpu() { CPU_ROW_RANGES } else { GPU_ROW_RANGES };
    let &(_, typical) = ranges.iter().find(|&&(most, _)| rows <= most)?;
    let is_layer = contraction.count(Index::Batch) == 1 && contraction.digits(Index::Rows).len() == 1;
    (is_layer && rows > 1 && rows != typical).then(|| contraction.with_rows(typical))
}
