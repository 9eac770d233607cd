//! Offers the FFT's filtering as an algorithm for the forward pass.

use super::Conv;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fft::convolution::{self, Filtering, Tiling};
use crate::error::Result;
use crate::machine::{Estimate, Machine};
use crate::plan::PlanBuilder;

/// Below this many taps the transforms cannot pay for themselves.
const FEWEST_TAPS: usize = 36;

pub fn candidates(conv: &Conv, device: &DeviceInfo, is_forced: bool) -> Vec<Estimate<Tiling>> {
    let (x, w, y) = (conv.geometry.input_shape(), conv.geometry.filter_shape(), conv.geometry.output_shape());
    if !is_forced && w[2..].iter().product::<usize>() < FEWEST_TAPS {
        return Vec::new();
    }
    let machine = Machine::new(device, DType::F32);
    let cycles =
        convolution::cost(&x, &w, &y, device) / (2.0 * machine.lanes * machine.cores) + 6.0 * machine.launch_cycles;
    let tilings = convolution::tilings(&x, &w, &y, device).into_iter().enumerate();
    tilings.map(|(rank, choice)| Estimate { cycles: cycles * (1.0 + 0.05 * rank as f64), choice }).collect()
}

pub fn plan(plan: &mut PlanBuilder<'_>, conv: &Conv, tiling: &Tiling) -> Result<()> {
    let filtering = Filtering {
        x: plan.operand("x")?,
        w: plan.operand("w")?,
        y: plan.operand("y")?,
        bias: plan.optional("bias"),
        residual: plan.optional("residual"),
        kept: plan.optional("before_activation"),
        activation: conv.activation,
        padding_before: conv.geometry.own_extents().iter().map(|extent| extent.padding[0]).collect(),
        groups: conv.geometry.groups,
    };
    convolution::plan(plan, &filtering, tiling)
}
