//! Attention and rotary embedding.

use super::operator::{Operator, many, one};
use super::site::{Site, factor};
use crate::error::ensure;
use crate::onnx::values::Function::{self, Add, Less, LessOrEqual};
use crate::onnx::values::{Call, Value};
use crate::{DType, Result};

// Softmax is always in f32, which is as precise as any of these types.
const ATTENTION: &str = "is_causal:int kv_num_heads:int q_num_heads:int qk_matmul_output_mode:0|1|2|3 scale:real \
    softcap:real softmax_precision:1|10|16 left_window_size:int right_window_size:int";

pub const OPERATORS: &[Operator] = &[
    many("Attention", 3..=7, 4, attention).with(ATTENTION),
    one("RotaryEmbedding", 3..=4, rotary).with("interleaved:int num_heads:int rotary_embedding_dim:int"),
];

/// An input as [batch, heads, length, depth]. It may be [batch, length, heads · depth], if `attribute` gives the heads.
fn by_heads(site: &Site<'_>, index: usize, attribute: &str) -> Result<Value> {
    let x = site.input(index)?;
    if x.rank() != 3 {
        return x.sizes::<4>().map(|_| x.clone());
    }
    let heads = site.count(attribute)?;
    x.regroup(2..3, &[heads, x.shape[2] / heads])?.move_axis(2, 1)
}

/// Undoes [`by_heads`], as the first input needs.
fn as_given(site: &Site<'_>, y: Value) -> Result<Value> {
    if site.x()?.rank() == 3 { y.move_axis(1, 2)?.regroup(2..4, &[y.shape[1] * y.shape[3]]) } else { Ok(y) }
}

fn attention(site: &Site<'_>) -> Result<Vec<Value>> {
    let with_past = |index: usize| {
        let new = by_heads(site, index, "kv_num_heads")?;
        site.optional(index + 3).map_or(Ok(new.clone()), |past| Value::concatenate(&[past.clone(), new], 2))
    };
    let (q, k, v) = (by_heads(site, 0, "q_num_heads")?, with_past(1)?, with_past(2)?);
    let scale = if site.has("scale") { site.real("scale", 1.0) } else { 1.0 / (q.shape[3] as f64).sqrt() };
    let past = site.optional(4).map_or(0, |past| past.shape[2]);
    let is_fused = site.real("softcap", 0.0) <= 0.0 && !site.wants(3) && q.dtype != DType::F64;
    // The library skips the keys that a causal query cannot see, if their number is the same in each sequence.
    let skips = is_fused && site.flag("is_causal") && site.optional(6).is_none();
    let mask = mask(site, [q.shape[2], k.shape[2], past], site.flag("is_causal") && !skips)?;
    if !is_fused {
        let (y, scores) = in_steps(site, [&q, &k, &v], scale, mask)?;
        return Ok(vec![as_given(site, y)?, k, v, scores]);
    }
    let mut call = Call::new("attention").shaped("q", &q).shaped("k", &k).shaped("v", &v).field("scale", scale);
    if let Some(mask) = mask {
        call = call.shaped("mask", &mask);
    }
    if skips {
        call = call.field("causal", true).field("causal_offset", past);
    }
    Ok(vec![as_given(site, call.result()?)?, k, v])
}

/// All that is added to the scores.
fn mask(site: &Site<'_>, [queries, keys, past]: [usize; 3], is_causal: bool) -> Result<Option<Value>> {
    let real = |real| Value::real(site.x()?.dtype, real);
    let additive = |sees: Value| sees.choose(&real(0.0)?, &real(f64::NEG_INFINITY)?);
    let mut terms = Vec::new();
    if let Some(given) = site.optional(3) {
        let given = if given.dtype == DType::Bool { additive(given.clone())? } else { given.cast(site.x()?.dtype)? };
        let (last, mut padding) = (given.axis(-1)?, vec![[0, 0]; given.rank()]);
        padding[last][1] = keys.saturating_sub(given.shape[last]) as i64;
        terms.push(given.pad(&padding, "constant", f64::NEG_INFINITY)?);
    }
    let (key, query) = (Value::counting(keys)?, Value::counting(queries)?.unsqueeze(1)?);
    let position = match site.optional(6).map(|lengths| lengths.cast(DType::I64)?.along(0, 4)).transpose()? {
        Some(lengths) => {
            terms.push(additive(key.compare(Less, &lengths)?)?);
            lengths.apply_with(Add, &[-(queries as f64)])?.plus(&query)?
        }
        None => query.apply_with(Add, &[past as f64])?,
    };
    if let ahead @ 0.. = if is_causal { 0 } else { site.int("right_window_size", -1) } {
        terms.push(additive(key.minus(&position)?.compare(LessOrEqual, &Value::integers(&[], [ahead])?)?)?);
    }
    if let behind @ 0.. = site.int("left_window_size", -1) {
        terms.push(additive(position.minus(&key)?.compare(LessOrEqual, &Value::integers(&[], [behind])?)?)?);
    }
    terms.into_iter().map(Ok).reduce(|sum, term| sum?.plus(&term?)).transpose()
}

/// The result, and the scores at the stage that the node asks for.
fn in_steps(site: &Site<'_>, [q, k, v]: [&Value; 3], scale: f64, mask: Option<Value>) -> Result<(Value, Value)> {
    let sharing = q.shape[1].checked_div(k.shape[1]).unwrap_or(0);
    let scores = q.widened()?.product(&k.widened()?.repeat_each(1, sharing)?.transpose()?)?.scaled(scale)?;
    let capped = match site.real("softcap", 0.0) {
        cap if cap > 0.0 => scores.apply_with(Function::Other("$1 * tanh($0 / $1)"), &[cap])?,
        _ => scores.clone(),
    };
    let mut masked = capped.clone();
    if let Some(mask) = &mask {
        masked = masked.plus(&mask.broadcast(&scores.shape)?)?;
    }
    let mut weights = masked.softmax(3)?;
    if let Some(mask) = &mask {
        let highest = mask.reduce("max", &[mask.axis(-1)?])?;
        weights = weights.apply(Function::Other("$1 == -INFINITY ? 0 : $0"), &[&highest])?;
    }
    let y = weights.product(&v.widened()?.repeat_each(1, sharing)?)?.cast(q.dtype)?;
    let stages = [scores, capped, masked, weights];
    Ok((y, stages[site.int("qk_matmul_output_mode", 0) as usize].cast(q.dtype)?))
}

fn rotary(site: &Site<'_>) -> Result<Value> {
    let x = by_heads(site, 0, "num_heads")?;
    let rotated = match site.int("rotary_embedding_dim", 0) {
        0 => x.shape[3],
        given => factor("rotary_embedding_dim", given, 2)?,
    };
    ensure!(rotated % 2 == 0, "cannot rotate an odd number of elements, {rotated}");
    let table = |index| {
        let table = site.input(index)?;
        let rows = site.optional(3).map_or(Ok(table.clone()), |positions| table.select(table.axis(0)?, positions))?;
        rows.narrow(2, 0, rotated / 2)?.unsqueeze(1)
    };
    let (cos, sin) = (table(1)?, table(2)?);
    let (pair, sizes) = if site.flag("interleaved") { (4, [rotated / 2, 2]) } else { (3, [2, rotated / 2]) };
    let pairs = x.narrow(3, 0, rotated)?.regroup(3..4, &sizes)?;
    let (first, second) = (pairs.at(pair, 0)?, pairs.at(pair, 1)?);
    let turned = [first.times(&cos)?.minus(&second.times(&sin)?)?, first.times(&sin)?.plus(&second.times(&cos)?)?];
    let parts = [Value::stack(&turned, pair)?.regroup(3..5, &[rotated])?, x.narrow(3, rotated, x.shape[3] - rotated)?];
    as_given(site, Value::concatenate(&parts, 3)?)
}
