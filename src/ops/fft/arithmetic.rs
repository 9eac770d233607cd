//! The problem `complex`: elementwise arithmetic on complex tensors.

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::problem::{DTYPES, stored_shape};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fft::{BatchAxis, COMPLEX, Grid, LINES, Lines, POINTS, Roots, Side, Symmetry};
use crate::engines::map::{Formula, Split};
use crate::error::{Result, ensure};
use crate::plan::{
    Buffer, Declared, Domain, Fields, HostTensors, Kernel, Operand, Operation, Parts, PlanBuilder, Problem, Random,
    Reference, Settings, Signature, View, cl_source,
};
use crate::shape::{broadcast_shapes, unravel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComplexFunction {
    Multiply,
    MultiplyConjugate,
    Magnitude,
    Normalize,
    Add,
    Sub,
    /// Times `alpha` + i `beta`.
    Scale,
}

/// Shapes leave out the axis of real and imaginary parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComplexFields {
    pub a: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub b: Option<Vec<usize>>,
    #[serde(rename = "fn")]
    pub function: ComplexFunction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpha: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beta: Option<f64>,
}

impl Fields for ComplexFields {
    const OP: &'static str = "complex";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("a"), Declared::input("b").optional(), Declared::output("y")];
    const SCALARS: &'static [(&'static str, Domain)] = &[("alpha", Domain::Finite), ("beta", Domain::Finite)];
    const DTYPES: &'static [DType] = DTYPES;
    const HAS_BACKWARD: bool = false;
    type Operation = Arithmetic;

    fn validate(&mut self, _: &Settings) -> Result<Arithmetic> {
        use ComplexFunction::*;
        let takes_b = matches!(self.function, Multiply | MultiplyConjugate | Add | Sub);
        ensure!(self.b.is_some() == takes_b, "b is needed by the two products, add and sub, and taken by no other fn");
        if self.function == Scale {
            let factor = [*self.alpha.get_or_insert(1.0), *self.beta.get_or_insert(0.0)];
            ensure!(factor.iter().all(|part| part.is_finite()), "alpha and beta must be finite, not {factor:?}");
        } else {
            ensure!(self.alpha.or(self.beta).is_none(), "alpha and beta are only for fn scale");
        }
        let shape = broadcast_shapes(&self.a, self.b.as_deref().unwrap_or(&[]))?.to_vec();
        Ok(Arithmetic { fields: self.clone(), shape })
    }

    fn sample(random: &mut Random) -> Self {
        use ComplexFunction::*;
        let index = random.usize(..7);
        let a: Vec<_> = (0..random.usize(..4)).map(|_| random.usize(1..20)).collect();
        let b = (index < 4).then(|| a.iter().map(|&size| if random.bool() { size } else { 1 }).collect());
        let function = [Multiply, MultiplyConjugate, Add, Sub, Magnitude, Normalize, Scale][index];
        let (alpha, beta) = (function == Scale).then_some((0.5, -1.25)).unzip();
        Self { a, b, function, alpha, beta }
    }

    fn ragged(&self) -> Self {
        let shrink = |shape: &Vec<usize>| shape.iter().map(|&size| size.min(7)).collect();
        Self { a: shrink(&self.a), b: self.b.as_ref().map(shrink), ..*self }
    }
}

pub struct Arithmetic {
    fields: ComplexFields,
    shape: Vec<usize>,
}

impl Arithmetic {
    fn gives_complex(&self) -> bool {
        self.fields.function != ComplexFunction::Magnitude
    }
}

impl Operation for Arithmetic {
    type Parameters = Parts;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let input = |name, shape| Operand::input(name, settings.dtype, &stored_shape(shape, true));
        let y = Operand::output("y", settings.dtype, &stored_shape(&self.shape, self.gives_complex()))?;
        let mut operands = vec![input("a", &self.fields.a)?];
        operands.extend(self.fields.b.as_deref().map(|b| input("b", b)).transpose()?);
        operands.push(y.may_be(if self.gives_complex() { &["a", "b"] } else { &[] }));
        let given = [("alpha", self.fields.alpha), ("beta", self.fields.beta)].into_iter();
        let scalars = given.filter_map(|(name, value)| Some((name, value?.into()))).collect();
        Ok(Signature { scalars, ..Signature::new(operands.into_iter().map(Operand::any_strides)) })
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Parts {
        Parts {}
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Parts> {
        Vec::new()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, _: &Parts) -> Result<()> {
        // The two parts do not meet in a sum, so it is one of reals.
        let sum = |plan: &mut PlanBuilder<'_>, value| {
            let formula = Formula::reading(plan, value)?.store("y", &plan.operand("y")?, value, false);
            formula.map(plan, Split::default_for(plan.device))
        };
        let arithmetic = match self.fields.function {
            ComplexFunction::Add => return sum(plan, "a + b"),
            ComplexFunction::Sub => return sum(plan, "a - b"),
            ComplexFunction::Multiply => "MULTIPLY",
            ComplexFunction::MultiplyConjugate => "MULTIPLY_CONJUGATE",
            ComplexFunction::Magnitude => "MAGNITUDE",
            ComplexFunction::Normalize => "NORMALIZE",
            ComplexFunction::Scale => "SCALE",
        };
        let broadcast = |view: View| -> Result<Grid> {
            Ok(Grid::new(&View { spec: view.spec.broadcast_to(&stored_shape(&self.shape, true))?, ..view }, true))
        };
        let a = broadcast(plan.operand("a")?)?;
        let b = plan.optional("b").map_or(Ok(a.clone()), broadcast)?;
        let y = Grid::new(&plan.operand("y")?, self.gives_complex());
        let axis = |axis| BatchAxis {
            size: y.shape[axis],
            source: a.strides[axis],
            target: y.strides[axis],
            column: b.strides[axis],
        };
        let side = |grid: &Grid, step, reals| {
            let (part, imaginaries) = grid.part.map_or((0, 0), |part| (part, reals));
            let Grid { buffer, dtype, aligned, .. } = *grid;
            Side { buffer, dtype, aligned, step, part, reals, imaginaries, conjugated: false }
        };
        let lines = |source, target, length, batch| Lines {
            source: side(&a, source, length),
            target: side(&y, target, length),
            batch,
            length,
            symmetry: Symmetry::Plain,
            scale: 1.0,
        };
        let mut batch = lines(0, 0, 1, (0..self.shape.len()).map(axis).collect()).ordered().batch;
        let inner = if batch.is_empty() { BatchAxis::SINGLE } else { batch.remove(0) };
        let lines = lines(inner.source, inner.target, inner.size, batch);

        let (run, group_size) = if plan.device.is_cpu() { (1024, 1) } else { (1, plan.device.max_group_size.min(256)) };
        let runs = inner.size.div_ceil(run);
        let parts = [COMPLEX, LINES, POINTS, cl_source!("fft/arithmetic.cl")];
        let kernel = lines
            .point_kernel(Kernel::new("complex_arithmetic", y.dtype, &parts), 2, Roots::NONE, Buffer::NONE)
            .text("ARITHMETIC", arithmetic)
            .buffer(b.buffer)
            .size("b_step", inner.column)
            .size("b_part", b.part.unwrap_or(0))
            .size("run", run)
            .divisor("runs", runs);
        let kernel = match self.fields.function {
            ComplexFunction::Scale => kernel.arg(plan.scalar("alpha")?).arg(plan.scalar("beta")?),
            _ => kernel.real(1.0).real(0.0),
        };
        plan.launch(kernel, (lines.count() * runs).div_ceil(group_size), group_size)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let parts = 1 + usize::from(self.gives_complex());
        Reference::default().each("y", move |index| {
            let place = unravel(index / parts, &self.shape);
            let number = |name, shape: &[usize]| {
                let along = shape.iter().zip(&place[place.len() - shape.len()..]);
                let at = 2 * along.fold(0, |at, (size, place)| at * size + place % size);
                Complex64::new(inputs.get(name)[at], inputs.get(name)[at + 1])
            };
            let a = number("a", &self.fields.a);
            let b = self.fields.b.as_ref().map_or(Complex64::ONE, |shape| number("b", shape));
            let y = match self.fields.function {
                ComplexFunction::Multiply => a * b,
                ComplexFunction::MultiplyConjugate => a * b.conj(),
                ComplexFunction::Add => a + b,
                ComplexFunction::Sub => a - b,
                ComplexFunction::Scale => {
                    a * Complex64::new(self.fields.alpha.unwrap_or(1.0), self.fields.beta.unwrap_or(0.0))
                }
                ComplexFunction::Magnitude => a.norm().into(),
                ComplexFunction::Normalize if a == Complex64::ZERO => a,
                ComplexFunction::Normalize => a / a.norm(),
            };
            [y.re, y.im][index % parts]
        })
    }
}
