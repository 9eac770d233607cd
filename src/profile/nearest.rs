//! Finds the entries whose problems differ from a given one only in their sizes.

use serde_json::Value;

use super::{Entry, Profile};
use crate::order::Order;
use crate::plan::{Parameters, Problem};

/// In doublings, summed over the axes of all shapes. Block sizes that suit one shape can be poor further off.
pub const MAX_DISTANCE: f64 = 2.0;

/// Settings that only narrow the choice of parameters, so an entry tuned without them may still fit.
const RESTRICTIONS: [&str; 2] = ["algorithm", "scratch_limit"];

/// Fields that follow a length, and so are no reason to choose other parameters.
const FOLLOWING_SIZES: [&str; 1] = ["causal_offset"];

/// A problem's options, which are equal for problems that can stand in for each other, and all its sizes.
pub fn split_sizes(problem: &Problem) -> (Value, Vec<u64>) {
    let (mut options, mut sizes) = (problem.identity(), Vec::new());
    for (name, value) in options.as_object_mut().into_iter().flatten() {
        match value {
            Value::Array(shape) if is_shape(problem, name) => {
                sizes.extend(shape.iter_mut().filter_map(|size| size.take().as_u64()));
            }
            Value::Object(strides) if name == "strides" => strides.values_mut().for_each(|each| *each = Value::Null),
            _ if FOLLOWING_SIZES.contains(&name.as_str()) => *value = Value::Null,
            _ => {}
        }
    }
    (options, sizes)
}

/// The doublings between the shapes of `problem` and those of `other`; nothing if their ranks differ.
pub fn size_distance(problem: &Problem, other: &Value) -> Option<f64> {
    let mut distance = 0.0;
    for (name, ours) in problem.fields().iter().filter(|(name, _)| is_shape(problem, name)) {
        let (ours, theirs) = (ours.as_array()?, other.get(name)?.as_array()?);
        if ours.len() != theirs.len() {
            return None;
        }
        for (ours, theirs) in ours.iter().zip(theirs) {
            distance += (ours.as_f64()?.max(0.5) / theirs.as_f64()?.max(0.5)).log2().abs();
        }
    }
    Some(distance)
}

fn is_shape(problem: &Problem, field: &str) -> bool {
    problem.operand(field).is_some() && problem.fields().get(field).is_some_and(Value::is_array)
}

fn same_options(problem: &Problem, identity: &Value, other: &Value) -> bool {
    fn names(value: &Value) -> impl Iterator<Item = &String> {
        value.as_object().into_iter().flat_map(|fields| fields.keys())
    }
    names(identity).chain(names(other)).all(|name| match name.as_str() {
        // Strides grow with the sizes.
        "strides" => names(&identity[name]).eq(names(&other[name])),
        name if RESTRICTIONS.contains(&name) && other[name].is_null() => true,
        name => is_shape(problem, name) || FOLLOWING_SIZES.contains(&name) || identity[name] == other[name],
    })
}

/// `parameters` without compiled-in sizes, which pay only on the problem that they were measured on.
pub fn for_other_sizes(parameters: &Parameters) -> Parameters {
    let free = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        ("fixed_sizes", Value::Bool(_)) => (name.clone(), false.into()),
        _ => (name.clone(), for_other_sizes(value)),
    };
    parameters.as_object().map_or_else(|| parameters.clone(), |fields| fields.iter().map(free).collect())
}

impl Profile {
    /// The other entries close enough to stand in for `problem`, nearest first, with their distances.
    pub(super) fn near(&self, problem: &Problem, identity: &Value) -> Vec<(f64, &Entry)> {
        let others =
            self.entries.iter().filter(|entry| entry.problem["op"] == problem.op() && entry.problem != *identity);
        let mut near: Vec<_> = others
            .filter_map(|entry| Some((size_distance(problem, &entry.problem)?, entry)))
            .filter(|(distance, entry)| *distance <= MAX_DISTANCE && same_options(problem, identity, &entry.problem))
            .collect();
        near.order_by(|a, b| a.0.total_cmp(&b.0));
        near
    }
}
