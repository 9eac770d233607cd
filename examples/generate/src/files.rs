//! Reads a model's text files.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Result;

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&read_text(path)?));
    Ok(parsed.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// For a file that not every model has.
pub fn if_present<T>(path: &Path, read: fn(&Path) -> Result<T>) -> Result<Option<T>> {
    path.exists().then(|| read(path)).transpose()
}
