//! The pooling problems, and their windows.

use serde::{Deserialize, Serialize};

use super::{Kind, Pool, Window};
use crate::error::{Result, ensure};
use crate::ops::shared::PerAxis;
use crate::plan::{Declared, Fields, Random, Settings};
use crate::shape::element_count;

/// The kernels hold a position within one channel of one image in an `int`, with room to step outside it.
const MOST_POSITIONS: usize = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaxPoolFields {
    pub x: Vec<usize>,
    pub kernel: PerAxis,
    pub stride: Option<PerAxis>,
    #[serde(default = "PerAxis::zero")]
    pub padding: PerAxis,
    #[serde(default = "PerAxis::one")]
    pub dilation: PerAxis,
    #[serde(default)]
    pub ceil_mode: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AvgPoolFields {
    pub x: Vec<usize>,
    pub kernel: PerAxis,
    pub stride: Option<PerAxis>,
    #[serde(default = "PerAxis::zero")]
    pub padding: PerAxis,
    #[serde(default)]
    pub ceil_mode: bool,
    #[serde(default = "yes")]
    pub count_include_pad: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdaptiveAvgPoolFields {
    pub x: Vec<usize>,
    pub size: PerAxis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdaptiveMaxPoolFields {
    pub x: Vec<usize>,
    pub size: PerAxis,
}

const MAX_OPERANDS: &[Declared] = &[Declared::input("x"), Declared::kept("indices").index(), Declared::output("y")];

fn yes() -> bool {
    true
}

fn spatial(x: &[usize]) -> Result<&[usize]> {
    ensure!((3..=5).contains(&x.len()), "x must be [batch, channels] and 1 to 3 spatial axes, not {x:?}");
    ensure!(!x[2..].contains(&0), "x {x:?} has an empty spatial axis");
    element_count(x)?;
    within_reach("x", &x[2..]).map(|()| &x[2..])
}

fn within_reach(what: &str, sizes: &[usize]) -> Result<()> {
    let positions = sizes.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    ensure!(positions <= MOST_POSITIONS, "too large: {what} has spatial sizes {sizes:?}, over 2^30 positions");
    Ok(())
}

/// Resolves `[kernel, stride, padding, dilation]` into a window for each spatial axis of `x`.
fn windows(x: &[usize], options: [&mut PerAxis; 4], ceil_mode: bool) -> Result<Vec<Window>> {
    let (sizes, [kernel, stride, padding, dilation]) = (spatial(x)?, options);
    let (kernel, stride) = (kernel.resolve("kernel", sizes.len(), 1)?, stride.resolve("stride", sizes.len(), 1)?);
    let padding = padding.resolve("padding", sizes.len(), 0)?;
    let dilation = dilation.resolve("dilation", sizes.len(), 1)?;
    let window = |axis: usize| {
        let (input, taps, stride, padding) = (sizes[axis], kernel[axis], stride[axis], padding[axis]);
        ensure!(padding <= taps / 2, "padding {padding} is more than half of kernel {taps}");
        let (dilation, padded) = (dilation[axis], input + 2 * padding);
        let span = (taps - 1).saturating_mul(dilation).saturating_add(1);
        ensure!(span.max(stride).max(dilation) <= 1 << 24, "too large: a window spans {span} with stride {stride}");
        let room = (padded + if ceil_mode { stride - 1 } else { 0 }).checked_sub(span);
        ensure!(room.is_some(), "kernel {kernel:?} spans {span}, which is larger than the padded input {padded}");
        // A window may not start in the trailing padding.
        let output = (room.unwrap_or(0) / stride + 1).min((input + padding).div_ceil(stride));
        Ok(Window { input, output, taps, stride, padding, dilation })
    };
    let windows = (0..sizes.len()).map(window).collect::<Result<Vec<_>>>()?;
    within_reach("the padded x", &windows.iter().map(|w| w.reach().max(w.input + 2 * w.padding)).collect::<Vec<_>>())?;
    Ok(windows)
}

/// Windows that take `x` to `size`. They are all alike if its sizes divide x's.
fn adaptive(kind: Kind, x: &[usize], size: &mut PerAxis) -> Result<Pool> {
    let inputs = spatial(x)?;
    let outputs = size.resolve("size", inputs.len(), 1)?;
    within_reach("size", &outputs)?;
    let divides = inputs.iter().zip(&outputs).all(|(input, output)| input % output == 0);
    let window = |(&input, &output): (&usize, &usize)| {
        let taps = if divides { input / output } else { 1 };
        Window { input, output, taps, stride: taps, padding: 0, dilation: 1 }
    };
    Ok(Pool { kind, is_adaptive: !divides, x: x.into(), windows: inputs.iter().zip(&outputs).map(window).collect() })
}

fn sample_shape(random: &mut Random) -> Vec<usize> {
    let mut x = vec![random.usize(1..3), [1, 3, 8, 12, 19][random.usize(..5)]];
    x.extend((0..random.usize(..3)).map(|_| random.usize(1..10)));
    x.push([3, 8, 16, 21, 37, 48][random.usize(..6)]);
    x
}

/// A small shape that has room for every window that fits `x`.
fn ragged_shape(x: &[usize], kernel: &PerAxis, dilation: &PerAxis) -> Vec<usize> {
    let each = |option: &PerAxis| option.clone().resolve("", x.len() - 2, 0).unwrap_or_default();
    let spans = each(kernel).into_iter().zip(each(dilation)).map(|(taps, dilation)| taps * dilation);
    let spatial = x[2..].iter().zip(spans).map(|(&size, span)| size.min(span + if x.len() < 5 { 34 } else { 10 }));
    [x[0].min(2), x[1].min(16 + x[1] % 8)].into_iter().chain(spatial).collect()
}

impl Fields for MaxPoolFields {
    const OP: &'static str = "max_pool";
    const OPERANDS: &'static [Declared] = MAX_OPERANDS;
    const USES_LAYOUT: bool = true;
    type Operation = Pool;

    fn validate(&mut self, _: &Settings) -> Result<Pool> {
        let stride = self.stride.get_or_insert(self.kernel.clone());
        let windows =
            windows(&self.x, [&mut self.kernel, stride, &mut self.padding, &mut self.dilation], self.ceil_mode)?;
        Ok(Pool { kind: Kind::Max, is_adaptive: false, x: self.x.clone(), windows })
    }

    fn sample(random: &mut Random) -> Self {
        let x = sample_shape(random);
        let mut each =
            |values: &[usize]| x[2..].iter().map(|_| values[random.usize(..values.len())]).collect::<Vec<_>>();
        let [kernel, stride, padding, dilation] =
            [&[1, 2, 2, 3, 3, 4][..], &[1, 1, 2, 2, 2, 3, 5], &[0, 1], &[1, 1, 2]].map(|values| each(values).into());
        if random.u8(..6) == 0 {
            let (kernel, padding, dilation) = (x[2..].into(), PerAxis::zero(), PerAxis::one());
            return Self { x, kernel, stride: None, padding, dilation, ceil_mode: false };
        }
        Self { x, kernel, stride: Some(stride), padding, dilation, ceil_mode: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: ragged_shape(&self.x, &self.kernel, &self.dilation), ..self.clone() }
    }
}

impl Fields for AvgPoolFields {
    const OP: &'static str = "avg_pool";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const USES_LAYOUT: bool = true;
    type Operation = Pool;

    fn validate(&mut self, _: &Settings) -> Result<Pool> {
        let stride = self.stride.get_or_insert(self.kernel.clone());
        let windows =
            windows(&self.x, [&mut self.kernel, stride, &mut self.padding, &mut PerAxis::one()], self.ceil_mode)?;
        Ok(Pool {
            kind: Kind::Average { counts_padding: self.count_include_pad },
            is_adaptive: false,
            x: self.x.clone(),
            windows,
        })
    }

    fn sample(random: &mut Random) -> Self {
        let MaxPoolFields { x, kernel, stride, padding, ceil_mode, .. } = MaxPoolFields::sample(random);
        Self { x, kernel, stride, padding, ceil_mode, count_include_pad: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: ragged_shape(&self.x, &self.kernel, &PerAxis::one()), ..self.clone() }
    }
}

impl Fields for AdaptiveAvgPoolFields {
    const OP: &'static str = "adaptive_avg_pool";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const USES_LAYOUT: bool = true;
    type Operation = Pool;

    fn validate(&mut self, _: &Settings) -> Result<Pool> {
        adaptive(Kind::Average { counts_padding: false }, &self.x, &mut self.size)
    }

    fn sample(random: &mut Random) -> Self {
        let (x, largest) = (sample_shape(random), [1, 2, 9][random.usize(..3)]);
        Self { size: x[2..].iter().map(|_| random.usize(1..=largest)).collect::<Vec<_>>().into(), x }
    }

    fn ragged(&self) -> Self {
        Self { x: ragged_shape(&self.x, &self.size, &PerAxis::one()), ..self.clone() }
    }
}

impl Fields for AdaptiveMaxPoolFields {
    const OP: &'static str = "adaptive_max_pool";
    const OPERANDS: &'static [Declared] = MAX_OPERANDS;
    const USES_LAYOUT: bool = true;
    type Operation = Pool;

    fn validate(&mut self, _: &Settings) -> Result<Pool> {
        adaptive(Kind::Max, &self.x, &mut self.size)
    }

    fn sample(random: &mut Random) -> Self {
        let AdaptiveAvgPoolFields { x, size } = AdaptiveAvgPoolFields::sample(random);
        Self { x, size }
    }

    fn ragged(&self) -> Self {
        Self { x: ragged_shape(&self.x, &self.size, &PerAxis::one()), ..self.clone() }
    }
}
