//! The integration tests, as one program so that they are linked once and share compiled kernels.

mod attention;
mod by_name;
mod common;
mod dtypes;
mod embedding;
mod families;
mod fft;
mod indexing;
mod layers;
mod lone_item;
mod matrix;
mod packing;
mod portability;
mod random;
mod refusals;
mod tolerance;
mod tuning;
