//! Finds, when a model is loaded, all that it needs and clprim lacks.

use std::collections::{HashMap, HashSet};

use super::file::Contents;
use super::graph::{Graph, Lacks, Node, Slot, shown};
use super::operators::BY_NAME;
use super::port::Port;

/// The most elements of an input that decides a shape. Each run reads it back, and new values need a new plan.
pub const MOST_DECIDING: usize = 64;

/// Whether each input decides a shape, and so must be read by the host.
pub fn review(model: &Contents, lacks: &mut Lacks) -> Vec<bool> {
    let mut tensors = HashMap::new();
    for (port, &slot) in model.inputs.iter().zip(&model.graph.inputs).filter(|(port, _)| !is_small(port)) {
        tensors.insert(slot, port);
    }
    forward(&model.graph, &mut tensors, lacks);
    let mut needed = HashSet::new();
    backward(&model.graph, &mut needed);
    model.graph.inputs.iter().map(|slot| needed.contains(slot)).collect()
}

/// A list of integers may have any length here. A run checks it.
fn is_small(port: &Port) -> bool {
    match port.fixed_shape() {
        Some(shape) => shape.iter().fold(1usize, |count, &size| count.saturating_mul(size)) <= MOST_DECIDING,
        None => port.shape().is_none_or(|shape| shape.len() == 1 && !port.dtype.is_float()),
    }
}

/// The slots whose elements `node` reads.
fn read_by(node: &Node) -> impl Iterator<Item = Slot> {
    let measured = BY_NAME.get(node.operator.as_str()).map_or(&[][..], |operator| operator.measured);
    node.inputs.iter().enumerate().filter(|(index, _)| !measured.contains(index)).filter_map(|(_, &slot)| slot)
}

/// The slots that the host needs for `node`. The first output of a loop's body says whether it goes on.
fn known_to(node: &Node) -> impl Iterator<Item = Slot> {
    let known = BY_NAME.get(node.operator.as_str()).map_or(&[][..], |operator| operator.known);
    let condition = node.graph("body").filter(|_| node.inputs.get(1).is_some_and(Option::is_some));
    let inputs = known.iter().filter_map(|&index| *node.inputs.get(index)?);
    inputs.chain(condition.and_then(|body| body.outputs.first().copied()))
}

/// Reviews each node. `tensors` has the slots whose elements depend on a large input, with that input.
fn forward(graph: &Graph, tensors: &mut HashMap<Slot, &Port>, lacks: &mut Lacks) {
    for node in &graph.nodes {
        node.graphs().for_each(|inner| forward(inner, tensors, lacks));
        let Some(operator) = BY_NAME.get(node.operator.as_str()) else {
            lacks.add(format!("the operator {}", node.operator));
            continue;
        };
        operator.review(node, lacks);
        if let Some(port) = known_to(node).find_map(|slot| tensors.get(&slot)) {
            lacks.add(format!(
                "{} whose shape or course depends on the values of `{}`",
                operator.name,
                shown(&port.name)
            ));
        }
        // Which outputs of a branch or a loop depend on what is left for a run to find.
        if let Some(&port) = read_by(node).find_map(|slot| tensors.get(&slot)).filter(|_| node.graphs().count() == 0) {
            tensors.extend(node.outputs.iter().flatten().map(|&slot| (slot, port)));
        }
    }
}

/// Adds the slots from which shapes are computed.
fn backward(graph: &Graph, needed: &mut HashSet<Slot>) {
    for node in graph.nodes.iter().rev() {
        needed.extend(known_to(node));
        let is_needed = Vec::from_iter(node.outputs.iter().map(|slot| slot.is_some_and(|slot| needed.contains(&slot))));
        if is_needed.contains(&true) && node.graphs().count() == 0 {
            needed.extend(read_by(node));
        }
        for inner in node.graphs() {
            let results = inner.outputs.iter().rev().zip(is_needed.iter().rev());
            needed.extend(results.filter(|(_, is_needed)| **is_needed).map(|(slot, _)| slot));
            backward(inner, needed);
            let given = inner.inputs.iter().zip(&node.inputs).filter(|(slot, _)| needed.contains(slot));
            needed.extend(Vec::from_iter(given.filter_map(|(_, &slot)| slot)));
        }
    }
}
