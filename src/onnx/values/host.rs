//! Computes small constants on the host.

use super::function::Function;
use super::{Header, MOST_ON_HOST, Op, Value, View, count_work};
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
    count_work(count);
    let x = &inputs[0];
    if let (Op::View(view), Op::Stored(stored)) = (op, &x.op) {
        return stored.picked(shape, &places(&x.shape, view, shape)?).map(Some);
    }
    let known = inputs.iter().map(|input| Ok(input.numbers()?.unwrap_or_default())).collect::<Result<Vec<_>>>()?;
    let result = match op {
        Op::Map(function) => {
            let each = inputs.iter().map(|input| places(&input.shape, &View::Broadcast, shape));
            let (places, mut arguments) = (each.collect::<Result<Vec<_>>>()?, Vec::new());
            let element = |at: usize| {
                arguments.clear();
                arguments.extend(known.iter().zip(&places).map(|(all, places)| all[places[at]]));
                function.of(&arguments)
            };
            (0..count).map(element).collect()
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
            combining(call).and_then(|function| reduced(function, &known[0], &places, count))
        }
        Op::Call(call) if call.op == "scan" => scanned(call, &known[0], shape),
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

/// The function with which a reduction or a scan combines elements.
fn combining(call: &Header) -> Option<Function> {
    match call.fields["fn"].as_str()? {
        "sum" => Some(Function::Add),
        "prod" => Some(Function::Mul),
        "max" => Some(Function::Max),
        "min" => Some(Function::Min),
        _ => None,
    }
}

/// A running sum or product.
fn scanned(call: &Header, x: &[Number], shape: &[usize]) -> Option<Vec<Number>> {
    let (function, axis) = (combining(call)?, call.fields["axis"].as_u64()? as usize);
    let (size, inner, mut results) = (shape[axis], shape[axis + 1..].iter().product::<usize>(), x.to_vec());
    let (is_reversed, is_exclusive) = (call.fields["reverse"] == true, call.fields["exclusive"] == true);
    for start in (0..x.len()).filter(|place| (place / inner).is_multiple_of(size)) {
        let mut so_far = Number::Whole((function == Function::Mul).into());
        for place in (0..size).map(|step| start + inner * if is_reversed { size - 1 - step } else { step }) {
            let next = function.of(&[so_far, x[place]])?;
            (results[place], so_far) = (if is_exclusive { so_far } else { next }, next);
        }
    }
    Some(results)
}

/// Combines each element of `x` into the result at its place.
fn reduced(function: Function, x: &[Number], places: &[usize], count: usize) -> Option<Vec<Number>> {
    let mut results = vec![None; count];
    for (&element, &place) in x.iter().zip(places) {
        results[place] = results[place].map_or(Some(element), |so_far| function.of(&[so_far, element]));
    }
    results.into_iter().collect()
}
