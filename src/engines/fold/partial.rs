//! The states that the parts of a split reduction or scan leave in scratch.

use super::definition::Fold;
use crate::engines::map::{Formula, scratch_in_order};
use crate::error::Result;
use crate::plan::{PlanBuilder, View};
use crate::shape::TensorSpec;

pub(super) struct Partial {
    /// The parts, and then the axes of one part's states.
    pub shape: Vec<usize>,
    pub part_stride: usize,
    /// Each field's name, its values in all the parts, and those in the first.
    fields: Vec<(&'static str, View, View)>,
}

impl Partial {
    /// `parts` states for each element of `kept`, whose strides rise in `order`. The parts are inmost if `along`.
    pub fn new(
        plan: &mut PlanBuilder<'_>,
        fold: &Fold,
        order: &[usize],
        kept: &[usize],
        parts: usize,
        along: bool,
    ) -> Result<Self> {
        let mut order: Vec<_> = order.iter().map(|axis| axis + 1).collect();
        order.insert(if along { 0 } else { order.len() }, 0);
        let mut partial = Self { shape: [&[parts], kept].concat(), part_stride: 0, fields: Vec::new() };
        for &field in fold.combine.fields() {
            let all = scratch_in_order(plan, fold.dtype_of(field), &partial.shape, &order)?;
            let spec = TensorSpec::new(all.spec.dtype(), kept)?.with_strides(&all.spec.strides()[1..])?;
            partial.part_stride = all.spec.strides()[0];
            partial.fields.push((field, all.clone(), View { spec, ..all }));
        }
        Ok(partial)
    }

    /// Leaves only the first `parts` in use.
    pub fn keep_parts(&mut self, parts: usize) {
        self.shape[0] = parts;
        self.fields.iter_mut().for_each(|(_, all, _)| all.spec.shape[0] = parts);
    }

    /// Stores one part's `total`.
    pub fn saving(&self) -> Formula {
        self.each(|formula, field, _, first| {
            formula.store(&format!("partial_{field}"), first, &format!("total.{field}"), false)
        })
    }

    /// Sets one part's `total`.
    pub fn restoring(&self) -> Formula {
        self.each(|formula, field, _, first| {
            formula.input(&format!("saved_{field}"), first).then(&format!("total.{field} = saved_{field};"))
        })
    }

    /// Makes each part's state a `term`.
    pub fn as_terms(&self) -> Formula {
        self.each(|formula, field, all, _| {
            formula.input(&format!("each_{field}"), all).then(&format!("term.{field} = each_{field};"))
        })
    }

    /// Replaces each part's state with `total`.
    pub fn overwriting(&self) -> Formula {
        self.each(|formula, field, all, _| {
            formula.store(&format!("new_{field}"), all, &format!("total.{field}"), false)
        })
    }

    fn each(&self, add: impl Fn(Formula, &str, &View, &View) -> Formula) -> Formula {
        self.fields.iter().fold(Formula::default(), |formula, (field, all, first)| add(formula, field, all, first))
    }
}
