//! Deep-learning primitives for any OpenCL 1.2 device: [`Gemm`], [`Conv`], pooling, [`Fft`], [`Attention`] and the
//! layers between them. Kernels are compiled at run time, with parameters that can be tuned for each device.
//!
//! Every operation reads the same way. Its options are a builder, its operands are an `Args` builder, and it runs in
//! one call or through a [`Plan`]:
//!
//! ```
//! use clprim::ndarray::Array4;
//! use clprim::{Activation, Conv, ConvArgs, Device, Tensor};
//!
//! let device = Device::best()?;
//! let x = Tensor::from_array(&device, &Array4::<f32>::ones((1, 3, 32, 32)))?;
//! let w = Tensor::from_array(&device, &Array4::<f32>::ones((8, 3, 7, 7)))?;
//!
//! let conv = Conv::new().stride(2).padding(3).activation(Activation::Relu);
//! let y = conv.apply(&x, &w)?; // plans (cached) and allocates
//!
//! let plan = conv.plan(&device, x.spec(), w.spec())?;
//! plan.run(ConvArgs::new(&x, &w, &y))?; // no allocation, no look-up, no wait
//!
//! let result: Array4<f32> = y.to_array()?; // waits
//! assert_eq!(result[[0, 0, 8, 8]], 147.0);
//! # Ok::<(), clprim::Error>(())
//! ```
//!
//! | Method | Does |
//! |---|---|
//! | `apply` | Runs once on the inputs, and returns a new tensor |
//! | `run` | Runs once on `Args`, which hold the outputs and any optional operands |
//! | `plan`, `plan_for` | Makes a [`Plan`] from the inputs' specs, or from `Args` |
//! | `backward` | Gives the [`Backward`] pass, which has `run` and `plan_for` too |
//!
//! `Args::new` takes the inputs and then the result `y`. For a backward pass it takes what the forward pass read or kept,
//! then `dy`, then the gradient. Whatever may be left out has a method of its own. An operation's axis is an `isize`, and a negative
//! one counts from the end.
//!
//! Work is queued in order and does not wait; reading a tensor, or [`Device::synchronize`], does. Devices, tensors and
//! plans are cheap to clone and can be shared among threads. Bad input is an [`Error`] that names the values at fault.
//!
//! The root has what every program needs, and the modules have the rest. All of their items but the last two's are at the
//! root too, so `clprim::Conv` is [`matrix::Conv`].
//!
//! | Module | Has |
//! |---|---|
//! | [`matrix`] | Matrix products and convolutions |
//! | [`quantized`] | Weights in 8 or 4 bits, and their product and embedding |
//! | [`attention`] | Fused attention, and rotary embedding |
//! | [`layers`] | Elementwise functions, reductions, scans, sorting, sampling, pooling, norms, losses and optimisers |
//! | [`indexing`] | Reading and writing by index or mask, concatenation, padding, reordering and resampling |
//! | [`fft`] | Fourier transforms and complex arithmetic |
//! | [`random`] | Random tensors and dropout |
//! | [`tuning`] | Tuning from a program |
//! | [`framework`] | Your own kernels, recorded sequences, transfers, traces and tensor files |
//! | [`by_name`] | Every operation from JSON, for other languages and graph formats |
//! | `onnx` | Whole models from ONNX files, with the default feature of that name |

#[warn(missing_docs)]
mod api;
mod bench;
mod check;
mod cl;
#[warn(missing_docs)]
mod device_info;
#[warn(missing_docs)]
mod dtype;
mod engines;
#[warn(missing_docs)]
mod error;
mod machine;
#[cfg(feature = "onnx")]
#[warn(missing_docs)]
pub mod onnx;
mod ops;
mod order;
mod plan;
mod profile;
mod runtime;
mod shape;
mod tune;

pub use api::{attention, by_name, fft, framework, indexing, layers, matrix, quantized, random, tuning};
#[doc(no_inline)]
pub use {attention::*, fft::*, framework::*, indexing::*, layers::*, matrix::*, quantized::*, random::*, tuning::*};

pub use api::{Backward, Differentiable, Family, Plan};
pub use device_info::{DeviceInfo, DeviceKind, MatrixUnit};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use ops::PerAxis;
pub use runtime::{Device, DeviceOptions, MatrixUnits, PackedWeights, Tensor};
pub use shape::{Layout, TensorSpec};
pub use {half, ndarray, num_complex};

/// For the `clprim` binary, the tests and the benchmarks. Not part of the API: any release may change it.
#[doc(hidden)]
pub mod internal {
    pub mod bench {
        pub use crate::bench::{
            Baseline, Measurement, Peak, Probe, Rotation, bytes_moved, format_time, label, median, pipelined, roofline,
            sets_needed,
        };
    }
    pub mod check {
        pub use crate::check::{
            Case, Depth, Failure, Findings, Operands, Scope, Suite, Trial, check_problem, decode, encode,
            random_problem,
        };
    }
    pub mod ops {
        pub use crate::ops::{entries, entry, forward_of, parse, problem};
    }
    pub mod plan {
        pub use crate::plan::{
            Arg, Buffer, Declared, Fields, HostTensors, Kernel, Launch, Operand, Operation, Parameters, Place,
            PlanBuilder, Planner, Problem, Random, Recipe, Reference, Scalar, ScalarSource, Schedule, Settings,
            Signature,
        };
    }
    pub mod profile {
        pub use crate::profile::{
            Choice, Counted, Entry, Identity, Library, Profile, Recorder, SHIPPED, Source, check_writable,
            parse_problems, plain, problems_named, read_problems, update, workload_named, workload_names,
            write_atomically,
        };
    }
    pub mod runtime {
        pub use crate::runtime::{
            Bindings, Executable, TensorFile, UnitVerdict, bare_launch, device_variables, test_unit, unit_verdict,
        };
    }
    pub mod tune {
        pub use crate::tune::{
            Attempt, Calm, Event, Explanation, Failure, InProcess, InWorker, Outcome, Status, Terms, Testbed,
            chosen_device, disk_cache_of, explain, profiles_for, recipes, serve, tune,
        };
    }
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
