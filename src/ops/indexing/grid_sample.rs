//! Samples images at the points of a grid.

use serde::{Deserialize, Serialize};

use super::elements::{Lanes, RowSharing};
use super::grid_reference;
use super::scattering::add_gradient;
use super::selection::{Picking, Selection};
use super::taps::{GridPadding, Interpolation};
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, View, cl_source,
};
use crate::shape::{Layout, TensorSpec, element_count};

/// Positions are f32, which tells pixels apart up to here.
const LONGEST_AXIS: usize = 1 << 24;
/// The points that a CPU takes through one plane before it goes on to the next.
const POINTS_TOGETHER: usize = 64;
/// The channels that are worth a GPU's finding a point's corners again.
const CHANNELS_EACH: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GridSampleFields {
    pub x: Vec<usize>,
    /// The batch, the result's spatial axes, and a coordinate from -1 to 1 for each of x's, the last one's first.
    pub grid: Vec<usize>,
    #[serde(default = "bilinear")]
    pub mode: Interpolation,
    #[serde(default)]
    pub padding: GridPadding,
    #[serde(default)]
    pub align_corners: bool,
}

fn bilinear() -> Interpolation {
    Interpolation::Bilinear
}

impl Fields for GridSampleFields {
    const OP: &'static str = "grid_sample";
    const OPERANDS: &'static [Declared] = &[Declared::input("x"), Declared::input("grid"), Declared::output("y")];
    const USES_LAYOUT: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let Self { x, grid, mode, .. } = &*self;
        ensure!((3..=5).contains(&x.len()), "x must be [batch, channels] and 1 to 3 spatial axes, not {x:?}");
        ensure!(!x[2..].contains(&0), "x {x:?} has no element to sample");
        let axes = x.len() - 2;
        ensure!(
            grid.len() == x.len() && grid[0] == x[0] && grid[axes + 1] == axes,
            "grid must have a batch of {}, {axes} spatial axes and {axes} coordinates for x {x:?}, not {grid:?}",
            x[0]
        );
        ensure!(
            *mode != Interpolation::Bicubic || axes < 3,
            "the mode bicubic takes at most 2 spatial axes, not {x:?}"
        );
        let fits = element_count(&x[2..])? <= i32::MAX as usize && x[2..].iter().all(|&size| size <= LONGEST_AXIS);
        ensure!(fits, "too large: x {x:?} must have under 2^31 pixels, and at most 2^24 along an axis");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let (axes, batch) = (random.usize(1..=3), random.usize(1..3));
        let mut sizes = || (0..axes).map(|_| random.usize(1..12)).collect::<Vec<_>>();
        let (from, to) = (sizes(), sizes());
        Self {
            x: [vec![batch, [1, 3, 8, 20][random.usize(..4)]], from].concat(),
            grid: [vec![batch], to, vec![axes]].concat(),
            mode: Interpolation::ALL[random.usize(..3)],
            padding: [GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection][random.usize(..3)],
            align_corners: random.bool(),
        }
    }

    fn ragged(&self) -> Self {
        let axes = self.x.len() - 2;
        let x = [&[2, self.x[1].min(self.x[1] % 16 + 16)], &[5, 7, 11][..axes]].concat();
        Self { x, grid: [&[2], &[9, 11, 3][..axes], &[axes]].concat(), ..*self }
    }
}

impl GridSampleFields {
    fn y(&self) -> Vec<usize> {
        [&self.x[..2], &self.grid[1..self.x.len() - 1]].concat()
    }

    fn pixels(&self) -> usize {
        self.x[2..].iter().product()
    }

    fn points(&self) -> usize {
        self.y()[2..].iter().product()
    }

    fn corners(&self) -> usize {
        self.mode.taps().pow(self.x.len() as u32 - 2)
    }

    /// Does `job` for `images` of the batch. `rows` serves only the terms of x's gradient.
    fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        split: Split,
        job: &str,
        images: std::ops::Range<usize>,
        (result, rows): (&View, Buffer),
    ) -> Result<()> {
        let (settings, channels, points) = (plan.problem.settings(), self.x[1], self.points());
        let [x, grid, dy] = [("x", job != "TERMS"), ("grid", true), ("dy", job != "SAMPLE")].map(|(name, is_read)| {
            let view = plan.optional(name).filter(|_| is_read)?;
            let skipped = images.start * view.spec.strides()[0] * view.spec.dtype().size();
            Some(View { buffer: view.buffer.advanced(skipped), ..view })
        });
        let channels_last = settings.layout == Layout::ChannelsLast;
        let shared = [&x, &dy].into_iter().flatten().chain([result]).collect::<Vec<_>>();
        let RowSharing { width, aligned, team } = match job {
            // It sums over the channels.
            "GRID_GRADIENT" => RowSharing { width: 1, aligned: false, team: 1 },
            _ if channels_last => RowSharing::new(split, channels, &shared),
            _ => {
                let team = if split.is_tiled() { channels.div_ceil(CHANNELS_EACH).max(1) } else { 1 };
                RowSharing { width: 1, aligned: false, team }
            }
        };
        let together = if split.is_tiled() {
            1
        } else if channels_last {
            8
        } else {
            POINTS_TOGETHER
        };
        let (runs, axes) = (points.div_ceil(together), self.x.len() - 2);
        let items = images.len() * runs * team;
        let parts = [
            cl_source!("compensated.cl"),
            cl_source!("indexing/grid_corners.cl"),
            cl_source!("indexing/grid_sample.cl"),
        ];
        let kernel = [x, grid, dy]
            .into_iter()
            .fold(Lanes::Real(DType::F32).kernel("grid_sample", &parts), |kernel, view| {
                kernel.buffer(view.map_or(Buffer::NONE, |view| view.buffer))
            })
            .buffer(result.buffer)
            .buffer(rows)
            .dtype("ELEMENT", settings.dtype)
            .dtype("RESULT", result.spec.dtype())
            .text("JOB", job)
            .text("PADDING", self.padding.kernel_name())
            .define("AXES", axes)
            .define("TAPS", self.mode.taps())
            .define("CORNERS", self.corners())
            .define("CHANNELS_LAST", channels_last)
            .define("POINTS", together)
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .define("ACCUMULATE", settings.accumulate)
            .declares_private(together * self.corners() * (2 + axes))
            .sizes("size", &self.x[2..].iter().rev().copied().collect::<Vec<_>>())
            .size("aligns_corners", self.align_corners)
            .size("channels", channels)
            .size("pixels", self.pixels())
            .size("points", points)
            .size("items", items)
            .divisor("runs", runs)
            .divisor("team", team);
        plan.launch(kernel, items.div_ceil(split.group_size), split.group_size)
    }

    /// Lists each point's terms in scratch, for as many images at a time as fit, and scatters them.
    fn plan_image_gradient(&self, plan: &mut PlanBuilder<'_>, split: Split, dx: &View) -> Result<()> {
        let (layout, channels, terms) = (plan.problem.settings().layout, self.x[1], self.corners() * self.points());
        // Sorting the terms takes scratch too.
        let bytes_each = (5 * channels + 20).saturating_mul(terms).saturating_add(4 * channels * self.pixels());
        let at_once = (plan.scratch_left() / bytes_each).max(1);
        for first in (0..self.x[0]).step_by(at_once) {
            let images = first..self.x[0].min(first + at_once);
            let [table, picked] = [self.pixels(), terms].map(|length| [images.len(), channels, length]);
            plan.scope(|plan| {
                let (mut listed, mut rows) =
                    (plan.scratch(DType::F32, &picked)?, plan.scratch(DType::I32, &[images.len(), 1, terms])?);
                (listed.spec, rows.spec) = (listed.spec.with_layout(layout), rows.spec.broadcast_to(&picked)?);
                self.launch(plan, split, "TERMS", images, (&listed, rows.buffer))?;
                let part = dx.reshaped(first * channels * self.pixels(), &table);
                let part = View { spec: TensorSpec::with_layout(part.spec, layout), ..part };
                let selection = Selection::new(Picking::Elements, "x", &table, &picked, &mut 2)?;
                add_gradient(plan, split, &selection, [&part, &rows, &listed])
            })?;
        }
        Ok(())
    }
}

impl Operation for GridSampleFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new([
            Operand::input("x", settings.dtype, &self.x)?.layout(settings.layout),
            Operand::input("grid", settings.dtype, &self.grid)?,
            Operand::output("y", settings.dtype, &self.y())?.layout(settings.layout),
        ]))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, batch) = (split.begin(plan)?, 0..self.x[0]);
        if !plan.problem.settings().is_backward() {
            return self.launch(plan, split, "SAMPLE", batch, (&plan.operand("y")?, Buffer::NONE));
        }
        if let Some(dgrid) = plan.optional("dgrid") {
            self.launch(plan, split, "GRID_GRADIENT", batch, (&dgrid, Buffer::NONE))?;
        }
        let dx = plan.optional("dx").filter(|dx| !dx.spec.is_empty());
        dx.map_or(Ok(()), |dx| self.plan_image_gradient(plan, split, &dx))
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let rule = grid_reference::Rule { mode: self.mode, padding: self.padding, align_corners: self.align_corners };
        rule.sample(&self.x, self.points(), inputs)
    }

    /// Reflection rounds an f32 position, whose last place is worth more of a pixel on a longer axis.
    fn tolerance(&self) -> f64 {
        let longest = self.x[2..].iter().copied().max().filter(|_| self.padding == GridPadding::Reflection);
        (4.0 * f64::from(f32::EPSILON) * longest.unwrap_or(0) as f64).max(1e-5)
    }
}
