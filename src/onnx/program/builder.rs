//! Gives each value a place, and makes the launches that fill the places.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::chain::{Chain, INTEGERS, REALS, TENSORS};
use super::layout::{Readers, avoiding_copy, channels_last, dense, order_of, row_major};
use super::{Buffer, Launch, Place, Program, memory};
use crate::by_name::Problem;
use crate::error::invalid;
use crate::onnx::values::{Header, Op, Value, View, in_order};
use crate::{Layout, Result, TensorSpec};

/// They read and write channels-last, which suits every device's kernels best.
const CONVOLUTIONS: &[&str] = &["conv", "conv_transpose"];
/// Their results lie as `x` does, and their problems name that layout.
const IMAGE_LAYERS: &[&str] = &["max_pool", "avg_pool", "group_norm", "interpolate", "pad"];
/// Their results lie as `x` does, unless another order saves a copy.
const ROW_LAYERS: &[&str] = &["unary", "softmax", "layer_norm", "rms_norm", "reduce", "scan"];
const ALIGNMENT_BYTES: usize = 16;

#[derive(Default)]
struct Builder {
    program: Program,
    readers: Readers,
    /// Of a call with several results, all of them.
    places: HashMap<u128, Vec<Place>>,
}

pub fn build(outputs: &[Value]) -> Result<Program> {
    let (order, mut builder) = (in_order(outputs), Builder::default());
    let reads = order.iter().flat_map(|value| value.inputs.iter().map(move |input| (input, value)));
    for (input, reader) in reads.chain(outputs.iter().zip(outputs)) {
        let readers = builder.readers.entry(input.key).or_default();
        readers.extend((readers.last() != Some(reader)).then(|| reader.clone()));
    }
    let positions = order.iter().enumerate().map(|(position, value)| (value.key, position)).collect();
    let (mut needed, mut steps) = (outputs.iter().map(|output| output.key).collect::<HashSet<_>>(), Vec::new());
    for value in order.iter().rev() {
        if needed.contains(&value.key) {
            let chain = matches!(value.op, Op::Map(_)).then(|| Chain::ending_in(value, &builder.readers, &positions));
            needed.extend(chain.as_ref().map_or(&value.inputs, |chain| &chain.tensors).iter().map(|input| input.key));
            steps.push((value, chain));
        }
    }
    for (value, chain) in steps.into_iter().rev() {
        let places = match chain {
            Some(chain) => vec![builder.chain(value, &chain)?],
            None => builder.compute(value)?,
        };
        builder.places.insert(value.key, places);
    }
    builder.program.outputs = outputs.iter().map(|output| builder.place(output)).collect();
    Ok(memory::share_buffers(builder.program))
}

impl Place {
    fn viewed(&self, view: &View, shape: &[usize]) -> Result<Option<Self>> {
        let Some((strides, skipped)) = view.strides(&self.spec, shape) else { return Ok(None) };
        let offset_bytes = self.offset_bytes + skipped * self.spec.dtype().size();
        let spec = TensorSpec::new(self.spec.dtype(), shape)?.with_strides(&strides)?;
        let spec = if offset_bytes.is_multiple_of(ALIGNMENT_BYTES) { spec } else { spec.unaligned() };
        Ok(Some(Self { buffer: self.buffer, spec, offset_bytes }))
    }
}

impl Launch {
    fn new(problem: &Problem, reads: Vec<(&'static str, Place)>, writes: Vec<(&'static str, Place)>) -> Result<Self> {
        let specs = Vec::from_iter(reads.iter().chain(&writes).map(|(name, place)| (*name, &place.spec)));
        let problem = problem.with_specs(&specs)?;
        Ok(Self { problem, reads, writes, reals: Vec::new(), integers: Vec::new(), overwritable: &[] })
    }
}

impl Builder {
    fn place(&self, value: &Value) -> Place {
        self.places[&value.key][0].clone()
    }

    fn add(&mut self, buffer: Buffer, spec: TensorSpec) -> Place {
        self.program.buffers.push(buffer);
        Place { buffer: self.program.buffers.len() - 1, spec, offset_bytes: 0 }
    }

    /// A new buffer for `value`, or for the one of its call's results that has this `name`.
    fn allocate(&mut self, value: &Value, name: &str, spec: TensorSpec) -> Place {
        let bytes = spec.len() * spec.dtype().size();
        let key = || xxh3_128(format!("{} {name} {spec}", value.key).as_bytes());
        self.add(
            if value.is_constant { Buffer::Derived { key: key(), bytes } } else { Buffer::Temporary { bytes } },
            spec,
        )
    }

    /// A new buffer for `value`, which lies as the first of `models` does that has an order.
    fn allocate_like<'a>(&mut self, value: &Value, mut models: impl Iterator<Item = &'a Value>) -> Result<Place> {
        let natural = models.find_map(|model| order_of(&self.place(model).spec));
        let order = avoiding_copy(value, natural.unwrap_or_else(|| row_major(value.rank())), &self.readers)?;
        Ok(self.allocate(value, "y", dense(value, &order)?))
    }

    fn copy(&mut self, from: Place, to: Place) -> Result<()> {
        let problem =
            Problem::from_json(&json!({"op": "copy", "x": to.spec.shape(), "dtype": to.spec.dtype()}).to_string())?;
        self.program.launches.push(Launch::new(&problem, vec![("x", from)], vec![("y", to)])?);
        Ok(())
    }

    fn copied(&mut self, value: &Value, order: &[usize]) -> Result<Place> {
        let place = self.allocate(value, "y", dense(value, order)?);
        self.copy(self.place(value), place.clone()).map(|()| place)
    }

    fn view(&mut self, x: &Value, view: &View, shape: &[usize]) -> Result<Place> {
        let place = match self.place(x).viewed(view, shape)? {
            None => self.copied(x, &row_major(x.rank()))?.viewed(view, shape)?,
            found => found,
        };
        place.ok_or_else(|| invalid!("cannot reshape {:?} to {shape:?}", x.shape))
    }

    fn compute(&mut self, value: &Value) -> Result<Vec<Place>> {
        Ok(vec![match &value.op {
            &Op::Input(index) => {
                let convolves =
                    |reader: &Value| matches!(&reader.op, Op::Call(call) if CONVOLUTIONS.contains(&call.op));
                let is_image = value.rank() > 2 && self.readers[&value.key].iter().any(convolves);
                let order = if is_image { channels_last(value.rank()) } else { row_major(value.rank()) };
                let place = self.allocate(value, "y", dense(value, &order)?);
                self.program.inputs.push((index, place.clone()));
                place
            }
            Op::Stored(stored) => self.add(Buffer::Stored(stored.clone()), TensorSpec::new(value.dtype, &value.shape)?),
            Op::View(view) => self.view(&value.inputs[0], view, &value.shape)?,
            &Op::Concatenate(axis) => self.concatenate(value, axis)?,
            Op::Call(header) => return self.call(value, header),
            &Op::Further(number) => self.places[&value.inputs[0].key][number].clone(),
            Op::Map(_) | Op::List => return Err(invalid!("a sequence is given where a tensor is needed")),
        }])
    }

    fn concatenate(&mut self, value: &Value, axis: usize) -> Result<Place> {
        let largest = value.inputs.iter().max_by_key(|part| part.count());
        let (whole, mut start) = (self.allocate_like(value, largest.into_iter())?, 0);
        for part in &value.inputs {
            let slice = whole.viewed(&View::Slice { axis, start, step: 1 }, &part.shape)?;
            slice.map(|slice| self.copy(self.place(part), slice)).transpose()?;
            start += part.shape[axis];
        }
        Ok(whole)
    }

    fn chain(&mut self, value: &Value, chain: &Chain) -> Result<Place> {
        let y = self.allocate_like(value, chain.tensors.iter().filter(|x| x.shape == value.shape))?;
        let reads = TENSORS.iter().zip(&chain.tensors).map(|(&name, x)| (name, self.place(x))).collect();
        self.program.launches.push(Launch {
            reals: REALS.iter().copied().zip(chain.reals.iter().copied()).collect(),
            integers: INTEGERS.iter().copied().zip(chain.integers.iter().copied()).collect(),
            overwritable: TENSORS,
            ..Launch::new(&chain.problem(value)?, reads, vec![("y", y.clone())])?
        });
        Ok(y)
    }

    fn call(&mut self, value: &Value, header: &Header) -> Result<Vec<Place>> {
        let (op, rank, mut header) = (header.op, value.rank(), header.clone());
        let mut reads = Vec::from_iter(header.operands().zip(value.inputs.iter().map(|input| self.place(input))));
        let (convolves, weights) = (CONVOLUTIONS.contains(&op), value.inputs.get(1));
        let packs = |weights: &&Value| {
            weights.is_constant && !value.is_constant && (convolves || (op == "gemm" && weights.rank() == 2))
        };
        if let Some(weights) = weights.filter(packs) {
            header.fields.insert("packed".into(), true.into());
            if convolves && !reads[1].1.spec.is_dense(Layout::ChannelsLast) {
                reads[1].1 = self.copied(weights, &channels_last(rank))?;
            }
        }
        let is_image = IMAGE_LAYERS.contains(&op) && rank > 2;
        let y = if convolves || (is_image && order_of(&reads[0].1.spec).is_some_and(|order| order.last() == Some(&1))) {
            header.fields.insert("layout".into(), json!(Layout::ChannelsLast));
            self.allocate(value, "y", dense(value, &channels_last(rank))?)
        } else if ROW_LAYERS.contains(&op) {
            self.allocate_like(value, value.inputs[..1].iter())?
        } else {
            let saving = avoiding_copy(value, row_major(rank), &self.readers)?;
            let order = if op == "attention" && saving[3] == 3 { saving } else { row_major(rank) };
            self.allocate(value, "y", dense(value, &order)?)
        };
        let problem = header.problem(&value.inputs)?;
        let mut places = vec![y];
        for name in &header.results[1..] {
            places.push(self.allocate(value, name, problem.spec(name)?.clone()));
        }
        let writes = header.results.iter().copied().zip(places.clone()).collect();
        self.program.launches.push(Launch { overwritable: &["residual"], ..Launch::new(&problem, reads, writes)? });
        Ok(places)
    }
}
