//! Reads problem files: one object, an array of them, or one a line.

use std::path::Path;

use serde_json::Value;

use super::read_text;
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::plan::{Problem, refuse_repeated_keys};

/// The field in which a recording counts a problem's calls. It is no part of the problem.
pub(super) const CALLS: &str = "calls";

/// A problem, and how often a program runs it.
#[derive(Clone, Debug)]
pub struct Counted {
    pub problem: Problem,
    pub calls: u64,
}

impl Counted {
    pub fn once(problem: Problem) -> Self {
        Self { problem, calls: 1 }
    }

    pub(super) fn parse(item: &Value) -> Result<Self> {
        let mut item = item.clone();
        let calls = item.as_object_mut().and_then(|fields| fields.remove(CALLS)).unwrap_or(1.into());
        let calls = calls.as_u64().ok_or_else(|| invalid!("{CALLS} must be a whole number from 0, not {calls}"))?;
        Ok(Self { problem: ops::parse(&item)?, calls })
    }
}

pub fn read_problems(path: &Path) -> Result<Vec<Problem>> {
    parse_problems(&read_text(path)?, &path.display().to_string())
}

/// `file` names the text in errors.
pub fn parse_problems(text: &str, file: &str) -> Result<Vec<Problem>> {
    Ok(parse_counted(text, file)?.into_iter().map(|counted| counted.problem).collect())
}

pub(super) fn parse_counted(text: &str, file: &str) -> Result<Vec<Counted>> {
    refuse_repeated_keys(text).map_err(|error| invalid!("{file}: {error}"))?;
    let mut problems = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut start = 0;
    while let Some(value) = values.next() {
        let line = || 1 + text[..text.len() - text[start..].trim_start().len()].matches('\n').count();
        let mut value = value.map_err(|error| invalid!("{file}: {error}"))?;
        drop_decimal_points(&mut value);
        match value {
            Value::Array(items) => {
                for (item, number) in items.iter().zip(1..) {
                    problems.push(Counted::parse(item).map_err(|error| invalid!("{file}, problem {number}: {error}"))?);
                }
            }
            item => problems.push(Counted::parse(&item).map_err(|error| invalid!("{file}, line {}: {error}", line()))?),
        }
        start = values.byte_offset();
    }
    ensure!(!problems.is_empty(), "{file} holds no problem");
    Ok(problems)
}

/// Scripts that compute a size often write it as 56.0.
fn drop_decimal_points(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_decimal_points),
        Value::Object(fields) => fields.values_mut().for_each(drop_decimal_points),
        _ => {
            let is_whole = |number: &f64| {
                number.fract() == 0.0 && number.abs() < 1e15 && !(*number == 0.0 && number.is_sign_negative())
            };
            if let Some(number) = value.as_f64().filter(is_whole) {
                *value = (number as i64).into();
            }
        }
    }
}
