//! Decides where a kernel must carry its running sums into totals. `CARRY`, in `cl_kernels/matrix/lanes.cl`, does it.

use crate::dtype::DType;

/// Carrying doubles the registers of the sums, so products of up to this depth never do it.
const ORDINARY_TERMS: usize = 1 << 14;

/// A running sum of this many like terms is off by about 1e-5.
const SHORT_RUN: usize = 1 << 10;

/// Whether a sum of `terms`, of which each running sum takes `run`, would lose more than its `result` can show.
pub fn is_long_sum(terms: usize, run: usize, result: DType) -> bool {
    terms > ORDINARY_TERMS && run > if result.size() == 2 { ORDINARY_TERMS } else { SHORT_RUN }
}
