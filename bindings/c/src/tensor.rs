//! Tensors.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use clprim::{Result, Tensor, TensorSpec};

use crate::device::clprim_device;
use crate::pointers::{array, free, given, making, null, text};
use crate::spec::clprim_spec;
use crate::status::{clprim_status, ensure, guarded};

/// Elements in a device's memory. `const` is about the handle: a run may write a const tensor's elements.
pub struct clprim_tensor(pub(crate) Tensor);

/// An operand of a plan, or an input of a session.
#[repr(C)]
pub struct clprim_named_tensor {
    pub name: *const c_char,
    pub tensor: *const clprim_tensor,
}

/// # Safety
/// Each pointer is null or valid, and outlives the result.
pub(crate) unsafe fn named<'a>(
    parameter: &str,
    tensors: *const clprim_named_tensor,
    count: usize,
) -> Result<Vec<(&'a str, &'a Tensor)>> {
    let mut pairs: Vec<(&str, &Tensor)> = Vec::new();
    // SAFETY: as the caller promises.
    unsafe {
        for entry in array(parameter, tensors, count)? {
            let name = text("a tensor's name", entry.name)?;
            ensure!(pairs.iter().all(|(earlier, _)| *earlier != name), "the tensor {name} is given twice");
            pairs.push((name, &entry.tensor.as_ref().ok_or_else(|| null(&format!("the tensor {name}")))?.0));
        }
    }
    Ok(pairs)
}

/// Makes a tensor of zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_tensor_new(
    device: Option<&clprim_device>,
    spec: Option<&clprim_spec>,
    result: Option<&mut MaybeUninit<Option<Box<clprim_tensor>>>>,
) -> clprim_status {
    // SAFETY: the caller gives a valid spec.
    making(result, || Tensor::zeros(&given!(device).device, &unsafe { given!(spec).read() }?).map(clprim_tensor))
}

/// Sees your cl_mem as `spec`, from `offset_bytes` on, with no copy. It retains the buffer, and checks its context and
/// size. While the device works on it, no other queue may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_tensor_adopt(
    device: Option<&clprim_device>,
    buffer: *mut c_void,
    spec: Option<&clprim_spec>,
    offset_bytes: usize,
    result: Option<&mut MaybeUninit<Option<Box<clprim_tensor>>>>,
) -> clprim_status {
    making(result, || {
        if buffer.is_null() {
            return Err(null("buffer"));
        }
        // SAFETY: the caller gives a live buffer and a valid spec.
        unsafe { Tensor::from_raw(&given!(device).device, buffer, &given!(spec).read()?, offset_bytes) }
            .map(clprim_tensor)
    })
}

/// Sees the memory of `tensor` as `spec`, from `offset_bytes` past its first element. A view that would leave the
/// buffer is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_tensor_view(
    tensor: Option<&clprim_tensor>,
    spec: Option<&clprim_spec>,
    offset_bytes: usize,
    result: Option<&mut MaybeUninit<Option<Box<clprim_tensor>>>>,
) -> clprim_status {
    // SAFETY: the caller gives a valid spec.
    making(result, || given!(tensor).0.as_strided(&unsafe { given!(spec).read() }?, offset_bytes).map(clprim_tensor))
}

/// The tensor's dtype, shape and strides.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_tensor_spec(
    tensor: Option<&clprim_tensor>,
    spec: Option<&mut MaybeUninit<clprim_spec>>,
) -> clprim_status {
    guarded(|| {
        given!(spec).write(clprim_spec::borrowing(given!(tensor).0.spec())?);
        Ok(())
    })
}

/// The tensor's cl_mem, not retained for you, and where in it the tensor starts.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_tensor_buffer(
    tensor: Option<&clprim_tensor>,
    buffer: Option<&mut MaybeUninit<*mut c_void>>,
    offset_bytes: Option<&mut MaybeUninit<usize>>,
) -> clprim_status {
    guarded(|| {
        let (tensor, buffer, offset_bytes) = (&given!(tensor).0, given!(buffer), given!(offset_bytes));
        buffer.write(tensor.raw_buffer());
        offset_bytes.write(tensor.offset_bytes());
        Ok(())
    })
}

fn check_data(tensor: &Tensor, is_null: bool, bytes: usize) -> Result<()> {
    let needed = tensor.spec().len() * tensor.dtype().size();
    ensure!(bytes == needed, "{} takes {needed} bytes, not {bytes}", tensor.spec());
    if is_null && bytes > 0 { Err(null("data")) } else { Ok(()) }
}

/// Overwrites all elements from `data`, in row-major order. `bytes` must be their exact size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_tensor_write(
    tensor: Option<&clprim_tensor>,
    data: *const c_void,
    bytes: usize,
) -> clprim_status {
    guarded(|| {
        let tensor = &given!(tensor).0;
        check_data(tensor, data.is_null(), bytes)?;
        // SAFETY: the caller gives that many bytes.
        let data = unsafe { array("data", data.cast::<u8>(), bytes) }?;
        tensor.copy_from(&Tensor::from_bytes(tensor.device(), &TensorSpec::new(tensor.dtype(), tensor.shape())?, data)?)
    })
}

/// Waits, and then copies all elements to `data`, in row-major order. `bytes` must be their exact size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_tensor_read(
    tensor: Option<&clprim_tensor>,
    data: *mut c_void,
    bytes: usize,
) -> clprim_status {
    guarded(|| {
        let tensor = &given!(tensor).0;
        check_data(tensor, data.is_null(), bytes)?;
        let elements = tensor.to_bytes()?;
        // SAFETY: the caller gives room for that many bytes. A copy of none may have any pointer.
        unsafe { data.cast::<u8>().copy_from_nonoverlapping(elements.as_ptr(), bytes) };
        Ok(())
    })
}

/// Copies `source` into `target` on the device, broadcasting it and converting its dtype.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_tensor_copy(target: Option<&clprim_tensor>, source: Option<&clprim_tensor>) -> clprim_status {
    guarded(|| given!(target).0.copy_from(&given!(source).0))
}

/// Queued work and views keep the memory for as long as they need it.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_tensor_free(tensor: Option<Box<clprim_tensor>>) {
    free(tensor);
}
