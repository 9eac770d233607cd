//! What is known of an operator before it runs: enough to refuse, when a model is loaded, what it cannot do.

use std::ops::RangeInclusive;

use super::site::Site;
use crate::Result;
use crate::onnx::graph::{Attribute, Lacks, Node, dtype_of, shown};
use crate::onnx::values::Value;

pub const OPSETS: RangeInclusive<i64> = 11..=29;
/// For a count of inputs or outputs.
pub const ANY: usize = usize::MAX;

#[derive(Clone, Copy)]
pub enum Lowering {
    One(fn(&Site<'_>) -> Result<Value>),
    Many(fn(&Site<'_>) -> Result<Vec<Value>>),
    /// It runs the graphs in its attributes.
    Control,
}

pub struct Operator {
    pub name: &'static str,
    inputs: RangeInclusive<usize>,
    outputs: usize,
    /// Words of the form `name:type`, or `name:this|that` where only those values work.
    attributes: &'static str,
    /// The inputs whose values the host needs, since they decide a shape or an option.
    pub known: &'static [usize],
    /// The inputs of which only the dtype and the shape are read.
    pub measured: &'static [usize],
    /// The optional inputs that must be left out.
    refused: &'static [usize],
    oldest_opset: i64,
    pub lowering: Lowering,
}

/// An operator with one output.
pub const fn one(name: &'static str, inputs: RangeInclusive<usize>, lower: fn(&Site<'_>) -> Result<Value>) -> Operator {
    Operator::new(name, inputs, 1, Lowering::One(lower))
}

/// An operator with up to so many `outputs`.
pub const fn many(
    name: &'static str,
    inputs: RangeInclusive<usize>,
    outputs: usize,
    lower: fn(&Site<'_>) -> Result<Vec<Value>>,
) -> Operator {
    Operator::new(name, inputs, outputs, Lowering::Many(lower))
}

impl Operator {
    pub const fn new(name: &'static str, inputs: RangeInclusive<usize>, outputs: usize, lowering: Lowering) -> Self {
        Self {
            name,
            inputs,
            outputs,
            attributes: "",
            known: &[],
            measured: &[],
            refused: &[],
            oldest_opset: *OPSETS.start(),
            lowering,
        }
    }

    pub const fn with(self, attributes: &'static str) -> Self {
        Self { attributes, ..self }
    }

    pub const fn knowing(self, known: &'static [usize]) -> Self {
        Self { known, ..self }
    }

    pub const fn measuring(self, measured: &'static [usize]) -> Self {
        Self { measured, ..self }
    }

    pub const fn refusing(self, refused: &'static [usize]) -> Self {
        Self { refused, ..self }
    }

    /// For an operator that has meant the same since an opset before the oldest that is supported.
    pub const fn since(self, oldest_opset: i64) -> Self {
        Self { oldest_opset, ..self }
    }

    /// Notes each thing about `node` that this operator cannot do.
    pub fn review(&self, node: &Node, lacks: &mut Lacks) {
        let name = self.name;
        if !(self.oldest_opset..=*OPSETS.end()).contains(&node.version) {
            lacks.add(format!("opset {}: export with one from {} to {}", node.version, OPSETS.start(), OPSETS.end()));
        }
        let given = |slots: &[Option<usize>]| slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        if !self.inputs.contains(&given(&node.inputs)) {
            lacks.add(format!("{name} with {} inputs", given(&node.inputs)));
        }
        for index in self.refused.iter().filter(|&&index| node.inputs.get(index).is_some_and(Option::is_some)) {
            lacks.add(format!("{name} with its input number {index}"));
        }
        if given(&node.outputs) > self.outputs {
            lacks.add(format!("{name} with {} outputs", given(&node.outputs)));
        }
        for (key, attribute) in &node.attributes {
            let mut declared = self.attributes.split_whitespace().filter_map(|word| word.split_once(':'));
            match declared.find(|(known, _)| known == key).map(|(_, allowed)| refusal(attribute, allowed)) {
                None => lacks.add(format!("{name} with the attribute {key}")),
                Some(Some(value)) => lacks.add(format!("{name} with {key} {value}")),
                Some(None) => {}
            }
        }
    }
}

/// What is wrong with `attribute`, if it is not as `allowed` says.
fn refusal(attribute: &Attribute, allowed: &str) -> Option<String> {
    let unlisted =
        |value: &str| (!allowed.split('|').any(|listed| listed == value)).then(|| format!("= {}", shown(value)));
    let lists_numbers = allowed.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    match (attribute, allowed) {
        (Attribute::Int(_), "int") | (Attribute::Ints(_), "ints") => None,
        (Attribute::Real(_), "real") | (Attribute::Reals(_), "reals") => None,
        (Attribute::Text(_), "text") | (Attribute::Tensor(_), "tensor") | (Attribute::Graph(_), "graph") => None,
        (Attribute::Int(0), "dtype") => None,
        (&Attribute::Int(number), "dtype") => dtype_of(number).err().map(|name| format!("= {name}")),
        (Attribute::Int(number), _) if lists_numbers => unlisted(&number.to_string()),
        (Attribute::Text(text), _) if allowed.contains('|') && !lists_numbers => unlisted(text),
        (Attribute::Texts(texts), _) if allowed.ends_with("|...") => texts.iter().find_map(|text| unlisted(text)),
        _ => Some("of the wrong type".into()),
    }
}
