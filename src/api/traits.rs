//! What plans and the one-call forms ask of an operation's options.

use std::any::TypeId;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::complex;
use super::specs::{self, Describe, Given};
use crate::error::Result;
use crate::plan::{Operand, Problem};
use crate::runtime::Bindings;
use crate::shape::TensorSpec;

/// Whatever makes a problem from operands: a typed operation's options, or a problem by name.
pub trait Options {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem>;

    /// Writes all that `problem_for` depends on, besides its arguments.
    fn write_key(&self, key: &mut Key);

    /// An operand as the caller sees it.
    fn shown(&self, operand: &Operand) -> TensorSpec {
        operand.spec.clone()
    }

    fn in_place(&self, _: &Bindings<'_>) -> bool {
        false
    }
}

impl<D: Describe + Hash> Options for D {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem> {
        specs::problem(self, given, in_place)
    }

    fn write_key(&self, key: &mut Key) {
        (TypeId::of::<D>(), self).hash(key);
    }

    fn shown(&self, Operand { name, spec, .. }: &Operand) -> TensorSpec {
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
