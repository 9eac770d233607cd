//! Convolution by FFT, in overlapping tiles (overlap-save), a slice of them at a time.

mod tiling;

use std::ops::Range;

pub use tiling::{Tiling, cost, tilings};

use super::axis::slice_bytes;
use super::lengths::factors_up_to;
use super::lines::{COMPLEX, slices};
use super::transform::{Grid, Kind, Transform};
use crate::dtype::DType;
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::engines::fused_activation::FusedActivation;
use crate::error::{Result, ensure_fits};
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};
use crate::shape::element_count;

/// The lanes of a CPU's items. Rows of planes are a multiple of this, and whole planes of twice this.
const CPU_LANES: usize = 8;

/// A cross-correlation with stride and dilation 1. Views are `[batch, channel, spatial...]`, with any strides.
pub struct Filtering {
    pub x: View,
    pub w: View,
    /// It may be exactly `residual`.
    pub y: View,
    pub bias: Option<View>,
    pub residual: Option<View>,
    /// Takes the value before the activation.
    pub kept: Option<View>,
    pub activation: FusedActivation,
    pub padding_before: Vec<usize>,
    pub groups: usize,
}

/// Adds the launches. The filters' spectra are prepared weights.
pub fn plan(plan: &mut PlanBuilder<'_>, filtering: &Filtering, tiling: &Tiling) -> Result<()> {
    let Filtering { x, w, y, .. } = filtering;
    let (filter, tile) = (&w.spec.shape()[2..], &tiling.tile);
    let covers = |(&edge, &taps): (&usize, &usize)| edge >= taps.max(1) && factors_up_to(13, edge).is_some();
    ensure_fits!(
        (1..=3).contains(&filter.len()) && tile.len() == filter.len() && tile.iter().zip(filter).all(covers),
        "tile {tile:?} must cover the filter {filter:?}, with no prime factor over 13"
    );
    element_count(tile)?;
    tiling.transforms.adopt(plan)?;
    let planes = Planes::new(tiling);
    let advance: Vec<_> = tile.iter().zip(filter).map(|(edge, taps)| edge + 1 - taps).collect();
    let tiles: Vec<_> = y.spec.shape()[2..].iter().zip(&advance).map(|(size, step)| size.div_ceil(*step)).collect();
    let (advance, tiles, padding) = (spatial(&advance, 1), spatial(&tiles, 1), spatial(&filtering.padding_before, 0));

    let (channels, outputs) = (x.spec.shape()[1], y.spec.shape()[1]);
    let spectra = plan.prepared(DType::F32, &[outputs, w.spec.shape()[1], planes.pitch()], |plan, spectra| {
        let whole = Cover { tiles: [1; 3], advance, padding: [0; 3], range: 0..outputs };
        planes.cut(plan, w, &whole, spectra.buffer)
    })?;

    // A slice's planes should outweigh the filters, which each slice reads again. Long transforms need scratch too.
    let wanted = slice_bytes(plan.device).max(2 * spectra.spec.span_bytes()).min(plan.scratch_left() / 2);
    let most = wanted / (channels + outputs) / (planes.pitch() * size_of::<f32>());
    for mut ranges in slices(&[y.spec.shape()[0] * tiles.iter().product::<usize>()], most)? {
        let cover = Cover { tiles, advance, padding, range: ranges.remove(0) };
        plan.scope(|plan| {
            let inputs = plan.scratch(DType::F32, &[cover.range.len(), channels, planes.pitch()])?;
            let results = plan.scratch(DType::F32, &[cover.range.len(), outputs, planes.pitch()])?;
            planes.cut(plan, x, &cover, inputs.buffer)?;
            planes.multiply(plan, inputs.buffer, &spectra, &results, filtering.groups)?;
            planes.join(plan, filtering, &Cover { padding: [0; 3], ..cover }, results.buffer)
        })?;
    }
    Ok(())
}

/// `values` as three spatial axes.
fn spatial(values: &[usize], missing: usize) -> [usize; 3] {
    std::array::from_fn(|axis| (axis + values.len()).checked_sub(3).map_or(missing, |axis| values[axis]))
}

/// The strides of a view as if it had three spatial axes.
fn strides(view: &View) -> Vec<usize> {
    let (outer, inner) = view.spec.strides().split_at(2);
    [outer, &spatial(inner, 0)].concat()
}

/// Some of the tiles that cover a batch of images.
struct Cover {
    tiles: [usize; 3],
    advance: [usize; 3],
    padding: [usize; 3],
    range: Range<usize>,
}

/// How one channel of one tile lies in scratch. Its rows have room to be transformed in place.
struct Planes<'a> {
    tiling: &'a Tiling,
    tile: [usize; 3],
    /// The distances between planes, and along their first two axes.
    pitches: [usize; 3],
}

impl<'a> Planes<'a> {
    fn new(tiling: &'a Tiling) -> Self {
        let tile = spatial(&tiling.tile, 1);
        let row = (tile[2] + 2).next_multiple_of(CPU_LANES);
        Self { tiling, tile, pitches: [(tile[0] * tile[1] * row).next_multiple_of(2 * CPU_LANES), tile[1] * row, row] }
    }

    fn pitch(&self) -> usize {
        self.pitches[0]
    }

    fn transform(&self, plan: &mut PlanBuilder<'_>, buffer: Buffer, count: usize, kind: Kind) -> Result<()> {
        let grid = |last, step, part| Grid {
            buffer,
            dtype: DType::F32,
            aligned: true,
            shape: vec![count, self.tile[0], self.tile[1], last],
            strides: [&self.pitches[..], &[step]].concat(),
            part,
        };
        let (samples, spectra) = (grid(self.tile[2], 1, None), grid(self.tile[2] / 2 + 1, 2, Some(1)));
        let axes = (4 - self.tiling.tile.len()..).zip(self.tiling.tile.iter().copied()).collect();
        let inverse = kind == Kind::C2r;
        let scale = if inverse { 1.0 / self.tile.iter().product::<usize>() as f64 } else { 1.0 };
        let (from, to) = if inverse { (&spectra, &samples) } else { (&samples, &spectra) };
        Transform { kind, axes, inverse, scale, in_place: true, overwrite: true }.plan(
            plan,
            &self.tiling.transforms,
            from,
            to,
        )
    }

    /// Fills `planes` with the spectra of the tiles of `image`.
    fn cut(&self, plan: &mut PlanBuilder<'_>, image: &View, cover: &Cover, planes: Buffer) -> Result<()> {
        let count = cover.range.len() * image.spec.shape()[1];
        if count == 0 {
            return Ok(());
        }
        let kernel = Kernel::new("fft_cut_tiles", image.spec.dtype(), &[cl_source!("fft/tiles.cl")]);
        self.copy(plan, kernel.define("JOINS", false).buffer(planes).buffer(image.buffer), image, cover, self.tile)?;
        self.transform(plan, planes, count, Kind::R2c)
    }

    /// Turns the spectra in `planes` into tiles of the result.
    fn join(&self, plan: &mut PlanBuilder<'_>, filtering: &Filtering, cover: &Cover, planes: Buffer) -> Result<()> {
        let Filtering { y, bias, residual, kept, activation, .. } = filtering;
        self.transform(plan, planes, cover.range.len() * y.spec.shape()[1], Kind::C2r)?;
        let dtype = |view: &Option<View>| view.as_ref().unwrap_or(y).spec.dtype();
        let mut kernel =
            Kernel::new("fft_join_tiles", dtype(residual), &[ACTIVATION_SOURCE, cl_source!("fft/tiles.cl")])
                .dtype("Y_TYPE", y.spec.dtype())
                .dtype("BIAS_TYPE", dtype(bias))
                .dtype("KEPT_TYPE", dtype(kept))
                .define("JOINS", true)
                .activation(*activation)
                .buffer(planes)
                .buffer(y.buffer)
                .size("bias_step", bias.as_ref().map_or(0, |bias| bias.spec.strides()[0]))
                .sizes("residual_strides", &strides(residual.as_ref().unwrap_or(y)))
                .sizes("kept_strides", &strides(kept.as_ref().unwrap_or(y)));
        for (name, view) in [("HAS_BIAS", bias), ("HAS_RESIDUAL", residual), ("HAS_KEPT", kept)] {
            kernel = kernel.define(name, view.is_some()).buffer(view.as_ref().map_or(Buffer::NONE, |view| view.buffer));
        }
        self.copy(plan, kernel, y, cover, cover.advance)
    }

    /// Launches a kernel of `tiles.cl` over the first `part` samples along each axis of each plane.
    fn copy(
        &self,
        plan: &mut PlanBuilder<'_>,
        kernel: Kernel,
        image: &View,
        cover: &Cover,
        part: [usize; 3],
    ) -> Result<()> {
        let (lanes, spread, segment, group_size) = match plan.device.is_cpu() {
            true => (CPU_LANES, 1, 2048, 1),
            false => (1, part[2].next_power_of_two().min(32), 256, plan.device.max_group_size.min(256)),
        };
        let channels = image.spec.shape()[1];
        let (planes, segments) = (cover.range.len() * channels, part[2].div_ceil(segment));
        let kernel = kernel
            .define("WIDTH", lanes)
            .divisor("spread", spread)
            .divisor("segments", segments)
            .size("segment", segment)
            .divisors("rows", &part[..2])
            .size("row_length", part[2])
            .size("planes", planes)
            .sizes("pitches", &self.pitches)
            .divisor("channels", channels)
            .size("first_tile", cover.range.start)
            .divisors("tiles", &cover.tiles)
            .sizes("advance", &cover.advance)
            .sizes("padding", &cover.padding)
            .sizes("extent", &spatial(&image.spec.shape()[2..], 1))
            .sizes("strides", &strides(image));
        plan.launch(kernel, (planes * part[0] * part[1] * segments * spread).div_ceil(group_size), group_size)
    }

    fn multiply(&self, plan: &mut PlanBuilder<'_>, x: Buffer, w: &View, y: &View, groups: usize) -> Result<()> {
        let (lanes, run, block, group_size) =
            if plan.device.is_cpu() { (CPU_LANES, 32, 2, 1) } else { (1, 1, 4, plan.device.max_group_size.min(128)) };
        let (tiles, outputs, channels) = (y.spec.shape()[0], y.spec.shape()[1] / groups, w.spec.shape()[1]);
        let (tile_block, output_block) = (block, if outputs > 1 { block } else { 1 });
        let (blocks, frequencies) = ([tiles.div_ceil(tile_block), outputs.div_ceil(output_block)], self.pitch() / 2);
        let kernel = Kernel::new("fft_products", DType::F32, &[COMPLEX, cl_source!("fft/products.cl")])
            .define("WIDTH", lanes)
            .define("TILES", tile_block)
            .define("OUTPUTS", output_block)
            .buffer(x)
            .buffer(w.buffer)
            .buffer(y.buffer)
            .divisor("tile_blocks", blocks[0])
            .divisor("output_blocks", blocks[1])
            .divisor("groups", groups)
            .size("tiles", tiles)
            .size("outputs", outputs)
            .size("channels", channels)
            .size("frequencies", frequencies)
            .size("pitch", self.pitch())
            .size("run", run)
            .flops(4.0 * y.spec.len() as f64 * channels as f64);
        plan.launch(kernel, blocks[0] * blocks[1] * groups * frequencies.div_ceil(group_size * run * lanes), group_size)
    }
}
