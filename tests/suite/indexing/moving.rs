//! Operations that only move elements keep every bit, in every dtype.

use clprim::*;
use serde_json::json;

use crate::common::{DEVICES, check, device};

/// An odd number that no float holds.
const HUGE: i64 = (1 << 62) + 1;

#[test]
fn wide_integers_are_exact() -> Result<()> {
    let ids = Arange::integers(HUGE, -2).apply(device(), DType::I64, 2)?;
    let joined = Concatenate::new().apply(&[&Tensor::from_slice(device(), &[1], &[7i32])?, &ids])?;
    assert_eq!(joined.to_vec::<i64>()?, [7, HUGE, HUGE - 2]);
    assert_eq!(Pad::signed(&[[-1, 1]]).integer_value(-HUGE).apply(&ids)?.to_vec::<i64>()?, [HUGE - 2, -HUGE]);
    Ok(())
}

#[test]
fn gather_takes_indices_that_are_smaller_than_x() -> Result<()> {
    let x = Tensor::from_slice(device(), &[2, 2], &[1u8, 2, 3, 4])?;
    assert_eq!(Gather::new().apply(&x, &Tensor::from_slice(device(), &[1, 1], &[0i32])?)?.to_vec::<u8>()?, [1]);
    Ok(())
}

#[test]
fn a_16_bit_table_gives_f32() {
    let problem = json!({"op": "embedding", "w": [9, 64], "indices": [5], "dtype": "f16", "dtypes": {"y": "f32"}});
    check(&DEVICES[1], &problem, 0);
}

#[test]
fn nonzero_counts_nan_but_not_minus_zero_across_groups() -> Result<()> {
    let mut values = vec![-0.0f32; 3 * 5001];
    (values[2], values[5001], values[15_002]) = (f32::NAN, f32::MIN_POSITIVE / 2.0, -1.0);
    for device in &DEVICES[..2] {
        let found = Nonzero::new().exact(&Tensor::from_slice(device, &[3, 5001], &values)?)?;
        assert_eq!((found.shape(), found.to_vec::<i64>()?), (&[3, 2][..], vec![0, 2, 1, 0, 2, 5000]));
    }
    Ok(())
}
