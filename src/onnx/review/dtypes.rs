//! The dtype of each operator's results, which no size can change.

use crate::DType;
use crate::onnx::graph::{Attribute, dtype_of};
use crate::onnx::operators::Preview;

/// `None` if it follows from something that is not supported.
pub fn result_dtype(preview: &Preview<'_>, output: usize) -> Option<DType> {
    let node = preview.node;
    let named_or = |attribute, default: Option<DType>| match node.int(attribute, 0) {
        0 => default,
        number => dtype_of(number).ok(),
    };
    match (node.operator.as_str(), output) {
        ("Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "IsInf" | "IsNaN", _) => Some(DType::Bool),
        ("Dropout", 1) => Some(DType::Bool),
        ("ArgMax" | "ArgMin" | "SequenceLength" | "Shape" | "Size", _) | ("MaxPool" | "TopK", 1) => Some(DType::I64),
        ("ConvInteger" | "MatMulInteger", _) => Some(DType::I32),
        ("LayerNormalization", 1..) | ("DynamicQuantizeLinear", 1) => Some(DType::F32),
        ("DynamicQuantizeLinear", _) => Some(DType::U8),
        ("CastLike" | "RMSNormalization" | "SequenceInsert" | "Where", _) => preview.dtype(1),
        ("OneHot", _) | ("Attention", 2) => preview.dtype(2),
        ("QLinearConv" | "QLinearMatMul", _) => preview.dtype(7),
        ("QuantizeLinear", _) if node.has_input(2) => preview.dtype(2),
        ("QuantizeLinear", _) => named_or("output_dtype", Some(DType::U8)),
        ("DequantizeLinear", _) => named_or("output_dtype", preview.dtype(1)),
        ("Cast", _) => named_or("to", None),
        ("EyeLike", _) => named_or("dtype", preview.dtype(0)),
        ("SequenceEmpty", _) => named_or("dtype", Some(DType::F32)),
        ("Constant" | "ConstantOfShape", _) => match node.attributes.values().next() {
            Some(Attribute::Tensor(stored)) => Some(stored.dtype),
            Some(Attribute::Int(_) | Attribute::Ints(_)) => Some(DType::I64),
            _ => Some(DType::F32),
        },
        _ => preview.dtype(0),
    }
}
