//! Reduces every pass of a plain or transposed convolution to two kinds of work, which the algorithms take.

use super::geometry::{CHANNEL, Extent, Geometry, SPATIAL_AXES, Z};
use crate::engines::matrix::{Epilogue, Strided};
use crate::plan::View;

/// Where an axis of the input is read: at `corner + stride * result + dilation * tap`.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    pub corner: isize,
    pub stride: isize,
    pub dilation: isize,
}

/// result[image, group, channel, pixel] = epilogue(sum of input[image, group, source, walk] * filter[.., source, tap]).
///
/// The filter and the result have three more axes, for the stride's phases. They are computed like further channels,
/// and stored between the pixels.
#[derive(Clone, Debug)]
pub struct Correlation {
    pub input: Strided,
    pub filter: Strided,
    pub epilogue: Epilogue,
    pub walks: [Walk; SPATIAL_AXES],
    /// Which phase of the stride this is: its first position along each axis.
    pub first: [usize; SPATIAL_AXES],
}

pub const FIRST_PHASE: usize = Z + SPATIAL_AXES;

/// The filter's gradient: the sum over images and pixels of input[walk] * output_gradient.
#[derive(Clone, Debug)]
pub struct FilterGradient {
    pub input: Strided,
    pub output_gradient: Strided,
    /// Those two as they were given.
    pub images: [View; 2],
    pub gradient: View,
    pub accumulate: bool,
    pub walks: [Walk; SPATIAL_AXES],
}

/// A pass that reads one image tensor and the filter, and writes the other.
#[derive(Clone, Debug)]
pub struct Filtering {
    /// Whether it goes from the output to the input, as the gradient of the data does.
    pub spreads: bool,
    pub source: View,
    pub filter: View,
    pub is_packed_once: bool,
    pub epilogue: Epilogue,
}

#[derive(Clone, Debug)]
pub enum Job {
    Filtering(Box<Filtering>),
    FilterGradient(Box<FilterGradient>),
}

pub fn walks(geometry: &Geometry) -> [Walk; SPATIAL_AXES] {
    geometry.extents.map(|extent| Walk {
        corner: -(extent.padding[0] as isize),
        stride: extent.stride as isize,
        dilation: extent.dilation as isize,
    })
}

/// Neighbouring positions of the input, modulo the stride, that take their gradient from the same outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Phases {
    first: usize,
    count: usize,
    positions: usize,
    first_tap: usize,
    taps: usize,
    corner: isize,
}

/// The taps that reach one input position are this far apart.
fn tap_step(extent: &Extent) -> usize {
    let (mut divisor, mut rest) = (extent.stride, extent.dilation);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    extent.stride / divisor
}

fn phases(extent: &Extent, merge: bool) -> Vec<Phases> {
    let (stride, step) = (extent.stride as isize, tap_step(extent));
    let mut all: Vec<Phases> = Vec::new();
    for first in 0..extent.stride.min(extent.input) {
        let distance = |tap: usize| (first + extent.padding[0]) as isize - (tap * extent.dilation) as isize;
        let first_tap = (0..extent.taps.min(step)).find(|&tap| distance(tap) % stride == 0);
        let next = Phases {
            first,
            count: 1,
            positions: (extent.input - first).div_ceil(extent.stride),
            first_tap: first_tap.unwrap_or(0),
            taps: first_tap.map_or(0, |tap| (extent.taps - tap).div_ceil(step)),
            corner: first_tap.map_or(0, |tap| distance(tap) / stride),
        };
        let follows = |last: &Phases| {
            (last.positions, last.taps, last.corner) == (next.positions, next.taps, next.corner)
                && (next.taps == 0 || next.first_tap == last.first_tap + last.count)
        };
        match all.last_mut() {
            Some(last) if merge && follows(last) => last.count += 1,
            _ => all.push(next),
        }
    }
    all
}

impl Filtering {
    /// One correlation, unless this spreads with a stride. Then each phase has its own, over just the taps that reach
    /// it, so that nothing is multiplied by inserted zeros. With `merge`, like phases share one.
    pub fn correlations(&self, geometry: &Geometry, merge: bool) -> Vec<Correlation> {
        let with_phases =
            |tensor: Strided| (0..SPATIAL_AXES).fold(tensor, |tensor, _| tensor.with_axis(FIRST_PHASE, 1, 0));
        let mut whole = Correlation {
            input: geometry.image(self.source.clone()),
            filter: with_phases(geometry.filter(self.filter.clone())),
            epilogue: self.epilogue.clone().map(|tensor| with_phases(geometry.image(tensor))),
            walks: walks(geometry),
            first: [0; SPATIAL_AXES],
        };
        if !self.spreads {
            return vec![whole];
        }
        whole.filter = whole.filter.swapped(1, 2);
        geometry.extents.iter().enumerate().fold(vec![whole], |so_far, (axis, extent)| {
            let phases = phases(extent, merge);
            so_far
                .iter()
                .flat_map(|correlation| phases.iter().map(|phases| correlation.narrowed(axis, extent, phases)))
                .collect()
        })
    }

    /// The number of correlations, without making them.
    pub fn launches(&self, geometry: &Geometry, merge: bool) -> usize {
        let counts = geometry.extents.iter().map(|extent| if self.spreads { phases(extent, merge).len() } else { 1 });
        counts.fold(1, usize::saturating_mul)
    }
}

impl Correlation {
    fn narrowed(&self, axis: usize, extent: &Extent, phases: &Phases) -> Self {
        let select = |mut tensor: Strided, first, count, step: usize| {
            tensor.shape[FIRST_PHASE + axis] = phases.count;
            tensor.strides[FIRST_PHASE + axis] = tensor.strides[Z + axis];
            tensor.sliced(Z + axis, first, count, step as isize)
        };
        let (step, mut walks, mut first) = (tap_step(extent), self.walks, self.first);
        first[axis] = phases.first;
        walks[axis] =
            Walk { corner: phases.corner, stride: 1, dilation: -((extent.dilation * step / extent.stride) as isize) };
        Self {
            input: self.input.clone(),
            filter: select(self.filter.clone(), phases.first_tap, phases.taps, step),
            epilogue: self.epilogue.clone().map(|tensor| select(tensor, phases.first, phases.positions, extent.stride)),
            walks,
            first,
        }
    }

    /// The same sums with every dilation positive, by reading the filter backwards.
    pub fn with_forward_walks(mut self) -> Self {
        for (axis, walk) in self.walks.iter_mut().enumerate().filter(|(_, walk)| walk.dilation < 0) {
            walk.corner += walk.dilation * self.filter.shape[Z + axis].saturating_sub(1) as isize;
            walk.dilation = -walk.dilation;
            self.filter = self.filter.reversed(Z + axis);
        }
        self
    }

    pub fn sources(&self) -> usize {
        self.input.shape[CHANNEL]
    }
}
