//! The rules of resizing that PyTorch's fixtures do not reach, and grids that leave the image.

use clprim::*;
use serde_json::json;

use crate::common::{DEVICES, check, device};

/// Resizes 0, 1, 2 and so on, so that each result is the place that it came from.
fn places(resize: Interpolate, length: usize) -> Vec<f32> {
    let ramp: Vec<_> = (0..length).map(|at| at as f32).collect();
    resize.apply(&Tensor::from_slice(device(), &[1, 1, length], &ramp).unwrap()).unwrap().to_vec().unwrap()
}

#[test]
fn pytorchs_nearest_rule_is_an_option() {
    assert_eq!(places(Interpolate::new(22), 26)[11], 13.0);
    assert_eq!(places(Interpolate::new(22).rounding(NearestRounding::Pytorch), 26)[11], 12.0);
}

#[test]
fn each_rounding_breaks_ties_its_own_way() {
    use NearestRounding::*;
    // The positions are 0, 1/4, 1/2, 3/4 and 1.
    for (rounding, first_one) in [(Ceil, 1), (RoundPreferCeil, 2), (RoundPreferFloor, 3), (Floor, 4)] {
        let resize = Interpolate::new(5).coordinates(ResizeCoordinates::AlignCorners).rounding(rounding);
        assert_eq!(places(resize, 2).iter().position(|&place| place == 1.0), Some(first_one), "{rounding:?}");
    }
}

#[test]
fn each_rule_of_coordinates_places_the_outputs_its_own_way() {
    use ResizeCoordinates::*;
    let linear = |size: usize, rule| Interpolate::new(size).mode(Interpolation::Bilinear).coordinates(rule);
    for (rule, expected) in [(HalfPixel, [0.5, 2.5]), (HalfPixelSymmetric, [1.0, 3.0]), (Asymmetric, [0.0, 2.0])] {
        assert_eq!(places(linear(2, rule).scale(&[0.5]), 5), expected, "{rule:?}");
    }
    assert_eq!([HalfPixel, PytorchHalfPixel].map(|rule| places(linear(1, rule), 5)), [[2.0], [0.0]]);
    // Of all the cubics, only this one keeps a straight line.
    let cubic = linear(32, Asymmetric).mode(Interpolation::Bicubic).cubic_coefficient(-0.5);
    assert_eq!(places(cubic, 8)[8..12], [2.0, 2.25, 2.5, 2.75]);
}

#[test]
fn a_cpu_resizes_wide_images_in_pieces_and_bands() {
    let problem = json!({"op": "interpolate", "x": [1, 19, 23, 90], "size": [50, 251], "mode": "bicubic", "layout": "channels_last"});
    check(&DEVICES[0], &problem, 0);
}

#[test]
fn points_that_are_not_finite_stay_within_the_image() -> Result<()> {
    let x = Tensor::from_slice(device(), &[1, 1, 2, 2], &[f32::NAN; 4])?;
    let grid = Tensor::from_slice(device(), &[1, 1, 3, 2], &[f32::NAN, 0.0, 0.0, f32::INFINITY, -1e30, 1e30])?;
    assert_eq!(GridSample::new().apply(&x, &grid)?.to_vec::<f32>()?, [0.0; 3]);
    Ok(())
}
