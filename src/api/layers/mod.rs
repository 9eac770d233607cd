//! The layers between a network's matrix products, and the losses and optimisers that train it.
//!
//! | For | Use |
//! |---|---|
//! | Each element | [`Unary`], [`Binary`], [`Select`], or an [`Expression`] of your own |
//! | Along axes | [`Reduce`], [`Softmax`] |
//! | Windows | [`MaxPool`], [`AvgPool`], [`AdaptiveAvgPool`] |
//! | Normalising | [`BatchNorm`], [`LayerNorm`], [`RmsNorm`], [`GroupNorm`] |
//! | Training | [`CrossEntropy`], [`Nll`], [`Mse`]; [`Sgd`], [`Adam`], and [`Optimizer`] for a whole network |

mod counter;
mod elementwise;
mod expression;
mod loss;
mod norm;
mod optimizer;
mod pool;
mod reduce;
mod training;
mod transfer;

pub use elementwise::*;
pub use expression::*;
pub use loss::*;
pub use norm::*;
pub use optimizer::*;
pub use pool::*;
pub use reduce::*;
pub use training::*;

pub use crate::engines::activation::Activation;
pub use crate::engines::fold::Reduction;
pub use crate::ops::loss::LossReduction;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/layers.md")]
struct Guide;
