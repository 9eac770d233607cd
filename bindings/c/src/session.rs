//! ONNX models.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use clprim::Result;
use clprim::onnx::{self, Dim, Model, Session, SessionOptions};

use crate::device::clprim_device;
use crate::pointers::{array, free, given, making, null, text};
use crate::spec::{clprim_spec, dtype_code};
use crate::status::{c_string, clprim_status, ensure, guarded};
use crate::tensor::{clprim_named_tensor, clprim_tensor, named};

/// A session's flag: products, convolutions and their weights are in f16. Inputs and outputs keep their dtypes.
pub const CLPRIM_SESSION_F16: u32 = 1;

/// `CLPRIM_ANY`, which cbindgen.toml defines.
const ANY: usize = usize::MAX;

/// An ONNX model on a device.
pub struct clprim_session {
    session: Session,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// An input or output, holding what C borrows.
struct Port {
    name: CString,
    dtype: clprim::DType,
    shape: Option<Vec<usize>>,
}

impl From<&onnx::Port> for Port {
    fn from(port: &onnx::Port) -> Self {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { ANY };
        Self {
            name: c_string(port.name()),
            dtype: port.dtype(),
            shape: port.shape().map(|dims| dims.iter().map(size).collect()),
        }
    }
}

fn open(device: &clprim_device, flags: u32, model: impl FnOnce() -> Result<Model>) -> Result<clprim_session> {
    ensure!(flags & !CLPRIM_SESSION_F16 == 0, "flags must be 0 or CLPRIM_SESSION_F16, not {flags}");
    let session = SessionOptions::new().f16(flags & CLPRIM_SESSION_F16 != 0).open(&device.device, &model()?)?;
    let [inputs, outputs] = [session.inputs(), session.outputs()].map(|ports| ports.iter().map(Port::from).collect());
    Ok(clprim_session { session, inputs, outputs })
}

fn describe(
    ports: &[Port],
    index: usize,
    name: &mut MaybeUninit<*const c_char>,
    spec: &mut MaybeUninit<clprim_spec>,
) -> Result<()> {
    ensure!(index < ports.len(), "index {index} is out of range: there are {}", ports.len());
    let port = &ports[index];
    let (rank, shape) = port.shape.as_ref().map_or((ANY, std::ptr::null()), |shape| (shape.len(), shape.as_ptr()));
    spec.write(clprim_spec { dtype: dtype_code(port.dtype)?, rank, shape, strides: std::ptr::null() });
    name.write(port.name.as_ptr());
    Ok(())
}

/// Loads the .onnx file at `path`, with any external data from its own folder. `flags` is 0 or CLPRIM_SESSION_F16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_session_load(
    device: Option<&clprim_device>,
    path: *const c_char,
    flags: u32,
    result: Option<&mut MaybeUninit<Option<Box<clprim_session>>>>,
) -> clprim_status {
    // SAFETY: the caller gives text.
    making(result, || open(given!(device), flags, || Model::load(unsafe { text("path", path) }?)))
}

/// The same from memory, which you may then free. The model can have no external data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_session_from_memory(
    device: Option<&clprim_device>,
    data: *const c_void,
    bytes: usize,
    flags: u32,
    result: Option<&mut MaybeUninit<Option<Box<clprim_session>>>>,
) -> clprim_status {
    // SAFETY: the caller gives that many bytes.
    let model = || Model::from_bytes(unsafe { array("data", data.cast::<u8>(), bytes) }?.to_vec());
    making(result, || open(given!(device), flags, model))
}

/// How many inputs and outputs the model has.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_session_counts(
    session: Option<&clprim_session>,
    inputs: Option<&mut MaybeUninit<usize>>,
    outputs: Option<&mut MaybeUninit<usize>>,
) -> clprim_status {
    guarded(|| {
        let (session, inputs, outputs) = (given!(session), given!(inputs), given!(outputs));
        inputs.write(session.inputs.len());
        outputs.write(session.outputs.len());
        Ok(())
    })
}

/// An input's name and declared spec, which last as long as the session. The rank or any size may be CLPRIM_ANY.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_session_input(
    session: Option<&clprim_session>,
    index: usize,
    name: Option<&mut MaybeUninit<*const c_char>>,
    spec: Option<&mut MaybeUninit<clprim_spec>>,
) -> clprim_status {
    guarded(|| describe(&given!(session).inputs, index, given!(name), given!(spec)))
}

/// The same for an output.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_session_output(
    session: Option<&clprim_session>,
    index: usize,
    name: Option<&mut MaybeUninit<*const c_char>>,
    spec: Option<&mut MaybeUninit<clprim_spec>>,
) -> clprim_status {
    guarded(|| describe(&given!(session).outputs, index, given!(name), given!(spec)))
}

/// Queues one run, and fills `outputs` with a new tensor for each of the model's, in its order. You free those.
/// The first run for a set of input shapes plans and compiles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_session_run(
    session: Option<&clprim_session>,
    inputs: *const clprim_named_tensor,
    input_count: usize,
    outputs: *mut *mut clprim_tensor,
    output_count: usize,
) -> clprim_status {
    guarded(|| {
        if outputs.is_null() && output_count > 0 {
            return Err(null("outputs"));
        }
        // SAFETY: the caller gives room for that many handles.
        let set = |index: usize, handle| unsafe { outputs.add(index).write(handle) };
        (0..output_count).for_each(|index| set(index, std::ptr::null_mut()));
        let session = &given!(session).session;
        let needed = session.outputs().len();
        ensure!(output_count == needed, "output_count must be the model's {needed}, not {output_count}");
        // SAFETY: the caller gives the array, and what its entries point to.
        let results = session.run(&unsafe { named("inputs", inputs, input_count) }?)?;
        for (index, (_, tensor)) in (0..output_count).zip(results) {
            set(index, Box::into_raw(Box::new(clprim_tensor(tensor))));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clprim_session_free(session: Option<Box<clprim_session>>) {
    free(session);
}
