//! Lists the devices of every driver.

mod architecture;
mod facts;
#[cfg(test)]
pub mod real_drivers;
mod report;

use std::sync::{Mutex, PoisonError};

use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;
use opencl3::types::cl_device_id;

use self::report::Report;
use super::failed;
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId(pub(super) cl_device_id);

// SAFETY: a root device's id is valid on every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: as for `Send`; queries do not change it.
unsafe impl Sync for DeviceId {}

/// Every device, in a stable order. It is an error, saying what to install, if there is none.
pub fn devices() -> Result<Vec<(DeviceId, DeviceInfo)>> {
    // The bindings use C's calling convention, but on this target OpenCL has another, so any call would corrupt the stack.
    ensure_fits!(!cfg!(all(windows, target_arch = "x86")), "32-bit Windows is not supported: build for 64 bits");
    // Some drivers crash when two threads first list their devices together.
    static LISTING: Mutex<()> = Mutex::new(());
    let _alone = LISTING.lock().unwrap_or_else(PoisonError::into_inner);

    let platforms = get_platforms().map_err(|ClError(code)| match code {
        DLOPEN_RUNTIME_LOAD_FAILED => Error::NoLibrary,
        CL_PLATFORM_NOT_FOUND_KHR => Error::NoDriver,
        _ => failed("clGetPlatformIDs")(code),
    })?;
    let (mut found, mut names) = (Vec::new(), Vec::new());
    for platform in platforms {
        let name = platform.name().unwrap_or_default();
        // One broken driver must not hide the others.
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            match Report::ask(Device::new(id), &name) {
                Ok(report) => found.push((DeviceId(id), report.facts())),
                Err(error) => log::warn!("skipping a device of {name}: {error}"),
            }
        }
        names.push(name);
    }
    match (found.is_empty(), names.is_empty()) {
        (true, true) => Err(Error::NoDriver),
        (true, false) => Err(Error::NoDevice(names.join(", "))),
        _ => Ok(found),
    }
}
