//! The fields of `conv` and `conv_transpose` problems, and their validation.

use serde::{Deserialize, Serialize};

use super::geometry::{Extent, Geometry};
use super::{Conv, ConvAlgorithm};
use crate::engines::fused_activation::FusedActivation;
use crate::error::{Result, ensure, invalid};
use crate::ops::shared::PerAxis;
use crate::ops::shared::fused::sample_activation;
use crate::plan::{Declared, Fields, Random, Settings};
use crate::shape::element_count;

/// Keeps a stride, padding or dilation times any offset far from overflow.
const MAX_STEP: usize = 1 << 22;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConvFields<const TRANSPOSED: bool> {
    pub x: Vec<usize>,
    pub w: Vec<usize>,
    #[serde(default = "PerAxis::one")]
    pub stride: PerAxis,
    #[serde(default)]
    pub padding: Padding,
    #[serde(default = "PerAxis::one")]
    pub dilation: PerAxis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_padding: Option<PerAxis>,
    #[serde(default = "one")]
    pub groups: usize,
    #[serde(default)]
    pub bias: bool,
    #[serde(default)]
    pub residual: bool,
    #[serde(default)]
    pub activation: FusedActivation,
    /// Rules out Winograd and FFT, which round more than a plain sum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct_sums: bool,
}

fn one() -> usize {
    1
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a list with a number or a [before, after] for each axis")]
pub enum Padding {
    Even(PerAxis),
    Uneven(Vec<Sides>),
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Sides {
    Both(usize),
    Each([usize; 2]),
}

impl Default for Padding {
    fn default() -> Self {
        Self::Even(PerAxis::zero())
    }
}

impl Padding {
    /// Before and after, for each axis. Rewrites `self` in its shortest spelling.
    fn resolve(&mut self, axes: usize) -> Result<Vec<[usize; 2]>> {
        let pairs: Vec<_> = match self {
            Self::Even(even) => {
                return Ok(even.resolve("padding", axes, 0)?.into_iter().map(|side| [side; 2]).collect());
            }
            Self::Uneven(sides) => sides.iter().map(|&sides| sides.pair()).collect(),
        };
        ensure!(pairs.len() == axes, "padding {pairs:?} must have one entry for each of the {axes} spatial axes");
        if pairs.iter().all(|[before, after]| before == after) {
            *self = Self::Even(pairs.iter().map(|pair| pair[0]).collect::<Vec<_>>().into());
            return self.resolve(axes);
        }
        *self = Self::Uneven(pairs.iter().copied().map(Sides::Each).collect());
        Ok(pairs)
    }
}

impl Sides {
    fn pair(self) -> [usize; 2] {
        match self {
            Self::Both(side) => [side; 2],
            Self::Each(pair) => pair,
        }
    }
}

fn joined(sizes: impl Iterator<Item = usize>) -> String {
    sizes.map(|size| size.to_string()).collect::<Vec<_>>().join("x")
}

impl<const TRANSPOSED: bool> ConvFields<TRANSPOSED> {
    /// Each spatial axis, with its input and output both the size of x for now.
    fn extents(&mut self) -> Result<Vec<Extent>> {
        let axes = self.x.len() - 2;
        let (strides, dilations) =
            (self.stride.resolve("stride", axes, 1)?, self.dilation.resolve("dilation", axes, 1)?);
        let padding = self.padding.resolve(axes)?;
        for (name, values) in [("stride", &strides[..]), ("dilation", &dilations), ("padding", padding.as_flattened())]
        {
            ensure!(values.iter().all(|&value| value <= MAX_STEP), "too large: {name} {values:?}");
        }
        let extent = |axis: usize| Extent {
            input: self.x[axis + 2],
            output: self.x[axis + 2],
            taps: self.w[axis + 2],
            stride: strides[axis],
            dilation: dilations[axis],
            padding: padding[axis],
        };
        Ok((0..axes).map(extent).collect())
    }

    fn size_outputs(&self, extents: &mut [Extent]) -> Result<()> {
        ensure!(self.output_padding.is_none(), "unknown field `output_padding`: only conv_transpose has it");
        let padded = |extent: &Extent| extent.input + extent.padding[0] + extent.padding[1];
        ensure!(
            extents.iter().all(|extent| extent.reach() <= padded(extent)),
            "filter {} is larger than the padded input {}",
            joined(extents.iter().map(Extent::reach)),
            joined(extents.iter().map(padded))
        );
        extents.iter_mut().for_each(|extent| extent.output = (padded(extent) - extent.reach()) / extent.stride + 1);
        Ok(())
    }

    /// A transposed convolution's result is the input of the convolution whose gradient it is.
    fn size_inputs(&mut self, extents: &mut [Extent]) -> Result<()> {
        let extra =
            self.output_padding.get_or_insert_with(PerAxis::zero).resolve("output_padding", extents.len(), 0)?;
        for (extent, extra) in extents.iter_mut().zip(extra) {
            let Extent { output, stride, dilation, padding: [before, after], .. } = *extent;
            ensure!(before == after, "padding of conv_transpose must be symmetric, not [{before}, {after}]");
            ensure!(
                extra < stride.max(dilation),
                "output_padding {extra} must be less than stride {stride} or dilation {dilation}"
            );
            let full = (output - 1) * stride + extent.reach() + extra;
            ensure!(full > before + after, "padding {before} leaves nothing of a result of length {full}");
            extent.input = full - before - after;
        }
        Ok(())
    }
}

impl<const TRANSPOSED: bool> Fields for ConvFields<TRANSPOSED> {
    const OP: &'static str = if TRANSPOSED { "conv_transpose" } else { "conv" };
    const OPERANDS: &'static [Declared] = &[
        Declared::input("x"),
        Declared::input("w"),
        Declared::input("bias").optional(),
        Declared::input("residual").optional(),
        Declared::kept("before_activation"),
        Declared::output("y"),
    ];
    const MIXES_DTYPES: bool = true;
    const USES_LAYOUT: bool = true;
    const ALGORITHMS: &'static [&'static str] =
        ConvAlgorithm::NAMES.split_at(ConvAlgorithm::NAMES.len() - TRANSPOSED as usize).0;
    type Operation = Conv;

    fn validate(&mut self, settings: &Settings) -> Result<Conv> {
        let (x, w, groups) = (self.x.clone(), self.w.clone(), self.groups);
        ensure!((3..=5).contains(&x.len()), "x {x:?} must be [batch, channels] and then 1 to 3 spatial axes");
        ensure!(w.len() == x.len(), "w {w:?} must have as many axes as x {x:?}");
        for (name, shape, first) in [("x", &x, 1), ("w", &w, 0)] {
            element_count(shape).map_err(|error| invalid!("{error} of {name}"))?;
            ensure!(!shape[first..].contains(&0), "{name} {shape:?} has an empty axis; only the batch may be empty");
        }
        ensure!(groups >= 1, "groups must be at least 1");
        ensure!(x[1].is_multiple_of(groups), "groups {groups} does not divide the {} channels of x", x[1]);
        ensure!(w[0].is_multiple_of(groups), "groups {groups} does not divide the first axis of w {w:?}");
        let taken = if TRANSPOSED { w[0] / groups } else { w[1] };
        ensure!(
            x[1] / groups == taken,
            "x has {} channels in each of {groups} groups, but w {w:?} takes {taken}",
            x[1] / groups
        );

        let mut extents = self.extents()?;
        if TRANSPOSED { self.size_inputs(&mut extents) } else { self.size_outputs(&mut extents) }?;
        let geometry = Geometry::new(x[0], groups, w[1], w[0] / groups, &extents);
        let bare =
            ConvFields { bias: false, residual: false, activation: FusedActivation::NONE, ..self.clone().retagged() };
        let Self { bias, residual, activation, direct_sums, .. } = *self;
        let conv = Conv { geometry, transposed: TRANSPOSED, bias, residual, activation, direct_sums, bare };
        if let Some(algorithm) = ConvAlgorithm::forced_by(settings) {
            conv.applies(algorithm, settings)
                .map_err(|reason| invalid!("algorithm {} does not apply: {reason}", algorithm.name()))?;
        }
        Ok(conv)
    }

    fn sample(random: &mut Random) -> Self {
        let kind = random.u8(..6);
        let (suits_winograd, is_pointwise, is_grouped) = (kind < 2, kind == 2, kind == 3);
        let axes = if suits_winograd { [1, 2, 2, 2][random.usize(..4)] } else { [1, 2, 2, 2, 3][random.usize(..5)] };
        let (depthwise, in_eights) = (is_grouped && random.bool(), random.bool());
        let count = |random: &mut Random, most: usize| {
            if in_eights { 8 * random.usize(1..=most / 8) } else { random.usize(1..=most) }
        };
        let groups = if depthwise {
            count(random, 24)
        } else if is_grouped {
            random.usize(2..5)
        } else {
            1
        };
        let [sources, channels] =
            [(); 2].map(|()| if depthwise { 1 } else { count(random, if is_grouped { 8 } else { 40 }) });
        let mut each = |plain: Option<usize>, range: std::ops::RangeInclusive<usize>| -> Vec<usize> {
            (0..axes).map(|_| plain.unwrap_or_else(|| random.usize(range.clone()))).collect()
        };
        let taps = each(is_pointwise.then_some(1), 1..=4);
        let taps: Vec<_> =
            taps.into_iter().map(|taps| if suits_winograd { [3, 3, 3, 5][taps - 1] } else { taps }).collect();
        let (stride, dilation) = (
            each(suits_winograd.then_some(1), 1..=if kind == 5 { 3 } else { 2 }),
            each((kind < 5).then_some(1), 1..=2),
        );
        let [before, after] = [(); 2].map(|()| each(is_pointwise.then_some(0), 0..=2));
        let sizes = each(None, 3..=[70, 21, 7][axes - 1]);
        let sides = before
            .iter()
            .zip(after)
            .map(|(&before, after)| Sides::Each([before, if TRANSPOSED { before } else { after }]));
        Self {
            x: [vec![random.usize(1..=3), groups * if TRANSPOSED { channels } else { sources }], sizes].concat(),
            w: [vec![groups * channels, sources], taps].concat(),
            output_padding: TRANSPOSED
                .then(|| stride.iter().map(|&stride| random.usize(..stride)).collect::<Vec<_>>().into()),
            stride: stride.into(),
            padding: Padding::Uneven(sides.collect()),
            dilation: dilation.into(),
            groups,
            bias: random.bool(),
            residual: random.u8(..4) == 0,
            // Near an activation's kink, Winograd's rounding could change the slope.
            activation: Some(sample_activation(random))
                .filter(|&chosen| !suits_winograd || chosen != FusedActivation::RELU)
                .unwrap_or_default(),
            direct_sums: false,
        }
    }

    fn ragged(&self) -> Self {
        let mut ragged = self.clone();
        let reaches = ragged.extents().unwrap_or_default().into_iter().map(|extent| extent.reach());
        ragged.x[0] = self.x[0].min(3);
        // A multiple of 4 stays one, so that the same kernels run.
        for (size, reach) in ragged.x[2..].iter_mut().zip(reaches).filter(|(size, _)| **size > 1) {
            *size = (*size + 4).min(reach.next_multiple_of(4) + 8 + *size % 4);
        }
        ragged
    }
}

impl<const FROM: bool> ConvFields<FROM> {
    /// The same fields under either op.
    pub fn retagged<const TO: bool>(self) -> ConvFields<TO> {
        let Self { x, w, stride, padding, dilation, output_padding, groups, bias, residual, activation, direct_sums } =
            self;
        ConvFields { x, w, stride, padding, dilation, output_padding, groups, bias, residual, activation, direct_sums }
    }
}
