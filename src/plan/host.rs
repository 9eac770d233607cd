//! The values that host references take and give: f64, in row-major order whatever the layout on the device.

use std::collections::HashMap;

/// A problem's inputs by name.
#[derive(Clone, Debug, Default)]
pub struct HostTensors(pub HashMap<String, Vec<f64>>);

impl HostTensors {
    /// The values of `name`; none if the problem has no such input.
    pub fn get(&self, name: &str) -> &[f64] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

/// One output as a function of its row-major index, so that a large one can be checked by sampling.
pub type Expected<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

/// The outputs that a problem should give. It may hold more than were asked for.
#[derive(Default)]
pub struct Reference<'a>(pub HashMap<String, Expected<'a>>);

impl<'a> Reference<'a> {
    /// Adds an output whose elements are computed on demand.
    pub fn each(mut self, name: &str, element: impl Fn(usize) -> f64 + 'a) -> Self {
        self.0.insert(name.into(), Box::new(element));
        self
    }

    /// Adds an output that is cheaper to compute whole.
    pub fn all(self, name: &str, values: Vec<f64>) -> Self {
        self.each(name, move |index| values[index])
    }
}
