//! The matrix cores, on which GEMM and every pass of convolution run.
//!
//! An operation states its work as a [`Contraction`]; a [`Core`] says which kernel runs it, and how.

mod contraction;
mod epilogue;
mod grid;
mod strided;
mod thin;
mod tiled;
mod vector;

pub use contraction::{Axis, Contraction, Factor, Index, Window};
pub use epilogue::{Epilogue, bias_along};
pub use strided::Strided;
pub use vector::panel_shape;

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::error::Result;
use crate::machine::{Estimate, Machine, ranked};
use crate::plan::PlanBuilder;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case")]
pub enum Core {
    Tiled(tiled::Tiled),
    Vector(vector::Vector),
    Thin(thin::Thin),
}

/// The other kind of device's schedule stays a candidate, but comes last.
const FOREIGN_SCHEDULE: f64 = 1e3;

impl Core {
    /// The candidates worth timing, likeliest first. There is always at least one that needs no scratch.
    pub fn candidates(contraction: &Contraction, device: &DeviceInfo) -> Vec<Estimate<Core>> {
        let machine = Machine::new(device, contraction.a.tensor.dtype);
        let (mut own, mut foreign) = (Vec::new(), Vec::new());
        for transposed in [false, true] {
            let oriented = contraction.oriented(transposed);
            let tiled = tiled::candidates(&oriented, &machine, transposed);
            let vector = vector::candidates(&oriented, &machine, transposed);
            let (suited, unsuited) = if machine.is_cpu { (vector, tiled) } else { (tiled, vector) };
            own.extend(suited);
            own.extend(thin::candidates(&oriented, &machine, transposed));
            foreign.extend(unsuited);
        }
        let own = ranked(own);
        let best = own.first().map_or(0.0, |estimate| estimate.cycles);
        let without_scratch = own.iter().position(|estimate| !estimate.choice.needs_scratch());
        let promising = |(rank, estimate): &(usize, Estimate<Core>)| {
            *rank < 8 || estimate.cycles < 1.6 * best || Some(*rank) == without_scratch
        };
        let foreign = ranked(foreign).into_iter().take(1);
        let foreign = foreign.map(|estimate| Estimate { cycles: FOREIGN_SCHEDULE * best, ..estimate });
        own.into_iter().enumerate().filter(promising).map(|(_, estimate)| estimate).chain(foreign).collect()
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        if contraction.results() == 0 {
            return Ok(());
        }
        plan.scope(|plan| match self {
            Core::Tiled(tiled) => tiled.plan(plan, &contraction.oriented(tiled.transposed)),
            Core::Vector(vector) => vector.plan(plan, &contraction.oriented(vector.transposed)),
            Core::Thin(thin) => thin.plan(plan, &contraction.oriented(thin.transposed)),
        })
    }

    /// The columns in each panel, if this core can read a second factor that has been written in panels.
    pub fn panel_columns(&self) -> Option<usize> {
        match self {
            Core::Vector(vector) if vector.shared_panels && !vector.transposed => Some(vector.tile_columns()),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Core::Tiled(_) => "tiled",
            Core::Vector(_) => "vector",
            Core::Thin(_) => "thin",
        }
    }

    fn needs_scratch(&self) -> bool {
        match self {
            Core::Tiled(tiled) => tiled.split > 1,
            Core::Vector(vector) => vector.split > 1 || vector.shared_panels,
            Core::Thin(thin) => thin.split > 1,
        }
    }
}
