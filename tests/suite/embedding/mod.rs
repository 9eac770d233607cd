#![allow(unsafe_code)]

mod commands;
mod interop;
mod memory;
mod prelude;
mod scalar_sources;
mod sequences;
mod splitting;
mod threads;
mod transfers;
mod user_kernels;
mod views;

use clprim::{Device, DeviceOptions, Tensor};

/// A device of a test's own, so that its statistics and traces hold nothing else.
fn open(options: impl FnOnce(DeviceOptions) -> DeviceOptions) -> Device {
    options(DeviceOptions::from_env().without_profile()).open().unwrap()
}

/// Small whole numbers, whose sums of products are exact.
fn whole_numbers(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| f32::from(random.i8(-4..5))).collect()
}

/// Most tests multiply matrices of this one size, so that they share a kernel.
const SIDE: usize = 8;

fn square(device: &Device, seed: u64) -> Tensor {
    Tensor::from_slice(device, &[SIDE, SIDE], &whole_numbers(SIDE * SIDE, seed)).unwrap()
}

fn product(a: &[f32], b: &[f32]) -> Vec<f32> {
    (0..SIDE * SIDE).map(|at| (0..SIDE).map(|k| a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE]).sum()).collect()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: clprim::Result<T>, words: &str) {
    let message = outcome.err().expect("this should have been refused").to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

/// A transform of a large prime length, which takes several launches that pass their results through scratch.
fn long_transform(device: &Device) -> (clprim::Plan<clprim::Fft>, clprim::TensorSpec) {
    let spec = clprim::TensorSpec::new(clprim::DType::ComplexF32, &[20_011]).unwrap();
    let plan = clprim::Fft::new().plan(device, &spec).unwrap();
    assert!(plan.scratch_bytes() > 0, "{plan}");
    (plan, spec)
}

fn signal(device: &Device, spec: &clprim::TensorSpec, seed: u64) -> Tensor {
    Tensor::from_bytes(device, spec, bytemuck::cast_slice(&whole_numbers(2 * spec.len(), seed))).unwrap()
}
