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
        match value.map_err(|error| invalid!("{file}: {error}"))? {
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
