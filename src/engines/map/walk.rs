//! The order in which a kernel visits a formula's index space, and the kernel's operands in that order.

use super::formula::{Formula, Use, Variable};
use super::split::{Split, floor_power_of_two};
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::error::{Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Kernel, cl_source};
use crate::shape::ALIGNMENT_BYTES;

pub const LANES_SOURCE: &str = cl_source!("map/lanes.cl");
const OPERANDS_SOURCE: &str = cl_source!("map/operands.cl");

/// Keeps the strides within the 1,024 bytes of arguments that every device takes.
const MOST_AXES: usize = 10;

#[derive(Clone, Debug)]
pub struct Axis {
    pub size: usize,
    /// One for each of the formula's tensors.
    pub strides: Vec<usize>,
    pub reduced: bool,
}

pub struct Walk<'a> {
    formula: &'a Formula,
    /// The axis along which a vector's lanes lie.
    pub inner: Axis,
    /// The inner axis as a count of pieces, then the others from the fastest to the slowest.
    pub axes: Vec<Axis>,
    pub width: usize,
    piece: usize,
}

/// The axes of `shape` that are longer than 1, by rising stride in the leader: the tensor whose order matters most.
pub fn memory_order(formula: &Formula, shape: &[usize]) -> Result<Vec<usize>> {
    let tensors = formula.variables.iter().filter(|variable| variable.usage != Use::Position).rev();
    let extent = |variable: &Variable| variable.view.spec.len().min(variable.view.spec.span());
    let mut order: Vec<_> = (0..shape.len()).rev().filter(|&axis| shape[axis] > 1).collect();
    if let Some(leader) = tensors.max_by_key(|variable| (extent(variable), variable.usage == Use::Output)) {
        let spec = leader.view.spec.broadcast_to(shape)?;
        // Axes that the leader is broadcast along go last.
        order.order_by_key(|&axis| spec.strides()[axis].wrapping_sub(1));
    }
    Ok(order)
}

impl<'a> Walk<'a> {
    /// Visits `shape`, which is not empty, reducing the axes on which `kept` has size 1. Pieces are single elements.
    pub fn new(formula: &'a Formula, shape: &[usize], kept: &[usize]) -> Result<Self> {
        let specs = formula.variables.iter().map(|variable| variable.view.spec.broadcast_to(shape));
        let specs = specs.collect::<Result<Vec<_>>>()?;
        let mut axes: Vec<Axis> = Vec::new();
        for axis in memory_order(formula, shape)? {
            let strides: Vec<_> = specs.iter().map(|spec| spec.strides()[axis]).collect();
            let (size, reduced) = (shape[axis], kept[axis] == 1);
            let continues = |last: &Axis| last.strides.iter().zip(&strides).all(|(a, &b)| a * last.size == b);
            match axes.last_mut() {
                Some(last) if last.reduced == reduced && continues(last) => last.size *= size,
                _ => axes.push(Axis { size, strides, reduced }),
            }
        }
        ensure_fits!(axes.len() <= MOST_AXES, "shape {shape:?} has over {MOST_AXES} axes that cannot be merged");
        if axes.is_empty() {
            axes.push(Axis { size: 1, strides: vec![1; specs.len()], reduced: false });
        }
        Ok(Self { formula, inner: axes[0].clone(), axes, width: 1, piece: 1 })
    }

    /// Chooses the vectors' width, and cuts the inner axis into vectors if tiled, else into about `longest` elements.
    pub fn cut(mut self, split: Split, longest: usize) -> Self {
        let size = self.inner.size;
        self.width = floor_power_of_two(split.width.min(size));
        if split.is_tiled() {
            // Vectors that are not single accesses would only spread a warp's addresses apart.
            let suits = |walk: &Self, n| !matches!(walk.access(n, true), "DENSE" | "STRIDED");
            while self.width > 1
                && !(size.is_multiple_of(self.width) && (0..self.inner.strides.len()).all(|n| suits(&self, n)))
            {
                self.width /= 2;
            }
            self.piece = self.width;
        } else {
            self.piece = size.div_ceil(size.div_ceil(longest)).next_multiple_of(self.width);
        }
        let pieces = (size - self.width) / self.piece + 1;
        self.axes[0].size = pieces;
        self.axes[0].strides.iter_mut().for_each(|stride| *stride *= if pieces > 1 { self.piece } else { self.width });
        self
    }

    /// The points on the reduced axes, or on the others.
    pub fn count(&self, reduced: bool) -> usize {
        self.axes.iter().filter(|axis| axis.reduced == reduced).map(|axis| axis.size).product()
    }

    fn access(&self, n: usize, tiled: bool) -> &'static str {
        let Variable { view, usage, .. } = &self.formula.variables[n];
        let bytes = self.width * view.spec.dtype().size();
        let starts_aligned =
            view.spec.is_aligned() && bytes <= ALIGNMENT_BYTES && view.buffer.offset_bytes % bytes == 0;
        let stays_aligned = self.axes[1..].iter().all(|axis| axis.strides[n] % self.width == 0);
        match self.inner.strides[n] {
            _ if *usage == Use::Position => "POSITION",
            0 => "SAME",
            1 if tiled && starts_aligned && stays_aligned => "ALIGNED",
            1 => "DENSE",
            _ => "STRIDED",
        }
    }

    /// A kernel with the formula's operands and the axes, the reduced ones first. `is_fixed` is asked of each input.
    pub fn kernel(
        &self,
        entry: &'static str,
        parts: &[&'static str],
        split: Split,
        is_fixed: impl Fn(usize) -> bool,
    ) -> Kernel {
        let Formula { variables, scalars, sources, setup, body, activation } = self.formula;
        // The formula's own functions may use any helper, and the last part holds the kernel that calls them.
        let (helpers, last) = parts.split_at(parts.len().saturating_sub(1));
        let parts = [&[ACTIVATION_SOURCE, LANES_SOURCE, OPERANDS_SOURCE], helpers, sources, last].concat();
        let mut kernel = Kernel::new(entry, self.formula.real(), &parts);
        let list_of = |n: usize| match variables[n].usage {
            Use::Input | Use::Position if is_fixed(n) => "FIXED_INPUTS(X)",
            Use::Input | Use::Position => "INPUTS(X)",
            Use::Output => "OUTPUTS(X)",
            Use::Result => "RESULTS(X)",
        };
        for list in ["INPUTS(X)", "FIXED_INPUTS(X)", "OUTPUTS(X)", "RESULTS(X)"] {
            let mut entries = String::new();
            for (n, Variable { name, view, storage, .. }) in
                variables.iter().enumerate().filter(|v| list_of(v.0) == list)
            {
                entries += &format!("X({name}, {storage}, {n}, {}) ", self.access(n, split.is_tiled()));
                kernel = kernel.buffer(view.buffer);
            }
            kernel = kernel.text(list, &entries);
        }
        let (reduced, kept): (Vec<_>, Vec<_>) = self.axes.iter().partition(|axis| axis.reduced);
        let axes = || reduced.iter().chain(&kept);
        scalars
            .iter()
            .fold(kernel, |kernel, (_, arg)| kernel.arg(arg.clone()))
            .text("SCALARS(X)", &scalars.iter().map(|(name, _)| format!("X({name}) ")).collect::<String>())
            .text("SETUP", setup)
            .text("BODY", body)
            .activation(*activation)
            .define("WIDTH", self.width)
            .define("BATCH", split.batch)
            .declares_private(split.batch * (self.width + 1) * variables.len())
            .define("OPERANDS", variables.len())
            .define("RANK", self.axes.len())
            .define("REDUCED_RANK", reduced.len())
            .define("PIECE_AXIS", if self.inner.reduced { 0 } else { reduced.len() })
            .divisors("extent", &axes().map(|axis| axis.size).collect::<Vec<_>>())
            .sizes("stride", &axes().flat_map(|axis| axis.strides.iter().copied()).collect::<Vec<_>>())
            .sizes("step", &self.inner.strides)
            .size("piece", self.piece)
            .size("last_piece", self.inner.size - (self.axes[0].size - 1) * self.piece)
    }
}
