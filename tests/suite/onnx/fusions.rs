//! Which operations a graph becomes. None of this needs a driver.

use clprim::onnx::SessionOptions;
use serde_json::json;

use super::{ATTENTION, BLOCK, LINEAR, model, problems};

fn ops(text: &str, shapes: &[(&str, &[usize])]) -> Vec<String> {
    problems(text, shapes).iter().map(|problem| problem["op"].as_str().unwrap().into()).collect()
}

#[test]
fn a_block_is_one_packed_convolution_in_channels_last() {
    let [conv] = &problems(BLOCK, &[])[..] else { panic!("{:?}", ops(BLOCK, &[])) };
    let fused = ["bias", "residual", "activation", "packed", "layout"].map(|field| &conv[field]);
    assert_eq!(json!(fused), json!([true, true, "relu", true, "channels_last"]));
}

#[test]
fn a_result_that_is_read_elsewhere_is_not_fused_away() {
    assert_eq!(ops(&format!("{BLOCK}\noutput c f32"), &[]), ["conv", "expression"]);
}

#[test]
fn only_what_varies_with_the_channel_is_a_bias() {
    let with = |sizes| LINEAR.replace("weights b 16", sizes).replace("rows", "16");
    assert_eq!(problems(&with("weights b 1 16"), &[])[0]["bias"], true);
    assert_eq!(ops(&with("weights b 16 1"), &[]), ["gemm", "expression"]);
}

#[test]
fn nothing_is_fused_past_an_activation() {
    let text = LINEAR.replace("y = Add b p", "r = Relu p\ny = Add r b");
    assert_eq!(ops(&text, &[]), ["gemm", "expression"]);
}

#[test]
fn activations_are_recognised_by_their_exact_form() {
    let constants = "floats one = 1\nfloats half = 0.5\nfloats root = 1.4142135\nfloats cubic = 0.044715
        floats slope = 0.7978846\nfloats three = 3\nfloats six = 6\nfloats zero = 0";
    let fused = |steps: &str| {
        let text = LINEAR.replace("y = Add b p", &format!("{constants}\n{}", steps.replace("; ", "\n")));
        problems(&text, &[])[0]["activation"].clone()
    };
    let gelu = "d = Div p root; e = Erf d; g = Add e one; m = Mul p g; y = Mul m half";
    assert_eq!(fused(gelu), "gelu");
    assert_eq!(fused(&gelu.replace("m = Mul p g; y = Mul m half", "m = Mul half g; y = Mul m p")), "gelu");
    let tanh = "c = Pow p three; t = Mul c cubic; s = Add p t; i = Mul slope s; e = Tanh i; g = Add one e; \
        h = Mul p half; y = Mul h g";
    assert_eq!(fused(tanh), "gelu_tanh");
    assert_eq!(fused("s = Sigmoid p; y = Mul s p"), "silu");
    assert_eq!(fused("a = Add p three; c = Clip a zero six; m = Mul p c; y = Div m six"), "hardswish");
    assert_eq!(fused("y = Clip p zero six"), "relu6");
    for near_miss in
        [gelu.replace("Div p root", "Div p three"), gelu.replace("m half", "m six"), tanh.replace("c cubic", "c half")]
    {
        assert_eq!(fused(&near_miss), "none", "{near_miss}");
    }
}

const NORM: &str = "
    input x f32 3 5 8
    weights w 8
    weights b 8
    floats two = 2
    floats eps = 1e-5
    m = ReduceMean x axes=[-1]
    d = Sub x m
    s = Pow d two
    v = ReduceMean s axes=[2]
    e = Add v eps
    r = Sqrt e
    n = Div d r
    t = Mul n w
    y = Add t b
    output y f32";

#[test]
fn a_spelled_out_norm_is_one_operation() {
    let [norm] = &problems(NORM, &[])[..] else { panic!("{:?}", ops(NORM, &[])) };
    assert_eq!(json!([norm["op"], norm["weight"], norm["bias"]]), json!(["layer_norm", true, true]));
    // With the mean over another axis, only the division is a norm.
    assert_eq!(ops(&NORM.replace("axes=[-1]", "axes=[1]"), &[]), ["reduce", "expression", "rms_norm", "expression"]);
}

#[test]
fn attention_is_one_operation_with_no_copy() {
    let shapes: &[(&str, &[usize])] = &[("x", &[3, 5, 8])];
    let [attention] = &problems(ATTENTION, shapes)[..] else { panic!("{:?}", ops(ATTENTION, shapes)) };
    assert_eq!(
        json!([attention["q"], attention["mask"], attention["scale"]]),
        json!([[3, 2, 5, 4], [3, 1, 1, 5], 0.5])
    );
    for other in [ATTENTION.replace("axis=-1", "axis=2"), format!("{ATTENTION}\noutput p f32")] {
        assert!(ops(&other, shapes).contains(&"softmax".into()), "{other}");
    }
}

#[test]
fn a_chain_is_one_kernel_whose_text_has_nothing_of_the_model() {
    let text = "input evil();x f32 7\nfloats c = 0.123\na = Exp evil();x\nb = Mul a c\ny = Sub b a\noutput y f32";
    let [chain] = &problems(text, &[])[..] else { panic!("{:?}", ops(text, &[])) };
    assert!(!["evil", "123"].iter().any(|part| chain.to_string().contains(part)), "{chain}");
}

#[test]
fn an_output_may_be_a_view() {
    assert_eq!(ops("input x f32 2 3\na = Exp x\ny = Transpose a\noutput y f32", &[]), ["expression"]);
}

#[test]
fn a_very_long_chain_needs_no_deep_stack() {
    let steps: String = (0..40_000).map(|step| format!("x{} = Neg x{step}\n", step + 1)).collect();
    assert_eq!(model(&format!("input x0 f32 2 3\n{steps}output x40000 f32")).outputs().len(), 1);
}

#[test]
fn the_f16_option_narrows_products_and_keeps_the_ports() {
    let text = LINEAR.replace("y = Add b p", "weights v 16 8\nr = Relu p\ny = MatMul r v");
    let problems = SessionOptions::new().f16(true).problems(&model(&text), &[]).unwrap();
    let results = Vec::from_iter(
        problems.iter().map(|problem| format!("{} {}", problem.operation().name(), problem.spec("y").unwrap().dtype())),
    );
    assert_eq!(results, ["expression f16", "gemm f16", "gemm f16", "expression f32"]);
}

#[test]
fn a_mask_is_as_wide_as_the_widest_scores_that_it_joins() {
    let text =
        "input q f16 4 8\ninput k f16 8 4\ninput near f16 4 4\ninput far f32 4 4\ninput v f16 4 8\ns = MatMul q k
        t = Add s near\nwide = Cast t to=1\nu = Add wide far\np = Softmax u\nh = Cast p to=10\ny = MatMul h v\noutput y f16";
    let problems = SessionOptions::new().problems(&model(text), &[]).unwrap();
    assert_eq!(problems.last().unwrap().spec("mask").unwrap().dtype(), clprim::DType::F32);
}

#[test]
fn the_f16_option_leaves_a_pool_its_indices() {
    let text = BLOCK.replace("output y f32", "p i = MaxPool y kernel_shape=[2,2]\noutput p f32\noutput i i64");
    let problems = SessionOptions::new().f16(true).problems(&model(&text), &[]).unwrap();
    assert!(problems.iter().any(|problem| problem.outputs().any(|(name, _)| name == "indices")), "{problems:?}");
}

#[test]
fn the_f16_option_keeps_the_mask_of_unfused_attention_in_f32() {
    let text = format!("{}\noutput p f32", ATTENTION.replace("batch 1 1 length", "batch 2 length length"));
    let problems = SessionOptions::new().f16(true).problems(&model(&text), &[("x", &[3, 5, 8])]).unwrap();
    let scores = problems.iter().find(|problem| problem.operation().name() == "gemm").unwrap();
    assert_eq!(
        ["a", "residual", "y"].map(|name| scores.spec(name).unwrap().dtype().to_string()),
        ["f16", "f32", "f32"]
    );
}
