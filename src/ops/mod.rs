//! The operations, as pure planning: what each one means, and which engines compute it.

pub mod attention;
pub mod conv;
pub mod elementwise;
pub mod fft;
pub mod gemm;
pub mod indexing;
pub mod loss;
pub mod norm;
pub mod optimizer;
pub mod order;
pub mod pool;
pub mod quantized;
pub mod random;
pub mod reduce;
pub mod rotary;
pub mod scan;
mod shared;
pub mod softmax;
#[cfg(test)]
mod tutorial;

pub use shared::{Entry, PerAxis, problem};

use serde_json::Value;

use self::shared::{completed, read};
use crate::error::{Result, invalid};
use crate::plan::{Pass, Problem, Role, Settings};

const FAMILIES: &[&[Entry]] = &[
    gemm::OPERATIONS,
    conv::OPERATIONS,
    pool::OPERATIONS,
    fft::OPERATIONS,
    elementwise::OPERATIONS,
    reduce::OPERATIONS,
    scan::OPERATIONS,
    order::OPERATIONS,
    softmax::OPERATIONS,
    norm::OPERATIONS,
    attention::OPERATIONS,
    rotary::OPERATIONS,
    loss::OPERATIONS,
    optimizer::OPERATIONS,
    indexing::OPERATIONS,
    random::OPERATIONS,
    quantized::OPERATIONS,
];

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    FAMILIES.iter().copied().flatten()
}

pub fn entry(op: &str) -> Result<&'static Entry> {
    entries().find(|entry| entry.op == op).ok_or_else(|| {
        let known: Vec<_> = entries().map(|entry| entry.op).collect();
        invalid!("unknown op `{op}`; expected one of {}", known.join(", "))
    })
}

/// Validates a problem in its JSON form.
pub fn parse(json: &Value) -> Result<Problem> {
    let mut fields = json.as_object().ok_or_else(|| invalid!("a problem must be a JSON object, not {json}"))?.clone();
    let mut take_text = |key: &str| match fields.remove(key) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(other) => Err(invalid!("{key} must be text, not {other}")),
    };
    let name = take_text("name")?;
    let op = take_text("op")?.ok_or_else(|| invalid!("missing field `op`"))?;
    let settings = Settings::FIELDS.iter().filter_map(|&key| fields.remove_entry(key)).collect();
    let mut problem = (entry(&op)?.parse)(&fields, read(&settings)?)?;
    problem.name = name;
    Ok(problem)
}

/// The same fields under other settings.
pub fn with_settings(problem: &Problem, settings: Settings) -> Result<Problem> {
    completed(problem.revalidated(settings)?)
}

/// A small, dense problem with the same options and awkward sizes.
pub fn ragged_neighbour(problem: &Problem) -> Result<Problem> {
    let settings = Settings { strides: Default::default(), scratch_limit: None, ..problem.settings().clone() };
    completed(problem.ragged(settings)?)
}

/// The forward pass that makes the kept operands of `backward`, with the same strides for the operands that they share.
pub fn forward_of(backward: &Problem) -> Result<Problem> {
    let Settings { dtype, layout, .. } = *backward.settings();
    let mut settings = Settings { dtype, layout, pass: Pass::Forward, keep: true, ..Settings::default() };
    let forward = with_settings(backward, settings.clone())?;
    for operand in &backward.signature().operands {
        if matches!(operand.role, Role::Input | Role::Kept) && forward.operand(&operand.name).is_some() {
            settings = settings.placing(&operand.name, &operand.spec);
            settings.dtypes.insert(operand.name.clone(), operand.spec.dtype());
        }
    }
    with_settings(backward, settings)
}
