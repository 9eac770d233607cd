//! Lengths, windows, dropout, mixed dtypes and long sums.

use clprim::half::bf16;
use clprim::internal::ops;
use clprim::{
    Attention, AttentionArgs, AttentionBackwardArgs, DType, Device, DeviceInfo, DeviceOptions, Error, Normal, Tensor,
    TensorSpec,
};
use serde_json::json;

use crate::common::{DEVICES, check, device};

fn random(device: &Device, shape: [usize; 4], seed: u64) -> Tensor {
    Normal::new().apply(device, &TensorSpec::new(DType::F32, &shape).unwrap(), seed).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_every_option_at_once_matches_the_reference() {
    let forward = json!({
        "op": "attention", "q": [3, 4, 45, 24], "k": [3, 2, 183, 24], "v": [3, 2, 183, 24], "mask": [45, 183],
        "causal": true, "lengths": true, "window": 70, "dropout": 0.3, "seed": 5,
        "dtypes": {"k": "f16", "v": "f16", "mask": "bool"},
    });
    let (mut backward, mut step) = (forward.clone(), forward.clone());
    (backward["pass"], step["q"][2], step["mask"][0]) = (json!("backward"), json!(1), json!(1));
    assert_eq!(
        ops::parse(&step).unwrap().default_parameters(&DeviceInfo::described("avx2-cpu").unwrap())["algorithm"],
        "vector_decoding"
    );
    for device in [&DEVICES[0], &DEVICES[2]] {
        check(device, &backward, 0);
        check(device, &step, 0);
    }
}

#[test]
fn what_lies_beyond_a_length_is_never_read() {
    for (name, queries) in [("avx2-cpu", 2), ("avx2-cpu", 20), ("small-gpu", 2), ("small-gpu", 20)] {
        // A fault goes to whoever waits next, so this test has devices of its own.
        let device = DeviceOptions::from_env().plan_as(name).open().unwrap();
        let (q, y) = (random(&device, [1, 1, queries, 8], 1), random(&device, [1, 1, queries, 8], 2));
        let clean = random(&device, [1, 1, 300, 8], 3);
        let spoiled = [&values(&clean)[..37 * 8], &[f32::NAN; 263 * 8]].concat();
        let spoiled = Tensor::from_slice(&device, clean.shape(), &spoiled).unwrap();
        let run = |cache: &Tensor, length: i32| {
            let lengths = Tensor::from_slice(&device, &[1], &[length]).unwrap();
            Attention::new().causal(true).run(AttentionArgs::new(&q, cache, cache, &y).lengths(&lengths)).unwrap();
            y.to_vec::<f32>()
        };
        assert_eq!(run(&spoiled, 37).unwrap(), run(&clean, 37).unwrap());
        for (length, nearest) in [(301, 300), (i32::MAX, 300), (i32::MIN, 0)] {
            assert!(matches!(run(&clean, length), Err(Error::Fault(message)) if message.contains(&length.to_string())));
            assert_eq!(values(&y), run(&clean, nearest).unwrap());
        }
    }
}

#[test]
fn dropout_keeps_its_share_independently_for_each_seed_query_and_key() {
    // With equal scores and the identity for values, y shows the weights.
    let (size, chance) = (128, 0.25);
    let identity: Vec<_> = (0..size * size).map(|at| f32::from(at / size == at % size)).collect();
    let v = Tensor::from_slice(device(), &[1, 1, size, size], &identity).unwrap();
    let [zeros, y] = [(); 2].map(|()| Tensor::full(device(), v.shape(), 0.0f32).unwrap());
    let dropped = |seed| -> Vec<bool> {
        Attention::new().dropout(chance).run(AttentionArgs::new(&zeros, &zeros, &v, &y).seed(seed)).unwrap();
        values(&y).iter().map(|&weight| weight == 0.0).collect()
    };
    let first = dropped(1);
    let others = [dropped(2), dropped(1 + (1 << 32)), first[1..].into(), first[size..].into()];
    let share =
        |other: &[bool]| first.iter().zip(other).filter(|(a, b)| **a && **b).count() as f64 / other.len() as f64;
    assert!((share(&first) - chance).abs() < 0.015);
    assert!(others.iter().all(|other| (share(other) - chance * chance).abs() < 0.008));
}

#[test]
fn a_wide_y_keeps_the_gradients_of_very_low_scores() {
    let (device, shape) = (device(), [1, 1, 32, 16]);
    let rounded = |seed, shift: f32| {
        let numbers: Vec<_> =
            values(&random(device, shape, seed)).iter().map(|value| bf16::from_f32(value + shift)).collect();
        Tensor::from_slice(device, &shape, &numbers).unwrap()
    };
    // Scores are near 16 × 8.66 × −8.66 / 4, which is −300.
    let [q, k, v, dy] = [(1, 8.66), (2, -8.66), (3, 0.0), (4, 0.0)].map(|(seed, shift)| rounded(seed, shift));
    let gradient_of_k = |[q, k, v, dy]: [Tensor; 4]| {
        let (y, dk, statistics) =
            (random(device, shape, 0), random(device, shape, 0), random(device, [1, 1, 32, 2], 0));
        Attention::new().run(AttentionArgs::new(&q, &k, &v, &y).statistics(&statistics)).unwrap();
        assert!(values(&statistics).chunks(2).all(|pair| pair[0] < -200.0));
        Attention::new().backward().run(AttentionBackwardArgs::new(&q, &k, &v, &y, &statistics, &dy).dk(&dk)).unwrap();
        values(&dk)
    };
    let wanted = gradient_of_k([&q, &k, &v, &dy].map(|tensor| tensor.to_dtype(DType::F32).unwrap()));
    let largest = wanted.iter().fold(0.0, |largest, value| value.abs().max(largest));
    assert!(gradient_of_k([q, k, v, dy]).iter().zip(&wanted).all(|(got, want)| (got - want).abs() < 1e-4 * largest));
}

fn assert_long_sums_are_good(device: &Device, queries: usize) {
    let rows = 1 << 20;
    let full = |rows, value: f32| Tensor::full(device, &[1, 1, rows, 2], value).unwrap();
    // One running sum of these would be off by a hundredth.
    let (few, many, tenths) = (full(queries, 0.0), full(rows, 0.0), full(rows, 0.1));
    let y = Attention::new().apply(&few, &many, &tenths).unwrap();
    assert!(values(&y).iter().all(|mean| (mean / 0.1 - 1.0).abs() < 5e-5), "{:?}", values(&y));

    let (key, dv, statistics) = (full(1, 0.0), full(1, 0.0), full(rows, 0.0));
    let y = full(rows, 0.0);
    Attention::new().run(AttentionArgs::new(&many, &key, &key, &y).statistics(&statistics)).unwrap();
    let args = AttentionBackwardArgs::new(&many, &key, &key, &y, &statistics, &tenths);
    Attention::new().backward().run(args.dv(&dv)).unwrap();
    assert!(values(&dv).iter().all(|sum| (sum / (0.1 * rows as f32) - 1.0).abs() < 5e-5), "{:?}", values(&dv));
}

#[test]
fn a_sum_over_very_many_rows_is_made_in_stretches() {
    assert_long_sums_are_good(&DEVICES[0], 9);
    assert_long_sums_are_good(&DEVICES[2], 9);
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_sums_are_carried_where_stretches_have_no_room() {
    let device = DeviceOptions::from_env().without_profile().plan_as("small-gpu").scratch_limit(0).open().unwrap();
    let (keys, tenths) = [0f32, 0.1].map(|value| Tensor::full(&device, &[1, 1, 1 << 20, 4], value).unwrap()).into();
    for queries in [1, 9] {
        let y = Attention::new().apply(&keys.slice(2, ..queries).unwrap(), &keys, &tenths).unwrap();
        assert!(values(&y).iter().all(|mean| (mean / 0.1 - 1.0).abs() < 1e-5), "{:?}", values(&y));
    }
    // There is room for the backward pass's summaries alone.
    let limit = 16 << 20;
    let options = DeviceOptions::from_env().without_profile().plan_as("small-gpu");
    assert_long_sums_are_good(&options.scratch_limit(limit).open().unwrap(), 9);

    // With real scores, what was carried must follow each rise of the largest.
    for (queries, pass, limit) in [(1, "forward", 0), (9, "forward", 0), (9, "backward", 1024)] {
        let (q, k) = ([1, 1, queries, 4], [1, 1, 20_000, 4]);
        check(
            &DEVICES[2],
            &json!({"op": "attention", "q": q, "k": k, "v": k, "pass": pass, "scratch_limit": limit}),
            0,
        );
    }
}
