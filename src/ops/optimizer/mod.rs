//! One step of an optimiser on one tensor, as one elementwise kernel. All state is f32.

mod adam;
mod increment;
mod sgd;

pub use adam::AdamFields;
pub use increment::IncrementFields;
pub use sgd::SgdFields;

use super::shared::Entry;
use crate::dtype::DType;
use crate::engines::map::Formula;
use crate::error::Result;
use crate::plan::{HostTensors, Operand, PlanBuilder, Role, Settings};

pub const OPERATIONS: &[Entry] = &[Entry::of::<SgdFields>(), Entry::of::<AdamFields>(), Entry::of::<IncrementFields>()];

fn state(name: &str, shape: &[usize]) -> Result<Operand> {
    Ok(Operand::new(Role::Updated, name, DType::F32, shape)?.any_strides())
}

/// `w` and `gradient`, and the f32 copy of `w` if there is one.
fn weights(settings: &Settings, shape: &[usize], master: bool) -> Result<Vec<Operand>> {
    let both =
        [Operand::new(Role::Updated, "w", settings.dtype, shape)?, Operand::input("gradient", settings.dtype, shape)?];
    Ok(both.map(Operand::any_strides).into_iter().chain(master.then_some(state("master", shape)?)).collect())
}

/// Gives the weights the value of `step(weight, gradient, &state..., rates)`, which also updates the named state.
fn update(plan: &PlanBuilder<'_>, step: &str, state: &[&str], rates: &str) -> Result<Formula> {
    let (w, mut formula) = (plan.operand("w")?, Formula::reading(plan, "gradient")?);
    for name in state {
        formula = formula.updated(name, &plan.operand(name)?).then(&format!("{name} = {name}_before;"));
    }
    let pointers: String = state.iter().map(|name| format!("&{name}, ")).collect();
    let stepped = |weight| format!("{step}({weight}, gradient, {pointers}{rates})");
    Ok(match plan.optional("master") {
        Some(master) => formula
            .updated("master", &master)
            .output("w", &w)
            .then(&format!("w = master = {};", stepped("master_before"))),
        None => formula.updated("w", &w).then(&format!("w = {};", stepped("w_before"))),
    })
}

/// On the host: the weights that a step starts from.
fn old_weights(inputs: &HostTensors, master: bool) -> &[f64] {
    inputs.get(if master { "master" } else { "w" })
}
