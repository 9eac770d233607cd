//! Lets families take and give complex tensors, which problems hold as real ones with a last axis of 2.

use crate::api::{Family, Plan, family};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::runtime::{Bindings, Device, Tensor, pairs};
use crate::shape::TensorSpec;

pub(super) trait OnComplex: Family + Clone {
    fn is_complex(&self, operand: &str) -> bool;

    /// These options, with whatever the tensors themselves imply.
    fn suited_to(&self, _: &Bindings<'_>) -> Self {
        self.clone()
    }
}

/// `spec` as the problem holds it.
fn stored(options: &impl OnComplex, name: &str, spec: &TensorSpec) -> Result<TensorSpec> {
    let is_complex = matches!(spec.dtype(), DType::ComplexF32 | DType::ComplexF64);
    let is_pairs = matches!(spec.dtype(), DType::F16 | DType::BF16) && spec.shape().last() == Some(&2);
    if options.is_complex(name) {
        ensure!(is_complex || is_pairs, "{name} must be complex, or f16 or bf16 with a last axis of 2, not {spec}");
    } else {
        ensure!(!is_complex, "{name} must be real, not {spec}");
    }
    Ok(pairs(spec))
}

/// A stored operand as the caller sees it.
fn shown(options: &impl OnComplex, name: &str, spec: &TensorSpec) -> TensorSpec {
    let dtype = match spec.dtype() {
        DType::F32 if options.is_complex(name) => DType::ComplexF32,
        DType::F64 if options.is_complex(name) => DType::ComplexF64,
        _ => return spec.clone(),
    };
    let shape = shape_of_numbers(spec);
    let strides = spec.strides()[..shape.len()].iter().map(|stride| stride / 2).collect();
    TensorSpec { dtype, shape: shape.into(), strides, ..spec.clone() }
}

/// The shape of a stored complex tensor without its last axis.
pub(super) fn shape_of_numbers(spec: &TensorSpec) -> &[usize] {
    spec.shape().split_last().map_or(&[], |(_, shape)| shape)
}

fn with_specs<T>(
    options: &impl OnComplex,
    specs: &[(&str, &TensorSpec)],
    then: impl FnOnce(&[(&str, &TensorSpec)]) -> Result<T>,
) -> Result<T> {
    let held = specs.iter().map(|(name, spec)| stored(options, name, spec)).collect::<Result<Vec<_>>>()?;
    then(&specs.iter().map(|&(name, _)| name).zip(&held).collect::<Vec<_>>())
}

pub(super) fn with_tensors<F: OnComplex, T>(
    options: &F,
    given: &Bindings<'_>,
    then: impl FnOnce(&F, &Bindings<'_>) -> Result<T>,
) -> Result<T> {
    let view = |&(name, tensor): &(&str, &Tensor)| tensor.reinterpret(&stored(options, name, tensor.spec())?, 0);
    let views = given.tensors.iter().map(view).collect::<Result<smallvec::SmallVec<[_; 3]>>>()?;
    let tensors = given.tensors.iter().map(|&(name, _)| name).zip(&views).collect();
    then(&options.suited_to(given), &Bindings { tensors, ..given.clone() })
}

pub(super) fn apply(options: &impl OnComplex, inputs: &Bindings<'_>) -> Result<Tensor> {
    let y = with_tensors(options, inputs, |options, inputs| family::apply(options, inputs.clone()))?;
    y.reinterpret(&shown(options, "y", y.spec()), 0)
}

pub(super) fn plan<F: OnComplex>(options: &F, device: &Device, specs: &[(&str, &TensorSpec)]) -> Result<Plan<F>> {
    let plan = with_specs(options, specs, |specs| family::plan(options, device, specs))?;
    Ok(plan.showing(|name, spec| shown(options, name, spec)))
}

pub(super) fn plan_for<F: OnComplex>(options: &F, given: &Bindings<'_>) -> Result<Plan<F>> {
    Ok(with_tensors(options, given, family::plan_for)?.showing(|name, spec| shown(options, name, spec)))
}

pub(super) fn output_spec(options: &impl OnComplex, specs: &[(&str, &TensorSpec)]) -> Result<TensorSpec> {
    Ok(shown(options, "y", &with_specs(options, specs, |specs| family::output_spec(options, specs))?))
}

/// Gives an options type the methods that `family!` would, for complex tensors.
macro_rules! complex_family {
    ($options:ident, $args:ident, inputs($($input:ident),+)) => {
        impl $crate::api::Family for $options {
            type Args<'a> = $args<'a>;
        }

        impl $options {
            /// Runs once with a cached plan, and returns a new tensor. It does not wait.
            pub fn apply(&self, $($input: &$crate::Tensor),+) -> $crate::Result<$crate::Tensor> {
                let inputs = $crate::runtime::Bindings::default()$(.tensor(stringify!($input), $input))+;
                super::complex::apply(self, &inputs)
            }

            /// Plans for these inputs and a dense result. For other strides, use `plan_for`.
            pub fn plan(
                &self,
                device: &$crate::Device,
                $($input: &$crate::TensorSpec),+
            ) -> $crate::Result<$crate::Plan<Self>> {
                super::complex::plan(self, device, &[$((stringify!($input), $input)),+])
            }

            /// The spec of the result for these inputs.
            pub fn output_spec(&self, $($input: &$crate::TensorSpec),+) -> $crate::Result<$crate::TensorSpec> {
                super::complex::output_spec(self, &[$((stringify!($input), $input)),+])
            }

            /// Runs once with a cached plan, into the caller's tensor. It does not wait.
            pub fn run(&self, args: $args<'_>) -> $crate::Result<()> {
                super::complex::with_tensors(self, &args.into(), $crate::api::family::run)
            }

            /// Plans for tensors that lie as these do.
            pub fn plan_for(&self, args: $args<'_>) -> $crate::Result<$crate::Plan<Self>> {
                super::complex::plan_for(self, &args.into())
            }
        }
    };
}

pub(super) use complex_family;
