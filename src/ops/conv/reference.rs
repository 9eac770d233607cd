//! The plain definition of a convolution and its gradients.

use std::rc::Rc;

use super::Conv;
use super::geometry::{Extent, Geometry};
use crate::ops::shared::fused::FusedReference;
use crate::plan::{HostTensors, Problem, Reference};

type Position = [usize; 3];

/// The sums over "output[image, channel, at] is joined to input[image, source, at * stride + tap * dilation - padding]
/// by filter[channel, source, tap]", one for each of the three tensors.
#[derive(Clone, Copy)]
struct Sums<'a>(&'a Geometry);

fn volume(sizes: Position) -> usize {
    sizes.iter().product()
}

fn position(index: usize, [_, height, width]: Position) -> Position {
    [index / (height * width), index / width % height, index % width]
}

/// The row-major index of the position that `along` gives for each axis, if it gives one for all.
fn index(sizes: Position, along: impl Fn(usize) -> Option<usize>) -> Option<usize> {
    (0..3).try_fold(0, |index, axis| Some(index * sizes[axis] + along(axis).filter(|&at| at < sizes[axis])?))
}

impl Sums<'_> {
    /// The input's, the output's and the filter's spatial sizes.
    fn sizes(self) -> [Position; 3] {
        let of = |size: fn(&Extent) -> usize| self.0.extents.each_ref().map(size);
        [of(|extent| extent.input), of(|extent| extent.output), of(|extent| extent.taps)]
    }

    fn input_pixel(self, output: Position, tap: Position) -> Option<usize> {
        index(self.sizes()[0], |axis| {
            let Extent { stride, dilation, padding, .. } = self.0.extents[axis];
            (output[axis] * stride + tap[axis] * dilation).checked_sub(padding[0])
        })
    }

    fn output_pixel(self, input: Position, tap: Position) -> Option<usize> {
        index(self.sizes()[1], |axis| {
            let Extent { stride, dilation, padding, .. } = self.0.extents[axis];
            let distance = (input[axis] + padding[0]).checked_sub(tap[axis] * dilation)?;
            distance.is_multiple_of(stride).then_some(distance / stride)
        })
    }

    fn output(self, input: &[f64], filter: &[f64], element: usize) -> f64 {
        let (&Geometry { groups, input_channels: sources, output_channels, .. }, [inputs, outputs, taps]) =
            (self.0, self.sizes());
        let (plane, at) = (element / volume(outputs), position(element % volume(outputs), outputs));
        let (first_plane, channel) = (plane / output_channels * sources, plane % (groups * output_channels));
        let mut sum = 0.0;
        for (tap, pixel) in (0..volume(taps)).filter_map(|tap| Some((tap, self.input_pixel(at, position(tap, taps))?)))
        {
            for source in 0..sources {
                sum += input[(first_plane + source) * volume(inputs) + pixel]
                    * filter[(channel * sources + source) * volume(taps) + tap];
            }
        }
        sum
    }

    fn input(self, output: &[f64], filter: &[f64], element: usize) -> f64 {
        let (&Geometry { groups, input_channels: sources, output_channels: channels, .. }, [inputs, outputs, taps]) =
            (self.0, self.sizes());
        let (plane, at) = (element / volume(inputs), position(element % volume(inputs), inputs));
        let (first_plane, first_channel, source) =
            (plane / sources * channels, plane / sources % groups * channels, plane % sources);
        let mut sum = 0.0;
        for (tap, pixel) in (0..volume(taps)).filter_map(|tap| Some((tap, self.output_pixel(at, position(tap, taps))?)))
        {
            for channel in 0..channels {
                let weight = filter[((first_channel + channel) * sources + source) * volume(taps) + tap];
                sum += output[(first_plane + channel) * volume(outputs) + pixel] * weight;
            }
        }
        sum
    }

    fn filter(self, input: &[f64], output: &[f64], element: usize) -> f64 {
        let (
            &Geometry { batch, groups, input_channels: sources, output_channels: channels, .. },
            [inputs, outputs, taps],
        ) = (self.0, self.sizes());
        let (plane, tap) = (element / volume(taps), position(element % volume(taps), taps));
        let (channel, source) = (plane / sources, plane / sources / channels * sources + plane % sources);
        let mut sum = 0.0;
        for (at, pixel) in
            (0..volume(outputs)).filter_map(|at| Some((at, self.input_pixel(position(at, outputs), tap)?)))
        {
            for image in 0..batch {
                let gradient = output[(image * groups * channels + channel) * volume(outputs) + at];
                sum += input[(image * groups * sources + source) * volume(inputs) + pixel] * gradient;
            }
        }
        sum
    }
}

pub fn reference<'a>(conv: &'a Conv, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
    let (sums, transposed) = (Sums(&conv.geometry), conv.transposed);
    let (x, w) = (inputs.get("x"), inputs.get("w"));
    let sum = move |element| if transposed { sums.input(x, w, element) } else { sums.output(x, w, element) };
    let bias_step = volume(sums.sizes()[usize::from(!transposed)]);
    let fused = FusedReference { inputs, activation: conv.activation, beta: 0.0, bias_step };
    if !problem.settings().is_backward() {
        return fused.forward(sum);
    }
    let (reference, for_x) = fused.backward(sum);
    let for_w = Rc::clone(&for_x);
    reference
        .each(
            "dx",
            move |element| if transposed { sums.output(&for_x, w, element) } else { sums.input(&for_x, w, element) },
        )
        .each(
            "dw",
            move |element| if transposed { sums.filter(&for_w, x, element) } else { sums.filter(x, &for_w, element) },
        )
}
