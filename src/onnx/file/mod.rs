//! Reads a model's file, which is untrusted.

mod messages;
mod order;
mod outline;
mod resolve;
mod tensors;

use std::collections::HashSet;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;

use self::resolve::Resolver;
use self::tensors::Tensors;
use super::graph::{Graph, Lacks, dtype_of, shown};
use super::port::{Dim, Port};
use super::stored::ModelFile;
use crate::error::{ensure, invalid};
use crate::{DType, Result};

/// The format's own limit. Larger models keep their weights as external data.
const MOST_BYTES: u64 = 2 << 30;

pub struct Contents {
    pub graph: Graph,
    pub slots: usize,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// A file that has passed the outline's check, and its bytes.
pub fn open(path: &Path) -> Result<(Arc<ModelFile>, Vec<u8>)> {
    let file = ModelFile::new(path, true)?;
    ensure!(file.length <= MOST_BYTES, "{}: too large: an ONNX file has at most 2 GiB", path.display());
    file.reading(0, |reader| outline::check(reader, file.length))?;
    let bytes = file.read(0, file.length as usize)?;
    Ok((Arc::new(file), bytes))
}

/// What the model holds, and what in it clprim lacks. `origin` is the file from [`open`], if there is one.
pub fn read(bytes: Vec<u8>, origin: Option<(&Path, Arc<ModelFile>)>) -> Result<(Contents, Lacks)> {
    if origin.is_none() {
        outline::check(Cursor::new(&bytes), bytes.len() as u64).map_err(|error| invalid!("{error}"))?;
    }
    let bytes = Bytes::from(bytes);
    let model = messages::Model::decode(bytes.clone()).map_err(|error| invalid!("a damaged model: {error}"))?;
    let source = model.graph.as_ref().ok_or_else(|| invalid!("not an ONNX model: it has no graph"))?;
    ensure!(!model.opsets.is_empty(), "not a whole ONNX model: it names no opset");
    ensure!(!source.outputs.is_empty(), "the graph has no outputs");
    let mut resolver = Resolver::new(&model, Tensors::new(&bytes, origin));
    let graph = resolver.main_graph(source)?;
    let Resolver { slots, mut lacks, .. } = resolver;
    let inputs = free_inputs(source).map(|source| port(source, &mut lacks)).collect();
    let outputs = source.outputs.iter().map(|source| port(source, &mut lacks)).collect();
    Ok((Contents { graph, slots, inputs, outputs }, lacks))
}

/// The inputs that have no initializer. Older exporters list every weight as an input too.
fn free_inputs(graph: &messages::Graph) -> impl Iterator<Item = &messages::Port> {
    let constants: HashSet<_> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
    graph.inputs.iter().filter(move |input| !constants.contains(&input.name))
}

fn port(source: &messages::Port, lacks: &mut Lacks) -> Port {
    let tensor = source.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
    let dtype =
        tensor.ok_or_else(|| "other than tensor".into()).and_then(|tensor| dtype_of(tensor.element_type.into()));
    let dtype = dtype.unwrap_or_else(|name| {
        lacks.add(format!("the input or output `{}`, of type {name}", shown(&source.name)));
        DType::F32
    });
    let dim = |dim: &messages::Dim| match dim.size.map(usize::try_from) {
        Some(Ok(size)) => Dim::Fixed(size),
        _ if dim.name.is_empty() => Dim::Any,
        _ => Dim::Named(dim.name.clone()),
    };
    let shape = tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| shape.dims.iter().map(dim).collect());
    Port { name: source.name.clone(), dtype, shape }
}
