//! Contexts, queues, buffers and events that belong to someone else.

use std::ptr::null_mut;

use clprim::{DType, Device, DeviceOptions, Event, Gemm, GemmArgs, Tensor, TensorSpec};
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::event::{CL_COMPLETE, create_user_event, set_user_event_status};
use opencl3::memory::{
    Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_REFERENCE_COUNT, CL_MEM_USE_HOST_PTR, ClMem,
    get_mem_object_info,
};
use opencl3::types::CL_BLOCKING;

use super::{SIDE, assert_refused, open, product, square, values, whole_numbers};
use crate::common::device;

/// A caller's own OpenCL objects, and a device that has adopted them.
struct Host {
    device: Device,
    queue: CommandQueue,
    context: Context,
}

impl Host {
    fn new() -> Self {
        let context = Context::from_device(&opencl3::device::Device::new(device().raw_id())).unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        Self { device: adopt(&context, &queue).unwrap(), queue, context }
    }

    fn buffer(&self, flags: u64, values: &[f32]) -> Buffer<f32> {
        // SAFETY: there is no host pointer, and the write blocks.
        unsafe {
            let mut buffer = Buffer::create(&self.context, flags, values.len(), null_mut()).unwrap();
            self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, values, &[]).unwrap();
            buffer
        }
    }

    fn wrap(&self, buffer: &Buffer<f32>, shape: &[usize], offset: usize) -> clprim::Result<Tensor> {
        // SAFETY: the buffer is live, and only this queue works on it.
        unsafe { Tensor::from_raw(&self.device, buffer.get(), &TensorSpec::new(DType::F32, shape)?, offset) }
    }
}

fn adopt(context: &Context, queue: &CommandQueue) -> clprim::Result<Device> {
    // SAFETY: both are live.
    unsafe { DeviceOptions::new().without_profile().adopt(context.get(), queue.get()) }
}

#[test]
fn a_product_lands_in_the_callers_buffer_at_its_offset() {
    let (host, before) = (Host::new(), whole_numbers(200, 1));
    let buffer = host.buffer(CL_MEM_READ_WRITE, &before);
    let [a, y] = [4, 100].map(|start| host.wrap(&buffer, &[SIDE, SIDE], 4 * start).unwrap());
    Gemm::new().run(GemmArgs::new(&a, &a, &y)).unwrap();

    let (mut after, mut expected) = (vec![0.0; 200], before.clone());
    // SAFETY: the read blocks.
    unsafe { host.queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut after, &[]) }.unwrap();
    expected[100..164].copy_from_slice(&product(&before[4..], &before[4..]));
    assert_eq!(after, expected);
    assert_eq!((y.raw_buffer(), y.offset_bytes()), (buffer.get(), 400));
    assert_eq!((host.device.raw_context(), host.device.raw_queue()), (host.context.get(), host.queue.get()));
}

#[test]
fn each_handle_is_retained_once_and_released_once() {
    let host = Host::new();
    // SAFETY: there is no host pointer.
    let buffer = unsafe { Buffer::<f32>::create(&host.context, CL_MEM_READ_WRITE, 4, null_mut()) }.unwrap();
    let references = || get_mem_object_info(buffer.get(), CL_MEM_REFERENCE_COUNT).unwrap().to_uint();
    let view = host.wrap(&buffer, &[4], 0).unwrap().slice(0, 1..).unwrap();
    assert_eq!(references(), 2);
    assert_refused(host.wrap(&buffer, &[5], 0), "16 bytes");
    drop(view);
    assert_eq!(references(), 1);

    let tensor = host.wrap(&host.buffer(CL_MEM_READ_WRITE, &[1.0, 2.0]), &[2], 0).unwrap();
    drop((host, buffer));
    assert_eq!(values(&tensor), [1.0, 2.0], "a tensor outlives all of the caller's references");
}

#[test]
fn handles_that_do_not_fit_are_refused() {
    let (host, other) = (Host::new(), Host::new());
    let buffer = host.buffer(CL_MEM_READ_WRITE, &[0.0; 8]);
    assert_refused(other.wrap(&buffer, &[8], 0), "another context");
    assert_refused(host.wrap(&buffer, &[8], 4), "does not fit");
    assert_refused(host.wrap(&buffer, &[1], usize::MAX), "does not fit");
    assert_refused(host.wrap(&buffer, &[1], 2), "byte 2");
    assert_refused(adopt(&host.context, &other.queue), "another context");
    assert_refused(host.device.wait_for(&other.device.mark().unwrap()), "another context");
    // Not every driver has such queues.
    if let Ok(unordered) = CommandQueue::create_default(&host.context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
        assert_refused(adopt(&host.context, &unordered), "out of order");
    }
    let constant = host.wrap(&host.buffer(CL_MEM_READ_ONLY, &[0.0; 64]), &[SIDE, SIDE], 0).unwrap();
    let a = square(&host.device, 0);
    assert_refused(Gemm::new().run(GemmArgs::new(&a, &a, &constant)), "read-only");
    assert_refused(Gemm::new().apply(&a, &square(&other.device, 0)), "another device");
}

#[test]
fn overlap_is_seen_through_separate_wrappings_and_sub_buffers() {
    let host = Host::new();
    let buffer = host.buffer(CL_MEM_READ_WRITE, &[0.0; 2048]);
    // SAFETY: the range is inside the buffer, on a boundary that any driver takes.
    let part = unsafe { buffer.create_sub_buffer(CL_MEM_READ_WRITE, 1024, 1024) }.unwrap();
    let y = host.wrap(&part, &[SIDE, SIDE], 0).unwrap();
    let [before, across] = [4096 - 256, 4096 - 16].map(|start| host.wrap(&buffer, &[SIDE, SIDE], start).unwrap());
    assert_refused(Gemm::new().run(GemmArgs::new(&across, &across, &y)), "overlaps");
    Gemm::new().run(GemmArgs::new(&before, &before, &y)).unwrap();
}

#[test]
fn host_memory_behind_a_buffer_counts_toward_alignment() {
    let mut memory = [0f32; 16];
    let odd = memory.iter().position(|value| std::ptr::from_ref(value).addr() % 16 == 4).unwrap();
    let host = Host::new();
    // SAFETY: `memory` outlives the buffer, and has eight values from `odd` on.
    let buffer = unsafe { Buffer::create(&host.context, CL_MEM_USE_HOST_PTR, 8, memory[odd..].as_mut_ptr().cast()) };
    let buffer = buffer.unwrap();
    assert!(!host.wrap(&buffer, &[4], 0).unwrap().spec().is_aligned());
}

#[test]
fn events_order_two_queues_both_ways() {
    let host = Host::new();
    let second = CommandQueue::create_default(&host.context, 0).unwrap();
    let mut buffer = host.buffer(CL_MEM_READ_WRITE, &[0.0; 128]);
    let [a, y] = [0, 256].map(|start| host.wrap(&buffer, &[SIDE, SIDE], start).unwrap());
    let plan = Gemm::new().plan_for(GemmArgs::new(&a, &a, &y)).unwrap();
    let (input, mut output) = (whole_numbers(64, 2), vec![0.0; 64]);

    let gate = opencl3::event::Event::new(create_user_event(host.context.get()).unwrap());
    // SAFETY: `input` outlives the write, which the blocking read below comes after; the events are live.
    let written = unsafe {
        let written = second.enqueue_write_buffer(&mut buffer, 0, 0, &input, &[gate.get()]).unwrap();
        Event::from_raw(&host.device, written.get()).unwrap()
    };
    second.flush().unwrap();
    host.device.wait_for(&written).unwrap();
    plan.run(GemmArgs::new(&a, &a, &y)).unwrap();
    let done = host.device.mark().unwrap();
    let ran_early = done.has_ended();
    set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
    // SAFETY: the read blocks.
    unsafe { second.enqueue_read_buffer(&buffer, CL_BLOCKING, 256, &mut output, &[done.raw()]) }.unwrap();
    assert!(!ran_early && done.has_ended());
    assert_eq!(output, product(&input, &input));
}

#[test]
fn a_buffer_whose_handle_was_given_out_never_returns_to_the_pool() {
    let device = open(|options| options);
    square(&device, 0).slice(0, 1..).unwrap().raw_buffer();
    assert_eq!(device.memory_stats().pooled_bytes, 0);
    square(&device, 0);
    assert_eq!(device.memory_stats().pooled_bytes, 256);
}

#[cfg(target_os = "linux")]
#[test]
fn clblast_and_clprim_take_turns_on_one_buffer() {
    use std::ffi::c_void;
    type Handle = *mut c_void;
    type Scale = unsafe extern "C" fn(usize, f32, Handle, usize, usize, *mut Handle, *mut Handle) -> i32;

    let (device, a) = (device(), whole_numbers(64, 3));
    let y = Gemm::new().apply(&square(device, 3), &square(device, 3)).unwrap();
    // SAFETY: these are CLBlast's C signatures, and the handles are live. It keeps programs, so it is never unloaded.
    unsafe {
        let library = libloading::Library::new("libclblast.so.1").expect("`make test` installs libclblast1");
        let scale = library.get::<Scale>("CLBlastSscal").unwrap();
        assert_eq!(scale(64, 3.0, y.raw_buffer(), 0, 1, &mut device.raw_queue(), null_mut()), 0);
        device.synchronize().unwrap();
        library.get::<unsafe extern "C" fn() -> i32>("CLBlastClearCache").unwrap()();
        std::mem::forget(library);
    }
    let tripled: Vec<_> = product(&a, &a).iter().map(|value| 3.0 * value).collect();
    assert_eq!(values(&Gemm::new().apply(&y, &square(device, 3)).unwrap()), product(&tripled, &a));
}
