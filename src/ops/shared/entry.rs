//! An operation's row in the table of all of them.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::problem;
use crate::error::{Result, invalid};
use crate::plan::{Fields, Interface, Problem, Random, Settings};

/// One value of `op`: its interface, and the ways to make its problems.
pub struct Entry {
    pub interface: &'static Interface,
    /// A small random problem. It fails if the settings do not suit the fields that were drawn.
    pub sample: fn(&mut Random, Settings) -> Result<Problem>,
    pub(in crate::ops) parse: fn(&Map<String, Value>, Settings) -> Result<Problem>,
}

impl Entry {
    pub const fn of<F: Fields>() -> Self {
        Self {
            interface: Interface::of::<F>(),
            sample: |random, settings| problem(F::sample(random), settings),
            parse: |fields, settings| problem(read::<F>(fields)?, settings),
        }
    }
}

impl std::ops::Deref for Entry {
    type Target = Interface;

    fn deref(&self) -> &Interface {
        self.interface
    }
}

pub fn read<T: DeserializeOwned>(fields: &Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(fields).map_err(|error| invalid!("{error}"))
}
