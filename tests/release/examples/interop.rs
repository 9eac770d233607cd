//! Passes one buffer through a program's own opencl3 code and through clprim, with no copy.
//!
//! The program's kernel fills a matrix, clprim squares it into the other half of the buffer, and the program reads that.
#![allow(unsafe_code)]

use std::error::Error;
use std::ptr::{null, null_mut};

use clprim::{DType, Device, DeviceOptions, Gemm, GemmArgs, Tensor, TensorSpec};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const COUNT: &str = "kernel void count(global float* x) { x[get_global_id(0)] = get_global_id(0) + 1; }";

fn main() -> Result<(), Box<dyn Error>> {
    // The program's own OpenCL objects. It asks clprim only which device is the best.
    let context = Context::from_device(&opencl3::device::Device::new(Device::best()?.raw_id()))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let count = Kernel::create(&Program::create_and_build_from_source(&context, COUNT, "")?, "count")?;
    // SAFETY: there is no host pointer, and the kernel's four items write four of the eight floats.
    let buffer = unsafe {
        let buffer = Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, 8, null_mut())?;
        count.set_arg(0, &buffer.get())?;
        queue.enqueue_nd_range_kernel(count.get(), 1, null(), &4, null(), &[])?;
        buffer
    };

    // clprim's work goes on the same in-order queue, so nothing needs to wait in between.
    let spec = TensorSpec::new(DType::F32, &[2, 2, 2])?;
    // SAFETY: the handles are live, and only this queue works on the buffer.
    let both = unsafe {
        let device = DeviceOptions::from_env().adopt(context.get(), queue.get())?;
        Tensor::from_raw(&device, buffer.get(), &spec, 0)?
    };
    let (matrix, square) = (both.slice(0, ..1)?, both.slice(0, 1..)?);
    Gemm::new().run(GemmArgs::new(&matrix, &matrix, &square))?;

    let mut values = [0.0; 8];
    // SAFETY: the read blocks.
    unsafe { queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
    println!("{:?} squared is {:?}", &values[..4], &values[4..]);
    assert_eq!(values[4..], [7.0, 10.0, 15.0, 22.0]);
    Ok(())
}
