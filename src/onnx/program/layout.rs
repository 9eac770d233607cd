//! Chooses how each tensor lies in memory, as the order of its axes from the outermost.

use std::collections::HashMap;

use crate::onnx::values::{Op, Value, View};
use crate::{Result, TensorSpec};

/// The values that read each value, each once. An output counts as its own reader, which keeps it out of any chain.
pub type Readers = HashMap<u128, Vec<Value>>;

pub fn row_major(rank: usize) -> Vec<usize> {
    (0..rank).collect()
}

pub fn channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// The order of an existing tensor. One that is broadcast has none.
pub fn order_of(spec: &TensorSpec) -> Option<Vec<usize>> {
    let (shape, strides) = (spec.shape(), spec.strides());
    let mut long = Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] > 1));
    long.sort_by_key(|&axis| std::cmp::Reverse(strides[axis]));
    let is_whole = long.iter().all(|&axis| strides[axis] > 0);
    is_whole.then(|| (0..shape.len()).filter(|&axis| shape[axis] <= 1).chain(long).collect())
}

pub fn dense(value: &Value, order: &[usize]) -> Result<TensorSpec> {
    let (mut strides, mut step) = (vec![0; value.rank()], 1);
    for &axis in order.iter().rev() {
        strides[axis] = step;
        step *= value.shape[axis].max(1);
    }
    TensorSpec::new(value.dtype, &value.shape)?.with_strides(&strides)
}

/// `natural`, unless a reshape of `value` would then need a copy, which another order saves.
pub fn avoiding_copy(value: &Value, natural: Vec<usize>, readers: &Readers) -> Result<Vec<usize>> {
    let (mut seen, mut axes) = (value, row_major(value.rank()));
    while let Some([reader]) = readers.get(&seen.key).map(Vec::as_slice)
        && reader != seen
    {
        match &reader.op {
            Op::View(View::Permute(order)) => (seen, axes) = (reader, order.iter().map(|&axis| axes[axis]).collect()),
            Op::View(View::Reshape) => {
                let spec = dense(value, &natural)?;
                let strides = Vec::from_iter(axes.iter().map(|&axis| spec.strides()[axis]));
                let permuted = TensorSpec::new(value.dtype, &seen.shape)?.with_strides(&strides)?;
                return Ok(if View::Reshape.strides(&permuted, &reader.shape).is_some() { natural } else { axes });
            }
            _ => break,
        }
    }
    Ok(natural)
}
