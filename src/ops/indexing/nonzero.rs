//! Lists where a tensor is not zero.

use serde::{Deserialize, Serialize};

use super::elements::Lanes;
use crate::dtype::DType;
use crate::engines::map::{self, Split, tuned_by_split};
use crate::error::Result;
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
    cl_source,
};
use crate::shape::{ALIGNMENT_BYTES, element_count, unravel};

/// A group with fewer elements would spend longer on the others' counts than on its own.
const SMALLEST_CHUNK: usize = 4096;

/// `y` has a row of coordinates for each of the first `limit` such elements, then rows of -1. `count` counts them all.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NonzeroFields {
    pub x: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

pub struct Nonzero {
    x: Vec<usize>,
    limit: usize,
}

impl Fields for NonzeroFields {
    const OP: &'static str = "nonzero";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::output("y").fixed_dtype(), Declared::output("count").fixed_dtype()];
    const DTYPES: &'static [DType] = DType::EVERY;
    const HAS_BACKWARD: bool = false;
    type Operation = Nonzero;

    fn validate(&mut self, _: &Settings) -> Result<Nonzero> {
        let elements = element_count(&self.x)?;
        self.limit.take_if(|limit| *limit == elements);
        Ok(Nonzero { x: self.x.clone(), limit: self.limit.unwrap_or(elements) })
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 0..=3), limit: random.bool().then(|| random.usize(..300)) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), limit: self.limit.map(|limit| limit.min(101)) }
    }
}

impl Operation for Nonzero {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new([
            Operand::input("x", settings.dtype, &self.x)?,
            Operand::output("y", DType::I64, &[self.limit, self.x.len()])?,
            Operand::output("count", DType::I64, &[1])?,
        ]))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x, y) = (split.begin(plan)?, plan.operand("x")?, plan.operand("y")?);
        let (dtype, elements) = (x.spec.dtype(), x.spec.len());
        let width = if split.is_tiled() { ALIGNMENT_BYTES / dtype.size() } else { 16 };
        let chunk = elements.div_ceil(split.groups(plan.device)).max(SMALLEST_CHUNK);
        let chunk = chunk.next_multiple_of(width * split.group_size);
        let groups = elements.div_ceil(chunk).max(1);
        let counts = plan.scratch(DType::I64, &[groups])?.buffer;
        let magnitude = if dtype.is_float() { i64::MAX >> (64 - 8 * dtype.size()) } else { -1 };
        let kernel = |entry, writes: bool| {
            Lanes::Stored(map::integer_type(dtype))
                .kernel(entry, &[cl_source!("indexing/nonzero.cl")])
                .define("WIDTH", width)
                .define("ALIGNED", split.is_tiled() && x.spec.is_aligned())
                .define("MAGNITUDE", magnitude)
                .define("WRITES", writes)
                .declares_local(8 * split.group_size)
                .size("elements", elements)
                .size("chunk", chunk)
                .buffer(x.buffer)
                .buffer(counts)
        };
        plan.launch(kernel("count_nonzero", false), groups, split.group_size)?;
        let listing = kernel("list_nonzero", true)
            .define("RANK", self.x.len())
            .divisors("shape", &self.x)
            .size("groups", groups)
            .size("limit", self.limit)
            .buffer(y.buffer)
            .buffer(plan.operand("count")?.buffer);
        plan.launch(listing, groups, split.group_size)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let found: Vec<_> = (0..).zip(inputs.get("x")).filter(|&(_, &value)| value != 0.0).map(|(at, _)| at).collect();
        let rank = self.x.len();
        Reference::default().all("count", vec![found.len() as f64]).each("y", move |at| {
            found.get(at / rank).map_or(-1.0, |&element| unravel(element, &self.x)[at % rank] as f64)
        })
    }
}
