//! Resizes the spatial axes.

use serde::{Deserialize, Serialize};

use super::resample::{LEVELS, Resampling};
use super::resize_rows::ResizeRows;
use super::taps::{AxisResize, Interpolation, NearestRounding, ResizeCoordinates, Word};
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure, ensure_fits};
use crate::ops::shared::PerAxis;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
    cl_source,
};
use crate::shape::{ravel, unravel};

/// Keeps every place in the table of taps within 32 bits.
const LONGEST_AXIS: usize = 1 << 26;
/// PyTorch's and ONNX's.
const USUAL_CUBIC_COEFFICIENT: f64 = -0.75;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InterpolateFields {
    pub x: Vec<usize>,
    pub size: PerAxis,
    #[serde(default)]
    pub mode: Interpolation,
    #[serde(default)]
    pub align_corners: bool,
    /// For each spatial axis, the factor that places the outputs, where that is not the ratio of the sizes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coordinates: Option<ResizeCoordinates>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounding: Option<NearestRounding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cubic_coefficient: Option<f64>,
}

pub struct Interpolate {
    x: Vec<usize>,
    y: Vec<usize>,
    axes: Vec<AxisResize>,
}

impl InterpolateFields {
    /// The rule that `coordinates` and `align_corners` name between them. It is rewritten in one spelling.
    fn resolve_coordinates(&mut self) -> Result<ResizeCoordinates> {
        use ResizeCoordinates::*;
        let is_nearest = self.mode == Interpolation::Nearest;
        ensure!(!self.align_corners || !is_nearest, "align_corners needs the mode bilinear or bicubic");
        let agree = !self.align_corners || self.coordinates.is_none_or(|rule| rule == AlignCorners);
        ensure!(agree, "align_corners and coordinates name different rules");
        self.align_corners |= !is_nearest && self.coordinates == Some(AlignCorners);
        let implied = if self.align_corners {
            AlignCorners
        } else if is_nearest {
            Asymmetric
        } else {
            HalfPixel
        };
        self.coordinates.take_if(|rule| *rule == implied);
        Ok(self.coordinates.unwrap_or(implied))
    }
}

impl Fields for InterpolateFields {
    const OP: &'static str = "interpolate";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const USES_LAYOUT: bool = true;
    type Operation = Interpolate;

    fn validate(&mut self, _: &Settings) -> Result<Interpolate> {
        let (x, mode, coordinates) = (self.x.clone(), self.mode, self.resolve_coordinates()?);
        ensure!((3..=2 + LEVELS).contains(&x.len()), "x must be [batch, channels] and 1 to 3 spatial axes, not {x:?}");
        ensure!(!x[2..].contains(&0), "x {x:?} has no element to interpolate from");
        let y = [&x[..2], &self.size.resolve("size", x.len() - 2, 1)?].concat();
        if let Some(scale) = &self.scale {
            let suits = scale.len() == x.len() - 2 && scale.iter().all(|factor| (1e-12..=1e12).contains(factor));
            ensure!(
                suits,
                "scale must hold a number from 1e-12 to 1e12 for each spatial axis of x {x:?}, not {scale:?}"
            );
        }
        // An option that the mode does not use is no part of the problem.
        self.rounding.take_if(|rounding| mode != Interpolation::Nearest || *rounding == NearestRounding::Floor);
        self.cubic_coefficient.take_if(|a| mode != Interpolation::Bicubic || *a == USUAL_CUBIC_COEFFICIENT);
        let (rounding, a) =
            (self.rounding.unwrap_or_default(), self.cubic_coefficient.unwrap_or(USUAL_CUBIC_COEFFICIENT));
        ensure!(a.is_finite(), "cubic_coefficient must be finite, not {a}");
        ensure!(
            rounding != NearestRounding::Pytorch
                || matches!(coordinates, ResizeCoordinates::Asymmetric | ResizeCoordinates::HalfPixel),
            "the rounding pytorch needs the coordinates asymmetric or half_pixel"
        );
        let resize = |axis: usize| {
            let scale = self.scale.as_ref().map(|scale| scale[axis - 2]);
            AxisResize { from: x[axis], to: y[axis], scale, mode, coordinates, rounding, cubic_coefficient: a }
        };
        Ok(Interpolate { axes: (2..x.len()).map(resize).collect(), x, y })
    }

    fn sample(random: &mut Random) -> Self {
        use {NearestRounding::*, ResizeCoordinates::*};
        let axes = [1, 2, 2, 2, 3][random.usize(..5)];
        let mut sizes = || (0..axes).map(|_| random.usize(1..12)).collect::<Vec<_>>();
        let (from, to) = (sizes(), sizes());
        let rules = [HalfPixel, PytorchHalfPixel, HalfPixelSymmetric, Asymmetric, AlignCorners];
        Self {
            x: [vec![random.usize(1..3), [1, 3, 8, 12][random.usize(..4)]], from].concat(),
            size: to[..].into(),
            mode: Interpolation::ALL[random.usize(..3)],
            align_corners: false,
            scale: (random.u8(..4) == 0).then(|| (0..axes).map(|_| 0.5 + 2.0 * random.f64()).collect()),
            coordinates: rules.get(random.usize(..8)).copied(),
            rounding: random.choice([Floor, Ceil, RoundPreferFloor, RoundPreferCeil, Pytorch]),
            cubic_coefficient: random.bool().then_some(-0.5),
        }
    }

    fn ragged(&self) -> Self {
        let x = [&[2, self.x[1].min(self.x[1] % 16 + 16)], &[5, 7, 11][..self.x.len() - 2]].concat();
        Self { x, size: 9.into(), ..self.clone() }
    }
}

/// For the reference: the inputs of output `at` along one axis, with their weights.
fn sides(axis: &AxisResize, at: f64) -> Vec<(f64, f64)> {
    let (from, to, a) = (axis.from as f64, axis.to as f64, axis.cubic_coefficient);
    let shrunk = |length: f64| axis.scale.map_or(length * from / to, |scale| length / scale);
    let position = match axis.coordinates {
        ResizeCoordinates::AlignCorners => at * (from - 1.0) / (to - 1.0).max(1.0),
        ResizeCoordinates::Asymmetric => shrunk(at),
        ResizeCoordinates::PytorchHalfPixel if to == 1.0 => 0.0,
        ResizeCoordinates::HalfPixelSymmetric => (from - 1.0) / 2.0 + shrunk(at + 0.5 - to / 2.0),
        ResizeCoordinates::HalfPixel | ResizeCoordinates::PytorchHalfPixel => shrunk(at + 0.5) - 0.5,
    };
    let (low, fraction) = (position.floor(), position - position.floor());
    let cubic = |d: f64| match d <= 1.0 {
        true => (a + 2.0) * d.powi(3) - (a + 3.0) * d.powi(2) + 1.0,
        false => a * (d.powi(3) - 5.0 * d.powi(2) + 8.0 * d - 4.0),
    };
    let goes_up = match (axis.mode, axis.rounding) {
        (Interpolation::Bilinear, _) => return vec![(low, 1.0 - fraction), (low + 1.0, fraction)],
        (Interpolation::Bicubic, _) => {
            return [-1.0, 0.0, 1.0, 2.0].map(|step: f64| (low + step, cubic((step - fraction).abs()))).into();
        }
        (_, NearestRounding::Pytorch) => {
            let centre = if axis.coordinates == ResizeCoordinates::Asymmetric { at } else { at + 0.5 };
            return vec![(f64::from(centre as f32 * shrunk(1.0) as f32).floor(), 1.0)];
        }
        (_, NearestRounding::Floor) => false,
        (_, NearestRounding::Ceil) => fraction > 0.0,
        (_, NearestRounding::RoundPreferFloor) => fraction > 0.5,
        (_, NearestRounding::RoundPreferCeil) => fraction >= 0.5,
    };
    vec![(low + f64::from(goes_up), 1.0)]
}

impl Interpolate {
    /// For the reference: the elements of x that make element `index` of y, with their weights.
    fn corners(&self, index: usize) -> Vec<(usize, f64)> {
        let place = unravel(index, &self.y);
        let mut corners = vec![(ravel(&place[..2], &self.y[..2]), 1.0)];
        for (&at, axis) in place[2..].iter().zip(&self.axes) {
            let sides = sides(axis, at as f64);
            let split = |&(outer, weight): &(usize, f64)| {
                let element = move |side: f64| outer * axis.from + (side as usize).min(axis.from - 1);
                sides.iter().map(move |&(side, share)| (element(side), weight * share))
            };
            corners = corners.iter().flat_map(split).filter(|&(_, weight)| weight != 0.0).collect();
        }
        corners
    }
}

impl Operation for Interpolate {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let operands = [Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.y)?];
        Ok(Signature::new(operands.map(|operand| operand.layout(settings.layout).any_strides())))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let longest = self.x[2..].iter().chain(&self.y[2..]).fold(0, |longest, &size| size.max(longest));
        ensure_fits!(longest <= LONGEST_AXIS, "too large: a spatial axis of {longest} is over {LONGEST_AXIS}");
        let (split, backward, taps) =
            (split.begin(plan)?, plan.problem.settings().is_backward(), self.axes[0].mode.taps());
        let (mut words, [mut starts, mut pairs, mut ends]) = (0, [[0; LEVELS]; 3]);
        for (number, axis) in self.axes.iter().enumerate() {
            starts[number] = words;
            pairs[number] = words + if backward { axis.from + 1 } else { 0 };
            words = pairs[number] + 2 * taps * axis.to;
            ends[number] = words;
        }
        let (mut table, mut most_terms) = (plan.blank_table(words * size_of::<Word>())?, 1usize);
        for (number, axis) in self.axes.iter().enumerate() {
            let own = &mut table.as_chunks_mut().0[starts[number]..ends[number]];
            match own.split_at_mut(pairs[number] - starts[number]) {
                (bounds, pairs) if backward => {
                    most_terms = most_terms.saturating_mul(axis.write_transposed_taps(bounds, pairs));
                }
                (_, pairs) => axis.write_taps(pairs),
            }
        }
        let table = plan.keep_table(table);
        if let Some(rows) = ResizeRows::new(plan, split, taps) {
            return rows.launch(plan, split, table, &pairs[..2]);
        }
        let resampling = Resampling::new(plan, &(2..self.x.len()).collect::<Vec<_>>())?;
        let kernel = resampling
            .kernel(cl_source!("indexing/table_taps.cl"), table, most_terms)
            .define("TAPS", if backward { 0 } else { taps })
            .sizes("starts", &resampling.by_level(0, |axis| starts[axis - 2]))
            .sizes("pairs", &resampling.by_level(0, |axis| pairs[axis - 2]));
        resampling.launch(plan, split, kernel)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, mut dx) = (inputs.get("x"), vec![0.0; inputs.get("x").len()]);
        for (index, dy) in inputs.get("dy").iter().enumerate() {
            self.corners(index).into_iter().for_each(|(at, weight)| dx[at] += weight * dy);
        }
        let y = move |index| self.corners(index).into_iter().map(|(at, weight)| weight * x[at]).sum();
        Reference::default().each("y", y).all("dx", dx)
    }
}
