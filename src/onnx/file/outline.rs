//! Walks a file's messages before they are decoded, keeping nothing.
//!
//! Two bytes of a file can decode to a struct of hundreds. So the walk adds up the memory that decoding would take, and
//! refuses a file that is absurd or no model at all before it has been read in.

use std::io::{BufReader, Error, ErrorKind, Read, Result, Seek};

/// For all but the tensors' elements. The graphs of the largest language models take a fifth of it.
const MOST_MEMORY: u64 = 256 << 20;
/// Each graph inside another takes three levels.
const MOST_LEVELS: usize = 64;
const MESSAGE_BYTES: u64 = 256;
const FIELD_BYTES: u64 = 24;

/// The types in `messages`, as far as their nesting differs, and what else a field with a length may hold.
#[derive(Clone, Copy)]
enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    Port,
    Type,
    TensorType,
    Shape,
    Leaf,
    /// Packed integers, of which each byte may become eight.
    Integers,
    Bytes,
}

impl Kind {
    fn of_field(self, number: u64) -> Self {
        use Kind::*;
        match (self, number) {
            (Model, 7) | (Attribute, 6) => Graph,
            (Model, 25) => Function,
            (Graph, 1) | (Function, 7) => Node,
            (Node, 5) | (Function, 11) => Attribute,
            (Graph, 5) | (Attribute, 5) | (SparseTensor, 1) => Tensor,
            (Graph, 15) => SparseTensor,
            (Graph, 11 | 12) => Port,
            (Port, 2) => Type,
            (Type, 1) => TensorType,
            (TensorType, 2) => Shape,
            (Model, 8) | (Function, 9) | (Tensor, 13) | (Shape, 1) => Leaf,
            (Attribute, 8) | (Tensor, 1) => Integers,
            _ => Bytes,
        }
    }
}

struct Walk<R> {
    reader: BufReader<R>,
    position: u64,
    memory: u64,
}

pub fn check(reader: impl Read + Seek, length: u64) -> Result<()> {
    Walk { reader: BufReader::new(reader), position: 0, memory: 0 }.message(Kind::Model, length, 0)
}

impl<R: Read + Seek> Walk<R> {
    fn message(&mut self, kind: Kind, end: u64, level: usize) -> Result<()> {
        if level > MOST_LEVELS {
            return Err(Error::other("its graphs are nested too deeply"));
        }
        while self.position < end {
            let key = self.varint()?;
            let (length, inside) = match (key >> 3, key & 7) {
                (1.., 0) => self.varint().map(|_| (0, Kind::Bytes))?,
                (1.., 1) => (8, Kind::Bytes),
                (number @ 1.., 2) => (self.varint()?, kind.of_field(number)),
                (1.., 5) => (4, Kind::Bytes),
                _ => return Err(self.damage()),
            };
            let field_end = self.position.checked_add(length).filter(|&field_end| field_end <= end);
            let field_end = field_end.ok_or_else(|| self.damage())?;
            self.memory += match inside {
                Kind::Bytes => FIELD_BYTES,
                Kind::Integers => FIELD_BYTES + 8 * length,
                _ => MESSAGE_BYTES,
            };
            if self.memory > MOST_MEMORY {
                return Err(Error::other(format!("too large: its graph would take over {} MiB", MOST_MEMORY >> 20)));
            }
            match inside {
                Kind::Bytes | Kind::Integers => self.reader.seek_relative(length as i64)?,
                _ => self.message(inside, field_end, level + 1)?,
            }
            self.position = field_end;
        }
        Ok(())
    }

    fn varint(&mut self) -> Result<u64> {
        let (mut value, mut byte) = (0, [0]);
        for shift in (0..u64::BITS).step_by(7) {
            match self.reader.read_exact(&mut byte) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                outcome => outcome?,
            }
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(self.damage())
    }

    fn damage(&self) -> Error {
        Error::other(format!("not an ONNX model, or one that is damaged or cut short (at byte {})", self.position))
    }
}
