//! Winograd's F(2x2, 3x3), F(4x4, 3x3) and their kin: transform, one batch of matrix products, transform back.
//!
//! The tiles are taken a slice at a time, which bounds the scratch and keeps it in the device's cache.

mod matrices;
mod transform;

use serde::{Deserialize, Serialize};

use self::matrices::{Matrix, Scheme};
use self::transform::{Domain, Tiles, Transform};
use super::geometry::{GROUP, Geometry, Z};
use super::job::Job;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::matrix::{Axis, Contraction, Core, Epilogue, Factor, Index, Strided, panel_shape};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine, ranked};
use crate::plan::PlanBuilder;

const MAX_SLICES: usize = 1024;

/// A GPU's slices hold a multiple of this many tiles, so that rows of the domain are whole sectors and aligned vectors.
const GPU_TILE_MULTIPLE: usize = 8;
/// A smaller slice is too little work for a launch on any GPU, whatever its cache.
const LEAST_GPU_SLICE_BYTES: usize = 2 << 20;
/// The slice that a GPU's tuner also tries, which spares launches instead of traffic.
const LARGE_SLICE_BYTES: usize = 256 << 20;
/// The products are in f32, so where a matrix unit takes the dtype, this factor ranks Winograd behind all else.
const BESIDE_A_MATRIX_UNIT: f64 = 1e3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Winograd {
    /// The channels that a work-item transforms together.
    pub width: usize,
    /// The most tiles in a slice.
    pub slice_tiles: usize,
    pub core: Core,
}

/// One group's tensors as [image, channel, y, x]. A filter is [source channel, channel, y, x].
struct Work {
    input: Strided,
    corner: [isize; 2],
    /// The filter, or for its gradient the output's gradient.
    second: Strided,
    epilogue: Epilogue,
    is_filter_gradient: bool,
    is_packed_once: bool,
    is_for_cpu: bool,
    /// Along y and along x.
    schemes: [Scheme; 2],
}

/// The three tensors in the transformed domain.
struct Domains {
    input: Domain,
    output: Domain,
    filter: Domain,
}

/// The schemes along y and x, if tiles of `side` suit the filter.
fn schemes(geometry: &Geometry, side: usize) -> Option<[Scheme; 2]> {
    let [_, y, x] = geometry.extents;
    let is_dense = geometry.extents.iter().all(|extent| extent.stride == 1 && extent.dilation == 1);
    (is_dense && geometry.axes <= 2 && y.taps * x.taps > 1)
        .then_some([Scheme::new(side, y.taps)?, Scheme::new(side, x.taps)?])
}

pub fn applies(geometry: &Geometry, side: usize) -> bool {
    schemes(geometry, side).is_some()
}

impl Work {
    fn new(geometry: &Geometry, job: &Job, group: usize, side: usize, device: &DeviceInfo) -> Option<Self> {
        let planar = |tensor: Strided, group_axis| tensor.truncated(Z + 3).at(Z, 0).at(group_axis, group);
        let (input, walks, second, epilogue) = match job {
            Job::Filtering(filtering) => {
                let correlation = filtering.correlations(geometry, false).pop()?.with_forward_walks();
                let epilogue = correlation.epilogue.map(|tensor| planar(tensor, GROUP));
                (correlation.input, correlation.walks, planar(correlation.filter, 0).swapped(0, 1), epilogue)
            }
            Job::FilterGradient(job) => {
                let epilogue = Epilogue::storing(planar(geometry.filter(job.gradient.clone()), 0), job.accumulate);
                (job.input.clone(), job.walks, planar(job.output_gradient.clone(), GROUP), epilogue)
            }
        };
        Some(Self {
            input: planar(input, GROUP),
            corner: [walks[1].corner, walks[2].corner],
            second,
            epilogue,
            is_filter_gradient: matches!(job, Job::FilterGradient(_)),
            is_packed_once: matches!(job, Job::Filtering(filtering) if filtering.is_packed_once),
            is_for_cpu: device.is_cpu(),
            schemes: schemes(geometry, side)?,
        })
    }

    fn output(&self) -> &Strided {
        if self.is_filter_gradient { &self.second } else { self.epilogue.y() }
    }

    fn tiles(&self) -> Tiles {
        let tiles = Tiles::covering(&self.output().shape, self.schemes.map(|scheme| scheme.results));
        Tiles { range: 0..tiles.range.end.next_multiple_of(self.tile_multiple()), ..tiles }
    }

    fn tile_multiple(&self) -> usize {
        if self.is_for_cpu { 1 } else { GPU_TILE_MULTIPLE }
    }

    /// The tiles in each of the fewest equal slices that have about `most`.
    fn slice_tiles(&self, most: usize) -> usize {
        let (tiles, multiple) = (self.tiles().range.len().max(1), self.tile_multiple());
        tiles.div_ceil(tiles.div_ceil((most / multiple).max(1) * multiple)).next_multiple_of(multiple)
    }

    fn channels(&self) -> (usize, usize) {
        (self.input.shape[1], self.output().shape[1])
    }

    fn elements(&self) -> usize {
        self.schemes.iter().map(|scheme| scheme.elements()).product()
    }

    fn domains(&self, slice_tiles: usize, width: usize, panel_columns: Option<usize>) -> Domains {
        let ((sources, channels), elements) = (self.channels(), self.elements());
        let of_image = |image: &Strided| {
            Domain::new(elements, slice_tiles, image.shape[1], width, width == 1 && image.strides[1] != 1)
        };
        let filter = match (self.is_filter_gradient, panel_columns) {
            (true, _) => Domain::new(elements, channels, sources, width, false),
            (false, Some(columns)) => Domain::in_panels(panel_shape(elements, sources, channels, columns)),
            (false, None) => {
                // On a GPU the domain follows the filter's own order, so that both sides of its transform coalesce.
                let sources_first = self.is_for_cpu || self.second.strides[0] < self.second.strides[1];
                Domain::new(elements, sources, channels, width, width == 1 && sources_first)
            }
        };
        Domains { input: of_image(&self.input), output: of_image(self.output()), filter }
    }

    /// The products for one slice. `adds` is whether earlier slices have already summed into the filter's gradient.
    fn products(&self, domains: &Domains, tiles: usize, in_panels: bool, adds: bool) -> Result<Contraction> {
        let (sources, channels) = self.channels();
        let (input, output) = (domains.input.strided(tiles, sources)?, domains.output.strided(tiles, channels)?);
        let (a, b, y) = match self.is_filter_gradient {
            true => (output.swapped(1, 2), input, domains.filter.strided(channels, sources)?),
            false => (input, domains.filter.strided(sources, channels)?, output),
        };
        let epilogue = Epilogue::storing(y, adds);
        let along = |axis: usize, a, b| Axis {
            size: epilogue.y().shape[axis],
            a,
            b,
            results: epilogue.strides(axis),
            ..Axis::default()
        };
        let axes = vec![
            (Index::Batch, along(0, a.strides[0], b.strides[0])),
            (Index::Rows, along(1, a.strides[1], 0)),
            (Index::Columns, along(2, 0, b.strides[2])),
            (Index::Depth, Axis { size: a.shape[2], a: a.strides[2], b: b.strides[1], ..Axis::default() }),
        ];
        Ok(Contraction::new(Factor::new(a), Factor { in_panels, ..Factor::new(b) }, epilogue, axes))
    }

    /// The cycles of all the transforms, which memory bounds unless channels must be gathered on a CPU.
    fn transform_cycles(&self, machine: &Machine, slices: usize, is_cached: bool) -> f64 {
        let ((sources, channels), elements) = (self.channels(), self.elements() as f64);
        let of_image = |image: &Strided| {
            let values = self.tiles().range.len() as f64 * image.shape[1] as f64 * elements;
            let gathering = if machine.is_cpu && image.strides[1] != 1 { 1.2 * values / machine.cores } else { 0.0 };
            // Each value has about 3 bytes of the image, and 4 of the domain. A GPU's cache is about 3 times as fast.
            let bytes = if is_cached { 3.0 + 4.0 / 3.0 } else { 7.0 };
            machine.memory_cycles(bytes * values) + gathering + slices as f64 * machine.launch_cycles
        };
        let filter_cycles = machine.memory_cycles((sources * channels) as f64 * elements * 4.0);
        let filter_passes = slices as f64 + if self.is_packed_once { 0.0 } else { 2.0 };
        of_image(&self.input) + of_image(self.output()) + filter_cycles * filter_passes
    }
}

pub fn candidates(
    geometry: &Geometry,
    job: &Job,
    side: usize,
    device: &DeviceInfo,
    scratch_limit: usize,
) -> Vec<Estimate<Winograd>> {
    let Some(work) = Work::new(geometry, job, 0, side, device) else { return Vec::new() };
    let machine = Machine::new(device, DType::F32);
    let width = if machine.is_cpu { machine.width } else { 1 };
    let ((sources, channels), tiles) = (work.channels(), work.tiles().range.len().max(1));
    let tile_bytes = 4 * work.elements() * (sources + channels + 2 * width);
    let room = scratch_limit.saturating_sub(4 * work.elements() * (sources + 16) * (channels + 64));
    // The other half of a GPU's cache is for the filter, and for the images as they pass.
    let cached_bytes = usize::try_from(device.cache_bytes / 2).unwrap_or(usize::MAX);
    let cached_bytes = cached_bytes.clamp(LEAST_GPU_SLICE_BYTES, LARGE_SLICE_BYTES);
    let budgets = if machine.is_cpu { [4 << 20, 12 << 20] } else { [cached_bytes, LARGE_SLICE_BYTES] };
    let fewest = tiles.div_ceil(MAX_SLICES).next_multiple_of(work.tile_multiple());
    let fitting = |bytes: usize| work.slice_tiles((bytes.min(room / 2) / tile_bytes).max(fewest));
    let mut slicings = budgets.map(fitting).to_vec();
    slicings.dedup();
    let mut estimates: Vec<Estimate<Winograd>> = Vec::new();
    for slice_tiles in slicings {
        let slices = tiles.div_ceil(slice_tiles);
        let is_cached = !machine.is_cpu && slice_tiles * tile_bytes <= cached_bytes;
        // A GPU's larger slices are left to the tuner.
        let least = estimates.first().filter(|_| !machine.is_cpu).map_or(0.0, |cached| 1.01 * cached.cycles);
        let in_panels = machine.is_cpu && !work.is_filter_gradient;
        let Ok(products) = work.products(&work.domains(slice_tiles, width, None), slice_tiles, in_panels, false) else {
            continue;
        };
        let transforms = work.transform_cycles(&machine, slices, is_cached);
        estimates.extend(Core::candidates(&products, device).into_iter().map(|Estimate { cycles, choice: core }| {
            Estimate {
                cycles: ((cycles * slices as f64 + transforms) * geometry.groups as f64).max(least),
                choice: Winograd { width, slice_tiles, core },
            }
        }));
    }
    if device.matrix_unit.is_some() && work.input.dtype.size() == 2 {
        estimates.iter_mut().for_each(|estimate| estimate.cycles *= BESIDE_A_MATRIX_UNIT);
    }
    ranked(estimates)
}

impl Winograd {
    pub fn plan(&self, plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Job, side: usize) -> Result<()> {
        ensure_fits!([1, 2, 4, 8, 16].contains(&self.width) && self.slice_tiles > 0, "{self:?} cannot be planned");
        ensure_fits!(geometry.groups <= MAX_SLICES, "Winograd takes at most {MAX_SLICES} groups");
        let device = plan.device;
        let mut groups = (0..geometry.groups).filter_map(|group| Work::new(geometry, job, group, side, device));
        groups.try_for_each(|work| plan.scope(|plan| self.plan_group(plan, &work)))
    }

    fn plan_group(&self, plan: &mut PlanBuilder<'_>, work: &Work) -> Result<()> {
        let (all, width, taps) = (work.tiles(), self.width, work.schemes.map(|scheme| scheme.taps));
        let slice_tiles =
            work.slice_tiles(self.slice_tiles.min(all.range.len()).next_multiple_of(work.tile_multiple()));
        let slices = all.range.len().div_ceil(slice_tiles).max(1);
        ensure_fits!(slices <= MAX_SLICES, "Winograd takes at most {MAX_SLICES} slices, not {slices}");
        let panel_columns = self.core.panel_columns().filter(|_| !work.is_filter_gradient);
        ensure_fits!(
            panel_columns.is_none_or(|columns| columns > 1 && columns.is_multiple_of(width)),
            "panels must hold whole vectors"
        );
        let Domains { input, output, mut filter } = work.domains(slice_tiles, width, panel_columns);

        if work.is_filter_gradient {
            filter = filter.allocated(plan)?;
        } else {
            let tiles = &Tiles::covering(&work.second.shape, taps);
            let transformed = plan.prepared(DType::F32, &filter.shape(), |plan, view| {
                let domain = &Domain { buffer: view.buffer, ..filter };
                Transform { matrices: work.schemes.map(Scheme::filter), tiles, domain, width }.into_domain(
                    plan,
                    &work.second,
                    [0; 2],
                )
            })?;
            filter.buffer = transformed.buffer;
        }
        let domains = Domains { input: input.allocated(plan)?, output: output.allocated(plan)?, filter };
        for first in (0..slices).map(|slice| slice * slice_tiles) {
            let tiles = &Tiles { range: first..all.range.end.min(first + slice_tiles), ..all.clone() };
            let transform = |matrix: fn(Scheme) -> Matrix, domain| Transform {
                matrices: work.schemes.map(matrix),
                tiles,
                domain,
                width,
            };
            transform(Scheme::input, &domains.input).into_domain(plan, &work.input, work.corner)?;
            if work.is_filter_gradient {
                transform(Scheme::output, &domains.output).into_domain(plan, &work.second, [0; 2])?;
            }
            let adds = work.is_filter_gradient && first > 0;
            self.core.plan(plan, &work.products(&domains, tiles.range.len(), panel_columns.is_some(), adds)?)?;
            if !work.is_filter_gradient {
                transform(|scheme| scheme.output().transposed(), &domains.output)
                    .out_of_domain(plan, &work.epilogue)?;
            }
        }
        if work.is_filter_gradient {
            let matrices = work.schemes.map(|scheme| scheme.filter().transposed());
            let tiles = &Tiles::covering(&work.epilogue.y().shape, taps);
            Transform { matrices, tiles, domain: &domains.filter, width }.out_of_domain(plan, &work.epilogue)?;
        }
        Ok(())
    }
}
