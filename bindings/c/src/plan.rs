//! Every operation, by name.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{PoisonError, RwLock};

use clprim::by_name::{Args, Problem};
use clprim::{PackedWeights, Plan};

use crate::device::clprim_device;
use crate::pointers::{array, free, given, making, text};
use crate::spec::clprim_spec;
use crate::status::{c_string, clprim_status, ensure, guarded};
use crate::tensor::{clprim_named_tensor, clprim_tensor, named};

/// One operation, compiled for its shapes and options.
pub struct clprim_plan {
    problem: Problem,
    plan: Plan<Problem>,
    json: CString,
    weights: RwLock<Option<PackedWeights>>,
}

/// A value for one run. Seeds, steps and other whole numbers go in `integer`, and the rest in `real`. The other is 0.
#[repr(C)]
pub struct clprim_scalar {
    pub name: *const c_char,
    pub real: f64,
    pub integer: u64,
}

/// Plans and compiles a problem in JSON, such as `{"op": "gemm", "a": [2, 3], "b": [3, 4]}`: see docs/problems.md.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_plan_new(
    device: Option<&clprim_device>,
    problem: *const c_char,
    result: Option<&mut MaybeUninit<Option<Box<clprim_plan>>>>,
) -> clprim_status {
    making(result, || {
        // SAFETY: the caller gives text.
        let problem = Problem::from_json(unsafe { text("problem", problem) }?)?;
        let plan = problem.plan(&given!(device).device)?;
        Ok(clprim_plan { problem, json: c_string(&plan.to_json()), plan, weights: RwLock::default() })
    })
}

/// The spec that the operand `name` must have, ready for clprim_tensor_new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_plan_spec(
    plan: Option<&clprim_plan>,
    name: *const c_char,
    spec: Option<&mut MaybeUninit<clprim_spec>>,
) -> clprim_status {
    guarded(|| {
        // SAFETY: the caller gives text.
        given!(spec).write(clprim_spec::borrowing(given!(plan).problem.spec(unsafe { text("name", name) }?)?)?);
        Ok(())
    })
}

/// The plan's algorithm, scratch and parameters, as `clprim run --json` prints them. The text lasts as long as the plan.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_plan_json(
    plan: Option<&clprim_plan>,
    json: Option<&mut MaybeUninit<*const c_char>>,
) -> clprim_status {
    guarded(|| {
        given!(json).write(given!(plan).json.as_ptr());
        Ok(())
    })
}

/// Gives a problem with `"packed": true` a snapshot of its weights, which its runs then leave out.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_plan_pack(plan: Option<&clprim_plan>, weights: Option<&clprim_tensor>) -> clprim_status {
    guarded(|| {
        let plan = given!(plan);
        let packed = plan.plan.pack(&given!(weights).0)?;
        *plan.weights.write().unwrap_or_else(PoisonError::into_inner) = Some(packed);
        Ok(())
    })
}

/// Queues one run on `tensors`, inputs and outputs alike. A scalar that is left out has the problem's value. A tensor
/// of one element that is named after a scalar gives that scalar from the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clprim_plan_run(
    plan: Option<&clprim_plan>,
    tensors: *const clprim_named_tensor,
    tensor_count: usize,
    scalars: *const clprim_scalar,
    scalar_count: usize,
) -> clprim_status {
    guarded(|| {
        let plan = given!(plan);
        let weights = plan.weights.read().unwrap_or_else(PoisonError::into_inner);
        let mut args = weights.iter().fold(Args::new(), Args::packed);
        let declared = |name: &str| plan.problem.scalars().find(|scalar| scalar.name == name);
        // SAFETY: the caller gives both arrays, and what their entries point to.
        let (tensors, scalars) =
            unsafe { (named("tensors", tensors, tensor_count)?, array("scalars", scalars, scalar_count)?) };
        for (name, tensor) in tensors {
            args = if declared(name).is_some() { args.scalar_from(name, tensor) } else { args.tensor(name, tensor) };
        }
        for &clprim_scalar { name, real, integer } in scalars {
            // SAFETY: as above.
            let name = unsafe { text("a scalar's name", name) }?;
            if declared(name).is_some_and(|scalar| scalar.is_integer) {
                ensure!(real == 0.0, "{name} is a whole number: set `integer`, not `real`");
                args = args.integer(name, integer);
            } else {
                ensure!(integer == 0 || declared(name).is_none(), "{name} is a real number: set `real`, not `integer`");
                args = args.scalar(name, real);
            }
        }
        plan.plan.run(args)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clprim_plan_free(plan: Option<Box<clprim_plan>>) {
    free(plan);
}
