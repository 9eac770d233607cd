//! Cross-entropy, negative log-likelihood and mean squared error.

mod classification;
mod mse;
mod passes;

use serde::{Deserialize, Serialize};

pub use classification::ClassLossFields;
pub use mse::MseFields;

use super::shared::Entry;
use crate::plan::Random;

pub const OPERATIONS: &[Entry] =
    &[Entry::of::<ClassLossFields<true>>(), Entry::of::<ClassLossFields<false>>(), Entry::of::<MseFields>()];

/// How the losses of a batch become the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossReduction {
    /// Their mean, with shape `[1]`.
    #[default]
    Mean,
    /// Their sum, with shape `[1]`.
    Sum,
    /// Each of them.
    None,
}

impl LossReduction {
    fn sample(random: &mut Random) -> Self {
        [Self::Mean, Self::Mean, Self::Sum, Self::None][random.usize(..4)]
    }

    fn shape(self, losses: &[usize]) -> &[usize] {
        if self == Self::None { losses } else { &[1] }
    }

    /// On the host: the result for `losses`, whose weights sum to `counted`, and the gradient that reaches each from `dy`.
    fn of(self, losses: Vec<f64>, counted: f64, dy: &[f64]) -> (Vec<f64>, Vec<f64>) {
        if self == Self::None {
            return (losses, dy.into());
        }
        let divisor = if self == Self::Mean { counted } else { 1.0 };
        (vec![losses.iter().sum::<f64>() / divisor], vec![dy.first().unwrap_or(&0.0) / divisor; losses.len()])
    }
}
