//! An optimiser's two operations: one for a tensor, and `NAME_many` for a list of them.

/// `$fields` is generic in `w`, its shape or shapes. It has `master`, and the methods `checked`, `sampled`, `rule` and `expect`.
macro_rules! optimiser_operations {
    ($fields:ident, $name:literal, $operands:ident, $scalars:ident) => {
        use $crate::engines::map::{Split, tuned_by_split};
        use $crate::ops::optimizer::list::{self, Shapes};
        use $crate::ops::shared::samples;
        use $crate::plan::{Fields, Operation, PlanBuilder, Problem, Settings, Signature};

        impl Fields for $fields {
            const OP: &'static str = $name;
            const OPERANDS: &'static [Declared] = $operands;
            const SCALARS: &'static [(&'static str, Domain)] = $scalars;
            const MIXES_DTYPES: bool = true;
            const HAS_BACKWARD: bool = false;
            type Operation = Self;

            fn validate(&mut self, _: &Settings) -> Result<Self> {
                self.checked()
            }

            fn sample(random: &mut Random) -> Self {
                Self::sampled(samples::shape(random, 1..=3), random)
            }

            fn ragged(&self) -> Self {
                Self { w: samples::ragged(&self.w), ..*self }
            }
        }

        impl Operation for $fields {
            tuned_by_split!();

            fn signature(&self, settings: &Settings) -> Result<Signature> {
                self.rule().signature(settings, &self.w, self.master)
            }

            fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
                self.rule().plan(plan, split)
            }

            fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
                self.expect(Reference::default(), inputs, "")
            }
        }

        impl Fields for $fields<Shapes> {
            const OP: &'static str = concat!($name, "_many");
            const OPERANDS: &'static [Declared] = &list::numbered::<{ $operands.len() }>($operands);
            const SCALARS: &'static [(&'static str, Domain)] = $scalars;
            const MIXES_DTYPES: bool = true;
            const HAS_BACKWARD: bool = false;
            type Operation = Self;

            fn validate(&mut self, _: &Settings) -> Result<Self> {
                list::check_count("w", &self.w).and_then(|()| self.checked())
            }

            fn sample(random: &mut Random) -> Self {
                Self::sampled(list::sample(random), random)
            }

            fn ragged(&self) -> Self {
                Self { w: list::ragged(&self.w), ..*self }
            }
        }

        impl Operation for $fields<Shapes> {
            tuned_by_split!();

            fn signature(&self, settings: &Settings) -> Result<Signature> {
                self.rule().list_signature(settings, &self.w, self.master)
            }

            fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
                self.rule().plan_list(plan, split, self.w.len())
            }

            fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
                (0..self.w.len())
                    .fold(Reference::default(), |all, number| self.expect(all, inputs, &number.to_string()))
            }
        }
    };
}

pub(super) use optimiser_operations;
