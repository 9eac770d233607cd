//! The gradient of a lookup with many picks.

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::{DeviceInfo, Embedding, EmbeddingBackwardArgs, Error, Tensor};
use serde_json::json;

use crate::common::{DEVICES, check};

#[test]
fn each_line_of_a_gather_is_sorted_apart() {
    let gather =
        |picks: usize| json!({"op": "gather", "x": [2, 3, 2], "indices": [2, picks, 2], "axis": 1, "pass": "backward"});
    check(&DEVICES[1], &gather(4500), 0);
    check(&DEVICES[0], &gather(270_000), 0);
}

#[test]
fn the_error_of_a_row_hardly_grows_with_its_picks() {
    // Added one by one in f32, these tenths would be off by 1e-2 and 2e-4.
    for (device, picks) in [(&DEVICES[0], 1 << 20), (&DEVICES[1], 20_000)] {
        let indices = Tensor::from_slice(device, &[picks], &vec![1i64; picks]).unwrap();
        let dy = Tensor::from_slice(device, &[picks, 1], &vec![0.1f32; picks]).unwrap();
        let dw = Tensor::from_slice(device, &[3, 1], &[f32::NAN; 3]).unwrap();
        Embedding::new().backward().run(EmbeddingBackwardArgs::new(&indices, &dy, &dw)).unwrap();
        let (sums, exact) = (dw.to_vec::<f32>().unwrap(), f64::from(0.1f32) * picks as f64);
        assert_eq!([sums[0], sums[2]], [0.0; 2]);
        assert!((f64::from(sums[1]) / exact - 1.0).abs() < 2e-6, "{} is not {exact}", sums[1]);
    }
}

#[test]
fn a_sorted_index_out_of_range_is_reported_and_not_followed() {
    // A fault goes to the device's next wait, so this test has devices to itself.
    let options = || clprim::DeviceOptions::from_env().without_profile();
    for (options, picks) in [(options(), 270_000), (options().plan_as("nvidia-sm80"), 300)] {
        let device = options.open().unwrap();
        let mut picked = vec![1i64; picks];
        picked[7] = (1 << 32) + 1;
        let indices = Tensor::from_slice(&device, &[picks], &picked).unwrap();
        let dy = Tensor::from_slice(&device, &[picks, 1], &vec![1f32; picks]).unwrap();
        let dw = Tensor::from_slice(&device, &[2, 1], &[f32::NAN; 2]).unwrap();
        Embedding::new().backward().run(EmbeddingBackwardArgs::new(&indices, &dy, &dw)).unwrap();
        assert!(matches!(device.synchronize(), Err(Error::Fault(message)) if message.contains("4294967297")));
        assert_eq!(dw.to_vec::<f32>().unwrap(), [0.0, picks as f32 - 1.0]);
    }
}

#[test]
fn the_work_follows_the_indices_and_fills_the_chip() {
    let device = DeviceInfo::described("nvidia-sm80").unwrap();
    let plan = |rows: usize, limit: Option<usize>| {
        let problem = json!({"op": "embedding", "w": [rows, 768], "indices": [32_768], "pass": "backward", "scratch_limit": limit});
        Planner::new(&device).plan(&ops::parse(&problem).unwrap()).unwrap()
    };
    // The first launch clears the table.
    let groups =
        |rows| Vec::from_iter(plan(rows, None).launches[1..].iter().map(|launch| (launch.entry, launch.groups.len())));
    assert_eq!(groups(2), groups(500_000));
    let first_blocks = groups(2).into_iter().find(|(entry, _)| *entry == "sum_blocks_of_picks").unwrap();
    assert!(first_blocks.1 >= 2 * device.cores(), "{first_blocks:?}");
    assert_eq!(plan(2, Some(0)).scratch_bytes, 0);
}

#[test]
fn the_padding_row_gets_no_gradient() -> clprim::Result<()> {
    let device = &DEVICES[0];
    let indices = Tensor::from_slice(device, &[4], &[0i64, 1, 1, 2])?;
    let (dy, dw) = (Tensor::from_slice(device, &[4, 1], &[1f32; 4])?, Tensor::from_slice(device, &[5, 1], &[9f32; 5])?);
    Embedding::new().padding_idx(0).backward().run(EmbeddingBackwardArgs::new(&indices, &dy, &dw))?;
    assert_eq!(dw.to_vec::<f32>()?, [0.0, 2.0, 1.0, 0.0, 0.0]);
    let sorted = json!({"op": "embedding", "w": [3, 1], "indices": [300], "padding_idx": -2, "pass": "backward"});
    check(&DEVICES[1], &sorted, 0);
    Ok(())
}
