//! No problem or profile makes a plan take unbounded private memory, arguments or host memory.

use clprim::DeviceInfo;
use clprim::internal::check::random_problem;
use clprim::internal::ops;
use clprim::internal::plan::Planner;
use serde_json::{Value, json};

/// As PoCL is on a large processor, where a work-group's private memory lies on one thread's stack.
fn roomy_cpu() -> DeviceInfo {
    let mut device = DeviceInfo::described("avx2-cpu").unwrap();
    (device.max_group_size, device.local_bytes) = (4096, 2 << 20);
    device
}

#[test]
fn parameters_that_would_overflow_a_stack_are_refused() {
    let split = json!({"group_size": 1024, "width": 16, "batch": 8, "groups_per_unit": 1});
    let cases: [(Value, Value); 3] = [
        (
            json!({"op": "gemm", "a": [40, 70], "b": [70, 8]}),
            json!({"algorithm": "thin", "transposed": false, "width": 16, "row_items": 1, "depth_items": 1000,
                "item_rows": 16, "columns": 8, "split": 1}),
        ),
        (
            json!({"op": "conv", "x": [1, 16, 64, 64], "w": [16, 16, 3, 3]}),
            json!({"algorithm": "direct", "width": 16, "group_size": 4096, "item_channels": 16, "item_rows": 1,
                "item_columns": 4, "pack_filter": false, "split": 1}),
        ),
        (json!({"op": "layer_norm", "x": [4, 1 << 20], "pass": "backward"}), split),
    ];
    for (problem, parameters) in cases {
        let outcome = Planner::new(&roomy_cpu()).plan_with(&ops::parse(&problem).unwrap(), &parameters);
        let error = outcome.map(|plan| plan.parameters).unwrap_err().to_string();
        assert!(error.contains("private memory"), "{problem}: {error}");
    }
}

#[test]
fn default_plans_with_wide_indices_fit_the_least_room_for_arguments() {
    let device = DeviceInfo::described("amd-gfx1030").unwrap();
    let mut roomy = device.clone();
    roomy.max_argument_bytes = usize::MAX;
    let grouped = ["forward", "backward"].map(|pass| {
        let problem = json!({"op": "conv", "x": [2, 64, 9, 10, 11], "w": [96, 32, 3, 3, 3], "groups": 2, "stride": 2,
            "padding": 1, "bias": true, "residual": true, "algorithm": "implicit_gemm", "pass": pass});
        ops::parse(&problem).unwrap()
    });
    let random = ops::entries().flat_map(|entry| (0..10).map(move |seed| (entry, seed)));
    for problem in random.map(|(entry, seed)| random_problem(entry, &device, seed).unwrap()).chain(grouped) {
        let plan = Planner { wide_indices: true, ..Planner::new(&roomy) }.plan(&problem).unwrap();
        let most = plan.all_launches().map(|launch| launch.argument_bytes()).max().unwrap_or(0);
        assert!(most <= device.max_argument_bytes, "{problem}: {most} bytes");
    }
}

#[test]
fn arguments_over_the_devices_limit_are_refused_when_planning() {
    let mut device = DeviceInfo::described("small-gpu").unwrap();
    device.max_argument_bytes = 32;
    let problem = ops::parse(&json!({"op": "gemm", "a": [8, 8], "b": [8, 8]})).unwrap();
    let error = Planner::new(&device).plan(&problem).unwrap_err().to_string();
    assert!(error.contains("arguments take") && error.contains("allows 32"), "{error}");
}

#[cfg(all(feature = "cli", target_os = "linux"))]
#[test]
fn a_huge_table_takes_about_its_own_size_or_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    // With no driver, all of the address space is the planner's.
    let plan_within = |problem: Value, mebibytes: usize| {
        std::fs::write(folder.path().join("problem.json"), problem.to_string()).unwrap();
        let line =
            format!("ulimit -v {}; exec \"$0\" kernels problem.json --as nvidia-sm90 --output .", mebibytes << 10);
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &line, env!("CARGO_BIN_EXE_clprim")]).current_dir(&folder);
        let output = command.env("OCL_ICD_VENDORS", folder.path()).env("CLPRIM_PROFILE", "none").output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    let resize = |size: usize| json!({"op": "interpolate", "x": [1, 1, 2], "size": size});
    for problem in [resize(1 << 26), json!({"op": "fft", "x": [67_108_859]})] {
        let (status, error) = plan_within(problem, 400);
        assert!(status == Some(2) && error.contains("too large"), "{status:?}: {error}");
    }
    // The program takes under 64 MiB, and this table 16.
    assert_eq!(plan_within(resize(1 << 21), 96), (Some(0), String::new()));
}
