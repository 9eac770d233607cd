//! Keeps the error of a sum over very many keys or queries from growing with their number.
//!
//! Such a sum is split into stretches, whose results wait in scratch. Where there is no room for enough of them, a
//! GPU's kernels `CARRY` their sums instead, which takes more registers. A CPU's always sum each block of rows apart.

use super::Attention;
use super::schedule::Pass;
use crate::device_info::DeviceInfo;
use crate::plan::Problem;

/// The most terms in one running f32 sum.
pub const LONG_SUM: usize = 16_384;
/// The same where the terms are added in blocks of 16 or more, and cannot be carried.
pub const LONG_SUM_OF_BLOCKS: usize = 16 * LONG_SUM;

const STRETCH: usize = 2048;
const MOST_STRETCH_BYTES: usize = 64 << 20;

impl Attention {
    /// The terms in each sum of a pass.
    pub(super) fn terms(&self, pass: Pass) -> usize {
        let window = self.window.unwrap_or(usize::MAX);
        match pass {
            Pass::Forward | Pass::Queries => self.keys.min(window),
            Pass::Keys | Pass::Whole { .. } => self.positions.min(window).saturating_mul(self.sharing()),
        }
    }

    /// The splits that keep each of a pass's sums short, as far as there is room for their results.
    pub(super) fn stretches(&self, problem: &Problem, device: &DeviceInfo, pass: Pass) -> usize {
        let (terms, elements) = (self.terms(pass), result_elements(problem, pass));
        if terms <= LONG_SUM || elements == 0 {
            return 1;
        }
        // Each split of a forward pass has its own statistics; a backward pass has one set of summaries.
        let (own, shared) = if pass == Pass::Forward { (8 * self.queries(), 0) } else { (0, 16 * self.queries()) };
        let limit = problem.settings().scratch_limit.unwrap_or(device.default_scratch_limit());
        let limit = limit.min(usize::try_from(device.max_buffer_bytes).unwrap_or(usize::MAX));
        let room = limit.saturating_sub(shared).min(MOST_STRETCH_BYTES).saturating_sub(2048);
        terms.div_ceil(STRETCH).min(room / (4 * elements + own)).max(1)
    }

    /// The most terms in a stretch of any pass that the problem needs.
    pub(super) fn longest_stretch(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        let passes = if problem.settings().is_backward() { &[Pass::Queries, Pass::Keys][..] } else { &[Pass::Forward] };
        let needed = passes.iter().filter(|&&pass| result_elements(problem, pass) > 0);
        needed.map(|&pass| self.terms(pass).div_ceil(self.stretches(problem, device, pass))).max().unwrap_or(0)
    }
}

fn result_elements(problem: &Problem, pass: Pass) -> usize {
    let names = match pass {
        Pass::Forward => &["y"][..],
        Pass::Queries => &["dq"],
        Pass::Keys | Pass::Whole { .. } => &["dk", "dv"],
    };
    names.iter().filter_map(|name| problem.operand(name)).map(|result| result.spec.len()).sum()
}
