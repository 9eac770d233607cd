//! The layers between a network's matrix products, and the losses and optimisers that train it.

mod transfer;

pub use crate::ops::activation::Activation;
pub use crate::ops::reduce::Reduction;
