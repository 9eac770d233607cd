//! Times the best candidates by turns, so that a machine whose speed drifts treats them alike, and judges them.

use std::time::Duration;

use super::gauge::fastest;
use super::stopwatch::{Halt, Stopwatch};
use crate::bench::{Sampler, median};
use crate::order::Order;

/// A challenger must be faster by this share, and in this share of the rounds.
const LEAST_GAIN: f64 = 0.02;
const LEAST_ROUNDS_WON: f64 = 0.75;
/// A time repeats if its median is within the first factor of its fastest round, and the second of its fastest ever.
const MOST_SPREAD: f64 = 1.3;
const MOST_SLOWDOWN: f64 = 2.0;
/// Once the budget is spent, the finals end after this many rounds.
const FEWEST_ROUNDS: usize = 3;

pub struct Finalist {
    /// Its place in the search.
    index: usize,
    /// Its time in each round.
    times: Vec<f64>,
    fastest_ever_us: f64,
}

fn rounds(sample_us: f64) -> usize {
    ((4e4 / sample_us) as usize).clamp(4, 9)
}

/// About how long the finals of these contenders take, given the time of each.
pub fn seconds(entered: &[(usize, f64)], least_sample_us: f64) -> f64 {
    let samples = entered.iter().map(|&(_, time)| time.max(least_sample_us));
    samples.map(|sample_us| rounds(sample_us) as f64 * sample_us / 1e6).sum()
}

/// `entered` has each contender's place and time, the leader first. `end` is that of the budget.
pub fn hold(stopwatch: &mut Stopwatch<'_>, entered: &[(usize, f64)], end: Duration) -> Result<Vec<Finalist>, Halt> {
    let sample_us = stopwatch.settle(entered[0].0)?.max(Sampler::least_us(stopwatch.wait_us));
    let enter = |&(index, _): &(usize, f64)| Finalist { index, times: Vec::new(), fastest_ever_us: f64::INFINITY };
    let mut finalists: Vec<_> = entered.iter().map(enter).collect();
    for round in 0..rounds(sample_us) {
        if round >= FEWEST_ROUNDS && stopwatch.testbed.now() >= end {
            break;
        }
        for finalist in &mut finalists {
            finalist.times.push(stopwatch.sample(finalist.index)?);
            finalist.fastest_ever_us = stopwatch.contenders[finalist.index].fastest_us;
        }
        finalists.reverse();
    }
    Ok(finalists)
}

impl Finalist {
    pub fn repeats_roughly(&self) -> bool {
        median(&self.times) <= MOST_SLOWDOWN * self.fastest_ever_us
    }

    pub fn repeats(&self) -> bool {
        self.repeats_roughly() && median(&self.times) <= MOST_SPREAD * fastest(&self.times)
    }

    fn beats(&self, other: &Finalist) -> bool {
        let ratios: Vec<_> = self.times.iter().zip(&other.times).map(|(ours, theirs)| ours / theirs).collect();
        let won = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
        won as f64 >= LEAST_ROUNDS_WON * ratios.len() as f64
            && median(&ratios) < 1.0 - LEAST_GAIN
            && median(&self.times) < median(&other.times)
            && fastest(&self.times) < fastest(&other.times)
    }
}

/// Each finalist's index and time, best first. Each of `holders` in turn goes before all that do not clearly beat it.
pub fn standings(finalists: &[Finalist], holders: &[usize]) -> Vec<(usize, f64)> {
    let mut order: Vec<_> = finalists.iter().collect();
    order.order_by(|a, b| median(&a.times).total_cmp(&median(&b.times)));
    for holder in holders.iter().filter_map(|&index| finalists.iter().find(|finalist| finalist.index == index)) {
        order.retain(|finalist| finalist.index != holder.index);
        let (ahead, behind): (Vec<_>, Vec<_>) = order.iter().partition(|finalist| finalist.beats(holder));
        order = [ahead, vec![holder], behind].concat();
    }
    order.iter().map(|finalist| (finalist.index, median(&finalist.times))).collect()
}
