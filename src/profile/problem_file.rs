//! Reads problem files: one object, an array of them, or one a line.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result, invalid};
use crate::ops;
use crate::plan::Problem;

pub fn read_problems(path: &Path) -> Result<Vec<Problem>> {
    let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
    let mut problems = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        match value.map_err(|error| invalid!("{}: {error}", path.display()))? {
            Value::Array(items) => problems.extend(items),
            item => problems.push(item),
        }
    }
    problems.iter().map(ops::parse).collect()
}
