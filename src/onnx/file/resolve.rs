//! Turns messages into a [`Graph`]: gives each name a slot, and expands the model's own functions.

use std::collections::{BTreeMap, HashMap};

use super::messages as message;
use super::order::sorted;
use super::tensors::Tensors;
use crate::error::{ensure, invalid};
use crate::onnx::graph::{Attribute, Graph, Lacks, Node, Slot, dtype_of, shown};
use crate::onnx::stored::Stored;
use crate::{DType, Result};

const MOST_NESTING: usize = 32;
/// Functions that call functions can expand a small file without bound. This caps the result, roughly in bytes.
const MOST_EXPANDED: usize = 256 << 20;
const NODE_BYTES: usize = 512;
const ITEM_BYTES: usize = 64;

/// What the names mean in one graph, or in one call of a function.
#[derive(Default)]
struct Scope<'m, 's> {
    /// `None` is an optional input that a call has left out.
    names: HashMap<&'m str, Option<Slot>>,
    outer: Option<&'s Scope<'m, 's>>,
    /// The attributes of the call.
    arguments: HashMap<&'m str, &'m message::Attribute>,
    opsets: HashMap<&'m str, i64>,
    nesting: usize,
}

impl<'m> Scope<'m, '_> {
    fn search<T>(&self, look: impl Fn(&Scope<'m, '_>) -> Option<T>) -> Option<T> {
        std::iter::successors(Some(self), |scope| scope.outer).find_map(look)
    }

    fn slot(&self, name: &str) -> Result<Option<Slot>> {
        let slot = if name.is_empty() { Some(None) } else { self.search(|scope| scope.names.get(name).copied()) };
        slot.ok_or_else(|| invalid!("`{}` is read, but nothing in the graph defines it", shown(name)))
    }

    /// The attribute itself, or that of the call for which it stands.
    fn argument(&self, attribute: &'m message::Attribute) -> Option<&'m message::Attribute> {
        match attribute.reference.as_str() {
            "" => Some(attribute),
            name => self.search(|scope| scope.arguments.get(name).copied()),
        }
    }
}

fn domain(name: &str) -> &str {
    if name == "ai.onnx" { "" } else { name }
}

fn versions(opsets: &[message::Opset]) -> HashMap<&str, i64> {
    opsets.iter().map(|opset| (domain(&opset.domain), opset.version)).collect()
}

pub struct Resolver<'m> {
    model: &'m message::Model,
    functions: HashMap<[&'m str; 3], &'m message::Function>,
    tensors: Tensors<'m>,
    /// By the address of their message, so that a function's constants are read once.
    constants: HashMap<*const message::Tensor, Stored>,
    expanded: usize,
    pub slots: usize,
    pub lacks: Lacks,
}

impl<'m> Resolver<'m> {
    pub fn new(model: &'m message::Model, tensors: Tensors<'m>) -> Self {
        let named = |function: &'m message::Function| {
            ([domain(&function.domain), &function.name, &function.overload], function)
        };
        let functions = model.functions.iter().map(named).collect();
        Self { model, functions, tensors, constants: HashMap::new(), expanded: 0, slots: 0, lacks: Lacks::default() }
    }

    pub fn main_graph(&mut self, graph: &'m message::Graph) -> Result<Graph> {
        self.graph(graph, &Scope { opsets: versions(&self.model.opsets), ..Scope::default() })
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded += bytes;
        ensure!(self.expanded <= MOST_EXPANDED, "too large: its graph would take over {} MiB", MOST_EXPANDED >> 20);
        Ok(())
    }

    fn define(&mut self, name: &'m str, scope: &mut Scope<'m, '_>) -> Result<Slot> {
        self.spend(ITEM_BYTES + name.len())?;
        let is_new = scope.names.insert(name, Some(self.slots)).is_none();
        ensure!(is_new, "`{}` is defined twice", shown(name));
        self.slots += 1;
        Ok(self.slots - 1)
    }

    fn graph(&mut self, source: &'m message::Graph, outer: &Scope<'m, '_>) -> Result<Graph> {
        let mut scope = Scope { outer: Some(outer), nesting: outer.nesting + 1, ..Scope::default() };
        let mut graph = Graph::default();
        for tensor in &source.initializers {
            graph.constants.push((self.define(&tensor.name, &mut scope)?, self.constant(tensor)?));
        }
        for sparse in &source.sparse_initializers {
            self.lacks.add("sparse initializers".into());
            self.define(sparse.values.as_ref().map_or("", |values| &values.name), &mut scope)?;
        }
        for input in super::free_inputs(source) {
            graph.inputs.push(self.define(&input.name, &mut scope)?);
        }
        self.nodes(&source.nodes, &mut scope, &mut graph.nodes)?;
        for output in &source.outputs {
            self.spend(ITEM_BYTES + output.name.len())?;
            graph.outputs.push(scope.slot(&output.name)?.ok_or_else(|| invalid!("an output has no name"))?);
        }
        Ok(Graph { nodes: sorted(graph.nodes)?, ..graph })
    }

    fn constant(&mut self, tensor: &message::Tensor) -> Result<Stored> {
        self.spend(NODE_BYTES)?;
        if let Some(stored) = self.constants.get(&std::ptr::from_ref(tensor)) {
            return Ok(stored.clone());
        }
        let stored = match dtype_of(tensor.element_type.into()) {
            Ok(dtype) => self.tensors.read(tensor, dtype)?,
            Err(name) => {
                self.lacks.add(format!("constants of type {name}"));
                Stored::of(DType::U8, &[0], [])
            }
        };
        self.constants.insert(tensor, stored.clone());
        Ok(stored)
    }

    fn nodes(&mut self, sources: &'m [message::Node], scope: &mut Scope<'m, '_>, nodes: &mut Vec<Node>) -> Result<()> {
        ensure!(scope.nesting <= MOST_NESTING, "its graphs and functions are nested over {MOST_NESTING} deep");
        for name in sources.iter().flat_map(|source| &source.outputs).filter(|name| !name.is_empty()) {
            self.define(name, scope)?;
        }
        for source in sources {
            let names =
                source.inputs.iter().chain(&source.outputs).chain([&source.domain, &source.operator, &source.overload]);
            self.spend(NODE_BYTES + names.map(|name| ITEM_BYTES / 4 + name.len()).sum::<usize>())?;
            let node = self.bare_node(source, scope)?;
            match self.functions.get(&[domain(&source.domain), &source.operator, &source.overload]) {
                Some(function) => self.expand(function, source, &node, scope, nodes)?,
                None => nodes.push(Node { attributes: self.attributes(source, scope)?, ..node }),
            }
        }
        Ok(())
    }

    fn bare_node(&self, source: &message::Node, scope: &Scope<'m, '_>) -> Result<Node> {
        let slots = |names: &[String]| names.iter().map(|name| scope.slot(name)).collect::<Result<Vec<_>>>();
        let (domain, operator) = (domain(&source.domain), shown(&source.operator));
        let operator = if domain.is_empty() { operator } else { format!("{}.{operator}", shown(domain)) };
        let label = [&source.name].into_iter().chain(&source.outputs).find(|label| !label.is_empty());
        Ok(Node {
            name: format!("{operator} `{}`", shown(label.unwrap_or(&source.name))),
            operator,
            version: scope.search(|scope| scope.opsets.get(domain).copied()).unwrap_or(0),
            inputs: slots(&source.inputs)?,
            outputs: slots(&source.outputs)?,
            attributes: BTreeMap::new(),
        })
    }

    /// Adds the nodes of `function` in place of `call`.
    fn expand(
        &mut self,
        function: &'m message::Function,
        source: &'m message::Node,
        call: &Node,
        caller: &Scope<'m, '_>,
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        let fits = call.inputs.len() <= function.inputs.len() && call.outputs.len() <= function.outputs.len();
        ensure!(fits, "{} has more inputs or outputs than its function", call.name);
        let attributes = function.defaults.iter().chain(&source.attributes);
        let names = function.inputs.iter().chain(&function.outputs).chain(attributes.clone().map(|given| &given.name));
        let names = names.chain(function.opsets.iter().chain(&self.model.opsets).map(|opset| &opset.domain));
        self.spend(names.map(|name| ITEM_BYTES + name.len()).sum())?;
        let given = call.inputs.iter().copied().chain(std::iter::repeat(None));
        let mut scope = Scope {
            names: function.inputs.iter().map(String::as_str).zip(given).collect(),
            outer: None,
            arguments: attributes.filter_map(|given| Some((given.name.as_str(), caller.argument(given)?))).collect(),
            opsets: versions(&self.model.opsets).into_iter().chain(versions(&function.opsets)).collect(),
            nesting: caller.nesting + 1,
        };
        self.nodes(&function.nodes, &mut scope, nodes)?;
        for (name, &slot) in function.outputs.iter().zip(&call.outputs).filter(|(_, slot)| slot.is_some()) {
            self.spend(NODE_BYTES)?;
            let (inputs, outputs, attributes) = (vec![scope.slot(name)?], vec![slot], BTreeMap::new());
            nodes.push(Node {
                name: call.name.clone(),
                operator: "Identity".into(),
                version: 13,
                inputs,
                outputs,
                attributes,
            });
        }
        Ok(())
    }

    fn attributes(&mut self, node: &'m message::Node, scope: &Scope<'m, '_>) -> Result<BTreeMap<String, Attribute>> {
        let mut attributes = BTreeMap::new();
        for named in &node.attributes {
            self.spend(ITEM_BYTES + named.reference.len())?;
            let Some(source) = scope.argument(named) else { continue };
            let texts: usize = source.texts.iter().chain([&source.text]).map(|text| ITEM_BYTES + text.len()).sum();
            self.spend(texts + 8 * (source.ints.len() + source.reals.len()))?;
            let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
            let attribute = match (source.kind, &source.tensor, &source.graph) {
                (1, ..) => Attribute::Real(source.real),
                (2, ..) => Attribute::Int(source.int),
                (3, ..) => Attribute::Text(text(&source.text)),
                (4, Some(tensor), _) => Attribute::Tensor(self.constant(tensor)?),
                (5, _, Some(graph)) => Attribute::Graph(self.graph(graph, scope)?),
                (6, ..) => Attribute::Reals(source.reals.clone()),
                (7, ..) => Attribute::Ints(source.ints.clone()),
                (8, ..) => Attribute::Texts(source.texts.iter().map(text).collect()),
                _ => Attribute::Other,
            };
            let is_new = attributes.insert(shown(&named.name), attribute).is_none();
            ensure!(is_new, "a node of {} has the attribute {} twice", shown(&node.operator), shown(&named.name));
        }
        Ok(attributes)
    }
}
