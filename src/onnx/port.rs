//! A model's inputs and outputs.

use std::fmt;

use super::graph::shown;
use crate::error::ensure;
use crate::{DType, Result};

/// An input or an output, as its model declares it. It is displayed as `x: f32 [batch, 3, 224, 224]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub(super) name: String,
    pub(super) dtype: DType,
    pub(super) shape: Option<Vec<Dim>>,
}

/// The declared size of one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// This size and no other.
    Fixed(usize),
    /// A symbolic size, such as `batch`, which each run chooses.
    Named(String),
    /// A symbolic size with no name.
    Any,
}

impl Port {
    /// Its name in the graph.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its sizes, unless the model leaves even their number open.
    pub fn shape(&self) -> Option<&[Dim]> {
        self.shape.as_deref()
    }

    /// The sizes, if none is symbolic.
    pub(super) fn fixed_shape(&self) -> Option<Vec<usize>> {
        self.shape()?.iter().map(|dim| if let Dim::Fixed(size) = dim { Some(*size) } else { None }).collect()
    }

    pub(super) fn check(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        let differs = |(dim, size): (&Dim, &usize)| matches!(dim, Dim::Fixed(fixed) if fixed != size);
        let fits = self.shape().is_none_or(|dims| dims.len() == shape.len() && !dims.iter().zip(shape).any(differs));
        ensure!(fits && dtype == self.dtype, "the model takes {self}, not {dtype} {shape:?}");
        Ok(())
    }

    pub(super) fn check_result(&self, dtype: DType) -> Result<()> {
        ensure!(dtype == self.dtype, "the output {self} comes out as {dtype}");
        Ok(())
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", shown(&self.name), self.dtype)?;
        let Some(shape) = self.shape() else { return Ok(()) };
        write!(formatter, " [{}]", shape.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(formatter, "{size}"),
            Self::Named(name) => formatter.write_str(&shown(name)),
            Self::Any => formatter.write_str("?"),
        }
    }
}
