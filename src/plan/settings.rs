//! The fields that every problem may have.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Precision;
use crate::dtype::DType;
use crate::shape::Layout;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    #[default]
    Forward,
    Backward,
}

/// A field at its default is left out when written, so that adding one changes no saved problem.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(skip_serializing_if = "is_default")]
    pub dtype: DType,
    /// The dtype of each operand that has another. A gradient has its operand's, unless it is named too.
    #[serde(skip_serializing_if = "is_default")]
    pub dtypes: BTreeMap<String, DType>,
    #[serde(skip_serializing_if = "is_default")]
    pub pass: Pass,
    #[serde(skip_serializing_if = "is_default")]
    pub layout: Layout,
    /// The operands whose gradients a backward pass gives; all of them if `None`.
    #[serde(skip_serializing_if = "is_default")]
    pub gradients: Option<BTreeSet<String>>,
    /// Whether a backward pass adds into its results.
    #[serde(skip_serializing_if = "is_default")]
    pub accumulate: bool,
    /// Whether a forward pass also returns what the backward pass needs.
    #[serde(skip_serializing_if = "is_default")]
    pub keep: bool,
    /// Whether work on the weights alone is done once beforehand, not in each run.
    #[serde(skip_serializing_if = "is_default")]
    pub packed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub algorithm: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub precision: Precision,
    #[serde(skip_serializing_if = "is_default")]
    pub scratch_limit: Option<usize>,
    /// The strides of each operand that is not dense in `layout`.
    #[serde(skip_serializing_if = "is_default")]
    pub strides: BTreeMap<String, Vec<usize>>,
    /// The operands that may not start on a 16-byte boundary.
    #[serde(skip_serializing_if = "is_default")]
    pub unaligned: BTreeSet<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Settings {
    pub const FIELDS: &[&str] = &[
        "dtype",
        "dtypes",
        "pass",
        "layout",
        "gradients",
        "accumulate",
        "keep",
        "packed",
        "algorithm",
        "precision",
        "scratch_limit",
        "strides",
        "unaligned",
    ];

    pub fn is_backward(&self) -> bool {
        self.pass == Pass::Backward
    }

    /// The same, with operand `name` lying as `spec` does.
    pub fn placing(mut self, name: &str, spec: &crate::shape::TensorSpec) -> Self {
        self.strides.insert(name.into(), spec.strides().into());
        if !spec.is_aligned() {
            self.unaligned.insert(name.into());
        }
        self
    }
}
