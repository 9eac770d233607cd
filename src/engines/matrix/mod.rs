//! The matrix cores, on which GEMM and every pass of convolution run.
//!
//! An operation states its work as a [`Contraction`]; a [`Core`] says which kernel runs it, and how.

mod contraction;
mod epilogue;
mod grid;
mod loading;
mod long_sums;
mod quantized;
mod registers;
mod strided;
mod thin;
mod tiled;
mod tiny;
mod units;
mod vector;

pub use contraction::{Axis, Contraction, Factor, Index, Phasing, Window};
pub use epilogue::{Epilogue, bias_along};
pub use long_sums::is_long_sum;
pub use quantized::{LEAST_BLOCK, PANEL_ROWS, QUANTIZED_SOURCE, Quantized};
pub use strided::Strided;
pub use vector::panel_shape;

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::engines::units::ON_UNITS;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine, ranked};
use crate::plan::{PlanBuilder, Settings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case")]
pub enum Core {
    Tiled(tiled::Tiled),
    Vector(vector::Vector),
    Thin(thin::Thin),
    Units(units::Units),
    Registers(registers::Registers),
    Tiny(tiny::Tiny),
}

/// A core that is made for another kind of device stays a candidate, but comes last.
const FOREIGN_SCHEDULE: f64 = 1e3;

/// How far over the least estimate that of a thin core with wide loads may be, and still come first.
const THIN_LEEWAY: f64 = 2.0;

impl Core {
    /// The candidates worth timing, likeliest first. Each core that applies has one that needs no scratch.
    pub fn candidates(contraction: &Contraction, device: &DeviceInfo) -> Vec<Estimate<Core>> {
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
        all.retain(|each| each.choice.can_read(contraction));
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
        let wanted = |core: &Core| settings.algorithm.as_ref().is_none_or(|name| name == core.name());
        Self::candidates(contraction, device).into_iter().map(|estimate| estimate.choice).filter(wanted).collect()
    }

    /// The thin core takes quantised weights as its first factor, and the others as their second.
    fn can_read(&self, contraction: &Contraction) -> bool {
        contraction.b.quantized.is_none()
            || match self {
                Core::Tiled(tiled) => !tiled.transposed,
                Core::Vector(vector) => !vector.transposed && !vector.shared_panels,
                Core::Thin(thin) => thin.transposed,
                Core::Units(units) => !units.transposed,
                Core::Registers(registers) => !registers.transposed,
                Core::Tiny(_) => false,
            }
    }

    fn suits(&self, device: &DeviceInfo) -> bool {
        match self {
            Core::Tiled(_) => !device.is_cpu() && device.has_local_memory,
            Core::Units(_) | Core::Registers(_) => !device.is_cpu(),
            Core::Vector(_) | Core::Tiny(_) => device.is_cpu(),
            Core::Thin(_) => true,
        }
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        if contraction.results() == 0 {
            return Ok(());
        }
        ensure_fits!(
            self.takes_phases() || contraction.phase_depths.len() == 1,
            "the {} core takes no phases",
            self.name()
        );
        ensure_fits!(self.can_read(contraction), "{self:?} cannot read quantised weights");
        plan.scope(|plan| match self {
            Core::Tiled(tiled) => tiled.plan(plan, &contraction.oriented(tiled.transposed)),
            Core::Vector(vector) => vector.plan(plan, &contraction.oriented(vector.transposed)),
            Core::Thin(thin) => thin.plan(plan, &contraction.oriented(thin.transposed)),
            Core::Tiny(tiny) => tiny.plan(plan, &contraction.oriented(tiny.transposed)),
            Core::Units(units) => units.plan(plan, &contraction.oriented(units.transposed)),
            Core::Registers(registers) => registers.plan(plan, &contraction.oriented(registers.transposed)),
        })
    }

    /// The columns in each panel, if this core can read a second factor that has been written in panels.
    pub fn panel_columns(&self) -> Option<usize> {
        match self {
            Core::Vector(vector) if vector.shared_panels && !vector.transposed => Some(vector.tile_columns()),
            _ => None,
        }
    }

    /// Whether this core can run a product with phases.
    pub fn takes_phases(&self) -> bool {
        matches!(self, Core::Tiled(_) | Core::Units(_) | Core::Registers(_))
    }

    pub fn is_on_unit(&self) -> bool {
        matches!(self, Core::Units(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Core::Tiled(_) => "tiled",
            Core::Vector(_) => "vector",
            Core::Thin(_) => "thin",
            Core::Tiny(_) => "tiny",
            Core::Units(_) => ON_UNITS,
            Core::Registers(_) => "registers",
        }
    }

    fn needs_scratch(&self) -> bool {
        match self {
            Core::Tiled(tiled) => tiled.split > 1,
            Core::Vector(vector) => vector.split > 1 || vector.shared_panels,
            Core::Thin(thin) => thin.split > 1,
            Core::Tiny(_) => false,
            Core::Units(units) => units.split > 1,
            Core::Registers(registers) => registers.split > 1,
        }
    }
}
