//! Devices.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use clprim::{Device, DeviceOptions};

use crate::pointers::{free, given, making, null, text};
use crate::status::{c_string, clprim_status, guarded};

/// An OpenCL device, with its queue, its memory and its tuned profile.
pub struct clprim_device {
    pub(crate) device: Device,
    name: CString,
}

impl From<Device> for clprim_device {
    fn from(device: Device) -> Self {
        Self { name: c_string(&device.info().name), device }
    }
}

/// The number of devices. Each is opened by its index as text, from "0".
#[unsafe(no_mangle)]
pub extern "C" fn clprim_device_count(count: Option<&mut MaybeUninit<usize>>) -> clprim_status {
    guarded(|| {
        let count = given!(count).write(0);
        *count = Device::list()?.len();
        Ok(())
    })
}

/// Opens the device that `selector` names: an index, "gpu", "cpu" or part of a name. "" means CLPRIM_DEVICE, or else
/// the best one. The other CLPRIM_ variables apply too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_device_open(
    selector: *const c_char,
    result: Option<&mut MaybeUninit<Option<Box<clprim_device>>>>,
) -> clprim_status {
    making(result, || {
        // SAFETY: the caller gives text.
        let (options, selector) = (DeviceOptions::from_env(), unsafe { text("selector", selector) }?);
        if selector.is_empty() { options } else { options.device(selector) }.open().map(Into::into)
    })
}

/// Makes a device that works on your cl_context and in-order cl_command_queue. It retains both, so release yours as usual.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_device_adopt(
    context: *mut c_void,
    queue: *mut c_void,
    result: Option<&mut MaybeUninit<Option<Box<clprim_device>>>>,
) -> clprim_status {
    making(result, || match (context.is_null(), queue.is_null()) {
        (true, _) => Err(null("context")),
        (_, true) => Err(null("queue")),
        // SAFETY: the caller gives live handles.
        _ => unsafe { DeviceOptions::from_env().adopt(context, queue) }.map(Into::into),
    })
}

/// The device's name, which lasts as long as this handle.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_device_name(
    device: Option<&clprim_device>,
    name: Option<&mut MaybeUninit<*const c_char>>,
) -> clprim_status {
    guarded(|| {
        given!(name).write(given!(device).name.as_ptr());
        Ok(())
    })
}

/// The device's cl_context and cl_command_queue, not retained for you. Work on that queue runs in order with clprim's.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_device_queue(
    device: Option<&clprim_device>,
    context: Option<&mut MaybeUninit<*mut c_void>>,
    queue: Option<&mut MaybeUninit<*mut c_void>>,
) -> clprim_status {
    guarded(|| {
        let (device, context, queue) = (&given!(device).device, given!(context), given!(queue));
        context.write(device.raw_context());
        queue.write(device.raw_queue());
        Ok(())
    })
}

/// Waits for all queued work, and reports a fault that it met.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_device_synchronize(device: Option<&clprim_device>) -> clprim_status {
    guarded(|| given!(device).device.synchronize())
}

#[unsafe(no_mangle)]
pub extern "C" fn clprim_device_free(device: Option<Box<clprim_device>>) {
    free(device);
}
