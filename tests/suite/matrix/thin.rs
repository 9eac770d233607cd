//! Products with at most eight rows or columns, as GPUs run them.

use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::internal::runtime::Executable;
use clprim::{DeviceInfo, DeviceKind};
use serde_json::json;

use crate::common::{DEVICES, check};

fn gpus() -> impl Iterator<Item = DeviceInfo> {
    let all = DeviceInfo::described_names().map(|name| DeviceInfo::described(name).unwrap());
    all.filter(|device| device.kind == DeviceKind::Gpu)
}

#[test]
fn every_gpu_reads_the_weights_once_in_wide_loads() {
    for device in gpus() {
        for (depth, columns) in [(768, 2304), (4096, 4096), (11_008, 4096), (512, 1000)] {
            for (rows, trans_b, dtype) in
                [(1, false, "f32"), (1, true, "f16"), (3, false, "bf16"), (8, true, "bf16"), (8, false, "f32")]
            {
                let b = if trans_b { [columns, depth] } else { [depth, columns] };
                let problem = json!({"op": "gemm", "a": [rows, depth], "b": b, "trans_b": trans_b, "dtype": dtype});
                let chosen = Planner::new(&device).plan(&ops::parse(&problem).unwrap()).unwrap().parameters;
                let context = format!("{problem} as {}: {chosen}", device.name);
                assert_eq!(chosen["algorithm"], "thin", "{context}");
                assert_eq!(chosen["width"], if dtype == "f32" { 4 } else { 8 }, "{context}");
                assert!(chosen["columns"].as_u64().unwrap() >= rows, "{context}");
            }
        }
    }
}

#[test]
fn the_groups_that_saved_profiles_hold_are_accepted() {
    for device in gpus() {
        let items = device.max_group_size.min(256);
        let along_depth =
            [(8, 1), (32, 1), (32, 2), (64, 1), (items, 2)].map(|(across, rows)| (true, items / across, across, rows));
        let along_rows = [8, 32, 64].map(|across| (false, across, items / across, 1));
        for (trans_b, row_items, depth_items, item_rows) in along_depth.into_iter().chain(along_rows) {
            for (trans_a, a) in [(false, [8, 1024]), (true, [1024, 8])] {
                let problem = json!({"op": "gemm", "a": a, "b": [1024, 1024], "trans_a": trans_a, "trans_b": trans_b});
                let parameters = json!({
                    "algorithm": "thin", "transposed": true, "width": 4, "row_items": row_items,
                    "depth_items": depth_items, "item_rows": item_rows, "columns": 4, "split": 2,
                });
                let planned = Planner::new(&device).plan_with(&ops::parse(&problem).unwrap(), &parameters);
                assert!(planned.is_ok(), "{parameters} as {}: {:?}", device.name, planned.err());
            }
        }
    }
}

#[test]
fn ragged_edges_and_a_small_factor_in_either_order_match_the_reference() {
    for problem in [
        json!({"op": "gemm", "a": [7, 520], "b": [70, 520], "trans_b": true, "dtype": "f16", "bias": true}),
        json!({"op": "gemm", "a": [90, 1204], "b": [1204, 3], "algorithm": "thin"}),
    ] {
        check(&DEVICES[1], &problem, 0);
    }
}

#[test]
fn parts_are_combined_into_results_that_lie_either_way() {
    let problem =
        ops::parse(&json!({"op": "gemm", "a": [20, 300], "b": [300, 37], "strides": {"y": [1, 20]}})).unwrap();
    let parameters = json!({
        "algorithm": "tiled", "transposed": false, "tile_rows": 16, "tile_columns": 16, "tile_depth": 8,
        "item_rows": 4, "item_columns": 4, "split": 3,
    });
    let executable = Executable::plan_with(&DEVICES[1], &problem, &parameters).unwrap();
    assert!(executable.recipe().launches[1].local_bytes > 0, "the sums are not turned in local memory");
    assert_eq!(Trial::new(&DEVICES[1], &problem, 1).unwrap().fault(&executable).unwrap(), None);
}
