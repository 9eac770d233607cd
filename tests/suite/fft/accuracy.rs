//! All three kinds against RustFFT in f64.

use clprim::num_complex::{Complex32, Complex64};
use clprim::{Device, Fft, Tensor};
use rustfft::FftPlanner;

use crate::common::{DEVICES, device};

const MOST_ERROR: f64 = 1e-6;

/// The relative L2 error.
fn error(got: impl IntoIterator<Item = Complex32>, want: &[Complex64]) -> f64 {
    let got: Vec<_> = got.into_iter().map(widen).collect();
    assert_eq!(got.len(), want.len());
    let wrong: f64 = got.iter().zip(want).map(|(got, want)| (got - want).norm_sqr()).sum();
    (wrong / want.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt()
}

fn widen(z: Complex32) -> Complex64 {
    Complex64::new(z.re.into(), z.im.into())
}

fn noise(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.f32() - 0.5).collect()
}

fn spectra(rows: impl IntoIterator<Item = Complex32>, length: usize) -> Vec<Complex64> {
    let mut rows: Vec<_> = rows.into_iter().map(widen).collect();
    FftPlanner::new().plan_fft_forward(length).process(&mut rows);
    rows
}

fn complex_error(device: &Device, rows: usize, length: usize) -> f64 {
    let x: Vec<_> = noise(2 * rows * length).chunks(2).map(|parts| Complex32::new(parts[0], parts[1])).collect();
    let y = Fft::new().apply(&Tensor::from_slice(device, &[rows, length], &x).unwrap()).unwrap();
    error(y.to_vec().unwrap(), &spectra(x, length))
}

/// The errors of r2c, and of c2r on the exact spectrum.
fn real_errors(device: &Device, rows: usize, length: usize) -> [f64; 2] {
    let (x, bins) = (noise(rows * length), length / 2 + 1);
    let whole = spectra(x.iter().map(Complex32::from), length);
    let halves: Vec<_> = whole.chunks(length).flat_map(|row| &row[..bins]).copied().collect();
    let forward = Fft::real_to_complex().apply(&Tensor::from_slice(device, &[rows, length], &x).unwrap()).unwrap();
    let rounded: Vec<_> = halves.iter().map(|z| Complex32::new(z.re as f32, z.im as f32)).collect();
    let back =
        Fft::complex_to_real(length).apply(&Tensor::from_slice(device, &[rows, bins], &rounded).unwrap()).unwrap();
    let samples: Vec<_> = x.iter().map(|&sample| widen(sample.into())).collect();
    [
        error(forward.to_vec().unwrap(), &halves),
        error(back.to_vec::<f32>().unwrap().iter().map(Complex32::from), &samples),
    ]
}

fn check_lengths(device: &Device, rows: usize, lengths: impl IntoIterator<Item = usize>) {
    let mut worst = (0.0, 0);
    for length in lengths {
        let [forward, back] = real_errors(device, rows, length);
        for (kind, error) in [("c2c", complex_error(device, rows, length)), ("r2c", forward), ("c2r", back)] {
            assert!(error < MOST_ERROR, "{kind} of {length} as {}: {error:e}", device.planning_info().name);
            worst = if error > worst.0 { (error, length) } else { worst };
        }
    }
    println!("the largest error is {:.2e}, at length {}", worst.0, worst.1);
}

#[test]
fn a_seeded_sample_of_lengths_is_accurate() {
    let mut random = fastrand::Rng::with_seed(4);
    check_lengths(device(), 11, (1..=32).chain((0..100).map(|_| random.usize(33..=4096))));
}

#[test]
fn long_lengths_are_accurate() {
    check_lengths(device(), 1, [30_030, 65_537, 1 << 18]);
}

#[test]
fn gpu_plans_are_accurate() {
    check_lengths(&DEVICES[1], 3, [1000]);
    check_lengths(&DEVICES[2], 3, [67]);
}

#[test]
#[ignore = "a long sweep; CLPRIM_AS makes it compile 6,000 kernels"]
fn every_length_to_2048_is_accurate() {
    check_lengths(device(), 11, 1..=2048);
}

#[test]
#[ignore = "takes 6 GB of memory"]
fn the_longest_promised_length_is_accurate() {
    let error = complex_error(device(), 1, 1 << 26);
    println!("the error is {error:.2e}");
    assert!(error < MOST_ERROR);
}

#[test]
#[ignore = "takes 3 GB of memory"]
fn a_small_gpu_transforms_a_large_image_there_and_back() {
    const EDGE: usize = 8192;
    let x = noise(EDGE * EDGE);
    let image = Tensor::from_slice(&DEVICES[2], &[EDGE, EDGE], &x).unwrap();
    let spectrum = Fft::real_to_complex().axes(&[0, 1]).apply(&image).unwrap();

    // The first row of the spectrum is the transform of the columns' sums.
    let sums =
        (0..EDGE).map(|column| x[column..].iter().step_by(EDGE).map(|&sample| f64::from(sample)).sum::<f64>() as f32);
    let first_row = spectrum.slice(0, 0..1).unwrap().to_vec().unwrap();
    assert!(error(first_row, &spectra(sums.map(Complex32::from), EDGE)[..EDGE / 2 + 1]) < MOST_ERROR);

    let back: Vec<f32> = Fft::complex_to_real(EDGE).axes(&[0, 1]).apply(&spectrum).unwrap().to_vec().unwrap();
    let error =
        error(back.iter().map(Complex32::from), &x.iter().map(|&sample| widen(sample.into())).collect::<Vec<_>>());
    println!("the error there and back is {error:.2e}");
    assert!(error < MOST_ERROR);
}
