//! The matrix cores, on which GEMM and every pass of convolution run.
//!
//! An operation states its work as a [`Contraction`]; a [`Core`] says which kernel runs it, and how.

mod choice;
mod contraction;
mod describing;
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
use crate::plan::PlanBuilder;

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

impl Core {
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
