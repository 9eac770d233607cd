//! The layers between a network's matrix products, and the losses and optimisers that train it.
//!
//! | For | Use |
//! |---|---|
//! | Each element | [`Unary`], [`Binary`], [`Select`], or an [`Expression`] of your own |
//! | Along axes | [`Reduce`], [`Scan`], [`Softmax`] |
//! | Ordering and choosing | [`Sort`], [`TopK`], [`Sample`] |
//! | Windows | [`MaxPool`], [`AvgPool`], [`AdaptiveMaxPool`], [`AdaptiveAvgPool`] |
//! | Normalising | [`BatchNorm`], [`LayerNorm`], [`RmsNorm`], [`GroupNorm`] |
//! | Training | [`CrossEntropy`], [`Nll`], [`Mse`]; [`Sgd`], [`Adam`], and [`Optimizer`] for a whole network |

mod counter;
mod elementwise;
mod expression;
mod indexed;
mod loss;
mod norm;
mod optimizer;
mod pool;
mod reduce;
mod sample;
mod scan;
mod sort;
mod training;
mod transfer;

pub use elementwise::*;
pub use expression::*;
pub use loss::*;
pub use norm::*;
pub use optimizer::*;
pub use pool::*;
pub use reduce::*;
pub use sample::*;
pub use scan::*;
pub use sort::*;
pub use training::*;

pub use crate::engines::activation::Activation;
pub use crate::engines::fold::Reduction;
pub use crate::ops::loss::LossReduction;
pub use crate::ops::scan::Cumulative;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/layers.md")]
struct Guide;
