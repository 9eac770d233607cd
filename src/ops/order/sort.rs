//! The operations `sort` and `top_k`.

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::order::Order;
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference,
    Settings, Signature, View, cl_source,
};
use crate::shape::{Layout, element_count, resolve_axis};

const OPERANDS: &[Declared] = &[Declared::input("x"), Declared::output("y"), Declared::output("indices").fixed_dtype()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SortFields {
    pub x: Vec<usize>,
    #[serde(default = "last_axis")]
    pub axis: i64,
    #[serde(default)]
    pub descending: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TopKFields {
    pub x: Vec<usize>,
    pub k: usize,
    #[serde(default = "last_axis")]
    pub axis: i64,
    #[serde(default = "yes")]
    pub largest: bool,
}

fn last_axis() -> i64 {
    -1
}

fn yes() -> bool {
    true
}

/// The first `keep` elements, in order, of each line of `x` along `axis`.
pub struct Sort {
    x: Vec<usize>,
    axis: usize,
    keep: usize,
    descending: bool,
}

impl Fields for SortFields {
    const OP: &'static str = "sort";
    const OPERANDS: &'static [Declared] = OPERANDS;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Sort;

    fn validate(&mut self, _: &Settings) -> Result<Sort> {
        Sort::new(&self.x, &mut self.axis, None, self.descending)
    }

    fn sample(random: &mut Random) -> Self {
        let (x, axis) = samples::shape_and_axis(random);
        Self { x, axis: axis as i64, descending: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Fields for TopKFields {
    const OP: &'static str = "top_k";
    const OPERANDS: &'static [Declared] = OPERANDS;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Sort;

    fn validate(&mut self, _: &Settings) -> Result<Sort> {
        Sort::new(&self.x, &mut self.axis, Some(self.k), self.largest)
    }

    fn sample(random: &mut Random) -> Self {
        let (x, axis) = samples::shape_and_axis(random);
        let k = [1, 5, 40, 700, 3000][random.usize(..5)].min(x[axis]);
        Self { x, k, axis: axis as i64, largest: random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { k: self.k.min(x[self.axis as usize]), x, ..*self }
    }
}

impl Sort {
    /// Rewrites `axis` to count from the start.
    fn new(x: &[usize], axis: &mut i64, k: Option<usize>, descending: bool) -> Result<Self> {
        element_count(x)?;
        let resolved = resolve_axis("axis", *axis, x.len())?;
        let (length, keep) = (x[resolved], k.unwrap_or(x[resolved]));
        ensure!(length < 1 << 31, "too large: axis {axis} of x has {length} elements, and an order takes under 2^31");
        ensure!(keep <= length, "k is {keep}, but axis {axis} of x {x:?} has only {length} elements");
        *axis = resolved as i64;
        Ok(Self { x: x.into(), axis: resolved, keep, descending })
    }

    /// The elements between neighbours on the axis.
    fn inner(&self) -> usize {
        self.x[self.axis + 1..].iter().product()
    }

    /// The operand `name` with the axis last, and dense rows that stand for it: itself, or else scratch.
    fn as_rows(&self, plan: &mut PlanBuilder<'_>, name: &str) -> Result<[View; 2]> {
        let mut view = plan.operand(name)?;
        view.spec.shape[self.axis..].rotate_left(1);
        view.spec.strides[self.axis..].rotate_left(1);
        let dense = match view.spec.is_dense(Layout::ChannelsFirst) {
            true => view.clone(),
            false => plan.scratch(view.spec.dtype(), view.spec.shape())?,
        };
        Ok([view, dense])
    }

    fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (x, y, indices) = (self.as_rows(plan, "x")?, self.as_rows(plan, "y")?, self.as_rows(plan, "indices")?);
        let copy = |plan: &mut PlanBuilder<'_>, from: &View, to: &View| match from.buffer == to.buffer {
            true => Ok(()),
            false => map::copy_with(plan, split, from, to),
        };
        let rows = |[_, dense]: &[View; 2], length: usize| dense.reshaped(0, &[dense.spec.len() / length, length]);
        copy(plan, &x[0], &x[1])?;
        let [x, sorted, places] = [rows(&x, self.x[self.axis]), rows(&y, self.keep), rows(&indices, self.keep)];
        Rows { x, y: sorted, indices: places, descending: self.descending }.sort(plan, split)?;
        [y, indices].iter().try_for_each(|[view, dense]| copy(plan, dense, view))
    }

    fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (dy, dx, accumulate) = (plan.operand("dy")?, plan.operand("dx")?, plan.problem.settings().accumulate);
        if self.keep < self.x[self.axis] && !accumulate {
            Formula::default().store("dx", &dx, "0.0f", false).map(plan, split)?;
        }
        let kernel = [dy.buffer, plan.operand("indices")?.buffer, dx.buffer, Buffer::FAULT]
            .into_iter()
            .fold(Kernel::new("unsort", dy.spec.dtype(), &[cl_source!("order/unsort.cl")]), Kernel::buffer)
            .define("ACCUMULATE", accumulate)
            .size("results", dy.spec.len())
            .size("columns", self.x[self.axis])
            .divisor("inner", self.inner())
            .divisor("keep", self.keep);
        let group_size = plan.device.max_group_size.min(256);
        plan.launch(kernel, dy.spec.len().div_ceil(group_size), group_size)
    }
}

impl Operation for Sort {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut y = self.x.clone();
        y[self.axis] = self.keep;
        let operands = [
            Operand::input("x", settings.dtype, &self.x)?,
            Operand::output("y", settings.dtype, &y)?,
            Operand::output("indices", DType::I64, &y)?,
        ];
        Ok(Signature::new(if settings.is_backward() { operands } else { operands.map(Operand::any_strides) }))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, dy, length, inner) = (inputs.get("x"), inputs.get("dy"), self.x[self.axis], self.inner());
        let lines = x.len().checked_div(length).unwrap_or(0);
        let (mut y, mut dx) = (vec![0.0; lines * self.keep], vec![0.0; x.len()]);
        let mut indices = y.clone();
        for line in 0..lines {
            let at = |index: usize, length: usize| (line / inner * length + index) * inner + line % inner;
            let values: Vec<_> = (0..length).map(|index| x[at(index, length)]).collect();
            for (rank, index) in ranking(&values, self.descending).into_iter().take(self.keep).enumerate() {
                let result = at(rank, self.keep);
                (y[result], indices[result]) = (values[index], index as f64);
                dx[at(index, length)] = dy.get(result).copied().unwrap_or(0.0);
            }
        }
        Reference::default().all("y", y).all("indices", indices).all("dx", dx)
    }
}

/// On the host: the indices of `values` in a stable order, in which NaN is the largest.
pub(super) fn ranking(values: &[f64], descending: bool) -> Vec<usize> {
    let mut indices: Vec<_> = (0..values.len()).collect();
    indices.order_by(|&a, &b| {
        let (a, b) = if descending { (values[b], values[a]) } else { (values[a], values[b]) };
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
    });
    indices
}
