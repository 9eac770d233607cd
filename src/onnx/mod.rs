//! Runs ONNX models. docs/onnx.md is the guide, and lists the operators.
//!
//! ```no_run
//! use clprim::onnx::Session;
//! use clprim::{Device, Tensor};
//!
//! let device = Device::best()?;
//! let session = Session::load(&device, "resnet50.onnx")?;
//! let image = Tensor::from_slice(&device, &[1, 3, 224, 224], &vec![0.5f32; 3 * 224 * 224])?;
//! for (name, tensor) in session.run(&[(session.inputs()[0].name(), &image)])? {
//!     println!("{name}: {:?}", tensor.to_vec::<f32>()?);
//! }
//! # Ok::<(), clprim::Error>(())
//! ```

// A model passes through these in turn: `file` reads a `graph`, and `review` refuses what `operators` lack. Then, for
// each set of shapes, `lower` makes `values`, `passes` fuse them, `program` lays them out, and `ready` records the run.
mod file;
mod graph;
mod lower;
mod model;
mod operators;
mod passes;
mod port;
mod program;
mod ready;
mod review;
mod session;
mod stored;
mod values;

pub use model::Model;
pub use port::{Dim, Port};
pub use session::{Session, SessionOptions};

#[cfg(doctest)]
#[doc = include_str!("../../docs/onnx.md")]
struct Guide;

/// The names of the supported operators, in order. One outside the standard's domain has its domain in front.
pub fn operators() -> impl Iterator<Item = &'static str> {
    operators::BY_NAME.keys().copied()
}
