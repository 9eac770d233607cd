//! Compiled programs and their kernels.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Mutex;

use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME, CL_OUT_OF_HOST_MEMORY};
use opencl3::kernel::{
    CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_WORK_GROUP_SIZE, create_kernel, get_kernel_work_group_info, release_kernel,
};
use opencl3::platform::Platform;
use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, CL_PROGRAM_DEVICES, build_program, create_program_with_binary,
    create_program_with_source, get_program_build_info, get_program_info, release_program, retain_program,
};
use opencl3::types::{cl_kernel, cl_program};

use super::{Queue, failed};
use crate::error::{Error, Result, invalid, unsupported};

#[derive(Debug)]
pub struct Program(cl_program);

#[derive(Debug)]
pub struct Kernel {
    pub(super) handle: cl_kernel,
    /// Intel's driver makes no more kernels from a program that only its kernels hold.
    program: Program,
    name: CString,
    /// Locked from a launch's first argument to its enqueue.
    pub(super) arguments: Mutex<HeldScalars>,
    /// This kernel's own limit, which registers can push under the device's.
    pub max_group_size: usize,
    /// The local memory that its source declares.
    pub local_bytes: usize,
}

/// A kernel object that one launch has to itself, so that its arguments need be set only once.
#[derive(Debug)]
pub struct BoundKernel(pub(super) Kernel);

impl BoundKernel {
    /// Another object for the same compiled code, with no arguments yet.
    pub fn like(kernel: &Kernel) -> Result<Self> {
        kernel.program.new_kernel(&kernel.name).map(Self).map_err(failed("clCreateKernel"))
    }
}

/// The scalars that a kernel's first parameters hold, each as its size and bits.
///
/// Offsets and scalars seldom change between launches, and setting one costs as much as all of a run's checks. Buffers
/// are always set, since a freed one's handle can come back as another's.
#[derive(Debug, Default)]
pub struct HeldScalars(pub(super) [Option<(u8, u64)>; 32]);

// SAFETY: every OpenCL call on a program is thread-safe.
unsafe impl Send for Program {}
// SAFETY: as for `Send`.
unsafe impl Sync for Program {}
// SAFETY: only `clSetKernelArg` is not thread-safe, and it is called under the lock of `arguments` or by `&mut`.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Queue {
    /// Unless asked, a compiler may be wrong by 2.5 ulp in a division and by 3 in a square root.
    fn build_options(&self) -> &'static CStr {
        let offered = Device::new(self.device.0).single_fp_config().unwrap_or(0);
        match offered & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT {
            0 => c"-cl-std=CL1.2 -w",
            _ => c"-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt",
        }
    }

    /// Changes whenever the compiler may have. The driver's version alone does not, on Apple silicon and on Mali.
    pub fn compiler_identity(&self) -> String {
        let device = Device::new(self.device.0);
        let platform = device.platform().and_then(|platform| Platform::new(platform).version());
        format!("{:?}", (device.driver_version().ok(), device.version().ok(), platform.ok(), self.build_options()))
    }
}

impl Program {
    /// `entry` names the program in errors.
    pub fn from_source(queue: &Queue, source: &str, entry: &str) -> Result<Self> {
        let handle = create_program_with_source(queue.context, &[source]);
        Self(handle.map_err(failed("clCreateProgramWithSource"))?).build(queue, entry)
    }

    /// `binary` must be whole, and from [`Program::binary`] under this driver: drivers crash on damaged ones.
    pub fn from_binary(queue: &Queue, binary: &[u8], entry: &str) -> Result<Self> {
        // SAFETY: the device belongs to the context, and there is one binary for it.
        let handle = unsafe { create_program_with_binary(queue.context, &[queue.device.0], &[binary]) };
        Self(handle.map_err(failed("clCreateProgramWithBinary"))?).build(queue, entry)
    }

    pub fn binary(&self, queue: &Queue) -> Result<Vec<u8>> {
        let query = |name| get_program_info(self.0, name).map_err(failed("clGetProgramInfo"));
        // A context that the caller made may hold other devices too.
        let devices = query(CL_PROGRAM_DEVICES)?.to_vec_intptr();
        let mut binaries = devices.into_iter().zip(query(CL_PROGRAM_BINARIES)?.to_vec_vec_uchar());
        let ours = binaries.find(|(device, binary)| *device == queue.device.0 as isize && !binary.is_empty());
        ours.map(|(_, binary)| binary).ok_or_else(|| unsupported!("the driver gives no binary"))
    }

    fn build(self, queue: &Queue, entry: &str) -> Result<Self> {
        match build_program(self.0, &[queue.device.0], queue.build_options(), None, null_mut()) {
            Ok(()) => Ok(self),
            Err(CL_BUILD_PROGRAM_FAILURE) => Err(Error::Build { kernel: entry.into(), log: self.log(queue) }),
            Err(code) => Err(failed("clBuildProgram")(code)),
        }
    }

    fn log(&self, queue: &Queue) -> String {
        get_program_build_info(self.0, queue.device.0, CL_PROGRAM_BUILD_LOG).map(String::from).unwrap_or_default()
    }

    /// A kernel whose limits are yet to be asked for.
    fn new_kernel(&self, name: &CStr) -> std::result::Result<Kernel, i32> {
        // SAFETY: the handle is live, and `program` releases this reference.
        unsafe { retain_program(self.0) }?;
        let program = Self(self.0);
        let (handle, name) = (create_kernel(self.0, name)?, name.into());
        Ok(Kernel { handle, program, name, arguments: Mutex::default(), max_group_size: 0, local_bytes: 0 })
    }

    pub fn kernel(&self, queue: &Queue, entry: &str) -> Result<Kernel> {
        let name = CString::new(entry).map_err(|_| invalid!("kernel name {entry:?} holds a NUL"))?;
        let mut kernel = self.new_kernel(&name).map_err(|code| match failed("clCreateKernel")(code) {
            error if matches!(code, CL_INVALID_KERNEL_NAME | CL_OUT_OF_HOST_MEMORY) => error,
            // Apple and Mali finish compiling only here.
            error => Error::Build { kernel: entry.into(), log: format!("{error}\n{}", self.log(queue)) },
        })?;
        let handle = kernel.handle;
        let query =
            |name| get_kernel_work_group_info(handle, queue.device.0, name).map_err(failed("clGetKernelWorkGroupInfo"));
        kernel.max_group_size = query(CL_KERNEL_WORK_GROUP_SIZE)?.to_size();
        kernel.local_bytes = query(CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong() as usize;
        Ok(kernel)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this owns one reference; its kernels hold their own.
        let _ = unsafe { release_program(self.0) };
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        let _ = unsafe { release_kernel(self.handle) };
    }
}
