//! What the families' options share.

use std::hash::{Hash, Hasher};

use crate::api::specs::Specs;
use crate::dtype::DType;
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
    match specs.given.iter().find(|(_, spec)| spec.shape() == shape) {
        Some((name, spec)) if specs.layout(name)? == Layout::ChannelsLast => {
            Ok(settings.placing("y", &TensorSpec::new(spec.dtype(), shape)?.with_layout(Layout::ChannelsLast)))
        }
        _ => Ok(settings),
    }
}

/// Makes a result that the caller did not give f32 if the inputs' floating types differ, so that neither is rounded.
pub(super) fn promoting(specs: Specs<'_>, mut settings: Settings) -> Settings {
    let differs = |(_, spec): (_, &TensorSpec)| spec.dtype().is_float() && spec.dtype() != settings.dtype;
    if !specs.has("y") && specs.inputs().any(differs) {
        settings.dtypes.insert("y".into(), DType::F32);
    }
    settings
}
