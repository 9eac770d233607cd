//! Holds the host references to PyTorch's results, which `make fixtures` writes from `tests/fixtures/problems`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use clprim::DType;
use clprim::internal::ops;
use clprim::internal::plan::{HostTensors, Problem, Random, Settings};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::{DEVICES, check};

/// A tensor's dtype, shape and row-major values.
#[derive(Deserialize)]
pub struct Data(pub DType, pub Vec<usize>, pub Vec<f64>);

#[derive(Deserialize)]
pub struct Fixture {
    pub problem: Value,
    /// With `dy`, if there is a backward pass.
    pub inputs: BTreeMap<String, Data>,
    /// With what the forward pass keeps.
    pub outputs: BTreeMap<String, Data>,
    pub gradients: BTreeMap<String, Data>,
}

pub static FIXTURES: LazyLock<Vec<Fixture>> =
    LazyLock::new(|| text_of("references").lines().map(|line| serde_json::from_str(line).unwrap()).collect());

/// All the files of a folder of `tests/fixtures`, in the order of their names.
fn text_of(folder: &str) -> String {
    let files = std::fs::read_dir(format!("{}/tests/fixtures/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths: BTreeSet<_> = files.map(|file| file.unwrap().path()).collect();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

impl Fixture {
    /// Each pass, with all that it writes.
    fn passes(&self) -> impl Iterator<Item = (Problem, &BTreeMap<String, Data>)> {
        let passes = [("keep", json!(true), &self.outputs), ("pass", json!("backward"), &self.gradients)];
        passes.into_iter().filter(|(_, _, results)| !results.is_empty()).map(|(field, value, results)| {
            let mut problem = self.problem.clone();
            problem[field] = value;
            (ops::parse(&problem).unwrap(), results)
        })
    }
}

#[test]
fn the_references_agree_with_pytorch() {
    for fixture in FIXTURES.iter() {
        let inputs = HostTensors(fixture.inputs.iter().map(|(name, data)| (name.clone(), data.2.clone())).collect());
        for (problem, results) in fixture.passes() {
            let written = problem.signature().operands.iter().filter(|operand| operand.is_written());
            let written: BTreeMap<_, _> = written.map(|operand| (operand.name.to_string(), &operand.spec)).collect();
            assert!(written.keys().eq(results.keys()), "{problem} writes {:?}", written.keys());

            let reference = problem.reference(&inputs);
            for (name, Data(dtype, shape, expected)) in results {
                assert_eq!((written[name].dtype(), written[name].shape()), (*dtype, &shape[..]), "{name} of {problem}");
                for (index, want) in expected.iter().enumerate() {
                    let got = reference.0[name.as_str()](index);
                    assert!((got - want).abs() < 1e-8, "{name}[{index}] of {problem} is {got}, not {want}");
                }
            }
        }
    }
}

/// The operation and pass, alone and with each choice of what it computes.
fn meanings(problem: &Problem) -> Vec<String> {
    let (json, pass) = (problem.to_json(), format!("{} {:?}", problem.op(), problem.settings().pass));
    let choices = ["fn", "kind", "mode"].into_iter().filter_map(|field| Some(format!("{pass} {}", json.get(field)?)));
    choices.chain([pass.clone()]).collect()
}

/// The values of a field, as the refusal of an unknown one lists them.
fn known_values(problem: &Value, field: &str) -> Vec<String> {
    let mut problem = problem.clone();
    problem[field] = json!("?");
    let refusal = ops::parse(&problem).unwrap_err().to_string();
    refusal.split('`').skip(1).step_by(2).filter(|&value| value != "?").map(String::from).collect()
}

#[test]
fn every_operation_pass_and_function_has_a_fixture() {
    let problems: Vec<_> = FIXTURES.iter().flat_map(Fixture::passes).map(|(problem, _)| problem).collect();
    let covered: BTreeSet<_> = problems.iter().flat_map(meanings).collect();

    let (mut needed, mut random) = (BTreeSet::new(), Random::with_seed(0));
    for entry in ops::entries() {
        needed.insert(format!("{} Forward", entry.op));
        needed.extend(entry.has_backward.then(|| format!("{} Backward", entry.op)));
        for pass in ["forward", "backward"].into_iter().take(1 + usize::from(entry.has_backward)) {
            let settings: Settings = serde_json::from_value(json!({"pass": pass, "dtype": entry.dtypes[0]})).unwrap();
            let drawn = (0..300).filter_map(|_| (entry.sample)(&mut random, settings.clone()).ok());
            needed.extend(drawn.flat_map(|problem| meanings(&problem)));
        }
    }
    // An operation's sampler may have forgotten a new function too, but its parser has not.
    for problem in problems.iter().map(Problem::to_json) {
        let op = problem["op"].as_str().unwrap();
        for (field, op) in [("fn", op), ("activation", "unary")] {
            let values = problem.get(field).map(|_| known_values(&problem, field)).unwrap_or_default();
            needed.extend(values.iter().map(|value| format!("{op} Forward \"{value}\"")));
        }
    }
    assert!(needed.contains("unary Backward \"threshold\"") && needed.contains("binary Forward \"less_equal\""));
    let missing: Vec<_> = needed.difference(&covered).collect();
    assert!(missing.is_empty(), "add to tests/fixtures/problems, then run `make fixtures`: {missing:#?}");
}

#[test]
fn the_fixtures_were_made_from_the_listed_problems() {
    let text = text_of("problems");
    let listed = text.lines().map(|line| {
        let mut case: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        case.retain(|field, _| !field.starts_with('_'));
        Value::Object(case)
    });
    assert!(listed.eq(FIXTURES.iter().map(|fixture| fixture.problem.clone())), "run `make fixtures`");
}

#[test]
#[ignore = "compiles both passes of every function; `make test-long` runs it"]
fn long_every_fixtures_problem_is_right_on_the_device() {
    for (problem, _) in FIXTURES.iter().flat_map(Fixture::passes) {
        check(&DEVICES[0], &problem.to_json(), 0);
    }
}
