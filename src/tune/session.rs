//! Shares a budget of time among problems.

use std::time::Duration;

use super::context::{Context, Terms};
use super::gauge::Gauge;
use super::job::Job;
use super::lengths::{Representative, representatives};
use super::outcome::{Event, Outcome, Status};
use super::search::Experience;
use super::testbed::Testbed;
use crate::error::Result;
use crate::ops;
use crate::order::Order;
use crate::plan::{Planner, Problem};
use crate::profile::{self, Counted, Entry, Identity, Library};

/// The first round measures every problem, and is shared by estimates. The rest of the budget follows what it measured.
const FIRST_ROUND_SHARE: f64 = 0.3;
/// The second leaves some time, in which the problems that came first can try what won on the later ones.
const SECOND_ROUND_SHARE: f64 = 0.75;
/// A busy machine is waited for during this share of the budget, up to the longest wait.
const WAITING_SHARE: f64 = 0.25;
const LONGEST_WAIT_SECONDS: f64 = 60.0;

/// Tunes a workload's problems, or the parts that they are made of, within the budget on the testbed's clock.
pub fn tune(
    terms: &Terms,
    workload: &[Counted],
    testbed: &mut dyn Testbed,
    observe: &mut dyn FnMut(Event<'_>),
) -> Result<Vec<Outcome>> {
    let identity = Identity::of(&terms.device);
    let library = Library::load(&identity, &terms.choice)?;
    let tunable = tunable(terms, workload, &library)?;
    // Saving at once shows a profile that cannot be written before any time is spent.
    let profile = profile::update(&terms.path()?, &identity, |_| Ok(()))?;
    let (gauge, experience) = (Gauge::default(), Experience::new());
    let context = &mut Context { terms, testbed, observe, gauge, experience, profile, library };
    verify_stale(context)?;

    let mut jobs: Vec<_> =
        tunable.into_iter().map(|(chosen, has_parts)| Job::new(chosen, has_parts, context)).collect();
    let unmeasured: Vec<_> = jobs.iter_mut().filter(|job| job.outcome.status == Status::NotReached).collect();
    // The root leaves something for the problems that the estimate wrongs.
    round(context, unmeasured, FIRST_ROUND_SHARE, |job| job.estimated_load().sqrt())?;
    for share in std::iter::once(SECOND_ROUND_SHARE).chain(std::iter::repeat(1.0)) {
        let open: Vec<_> = jobs.iter_mut().filter(|job| job.wants_a_turn()).collect();
        if open.iter().any(|job| job.outcome.status == Status::Disturbed) && !wait_for_calm(context)? {
            break;
        }
        if !round(context, open, share, Job::measured_load)? {
            break;
        }
    }
    Ok(jobs.into_iter().map(|job| job.outcome).collect())
}

/// The problems and parts that have a choice of parameters, and whether each has parts of its own.
fn tunable(terms: &Terms, workload: &[Counted], library: &Library) -> Result<Vec<(Representative, bool)>> {
    let device = &terms.device;
    let planner = Planner { suggest: &|problem| library.suggest(problem, device), ..Planner::new(device) };
    let mut tunable: Vec<(Representative, bool)> = Vec::new();
    for Representative { counted: Counted { problem, calls }, stands_for } in representatives(workload) {
        let mut add = |problem: Problem, has_parts| {
            let (identity, default) = (problem.identity(), problem.default_parameters(device));
            if let Some((known, _)) = tunable.iter_mut().find(|(known, _)| known.counted.problem.identity() == identity)
            {
                known.counted.calls = known.counted.calls.saturating_add(calls);
            } else if problem.space(device).iter().any(|parameters| *parameters != default) {
                tunable.push((Representative { counted: Counted { problem, calls }, stands_for }, has_parts));
            }
        };
        let parts = planner.plan(&problem)?.parts;
        add(problem.clone(), !parts.is_empty());
        for (mut part, number) in parts.into_iter().map(|part| part.problem).zip(1..) {
            part.name = problem.name.as_ref().map(|name| format!("{name}, part {number}"));
            add(part, false);
        }
    }
    Ok(tunable)
}

/// Gives each job a turn, dividing `share` of the time left by `weight`. Returns whether any candidate was tried.
fn round(context: &mut Context<'_>, mut jobs: Vec<&mut Job>, share: f64, weight: fn(&Job) -> f64) -> Result<bool> {
    // The heaviest problems pay for the compiles, and the lighter ones then try those kernels for nothing.
    jobs.order_by(|a, b| a.has_parts.cmp(&b.has_parts).then(weight(b).total_cmp(&weight(a))));
    let mut weight_left: f64 = jobs.iter().map(|job| weight(job)).sum();
    let share = if jobs.len() == 1 { 1.0 } else { share };
    let (end, mut progressed) = (context.now() + share * context.seconds_left(), false);
    for job in jobs {
        let tried = job.outcome.tried;
        // The last moments would go on setting a problem up and closing it again.
        let is_late = context.seconds_left() < context.terms.budget.as_secs_f64() / 20.0;
        if context.is_over() || is_late && job.outcome.entry.is_some() && tried > 0 {
            continue;
        }
        let seconds = (end - context.now()).max(0.0) * (weight(job) / weight_left).clamp(0.0, 1.0);
        weight_left = (weight_left - weight(job)).max(f64::MIN_POSITIVE);
        // However thinly the time is spread, a round must get somewhere.
        job.take_turn(context, seconds, !progressed)?;
        if job.outcome.tried > tried || matches!(job.outcome.status, Status::Failed(_)) {
            progressed = true;
            (context.observe)(Event::TurnEnded { elapsed: context.testbed.now(), outcome: &job.outcome });
        }
    }
    Ok(progressed)
}

/// Returns whether the machine became calm in time.
fn wait_for_calm(context: &mut Context<'_>) -> Result<bool> {
    let seconds = (WAITING_SHARE * context.terms.budget.as_secs_f64()).min(LONGEST_WAIT_SECONDS);
    let (end, mut has_told) = (context.now() + seconds, false);
    while context.now() < end && !context.is_over() {
        if context.is_calm()? {
            return Ok(true);
        }
        if !std::mem::replace(&mut has_told, true) {
            (context.observe)(Event::Waiting(Duration::from_secs_f64(seconds)));
        }
    }
    Ok(false)
}

/// Checks the entries of another driver version again, whether or not their problems were asked for.
fn verify_stale(context: &mut Context<'_>) -> Result<()> {
    let stale: Vec<_> = context.profile.stale(&context.terms.device.driver).cloned().collect();
    for entry in stale {
        let Some(problem) = ops::parse(&entry.problem).ok().filter(|_| !context.is_over()) else { continue };
        match context.verify(&problem, &entry.parameters)? {
            Ok(()) => {
                // The new compiler may favour other candidates.
                let fresh = Entry { driver: None, searched: String::new(), ..entry };
                context.acquit(&problem, &fresh.parameters)?;
                context.save(&|profile| profile.insert(fresh.clone()))?;
            }
            Err(failure) => {
                if context.reject(&problem, &entry.parameters, &failure)? {
                    context.save(&|profile| profile.entries.retain(|known| *known != entry))?;
                }
            }
        }
        (context.observe)(Event::Tried { elapsed: context.testbed.now(), problem: &problem });
    }
    Ok(())
}
