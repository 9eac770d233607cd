//! Criterion benchmarks of the problems in the workload files: `cargo bench -- conv/` runs one file's.

use std::cell::LazyCell;
use std::path::Path;
use std::time::Duration;

use clprim::Device;
use clprim::internal::bench::bytes_moved;
use clprim::internal::check::Operands;
use clprim::internal::profile::read_problems;
use clprim::internal::runtime::Executable;
use criterion::{Criterion, SamplingMode, Throughput};

const WORKLOADS: &[&str] = &[
    "workloads/gemm.jsonl",
    "workloads/conv.jsonl",
    "workloads/conv-backward.jsonl",
    "workloads/pool.jsonl",
    "workloads/layers.jsonl",
    "workloads/tensors.jsonl",
    "../tuning/workloads/fft.jsonl",
];

fn time_workload(criterion: &mut Criterion, device: &Device, path: &Path) {
    let mut group = criterion.benchmark_group(path.file_stem().unwrap().to_string_lossy());
    group.sampling_mode(SamplingMode::Flat);
    for problem in read_problems(path).unwrap() {
        // Made on first use, so that a benchmark that is filtered out compiles nothing.
        let planned = LazyCell::new(|| {
            let (executable, operands) =
                (Executable::plan(device, &problem).unwrap(), Operands::random(device, &problem, 0).unwrap());
            let packed = operands.prepare(&executable).unwrap();
            operands.run(&executable).and_then(|()| device.synchronize()).unwrap();
            (executable, operands, packed)
        });
        let recipe = Executable::recipe_only(device, &problem).unwrap();
        let (flops, bytes) = (problem.flops() as u64, bytes_moved(&problem, &recipe) as u64);
        group.throughput(if flops > 0 { Throughput::Elements(flops) } else { Throughput::Bytes(bytes) });
        group.bench_function(problem.name.as_deref().unwrap_or(problem.op()), |bencher| {
            let (executable, operands, packed) = &*planned;
            let bindings = operands.bindings(packed.as_ref());
            bencher.iter(|| executable.run(&bindings).and_then(|()| device.synchronize()).unwrap());
        });
    }
}

#[allow(unsafe_code)]
fn main() {
    if std::env::var_os("POCL_AFFINITY").is_none() {
        // SAFETY: no other thread exists yet. Unpinned, PoCL often runs a short kernel on one core.
        unsafe { std::env::set_var("POCL_AFFINITY", "1") };
    }
    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = brief.measurement_time(Duration::from_secs(1)).configure_from_args();
    let device = Device::best().unwrap();
    for workload in WORKLOADS {
        time_workload(&mut criterion, &device, &Path::new(env!("CARGO_MANIFEST_DIR")).join(workload));
    }
    criterion.final_summary();
}
