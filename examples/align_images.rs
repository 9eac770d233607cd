//! Finds the shift between two overlapping photos by phase correlation, and stitches them.
//!
//! `cargo run --release --example align_images -- left.jpg right.jpg --output stitched.png`

use std::error::Error;
use std::f32::consts::FRAC_PI_2;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clprim::ndarray::Array2;
use clprim::{ComplexBinary, ComplexBinaryArgs, ComplexUnary, ComplexUnaryArgs, Device, Fft, Tensor, next_fast_len};
use image::{Pixel, RgbaImage, imageops};

/// The width over which a photo fades out at its edges, which would otherwise match each other best.
const FADE_PIXELS: f32 = 8.0;

/// Where two photos show the same thing, their edges correlate by more than this, even through noise and JPEG.
const LEAST_CORRELATION: f64 = 0.3;

/// A few pixels can agree by chance, so the correlation must also be this many times what chance usually gives.
const LEAST_SIGNIFICANCE: f64 = 15.0;

/// Finds the shift between two overlapping photos, and stitches them.
#[derive(Parser)]
struct Arguments {
    /// A PNG or JPEG.
    first: PathBuf,
    /// Another, of any size, at the same scale and angle.
    second: PathBuf,
    /// The PNG to write.
    #[arg(long, default_value = "stitched.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let open = |path: &PathBuf| image::open(path).map_err(|error| format!("{}: {error}", path.display()));
    let (first, second) = (open(&arguments.first)?.to_rgba8(), open(&arguments.second)?.to_rgba8());
    let [right, down] = find_shift(&Device::best()?, &first, &second)?;
    if !agree(&first, &second, [right, down]) {
        return Err("the photos have nothing in common, or too little to align them".into());
    }
    println!("the second photo lies {right} pixels right of the first, and {down} down");
    let saved = stitch(&first, &second, [right, down]).save_with_format(&arguments.output, image::ImageFormat::Png);
    saved.map_err(|error| format!("{}: {error}", arguments.output.display()))?;
    println!("wrote {}", arguments.output.display());
    Ok(())
}

/// Where the top left corner of `second` lies in `first`: right, then down. Any two photos have a best shift.
pub fn find_shift(device: &Device, first: &RgbaImage, second: &RgbaImage) -> clprim::Result<[i64; 2]> {
    // With room for both photos side by side, no two shifts wrap round to the same place.
    let rows = next_fast_len((first.height() + second.height()) as usize);
    let columns = next_fast_len((first.width() + second.width()) as usize);
    let forward = Fft::real_to_complex().axes(&[0, 1]).padded_to(&[rows, columns]);
    let spectrum = forward.apply(&Tensor::from_array(device, &brightness(first))?)?;
    let other = forward.apply(&Tensor::from_array(device, &brightness(second))?)?;

    // A shift changes only the phases, and their difference is the spectrum of one spike.
    ComplexBinary::mul_conjugate().run(ComplexBinaryArgs::new(&spectrum, &other, &spectrum))?;
    ComplexUnary::normalize().run(ComplexUnaryArgs::new(&spectrum, &spectrum))?;
    let inverse = Fft::complex_to_real(columns).axes(&[0, 1]).overwrite_input(true);
    let correlation: Array2<f32> = inverse.apply(&spectrum)?.to_array()?;

    let (row, column) = correlation.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or((0, 0), |(at, _)| at);
    let signed = |at: usize, size: u32, period: usize| at as i64 - if at < size as usize { 0 } else { period as i64 };
    Ok([signed(column, first.width(), columns), signed(row, first.height(), rows)])
}

/// Whether the photos have the same edges where this shift makes them overlap.
pub fn agree(first: &RgbaImage, second: &RgbaImage, [right, down]: [i64; 2]) -> bool {
    let gray = |photo: &RgbaImage, x: i64, y: i64| f64::from(photo[(x as u32, y as u32)].to_luma()[0]);
    let slopes = |photo, x, y| [gray(photo, x + 1, y), gray(photo, x, y + 1)].map(|next| next - gray(photo, x, y));
    let overlap =
        |shift: i64, first: u32, second: u32| shift.max(0)..i64::from(first).min(shift + i64::from(second)) - 1;
    let (mut product, mut squares, mut count) = (0.0, [0.0; 2], 0.0f64);
    for y in overlap(down, first.height(), second.height()) {
        for x in overlap(right, first.width(), second.width()) {
            for (a, b) in slopes(first, x, y).into_iter().zip(slopes(second, x - right, y - down)) {
                (product, squares, count) = (product + a * b, [squares[0] + a * a, squares[1] + b * b], count + 1.0);
            }
        }
    }
    // Without any edge this is NaN, which passes neither test.
    let correlation = product / f64::sqrt(squares[0] * squares[1]);
    correlation > LEAST_CORRELATION && correlation * count.sqrt() > LEAST_SIGNIFICANCE
}

/// Brightness less its mean, fading out at the edges.
fn brightness(photo: &RgbaImage) -> Array2<f32> {
    let (rows, columns) = (photo.height() as usize, photo.width() as usize);
    let mut gray = Array2::from_shape_fn((rows, columns), |(y, x)| f32::from(photo[(x as u32, y as u32)].to_luma()[0]));
    let mean = (gray.fold(0.0, |sum, &value| sum + f64::from(value)) / gray.len() as f64) as f32;
    let fade = |at: usize, size: usize| {
        let inside = (at.min(size - 1 - at) as f32 + 0.5) / FADE_PIXELS;
        if inside < 1.0 { (inside * FRAC_PI_2).sin().powi(2) } else { 1.0 }
    };
    gray.indexed_iter_mut().for_each(|((y, x), value)| *value = (*value - mean) * fade(y, rows) * fade(x, columns));
    gray
}

/// Both photos on a transparent canvas, the second on top.
pub fn stitch(first: &RgbaImage, second: &RgbaImage, [right, down]: [i64; 2]) -> RgbaImage {
    let extent =
        |shift: i64, first: u32, second: u32| (i64::from(first).max(shift + i64::from(second)) - shift.min(0)) as u32;
    let mut canvas =
        RgbaImage::new(extent(right, first.width(), second.width()), extent(down, first.height(), second.height()));
    imageops::overlay(&mut canvas, first, -right.min(0), -down.min(0));
    imageops::overlay(&mut canvas, second, right.max(0), down.max(0));
    canvas
}
