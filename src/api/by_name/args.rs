//! The tensors and scalars of one run, by name.

use crate::runtime::{Bindings, PackedWeights, Tensor};

/// The tensors and scalars of one run of a [`Problem`](super::Problem). A name that is given again takes the new value.
///
/// A scalar that is left out has the value in the problem's fields.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Args<'a>(Bindings<'a>);

impl<'a> Args<'a> {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The operand `name`, whether it is read or written.
    pub fn tensor(self, name: &'a str, tensor: &'a Tensor) -> Self {
        Self(self.0.tensor(name, tensor))
    }

    /// A real scalar, such as `alpha`.
    pub fn scalar(self, name: &'a str, value: f64) -> Self {
        Self(self.0.scalar(name, value.into()))
    }

    /// An integer scalar, such as `seed`.
    pub fn integer(self, name: &'a str, value: u64) -> Self {
        Self(self.0.scalar(name, value.into()))
    }

    /// A scalar of either kind that is read from a tensor of one element, when the device gets to this run.
    ///
    /// So a recorded sequence sees each new value. An integer takes i32 or i64. A plan's first such run compiles.
    pub fn scalar_from(self, name: &'a str, tensor: &'a Tensor) -> Self {
        Self(self.0.scalar_from(name, tensor))
    }

    /// The weights of a `packed` problem, from the `pack` of any plan that reads the same form.
    pub fn packed(self, weights: &'a PackedWeights) -> Self {
        Self(Bindings { packed: Some(weights), ..self.0 })
    }
}

#[doc(hidden)]
impl<'a> From<Args<'a>> for Bindings<'a> {
    fn from(args: Args<'a>) -> Self {
        args.0
    }
}
