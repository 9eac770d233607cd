//! The checker notices a plan that gives the right results, but then damages what it was only meant to read.

use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::plan::{Arg, Buffer, Launch, Place, Problem};
use clprim::internal::runtime::Executable;
use serde_json::json;

use crate::common::device;

/// Flips a high bit of the first f32.
const VANDAL: &str = "kernel void vandal(global uchar* bytes, ulong offset) { bytes[offset + 3] ^= 0x20; }";

/// What the checker says of the default plan, followed by damage to `place`.
fn verdict(problem: &Problem, place: Option<Place>) -> Option<String> {
    let executable = Executable::planned_by(device(), problem, |planner| {
        let mut recipe = planner.plan(problem)?;
        let vandal = |place| Launch {
            entry: "vandal",
            source: VANDAL.into(),
            groups: 0..1,
            group_size: 1,
            local_bytes: 0,
            args: vec![Arg::Buffer(Buffer { place, offset_bytes: 0 })],
        };
        recipe.launches.extend(place.map(vandal));
        Ok(recipe)
    });
    Trial::new(device(), problem, 1).unwrap().fault(&executable.unwrap()).unwrap()
}

#[test]
fn damage_to_any_input_of_either_pass_is_noticed() {
    // Its backward pass follows a forward pass that has every right to change `mean` and `var`.
    let norm = json!({"op": "batch_norm", "x": [3, 2, 3], "training": true});
    let backward: &[_] = &["x", "weight", "bias", "mean", "var", "y", "statistics", "dy"];
    for (field, value, inputs) in [("keep", json!(true), &backward[..3]), ("pass", json!("backward"), backward)] {
        let mut problem = norm.clone();
        problem[field] = value;
        let problem = ops::parse(&problem).unwrap();
        assert_eq!(verdict(&problem, None), None);
        for name in inputs {
            let place = Place::Operand(problem.signature().position(name).unwrap());
            let expected = format!("memory in or around {name} was overwritten");
            assert_eq!(verdict(&problem, Some(place)), Some(expected), "{problem}");
        }
    }
}

#[test]
fn damage_to_packed_weights_is_noticed() {
    let conv = json!({"op": "conv", "x": [1, 2, 6], "w": [2, 2, 3], "packed": true, "algorithm": "winograd_2x2"});
    let problem = ops::parse(&conv).unwrap();
    assert_eq!(verdict(&problem, None), None);
    assert!(verdict(&problem, Some(Place::Packed)).is_some_and(|fault| fault.starts_with("y[")));
}
