//! The FFT engine, for any length.
//!
//! `transform` takes a tensor axis by axis, `axis` cuts each into passes over `lines`, and `tiled` or `vector`
//! launches a pass.

mod axis;
mod banks;
mod butterfly;
pub mod convolution;
mod lengths;
mod lines;
mod parameters;
mod pointwise;
mod tables;
mod tiled;
mod transform;
mod vector;

pub use lengths::next_fast_len;
pub use lines::{BatchAxis, COMPLEX, LINES, Lines, POINTS, Side, Symmetry};
pub use parameters::Parameters;
pub use tables::Roots;
pub use transform::{Grid, Kind, Transform};
