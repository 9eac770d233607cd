//! Every operation by name, for bindings to other languages and for programs that read a graph.
//!
//! A [`Problem`] is made from JSON, in the form of docs/problems.md. It tells its operands' specs, and runs on
//! [`Args`]: tensors and scalars by name. [`operations`] lists what there is, so a front end needs no code for each.
//!
//! ```
//! use clprim::by_name::{Args, Problem};
//! use clprim::{Device, Tensor};
//!
//! let device = Device::best()?;
//! let problem = Problem::from_json(r#"{"op": "binary", "fn": "weighted_sum", "a": [2, 2], "b": [2]}"#)?;
//! let a = Tensor::from_slice(&device, &[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
//! let b = Tensor::from_slice(&device, &[2], &[10.0f32, 20.0])?;
//! let y = Tensor::empty(&device, problem.spec("y")?)?;
//!
//! let plan = problem.plan(&device)?;
//! plan.run(Args::new().tensor("a", &a).tensor("b", &b).tensor("y", &y).scalar("beta", -1.0))?;
//! assert_eq!(y.to_vec::<f32>()?, [-9.0, -18.0, -7.0, -16.0]);
//!
//! // The one-call form takes any view, and keeps its plans in the device's cache.
//! let transposed = a.permute(&[1, 0])?;
//! problem.run(Args::new().tensor("a", &transposed).tensor("b", &b).tensor("y", &y))?;
//! assert_eq!(y.to_vec::<f32>()?, [11.0, 23.0, 12.0, 24.0]);
//! # Ok::<(), clprim::Error>(())
//! ```
//!
//! | To | Do |
//! |---|---|
//! | Plan for views | [`Problem::with_specs`]; [`Tensor::as_strided`](crate::Tensor::as_strided) makes any view |
//! | Run a backward pass | Give the problem `"pass": "backward"`. Its [`forward`](Problem::forward) writes what it has as [`kept`](Problem::kept) |
//! | Save only what a backward pass reads | [`Plan::needs`](crate::Plan::needs) |
//! | Use constant weights | Give the problem `"packed": true`, call its plan's `pack` once, and run with [`Args::packed`] |
//! | Mix dtypes | Give the problem `"dtypes"`, such as `{"y": "f32"}` |
//!
//! Problems spell a complex tensor as a real one with a last axis of 2. A run takes either form.

mod args;
mod catalogue;
mod problem;

pub use crate::plan::Role;
pub use args::Args;
pub use catalogue::{Operand, Operation, Scalar, operations};
pub use problem::Problem;
