//! What plans and the one-call forms ask of an operation's options.

use std::any::TypeId;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::specs::{self, Describe, Given};
use super::{complex, parts};
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{Operand, Problem};
use crate::runtime::Bindings;
use crate::shape::TensorSpec;

/// Whatever makes a problem from operands: a typed operation's options, or a problem by name.
pub trait Options {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem>;

    /// Writes all that `problem_for` depends on, besides its arguments.
    fn write_key(&self, key: &mut Key);

    /// Whether these operands are complex, and are run one part at a time.
    fn by_parts(&self, _: &mut dyn Iterator<Item = &TensorSpec>) -> bool {
        false
    }

    /// An operand as the caller sees it.
    fn shown(&self, operand: &Operand, _by_parts: bool) -> TensorSpec {
        operand.spec.clone()
    }

    fn in_place(&self, _: &Bindings<'_>) -> bool {
        false
    }
}

impl<D: Describe + Hash> Options for D {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem> {
        match self.by_parts(&mut given.iter().map(|&(_, spec)| spec)) {
            true => parts::problem(self, given),
            false => specs::problem(self, given, in_place),
        }
    }

    fn write_key(&self, key: &mut Key) {
        (TypeId::of::<D>(), self).hash(key);
    }

    fn by_parts(&self, specs: &mut dyn Iterator<Item = &TensorSpec>) -> bool {
        self.only_moves() && specs.map(TensorSpec::dtype).any(DType::is_complex)
    }

    fn shown(&self, Operand { name, spec, .. }: &Operand, by_parts: bool) -> TensorSpec {
        if by_parts && parts::is_moved(self.interface(), name) {
            return parts::whole(spec);
        }
        if self.is_complex(name) == Some(true) { complex::shown(spec) } else { spec.clone() }
    }

    fn in_place(&self, bindings: &Bindings<'_>) -> bool {
        self.runs_in_place(bindings)
    }
}

/// The options of an operation, such as `Gemm` or `Conv`. It cannot be implemented outside this crate.
pub trait Family: Options + Hash + 'static {
    /// The tensors and scalars of one run.
    type Args<'a>: Into<Bindings<'a>>;

    /// Refuses arguments that do not suit a plan for `problem`, where their tensors' specs cannot show that.
    #[doc(hidden)]
    fn check_args(_args: &Self::Args<'_>, _problem: &Problem) -> Result<()> {
        Ok(())
    }
}

/// An operation that has a backward pass. It cannot be implemented outside this crate.
pub trait Differentiable: Family + Describe {
    /// The tensors of one run of the backward pass.
    type BackwardArgs<'a>: Into<Bindings<'a>>;
}

/// Keeps all that is hashed, so that equal keys mean equal problems.
#[derive(Default)]
pub struct Key(pub(super) SmallVec<[u8; 1024]>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
