//! Lists the devices of every driver.

mod architecture;

use std::sync::{Mutex, PoisonError};

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;
use opencl3::types::cl_device_id;

use self::architecture::{Reported, architecture};
use super::failed;
use crate::device_info::{DeviceInfo, DeviceKind};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId(pub(super) cl_device_id);

// SAFETY: a root device's id is valid on every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: as for `Send`; queries do not change it.
unsafe impl Sync for DeviceId {}

/// Every device, in a stable order. It is an error, saying what to install, if there is none.
pub fn devices() -> Result<Vec<(DeviceId, DeviceInfo)>> {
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
            match describe(Device::new(id), &name) {
                Ok(info) => found.push((DeviceId(id), info)),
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

/// For drivers that do not tell.
fn usual_simd_width(vendor_id: u32) -> usize {
    match vendor_id {
        0x1002 | 0x5143 => 64,
        0x10de | 0x106b | 0x0102_7f00 => 32,
        _ => 16,
    }
}

fn describe(device: Device, platform: &str) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let first_dimension = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
    let extensions = device.extensions()?;
    // A vendor's query means nothing, or something else, to a driver without its extension.
    let ask = |extension: &str, query: fn(&Device) -> Result<u32, ClError>| {
        extensions.contains(extension).then(|| query(&device).ok()).flatten()
    };
    let simd_width = ask("cl_nv_device_attribute_query", Device::wrap_size_nv)
        .or_else(|| ask("cl_amd_device_attribute_query", Device::wavefront_width_amd))
        .filter(|width| width.is_power_of_two());
    let (name, vendor_id) = (device.name()?, device.vendor_id()?);
    let compute_capability = ask("cl_nv_device_attribute_query", Device::compute_capability_major_nv)
        .zip(ask("cl_nv_device_attribute_query", Device::compute_capability_minor_nv));
    let intel_device_id = ask("cl_intel_device_attribute_query", Device::device_id_intel);
    Ok(DeviceInfo {
        name: name.trim().into(),
        vendor_id,
        kind,
        architecture: architecture(Reported { vendor_id, kind, name: &name, compute_capability, intel_device_id }),
        platform: platform.into(),
        driver: device.driver_version()?,
        compute_units: (device.max_compute_units()? as usize).max(1),
        max_group_size: device.max_work_group_size()?.min(first_dimension),
        local_bytes: device.local_mem_size()? as usize,
        global_bytes: device.global_mem_size()?,
        max_buffer_bytes: device.max_mem_alloc_size()?,
        vector_width: (device.native_vector_width_float()? as usize).clamp(1, 16).next_power_of_two(),
        simd_width: if kind == DeviceKind::Cpu {
            1
        } else {
            simd_width.map_or(usual_simd_width(vendor_id), |width| width as usize)
        },
        has_f64: extensions.contains("cl_khr_fp64"),
        unified_memory: device.host_unified_memory().unwrap_or(false),
        scratch_limit: None,
    })
}
