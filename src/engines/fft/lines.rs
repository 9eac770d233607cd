//! A batch of one-dimensional transforms, as the kernels see it. `cl_kernels/fft/lines.cl` gives the terms.

use std::ops::Range;

use super::tables::Roots;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};

pub const COMPLEX: &str = cl_source!("fft/complex.cl");
pub const LINES: &str = cl_source!("fft/lines.cl");
pub const POINTS: &str = cl_source!("fft/points.cl");

/// More slices than this mean that the scratch limit is far too small for the problem.
const MOST_SLICES: usize = 1 << 14;

/// The CPU's kernels take it at run time, by the numbers that `lines.cl` gives these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    Plain = 1,
    Unfold,
    Fold,
    Mirror,
}

impl Symmetry {
    fn kernel_name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Unfold => "UNFOLD",
            Self::Fold => "FOLD",
            Self::Mirror => "MIRROR",
        }
    }
}

/// The source or the target. Distances count real elements.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub buffer: Buffer,
    pub dtype: DType,
    /// Whether the allocation or operand that `buffer` points into is aligned.
    pub aligned: bool,
    pub step: usize,
    pub part: usize,
    pub reals: usize,
    pub imaginaries: usize,
    pub conjugated: bool,
}

impl Side {
    pub fn advanced(self, elements: usize) -> Self {
        Self { buffer: self.buffer.advanced(elements * self.dtype.size()), ..self }
    }

    pub fn holds(&self, points: usize) -> bool {
        self.imaginaries >= points
    }

    /// Every `every`th point, of which there are `points`.
    pub fn sampled(self, every: usize, points: usize) -> Self {
        Self { step: self.step * every, reals: points, imaginaries: points, ..self }
    }
}

/// An axis of the batch, with its stride in the source, in the target, and in a long transform's columns.
#[derive(Clone, Copy, Debug)]
pub struct BatchAxis {
    pub size: usize,
    pub source: usize,
    pub target: usize,
    pub column: usize,
}

impl BatchAxis {
    pub const SINGLE: Self = Self { size: 1, source: 0, target: 0, column: 0 };
}

#[derive(Clone, Debug)]
pub struct Lines {
    pub source: Side,
    pub target: Side,
    pub batch: Vec<BatchAxis>,
    /// The points of the complex transform.
    pub length: usize,
    pub symmetry: Symmetry,
    pub scale: f64,
}

impl Lines {
    pub fn count(&self) -> usize {
        self.batch.iter().map(|axis| axis.size).product()
    }

    pub fn points_read(&self) -> usize {
        match self.symmetry {
            Symmetry::Fold => self.length + 1,
            Symmetry::Mirror => self.length / 2 + 1,
            _ => self.length,
        }
    }

    pub fn points_written(&self) -> usize {
        self.length + usize::from(self.symmetry == Symmetry::Unfold)
    }

    /// Whether neighbouring lines lie closer than neighbouring points, in the source and in the target.
    pub fn across(&self) -> [bool; 2] {
        self.batch.first().map_or([false; 2], |axis| [axis.source < self.source.step, axis.target < self.target.step])
    }

    /// Puts first the batch axis along which lines lie side by side, and merges the axes that can be.
    pub fn ordered(mut self) -> Self {
        self.batch.retain(|axis| axis.size != 1);
        let by_source = self.batch.iter().any(|axis| (1..self.source.step).contains(&axis.source));
        self.batch.order_by_key(|axis| if by_source { axis.source.wrapping_sub(1) } else { axis.target });
        self.batch.dedup_by(|outer, inner| {
            let strides = |axis: &BatchAxis| [axis.source, axis.target, axis.column];
            let continues = strides(outer) == strides(inner).map(|stride| stride * inner.size);
            inner.size *= if continues { outer.size } else { 1 };
            continues
        });
        self
    }

    /// The lines within a range of each batch axis.
    pub fn slice(&self, ranges: &[Range<usize>]) -> Self {
        let mut slice = self.clone();
        for (axis, range) in slice.batch.iter_mut().zip(ranges) {
            slice.source = slice.source.advanced(range.start * axis.source);
            slice.target = slice.target.advanced(range.start * axis.target);
            axis.size = range.len();
        }
        slice
    }

    /// Starts a kernel on `lines.cl`, with a batch of at least `least_rank` axes.
    pub fn kernel(&self, kernel: Kernel, least_rank: usize, roots: Roots, factors: Buffer) -> Kernel {
        let Self { source, target, .. } = self;
        let mut batch = self.batch.clone();
        batch.resize(batch.len().max(least_rank), BatchAxis::SINGLE);
        let each = |field: fn(&BatchAxis) -> usize| batch.iter().map(field).collect::<Vec<_>>();
        let sign = |side: &Side| if side.conjugated { -1.0 } else { 1.0 };
        let scale = if self.symmetry == Symmetry::Unfold { self.scale / 2.0 } else { self.scale };
        kernel
            .define("RANK", batch.len())
            .dtype("SOURCE", source.dtype)
            .dtype("TARGET", target.dtype)
            .buffer(source.buffer)
            .buffer(target.buffer)
            .buffer(roots.buffer)
            .buffer(factors)
            .real(sign(source))
            .real(scale)
            .real(scale * sign(target))
            .divisors("batch", &each(|axis| axis.size))
            .sizes("source_strides", &each(|axis| axis.source))
            .sizes("target_strides", &each(|axis| axis.target))
            .sizes("column_strides", &each(|axis| axis.column))
            .size("lines", self.count())
            .size("length", self.length)
            .size("fine_bits", roots.fine_bits.unwrap_or(0))
            .size("source_step", source.step)
            .size("source_part", source.part)
            .size("source_reals", source.reals)
            .size("source_imaginaries", source.imaginaries)
            .size("target_step", target.step)
            .size("target_part", target.part)
            .size("target_reals", target.reals)
            .size("target_imaginaries", target.imaginaries)
    }

    /// The same, for a kernel that also has `points.cl`.
    pub fn point_kernel(&self, kernel: Kernel, least_rank: usize, roots: Roots, factors: Buffer) -> Kernel {
        let paired = |side: &Side, stride: fn(&BatchAxis) -> usize| {
            let even = self.batch.iter().map(stride).chain([side.step]).all(|stride| stride.is_multiple_of(2));
            let aligned = side.aligned && side.buffer.offset_bytes.is_multiple_of(2 * side.dtype.size());
            even && aligned && side.part == 1 && side.reals == side.imaginaries
        };
        self.kernel(kernel, least_rank, roots, factors)
            .text("SYMMETRY", self.symmetry.kernel_name())
            .define("SOURCE_WHOLE", self.source.holds(self.points_read()))
            .define("TARGET_WHOLE", self.target.holds(self.points_written().max(self.target.reals)))
            .define("SOURCE_PAIRED", paired(&self.source, |axis| axis.source))
            .define("TARGET_PAIRED", paired(&self.target, |axis| axis.target))
            .define("HAS_FACTORS", factors != Buffer::NONE)
            .define("LONG_ROOTS", roots.fine_bits.is_some())
    }
}

/// One launch that transforms whole lines on the chip.
pub struct Pass {
    pub lines: Lines,
    /// The length, or that of Bluestein's convolution.
    pub size: usize,
    /// In a later pass of a long transform, the product of the passes' lengths so far: the order of its twiddles.
    pub twiddle_order: Option<usize>,
}

impl Pass {
    /// The roots for its twiddles, or for its symmetry.
    pub fn roots(&self, plan: &mut PlanBuilder<'_>) -> Roots {
        match (self.twiddle_order, self.lines.symmetry) {
            (Some(order), _) => Roots::long(plan, order),
            (None, Symmetry::Fold | Symmetry::Unfold) => Roots::for_folding(plan, self.lines.length),
            (None, _) => Roots::NONE,
        }
    }
}

/// Cuts a batch of these sizes, innermost first, into boxes of at most `most` members; at least one each.
pub fn slices(sizes: &[usize], most: usize) -> Result<Vec<Vec<Range<usize>>>> {
    let (mut boxes, mut room) = (vec![Vec::new()], most.max(1));
    for &size in sizes {
        let pieces = size.div_ceil(room.min(size));
        ensure_fits!(
            boxes.len().saturating_mul(pieces) <= MOST_SLICES,
            "scratch_limit is too small: the work would take over {MOST_SLICES} slices"
        );
        let step = size.div_ceil(pieces);
        let ranges = (0..size).step_by(step).map(|start| start..size.min(start + step));
        boxes =
            ranges.flat_map(|range| boxes.iter().map(move |inner| [inner, &[range.clone()][..]].concat())).collect();
        room = if pieces == 1 { room / size } else { 1 };
    }
    Ok(boxes)
}
