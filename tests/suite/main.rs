//! The integration tests, as one program so that they are linked once and share compiled kernels.

mod attention;
mod common;
mod embedding;
mod families;
mod fft;
mod indexing;
mod layers;
mod lone_item;
mod matrix;
mod portability;
mod random;
mod tolerance;
mod tuning;
