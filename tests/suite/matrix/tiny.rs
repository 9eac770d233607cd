//! Large batches of tiny matrices.

use clprim::{Gemm, GemmArgs, Tensor};
use serde_json::json;

use crate::common::{check, device};

#[test]
fn tiny_products_match_the_reference() {
    // Read in place with repeated columns; staged by vectors; staged element by element; one column.
    let problems = [
        json!({"a": [700, 13, 5], "b": [700, 5, 13], "bias": true, "activation": "relu"}),
        json!({"a": [9, 8, 3, 3], "b": [9, 8, 3, 3], "beta": 0.5, "dtype": "f16"}),
        json!({"a": [70, 7, 9], "b": [70, 11, 7], "trans_a": true, "trans_b": true}),
        json!({"a": [300, 3, 3], "b": [300, 3, 1]}),
    ];
    for mut problem in problems {
        (problem["op"], problem["algorithm"]) = ("gemm".into(), "tiny".into());
        check(device(), &problem, 0);
    }
}

#[test]
fn a_result_that_is_its_own_residual_is_added_to_once() {
    let ones = || Tensor::full(device(), &[4000, 13, 13], 1.0f32).unwrap();
    let (a, y) = (ones(), ones());
    let args = GemmArgs::new(&a, &a, &y).residual(&y);
    Gemm::new().plan_for(args.clone()).unwrap().run(args).unwrap();
    assert!(y.to_vec::<f32>().unwrap().iter().all(|&value| value == 14.0));
}
