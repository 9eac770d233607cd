//! The rules by which resizing and sampling choose their inputs, and the table of them that a resize's kernels read.

use serde::{Deserialize, Serialize};

/// How [`Interpolate`](crate::Interpolate) and [`GridSample`](crate::GridSample) find a value between elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Interpolation {
    /// One element. By default, a resize's output i is input ⌊i · in / out⌋.
    #[default]
    Nearest,
    /// Linear along each spatial axis, however many there are.
    Bilinear,
    /// Keys' cubic convolution of four elements along each spatial axis.
    Bicubic,
}

/// Where output i of a resize lies among the inputs. The names are ONNX's, and `scale` is out / in unless it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResizeCoordinates {
    /// (i + ½) / scale − ½.
    HalfPixel,
    /// The same, but a lone output lies at 0.
    PytorchHalfPixel,
    /// The same as `HalfPixel`, moved so that the centres coincide even if the size is not scale · in.
    HalfPixelSymmetric,
    /// i / scale.
    Asymmetric,
    /// i · (in − 1) / (out − 1), whatever the scale.
    AlignCorners,
}

/// Which input a position takes in [`Interpolation::Nearest`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NearestRounding {
    /// The one at or before it.
    #[default]
    Floor,
    /// The one at or after it.
    Ceil,
    /// The nearer, and the earlier of two as near.
    RoundPreferFloor,
    /// The nearer, and the later of two as near.
    RoundPreferCeil,
    /// PyTorch's `nearest`, ⌊i / scale⌋ in f32; or with [`ResizeCoordinates::HalfPixel`], its `nearest-exact`.
    Pytorch,
}

/// What [`GridSample`](crate::GridSample) finds outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GridPadding {
    /// Zero.
    #[default]
    Zeros,
    /// The nearest pixel of the edge.
    Border,
    /// The image mirrored about its edges, again and again.
    Reflection,
}

impl Interpolation {
    pub(super) const ALL: [Self; 3] = [Self::Nearest, Self::Bilinear, Self::Bicubic];

    /// The inputs of one output along an axis.
    pub(super) fn taps(self) -> usize {
        match self {
            Self::Nearest => 1,
            Self::Bilinear => 2,
            Self::Bicubic => 4,
        }
    }
}

impl GridPadding {
    /// Its name in `grid_corners.cl`.
    pub(super) fn kernel_name(self) -> &'static str {
        match self {
            Self::Zeros => "ZEROS",
            Self::Border => "BORDER",
            Self::Reflection => "REFLECTION",
        }
    }
}

/// An entry of the table: a `uint`, or the bits of a `float`.
pub type Word = [u8; 4];

/// The resizing of one axis.
#[derive(Clone, Copy)]
pub struct AxisResize {
    pub from: usize,
    pub to: usize,
    pub scale: Option<f64>,
    pub mode: Interpolation,
    pub coordinates: ResizeCoordinates,
    pub rounding: NearestRounding,
    pub cubic_coefficient: f64,
}

impl AxisResize {
    /// Without a scale this is one division of whole numbers, so it is exact wherever rounding would notice.
    fn position(&self, at: f64) -> f64 {
        let (from, to) = (self.from as f64, self.to as f64);
        let (inputs, outputs) = self.scale.map_or((from, to), |scale| (1.0, scale));
        let half_pixel = ((2.0 * at + 1.0) * inputs - outputs) / (2.0 * outputs);
        match self.coordinates {
            ResizeCoordinates::PytorchHalfPixel if self.to == 1 => 0.0,
            ResizeCoordinates::HalfPixel | ResizeCoordinates::PytorchHalfPixel => half_pixel,
            ResizeCoordinates::HalfPixelSymmetric => half_pixel + (from - to * inputs / outputs) / 2.0,
            ResizeCoordinates::Asymmetric => at * inputs / outputs,
            ResizeCoordinates::AlignCorners => at * (from - 1.0) / (to - 1.0).max(1.0),
        }
    }

    fn nearest(&self, at: f64) -> f64 {
        match self.rounding {
            NearestRounding::Floor => self.position(at).floor(),
            NearestRounding::Ceil => self.position(at).ceil(),
            NearestRounding::RoundPreferFloor => (self.position(at) - 0.5).ceil(),
            NearestRounding::RoundPreferCeil => (self.position(at) + 0.5).floor(),
            NearestRounding::Pytorch => {
                let step = self.scale.map_or(self.from as f32 / self.to as f32, |scale| scale.recip() as f32);
                let centre = if self.coordinates == ResizeCoordinates::HalfPixel { 0.5 } else { 0.0 };
                ((at + centre) as f32 * step).floor().into()
            }
        }
    }

    /// The first input of output `at`, before it is clamped, and the weights from there on.
    fn weights(&self, at: f64) -> (f64, [f64; 4]) {
        let (a, position) = (self.cubic_coefficient, self.position(at));
        match self.mode {
            Interpolation::Nearest => (self.nearest(at), [1.0, 0.0, 0.0, 0.0]),
            Interpolation::Bilinear => {
                let position = position.max(0.0);
                (position.floor(), [1.0 - position.fract(), position.fract(), 0.0, 0.0])
            }
            Interpolation::Bicubic => {
                let near = |d: f64| ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0;
                let (after, before) = (position - position.floor(), position.floor() + 1.0 - position);
                let far = [a * after * before * before, a * before * after * after];
                (position.floor() - 1.0, [far[0], near(after), near(before), far[1]])
            }
        }
    }

    /// Every output with each of its inputs and that input's weight.
    fn taps(&self) -> impl Iterator<Item = (u32, u32, f32)> {
        (0..self.to as u32).flat_map(move |at| {
            let (first, weights) = self.weights(at.into());
            let input = move |tap: usize| (first + tap as f64).clamp(0.0, (self.from - 1) as f64) as u32;
            (0..self.mode.taps()).map(move |tap| (at, input(tap), weights[tap] as f32))
        })
    }

    /// Writes each output's inputs and weights.
    pub fn write_taps(&self, pairs: &mut [Word]) {
        for (pair, (_, input, weight)) in pairs.as_chunks_mut().0.iter_mut().zip(self.taps()) {
            *pair = [input.to_ne_bytes(), weight.to_ne_bytes()];
        }
    }

    /// Writes the outputs and weights that each input goes into, and gives the most that any has.
    ///
    /// Input i's lie from `bounds[i]` to `bounds[i + 1]`.
    pub fn write_transposed_taps(&self, bounds: &mut [Word], pairs: &mut [Word]) -> usize {
        let count_up = |word: &mut Word| {
            let before = u32::from_ne_bytes(*word);
            *word = (before + 1).to_ne_bytes();
            before as usize
        };
        // A counting sort: each input's count becomes its start, and then moves on to its end as its pairs are placed.
        let ends = &mut bounds[1..];
        let most = self.taps().map(|(_, input, _)| count_up(&mut ends[input as usize]) + 1).max();
        ends.iter_mut()
            .fold(0, |start: u32, end| start + u32::from_ne_bytes(std::mem::replace(end, start.to_ne_bytes())));
        for (output, input, weight) in self.taps() {
            pairs.as_chunks_mut().0[count_up(&mut ends[input as usize])] = [output.to_ne_bytes(), weight.to_ne_bytes()];
        }
        most.unwrap_or(0)
    }
}
