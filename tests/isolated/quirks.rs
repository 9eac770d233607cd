//! What real GPUs' drivers do differently from those that run here, played by the shim.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use clprim::internal::ops;
use clprim::internal::plan::Launch;
use clprim::internal::runtime::Executable;
use clprim::{Device, Error, Gemm, GemmArgs, KernelSource};
use log::Level;
use opencl3::device::CL_DEVICE_VERSION;
use opencl3::error_codes::{CL_INVALID_COMMAND_QUEUE, CL_OUT_OF_RESOURCES};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use opencl3::platform::platform::CL_PLATFORM_VERSION;
use serde_json::json;

use crate::{driver, messages, options, twos};

/// How much `count` grows during `steps`.
fn growth<T>(count: &AtomicI64, steps: impl FnOnce() -> T) -> i64 {
    let before = count.load(SeqCst);
    steps();
    count.load(SeqCst) - before
}

fn build_a_kernel(device: &Device) {
    KernelSource::new("k", "KERNEL k(global int* y) { *y = 1; }").group(&[1]).build(device).unwrap();
}

#[test]
fn out_of_resources_is_a_lost_device_if_a_wait_fails_too() {
    let (driver, device) = (driver(), options().open().unwrap());
    let y = twos(&device, 8);
    driver.read_status.store(CL_OUT_OF_RESOURCES.into(), SeqCst);
    assert!(matches!(y.to_vec::<f32>(), Err(Error::OutOfMemory(_))));
    driver.finish_status.store(CL_INVALID_COMMAND_QUEUE.into(), SeqCst);
    assert!(matches!(y.to_vec::<f32>(), Err(Error::Lost(_))));
}

#[test]
fn correct_rounding_is_asked_for_only_where_it_is_offered() {
    let driver = driver();
    for rounds_loosely in [false, true] {
        driver.rounds_loosely.store(rounds_loosely.into(), SeqCst);
        let asked = growth(&driver.rounded_builds, || build_a_kernel(&options().open().unwrap()));
        assert_eq!(asked == 0, rounds_loosely);
    }
}

#[test]
fn a_kernel_that_cannot_be_created_is_one_that_failed_to_build() {
    let driver = driver();
    let device = options().open().unwrap();
    let problem = ops::parse(&json!({"op": "gemm", "a": [8, 8], "b": [8, 8]})).unwrap();
    // A binary in the cache may use up one refusal.
    driver.kernels_to_refuse.store(100, SeqCst);
    let error = Executable::plan_with(&device, &problem, &problem.default_parameters(device.planning_info())).err();
    assert!(matches!(&error, Some(Error::Build { log, .. }) if log.contains("clCreateKernel")), "{error:?}");
}

#[test]
fn a_binary_is_not_reused_when_only_the_devices_or_the_platforms_version_changes() {
    let (driver, cache) = (driver(), tempfile::tempdir().unwrap());
    let compiled_after = |updated_query: u32| {
        driver.updated_query.store(updated_query.into(), SeqCst);
        let device = options().cache_dir(cache.path()).open().unwrap();
        let compiled = || messages(Level::Info).iter().filter(|message| message.starts_with("compiling")).count();
        let before = compiled();
        build_a_kernel(&device);
        compiled() - before
    };
    assert_eq!([0, 0, CL_DEVICE_VERSION, CL_PLATFORM_VERSION].map(compiled_after), [1, 0, 1, 1]);
}

#[test]
fn a_low_limit_on_kernels_that_require_no_size_shrinks_no_plan() {
    let (driver, device) = (driver(), options().plan_as("nvidia-sm80").open().unwrap());
    let problem = ops::parse(&json!({"op": "unary", "x": [4096], "fn": "relu"})).unwrap();
    let group_size = |problem| Executable::plan(&device, problem).unwrap().recipe().launches[0].group_size;
    driver.plain_group_limit.store(16, SeqCst);
    driver.group_limit.store(128, SeqCst);
    assert_eq!(group_size(&problem), 128);
    assert_eq!(group_size(&ops::parse(&json!({"op": "unary", "x": [4096], "fn": "abs"})).unwrap()), 256);
}

#[test]
fn the_kernels_of_a_plans_parts_compile_side_by_side() {
    let (driver, device) = (driver(), options().open().unwrap());
    let problem = ops::parse(&json!({"op": "gemm", "a": [70, 9], "b": [9, 90], "pass": "backward"})).unwrap();
    driver.build_delay_us.store(300_000, SeqCst);
    let overlaps = growth(&driver.overlapping_builds, || Executable::plan(&device, &problem).unwrap());
    let can_overlap = std::thread::available_parallelism().unwrap().get() > 1 && device.info().platform != "Oclgrind";
    assert_eq!(overlaps > 0, can_overlap);
}

#[test]
fn queued_work_is_flushed_now_and_then_and_between_the_pieces_of_a_launch() {
    let (driver, device) = (driver(), options().open().unwrap());
    let (a, y) = (twos(&device, 8), twos(&device, 8));
    let plan = Gemm::new().plan_for(GemmArgs::new(&a, &a, &y)).unwrap();
    let flushes_in = |runs| {
        device.synchronize().unwrap();
        growth(&driver.flushes, || (0..runs).for_each(|_| plan.run(GemmArgs::new(&a, &a, &y)).unwrap()))
    };
    assert_eq!([1, 31, 100].map(flushes_in), [0, 0, 3]);

    let device = options().plan_as("nvidia-sm80").open().unwrap();
    let problem = ops::parse(&json!({"op": "unary", "x": [128, 128], "fn": "relu"})).unwrap();
    let in_pieces = Executable::planned_by(&device, &problem, |planner| {
        let mut plan = planner.plan(&problem)?;
        let whole = plan.launches.remove(0);
        plan.launches = [0..1, 1..2, 2..whole.groups.end].map(|groups| Launch { groups, ..whole.clone() }).into();
        Ok(plan)
    });
    let x = twos(&device, 128);
    let bindings = clprim::internal::runtime::Bindings::default().tensor("x", &x).tensor("y", &x);
    assert_eq!(growth(&driver.flushes, || in_pieces.unwrap().run(&bindings).unwrap()), 2);
}

#[test]
fn a_mapping_copies_only_the_ways_that_are_asked_for() {
    let (driver, device) = (driver(), options().open().unwrap());
    let (tensor, flags) = (twos(&device, 2), || driver.map_flags.load(SeqCst) as u64);
    tensor.map_write(|values: &mut [f32]| values.fill(3.0)).unwrap();
    assert_eq!(flags(), CL_MAP_WRITE_INVALIDATE_REGION);
    tensor.map(|values: &mut [f32]| values[0] += 1.0).unwrap();
    assert_eq!(flags(), CL_MAP_READ | CL_MAP_WRITE);
    assert_eq!(tensor.map_read(<[f32]>::to_vec).unwrap(), [4.0, 3.0, 3.0, 3.0]);
    assert_eq!(flags(), CL_MAP_READ);
}

#[test]
fn buffers_that_queued_work_holds_count_against_the_memory_limit() {
    const BYTES: usize = 64 * 64 * 4;
    // The pool keeps a quarter of this, which is less than one result.
    let (driver, device) = (driver(), options().memory_limit(3 * BYTES + 1000).open().unwrap());
    let a = twos(&device, 64);
    device.synchronize().unwrap();
    for _ in 0..20 {
        Gemm::new().apply(&a, &a).unwrap();
        assert!(driver.releases_since_finish.load(SeqCst) <= 2, "the driver holds more than the limit");
    }
    let stats = device.memory_stats();
    assert!(stats.queued_bytes >= BYTES && (3 * BYTES..=3 * BYTES + 1000).contains(&stats.peak_bytes), "{stats:?}");
    device.synchronize().unwrap();
    assert_eq!(device.memory_stats().queued_bytes, 0);
}

#[cfg(feature = "cli")]
#[test]
fn a_device_under_opencl_c_1_2_is_listed_but_not_opened() {
    let _alone = driver();
    let clprim = |line: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_clprim"));
        let output = command.args(line.split(' ')).env("SHIM_HAS_OLD_LANGUAGE", "1").output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    for (line, succeeds) in [("devices", true), ("check --quick", false)] {
        let (succeeded, text) = clprim(line);
        assert!(succeeded == succeeds && text.contains("cannot be used: it has only OpenCL C 1.1"), "{text}");
        assert!(!text.contains("(default)"), "{text}");
    }
}
