//! Element types.

use half::{bf16, f16};
use num_complex::Complex;
use serde::{Deserialize, Serialize};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    /// IEEE single precision.
    #[default]
    F32,
    /// IEEE half precision. Only stored in 16 bits: arithmetic is in f32, so it works on every device.
    F16,
    /// bfloat16. Only stored in 16 bits: arithmetic is in f32, so it works on every device.
    BF16,
    /// IEEE double precision, on devices that have it.
    F64,
    /// A pair of f32: real, imaginary.
    #[serde(rename = "complex_f32")]
    ComplexF32,
    /// A pair of f64: real, imaginary.
    #[serde(rename = "complex_f64")]
    ComplexF64,
    /// One byte; zero is false.
    Bool,
    /// An unsigned byte.
    U8,
    /// A signed 32-bit integer.
    I32,
    /// A signed 64-bit integer.
    I64,
}

impl DType {
    /// The bytes that one element takes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::ComplexF32 | Self::I64 => 8,
            Self::ComplexF64 => 16,
        }
    }

    /// Whether this is one of the four real floating-point types.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::BF16 | Self::F64)
    }

    /// The type in which sums of this type are formed and scratch is kept.
    pub(crate) const fn accumulator(self) -> DType {
        match self {
            Self::F64 | Self::ComplexF64 => Self::F64,
            _ => Self::F32,
        }
    }

    /// The name in problem files.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F64 => "f64",
            Self::ComplexF32 => "complex_f32",
            Self::ComplexF64 => "complex_f64",
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::I32 => "i32",
            Self::I64 => "i64",
        }
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// A Rust type that tensors can hold.
pub trait Element: bytemuck::NoUninit + sealed::FromBytes + Send + Sync {
    /// The matching run-time type.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    pub trait FromBytes: Sized {
        /// A type of the same size for which every bit pattern is valid.
        type Raw: bytemuck::Pod;
        fn from_raw(raw: Vec<Self::Raw>) -> Vec<Self>;
    }
}

macro_rules! plain_elements {
    ($($element:ty => $dtype:ident),+) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::FromBytes for $element {
            type Raw = Self;
            fn from_raw(raw: Vec<Self>) -> Vec<Self> {
                raw
            }
        }
    )+};
}

plain_elements!(f32 => F32, f16 => F16, bf16 => BF16, f64 => F64, u8 => U8, i32 => I32, i64 => I64);
plain_elements!(Complex<f32> => ComplexF32, Complex<f64> => ComplexF64);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::FromBytes for bool {
    type Raw = u8;
    fn from_raw(raw: Vec<u8>) -> Vec<bool> {
        raw.into_iter().map(|byte| byte != 0).collect()
    }
}
