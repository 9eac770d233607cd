//! Writing by index.

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::*;
use serde_json::json;

use crate::common::{DEVICES, check};

#[test]
fn the_last_of_many_writes_to_one_place_stays() {
    let problem =
        json!({"op": "index_put", "x": [2, 5, 8], "indices": [100, 2], "coordinates": true, "in_place": true});
    DEVICES[..2].iter().for_each(|device| check(device, &problem, 0));
}

#[test]
fn a_write_in_place_costs_the_same_in_any_table() {
    for (device, picks) in [("nvidia-sm80", 1), ("nvidia-sm80", 512), ("avx2-cpu", 1), ("avx2-cpu", 512)] {
        let work = |capacity: usize| {
            let problem =
                json!({"op": "index_put", "x": [1, 8, capacity, 64], "indices": [picks], "axis": 2, "in_place": true});
            let plan =
                Planner::new(&DeviceInfo::described(device).unwrap()).plan(&ops::parse(&problem).unwrap()).unwrap();
            (plan.scratch_bytes, Vec::from_iter(plan.launches.iter().map(|launch| launch.groups.len())))
        };
        assert_eq!(work(1024), work(1 << 20), "{picks} picks as {device}");
    }
}

#[test]
fn each_coordinate_is_checked_by_itself() -> Result<()> {
    // A fault goes to the device's next wait, so this test has a device to itself.
    let device = DeviceOptions::from_env().without_profile().open()?;
    let table = Tensor::from_slice(&device, &[2, 3], &[0i32; 6])?;
    let source = Tensor::from_slice(&device, &[2], &[8i32, 9])?;
    // The first two would be within the table if it were flat.
    for bad in [3, -4, i64::MIN] {
        let indices = Tensor::from_slice(&device, &[2, 2], &[i64::from(bad < 0), bad, -1, -1])?;
        let put = IndexPut::new().coordinates(true).negative_indices(true);
        put.run(ScatterArgs::in_place(&table, &indices, &source))?;
        assert!(matches!(device.synchronize(), Err(Error::Fault(message)) if message.contains(&bad.to_string())));
        assert_eq!(table.to_vec::<i32>()?, [0, 0, 0, 0, 0, 9]);
    }
    Ok(())
}
