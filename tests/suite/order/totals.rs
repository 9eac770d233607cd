//! Reductions and scans: long sums, exact integers and special values.

use clprim::by_name::{Args, Problem};
use clprim::{CrossEntropy, Cumulative, DType, Device, Reduce, Reduction, Scan, ScanArgs, Softmax, Tensor, TensorSpec};
use serde_json::{Value, json};

use super::vector;
use crate::common::{DEVICES, check, device, refusal};

/// Beyond 2^24, where a running f32 sum of ones stops.
const LONG: usize = 20_000_000;

/// The last result of `problem`, on an `x` full of `value`.
fn last_result(device: &Device, problem: &Value, value: f32) -> f64 {
    let problem = Problem::from_json(&problem.to_string()).unwrap();
    let x = Tensor::full(device, problem.spec("x").unwrap().shape(), value).unwrap();
    let y = Tensor::empty(device, problem.spec("y").unwrap()).unwrap();
    problem.run(Args::new().tensor("x", &x).tensor("y", &y)).unwrap();
    f64::from(y.to_vec::<f32>().unwrap().pop().unwrap())
}

fn assert_sums_tenths(device: &Device, problem: Value) {
    let sum = last_result(device, &problem, 0.1);
    assert!((sum / (LONG as f64 / 10.0) - 1.0).abs() < 2e-6, "{sum} from {problem} as {}", device.planning_info().name);
}

#[test]
fn a_long_sum_is_accurate_with_no_scratch() {
    for device in &DEVICES[..2] {
        assert_sums_tenths(device, json!({"op": "reduce", "fn": "sum", "x": [LONG], "axes": [0], "scratch_limit": 0}));
    }
}

#[test]
#[ignore = "compiles each kernel of the scans; `make test-long` runs it"]
fn long_scans_and_sums_of_columns_are_accurate() {
    for device in &DEVICES[..2] {
        for x in [[LONG, 1], [LONG, 2]] {
            assert_sums_tenths(device, json!({"op": "scan", "fn": "sum", "x": x, "axis": 0, "scratch_limit": 0}));
        }
        assert_sums_tenths(device, json!({"op": "scan", "fn": "sum", "x": [LONG]}));
        let columns = json!({"op": "reduce", "fn": "sum", "x": [LONG, 2], "axes": [0], "scratch_limit": 0});
        assert_sums_tenths(device, columns);
    }
}

#[test]
fn a_split_scan_joins_its_parts_in_order() {
    let problem = json!({"op": "scan", "fn": "max", "x": [20_001], "reverse": true, "keep": true, "dtype": "u8"});
    check(&DEVICES[1], &problem, 0);
}

#[test]
fn a_scan_of_integers_is_exact_in_place() {
    let x = vector(device(), &[(1i64 << 60) + 1; 11]);
    Scan::new(Cumulative::Sum).run(ScanArgs::new(&x, &x)).unwrap();
    assert!(x.to_vec::<i64>().unwrap().into_iter().eq((1..12).map(|count| ((1i64 << 60) + 1).wrapping_mul(count))));
}

#[test]
#[ignore = "compiles a kernel for each case; `make test-long` runs it"]
fn long_reductions_keep_every_digit() {
    let reduce = |reduction, x: &Tensor| Reduce::new(reduction, &[0]).apply(x).unwrap();
    let near = vector(device(), &[i64::MAX - 1, i64::MAX, i64::MAX - 2]);
    assert_eq!(reduce(Reduction::Argmin, &near).to_vec::<i64>().unwrap(), [2]);
    let squares = reduce(Reduction::SumOfSquares, &vector(device(), &[i32::MIN, 1]));
    assert_eq!(squares.to_vec::<i64>().unwrap(), [(1 << 62) + 1]);
    let one_set: Vec<_> = (0..1001).map(|n| n == 1000).collect();
    assert_eq!(reduce(Reduction::Any, &vector(device(), &one_set)).to_vec::<bool>().unwrap(), [true]);

    let far: Vec<_> = (0..4098).map(|n| 65536.0f32 + [-1.0, 1.0][n / 3 % 2]).collect();
    let variance = Reduce::new(Reduction::Var, &[0]).correction(0.0).apply(&vector(device(), &far)).unwrap();
    assert!((variance.to_vec::<f32>().unwrap()[0] - 1.0).abs() < 1e-5);

    let halves = vector(device(), &[clprim::half::f16::MAX; 64]);
    let wide = Tensor::empty(device(), &TensorSpec::new(DType::F32, &[1]).unwrap()).unwrap();
    Reduce::new(Reduction::Sum, &[0]).run(clprim::ReduceArgs::new(&halves, &wide)).unwrap();
    assert_eq!(wide.to_vec::<f32>().unwrap(), [64.0 * 65504.0]);
}

#[test]
fn an_infinite_logit_leaves_no_distribution() {
    let mut logits = [0.0; 75];
    logits[1] = f32::INFINITY;
    for device in &DEVICES[..2] {
        let y = Softmax::new().apply(&vector(device, &logits)).unwrap();
        assert!(y.to_vec::<f32>().unwrap().iter().all(|value| value.is_nan()));
    }
    let logarithms = Softmax::new().log(true).apply(&vector(device(), &logits[..3])).unwrap();
    assert!(logarithms.to_vec::<f32>().unwrap().iter().all(|value| value.is_nan()));
    let x = Tensor::from_slice(device(), &[2, 3], &logits[..6]).unwrap();
    let loss = CrossEntropy::new().apply(&x, &vector(device(), &[0i64, 0])).unwrap();
    assert!(loss.to_vec::<f32>().unwrap()[0].is_nan());
}

#[test]
fn options_that_do_not_apply_are_refused() {
    for (problem, cause) in [
        (json!({"op": "reduce", "fn": "sum", "x": [3], "axes": [0], "indices": true}), "max and min"),
        (json!({"op": "reduce", "fn": "mean", "x": [3], "axes": [0], "correction": 0}), "var and std"),
        (json!({"op": "reduce", "fn": "any", "x": [3], "axes": [0], "dtypes": {"y": "f32"}}), "y must be bool"),
        (json!({"op": "reduce", "fn": "sum", "x": [3], "axes": [0], "dtypes": {"y": "i64"}}), "y must be a float"),
        (json!({"op": "reduce", "fn": "argmin", "x": [0], "axes": [0]}), "empty"),
        (json!({"op": "scan", "fn": "max", "x": [3], "exclusive": true}), "sum and prod"),
        (json!({"op": "nll", "x": [3, 2], "label_smoothing": 0.1}), "for cross_entropy"),
        (json!({"op": "cross_entropy", "x": [3, 2], "label_smoothing": 2}), "from 0 to 1"),
        (json!({"op": "layer_norm", "x": [3, 2], "trailing_axes": 3}), "trailing_axes"),
    ] {
        assert!(refusal(&problem).contains(cause), "{problem}: {}", refusal(&problem));
    }
}
