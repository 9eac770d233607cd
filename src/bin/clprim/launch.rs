//! `clprim bench --launch`
#![allow(unsafe_code)]

use std::time::Instant;

use clprim::by_name::{Args, Problem};
use clprim::internal::runtime::bare_launch;
use clprim::{Binary, BinaryArgs, Device, DeviceOptions, KernelArgs, KernelSource, Result, Tensor};
use serde_json::json;

use crate::Outcome;

/// The rows take turns, a batch at a time, so that a change in the machine's load falls on all alike.
const BATCHES: usize = 200;
const BATCH: usize = 500;

const KERNELS: &str = "
typedef struct { int a, b, c; float x, y, z; } Six;
KERNEL none() {}
KERNEL three(global float* p, global float* q, global float* r) {}
KERNEL nine(global float* p, global float* q, global float* r, int a, int b, int c, float x, float y, float z) {}
KERNEL packed(global float* p, global float* q, global float* r, Six six) {}
KERNEL five(global float* p, global float* q, global float* r, global float* s, global float* t) {}
";

#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
struct Six([i32; 3], [f32; 3]);

type Row<'a> = (&'a str, &'a str, &'a dyn Fn() -> Result<()>);

pub fn execute(options: &DeviceOptions, json: bool) -> Outcome {
    let device = options.open()?;
    let tensor = || Tensor::from_slice(&device, &[16], &[1f32; 16]);
    let (a, b, y) = (tensor()?, tensor()?, tensor()?);
    let add = Binary::add();
    let plan = add.plan(&device, a.spec(), b.spec())?;
    let named = Problem::from_json(r#"{"op": "binary", "fn": "add", "a": [16], "b": [16]}"#)?;
    let named_plan = named.plan(&device)?;
    let named_args = || Args::new().tensor("a", &a).tensor("b", &b).tensor("y", &y);
    let (sequence, ()) = device.record(|| plan.run(BinaryArgs::new(&a, &b, &y)))?;
    // SAFETY: nothing here is mapped.
    let raw = unsafe { bare_launch(&sequence) }?;

    let build = |entry| KernelSource::new(entry, KERNELS).group(&[1]).build(&device);
    let (none, three, nine) = (build("none")?, build("three")?, build("nine")?);
    let (packed, five) = (build("packed")?, build("five")?);
    // SAFETY: each call below passes its kernel's parameters, and the kernels do nothing.
    let launch = |kernel: &clprim::UserKernel, args: KernelArgs<'_>| unsafe { kernel.launch(&[1], &args) };
    let pointers = || KernelArgs::new().pointer(&a).pointer(&b).pointer(&y);
    let foreign = [tensor()?, tensor()?, tensor()?, tensor()?, tensor()?];
    let handles = foreign.each_ref().map(Tensor::raw_buffer);
    let wrap_and_launch = || {
        // SAFETY: `foreign` keeps the buffers, and only this device works on them.
        let [p, q, r, s, t] = handles.map(|handle| unsafe { Tensor::from_raw(&device, handle, a.spec(), 0) });
        launch(&five, KernelArgs::new().pointer(&p?).pointer(&q?).pointer(&r?).pointer(&s?).pointer(&t?))
    };

    let rows: &[Row<'_>] = &[
        ("raw", "set the arguments of a 16-element add and enqueue it, through opencl3", &raw),
        ("plan", "the same kernel by plan.run", &|| plan.run(BinaryArgs::new(&a, &b, &y))),
        ("call", "the same by the one-call form", &|| add.run(BinaryArgs::new(&a, &b, &y))),
        ("apply", "the same, allocating its result", &|| add.apply(&a, &b).map(drop)),
        ("replay", "the same by a recorded sequence", &|| sequence.run()),
        ("kernel_0", "an empty user kernel with no arguments", &|| launch(&none, KernelArgs::new())),
        ("kernel_3", "with 3 buffers", &|| launch(&three, pointers())),
        ("kernel_9", "with 3 buffers and 6 scalars", &|| {
            launch(&nine, pointers().value(1).value(2).value(3).value(1f32).value(2f32).value(3f32))
        }),
        ("kernel_struct", "with 3 buffers and a struct", &|| launch(&packed, pointers().value(Six::default()))),
        ("wrap_5", "wrap 5 foreign buffers, and launch on them", &wrap_and_launch),
        ("by_name_plan", "the add by the plan of a problem from JSON", &|| named_plan.run(named_args())),
        ("by_name", "the same by that problem's one-call form", &|| named.run(named_args())),
    ];
    let medians = median_times(&device, rows)?;

    let results = rows.iter().zip(&medians).map(|(&(name, what, _), median)| (name, what, median, median / medians[0]));
    if json {
        let row = |(name, _, median, ratio)| json!({"name": name, "median_us": median, "ratio_to_raw": ratio});
        let results: Vec<_> = results.map(row).collect();
        println!("{}", json!({"device": device.info(), "calls": BATCHES * BATCH, "results": results}));
    } else {
        println!("{}: {} calls each, waiting after every {BATCH}", device.info().name, BATCHES * BATCH);
        results.for_each(|(name, what, median, ratio)| println!("{name:14} {median:7.2} us {ratio:5.2}x  {what}"));
    }
    Ok(())
}

/// Each row's microseconds for one call, in its median batch.
fn median_times(device: &Device, rows: &[Row<'_>]) -> Result<Vec<f64>> {
    rows.iter().try_for_each(|(_, _, call)| call())?;
    device.synchronize()?;
    let mut times = vec![Vec::new(); rows.len()];
    for _ in 0..BATCHES {
        for ((_, _, call), times) in rows.iter().zip(&mut times) {
            let start = Instant::now();
            (0..BATCH).try_for_each(|_| call())?;
            device.synchronize()?;
            times.push(start.elapsed().as_secs_f64() * 1e6 / BATCH as f64);
        }
    }
    Ok(times.iter_mut().map(|times| *times.select_nth_unstable_by(BATCHES / 2, f64::total_cmp).1).collect())
}
