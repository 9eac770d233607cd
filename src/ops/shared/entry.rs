//! An operation's row in the table of all of them.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::staging::problem;
use crate::dtype::DType;
use crate::error::{Result, invalid};
use crate::plan::{Fields, Problem, Random, Settings};

/// One value of `op`, with what generic code needs to make its problems.
pub struct Entry {
    pub op: &'static str,
    pub dtypes: &'static [DType],
    pub has_backward: bool,
    pub uses_layout: bool,
    pub algorithms: &'static [&'static str],
    /// A small random problem. It fails if the settings do not suit the fields that were drawn.
    pub sample: fn(&mut Random, Settings) -> Result<Problem>,
    pub(in crate::ops) parse: fn(&Map<String, Value>, Settings) -> Result<Problem>,
    pub(in crate::ops) ragged: fn(&Map<String, Value>, Settings) -> Result<Problem>,
}

impl Entry {
    pub const fn of<F: Fields>() -> Self {
        Self {
            op: F::OP,
            dtypes: F::DTYPES,
            has_backward: F::HAS_BACKWARD,
            uses_layout: F::USES_LAYOUT,
            algorithms: F::ALGORITHMS,
            sample: |random, settings| problem(F::sample(random), settings),
            parse: |fields, settings| problem(read::<F>(fields)?, settings),
            ragged: |fields, settings| problem(read::<F>(fields)?.ragged(), settings),
        }
    }
}

pub fn read<T: DeserializeOwned>(fields: &Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(fields).map_err(|error| invalid!("{error}"))
}
