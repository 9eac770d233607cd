//! How a scattered element meets what is in its place (`indexing/combine.cl`).

use serde::{Deserialize, Serialize};

use super::elements::Lanes;
use super::lookup::Lookup;
use crate::dtype::DType;
use crate::engines::map;
use crate::plan::{Kernel, cl_source};

/// What [`Scatter`](crate::Scatter) and [`IndexPut`](crate::IndexPut) do with each element and what is in its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Combine {
    /// Overwrites it. Of several elements for one place, the last in row-major order stays.
    #[default]
    Replace,
    /// Adds to it. Integers wrap, and for bools this is "or".
    Add,
    /// Multiplies it. Integers wrap, and for bools this is "and".
    Multiply,
    /// Keeps the larger. NaN wins.
    Max,
    /// Keeps the smaller. NaN wins.
    Min,
}

impl Combine {
    /// Whether the result depends on the order of the terms, and on where they are rounded.
    pub(super) fn rounds(self, dtype: DType) -> bool {
        dtype.is_float() && matches!(self, Self::Add | Self::Multiply)
    }

    pub(super) fn lanes(self, lookup: &Lookup<'_>) -> Lanes {
        match (self, lookup.table.spec.dtype()) {
            (Self::Replace, dtype) => Lanes::Stored(map::integer_type(dtype)),
            (_, dtype) if dtype.is_float() => Lanes::real(dtype, lookup.picked.spec.dtype()),
            (Self::Max | Self::Min, DType::I8) => Lanes::Stored("char"),
            // Only unsigned arithmetic is defined to wrap.
            (Self::Add | Self::Multiply, DType::I32) => Lanes::Stored("uint"),
            (Self::Add | Self::Multiply, DType::I64) => Lanes::Stored("ulong"),
            (_, dtype) => Lanes::Stored(map::integer_type(dtype)),
        }
    }

    /// A kernel of `lookup` that ends with `parts`.
    pub(super) fn kernel(self, lookup: &Lookup<'_>, entry: &'static str, parts: &[&'static str]) -> Kernel {
        self.kernel_in(self.lanes(lookup), lookup, entry, parts)
    }

    /// The same, computing in `lanes`.
    pub(super) fn kernel_in(
        self,
        lanes: Lanes,
        lookup: &Lookup<'_>,
        entry: &'static str,
        parts: &[&'static str],
    ) -> Kernel {
        let dtype = lookup.table.spec.dtype();
        let [lowest, highest] = match dtype {
            DType::Bool | DType::U8 => ["0", "UCHAR_MAX"],
            DType::I8 => ["CHAR_MIN", "CHAR_MAX"],
            DType::I32 => ["INT_MIN", "INT_MAX"],
            DType::I64 => ["LONG_MIN", "LONG_MAX"],
            _ => ["-INFINITY", "INFINITY"],
        };
        let (name, identity) = match (self, dtype) {
            (Self::Replace, _) => ("COMBINE_REPLACE", "0"),
            (Self::Max, _) | (Self::Add, DType::Bool) => ("COMBINE_MAX", lowest),
            (Self::Min, _) | (Self::Multiply, DType::Bool) => ("COMBINE_MIN", highest),
            (Self::Add, _) => ("COMBINE_ADD", "0"),
            (Self::Multiply, _) => ("COMBINE_MULTIPLY", "1"),
        };
        let parts = [&[cl_source!("indexing/combine.cl")], parts].concat();
        lookup.kernel(lanes, entry, &parts).text("COMBINE", name).text("IDENTITY", identity)
    }
}
