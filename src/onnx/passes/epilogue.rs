//! Moves what follows a product or a norm into it: a scale, a bias, a residual and an activation, in that order.
//!
//! A batch norm is a scale and a bias, so this folds it too.

use serde_json::{Value as Json, json};

use super::pattern::{Uses, Viewed, either_way, inputs_of, real, scaling};
use crate::onnx::values::Function::{Add, Clamp, LeakyRelu, Max, Mul, Sigmoid, Tanh};
use crate::onnx::values::{Call, Op, Value};

const PRODUCTS: &[&str] = &["gemm", "quantized_gemm", "conv", "conv_transpose"];
const NORMS: &[&str] = &["layer_norm", "rms_norm", "group_norm"];

/// A call that has no activation yet, and whose result one value reads.
struct Producer {
    call: Call,
    viewed: Viewed,
    /// The axis of its result along which a bias varies.
    channel: usize,
}

impl Producer {
    fn of(result: &Value, uses: &Uses) -> Option<Self> {
        let viewed = Viewed::new(result, uses);
        let call = Call::of(&viewed.base, PRODUCTS).or_else(|| Call::of(&viewed.base, NORMS))?;
        let is_image = matches!(call.header.op, "conv" | "conv_transpose" | "group_norm");
        let channel = if is_image { 1 } else { viewed.base.rank() - 1 };
        let is_open = uses.is_single(&viewed.base) && !call.header.fields.contains_key("activation");
        is_open.then_some(Self { call, viewed, channel })
    }

    fn is_norm(&self) -> bool {
        NORMS.contains(&self.call.header.op)
    }

    fn changed(self, change: impl FnOnce(Call) -> Option<Call>) -> Option<Value> {
        self.viewed.of(change(self.call)?.result().ok()?)
    }

    /// `operand` as a vector, if it varies only with the channel when it is broadcast to so many axes.
    fn per_channel(&self, operand: &Value, rank: usize) -> Option<Value> {
        let channels = self.viewed.base.shape[self.channel];
        let Some(own) = operand.shape.iter().position(|&size| size > 1) else {
            return operand.reshape(&[1]).ok()?.broadcast(&[channels]).ok();
        };
        let is_channel = self.viewed.axis_in_base(own + rank - operand.rank())? == self.channel;
        operand.reshape(&[channels]).ok().filter(|_| is_channel && operand.shape[own] == channels)
    }

    fn times(self, factor: &Value, rank: usize) -> Option<Value> {
        let vector = self.per_channel(factor, rank).filter(|_| self.call.get("residual").is_none())?;
        if self.is_norm() {
            let is_bare = self.call.inputs.len() == 1;
            return self.changed(|call| is_bare.then(|| call.flagged("weight", &vector)));
        }
        let (name, axis) = match self.call.header.op {
            "conv" => ("w", 0),
            "conv_transpose" if self.call.header.fields["groups"] == 1 => ("w", 1),
            "gemm" => ("b", self.call.get("b")?.rank() - 1),
            _ => return None,
        };
        self.changed(|call| {
            let weights = call.get(name).filter(|weights| weights.is_constant && vector.is_constant)?;
            let weights = weights.times(&vector.along(axis, weights.rank()).ok()?).ok()?;
            let bias = call.get("bias").map(|bias| bias.times(&vector)).transpose().ok()?;
            Some(bias.iter().fold(call.shaped(name, &weights), |call, bias| call.flagged("bias", bias)))
        })
    }

    fn scaled(self, factor: f64) -> Option<Value> {
        let is_bare = self.call.header.op == "gemm" && self.call.inputs.len() == 2;
        let alpha = self.call.header.fields.get("alpha").and_then(Json::as_f64).unwrap_or(1.0);
        self.changed(|call| is_bare.then(|| call.field("alpha", alpha * factor)))
    }

    fn plus(self, term: &Value, shape: &[usize]) -> Option<Value> {
        let old = self.call.get("bias");
        if let Some(vector) = self.per_channel(term, shape.len()).filter(|vector| old.is_none() || vector.is_constant) {
            let bias = old.map_or(Ok(vector.clone()), |old| old.plus(&vector)).ok()?;
            return self.changed(|call| Some(call.flagged("bias", &bias)));
        }
        let is_free = !self.is_norm() && self.call.get("residual").is_none() && term.shape == shape;
        let residual = is_free.then(|| self.viewed.undo(term))??;
        self.changed(|call| Some(call.flagged("residual", &residual)))
    }
}

pub fn absorb(value: &Value, uses: &Uses) -> Option<Value> {
    let producer = |result: &Value| Producer::of(result, uses).filter(|_| result.shape == value.shape);
    if let Some((x, activation)) = activation(value) {
        return producer(x)
            .filter(|producer| !producer.is_norm())?
            .changed(|call| Some(call.field("activation", activation)));
    }
    let scaled = scaling(value).and_then(|(x, factor)| producer(x)?.scaled(factor));
    scaled
        .or_else(|| {
            either_way(value, Mul, |x, factor| producer(x).filter(|_| x != factor)?.times(factor, value.rank()))
        })
        .or_else(|| either_way(value, Add, |x, term| producer(x).filter(|_| x != term)?.plus(term, &value.shape)))
}

/// The input and the library's name for it, if `value` is an activation that a product can apply.
fn activation(value: &Value) -> Option<(&Value, Json)> {
    let finite = |value| real(value).filter(|number| number.is_finite());
    let name = match (&value.op, &value.inputs[..]) {
        (Op::Call(call), _) if call.op == "unary" => call.fields["fn"].clone(),
        (Op::Map(Sigmoid), _) => json!("sigmoid"),
        (Op::Map(Tanh), _) => json!("tanh"),
        (Op::Map(Max), [_, least]) if real(least)? == 0.0 => json!("relu"),
        (Op::Map(LeakyRelu), [_, slope]) => json!({"leaky_relu": finite(slope)?}),
        _ => match inputs_of(value, Clamp).map(|[_, least, most]| (finite(least), finite(most)))? {
            (Some(0.0), Some(6.0)) => json!("relu6"),
            (Some(least), Some(most)) if least <= most => json!({"clamp": [least, most]}),
            _ => return None,
        },
    };
    Some((&value.inputs[0], name))
}

/// A convolution pads with zeros itself.
pub fn absorb_padding(value: &Value, _: &Uses) -> Option<Value> {
    let conv = Call::of(value, &["conv"])?;
    let pad = Call::of(conv.get("x")?, &["pad"])
        .filter(|pad| pad.header.fields["mode"] == "constant" && pad.header.fields["value"] == "0")?;
    let sides = |call: &Call| serde_json::from_value::<Vec<[usize; 2]>>(call.header.fields["padding"].clone()).ok();
    let (outer, inner) = (sides(&conv)?, sides(&pad).filter(|sides| sides[..2] == [[0, 0]; 2])?);
    let both =
        Vec::from_iter(outer.iter().zip(&inner[2..]).map(|(outer, inner)| [outer[0] + inner[0], outer[1] + inner[1]]));
    conv.shaped("x", pad.get("x")?).field("padding", both).result().ok()
}
