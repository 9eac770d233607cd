//! What each of attention's kernels supplies, so that one plan serves them all.

use super::Attention;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{Kernel, Problem, Schedule, cl_source};

pub const LANES_SOURCE: &str = cl_source!("matrix/lanes.cl");
pub const ROWS_SOURCE: &str = cl_source!("attention/rows.cl");
pub const OPERANDS_SOURCE: &str = concat!(
    cl_source!("attention/dropout.cl"),
    cl_source!("attention/operands.cl"),
    cl_source!("attention/elements.cl")
);

/// As `PASS` in `operands.cl`.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Forward,
    Queries,
    Keys,
    /// The pass over the keys, which makes so many parts of dq too.
    Whole {
        parts: usize,
    },
}

impl Pass {
    pub fn kernel_name(self) -> &'static str {
        match self {
            Self::Forward => "FORWARD",
            Self::Queries => "QUERIES",
            Self::Keys | Self::Whole { .. } => "KEYS",
        }
    }

    pub fn makes_dq(self) -> bool {
        matches!(self, Self::Whole { .. })
    }
}

/// How a pass's tensors lie.
#[derive(Clone, Copy)]
pub struct Rows {
    /// That of the keys.
    pub dtype: DType,
    /// Every row is made of aligned vectors of this many elements.
    pub alignment: usize,
}

/// How a schedule's kernel divides one pass among work-groups.
pub struct Division {
    pub group_size: usize,
    /// The rows that a group owns.
    pub own_rows: usize,
    /// The rows that it streams at a time.
    pub stream_rows: usize,
    /// The depth of the results that it makes.
    pub slice_depth: usize,
}

pub trait Core {
    const SCHEDULE: Schedule;

    /// The parts into which a forward pass splits the keys.
    fn splits(&self) -> usize;

    /// Whether a forward pass has the code that splits even when it does not. One kernel then serves any length.
    fn is_ready_to_split(&self) -> bool {
        true
    }

    /// The parts in which a single backward pass makes dq, or 0 for two passes.
    fn dq_parts(&self) -> usize {
        0
    }

    /// Refuses parameters that the kernel cannot run.
    fn kernel(&self, attention: &Attention, pass: Pass, rows: Rows) -> Result<(Kernel, Division)>;

    /// Adds the arguments that follow the common ones.
    fn finish(&self, _: &Attention, _: Pass, kernel: Kernel) -> Kernel {
        kernel
    }
}

/// The dtype that those of `names` which the problem has all share, if they do.
pub fn shared_dtype(problem: &Problem, names: &[&str]) -> Option<DType> {
    let mut dtypes = names.iter().filter_map(|name| problem.operand(name)).map(|operand| operand.spec.dtype());
    dtypes.next().filter(|&first| dtypes.all(|dtype| dtype == first))
}
