//! The product of activations and quantised weights, with a fused epilogue.

use serde::{Deserialize, Serialize};

use super::scheme::{CODES, Scheme, ZERO_POINTS, usual_block};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fused_activation::FusedActivation;
use crate::engines::matrix::{Axis, Contraction, Core, Epilogue, Factor, Index, PANEL_ROWS, Quantized, Strided};
use crate::engines::units::ON_UNITS;
use crate::error::{Result, ensure, unsupported};
use crate::ops::shared::fused::{FusedReference, fused_operands, sample_activation};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature, View,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuantizedGemmFields {
    pub a: Vec<usize>,
    pub w: [usize; 2],
    pub bits: usize,
    #[serde(default = "usual_block")]
    pub block: usize,
    #[serde(default)]
    pub zero_points: bool,
    #[serde(default)]
    pub bias: bool,
    #[serde(default)]
    pub residual: bool,
    #[serde(default)]
    pub activation: FusedActivation,
}

pub struct QuantizedGemm {
    fields: QuantizedGemmFields,
    scheme: Scheme,
}

impl Fields for QuantizedGemmFields {
    const OP: &'static str = "quantized_gemm";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("a"),
        CODES,
        Declared::input("scales"),
        ZERO_POINTS,
        Declared::input("bias").optional(),
        Declared::input("residual").optional(),
        Declared::output("y"),
    ];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    const ALGORITHMS: &'static [&'static str] = &["tiled", "vector", "thin", "registers", ON_UNITS];
    type Operation = QuantizedGemm;

    fn validate(&mut self, _: &Settings) -> Result<QuantizedGemm> {
        let (a, scheme) = (&self.a, Scheme::new(self.w, self.bits, self.block, self.zero_points)?);
        ensure!(a.len() >= 2, "a {a:?} must have at least 2 axes");
        ensure!(a.ends_with(&[scheme.depth]), "inner sizes differ: a {a:?} and w {:?} must end alike", self.w);
        Ok(QuantizedGemm { fields: self.clone(), scheme })
    }

    fn sample(random: &mut Random) -> Self {
        let Scheme { rows, depth, bits, block, zero_points } = Scheme::sample(random);
        let leading: [&[usize]; 6] = [&[1], &[1], &[random.usize(..=8)], &[random.usize(9..90)], &[3, 7], &[2, 1]];
        let a = [leading[random.usize(..leading.len())], &[depth]].concat();
        let (bias, residual, activation) = (random.bool(), random.u8(..3) == 0, sample_activation(random));
        Self { a, w: [rows, depth], bits, block, zero_points, bias, residual, activation }
    }

    fn ragged(&self) -> Self {
        let (w, row_axis) = (Scheme::ragged(self.w), self.a.len() - 2);
        let rows = self.a[row_axis];
        let a = self.a[..row_axis].iter().map(|&size| size.min(3)).chain([rows.min(rows % 128 + 36), w[1]]);
        Self { a: a.collect(), w, ..self.clone() }
    }
}

impl QuantizedGemm {
    fn result_shape(&self) -> Vec<usize> {
        [&self.fields.a[..self.fields.a.len() - 1], &[self.scheme.rows]].concat()
    }

    fn contraction(&self, problem: &Problem, (codes, meaning): (View, Quantized)) -> Result<Contraction> {
        let (a, last) = (Strided::from(problem.view("a")?), self.fields.a.len() - 1);
        let epilogue = Epilogue::fused(problem, last, self.fields.activation)?;
        let along = |size, a, b, results| Axis { size, a, b, results, ..Axis::default() };
        let mut axes = vec![
            (Index::Columns, along(self.scheme.rows, 0, 1, epilogue.strides(last))),
            (Index::Depth, along(self.scheme.depth, a.strides[last], PANEL_ROWS as isize, Default::default())),
        ];
        let rows = |axis: usize| (Index::Rows, along(a.shape[axis], a.strides[axis], 0, epilogue.strides(axis)));
        axes.extend((0..last).rev().map(rows));
        Ok(Contraction::new(Factor::new(a), Factor::of_codes(codes, meaning), epilogue, axes))
    }
}

impl Operation for QuantizedGemm {
    /// There is none where the algorithm that was asked for does not apply.
    type Parameters = Option<Core>;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let QuantizedGemmFields { a, bias, residual, .. } = &self.fields;
        let mut operands = vec![Operand::input("a", settings.dtype, a)?.any_strides()];
        operands.extend(self.scheme.operands(Role::Input, DType::F16)?);
        let y = Operand::output("y", settings.dtype, &self.result_shape())?.any_strides();
        // Nothing is kept, whatever the activation, since there is no backward pass.
        operands.extend(fused_operands(y, bias.then_some(self.scheme.rows), *residual, FusedActivation::NONE)?);
        Ok(Signature::new(operands))
    }

    fn flops(&self, _: &Problem) -> f64 {
        2.0 * self.result_shape().iter().product::<usize>() as f64 * self.scheme.depth as f64
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Option<Core> {
        self.space(problem, device).into_iter().next().flatten()
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Option<Core>> {
        let weights = self.scheme.views(|name| problem.view(name));
        let Ok(contraction) = weights.and_then(|weights| self.contraction(problem, weights)) else { return Vec::new() };
        Core::space(&contraction, device, problem.settings()).into_iter().map(Some).collect()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, core: &Option<Core>) -> Result<()> {
        let algorithm = plan.problem.settings().algorithm.as_deref().unwrap_or("none");
        let core = core.as_ref().ok_or_else(|| unsupported!("algorithm {algorithm} does not apply to this product"))?;
        let weights = self.scheme.aligned_views(plan)?;
        core.plan(plan, &self.contraction(plan.problem, weights)?)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (Scheme { rows, depth, .. }, a, weight) = (self.scheme, inputs.get("a"), self.scheme.weights(inputs));
        let sum = move |index: usize| (0..depth).map(|k| a[index / rows * depth + k] * weight(index % rows, k)).sum();
        FusedReference { inputs, activation: self.fields.activation, beta: 0.0, bias_step: 1 }.forward(sum)
    }
}
