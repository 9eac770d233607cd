use clprim::{DeviceOptions, Error, Rotary, RotaryAppendArgs, RotaryArgs, Tensor};
use serde_json::json;

use crate::common::{check_random, device, refusal};

#[test]
fn random_problems_match_the_reference() {
    check_random("rotary", 2);
    check_random("rotary_append", 2);
}

#[test]
fn late_and_negative_positions_lose_no_accuracy() {
    let positions = [1i64 << 33, -7, 123_456_789];
    let x = Tensor::from_slice(device(), &[1, 1, 3, 2], &[1.0f32, 0.0].repeat(3)).unwrap();
    let tensor = Tensor::from_slice(device(), &[3], &positions).unwrap();
    Rotary::new().run(RotaryArgs::new(&x, &x).positions(&tensor)).unwrap();
    for (pair, position) in x.to_vec::<f32>().unwrap().chunks(2).zip(positions) {
        let (sine, cosine) = (position as f64).sin_cos();
        assert!((f64::from(pair[0]) - cosine).hypot(f64::from(pair[1]) - sine) < 2e-6, "{pair:?} at {position}");
    }
}

#[test]
fn a_length_outside_the_cache_writes_nothing_there() {
    // A fault goes to whoever waits next, so this test has a device of its own.
    let device = DeviceOptions::from_env().open().unwrap();
    let full = |rows, value: f32| Tensor::full(&device, &[1, 1, rows, 4], value).unwrap();
    let (new, y, keys, values) = (full(2, 1.0), full(2, 0.0), full(5, 7.0), full(5, 7.0));
    for length in [6, -1, i32::MIN, i32::MAX] {
        let lengths = Tensor::from_slice(&device, &[1], &[length]).unwrap();
        Rotary::new().appending().run(RotaryAppendArgs::new(&new, &new, &new, &lengths, &keys, &values, &y)).unwrap();
        assert!(matches!(device.synchronize(), Err(Error::Fault(message)) if message.contains(&length.to_string())));
        assert_eq!([keys.to_vec::<f32>().unwrap(), values.to_vec().unwrap()], [[7.0; 20]; 2]);
    }
}

#[test]
fn bad_problems_are_refused_by_name() {
    let llama3 =
        json!({"type": "llama3", "factor": 8, "low_freq_factor": 4, "high_freq_factor": 4, "original_length": 9});
    for (change, words) in [
        (json!({"x": [5, 8]}), "x must be [batch, heads, length, depth]"),
        (json!({"x": [2, 1, 5, 7]}), "depth of x must be even"),
        (json!({"rotated": 10}), "rotated must be an even number from 2 to the depth 8"),
        (json!({"positions": [5, 2]}), "positions must be [5] or [2, 5]"),
        (json!({"base": 0}), "base must be"),
        (json!({"scaling": {"type": "linear", "factor": 0}}), "factor must be"),
        (json!({"scaling": llama3}), "low_freq_factor 4"),
        (json!({"scaling": {"type": "yarn"}}), "unknown variant `yarn`"),
    ] {
        let mut problem = json!({"op": "rotary", "x": [2, 1, 5, 8]});
        problem.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        assert!(refusal(&problem).contains(words), "{}", refusal(&problem));
    }
}
