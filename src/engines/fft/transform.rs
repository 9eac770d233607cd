//! Plans a transform over several axes, one axis after another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::axis;
use super::lines::{BatchAxis, Lines, Side, Symmetry, slices};
use super::parameters::Parameters;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::plan::{Buffer, PlanBuilder, View};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    C2c,
    R2c,
    C2r,
}

/// A real or complex tensor. Strides count real elements.
#[derive(Clone, Debug)]
pub struct Grid {
    pub buffer: Buffer,
    pub dtype: DType,
    pub aligned: bool,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// The distance from a real part to its imaginary part, if there is one.
    pub part: Option<usize>,
}

impl Grid {
    /// A complex `view` has a last axis of 2.
    pub fn new(view: &View, complex: bool) -> Self {
        let (spec, mut strides) = (&view.spec, view.spec.strides().to_vec());
        let part = if complex { strides.pop() } else { None };
        let shape = spec.shape()[..strides.len()].into();
        Self { buffer: view.buffer, dtype: spec.dtype(), aligned: spec.is_aligned(), shape, strides, part }
    }

    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        self.buffer = self.buffer.advanced(range.start * self.strides[axis] * self.dtype.size());
        self.shape[axis] = range.len();
        self
    }

    /// The lines along `axis`. With `in_pairs`, two real samples make one point.
    fn side(&self, axis: usize, in_pairs: bool, conjugated: bool) -> Side {
        let (size, stride) = (self.shape[axis], self.strides[axis]);
        let (step, part, reals, imaginaries) = match self.part {
            Some(part) => (stride, part, size, size),
            None if in_pairs => (2 * stride, stride, size.div_ceil(2), size / 2),
            None => (stride, 0, size, 0),
        };
        Side {
            buffer: self.buffer,
            dtype: self.dtype,
            aligned: self.aligned,
            step,
            part,
            reals,
            imaginaries,
            conjugated,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Transform {
    pub kind: Kind,
    /// Each axis with the length of its signal; an input that is shorter is padded. A real transform halves the last.
    pub axes: Vec<(usize, usize)>,
    pub inverse: bool,
    pub scale: f64,
    /// Whether each line of the output may overlap the same line of the input.
    pub in_place: bool,
    /// Whether a complex-to-real transform works in its input.
    pub overwrite: bool,
}

impl Transform {
    pub fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters, x: &Grid, y: &Grid) -> Result<()> {
        let real = plan.problem.dtype().accumulator();
        let spectrum = if self.kind == Kind::C2r { x } else { y };
        if self.axes.len() == 1 || (spectrum.dtype == real && (self.kind != Kind::C2r || self.overwrite)) {
            return self.each_axis(plan, parameters, x, spectrum, y, false);
        }
        let batch: Vec<_> = (0..y.shape.len()).rev().filter(|&axis| self.axes.iter().all(|a| a.0 != axis)).collect();
        let bytes = self.axes.iter().map(|&(axis, _)| spectrum.shape[axis]).product::<usize>() * 2 * real.size();
        let left = plan.scratch_left();
        ensure_fits!(bytes <= left, "one spectrum needs {bytes} bytes of scratch, and scratch_limit leaves {left}");
        // A long axis needs scratch of its own.
        let most = (left / 2).min(axis::slice_bytes(plan.device)) / bytes;
        for ranges in slices(&batch.iter().map(|&axis| y.shape[axis]).collect::<Vec<_>>(), most)? {
            let slice = |grid: &Grid| {
                batch.iter().zip(&ranges).fold(grid.clone(), |grid, (&axis, range)| grid.narrowed(axis, range.clone()))
            };
            plan.scope(|plan| {
                let work = plan.scratch(real, &[&slice(spectrum).shape[..], &[2]].concat())?;
                self.each_axis(plan, parameters, &slice(x), &Grid::new(&work, true), &slice(y), true)
            })?;
        }
        Ok(())
    }

    /// Goes from `x` through `work`, which is scratch if `apart` and else `x` or `y`, to `y`.
    fn each_axis(
        &self,
        plan: &mut PlanBuilder<'_>,
        parameters: &Parameters,
        x: &Grid,
        work: &Grid,
        y: &Grid,
        apart: bool,
    ) -> Result<()> {
        let mut axes = self.axes.clone();
        if self.kind != Kind::C2r {
            axes.reverse();
        }
        let mut from = x.clone();
        for (index, &(axis, length)) in axes.iter().enumerate() {
            let is_last = index + 1 == axes.len();
            // Lines that are still all padding are left out.
            let mut to = if is_last { y.clone() } else { work.clone() };
            for &(later, _) in &axes[index + 1..] {
                to.shape[later] = from.shape[later];
            }
            let in_place = match self.kind {
                _ if apart => index > 0 && !is_last,
                Kind::C2r => !is_last || self.in_place,
                _ => index > 0 || self.in_place,
            };
            let lines = self.lines(&from, &to, axis, length, if is_last { self.scale } else { 1.0 });
            axis::plan(plan, parameters, lines, in_place)?;
            from = to;
        }
        Ok(())
    }

    fn lines(&self, from: &Grid, to: &Grid, axis: usize, length: usize, scale: f64) -> Lines {
        let (symmetry, length) = match (from.part, to.part) {
            (None, _) if length.is_multiple_of(2) => (Symmetry::Unfold, length / 2),
            (_, None) if length.is_multiple_of(2) => (Symmetry::Fold, length / 2),
            (_, None) => (Symmetry::Mirror, length),
            _ => (Symmetry::Plain, length),
        };
        let side = |grid: &Grid| grid.side(axis, matches!(symmetry, Symmetry::Fold | Symmetry::Unfold), self.inverse);
        let batch = (0..to.shape.len())
            .filter(|&other| other != axis)
            .map(|other| BatchAxis {
                size: to.shape[other],
                source: from.strides[other],
                target: to.strides[other],
                column: 0,
            })
            .collect();
        Lines { source: side(from), target: side(to), batch, length, symmetry, scale }
    }
}
