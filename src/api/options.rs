//! What the families' options share.

use std::hash::{Hash, Hasher};

use crate::api::family::Specs;
use crate::error::Result;
use crate::plan::Settings;
use crate::shape::{Layout, TensorSpec};

/// A number that can key the plan cache.
#[derive(Clone, Copy)]
pub(super) struct Number(pub f64);

impl Hash for Number {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.to_bits().hash(hasher);
    }
}

impl std::fmt::Debug for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Axes as problems hold them.
pub(super) fn wide_axes(axes: &[isize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

/// For operations without a layout of their own: makes `y` channels-last if an input of its shape is.
pub(super) fn following_layout(specs: Specs<'_>, settings: Settings, shape: &[usize]) -> Result<Settings> {
    match specs.0.iter().find(|(_, spec)| spec.shape() == shape) {
        Some((name, spec)) if specs.layout(name)? == Layout::ChannelsLast => {
            Ok(settings.placing("y", &TensorSpec::new(spec.dtype(), shape)?.with_layout(Layout::ChannelsLast)))
        }
        _ => Ok(settings),
    }
}

/// Declares builder methods that each set the field of their own name.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident: $kind:ty => $wrap:expr;)+) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $kind) -> Self {
            self.$field = $wrap($field);
            self
        }
    )+};
}
pub(super) use setters;

macro_rules! default_by_new {
    ($($options:ident),+) => {$(
        impl Default for $options {
            fn default() -> Self {
                Self::new()
            }
        }
    )+};
}
pub(super) use default_by_new;
