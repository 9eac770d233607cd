use clprim::{DType, Dropout, DropoutArgs, DropoutBackwardArgs, Layout, Normal, Tensor, TensorSpec, Uniform};
use serde_json::json;

use crate::common::{DEVICES, check_random, device, refusal};

const COUNT: usize = 1 << 16;

fn mean(values: impl Iterator<Item = f32>) -> f64 {
    values.map(f64::from).sum::<f64>() / COUNT as f64
}

#[test]
fn random_problems_match_the_reference() {
    for op in ["uniform", "normal", "dropout"] {
        check_random(op, 3);
    }
}

#[test]
fn the_numbers_depend_on_neither_the_schedule_nor_the_layout() {
    let spec = TensorSpec::new(DType::F32, &[2, 12, 5, 7]).unwrap();
    let draw = |device, spec: &TensorSpec| Uniform::new().apply(device, spec, 9).unwrap().to_vec::<f32>().unwrap();
    assert_eq!(draw(&DEVICES[0], &spec), draw(&DEVICES[1], &spec.clone().with_layout(Layout::ChannelsLast)));
}

#[test]
fn normal_numbers_have_the_right_moments_and_neighbouring_seeds_are_unrelated() {
    let spec = TensorSpec::new(DType::F32, &[COUNT]).unwrap();
    let [a, b, c] =
        [0, 1, 1 << 32].map(|seed| Normal::new().apply(device(), &spec, seed).unwrap().to_vec::<f32>().unwrap());
    // Each bound is five standard errors.
    for (power, expected, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (4, 3.0, 96.0)] {
        let moment = mean(a.iter().map(|value| value.powi(power)));
        assert!((moment - expected).abs() < 5.0 * (variance / COUNT as f64).sqrt(), "moment {power} is {moment}");
    }
    for other in [&a[1..], &b, &c] {
        assert!(mean(a.iter().zip(other).map(|(a, b)| a * b)).abs() < 5.0 / 256.0);
    }
}

#[test]
fn dropout_drops_its_share_and_backward_draws_the_same_mask() {
    let ones = || Tensor::from_slice(device(), &[COUNT], &vec![1.0f32; COUNT]).unwrap();
    let (x, dx) = (ones(), ones());
    Dropout::new(0.25).run(DropoutArgs::new(&x, &x, 5)).unwrap();
    Dropout::new(0.25).backward().run(DropoutBackwardArgs::new(&ones(), &dx, 5)).unwrap();
    let y = x.to_vec::<f32>().unwrap();
    assert_eq!(y, dx.to_vec::<f32>().unwrap());
    assert!((mean(y.iter().map(|&value| f32::from(value == 0.0))) - 0.25).abs() < 0.01);
    for (p, expected) in [(0.0, 1.0), (1.0, 0.0)] {
        assert_eq!(Dropout::new(p).apply(&ones(), 5).unwrap().to_vec::<f32>().unwrap(), vec![expected; COUNT]);
    }
}

#[test]
fn bad_problems_are_refused_by_name() {
    for (problem, words) in [
        (json!({"op": "dropout", "x": [3], "p": 1.5}), "p must be from 0 to 1"),
        (json!({"op": "uniform", "y": [3], "low": 2}), "low 2 and high 1"),
        (json!({"op": "normal", "y": [3], "deviation": -1}), "deviation"),
        (json!({"op": "normal", "y": [65536, 32768]}), "too large"),
    ] {
        assert!(refusal(&problem).contains(words), "{}", refusal(&problem));
    }
}

#[test]
fn rounding_takes_no_uniform_number_out_of_its_range() {
    use clprim::{DType, TensorSpec, Uniform};

    let extremes = |dtype, count, low, high| {
        let spec = TensorSpec::new(dtype, &[count]).unwrap();
        let drawn = Uniform::new().range(low, high).apply(crate::common::device(), &spec, 1).unwrap();
        let values = clprim::internal::check::decode(dtype, &drawn.to_bytes().unwrap());
        values.iter().fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)))
    };
    for (dtype, digits) in [(DType::F16, 11), (DType::BF16, 8)] {
        assert_eq!(extremes(dtype, 10_000_000, 0.0, 1.0).1, 1.0 - 0.5f64.powi(digits), "{dtype}");
        assert_eq!(extremes(dtype, 100_000, 3.0, 3.0), (3.0, 3.0));
    }
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        for (low, high) in [(0.1f32, 0.3f32), (-0.3, -0.1), (-1e-6, 0.0), (1000.0, 1008.0), (0.0, 70_000.0)] {
            let (least, most) = extremes(dtype, 100_000, low.into(), high.into());
            assert!(least >= low.into() && most < high.into(), "{dtype} on [{low}, {high}) has {least} and {most}");
        }
    }
    assert_eq!(extremes(DType::F32, 100_000, 16_777_216.0, 16_777_220.0), (16_777_216.0, 16_777_218.0));
}
