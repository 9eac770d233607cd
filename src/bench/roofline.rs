//! Draws measurements against the device's limits, as SVG.

use std::fmt::Write;

use super::{Measurement, Peak};
use crate::profile::plain;

const LEFT: f64 = 70.0;
const TOP: f64 = 40.0;
const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 400.0;
const LEGEND_LINE: f64 = 16.0;

/// A logarithmic axis over whole decades.
struct Axis {
    first: i32,
    last: i32,
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let decade = |value: f64| value.log10().clamp(-9.0, 9.0);
        Self { first: (decade(low) - 0.1).floor() as i32, last: (decade(high) + 0.1).ceil() as i32 }
    }

    /// From 0 at the first decade to 1 at the last.
    fn share(&self, value: f64) -> f64 {
        (value.log10() - f64::from(self.first)) / f64::from(self.last - self.first)
    }

    fn decades(&self) -> impl Iterator<Item = (f64, String)> {
        (self.first..=self.last)
            .map(|power| (10f64.powi(power), format!("{:.*}", (-power).max(0) as usize, 10f64.powi(power))))
    }
}

fn escape(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A problem with no count of operations is drawn as doing one for every four bytes.
pub fn roofline(device: &str, peak: &Peak, measurements: &[Measurement]) -> String {
    let point = |measurement: &Measurement| {
        let bytes = measurement.bytes.max(4.0);
        let flops = if measurement.flops > 0.0 { measurement.flops } else { bytes / 4.0 };
        (flops / bytes, flops / measurement.median_us / 1e3)
    };
    let Peak { gflops, gigabytes_per_second: bandwidth } = *peak;
    let ridge = gflops / bandwidth;
    let points: Vec<_> = measurements.iter().map(point).collect();
    let across = Axis::covering(points.iter().map(|point| point.0).chain([ridge]));
    let start = 10f64.powi(across.first);
    let up = Axis::covering(points.iter().map(|point| point.1).chain([gflops, start * bandwidth]));
    let x = |intensity| (LEFT + WIDTH * across.share(intensity)).round();
    let y = |rate| (TOP + HEIGHT * (1.0 - up.share(rate))).round();
    let (right, bottom) = (LEFT + WIDTH, TOP + HEIGHT);

    let height = (bottom + 50.0).max(TOP + LEGEND_LINE * (points.len() + 1) as f64);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 1000 {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    let mut line = |(x1, y1), (x2, y2), colour| {
        let _ = writeln!(svg, "<line x1=\"{x1}\" y1=\"{y1}\" x2=\"{x2}\" y2=\"{y2}\" stroke=\"{colour}\"/>");
    };
    across.decades().for_each(|(value, _)| line((x(value), TOP), (x(value), bottom), "#ddd"));
    up.decades().for_each(|(value, _)| line((LEFT, y(value)), (right, y(value)), "#ddd"));
    line((LEFT, y(start * bandwidth)), (x(ridge), y(gflops)), "black");
    line((x(ridge), y(gflops)), (right, y(gflops)), "black");
    for &(intensity, rate) in &points {
        let _ = writeln!(svg, "<circle cx=\"{}\" cy=\"{}\" r=\"4\" fill=\"#0072b2\"/>", x(intensity), y(rate));
    }

    let mut text = |x: f64, y: f64, anchor, text: &str| {
        let _ = writeln!(svg, "<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\">{}</text>", escape(text));
    };
    text(
        LEFT,
        TOP - 22.0,
        "start",
        &format!("{device}: measured peaks of {gflops:.0} GFLOP/s and {bandwidth:.0} GB/s"),
    );
    text(LEFT - 6.0, TOP - 14.0, "end", "GFLOP/s");
    text(LEFT + WIDTH / 2.0, bottom + 38.0, "middle", "FLOP for each byte");
    across.decades().for_each(|(value, label)| text(x(value), bottom + 18.0, "middle", &label));
    up.decades().for_each(|(value, label)| text(LEFT - 6.0, y(value) + 4.0, "end", &label));
    for ((measurement, &(intensity, rate)), number) in measurements.iter().zip(&points).zip(1..) {
        text(x(intensity) + 6.0, y(rate) + 4.0, "start", &number.to_string());
        text(right + 20.0, TOP + LEGEND_LINE * f64::from(number), "start", &format!("{number}. {}", measurement.name));
    }
    svg + "</svg>\n"
}
