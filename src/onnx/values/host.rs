//! Computes small constants on the host.

use super::function::Function;
use super::{MOST_ON_HOST, Op, Value, View};
use crate::error::ensure;
use crate::onnx::stored::{Number, Stored};
use crate::{DType, Result, TensorSpec};

/// The result of `op`, if it and its inputs are small constants and the host knows how. `shape` has some elements.
pub fn evaluate(op: &Op, inputs: &[Value], dtype: DType, shape: &[usize]) -> Result<Option<Stored>> {
    if let (Op::View(View::Reshape), [x]) = (op, inputs)
        && let Op::Stored(stored) = &x.op
    {
        let mut reshaped = stored.clone();
        reshaped.shape = shape.into();
        return Ok(Some(reshaped));
    }
    let count: usize = shape.iter().product();
    let is_known = |input: &Value| matches!(input.op, Op::Stored(_)) && input.count() <= MOST_ON_HOST;
    if count > MOST_ON_HOST || inputs.is_empty() || !inputs.iter().all(is_known) || matches!(op, Op::List) {
        return Ok(None);
    }
    let known = inputs.iter().map(|input| Ok(input.numbers()?.unwrap_or_default())).collect::<Result<Vec<_>>>()?;
    let x = &inputs[0];
    let result = match op {
        Op::View(view) => Some(places(&x.shape, view, shape)?.into_iter().map(|place| known[0][place]).collect()),
        Op::Map(function) => {
            let each = inputs.iter().map(|input| places(&input.shape, &View::Broadcast, shape));
            let places = each.collect::<Result<Vec<_>>>()?;
            let arguments = |at: usize| Vec::from_iter(known.iter().zip(&places).map(|(all, places)| all[places[at]]));
            (0..count).map(|at| function.of(&arguments(at))).collect()
        }
        Op::Concatenate(axis) => {
            let rows: usize = shape[..*axis].iter().product();
            let pieces =
                |row: usize| known.iter().flat_map(move |all| &all[all.len() / rows * row..][..all.len() / rows]);
            Some((0..rows).flat_map(pieces).copied().collect())
        }
        Op::Call(call) if call.op == "index_select" && !call.fields.contains_key("coordinates") => {
            let axis = call.fields.get("axis").and_then(|axis| axis.as_u64()).unwrap_or(0);
            Some(selected(&known[0], &x.shape[axis as usize..], &known[1])?)
        }
        Op::Call(call) if call.op == "reduce" => {
            let places = places(shape, &View::Broadcast, &x.shape)?;
            call.fields.get("fn").and_then(|name| reduced(name.as_str()?, &known[0], &places, count))
        }
        _ => None,
    };
    Ok(result.map(|numbers: Vec<Number>| Stored::of(dtype, shape, numbers)))
}

/// For each element of a view with `shape`, its place in the dense tensor of shape `from`.
fn places(from: &[usize], view: &View, shape: &[usize]) -> Result<Vec<usize>> {
    let Some((strides, first)) = view.strides(&TensorSpec::new(DType::U8, from)?, shape) else {
        return Ok(Vec::new());
    };
    let along = |places: Vec<usize>, (&size, stride): (&usize, usize)| {
        places.into_iter().flat_map(|place| (0..size).map(move |index| place + index * stride)).collect()
    };
    Ok(shape.iter().zip(strides).fold(vec![first], along))
}

/// Picks along the first axis of `trailing`, which are the last axes of `x`.
fn selected(x: &[Number], trailing: &[usize], indices: &[Number]) -> Result<Vec<Number>> {
    let (size, inner) = (trailing[0] as i64, trailing[1..].iter().product::<usize>());
    for index in indices.iter().map(|index| index.whole()) {
        ensure!((-size..size).contains(&index), "index {index} is out of range for an axis of {size}");
    }
    let starts = || indices.iter().map(|index| index.whole().rem_euclid(size) as usize * inner);
    let blocks = x.chunks(trailing[0] * inner);
    Ok(blocks.flat_map(|block| starts().flat_map(move |start| &block[start..][..inner])).copied().collect())
}

/// Combines each element of `x` into the result at its place.
fn reduced(name: &str, x: &[Number], places: &[usize], count: usize) -> Option<Vec<Number>> {
    let function = match name {
        "sum" => Function::Add,
        "prod" => Function::Mul,
        "max" => Function::Max,
        "min" => Function::Min,
        _ => return None,
    };
    let mut results = vec![None; count];
    for (&element, &place) in x.iter().zip(places) {
        results[place] = results[place].map_or(Some(element), |so_far| function.of(&[so_far, element]));
    }
    results.into_iter().collect()
}
