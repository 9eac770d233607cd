//! The names of the prelude that users' kernels may rely on: all that docs/embedding.md lists, and no others.

use clprim::{DType, KernelArgs, KernelSource, Tensor};

use crate::common::device;
use crate::sources::words;

/// Each item takes 16 numbers through every storage type and every count of lanes, adding 1 at each step.
const EVERY_NAME: &str = "
#define THROUGH(type, lanes, place)                                    \\
    for (int at = 0; at < 16; at += lanes) {                           \\
        global type* stored = (global type*)(room + 128 * place) + at; \\
        STORE(type, lanes, stored, LOAD(DATA, lanes, y + at) + 1);     \\
        STORE(DATA, lanes, y + at, LOAD(type, lanes, stored));         \\
    }
KERNEL every_name(INPUT(DATA, x), OUTPUT(DATA, y), OUTPUT(u8, room), OUTPUT(i64, facts)) {
    local real shared[GROUP_SIZE];
    OPEN(x); OPEN(y); OPEN(room); OPEN(facts);
    const index_t item = global_index();
    const real ours = LOAD(DATA, 1, x + item);
    y += 16 * item, room += 1024 * item, facts += 7 * item;
    for (int at = 0; at < 16; at++) STORE(DATA, 1, y + at, ours + at);
    THROUGH(f32, 16, 0) THROUGH(f16, 8, 1) THROUGH(bf16, 4, 2) THROUGH(u8, 2, 3) THROUGH(i32, 1, 4) THROUGH(i64, 4, 5)
#if WITH_F64
    THROUGH(f64, 2, 6)
#endif
    facts[0] = group_index(), facts[1] = local_index(), facts[2] = sizeof(real), facts[3] = sizeof(index_t);
    facts[4] = group_sum(ours, shared), facts[5] = group_max(ours, shared), facts[6] = group_min(ours, shared);
}";

#[test]
fn every_promised_name_compiles_and_means_what_the_guide_says() {
    for (dtype, index_bytes) in [(DType::F32, 4), (DType::F64, 8)] {
        let is_f64 = dtype == DType::F64;
        if is_f64 && !device().info().has_f64 {
            continue;
        }
        let source = KernelSource::new("every_name", EVERY_NAME).define("WITH_F64", u8::from(is_f64));
        let kernel = source.dtype(dtype).wide_indices(index_bytes == 8).group(&[2]).build(device()).unwrap();
        let upload = |values: &[f32]| match is_f64 {
            true => Tensor::from_slice(device(), &[values.len()], &Vec::from_iter(values.iter().map(|&v| v as f64))),
            false => Tensor::from_slice(device(), &[values.len()], values),
        };
        let (x, y) =
            (upload(&[99.0, 1.0, 5.0, 30.0, 20.0]).unwrap().slice(0, 1..).unwrap(), upload(&[0.0; 64]).unwrap());
        let room = Tensor::from_slice(device(), &[4096], &[0u8; 4096]).unwrap();
        let facts = Tensor::from_slice(device(), &[4, 7], &[0i64; 28]).unwrap();
        // SAFETY: each of the four items has its own part of `y`, `room` and `facts`, and reads one element of `x`.
        unsafe { kernel.launch(&[2], &KernelArgs::new().tensor(&x).tensor(&y).tensor(&room).tensor(&facts)) }.unwrap();

        let steps = 6 + u8::from(is_f64);
        let expected: Vec<_> =
            [1, 5, 30, 20].iter().flat_map(|x| (0..16).map(move |at| f32::from(x + at + steps))).collect();
        assert_eq!(y.to_bytes().unwrap(), upload(&expected).unwrap().to_bytes().unwrap(), "{dtype}");
        let of_item = |item: i64| {
            let [sum, largest, least] = [[6, 5, 1], [50, 30, 20]][item as usize / 2];
            [item / 2, item % 2, dtype.size() as i64, index_bytes, sum, largest, least]
        };
        assert_eq!(facts.to_vec::<i64>().unwrap(), [0, 1, 2, 3].map(of_item).concat(), "{dtype}");
    }
}

#[test]
fn the_guide_and_the_rustdoc_promise_the_names_that_are_tested() {
    let table = include_str!("../../../docs/embedding.md").split("| In the prelude |").nth(1).unwrap();
    let first_cells = table.lines().skip(2).take_while(|row| !row.is_empty()).map(|row| row.split('|').nth(1).unwrap());
    let promised: Vec<_> =
        first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2).flat_map(|code| words(code).next())).collect();
    assert!(promised.len() >= 23, "{promised:?}");
    let rustdoc = include_str!("../../../src/runtime/user_kernel/source.rs").split("# The prelude").nth(1).unwrap();
    for name in promised {
        assert!(words(EVERY_NAME).any(|word| word == name), "no test compiles {name}");
        assert!(rustdoc.contains(&format!("`{name}`")), "the rustdoc of KernelSource lacks {name}");
    }
}
