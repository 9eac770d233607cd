//! What optimisers share: their operands, and the launches that apply a rule to one tensor or to a list.

use super::list::{self, Shapes, Slot};
use crate::dtype::DType;
use crate::engines::map::{Formula, Split};
use crate::error::Result;
use crate::plan::{Arg, HostTensors, Operand, PlanBuilder, Role, Scalar, Settings, Signature, Values, cl_source};

/// The scalars that steer every step, with the values that leave it alone.
const STEERING: [(&str, Scalar); 2] = [("gradient_scale", Scalar::Real(1.0)), ("skip", Scalar::Real(0.0))];
const STEERING_SETUP: &str = "if (skip != 0) return; const float unscale = 1.0f / gradient_scale;";

/// How an optimiser changes a weight: to `function(weight, gradient, &state..., rates)`.
pub struct Rule {
    pub source: &'static str,
    pub function: &'static str,
    pub state: &'static [&'static str],
    pub rates: &'static str,
    /// Statements on the scalars and constants alone.
    pub setup: &'static str,
    pub scalars: Vec<(&'static str, Scalar)>,
    pub constants: Vec<(&'static str, f64)>,
}

impl Rule {
    /// `w`, `gradient`, the state and perhaps an f32 copy of `w`, each with `number` after its name.
    fn operands(&self, dtype: DType, shape: &[usize], number: &str, master: bool) -> Result<Vec<Operand>> {
        let operand = |role, name: &str, dtype| Operand::new(role, &format!("{name}{number}"), dtype, shape);
        let mut operands = vec![operand(Role::Updated, "w", dtype)?, operand(Role::Input, "gradient", dtype)?];
        for &name in master.then_some(&"master").into_iter().chain(self.state) {
            let values = if name == "second_moment" { Values::Positive } else { Values::Any };
            operands.push(operand(Role::Updated, name, DType::F32)?.values(values));
        }
        Ok(operands)
    }

    fn with_scalars(&self, operands: Vec<Operand>) -> Signature {
        Signature { operands, scalars: [&self.scalars[..], &STEERING].concat() }
    }

    pub fn signature(&self, settings: &Settings, shape: &[usize], master: bool) -> Result<Signature> {
        let operands = self.operands(settings.dtype, shape, "", master)?;
        Ok(self.with_scalars(operands.into_iter().map(Operand::any_strides).collect()))
    }

    /// In a list, only 16-bit weights have a master copy.
    pub fn list_signature(&self, settings: &Settings, shapes: &Shapes, master: bool) -> Result<Signature> {
        let mut operands = Vec::new();
        for (number, shape) in shapes.iter().enumerate() {
            let is_narrow = *settings.dtypes.get(&format!("w{number}")).unwrap_or(&settings.dtype) != DType::F32;
            operands.extend(self.operands(settings.dtype, shape, &number.to_string(), master && is_narrow)?);
        }
        Ok(self.with_scalars(operands))
    }

    /// The new weight, where each operand's variable has `suffix` after its name.
    fn call(&self, weight: &str, suffix: &str) -> String {
        let pointers: String = self.state.iter().map(|name| format!("&{name}{suffix}, ")).collect();
        format!("{}({weight}, gradient{suffix} * unscale, {pointers}{})", self.function, self.rates)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, w) = (split.begin(plan)?, plan.operand("w")?);
        let mut formula =
            Formula::reading(plan, "gradient")?.using(self.source).setup(STEERING_SETUP).setup(self.setup);
        for &(name, value) in &self.constants {
            formula = formula.constant(name, value);
        }
        for name in self.state {
            formula = formula.updated(name, &plan.operand(name)?).then(&format!("{name} = {name}_before;"));
        }
        let formula = match plan.optional("master") {
            Some(master) => formula
                .updated("master", &master)
                .output("w", &w)
                .then(&format!("w = master = {};", self.call("master_before", ""))),
            None => formula.updated("w", &w).then(&format!("w = {};", self.call("w_before", ""))),
        };
        formula.map(plan, split)
    }

    pub fn plan_list(&self, plan: &mut PlanBuilder<'_>, split: &Split, count: usize) -> Result<()> {
        let (split, mut parameters, mut args) = (split.begin(plan)?, String::new(), Vec::new());
        for &(name, default) in &plan.problem.signature().scalars {
            parameters += &format!("const {} {name}, ", if let Scalar::Bits(_) = default { "ulong" } else { "float" });
            args.push(plan.scalar(name)?);
        }
        // Each scalar may become a pointer, and then there is one for faults. The sizes come last.
        let reserved_bytes = 16 * (args.len() + 1) + 8 * (self.constants.len() + 1);
        for &(name, value) in &self.constants {
            parameters += &format!("const float {name}, ");
            args.push(Arg::constant(value.into(), false));
        }

        let names = [&["w", "gradient", "master"], self.state].concat();
        for batch in list::batches(plan, split, &names, count, reserved_bytes)? {
            let slot = &batch.slots[0];
            let (unread, step) = match slot.iter().any(|(name, _)| *name == "master") {
                true => ("w", format!("w_value = master_value = {};", self.call("master_value", "_value"))),
                false => ("", format!("w_value = {};", self.call("w_value", "_value"))),
            };
            let kernel = batch
                .kernel("step_list", &[self.source, cl_source!("optimizer/step_list.cl")])?
                .text("SCALARS", &parameters)
                .text("SETUP", &[STEERING_SETUP, self.setup].concat())
                .text("READS(X)", &all_but(slot, unread))
                .text("WRITES(X)", &all_but(slot, "gradient"))
                .text("STEP", &step);
            batch.launch(plan, args.iter().cloned().fold(kernel, |kernel, arg| kernel.arg(arg)))?;
        }
        Ok(())
    }
}

fn all_but(slot: &Slot, left_out: &str) -> String {
    let operands = slot.iter().filter(|(name, _)| *name != left_out);
    operands.map(|(name, view)| format!("X({}, {name}) ", view.spec.dtype())).collect()
}

/// On the host: the weights that a step starts from.
pub fn old_weights<'a>(inputs: &'a HostTensors, number: &str) -> &'a [f64] {
    inputs.0.get(&format!("master{number}")).map_or(inputs.get(&format!("w{number}")), Vec::as_slice)
}
