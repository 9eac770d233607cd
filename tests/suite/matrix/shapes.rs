//! Products whose rows change: few kernels, compiled ahead, and one packing of the weights.

use std::collections::BTreeSet;

use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe};
use clprim::*;
use serde_json::{Value, json};

use crate::common::{DEVICES, device};

/// Both sides of each power of two, and some between.
const ROWS: [usize; 18] = [2, 3, 4, 5, 8, 9, 13, 17, 24, 32, 33, 49, 65, 97, 128, 129, 193, 256];

fn plan(device: &DeviceInfo, problem: &Value) -> Recipe {
    Planner::new(device).plan(&ops::parse(problem).unwrap()).unwrap()
}

#[test]
fn prompts_of_any_length_share_a_few_kernels() {
    for (name, dtype, most) in [("avx2-cpu", "f32", 5), ("nvidia-sm80", "f32", 7), ("nvidia-sm80", "f16", 5)] {
        let device = DeviceInfo::described(name).unwrap();
        for [columns, depth] in [[3072, 576], [576, 1536]] {
            let layer = |rows| json!({"op": "gemm", "a": [rows, depth], "b": [columns, depth], "trans_b": true, "dtype": dtype});
            let launches = ROWS.iter().flat_map(|rows| plan(&device, &layer(rows)).launches);
            let kernels: BTreeSet<_> = launches.map(|launch| launch.source).collect();
            assert!(kernels.len() <= most, "{name} in {dtype} takes {} kernels for {columns} columns", kernels.len());
        }
    }
}

#[test]
fn weights_are_packed_alike_for_any_rows() {
    for (name, dtype, trans_b) in
        [("avx2-cpu", "f32", true), ("avx2-cpu", "f32", false), ("avx2-cpu", "f16", true), ("nvidia-sm80", "f16", true)]
    {
        let device = DeviceInfo::described(name).unwrap();
        let packing = |a: &[usize]| {
            let problem =
                json!({"op": "gemm", "a": a, "b": [200, 200], "trans_b": trans_b, "dtype": dtype, "packed": true});
            format!("{:?}", plan(&device, &problem).packing)
        };
        let first = packing(&[1, 200]);
        for a in [&[7, 200][..], &[40, 200], &[3, 50, 200], &[1000, 200]] {
            assert!(packing(a) == first, "{name}, {dtype}, {a:?}");
        }
    }
}

#[test]
fn packed_weights_serve_other_rows_but_no_other_form() {
    let full = |device, shape: &[usize], value: f32| Tensor::full(device, shape, value).unwrap();
    let (gemm, w) = (Gemm::new().packed(true), full(device(), &[160, 160], 2.0));
    let plan = gemm.plan(device(), w.spec(), w.spec()).unwrap();
    let packed = plan.pack(&w).unwrap();
    let (a, y) = (full(device(), &[1, 160], 1.0), full(device(), &[1, 160], 0.0));
    gemm.run(GemmArgs::packed(&a, &packed, &y)).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [320.0; 160]);

    let elsewhere = gemm.plan(&DEVICES[1], w.spec(), w.spec()).unwrap();
    let unpacked = Gemm::new().plan(device(), w.spec(), w.spec()).unwrap();
    let narrower = gemm.plan(device(), w.spec(), &TensorSpec::new(DType::F32, &[160, 156]).unwrap()).unwrap();
    assert_eq!([&plan, &elsewhere, &unpacked, &narrower].map(|plan| plan.takes(&packed)), [true, false, false, false]);
}

#[test]
fn a_range_that_was_compiled_ahead_compiles_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let device = DeviceOptions::from_env().without_profile().cache_dir(cache.path()).open().unwrap();
    let compiled = || files_under(cache.path());
    let full =
        |shape: &[usize], value: f32| Tensor::from_slice(&device, shape, &vec![value; shape.iter().product()]).unwrap();
    let (gemm, w, y) = (Gemm::new().trans_b(true), full(&[64, 64], 1.0), full(&[1, 64], 7.0));
    gemm.compile_for_rows(GemmArgs::new(&full(&[1, 64], 1.0), &w, &y), 1..=4).unwrap();
    let ahead = compiled();
    assert!(ahead > 1 && y.to_vec::<f32>().unwrap() == [7.0; 64]);
    for rows in 1..=4 {
        assert_eq!(gemm.apply(&full(&[rows, 64], 1.0), &w).unwrap().to_vec::<f32>().unwrap(), vec![64.0; rows * 64]);
    }
    assert_eq!(compiled(), ahead);
    let refusal = gemm.compile_for_rows(GemmArgs::new(&y, &w, &y), 0..=usize::MAX).unwrap_err();
    assert!(refusal.to_string().contains("over 16384"), "{refusal}");
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_views_and_attention_are_compiled_ahead_too() -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let device = DeviceOptions::from_env().without_profile().cache_dir(cache.path()).open()?;
    let ones = |shape: &[usize]| Tensor::from_slice(&device, shape, &vec![1f32; shape.iter().product()]);
    let w = ones(&[8, 8])?;
    // Two sequences, each with its two heads interleaved.
    let operands = |rows| -> Result<_> {
        let heads = || ones(&[2, rows, 2, 8])?.permute(&[0, 2, 1, 3]);
        Ok((heads()?, heads()?, ones(&[rows, rows])?))
    };
    let (x, y, mask) = operands(3)?;
    Gemm::new().compile_for_rows(GemmArgs::new(&x, &w, &y), 2..=12)?;
    Attention::new().compile_for_rows(AttentionArgs::new(&x, &x, &x, &y).mask(&mask), 2..=12)?;
    let ahead = files_under(cache.path());
    for rows in 2..=12 {
        let (x, y, mask) = operands(rows)?;
        Gemm::new().run(GemmArgs::new(&x, &w, &y))?;
        Attention::new().run(AttentionArgs::new(&x, &x, &x, &y).mask(&mask))?;
    }
    device.synchronize().map(|()| assert_eq!(files_under(cache.path()), ahead))
}

/// The files under a folder.
fn files_under(folder: &std::path::Path) -> usize {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { files_under(&path) } else { 1 }).sum()
}
