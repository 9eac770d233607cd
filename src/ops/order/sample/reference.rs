//! The plain definition of `sample`.

use super::SampleFields;
use crate::ops::order::sort::ranking;
use crate::ops::shared::philox;

pub fn draws(fields: &SampleFields, x: &[f64]) -> Vec<f64> {
    let mut y = Vec::new();
    for (row, values) in x.chunks(fields.classes()).enumerate() {
        let mut classes = if fields.is_ranked() { ranking(values, true) } else { (0..values.len()).collect() };
        classes.truncate(fields.candidates());
        let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // Each candidate's log-chance, times the temperature.
        let gap = |&class: &usize| if fields.logits { values[class] - largest } else { (values[class] / largest).ln() };
        let gaps: Vec<_> = classes.iter().map(gap).collect();

        let add = |sum: &mut f64, &gap: &f64| {
            *sum += if gap == 0.0 { 1.0 } else { (gap / fields.temperature).exp() };
            Some(*sum)
        };
        let mut sums: Vec<_> = gaps.iter().scan(0.0, add).collect();
        if let Some(top_p) = fields.top_p {
            sums.truncate(1 + sums.partition_point(|&sum| sum < top_p * sums[sums.len() - 1]));
        }
        let drawn = match fields.is_raced() {
            true => without_replacement(fields, row, &gaps, sums.len()),
            false => (0..fields.samples).map(|sample| with_replacement(fields, row, sample, &sums)).collect(),
        };
        y.extend(drawn.into_iter().map(|candidate| classes[candidate] as f64));
    }
    y
}

fn with_replacement(fields: &SampleFields, row: usize, sample: usize, sums: &[f64]) -> usize {
    let [high, low] = philox(row * fields.samples + sample, fields.seed).map(f64::from);
    let fraction = if fields.temperature > 0.0 { (high + low / 2f64.powi(32)) / 2f64.powi(32) } else { 0.0 };
    sums.partition_point(|&sum| sum <= fraction * sums[sums.len() - 1])
}

/// Only the first `kept` candidates have a chance.
fn without_replacement(fields: &SampleFields, row: usize, gaps: &[f64], kept: usize) -> Vec<usize> {
    let score = |candidate: usize| {
        let fraction = f64::from(philox(row * gaps.len() + candidate, fields.seed)[0] | 1) / 2f64.powi(32);
        let noise = -(-(-fraction).ln_1p()).ln();
        if candidate < kept { gaps[candidate] + fields.temperature * noise } else { f64::NEG_INFINITY }
    };
    let mut winners = ranking(&(0..gaps.len()).map(score).collect::<Vec<_>>(), true);
    winners.truncate(fields.samples);
    winners
}
