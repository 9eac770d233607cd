//! Many threads on one device.

use clprim::{FftArgs, Gemm, Tensor};

use super::{long_transform, product, signal, square, values};
use crate::common::device;

#[test]
fn eight_threads_on_one_plan_get_the_bits_that_one_does() {
    let device = device();
    let (plan, spec) = long_transform(device);
    let inputs: Vec<_> = (0..8).map(|seed| signal(device, &spec, seed)).collect();
    let transform = |x: &Tensor| {
        let y = Tensor::empty(device, &spec).unwrap();
        plan.run(FftArgs::new(x, &y)).map(|()| y)
    };
    assert!(device.record(|| transform(&inputs[0])).unwrap().0.launches() > 1);
    let alone: Vec<_> = inputs.iter().map(|x| transform(x).unwrap().to_bytes().unwrap()).collect();
    let start = std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for (x, expected) in inputs.iter().zip(&alone) {
            scope.spawn(|| {
                start.wait();
                let results: Vec<_> = (0..8).map(|_| transform(x).unwrap()).collect();
                assert!(results.iter().all(|y| y.to_bytes().unwrap() == *expected));
            });
        }
    });
}

#[test]
fn threads_share_the_pool_the_plan_cache_and_a_kernels_arguments() {
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for seed in (thread..800).step_by(8) {
                    let a = square(device(), seed);
                    assert_eq!(values(&Gemm::new().apply(&a, &a).unwrap()), product(&values(&a), &values(&a)));
                }
            });
        }
    });
}

#[test]
fn every_handle_is_send_and_sync() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(clprim::Device, Tensor, clprim::Plan<Gemm>, clprim::Sequence, clprim::Event)>();
    shareable::<(clprim::UserKernel, clprim::Transfer<f32>, clprim::PackedWeights, clprim::Error)>();
    let tensor = square(&super::open(|options| options), 0);
    assert_eq!(std::thread::spawn(move || values(&tensor)).join().unwrap(), super::whole_numbers(64, 0));
}

#[test]
fn plans_that_share_a_kernel_each_get_their_own_scalars_and_offsets() {
    let numbers = super::whole_numbers(3 * 64, 5);
    let stack = Tensor::from_slice(device(), &[24, 8], &numbers).unwrap();
    for (row, alpha) in [(0, 1f32), (8, 1.0), (8, 2.0), (8, 2.0), (0, 2.0), (16, 1.0)] {
        let (a, y) = (stack.slice(0, row..row + 8).unwrap(), square(device(), 0));
        Gemm::new().run(clprim::GemmArgs::new(&a, &a, &y).alpha(alpha.into())).unwrap();
        let expected = product(&numbers[8 * row..], &numbers[8 * row..]).into_iter().map(|sum| alpha * sum);
        assert_eq!(values(&y), expected.collect::<Vec<f32>>());
    }
}
