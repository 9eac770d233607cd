//! Turns a picture into the network's input.

use std::path::Path;

use clprim::ndarray::Array4;
use clprim::{Device, Tensor};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};

use crate::Result;

const SIDE: u32 = 224;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// The picture at `path`, or the bundled one, scaled and cropped to its middle square if it is not 224 x 224.
pub fn load(path: Option<&Path>) -> Result<RgbImage> {
    let picture = match path {
        Some(path) => read_upright(path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => image::load_from_memory(include_bytes!("../../../../examples/data/cat-224.png"))?,
    };
    let fits = (picture.width(), picture.height()) == (SIDE, SIDE);
    Ok(if fits { picture } else { picture.resize_to_fill(SIDE, SIDE, FilterType::CatmullRom) }.into_rgb8())
}

/// Cameras store a photo as the sensor lay, with a note of how to turn it.
fn read_upright(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// `count` normalised copies, with shape [count, 3, 224, 224] and the channels last in memory.
pub fn batch(device: &Device, picture: &RgbImage, count: usize) -> Result<Tensor> {
    let side = SIDE as usize;
    let pixels = Array4::from_shape_fn((1, side, side, 3), |(_, y, x, channel)| {
        (f32::from(picture.get_pixel(x as u32, y as u32)[channel]) / 255.0 - MEAN[channel]) / DEVIATION[channel]
    });
    let copies = Tensor::from_array(device, &pixels)?.broadcast_to(&[count, side, side, 3])?.contiguous()?;
    Ok(copies.permute(&[0, 3, 1, 2])?)
}
