//! Finds the fastest parameters that give right results, for any operation.
//!
//! A [`Session`] shares a budget among problems. It asks a `Search` what to try next, has a [`Lab`] time and verify
//! it, in this process or in a worker, and saves each result in the profile.

mod coverage;
mod finals;
mod inspect;
mod job;
mod lab;
mod search;
mod session;
mod worker;

pub use inspect::{Explanation, chosen_device, disk_cache_of, explain, profiles_for, recipes};
pub use lab::{Effort, Failure, Lab, Local, Verdict};
pub use session::{Event, Outcome, Session, Status};
pub use worker::{Supervisor, serve};

use std::time::Duration;

use crate::error::Result;
use crate::plan::Problem;
use crate::runtime::Device;

/// Tunes in this process, into the device's profile. Plans that `device` makes afterwards use the results.
pub fn tune_here(
    device: &Device,
    problems: &[Problem],
    budget: Duration,
    observe: &mut dyn FnMut(Event<'_>),
) -> Result<Vec<Outcome>> {
    let outcomes = Session::for_device(device, budget)?.run(problems, &mut Local::new(device), observe)?;
    device.reload_profiles()?;
    device.forget_plans();
    Ok(outcomes)
}
