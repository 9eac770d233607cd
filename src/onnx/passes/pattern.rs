//! The pieces from which rules recognise a computation.

use std::collections::{HashMap, HashSet};

use crate::onnx::values::{Function, Op, Value, View};

/// How many values read each value. A rule takes in only those that nothing else needs, or they would be computed twice.
pub struct Uses(HashMap<u128, usize>);

impl Uses {
    pub fn new(order: &[Value], outputs: &[Value]) -> Self {
        let mut counts = HashMap::new();
        for read in order.iter().map(|value| &value.inputs[..]).chain([outputs]) {
            for key in read.iter().map(|input| input.key).collect::<HashSet<_>>() {
                *counts.entry(key).or_default() += 1;
            }
        }
        Self(counts)
    }

    pub fn count(&self, value: &Value) -> usize {
        self.0.get(&value.key).copied().unwrap_or(0)
    }

    pub fn is_single(&self, value: &Value) -> bool {
        self.count(value) <= 1
    }

    pub fn inherit(&mut self, old: &Value, new: &Value) {
        if old != new {
            *self.0.entry(new.key).or_default() += self.count(old);
        }
    }
}

/// The inputs of `value`, if it is this function of them.
pub fn inputs_of<const N: usize>(value: &Value, function: Function) -> Option<&[Value; N]> {
    matches!(value.op, Op::Map(own) if own == function).then(|| value.inputs[..].try_into().ok())?
}

/// The first answer that `find` has for the two inputs of `value`, in either order.
pub fn either_way<'a, T>(
    value: &'a Value,
    function: Function,
    find: impl Fn(&'a Value, &'a Value) -> Option<T>,
) -> Option<T> {
    let [a, b] = inputs_of(value, function)?;
    find(a, b).or_else(|| find(b, a))
}

pub fn real(value: &Value) -> Option<f64> {
    value.number().map(|number| number.real())
}

/// The other input and the factor, if `value` is a float that is multiplied or divided by a number.
pub fn scaling(value: &Value) -> Option<(&Value, f64)> {
    let quotient = || inputs_of(value, Function::Div).and_then(|[x, divisor]| Some((x, 1.0 / real(divisor)?)));
    let found = either_way(value, Function::Mul, |x, factor| Some((x, real(factor)?))).or_else(quotient);
    found.filter(|(x, factor)| {
        x.dtype.is_float() && (x.dtype, &x.shape) == (value.dtype, &value.shape) && factor.is_finite()
    })
}

pub fn reshaped_from(value: &Value) -> Option<&Value> {
    matches!(value.op, Op::View(View::Reshape)).then(|| &value.inputs[0])
}

/// A value, seen through reshapes and permutations that nothing else reads.
pub struct Viewed {
    pub base: Value,
    /// The outermost first.
    views: Vec<Value>,
}

impl Viewed {
    pub fn new(value: &Value, uses: &Uses) -> Self {
        const MOST_VIEWS: usize = 8;
        let (mut base, mut views) = (value.clone(), Vec::new());
        while matches!(base.op, Op::View(View::Reshape | View::Permute(_)))
            && uses.is_single(&base)
            && views.len() < MOST_VIEWS
        {
            let inner = base.inputs[0].clone();
            views.push(std::mem::replace(&mut base, inner));
        }
        Self { base, views }
    }

    /// The same views of a value that is shaped like the base.
    pub fn of(&self, base: Value) -> Option<Value> {
        self.views.iter().rev().try_fold(base, |inner, view| match &view.op {
            Op::View(View::Permute(axes)) => inner.permute(axes).ok(),
            _ => inner.reshape(&view.shape).ok(),
        })
    }

    /// A value that is shaped like the outermost view, as the base has its elements.
    pub fn undo(&self, outer: &Value) -> Option<Value> {
        self.views.iter().try_fold(outer.clone(), |outer, view| match &view.op {
            Op::View(View::Permute(axes)) => outer.unpermute(axes).ok(),
            _ => outer.reshape(&view.inputs[0].shape).ok(),
        })
    }

    /// The axis of the base that is this axis of the outermost view, unless it has been split or joined.
    pub fn axis_in_base(&self, axis: usize) -> Option<usize> {
        let place = |shape: &[usize], axis: usize| (shape[axis], shape[axis..].iter().product::<usize>());
        self.views.iter().try_fold(axis, |axis, view| match (&view.op, &view.inputs[0].shape) {
            (Op::View(View::Permute(axes)), _) => Some(axes[axis]),
            (_, inner) => (0..inner.len()).find(|&other| place(inner, other) == place(&view.shape, axis)),
        })
    }
}
