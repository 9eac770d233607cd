//! Plans the transform along one axis: in one pass if it fits the chip, else in several.

use super::lengths::{bluestein_size, factors_up_to, passes};
use super::lines::{BatchAxis, Lines, Pass, Side, Symmetry, slices};
use super::parameters::Parameters;
use super::pointwise;
use super::tables::Bluestein;
use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure_fits, unsupported};
use crate::plan::{Buffer, PlanBuilder};

/// Slices larger than this gain nothing: they fill a GPU, or outgrow a CPU's cache.
pub fn slice_bytes(device: &DeviceInfo) -> usize {
    if device.is_cpu() { 4 << 20 } else { 64 << 20 }
}

/// `in_place` says that each line's target may overlap its source.
pub fn plan(plan: &mut PlanBuilder<'_>, parameters: &Parameters, lines: Lines, in_place: bool) -> Result<()> {
    let (lines, real) = (lines.ordered(), plan.problem.dtype().accumulator());
    let length = lines.length;
    let direct = factors_up_to(parameters.largest_prime(real), length).map(|_| length);
    for size in direct.into_iter().chain([bluestein_size(length)]) {
        let pass = Pass { lines: lines.clone(), size, twiddle_order: None };
        if parameters.takes_whole(plan.device, real, &pass) {
            return parameters.launch(plan, &pass);
        }
        if let Some(lengths) = passes(size, |length| parameters.takes_columns(plan.device, real, length)) {
            return plan_long(plan, parameters, &lines, lengths, in_place);
        }
    }
    Err(unsupported!("a length of {length} cannot be split into passes with these parameters"))
}

fn plan_long(
    plan: &mut PlanBuilder<'_>,
    parameters: &Parameters,
    lines: &Lines,
    lengths: Vec<usize>,
    in_place: bool,
) -> Result<()> {
    let (length, size, real) = (lines.length, lengths.iter().product(), plan.problem.dtype().accumulator());
    let reads_plainly = matches!(lines.symmetry, Symmetry::Plain | Symmetry::Unfold) && lines.source.holds(length);
    let gathers = size != length || !reads_plainly;
    // The target serves as the work space where it can.
    let borrows = size == length && lines.target.dtype == real && lines.target.holds(length) && (gathers || !in_place);
    let line_bytes = (usize::from(gathers) + usize::from(!borrows)) * 2 * size * real.size();
    let left = plan.scratch_left();
    ensure_fits!(
        line_bytes <= left,
        "a length of {length} needs {line_bytes} bytes of scratch, and scratch_limit leaves {left}"
    );

    let route = Route { parameters, lengths, size, gathers, borrows, bluestein: Bluestein::new(plan, length, size)? };
    let most = left.min(slice_bytes(plan.device)).checked_div(line_bytes).unwrap_or(usize::MAX);
    let sizes: Vec<_> = lines.batch.iter().map(|axis| axis.size).collect();
    slices(&sizes, most)?.iter().try_for_each(|ranges| plan.scope(|plan| route.plan(plan, &lines.slice(ranges))))
}

/// Where a long transform's lines are kept between its source and its target.
struct Route<'a> {
    parameters: &'a Parameters,
    lengths: Vec<usize>,
    size: usize,
    /// Whether the input is first written to scratch.
    gathers: bool,
    /// Whether the passes work in the target.
    borrows: bool,
    bluestein: Bluestein,
}

/// Lines in one place: a side, with each batch axis's size and stride.
#[derive(Clone)]
struct Place {
    side: Side,
    batch: Vec<(usize, usize)>,
}

impl Place {
    fn conjugated(&self, conjugated: bool) -> Self {
        Self { side: Side { conjugated, ..self.side }, batch: self.batch.clone() }
    }

    fn lines_to(&self, to: &Place, length: usize, symmetry: Symmetry, scale: f64) -> Lines {
        let axis = |(&(size, source), &(_, target))| BatchAxis { size, source, target, column: 0 };
        let batch = self.batch.iter().zip(&to.batch).map(axis).collect();
        Lines { source: self.side, target: to.side, batch, length, symmetry, scale }
    }
}

impl Route<'_> {
    fn plan(&self, plan: &mut PlanBuilder<'_>, lines: &Lines) -> Result<()> {
        let place = |side, stride: fn(&BatchAxis) -> usize| Place {
            side,
            batch: lines.batch.iter().map(|axis| (axis.size, stride(axis))).collect(),
        };
        let (source, target) = (place(lines.source, |axis| axis.source), place(lines.target, |axis| axis.target));
        let (length, Bluestein { chirp, filter }) = (lines.length, self.bluestein);
        let (before, after) = match lines.symmetry {
            Symmetry::Unfold => (Symmetry::Plain, Symmetry::Unfold),
            other => (other, Symmetry::Plain),
        };
        let mut spaces = self.work_spaces(plan, lines)?;
        let work = if self.borrows { target.conjugated(false) } else { spaces.remove(0) };
        let input = spaces.pop().unwrap_or(source.clone());
        if self.gathers {
            pointwise::launch(plan, self.parameters, source.lines_to(&input, length, before, 1.0), chirp)?;
        }
        if self.size != length {
            self.passes(plan, &input, &work, &work, 1.0)?;
            pointwise::launch(
                plan,
                self.parameters,
                work.conjugated(true).lines_to(&work, self.size, Symmetry::Plain, 1.0),
                filter,
            )?;
            self.passes(plan, &work, &input, &input, 1.0)?;
            pointwise::launch(
                plan,
                self.parameters,
                input.conjugated(true).lines_to(&target, length, after, lines.scale),
                chirp,
            )
        } else if after == Symmetry::Plain && lines.target.holds(length) {
            self.passes(plan, &input, &work, &target, lines.scale)
        } else {
            self.passes(plan, &input, &work, &work, 1.0)?;
            pointwise::launch(plan, self.parameters, work.lines_to(&target, length, after, lines.scale), Buffer::NONE)
        }
    }

    /// The scratch that this route needs. Lines that are side by side in the operands are so in scratch too.
    fn work_spaces(&self, plan: &mut PlanBuilder<'_>, lines: &Lines) -> Result<Vec<Place>> {
        let (dtype, points) = (plan.problem.dtype().accumulator(), self.size);
        let count = usize::from(self.gathers) + usize::from(!self.borrows);
        let elements = 2 * points * lines.count();
        let scratch = plan.scratch(dtype, &[count, elements])?.buffer;
        let (step, mut stride) = if lines.across() == [true; 2] { (2 * lines.count(), 2) } else { (2, 2 * points) };
        let mut batch = Vec::new();
        for axis in &lines.batch {
            batch.push((axis.size, stride));
            stride *= axis.size;
        }
        let (reals, imaginaries) = (points, points);
        let side = Side { buffer: scratch, dtype, aligned: true, step, part: 1, reals, imaginaries, conjugated: false };
        Ok((0..count).map(|index| Place { side: side.advanced(index * elements), batch: batch.clone() }).collect())
    }

    /// Decimation in time. The first pass leaves its lines in digit-reversed order, so later ones work in place.
    fn passes(
        &self,
        plan: &mut PlanBuilder<'_>,
        input: &Place,
        work: &Place,
        output: &Place,
        scale: f64,
    ) -> Result<()> {
        let mut done = 1;
        for (index, &length) in self.lengths.iter().enumerate() {
            let from = if index == 0 { input } else { work };
            let (to, scale) = if index + 1 == self.lengths.len() { (output, scale) } else { (work, 1.0) };
            let mut lines = from.lines_to(to, length, Symmetry::Plain, scale);
            let mut add_axis = |size, source, target, column| {
                lines.batch.push(BatchAxis {
                    size,
                    source: source * from.side.step,
                    target: target * to.side.step,
                    column,
                });
            };
            if index == 0 {
                let mut outer = length;
                for &digits in &self.lengths[1..] {
                    add_axis(digits, self.size / outer / digits, outer, 0);
                    outer *= digits;
                }
            } else {
                add_axis(done, 1, 1, 1);
                add_axis(self.size / done / length, done * length, done * length, 0);
            }
            lines.source = from.side.sampled(if index == 0 { self.size / length } else { done }, length);
            lines.target = to.side.sampled(done, length);
            done *= length;
            let pass = Pass { lines: lines.ordered(), size: length, twiddle_order: (index > 0).then_some(done) };
            self.parameters.launch(plan, &pass)?;
        }
        Ok(())
    }
}
