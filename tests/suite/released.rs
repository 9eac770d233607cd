//! What programs written for the first release rely on, beyond what `tests/release` holds.

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::*;
use serde_json::json;

use crate::common::{DEVICES, check};

/// The variants cast to 0, 1, 2 and so on. The cast compiles only while no variant of the enum carries data.
macro_rules! assert_numbered {
    ($name:ident: $($variant:ident),+) => {
        let numbers = [$($name::$variant as usize),+];
        assert_eq!(numbers, std::array::from_fn(|place| place), stringify!($name));
    };
}

#[test]
fn enums_cast_to_the_same_numbers() {
    assert_numbered!(Activation: None, Relu, Relu6, Sigmoid, Tanh, Gelu, GeluTanh, Silu, Hardswish);
    assert_numbered!(ConvAlgorithm: ImplicitGemm, Pointwise, Winograd2x2, Winograd4x4, Direct, Fft);
    assert_numbered!(DeviceKind: Gpu, Cpu, Accelerator);
    assert_numbered!(DType: F32, F16, BF16, F64, ComplexF32, ComplexF64, Bool, U8, I32, I64);
    assert_numbered!(FftNorm: Backward, Ortho, Forward);
    assert_numbered!(Interpolation: Nearest, Bilinear);
    assert_numbered!(Layout: ChannelsFirst, ChannelsLast);
    assert_numbered!(LossReduction: Mean, Sum, None);
    assert_numbered!(PadMode: Constant, Reflect, Replicate, Circular);
    assert_numbered!(Reduction: Sum, Mean, Max, Min, SumOfSquares, L1, Argmax);
}

#[test]
fn class_losses_need_no_more_scratch() {
    let device = DeviceInfo::described("nvidia-sm80").unwrap();
    for op in ["nll", "cross_entropy"] {
        for reduction in ["mean", "sum", "none"] {
            // The forward pass takes one f32 for each row.
            for (pass, limit) in [("forward", 4 * 50), ("backward", 0)] {
                let problem = json!({
                    "op": op, "x": [50, 7], "reduction": reduction, "pass": pass, "keep": pass == "forward",
                    "scratch_limit": limit
                });
                let planned = Planner::new(&device).plan(&ops::parse(&problem).unwrap());
                assert_eq!(planned.err().map(|error| error.to_string()), None, "{problem}");
            }
        }
    }
    check(&DEVICES[0], &json!({"op": "cross_entropy", "x": [50, 7], "pass": "backward", "scratch_limit": 0}), 0);
}
