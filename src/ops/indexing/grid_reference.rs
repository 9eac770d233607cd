//! The plain definition of grid sampling.

use super::taps::{GridPadding, Interpolation};
use crate::plan::{HostTensors, Reference};

pub struct Rule {
    pub mode: Interpolation,
    pub padding: GridPadding,
    pub align_corners: bool,
}

/// The weight of a pixel that is `offset` before the position, and its derivative.
fn cubic(offset: f64) -> (f64, f64) {
    let (a, d) = (-0.75, offset.abs());
    let [c0, c1, c2, c3] = if d <= 1.0 { [1.0, 0.0, -(a + 3.0), a + 2.0] } else { [-4.0 * a, 8.0 * a, -5.0 * a, a] };
    (c0 + c1 * d + c2 * d * d + c3 * d * d * d, offset.signum() * (c1 + 2.0 * c2 * d + 3.0 * c3 * d * d))
}

impl Rule {
    /// A position brought into an axis of `size`, and the derivative of that.
    fn padded(&self, position: f64, size: f64) -> (f64, f64) {
        let (low, span) = if self.align_corners { (0.0, size - 1.0) } else { (-0.5, size) };
        let (position, slope) = match (self.padding, (position - low).rem_euclid(2.0 * span)) {
            (GridPadding::Zeros, _) => return (position, 1.0),
            (GridPadding::Reflection, turned) if turned > span => (low + 2.0 * span - turned, -1.0),
            (GridPadding::Reflection, turned) if span > 0.0 => (low + turned, 1.0),
            _ => (position, 1.0),
        };
        (position.clamp(0.0, size - 1.0), if position > 0.0 && position < size - 1.0 { slope } else { 0.0 })
    }

    /// The pixels that a coordinate reads along an axis of `size`, each with its weight and that weight's derivative.
    fn taps(&self, coordinate: f64, size: f64) -> Vec<(usize, f64, f64)> {
        let scale = if self.align_corners { size - 1.0 } else { size } / 2.0;
        // Positions are f32, and their rounding decides which pixels are read.
        let position = f64::from((coordinate * scale + (size - 1.0) / 2.0) as f32);
        let (inside, slope) = self.padded(position, size);
        let taps = match (self.mode, inside.floor()) {
            (Interpolation::Nearest, _) => vec![(inside.round_ties_even(), 1.0, 0.0)],
            (Interpolation::Bilinear, low) => vec![(low, low + 1.0 - inside, -slope), (low + 1.0, inside - low, slope)],
            (Interpolation::Bicubic, _) => Vec::from([-1.0, 0.0, 1.0, 2.0].map(|step| {
                let place = position.floor() + step;
                let (weight, slope) = cubic(position - place);
                (self.padded(place, size).0, weight, slope)
            })),
        };
        let within = taps.into_iter().filter(|(place, ..)| (0.0..size).contains(place));
        within.map(|(place, weight, slope)| (place as usize, weight, slope * scale)).collect()
    }

    pub fn sample<'a>(&self, shape: &[usize], points: usize, inputs: &HostTensors) -> Reference<'a> {
        let (x, grid, sizes) = (inputs.get("x"), inputs.get("grid"), &shape[2..]);
        let (mut y, mut dx, mut dgrid) = (Vec::new(), vec![0.0; x.len()], vec![0.0; grid.len()]);
        for at in 0..shape[0] * shape[1] * points {
            let (plane, dy) = (at / points, inputs.get("dy").get(at).unwrap_or(&0.0));
            let point = (plane / shape[1] * points + at % points) * sizes.len();
            // Each corner's element of x, its weight, and the weight's derivatives by the coordinates.
            let mut corners = vec![(plane, 1.0, vec![1.0; sizes.len()])];
            for (&size, coordinate) in sizes.iter().zip((0..sizes.len()).rev()) {
                let taps = self.taps(grid[point + coordinate], size as f64);
                let mut finer = Vec::new();
                for (outer, weight, slopes) in &corners {
                    for &(place, share, slope) in &taps {
                        let slopes =
                            (0..).zip(slopes).map(|(by, old)| old * if by == coordinate { slope } else { share });
                        finer.push((outer * size + place, weight * share, slopes.collect()));
                    }
                }
                corners = finer;
            }
            y.push(corners.iter().map(|(element, weight, _)| weight * x[*element]).sum());
            for (element, weight, slopes) in corners {
                dx[element] += weight * dy;
                dgrid[point..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope * x[element] * dy);
            }
        }
        Reference::default().all("y", y).all("dx", dx).all("dgrid", dgrid)
    }
}
