//! Pooling. Windows that the library's pools do not take are padded first, or summed by a convolution.

use super::operator::{Operator, many, one, other_dtypes};
use super::site::Site;
use super::window::{Window, spatial, whole_padding, window_and};
use crate::Result;
use crate::error::{ensure, ensure_fits, invalid};
use crate::onnx::values::{Call, Function, Value};

pub const OPERATORS: &[Operator] = &[
    one("AveragePool", 1..=1, average)
        .with(window_and!("ceil_mode:int kernel_shape:counts! count_include_pad:int"))
        .refusing(other_dtypes),
    one("GlobalAveragePool", 1..=1, |site| global(site.x()?, "mean")),
    one("GlobalLpPool", 1..=1, |site| norm(site, |powers| global(powers, "sum"))).with("p:count"),
    one("GlobalMaxPool", 1..=1, |site| global(site.x()?, "max")),
    one("LpPool", 1..=1, |site| norm(site, |powers| Pool::new(site)?.sums(powers)))
        .with(window_and!("ceil_mode:int kernel_shape:counts! p:count"))
        .refusing(other_dtypes),
    many("MaxPool", 1..=1, 2, maximum)
        .with(window_and!("ceil_mode:int kernel_shape:counts! storage_order:0|1"))
        .refusing(|preview| other_dtypes(preview).and(preview.dtype_unless(|dtype| dtype.size() == 1))),
];

struct Pool {
    window: Window,
    ceil_mode: bool,
    /// How far the last window of each axis reaches past the padding.
    overhang: Vec<usize>,
}

impl Pool {
    fn new(site: &Site<'_>) -> Result<Self> {
        let (window, mut overhang) = (Window::new(site, None)?, Vec::new());
        let ceil_mode = site.flag("ceil_mode");
        for (axis, &size) in spatial(site.x()?)?.iter().enumerate() {
            let ([before, after], stride, reach) = (window.padding[axis], window.strides[axis], window.reach(axis));
            let padded = before + size + after;
            let room = (padded + if ceil_mode { stride - 1 } else { 0 }).checked_sub(reach);
            let room = room.ok_or_else(|| invalid!("a window of {reach} is larger than the padded input {padded}"))?;
            let last_start = room / stride * stride;
            overhang.push(if last_start < before + size { (last_start + reach).saturating_sub(padded) } else { 0 });
        }
        Ok(Self { window, ceil_mode, overhang })
    }

    /// The library's pool, if it takes this padding.
    fn direct(&self, op: &'static str, x: &Value) -> Option<Call> {
        let Window { padding, kernel, .. } = &self.window;
        let suits = padding.iter().zip(kernel).all(|(&[before, after], &taps)| before == after && before <= taps / 2);
        let padding = Vec::from_iter(padding.iter().map(|sides| sides[0]));
        suits.then(|| self.call(op, x).field("padding", padding).field("ceil_mode", self.ceil_mode))
    }

    fn call(&self, op: &'static str, x: &Value) -> Call {
        Call::on(op, x).field("kernel", &self.window.kernel).field("stride", &self.window.strides)
    }

    /// The padding and the overhang together.
    fn margins(&self) -> Vec<[i64; 2]> {
        let sides = self.window.padding.iter().zip(&self.overhang);
        sides.map(|(&[before, after], more)| [before as i64, (after + more) as i64]).collect()
    }

    fn sums(&self, x: &Value) -> Result<Value> {
        self.sums_within(x, &self.margins())
    }

    fn sums_within(&self, x: &Value, margins: &[[i64; 2]]) -> Result<Value> {
        let ones = Value::real(x.dtype, 1.0)?.broadcast(&[&[x.shape[1], 1], &self.window.kernel[..]].concat())?;
        let call = Call::on("conv", x).shaped("w", &ones).field("groups", x.shape[1]).field("direct_sums", true);
        call.field("stride", &self.window.strides)
            .field("dilation", &self.window.dilations)
            .field("padding", margins)
            .result()
    }
}

fn global(x: &Value, name: &str) -> Result<Value> {
    ensure!(x.rank() >= 2, "shape {:?} must be [batch, channels, ...]", x.shape);
    x.reduce(name, &Vec::from_iter(2..x.rank()))
}

fn maximum(site: &Site<'_>) -> Result<Vec<Value>> {
    let (pool, dtype) = (Pool::new(site)?, site.x()?.dtype);
    let x = if dtype.is_float() { site.x()?.clone() } else { site.x()?.widened()? };
    let (call, padding) = match pool.direct("max_pool", &x) {
        Some(call) => (call, Vec::new()),
        None => {
            let padded = x.pad(&whole_padding(pool.margins()), "constant", f64::NEG_INFINITY)?;
            (pool.call("max_pool", &padded), pool.margins())
        }
    };
    let call = call.field("dilation", &pool.window.dilations);
    if !site.wants(1) {
        return Ok(vec![call.result()?.cast(dtype)?]);
    }
    let results = call.field("keep", true).results(&["y", "indices"])?;
    Ok(vec![results[0].cast(dtype)?, whole_indices(site, &results[1], &padding)?])
}

/// The library counts within one channel, as it was padded. The standard counts through the whole input.
fn whole_indices(site: &Site<'_>, indices: &Value, padding: &[[i64; 2]]) -> Result<Value> {
    let (x, sizes) = (site.x()?, spatial(site.x()?)?);
    let pixels = Value::counting(sizes.iter().product())?;
    let places = if site.flag("storage_order") {
        let backwards = Vec::from_iter((0..sizes.len()).rev());
        pixels.reshape(&Vec::from_iter(sizes.iter().rev().copied()))?.permute(&backwards)?
    } else {
        pixels.reshape(sizes)?
    };
    let places = places.pad(padding, "replicate", 0.0)?;
    let channels =
        Value::counting(x.shape[0] * x.shape[1])?.reshape(&[&x.shape[..2], &vec![1; sizes.len()]].concat())?;
    places.reshape(&[places.count()])?.select(0, indices)?.plus(&channels.scaled(pixels.count() as f64)?)
}

fn average(site: &Site<'_>) -> Result<Value> {
    let (x, pool, counts_padding) = (site.x()?, Pool::new(site)?, site.flag("count_include_pad"));
    let is_dilated = pool.window.dilations.iter().any(|&step| step > 1);
    if let Some(call) = pool.direct("avg_pool", x).filter(|_| !is_dilated) {
        return call.field("count_include_pad", counts_padding).result();
    }
    // The standard's tests count what lies past the padding here, and ONNX Runtime does not.
    let is_disputed = counts_padding && is_dilated && pool.overhang.iter().any(|&more| more > 0);
    ensure_fits!(!is_disputed, "dilations together with ceil_mode and count_include_pad are not supported");
    let wide = x.widened()?;
    let (mut counted, mut margins) = ([&[1, 1], spatial(x)?].concat(), pool.margins());
    for (axis, sides) in pool.window.padding.iter().enumerate().filter(|_| counts_padding) {
        counted[axis + 2] += sides[0] + sides[1];
        margins[axis] = [0, pool.overhang[axis] as i64];
    }
    let counts = pool.sums_within(&Value::real(wide.dtype, 1.0)?.broadcast(&counted)?, &margins)?;
    pool.sums(&wide)?.over(&counts)?.cast(x.dtype)
}

fn norm(site: &Site<'_>, sum: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    let (x, p) = (site.x()?, site.int("p", 2) as f64);
    let powers = x.widened()?.apply(Function::Abs, &[])?.apply_with(Function::Pow, &[p])?;
    sum(&powers)?.apply_with(Function::Pow, &[1.0 / p])?.cast(x.dtype)
}
