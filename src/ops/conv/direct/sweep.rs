//! One launch of `cl_kernels/conv/direct.cl`, with all that follows from the parameters for it.

use super::{Direct, PATCH_SOURCE, has_pairs, lane_axis};
use crate::dtype::DType;
use crate::engines::matrix::{Epilogue, Strided, is_long_sum};
use crate::error::{Result, ensure_fits};
use crate::ops::conv::geometry::{CHANNEL, GROUP, Geometry, IMAGE, X, Y, Z};
use crate::ops::conv::job::{Correlation, Filtering};
use crate::plan::{Kernel, PlanBuilder, cl_source};

const MAX_LAUNCHES: usize = 512;

/// Sharing input rows among result rows unrolls the whole filter, so it must be small.
const MAX_UNROLLED_TAPS: usize = 49;

/// The longest row of taps, and the largest filter read whole, that a work-item keeps in registers.
const MAX_KEPT_ROW: usize = 11;
const MAX_KEPT_PLANE: usize = 9;

/// The work-items that read memory together, and the f32 numbers in the least that it delivers.
pub const WARP: usize = 32;
const SECTOR: usize = 8;

/// The most sums that an item keeps for a row's items to trade, and that a group trades.
const MAX_ITEM_PARTS: usize = 32;
const MAX_TRADED: usize = 2048;

/// The kernel's defines have the names of these fields and methods.
pub struct Sweep {
    pub direct: Direct,
    pub correlation: Correlation,
    pub lanes: usize,
    /// Along y and along x.
    pub spread: [usize; 2],
    is_for_cpu: bool,
}

impl Sweep {
    /// The launches of a job: one, or one for each phase of a stride that it spreads by.
    pub fn all(geometry: &Geometry, job: &Filtering, direct: Direct, is_for_cpu: bool) -> Result<Vec<Self>> {
        let sweeps = |geometry: &Geometry, spread| {
            job.correlations(geometry, false).into_iter().map(Correlation::with_forward_walks).map(move |correlation| {
                let lanes = lane_axis(&correlation.input, correlation.epilogue.y().shape[CHANNEL]);
                Self { direct, correlation, lanes, spread, is_for_cpu }
            })
        };
        let [z, y, x] = geometry.extents;
        let holds_phases = [(y, direct.item_rows), (x, direct.item_columns)]
            .iter()
            .all(|(extent, side)| extent.stride <= 2 && extent.dilation == 1 && side.is_multiple_of(extent.stride));
        if job.spreads && z.stride == 1 && holds_phases {
            let mut dense = geometry.clone();
            dense.extents.iter_mut().for_each(|extent| extent.stride = 1);
            let whole = sweeps(&dense, [y.stride, x.stride]).find(|sweep| sweep.keeps_taps() && sweep.check().is_ok());
            if let Some(whole) = whole {
                return Ok(vec![whole]);
            }
        }
        let launches = job.launches(geometry, false);
        ensure_fits!(launches <= MAX_LAUNCHES, "this stride makes {launches} phases, too many for the direct kernel");
        Ok(sweeps(geometry, [1; 2]).collect())
    }

    pub fn check(&self) -> Result<()> {
        let (walk, taps, channels) = (self.correlation.walks[1], self.taps(), self.unit_sides()[CHANNEL]);
        ensure_fits!(self.shape()[CHANNEL].is_multiple_of(channels), "{channels} channels do not divide a group's");
        let can_share_rows = walk.dilation == 1 && walk.stride <= 2 && taps[Y] * taps[X] <= MAX_UNROLLED_TAPS;
        ensure_fits!(self.direct.item_rows == 1 || can_share_rows, "this filter's rows cannot be shared");
        Ok(())
    }

    /// That of the results.
    pub fn shape(&self) -> &[usize] {
        &self.correlation.epilogue.y().shape[..=X]
    }

    pub fn taps(&self) -> &[usize] {
        &self.correlation.filter.shape
    }

    fn has_taps(&self) -> bool {
        !self.taps().contains(&0) && !self.correlation.input.shape.contains(&0)
    }

    pub fn keeps_taps(&self) -> bool {
        !self.is_for_cpu && (self.lanes != X || self.direct.width == 1) && self.taps()[X] <= MAX_KEPT_ROW
    }

    pub fn stacks_images(&self) -> bool {
        let (shape, rows) = (self.shape(), self.direct.item_rows);
        self.keeps_taps()
            && self.lanes == X
            && self.spread == [1; 2]
            && shape[X] < SECTOR
            && (2..=shape[IMAGE]).contains(&rows)
    }

    fn reads_pairs(&self) -> bool {
        let Correlation { input, walks, .. } = &self.correlation;
        self.lanes == X && self.keeps_taps() && self.taps()[X] > 1 && has_pairs(input, walks[2])
    }

    /// The pairs that a result's taps meet, if each item can load only its own pair and trade sums with its neighbours.
    fn traded_pairs(&self) -> Option<usize> {
        let Direct { item_channels, item_rows, item_columns, group_size, .. } = self.direct;
        let (corner, columns) = (self.correlation.walks[2].corner, self.shape()[X]);
        let pairs = (corner.rem_euclid(2) as usize + self.taps()[X]).div_ceil(2);
        let suits = self.reads_pairs()
            && item_columns == 1
            && pairs > 1
            && (0..pairs as isize).contains(&-corner.div_euclid(2))
            && self.correlation.input.shape[X] <= 2 * columns
            && (1..=group_size).contains(&self.units()[X])
            && item_channels * item_rows * pairs <= MAX_ITEM_PARTS
            && item_channels * item_rows * (pairs - 1) * group_size <= MAX_TRADED;
        suits.then_some(pairs)
    }

    pub fn source_lanes(&self) -> usize {
        let (input, width) = (&self.correlation.input, self.direct.width);
        let has_vectors = input.shape[CHANNEL].is_multiple_of(width) && has_aligned_lanes(input, CHANNEL, width);
        if self.keeps_taps() && self.lanes == CHANNEL && self.direct.item_rows == 1 && has_vectors { width } else { 1 }
    }

    /// The distance between the filters of a vector's groups, if they can all be read whole as aligned vectors.
    pub fn filter_plane(&self) -> Option<usize> {
        let filter = &self.correlation.filter;
        let plane = usize::try_from(filter.strides[0]).ok().filter(|plane| (2..=MAX_KEPT_PLANE).contains(plane))?;
        let reaches = [Y, X].map(|axis| filter.shape[axis].saturating_sub(1) as isize * filter.strides[axis]);
        let corners = [0, reaches[0], reaches[1], reaches[0] + reaches[1]];
        let mut whole = filter.clone();
        whole.origin = 0;
        let suits = self.lanes == GROUP
            && self.keeps_taps()
            && self.has_taps()
            && filter.shape[1..=Z].iter().all(|&size| size == 1)
            && filter.shape[Y] * filter.shape[X] <= MAX_KEPT_PLANE
            && corners.iter().all(|corner| (0..plane as isize).contains(&(filter.origin + corner)))
            && filter.span >= filter.shape[0] * plane
            && whole.aligns(self.direct.width, []);
        suits.then_some(plane)
    }

    /// The numbers that a work-item holds at once: its sums and, if it keeps them, some taps and a row of the input.
    pub fn registers(&self) -> usize {
        let (Direct { item_channels, item_rows, item_columns, width, .. }, taps) = (self.direct, self.taps());
        let [_, y_stride, x_stride] = self.correlation.walks.map(|walk| walk.stride as usize);
        let tap_rows = if self.stacks_images() { 1 } else { taps[Y].min((item_rows - 1) * y_stride + 1) };
        let columns = ((item_columns - 1) * x_stride.min(taps[X]) + taps[X]).div_ceil(self.spread[1]);
        let kept = item_channels * tap_rows * taps[X] * width
            + columns * if self.lanes == GROUP { width } else { self.source_lanes() };
        let sum_columns = self.traded_pairs().unwrap_or(item_columns);
        item_channels * item_rows * sum_columns * width + if self.keeps_taps() { kept } else { 0 }
    }

    /// The results that a unit of work covers along each axis.
    fn unit_sides(&self) -> [usize; 6] {
        let mut sides = [1, 1, self.direct.item_channels, 1, 1, self.direct.item_columns];
        sides[if self.stacks_images() { IMAGE } else { Y }] = self.direct.item_rows;
        sides[self.lanes] *= self.direct.width;
        sides
    }

    /// The units along each axis.
    pub fn units(&self) -> Vec<usize> {
        let mut units: Vec<_> =
            self.shape().iter().zip(self.unit_sides()).map(|(size, side)| size.div_ceil(side)).collect();
        // A few idle items keep a warp from straddling rows that lie far apart, which would waste more sectors.
        let filled = units[X].next_power_of_two();
        let has_gaps = self.lanes == X && self.unit_sides()[Y] > 1 && !self.is_for_cpu;
        if has_gaps && filled <= WARP && 4 * units[X] >= 3 * filled {
            units[X] = filled;
        }
        units
    }

    /// The vectors of groups that neighbouring items take, before they go on to the next column.
    fn block_units(&self, units: usize) -> usize {
        // Each item's load of a whole filter has a sector to itself, of which 16-bit numbers use less.
        let is_narrow = self.filter_plane().is_some() && self.correlation.filter.dtype.size() == 2;
        let sizes: &[usize] = if is_narrow { &[4] } else { &[8, 12, 4] };
        sizes.iter().copied().find(|&size| units.is_multiple_of(size)).unwrap_or(units.max(1))
    }

    pub fn launch(&self, plan: &mut PlanBuilder<'_>) -> Result<()> {
        self.check()?;
        let (Self { direct, lanes, .. }, shape, mut units) = (self, self.shape(), self.units());
        let Correlation { input, filter, epilogue, walks, .. } = &self.correlation;
        let order = match (*lanes, self.is_for_cpu) {
            (X, true) => [X, CHANNEL, Y, Z, GROUP],
            (X, false) => [X, Y, CHANNEL, Z, GROUP],
            (GROUP, false) => [X, GROUP, Y, Z, CHANNEL],
            _ => [CHANNEL, GROUP, X, Y, Z],
        };
        let in_blocks = *lanes == GROUP && !self.is_for_cpu;
        let block_units = if in_blocks { self.block_units(units[GROUP]) } else { 1 };
        units[GROUP] /= block_units;
        let line_axis = if *lanes == X { X } else { GROUP };
        let line_units = if self.is_for_cpu { std::mem::replace(&mut units[line_axis], 1) } else { 1 };
        let items = block_units * units.iter().product::<usize>();

        let axes: Vec<_> = (0..=X).map(|axis| epilogue.strides(axis)).collect();
        // Few groups are this small, so compiling their sizes in costs few kernels.
        let is_small = self.correlation.sources().max(shape[CHANNEL]) <= 8;
        let (reads_pairs, traded_pairs) = (self.reads_pairs(), self.traded_pairs());
        let traded = traded_pairs.map_or(0, |pairs| direct.item_channels * direct.item_rows * (pairs - 1));
        // Items that trade must be in one group.
        let group_items = direct.group_size - if traded > 0 { direct.group_size % units[X] } else { 0 };
        let writes_pairs = *lanes == X
            && self.keeps_taps()
            && direct.item_columns.is_multiple_of(2)
            && shape[X].is_multiple_of(2)
            && epilogue.has_aligned_runs(2, &axes, X);
        let mut sources = vec![PATCH_SOURCE, cl_source!("conv/direct_plane.cl")];
        sources.extend(self.keeps_taps().then_some(cl_source!("conv/direct_kept_taps.cl")));
        sources.push(cl_source!("conv/direct.cl"));
        let kernel = self
            .describe_filter(Epilogue::kernel_on(input.dtype, "conv_direct", direct.width, &sources))
            .define("ITEM_ROWS", direct.item_rows)
            .define("ITEM_COLUMNS", traded_pairs.unwrap_or(direct.item_columns))
            .define("TRADES", traded > 0)
            .define("OWN_PAIR", if traded > 0 { -walks[2].corner.div_euclid(2) } else { 0 })
            .size("group_items", group_items)
            .declares_local(traded * direct.group_size * size_of::<f32>())
            .define("STACKS_IMAGES", self.stacks_images())
            .define("READS_PAIRS", reads_pairs)
            .define("STARTS_ODD", reads_pairs && walks[2].corner % 2 != 0)
            .define("WRITES_PAIRS", writes_pairs)
            .define("RESULT_RUNS", epilogue.has_runs(&axes[*lanes]))
            .text("UNIT_ORDER", &format!("{order:?}").replace('[', "{").replace(']', "}"))
            .sizes("y_shape", shape)
            .size("items", items)
            .size("line_units", line_units)
            .divisor("block_units", block_units)
            .divisors("radix", &order.map(|axis| units[axis]))
            .fix(if in_blocks { &[] } else { &["block_units"] })
            .fix(if is_small { &["sources", "taps_z"] } else { &["taps_z"] })
            .fix(if is_small && *lanes == X { &["w_stride"] } else { &[] })
            .flops(2.0 * shape.iter().chain(&filter.shape[2..=X]).map(|&size| size as f64).product::<f64>())
            .declares_private(self.registers())
            .buffer(input.start())
            .buffer(filter.start());
        let aligned = *lanes != X && epilogue.has_aligned_runs(direct.width, &axes, *lanes);
        let kernel =
            epilogue.bind(direct.describe_input(kernel, input, shape[CHANNEL], walks)?, &axes, *lanes, aligned);
        plan.launch(kernel, items.div_ceil(group_items), direct.group_size)
    }

    /// Adds what `add_plane` reads.
    fn describe_filter(&self, kernel: Kernel) -> Kernel {
        let (Correlation { filter, walks, .. }, plane) = (&self.correlation, self.filter_plane());
        let in_plane = |place: isize| if plane.is_some() { place } else { 0 };
        // The filter has no axis of images.
        let lane_axis = (self.lanes != X).then(|| self.lanes - 1).filter(|&axis| filter.strides[axis] == 1);
        let is_aligned = lane_axis.is_some_and(|axis| has_aligned_lanes(filter, axis, self.direct.width));
        let shares_rows = self.keeps_taps() && self.direct.item_rows > 1;
        let input_rows = filter.shape[Y].max(1) + (self.direct.item_rows - 1) * walks[1].stride as usize;
        let each_row: String = (0..if shares_rows { input_rows } else { 0 }).map(|row| format!("DO({row}) ")).collect();
        // After its groups and its results' channels, the filter has the axes that are summed.
        let terms = filter.shape[2..].iter().product();
        kernel
            .define("LONG_SUMS", is_long_sum(terms, terms, DType::F32))
            .text("EACH_INPUT_ROW(DO)", &each_row)
            .define("TAPS_Y", filter.shape[Y].max(1))
            .define("TAPS_X", filter.shape[X].max(1))
            .define("STRIDE_Y", walks[1].stride)
            .dtype("FILTER", filter.dtype)
            .define("FILTER_CONTIGUOUS", lane_axis.is_some())
            .define("FILTER_ALIGNED", is_aligned && !self.is_for_cpu)
            .define("KEEPS_TAPS", self.keeps_taps())
            .define("FILTER_PLANE", plane.unwrap_or(0))
            .define("FIRST_TAP", in_plane(filter.origin))
            .define("TAP_STEP_Y", in_plane(filter.strides[Y]))
            .define("TAP_STEP_X", in_plane(filter.strides[X]))
            .define("SOURCE_LANES", self.source_lanes())
            .define("SPREAD_Y", self.spread[0])
            .define("SPREAD_X", self.spread[1])
            .define("PARITY_Y", walks[1].corner.rem_euclid(self.spread[0] as isize))
            .define("PARITY_X", walks[2].corner.rem_euclid(self.spread[1] as isize))
            .sizes("w_stride", &filter.strides[..=X])
            .size("sources", self.correlation.sources())
            .size("taps_z", if self.has_taps() { filter.shape[Z] } else { 0 })
            .size("stride_z", walks[0].stride)
    }
}

/// Whether vectors of `width` along `axis` are aligned, wherever they start on the other axes.
pub fn has_aligned_lanes(tensor: &Strided, axis: usize, width: usize) -> bool {
    let others = tensor.strides.iter().enumerate().filter(|&(other, _)| other != axis);
    tensor.strides[axis] == 1 && tensor.aligns(width, others.map(|(_, &stride)| stride))
}
