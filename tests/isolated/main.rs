//! Tests that need a process to themselves: they count its allocations, or put `shim.c` in front of its driver.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod costs;
mod faults;
mod quirks;
#[cfg(feature = "cli")]
mod units;

use std::process::Command;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use clprim::{Device, DeviceOptions, Gemm, Tensor};

/// The shim's orders and counts.
#[repr(C)]
struct Driver {
    buffers_to_refuse: AtomicI64,
    launches_to_refuse: AtomicI64,
    builds_to_fail: AtomicI64,
    finish_status: AtomicI64,
    group_limit: AtomicI64,
    kernels_to_refuse: AtomicI64,
    read_status: AtomicI64,
    plain_group_limit: AtomicI64,
    build_delay_us: AtomicI64,
    rounds_loosely: AtomicI64,
    updated_query: AtomicI64,
    builds: AtomicI64,
    waits: AtomicI64,
    live_buffers: AtomicI64,
    flushes: AtomicI64,
    map_flags: AtomicI64,
    rounded_builds: AtomicI64,
    building: AtomicI64,
    overlapping_builds: AtomicI64,
    releases_since_finish: AtomicI64,
}

static MESSAGES: Mutex<Vec<(log::Level, String)>> = Mutex::new(Vec::new());

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        MESSAGES.lock().unwrap().push((record.level(), record.args().to_string()));
    }

    fn flush(&self) {}
}

/// Every test starts with this, and has the process to itself for as long as it holds the result.
fn driver() -> MutexGuard<'static, &'static Driver> {
    static DRIVER: LazyLock<Mutex<&Driver>> = LazyLock::new(|| {
        let shim = format!("{}/shim.so", env!("CARGO_TARGET_TMPDIR"));
        let draft = format!("{shim}.{}", std::process::id());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isolated/shim.c");
        let flags = ["-shared", "-fPIC", source, "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl", "-o", &draft];
        assert!(Command::new("cc").args(flags).status().unwrap().success());
        std::fs::rename(draft, &shim).unwrap();
        log::set_logger(&Logger).unwrap();
        log::set_max_level(log::LevelFilter::Info);
        // SAFETY: all other tests wait for this, so nothing reads the environment. The shim is never unloaded.
        unsafe {
            std::env::set_var("OPENCL_DYLIB_PATH", &shim);
            std::env::set_var("POCL_DEVICES", "pthread basic");
            let library = Box::leak(Box::new(libloading::Library::new(&shim).unwrap()));
            Mutex::new(&**library.get::<*const Driver>("driver").unwrap())
        }
    });
    let driver = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    let Driver { buffers_to_refuse, launches_to_refuse, builds_to_fail, finish_status, group_limit, .. } = *driver;
    for order in [buffers_to_refuse, launches_to_refuse, builds_to_fail, finish_status, group_limit] {
        order.store(0, SeqCst);
    }
    let Driver { kernels_to_refuse, read_status, plain_group_limit, build_delay_us, rounds_loosely, .. } = *driver;
    for order in [kernels_to_refuse, read_status, plain_group_limit, build_delay_us, rounds_loosely] {
        order.store(0, SeqCst);
    }
    driver.updated_query.store(0, SeqCst);
    MESSAGES.lock().unwrap().clear();
    driver
}

fn messages(level: log::Level) -> Vec<String> {
    MESSAGES.lock().unwrap().iter().filter(|(given, _)| *given == level).map(|(_, text)| text.clone()).collect()
}

fn options() -> DeviceOptions {
    DeviceOptions::from_env().without_profile()
}

fn twos(device: &Device, side: usize) -> Tensor {
    Tensor::from_slice(device, &[side, side], &vec![2f32; side * side]).unwrap()
}

#[track_caller]
fn assert_multiplies(device: &Device, side: usize) {
    let y = Gemm::new().apply(&twos(device, side), &twos(device, side)).unwrap();
    assert!(y.to_vec::<f32>().unwrap().iter().all(|&sum| sum == 4.0 * side as f32));
}

#[test]
fn two_devices_work_side_by_side_with_a_copy_between_them() {
    let _alone = driver();
    // PoCL has two here. Where another driver has one, it is opened twice.
    let last = Device::list().unwrap().len() - 1;
    let [first, second] = [0, last.min(1)].map(|index| options().device(index.to_string()).open().unwrap());
    assert!(last > 0 || !first.info().platform.contains("Portable"));
    let squared = |device: &Device| Gemm::new().apply(&twos(device, 8), &twos(device, 8)).unwrap();
    let (here, there) = std::thread::scope(|scope| {
        let there = scope.spawn(|| squared(&second));
        (squared(&first), there.join().unwrap())
    });
    assert!(Gemm::new().apply(&here, &there).unwrap_err().to_string().contains("another device"));
    let y = Gemm::new().apply(&here.to_device(&second).unwrap(), &there).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [8192.0; 64]);
}
