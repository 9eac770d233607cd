//! A model's graph once it has been read: names are resolved, functions are expanded and nodes are in order.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::stored::Stored;
use crate::{DType, Error};

/// The number of a named tensor. All the graphs of a model, nested ones too, share one numbering.
pub type Slot = usize;

#[derive(Default)]
pub struct Graph {
    pub inputs: Vec<Slot>,
    pub constants: Vec<(Slot, Stored)>,
    /// Each comes after those whose results it reads.
    pub nodes: Vec<Node>,
    pub outputs: Vec<Slot>,
}

pub struct Node {
    /// Fit for a message.
    pub name: String,
    /// With its domain, if that is not the standard's: `com.microsoft.MatMulNBits`.
    pub operator: String,
    /// The opset of its domain.
    pub version: i64,
    pub inputs: Vec<Option<Slot>>,
    pub outputs: Vec<Option<Slot>>,
    pub attributes: BTreeMap<String, Attribute>,
}

pub enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Real(f32),
    Reals(Vec<f32>),
    Text(String),
    Texts(Vec<String>),
    Tensor(Stored),
    Graph(Graph),
    /// Of a type that no supported operator takes.
    Other,
}

impl Node {
    pub fn has_input(&self, index: usize) -> bool {
        self.inputs.get(index).is_some_and(Option::is_some)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        if let Some(&Attribute::Int(int)) = self.attributes.get(name) { int } else { default }
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        if let Some(Attribute::Text(text)) = self.attributes.get(name) { text } else { default }
    }

    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.keys().filter_map(|name| self.graph(name))
    }

    pub fn graph(&self, name: &str) -> Option<&Graph> {
        match self.attributes.get(name)? {
            Attribute::Graph(graph) => Some(graph),
            _ => None,
        }
    }
}

/// The standard's element types by number, and the dtype of each that clprim has.
const ELEMENT_TYPES: [(&str, Option<DType>); 27] = [
    ("undefined", None),
    ("float", Some(DType::F32)),
    ("uint8", Some(DType::U8)),
    ("int8", Some(DType::I8)),
    ("uint16", None),
    ("int16", None),
    ("int32", Some(DType::I32)),
    ("int64", Some(DType::I64)),
    ("string", None),
    ("bool", Some(DType::Bool)),
    ("float16", Some(DType::F16)),
    ("double", Some(DType::F64)),
    ("uint32", None),
    ("uint64", None),
    ("complex64", None),
    ("complex128", None),
    ("bfloat16", Some(DType::BF16)),
    ("float8e4m3fn", None),
    ("float8e4m3fnuz", None),
    ("float8e5m2", None),
    ("float8e5m2fnuz", None),
    ("uint4", None),
    ("int4", None),
    ("float4e2m1", None),
    ("float8e8m0", None),
    ("uint2", None),
    ("int2", None),
];

/// The dtype of one of the standard's element types, or else the type's name.
pub fn dtype_of(number: i64) -> Result<DType, String> {
    match usize::try_from(number).ok().and_then(|index| ELEMENT_TYPES.get(index)) {
        Some(&(name, dtype)) => dtype.ok_or_else(|| name.into()),
        None => Err(format!("number {number}")),
    }
}

/// A name from a file, fit for a message: short, and with no control characters.
pub fn shown(name: &str) -> String {
    const LONGEST: usize = 120;
    let mut text = String::new();
    for character in name.chars().take(LONGEST) {
        if character.is_control() { text.extend(character.escape_default()) } else { text.push(character) }
    }
    text + if name.chars().nth(LONGEST).is_some() { "…" } else { "" }
}

/// The same error, whose message now starts with the `place` that was at fault.
pub fn within(place: impl Display, error: Error) -> Error {
    match error {
        Error::Invalid(reason) => Error::Invalid(format!("{place}: {reason}")),
        Error::Unsupported(reason) => Error::Unsupported(format!("{place}: {reason}")),
        other => other,
    }
}

/// All that a model needs and clprim lacks, each with the number of its uses.
#[derive(Default)]
pub struct Lacks(BTreeMap<String, usize>);

impl Lacks {
    pub fn add(&mut self, what: String) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn into_result(self) -> crate::Result<()> {
        let line = |(what, &uses): (&String, &usize)| match uses {
            1 => format!("\n  {what}"),
            _ => format!("\n  {what} ({uses} times)"),
        };
        let lines: String = self.0.iter().map(line).collect();
        if lines.is_empty() { Ok(()) } else { Err(Error::Unsupported(format!("not supported:{lines}"))) }
    }
}
