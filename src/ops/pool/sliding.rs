//! Pooling over any windows, with the kernels of `cl_kernels/pool`.

use super::{Kind, Pool, Window};
use crate::dtype::DType;
use crate::engines::map::{LANES_SOURCE, Split, floor_power_of_two, integer_type};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};
use crate::shape::{ALIGNMENT_BYTES, Layout};

/// Windows up to this size are unrolled.
const MOST_UNROLLED_TAPS: usize = 27;

/// The largest stride for which a backward cell holds a whole stride of columns.
const MOST_PHASES: usize = 4;

/// The most terms that are added one after another with no compensation.
const LONGEST_RUN: usize = 256;

const POINT: Window = Window { input: 1, output: 1, taps: 1, stride: 1, padding: 0, dilation: 1 };

impl Pool {
    /// A bound on the terms of one sum: a window's inputs or, backward, the windows over one input.
    fn most_terms(&self, backward: bool) -> usize {
        let along = |w: &Window| match (self.is_adaptive, backward) {
            (true, false) => w.input.div_ceil(w.output) + 1,
            (true, true) => w.output.div_ceil(w.input) + 1,
            (false, false) => w.taps,
            (false, true) => w.span().div_ceil(w.stride).min(w.taps).min(w.output),
        };
        if self.kind == Kind::Max && !backward { 1 } else { self.windows.iter().map(along).product() }
    }

    pub(super) fn plan_sliding(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let settings = plan.problem.settings();
        let (backward, adaptive, tiled) = (settings.is_backward(), self.is_adaptive, split.is_tiled());
        let (read, written) = if backward { ("dy", "dx") } else { ("x", "y") };
        let (read, written, indices) = (plan.operand(read)?, plan.operand(written)?, plan.optional("indices"));
        let views = || [&read, &written].into_iter().chain(&indices);

        let windows = [&vec![POINT; 3 - self.windows.len()], &self.windows[..]].concat();
        let each = |field: fn(&Window) -> usize| windows.iter().map(field).collect::<Vec<_>>();
        let (columns, written_sizes) = (windows[2], each(if backward { |w| w.input } else { |w| w.output }));
        let channels = if settings.layout == Layout::ChannelsLast { self.x[1] } else { 1 };

        let phased = backward && !adaptive && columns.stride <= MOST_PHASES;
        let phases = if phased { columns.stride } else { 1 };
        let cells = written_sizes[2].div_ceil(phases);

        let along_columns = !tiled && channels == 1 && !adaptive && columns.stride <= 2;
        // Adding into a 16-bit gradient more than once would round more than once.
        let may_scatter = settings.dtype == DType::F32 || !adaptive && windows.iter().all(|w| w.span() <= w.stride);
        let (planes, beats_gathering) = (self.x[0] * self.x[1], self.kind == Kind::Max || !along_columns);
        let has_planes = channels == 1 && planes >= plan.device.cores();
        let is_long_sum = self.most_terms(backward) > LONGEST_RUN;
        let scatters = backward && !tiled && has_planes && may_scatter && beats_gathering && !is_long_sum;
        let rows = if scatters { planes } else { written.spec.len() / channels / written_sizes[2] };

        let lanes = if along_columns && !scatters { cells } else { channels };
        // On a CPU, two registers of channels share the cost of finding a window.
        let widest = if tiled || along_columns { split.width } else { (2 * split.width).min(16) };
        let mut width = floor_power_of_two(widest.min(lanes));
        if tiled || settings.accumulate {
            width = width.min(1 << lanes.trailing_zeros());
        }
        if tiled {
            let most = views().map(|v| if v.spec.is_aligned() { ALIGNMENT_BYTES / v.spec.dtype().size() } else { 1 });
            width = most.fold(width, usize::min);
        }

        // Outputs from this far before a cell's own, up to the last whose window starts within the cell.
        let first_neighbour = (columns.span() - 1).saturating_sub(columns.padding) / phases;
        let neighbours = first_neighbour + columns.padding.div_ceil(phases) + 1;
        let covering_rows = windows[..2].iter().map(|w| w.span().div_ceil(w.stride).min(1 << 8)).product::<usize>();
        let is_bounded = if backward {
            phased && neighbours * covering_rows <= MOST_UNROLLED_TAPS
        } else {
            !adaptive && self.taps() <= MOST_UNROLLED_TAPS
        };
        let counts_padding = self.kind == Kind::Average { counts_padding: true };
        let is_uniform = |w: &Window| (counts_padding || w.padding == 0) && w.reach() <= w.input + 2 * w.padding;
        let (entry, source) = match backward {
            true if scatters => ("pool_scatter", cl_source!("pool/scatter.cl")),
            true => ("pool_backward", cl_source!("pool/backward.cl")),
            false => ("pool_forward", cl_source!("pool/forward.cl")),
        };
        let run = split.run(plan.device, rows, read.spec.len().max(written.spec.len()));
        let parts = [LANES_SOURCE, cl_source!("compensated.cl"), cl_source!("pool/window.cl"), source];
        let kernel = Kernel::new(entry, settings.dtype, &parts)
            .buffer(read.buffer)
            .buffer(written.buffer)
            .buffer(indices.as_ref().map_or(Buffer::NONE, |view| view.buffer))
            .text("INDEX", integer_type(indices.as_ref().map_or(DType::I32, |view| view.spec.dtype())))
            .define("COMPENSATED", is_long_sum)
            .define("WIDTH", width)
            .define("AXES", self.windows.len())
            .define("IS_MAX", self.kind == Kind::Max)
            .define("ADAPTIVE", adaptive)
            .define("UNIFORM", windows.iter().all(is_uniform))
            .define("COUNTS_PADDING", counts_padding)
            .define("COLUMN_LANES", along_columns && width > 1)
            .define("ALIGNED", tiled)
            .define("KEEPS", indices.is_some())
            .define("ACCUMULATE", settings.accumulate)
            .define("PHASED", phased)
            .define("PHASES", phases)
            .define("FIRST_NEIGHBOUR", -(first_neighbour as i64))
            .define("NEIGHBOURS", neighbours)
            .text("TAPS", if is_bounded { "UNROLL" } else { "ROLLED" })
            .divisors("input", &each(|w| w.input))
            .divisors("output", &each(|w| w.output))
            .divisors("written", &written_sizes)
            .sizes("taps", &each(|w| w.taps))
            .sizes("stride", &each(|w| w.stride))
            .sizes("padding", &each(|w| w.padding))
            .sizes("dilation", &each(|w| w.dilation))
            .size("channels", channels)
            .divisor("vectors", channels.div_ceil(width))
            .divisor("cells", cells)
            .size("rows", rows)
            .size("run", run)
            .size("readable", read.spec.len())
            // Never read: it makes the indices wide enough for an adaptive window's products.
            .sizes("products", &if adaptive { each(|w| w.input * w.output) } else { Vec::new() })
            .fix(&["taps", "stride", "padding", "dilation"])
            .fix(if channels == 1 { &["channels", "vectors"] } else { &[] });
        let groups =
            if tiled { (rows * cells * (channels / width)).div_ceil(split.group_size) } else { rows.div_ceil(run) };
        plan.launch(kernel, groups, split.group_size)
    }
}
