//! The arithmetic in which operators and passes are written.

use super::call::Call;
use super::function::Function;
use super::{MOST_ON_HOST, Op, Value};
use crate::error::ensure;
use crate::onnx::stored::Number;
use crate::{DType, Result};

pub fn broadcast_shape(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let mut whole = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (full, &size) in whole.iter_mut().rev().zip(shape.iter().rev()).filter(|(_, size)| **size != 1) {
            ensure!(*full == 1 || *full == size, "shapes {shapes:?} do not broadcast together");
            *full = size;
        }
    }
    Ok(whole)
}

impl Value {
    pub fn map(function: Function, inputs: &[&Value], dtype: DType) -> Result<Self> {
        let shape = broadcast_shape(&Vec::from_iter(inputs.iter().map(|input| &input.shape[..])))?;
        if let (Function::Mul | Function::Div, [x, factor]) = (function, inputs)
            && x.dtype == dtype
            && factor.number().is_some_and(|factor| factor.real() == 1.0)
        {
            return x.reshape(&shape);
        }
        Self::new(Op::Map(function), inputs.iter().map(|&input| input.clone()).collect(), dtype, shape)
    }

    /// A function of this value and `others`, in this value's dtype.
    pub fn apply(&self, function: Function, others: &[&Value]) -> Result<Self> {
        Self::map(function, &[&[self], others].concat(), self.dtype)
    }

    /// Likewise with numbers, which are not rounded to 16 bits.
    pub fn apply_with(&self, function: Function, numbers: &[f64]) -> Result<Self> {
        let dtype = if self.is_half() { DType::F32 } else { self.dtype };
        let numbers = numbers.iter().map(|&number| Self::real(dtype, number)).collect::<Result<Vec<_>>>()?;
        self.apply(function, &Vec::from_iter(&numbers))
    }

    pub fn compare(&self, function: Function, other: &Value) -> Result<Self> {
        Self::map(function, &[self, other], DType::Bool)
    }

    /// `a` where this value is true, and `b` elsewhere.
    pub fn choose(&self, a: &Value, b: &Value) -> Result<Self> {
        Self::map(Function::Where, &[self, a, b], a.dtype)
    }

    pub fn plus(&self, other: &Value) -> Result<Self> {
        self.apply(Function::Add, &[other])
    }

    pub fn minus(&self, other: &Value) -> Result<Self> {
        self.apply(Function::Sub, &[other])
    }

    pub fn times(&self, other: &Value) -> Result<Self> {
        self.apply(Function::Mul, &[other])
    }

    pub fn over(&self, other: &Value) -> Result<Self> {
        self.apply(Function::Div, &[other])
    }

    pub fn scaled(&self, factor: f64) -> Result<Self> {
        self.apply_with(Function::Mul, &[factor])
    }

    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype { Ok(self.clone()) } else { Self::map(Function::Cast, &[self], dtype) }
    }

    pub fn is_half(&self) -> bool {
        matches!(self.dtype, DType::F16 | DType::BF16)
    }

    /// In f32 or f64, for the inner steps of an operator.
    pub fn widened(&self) -> Result<Self> {
        self.cast(if self.dtype == DType::F64 { DType::F64 } else { DType::F32 })
    }

    /// One of the library's activations, by name.
    pub fn activated(&self, name: &str) -> Result<Self> {
        Call::on("unary", self).field("fn", name).result()
    }

    /// The i64 numbers from 0 up to `count`.
    pub fn counting(count: usize) -> Result<Self> {
        match count {
            ..=MOST_ON_HOST => Self::integers(&[count], 0..count as i64),
            _ => Call::new("arange").field("dtype", DType::I64).field("length", count).result(),
        }
    }

    /// Each element's index along `axis`, shaped to broadcast against this value.
    pub fn positions(&self, axis: usize) -> Result<Self> {
        Self::counting(self.shape[axis])?.along(axis, self.rank())
    }

    /// One of the library's reductions, by name. The axes stay, with size 1.
    pub fn reduce(&self, name: &str, axes: &[usize]) -> Result<Self> {
        let of_nothing = match name {
            _ if self.count() > 0 || name.starts_with("arg") => {
                return Call::on("reduce", self).field("fn", name).field("axes", axes).result();
            }
            "max" if self.dtype == DType::Bool => 0.0,
            "max" | "log_sum_exp" => f64::NEG_INFINITY,
            "min" => f64::INFINITY,
            "mean" => f64::NAN,
            "prod" => 1.0,
            _ => 0.0,
        };
        let size = |axis| if axes.contains(&axis) { 1 } else { self.shape[axis] };
        Self::real(self.dtype, of_nothing)?.broadcast(&Vec::from_iter((0..self.rank()).map(size)))
    }

    pub fn softmax(&self, axis: usize) -> Result<Self> {
        match self.dtype {
            DType::F64 => self.log_softmax(axis)?.apply(Function::Exp, &[]),
            _ => Call::on("softmax", self).field("axis", axis).result(),
        }
    }

    /// The largest element's term, 1, is left out of the sum. Otherwise a logarithm near 0 would lose all its digits.
    pub fn log_softmax(&self, axis: usize) -> Result<Self> {
        let x = self.widened()?;
        let shifted = x.minus(&x.reduce("max", &[axis])?)?;
        let is_largest = x.reduce("argmax", &[axis])?.compare(Function::Equal, &x.positions(axis)?)?;
        let others = is_largest.choose(&Self::real(x.dtype, 0.0)?, &shifted.apply(Function::Exp, &[])?)?;
        shifted.minus(&others.reduce("sum", &[axis])?.apply(Function::Other("log1p($0)"), &[])?)?.cast(self.dtype)
    }

    /// The slices along `axis` at `indices`, which may count from the end.
    pub fn select(&self, axis: usize, indices: &Value) -> Result<Self> {
        let size = self.shape[axis] as i64;
        if let Some(Number::Whole(index)) = indices.number()
            && (-size..size).contains(&index)
        {
            return self.narrow(axis, index.rem_euclid(size) as usize, 1)?.regroup(axis..axis + 1, &indices.shape);
        }
        Call::on("index_select", self)
            .shaped("indices", indices)
            .field("axis", axis)
            .field("negative_indices", true)
            .result()
    }

    /// The matrix product, by NumPy's rules.
    pub fn product(&self, b: &Value) -> Result<Self> {
        ensure!(
            self.rank() > 0 && b.rank() > 0,
            "a matrix product takes no scalar: {:?} and {:?}",
            self.shape,
            b.shape
        );
        let last = self.rank() - 1;
        match (self.rank(), b.rank()) {
            (_, 1) => self.product(&b.unsqueeze(1)?)?.at(last, 0),
            (1, rank) => self.unsqueeze(0)?.product(b)?.at(rank - 2, 0),
            (3.., 2) => self.flatten(last)?.product(b)?.regroup(0..1, &self.shape[..last]),
            // The library has no product of integers, so all their terms are stored.
            _ if self.dtype.is_integer() => {
                ensure!(self.shape[last] == b.shape[b.rank() - 2], "cannot multiply {:?} by {:?}", self.shape, b.shape);
                let terms = self.unsqueeze(last + 1)?.times(&b.unsqueeze(b.rank() - 2)?)?;
                terms.reduce("sum", &[terms.rank() - 2])?.at(terms.rank() - 2, 0)?.cast(self.dtype)
            }
            _ => Call::new("gemm").shaped("a", self).shaped("b", b).result(),
        }
    }

    /// Adds so many elements before and after each axis, or takes them away. `mode` is the library's.
    pub fn pad(&self, padding: &[[i64; 2]], mode: &str, value: f64) -> Result<Self> {
        let (mut x, mut added) = (self.clone(), Vec::new());
        for (axis, sides) in padding.iter().enumerate() {
            let [before, after] = sides.map(|side| side.min(0).unsigned_abs() as usize);
            let kept = x.shape[axis].checked_sub(before.saturating_add(after));
            ensure!(kept.is_some(), "padding {sides:?} takes more than all of an axis of {}", x.shape[axis]);
            x = x.narrow(axis, before, kept.unwrap_or(0))?;
            added.push(sides.map(|side| side.max(0)));
        }
        if added.iter().all(|sides| *sides == [0, 0]) {
            return Ok(x);
        }
        // As text, since JSON has no infinity.
        Call::on("pad", &x).field("padding", added).field("mode", mode).field("value", value.to_string()).result()
    }
}
