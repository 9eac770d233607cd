//! Joins elementwise values into one [`Expression`](crate::Expression), and so one kernel.
//!
//! Its text comes from the functions alone. The model's numbers are run-time scalars, and its names take no part.

use std::collections::HashMap;

use serde_json::json;

use super::layout::Readers;
use crate::by_name::Problem;
use crate::onnx::stored::Number;
use crate::onnx::values::{Function, Op, Value};
use crate::{DType, Result};

pub const TENSORS: &[&str] = &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"];
pub const REALS: &[&str] = &["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
pub const INTEGERS: &[&str] = &["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"];
/// An expression has up to 512 tokens, and a token has a character or more.
const MOST_CHARACTERS: usize = 500;

#[derive(Default)]
pub struct Chain {
    text: String,
    pub tensors: Vec<Value>,
    pub reals: Vec<f64>,
    pub integers: Vec<i64>,
}

impl Chain {
    /// `last`, with as many of the values before it as fit. `positions` has the order in which values are computed.
    pub fn ending_in(last: &Value, readers: &Readers, positions: &HashMap<u128, usize>) -> Self {
        let (mut members, mut refused) = (vec![last.clone()], Vec::new());
        let mut chain = Self::of(&members);
        loop {
            let joins = |value: &&Value| {
                // A cast costs nothing, so it is repeated wherever it is read.
                let is_ours = |reader: &Value| members.contains(reader);
                let is_free = matches!(value.op, Op::Map(Function::Cast)) || readers[&value.key].iter().all(is_ours);
                let is_like = (value.count(), value.is_constant) == (last.count(), last.is_constant);
                // An expression computes in f64 only if an operand is.
                matches!(value.op, Op::Map(_))
                    && is_free
                    && is_like
                    && value.dtype != DType::F64
                    && !refused.contains(*value)
            };
            let Some(next) = chain.tensors.iter().filter(joins).max_by_key(|value| positions[&value.key]).cloned()
            else {
                return chain;
            };
            let mut more = [&members[..], std::slice::from_ref(&next)].concat();
            more.sort_by_key(|member| positions[&member.key]);
            match Self::of(&more) {
                longer if longer.fits() => (chain, members) = (longer, more),
                _ => refused.push(next),
            }
        }
    }

    /// One statement for each of `members`, which are in order.
    fn of(members: &[Value]) -> Self {
        let mut chain = Self::default();
        for (index, member) in members.iter().enumerate() {
            let Op::Map(function) = member.op else { continue };
            let mut text = function.text(member.dtype).to_owned();
            for (number, input) in member.inputs.iter().enumerate() {
                let earlier = members.iter().position(|member| member == input).map(|index| format!("t{index}"));
                text = text.replace(&format!("${number}"), &earlier.unwrap_or_else(|| chain.operand(input)));
            }
            let cast = if member.dtype.is_float() { "real".into() } else { member.dtype.to_string() };
            chain.text += &if index + 1 < members.len() {
                format!("t{index} = {cast}({text}); ")
            } else {
                format!("{cast}({text})")
            };
        }
        chain
    }

    /// The name of an input, which is added if it is new.
    fn operand(&mut self, input: &Value) -> String {
        match input.number().filter(|_| input.dtype != DType::F64) {
            Some(Number::Real(real)) => {
                self.reals.push(real);
                format!("s{}", self.reals.len() - 1)
            }
            Some(Number::Whole(whole)) => {
                self.integers.push(whole);
                format!("n{}", self.integers.len() - 1)
            }
            None => {
                let known = self.tensors.iter().position(|tensor| tensor == input);
                self.tensors.extend(known.is_none().then(|| input.clone()));
                format!("x{}", known.unwrap_or(self.tensors.len() - 1))
            }
        }
    }

    fn fits(&self) -> bool {
        let has_slots = self.tensors.len() <= TENSORS.len()
            && self.reals.len() <= REALS.len()
            && self.integers.len() <= INTEGERS.len();
        has_slots && self.text.len() <= MOST_CHARACTERS
    }

    pub fn problem(&self, y: &Value) -> Result<Problem> {
        let input = |(name, x): (&&str, &Value)| json!({"name": name, "shape": x.shape, "dtype": x.dtype});
        let problem = json!({
            "op": "expression",
            "typed": true,
            "text": self.text,
            "dtype": y.dtype,
            "shape": y.shape,
            "inputs": Vec::from_iter(TENSORS.iter().zip(&self.tensors).map(input)),
            "scalars": REALS[..self.reals.len()],
            "integers": INTEGERS[..self.integers.len()],
        });
        Problem::from_json(&problem.to_string())
    }
}
