//! What each dtype and function gives at its edges, which the checker's small random values never reach.

mod constants;
mod functions;
mod integers;
mod views;

use clprim::{Device, Element, Tensor};

fn list<T: Element>(device: &Device, values: &[T]) -> Tensor {
    Tensor::from_slice(device, &[values.len()], values).unwrap()
}

/// `values` down a column and along a row, which broadcast to every pair of them.
fn crossed<T: Element>(device: &Device, values: &[T]) -> [Tensor; 2] {
    let row = list(device, values);
    [row.reshape(&[values.len(), 1]).unwrap(), row]
}

fn pairs<T: Copy>(values: &[T]) -> impl Iterator<Item = (T, T)> {
    values.iter().flat_map(move |&a| values.iter().map(move |&b| (a, b)))
}
