//! The pool, the plan cache and scratch.

use clprim::{DType, Device, Error, FftArgs, Gemm, GemmArgs, Tensor, TensorSpec};

use super::{SIDE, assert_refused, long_transform, open, product, signal, square, values};

fn bytes(device: &Device, count: usize) -> clprim::Result<Tensor> {
    Tensor::empty(device, &TensorSpec::new(DType::U8, &[count])?)
}

#[test]
fn repeated_calls_reuse_one_buffer_and_one_plan() {
    let device = open(|options| options);
    let a = square(&device, 0);
    Gemm::new().apply(&a, &a).unwrap();
    let warm = device.memory_stats();
    for _ in 0..10 {
        Gemm::new().apply(&a, &a).unwrap();
    }
    let after = device.memory_stats();
    assert_eq!((after.allocations, after.reuses, after.cached_plans), (warm.allocations, warm.reuses + 10, 1));
    device.trim();
    let trimmed = device.memory_stats();
    assert_eq!((trimmed.pooled_bytes, trimmed.scratch_bytes, trimmed.cached_plans), (0, 0, 0));
    assert_eq!(values(&Gemm::new().apply(&a, &a).unwrap()), product(&values(&a), &values(&a)));
}

#[test]
fn the_pool_keeps_to_its_limit_by_dropping_its_oldest() {
    let device = open(|options| options.pool_limit(4096));
    for size in [1024, 2048, 1536, 8192] {
        bytes(&device, size).unwrap();
    }
    assert_eq!(device.memory_stats().pooled_bytes, 2048 + 1536);
    assert_eq!(device.memory_stats().peak_bytes, device.memory_stats().used_bytes + 8192);
}

#[test]
fn the_plan_cache_keeps_to_its_limit() {
    let device = open(|options| options.plan_cache_limit(2));
    let a = square(&device, 0);
    let whole = product(&values(&a), &values(&a));
    for rows in [8, 7, 6, 8] {
        assert_eq!(values(&Gemm::new().apply(&a.slice(0, ..rows).unwrap(), &a).unwrap()), whole[..rows * SIDE]);
    }
    assert_eq!(device.memory_stats().cached_plans, 2);
}

#[test]
fn running_out_empties_the_pool_first_then_names_the_sizes() {
    let device = open(|options| options.memory_limit(100_000).pool_limit(100_000));
    bytes(&device, 60_000).unwrap();
    let large = bytes(&device, 99_000).unwrap();
    assert_eq!(device.memory_stats().pooled_bytes, 0);
    assert!(matches!(bytes(&device, 5000), Err(Error::OutOfMemory(_))));
    assert_refused(bytes(&device, 5000), "5000 more bytes, with 99016 of 100000 bytes in use");
    drop(large);
    assert_eq!(values(&square(&device, 1)), super::whole_numbers(64, 1));
    assert_refused(bytes(&device, 1 << 50), "too large");
}

#[test]
fn a_callers_scratch_stands_in_for_the_devices() {
    let device = open(|options| options.lazy_scratch(true));
    let (plan, spec) = long_transform(&device);
    let (x, [ours, theirs]) = (signal(&device, &spec, 0), [1, 2].map(|seed| signal(&device, &spec, seed)));
    let scratch = bytes(&device, plan.scratch_bytes() + 256).unwrap();
    plan.run_with_scratch(FftArgs::new(&x, &theirs), &scratch.slice(0, 256..).unwrap()).unwrap();
    assert_eq!(device.memory_stats().scratch_bytes, 0);
    plan.run(FftArgs::new(&x, &ours)).unwrap();
    assert_eq!(device.memory_stats().scratch_bytes, plan.scratch_bytes());
    assert!(ours.to_bytes().unwrap() == theirs.to_bytes().unwrap());

    for (start, words) in [(512, "needs"), (16, "boundary")] {
        assert_refused(plan.run_with_scratch(FftArgs::new(&x, &ours), &scratch.slice(0, start..).unwrap()), words);
    }
    let shared =
        Tensor::empty(&device, &TensorSpec::new(DType::ComplexF32, &[spec.len() + plan.scratch_bytes()]).unwrap())
            .unwrap();
    let y = shared.slice(0, ..spec.len()).unwrap();
    assert_refused(plan.run_with_scratch(FftArgs::new(&x, &y), &shared), "overlaps y");
}

#[test]
fn no_plan_takes_more_than_the_devices_scratch_limit() {
    let problem = serde_json::json!({"op": "gemm", "a": [32, 65536], "b": [65536, 32]});
    let problem = clprim::internal::ops::parse(&problem).unwrap();
    let scratch_on =
        |device: Device| clprim::internal::runtime::Executable::recipe_only(&device, &problem).unwrap().scratch_bytes;
    let wanted = scratch_on(open(|options| options.plan_as("nvidia-sm80")));
    assert!(wanted > 0);
    assert!(scratch_on(open(|options| options.plan_as("nvidia-sm80").scratch_limit(wanted / 2))) <= wanted / 2);
}

#[test]
fn interleaved_slices_of_one_tensor_may_be_input_and_output() {
    let before = super::whole_numbers(2 * SIDE * SIDE, 4);
    let both = Tensor::from_slice(crate::common::device(), &[SIDE, 2 * SIDE], &before).unwrap();
    let [left, middle, right] = [0, 4, 8].map(|start| both.slice(1, start..start + SIDE).unwrap());
    let a = values(&left);
    assert_refused(Gemm::new().run(GemmArgs::new(&left, &left, &middle)), "overlaps");
    assert_refused(Gemm::new().run(GemmArgs::new(&right, &right, &middle)), "overlaps");
    Gemm::new().run(GemmArgs::new(&left, &left, &right)).unwrap();
    assert_eq!((values(&right), values(&left)), (product(&a, &a), a));
}
