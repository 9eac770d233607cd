//! `Optimizer`, and what a recording of training may hold.

mod optimizer;
mod recording;
mod transformer;

use clprim::Tensor;

fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

fn only(tensor: &Tensor) -> f32 {
    floats(tensor)[0]
}
