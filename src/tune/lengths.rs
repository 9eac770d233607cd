//! Thins a series of problems that differ only in one length, such as the attention of each generated token.
//!
//! A few are tuned, spaced so that the nearest-entry lookup gives each of the others one of their entries.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;

use crate::order::Order;
use crate::profile::{Counted, MAX_DISTANCE, split_sizes};

/// A series that is no longer was probably listed on purpose, and is tuned whole.
const LONGEST_WHOLE_SERIES: usize = 16;

/// A problem to tune. Its calls include those of the others that it stands for.
pub struct Representative {
    pub counted: Counted,
    pub stands_for: usize,
}

/// A distinct problem's place in the workload, and all its sizes.
type Member = (usize, Vec<u64>);

/// Keeps the workload's order. A problem that is listed twice is tuned once, for the calls of both.
pub fn representatives(workload: &[Counted]) -> Vec<Representative> {
    let (mut chosen, mut places) = (Vec::<Representative>::new(), HashMap::<Value, usize>::new());
    let mut families = HashMap::<Value, Vec<Member>>::new();
    for Counted { problem, calls } in workload {
        let place = *places.entry(problem.identity()).or_insert(chosen.len());
        if place == chosen.len() {
            let (options, sizes) = split_sizes(problem);
            families.entry(options).or_default().push((place, sizes));
            chosen.push(Representative { counted: Counted { problem: problem.clone(), calls: 0 }, stands_for: 0 });
        }
        chosen[place].counted.calls = chosen[place].counted.calls.saturating_add(*calls);
    }
    let mut is_kept = vec![true; chosen.len()];
    for mut family in families.into_values() {
        family.order_by_key(|(place, sizes)| (Reverse(sizes.iter().sum::<u64>()), *place));
        while !family.is_empty() {
            for (other, place) in stand_ins(&take_series(&mut family)) {
                chosen[place].counted.calls = chosen[place].counted.calls.saturating_add(chosen[other].counted.calls);
                chosen[place].stands_for += 1;
                is_kept[other] = false;
            }
        }
    }
    chosen.into_iter().zip(is_kept).filter_map(|(chosen, is_kept)| is_kept.then_some(chosen)).collect()
}

/// Takes the family's largest member out, with the long series that it heads, if any. Both are largest first.
fn take_series(family: &mut Vec<Member>) -> Vec<Member> {
    let head = family.remove(0);
    let varying: Vec<_> = family.iter().map(|(_, sizes)| varying_axes(&head.1, sizes)).collect();
    let mut tally = HashMap::<&[usize], usize>::new();
    varying.iter().flatten().for_each(|axes| *tally.entry(axes).or_default() += 1);
    let mut series = vec![head];
    if let Some((axes, LONGEST_WHOLE_SERIES..)) = tally.into_iter().max_by_key(|&(axes, count)| (count, axes)) {
        let mut belongs = varying.iter().map(|varying| varying.as_deref() == Some(axes));
        series.extend(family.extract_if(.., |_| belongs.next() == Some(true)));
    }
    series
}

/// The places where two lists of sizes differ, if they differ by the same amount at all of them.
fn varying_axes(ours: &[u64], theirs: &[u64]) -> Option<Vec<usize>> {
    let axes: Vec<_> = (0..ours.len()).filter(|&axis| ours[axis] != theirs[axis]).collect();
    let difference = |axis: usize| ours[axis].wrapping_sub(theirs[axis]);
    axes.iter().all(|&axis| difference(axis) == difference(axes[0])).then_some(axes)
}

/// The place of each member that need not be tuned, and of the one that stands in for it.
fn stand_ins(mut series: &[Member]) -> Vec<(usize, usize)> {
    let reaches = |from: &Member, to: &Member| {
        let doublings = |(&a, &b): (&u64, &u64)| ((a as f64).max(0.5) / (b as f64).max(0.5)).log2().abs();
        from.1.iter().zip(&to.1).map(doublings).sum::<f64>() <= MAX_DISTANCE
    };
    let mut pairs = Vec::new();
    while let [longest, ..] = series {
        // The shortest that still reaches the longest also reaches furthest the other way.
        let middle = &series[series.partition_point(|member| reaches(member, longest)) - 1];
        let (covered, rest) = series.split_at(series.iter().take_while(|member| reaches(middle, member)).count());
        pairs.extend(covered.iter().filter(|member| member.0 != middle.0).map(|member| (member.0, middle.0)));
        series = rest;
    }
    pairs
}
