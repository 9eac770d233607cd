//! What a call costs besides the driver's work.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use clprim::{DType, Fft, FftArgs, Gemm, GemmArgs, KernelArgs, KernelSource, Tensor, TensorSpec};

use crate::{driver, options, twos};

thread_local! {
    /// This thread's allocations, and the bytes that it has taken and not given back.
    static HEAP: Cell<(u64, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set((HEAP.get().0 + 1, HEAP.get().1 + layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.set((HEAP.get().0, HEAP.get().1 - layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counter() -> KernelSource {
    KernelSource::new("count", "KERNEL count(OUTPUT(int, y), int step) { OPEN(y); *y += step; }").group(&[1])
}

#[test]
fn running_allocates_nothing_and_never_waits() {
    let (driver, device) = (driver(), options().open().unwrap());
    let [a, y] = [(); 2].map(|()| twos(&device, 8));
    let signal = Tensor::empty(&device, &TensorSpec::new(DType::ComplexF32, &[20_011]).unwrap()).unwrap();
    let (product, transform) = (Gemm::new().plan(&device, a.spec(), a.spec()).unwrap(), Fft::new());
    let transform = transform.plan_for(FftArgs::new(&signal, &signal)).unwrap();
    let kernel = counter().build(&device).unwrap();
    let calls = || {
        product.run(GemmArgs::new(&a, &a, &y).alpha(2.0))?;
        transform.run(FftArgs::new(&signal, &signal))?;
        Gemm::new().run(GemmArgs::new(&a, &a, &y))?;
        // SAFETY: one item changes one element.
        unsafe { kernel.launch(&[1], &KernelArgs::new().tensor(&y.slice(0, 1..)?).value(1i32)) }
    };
    let (sequence, ()) = device.record(calls).unwrap();
    let costs = || (HEAP.get().0, driver.waits.load(SeqCst));
    let before = costs();
    calls().and(sequence.run()).unwrap();
    assert_eq!(costs(), before);
    y.to_vec::<f32>().unwrap();
    assert!(costs().0 > before.0 && costs().1 > before.1, "both counts can move");
}

fn resident_bytes() -> isize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    1024 * line.trim_end_matches("kB").trim().parse::<isize>().unwrap()
}

#[test]
fn many_mixed_calls_leave_memory_flat() {
    mixed_calls_leave_memory_flat(100_000);
}

#[test]
#[ignore = "it takes half a minute"]
fn a_million_mixed_calls_leave_memory_flat() {
    mixed_calls_leave_memory_flat(1_000_000);
}

fn mixed_calls_leave_memory_flat(calls: usize) {
    let driver = driver();
    let at_first = driver.live_buffers.load(SeqCst);
    let device = options().plan_cache_limit(4).open().unwrap();
    let ([a, y], count) = ([(); 2].map(|()| twos(&device, 8)), Tensor::from_slice(&device, &[1], &[0]).unwrap());
    let (plan, kernel) = (Gemm::new().plan(&device, a.spec(), a.spec()).unwrap(), counter().build(&device).unwrap());
    let (sequence, _) = device.record(|| Gemm::new().apply(&a, &a)).unwrap();
    let call = |index: usize| match index % 10 {
        _ if index.is_multiple_of(1000) => y.to_vec::<f32>().map(drop),
        0 => device.mark().map(drop),
        1 | 2 => plan.run(GemmArgs::new(&a, &a, &y)),
        3 => sequence.run(),
        // The changing shape makes the cache drop plans and make them again.
        4 | 5 => Gemm::new().apply(&a.slice(0, ..4 + index / 2000 % 5)?, &a).map(drop),
        // SAFETY: one item changes one element.
        6 => unsafe { kernel.launch(&[1], &KernelArgs::new().tensor(&count).value(1i32)) },
        // SAFETY: the buffer is this device's own.
        7 => unsafe { Tensor::from_raw(&device, y.raw_buffer(), y.spec(), 0) }.map(drop),
        _ => Tensor::empty(&device, &TensorSpec::new(DType::U8, &[index % 10_000])?).map(drop),
    };
    let usage_after = |calls: std::ops::Range<usize>| {
        calls.into_iter().try_for_each(call).and(device.synchronize()).unwrap();
        (HEAP.get().1, driver.live_buffers.load(SeqCst), resident_bytes())
    };
    let (warm, last) = (usage_after(0..20_000), usage_after(20_000..20_000 + calls));
    assert_eq!(count.to_vec::<i32>().unwrap(), [2000 + calls as i32 / 10]);
    assert!(last.0 - warm.0 < 10_000 && last.1 == warm.1 && last.2 - warm.2 < 4 << 20, "{warm:?}, then {last:?}");
    drop((device, a, y, count, plan, kernel, sequence));
    assert_eq!(driver.live_buffers.load(SeqCst), at_first, "a device gives back all of its buffers");
}
