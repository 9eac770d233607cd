//! Launches `indexing/resize_rows.cl`, a CPU's interpolation of dense images.

use crate::engines::map::{Split, floor_power_of_two};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};
use crate::shape::Layout;

/// The elements of a resized row. Four such rows stay in the first level of cache.
const ROW_CAPACITY: usize = 2048;
/// Each band resizes the rows at its edge again, so it has at least this many.
const SHORTEST_BAND: usize = 16;

pub struct ResizeRows {
    x: View,
    y: View,
    /// Those that lie within a row.
    channels: usize,
    taps: usize,
}

impl ResizeRows {
    /// The launch for this plan's problem, if it suits.
    pub fn new(plan: &PlanBuilder<'_>, split: Split, taps: usize) -> Option<Self> {
        let (x, y) = (plan.optional("x")?, plan.optional("y")?);
        let is_dense = |layout: &Layout| x.spec.is_dense(*layout) && y.spec.is_dense(*layout);
        let layout = [Layout::ChannelsFirst, Layout::ChannelsLast].into_iter().find(is_dense)?;
        let channels = if layout == Layout::ChannelsLast { x.spec.shape()[1] } else { 1 };
        let fits = channels <= ROW_CAPACITY && taps * ROW_CAPACITY * size_of::<f32>() <= plan.device.local_bytes;
        let suits = !split.is_tiled() && !plan.problem.settings().is_backward() && x.spec.shape().len() == 4;
        // Many channels are whole vectors in one pass too, so two pay only if a resized row is used again.
        let pays = suits && (channels < 2 * split.width || y.spec.shape()[2] > x.spec.shape()[2]);
        (fits && pays).then_some(Self { x, y, channels, taps })
    }

    /// `pairs` holds where the taps of the rows and of the columns start in `table`.
    pub fn launch(&self, plan: &mut PlanBuilder<'_>, split: Split, table: Buffer, pairs: &[usize]) -> Result<()> {
        let (Self { x, y, channels, taps }, sizes) = (self, &self.y.spec.shape()[2..]);
        let planes = y.spec.len() / (sizes[0] * sizes[1] * channels);
        let piece = sizes[1].div_ceil(sizes[1].div_ceil(ROW_CAPACITY / channels));
        let pieces = sizes[1].div_ceil(piece);
        let band = sizes[0].div_ceil(split.groups(plan.device).div_ceil(planes * pieces)).max(SHORTEST_BAND);
        let bands = sizes[0].div_ceil(band);
        let tasks = planes * bands * pieces;
        let run = split.run(plan.device, tasks, y.spec.len());
        let shortest_piece = (sizes[1] - (pieces - 1) * piece) * channels;
        let kernel = Kernel::new("resize_rows", y.spec.dtype(), &[cl_source!("indexing/resize_rows.cl")])
            .buffer(x.buffer)
            .buffer(y.buffer)
            .buffer(table)
            .define("TAPS", *taps)
            .define("WIDTH", floor_power_of_two(split.width.min(shortest_piece)))
            .define("CHANNEL_LANES", floor_power_of_two(split.width.min(*channels)))
            .define("ROW_CAPACITY", ROW_CAPACITY)
            .declares_local(taps * ROW_CAPACITY * size_of::<f32>())
            .sizes("x_size", &x.spec.shape()[2..])
            .sizes("y_size", sizes)
            .sizes("pairs", pairs)
            .size("channels", *channels)
            .size("piece", piece)
            .size("band", band)
            .divisor("pieces", pieces)
            .divisor("bands", bands)
            .size("tasks", tasks)
            .size("run", run)
            .fix(if *channels <= 4 { &["channels"] } else { &[] });
        plan.launch(kernel, tasks.div_ceil(run), 1)
    }
}
