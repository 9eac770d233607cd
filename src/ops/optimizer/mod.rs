//! Optimisers' steps on one tensor or a list, and what steers them from the device. All state is f32.

mod adam;
mod gradient_norm;
mod increment;
mod list;
mod operations;
mod rule;
mod sgd;

pub use adam::AdamFields;
pub use gradient_norm::{GradientNormFields, LossScaling};
pub use increment::IncrementFields;
pub use list::Shapes;
pub use sgd::SgdFields;

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<SgdFields>(),
    Entry::of::<AdamFields>(),
    Entry::of::<SgdFields<Shapes>>(),
    Entry::of::<AdamFields<Shapes>>(),
    Entry::of::<GradientNormFields>(),
    Entry::of::<IncrementFields>(),
];
