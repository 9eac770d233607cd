//! What an operation declares about itself, whatever a problem's fields are.

use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};

/// The constants of one `Fields` type, for code that serves every operation.
#[derive(Debug)]
pub struct Interface {
    pub op: &'static str,
    pub dtypes: &'static [DType],
    pub mixes_dtypes: bool,
    pub has_backward: bool,
    pub uses_layout: bool,
    pub algorithms: &'static [&'static str],
    pub operands: &'static [Declared],
    pub scalars: &'static [(&'static str, Domain)],
}

/// What an operation does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Only read.
    Input,
    /// Only written.
    Output,
    /// Read and then overwritten.
    Updated,
    /// Made by the forward pass for the backward pass. A forward pass gives it only with `keep`.
    Kept,
}

/// An operand that the forward pass has, or may have.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub name: &'static str,
    /// `Updated` also serves for an input that only some options overwrite.
    pub role: Role,
    /// Whether the backward pass has an operand for its gradient, named with a `d` before its own name.
    pub has_gradient: bool,
    /// Whether the operation sets its dtype, whatever the problem's is.
    pub has_fixed_dtype: bool,
    /// The dtypes that a caller may give it, whatever the operation's `DTYPES` are. If empty, those decide.
    pub dtypes: &'static [DType],
    pub is_optional: bool,
    /// Whether it stands for several: `x0`, `x1` and so on.
    pub is_numbered: bool,
}

/// A value that is given when running, and is in no cache or profile key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Real(f64),
    Bits(u64),
}

/// The values that a run may give a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Finite,
    /// Any number or infinity, as a limit may be.
    NotNan,
    /// Any real, even NaN: the kernel only passes it on.
    Real,
    /// From 0 to 1.
    Share,
    /// Above 0, even infinity.
    Positive,
    /// Finite, and 0 or more.
    NotNegative,
    /// Any 64 bits.
    Bits,
    /// A whole number from 1.
    Count,
}

impl Declared {
    /// The lists of the commonest operations.
    pub const X_TO_Y: &[Self] = &[Self::input("x"), Self::output("y")];
    pub const ONLY_Y: &[Self] = &[Self::output("y")];

    const fn new(name: &'static str, role: Role, has_gradient: bool) -> Self {
        Self { name, role, has_gradient, has_fixed_dtype: false, dtypes: &[], is_optional: false, is_numbered: false }
    }

    pub const fn input(name: &'static str) -> Self {
        Self::new(name, Role::Input, true)
    }

    pub const fn output(name: &'static str) -> Self {
        Self::new(name, Role::Output, true)
    }

    pub const fn updated(name: &'static str) -> Self {
        Self::new(name, Role::Updated, false)
    }

    pub const fn kept(name: &'static str) -> Self {
        Self::new(name, Role::Kept, false).optional()
    }

    pub const fn without_gradient(self) -> Self {
        Self { has_gradient: false, ..self }
    }

    /// For indices, conditions and f32 state, none of which has a gradient.
    pub const fn fixed_dtype(self) -> Self {
        Self { has_fixed_dtype: true, ..self.without_gradient() }
    }

    /// For indices, which may be i64 or i32. The signature gives the usual one; the plan reads the view's dtype.
    pub const fn index(self) -> Self {
        self.fixed_dtype().taking(DType::INDICES)
    }

    /// Lets a caller give it any of `dtypes`, even if the operation mixes no others.
    pub const fn taking(self, dtypes: &'static [DType]) -> Self {
        Self { dtypes, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub const fn numbered(self) -> Self {
        Self { is_numbered: true, ..self }
    }

    pub fn is_named(&self, name: &str) -> bool {
        name.strip_prefix(self.name).is_some_and(|rest| match self.is_numbered {
            true => !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit()),
            false => rest.is_empty(),
        })
    }
}

impl Interface {
    pub fn operand(&self, name: &str) -> Option<&'static Declared> {
        self.operands.iter().find(|declared| declared.is_named(name))
    }

    /// The operand whose gradient `name` is, if it is one.
    pub fn source_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        let has_gradient = |source: &&str| self.operand(source).is_some_and(|declared| declared.has_gradient);
        name.strip_prefix('d').filter(|_| self.has_backward && self.operand(name).is_none()).filter(has_gradient)
    }

    /// The declaration of the operand `name`, or of the one whose gradient it is.
    pub fn behind(&self, name: &str) -> Option<&'static Declared> {
        self.operand(self.source_of(name).unwrap_or(name))
    }

    pub fn domain(&self, scalar: &str) -> Result<Domain> {
        let declared = self.scalars.iter().find(|(name, _)| *name == scalar);
        declared.map(|&(_, domain)| domain).ok_or_else(|| invalid!("{} declares no scalar {scalar}", self.op))
    }

    /// Refuses `wanted` for the operand `name`, which the operation itself gives the dtype `usual`.
    pub(super) fn check_dtype(&self, name: &str, usual: DType, wanted: DType) -> Result<()> {
        if let Some(Declared { dtypes, .. }) = self.behind(name).filter(|declared| !declared.dtypes.is_empty()) {
            ensure!(dtypes.contains(&wanted), "{name} must be one of {:?}, not {wanted}", names(dtypes));
            return Ok(());
        }
        let is_fixed = self.behind(name).is_none_or(|declared| declared.has_fixed_dtype);
        ensure!(!is_fixed && self.dtypes.contains(&usual), "{name} must be {usual}, not {wanted}");
        ensure!(self.mixes_dtypes, "{name} must be {usual}, not {wanted}: {} cannot mix dtypes", self.op);
        ensure!(self.dtypes.contains(&wanted), "{name} must be one of {:?}, not {wanted}", self.dtype_names());
        Ok(())
    }

    pub(super) fn dtype_names(&self) -> Vec<&'static str> {
        names(self.dtypes)
    }
}

fn names(dtypes: &[DType]) -> Vec<&'static str> {
    dtypes.iter().map(|dtype| dtype.name()).collect()
}

impl Domain {
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Bits | Self::Count)
    }

    /// Refuses a `value` outside this domain. A real reaches the kernel as the type `real`.
    pub fn check(self, name: &str, value: Scalar, real: DType) -> Result<()> {
        let holds = match value {
            Scalar::Bits(bits) => self == Self::Bits || self == Self::Count && bits > 0,
            Scalar::Real(number) => match self {
                Self::Finite if real == DType::F64 => number.is_finite(),
                Self::Finite => (number as f32).is_finite(),
                Self::NotNan => !number.is_nan(),
                Self::Real => true,
                Self::Share => (0.0..=1.0).contains(&number),
                Self::Positive => number as f32 > 0.0,
                Self::NotNegative => number >= 0.0 && (number as f32).is_finite(),
                Self::Bits | Self::Count => false,
            },
        };
        if holds {
            return Ok(());
        }
        let wanted = match self {
            Self::Finite => &format!("a finite {real}"),
            Self::NotNan => "a real number or an infinity",
            Self::Real => "a real number",
            Self::Share => "a real number from 0 to 1",
            Self::Positive => "a real number above 0",
            Self::NotNegative => "a finite number that is not negative",
            Self::Bits => "an integer",
            Self::Count => "an integer from 1",
        };
        Err(match value {
            Scalar::Real(number) => invalid!("{name} must be {wanted}, not {number:?}"),
            Scalar::Bits(bits) => invalid!("{name} must be {wanted}, not the integer {bits}"),
        })
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Real(value)
    }
}

impl From<u64> for Scalar {
    fn from(value: u64) -> Self {
        Self::Bits(value)
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::Bits(value as u64)
    }
}

impl From<std::num::NonZeroU64> for Scalar {
    fn from(value: std::num::NonZeroU64) -> Self {
        Self::Bits(value.get())
    }
}
