//! Users' own OpenCL C.

use std::time::Duration;

use clprim::half::f16;
use clprim::{DType, KernelArgs, KernelSource, Tensor, TunableKernel, UserKernel};

use super::{assert_refused, open, values, whole_numbers};
use crate::common::device;

const ROW_STATISTICS: &str = "
typedef struct { int columns; float scale; } Rows;
KERNEL row_statistics(INPUT(DATA, x), global float* y, Rows rows, local real* shared) {
    OPEN(x);
    const real value = local_index() < rows.columns ? LOAD(DATA, 1, x + group_index() * rows.columns + local_index()) : 0;
    const real3 found = (real3)(group_sum(value, shared), group_max(value, shared), group_min(value, shared));
    if (local_index() == GROUP_SIZE - 1) vstore3(rows.scale * found, group_index(), y);
}";

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Rows {
    columns: i32,
    scale: f32,
}

fn row_statistics() -> UserKernel {
    let source = KernelSource::new("row_statistics", ROW_STATISTICS).define("real3", "float3");
    source.dtype(DType::F16).group(&[37]).build(device()).unwrap()
}

#[test]
fn a_kernel_takes_views_structs_and_local_memory_and_reduces_over_its_group() {
    let numbers: Vec<f32> = whole_numbers(4 * 37, 0).iter().zip(0u8..).map(|(v, at)| v * f32::from(at)).collect();
    let halves: Vec<_> = numbers.iter().map(|&value| f16::from_f32(value)).collect();
    let x = Tensor::from_slice(device(), &[4, 37], &halves).unwrap().slice(0, 1..).unwrap();
    let y = Tensor::from_slice(device(), &[3, 3], &[0f32; 9]).unwrap();
    let args = KernelArgs::new().tensor(&x).pointer(&y).value(Rows { columns: 37, scale: 2.0 }).local(4 * 37);
    // SAFETY: three groups read three rows, and write three values each.
    unsafe { row_statistics().launch(&[3], &args) }.unwrap();

    let fold = |row: &[f32], join: fn(f32, f32) -> f32| 2.0 * row.iter().copied().reduce(join).unwrap();
    let expected =
        numbers[37..].chunks(37).flat_map(|row| [|a, b| a + b, f32::max, f32::min].map(|join| fold(row, join)));
    assert_eq!(values(&y), expected.collect::<Vec<_>>());
}

#[test]
fn arguments_that_do_not_fit_are_refused_before_the_launch() {
    let (kernel, y) = (row_statistics(), Tensor::from_slice(device(), &[9], &[0f32; 9]).unwrap());
    let (view, foreign) = (y.slice(0, 1..).unwrap(), y.to_device(&crate::common::DEVICES[1]).unwrap());
    let (start, rows) = (KernelArgs::new().tensor(&y), Rows { columns: 0, scale: 1.0 });
    for (groups, args, words) in [
        (&[1][..], start.clone().pointer(&y).value(rows), "5 parameters, not 4"),
        (&[1], start.clone().pointer(&view).value(rows).local(148), "byte 4"),
        (&[1], start.clone().pointer(&foreign).value(rows).local(148), "another device"),
        (&[1], start.clone().value(1u8).value(rows).local(148), "parameter 3"),
        (&[1], start.clone().pointer(&y).value(rows).local(1 << 30), "local memory"),
        (&[], start.clone().pointer(&y).value(rows).local(148), "1 to 3 dimensions"),
        (&[usize::MAX], start.clone().pointer(&y).value(rows).local(148), "too large"),
    ] {
        // SAFETY: each is refused.
        assert_refused(unsafe { kernel.launch(groups, &args) }, words);
    }
}

#[test]
fn a_build_error_points_to_the_users_own_line() {
    let source = KernelSource::new("broken", "KERNEL broken(global int* x) {\n\n    x[0] = nonsense;\n}");
    assert_refused(source.clone().define("LINES", "1 +\n2").file_name("mine.cl").build(device()), "mine.cl:3:");
    assert_refused(source.clone().define("A B", 1).build(device()), "cannot name a macro");
    assert_refused(source.clone().define("GROUP_SIZE", 1).build(device()), "`group`");
    assert_refused(source.group(&[1 << 20]).build(device()), "limit");
    assert_refused(KernelSource::new("absent", "kernel void other() {}").build(device()), "absent");
}

#[test]
fn plain_opencl_runs_in_two_dimensions_without_the_prelude() {
    let text = "kernel void places(global int* y) { int real = get_global_id(1); y[4 * real + get_global_id(0)] = 10 * real + get_local_id(0); }";
    let kernel = KernelSource::new("places", text).prelude(false).group(&[2, 1]).build(device()).unwrap();
    let y = Tensor::from_slice(device(), &[2, 4], &[-1; 8]).unwrap();
    // SAFETY: 4 by 2 items write one element each.
    unsafe { kernel.launch(&[2, 2], &KernelArgs::new().pointer(&y)) }.unwrap();
    assert_eq!(y.to_vec::<i32>().unwrap(), [0, 1, 0, 1, 10, 11, 10, 11]);
}

#[test]
fn tuning_keeps_the_fastest_right_defines_in_the_profile() {
    let folder = tempfile::tempdir().unwrap();
    let profile = folder.path().join("profile.json");
    let device = open(|options| options.profile(&profile));
    let text = "KERNEL delay(global int* y) { *y = DELAY; }";
    let tunable = TunableKernel::new(KernelSource::new("delay", text).group(&[1])).choose("DELAY", &[60, 0, 20]);
    let y = Tensor::from_slice(&device, &[1], &[-1]).unwrap();
    let launch = |kernel: &UserKernel| {
        std::thread::sleep(Duration::from_millis(kernel.defined("DELAY").unwrap() as u64));
        // SAFETY: one item writes one element.
        unsafe { kernel.launch(&[1], &KernelArgs::new().pointer(&y)) }
    };
    let is_right = |kernel: &UserKernel| Ok(launch(kernel).and(y.to_vec::<i32>())? != [0]);
    let delay = |kernel: clprim::Result<UserKernel>| kernel.unwrap().defined("DELAY").unwrap();
    assert_eq!(delay(tunable.build(&device)), 60);
    assert_eq!(delay(tunable.tune(&device, Duration::from_secs(300), launch, is_right)), 20);

    let reopen = || open(|options| options.profile(&profile));
    assert_eq!(delay(tunable.build(&reopen())), 20);
    assert_eq!(delay(tunable.clone().key("another size").build(&reopen())), 60);
    let mut edited: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(&profile).unwrap()).unwrap();
    edited["entries"][0]["parameters"]["DELAY"] = 7.into();
    std::fs::write(&profile, edited.to_string()).unwrap();
    assert_eq!(delay(tunable.build(&reopen())), 60, "a value that was never offered is not used");
}

#[test]
#[ignore = "scripts/test_drivers.py runs it under Oclgrind, to prove that faults are reported"]
fn planted_race() {
    assert!(device().info().name.contains("Oclgrind"), "only a simulator may run this");
    let text = "KERNEL race(global int* y) {
        local int shared[GROUP_SIZE];
        shared[local_index()] = local_index();
        y[local_index() + 1000] = shared[GROUP_SIZE - 1 - local_index()];
    }";
    let kernel = KernelSource::new("race", text).group(&[2]).build(device()).unwrap();
    let y = Tensor::from_slice(device(), &[2], &[7; 2]).unwrap();
    // SAFETY: the simulator reports the stray writes, and does not make them.
    unsafe { kernel.launch(&[1], &KernelArgs::new().pointer(&y)) }.unwrap();
    assert_eq!(y.to_vec::<i32>().unwrap(), [7; 2]);
}
