//! Checks the host references themselves against PyTorch. `tests/fixtures/make_references.py` made the values.

use std::collections::BTreeMap;

use clprim::internal::ops;
use clprim::internal::plan::HostTensors;
use serde::Deserialize;

#[derive(Deserialize)]
struct Fixture {
    problem: serde_json::Value,
    inputs: BTreeMap<String, Vec<f64>>,
    outputs: BTreeMap<String, Vec<f64>>,
}

#[test]
fn the_references_agree_with_pytorch() {
    let lines = include_str!("../../fixtures/references.jsonl").lines();
    assert!(lines.clone().count() >= 20);
    for line in lines {
        let Fixture { problem, inputs, outputs } = serde_json::from_str(line).unwrap();
        let (problem, inputs) = (ops::parse(&problem).unwrap(), HostTensors(inputs));
        let reference = problem.reference(&inputs);
        for operand in problem.signature().operands.iter().filter(|operand| operand.is_written()) {
            let (name, expected) = (&operand.name, &outputs[&operand.name]);
            assert_eq!(operand.spec.len(), expected.len(), "{name} of {problem}");
            for (index, want) in expected.iter().enumerate() {
                let got = reference.0[name](index);
                assert!((got - want).abs() < 1e-8, "{name}[{index}] of {problem} is {got}, not {want}");
            }
        }
    }
}
