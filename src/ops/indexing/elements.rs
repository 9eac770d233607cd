//! How this family's kernels hold elements (`indexing/elements.cl`), and how their work-items share a row.

use crate::dtype::DType;
use crate::engines::map::{Split, floor_power_of_two};
use crate::plan::{Kernel, View, cl_source};
use crate::shape::ALIGNMENT_BYTES;

const ELEMENTS_SOURCE: &str = cl_source!("indexing/elements.cl");

/// Keeps the strides within the 1,024 bytes of arguments that every device takes.
pub const MOST_AXES: usize = 10;

/// The type of a kernel's lanes.
#[derive(Clone, Copy)]
pub enum Lanes {
    /// An integer of OpenCL C, which every tensor is too.
    Stored(&'static str),
    /// f32 or f64, to and from which any float is converted.
    Real(DType),
}

impl Lanes {
    /// The arithmetic that rounds neither of two floats.
    pub fn real(a: DType, b: DType) -> Self {
        Self::Real(a.promoted(b).accumulator())
    }

    /// A kernel of `elements.cl` and then `parts`.
    pub fn kernel(self, entry: &'static str, parts: &[&'static str]) -> Kernel {
        let (real, lane) = match self {
            Self::Stored(integer) => (DType::F32, integer),
            Self::Real(real) => (real, "real"),
        };
        let kernel = Kernel::new(entry, real, &[&[ELEMENTS_SOURCE], parts].concat());
        kernel.text("LANE", lane).define("AS_STORED", matches!(self, Self::Stored(_)))
    }

    /// The storage type of a tensor of `dtype`.
    pub fn storage(self, dtype: DType) -> &'static str {
        match self {
            Self::Stored(integer) => integer,
            Self::Real(_) => dtype.name(),
        }
    }
}

/// How work-items share a row of `length` elements.
#[derive(Clone, Copy)]
pub struct RowSharing {
    pub width: usize,
    pub aligned: bool,
    pub team: usize,
}

impl RowSharing {
    /// `contiguous` holds the tensors if their rows can all be taken in vectors, and is empty if not.
    pub fn new(split: Split, length: usize, contiguous: &[&View]) -> Self {
        let widest = contiguous.iter().map(|view| view.spec.dtype().size()).max();
        let most = widest.map_or(1, |size| if split.is_tiled() { ALIGNMENT_BYTES / size } else { split.width });
        let width = floor_power_of_two(most.min(split.width)).min(1 << length.max(1).trailing_zeros());
        let stays_aligned = |view: &&View| {
            let mut axes = view.spec.shape().iter().zip(view.spec.strides());
            view.spec.is_aligned()
                && view.buffer.offset_bytes.is_multiple_of(ALIGNMENT_BYTES)
                && axes.all(|(&size, &stride)| size == 1 || stride == 1 && size == length || stride % width == 0)
        };
        let aligned = split.is_tiled() && width > 1 && contiguous.iter().all(stays_aligned);
        // A team under a warp's size would spread that warp's accesses over many short runs.
        let vectors = length / width;
        let team = if split.is_tiled() { vectors.div_ceil(split.batch).next_multiple_of(32).min(vectors) } else { 1 };
        Self { width, aligned, team: team.max(1) }
    }
}
