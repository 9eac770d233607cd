use clprim::ndarray::Array4;
use clprim::{Conv, ConvAlgorithm, ConvArgs, Layout, Tensor};
use serde_json::{Value, json};

use crate::common::{DEVICES, check, check_random, device, refusal};

/// `base` with some fields added or replaced.
fn with(base: &Value, changes: Value) -> Value {
    let mut problem = base.clone();
    problem.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    problem
}

#[test]
fn random_convolutions_match_the_reference() {
    check_random("conv", 2);
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_more_random_convolutions_match_the_reference() {
    check_random("conv", 6);
}

#[test]
fn random_transposed_convolutions_match_the_reference() {
    check_random("conv_transpose", 2);
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_winograd_matches_the_reference_in_slices() {
    let base = json!({"op": "conv", "x": [3, 11, 13, 10], "w": [19, 11, 3, 3], "padding": 1, "scratch_limit": 260_000});
    let backward = json!({"algorithm": "winograd_4x4", "pass": "backward", "layout": "channels_last"});
    check(&DEVICES[0], &with(&base, backward), 0);
    check(&DEVICES[1], &with(&base, json!({"algorithm": "winograd_2x2", "w": [19, 11, 5, 3], "bias": true})), 0);
}

#[test]
fn the_direct_kernels_match_the_reference() {
    let base =
        json!({"op": "conv", "x": [2, 8, 9, 19], "w": [8, 1, 3, 3], "groups": 8, "padding": 1, "algorithm": "direct"});
    check(&DEVICES[0], &with(&base, json!({"pass": "backward"})), 0);
    check(&DEVICES[2], &with(&base, json!({"pass": "backward", "layout": "channels_last"})), 0);
}

#[test]
fn implicit_gemm_matches_the_reference_on_a_first_layer() {
    let stem = json!({"op": "conv", "x": [2, 3, 21, 38], "w": [20, 3, 7, 7], "stride": 2, "padding": 3});
    check(&DEVICES[0], &with(&stem, json!({"layout": "channels_last", "packed": true})), 0);
    check(&DEVICES[0], &stem, 0);
    check(&DEVICES[1], &stem, 0);
}

#[test]
fn packed_weights_give_the_same_result_in_the_inputs_layout() {
    let upload = |shape| {
        let values = Array4::from_shape_fn(shape, |(n, c, y, x)| ((n + 2 * c + 3 * y + 5 * x) % 7) as f32 - 3.0);
        Tensor::from_array(device(), &values).unwrap().to_layout(Layout::ChannelsLast).unwrap()
    };
    let (x, w) = (upload((3, 11, 13, 10)), upload((19, 11, 3, 3)));
    let conv = Conv::new().padding(1).algorithm(ConvAlgorithm::Winograd4x4);
    let expected = conv.apply(&x, &w).unwrap();
    assert!(expected.spec().is_dense(Layout::ChannelsLast));

    let packed = conv.clone().packed(true);
    let (plan, other) =
        (packed.plan(device(), x.spec(), w.spec()).unwrap(), packed.plan(device(), x.spec(), w.spec()).unwrap());
    assert!(plan.scratch_bytes() < conv.plan(device(), x.spec(), w.spec()).unwrap().scratch_bytes());
    let (filter, y) = (plan.pack(&w).unwrap(), Tensor::empty(device(), expected.spec()).unwrap());
    plan.run(ConvArgs::packed(&x, &filter, &y)).unwrap();
    for (got, want) in y.to_vec::<f32>().unwrap().iter().zip(expected.to_vec::<f32>().unwrap()) {
        assert!((got - want).abs() < 1e-2, "{got} is not {want}");
    }
    other.run(ConvArgs::packed(&x, &filter, &y)).unwrap();
    let unpacked = conv.plan(device(), x.spec(), w.spec()).unwrap();
    assert!(unpacked.run(ConvArgs::packed(&x, &filter, &y)).unwrap_err().to_string().contains("another plan"));
    assert!(plan.run(ConvArgs::new(&x, &w, &y)).unwrap_err().to_string().contains("pack"));
}

#[test]
fn bad_problems_are_refused_by_name() {
    let base = json!({"op": "conv", "x": [1, 6, 8, 8], "w": [4, 6, 3, 3]});
    for (changes, cause) in [
        (json!({"stride": 0}), "stride must be at least 1"),
        (json!({"stride": [1, 2, 3]}), "one entry for each of the 2 spatial axes"),
        (json!({"padding": -1}), "padding"),
        (json!({"padding": 1u64 << 39}), "too large"),
        (json!({"dilation": 4}), "filter 9x9 is larger than the padded input 8x8"),
        (json!({"groups": 0}), "groups must be at least 1"),
        (json!({"groups": 4}), "groups 4 does not divide"),
        (json!({"w": [4, 5, 3, 3]}), "6 channels"),
        (json!({"w": [4, 6, 3]}), "as many axes"),
        (json!({"w": [4, 6, 0, 3]}), "empty axis"),
        (json!({"output_padding": 1}), "output_padding"),
        (json!({"algorithm": "pointwise"}), "pointwise does not apply"),
        (json!({"algorithm": "winograd_4x4", "stride": 2}), "winograd_4x4 does not apply"),
        (json!({"algorithm": "winograd_2x2", "direct_sums": true}), "direct_sums"),
        (json!({"algorithm": "fft", "pass": "backward"}), "fft does not apply"),
        (json!({"op": "conv_transpose", "w": [6, 4, 3, 3], "output_padding": 1}), "must be less than stride"),
        (json!({"op": "conv_transpose", "w": [6, 4, 3, 3], "padding": 5}), "leaves nothing"),
    ] {
        let message = refusal(&with(&base, changes));
        assert!(message.contains(cause), "{message}");
    }
}
