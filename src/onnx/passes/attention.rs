//! Recognises softmax(scale · q kᵀ + mask) v, so that the scores are never stored.

use super::pattern::{Uses, Viewed, either_way, inputs_of, real, reshaped_from, scaling};
use crate::Result;
use crate::onnx::values::Function::{Add, Cast, IsNan, Where};
use crate::onnx::values::{Call, Op, Value, View};

const MOST_DEPTH: usize = 10;
/// A number below this swallows any score that is added to it, so adding it is the same as putting it in.
const SWALLOWING: f64 = -1e30;

/// `scale · product + mask`
struct Scores {
    product: Value,
    scale: f64,
    /// With the shape that the scores had where it last changed.
    mask: Option<(Value, Vec<usize>)>,
}

impl Scores {
    /// The mask, for the same scores in this `shape`.
    fn mask_for(&self, shape: &[usize]) -> Result<Option<Value>> {
        let reshaped = |(mask, own): &(Value, Vec<usize>)| {
            if shape.ends_with(own) { Ok(mask.clone()) } else { mask.broadcast(own)?.reshape(shape) }
        };
        self.mask.as_ref().map(reshaped).transpose()
    }

    /// The scores that `step` makes of these, by changing their mask.
    fn masked(self, step: &Value, change: impl FnOnce(Option<Value>) -> Result<Value>) -> Option<Self> {
        let earlier = self.mask_for(&step.shape).ok()?.map(|mask| mask.cast(step.dtype)).transpose().ok()?;
        Some(Self { mask: Some((change(earlier).ok()?, step.shape.clone())), ..self })
    }
}

pub fn recognise(value: &Value, uses: &Uses) -> Option<Value> {
    let [weights, v] = &Call::of(value, &["gemm"])?.inputs[..] else { return None };
    // Zeroing whole rows of the weights is zeroing those of the result.
    if let Some([is_hidden, zero, inner]) = inputs_of(weights, Where)
        && is_hidden.shape.last() == Some(&1)
        && (real(zero), &inner.shape) == (Some(0.0), &weights.shape)
        && uses.is_single(weights)
    {
        return is_hidden.choose(zero, &attend(inner, v, &value.shape, uses)?).ok();
    }
    attend(weights, v, &value.shape, uses)
}

fn attend(weights: &Value, v: &Value, shape: &[usize], uses: &Uses) -> Option<Value> {
    let softmax = softmax_under(weights, uses, 1, 0)?;
    let scores = scores(&softmax.inputs[0], uses, 0)?;
    fused(scores, weights, v, uses).ok()?.reshape(shape).ok()
}

/// The input of a cast between floats, or of a reshape that leaves each matrix as it is.
fn same_matrices(value: &Value) -> Option<&Value> {
    let cast =
        || inputs_of(value, Cast).map(|[inner]| inner).filter(|inner| inner.dtype.is_float() && value.dtype.is_float());
    reshaped_from(value).filter(|inner| inner.shape.last_chunk::<2>() == value.shape.last_chunk()).or_else(cast)
}

fn softmax_under<'a>(value: &'a Value, uses: &Uses, readers: usize, depth: usize) -> Option<&'a Value> {
    if uses.count(value) > readers || depth > MOST_DEPTH {
        return None;
    }
    // PyTorch gives zeros to a query that sees no key, as the library does.
    if let Some([is_nan, zero, inner]) = inputs_of(value, Where) {
        let guards = inputs_of::<1>(is_nan, IsNan)?[0] == *inner && real(zero)? == 0.0 && inner.shape == value.shape;
        return softmax_under(inner, uses, 2, depth + 1).filter(|_| guards);
    }
    let Some(call) = Call::of(value, &["softmax"]) else {
        return softmax_under(same_matrices(value)?, uses, 1, depth + 1);
    };
    (call.header.fields["axis"] == value.rank() - 1).then_some(value)
}

fn scores(value: &Value, uses: &Uses, depth: usize) -> Option<Scores> {
    if !uses.is_single(value) || depth > MOST_DEPTH {
        return None;
    }
    let under = |inner: &Value| (inner.count() == value.count()).then(|| scores(inner, uses, depth + 1))?;
    if let Some(inner) = same_matrices(value) {
        return under(inner);
    }
    if let Some((inner, factor)) = scaling(value) {
        let Scores { product, scale, mask } = under(inner)?;
        let scaled = |(mask, shape): (Value, _)| mask.cast(value.dtype)?.scaled(factor).map(|mask| (mask, shape));
        return Some(Scores { product, scale: scale * factor, mask: mask.map(scaled).transpose().ok()? });
    }
    if let Some([condition, a, b]) = inputs_of(value, Where) {
        // The number replaces any earlier mask too: their sum might overflow, and hide one key more than another.
        let (zero, hides) =
            (Value::real(value.dtype, 0.0).ok()?, |value| real(value).is_some_and(|low| low < SWALLOWING));
        return match (hides(a), hides(b)) {
            (true, _) => under(b)?.masked(value, |earlier| condition.choose(a, &earlier.unwrap_or(zero))),
            (_, true) => under(a)?.masked(value, |earlier| condition.choose(&earlier.unwrap_or(zero), b)),
            _ => None,
        };
    }
    let masked = either_way(value, Add, |inner, mask| {
        under(inner)?.masked(value, |earlier| earlier.map_or(Ok(mask.clone()), |earlier| earlier.plus(mask)))
    });
    masked.or_else(|| Call::of(value, &["gemm"]).map(|_| Scores { product: value.clone(), scale: 1.0, mask: None }))
}

/// A factor without the number by which it was scaled, and that number.
fn unscaled(factor: &Value, uses: &Uses) -> (Value, f64) {
    let viewed = Viewed::new(factor, uses);
    let found = scaling(&viewed.base).and_then(|(inner, scale)| Some((viewed.of(inner.clone())?, scale)));
    found.unwrap_or((factor.clone(), 1.0))
}

/// The keys, from their transpose. PyTorch joins the batch and the heads to transpose them, which would need a copy.
fn keys(transposed: &Value) -> Result<Value> {
    let keys = transposed.transpose()?;
    let original = || {
        let joined = reshaped_from(transposed)?.transpose().ok()?;
        joined.reshape(&keys.shape).ok().filter(|_| joined.shape.last_chunk::<2>() == keys.shape.last_chunk())
    };
    Ok(original().unwrap_or(keys.clone()))
}

/// The heads of which `value` has copies side by side, as in grouped-query attention.
fn unrepeated(value: &Value) -> Option<Value> {
    let copies = reshaped_from(value).filter(|copies| matches!(copies.op, Op::View(View::Broadcast)))?;
    let ([batch, heads, _, length, depth], [_, all_heads, ..]) = (copies.sizes().ok()?, value.sizes::<4>().ok()?);
    let fits =
        copies.inputs[0].shape == [batch, heads, 1, length, depth] && value.shape == [batch, all_heads, length, depth];
    copies.inputs[0].reshape(&[batch, heads, length, depth]).ok().filter(|_| fits)
}

fn fused(scores: Scores, weights: &Value, v: &Value, uses: &Uses) -> Result<Value> {
    let Scores { product, scale, mask } = &scores;
    let (leading, sides) = product.shape.split_at(product.rank() - 2);
    // The batch and the heads, as a mask sees them if one does.
    let heads = leading.last().copied().unwrap_or(1);
    let outer = match mask.as_ref().filter(|(_, shape)| shape.len() == 4) {
        Some((_, shape)) => [shape[0], shape[1]],
        None => [leading.iter().product::<usize>() / heads, heads],
    };
    let in_frame = |factor: &Value, leading: &[usize]| {
        let sides = &factor.shape[factor.rank() - 2..];
        factor.broadcast(&[leading, sides].concat())?.reshape(&[&outer, sides].concat())
    };
    let ((q, q_scale), (transposed, k_scale)) =
        (unscaled(&product.inputs[0], uses), unscaled(&product.inputs[1], uses));
    let (k, v) = (in_frame(&keys(&transposed)?, leading)?, in_frame(v, &weights.shape[..weights.rank() - 2])?);
    let shared = unrepeated(&k).zip(unrepeated(&v)).filter(|(k, v)| k.shape[1] == v.shape[1]);
    let (k, v) = shared.unwrap_or((k, v));
    let call = Call::new("attention").shaped("q", &in_frame(&q, leading)?).shaped("k", &k).shaped("v", &v);
    let mask = scores.mask_for(&[&outer, sides].concat())?;
    mask.iter().fold(call, |call, mask| call.shaped("mask", mask)).field("scale", scale * q_scale * k_scale).result()
}
