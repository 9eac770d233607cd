//! Compares the network with PyTorch in float64. `tests/fixtures/make_resnet.py` made the expected values.

use std::collections::BTreeMap;

use clprim::{Device, Tensor};
use serde::Deserialize;

use super::weights::Weights;
use super::{inference::Classifier, picture, training, weights};

#[derive(Deserialize)]
struct Expected {
    logits: Vec<f64>,
    loss: f64,
    /// Each gradient's length, and its components along some fixed directions.
    gradients: BTreeMap<String, (f64, Vec<f64>)>,
}

fn set_up(batch: usize) -> (Weights, Tensor, Expected) {
    let device = Device::best().unwrap();
    let images = picture::batch(&device, &picture::load(None).unwrap(), batch).unwrap();
    let expected = serde_json::from_str(include_str!("../../tests/fixtures/resnet18.json")).unwrap();
    (weights::load(&device, None).unwrap(), images, expected)
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect()
}

#[test]
fn the_logits_are_pytorchs() {
    let (weights, images, expected) = set_up(2);
    let classifier = Classifier::new(&weights, &images).unwrap();
    classifier.run().unwrap();
    let logits = values(&classifier.logits);
    assert_eq!(logits.len(), 2 * expected.logits.len());
    for (index, (got, want)) in logits.iter().zip(expected.logits.iter().cycle()).enumerate() {
        assert!((got - want).abs() < 1e-3, "logit {index} is {got}, not {want}");
    }
}

#[test]
fn the_gradients_are_pytorchs() {
    let (weights, images, expected) = set_up(2);
    let step = training::step(&weights, &images, 0).unwrap();
    assert!((values(&step.loss)[0] - expected.loss).abs() < 1e-3);
    assert!(step.gradients.keys().eq(expected.gradients.keys()));
    let mut worst = 0.0f64;
    for (name, (length, components)) in &expected.gradients {
        let gradient = values(&step.gradients[name]);
        for (direction, want) in components.iter().enumerate() {
            let along =
                |(index, value): (usize, &f64)| value * ((index * index % 10_007 * (direction + 1)) as f64).sin();
            let error = (gradient.iter().enumerate().map(along).sum::<f64>() - want).abs() / length;
            // In f32 a few of ReLU's millions of inputs fall on the other side of zero.
            assert!(error < 1e-2, "{name} is off by {error:.1e} of its length along direction {direction}");
            worst = worst.max(error);
        }
    }
    println!("the largest error is {worst:.1e} of a gradient's length");
}
