//! Lets an operation that only moves data take complex tensors: one plan runs on their real parts, and again on their
//! imaginary ones.

use super::specs::{self, Describe, Given};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops;
use crate::plan::{Interface, Problem};
use crate::runtime::{Bindings, Executable, Tensor};
use crate::shape::TensorSpec;

/// Whether the operand `name` is data that is moved, and not indices or a mask.
pub fn is_moved(interface: &Interface, name: &str) -> bool {
    interface.behind(name).is_some_and(|declared| !declared.has_fixed_dtype)
}

fn check_complex(name: &str, spec: &TensorSpec) -> Result<()> {
    ensure!(spec.dtype().is_complex(), "{name} must be complex like the other data, not {spec}");
    Ok(())
}

/// The problem for either part of these operands.
pub fn problem(options: &dyn Describe, given: Given<'_>) -> Result<Problem> {
    let as_if_real = |&(name, spec): &(&str, &TensorSpec)| match is_moved(options.interface(), name) {
        true => check_complex(name, spec).map(|()| TensorSpec { dtype: spec.dtype().accumulator(), ..spec.clone() }),
        false => Ok(spec.clone()),
    };
    let reals = given.iter().map(as_if_real).collect::<Result<Vec<_>>>()?;
    let real = specs::problem(options, &given.iter().map(|&(name, _)| name).zip(&reals).collect::<Vec<_>>(), false)?;
    let moved = real.signature().operands.iter().filter(|operand| is_moved(real.interface(), &operand.name));
    let spread = moved.fold(real.settings().clone(), |settings, operand| {
        let strides = operand.spec.strides().iter().map(|stride| 2 * stride).collect();
        settings.placing(&operand.name, &TensorSpec { strides, aligned: false, ..operand.spec.clone() })
    });
    ops::with_settings(&real, spread)
}

/// The complex tensor that has the part `spec`.
pub fn whole(spec: &TensorSpec) -> TensorSpec {
    let dtype = if spec.dtype() == DType::F64 { DType::ComplexF64 } else { DType::ComplexF32 };
    let strides = spec.strides().iter().map(|stride| stride.div_ceil(2)).collect();
    TensorSpec { dtype, strides, aligned: true, ..spec.clone() }
}

/// Runs a plan of [`problem`] on both parts.
pub fn run(executable: &Executable, bindings: &Bindings<'_>, scratch: Option<&Tensor>) -> Result<()> {
    let problem = executable.problem();
    for half in 0..2 {
        let part = |&(name, tensor): &(&str, &Tensor)| match is_moved(problem.interface(), name) {
            true => check_complex(name, tensor.spec()).and_then(|()| tensor.component(half)),
            false => Ok(tensor.clone()),
        };
        let parts = bindings.tensors.iter().map(part).collect::<Result<Vec<_>>>()?;
        let mut these = bindings.reborrowed();
        these.tensors.iter_mut().zip(&parts).for_each(|((_, tensor), part)| *tensor = part);
        // The value of a fill is real.
        if half == 1 && problem.scalar("value").is_ok() {
            these = these.scalar("value", 0.0.into());
        }
        executable.run_in(&these, scratch)?;
    }
    Ok(())
}
