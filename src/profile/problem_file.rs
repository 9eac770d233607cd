//! Reads problem files: one object, an array of them, or one a line.

use std::path::Path;

use serde_json::Value;

use super::read_text;
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::plan::Problem;

pub fn read_problems(path: &Path) -> Result<Vec<Problem>> {
    parse_problems(&read_text(path)?, &path.display().to_string())
}

/// `file` names the text in errors.
pub fn parse_problems(text: &str, file: &str) -> Result<Vec<Problem>> {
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
                    problems.push(ops::parse(item).map_err(|error| invalid!("{file}, problem {number}: {error}"))?);
                }
            }
            item => problems.push(ops::parse(&item).map_err(|error| invalid!("{file}, line {}: {error}", line()))?),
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
