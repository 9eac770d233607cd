//! Decides which candidate of one problem to time next. It runs nothing, and reads no clock.
//!
//! The seeds come first, then the likeliest candidate of each algorithm. After that, a candidate is the more
//! attractive the fewer parameters set it apart from its algorithm's best, the better its values have done, and the
//! less it costs to try: one whose kernels are compiled already is nearly free.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::bench::Sampler;
use crate::order::Order;
use crate::plan::{Parameters, Problem, Recipe, Schedule};

/// The place of the default among the contenders.
pub const DEFAULT: usize = 0;

/// The finals are for the default, the profile's entry, and this many within this factor of the fastest.
const CHALLENGERS: usize = 3;
const FINAL_MARGIN: f64 = 1.15;

/// An algorithm is given up once this many of its candidates have all been this many times slower than the best.
const HOPELESS: [(usize, f64); 3] = [(1, 6.0), (3, 2.5), (10, 1.6)];

/// What one parameter of difference, a doubled time and the last place in the space each weigh. The unit is the
/// logarithm of the cost of a try, so 1.0 is as bad as being e times dearer.
const DIFFERENCE_WEIGHT: f64 = 1.0;
const SLOWNESS_WEIGHT: f64 = 5.0;
const RANK_WEIGHT: f64 = 1.5;
/// For an algorithm with the schedule of another kind of device, or one that has always been ALSO_RAN times too slow.
const UNLIKELY_WEIGHT: f64 = 4.0;
const ALSO_RAN: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Untried,
    /// Beaten in an earlier run.
    Beaten,
    /// Its microseconds, had the machine kept the speed at which it ran the first contender.
    Timed(f64),
    /// It did not finish, and is left for a later run to try once more.
    Postponed,
    Failed,
}

pub struct Contender {
    pub parameters: Parameters,
    pub state: State,
    pub is_seed: bool,
    /// Whether it failed to finish in an earlier run. It is then tried last, since it may take a whole time-out again.
    pub is_suspect: bool,
    pub sampler: Sampler,
    /// Its time when it last ran undisturbed, and its fastest.
    pub pace_us: f64,
    pub fastest_us: f64,
    /// The checksum of each kernel's source.
    pub kernels: HashSet<u64>,
    /// The checksum of the operation, the algorithm and the schedule.
    family: u64,
    schedule: Option<Schedule>,
    /// The checksum of each parameter's path and value.
    values: Vec<u64>,
}

impl Contender {
    pub fn new(problem: &Problem, plan: Recipe) -> Self {
        let family = xxh3_64(
            format!("{:?}", (problem.op(), problem.settings().pass, &plan.algorithm, plan.schedule)).as_bytes(),
        );
        let mut values = Vec::new();
        flatten(&family.to_string(), &plan.parameters, &mut values);
        let kernels = plan.all_launches().map(|launch| xxh3_64(launch.source.as_bytes())).collect();
        let Recipe { parameters, schedule, .. } = plan;
        Self {
            parameters,
            state: State::Untried,
            is_seed: false,
            is_suspect: false,
            sampler: Sampler::new(1),
            pace_us: 0.0,
            fastest_us: f64::INFINITY,
            kernels,
            family,
            schedule,
            values,
        }
    }

    pub fn time(&self) -> Option<f64> {
        match self.state {
            State::Timed(time) => Some(time),
            _ => None,
        }
    }
}

fn flatten(path: &str, value: &Value, values: &mut Vec<u64>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| flatten(&format!("{path}.{name}"), value, values))
        }
        _ => values.push(xxh3_64(format!("{path}={value}").as_bytes())),
    }
}

/// What the problems of a session learn from each other.
pub struct Experience {
    compiled: HashSet<u64>,
    /// For each algorithm, on how many problems it was timed, and the nearest that it came to the fastest.
    records: HashMap<u64, (usize, f64)>,
    pub compile_seconds: f64,
}

impl Experience {
    pub fn new() -> Self {
        Self { compiled: HashSet::new(), records: HashMap::new(), compile_seconds: 0.0 }
    }

    pub fn compiles_for(&self, contender: &Contender) -> usize {
        contender.kernels.difference(&self.compiled).count()
    }

    /// Notes how each algorithm has done in `search`.
    pub fn learn_records(&mut self, search: &Search) {
        let (ranking, mut seen) = (search.ranking(), HashSet::new());
        for &(index, time) in &ranking {
            let family = search.contenders[index].family;
            if seen.insert(family) {
                let (problems, ratio) = self.records.entry(family).or_insert((0, f64::INFINITY));
                (*problems, *ratio) = (*problems + 1, ratio.min(time / ranking[0].1));
            }
        }
    }

    fn always_loses(&self, contender: &Contender) -> bool {
        self.records.get(&contender.family).is_some_and(|&(problems, ratio)| problems >= 2 && ratio > ALSO_RAN)
    }

    /// Notes that the first try of `contender` took `seconds` more than its runs did.
    pub fn learn_cost(&mut self, contender: &Contender, seconds: f64) {
        let count = self.compiles_for(contender);
        if count > 0 {
            let each = seconds.max(0.0) / count as f64;
            // Kernels that a cache on disk had say little about the next, so the estimate rises faster than it falls.
            let weight = if self.compiled.is_empty() {
                1.0
            } else if each > self.compile_seconds {
                0.7
            } else {
                0.2
            };
            self.compile_seconds += weight * (each - self.compile_seconds);
            self.compiled.extend(&contender.kernels);
        }
    }
}

/// The candidates that fit: the default first, then the others, likeliest first.
#[derive(Default)]
pub struct Search {
    pub contenders: Vec<Contender>,
}

impl Search {
    pub fn position(&self, parameters: &Parameters) -> Option<usize> {
        self.contenders.iter().position(|contender| contender.parameters == *parameters)
    }

    /// Those that have been timed, fastest first.
    pub fn ranking(&self) -> Vec<(usize, f64)> {
        let timed =
            self.contenders.iter().enumerate().filter_map(|(index, contender)| Some((index, contender.time()?)));
        let mut ranking: Vec<_> = timed.collect();
        ranking.order_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    /// Those that reach the finals, fastest first. `holder` is the place of the profile's entry.
    pub fn finalists(&self, holder: Option<usize>) -> Vec<(usize, f64)> {
        let ranking = self.ranking();
        // A ratio is no better than the leader that it was taken against, so the fastest by the clock comes too.
        let fastest_us = |index: usize| self.contenders[index].fastest_us;
        let by_the_clock =
            ranking.iter().map(|&(index, _)| index).min_by(|&a, &b| fastest_us(a).total_cmp(&fastest_us(b)));
        let qualifies = |&(place, &(index, time)): &(usize, &(usize, f64))| {
            [Some(DEFAULT), holder, by_the_clock].contains(&Some(index))
                || place < CHALLENGERS && time < ranking[0].1 * FINAL_MARGIN
        };
        ranking.iter().enumerate().filter(qualifies).map(|(_, &finalist)| finalist).collect()
    }

    /// Has every timed candidate tried again, the best of them first.
    pub fn forget_times(&mut self) {
        for (place, (index, _)) in self.ranking().into_iter().enumerate() {
            let contender = &mut self.contenders[index];
            contender.is_seed |= place < CHALLENGERS;
            (contender.state, contender.sampler, contender.fastest_us) =
                (State::Untried, Sampler::new(1), f64::INFINITY);
        }
    }

    /// The candidates still worth a try, each with its score. The lowest is the most attractive.
    fn open(&self, experience: &Experience) -> Vec<(usize, f64)> {
        let ranking = self.ranking();
        let fastest = ranking.first().map_or(1.0, |&(_, time)| time);
        let (mut families, mut values) = (HashMap::new(), HashMap::new());
        for &(index, time) in &ranking {
            let contender = &self.contenders[index];
            families.entry(contender.family).or_insert((contender, time / fastest, 0)).2 += 1;
            for value in &contender.values {
                values.entry(*value).or_insert(time / fastest);
            }
        }
        let score = |index: usize, contender: &Contender| {
            let rank = index as f64 / self.contenders.len() as f64;
            let usual_schedule = contender.schedule.is_none() || contender.schedule == self.contenders[0].schedule;
            let cost = 0.005 + 3e-6 * fastest + experience.compiles_for(contender) as f64 * experience.compile_seconds;
            let base = cost.ln() + RANK_WEIGHT * rank;
            match families.get(&contender.family) {
                _ if contender.is_suspect => Some(rank + 200.0),
                _ if contender.is_seed => Some(rank - 200.0),
                None if usual_schedule && !experience.always_loses(contender) => Some(rank - 100.0),
                None => Some(base + UNLIKELY_WEIGHT),
                Some(&(_, ratio, tries)) if HOPELESS.iter().any(|limit| tries >= limit.0 && ratio > limit.1) => None,
                Some(&(leader, ratio, _)) => {
                    let differences = contender.values.iter().filter(|value| !leader.values.contains(value)).count();
                    let worst =
                        contender.values.iter().filter_map(|value| values.get(value)).fold(ratio, |a, &b| a.max(b));
                    Some(base + DIFFERENCE_WEIGHT * differences as f64 + SLOWNESS_WEIGHT * worst.log2())
                }
            }
        };
        let untried = self.contenders.iter().enumerate().filter(|(_, contender)| contender.state == State::Untried);
        untried.filter_map(|(index, contender)| Some((index, score(index, contender)?))).collect()
    }

    /// The most attractive candidate that needs no more than `seconds` of compiling. If it needs any, the next best that
    /// need other kernels come with it, up to `most` in all.
    pub fn next(&self, experience: &Experience, mut seconds: f64, most: usize) -> Vec<usize> {
        let mut open = self.open(experience);
        open.order_by(|a, b| a.1.total_cmp(&b.1));
        let (mut batch, mut kernels) = (Vec::new(), HashSet::<&u64>::new());
        for (index, _) in open {
            let contender = &self.contenders[index];
            let new: Vec<_> =
                contender.kernels.difference(&experience.compiled).filter(|k| !kernels.contains(k)).collect();
            let cost = new.len() as f64 * experience.compile_seconds;
            if cost > seconds || !batch.is_empty() && (new.is_empty() || contender.is_suspect) {
                continue;
            }
            batch.push(index);
            if new.is_empty() || batch.len() >= most {
                break;
            }
            kernels.extend(new);
            seconds -= cost;
        }
        batch
    }

    /// Whether this run has nothing left to try.
    pub fn is_exhausted(&self) -> bool {
        self.open(&Experience::new()).is_empty()
    }

    /// The candidates that this run or a later one should still try.
    pub fn still_open(&self) -> HashSet<&Parameters> {
        let postponed = self.contenders.iter().filter(|contender| contender.state == State::Postponed);
        let open = self.open(&Experience::new()).into_iter().map(|(index, _)| &self.contenders[index]);
        open.chain(postponed).map(|contender| &contender.parameters).collect()
    }
}
