//! Values that only rearrange others.

use super::{Op, Value, View, element_count};
use crate::error::{ensure, invalid};
use crate::{Result, TensorSpec};

impl View {
    /// The strides of this view of `from`, and its first element. `None` if it needs a copy, as a reshape may.
    pub fn strides(&self, from: &TensorSpec, shape: &[usize]) -> Option<(Vec<usize>, usize)> {
        let old = from.strides();
        match *self {
            Self::Reshape => Some((reshaped(from, shape)?, 0)),
            Self::Permute(ref axes) => Some((axes.iter().map(|&axis| old[axis]).collect(), 0)),
            Self::Broadcast => {
                let kept = from.shape().iter().zip(old).map(|(&size, &stride)| if size == 1 { 0 } else { stride });
                Some((std::iter::repeat_n(0, shape.len() - old.len()).chain(kept).collect(), 0))
            }
            Self::Slice { axis, start, step } => {
                let mut strides = old.to_vec();
                strides[axis] *= step;
                Some((strides, start * old[axis]))
            }
        }
    }
}

/// Joins the old axes that are evenly spaced into runs, and shares each run out among the new axes.
fn reshaped(from: &TensorSpec, shape: &[usize]) -> Option<Vec<usize>> {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for (&size, &stride) in from.shape().iter().zip(from.strides()).filter(|(size, _)| **size > 1) {
        match runs.last_mut() {
            Some(run) if run.1 == size * stride => *run = (run.0 * size, stride),
            _ => runs.push((size, stride)),
        }
    }
    let (mut runs, mut left, mut step) = (runs.into_iter(), 1, 1);
    let stride = |&size: &usize| {
        if left == 1 {
            (left, step) = runs.next().unwrap_or((1, step));
        }
        left = left.checked_div(size).filter(|rest| rest * size == left)?;
        Some(left * step)
    };
    shape.iter().map(stride).collect()
}

impl Value {
    fn viewed(&self, view: View, shape: Vec<usize>) -> Result<Self> {
        if shape == self.shape && !matches!(view, View::Permute(_)) {
            return Ok(self.clone());
        }
        Self::new(Op::View(view), vec![self.clone()], self.dtype, shape)
    }

    /// An axis that may count from the end.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let rank = self.rank() as i64;
        ensure!((-rank..rank).contains(&axis), "axis {axis} is out of range for shape {:?}", self.shape);
        Ok(axis.rem_euclid(rank) as usize)
    }

    /// The sizes of a tensor that must have `N` axes.
    pub fn sizes<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape[..].try_into().map_err(|_| invalid!("shape {:?} must have {N} axes", self.shape))
    }

    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        ensure!(element_count(shape)? == self.count(), "cannot reshape {:?} to {shape:?}", self.shape);
        let source = if matches!(self.op, Op::View(View::Reshape)) { &self.inputs[0] } else { self };
        source.viewed(View::Reshape, shape.into())
    }

    /// The same elements with `sizes` in place of the axes in `axes`.
    pub fn regroup(&self, axes: std::ops::Range<usize>, sizes: &[usize]) -> Result<Self> {
        ensure!(axes.end <= self.rank(), "shape {:?} has too few axes", self.shape);
        self.reshape(&[&self.shape[..axes.start], sizes, &self.shape[axes.end..]].concat())
    }

    pub fn unsqueeze(&self, axis: usize) -> Result<Self> {
        self.regroup(axis..axis, &[1])
    }

    /// A matrix whose rows are the axes before `axis`.
    pub fn flatten(&self, axis: usize) -> Result<Self> {
        self.reshape(&[self.shape[..axis].iter().product(), self.shape[axis..].iter().product()])
    }

    /// A vector or a scalar, shaped to broadcast along `axis` of a tensor with `rank` axes.
    pub fn along(&self, axis: usize, rank: usize) -> Result<Self> {
        self.reshape(&Vec::from_iter((0..rank).map(|other| if other == axis { self.count() } else { 1 })))
    }

    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let is_order = axes.len() == self.rank() && (0..axes.len()).all(|axis| axes.contains(&axis));
        ensure!(is_order, "axes {axes:?} are not a permutation of those of {:?}", self.shape);
        match &self.op {
            _ if axes.is_sorted() => Ok(self.clone()),
            Op::View(View::Permute(first)) => self.inputs[0].permute(&Vec::from_iter(axes.iter().map(|&at| first[at]))),
            _ => self.viewed(View::Permute(axes.into()), axes.iter().map(|&axis| self.shape[axis]).collect()),
        }
    }

    /// Undoes `permute(axes)`.
    pub fn unpermute(&self, axes: &[usize]) -> Result<Self> {
        let place = |axis| axes.iter().position(|&other| other == axis);
        self.permute(&Vec::from_iter((0..axes.len()).filter_map(place)))
    }

    pub fn move_axis(&self, from: usize, to: usize) -> Result<Self> {
        ensure!(from.max(to) < self.rank(), "shape {:?} has too few axes", self.shape);
        let mut axes = Vec::from_iter((0..self.rank()).filter(|&axis| axis != from));
        axes.insert(to, from);
        self.permute(&axes)
    }

    /// Swaps the last two axes.
    pub fn transpose(&self) -> Result<Self> {
        self.move_axis(self.axis(-2)?, self.axis(-1)?)
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        ensure!(self.broadcasts_to(shape), "shape {:?} does not broadcast to {shape:?}", self.shape);
        self.viewed(View::Broadcast, shape.into())
    }

    pub fn broadcasts_to(&self, shape: &[usize]) -> bool {
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        self.rank() <= shape.len() && pairs.all(|(&own, &full)| own == 1 || own == full)
    }

    /// Repeats each element of `axis` so many times, side by side.
    pub fn repeat_each(&self, axis: usize, times: usize) -> Result<Self> {
        let single = self.unsqueeze(axis + 1)?;
        let mut shape = single.shape.clone();
        shape[axis + 1] = times;
        single.broadcast(&shape)?.regroup(axis..axis + 2, &[shape[axis] * times])
    }

    pub fn slice(&self, axis: usize, start: usize, count: usize, step: usize) -> Result<Self> {
        let end = count.saturating_sub(1).saturating_mul(step).saturating_add(start).saturating_add(count.min(1));
        let fits = self.shape.get(axis).is_some_and(|&size| end <= size);
        ensure!(fits, "{start}..{end} is out of range for axis {axis} of {:?}", self.shape);
        let mut shape = self.shape.clone();
        shape[axis] = count;
        self.viewed(View::Slice { axis, start, step: if count > 1 { step } else { 1 } }, shape)
    }

    pub fn narrow(&self, axis: usize, start: usize, count: usize) -> Result<Self> {
        self.slice(axis, start, count, 1)
    }

    /// The slice at `index`, without its axis.
    pub fn at(&self, axis: usize, index: usize) -> Result<Self> {
        self.narrow(axis, index, 1)?.regroup(axis..axis + 1, &[])
    }

    pub fn concatenate(parts: &[Value], axis: usize) -> Result<Self> {
        let first = parts.first().ok_or_else(|| invalid!("there is nothing to concatenate"))?;
        let mut shape = first.shape.clone();
        ensure!(axis < shape.len(), "axis {axis} is out of range for shape {shape:?}");
        shape[axis] = 0;
        for part in parts {
            let agrees = |other: usize| other == axis || part.shape[other] == shape[other];
            let fits = part.dtype == first.dtype && part.rank() == shape.len() && (0..shape.len()).all(agrees);
            ensure!(
                fits,
                "cannot join {} {:?} and {} {:?} on axis {axis}",
                first.dtype,
                first.shape,
                part.dtype,
                part.shape
            );
            shape[axis] = shape[axis].saturating_add(part.shape[axis]);
        }
        match Vec::from_iter(parts.iter().filter(|part| part.count() > 0).cloned()) {
            parts if parts.len() == 1 => Ok(parts[0].clone()),
            parts => Self::new(Op::Concatenate(axis), parts, first.dtype, shape),
        }
    }

    /// Joins along a new axis.
    pub fn stack(parts: &[Value], axis: usize) -> Result<Self> {
        Self::concatenate(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Result<Vec<_>>>()?, axis)
    }
}
