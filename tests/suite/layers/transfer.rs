//! Copies, conversions and fills.

use clprim::num_complex::Complex;
use clprim::{DType, Tensor};

use super::{floats, tensor};
use crate::common::{DEVICES, device};

#[test]
fn a_transposing_copy_keeps_every_bit() {
    let value = |n: usize| i64::MAX - n as i64;
    for device in &DEVICES[..2] {
        let x = tensor(device, &[2, 37, 45], (0..2 * 37 * 45).map(value));
        let expected = (0..2 * 45 * 37).map(|n| value(n / (45 * 37) * (45 * 37) + n % 37 * 45 + n / 37 % 45));
        let y = x.permute(&[0, 2, 1]).unwrap().contiguous().unwrap();
        assert_eq!(y.to_vec::<i64>().unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_gpu_transposes_16_bit_numbers_in_pairs() {
    let value = |n: usize| clprim::half::f16::from_bits(n as u16);
    let x = tensor(&DEVICES[1], &[2, 70, 66], (0..2 * 70 * 66).map(value));
    let expected = (0..2 * 66 * 70).map(|n| value(n / (66 * 70) * (66 * 70) + n % 70 * 66 + n / 70 % 66));
    let y = x.permute(&[0, 2, 1]).unwrap().contiguous().unwrap();
    assert_eq!(y.to_vec::<clprim::half::f16>().unwrap(), expected.collect::<Vec<_>>());
}

#[test]
fn a_conversion_to_integers_truncates_and_saturates() {
    let x = tensor(device(), &[5], [-1.9f32, 2.9, 3e10, -3e10, 0.0]);
    assert_eq!(x.to_dtype(DType::I32).unwrap().to_vec::<i32>().unwrap(), [-1, 2, i32::MAX, i32::MIN, 0]);
}

#[test]
fn complex_numbers_are_filled_and_made_from_reals_but_never_cut() {
    let z = Tensor::full(device(), &[2], Complex::new(0.1f64, -0.3)).unwrap();
    assert_eq!(z.to_vec::<Complex<f64>>().unwrap(), [Complex::new(0.1, -0.3); 2]);
    z.copy_from(&tensor(device(), &[2], [0.7f64, 0.9])).unwrap();
    assert_eq!(z.to_vec::<Complex<f64>>().unwrap(), [Complex::new(0.7, 0.0), Complex::new(0.9, 0.0)]);
    assert!(z.to_dtype(DType::F32).unwrap_err().to_string().contains("imaginary"));
}

#[test]
fn a_fill_stays_within_its_view() {
    let x = tensor(device(), &[2, 3], [1.0f32; 6]);
    x.slice(1, 1..2).unwrap().fill(7.0f32).unwrap();
    assert!(x.fill(7i32).unwrap_err().to_string().contains("i32"));
    assert_eq!(floats(&x), [1.0, 7.0, 1.0, 1.0, 7.0, 1.0]);
}
