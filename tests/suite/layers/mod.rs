//! Elementwise operations, reductions, pooling, norms, losses and optimisers.

mod elementwise;
mod planning;
mod reductions;
mod transfer;

#[allow(dead_code)]
#[path = "../../../examples/train_digits.rs"]
mod train_digits;

use clprim::{Device, Element, Tensor};

use crate::common::{check_random, device};

macro_rules! random_problems {
    ($($op:ident: $cases:literal),+ $(,)?) => {
        mod random_problems {$(
            #[test]
            fn $op() {
                super::check_random(stringify!($op), $cases);
            }
        )+}
    };
}

random_problems! {
    copy: 2, fill: 1, unary: 1, binary: 2, select: 1, expression: 2, reduce: 2, softmax: 2,
    batch_norm: 2, layer_norm: 2, rms_norm: 1, group_norm: 1, cross_entropy: 1, nll: 1, mse: 1, sgd: 1, adam: 1,
    sgd_many: 1, adam_many: 1, gradient_norm: 1, increment: 1,
    max_pool: 4, avg_pool: 3, adaptive_avg_pool: 2,
}

fn tensor<T: Element>(device: &Device, shape: &[usize], values: impl IntoIterator<Item = T>) -> Tensor {
    Tensor::from_slice(device, shape, &values.into_iter().collect::<Vec<_>>()).unwrap()
}

fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[test]
#[ignore = "compiles every kernel of a training step, and trains twice; `make test-long` runs it"]
fn long_the_digits_example_learns_and_repeats_its_bits() {
    let [first, second] = [(); 2].map(|()| train_digits::train(device(), 0).unwrap());
    assert!(first.1 >= 0.97, "accuracy {}", first.1);
    assert_eq!(first, second);
}
