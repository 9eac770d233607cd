//! The four norms' problems, and how each is a case of the one [`Norm`].

use serde::{Deserialize, Serialize};

use super::{Kind, Norm};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{Declared, Domain, Fields, Random, Settings};
use crate::shape::element_count;

pub const DEFAULT_EPS: f64 = 1e-5;
pub const DEFAULT_MOMENTUM: f64 = 0.1;

const WEIGHTED_AND_BIASED: &[Declared] = &[
    Declared::input("x"),
    Declared::input("weight").optional(),
    Declared::input("bias").optional(),
    Declared::kept("statistics").fixed_dtype(),
    Declared::output("y"),
];

/// Declares a norm's problem: the fields that all have, then its own.
macro_rules! norm_fields {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub x: Vec<usize>,
            #[serde(default = "default_eps")]
            pub eps: f64,
            /// Whether there is a weight.
            #[serde(default = "yes")]
            pub weight: bool,
            /// Whether the weight, the bias and the running statistics are f32 beside a 16-bit `x`.
            #[serde(default, skip_serializing_if = "std::ops::Not::not")]
            pub f32_parameters: bool,
            $($(#[$attribute])* pub $field: $kind,)*
        }

        impl $name {
            /// The norm over `statistics` of `x` seen as `shape`, with a weight that broadcasts as `parameters` does.
            fn norm(&mut self, settings: &Settings, kind: Kind, bias: bool, shapes: [Vec<usize>; 3]) -> Result<Norm> {
                let Self { eps, weight, .. } = *self;
                ensure!(eps >= 0.0 && eps.is_finite(), "eps must be finite and not negative, not {eps}");
                element_count(&self.x)?;
                self.f32_parameters |= names_all_as_f32(settings, kind, weight, bias);
                self.f32_parameters &= settings.dtype != DType::F32;
                let parameter_dtype = if self.f32_parameters { DType::F32 } else { settings.dtype };
                let (x, [shape, statistics, parameters]) = (self.x.clone(), shapes);
                let weight_shape = vec![element_count(&parameters)?];
                Ok(Norm { kind, x, shape, statistics, parameters, weight_shape, eps, weight, bias, parameter_dtype })
            }

            fn sampled(random: &mut Random, x: Vec<usize>, $($field: $kind),*) -> Self {
                Self { x, eps: 0.01, weight: random.u8(..4) > 0, f32_parameters: random.u8(..3) == 0, $($field),* }
            }
        }
    };
}

norm_fields!(BatchNormFields {
    #[serde(default = "yes")]
    bias: bool,
    #[serde(default)]
    training: bool,
    /// Whether training updates `mean` and `var`.
    #[serde(default = "yes")]
    running: bool,
    #[serde(default = "default_momentum")]
    momentum: f64,
});
norm_fields!(LayerNormFields {
    #[serde(default = "yes")]
    bias: bool,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    trailing_axes: usize,
});
norm_fields!(RmsNormFields {
    #[serde(default = "one", skip_serializing_if = "is_one")]
    trailing_axes: usize,
});
norm_fields!(GroupNormFields {
    #[serde(default = "yes")]
    bias: bool,
    groups: usize,
});

/// Whether `dtypes` spells out what `f32_parameters` says.
fn names_all_as_f32(settings: &Settings, kind: Kind, weight: bool, bias: bool) -> bool {
    let running = matches!(kind, Kind::Running | Kind::Batch(Some(_)));
    let parameters = [("weight", weight), ("bias", bias), ("mean", running), ("var", running)];
    let is_f32 = |name: &str| settings.dtypes.get(name) == Some(&DType::F32);
    (weight || bias || running) && parameters.iter().all(|&(name, present)| !present || is_f32(name))
}

fn default_eps() -> f64 {
    DEFAULT_EPS
}

fn default_momentum() -> f64 {
    DEFAULT_MOMENTUM
}

fn one() -> usize {
    1
}

fn is_one(number: &usize) -> bool {
    *number == 1
}

fn yes() -> bool {
    true
}

/// `shape` with size 1 on every axis that `keeps` refuses.
fn only(shape: &[usize], keeps: impl Fn(usize) -> bool) -> Vec<usize> {
    shape.iter().enumerate().map(|(axis, &size)| if keeps(axis) { size } else { 1 }).collect()
}

fn over_last_axes(x: &[usize], count: usize) -> Result<[Vec<usize>; 3]> {
    ensure!(!x.is_empty(), "x must have an axis to normalise");
    ensure!((1..=x.len()).contains(&count), "trailing_axes must be from 1 to the rank of x {x:?}, not {count}");
    Ok([x.into(), only(x, |axis| axis + count < x.len()), only(x, |axis| axis + count >= x.len())])
}

fn channels(x: &[usize]) -> Result<usize> {
    ensure!(x.len() >= 2, "x must be [batch, channels, ...], not {x:?}");
    Ok(x[1])
}

/// With very few elements in each statistic the gradient cancels to nothing, and so is all rounding.
fn sample_shape(random: &mut Random, least_rank: usize) -> Vec<usize> {
    let mut x = samples::shape(random, least_rank..=4);
    if let Some(last) = x.last_mut() {
        *last = (*last).max(5);
    }
    x
}

impl Fields for BatchNormFields {
    const OP: &'static str = "batch_norm";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("x"),
        Declared::input("weight").optional(),
        Declared::input("bias").optional(),
        Declared::updated("mean").optional(),
        Declared::updated("var").optional(),
        Declared::kept("statistics").fixed_dtype(),
        Declared::output("y"),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &[("momentum", Domain::Finite)];
    const MIXES_DTYPES: bool = true;
    const USES_LAYOUT: bool = true;
    type Operation = Norm;

    fn validate(&mut self, settings: &Settings) -> Result<Norm> {
        channels(&self.x)?;
        ensure!((0.0..=1.0).contains(&self.momentum), "momentum must be from 0 to 1, not {}", self.momentum);
        ensure!(self.training || self.running, "without training, batch_norm needs the running mean and var");
        let per_channel = element_count(&only(&self.x, |axis| axis != 1))?;
        ensure!(per_channel > 1 || !self.training, "training needs over one value for each channel of x {:?}", self.x);
        let kind = if self.training { Kind::Batch(self.running.then_some(self.momentum)) } else { Kind::Running };
        let channel = only(&self.x, |axis| axis == 1);
        self.norm(settings, kind, self.bias, [self.x.clone(), channel.clone(), channel])
    }

    fn sample(random: &mut Random) -> Self {
        let [bias, training, running] = [(); 3].map(|()| random.u8(..4) > 0);
        let mut x = sample_shape(random, 2);
        x[0] += if x.len() == 2 { 4 } else { 0 };
        Self::sampled(random, x, bias, training, running, 0.25)
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Fields for LayerNormFields {
    const OP: &'static str = "layer_norm";
    const OPERANDS: &'static [Declared] = WEIGHTED_AND_BIASED;
    const MIXES_DTYPES: bool = true;
    type Operation = Norm;

    fn validate(&mut self, settings: &Settings) -> Result<Norm> {
        let norm = self.norm(settings, Kind::Centred, self.bias, over_last_axes(&self.x, self.trailing_axes)?)?;
        Ok(norm.with_weight_over(self.trailing_axes))
    }

    fn sample(random: &mut Random) -> Self {
        let (x, bias) = (sample_shape(random, 1), random.u8(..4) > 0);
        let trailing_axes = random.usize(1..=x.len().min(2));
        Self::sampled(random, x, bias, trailing_axes)
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Fields for RmsNormFields {
    const OP: &'static str = "rms_norm";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("x"),
        Declared::input("weight").optional(),
        Declared::kept("statistics").fixed_dtype(),
        Declared::output("y"),
    ];
    const MIXES_DTYPES: bool = true;
    type Operation = Norm;

    fn validate(&mut self, settings: &Settings) -> Result<Norm> {
        let norm = self.norm(settings, Kind::RootMeanSquare, false, over_last_axes(&self.x, self.trailing_axes)?)?;
        Ok(norm.with_weight_over(self.trailing_axes))
    }

    fn sample(random: &mut Random) -> Self {
        let x = sample_shape(random, 1);
        let trailing_axes = random.usize(1..=x.len().min(2));
        Self::sampled(random, x, trailing_axes)
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Fields for GroupNormFields {
    const OP: &'static str = "group_norm";
    const OPERANDS: &'static [Declared] = WEIGHTED_AND_BIASED;
    const MIXES_DTYPES: bool = true;
    const USES_LAYOUT: bool = true;
    type Operation = Norm;

    fn validate(&mut self, settings: &Settings) -> Result<Norm> {
        let (channels, groups) = (channels(&self.x)?, self.groups);
        ensure!(groups > 0 && channels % groups == 0, "groups is {groups}, which does not divide {channels} channels");
        let shape = [&[self.x[0], groups, channels / groups], &self.x[2..]].concat();
        let (statistics, parameters) = (only(&shape, |axis| axis < 2), only(&shape, |axis| axis == 1 || axis == 2));
        self.norm(settings, Kind::Centred, self.bias, [shape, statistics, parameters])
    }

    fn sample(random: &mut Random) -> Self {
        let (mut x, bias, groups) = (sample_shape(random, 2), random.u8(..4) > 0, random.usize(1..4));
        x[1] *= groups;
        Self::sampled(random, x, bias, groups)
    }

    fn ragged(&self) -> Self {
        let (mut x, groups) = (samples::ragged(&self.x), self.groups.min(3));
        x[1] = groups * (self.x[1] / self.groups).min(12);
        Self { x, groups, ..*self }
    }
}
