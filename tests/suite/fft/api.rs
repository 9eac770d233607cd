//! The public types, and the example that uses them.

use clprim::ndarray::{Array1, Array2, array};
use clprim::num_complex::Complex32;
use clprim::{ComplexUnary, DType, DeviceOptions, Fft, FftArgs, Tensor, TensorSpec};
use image::{Rgba, RgbaImage, imageops};

use crate::common::{DEVICES, device};

#[allow(dead_code)]
#[path = "../../../examples/align_images.rs"]
mod align_images;

fn waves(shape: &[usize]) -> Tensor {
    let values: Vec<_> = (0..shape.iter().product()).map(|k: usize| Complex32::cis((k * k % 1001) as f32)).collect();
    Tensor::from_slice(device(), shape, &values).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<Complex32> {
    tensor.to_vec().unwrap()
}

#[test]
fn in_place_gives_the_same_bits() {
    for shape in [[9, 60], [1, 20_000]] {
        let (x, fft) = (waves(&shape), Fft::new().axes(&[0, 1]));
        let apart = fft.apply(&x).unwrap();
        fft.run(FftArgs::new(&x, &x)).unwrap();
        assert_eq!(numbers(&x), numbers(&apart));
    }
}

#[test]
fn a_plan_takes_complex_tensors_and_refuses_misuse() {
    let (x, fft) = (waves(&[3, 16]), Fft::new());
    let plan = fft.plan(device(), x.spec()).unwrap();
    let y = Tensor::empty(device(), &fft.output_spec(x.spec()).unwrap()).unwrap();
    plan.run(FftArgs::new(&x, &y)).unwrap();
    assert_eq!(numbers(&y), numbers(&fft.apply(&x).unwrap()));

    let refusal = |x, y| plan.run(FftArgs::new(x, y)).unwrap_err().to_string();
    let foreign = Tensor::empty(&DEVICES[1], x.spec()).unwrap();
    assert!(refusal(&foreign, &y).contains("another device"));
    assert!(refusal(&x, &x).contains("overlaps"));
    fft.in_place(true).plan(device(), x.spec()).unwrap().run(FftArgs::new(&x, &x)).unwrap();
    assert_eq!(numbers(&x), numbers(&y));
}

#[test]
fn a_view_transforms_as_its_copy_does() {
    let view = waves(&[12, 21]).slice(1, 1..20).unwrap().permute(&[1, 0]).unwrap();
    let copy = Tensor::from_slice(device(), view.shape(), &numbers(&view)).unwrap();
    assert_eq!(numbers(&Fft::new().apply(&view).unwrap()), numbers(&Fft::new().apply(&copy).unwrap()));
}

#[test]
fn complex_to_real_keeps_its_input_unless_allowed_not_to() {
    let (x, inverse) = (waves(&[6, 5]), Fft::complex_to_real(8).axes(&[0, 1]));
    let before = numbers(&x);
    let y: Array2<f32> = inverse.apply(&x).unwrap().to_array().unwrap();
    assert_eq!(numbers(&x), before);

    let frugal = inverse.overwrite_input(true);
    assert_eq!(frugal.plan(device(), x.spec()).unwrap().scratch_bytes(), 0);
    assert_eq!(frugal.apply(&x).unwrap().to_array::<f32, _>().unwrap(), y);
}

#[test]
fn a_thousand_plans_leave_no_memory_behind() {
    const POOL_BYTES: usize = 1 << 20;
    let device = DeviceOptions::from_env().without_profile().pool_limit(POOL_BYTES).open().unwrap();
    let idle = device.memory_stats().used_bytes;
    for (rows, columns) in (0..1000).map(|turn| (100 + turn / 40, 100 + turn % 40)) {
        let spectrum = TensorSpec::new(DType::ComplexF32, &[rows, columns / 2 + 1]).unwrap();
        let plan = Fft::complex_to_real(columns).axes(&[0, 1]).plan(&device, &spectrum).unwrap();
        assert!(plan.table_bytes() > 0 && plan.table_bytes() < 100 * (rows + columns), "{}", plan.table_bytes());
    }
    let stats = device.memory_stats();
    assert!(stats.used_bytes <= idle + stats.scratch_bytes, "{stats:?}");
    assert!(stats.peak_bytes < 1 << 20 && stats.pooled_bytes <= POOL_BYTES, "{stats:?}");
}

#[test]
fn wrong_operands_are_clear_errors() {
    let refusal = |fft: Fft, dtype, shape: &[usize]| {
        fft.output_spec(&TensorSpec::new(dtype, shape).unwrap()).unwrap_err().to_string()
    };
    assert!(refusal(Fft::complex_to_real(12), DType::ComplexF32, &[5]).contains("does not match the real length 12"));
    assert!(refusal(Fft::complex_to_real(0), DType::ComplexF32, &[1]).contains("length is zero"));
    assert!(refusal(Fft::new(), DType::F32, &[8, 2]).contains("must be complex"));
    assert!(refusal(Fft::new(), DType::F16, &[8, 3]).contains("last axis of 2"));
    assert!(refusal(Fft::real_to_complex(), DType::ComplexF32, &[8]).contains("must be real"));
    let halves = Fft::real_to_complex().output_spec(&TensorSpec::new(DType::F16, &[3, 8]).unwrap()).unwrap();
    assert_eq!((halves.dtype(), halves.shape()), (DType::F16, &[3, 5, 2][..]));
}

#[test]
fn extreme_sizes_keep_their_magnitude_and_phase() {
    let sizes = array![0.0f32, 1e-30, 1.0, 1e30];
    let z = Tensor::from_array(device(), &sizes.mapv(|size| Complex32::new(0.6, -0.8) * size)).unwrap();
    let magnitudes: Array1<f32> = ComplexUnary::magnitude().apply(&z).unwrap().to_array().unwrap();
    let phases = numbers(&ComplexUnary::normalize().apply(&z).unwrap());
    for ((size, magnitude), phase) in sizes.into_iter().zip(magnitudes).zip(phases) {
        assert!((magnitude - size).abs() <= 1e-6 * size, "{magnitude} for {size}");
        assert!((phase - Complex32::new(0.6, -0.8) * f32::from(size > 0.0)).norm() < 1e-6, "{phase} for {size}");
    }
}

#[test]
fn the_example_aligns_and_stitches_two_parts_of_a_scene() {
    let mut random = fastrand::Rng::with_seed(1);
    let grain = RgbaImage::from_fn(200, 150, |_, _| Rgba([random.u8(..), random.u8(..), random.u8(..), 255]));
    let scene = imageops::blur(&grain, 1.0);
    let part = |x, y, width, height| imageops::crop_imm(&scene, x, y, width, height).to_image();
    let (first, second) = (part(0, 37, 131, 113), part(83, 0, 117, 101));
    assert_eq!(align_images::find_shift(device(), &first, &second).unwrap(), [83, -37]);
    assert_eq!(align_images::find_shift(device(), &second, &first).unwrap(), [-83, 37]);

    let stitched = align_images::stitch(&first, &second, [83, -37]);
    assert_eq!(stitched.dimensions(), scene.dimensions());
    assert_eq!([stitched[(5, 140)], stitched[(190, 5)]], [scene[(5, 140)], scene[(190, 5)]]);
}

#[test]
fn the_example_tells_parts_that_overlap_from_those_that_do_not() {
    let cat = image::load_from_memory(include_bytes!("../../../examples/data/cat-224.png")).unwrap().to_rgba8();
    // The sizes of the test above, so that the transforms are the same.
    let part = |x, y, width, height| imageops::crop_imm(&cat, x, y, width, height).to_image();
    let blank = RgbaImage::new(117, 101);
    let first = part(0, 0, 131, 113);
    for (second, overlaps) in [(part(70, 50, 117, 101), true), (part(100, 120, 117, 101), false), (blank, false)] {
        let shift = align_images::find_shift(device(), &first, &second).unwrap();
        assert_eq!(align_images::agree(&first, &second, shift), overlaps, "at {shift:?}");
    }
}
