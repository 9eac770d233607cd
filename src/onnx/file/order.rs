//! Puts nodes in the order in which they can run. The standard asks that of a file, but common converters break it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::Result;
use crate::error::invalid;
use crate::onnx::graph::{Node, Slot};

/// The slots that `node` reads, and that the graphs inside it do.
fn reads(node: &Node, slots: &mut Vec<Slot>) {
    slots.extend(node.inputs.iter().flatten());
    for graph in node.graphs() {
        slots.extend(&graph.outputs);
        graph.nodes.iter().for_each(|inner| reads(inner, slots));
    }
}

/// Nodes that are in order already stay as they are.
pub fn sorted(nodes: Vec<Node>) -> Result<Vec<Node>> {
    let written =
        |(index, node): (usize, &Node)| Vec::from_iter(node.outputs.iter().flatten().map(|&slot| (slot, index)));
    let writers: HashMap<Slot, usize> = nodes.iter().enumerate().flat_map(written).collect();
    let (mut awaited, mut readers) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        let mut slots = Vec::new();
        reads(node, &mut slots);
        for &writer in slots.iter().filter_map(|slot| writers.get(slot)) {
            awaited[index] += 1;
            readers[writer].push(index);
        }
    }
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|&index| awaited[index] == 0).map(Reverse).collect();
    let (mut left, mut sorted): (Vec<_>, _) = (nodes.into_iter().map(Some).collect(), Vec::new());
    while let Some(Reverse(index)) = ready.pop() {
        sorted.extend(left[index].take());
        for &reader in &readers[index] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    match left.into_iter().flatten().next() {
        Some(node) => Err(invalid!("the graph has a cycle, which {} is in or waits for", node.name)),
        None => Ok(sorted),
    }
}
