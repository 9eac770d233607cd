//! The short-time Fourier transform. The last axis of a signal has its real part, and its imaginary part if it has one.

use super::operator::{Operator, one};
use super::site::{Site, factor};
use crate::Result;
use crate::error::ensure;
use crate::onnx::stored::Number;
use crate::onnx::values::{Call, Value};

pub const OPERATORS: &[Operator] = &[one("STFT", 2..=4, short_time).with("onesided:0|1").knowing(&[1, 3])];

fn short_time(site: &Site<'_>) -> Result<Value> {
    // PyTorch leaves out the last axis of a real signal.
    let x = if site.x()?.rank() == 2 { site.x()?.unsqueeze(2)? } else { site.x()?.clone() };
    let ([_, samples, parts], window) = (x.sizes()?, site.optional(2));
    let is_one_sided = site.int("onesided", 1) != 0;
    ensure!(parts == 1 || (parts == 2 && !is_one_sided), "a signal of shape {:?} has no such transform", x.shape);
    let step = factor("frame_step", site.number(1, None)?.whole(), 1)?;
    let default_length = Number::Whole(window.map_or(samples, Value::count) as i64);
    let length = factor("frame_length", site.number(3, Some(default_length))?.whole(), 1)?;
    ensure!(length <= samples, "a frame of {length} is longer than the signal, {samples}");

    let starts = Value::counting((samples - length) / step + 1)?.scaled(step as f64)?.unsqueeze(1)?;
    let mut frames = x.select(1, &starts.plus(&Value::counting(length)?)?)?;
    if let Some(window) = window {
        frames = frames.times(&window.reshape(&[length, 1])?)?;
    }
    let call = Call::new("fft").field("x", &frames.shape[..3]);
    if is_one_sided {
        return call.field("kind", "r2c").operand("x", &frames.at(3, 0)?).result();
    }
    call.operand("x", &frames.pad(&[[0, 0], [0, 0], [0, 0], [0, 2 - parts as i64]], "constant", 0.0)?).result()
}
