//! Windows, other dtypes for the same bytes, and files.

use clprim::num_complex::Complex32;
use clprim::*;

use super::list;
use crate::common::device;

fn refusal(view: Result<Tensor>) -> String {
    view.unwrap_err().to_string()
}

#[test]
fn windows_can_be_written_only_if_they_do_not_overlap() -> Result<()> {
    let x = list(device(), &[1, 2, 3, 4, 5, 6, 7, 8]).reshape(&[4, 2])?;
    let windows = x.unfold(0, 3, 1)?;
    assert_eq!((windows.shape(), windows.to_vec::<i32>()?), (&[2, 2, 3][..], vec![1, 3, 5, 2, 4, 6, 3, 5, 7, 4, 6, 8]));
    assert!(windows.fill(0).unwrap_err().to_string().contains("overlaps itself"));
    assert!(windows.write(&[0; 12]).is_err());
    x.unfold(0, 1, 3)?.fill(0)?;
    assert_eq!(x.to_vec::<i32>()?, [0, 0, 3, 4, 5, 6, 0, 0]);

    assert_eq!(x.unfold(0, 2, usize::MAX)?.shape(), [1, 2, 2]);
    assert!(refusal(x.unfold(0, 5, 1)).contains("does not fit"));
    assert!(refusal(x.unfold(0, 2, 0)).contains("at least 1"));
    assert!(refusal(x.unfold(2, 1, 1)).contains("out of range"));
    assert!(refusal(x.as_strided(x.spec(), usize::MAX)).contains("does not fit"));
    Ok(())
}

#[test]
fn another_dtype_needs_whole_aligned_elements() -> Result<()> {
    let bytes = list(device(), &Vec::from_iter(0..24u8)).reshape(&[2, 12])?;
    assert_eq!(bytes.slice(1, 4..8)?.view_dtype(DType::I32)?.to_vec::<i32>()?, [0x0706_0504, 0x1312_1110]);
    assert_eq!(bytes.view_dtype(DType::F32)?.view_dtype(DType::I8)?.shape(), [2, 12]);
    assert!(refusal(bytes.slice(1, ..8)?.view_dtype(DType::I64)).contains("multiples of 8 bytes"));
    assert!(refusal(bytes.slice(1, 1..5)?.view_dtype(DType::I32)).contains("cannot start at byte 1"));
    assert!(refusal(bytes.permute(&[1, 0])?.view_dtype(DType::F16)).contains("not contiguous"));
    assert!(refusal(bytes.view_as_complex()).contains("last axis of 2"));
    assert!(refusal(bytes.view_as_real()).contains("complex tensor"));
    Ok(())
}

#[test]
fn complex_arithmetic_writes_through_a_view_of_pairs() -> Result<()> {
    let reals = list(device(), &[1.0f32, 2.0, 9.0, 9.0, 3.0, -4.0]).reshape(&[3, 2])?;
    let z = reals.step_by(0, 2)?.view_as_complex()?;
    ComplexBinary::add().run(ComplexBinaryArgs::new(&z, &list(device(), &[Complex32::new(1.0, 1.0)]), &z))?;
    ComplexUnary::scale(0.0, 2.0).run(ComplexUnaryArgs::new(&z, &z))?;
    assert_eq!(reals.to_vec::<f32>()?, [-6.0, 4.0, 9.0, 9.0, 6.0, 8.0]);
    Ok(())
}

#[test]
fn a_file_loads_around_a_dtype_that_is_unknown() -> Result<()> {
    let header = r#"{"q":{"dtype":"I8","shape":[2],"data_offsets":[0,2]},"odd":{"dtype":"U16","shape":[1],"data_offsets":[2,4]}}"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0x80, 5, 0, 0]].concat())
        .unwrap();
    assert!(load_safetensors(device(), &file).unwrap_err().to_string().contains("odd is U16"));

    let known = || Safetensors::new().filter(|name| name != "odd");
    assert_eq!(known().cast_floats(DType::F16).load(device(), &file)?["q"].to_vec::<i8>()?, [-128, 5]);
    assert_eq!(known().cast(DType::F32).load(device(), &file)?["q"].to_vec::<f32>()?, [-128.0, 5.0]);
    Ok(())
}
