//! Rewrites that replace several values by one equal value. Whatever a rule does not recognise stays as it is.

mod activations;
mod attention;
mod epilogue;
mod half;
mod norms;
mod pattern;

use std::collections::HashMap;

use self::pattern::Uses;
use super::values::{Value, in_order};
use crate::Result;

/// An equal value, if the rule has a better one. The value's inputs have been rewritten already.
type Rule = fn(&Value, &Uses) -> Option<Value>;

pub fn simplify(outputs: Vec<Value>, f16: bool) -> Result<Vec<Value>> {
    let outputs = rewrite(outputs, &[activations::recognise, norms::recognise, attention::recognise])?;
    let outputs = rewrite(outputs, &[epilogue::absorb, epilogue::absorb_padding])?;
    if f16 { rewrite(outputs, &[half::narrow]) } else { Ok(outputs) }
}

fn rewrite(outputs: Vec<Value>, rules: &[Rule]) -> Result<Vec<Value>> {
    let order = in_order(&outputs);
    let (mut uses, mut rewritten) = (Uses::new(&order, &outputs), HashMap::<u128, Value>::new());
    for old in &order {
        let current = old.with_inputs(old.inputs.iter().map(|input| rewritten[&input.key].clone()).collect())?;
        let is_like = |new: &Value| (new.dtype, &new.shape) == (old.dtype, &old.shape);
        let new = rules.iter().find_map(|rule| rule(&current, &uses).filter(is_like)).unwrap_or(current);
        uses.inherit(old, &new);
        rewritten.insert(old.key, new);
    }
    Ok(outputs.iter().map(|output| rewritten[&output.key].clone()).collect())
}
