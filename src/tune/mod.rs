//! Finds the fastest parameters that give right results, for any operation.
//!
//! Each file uses only those below it.
//!
//! | File | Job |
//! |---|---|
//! | `session`, `lengths` | Shares a budget among problems, after thinning those that differ only in a length |
//! | `job` | Tunes one problem for a while |
//! | `context` | What jobs share: the clock, the profile, and what earlier problems taught |
//! | `stopwatch`, `finals`, `gauge` | Times candidates; judges the best; notices a busy machine |
//! | `search`, `coverage` | Picks the next candidate; remembers which are done |
//! | `worker`, `in_process`, `testbed` | Runs candidates, in another process or in this one |

mod context;
mod coverage;
mod finals;
mod gauge;
mod in_process;
mod inspect;
mod job;
mod lengths;
mod outcome;
mod search;
mod session;
mod stopwatch;
mod testbed;
mod worker;

pub use context::{Calm, Terms};
pub use in_process::InProcess;
pub use inspect::{Explanation, chosen_device, disk_cache_of, explain, profiles_for, recipes};
pub use outcome::{Event, Outcome, Status};
pub use session::tune;
pub use testbed::{Attempt, Failure, Testbed};
pub use worker::{InWorker, serve};
