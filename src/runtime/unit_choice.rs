//! The caller's say in whether matrix units are used.

use std::str::FromStr;

use crate::error::{Error, Result, invalid};

/// Whether products may run on a device's [`MatrixUnit`](crate::MatrixUnit). It is never used before it has passed an
/// exact self-test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixUnits {
    /// NVIDIA's and Intel's are tested at their first use. AMD's wait until `clprim check` or `clprim tune` has tested
    /// them in a process of its own.
    #[default]
    Auto,
    /// Any is tested at its first use.
    On,
    /// None is used.
    Off,
}

impl MatrixUnits {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::On => "on",
            Self::Off => "off",
        }
    }
}

impl FromStr for MatrixUnits {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let choice =
            [Self::Auto, Self::On, Self::Off].into_iter().find(|it| text.trim().eq_ignore_ascii_case(it.name()));
        choice.ok_or_else(|| invalid!("matrix units must be auto, on or off, not `{text}`"))
    }
}
