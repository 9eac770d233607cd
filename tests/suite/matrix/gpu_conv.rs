//! Winograd's and the direct kernels, as GPUs run them.

use clprim::DeviceInfo;
use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe};
use clprim::internal::runtime::Executable;
use serde_json::{Value, json};

use crate::common::{DEVICES, check};

fn plan(device: &DeviceInfo, problem: &Value) -> Recipe {
    Planner::new(device).plan(&ops::parse(problem).unwrap()).unwrap()
}

fn described(name: &str) -> DeviceInfo {
    DeviceInfo::described(name).unwrap()
}

#[test]
fn winograds_slices_fit_the_cache() {
    let problem =
        json!({"op": "conv", "x": [64, 64, 56, 56], "w": [64, 64, 3, 3], "padding": 1, "algorithm": "winograd_4x4"});
    for device in ["nvidia-sm80", "amd-gfx900", "amd-gfx1030", "intel-arc", "apple-m1"].map(described) {
        let scratch = plan(&device, &problem).scratch_bytes as u64;
        assert!((device.cache_bytes / 4..device.cache_bytes).contains(&scratch), "{scratch} bytes as {}", device.name);
    }
}

#[test]
fn winograd_is_not_the_default_where_a_matrix_unit_takes_the_dtype() {
    let algorithm = |name, dtype| {
        let problem =
            json!({"op": "conv", "x": [32, 256, 28, 28], "w": [256, 256, 3, 3], "padding": 1, "dtype": dtype});
        plan(&described(name), &problem).algorithm
    };
    for name in ["nvidia-sm90", "amd-gfx1100", "amd-gfx942", "intel-arc"] {
        assert_eq!([algorithm(name, "f16"), algorithm(name, "bf16")], ["implicit_gemm"; 2], "{name}");
    }
    assert_eq!([algorithm("nvidia-sm90", "f32"), algorithm("amd-gfx1030", "f16")], ["winograd_4x4"; 2]);
}

#[test]
fn winograd_takes_rows_of_tiles_that_straddle_work_groups() {
    let (x, w) = ([3, 4, 9, 22], [5, 4, 3, 3]);
    let problem = json!({"op": "conv", "x": x, "w": w, "padding": [[0, 2], [2, 1]], "algorithm": "winograd_4x4"});
    check(&DEVICES[1], &problem, 0);
}

#[test]
fn a_depthwise_gradient_of_stride_2_is_one_launch() {
    let problem = |x: [usize; 4], layout| {
        let (w, groups) = ([x[1], 1, 3, 3], x[1]);
        json!({
            "op": "conv", "x": x, "w": w, "groups": groups, "stride": 2, "padding": 1, "layout": layout,
            "pass": "backward", "gradients": ["x"], "algorithm": "direct",
        })
    };
    for layout in ["channels_first", "channels_last"] {
        for name in ["nvidia-sm80", "amd-gfx1100", "intel-arc"] {
            assert_eq!(plan(&described(name), &problem([8, 96, 56, 56], layout)).launches.len(), 1, "{layout}, {name}");
        }
        check(&DEVICES[1], &problem([2, 16, 9, 12], layout), 0);
    }
}

#[test]
fn short_rows_and_small_groups_match_the_reference() {
    let stacked =
        ops::parse(&json!({"op": "conv", "x": [6, 3, 7, 7], "w": [3, 1, 3, 3], "groups": 3, "padding": 1})).unwrap();
    let parameters = json!({
        "algorithm": "direct", "width": 1, "group_size": 64, "item_channels": 1, "item_rows": 4, "item_columns": 1,
        "pack_filter": false, "split": 1,
    });
    let executable = Executable::plan_with(&DEVICES[1], &stacked, &parameters).unwrap();
    assert!(executable.recipe().launches[0].source.contains("#define STACKS_IMAGES 1"));
    assert_eq!(Trial::new(&DEVICES[1], &stacked, 1).unwrap().fault(&executable).unwrap(), None);

    let grouped = json!({
        "op": "conv", "x": [1, 16, 6, 7], "w": [16, 4, 3, 3], "groups": 4, "padding": 1, "layout": "channels_last",
        "pass": "backward", "algorithm": "direct",
    });
    check(&DEVICES[1], &grouped, 0);
}

#[test]
fn the_joined_phases_of_a_stride_match_the_reference() {
    let gradient = |x: [usize; 4], w: [usize; 4], padding: usize| {
        json!({
            "op": "conv", "x": x, "w": w, "stride": 2, "padding": padding, "pass": "backward", "gradients": ["x"],
            "algorithm": "implicit_gemm",
        })
    };
    check(&DEVICES[1], &gradient([2, 12, 10, 12], [20, 12, 3, 3], 1), 0);
    // Three of these phases have no tap at all.
    check(&DEVICES[1], &gradient([2, 5, 8, 6], [10, 5, 1, 1], 0), 0);
}

#[test]
fn teams_share_the_depth_of_a_small_batch_in_one_launch() {
    let layer = json!({"op": "conv", "x": [1, 1024, 14, 14], "w": [256, 1024, 1, 1], "layout": "channels_last"});
    let recipe = plan(&described("nvidia-sm80"), &layer);
    assert!(recipe.launches.len() == 1 && recipe.launches[0].groups.len() >= 100, "{}", recipe.parameters);

    // A depth of 144 takes only four teams of whole quads.
    let problem =
        ops::parse(&json!({"op": "conv", "x": [1, 16, 7, 7], "w": [40, 16, 3, 3], "padding": 1, "bias": true}))
            .unwrap();
    let core = json!({
        "algorithm": "tiled", "transposed": false, "tile_rows": 32, "tile_columns": 16, "tile_depth": 8,
        "item_rows": 4, "item_columns": 4, "split": 1, "teams": 8,
    });
    let executable =
        Executable::plan_with(&DEVICES[1], &problem, &json!({"algorithm": "implicit_gemm", "core": core})).unwrap();
    assert_eq!(executable.recipe().launches[0].group_size, 4 * 32);
    assert_eq!(Trial::new(&DEVICES[1], &problem, 1).unwrap().fault(&executable).unwrap(), None);
}
