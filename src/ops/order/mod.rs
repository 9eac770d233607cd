//! Sorting, top-k, and sampling from a distribution.

mod rows;
mod sample;
mod sort;

pub use sample::SampleFields;
pub use sort::{SortFields, TopKFields};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[Entry::of::<SortFields>(), Entry::of::<TopKFields>(), Entry::of::<SampleFields>()];
