//! Steps on all of a network's weights.

use std::collections::BTreeMap;

use clprim::half::f16;
use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::*;
use serde_json::json;

use super::{floats, only};
use crate::common::{DEVICES, check, device};

fn state_of(optimizer: &Optimizer) -> BTreeMap<String, Vec<u8>> {
    optimizer.state().map(|(name, tensor)| (name.into(), tensor.to_bytes().unwrap())).collect()
}

#[test]
fn an_overflow_anywhere_changes_only_the_loss_scale() -> Result<()> {
    let device = device();
    let [w, dw] =
        [Tensor::from_slice(device, &[37], &[f16::ONE; 37])?, Tensor::from_slice(device, &[37], &[8f32; 37])?];
    let [v, dv] = [Tensor::from_slice(device, &[2], &[f16::ONE; 2])?, Tensor::from_slice(device, &[2], &[8f32; 2])?];
    let options = OptimizerOptions::adam(Adam::new(1e-4)).loss_scale(64.0).growth_interval(2);
    let optimizer = options.build(&[(&w, &dw), (&v, &dv)])?;

    // The first step of all overflows too, while the count is still 0.
    for (place, bad) in [(0, f32::INFINITY), (36, f32::NAN), (17, f32::NEG_INFINITY)] {
        let (mut before, scale, weights) = (state_of(&optimizer), only(optimizer.loss_scale()), v.to_bytes()?);
        dw.slice(0, place..=place)?.write(&[bad])?;
        optimizer.step()?;
        before.insert("scale".into(), (scale / 2.0).to_ne_bytes().into());
        before.insert("good_steps".into(), vec![0; 4]);
        assert_eq!((state_of(&optimizer), v.to_bytes()?, only(optimizer.skipped())), (before, weights, 1.0));

        dw.write(&[8f32; 37])?;
        optimizer.step()?;
        assert_eq!(only(optimizer.skipped()), 0.0);
        assert!((only(optimizer.gradient_norm()) * scale / 16.0 - 39f32.sqrt()).abs() < 1e-5);
    }
    optimizer.step()?;
    assert_eq!((optimizer.steps().to_vec::<i64>()?, only(optimizer.loss_scale())), (vec![4], 16.0));
    // No step alone would have changed an f16 weight of 1.
    assert!(w.to_vec::<f16>()?.iter().all(|&weight| weight < f16::ONE));
    Ok(())
}

#[test]
fn clipping_takes_all_tensors_together_in_any_layout() -> Result<()> {
    let device = &DEVICES[1];
    let matrix = |values: [f32; 4]| Tensor::from_slice(device, &[2, 2], &values);
    let (w, dw) = (matrix([0.0; 4])?.permute(&[1, 0])?, matrix([0.0, 6.0, 0.0, 0.0])?.permute(&[1, 0])?);
    let (v, dv) = (matrix([0.0; 4])?, matrix([0.0, 0.0, 0.0, -8.0])?);
    let optimizer = OptimizerOptions::sgd(Sgd::new(1.0).momentum(0.5)).max_norm(5.0).build(&[(&w, &dw), (&v, &dv)])?;
    let (sequence, ()) = device.record(|| optimizer.step())?;
    assert_eq!((sequence.launches(), only(optimizer.gradient_norm())), (3, 10.0));
    optimizer.learning_rate().write(&[2f32])?;
    sequence.run()?;

    let velocity = optimizer.state().find(|(name, _)| *name == "velocity0").unwrap().1;
    let got = [floats(&w), floats(&v), floats(velocity)].concat();
    let wanted = [[0.0, 0.0, -12.0, 0.0], [0.0, 0.0, 0.0, 16.0], [0.0, 0.0, 4.5, 0.0]].concat();
    assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-5), "{got:?}");
    Ok(())
}

#[test]
fn bad_options_and_tensors_are_refused_before_any_step() -> Result<()> {
    let [w, dw, v] = [&[2], &[2], &[3]].map(|shape| Tensor::full(device(), shape, 1f32).unwrap());
    let (sgd, whole) = (OptimizerOptions::sgd(Sgd::new(0.1)), Tensor::from_slice(device(), &[2], &[1, 2])?);
    for (outcome, words) in [
        (sgd.build(&[]), "at least one"),
        (sgd.build(&[(&v, &dw)]), "gradient0 must have the shape [3]"),
        (sgd.build(&[(&w, &dw), (&w, &dw)]), "output w0 overlaps w1"),
        (sgd.build(&[(&w, &whole)]), "gradient0 must be"),
        (sgd.clone().max_norm(f64::NAN).build(&[(&w, &dw)]), "max_norm must be above 0"),
        (sgd.clone().loss_scale(0.0).build(&[(&w, &dw)]), "loss scale must be"),
        (sgd.clone().loss_scale(1.0).growth_interval(0).build(&[(&w, &dw)]), "interval must be"),
        (OptimizerOptions::sgd(Sgd::new(f64::NAN)).build(&[(&w, &dw)]), "learning_rate must be"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "`{message}` does not say `{words}`");
    }
    Ok(())
}

/// AdamW and its gradients' norm, for f16 weights of these shapes with f32 gradients.
fn mixed_problems(shapes: &[Vec<usize>]) -> [serde_json::Value; 2] {
    let dtypes: BTreeMap<_, _> = (0..shapes.len()).map(|number| (format!("gradient{number}"), "f32")).collect();
    [
        json!({"op": "gradient_norm", "gradient": shapes, "max_norm": 1, "loss_scale": {}, "counts_steps": true}),
        json!({"op": "adam_many", "w": shapes, "learning_rate": 0.5, "beta1": 0.9, "beta2": 0.999, "eps": 0.1,
            "step": 2, "decoupled": true, "master": true, "dtype": "f16", "dtypes": dtypes}),
    ]
}

#[test]
fn a_list_longer_than_one_launch_is_right() {
    let shapes: Vec<_> =
        (0..45).map(|number| vec![number * number % 23, if number == 30 { 9001 } else { 3 }]).collect();
    mixed_problems(&shapes).iter().for_each(|problem| check(&DEVICES[2], problem, 0));
}

#[test]
fn gpt2_takes_a_few_launches_within_each_limit_on_arguments() {
    let shapes: Vec<_> = (0..76).map(|number| vec![768, [1, 768, 3072][number % 3]]).collect();
    for (name, most) in [("nvidia-sm80", 5), ("intel-arc", 7), ("amd-gfx1100", 12), ("avx2-cpu", 12)] {
        let device = DeviceInfo::described(name).unwrap();
        let launches = |problem| Planner::new(&device).plan(&ops::parse(&problem).unwrap()).unwrap().launches.len();
        assert_eq!(mixed_problems(&shapes).map(launches).iter().sum::<usize>(), most, "{name}");
    }
}
