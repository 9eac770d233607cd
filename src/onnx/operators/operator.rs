//! What is known of an operator before it runs: enough to refuse, when a model is loaded, what it cannot do.

use std::ops::RangeInclusive;

use super::site::{MOST_FACTOR, Site};
use crate::onnx::graph::{Attribute, Lacks, Node, dtype_of, shown};
use crate::onnx::stored::Number;
use crate::onnx::values::Value;
use crate::{DType, Result};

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

/// What is known of a node's inputs before their sizes are. Each list has an entry for each input.
pub struct Preview<'a> {
    pub node: &'a Node,
    pub dtypes: Vec<Option<DType>>,
    /// The value of each constant that has one element.
    pub numbers: Vec<Option<Number>>,
}

impl Preview<'_> {
    pub fn dtype(&self, index: usize) -> Option<DType> {
        *self.dtypes.get(index)?
    }

    pub fn number(&self, index: usize) -> Option<f64> {
        self.numbers.get(index)?.map(Number::real)
    }

    /// A [`Refusal`] of the first input's dtype, unless it is `taken`.
    pub fn dtype_unless(&self, taken: impl Fn(DType) -> bool) -> Option<String> {
        self.dtype(0).filter(|&dtype| !taken(dtype)).map(|dtype| format!("an input of {dtype}"))
    }
}

/// What a node has that its operator cannot take, in words that can follow "Conv with".
pub type Refusal = fn(&Preview<'_>) -> Option<String>;

/// The [`Refusal`] of most layers: the library has them in f32, f16 and bf16.
pub fn other_dtypes(preview: &Preview<'_>) -> Option<String> {
    preview.dtype_unless(|dtype| dtype.is_float() && dtype != DType::F64)
}

pub struct Operator {
    pub name: &'static str,
    inputs: RangeInclusive<usize>,
    outputs: usize,
    /// Words of the form `name:type`, or `name:this|that` where only those values work. A `!` follows one that
    /// must be given. [`fault`] has the types.
    attributes: &'static str,
    /// The inputs whose values the host needs, since they decide a shape or an option.
    pub known: &'static [usize],
    /// The inputs of which only the dtype and the shape are read.
    pub measured: &'static [usize],
    refusal: Refusal,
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
            refusal: |_| None,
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

    pub const fn refusing(self, refusal: Refusal) -> Self {
        Self { refusal, ..self }
    }

    /// For an operator that has meant the same since an opset before the oldest that is supported.
    pub const fn since(self, oldest_opset: i64) -> Self {
        Self { oldest_opset, ..self }
    }

    /// Notes each thing about a node that this operator cannot do.
    pub fn review(&self, preview: &Preview<'_>, lacks: &mut Lacks) {
        let (name, node) = (self.name, preview.node);
        if !(self.oldest_opset..=*OPSETS.end()).contains(&node.version) {
            lacks.add(format!("opset {}: export with one from {} to {}", node.version, OPSETS.start(), OPSETS.end()));
        }
        let given = |slots: &[Option<usize>]| slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        if !self.inputs.contains(&given(&node.inputs)) {
            lacks.add(format!("{name} with {} inputs", given(&node.inputs)));
        } else if let Some(index) = (0..*self.inputs.start()).find(|&index| !node.has_input(index)) {
            lacks.add(format!("{name} without its input {index}"));
        }
        if let Some(what) = (self.refusal)(preview) {
            lacks.add(format!("{name} with {what}"));
        }
        if given(&node.outputs) > self.outputs {
            lacks.add(format!("{name} with {} outputs", given(&node.outputs)));
        }
        let declared = || self.attributes.split_whitespace().filter_map(|word| word.split_once(':'));
        for (key, _) in
            declared().filter(|(key, allowed)| allowed.ends_with('!') && !node.attributes.contains_key(*key))
        {
            lacks.add(format!("{name} without the attribute {key}"));
        }
        for (key, attribute) in &node.attributes {
            let allowed = declared().find(|(known, _)| known == key).map(|(_, allowed)| allowed.trim_end_matches('!'));
            match allowed.map(|allowed| fault(attribute, allowed)) {
                None => lacks.add(format!("{name} with the attribute {key}")),
                Some(Some(value)) => lacks.add(format!("{name} with {key} {value}")),
                Some(None) => {}
            }
        }
    }
}

/// What is wrong with `attribute`, if it is not as `allowed` says.
fn fault(attribute: &Attribute, allowed: &str) -> Option<String> {
    let unlisted =
        |value: &str| (!allowed.split('|').any(|listed| listed == value)).then(|| format!("= {}", shown(value)));
    let lists_numbers = allowed.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    let outside = |list: &[i64], most_entries: usize, least: i64| match list.len() {
        count if count > most_entries => Some(format!("of {count} entries")),
        _ => list.iter().any(|entry| !(least..=MOST_FACTOR).contains(entry)).then(|| format!("= {list:?}")),
    };
    match (attribute, allowed) {
        (Attribute::Int(count), "count") => (!(1..=MOST_FACTOR).contains(count)).then(|| format!("= {count}")),
        // For each of up to three spatial axes: a count, an amount that may be 0, or one for each side.
        (Attribute::Ints(list), "counts") => outside(list, 3, 1),
        (Attribute::Ints(list), "amounts") => outside(list, 3, 0),
        (Attribute::Ints(list), "sides") => outside(list, 6, 0),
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
