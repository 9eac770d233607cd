//! Sequences of tensors inside a graph, as exporters write `split` and `unbind` under symbolic sizes.

use super::operator::{ANY, Operator, one};
use super::shapes::pieces;
use super::site::{Site, factor};
use crate::error::ensure;
use crate::onnx::stored::Number;
use crate::onnx::values::{Op, Value};
use crate::{DType, Result};

const MOST_ITEMS: usize = 4096;

pub const OPERATORS: &[Operator] = &[
    one("ConcatFromSequence", 1..=1, concatenate).with("axis:int! new_axis:0|1"),
    one("SequenceAt", 2..=2, at).knowing(&[1]),
    one("SequenceConstruct", 1..=ANY, |site| sequence(site.all()?)),
    one("SequenceEmpty", 0..=0, |_| sequence(Vec::new())).with("dtype:dtype"),
    one("SequenceInsert", 2..=3, insert).knowing(&[2]),
    one("SequenceLength", 1..=1, |site| Value::integers(&[], [items(site)?.len() as i64])).measuring(&[0]),
    one("SplitToSequence", 1..=2, split).with("axis:int keepdims:int").knowing(&[1]),
];

fn within_limit(count: usize) -> Result<()> {
    ensure!(count <= MOST_ITEMS, "too large: a sequence of {count} tensors, and at most {MOST_ITEMS} work");
    Ok(())
}

fn sequence(items: Vec<Value>) -> Result<Value> {
    within_limit(items.len())?;
    Value::new(Op::List, items, DType::Bool, Vec::new())
}

fn items<'a>(site: &'a Site<'_>) -> Result<&'a [Value]> {
    ensure!(matches!(site.x()?.op, Op::List), "a tensor is given where a sequence is needed");
    Ok(&site.x()?.inputs)
}

/// A position that may count from the end, and must come to less than `end`.
fn place(position: Number, count: usize, end: usize) -> Result<usize> {
    let place = if position.whole() < 0 { position.whole() + count as i64 } else { position.whole() };
    ensure!((0..end as i64).contains(&place), "position {} is out of range for {count} tensors", position.whole());
    Ok(place as usize)
}

fn at(site: &Site<'_>) -> Result<Value> {
    let items = items(site)?;
    Ok(items[place(site.number(1, None)?, items.len(), items.len())?].clone())
}

fn insert(site: &Site<'_>) -> Result<Value> {
    let mut items = items(site)?.to_vec();
    let position = site.number(2, Some(Number::Whole(items.len() as i64)))?;
    items.insert(place(position, items.len(), items.len() + 1)?, site.input(1)?.clone());
    sequence(items)
}

fn concatenate(site: &Site<'_>) -> Result<Value> {
    let (items, axis) = (items(site)?, site.int("axis", i64::MAX));
    ensure!(!items.is_empty(), "the sequence is empty");
    match site.flag("new_axis") {
        true => Value::stack(items, items[0].unsqueeze(0)?.axis(axis)?),
        false => Value::concatenate(items, items[0].axis(axis)?),
    }
}

fn split(site: &Site<'_>) -> Result<Value> {
    let (x, axis) = (site.x()?, site.axis(0)?);
    if site.optional(1).is_some_and(|sizes| sizes.rank() > 0) {
        return sequence(pieces(x, axis, &site.integers(1)?.unwrap_or_default())?);
    }
    let (whole, each) = (x.shape[axis], factor("split", site.number(1, Some(Number::Whole(1)))?.whole(), 1)?);
    within_limit(whole.div_ceil(each))?;
    let drops_axis = site.optional(1).is_none() && site.int("keepdims", 1) == 0;
    let piece = |start| if drops_axis { x.at(axis, start) } else { x.narrow(axis, start, each.min(whole - start)) };
    sequence((0..whole).step_by(each).map(piece).collect::<Result<_>>()?)
}
