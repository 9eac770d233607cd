//! Converts between the reference's f64 and each dtype's bytes.

use half::{bf16, f16};

use crate::dtype::DType;
use crate::plan::{Operand, Random, Values};

/// Rounds `values` to `dtype`. Problems spell complex numbers as pairs of reals, so those never arrive whole.
pub fn encode(dtype: DType, values: &[f64]) -> Vec<u8> {
    fn each<T: bytemuck::Pod>(values: &[f64], round: impl Fn(f64) -> T) -> Vec<u8> {
        bytemuck::cast_slice(&values.iter().map(|&value| round(value)).collect::<Vec<_>>()).into()
    }
    match dtype {
        DType::F32 | DType::ComplexF32 => each(values, |value| value as f32),
        DType::F16 => each(values, f16::from_f64),
        DType::BF16 => each(values, bf16::from_f64),
        DType::F64 | DType::ComplexF64 => each(values, |value| value),
        DType::Bool => each(values, |value| u8::from(value != 0.0)),
        DType::U8 => each(values, |value| value as u8),
        DType::I8 => each(values, |value| value as i8),
        DType::I32 => each(values, |value| value as i32),
        DType::I64 => each(values, |value| value as i64),
    }
}

pub fn decode(dtype: DType, bytes: &[u8]) -> Vec<f64> {
    fn each<T: bytemuck::Pod>(bytes: &[u8], widen: impl Fn(T) -> f64) -> Vec<f64> {
        bytes.chunks_exact(size_of::<T>()).map(|chunk| widen(bytemuck::pod_read_unaligned(chunk))).collect()
    }
    match dtype {
        DType::F32 | DType::ComplexF32 => each::<f32>(bytes, f64::from),
        DType::F16 => each(bytes, f16::to_f64),
        DType::BF16 => each(bytes, bf16::to_f64),
        DType::F64 | DType::ComplexF64 => each(bytes, |value: f64| value),
        DType::Bool | DType::U8 => each::<u8>(bytes, f64::from),
        DType::I8 => each::<i8>(bytes, f64::from),
        DType::I32 => each::<i32>(bytes, f64::from),
        DType::I64 => each(bytes, |value: i64| value as f64),
    }
}

/// The bytes of random elements that suit `operand`.
pub fn random_elements(operand: &Operand, random: &mut Random) -> Vec<u8> {
    let mut draw = || match (operand.values, operand.spec.dtype()) {
        (Values::Below(end), _) => random.usize(..end.max(1)) as f64,
        (_, DType::Bool) => f64::from(random.bool()),
        (Values::Factors, DType::U8) => f64::from(random.u8(..) | 1),
        (Values::Factors, dtype) if dtype.is_integer() => f64::from(random.i8(..) | 1),
        (Values::Factors, _) => ((random.f64() - 0.5) / 32.0).exp2().copysign(random.f64() - 0.5),
        (Values::Positive, dtype) if dtype.is_integer() => f64::from(random.u8(1..10)),
        (Values::Any, DType::U8) => f64::from(random.u8(..)),
        (Values::Any, dtype) if dtype.is_integer() => f64::from(random.i8(..)),
        (Values::Positive, _) => 0.5 + 2.0 * random.f64(),
        (Values::Any, _) => 4.0 * random.f64() - 2.0,
    };
    encode(operand.spec.dtype(), &(0..operand.spec.len()).map(|_| draw()).collect::<Vec<_>>())
}
