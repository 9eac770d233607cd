//! The types in which a formula computes, and the OpenCL C that converts between them and the dtypes.

use crate::dtype::DType;

/// A type of arithmetic. Each holds every value of the integer types before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Number {
    /// 32 bits, in which bools and bytes compute too.
    Int,
    Long,
    /// f64 if the formula has an f64 tensor or scalar, and otherwise f32.
    Real,
}

impl Number {
    /// The narrowest that holds every value of `dtype`.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool | DType::U8 | DType::I8 | DType::I32 => Self::Int,
            DType::I64 => Self::Long,
            _ => Self::Real,
        }
    }

    /// A lane's type in OpenCL C. With a `v` after it, this is the vector's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Long => "long",
            Self::Real => "real",
        }
    }

    /// `value`, a vector of this type, as one to store in `dtype`.
    ///
    /// An integer wraps. A real loses its fraction and saturates, and NaN gives 0. A bool is whether it is not 0.
    pub fn narrowed(self, value: &str, dtype: DType) -> String {
        match dtype {
            DType::Bool => format!("TRUTH(uchar, ({value}) != 0)"),
            _ if dtype.is_float() => format!("TO(real, {value})"),
            _ if self == Self::Real => format!("WHOLE({}, {value})", storage_type(dtype)),
            _ => format!("TO({}, {value})", storage_type(dtype)),
        }
    }
}

/// The name by which `operands.cl` loads and stores `dtype`.
pub fn storage_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "flag",
        DType::I8 => "char",
        _ if dtype.is_float() => dtype.name(),
        _ => integer_type(dtype),
    }
}

/// The OpenCL C integer of the same size as `dtype`. Kernels that only move data use it, so that dtypes share them.
pub fn integer_type(dtype: DType) -> &'static str {
    match dtype.size() {
        1 => "uchar",
        2 => "ushort",
        4 => "int",
        _ => "long",
    }
}
