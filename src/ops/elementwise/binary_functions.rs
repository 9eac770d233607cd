//! The functions of `binary`, each in OpenCL C and on the host.

use serde::{Deserialize, Serialize};

use super::host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BinaryFunction {
    Add,
    Sub,
    Mul,
    Div,
    DivTrunc,
    DivFloor,
    /// What `DivTrunc` leaves.
    Fmod,
    /// What `DivFloor` leaves.
    Remainder,
    Pow,
    /// `b` is the slope below 0.
    Prelu,
    Max,
    Min,
    /// `alpha * a + beta * b`.
    WeightedSum,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    ShiftLeft,
    ShiftRight,
}

use BinaryFunction::*;

impl BinaryFunction {
    const ARITHMETIC: &[Self] =
        &[Add, Sub, Mul, Div, DivTrunc, DivFloor, Fmod, Remainder, Pow, Prelu, Max, Min, WeightedSum];
    const TESTS: &[Self] =
        &[Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, LogicalXor];
    const ON_BITS: &[Self] = &[BitwiseAnd, BitwiseOr, BitwiseXor, ShiftLeft, ShiftRight];

    pub fn all() -> Vec<Self> {
        [Self::ARITHMETIC, Self::TESTS, Self::ON_BITS].concat()
    }

    pub fn gives_bool(self) -> bool {
        Self::TESTS.contains(&self)
    }

    pub fn needs_integers(self) -> bool {
        Self::ON_BITS.contains(&self)
    }

    /// The value in OpenCL C, where `#` stands for the type of arithmetic.
    pub fn source(self, is_real: bool) -> &'static str {
        let either = |of_reals, of_integers| if is_real { of_reals } else { of_integers };
        match self {
            Add => either("a + b", "add_#(a, b)"),
            Sub => either("a - b", "sub_#(a, b)"),
            Mul => either("a * b", "mul_#(a, b)"),
            Div => "a / b",
            DivTrunc => "div_trunc_#(a, b)",
            DivFloor => "div_floor_#(a, b)",
            Fmod => "fmod_#(a, b)",
            Remainder => "remainder_#(a, b)",
            Pow => "pow_#(a, b)",
            Prelu => either("a > 0.0f ? a : a * b", "prelu_#(a, b)"),
            Max => either("max_keeping_nan(a, b)", "max_#(a, b)"),
            Min => either("min_keeping_nan(a, b)", "min_#(a, b)"),
            WeightedSum => either("alpha * a + beta * b", "add_#(mul_#(alpha, a), mul_#(beta, b))"),
            Equal => "TRUTH(int, a == b)",
            NotEqual => "TRUTH(int, a != b)",
            Less => "TRUTH(int, a < b)",
            LessEqual => "TRUTH(int, a <= b)",
            Greater => "TRUTH(int, a > b)",
            GreaterEqual => "TRUTH(int, a >= b)",
            LogicalAnd => "TRUTH(int, (a != 0) & (b != 0))",
            LogicalOr => "TRUTH(int, (a != 0) | (b != 0))",
            LogicalXor => "TRUTH(int, (a != 0) ^ (b != 0))",
            BitwiseAnd => "a & b",
            BitwiseOr => "a | b",
            BitwiseXor => "a ^ b",
            ShiftLeft => "shift_left_#(a, b)",
            ShiftRight => "shift_right_#(a, b)",
        }
    }

    /// The gradients of `a` and `b` in OpenCL C, if it has them.
    pub fn gradients(self) -> Option<[&'static str; 2]> {
        const IF_A_LARGER: &str = "a == b ? 0.5f * dy : a < b ? (realv)0.0f : dy";
        const IF_B_LARGER: &str = "a == b ? 0.5f * dy : a > b ? (realv)0.0f : dy";
        Some(match self {
            Add => ["dy", "dy"],
            Sub => ["dy", "-dy"],
            Mul => ["dy * b", "dy * a"],
            Div => ["dy / b", "-dy * (a / b) / b"],
            // Naming dy gives the sum its shape.
            DivTrunc | DivFloor => ["((void)dy, (realv)0.0f)"; 2],
            Fmod => ["dy", "-dy * div_trunc_real(a, b)"],
            Remainder => ["dy", "-dy * div_floor_real(a, b)"],
            Pow => [
                "b == 0.0f ? (realv)0.0f : dy * b * pow_real(a, b - 1.0f)",
                "a == 0.0f && b >= 0.0f ? (realv)0.0f : dy * pow_real(a, b) * logarithm(a)",
            ],
            Prelu => ["a > 0.0f ? dy : dy * b", "a > 0.0f ? (realv)0.0f : dy * a"],
            Max => [IF_A_LARGER, IF_B_LARGER],
            Min => [IF_B_LARGER, IF_A_LARGER],
            WeightedSum => ["alpha * dy", "beta * dy"],
            _ => return None,
        })
    }

    /// The value for reals, and its slopes in `a` and `b`. `rounded` rounds to the type of arithmetic.
    pub fn value_and_slopes(self, a: f64, b: f64, [alpha, beta]: [f64; 2], rounded: fn(f64) -> f64) -> [f64; 3] {
        let choose = |take_a: bool| if take_a { [a, 1.0, 0.0] } else { [b, 0.0, 1.0] };
        let unless = |is_flat: bool, slope: f64| if is_flat { 0.0 } else { slope };
        match self {
            Add => [a + b, 1.0, 1.0],
            Sub => [a - b, 1.0, -1.0],
            Mul => [a * b, b, a],
            Div => [a / b, 1.0 / b, -a / (b * b)],
            DivTrunc => [rounded(a / b).trunc(), 0.0, 0.0],
            DivFloor => [host::real_div_floor(a, b), 0.0, 0.0],
            Fmod => [a % b, 1.0, -rounded(a / b).trunc()],
            Remainder => [host::real_remainder(a, b), 1.0, -host::real_div_floor(a, b)],
            Pow => [a.powf(b), unless(b == 0.0, b * a.powf(b - 1.0)), unless(a == 0.0 && b >= 0.0, a.powf(b) * a.ln())],
            Prelu if a > 0.0 => [a, 1.0, 0.0],
            Prelu => [a * b, b, a],
            Max | Min if a == b => [a, 0.5, 0.5],
            Max => choose(a > b || a.is_nan()),
            Min => choose(a < b || a.is_nan()),
            WeightedSum => [alpha * a + beta * b, alpha, beta],
            _ => [self.holds(a, b).into(), 0.0, 0.0],
        }
    }

    pub fn value_for_integers(self, a: i64, b: i64, [alpha, beta]: [i64; 2]) -> i64 {
        match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            DivTrunc => host::div_trunc(a, b),
            DivFloor => host::div_floor(a, b),
            Fmod => host::fmod(a, b),
            Remainder => host::remainder(a, b),
            Pow => host::pow(a, b),
            Prelu => a.wrapping_mul(if a > 0 { 1 } else { b }),
            Max => a.max(b),
            Min => a.min(b),
            WeightedSum => alpha.wrapping_mul(a).wrapping_add(beta.wrapping_mul(b)),
            BitwiseAnd => a & b,
            BitwiseOr => a | b,
            BitwiseXor => a ^ b,
            ShiftLeft => host::shift_left(a, b),
            ShiftRight => host::shift_right(a, b),
            _ => self.holds(a, b).into(),
        }
    }

    fn holds<T: PartialOrd + Default>(self, a: T, b: T) -> bool {
        let [has_a, has_b] = [&a, &b].map(|value| *value != T::default());
        match self {
            Equal => a == b,
            NotEqual => a != b,
            Less => a < b,
            LessEqual => a <= b,
            Greater => a > b,
            GreaterEqual => a >= b,
            LogicalAnd => has_a && has_b,
            LogicalOr => has_a || has_b,
            LogicalXor => has_a != has_b,
            _ => false,
        }
    }
}
