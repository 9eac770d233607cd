//! What happens to a sum on its way to memory.

use super::Strided;
use crate::dtype::DType;
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::engines::fused_activation::FusedActivation;
use crate::error::Result;
use crate::plan::{Arg, Buffer, Kernel, Problem, Scalar, View, cl_source};
use crate::shape::TensorSpec;

const Y: usize = 0;
const BIAS: usize = 2;

/// Each tensor's operand, its name in defines, and its strides in `Sizes`, in the order of the kernel's parameters.
const TENSORS: [(&str, &str, &str); 5] = [
    ("y", "Y", "y_stride"),
    ("c", "C", "c_stride"),
    ("bias", "BIAS", "bias_stride"),
    ("residual", "RESIDUAL", "residual_stride"),
    ("before_activation", "KEPT", "kept_stride"),
];

/// Each of the epilogue's tensors' stride along one axis.
pub type Strides = [isize; TENSORS.len()];

/// y = activation(alpha * sum + beta * c + bias + residual). Every tensor is seen with the shape of y.
#[derive(Clone, Debug)]
pub struct Epilogue {
    y: Strided,
    others: [Option<Strided>; TENSORS.len() - 1],
    alpha: Option<Arg>,
    beta: Option<Arg>,
    activation: FusedActivation,
}

/// A bias, with size 1 on every axis of a result of `rank` but `axis`.
pub fn bias_along(bias: View, rank: usize, axis: usize) -> Result<View> {
    let (mut shape, mut strides) = (vec![1; rank], vec![0; rank]);
    (shape[axis], strides[axis]) = (bias.spec.len(), bias.spec.strides()[0]);
    let spec = TensorSpec::new(bias.spec.dtype(), &shape)?.with_strides(&strides)?;
    Ok(View { spec: if bias.spec.is_aligned() { spec } else { spec.unaligned() }, ..bias })
}

impl Epilogue {
    /// Stores the sums in `y`, or adds them to it.
    pub fn storing(y: Strided, accumulate: bool) -> Self {
        let others = [accumulate.then(|| y.clone()), None, None, None];
        Self { y, others, alpha: None, beta: None, activation: FusedActivation::NONE }
    }

    /// The epilogue of a forward problem, from whichever of the operands and scalars it has.
    pub fn fused(problem: &Problem, bias_axis: usize, activation: FusedActivation) -> Result<Self> {
        let y = problem.view("y")?;
        let mut others = [const { None }; TENSORS.len() - 1];
        for (index, (name, ..)) in TENSORS.iter().enumerate().skip(1) {
            let Ok(mut view) = problem.view(name) else { continue };
            if index == BIAS {
                view = bias_along(view, y.spec.shape().len(), bias_axis)?;
            }
            others[index - 1] = Some(View { spec: view.spec.broadcast_to(y.spec.shape())?, ..view }.into());
        }
        let (alpha, beta) = (problem.scalar("alpha").ok(), problem.scalar("beta").ok());
        Ok(Self { y: y.into(), others, alpha, beta, activation })
    }

    pub fn scaled_by(self, alpha: Arg) -> Self {
        Self { alpha: Some(alpha), ..self }
    }

    pub fn y(&self) -> &Strided {
        &self.y
    }

    /// Whether it reads `c` or a residual, either of which may be `y` itself.
    pub(super) fn reads_like_results(&self) -> bool {
        self.tensors().zip(TENSORS).any(|(tensor, (name, ..))| tensor.is_some() && matches!(name, "c" | "residual"))
    }

    fn tensors(&self) -> impl Iterator<Item = Option<&Strided>> {
        [Some(&self.y)].into_iter().chain(self.others.iter().map(Option::as_ref))
    }

    /// Changes how every tensor is seen.
    pub fn map(self, change: impl Fn(Strided) -> Strided) -> Self {
        Self { y: change(self.y), others: self.others.map(|tensor| tensor.map(&change)), ..self }
    }

    pub fn strides(&self, axis: usize) -> Strides {
        let mut strides = self.tensors().map(|tensor| tensor.map_or(0, |tensor| tensor.strides[axis]));
        std::array::from_fn(|_| strides.next().unwrap_or(0))
    }

    /// How far each tensor starts after this one's in `other`, which sees the same tensors.
    pub fn distance_to(&self, other: &Self) -> Strides {
        let mut pairs = self.tensors().zip(other.tensors());
        std::array::from_fn(|_| pairs.next().and_then(|(own, other)| Some(other?.origin - own?.origin)).unwrap_or(0))
    }

    pub(super) fn only_y(stride: usize) -> Strides {
        std::array::from_fn(|index| if index == Y { stride as isize } else { 0 })
    }

    /// Whether `finish_run` can take neighbours along an axis with these strides.
    pub fn has_runs(&self, along: &Strides) -> bool {
        let suits = |(index, tensor): (usize, Option<_>)| {
            tensor.is_none() || along[index] == 1 || (index, along[index]) == (BIAS, 0)
        };
        self.tensors().enumerate().all(suits)
    }

    /// Whether runs of `lanes` along `axes[lane_axis]` are aligned wherever they start on the other axes.
    pub fn has_aligned_runs(&self, lanes: usize, axes: &[Strides], lane_axis: usize) -> bool {
        let aligned = |(index, tensor): (usize, Option<&Strided>)| {
            let others = axes.iter().enumerate().filter(|&(axis, _)| axis != lane_axis).map(|(_, axis)| axis[index]);
            axes[lane_axis][index] == 0 || tensor.is_none_or(|tensor| tensor.aligns(lanes, others))
        };
        self.has_runs(&axes[lane_axis]) && self.tensors().enumerate().all(aligned)
    }

    /// A kernel made of the epilogue's source and then `parts`, with vectors of `width`.
    pub fn kernel(&self, entry: &'static str, width: usize, parts: &[&'static str]) -> Kernel {
        Self::kernel_on(self.y.dtype, entry, width, parts)
    }

    /// The same, for parts that take `DATA` to be `data`.
    pub fn kernel_on(data: DType, entry: &'static str, width: usize, parts: &[&'static str]) -> Kernel {
        let own = [ACTIVATION_SOURCE, cl_source!("matrix/lanes.cl"), cl_source!("matrix/epilogue.cl")];
        Kernel::new(entry, data, &[&own, parts].concat()).define("WIDTH", width)
    }

    /// Adds `RESULT_PARAMETERS`, and the strides along `axes`. Runs lie along `axes[lane_axis]`.
    pub fn bind(&self, mut kernel: Kernel, axes: &[Strides], lane_axis: usize, runs_aligned: bool) -> Kernel {
        for (index, (tensor, (_, define, field))) in self.tensors().zip(TENSORS).enumerate() {
            let strides: Vec<_> = axes.iter().filter(|_| tensor.is_some()).map(|axis| axis[index]).collect();
            let buffer = tensor.map_or(Buffer::NONE, Strided::start);
            kernel = kernel
                .define(&format!("HAS_{define}"), tensor.is_some())
                .dtype(&format!("{define}_TYPE"), tensor.unwrap_or(&self.y).dtype)
                .sizes(field, &strides)
                .buffer(buffer);
        }
        let one = || Arg::constant(Scalar::Real(1.0), self.y.dtype == DType::F64);
        kernel
            .activation(self.activation)
            .define("BIAS_ALONG_LANES", axes[lane_axis][BIAS] != 0)
            .define("RUNS_ALIGNED", runs_aligned)
            .arg(self.alpha.clone().unwrap_or_else(one))
            .arg(self.beta.clone().unwrap_or_else(one))
    }
}
