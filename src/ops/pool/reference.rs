//! The plain definition of pooling.

use super::{Kind, Pool, Window};
use crate::plan::{HostTensors, Reference};
use crate::shape::unravel;

/// The inputs in the window of output `at`, and what they count for in an average's divisor.
fn taps(pool: &Pool, window: Window, at: usize) -> (Vec<usize>, usize) {
    let Window { input, output, taps, stride, padding, dilation } = window;
    let padded = (0..taps).map(|tap| at * stride + tap * dilation).filter(|&place| place < input + 2 * padding);
    let inside: Vec<_> = match pool.is_adaptive {
        true => (at * input / output..((at + 1) * input).div_ceil(output)).collect(),
        false => padded.clone().filter_map(|place| place.checked_sub(padding)).filter(|&place| place < input).collect(),
    };
    let count = if pool.kind == (Kind::Average { counts_padding: true }) { padded.count() } else { inside.len() };
    (inside, count)
}

pub fn pool<'a>(pool: &Pool, inputs: &HostTensors) -> Reference<'a> {
    let (x, shape, plane_size) = (inputs.get("x"), pool.y(), pool.x[2..].iter().product::<usize>());
    let (mut y, mut indices, mut dx) = (Vec::new(), Vec::new(), vec![0.0; x.len()]);
    for index in 0..shape.iter().product() {
        let (position, dy) = (unravel(index, &shape), inputs.get("dy").get(index).unwrap_or(&0.0));
        let (mut places, mut divisor) = (vec![position[0] * shape[1] + position[1]], 1.0);
        for (&window, &at) in pool.windows.iter().zip(&position[2..]) {
            let (inside, count) = taps(pool, window, at);
            places = places.iter().flat_map(|outer| inside.iter().map(move |at| outer * window.input + at)).collect();
            divisor *= count as f64;
        }
        if pool.kind == Kind::Max {
            let best = places.into_iter().reduce(|best, at| if x[at] > x[best] || x[at].is_nan() { at } else { best });
            y.push(best.map_or(f64::NEG_INFINITY, |at| x[at]));
            indices.push(best.map_or(-1.0, |at| (at % plane_size) as f64));
            best.into_iter().for_each(|at| dx[at] += dy);
        } else {
            y.push(places.iter().map(|&at| x[at]).sum::<f64>() / divisor);
            places.iter().for_each(|&at| dx[at] += dy / divisor);
        }
    }
    Reference::default().all("y", y).all("indices", indices).all("dx", dx)
}
