//! The list of operations.

use crate::dtype::DType;
use crate::ops;
use crate::plan::{Declared, Interface, Role};

/// Every operation that a problem can name. Later versions add to them.
///
/// ```
/// let gemm = clprim::by_name::operations().find(|operation| operation.name() == "gemm").unwrap();
/// let needed: Vec<_> = gemm.operands().filter(|operand| !operand.is_optional).map(|operand| operand.name).collect();
/// assert_eq!(needed, ["a", "b", "y"]);
/// assert!(gemm.scalars().any(|scalar| scalar.name == "alpha"));
/// ```
pub fn operations() -> impl Iterator<Item = Operation> {
    ops::entries().map(|entry| Operation(entry.interface))
}

/// What holds for all the problems of one `op`.
#[derive(Clone, Copy)]
pub struct Operation(pub(super) &'static Interface);

/// A tensor that an operation's forward pass takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operand {
    /// Its name in [`Args`](super::Args).
    pub name: &'static str,
    /// What is done with it. [`Role::Updated`] includes an input that only some options overwrite.
    pub role: Role,
    /// Whether only some problems have it.
    pub is_optional: bool,
    /// Whether it stands for several, with a number after the name: `x0`, `x1` and so on.
    pub is_numbered: bool,
    /// Whether the backward pass has its gradient, with a `d` before the name.
    pub has_gradient: bool,
}

/// A number that a run may give, at no cost in planning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scalar {
    /// Its name in [`Args`](super::Args).
    pub name: &'static str,
    /// Whether it is given by [`Args::integer`](super::Args::integer), not [`Args::scalar`](super::Args::scalar).
    pub is_integer: bool,
}

impl Operation {
    /// The value of a problem's `op`.
    pub fn name(&self) -> &'static str {
        self.0.op
    }

    /// The values of `dtype`.
    pub fn dtypes(&self) -> &'static [DType] {
        self.0.dtypes
    }

    /// Whether `dtypes` may give each operand its own.
    pub fn mixes_dtypes(&self) -> bool {
        self.0.mixes_dtypes
    }

    /// The values of `algorithm`.
    pub fn algorithms(&self) -> &'static [&'static str] {
        self.0.algorithms
    }

    /// Whether `pass` may be `backward`.
    pub fn has_backward(&self) -> bool {
        self.0.has_backward
    }

    /// Every operand that a forward problem may have.
    pub fn operands(&self) -> impl Iterator<Item = Operand> + use<> {
        let has_backward = self.0.has_backward;
        self.0.operands.iter().map(move |&Declared { name, role, is_optional, is_numbered, has_gradient, .. }| {
            Operand { name, role, is_optional, is_numbered, has_gradient: has_gradient && has_backward }
        })
    }

    /// Every scalar that a problem may have.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> + use<> {
        self.0.scalars.iter().map(|&(name, domain)| Scalar { name, is_integer: domain.is_whole() })
    }
}

impl std::fmt::Debug for Operation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Operation({})", self.name())
    }
}
