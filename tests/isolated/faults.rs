//! What happens when the driver fails.

use std::sync::atomic::Ordering::SeqCst;

use clprim::internal::check::Trial;
use clprim::internal::runtime::Executable;
use clprim::{Error, Gemm, GemmArgs, Tensor};
use log::Level;
use serde_json::json;

use crate::{assert_multiplies, driver, messages, options, twos};

#[test]
fn a_kernel_with_a_low_group_limit_falls_back_and_warns_once() {
    let driver = driver();
    let device = options().plan_as("nvidia-sm80").open().unwrap();
    driver.group_limit.store(48, SeqCst);
    // Besides its products, this runs helper kernels that have no parameters to fall back on.
    let problem =
        json!({"op": "gemm", "a": [70, 9], "b": [9, 90], "bias": true, "pass": "backward", "gradients": ["a", "bias"]});
    let problem = clprim::internal::ops::parse(&problem).unwrap();
    for _ in 0..2 {
        let plan = Executable::plan(&device, &problem).unwrap();
        assert!(plan.recipe().launches.iter().all(|launch| launch.group_size <= 48));
        assert_eq!(Trial::new(&device, &problem, 0).unwrap().fault(&plan).unwrap(), None);
    }
    let warnings = messages(Level::Warn);
    assert!(warnings.len() == 1 && warnings[0].contains("groups of 48"), "{warnings:#?}");
}

#[test]
fn a_kernel_that_fails_to_build_falls_back_and_warns_once() {
    let (driver, cache) = (driver(), tempfile::tempdir().unwrap());
    let device = options().cache_dir(cache.path()).open().unwrap();
    driver.builds_to_fail.store(1, SeqCst);
    assert_multiplies(&device, 40);
    let builds = driver.builds.load(SeqCst);
    device.trim();
    assert_multiplies(&device, 40);
    assert_eq!(driver.builds.load(SeqCst), builds, "neither kernel is built again");
    let warnings = messages(Level::Warn);
    assert!(warnings.len() == 1 && warnings[0].contains("failed to build"), "{warnings:#?}");
    assert!(messages(Level::Info).iter().any(|message| message.contains("compil")), "{:#?}", messages(Level::Info));
}

#[test]
fn a_refused_buffer_is_asked_for_again_with_the_pool_emptied() {
    let (driver, device) = (driver(), options().open().unwrap());
    twos(&device, 64);
    assert!(device.memory_stats().pooled_bytes > 0);
    driver.buffers_to_refuse.store(1, SeqCst);
    let kept = twos(&device, 32);
    assert_eq!(device.memory_stats().pooled_bytes, 0);

    driver.buffers_to_refuse.store(2, SeqCst);
    let error = Tensor::empty(&device, kept.spec()).unwrap_err();
    assert!(matches!(&error, Error::OutOfMemory(text) if text.contains("4096 more bytes, with 4112 of")), "{error}");
    assert_multiplies(&device, 8);
}

#[test]
fn memory_that_runs_out_at_launch_is_handled_the_same_way() {
    let (driver, device) = (driver(), options().open().unwrap());
    driver.launches_to_refuse.store(1, SeqCst);
    assert_multiplies(&device, 8);
    let a = twos(&device, 8);
    driver.launches_to_refuse.store(2, SeqCst);
    let error = Gemm::new().apply(&a, &a).unwrap_err();
    assert!(matches!(&error, Error::OutOfMemory(text) if text.contains("bytes in use")), "{error}");

    driver.finish_status.store(opencl3::error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE.into(), SeqCst);
    assert!(matches!(device.synchronize(), Err(Error::OutOfMemory(_))));
    driver.finish_status.store(0, SeqCst);
    assert_multiplies(&device, 8);
}

#[test]
fn a_lost_device_stays_lost() {
    let (driver, device) = (driver(), options().open().unwrap());
    let (a, y) = (twos(&device, 8), twos(&device, 8));
    let plan = Gemm::new().plan_for(GemmArgs::new(&a, &a, &y)).unwrap();
    driver.finish_status.store(opencl3::error_codes::CL_OUT_OF_RESOURCES.into(), SeqCst);
    let first = device.synchronize();
    driver.finish_status.store(0, SeqCst);
    let later = [
        device.synchronize(),
        device.flush(),
        plan.run(GemmArgs::new(&a, &a, &y)),
        y.to_vec::<f32>().map(drop),
        Tensor::empty(&device, a.spec()).map(drop),
    ];
    for outcome in std::iter::once(first).chain(later) {
        assert!(matches!(&outcome, Err(Error::Lost(why)) if why.contains("CL_OUT_OF_RESOURCES")), "{outcome:?}");
    }
    assert_multiplies(&options().open().unwrap(), 8);
}

#[cfg(feature = "cli")]
mod commands {
    use std::process::Command;

    /// The exit status and standard error of `clprim check`, with the shim's `variable` set.
    fn check(arguments: &[&str], variable: &str) -> (Option<i32>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
        let output =
            command.arg("check").args(arguments).args(["--profile", "none"]).env(variable, "1").output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }

    #[test]
    fn a_driver_without_a_device_is_named_with_what_to_install() {
        let _alone = crate::driver();
        let (status, error) = check(&["--quick"], "SHIM_HIDES_DEVICES");
        let platform = &clprim::Device::list().unwrap()[0].platform;
        assert!(status == Some(1) && error.contains("have no device") && error.contains(platform), "{error}");
        assert!(error.contains("pocl-opencl-icd"), "{error}");
    }

    #[test]
    fn check_fails_on_a_wrong_result_and_its_line_reproduces_that() {
        let (_alone, file) = (crate::driver(), tempfile::NamedTempFile::new().unwrap());
        let (status, error) = check(&["--quick", "--op", "gemm"], "SHIM_SKIPS_LAUNCHES");
        assert_eq!(status, Some(1), "{error}");
        std::fs::write(&file, error.lines().find(|line| line.starts_with("  {")).unwrap()).unwrap();
        let path = [file.path().to_str().unwrap()];
        assert_eq!(check(&path, "SHIM_SKIPS_LAUNCHES"), (Some(1), error));
        assert_eq!(check(&path, "SHIM_DOES_NOTHING"), (Some(0), String::new()));
    }
}
