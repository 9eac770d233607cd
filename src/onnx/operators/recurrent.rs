//! Recurrent layers, unrolled over time. The inputs' products are made for all steps at once.

use super::operator::{Operator, many};
use super::site::Site;
use crate::Result;
use crate::error::{ensure, ensure_fits};
use crate::onnx::graph::Attribute;
use crate::onnx::values::{Function, Value};

const MOST_STEPS: usize = 8192;

macro_rules! shared_and {
    ($more:literal) => {
        concat!(
            "activations:Sigmoid|Tanh|Relu|... clip:real direction:forward|reverse|bidirectional hidden_size:int layout:0|1 ",
            $more
        )
    };
}

pub const OPERATORS: &[Operator] = &[
    many("GRU", 3..=6, 2, |site| unroll(site, &GRU)).with(shared_and!("linear_before_reset:int")),
    many("LSTM", 3..=8, 3, |site| unroll(site, &LSTM)).with(shared_and!("input_forget:0")),
    many("RNN", 3..=6, 2, |site| unroll(site, &RNN)).with(shared_and!("")),
];

struct Kind {
    gates: usize,
    states: usize,
    activations: &'static [&'static str],
    /// The next states, from the input's share of the gates and the last states.
    step: fn(&Cell<'_>, &Value, &[Value]) -> Result<Vec<Value>>,
}

const RNN: Kind = Kind { gates: 1, states: 1, activations: &["Tanh"], step: plain_step };
const GRU: Kind = Kind { gates: 3, states: 1, activations: &["Sigmoid", "Tanh"], step: gated_step };
const LSTM: Kind = Kind { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"], step: memory_step };

/// The weights of one direction.
struct Cell<'a> {
    site: &'a Site<'a>,
    hidden: usize,
    /// [hidden, gates · hidden]
    recurrence: Value,
    recurrence_bias: Value,
    peepholes: Option<Value>,
    activations: &'a [&'a str],
}

impl Cell<'_> {
    /// So many gates, from `first` on.
    fn gates(&self, all: &Value, first: usize, count: usize) -> Result<Value> {
        all.narrow(all.axis(-1)?, first * self.hidden, count * self.hidden)
    }

    fn recur(&self, state: &Value, first: usize, count: usize) -> Result<Value> {
        state.product(&self.gates(&self.recurrence, first, count)?)?.plus(&self.gates(
            &self.recurrence_bias,
            first,
            count,
        )?)
    }

    fn activate(&self, which: usize, x: &Value) -> Result<Value> {
        match self.activations[which] {
            "Sigmoid" => x.apply(Function::Sigmoid, &[]),
            "Tanh" => x.apply(Function::Tanh, &[]),
            _ => x.apply_with(Function::Max, &[0.0]),
        }
    }

    /// An activation of a gate's sum, which is clipped first.
    fn open(&self, which: usize, sum: &Value) -> Result<Value> {
        let most = self.site.real("clip", f32::INFINITY);
        self.activate(
            which,
            &if most.is_finite() { sum.apply_with(Function::Clamp, &[-most, most])? } else { sum.clone() },
        )
    }
}

fn plain_step(cell: &Cell<'_>, input: &Value, states: &[Value]) -> Result<Vec<Value>> {
    Ok(vec![cell.open(0, &cell.recur(&states[0], 0, 1)?.plus(input)?)?])
}

fn gated_step(cell: &Cell<'_>, input: &Value, states: &[Value]) -> Result<Vec<Value>> {
    let (state, resets_last) = (&states[0], cell.site.flag("linear_before_reset"));
    let recurred = cell.recur(state, 0, if resets_last { 3 } else { 2 })?;
    let gate = |index| cell.open(0, &cell.gates(&recurred, index, 1)?.plus(&cell.gates(input, index, 1)?)?);
    let (update, reset) = (gate(0)?, gate(1)?);
    let recalled =
        if resets_last { reset.times(&cell.gates(&recurred, 2, 1)?)? } else { cell.recur(&reset.times(state)?, 2, 1)? };
    let fresh = cell.open(1, &recalled.plus(&cell.gates(input, 2, 1)?)?)?;
    Ok(vec![fresh.apply(Function::Other("(1 - $1) * $0 + $1 * $2"), &[&update, state])?])
}

fn memory_step(cell: &Cell<'_>, input: &Value, states: &[Value]) -> Result<Vec<Value>> {
    let sums = cell.recur(&states[0], 0, 4)?.plus(input)?;
    let gate = |index, memory: &Value| match (cell.gates(&sums, index, 1)?, &cell.peepholes) {
        (sum, Some(peepholes)) => cell.open(0, &sum.plus(&memory.times(&cell.gates(peepholes, index, 1)?)?)?),
        (sum, None) => cell.open(0, &sum),
    };
    let fresh = gate(0, &states[1])?.times(&cell.open(1, &cell.gates(&sums, 3, 1)?)?)?;
    let memory = gate(2, &states[1])?.times(&states[1])?.plus(&fresh)?;
    Ok(vec![gate(1, &memory)?.times(&cell.activate(2, &memory)?)?, memory])
}

fn unroll(site: &Site<'_>, kind: &Kind) -> Result<Vec<Value>> {
    let (x, batch_first) = (site.x()?, site.flag("layout"));
    let x = if batch_first { x.move_axis(1, 0)? } else { x.clone() };
    let ([steps, batch, _], [directions, width, hidden]) = (x.sizes()?, site.input(2)?.sizes()?);
    ensure_fits!((1..=MOST_STEPS).contains(&steps), "{steps} steps are not supported: at most {MOST_STEPS} are");
    let direction = site.text("direction", "forward");
    let fits = width == kind.gates * hidden && site.int("hidden_size", hidden as i64) == hidden as i64;
    ensure!(fits && directions == 1 + usize::from(direction == "bidirectional"), "R has the wrong shape");
    let activations = match site.attribute("activations") {
        Some(Attribute::Texts(names)) => names.iter().map(String::as_str).collect(),
        _ => kind.activations.repeat(directions),
    };
    ensure!(activations.len() >= directions * kind.activations.len(), "it has too few activations");
    let zero = Value::real(x.dtype, 0.0)?;
    let lengths = site.optional(4).map(|lengths| lengths.reshape(&[batch, 1])).transpose()?;

    let (mut sequences, mut finals) = (Vec::new(), vec![Vec::new(); kind.states]);
    for side in 0..directions {
        let bias = site.optional(3).unwrap_or(&zero).broadcast(&[directions, 2 * width])?.at(0, side)?;
        let cell = Cell {
            site,
            hidden,
            recurrence: site.input(2)?.at(0, side)?.transpose()?,
            recurrence_bias: bias.narrow(0, width, width)?,
            peepholes: site.optional(7).map(|peepholes| peepholes.at(0, side)).transpose()?,
            activations: &activations[side * kind.activations.len()..],
        };
        let inputs = x.product(&site.input(1)?.at(0, side)?.transpose()?)?.plus(&bias.narrow(0, 0, width)?)?;
        let first = |state: usize| match site.optional(5 + state) {
            Some(given) => given.at(usize::from(batch_first), side)?.reshape(&[batch, hidden]),
            None => zero.broadcast(&[batch, hidden]),
        };
        let (mut states, mut outputs) =
            ((0..kind.states).map(first).collect::<Result<Vec<_>>>()?, vec![zero.clone(); steps]);
        for turn in 0..steps {
            let time = if side == 1 || direction == "reverse" { steps - 1 - turn } else { turn };
            let next = (kind.step)(&cell, &inputs.at(0, time)?, &states)?;
            let within = |new: &Value, past_end: &Value| match &lengths {
                Some(lengths) => {
                    Value::integers(&[], [time as i64])?.compare(Function::Less, lengths)?.choose(new, past_end)
                }
                None => Ok(new.clone()),
            };
            outputs[time] = within(&next[0], &zero)?;
            states = next.iter().zip(&states).map(|(new, old)| within(new, old)).collect::<Result<_>>()?;
        }
        sequences.push(Value::stack(&outputs, 0)?);
        finals.iter_mut().zip(states).for_each(|(sides, state)| sides.push(state));
    }
    let y = Value::stack(&sequences, 1)?;
    let finals = finals.iter().map(|sides| Value::stack(sides, usize::from(batch_first)));
    [if batch_first { y.move_axis(2, 0) } else { Ok(y) }].into_iter().chain(finals).collect()
}
