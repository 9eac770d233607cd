//! A graph for one set of shapes: values that each say how they are computed from others.
//!
//! A value never changes, and its key is a hash of its whole computation. So equal values are computed once, a pass
//! rewrites by making new ones, and a constant is recognised again under other shapes. A small value whose inputs are
//! all constant is computed on the host as it is made, which is how shape arithmetic vanishes.

mod arithmetic;
mod call;
mod function;
mod host;
mod views;

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

pub use self::arithmetic::broadcast_shape;
pub use self::call::{Call, Header};
pub use self::function::Function;
use super::stored::{Number, Stored};
use crate::error::ensure;
use crate::{DType, Result, TensorSpec};

/// The most elements that the host computes. Larger constants are computed on the device, once.
pub const MOST_ON_HOST: usize = 1 << 14;
const MOST_AXES: usize = 16;

/// Work on the host is counted in elements. Making a value takes about as long as so many.
pub const WORK_OF_VALUE: usize = 128;

thread_local! {
    static WORK: Cell<usize> = const { Cell::new(0) };
}

/// The work that this thread has spent on values, by which a graph that would take too long is refused.
pub fn work_so_far() -> usize {
    WORK.get()
}

fn count_work(work: usize) {
    WORK.set(WORK.get().wrapping_add(work));
}

#[derive(Clone, Debug)]
pub enum Op {
    /// The model's input of this number.
    Input(usize),
    Stored(Stored),
    View(View),
    /// A function of each element of inputs that broadcast together.
    Map(Function),
    Concatenate(usize),
    /// One of the library's operations, and its first result.
    Call(Header),
    /// Another result of the call that is this value's input.
    Further(usize),
    /// A sequence of tensors, which only the sequence operators take.
    List,
}

/// Another way to see a tensor. The shape is that of the value.
#[derive(Clone, Debug, PartialEq)]
pub enum View {
    Reshape,
    Permute(Vec<usize>),
    Broadcast,
    Slice { axis: usize, start: usize, step: usize },
}

pub struct Definition {
    pub op: Op,
    pub inputs: Vec<Value>,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub key: u128,
    /// Whether it is the same in every run.
    pub is_constant: bool,
}

/// Drops a long chain of values in a loop, since recursion would overflow the stack.
impl Drop for Definition {
    fn drop(&mut self) {
        let mut left = std::mem::take(&mut self.inputs);
        while let Some(value) = left.pop() {
            if let Some(mut last) = Rc::into_inner(value.0) {
                left.append(&mut last.inputs);
            }
        }
    }
}

#[derive(Clone)]
pub struct Value(Rc<Definition>);

impl std::ops::Deref for Value {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.0
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

/// The number of elements, unless the shape is too large for any tensor.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MOST_AXES, "too large: a tensor has {} axes, and at most {MOST_AXES} work", shape.len());
    Ok(TensorSpec::new(DType::U8, shape)?.len())
}

impl Value {
    pub fn new(op: Op, inputs: Vec<Value>, dtype: DType, shape: Vec<usize>) -> Result<Self> {
        let count = element_count(&shape)?;
        let is_list = |op: &Op| matches!(op, Op::List);
        ensure!(!inputs.iter().any(|input| is_list(&input.op)), "a sequence is given where a tensor is needed");
        if count == 0 && !matches!(op, Op::Stored(_) | Op::List) {
            return Self::stored(Stored::of(dtype, &shape, []));
        }
        if let Some(stored) = host::evaluate(&op, &inputs, dtype, &shape)? {
            return Self::stored(stored);
        }
        count_work(WORK_OF_VALUE + 8 * inputs.len());
        let mut identity = format!("{op:?} {dtype} {shape:?}").into_bytes();
        inputs.iter().for_each(|input| identity.extend(input.key.to_le_bytes()));
        let is_constant = !matches!(op, Op::Input(_)) && inputs.iter().all(|input| input.is_constant);
        Ok(Self(Rc::new(Definition { op, inputs, dtype, shape, key: xxh3_128(&identity), is_constant })))
    }

    pub fn stored(stored: Stored) -> Result<Self> {
        let (dtype, shape) = (stored.dtype, stored.shape.clone());
        Self::new(Op::Stored(stored), Vec::new(), dtype, shape)
    }

    pub fn listed(dtype: DType, shape: &[usize], numbers: impl IntoIterator<Item = Number>) -> Result<Self> {
        count_work(shape.iter().product());
        Self::stored(Stored::of(dtype, shape, numbers))
    }

    pub fn integers(shape: &[usize], integers: impl IntoIterator<Item = i64>) -> Result<Self> {
        Self::listed(DType::I64, shape, integers.into_iter().map(Number::Whole))
    }

    pub fn real(dtype: DType, real: f64) -> Result<Self> {
        Self::listed(dtype, &[], [Number::Real(real)])
    }

    /// The same computation on other inputs, which have the same dtypes and shapes.
    pub fn with_inputs(&self, inputs: Vec<Value>) -> Result<Self> {
        if inputs == self.inputs {
            Ok(self.clone())
        } else {
            Self::new(self.op.clone(), inputs, self.dtype, self.shape.clone())
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements, if the host has them.
    pub fn numbers(&self) -> Result<Option<Vec<Number>>> {
        match &self.op {
            Op::Stored(stored) if self.count() <= MOST_ON_HOST => {
                count_work(self.count());
                stored.numbers().map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The one element of a constant that has no other.
    pub fn number(&self) -> Option<Number> {
        if self.count() == 1 { self.numbers().ok()??.pop() } else { None }
    }
}

/// Each distinct value that `outputs` need, after its own inputs.
pub fn in_order(outputs: &[Value]) -> Vec<Value> {
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    let mut stack: Vec<_> = outputs.iter().rev().map(|output| (output, false)).collect();
    while let Some((value, inputs_are_done)) = stack.pop() {
        if inputs_are_done {
            order.push(value.clone());
        } else if seen.insert(value.key) {
            stack.push((value, true));
            // Constants come last, so that each is made just before its first use.
            for constants in [true, false] {
                let inputs = value.inputs.iter().rev().filter(|input| input.is_constant == constants);
                stack.extend(inputs.map(|input| (input, false)));
            }
        }
    }
    order
}
