//! Rows of quantised weights as floats: those that indices pick, or all of them.

use serde::{Deserialize, Serialize};

use super::scheme::{CODES, Items, SCALES, Scheme, ZERO_POINTS, usual_block};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::matrix::QUANTIZED_SOURCE;
use crate::error::Result;
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role,
    Settings, Signature, Values, cl_source,
};

/// The results of one work-item, as in the kernel.
const RUN: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuantizedEmbeddingFields {
    pub w: [usize; 2],
    pub bits: usize,
    #[serde(default = "usual_block")]
    pub block: usize,
    #[serde(default)]
    pub zero_points: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indices: Option<Vec<usize>>,
}

pub struct QuantizedEmbedding {
    scheme: Scheme,
    indices: Option<Vec<usize>>,
}

impl Fields for QuantizedEmbeddingFields {
    const OP: &'static str = "quantized_embedding";
    const OPERANDS: &'static [Declared] =
        &[CODES, SCALES, ZERO_POINTS, Declared::input("indices").index().optional(), Declared::output("y")];
    const HAS_BACKWARD: bool = false;
    type Operation = QuantizedEmbedding;

    fn validate(&mut self, _: &Settings) -> Result<QuantizedEmbedding> {
        let scheme = Scheme::new(self.w, self.bits, self.block, self.zero_points)?;
        Ok(QuantizedEmbedding { scheme, indices: self.indices.clone() })
    }

    fn sample(random: &mut Random) -> Self {
        let Scheme { rows, depth, bits, block, zero_points } = Scheme::sample(random);
        let indices = (random.u8(..4) > 0).then(|| (0..random.usize(..3)).map(|_| random.usize(1..9)).collect());
        Self { w: [rows, depth], bits, block, zero_points, indices }
    }

    fn ragged(&self) -> Self {
        let indices = self.indices.as_ref().map(|shape| shape.iter().map(|&size| size.min(5)).collect());
        Self { w: Scheme::ragged(self.w), indices, ..self.clone() }
    }
}

impl Operation for QuantizedEmbedding {
    type Parameters = Items;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let Scheme { rows, depth, .. } = self.scheme;
        let mut operands = self.scheme.operands(Role::Input, DType::F16)?;
        if let Some(indices) = &self.indices {
            operands.push(Operand::input("indices", DType::I64, indices)?.values(Values::Below(rows)));
        }
        let y = [self.indices.as_deref().unwrap_or(&[rows]), &[depth]].concat();
        operands.push(Operand::output("y", settings.dtype, &y)?);
        Ok(Signature::new(operands))
    }

    fn default(&self, _: &Problem, device: &DeviceInfo) -> Items {
        Items::default_for(device)
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Items> {
        Items::space()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, items: &Items) -> Result<()> {
        let (Scheme { rows, depth, .. }, y, indices) = (self.scheme, plan.operand("y")?, plan.optional("indices"));
        let (codes, meaning) = self.scheme.aligned_views(plan)?;
        let sources = [QUANTIZED_SOURCE, cl_source!("quantized/embedding.cl")];
        let kernel = meaning
            .bind(Kernel::new("quantized_embedding", y.spec.dtype(), &sources).buffer(codes.buffer), 1)
            .define("HAS_INDICES", indices.is_some())
            .define("ALIGNED", y.spec.is_aligned() && depth.is_multiple_of(RUN))
            .dtype("INDEX", indices.as_ref().map_or(DType::I64, |indices| indices.spec.dtype()))
            .buffer(indices.as_ref().map_or(Buffer::NONE, |indices| indices.buffer))
            .buffer(y.buffer)
            .buffer(if indices.is_some() { Buffer::FAULT } else { Buffer::NONE })
            .size("rows", rows)
            .size("depth", depth)
            .divisor("row_items", depth.div_ceil(RUN));
        items.launch(plan, kernel, y.spec.len() / depth * depth.div_ceil(RUN))
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (weight, depth) = (self.scheme.weights(inputs), self.scheme.depth);
        let row = |pick: usize| inputs.get("indices").get(pick).map_or(pick, |&index| index as usize);
        Reference::default().each("y", move |index| weight(row(index / depth), index % depth))
    }
}
