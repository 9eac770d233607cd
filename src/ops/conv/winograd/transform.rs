//! Launches `cl_kernels/conv/winograd*.cl`, which take tiles between an image and the transformed domain.

use std::ops::Range;

use super::matrices::Matrix;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::matrix::{Epilogue, Strided};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

const UNITS_SOURCE: &str = cl_source!("conv/winograd_units.cl");
const SOURCE: &str = cl_source!("conv/winograd.cl");
const STAGED_SOURCE: &str = cl_source!("conv/winograd_staged.cl");

/// The banks of local memory.
const BANKS: usize = 32;

/// A cache line of f32.
const LINE: usize = 16;

/// How [element of the tile, tile, channel] lies in memory.
#[derive(Clone, Copy, Debug)]
pub struct Domain {
    pub buffer: Buffer,
    pub elements: usize,
    pub panels: usize,
    pub panel_channels: usize,
    pub panel_stride: usize,
    pub element_stride: usize,
}

impl Domain {
    /// Channels innermost, padded to whole vectors; or, with `tiles_innermost`, one panel for each channel.
    pub fn new(elements: usize, tiles: usize, channels: usize, width: usize, tiles_innermost: bool) -> Self {
        let (panels, panel_channels) =
            if tiles_innermost { (channels, 1) } else { (1, channels.next_multiple_of(width.max(4))) };
        let panel_stride = tiles.next_multiple_of(4) * panel_channels;
        // An odd number of lines keeps a tile's elements out of one another's cache sets.
        let element_stride = ((panels * panel_stride).div_ceil(LINE) | 1) * LINE;
        Self { buffer: Buffer::NONE, elements, panels, panel_channels, panel_stride, element_stride }
    }

    /// In the panels that the CPU core reads.
    pub fn in_panels([elements, panels, tiles, panel_channels]: [usize; 4]) -> Self {
        let panel_stride = tiles * panel_channels;
        Self {
            buffer: Buffer::NONE,
            elements,
            panels,
            panel_channels,
            panel_stride,
            element_stride: panels * panel_stride,
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.elements, self.element_stride]
    }

    pub fn allocated(self, plan: &mut PlanBuilder<'_>) -> Result<Self> {
        Ok(Self { buffer: plan.scratch(DType::F32, &self.shape())?.buffer, ..self })
    }

    /// As [element, tile, channel]. In panels, only the buffer and the shape mean anything.
    pub fn strided(&self, tiles: usize, channels: usize) -> Result<Strided> {
        let channel_stride = if self.panel_channels == 1 { self.panel_stride } else { 1 };
        let spec = TensorSpec::new(DType::F32, &[self.elements, tiles, channels])?;
        Ok(View {
            buffer: self.buffer,
            spec: spec.with_strides(&[self.element_stride, self.panel_channels, channel_stride])?,
        }
        .into())
    }
}

/// Some of the tiles that cover images.
#[derive(Clone, Debug)]
pub struct Tiles {
    pub step: [usize; 2],
    pub down: usize,
    pub across: usize,
    pub range: Range<usize>,
}

impl Tiles {
    pub fn covering(shape: &[usize], step: [usize; 2]) -> Self {
        let (down, across) = (shape[2].div_ceil(step[0]), shape[3].div_ceil(step[1]));
        Self { step, down, across, range: 0..shape[0] * down * across }
    }

    /// Whether each is a whole filter, whose sides are odd.
    fn are_filters(&self) -> bool {
        self.step.iter().all(|side| side % 2 == 1)
    }
}

pub struct Transform<'a> {
    /// Along y and along x.
    pub matrices: [Matrix; 2],
    pub tiles: &'a Tiles,
    pub domain: &'a Domain,
    pub width: usize,
}

impl Transform<'_> {
    /// Transforms an [image, channel, y, x] tensor whose first tile starts at `corner`.
    pub fn into_domain(self, plan: &mut PlanBuilder<'_>, image: &Strided, corner: [isize; 2]) -> Result<()> {
        let reach =
            corner.iter().zip(&image.strides[2..]).map(|(corner, stride)| (corner * stride).unsigned_abs()).sum();
        let (entry, source) = match self.is_staged(plan.device, image) {
            true => ("winograd_staged_into", STAGED_SOURCE),
            false => ("winograd_into", SOURCE),
        };
        let kernel = Kernel::new(entry, DType::F32, &[cl_source!("matrix/lanes.cl"), UNITS_SOURCE, source])
            .define("WIDTH", self.width)
            .dtype("SOURCE", image.dtype)
            .define("CONTIGUOUS", image.strides[1] == 1)
            .sizes("stride", &image.strides)
            .sizes("corner", &corner)
            .reaches(reach)
            .buffer(image.start())
            .buffer(self.domain.buffer);
        self.launch(plan, kernel, image, self.matrices[0].columns())
    }

    pub fn out_of_domain(self, plan: &mut PlanBuilder<'_>, epilogue: &Epilogue) -> Result<()> {
        let axes = [0, 1, 2, 3].map(|axis| epilogue.strides(axis));
        let (entry, source) = match self.is_staged(plan.device, epilogue.y()) {
            true => ("winograd_staged_out_of", STAGED_SOURCE),
            false => ("winograd_out_of", SOURCE),
        };
        let kernel = epilogue
            .kernel(entry, self.width, &[UNITS_SOURCE, source])
            .define("RESULT_RUNS", epilogue.has_runs(&axes[1]));
        let aligned = !plan.device.is_cpu() && epilogue.has_aligned_runs(self.width, &axes, 1);
        let kernel = epilogue.bind(kernel.buffer(self.domain.buffer), &axes, 1, aligned);
        self.launch(plan, kernel, epilogue.y(), self.matrices[0].rows())
    }

    /// Whether the image passes through local memory, since neighbouring units would not be neighbours in it.
    fn is_staged(&self, device: &DeviceInfo, image: &Strided) -> bool {
        let is_contiguous = |axis: usize| image.strides[axis].abs() == 1;
        let has_runs = match self.tiles.are_filters() {
            true => is_contiguous(2) || is_contiguous(3),
            false => is_contiguous(3) && self.tiles.step[1] > 1 && self.domain.panel_channels == 1,
        };
        has_runs && self.width == 1 && !device.is_cpu() && device.has_local_memory
    }

    /// `rows` are those of a tile in the image.
    fn launch(&self, plan: &mut PlanBuilder<'_>, mut kernel: Kernel, image: &Strided, rows: usize) -> Result<()> {
        let Self { matrices: [ref down, ref across], tiles, domain, width } = *self;
        let (panel_vectors, is_cpu) = (domain.panel_channels / width, plan.device.is_cpu());
        // On a CPU, reading channels that lie far apart goes best with few of them at a time.
        let in_lines = is_cpu && image.strides[1] != 1 && domain.panel_channels.is_multiple_of(LINE);
        let inner_vectors = if in_lines { LINE / width } else { panel_vectors };
        let units = domain.panels * panel_vectors * tiles.range.len();
        let (item_units, group_size) = match is_cpu {
            true => (units.div_ceil(8 * plan.device.cores()).max(16), 1),
            false => (1, plan.device.max_group_size.min(128)),
        };
        if self.is_staged(plan.device, image) {
            let pitch = group_size + if tiles.are_filters() { 0 } else { BANKS / tiles.step[1] };
            kernel = kernel
                .define("OWN_COLUMNS", tiles.step[1])
                .define("WHOLE_TILES", tiles.are_filters())
                .define("PITCH", pitch)
                .declares_local(rows * tiles.step[1] * pitch * size_of::<f32>());
        }
        let kernel = kernel
            .text("DOWN", &down.source())
            .text("ACROSS", &across.source())
            .define("IN_ROWS", down.columns())
            .define("OUT_ROWS", down.rows())
            .define("IN_COLUMNS", across.columns())
            .define("OUT_COLUMNS", across.rows())
            .sizes("step", &tiles.step)
            .sizes("shape", &image.shape)
            .divisor("inner_vectors", inner_vectors)
            .divisor("tiles", tiles.range.len())
            .divisor("tiles_across", tiles.across)
            .divisor("tiles_down", tiles.down)
            .divisor("panel_channels", domain.panel_channels)
            .size("first_tile", tiles.range.start)
            .size("panel_stride", domain.panel_stride)
            .size("element_stride", domain.element_stride)
            .size("units", units)
            .size("item_units", item_units)
            .fix(if is_cpu { &[] } else { &["item_units"] });
        plan.launch(kernel, units.div_ceil(item_units * group_size), group_size)
    }
}
