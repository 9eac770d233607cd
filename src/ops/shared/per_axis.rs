//! Options that take one value, or one for each spatial axis.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// One value for every spatial axis, or a value for each. Made from a number, an array or a slice.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PerAxis(Spelling);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number that is not negative, or a list with one for each axis")]
enum Spelling {
    All(usize),
    Each(Vec<usize>),
}

impl PerAxis {
    /// The value for each of `axes` axes, none under `least`. Rewrites `self` in its shortest spelling.
    pub(crate) fn resolve(&mut self, field: &str, axes: usize, least: usize) -> Result<Vec<usize>> {
        let values = match &self.0 {
            Spelling::All(value) => vec![*value; axes],
            Spelling::Each(values) => values.clone(),
        };
        ensure!(values.len() == axes, "{field} {values:?} must have one entry for each of the {axes} spatial axes");
        ensure!(values.iter().all(|&value| value >= least), "{field} must be at least {least}, not {values:?}");
        if let Some(&first) = values.first().filter(|&first| values.iter().all(|value| value == first)) {
            self.0 = Spelling::All(first);
        }
        Ok(values)
    }

    pub(crate) fn zero() -> Self {
        0.into()
    }

    pub(crate) fn one() -> Self {
        1.into()
    }
}

impl From<usize> for PerAxis {
    fn from(value: usize) -> Self {
        Self(Spelling::All(value))
    }
}

impl From<&[usize]> for PerAxis {
    fn from(values: &[usize]) -> Self {
        Self(Spelling::Each(values.into()))
    }
}

impl From<Vec<usize>> for PerAxis {
    fn from(values: Vec<usize>) -> Self {
        Self(Spelling::Each(values))
    }
}

impl<const AXES: usize> From<[usize; AXES]> for PerAxis {
    fn from(values: [usize; AXES]) -> Self {
        Self(Spelling::Each(values.into()))
    }
}
