//! A number in a problem's fields that becomes elements of any dtype.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{Domain, Scalar};

/// The run-time scalars of a fill. Floats take the first; integers and bools take the second, which is exact.
pub const FILL_SCALARS: &[(&str, Domain)] = &[("value", Domain::Real), ("integer_value", Domain::Bits)];

/// Larger whole numbers in a problem are taken for sizes, and refused.
const LARGEST_BARE: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Real(f64),
    Integer(i64),
}

impl Literal {
    pub fn zero() -> Self {
        Self::Integer(0)
    }

    pub fn one() -> Self {
        Self::Integer(1)
    }

    pub(super) fn real(self) -> f64 {
        match self {
            Self::Real(real) => real,
            Self::Integer(integer) => integer as f64,
        }
    }

    /// Rewrites this as a real for a float, and otherwise as an integer, without its fraction.
    pub(super) fn resolve(&mut self, field: &str, dtype: DType) -> Result<()> {
        *self = match *self {
            _ if dtype.is_float() => Self::Real(self.real()),
            _ if dtype == DType::Bool => Self::Integer((self.real() != 0.0).into()),
            Self::Real(real) => {
                ensure!((i64::MIN as f64..i64::MAX as f64).contains(&real), "{field} {real} does not fit in {dtype}");
                Self::Integer(real as i64)
            }
            integer => integer,
        };
        Ok(())
    }

    /// The same, for a value that is stored as it is.
    pub(super) fn resolve_element(&mut self, field: &str, dtype: DType) -> Result<()> {
        self.resolve(field, dtype)?;
        if let Self::Integer(integer) = *self {
            ensure!(dtype.wrap(integer) == integer, "{field} {integer} does not fit in {dtype}");
        }
        Ok(())
    }

    /// Once resolved: the scalar that it stands for, out of a real one and an integer one.
    pub(super) fn scalar(self, declared: &[(&'static str, Domain)]) -> (&'static str, Scalar) {
        match self {
            Self::Real(real) => (declared[0].0, real.into()),
            Self::Integer(integer) => (declared[1].0, integer.into()),
        }
    }
}

/// The type in which a kernel takes the scalar `fill`, and OpenCL C for its bits as an element of `dtype`.
pub fn fill_bits(dtype: DType) -> (&'static str, &'static str) {
    match dtype {
        DType::F32 => ("float", "as_int(fill)"),
        DType::F16 => ("float", "to_f16_1(fill)"),
        DType::BF16 => ("float", "to_bf16_1(fill)"),
        DType::F64 => ("double", "as_long(fill)"),
        DType::Bool => ("ulong", "(fill != 0)"),
        _ => ("ulong", "fill"),
    }
}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match *self {
            Self::Real(real) => (true, real.to_bits()).hash(hasher),
            Self::Integer(integer) => (false, integer).hash(hasher),
        }
    }
}

/// JSON has no infinity, which is a common value to fill with, so that is text: "inf" or "-inf". So is a huge integer.
impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Real(real) if real.is_finite() => serializer.serialize_f64(real),
            Self::Real(real) => serializer.collect_str(&real),
            Self::Integer(integer) if integer.unsigned_abs() <= LARGEST_BARE => serializer.serialize_i64(integer),
            Self::Integer(integer) => serializer.collect_str(&integer),
        }
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let text = value.as_str().filter(|&text| text != "-0");
        let integer = value.as_i64().or_else(|| text?.parse().ok()).map(Self::Integer);
        let number = integer.or_else(|| value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(Self::Real));
        number.ok_or_else(|| serde::de::Error::custom(format!("expected a number, not {value}")))
    }
}
