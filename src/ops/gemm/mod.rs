//! Batched matrix products with a fused epilogue.

mod backward;
mod reference;

use serde::{Deserialize, Serialize};

use super::shared::Entry;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fused_activation::FusedActivation;
use crate::engines::matrix::{Axis, Contraction, Core, Epilogue, Factor, Index, Strided};
use crate::engines::units::ON_UNITS;
use crate::error::{Result, ensure, invalid};
use crate::ops::shared::fused::{fused_operands, sample_activation};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Scalar,
    Settings, Signature, View,
};
use crate::shape::{broadcast_shapes, element_count};

pub const OPERATIONS: &[Entry] = &[Entry::of::<GemmFields>()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GemmFields {
    pub a: Vec<usize>,
    pub b: Vec<usize>,
    #[serde(default)]
    pub trans_a: bool,
    #[serde(default)]
    pub trans_b: bool,
    #[serde(default = "one")]
    pub alpha: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beta: Option<f64>,
    #[serde(default)]
    pub bias: bool,
    #[serde(default)]
    pub residual: bool,
    #[serde(default)]
    pub activation: FusedActivation,
}

fn one() -> f64 {
    1.0
}

pub struct Gemm {
    fields: GemmFields,
    batch: Vec<usize>,
    rows: usize,
    columns: usize,
    depth: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case", deny_unknown_fields)]
pub enum Parameters {
    Parts,
    #[serde(untagged)]
    Product(Core),
}

/// A shape's leading axes, and the two sides of its matrix once transposed.
fn matrix<'a>(name: &str, shape: &'a [usize], transposed: bool) -> Result<(&'a [usize], [usize; 2])> {
    element_count(shape).map_err(|error| invalid!("{error} of {name}"))?;
    let (batch, &[rows, columns]) =
        shape.split_last_chunk().ok_or_else(|| invalid!("{name} {shape:?} must have at least 2 axes"))?;
    Ok((batch, if transposed { [columns, rows] } else { [rows, columns] }))
}

impl Fields for GemmFields {
    const OP: &'static str = "gemm";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("a"),
        Declared::input("b"),
        Declared::input("c").optional(),
        Declared::input("bias").optional(),
        Declared::input("residual").optional(),
        Declared::kept("before_activation"),
        Declared::output("y"),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &[("alpha", Domain::Finite), ("beta", Domain::Finite)];
    const DTYPES: &'static [DType] = &[DType::F32, DType::F16, DType::BF16, DType::F64];
    const MIXES_DTYPES: bool = true;
    const ALGORITHMS: &'static [&'static str] = &["tiled", "vector", "thin", "tiny", "registers", ON_UNITS];
    type Operation = Gemm;

    fn validate(&mut self, settings: &Settings) -> Result<Gemm> {
        for (name, &dtype) in &settings.dtypes {
            let (usual, mixes) = (settings.dtype, (dtype == DType::F64) != (settings.dtype == DType::F64));
            ensure!(!mixes, "{name} must be {usual}, not {dtype}: in a product, f64 mixes with no other dtype");
        }
        let (a_batch, [rows, depth]) = matrix("a", &self.a, self.trans_a)?;
        let (b_batch, [b_depth, columns]) = matrix("b", &self.b, self.trans_b)?;
        ensure!(
            depth == b_depth,
            "inner sizes differ: a {:?} gives {depth}, and b {:?} gives {b_depth}",
            self.a,
            self.b
        );
        let batch = broadcast_shapes(a_batch, b_batch).map_err(|error| invalid!("the batches of a and b: {error}"))?;
        for (name, value) in [("alpha", self.alpha), ("beta", self.beta.unwrap_or(0.0))] {
            ensure!(value.is_finite(), "{name} must be finite, not {value}");
        }
        Ok(Gemm { fields: self.clone(), batch: batch.to_vec(), rows, columns, depth })
    }

    fn sample(random: &mut Random) -> Self {
        let mut side = || match random.u8(..12) {
            0 => random.usize(..=1),
            1 | 2 => random.usize(1..=8),
            3..=5 => 4 * random.usize(1..40),
            _ => random.usize(2..150),
        };
        let (rows, columns, depth) = (side(), side(), side());
        let depth = if rows * columns < 2000 && random.bool() { 12 * depth } else { depth };
        let (trans_a, trans_b) = (random.bool(), random.bool());
        let batches: [(&[usize], &[usize]); 6] =
            [(&[], &[]), (&[], &[]), (&[3], &[3]), (&[2], &[]), (&[], &[2]), (&[2, 1], &[3])];
        let (a_batch, b_batch) = batches[random.usize(..batches.len())];
        Self {
            a: [a_batch, &if trans_a { [depth, rows] } else { [rows, depth] }].concat(),
            b: [b_batch, &if trans_b { [columns, depth] } else { [depth, columns] }].concat(),
            trans_a,
            trans_b,
            // Keeps the sums near 1, where activations neither saturate nor magnify rounding.
            alpha: -0.75 / (depth.max(1) as f64).sqrt(),
            beta: (random.u8(..3) == 0).then_some(0.5),
            bias: random.bool(),
            residual: random.u8(..3) == 0,
            activation: sample_activation(random),
        }
    }

    fn ragged(&self) -> Self {
        // Equal sizes stay equal, and a multiple of 4 stays one, so that the same kernels run.
        let side = |size: usize| if size <= 8 { size } else { (size % 128 + 36).min(size + 4) };
        let shrink = |shape: &[usize]| {
            let sizes = shape.iter().enumerate();
            sizes.map(|(axis, &size)| if axis + 2 < shape.len() { size.min(3) } else { side(size) }).collect()
        };
        Self { a: shrink(&self.a), b: shrink(&self.b), ..self.clone() }
    }
}

impl Gemm {
    fn result_shape(&self) -> Vec<usize> {
        [&self.batch[..], &[self.rows, self.columns]].concat()
    }

    /// An operand as [batch..., rows, columns], broadcast over the whole batch and with its transpose applied.
    fn matrices(&self, view: View, transposed: bool) -> Result<Strided> {
        let sides = &view.spec.shape()[view.spec.shape().len() - 2..];
        let span = view.spec.span();
        let mut matrices =
            Strided::from(View { spec: view.spec.broadcast_to(&[&self.batch, sides].concat())?, ..view });
        matrices.span = span;
        Ok(if transposed { self.transpose(matrices) } else { matrices })
    }

    fn transpose(&self, matrices: Strided) -> Strided {
        matrices.swapped(self.batch.len(), self.batch.len() + 1)
    }

    /// The product of `a` and `b`, summed over each batch axis along which the result does not move.
    fn product(&self, a: Factor, b: Factor, epilogue: Epilogue) -> Contraction {
        let (left, right, y) = (&a.tensor, &b.tensor, epilogue.y());
        let (row, column) = (self.batch.len(), self.batch.len() + 1);
        let along = |size, a, b, results| Axis { size, a, b, results, ..Axis::default() };
        let mut axes = vec![
            (Index::Rows, along(y.shape[row], left.strides[row], 0, epilogue.strides(row))),
            (Index::Columns, along(y.shape[column], 0, right.strides[column], epilogue.strides(column))),
            (Index::Depth, along(left.shape[column], left.strides[column], right.strides[row], Default::default())),
        ];
        for (axis, &size) in self.batch.iter().enumerate().rev() {
            let index = if y.strides[axis] == 0 { Index::Depth } else { Index::Batch };
            axes.push((index, along(size, left.strides[axis], right.strides[axis], epilogue.strides(axis))));
        }
        Contraction::new(a, b, epilogue, axes)
    }

    /// The one product that `problem` is, if it is not made of parts.
    fn contraction(&self, problem: &Problem) -> Result<Contraction> {
        if problem.settings().is_backward() {
            return Ok(self.gradient_contraction(problem)?.with_precision(problem.settings().precision));
        }
        let a = Factor::new(self.matrices(problem.view("a")?, self.fields.trans_a)?);
        let b = Factor::new(self.matrices(problem.view("b")?, self.fields.trans_b)?);
        let b = Factor { is_packed_once: problem.settings().packed, ..b };
        let epilogue = Epilogue::fused(problem, self.batch.len() + 1, self.fields.activation)?;
        Ok(self.product(a, b, epilogue).with_precision(problem.settings().precision))
    }
}

impl Operation for Gemm {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let GemmFields { a, b, alpha, beta, bias, residual, activation, .. } = &self.fields;
        let input = |name, shape: &[usize]| Operand::input(name, settings.dtype, shape).map(Operand::any_strides);
        let mut signature =
            Signature::new([input("a", a)?, input("b", b)?.weights()]).scalar("alpha", Scalar::Real(*alpha));
        if let Some(beta) = *beta {
            signature.operands.push(input("c", &self.result_shape())?);
            signature = signature.scalar("beta", Scalar::Real(beta));
        }
        let y = Operand::output("y", settings.dtype, &self.result_shape())?.any_strides();
        signature.operands.extend(fused_operands(y, bias.then_some(self.columns), *residual, *activation)?);
        Ok(signature)
    }

    fn flops(&self, problem: &Problem) -> f64 {
        let products = ["da", "db"].iter().filter(|name| problem.operand(name).is_some()).count().max(1);
        2.0 * products as f64 * self.result_shape().iter().product::<usize>() as f64 * self.depth as f64
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        self.space(problem, device).into_iter().next().unwrap_or(Parameters::Parts)
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        let Ok(contraction) = self.contraction(problem) else { return Vec::new() };
        Core::space(&contraction, device, problem.settings()).into_iter().map(Parameters::Product).collect()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        match parameters {
            Parameters::Product(core) => core.plan(plan, &self.contraction(plan.problem)?),
            Parameters::Parts => self.plan_gradients(plan),
        }
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reference(self, problem, inputs)
    }
}
