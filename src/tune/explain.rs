//! Says which parameters a problem gets, and why.

use std::cell::RefCell;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::plan::{Candidate, Plan, Planner, Problem};
use crate::profile::Library;
use crate::runtime::{Device, Executable};

pub struct Explanation {
    pub plan: Plan,
    /// Each candidate that came before the one chosen, with the reason why it was passed over.
    pub skipped: Vec<(Candidate, String)>,
}

/// The profiles that `device` takes its parameters from.
pub fn profiles_of(device: &Device) -> Arc<Library> {
    device.profiles()
}

/// Plans and compiles `problem` just as a program would.
pub fn explain(device: &Device, problem: &Problem) -> Result<Explanation> {
    let (mut rejected, identity) = (Vec::new(), problem.identity());
    for source in &device.profiles().sources {
        rejected.extend(source.profile.rejected.iter().filter(|known| known.problem == identity).map(|known| {
            let origin = format!("rejected in {}", source.label);
            (Candidate { parameters: known.parameters.clone(), origin }, known.reason.clone())
        }));
    }
    let skipped = RefCell::new(rejected);
    let note = |_: &Problem, candidate: &Candidate, error: &Error| {
        skipped.borrow_mut().push((candidate.clone(), error.to_string()));
    };
    let executable =
        Executable::planned_by(device, problem, |planner| Planner { skipped: &note, ..planner }.plan(problem))?;
    Ok(Explanation { plan: executable.recipe().clone(), skipped: skipped.take() })
}
