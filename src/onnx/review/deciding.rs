//! Finds the inputs whose values decide a shape, an option or a condition.

use std::collections::HashSet;

use crate::onnx::graph::{Graph, Node, Slot};
use crate::onnx::operators::BY_NAME;

pub fn deciding_inputs(graph: &Graph) -> Vec<bool> {
    let mut needed = HashSet::new();
    add_needed(graph, &mut needed);
    graph.inputs.iter().map(|slot| needed.contains(slot)).collect()
}

/// The slots whose elements `node` reads.
pub fn read_by(node: &Node) -> impl Iterator<Item = Slot> {
    let measured = BY_NAME.get(node.operator.as_str()).map_or(&[][..], |operator| operator.measured);
    node.inputs.iter().enumerate().filter(|(index, _)| !measured.contains(index)).filter_map(|(_, &slot)| slot)
}

/// The slots whose elements the host needs for `node`. The first output of a loop's body says whether it goes on.
pub fn needed_by_host(node: &Node) -> impl Iterator<Item = Slot> {
    let known = BY_NAME.get(node.operator.as_str()).map_or(&[][..], |operator| operator.known);
    let condition = node.graph("body").filter(|_| node.operator == "Loop" && node.has_input(1));
    let inputs = known.iter().filter_map(|&index| *node.inputs.get(index)?);
    inputs.chain(condition.and_then(|body| body.outputs.first().copied()))
}

/// Goes backwards through `graph`, and adds each slot that the host needs and those from which it is computed.
fn add_needed(graph: &Graph, needed: &mut HashSet<Slot>) {
    for node in graph.nodes.iter().rev() {
        needed.extend(needed_by_host(node));
        let is_needed = Vec::from_iter(node.outputs.iter().map(|slot| slot.is_some_and(|slot| needed.contains(&slot))));
        if is_needed.contains(&true) && node.graphs().count() == 0 {
            needed.extend(read_by(node));
        }
        for inner in node.graphs() {
            let results = inner.outputs.iter().rev().zip(is_needed.iter().rev());
            needed.extend(results.filter(|(_, is_needed)| **is_needed).map(|(slot, _)| slot));
            add_needed(inner, needed);
            let given = inner.inputs.iter().zip(&node.inputs).filter(|(slot, _)| needed.contains(slot));
            needed.extend(Vec::from_iter(given.filter_map(|(_, &slot)| slot)));
        }
    }
}
