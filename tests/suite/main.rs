//! The integration tests, as one program so that they are linked once and share compiled kernels.

mod args;
mod attention;
mod by_name;
mod checker;
mod common;
mod dtypes;
mod embedding;
mod families;
mod fft;
mod fixtures;
mod imports;
mod indexing;
mod layers;
mod limits;
mod lone_item;
mod matrix;
mod packing;
mod portability;
mod random;
mod refusals;
mod sources;
mod tolerance;
mod training;
mod tuning;
mod units;
mod values;
