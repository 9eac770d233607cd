//! One node as its operator sees it: values for its inputs, and its attributes.

use crate::error::{ensure, invalid, unsupported};
use crate::onnx::graph::{Attribute, Node, dtype_of};
use crate::onnx::stored::Number;
use crate::onnx::values::{Function, Value};
use crate::{DType, Result};

/// The most for a stride, a count of heads or the like, so that the product of two cannot overflow.
pub const MOST_FACTOR: i64 = 1 << 30;

/// The types of the attributes were checked when the model was loaded.
pub struct Site<'a> {
    pub node: &'a Node,
    pub inputs: Vec<Option<Value>>,
}

/// A whole number from the model, which must be at least `least`.
pub fn factor(name: &str, number: i64, least: i64) -> Result<usize> {
    ensure!((least..=MOST_FACTOR).contains(&number), "{name} must be from {least} to 2^30, not {number}");
    Ok(number as usize)
}

/// The elements of a value that decides a shape.
pub fn known(value: &Value) -> Result<Vec<Number>> {
    value.numbers()?.ok_or_else(|| unsupported!("a shape or an option depends on values that only the device has"))
}

impl Site<'_> {
    pub fn optional(&self, index: usize) -> Option<&Value> {
        self.inputs.get(index)?.as_ref()
    }

    pub fn input(&self, index: usize) -> Result<&Value> {
        self.optional(index).ok_or_else(|| invalid!("input {index} is missing"))
    }

    pub fn x(&self) -> Result<&Value> {
        self.input(0)
    }

    pub fn all(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len()).map(|index| self.input(index).cloned()).collect()
    }

    pub fn wants(&self, output: usize) -> bool {
        self.node.outputs.get(output).is_some_and(Option::is_some)
    }

    /// `function` of all the inputs, in the dtype of the first.
    pub fn map(&self, function: Function) -> Result<Value> {
        self.x()?.apply(function, &Vec::from_iter(&self.all()?[1..]))
    }

    pub fn has(&self, name: &str) -> bool {
        self.node.attributes.contains_key(name)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.node.attributes.get(name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.node.int(name, default)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn real(&self, name: &str, default: f32) -> f64 {
        if let Some(&Attribute::Real(real)) = self.attribute(name) { real.into() } else { default.into() }
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.node.text(name, default)
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        if let Some(Attribute::Ints(ints)) = self.attribute(name) { Some(ints.clone()) } else { None }
    }

    /// An attribute that must be there, and at least 1.
    pub fn count(&self, name: &str) -> Result<usize> {
        factor(name, self.int(name, 0), 1)
    }

    /// The dtype that the attribute names, or else `default`.
    pub fn dtype(&self, name: &str, default: DType) -> DType {
        dtype_of(self.int(name, 0)).unwrap_or(default)
    }

    /// The attribute `axis`, as an axis of the first input.
    pub fn axis(&self, default: i64) -> Result<usize> {
        self.x()?.axis(self.int("axis", default))
    }

    /// The elements of an optional input that decides a shape.
    pub fn integers(&self, index: usize) -> Result<Option<Vec<i64>>> {
        self.optional(index).map(|input| Ok(known(input)?.into_iter().map(Number::whole).collect())).transpose()
    }

    /// The one element of such an input.
    pub fn number(&self, index: usize, default: Option<Number>) -> Result<Number> {
        let Some(input) = self.optional(index) else {
            return default.ok_or_else(|| invalid!("input {index} is missing"));
        };
        ensure!(input.count() == 1, "input {index} must have one element, not shape {:?}", input.shape);
        Ok(known(input)?[0])
    }

    /// A list that was an attribute in older opsets, and is an input in newer ones.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        Ok(self.integers(index)?.or_else(|| self.ints(name)))
    }

    /// An input that is a shape.
    pub fn shape(&self, index: usize) -> Result<Vec<usize>> {
        let sizes = self.input(index).and_then(|_| self.integers(index))?.unwrap_or_default();
        sizes.iter().map(|&size| size.try_into().map_err(|_| invalid!("shape {sizes:?} has a negative size"))).collect()
    }
}

/// Distinct axes of a tensor with `rank` of them.
pub fn axes_of(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let (mut resolved, count) = (Vec::new(), rank as i64);
    for &axis in axes {
        ensure!((-count..count).contains(&axis), "axis {axis} is out of range for {rank} axes");
        ensure!(!resolved.contains(&(axis.rem_euclid(count) as usize)), "axis {axis} is given twice");
        resolved.push(axis.rem_euclid(count) as usize);
    }
    Ok(resolved)
}
