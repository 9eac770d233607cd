//! The problem `fft`.

use serde::{Deserialize, Serialize};

use super::backward;
use super::reference::Array;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fft::{Grid, Kind, Parameters, Transform};
use crate::error::{Result, ensure};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature,
};
use crate::shape::{element_count, resolve_axis};

pub const DTYPES: &[DType] = &[DType::F32, DType::F16, DType::BF16, DType::F64];

/// Which direction of a transform is divided by its number of points, n. The names are NumPy's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FftNorm {
    /// The inverse is divided by n.
    #[default]
    Backward,
    /// Both directions are divided by √n.
    Ortho,
    /// The forward transform is divided by n.
    Forward,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FftFields {
    /// The shape of the signal: for `c2r`, that of the result.
    pub x: Vec<usize>,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default = "last_axis")]
    pub axes: Vec<i64>,
    #[serde(default)]
    pub inverse: bool,
    #[serde(default)]
    pub norm: FftNorm,
    /// The length to which each of `axes` is padded with zeros.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lengths: Option<Vec<usize>>,
    /// Whether `y` may be `x`, which costs a long transform some scratch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// Whether `c2r` may work in `x` instead of scratch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrite: bool,
}

fn last_axis() -> Vec<i64> {
    vec![-1]
}

impl Fields for FftFields {
    const OP: &'static str = "fft";
    const OPERANDS: &'static [Declared] =
        &[Declared { has_gradient: true, ..Declared::updated("x") }, Declared::output("y")];
    const DTYPES: &'static [DType] = DTYPES;
    type Operation = Fft;

    fn validate(&mut self, settings: &Settings) -> Result<Fft> {
        let (x, kind, rank) = (&self.x, self.kind, self.x.len());
        let axes = self.axes.iter().map(|&axis| resolve_axis("axes", axis, rank)).collect::<Result<Vec<_>>>()?;
        ensure!(!axes.is_empty(), "axes is empty: name at least one axis to transform");
        for (index, &axis) in axes.iter().enumerate() {
            ensure!(!axes[..index].contains(&axis), "axes {:?} name axis {axis} twice", self.axes);
            ensure!(x[axis] > 0, "x {x:?} has length zero along axis {axis}, and a transform needs at least 1");
        }
        let sizes: Vec<_> = axes.iter().map(|&axis| x[axis]).collect();
        self.lengths.take_if(|lengths| *lengths == sizes);
        let lengths = self.lengths.as_ref().unwrap_or(&sizes);
        ensure!(
            lengths.len() == axes.len(),
            "lengths {lengths:?} must have one entry for each of axes {:?}",
            self.axes
        );
        let pads = lengths.iter().zip(&sizes).all(|(length, size)| length >= size);
        ensure!(pads, "lengths {lengths:?} must be at least the input's, {sizes:?}");
        ensure!(self.lengths.is_none() || kind != Kind::C2r, "lengths: a c2r transform cannot be padded");
        ensure!(!self.inverse || kind == Kind::C2c, "inverse is for c2c only: r2c is forward, and c2r is its inverse");
        ensure!(!self.in_place || (kind == Kind::C2c && self.lengths.is_none()), "in_place is for c2c without padding");
        ensure!(!self.overwrite || kind == Kind::C2r, "overwrite is for c2r only");
        self.overwrite &= axes.len() > 1 && settings.dtype == settings.dtype.accumulator() && !settings.is_backward();
        self.in_place &= !settings.is_backward();

        let mut spectrum = x.clone();
        axes.iter().zip(lengths).for_each(|(&axis, &length)| spectrum[axis] = length);
        element_count(&spectrum)?;
        let halved = axes[axes.len() - 1];
        if kind != Kind::C2c {
            spectrum[halved] = spectrum[halved] / 2 + 1;
        }
        let (inverse, points) = (self.inverse || kind == Kind::C2r, lengths.iter().product::<usize>() as f64);
        let scale = match (self.norm, inverse) {
            (FftNorm::Ortho, _) => points.sqrt().recip(),
            (FftNorm::Backward, true) | (FftNorm::Forward, false) => points.recip(),
            _ => 1.0,
        };
        let (input, output) = if kind == Kind::C2r { (spectrum, x.clone()) } else { (x.clone(), spectrum) };
        self.axes = axes.iter().map(|&axis| axis as i64 - rank as i64).collect();
        let (axes, in_place) = (axes.into_iter().zip(lengths.iter().copied()).collect(), self.in_place);
        Ok(Fft {
            transform: Transform { kind, axes, inverse, scale, in_place, overwrite: self.overwrite },
            input,
            output,
        })
    }

    fn sample(random: &mut Random) -> Self {
        let rank = random.usize(1..=3);
        let mut axes: Vec<_> = (0..rank as i64).collect();
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=2));
        let mut x: Vec<_> = (0..rank).map(|_| random.usize(1..=12)).collect();
        x[axes[0] as usize] = random.usize(1..=300);
        // On a CPU, rows whose length is a power of two have a kernel of their own, and one long row takes several.
        match random.u8(..6) {
            0 => (x, axes) = (vec![random.usize(1..=5), 256 << random.usize(..3)], vec![1]),
            1 => (x, axes) = (vec![2 * random.usize(1024..1100) + 1], vec![0]),
            _ => {}
        }
        let kind = [Kind::C2c, Kind::R2c, Kind::C2r][random.usize(..3)];
        let pads = kind != Kind::C2r && random.u8(..4) == 0;
        Self {
            lengths: pads.then(|| axes.iter().map(|&axis| x[axis as usize] + random.usize(..9)).collect()),
            inverse: kind == Kind::C2c && random.bool(),
            norm: [FftNorm::Backward, FftNorm::Ortho, FftNorm::Forward][random.usize(..3)],
            in_place: kind == Kind::C2c && !pads && random.bool(),
            overwrite: kind == Kind::C2r && random.bool(),
            x,
            kind,
            axes,
        }
    }

    /// Each length has its own kernel, so it is changed only if it is too long to check.
    fn ragged(&self) -> Self {
        let rank = self.x.len() as i64;
        let longest = [4096, 96, 24][(self.axes.len() - 1).min(2)];
        let size = |(axis, &size): (i64, &usize)| match self.axes.contains(&(axis - rank)) {
            true if size <= longest => size,
            true => longest / 8 * 7,
            false => size.min(if axis < 2 { 11 } else { 3 }),
        };
        Self { x: (0..).zip(&self.x).map(size).collect(), lengths: None, ..self.clone() }
    }
}

pub struct Fft {
    transform: Transform,
    /// Shapes without the axis of real and imaginary parts.
    input: Vec<usize>,
    output: Vec<usize>,
}

impl Fft {
    fn takes_complex(&self) -> bool {
        self.transform.kind != Kind::R2c
    }

    fn gives_complex(&self) -> bool {
        self.transform.kind != Kind::C2r
    }

    fn reference_gradient(&self, dy: &[f64]) -> Vec<f64> {
        let Transform { kind, ref axes, inverse, scale, .. } = self.transform;
        let (last, length) = axes[axes.len() - 1];
        let dy = Array::new(&self.output, dy, self.gives_complex());
        let mut dx = axes.iter().fold(dy, |dy, &(axis, length)| {
            dy.transformed(axis, length, !inverse).map_lines(axis, self.input[axis], |line| line)
        });
        if kind == Kind::C2r {
            dx = dx.map_lines(last, self.input[last], |mut line| {
                line[1..length.div_ceil(2)].iter_mut().for_each(|mirrored| *mirrored *= 2.0);
                line
            });
        }
        dx.numbers(self.takes_complex(), scale)
    }
}

/// The shape of the real tensor that holds real or `complex` numbers of `shape`.
pub fn stored_shape(shape: &[usize], complex: bool) -> Vec<usize> {
    shape.iter().copied().chain(complex.then_some(2)).collect()
}

impl Operation for Fft {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let role = if self.transform.overwrite { Role::Updated } else { Role::Input };
        let x = Operand::new(role, "x", settings.dtype, &stored_shape(&self.input, self.takes_complex()))?;
        let y = Operand::output("y", settings.dtype, &stored_shape(&self.output, self.gives_complex()))?;
        Ok(Signature::new([
            x.any_strides(),
            y.any_strides().may_be(if self.transform.in_place { &["x"] } else { &[] }),
        ]))
    }

    /// The customary count: 5 n log2 n, and half of that for real data.
    fn flops(&self, _: &Problem) -> f64 {
        let Transform { kind, axes, .. } = &self.transform;
        let length = |(axis, &size): (usize, &usize)| axes.iter().find(|a| a.0 == axis).map_or(size, |a| a.1) as f64;
        let points: f64 = self.output.iter().enumerate().map(length).product();
        let levels: f64 = axes.iter().map(|&(_, length)| (length as f64).log2()).sum();
        points * levels * if *kind == Kind::C2c { 5.0 } else { 2.5 }
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        Parameters::untuned(device, problem.dtype().accumulator())
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        Parameters::space(device, problem.dtype().accumulator())
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        parameters.adopt(plan)?;
        if plan.problem.settings().is_backward() {
            return backward::plan(plan, parameters, &self.transform);
        }
        let x = Grid::new(&plan.operand("x")?, self.takes_complex());
        let y = Grid::new(&plan.operand("y")?, self.gives_complex());
        self.transform.plan(plan, parameters, &x, &y)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        if problem.settings().is_backward() {
            return Reference::default().all("dx", self.reference_gradient(inputs.get("dy")));
        }
        let Transform { kind, ref axes, inverse, scale, .. } = self.transform;
        let (last, length) = axes[axes.len() - 1];
        let x = Array::new(&self.input, inputs.get("x"), self.takes_complex());
        let leading = axes[..axes.len() - 1].iter().fold(x, |x, &(axis, length)| x.transformed(axis, length, inverse));
        let whole = leading.map_lines(last, length, |mut line| {
            if kind == Kind::C2r {
                line.extend((1..length.div_ceil(2)).rev().map(|k| line[k].conj()).collect::<Vec<_>>());
            }
            line
        });
        let y = whole.transformed(last, length, inverse).map_lines(last, self.output[last], |line| line);
        // An input that is overwritten ends up transformed along all axes but the last.
        Reference::default().all("y", y.numbers(self.gives_complex(), scale)).all("x", leading.numbers(true, 1.0))
    }

    fn tolerance(&self) -> f64 {
        3e-6
    }
}
