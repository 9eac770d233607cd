mod options;
mod rotary;

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::{Attention, AttentionArgs, AttentionBackwardArgs, DType, Device, DeviceInfo, Normal, Tensor, TensorSpec};
use serde_json::json;

use crate::common::{DEVICES, check, check_random, device, refusal};

fn tensor(device: &Device, shape: [usize; 4], values: &[f32]) -> Tensor {
    Tensor::from_slice(device, &shape, values).unwrap()
}

#[test]
#[ignore = "takes a minute to compile; `make test-long` runs it"]
fn long_random_problems_match_the_reference() {
    check_random("attention", 4);
}

#[test]
fn both_schedules_handle_shared_heads_causality_and_a_mask() {
    let forward = json!({
        "op": "attention", "q": [2, 4, 45, 21], "k": [2, 2, 83, 21], "v": [2, 2, 83, 37],
        "causal": true, "causal_offset": 30, "mask": [4, 45, 83], "keep": true,
    });
    let mut backward = forward.clone();
    (backward["pass"], backward["keep"]) = (json!("backward"), json!(false));
    for device in [&DEVICES[0], &DEVICES[2]] {
        check(device, &forward, 0);
        check(device, &backward, 0);
    }
}

#[test]
fn a_lone_key_gives_no_gradient_of_the_scores() {
    for device in [&DEVICES[0], &DEVICES[2]] {
        let random = |rows, seed| {
            Normal::new().apply(device, &TensorSpec::new(DType::F32, &[1, 1, rows, 67]).unwrap(), seed).unwrap()
        };
        // The only key, and the only one that the causal mask leaves.
        for (queries, keys, causal) in [(200, 1, false), (1, 9, true)] {
            let (q, k, v, dy) = (random(queries, 1), random(keys, 2), random(keys, 3), random(queries, 4));
            let (y, dq, dk) = (random(queries, 5), random(queries, 6), random(keys, 7));
            let statistics = Tensor::full(device, &[1, 1, queries, 2], 0.0f32).unwrap();
            let attention = Attention::new().causal(causal);
            attention.run(AttentionArgs::new(&q, &k, &v, &y).statistics(&statistics)).unwrap();
            let args = AttentionBackwardArgs::new(&q, &k, &v, &y, &statistics, &dy);
            attention.backward().run(args.dq(&dq).dk(&dk)).unwrap();
            for gradient in [dq, dk] {
                assert_eq!(gradient.to_vec::<f32>().unwrap(), vec![0.0; gradient.spec().len()]);
            }
        }
    }
}

#[test]
fn a_step_of_decoding_splits_the_keys() {
    let step =
        json!({"op": "attention", "q": [1, 3, 1, 32], "k": [1, 1, 1100, 32], "v": [1, 1, 1100, 32], "keep": true});
    for device in &DEVICES[..2] {
        assert_ne!(ops::parse(&step).unwrap().default_parameters(device.planning_info())["splits"], 1);
        check(device, &step, 0);
    }
}

#[test]
fn a_depth_of_512_fits_a_small_gpu() {
    let shape = [1, 1, 20, 512];
    check(&DEVICES[2], &json!({"op": "attention", "q": shape, "k": shape, "v": shape}), 0);
}

#[test]
fn scratch_grows_linearly_and_views_are_not_copied() {
    for name in DeviceInfo::described_names() {
        let (device, length) = (DeviceInfo::described(name).unwrap(), 32_768);
        let (shape, permuted) = ([1, 8, length, 64], [length * 512, 64, 512, 1]);
        let strides = json!({"q": permuted, "k": permuted, "v": permuted, "dq": permuted});
        let problem =
            json!({"op": "attention", "q": shape, "k": shape, "v": shape, "pass": "backward", "strides": strides});
        let recipe = Planner::new(&device).plan(&ops::parse(&problem).unwrap()).unwrap();
        let dq_bytes = recipe.parameters["dq_parts"].as_u64().unwrap_or(0) as usize * 8 * length * 64 * 4;
        assert!(dq_bytes <= 256 << 20);
        assert_eq!(recipe.scratch_bytes, 8 * length * 16 + dq_bytes);
    }
}

#[test]
fn hidden_keys_get_no_weight_and_no_gradient() {
    let (device, hidden) = (device(), f32::NEG_INFINITY);
    let (q, k) = (tensor(device, [1, 1, 3, 1], &[1.0; 3]), tensor(device, [1, 1, 2, 1], &[0.0; 2]));
    let v = tensor(device, [1, 1, 2, 1], &[2.0, 6.0]);
    // The queries see the second key; nothing; and both, under a mask so large that it absorbs the scores.
    let mask = tensor(device, [1, 1, 3, 2], &[hidden, 0.0, hidden, hidden, f32::MIN, f32::MIN]);
    let empty = |shape: &[usize]| Tensor::empty(device, &TensorSpec::new(DType::F32, shape).unwrap()).unwrap();
    let (y, statistics, dk, dv) = (empty(q.shape()), empty(&[1, 1, 3, 2]), empty(k.shape()), empty(k.shape()));
    Attention::new().run(AttentionArgs::new(&q, &k, &v, &y).mask(&mask).statistics(&statistics)).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [6.0, 0.0, 4.0]);

    let args = AttentionBackwardArgs::new(&q, &k, &v, &y, &statistics, &q).mask(&mask).dk(&dk).dv(&dv);
    Attention::new().backward().run(args).unwrap();
    assert_eq!((dk.to_vec::<f32>().unwrap(), dv.to_vec::<f32>().unwrap()), (vec![-1.0, 1.0], vec![0.5, 1.5]));
}

#[test]
fn empty_sides_give_zeros() {
    for (queries, keys) in [(5, 0), (0, 5)] {
        let (q, k) = ([1, 2, queries, 8], [1, 2, keys, 8]);
        for pass in ["forward", "backward"] {
            for device in &DEVICES[..2] {
                check(device, &json!({"op": "attention", "q": q, "k": k, "v": k, "pass": pass}), 0);
            }
        }
    }
}

#[test]
fn bad_problems_are_refused_by_name() {
    for (change, words) in [
        (json!({"q": [3, 5, 8]}), "q must be [batch, heads, length, depth]"),
        (json!({"q": [1, 3, 5, 8]}), "multiple of k's 2 heads"),
        (json!({"q": [1, 2, 5, 9]}), "agree in batch and depth"),
        (json!({"v": [1, 2, 6, 8]}), "agree in batch, heads and length"),
        (json!({"mask": [7, 5]}), "does not broadcast"),
        (json!({"causal_offset": 2}), "needs causal"),
        (json!({"window": 2}), "window needs causal"),
        (json!({"window": 0, "causal": true}), "window must be at least 1"),
        (json!({"dropout": 1.5}), "dropout must be from 0 to 1"),
        (json!({"seed": 1}), "seed needs dropout"),
        (json!({"lengths": true, "dtypes": {"lengths": "f32"}}), "lengths must be one of"),
    ] {
        let mut problem = json!({"op": "attention", "q": [1, 2, 5, 8], "k": [1, 2, 7, 8], "v": [1, 2, 7, 8]});
        problem.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        assert!(refusal(&problem).contains(words), "{}", refusal(&problem));
    }
}
