//! A batched matrix product whose indices are mixed-radix numbers. `cl_kernels/matrix/contraction.cl` is its other half.

use super::epilogue::Strides;
use super::{Epilogue, PANEL_ROWS, Quantized, Strided};
use crate::dtype::DType;
use crate::plan::{Precision, View};

pub const MAX_WINDOW_AXES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    Batch,
    Rows,
    Columns,
    Depth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    A,
    B,
}

/// One digit of an index, and what a step along it adds to each offset and window position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub size: usize,
    pub a: isize,
    pub b: isize,
    pub results: Strides,
    pub window: [isize; MAX_WINDOW_AXES],
    pub phasing: Phasing,
}

/// A product may have up to four phases, whose depths differ. Its outermost batch digits are the bits of the phase.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phasing {
    #[default]
    None,
    /// A batch digit of size 2.
    Bit,
    /// A depth digit that is one shorter where this bit of the phase is set.
    ShortenedBy(usize),
}

#[derive(Clone, Debug)]
pub struct Factor {
    /// Its shape and strides are not used: the axes have those.
    pub tensor: Strided,
    /// Whether it is weights that the caller packs once, not in every run.
    pub is_packed_once: bool,
    /// Whether it has been written in the panels of the core that will read it.
    pub in_panels: bool,
    pub windows: Vec<Window>,
    /// If there is one, `tensor` is words of codes.
    pub quantized: Option<Quantized>,
}

/// A factor is zero wherever its position, counted from `origin`, is outside `0..extent`.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub origin: isize,
    pub extent: usize,
}

/// Each index has at least one digit, innermost first. At most one factor has windows.
#[derive(Clone, Debug)]
pub struct Contraction {
    pub(super) a: Factor,
    pub(super) b: Factor,
    pub(super) epilogue: Epilogue,
    pub(super) precision: Precision,
    indices: [Vec<Axis>; 4],
    /// The depth of each phase. The first is the deepest.
    pub(super) phase_depths: Vec<usize>,
}

/// How a factor lies in memory, along whichever of its two indices is the more contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    pub along_depth: bool,
    /// The stride of that index's innermost digit.
    pub step: isize,
    /// The elements that follow at that stride.
    pub run: usize,
    /// Those of them that are also at one window position.
    pub unbroken_run: usize,
}

impl Axis {
    fn numbers(&self) -> impl Iterator<Item = isize> {
        [self.a, self.b].into_iter().chain(self.results).chain(self.window)
    }

    /// Whether `outer` just carries on where this ends.
    fn continues_in(&self, outer: &Axis) -> bool {
        let follows = |(inner, outer): (isize, isize)| inner.checked_mul(self.size as isize) == Some(outer);
        [self.phasing, outer.phasing] == [Phasing::None; 2] && self.numbers().zip(outer.numbers()).all(follows)
    }

    fn size_in(&self, phase: usize) -> usize {
        self.size - if let Phasing::ShortenedBy(bit) = self.phasing { phase >> bit & 1 } else { 0 }
    }

    pub fn stride(&self, side: Side) -> isize {
        if side == Side::A { self.a } else { self.b }
    }
}

impl Side {
    /// This factor's own one of a pair of defines.
    pub fn define(self, name: &str) -> String {
        format!("{self:?}_{name}")
    }

    pub fn outer(self) -> Index {
        if self == Side::A { Index::Rows } else { Index::Columns }
    }
}

impl Factor {
    pub fn new(tensor: Strided) -> Self {
        Self { tensor, is_packed_once: false, in_panels: false, windows: Vec::new(), quantized: None }
    }

    /// The second factor of a product. Its axes must give it a stride of 1 along the columns, and of [`PANEL_ROWS`] along
    /// the depth: kernels take a column's number from its offset, and find its words for themselves.
    pub fn of_codes(codes: View, quantized: Quantized) -> Self {
        let mut words = Strided::from(codes);
        (words.dtype, words.span) = (DType::F32, words.span / size_of::<u32>());
        Self { quantized: Some(quantized), ..Self::new(words) }
    }

    pub(super) fn element_bytes(&self) -> f64 {
        self.quantized.as_ref().map_or(self.tensor.dtype.size() as f64, Quantized::weight_bytes)
    }
}

impl Contraction {
    /// `axes` lists the digits of each index innermost first. Any that can be are dropped or merged.
    pub fn new(mut a: Factor, mut b: Factor, epilogue: Epilogue, mut axes: Vec<(Index, Axis)>) -> Self {
        let bits = axes.iter().filter(|(_, axis)| axis.phasing == Phasing::Bit).count();
        let depth_digits = || axes.iter().filter(|(index, _)| *index == Index::Depth);
        let phase_depths =
            (0..1 << bits).map(|phase| depth_digits().map(|(_, axis)| axis.size_in(phase)).product()).collect();
        axes.retain(|(_, axis)| axis.size != 1);
        drop_idle_windows(if a.windows.is_empty() { &mut b.windows } else { &mut a.windows }, &mut axes);
        let mut indices: [Vec<Axis>; 4] = Default::default();
        for (index, axis) in axes {
            // A batch that shares one factor is more rows or columns of one product.
            let index = match index {
                Index::Batch if axis.phasing == Phasing::Bit => Index::Batch,
                Index::Batch if axis.b == 0 && !b.in_panels => Index::Rows,
                Index::Batch if axis.a == 0 && !b.in_panels => Index::Columns,
                other => other,
            };
            match indices[index as usize].last_mut() {
                Some(inner) if inner.continues_in(&axis) => inner.size *= axis.size,
                _ => indices[index as usize].push(axis),
            }
        }
        for digits in &mut indices {
            if digits.is_empty() || digits.iter().any(|axis| axis.size == 0) {
                *digits = vec![Axis { size: usize::from(digits.is_empty()), ..Axis::default() }];
            }
        }
        Self { a, b, epilogue, precision: Precision::Strict, indices, phase_depths }
    }

    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The same product, or its transpose, which has the factors and the rows and columns swapped.
    pub(super) fn oriented(&self, transposed: bool) -> Self {
        let mut oriented = self.clone();
        if transposed {
            std::mem::swap(&mut oriented.a, &mut oriented.b);
            oriented.indices.swap(Index::Rows as usize, Index::Columns as usize);
            oriented.indices.iter_mut().flatten().for_each(|axis| std::mem::swap(&mut axis.a, &mut axis.b));
        }
        oriented
    }

    /// The same product, storing plain sums in `dense` as [batch, row, column].
    pub(super) fn storing_in(&self, dense: View) -> Self {
        let mut changed = Self { epilogue: Epilogue::storing(dense.into(), false), ..self.clone() };
        let mut stride = 1;
        for index in [Index::Columns, Index::Rows, Index::Batch] {
            for axis in &mut changed.indices[index as usize] {
                axis.results = Epilogue::only_y(stride);
                stride *= axis.size;
            }
        }
        changed
    }

    /// The same product with another size of its one digit of rows, for estimates alone.
    pub(super) fn with_rows(&self, rows: usize) -> Self {
        let mut changed = self.clone();
        changed.a.tensor.span = (self.a.tensor.span / self.count(Index::Rows)).saturating_mul(rows);
        changed.indices[Index::Rows as usize][0].size = rows;
        changed
    }

    /// What is left for a kernel that only copies the second factor to `dense`: nothing that depends on the first.
    pub(super) fn copying_b_to(&self, dense: View) -> Self {
        let mut changed = Self { a: Factor::new(dense.clone().into()), ..self.clone() };
        changed.indices[Index::Rows as usize] = vec![Axis { size: 1, ..Axis::default() }];
        changed.indices.iter_mut().flatten().for_each(|axis| axis.a = 0);
        changed.storing_in(dense)
    }

    pub(super) fn digits(&self, index: Index) -> &[Axis] {
        &self.indices[index as usize]
    }

    pub fn count(&self, index: Index) -> usize {
        self.digits(index).iter().map(|axis| axis.size).product()
    }

    pub fn results(&self) -> usize {
        self.count(Index::Batch) * self.count(Index::Rows) * self.count(Index::Columns)
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.results() as f64 * self.count(Index::Depth) as f64
    }

    /// The share of those that the phases really take.
    pub fn fullness(&self) -> f64 {
        let all = self.phase_depths.iter().sum::<usize>().max(1);
        all as f64 / (self.phase_depths.len() * self.count(Index::Depth)).max(1) as f64
    }

    pub(super) fn factor(&self, side: Side) -> &Factor {
        if side == Side::A { &self.a } else { &self.b }
    }

    /// The elements of a factor as a matrix, which repeats them if it is a convolution's input.
    pub(super) fn factor_elements(&self, side: Side) -> f64 {
        [Index::Batch, side.outer(), Index::Depth].map(|index| self.count(index) as f64).iter().product()
    }

    /// The bytes that one depth takes, of so many rows of the first factor and columns of the second.
    pub(super) fn line_bytes(&self, rows: usize, columns: usize) -> f64 {
        rows as f64 * self.a.element_bytes() + columns as f64 * self.b.element_bytes()
    }

    pub(super) fn window_axes(&self) -> usize {
        self.a.windows.len() + self.b.windows.len()
    }

    /// The innermost digits of `index` over which a factor is evenly spaced.
    fn even_digits(&self, side: Side, index: Index) -> &[Axis] {
        let digits = self.digits(index);
        let follows = |pair: &&[Axis]| {
            pair[0].phasing == Phasing::None
                && pair[0].stride(side).checked_mul(pair[0].size as isize) == Some(pair[1].stride(side))
        };
        &digits[..=digits.windows(2).take_while(follows).count()]
    }

    /// Whether a factor is a plain matrix along the depth: evenly spaced, and with no window.
    pub(super) fn has_flat_depth(&self, side: Side) -> bool {
        self.factor(side).windows.is_empty()
            && self.even_digits(side, Index::Depth).len() == self.digits(Index::Depth).len()
    }

    pub(super) fn grain(&self, side: Side) -> Grain {
        if self.factor(side).quantized.is_some() {
            return Grain { along_depth: false, step: 1, run: PANEL_ROWS, unbroken_run: PANEL_ROWS };
        }
        let along = |index: Index| {
            let digits = self.even_digits(side, index);
            let run = digits.iter().map(|axis| axis.size).product();
            let stays_put = |axis: &&Axis| self.factor(side).windows.is_empty() || axis.window == [0; MAX_WINDOW_AXES];
            let unbroken_run = digits.iter().take_while(stays_put).map(|axis| axis.size).product();
            Grain { along_depth: index == Index::Depth, step: digits[0].stride(side), run, unbroken_run }
        };
        let density =
            |grain: &Grain| if grain.step == 0 { 0.0 } else { grain.run.min(32) as f64 / grain.step.abs() as f64 };
        let (outer, depth) = (along(side.outer()), along(Index::Depth));
        let prefers_depth =
            if side == Side::A { density(&depth) >= density(&outer) } else { density(&depth) > density(&outer) };
        if prefers_depth { depth } else { outer }
    }

    /// Whether a factor can be read along its grain in aligned vectors of `lanes` that never straddle an edge.
    pub(super) fn has_aligned_vectors(&self, side: Side, lanes: usize) -> bool {
        if self.factor(side).quantized.is_some() {
            return lanes <= 4;
        }
        let grain = self.grain(side);
        let index = if grain.along_depth { Index::Depth } else { side.outer() };
        let unbroken = if self.factor(side).windows.is_empty() { self.even_digits(side, index).len() } else { 1 };
        let run = self.first_digit(index)..self.first_digit(index) + unbroken;
        let others =
            self.axes().enumerate().filter(|(digit, _)| !run.contains(digit)).map(|(_, axis)| axis.stride(side));
        grain.step == 1 && grain.unbroken_run.is_multiple_of(lanes) && self.factor(side).tensor.aligns(lanes, others)
    }

    /// Whether neighbouring columns are neighbouring results.
    pub(super) fn has_result_runs(&self) -> bool {
        self.epilogue.has_runs(&self.digits(Index::Columns)[0].results)
    }

    pub(super) fn has_aligned_result_runs(&self, lanes: usize) -> bool {
        self.digits(Index::Columns)[0].size.is_multiple_of(lanes)
            && self.epilogue.has_aligned_runs(lanes, &self.result_strides(), self.first_digit(Index::Columns))
    }

    pub(super) fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.indices.iter().flatten()
    }

    pub(super) fn first_digit(&self, index: Index) -> usize {
        self.indices[..index as usize].iter().map(Vec::len).sum()
    }

    pub(super) fn result_strides(&self) -> Vec<Strides> {
        self.axes().take(self.first_digit(Index::Depth)).map(|axis| axis.results).collect()
    }

    pub(super) fn quantized(&self) -> Option<&Quantized> {
        self.a.quantized.as_ref().or(self.b.quantized.as_ref())
    }
}

/// Removes each window that no position leaves, which spares its checks and lets more digits merge.
fn drop_idle_windows(windows: &mut Vec<Window>, axes: &mut [(Index, Axis)]) {
    for window in (0..windows.len()).rev() {
        let Window { origin, extent } = windows[window];
        let reaches = || axes.iter().map(|(_, axis)| axis.window[window] * axis.size.saturating_sub(1) as isize);
        let lowest = origin + reaches().filter(|&reach| reach < 0).sum::<isize>();
        let highest = origin + reaches().filter(|&reach| reach > 0).sum::<isize>();
        if lowest >= 0 && highest < extent as isize {
            windows.remove(window);
            for (_, axis) in axes.iter_mut() {
                axis.window[window] = 0;
                axis.window[window..].rotate_left(1);
            }
        }
    }
}
