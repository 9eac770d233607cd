//! What tuning tells its caller.

use std::time::Duration;

use crate::plan::Problem;
use crate::profile::{Entry, Rejection};

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// The budget ran out first.
    NotReached,
    /// Another run would try more candidates.
    Partial,
    Complete,
    /// The machine was too busy for the latest times to be trusted, so they were not saved.
    Disturbed,
    Failed(String),
}

/// Where the tuning of one problem stands.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub problem: Problem,
    /// How often the workload runs it, with the problems that it stands for.
    pub calls: u64,
    /// How many problems that differ from it only in a length rely on its entry.
    pub stands_for: usize,
    /// What the profile has for it.
    pub entry: Option<Entry>,
    /// The candidates that this run tried.
    pub tried: usize,
    pub status: Status,
}

pub enum Event<'a> {
    Tried {
        elapsed: Duration,
        problem: &'a Problem,
    },
    Rejected {
        problem: &'a Problem,
        rejection: &'a Rejection,
    },
    /// A problem's turn is over, and its result saved unless it was disturbed. It may get another.
    TurnEnded {
        elapsed: Duration,
        outcome: &'a Outcome,
    },
    /// The machine is busy, and the tuner will wait for up to this long.
    Waiting(Duration),
}
