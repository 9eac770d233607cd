//! Sorting, sampling, scans, and the accuracy of long totals.

mod sample;
mod sort;
mod totals;

use clprim::{Device, Element, Tensor};

fn vector<T: Element>(device: &Device, values: &[T]) -> Tensor {
    Tensor::from_slice(device, &[values.len()], values).unwrap()
}
