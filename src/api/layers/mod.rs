//! The layers between a network's matrix products, and the losses and optimisers that train it.

pub use crate::ops::activation::Activation;
