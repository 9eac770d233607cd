//! Operators that read or write by index.

use super::operator::{Operator, many, one};
use super::site::{Site, factor};
use crate::error::ensure;
use crate::onnx::stored::Number;
use crate::onnx::values::{Call, Function, Value};
use crate::{DType, Result};

pub const OPERATORS: &[Operator] = &[
    one("Gather", 2..=2, |site| site.x()?.select(site.axis(0)?, site.input(1)?)).with("axis:int"),
    one("GatherElements", 2..=2, |site| indexed("gather", site)?.result()).with("axis:int"),
    one("GatherND", 2..=2, gather_nd).with("batch_dims:int"),
    one("OneHot", 3..=3, one_hot).with("axis:int").knowing(&[1]),
    one("ScatterElements", 3..=3, |site| scatter(indexed("scatter", site)?, site))
        .with("axis:int reduction:none|add|mul|max|min"),
    one("ScatterND", 3..=3, scatter_nd).with("reduction:none|add|mul|max|min"),
    many("TopK", 2..=2, 2, top_k).with("axis:int largest:int sorted:int").knowing(&[1]),
    one("Trilu", 1..=2, triangle).with("upper:int").knowing(&[1]),
];

fn indexed(op: &'static str, site: &Site<'_>) -> Result<Call> {
    let call = Call::on(op, site.x()?).shaped("indices", site.input(1)?);
    Ok(call.field("axis", site.axis(0)?).field("negative_indices", true))
}

fn gather_nd(site: &Site<'_>) -> Result<Value> {
    let (indices, batch_axes) = (site.input(1)?, factor("batch_dims", site.int("batch_dims", 0), 0)?);
    let last = indices.axis(-1)?;
    let fits = batch_axes <= last && site.x()?.shape.starts_with(&indices.shape[..batch_axes]);
    ensure!(fits, "batch_dims {batch_axes} does not suit {:?} and indices {:?}", site.x()?.shape, indices.shape);
    let column = [&indices.shape[..last], &[1]].concat();
    let own_place = |axis| indices.positions(axis)?.cast(indices.dtype)?.broadcast(&column);
    let coordinates: Vec<_> = (0..batch_axes).map(own_place).chain([Ok(indices.clone())]).collect::<Result<_>>()?;
    indexed("index_select", site)?
        .shaped("indices", &Value::concatenate(&coordinates, last)?)
        .field("coordinates", true)
        .result()
}

fn scatter_nd(site: &Site<'_>) -> Result<Value> {
    scatter(indexed("index_put", site)?.field("coordinates", true), site)
}

fn scatter(call: Call, site: &Site<'_>) -> Result<Value> {
    let combine = match site.text("reduction", "none") {
        "none" => "replace",
        "mul" => "multiply",
        same => same,
    };
    call.operand("source", site.input(2)?).field("combine", combine).result()
}

fn one_hot(site: &Site<'_>) -> Result<Value> {
    let (depth, values) = (factor("depth", site.number(1, None)?.whole(), 1)?, site.input(2)?.reshape(&[2])?);
    let axis = site.x()?.unsqueeze(0)?.axis(site.int("axis", -1))?;
    let indices = site.x()?.cast(DType::I64)?.unsqueeze(axis)?;
    let from_start = indices.apply_with(Function::Other("$0 < 0 ? $0 + $1 : $0"), &[depth as f64])?;
    let is_hot = from_start.compare(Function::Equal, &Value::counting(depth)?.along(axis, indices.rank())?)?;
    is_hot.choose(&values.at(0, 1)?, &values.at(0, 0)?)
}

fn top_k(site: &Site<'_>) -> Result<Vec<Value>> {
    let call = Call::on("top_k", site.x()?).field("k", factor("k", site.number(1, None)?.whole(), 0)?);
    call.field("axis", site.axis(-1)?).field("largest", site.int("largest", 1) != 0).results(&["y", "indices"])
}

fn triangle(site: &Site<'_>) -> Result<Value> {
    let (x, diagonal) = (site.x()?, site.number(1, Some(Number::Whole(0)))?.whole());
    let [rows, columns] = [x.axis(-2)?, x.axis(-1)?].map(|axis| x.shape[axis] as i64);
    let edge = x.positions(x.rank() - 2)?.plus(&Value::integers(&[], [diagonal.clamp(-rows, columns)])?)?;
    let column = x.positions(x.rank() - 1)?;
    let (lesser, greater) = if site.int("upper", 1) == 0 { (column, edge) } else { (edge, column) };
    lesser.compare(Function::LessOrEqual, &greater)?.choose(x, &Value::real(x.dtype, 0.0)?)
}
