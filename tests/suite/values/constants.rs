//! Constants and scalars that f32 or i32 cannot hold.

use clprim::*;

use super::list;
use crate::common::device;

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_integers_meet_constants_beyond_their_range() -> Result<()> {
    let (x, past) = (list(device(), &[-1, i32::MIN, 3]), 2f64.powi(32));
    assert_eq!(Unary::pow(past).apply(&x)?.to_vec::<i32>()?, [1, 0, 1]);
    assert_eq!(Unary::threshold(-1e12, 9.0).apply(&x)?.to_vec::<i32>()?, [-1, i32::MIN, 3]);
    assert_eq!(Binary::weighted_sum(past + 1.0, 0.0).apply(&x, &x)?.to_vec::<i32>()?, [-1, i32::MIN, 3]);

    // Mesa 22 has got the sign of a widened i32 wrong.
    let (wide, narrow) = (list(device(), &[2i64, -1, 1, 3]), list(device(), &[-1, -3, -2, 2]));
    assert_eq!(Binary::pow().apply(&wide, &narrow)?.to_vec::<i64>()?, [0, -1, 1, 9]);
    assert_eq!(Binary::prelu().apply(&narrow, &wide)?.to_vec::<i64>()?, [-2, 3, -2, 2]);
    Ok(())
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_f64_keeps_infinite_and_huge_constants() -> Result<()> {
    if !device().info().has_f64 {
        return Ok(());
    }
    let (x, infinity) = (list(device(), &[f64::INFINITY, -2.0]), f64::INFINITY);
    assert_eq!(Unary::clamp(0.0, infinity).apply(&x)?.to_vec::<f64>()?, [infinity, 0.0]);
    assert_eq!(Unary::threshold(0.0, -infinity).apply(&x)?.to_vec::<f64>()?, [infinity, -infinity]);
    let (narrow, y) = (list(device(), &[1f32, 2.0]), list(device(), &[0f64; 2]));
    Binary::weighted_sum(1.0, 0.0).run(BinaryArgs::new(&narrow, &narrow, &y).alpha(1e290))?;
    assert_eq!(y.to_vec::<f64>()?, [1e290, 2e290]);

    let (value, mask) = (list(device(), &[0.1f64]), list(device(), &[true, false]));
    MaskedFill::new(0.0).run(MaskedFillArgs::new(&x, &mask, &y).scalar_from("value", &value))?;
    assert_eq!(y.to_vec::<f64>()?, [0.1, -2.0]);
    let last = x.slice(0, 1..)?;
    Pad::new(&[[0, 1]]).run(PadArgs::new(&last, &y).scalar_from("value", &list(device(), &[2.5f32])))?;
    assert_eq!(y.to_vec::<f64>()?, [-2.0, 2.5]);
    assert_eq!(Pad::new(&[[0, 1]]).value(0.1).apply(&last)?.to_vec::<f64>()?, [-2.0, 0.1]);
    Ok(())
}
