//! The gradient of a transform: the opposite transform of `dy`, with the same scale.
//!
//! Half a spectrum stands for the whole, so a complex-to-real transform counts each frequency twice, apart from the
//! first and, at an even length, the last. The gradients of both real transforms must make up for that.

use crate::engines::fft::{Grid, Kind, Parameters, Transform};
use crate::engines::map::{self, Formula, Split};
use crate::error::Result;
use crate::plan::{PlanBuilder, View};

pub fn plan(plan: &mut PlanBuilder<'_>, parameters: &Parameters, forward: &Transform) -> Result<()> {
    let (mut dy, dx) = (plan.operand("dy")?, plan.operand("dx")?);
    let (real, accumulate) = (plan.problem.dtype().accumulator(), plan.problem.settings().accumulate);
    let (kind, factor) = match forward.kind {
        Kind::C2c => (Kind::C2c, 1.0),
        Kind::R2c => (Kind::C2r, 0.5),
        Kind::C2r => (Kind::R2c, 2.0),
    };
    let (axes, inverse, scale) = (forward.axes.clone(), !forward.inverse, forward.scale * factor);
    let opposite = Transform { kind, axes, inverse, scale, in_place: false, overwrite: kind == Kind::C2r };
    if kind == Kind::C2r {
        let copy = plan.scratch(real, dy.spec.shape())?;
        map::copy(plan, &dy, &copy)?;
        scale_unpaired(plan, forward, &copy, 2.0)?;
        dy = copy;
    }

    // The gradient of the padding is made too, and then dropped.
    let mut padded = dx.spec.shape().to_vec();
    if kind != Kind::R2c {
        forward.axes.iter().for_each(|&(axis, length)| padded[axis] = length);
    }
    let is_direct = !accumulate && padded == dx.spec.shape() && (kind != Kind::R2c || dx.spec.dtype() == real);
    let mut whole = if is_direct { dx.clone() } else { plan.scratch(real, &padded)? };
    opposite.plan(plan, parameters, &Grid::new(&dy, kind != Kind::R2c), &Grid::new(&whole, kind != Kind::C2r))?;
    if kind == Kind::R2c {
        scale_unpaired(plan, forward, &whole, 0.5)?;
    }
    if is_direct {
        return Ok(());
    }
    whole.spec.shape = dx.spec.shape().into();
    Formula::default().input("x", &whole).store("y", &dx, "x", accumulate).map(plan, Split::default_for(plan.device))
}

/// Multiplies the frequencies of half a `spectrum` that have no mirror image.
fn scale_unpaired(plan: &mut PlanBuilder<'_>, transform: &Transform, spectrum: &View, factor: f64) -> Result<()> {
    let (axis, length) = transform.axes[transform.axes.len() - 1];
    let mut unpaired = spectrum.clone();
    unpaired.spec.shape[axis] = 2 - length % 2;
    unpaired.spec.strides[axis] *= (length / 2).max(1);
    let formula = Formula::new("y = y_before * factor;").updated("y", &unpaired).constant("factor", factor);
    formula.map(plan, Split::default_for(plan.device))
}
