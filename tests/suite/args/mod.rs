//! Runs every `Args` type against PyTorch's results. They bind by name, so a wrong name would still compile.
//!
//! Options that a run can override are given wrong values, so that only the override gives the right result.

mod attention;
mod indexing;
mod layers;
mod order;
mod products;
mod quantized;
mod training;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use clprim::internal::check::{decode, encode};
use clprim::{DType, Result, Tensor, TensorSpec};

use crate::common::device;
use crate::fixtures::{Data, FIXTURES, Fixture};
use crate::sources::{code_in, words};

/// A fixture's tensors on the device. Those that are only written start with every bit set, which is NaN.
struct Tensors {
    fixture: &'static Fixture,
    tensors: BTreeMap<&'static str, Tensor>,
}

impl Tensors {
    fn of(name: &str) -> Self {
        let fixture = FIXTURES.iter().find(|fixture| fixture.problem["name"] == name).unwrap();
        let upload = |(name, Data(dtype, shape, values)): (&'static String, &Data)| {
            let mut bytes = encode(*dtype, values);
            if !fixture.inputs.contains_key(name) {
                bytes.fill(0xff);
            }
            (name.as_str(), Tensor::from_bytes(device(), &TensorSpec::new(*dtype, shape).unwrap(), &bytes).unwrap())
        };
        let all = fixture.outputs.iter().chain(&fixture.gradients).chain(&fixture.inputs);
        Self { fixture, tensors: all.map(upload).collect() }
    }

    /// Turns these tensors' pairs of reals into complex numbers.
    fn with_complex(mut self, names: &[&'static str]) -> Result<Self> {
        for &name in names {
            let (shape, bytes) = (self[name].shape(), self[name].to_bytes()?);
            let spec = TensorSpec::new(DType::ComplexF32, &shape[..shape.len() - 1])?;
            self.tensors.insert(name, Tensor::from_bytes(device(), &spec, &bytes)?);
        }
        Ok(self)
    }

    /// Every result and gradient is PyTorch's, and every other input is as it was.
    #[track_caller]
    fn assert_right(&self) {
        let Fixture { inputs, outputs, gradients, .. } = self.fixture;
        let expected: BTreeMap<_, _> = inputs.iter().chain(outputs).chain(gradients).collect();
        expected.into_iter().for_each(|(name, data)| self.assert_holds(name, data));
    }

    #[track_caller]
    fn assert_holds(&self, name: &str, Data(dtype, _, expected): &Data) {
        let got = decode(*dtype, &self[name].to_bytes().unwrap());
        let want = decode(*dtype, &encode(*dtype, expected));
        let allowed = 1e-5 * want.iter().fold(1.0, |largest, value| value.abs().max(largest));
        let agrees = got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= allowed);
        assert!(agrees, "{name} of {} is {got:?}, not {want:?}", self.fixture.problem);
    }
}

impl Index<&str> for Tensors {
    type Output = Tensor;

    fn index(&self, name: &str) -> &Tensor {
        &self.tensors[name]
    }
}

/// Each `Args` type of an operation with each of its methods, as the source declares them.
fn declared_methods() -> BTreeSet<(String, String)> {
    let is_args = |word: &&str| word.ends_with("Args") && !["Args", "BackwardArgs", "KernelArgs"].contains(word);
    let mut methods = BTreeSet::new();
    for code in code_in("src/api").into_values() {
        methods.extend(words(&code).filter(is_args).map(|name| (name.into(), "new".into())));
        for item in code.split("\n}") {
            // A declaration is the item that names its type on the line that opens it, or on the next.
            let mut lines = item.lines().skip_while(|line| !line.ends_with('{') || line.starts_with(' '));
            let opening: Vec<_> = lines.by_ref().take(2).collect();
            let Some(name) = opening.iter().flat_map(|line| words(line)).find(is_args) else { continue };
            let is_macro = opening[0].ends_with("args! {");
            // In `args!`, the methods are in the braces that follow the parameters of `new`.
            for line in opening[1..].iter().copied().chain(lines).skip_while(|line| is_macro && !line.ends_with('{')) {
                let method = if is_macro { line.strip_prefix("        ") } else { line.strip_prefix("    pub fn ") };
                methods.extend(method.and_then(|rest| words(rest).next()).map(|method| (name.into(), method.into())));
            }
        }
    }
    methods
}

#[test]
fn every_method_of_every_args_type_is_run_here() {
    let declared = declared_methods();
    for (name, method) in [("GemmArgs", "beta"), ("GemmArgs", "packed"), ("AdamArgs", "master"), ("RandomArgs", "new")]
    {
        assert!(declared.contains(&(name.into(), method.into())), "{name}::{method} was not found in the source");
    }
    let tests: String = code_in("tests/suite/args").into_values().collect();
    let is_called = |name: &str, method: &str| {
        let starts = tests.match_indices(name).filter(|&(at, _)| !tests[..at].ends_with(char::is_alphanumeric));
        let statements = starts.filter_map(|(at, _)| tests[at + name.len()..].strip_prefix("::")?.split(';').next());
        statements
            .into_iter()
            .any(|rest| rest.starts_with(&format!("{method}(")) || rest.contains(&format!(".{method}(")))
    };
    let missing: Vec<_> = declared.iter().filter(|(name, method)| !is_called(name, method)).collect();
    assert!(missing.is_empty(), "no test in tests/suite/args calls {missing:?}");
}
