//! Chooses the tiles of a convolution by FFT, from a model of its cost.

use serde::{Deserialize, Serialize};

use super::super::lengths::next_fast_len;
use super::super::parameters::Parameters;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::order::Order;

// Costs are in the FLOP that a direct convolution does in the same time.
/// One trip of a sample through memory.
const TRIP_COST: f64 = 45.0;
/// One level of butterflies, for each sample.
const LEVEL_COST: f64 = 4.0;
/// One channel's product with one filter, for each sample.
const PRODUCT_COST: f64 = 14.0;
/// A launch, for each compute unit that waits for it.
const LAUNCH_COST: f64 = 4e5;
/// Larger tiles leave the cache, and longer rows and columns take several passes.
const LARGE_TILE: f64 = (1 << 19) as f64;
const LONG_EDGE: usize = 8192;
/// A tile that is more than this many times the filter's length saves next to nothing.
const MOST_FILTERS_IN_TILE: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiling {
    /// The length of the transforms along each spatial axis.
    pub(super) tile: Vec<usize>,
    pub(super) transforms: Parameters,
}

/// The tilings worth timing, best first. Those that follow the first few need ever less scratch.
pub fn tilings(x: &[usize], w: &[usize], y: &[usize], device: &DeviceInfo) -> Vec<Tiling> {
    let (mut tiles, mut smallest) = (Vec::new(), f64::INFINITY);
    for (_, tile) in ranked_tiles(x, w, y, device) {
        let samples = volume(&tile);
        if tiles.len() < 6 || samples < smallest {
            smallest = smallest.min(samples);
            tiles.push(tile);
        }
    }
    let untuned = Parameters::untuned(device, DType::F32);
    let others = Parameters::space(device, DType::F32).into_iter().filter(|other| *other != untuned).take(5);
    let best = tiles.first().cloned();
    let varied = others.filter_map(|transforms| Some(Tiling { tile: best.clone()?, transforms }));
    tiles.into_iter().map(|tile| Tiling { tile, transforms: untuned }).chain(varied).collect()
}

/// The cost of the best tiling, comparable with the FLOP of a direct convolution.
pub fn cost(x: &[usize], w: &[usize], y: &[usize], device: &DeviceInfo) -> f64 {
    ranked_tiles(x, w, y, device).first().map_or(f64::INFINITY, |&(cost, _)| cost)
}

fn volume(sizes: &[usize]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}

fn ranked_tiles(x: &[usize], w: &[usize], y: &[usize], device: &DeviceInfo) -> Vec<(f64, Vec<usize>)> {
    let mut tiles = vec![Vec::new()];
    for (&filter, &output) in w[2..].iter().zip(&y[2..]) {
        let lengths = edge_lengths(filter, output);
        tiles = tiles.iter().flat_map(|tile| lengths.iter().map(|&length| [&tile[..], &[length]].concat())).collect();
    }
    let mut ranked: Vec<_> = tiles.into_iter().map(|tile| (tile_cost(x, w, y, &tile, device), tile)).collect();
    ranked.order_by(|a, b| a.0.total_cmp(&b.0));
    ranked
}

/// Powers of two and the lengths halfway between them, up to the one tile that covers the axis.
fn edge_lengths(filter: usize, output: usize) -> Vec<usize> {
    let whole = next_fast_len((output + filter).saturating_sub(1).max(2));
    let longest = MOST_FILTERS_IN_TILE * filter.max(1);
    let steps = (1..usize::BITS - 2).flat_map(|bits| [2 << bits, 3 << bits]);
    let partial = steps.filter(|&length| length >= filter + filter / 8 && length < whole);
    partial.chain([whole]).filter(|&length| length <= longest).collect()
}

fn tile_cost(x: &[usize], w: &[usize], y: &[usize], tile: &[usize], device: &DeviceInfo) -> f64 {
    let along = |axis: usize| y[2 + axis].div_ceil(tile[axis] + 1 - w[2 + axis]) as f64;
    let tiles = y[0] as f64 * (0..tile.len()).map(along).product::<f64>();
    let (samples, filters) = (volume(tile), volume(&w[..2]));
    let extra_trips = usize::from(samples > LARGE_TILE) + 2 * tile.iter().filter(|&&edge| edge > LONG_EDGE).count();
    let plane = TRIP_COST * (2 + tile.len() + extra_trips) as f64 + LEVEL_COST * samples.log2();
    let planes = tiles * (x[1] + y[1]) as f64 + filters;
    // A real row has one more frequency than half its samples, and its pitch is rounded up.
    let stored = samples * (1.0 + 8.0 / tile[tile.len() - 1] as f64);
    let launches = (3 * tile.len() + 4) as f64 * LAUNCH_COST * device.cores() as f64;
    stored * (planes * plane + tiles * filters * PRODUCT_COST) + launches
}
