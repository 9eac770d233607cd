//! Sampling: the distribution itself, which the references share with the kernels, and rows that have none.

use clprim::{DeviceOptions, Sample, Tensor};
use serde_json::json;

use crate::common::{DEVICES, device, refusal};

const ROWS: usize = 20_000;
const CHANCES: [f32; 6] = [0.1, 0.0, 0.4, 0.05, 0.3, 0.15];

fn draw(sample: &Sample, row: [f32; 6], seed: u64) -> Vec<i64> {
    let x = Tensor::from_slice(device(), &[ROWS, 6], &row.repeat(ROWS)).unwrap();
    sample.apply(&x, seed).unwrap().to_vec().unwrap()
}

/// Each class comes within four standard deviations of its share of `weights`.
#[track_caller]
fn assert_distributed(classes: impl Iterator<Item = i64> + Clone, weights: [f32; 6]) {
    let (count, total) = (classes.clone().count() as f32, weights.iter().sum::<f32>());
    for (class, weight) in weights.into_iter().enumerate() {
        let (seen, chance) = (classes.clone().filter(|&drawn| drawn == class as i64).count() as f32, weight / total);
        let allowed = 4.0 * (count * chance * (1.0 - chance)).sqrt();
        assert!((seen - count * chance).abs() <= allowed, "class {class} came {seen} times in {count}");
    }
}

#[test]
fn logits_are_drawn_by_their_temperature_top_k_and_top_p() {
    let (logits, sample) = (CHANCES.map(f32::ln), Sample::logits().top_k(4));
    let cooled = sample.clone().temperature(0.5).top_p(1.0);
    assert_distributed(draw(&cooled, logits, 1).into_iter(), [0.01, 0.0, 0.16, 0.0, 0.09, 0.0225]);
    assert_distributed(draw(&sample.clone().top_p(0.75), logits, 2).into_iter(), [0.0, 0.0, 0.4, 0.0, 0.3, 0.15]);
    assert_eq!(draw(&sample.clone().top_p(0.0), logits, 3), [2; ROWS]);
    assert_eq!(draw(&sample.top_p(1.0).temperature(0.0), [0.0, 3.0, 1.0, 3.0, 3.0, 2.0], 4), [1; ROWS]);
    assert_eq!(draw(&cooled, logits, 5), draw(&cooled, logits, 5));
    assert_ne!(draw(&cooled, logits, 5), draw(&cooled, logits, 6));
}

#[test]
fn without_replacement_the_second_is_drawn_from_the_rest() {
    let pairs = draw(&Sample::probabilities().samples(2), CHANCES, 7);
    assert_distributed(pairs.iter().copied().step_by(2), CHANCES);
    let after_the_likeliest = pairs.chunks(2).filter(|pair| pair[0] == 2).map(|pair| pair[1]);
    assert_distributed(after_the_likeliest, [0.1, 0.0, 0.0, 0.05, 0.3, 0.15]);
}

#[test]
fn a_row_that_is_no_distribution_is_reported() {
    // A device of its own, since any wait on it could take the fault.
    let device = DeviceOptions::from_env().without_profile().open().unwrap();
    for bad in [f32::NAN, f32::INFINITY, -1.0, 0.0] {
        let second = [0.0, bad, 0.0, 0.0, 0.0, if bad == 0.0 { 0.0 } else { 1.0 }];
        let x = Tensor::from_slice(&device, &[2, 6], &[CHANCES, second].concat()).unwrap();
        let y = Sample::probabilities().samples(2).apply(&x, 0).unwrap();
        assert!(device.synchronize().unwrap_err().to_string().contains("row 1 "), "{bad}");
        assert_eq!(y.to_vec::<i64>().unwrap()[2..], [0, 0]);
    }
}

#[test]
#[ignore = "compiles split scans in both schedules; `make test-long` runs it"]
fn long_both_schedules_draw_the_same_tokens_from_a_large_vocabulary() {
    let logits: Vec<_> = (0..262_144).map(|n| (n % 1013 * 7919 % 1013) as f32 / 50.0).collect();
    let [on_cpu, on_gpu] = [0, 1].map(|index| {
        let sample = Sample::logits().top_p(0.9).samples(16).replacement(true);
        sample.apply(&super::vector(&DEVICES[index], &logits), 3).unwrap().to_vec::<i64>().unwrap()
    });
    assert_eq!(on_cpu, on_gpu);
    assert!(on_cpu.iter().all(|&token| logits[token as usize] > 17.9), "{on_cpu:?}");
}

#[test]
fn impossible_draws_are_refused() {
    for (mut fields, cause) in [
        (json!({"samples": 6}), "6 samples cannot be drawn from 5"),
        (json!({"samples": 3, "top_k": 2}), "3 samples cannot be drawn from 2"),
        (json!({"top_k": 0}), "top_k"),
        (json!({"top_p": 1.5}), "top_p"),
        (json!({"temperature": 0.5}), "needs logits"),
        (json!({"temperature": -1, "logits": true}), "temperature"),
        (json!({"x": [2, 0]}), "at least one class"),
        (json!({"x": [(1 << 24) + 1]}), "too large"),
    ] {
        fields["op"] = json!("sample");
        fields.as_object_mut().unwrap().entry("x").or_insert(json!([2, 5]));
        assert!(refusal(&fields).contains(cause), "{fields}: {}", refusal(&fields));
    }
}
