//! Writes small ONNX files from a few lines of text.
//!
//! ```text
//! opset 17
//! input x f32 batch 3          a name, a dtype and sizes
//! weights w 3 2                seeded floats, which `weights` gives too
//! floats eps = 1e-5            a scalar; `floats v 2 = 1 2` is a vector, and `ints` are i64
//! y = Gemm x w alpha=0.5       an attribute is 1, 0.5, [1,2] or text; `_` is an input that is left out
//! output y f32
//! ```

/// A protobuf message.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(self, field: u64, value: i64) -> Self {
        self.varint(field << 3).varint(value as u64)
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | 2).varint(bytes.as_ref().len() as u64).then(bytes)
    }

    pub fn then(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend(bytes.as_ref());
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub fn message() -> Message {
    Message::default()
}

/// Between -1 and 1, and the same for the same name.
pub fn weights(name: &str, count: usize) -> Vec<f32> {
    let mut random =
        fastrand::Rng::with_seed(name.bytes().fold(1, |seed: u64, byte| seed.wrapping_mul(31) ^ u64::from(byte)));
    (0..count).map(|_| random.f32() * 2.0 - 1.0).collect()
}

fn element_type(dtype: &str) -> i64 {
    ["", "f32", "u8", "i8", "u16", "i16", "i32", "i64", "string", "bool", "f16"]
        .iter()
        .position(|name| *name == dtype)
        .unwrap() as i64
}

fn number(word: &str) -> i64 {
    word.parse().unwrap_or_else(|_| word.parse::<f64>().unwrap() as i64)
}

/// A tensor with no elements yet.
pub fn tensor(name: &str, dtype: &str, sizes: &[&str]) -> Message {
    sizes.iter().fold(message(), |tensor, size| tensor.int(1, number(size))).int(2, element_type(dtype)).bytes(8, name)
}

fn port(name: &str, dtype: &str, sizes: Option<&[&str]>) -> Message {
    let dim = |size: &str| size.parse().map_or_else(|_| message().bytes(2, size), |size| message().int(1, size));
    let shape = sizes.map(|sizes| sizes.iter().fold(message(), |shape, size| shape.bytes(1, dim(size))));
    let kind = shape.iter().fold(message().int(1, element_type(dtype)), |kind, shape| kind.bytes(2, shape));
    message().bytes(1, name).bytes(2, message().bytes(1, kind))
}

fn attribute(name: &str, value: &str) -> Message {
    let named = message().bytes(1, name);
    match (value.strip_prefix('['), value.parse::<i64>(), value.parse::<f32>()) {
        (Some(list), ..) => list
            .split([',', ']'])
            .filter(|item| !item.is_empty())
            .fold(named.int(20, 7), |all, item| all.int(8, number(item))),
        (_, Ok(int), _) => named.int(20, 2).int(3, int),
        (.., Ok(real)) => named.int(20, 1).varint(2 << 3 | 5).then(real.to_le_bytes()),
        _ => named.int(20, 3).bytes(4, value),
    }
}

pub fn node(line: &str) -> Message {
    let (outputs, call) = line.split_once(" = ").unwrap();
    let mut words = call.split_whitespace();
    let operator = words.next().unwrap();
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    let node = outputs.split_whitespace().fold(message(), |node, name| node.bytes(2, name));
    words.fold(node.bytes(4, operator).bytes(7, domain), |node, word| match word.split_once('=') {
        Some((name, value)) => node.bytes(5, attribute(name, value)),
        None => node.bytes(1, if word == "_" { "" } else { word }),
    })
}

/// A graph as an attribute of `node`.
pub fn with_graph(node: Message, name: &str, graph: Message) -> Message {
    node.bytes(5, message().bytes(1, name).int(20, 5).bytes(6, graph))
}

pub fn graph(text: &str) -> Message {
    text.lines().fold(message(), |graph, line| match Vec::from_iter(line.split_whitespace())[..] {
        [] | ["opset", _] => graph,
        ["input", name, dtype, ref sizes @ ..] => graph.bytes(11, port(name, dtype, Some(sizes))),
        ["output", name, dtype] => graph.bytes(12, port(name, dtype, None)),
        [kind @ ("weights" | "bytes"), name, ref sizes @ ..] => {
            let count = sizes.iter().fold(1, |count, size| count * number(size).clamp(0, 4096)).min(1 << 16);
            let values = weights(name, count as usize);
            graph.bytes(
                5,
                match kind {
                    "weights" => tensor(name, "f32", sizes).bytes(9, bytemuck::cast_slice(&values)),
                    _ => tensor(name, "u8", sizes).bytes(9, codes(name, values.len())),
                },
            )
        }
        [kind @ ("floats" | "ints"), name, ref rest @ ..] => {
            let (sizes, values) = rest.split_at(rest.iter().position(|word| *word == "=").unwrap());
            let bytes = values[1..].iter().flat_map(|word| match kind {
                "ints" => number(word).to_le_bytes().to_vec(),
                _ => word.parse::<f32>().unwrap().to_le_bytes().to_vec(),
            });
            graph.bytes(
                5,
                tensor(name, if kind == "ints" { "i64" } else { "f32" }, sizes).bytes(9, Vec::from_iter(bytes)),
            )
        }
        _ => graph.bytes(1, node(line.trim())),
    })
}

/// The elements of `bytes NAME ...`.
pub fn codes(name: &str, count: usize) -> Vec<u8> {
    weights(name, count).iter().map(|weight| (weight * 128.0 + 128.0) as u8).collect()
}

pub fn model_of(graph: Message, opset: i64) -> Message {
    let extra = message().bytes(1, "com.microsoft").int(2, 1);
    message().int(1, 8).bytes(7, graph).bytes(8, message().int(2, opset)).bytes(8, extra)
}

pub fn file(text: &str) -> Vec<u8> {
    let opset = text.lines().find_map(|line| line.trim().strip_prefix("opset "));
    model_of(graph(text), opset.map_or(17, number)).0
}
