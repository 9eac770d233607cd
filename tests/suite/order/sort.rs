//! Sort and top-k. Sizes are arguments of their kernels, so many sizes cost no more compiles than one.

use clprim::{DType, Sort, TensorSpec, TopK};
use serde_json::json;

use super::vector;
use crate::common::{DEVICES, check, device, refusal};

#[test]
fn rows_of_every_size_are_sorted_in_both_schedules() {
    for device in &DEVICES[..2] {
        for x in [[1, 1], [700, 3], [9, 33], [3, 2048], [2, 2049], [2, 7001]] {
            check(device, &json!({"op": "sort", "x": x, "descending": x[0] == 2}), 0);
        }
        for k in [0, 1, 32, 33, 512, 513, 2500] {
            check(device, &json!({"op": "top_k", "x": [2, 9001], "k": k, "largest": k != 33}), 0);
        }
        check(device, &json!({"op": "sort", "x": [5, 3000], "scratch_limit": 100_000}), 0);
    }
}

#[test]
fn equal_elements_keep_their_order_and_their_bits() {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let values = [0.0, -nan, -0.0, infinity, nan, -infinity, 0.0, 1e-45];
    for device in &DEVICES[..2] {
        for (descending, order) in [(false, [5, 0, 2, 6, 7, 3, 1, 4]), (true, [1, 4, 3, 7, 0, 2, 6, 5])] {
            let (y, indices) = Sort::new().descending(descending).apply(&vector(device, &values)).unwrap();
            assert_eq!(indices.to_vec::<i64>().unwrap(), order);
            let bits: Vec<_> = y.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits).collect();
            assert_eq!(bits, order.map(|index| values[index as usize].to_bits()));
        }
    }
}

#[test]
fn a_vocabulary_of_ties_is_ranked_by_index() {
    let values: Vec<_> = (0..262_144).map(|n| (n / 1000) as f32).collect();
    for device in &DEVICES[..2] {
        let (_, best) = TopK::new(200).apply(&vector(device, &values)).unwrap();
        assert!(best.to_vec::<i64>().unwrap().into_iter().eq((262_000..262_144).chain(261_000..261_056)));
        let (_, all) = Sort::new().apply(&vector(device, &values)).unwrap();
        assert!(all.to_vec::<i64>().unwrap().into_iter().eq(0..262_144));
    }
}

#[test]
#[ignore = "compiles the sorts for 64-bit keys; `make test-long` runs it"]
fn long_integers_are_sorted_by_all_their_bits() {
    let values: Vec<_> = (0..3000).map(|n| [i64::MAX - n, i64::MIN + n, n << 32][n as usize % 3]).collect();
    let mut expected = values.clone();
    expected.sort_unstable();
    for device in &DEVICES[..2] {
        assert_eq!(Sort::new().apply(&vector(device, &values)).unwrap().0.to_vec::<i64>().unwrap(), expected);
    }
}

#[test]
fn impossible_orders_are_refused() {
    assert!(refusal(&json!({"op": "top_k", "x": [2, 5], "k": 6})).contains("k is 6"));
    assert!(refusal(&json!({"op": "sort", "x": [1u64 << 31]})).contains("too large"));
    assert!(refusal(&json!({"op": "sort", "x": [3], "axis": 1})).contains("axis"));
    let empty = TensorSpec::new(DType::F32, &[4, 0]).unwrap();
    assert_eq!(Sort::new().plan(device(), &empty).unwrap().spec("indices").unwrap().shape(), [4, 0]);
}
