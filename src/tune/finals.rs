//! Judges finalists that were timed by turns, so that a machine whose speed drifts treats them alike.

use crate::bench::median;

/// A challenger must be faster by this share, and in this share of the rounds.
const LEAST_GAIN: f64 = 0.02;
const LEAST_ROUNDS_WON: f64 = 0.75;

pub struct Finalist {
    /// Its place in the search.
    pub index: usize,
    /// Its time in each round.
    pub times: Vec<f64>,
}

impl Finalist {
    fn beats(&self, other: &Finalist) -> bool {
        let ratios: Vec<_> = self.times.iter().zip(&other.times).map(|(ours, theirs)| ours / theirs).collect();
        let won = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
        won as f64 >= LEAST_ROUNDS_WON * ratios.len() as f64
            && median(&ratios) < 1.0 - LEAST_GAIN
            && median(&self.times) < median(&other.times)
    }
}

/// Each finalist's index and time, best first. Each of `holders` in turn goes before all that do not clearly beat it.
pub fn standings(finalists: &[Finalist], holders: &[usize]) -> Vec<(usize, f64)> {
    let mut order: Vec<_> = finalists.iter().collect();
    order.sort_by(|a, b| median(&a.times).total_cmp(&median(&b.times)));
    for holder in holders.iter().filter_map(|&index| finalists.iter().find(|finalist| finalist.index == index)) {
        order.sort_by_key(|finalist| (!finalist.beats(holder), finalist.index != holder.index));
    }
    order.iter().map(|finalist| (finalist.index, median(&finalist.times))).collect()
}
