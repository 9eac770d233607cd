//! Finds, when a model is loaded and before any size is known, all that it needs and clprim lacks.

mod deciding;
mod dtypes;

use self::deciding::{deciding_inputs, needed_by_host, read_by};
use self::dtypes::result_dtype;
use super::file::Contents;
use super::graph::{Attribute, Graph, Lacks, Node, Slot, shown};
use super::operators::{BY_NAME, Preview};
use super::port::Port;
use super::stored::{Number, Stored};
use crate::DType;

/// The most elements of an input that decides a shape. Each run reads it back, and new values need a new plan.
pub const MOST_DECIDING: usize = 64;

/// The operators that `values::host` can compute, and so the only ones from which a shape may come.
const ON_HOST: &str = "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape CumProd CumSum Div Dropout \
    Equal Exp Expand EyeLike Flatten Floor Gather Greater GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Log Max \
    Mean Min Mod Mul Neg Not Or Pow Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Relu Reshape Round Shape \
    Sign Size Slice Split Sqrt Squeeze Sub Sum Tile Transpose Trilu Unsqueeze Where Xor ConcatFromSequence SequenceAt \
    SequenceConstruct SequenceEmpty SequenceInsert SequenceLength SplitToSequence";

/// What a review has found out, apart from what is lacking.
pub struct Findings {
    /// For each input, whether its values decide a shape, so that the host must read them.
    pub deciding: Vec<bool>,
    /// Each output's dtype, unless it comes from an operator that is lacking.
    pub output_dtypes: Vec<Option<DType>>,
    /// Whether the device computes anything in f64.
    pub needs_f64: bool,
}

/// What holds for a tensor at any sizes.
#[derive(Clone, Copy, Default)]
struct Facts<'a> {
    dtype: Option<DType>,
    /// Its value, if it is a constant of one element.
    number: Option<Number>,
    /// Why only the device has its elements, if that is so.
    on_device: Option<Cause<'a>>,
}

#[derive(Clone, Copy)]
enum Cause<'a> {
    Input(&'a Port),
    Operator(&'a str),
}

struct Review<'a> {
    facts: Vec<Facts<'a>>,
    lacks: &'a mut Lacks,
    needs_f64: bool,
}

pub fn review(model: &Contents, lacks: &mut Lacks) -> Findings {
    let deciding = deciding_inputs(&model.graph);
    let inputs = model.inputs.iter().zip(&deciding).map(|(port, &decides)| Facts {
        dtype: Some(port.dtype),
        number: None,
        on_device: (!decides || !may_be_small(port)).then_some(Cause::Input(port)),
    });
    let mut review = Review { facts: vec![Facts::default(); model.slots], lacks, needs_f64: false };
    let output_dtypes = review.graph(&model.graph, inputs.collect()).iter().map(|output| output.dtype).collect();
    Findings { deciding, output_dtypes, needs_f64: review.needs_f64 }
}

/// A list of integers may have any length here. A run checks it.
fn may_be_small(port: &Port) -> bool {
    match port.fixed_shape() {
        Some(shape) => shape.iter().fold(1usize, |count, &size| count.saturating_mul(size)) <= MOST_DECIDING,
        None => port.shape().is_none_or(|shape| shape.len() == 1 && !port.dtype.is_float()),
    }
}

impl Facts<'_> {
    fn of_dtype(dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..Self::default() }
    }

    fn of_constant(stored: &Stored) -> Self {
        let is_single = stored.size() == stored.dtype.size();
        Self { number: is_single.then(|| stored.numbers().ok()?.pop()).flatten(), ..Self::of_dtype(stored.dtype) }
    }

    /// What is sure of a tensor that is this or `other`, since the sizes may choose.
    fn or(self, other: Self) -> Self {
        Self { dtype: self.dtype.or(other.dtype), number: None, on_device: other.on_device.and(self.on_device) }
    }
}

impl<'a> Review<'a> {
    fn graph(&mut self, graph: &'a Graph, inputs: Vec<Facts<'a>>) -> Vec<Facts<'a>> {
        graph.inputs.iter().zip(inputs).for_each(|(&slot, facts)| self.facts[slot] = facts);
        graph.constants.iter().for_each(|(slot, stored)| self.facts[*slot] = Facts::of_constant(stored));
        for node in &graph.nodes {
            let results = self.node(node);
            for (slot, facts) in node.outputs.iter().zip(results) {
                slot.inspect(|&slot| self.facts[slot] = facts);
            }
        }
        graph.outputs.iter().map(|&slot| self.facts[slot]).collect()
    }

    fn node(&mut self, node: &'a Node) -> Vec<Facts<'a>> {
        let inputs = Vec::from_iter(node.inputs.iter().map(|slot| slot.map_or(Facts::default(), |at| self.facts[at])));
        let of_graphs = self.inner_graphs(node, &inputs);
        let Some(operator) = BY_NAME.get(node.operator.as_str()) else {
            self.lacks.add(format!("the operator {}", node.operator));
            return vec![Facts { on_device: self.cause(read_by(node)), ..Facts::default() }; node.outputs.len()];
        };
        let (dtypes, numbers) = inputs.iter().map(|input| (input.dtype, input.number)).unzip();
        let preview = Preview { node, dtypes, numbers };
        operator.review(&preview, self.lacks);
        if let Some(cause) = self.cause(needed_by_host(node)) {
            let source = match cause {
                Cause::Input(port) => format!("the values of `{}`", shown(&port.name)),
                Cause::Operator(name) => format!("a result of {name}"),
            };
            self.lacks.add(format!("{} with a shape, option or condition that depends on {source}", operator.name));
        }
        match (operator.name, node.attributes.get("value")) {
            ("If" | "Loop", _) => of_graphs,
            ("Identity", _) => inputs,
            ("Constant", Some(Attribute::Tensor(stored))) => vec![Facts::of_constant(stored)],
            _ => self.computed(node, &preview),
        }
    }

    /// Why only the device has the elements of one of these slots, if that is so.
    fn cause(&self, mut slots: impl Iterator<Item = Slot>) -> Option<Cause<'a>> {
        slots.find_map(|slot| self.facts[slot].on_device)
    }

    fn computed(&mut self, node: &'a Node, preview: &Preview<'_>) -> Vec<Facts<'a>> {
        let is_on_host = || ON_HOST.split(' ').any(|name| name == node.operator);
        let on_device = self.cause(read_by(node)).or_else(|| (!is_on_host()).then(|| Cause::Operator(&node.operator)));
        let dtypes = Vec::from_iter((0..node.outputs.len()).map(|output| result_dtype(preview, output)));
        let mut touched = read_by(node).map(|slot| self.facts[slot].dtype).chain(dtypes.iter().copied());
        self.needs_f64 |= on_device.is_some() && touched.any(|dtype| dtype == Some(DType::F64));
        dtypes.into_iter().map(|dtype| Facts { dtype, number: None, on_device }).collect()
    }

    /// Reviews the graphs in the attributes of `node`, and gives its results if it is a branch or a loop.
    fn inner_graphs(&mut self, node: &'a Node, inputs: &[Facts<'a>]) -> Vec<Facts<'a>> {
        if let Some(body) = node.graph("body").filter(|_| node.operator == "Loop") {
            let carried = Vec::from_iter(inputs.iter().skip(2).map(|&first| Facts { number: None, ..first }));
            let counters = [DType::I64, DType::Bool].map(Facts::of_dtype);
            let results = self.graph(body, [&counters[..], &carried].concat()).into_iter().skip(1).enumerate();
            return results.map(|(index, last)| last.or(carried.get(index).copied().unwrap_or(last))).collect();
        }
        let branches = node.graphs().map(|branch| self.graph(branch, Vec::new()));
        branches.reduce(|one, other| one.into_iter().zip(other).map(|(a, b)| a.or(b)).collect()).unwrap_or_default()
    }
}

#[cfg(test)]
#[test]
fn each_name_on_the_host_is_an_operator() {
    assert!(ON_HOST.split(' ').all(|name| BY_NAME.contains_key(name)));
}
