//! Resizes the spatial axes.

use serde::{Deserialize, Serialize};

use super::resample::{LEVELS, Resampling};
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

/// An entry of the table: a `uint`, or the bits of a `float`.
type Word = [u8; 4];

/// How [`Interpolate`](crate::Interpolate) finds a value between the input's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Interpolation {
    /// Output i is input ⌊i · in / out⌋.
    #[default]
    Nearest,
    /// Linear along each spatial axis, however many there are.
    Bilinear,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InterpolateFields {
    pub x: Vec<usize>,
    pub size: PerAxis,
    #[serde(default)]
    pub mode: Interpolation,
    #[serde(default)]
    pub align_corners: bool,
}

pub struct Interpolate {
    x: Vec<usize>,
    y: Vec<usize>,
    mode: Interpolation,
    align_corners: bool,
}

impl Fields for InterpolateFields {
    const OP: &'static str = "interpolate";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const USES_LAYOUT: bool = true;
    type Operation = Interpolate;

    fn validate(&mut self, _: &Settings) -> Result<Interpolate> {
        let Self { x, mode, align_corners, .. } = self.clone();
        ensure!((3..=2 + LEVELS).contains(&x.len()), "x must be [batch, channels] and 1 to 3 spatial axes, not {x:?}");
        ensure!(!x[2..].contains(&0), "x {x:?} has no element to interpolate from");
        ensure!(!align_corners || mode == Interpolation::Bilinear, "align_corners needs the mode bilinear");
        let y = [&x[..2], &self.size.resolve("size", x.len() - 2, 1)?].concat();
        Ok(Interpolate { x, y, mode, align_corners })
    }

    fn sample(random: &mut Random) -> Self {
        let (axes, bilinear) = (random.usize(1..=3), random.bool());
        let mut sizes = || (0..axes).map(|_| random.usize(1..12)).collect::<Vec<_>>();
        let (from, to) = (sizes(), sizes());
        let x = [vec![random.usize(1..3), [1, 3, 8, 12][random.usize(..4)]], from].concat();
        let mode = if bilinear { Interpolation::Bilinear } else { Interpolation::Nearest };
        Self { x, size: to[..].into(), mode, align_corners: bilinear && random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = [&[2, self.x[1].min(self.x[1] % 16 + 16)], &[5, 7, 11][..self.x.len() - 2]].concat();
        Self { x, size: 9.into(), ..*self }
    }
}

impl Interpolate {
    fn taps_per_output(&self) -> usize {
        if self.mode == Interpolation::Nearest { 1 } else { 2 }
    }

    /// Every output along `axis` with each of its inputs and that input's weight, from exact fractions.
    fn taps(&self, axis: usize) -> impl Iterator<Item = (u32, u32, f32)> {
        let (from, to) = (self.x[axis] as u64, self.y[axis] as u64);
        (0..to).flat_map(move |at| {
            let (numerator, denominator) = match (self.mode, self.align_corners) {
                (Interpolation::Nearest, _) => (at * from / to, 1),
                (_, true) => (at * (from - 1), (to - 1).max(1)),
                (_, false) => (((2 * at + 1) * from).saturating_sub(to), 2 * to),
            };
            let (low, weight) = (numerator / denominator, (numerator % denominator) as f64 / denominator as f64);
            let sides = [(low, 1.0 - weight), ((low + 1).min(from - 1), weight)];
            sides
                .map(|(input, weight)| (at as u32, input as u32, weight as f32))
                .into_iter()
                .take(self.taps_per_output())
        })
    }

    /// Writes each output's inputs and weights.
    fn write_taps(&self, axis: usize, pairs: &mut [Word]) {
        for (pair, (_, input, weight)) in pairs.as_chunks_mut().0.iter_mut().zip(self.taps(axis)) {
            *pair = [input.to_ne_bytes(), weight.to_ne_bytes()];
        }
    }

    /// Writes the outputs and weights that each input goes into. Input i's lie from `bounds[i]` to `bounds[i + 1]`.
    fn write_transposed_taps(&self, axis: usize, bounds: &mut [Word], pairs: &mut [Word]) {
        let count_up = |word: &mut Word| {
            let before = u32::from_ne_bytes(*word);
            *word = (before + 1).to_ne_bytes();
            before as usize
        };
        // A counting sort: each input's count becomes its start, and then moves on to its end as its pairs are placed.
        let ends = &mut bounds[1..];
        self.taps(axis).for_each(|(_, input, _)| _ = count_up(&mut ends[input as usize]));
        ends.iter_mut()
            .fold(0, |start: u32, end| start + u32::from_ne_bytes(std::mem::replace(end, start.to_ne_bytes())));
        for (output, input, weight) in self.taps(axis) {
            pairs.as_chunks_mut().0[count_up(&mut ends[input as usize])] = [output.to_ne_bytes(), weight.to_ne_bytes()];
        }
    }

    /// For the reference: the elements of x that make element `index` of y, with their weights.
    fn corners(&self, index: usize) -> Vec<(usize, f64)> {
        let place = unravel(index, &self.y);
        let mut corners = vec![(ravel(&place[..2], &self.y[..2]), 1.0)];
        for ((&at, &from), &to) in place.iter().zip(&self.x).zip(&self.y).skip(2) {
            let position = match (self.mode, self.align_corners) {
                (Interpolation::Nearest, _) => (at * from / to) as f64,
                (_, true) => at as f64 * (from - 1) as f64 / (to - 1).max(1) as f64,
                (_, false) => ((at as f64 + 0.5) * from as f64 / to as f64 - 0.5).clamp(0.0, (from - 1) as f64),
            };
            let sides = [(position.floor(), 1.0 - position.fract()), (position.ceil(), position.fract())];
            let split = |&(outer, weight): &(usize, f64)| {
                sides.map(|(side, share)| (outer * from + side as usize, weight * share))
            };
            corners = corners.iter().flat_map(split).filter(|&(_, weight)| weight > 0.0).collect();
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
        let (split, backward) = (split.begin(plan)?, plan.problem.settings().is_backward());
        let resampling = Resampling::new(plan, &(2..self.x.len()).collect::<Vec<_>>())?;
        let (mut words, [mut starts, mut pairs, mut ends]) = (0, [[0; LEVELS]; 3]);
        for (level, &axis) in resampling.axes.iter().enumerate() {
            starts[level] = words;
            pairs[level] = words + if backward { self.x[axis] + 1 } else { 0 };
            words = pairs[level] + 2 * self.taps_per_output() * self.y[axis];
            ends[level] = words;
        }
        let mut table = plan.blank_table(words * size_of::<Word>())?;
        for (level, &axis) in resampling.axes.iter().enumerate() {
            let own = &mut table.as_chunks_mut().0[starts[level]..ends[level]];
            match own.split_at_mut(pairs[level] - starts[level]) {
                (bounds, pairs) if backward => self.write_transposed_taps(axis, bounds, pairs),
                (_, pairs) => self.write_taps(axis, pairs),
            }
        }
        let terms =
            |axis: usize| self.taps_per_output() * if backward { self.y[axis].div_ceil(self.x[axis]) } else { 1 };
        let most_terms = (2..self.x.len()).map(terms).product();
        let kernel = resampling
            .kernel(cl_source!("indexing/table_taps.cl"), plan.keep_table(table), most_terms)
            .define("TAPS", if backward { 0 } else { self.taps_per_output() })
            .sizes("starts", &starts)
            .sizes("pairs", &pairs);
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
