//! Draws small random problems.

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::{self, Entry};
use crate::plan::{Pass, Problem, Random, Settings};
use crate::shape::{Layout, TensorSpec};

/// A small problem of `entry`'s operation, in any dtypes, pass and layout, often with odd strides and offsets.
pub fn random_problem(entry: &Entry, device: &DeviceInfo, seed: u64) -> Result<Problem> {
    let mut random = Random::with_seed(seed);
    let mut attempt = || {
        let dtypes: Vec<_> = entry.dtypes.iter().filter(|&&dtype| dtype != DType::F64 || device.has_f64).collect();
        let backward = entry.has_backward && random.u8(..5) < 2;
        let settings = Settings {
            dtype: random.choice(dtypes).copied().unwrap_or_default(),
            pass: if backward { Pass::Backward } else { Pass::Forward },
            layout: if random.bool() { Layout::ChannelsLast } else { Layout::ChannelsFirst },
            accumulate: backward && random.u8(..3) == 0,
            keep: !backward && random.u8(..3) == 0,
            packed: !backward && random.u8(..4) == 0,
            ..Settings::default()
        };
        let dense = (entry.sample)(&mut random, settings)?;
        let mut settings = dense.settings().clone();
        for operand in &dense.signature().operands {
            if random.u8(..6) == 0 {
                settings = settings.placing(&operand.name, &padded(&operand.spec, &mut random)?);
            }
        }
        for operand in &dense.signature().operands {
            if entry.behind(&operand.name).is_some_and(|declared| declared.dtypes == DType::INDICES) && random.bool() {
                settings.dtypes.insert(operand.name.clone(), DType::INDICES[random.usize(..2)]);
            }
        }
        // f64's tolerance would not hold for what passes through a narrower float.
        if entry.mixes_dtypes && dense.dtype() != DType::F64 && random.u8(..4) == 0 {
            for operand in dense.signature().operands.iter().filter(|operand| operand.spec.dtype().is_float()) {
                if entry.behind(&operand.name).is_some_and(|declared| !declared.has_fixed_dtype) && random.bool() {
                    let dtype = DType::COMMON_FLOATS[random.usize(..3)];
                    settings.dtypes.insert(operand.name.clone(), dtype);
                }
            }
        }
        ops::with_settings(&dense, settings)
    };
    (0..50).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
}

/// `spec` at an odd offset, as a slice of a slightly larger tensor.
fn padded(spec: &TensorSpec, random: &mut Random) -> Result<TensorSpec> {
    let larger: Vec<_> = spec.shape().iter().map(|size| size + random.usize(..2)).collect();
    let layout = if spec.is_dense(Layout::ChannelsFirst) { Layout::ChannelsFirst } else { Layout::ChannelsLast };
    Ok(spec.clone().with_strides(&layout.strides(&larger))?.unaligned())
}
