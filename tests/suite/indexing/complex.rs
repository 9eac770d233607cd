//! Operations that only move elements take complex tensors too.

use clprim::num_complex::Complex32;
use clprim::*;

use crate::common::{DEVICES, device};

/// The numbers n − ni.
fn numbers(values: &[i8]) -> Vec<Complex32> {
    values.iter().map(|&n| Complex32::new(n.into(), (-n).into())).collect()
}

#[test]
fn both_parts_are_moved_and_a_fill_is_real() -> Result<()> {
    let (z, pad) = (Tensor::from_slice(device(), &[2], &numbers(&[1, 2]))?, Pad::new(&[[1, 0]]).value(7.0));
    let wanted = [&[Complex32::new(7.0, 0.0)], &numbers(&[1, 2])[..]].concat();
    assert_eq!(pad.apply(&z)?.to_vec::<Complex32>()?, wanted);

    let plan = pad.plan(device(), z.spec())?;
    assert_eq!(*plan.spec("y")?, TensorSpec::new(DType::ComplexF32, &[3])?);
    let y = Tensor::empty(device(), &pad.output_spec(z.spec())?)?;
    plan.run(PadArgs::new(&z, &y))?;
    assert_eq!(y.to_vec::<Complex32>()?, wanted);

    let (real, indices) =
        (Tensor::from_slice(device(), &[2], &[0f32; 2])?, Tensor::from_slice(device(), &[2], &[0; 2])?);
    assert!(Concatenate::new().apply(&[&z, &real]).unwrap_err().to_string().contains("x1 must be complex"));
    assert!(Scatter::new().combine(Combine::Max).apply(&z, &indices, &z).is_err());
    Ok(())
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_every_such_operation_takes_them() -> Result<()> {
    for device in &DEVICES[..2] {
        let z = Tensor::from_slice(device, &[2, 2], &numbers(&[1, 2, 3, 4]))?;
        let (turned, none) = (z.permute(&[1, 0])?, Tensor::from_slice(device, &[0, 2], &numbers(&[]))?);
        let indices = Tensor::from_slice(device, &[2, 2], &[1, 1, 0, 1])?;
        let rows = indices.slice(0, ..1)?.reshape(&[2])?;
        let mask = Tensor::from_slice(device, &[2], &[true, false])?;
        let dw = Tensor::zeros(device, z.spec())?;
        Embedding::new().backward().run(EmbeddingBackwardArgs::new(&rows, &z, &dw))?;
        for (result, wanted) in [
            (Concatenate::new().apply(&[&z, &none, &turned])?, &[1, 2, 3, 4, 1, 3, 2, 4][..]),
            (Flip::new(&[1]).apply(&turned)?, &[3, 1, 4, 2]),
            (Flip::new(&[1]).apply(&none)?, &[]),
            (Roll::new(&[0], &[1]).apply(&z)?, &[3, 4, 1, 2]),
            (Triangle::lower().apply(&z)?, &[1, 0, 3, 4]),
            (MaskedFill::new(0.0).apply(&z, &mask)?, &[0, 2, 0, 4]),
            (Select::new().apply(&mask, &z, &turned)?, &[1, 3, 3, 4]),
            (Gather::new().apply(&z, &indices)?, &[2, 2, 3, 4]),
            (IndexSelect::new().apply(&z, &rows)?, &[3, 4, 3, 4]),
            (Embedding::new().apply(&z, &rows)?, &[3, 4, 3, 4]),
            (Scatter::new().combine(Combine::Add).apply(&z, &indices, &z)?, &[1, 5, 6, 8]),
            (IndexPut::new().apply(&z, &rows, &turned)?, &[1, 2, 2, 4]),
            (dw, &[0, 0, 4, 6]),
        ] {
            assert_eq!(result.to_vec::<Complex32>()?, numbers(wanted));
        }
    }
    Ok(())
}
