//! Counters on the device, as a method of `Tensor`.

use crate::api::family;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{self, optimizer::IncrementFields};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Tensor};

#[derive(Hash)]
struct Increment;

impl Describe for Increment {
    fn interface(&self) -> &'static Interface {
        Interface::of::<IncrementFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(IncrementFields { x: specs.shape("x")?, by: 1 }, settings)
    }
}

impl Tensor {
    /// Adds `by` to every element of an i32 or i64 tensor, on the device. Sums wrap. It does not wait.
    ///
    /// In a recorded sequence, this advances the steps, seeds and positions that operations read from tensors.
    ///
    /// ```
    /// # use clprim::{Device, Tensor};
    /// # let device = Device::best()?;
    /// let position = Tensor::from_slice(&device, &[1], &[5i32])?;
    /// let (sequence, ()) = device.record(|| position.increment(1))?;
    /// sequence.run()?;
    /// assert_eq!(position.to_vec::<i32>()?, [7]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn increment(&self, by: i64) -> Result<()> {
        family::run(&Increment, &Bindings::default().tensor("x", self).scalar("by", (by as u64).into()))
    }
}
