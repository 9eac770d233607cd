//! The launches that compute a graph's outputs, and the buffers between them. A program needs no device.

mod builder;
mod chain;
mod layout;
mod memory;

pub use self::builder::build;
use super::stored::Stored;
use crate::TensorSpec;
use crate::by_name::Problem;

#[derive(Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub launches: Vec<Launch>,
    /// Where a run puts each input that the launches read.
    pub inputs: Vec<(usize, Place)>,
    pub outputs: Vec<Place>,
}

pub enum Buffer {
    Stored(Stored),
    /// A constant that a launch computes, once. Equal keys mean equal bytes.
    Derived {
        key: u128,
        bytes: usize,
    },
    /// Written in every run.
    Temporary {
        bytes: usize,
    },
}

/// A view of a buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub buffer: usize,
    pub spec: TensorSpec,
    pub offset_bytes: usize,
}

pub struct Launch {
    pub problem: Problem,
    pub reads: Vec<(&'static str, Place)>,
    pub writes: Vec<(&'static str, Place)>,
    pub reals: Vec<(&'static str, f64)>,
    pub integers: Vec<(&'static str, i64)>,
    /// The operands that `y` may overwrite.
    overwritable: &'static [&'static str],
}

impl Buffer {
    /// Tells a constant from every other, in any program of its model.
    pub fn key(&self) -> Option<u128> {
        match self {
            Self::Stored(stored) => Some(stored.key),
            Self::Derived { key, .. } => Some(*key),
            Self::Temporary { .. } => None,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Stored(stored) => stored.size(),
            Self::Derived { bytes, .. } | Self::Temporary { bytes } => *bytes,
        }
    }
}

impl Program {
    /// Whether `launch` is part of each run. The others compute constants.
    pub fn repeats(&self, launch: &Launch) -> bool {
        launch.writes.iter().any(|(_, place)| self.buffers[place.buffer].key().is_none())
    }
}
