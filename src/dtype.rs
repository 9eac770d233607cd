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
    /// A signed byte.
    I8,
}

impl DType {
    /// The floats that every device takes.
    pub(crate) const COMMON_FLOATS: &[Self] = &[Self::F32, Self::F16, Self::BF16];
    pub(crate) const INDICES: &[Self] = &[Self::I64, Self::I32];
    /// All that a problem can name. It spells complex numbers as pairs of reals.
    pub(crate) const EVERY: &[Self] =
        &[Self::F32, Self::F16, Self::BF16, Self::F64, Self::Bool, Self::U8, Self::I8, Self::I32, Self::I64];

    /// The bytes that one element takes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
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

    /// Whether this is one of the four integer types, of which `Bool` is not one.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::I8 | Self::I32 | Self::I64)
    }

    pub(crate) const fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }

    /// What an integer becomes when arithmetic stores it in this type: its low bits, or for a bool whether it is not 0.
    pub(crate) const fn wrap(self, value: i64) -> i64 {
        match self {
            Self::Bool => (value != 0) as i64,
            Self::U8 => value as u8 as i64,
            Self::I8 => value as i8 as i64,
            Self::I32 => value as i32 as i64,
            _ => value,
        }
    }

    /// The dtype of arithmetic on this and `other`: a float if either is, and one that rounds neither.
    pub(crate) fn promoted(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::F64, _) | (_, Self::F64) => Self::F64,
            _ if self.is_float() && other.is_float() => Self::F32,
            _ if self.is_float() || other == Self::Bool => self,
            _ if other.is_float() || self == Self::Bool => other,
            (Self::I64, _) | (_, Self::I64) => Self::I64,
            _ => Self::I32,
        }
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
            Self::I8 => "i8",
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

plain_elements!(f32 => F32, f16 => F16, bf16 => BF16, f64 => F64, u8 => U8, i8 => I8, i32 => I32, i64 => I64);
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
