//! Functions of single elements: their text for an [`Expression`](crate::Expression), and their value on the host.

use crate::DType;
use crate::onnx::stored::Number;

/// Those that have a name take part in shape arithmetic, or in a pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Cast,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Max,
    Min,
    /// Of a value, its least and its most.
    Clamp,
    /// Of a value, and the slope below zero.
    LeakyRelu,
    /// With the sign of the divisor.
    Remainder,
    Fmod,
    Neg,
    Abs,
    Sign,
    Floor,
    Ceil,
    Round,
    Sqrt,
    Exp,
    Log,
    Erf,
    Tanh,
    Sigmoid,
    Equal,
    Less,
    LessOrEqual,
    And,
    Or,
    Xor,
    Not,
    IsNan,
    Where,
    /// Any other, as its text. Only the device computes these.
    Other(&'static str),
}

impl Function {
    /// The text for a result of `dtype`, in which `$0`, `$1` and so on are the inputs.
    pub fn text(self, dtype: DType) -> &'static str {
        let is_real = dtype.is_float();
        match self {
            Self::Cast if dtype == DType::F16 => "f16($0)",
            Self::Cast if dtype == DType::BF16 => "bf16($0)",
            Self::Cast => "$0",
            Self::Add => "$0 + $1",
            Self::Sub => "$0 - $1",
            Self::Mul => "$0 * $1",
            Self::Div => "$0 / $1",
            Self::Pow => "pow($0, $1)",
            Self::Max if is_real => "maximum($0, $1)",
            Self::Max => "max($0, $1)",
            Self::Min if is_real => "minimum($0, $1)",
            Self::Min => "min($0, $1)",
            Self::Clamp if is_real => "minimum(maximum($0, $1), $2)",
            Self::Clamp => "min(max($0, $1), $2)",
            Self::LeakyRelu => "$0 < 0 ? $0 * $1 : $0",
            Self::Remainder => "remainder($0, $1)",
            Self::Fmod if is_real => "fmod($0, $1)",
            Self::Fmod => "$0 % $1",
            Self::Neg => "-$0",
            Self::Abs => "abs($0)",
            Self::Sign => "sign($0)",
            Self::Floor => "floor($0)",
            Self::Ceil => "ceil($0)",
            Self::Round => "rint($0)",
            Self::Sqrt => "sqrt($0)",
            Self::Exp => "exp($0)",
            Self::Log => "log($0)",
            Self::Erf => "erf($0)",
            Self::Tanh => "tanh($0)",
            Self::Sigmoid => "sigmoid($0)",
            Self::Equal => "$0 == $1",
            Self::Less => "$0 < $1",
            Self::LessOrEqual => "$0 <= $1",
            Self::And => "$0 && $1",
            Self::Or => "$0 || $1",
            Self::Xor => "bool($0) != bool($1)",
            Self::Not => "!$0",
            Self::IsNan => "isnan($0)",
            Self::Where => "$0 ? $1 : $2",
            Self::Other(text) => text,
        }
    }

    /// The result before it is rounded to its dtype, if the host can compute it.
    pub fn of(self, inputs: &[Number]) -> Option<Number> {
        match (self, inputs) {
            (Self::Cast, &[x]) => Some(x),
            (Self::Where, &[condition, a, b]) => Some(if condition.real() == 0.0 { b } else { a }),
            (Self::Clamp, &[x, least, most]) => Self::Min.of(&[Self::Max.of(&[x, least])?, most]),
            (_, &[Number::Whole(x)]) => self.of_wholes(x, 0).map(Number::Whole),
            (_, &[Number::Whole(a), Number::Whole(b)]) => self.of_wholes(a, b).map(Number::Whole),
            (_, &[x]) => self.of_reals(x.real(), 0.0).map(Number::Real),
            (_, &[a, b]) => self.of_reals(a.real(), b.real()).map(Number::Real),
            _ => None,
        }
    }

    fn of_wholes(self, a: i64, b: i64) -> Option<i64> {
        let rest = a.checked_rem(b).unwrap_or(0);
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div if b == 0 => 0,
            Self::Div => a.wrapping_div(b),
            Self::Pow => a.wrapping_pow(b.try_into().ok()?),
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Remainder if rest != 0 && (rest < 0) != (b < 0) => rest + b,
            Self::Remainder | Self::Fmod => rest,
            Self::Neg => a.wrapping_neg(),
            Self::Abs => a.wrapping_abs(),
            Self::Sign => a.signum(),
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::And => (a != 0 && b != 0).into(),
            Self::Or => (a != 0 || b != 0).into(),
            Self::Xor => ((a != 0) != (b != 0)).into(),
            Self::Not => (a == 0).into(),
            _ => return None,
        })
    }

    fn of_reals(self, a: f64, b: f64) -> Option<f64> {
        Some(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Max | Self::Min if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Fmod => a % b,
            Self::Remainder if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) => a % b + b,
            Self::Remainder => (a % b).abs().copysign(b),
            Self::Sign if a == 0.0 => 0.0,
            Self::Sign => a.signum(),
            Self::IsNan => a.is_nan().into(),
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Round => a.round_ties_even(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            _ => return None,
        })
    }
}
