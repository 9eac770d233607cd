//! Recording, replaying and tracing.

use clprim::{FftArgs, Gemm, Tensor};
use serde_json::Value;

use super::{assert_refused, long_transform, open, product, signal, square, values, whole_numbers};
use crate::common::device;

#[test]
fn a_replay_reads_new_inputs_and_keeps_its_intermediates() {
    let device = open(|options| options);
    let (x, w) = (square(&device, 0), square(&device, 1));
    let (sequence, y) = device.record(|| Gemm::new().apply(&Gemm::new().apply(&x, &w)?, &w)).unwrap();
    // It would be given the intermediate's buffer if the sequence had let that go.
    let bystander = square(&device, 2);
    for seed in 3..6 {
        x.write(&whole_numbers(64, seed)).unwrap();
        sequence.run().unwrap();
        assert_eq!(values(&y), product(&product(&values(&x), &values(&w)), &values(&w)));
    }
    assert_eq!(values(&bystander), whole_numbers(64, 2));
    let (twice, ()) = device.record(|| sequence.run().and(sequence.run())).unwrap();
    assert_eq!(twice.launches(), 2 * sequence.launches());
}

#[test]
fn a_sequence_shares_the_scratch_and_survives_a_trim() {
    let device = open(|options| options);
    let (plan, spec) = long_transform(&device);
    let [x, middle, y] = [0, 1, 2].map(|seed| signal(&device, &spec, seed));
    let steps = || plan.run(FftArgs::new(&x, &middle)).and(plan.run(FftArgs::new(&middle, &y)));
    let (sequence, ()) = device.record(steps).unwrap();
    assert_eq!(sequence.scratch_bytes(), plan.scratch_bytes());
    let first = y.to_bytes().unwrap();
    y.map(|values: &mut [clprim::num_complex::Complex32]| values.fill(0.0.into())).unwrap();
    device.trim();
    sequence.run().unwrap();
    assert!(y.to_bytes().unwrap() == first);
}

#[test]
fn a_recording_holds_only_its_own_thread_and_ends_on_failure() {
    let (device, a) = (device(), square(device(), 0));
    let elsewhere = || std::thread::scope(|scope| scope.spawn(|| Gemm::new().apply(&a, &a)).join().unwrap());
    assert_eq!(device.record(elsewhere).unwrap().0.launches(), 0);
    assert_refused(device.record(|| device.record(|| Ok(()))), "already recording");
    assert!(device.record(|| Gemm::new().apply(&a, &a)).unwrap().0.launches() > 0);
}

#[test]
fn a_trace_has_each_operation_and_its_kernels() {
    let device = open(|options| options);
    let a = square(&device, 0);
    let (sequence, _): (_, Tensor) = device.record(|| Gemm::new().apply(&a, &a)).unwrap();
    assert_refused(device.finish_trace(), "no trace");
    device.start_trace().unwrap();
    Gemm::new().apply(&a, &a).unwrap();
    sequence.run().unwrap();
    let trace = device.finish_trace().unwrap();

    assert_eq!(trace.operations().filter(|(name, time)| name.starts_with("gemm") && !time.is_zero()).count(), 2);
    let table = trace.to_string();
    assert!(table.lines().count() == 2 && table.contains("100.0%       2") && table.contains("[8, 8]"), "{table}");
    let chrome: Value = serde_json::from_str(&trace.to_chrome_json()).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    assert_eq!(events.len(), 2 + 2 * sequence.launches());
    assert!(events[1]["cat"] == "kernel" && events[1]["ts"].as_f64() >= events[0]["ts"].as_f64());
}
