//! The sliding window that convolution and pooling share.

use super::site::{Site, factor};
use crate::Result;
use crate::error::ensure;
use crate::onnx::values::Value;

/// The attributes of a window, and then `$more`.
macro_rules! window_and {
    ($more:literal) => {
        concat!("auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID| dilations:counts pads:sides strides:counts ", $more)
    };
}

pub(super) use window_and;

/// Each list has an entry for each spatial axis.
pub struct Window {
    pub kernel: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    /// Before and after.
    pub padding: Vec<[usize; 2]>,
}

/// An attribute with `count` entries, each `least` unless it is given.
pub fn per_axis(site: &Site<'_>, name: &str, count: usize, least: i64) -> Result<Vec<usize>> {
    let entries = site.ints(name).filter(|entries| !entries.is_empty()).unwrap_or_else(|| vec![least; count]);
    ensure!(entries.len() == count, "{name} must have {count} entries, not {}", entries.len());
    entries.into_iter().map(|entry| factor(name, entry, least)).collect()
}

pub fn spatial(x: &Value) -> Result<&[usize]> {
    ensure!(x.rank() >= 3, "shape {:?} must be [batch, channels] and spatial axes", x.shape);
    x.shape[2..].iter().try_for_each(|&size| factor("a spatial size", size as i64, 1).map(drop))?;
    Ok(&x.shape[2..])
}

/// Shares `total` padding between the two sides, as `auto_pad` says.
pub fn shared_out(site: &Site<'_>, total: i64) -> [i64; 2] {
    let half = total.div_euclid(2);
    if site.text("auto_pad", "") == "SAME_UPPER" { [half, total - half] } else { [total - half, half] }
}

pub fn keeps_size(site: &Site<'_>) -> bool {
    site.text("auto_pad", "").starts_with("SAME")
}

impl Window {
    /// With the padding that `pads` gives. A convolution has a `filter`, whose shape is the kernel's.
    pub fn explicit(site: &Site<'_>, filter: Option<&Value>) -> Result<Self> {
        let (axes, given) = (spatial(site.x()?)?.len(), site.has("kernel_shape"));
        let stated = per_axis(site, "kernel_shape", axes, 1)?;
        let kernel = filter.map_or(Ok(&stated[..]), spatial)?.to_vec();
        ensure!(kernel.len() == axes && (!given || kernel == stated), "the filter's sides {kernel:?} do not fit");
        let pads = per_axis(site, "pads", 2 * axes, 0)?;
        let is_explicit = ["NOTSET", ""].contains(&site.text("auto_pad", ""));
        Ok(Self {
            kernel,
            strides: per_axis(site, "strides", axes, 1)?,
            dilations: per_axis(site, "dilations", axes, 1)?,
            padding: (0..axes).map(|axis| if is_explicit { [pads[axis], pads[axes + axis]] } else { [0, 0] }).collect(),
        })
    }

    /// With the padding that `pads` or `auto_pad` gives.
    pub fn new(site: &Site<'_>, filter: Option<&Value>) -> Result<Self> {
        let mut window = Self::explicit(site, filter)?;
        for (axis, &size) in spatial(site.x()?)?.iter().enumerate().filter(|_| keeps_size(site)) {
            let covered = (size.div_ceil(window.strides[axis]) - 1) * window.strides[axis] + window.reach(axis);
            window.padding[axis] = shared_out(site, covered.saturating_sub(size) as i64).map(|side| side as usize);
        }
        Ok(window)
    }

    /// The positions from the first tap to the last.
    pub fn reach(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilations[axis] + 1
    }
}

/// Padding for every axis of an image, from that of its spatial axes.
pub fn whole_padding(sides: impl IntoIterator<Item = [i64; 2]>) -> Vec<[i64; 2]> {
    [[0, 0]; 2].into_iter().chain(sides).collect()
}
