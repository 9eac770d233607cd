//! Rewrites a launch so that its kernel reads some run-time scalars from tensors.

use super::kernel::{PRELUDE, cl_source};
use super::{Arg, Buffer, Domain, Launch};
use crate::dtype::DType;
use crate::error::{Result, ensure, unsupported};

/// A run-time scalar that a one-element tensor holds.
#[derive(Clone, Copy, Debug)]
pub struct ScalarSource {
    /// Its place among the signature's scalars.
    pub index: usize,
    pub name: &'static str,
    pub domain: Domain,
    pub dtype: DType,
    pub buffer: Buffer,
}

impl ScalarSource {
    /// Follows a 2 in [`Buffer::FAULT`] when the scalar `name` was outside its domain.
    pub fn fault_code(name: &str) -> i64 {
        (xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 33) as i64
    }

    /// The statements that give `declaration`, which was parameter `n`, its value; and whether they can report a fault.
    fn read(&self, declaration: &str, n: usize, wide: bool) -> Result<(String, bool)> {
        let (name, dtype, is_whole) = (self.name, self.dtype, self.domain.is_whole());
        let is_index = matches!(dtype, DType::I32 | DType::I64);
        // PyTorch counts an optimiser's steps in f32.
        let is_float_count = self.domain == Domain::Count && dtype == DType::F32;
        ensure!(!is_whole || is_index || is_float_count, "the tensor for {name} must be i32 or i64, not {dtype}");
        ensure!(DType::EVERY.contains(&dtype), "the tensor for {name} must be real, not {dtype}");

        let stored = format!("scalar_in_{dtype}({n})");
        let (kind, value) = match (is_whole, wide) {
            (true, _) => ("long", format!("convert_long_sat({stored})")),
            (false, true) => ("double", stored),
            (false, false) => ("float", stored),
        };
        let (test, fallback) = match self.domain {
            Domain::Real | Domain::Bits => return Ok((format!("{declaration} = {value};"), false)),
            Domain::Finite => ("scalar_is_finite", 0),
            Domain::NotNan => ("scalar_is_not_nan", 0),
            Domain::Share => ("scalar_is_share", 0),
            Domain::Positive => ("scalar_is_positive", 1),
            Domain::NotNegative => ("scalar_is_not_negative", 0),
            Domain::Count => ("scalar_is_count", 1),
        };
        let code = Self::fault_code(name);
        Ok((format!("CHECKED_SCALAR({declaration}, {n}, {kind}, {value}, {test}, {fallback}, {code})"), true))
    }
}

impl Launch {
    /// The same launch, with each of `sources` that it takes loaded by the kernel instead.
    pub fn reading(&self, sources: &[ScalarSource]) -> Result<Launch> {
        let (mut old, mut new, mut reads) = (Vec::new(), Vec::new(), String::new());
        let (mut args, mut can_fault) = (Vec::new(), false);
        for arg in &self.args {
            let source = match *arg {
                Arg::Scalar { index, wide } => sources.iter().find(|source| source.index == index).zip(Some(wide)),
                _ => None,
            };
            for _ in 0..if matches!(arg, Arg::Buffer(_)) { 2 } else { 1 } {
                let (n, parameter) = (old.len(), format!("parameter_{}", old.len()));
                new.push(if source.is_some() { format!("SCALAR_SOURCE({n})") } else { parameter.clone() });
                if let Some((source, wide)) = source {
                    let (statements, is_checked) = source.read(&parameter, n, wide)?;
                    reads += &statements;
                    can_fault |= is_checked;
                }
                old.push(parameter);
            }
            args.push(source.map_or_else(|| arg.clone(), |(source, _)| Arg::Buffer(source.buffer)));
        }
        if reads.is_empty() {
            return Ok(self.clone());
        }
        if can_fault {
            new.push("OUTPUT(long, scalar_fault)".into());
            args.push(Arg::Buffer(Buffer::FAULT));
        }

        let (old, new) = (old.join(", "), new.join(", "));
        let mut added = format!("#define NEW_PARAMETERS({old}) {new}\n#define READ_SCALARS({old}) {reads}\n");
        if sources.iter().any(|source| source.dtype == DType::F64) {
            added += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        }
        let source = self.source.replacen(PRELUDE, &[PRELUDE, &added, cl_source!("scalar_sources.cl")].concat(), 1);
        let source = rewrite_heads(&source, self.entry)
            .ok_or_else(|| unsupported!("kernel {} cannot read scalars from tensors", self.entry))?;
        Ok(Launch { source: source.into(), args, ..self.clone() })
    }
}

/// Puts the parameters of each definition of the kernel `entry` through the two macros.
fn rewrite_heads(source: &str, entry: &str) -> Option<String> {
    let head = format!("KERNEL {entry}(");
    let mut pieces = source.split(&head);
    let mut rewritten = pieces.next()?.to_owned();
    for piece in pieces {
        let (before_body, body) = piece.split_once('{')?;
        let (list, _) = before_body.rsplit_once(')')?;
        rewritten += &format!("{head}WITH_PARAMETERS(NEW_PARAMETERS, ({list}))) {{");
        rewritten += &format!(" WITH_PARAMETERS(READ_SCALARS, ({list})){body}");
    }
    (rewritten.len() > source.len()).then_some(rewritten)
}
