//! Views against ndarray's.

use clprim::Tensor;
use clprim::ndarray::{ArrayD, Axis, Slice};

use crate::common::device;

fn counting(shape: &[usize]) -> (ArrayD<i32>, Tensor) {
    let array = ArrayD::from_shape_vec(shape, (0..shape.iter().product::<usize>() as i32).collect()).unwrap();
    let tensor = Tensor::from_array(device(), &array).unwrap();
    (array, tensor)
}

#[test]
fn random_chains_of_views_agree_with_ndarray() {
    let (mut reshaped, mut refused) = (0, 0);
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut array, mut tensor) = counting(&[4, 6, 1, 6]);
        for _ in 0..4 {
            let axis = random.usize(..array.ndim());
            let size = array.shape()[axis];
            match random.u8(..5) {
                0 => {
                    let start = random.usize(..=size / 2);
                    let range = start..random.usize(start..=size);
                    array.slice_axis_inplace(Axis(axis), range.clone().into());
                    tensor = tensor.slice(axis, range).unwrap();
                }
                1 => {
                    let step = random.usize(1..4);
                    array.slice_axis_inplace(Axis(axis), Slice::new(0, None, step as isize));
                    tensor = tensor.step_by(axis, step).unwrap();
                }
                2 => {
                    let mut axes: Vec<_> = (0..array.ndim()).collect();
                    random.shuffle(&mut axes);
                    tensor = tensor.permute(&axes).unwrap();
                    array = array.permuted_axes(axes);
                }
                3 => {
                    let shape = [&[2], array.shape()].concat();
                    tensor = tensor.broadcast_to(&shape).unwrap();
                    array = array.broadcast(shape).unwrap().to_owned();
                }
                _ => {
                    let count = array.len();
                    let first = random.choice((1..=6).filter(|size| count % size == 0).collect::<Vec<_>>()).unwrap();
                    let shape = [first, 1, count / first];
                    let Ok(view) = tensor.reshape(&shape) else {
                        refused += 1;
                        continue;
                    };
                    (tensor, reshaped) = (view, reshaped + 1);
                    array = ArrayD::from_shape_vec(&shape[..], array.iter().copied().collect()).unwrap();
                }
            }
            assert_eq!(tensor.to_array().ok(), Some(array.clone()), "seed {seed}: {tensor:?}");
        }
    }
    assert!(reshaped > 100 && refused > 20, "{reshaped} reshaped, {refused} refused");
}

#[test]
fn a_view_with_gaps_reshapes_wherever_no_copy_is_needed() {
    let gapped = counting(&[4, 6, 8]).1.slice(2, ..4).unwrap();
    assert_eq!(gapped.reshape(&[3, 8, 2, 2]).unwrap().spec().strides(), [64, 8, 2, 1]);
    assert!(gapped.reshape(&[4, 24]).unwrap_err().to_string().contains("without a copy"));
}

#[test]
fn a_slice_knows_whether_it_is_aligned() {
    let tensor = counting(&[16]).1;
    assert!(!tensor.slice(0, 1..).unwrap().spec().is_aligned());
    assert!(tensor.slice(0, 1..).unwrap().slice(0, 3..).unwrap().spec().is_aligned());
}

#[test]
fn bad_views_name_the_values_at_fault() {
    let tensor = counting(&[2, 3]).1;
    for (view, words) in [
        (tensor.slice(2, ..), "axis 2"),
        (tensor.slice(1, 1..=3), "1..4"),
        (tensor.slice(1, ..=usize::MAX), "out of range"),
        (tensor.step_by(0, 0), "step"),
        (tensor.permute(&[0, 0]), "[0, 0]"),
        (tensor.reshape(&[7]), "counts differ"),
        (tensor.reshape(&[usize::MAX, 2]), "too large"),
        (tensor.broadcast_to(&[2, 4]), "[2, 4]"),
    ] {
        let message = view.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
