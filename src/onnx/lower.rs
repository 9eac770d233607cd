//! Follows a graph for one set of input shapes, and gives its outputs as values.
//!
//! Branches are chosen and loops are unrolled here, so their conditions must be known on the host.

use super::graph::{Graph, Node, Slot, within};
use super::operators::{BY_NAME, Lowering, Site, known};
use super::stored::Number;
use super::values::{Op, Value, WORK_OF_VALUE, work_so_far};
use crate::error::{ensure, invalid};
use crate::{DType, Result};

/// The values that a graph may come to once it is unrolled. Elements that the host computes count towards them.
const MOST_VALUES: usize = 1 << 19;
const MOST_TRIPS: i64 = 8192;

struct Walk {
    slots: Vec<Option<Value>>,
    /// The nodes and graphs so far, some of which make no value.
    steps: usize,
    work_before: usize,
}

pub fn lower(graph: &Graph, slots: usize, inputs: Vec<Value>) -> Result<Vec<Value>> {
    let outputs = Walk { slots: vec![None; slots], steps: 0, work_before: work_so_far() }.graph(graph, inputs)?;
    ensure!(!outputs.iter().any(|output| matches!(output.op, Op::List)), "an output is a sequence, not a tensor");
    Ok(outputs)
}

impl Walk {
    fn read(&self, slot: Slot) -> Result<Value> {
        self.slots[slot].clone().ok_or_else(|| invalid!("a tensor is read that its operator does not give"))
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        let values = work_so_far().wrapping_sub(self.work_before) / WORK_OF_VALUE;
        ensure!(values.max(self.steps) <= MOST_VALUES, "too large: the graph unrolls to over {MOST_VALUES} values");
        Ok(())
    }

    fn graph(&mut self, graph: &Graph, inputs: Vec<Value>) -> Result<Vec<Value>> {
        ensure!(
            inputs.len() == graph.inputs.len(),
            "its graph takes {} inputs, not {}",
            graph.inputs.len(),
            inputs.len()
        );
        self.spend(1 + inputs.len() + graph.outputs.len())?;
        graph.inputs.iter().zip(inputs).for_each(|(&slot, input)| self.slots[slot] = Some(input));
        for (slot, stored) in &graph.constants {
            self.spend(1)?;
            self.slots[*slot] = Some(Value::stored(stored.clone())?);
        }
        for node in &graph.nodes {
            let outcome = self.node(node).and_then(|()| self.spend(1 + (node.inputs.len() + node.outputs.len()) / 8));
            outcome.map_err(|error| within(&node.name, error))?;
        }
        graph.outputs.iter().map(|&slot| self.read(slot)).collect()
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let inputs = node.inputs.iter().map(|slot| slot.map(|slot| self.read(slot)).transpose());
        let site = Site { node, inputs: inputs.collect::<Result<_>>()? };
        let graph = |name| node.graph(name).ok_or_else(|| invalid!("{name} is missing"));
        let results = match BY_NAME[node.operator.as_str()].lowering {
            Lowering::One(lower) => vec![lower(&site)?],
            Lowering::Many(lower) => lower(&site)?,
            Lowering::Control if node.operator == "Loop" => self.unroll(&site, graph("body")?)?,
            Lowering::Control if site.number(0, None)?.whole() != 0 => self.graph(graph("then_branch")?, Vec::new())?,
            Lowering::Control => self.graph(graph("else_branch")?, Vec::new())?,
        };
        for (index, slot) in node.outputs.iter().enumerate() {
            slot.inspect(|&slot| self.slots[slot] = results.get(index).cloned());
        }
        Ok(())
    }

    fn unroll(&mut self, site: &Site<'_>, body: &Graph) -> Result<Vec<Value>> {
        let trips = site.number(0, Some(Number::Whole(i64::MAX)))?.whole();
        let mut goes_on = site.number(1, Some(Number::Whole(1)))?.whole() != 0;
        let mut carried = (2..site.inputs.len()).map(|index| site.input(index).cloned()).collect::<Result<Vec<_>>>()?;
        ensure!(body.outputs.len() > carried.len(), "its body has too few outputs");
        let (mut scanned, mut trip) = (vec![Vec::new(); body.outputs.len() - 1 - carried.len()], 0);
        while goes_on && trip < trips {
            ensure!(trip < MOST_TRIPS, "too large: a loop is unrolled to at most {MOST_TRIPS} trips");
            let counters = [Value::integers(&[], [trip])?, Value::real(DType::Bool, 1.0)?];
            let results = self.graph(body, [&counters[..], &carried].concat())?;
            goes_on = site.optional(1).is_none() || known(&results[0])?.iter().all(|truth| truth.whole() != 0);
            let (kept, produced) = results[1..].split_at(carried.len());
            scanned.iter_mut().zip(produced).for_each(|(all, next)| all.push(next.clone()));
            (carried, trip) = (kept.into(), trip + 1);
        }
        carried.into_iter().map(Ok).chain(scanned.iter().map(|all| Value::stack(all, 0))).collect()
    }
}
