//! Tells a kernel of its contraction: the sources, defines, sizes and buffers that `contraction.cl` reads.

use super::contraction::Side;
use super::{Axis, Contraction, Index, Phasing, QUANTIZED_SOURCE};
use crate::plan::{Kernel, cl_source};

pub const CONTRACTION_SOURCE: &str = cl_source!("matrix/contraction.cl");

impl Contraction {
    /// A core's kernel, up to its `FACTOR_PARAMETERS`. It finishes `width` results together, and reads `code_lanes`
    /// rows of quantised weights together.
    pub(super) fn kernel(
        &self,
        entry: &'static str,
        parts: &[&'static str],
        width: usize,
        code_lanes: usize,
    ) -> Kernel {
        let first = [CONTRACTION_SOURCE].into_iter().chain(self.quantized().map(|_| QUANTIZED_SOURCE));
        let kernel = (self.epilogue.kernel(entry, width, &Vec::from_iter(first.chain(parts.iter().copied()))))
            .buffer(self.a.tensor.buffer)
            .buffer(self.b.tensor.buffer);
        self.quantized().into_iter().fold(kernel, |kernel, quantized| quantized.bind(kernel, code_lanes))
    }

    /// Adds `RESULT_PARAMETERS`.
    pub(super) fn bind_results(&self, kernel: Kernel, runs_aligned: bool) -> Kernel {
        self.bind_results_along(kernel, Index::Columns, runs_aligned)
    }

    /// The same, for runs that lie along `index`.
    pub(super) fn bind_results_along(&self, kernel: Kernel, index: Index, runs_aligned: bool) -> Kernel {
        self.epilogue.bind(kernel, &self.result_strides(), self.first_digit(index), runs_aligned)
    }

    fn describe_phases(&self, kernel: Kernel) -> Kernel {
        let kernel = kernel.define("PHASES", self.phase_depths.len());
        if self.phase_depths.len() == 1 {
            return kernel;
        }
        let shortened =
            [0, 1].map(|bit| self.axes().enumerate().find(|(_, axis)| axis.phasing == Phasing::ShortenedBy(bit)));
        let [first, second] = shortened.map(|found| found.map_or(-1, |(digit, _)| digit as isize));
        kernel
            .text("SHORTENED_DIGIT(bit)", &format!("((bit) ? {second} : {first})"))
            .divisors("short_radix", &shortened.map(|found| found.map_or(1, |(_, axis)| axis.size - 1)))
            .sizes("phase_depth", &self.phase_depths)
    }

    /// Adds the defines and sizes that describe the indices and the factors.
    pub(super) fn describe(&self, kernel: Kernel) -> Kernel {
        let windows = if self.a.windows.is_empty() { &self.b.windows } else { &self.a.windows };
        let of_axes = |number: &dyn Fn(&Axis) -> isize| self.axes().map(number).collect::<Vec<_>>();
        let window_steps: Vec<_> = (0..windows.len()).flat_map(|window| of_axes(&|axis| axis.window[window])).collect();
        let reach = |axis: &Axis| (axis.a.unsigned_abs() + axis.b.unsigned_abs()).saturating_mul(axis.size);
        self.describe_phases(kernel)
            .reaches(if windows.is_empty() { 0 } else { self.axes().map(reach).fold(0, usize::saturating_add) / 2 })
            .dtype("A_TYPE", self.a.tensor.dtype)
            .dtype("B_TYPE", self.b.tensor.dtype)
            .define("QUANTIZED", self.quantized().is_some())
            .define("FIRST_ROW_DIGIT", self.first_digit(Index::Rows))
            .define("FIRST_COLUMN_DIGIT", self.first_digit(Index::Columns))
            .define("FIRST_DEPTH_DIGIT", self.first_digit(Index::Depth))
            .define("DIGITS", self.axes().count())
            .define("A_FLAT_DEPTH", self.has_flat_depth(Side::A))
            .define("B_FLAT_DEPTH", self.has_flat_depth(Side::B))
            .define("WINDOW_DIGITS", window_steps.iter().rev().fold(0, |bits, &step| 2 * bits + i64::from(step != 0)))
            .define("WINDOW_AXES", windows.len())
            .define("WINDOWED", !self.b.windows.is_empty())
            .sizes("count", &[Index::Batch, Index::Rows, Index::Columns, Index::Depth].map(|index| self.count(index)))
            .divisors("radix", &self.axes().map(|axis| axis.size).collect::<Vec<_>>())
            .sizes("a_stride", &of_axes(&|axis| axis.a))
            .sizes("b_stride", &of_axes(&|axis| axis.b))
            .sizes("origin", &[self.a.tensor.origin, self.b.tensor.origin])
            .sizes("span", &[self.a.tensor.span, self.b.tensor.span])
            .sizes("window_step", &window_steps)
            .sizes("window_origin", &windows.iter().map(|window| window.origin).collect::<Vec<_>>())
            .sizes("window_extent", &windows.iter().map(|window| window.extent).collect::<Vec<_>>())
    }
}
