//! The tensors and scalars of one run, and their check against a plan's signature.

use smallvec::SmallVec;

use super::{Device, PackedWeights, Tensor};
use crate::dtype::DType;
use crate::error::{Result, ensure, ensure_fits, invalid};
use crate::plan::{Buffer, Operand, Place, Problem, Scalar, ScalarSource};
use crate::shape::TensorSpec;

/// The operands that one weight has in an optimiser's list.
const LOOK_BACK: usize = 5;

/// Operands and scalars by name. Up to twelve tensors and eight scalars stay off the heap.
#[derive(Clone, Debug, Default)]
pub struct Bindings<'a> {
    pub tensors: SmallVec<[(&'a str, &'a Tensor); 12]>,
    pub scalars: SmallVec<[(&'a str, Scalar); 8]>,
    /// The scalars that one-element tensors hold.
    pub sources: SmallVec<[(&'a str, &'a Tensor); 4]>,
    pub packed: Option<&'a PackedWeights>,
}

/// The tensor, if any, for each operand of a signature; then those that hold scalars.
pub(super) type Slots<'a> = SmallVec<[Option<&'a Tensor>; 16]>;

impl<'a> Bindings<'a> {
    pub fn tensor(mut self, name: &'a str, tensor: &'a Tensor) -> Self {
        bind(&mut self.tensors, name, tensor);
        self
    }

    pub fn scalar(mut self, name: &'a str, value: Scalar) -> Self {
        bind(&mut self.scalars, name, value);
        self.sources.retain(|(given, _)| *given != name);
        self
    }

    pub fn scalar_from(mut self, name: &'a str, tensor: &'a Tensor) -> Self {
        bind(&mut self.sources, name, tensor);
        self.scalars.retain(|(given, _)| *given != name);
        self
    }

    /// A copy to which shorter-lived tensors can be added.
    pub fn reborrowed(&self) -> Bindings<'_> {
        let tensors = self.tensors.iter().copied().collect();
        let (scalars, sources) = (self.scalars.iter().copied().collect(), self.sources.iter().copied().collect());
        Bindings { tensors, scalars, sources, packed: self.packed }
    }

    /// Each scalar that a tensor holds, with that tensor's place in the [`Slots`].
    pub(super) fn scalar_sources(&self, problem: &Problem, device: &Device) -> Result<Vec<ScalarSource>> {
        let signature = problem.signature();
        let source = |(slot, &(name, tensor)): (usize, &(&str, &Tensor))| {
            let (index, dtype) = (scalar_index(problem, name)?, tensor.dtype());
            let (name, info) = (signature.scalars[index].0, device.planning_info());
            ensure_fits!(dtype != DType::F64 || info.has_f64, "the tensor for {name}: {} has no f64", info.name);
            let buffer = Buffer::at(Place::Operand(signature.operands.len() + slot));
            Ok(ScalarSource { index, name, domain: problem.interface().domain(name)?, dtype, buffer })
        };
        self.sources.iter().enumerate().map(source).collect()
    }

    pub(super) fn scalar_value(&self, &(name, default): &(&'static str, Scalar)) -> Scalar {
        self.scalars.iter().find(|(given, _)| *given == name).map_or(default, |&(_, value)| value)
    }

    /// Matches the tensors to `problem`'s operands. Refuses any that its kernels were not planned for, and bad scalars.
    pub(super) fn check(&self, problem: &Problem, device: &Device) -> Result<Slots<'a>> {
        let signature = problem.signature();
        let mut slots = Slots::from_elem(None, signature.operands.len());
        let mut index = 0;
        for &(name, tensor) in &self.tensors {
            // Long lists come roughly in the signature's order, so each search starts near the last one's end.
            let start = index - index.min(LOOK_BACK);
            index = (start..slots.len())
                .chain(0..start)
                .find(|&index| signature.operands[index].name == name)
                .ok_or_else(|| invalid!("this plan was made without operand {name}"))?;
            check_tensor(&signature.operands[index], tensor, device)?;
            slots[index] = Some(tensor);
        }
        for &(name, value) in &self.scalars {
            scalar_index(problem, name)?;
            problem.interface().domain(name)?.check(name, value, problem.real())?;
        }
        let given = || signature.operands.iter().zip(&slots).filter_map(|(operand, slot)| Some((operand, (*slot)?)));
        let are_apart = slots.spilled() && are_far_apart(&slots);
        for (output, written) in given().filter(|(operand, _)| operand.is_written() && !are_apart) {
            for (other, tensor) in
                given().filter(|(other, tensor)| !std::ptr::eq(*other, output) && written.may_overlap(tensor))
            {
                let in_place = output.may_be.contains(&other.name.as_str()) && written.coincides_with(tensor);
                ensure!(in_place, "output {} overlaps {} in memory", output.name, other.name);
            }
        }
        for &(name, tensor) in &self.sources {
            check_device(name, tensor, device)?;
            ensure!(tensor.spec().len() == 1, "the tensor for {name} must have one element, not {:?}", tensor.shape());
            let overlapping = given().find(|(operand, written)| operand.is_written() && written.may_overlap(tensor));
            if let Some((output, _)) = overlapping {
                return Err(invalid!("output {} overlaps the tensor for {name} in memory", output.name));
            }
        }
        slots.extend(self.sources.iter().map(|&(_, tensor)| Some(tensor)));
        Ok(slots)
    }
}

/// Whether no tensor starts within another's span. For long lists, this is faster than comparing every pair.
fn are_far_apart(slots: &Slots<'_>) -> bool {
    let span = |tensor: &&Tensor| {
        let memory = tensor.block.memory();
        (memory.root, memory.origin + tensor.offset_bytes, tensor.spec().span_bytes())
    };
    let mut spans: Vec<_> = slots.iter().flatten().map(span).collect();
    spans.sort_unstable();
    spans.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].1 + pair[0].2 <= pair[1].1)
}

fn scalar_index(problem: &Problem, name: &str) -> Result<usize> {
    let names = || problem.signature().scalars.iter().map(|&(known, _)| known);
    names()
        .position(|known| known == name)
        .ok_or_else(|| invalid!("this plan was made without {name}; its scalars are {:?}", names().collect::<Vec<_>>()))
}

fn bind<'a, T, A: smallvec::Array<Item = (&'a str, T)>>(list: &mut SmallVec<A>, name: &'a str, value: T) {
    match list.iter_mut().find(|(given, _)| *given == name) {
        Some((_, old)) => *old = value,
        None => list.push((name, value)),
    }
}

fn check_device(name: &str, tensor: &Tensor, device: &Device) -> Result<()> {
    ensure!(
        tensor.device().is(device),
        "{name} belongs to another device ({}) than the plan's ({})",
        tensor.device().info().name,
        device.info().name
    );
    Ok(())
}

fn check_tensor(operand: &Operand, tensor: &Tensor, device: &Device) -> Result<()> {
    let (name, planned, given) = (&operand.name, &operand.spec, tensor.spec());
    check_device(name, tensor, device)?;
    ensure!(!(operand.is_written() && tensor.block.memory().read_only), "output {name} is in a read-only buffer");
    let fits = |given: &TensorSpec| {
        given.dtype == planned.dtype
            && given.shape == planned.shape
            && (given.strides == planned.strides || given.has_strides(&planned.strides))
    };
    ensure!(fits(given) || fits(&pairs(given)), "{name} is {given}, but the plan is for {planned}");
    ensure!(
        given.aligned || !planned.aligned,
        "{name} does not start on a 16-byte boundary; plan with its own spec, or an unaligned one"
    );
    Ok(())
}

/// A complex tensor as problems spell it: reals, with one more axis of size 2. Any other is left as it is.
pub(crate) fn pairs(spec: &TensorSpec) -> TensorSpec {
    if !spec.dtype.is_complex() {
        return spec.clone();
    }
    TensorSpec {
        dtype: spec.dtype.accumulator(),
        shape: spec.shape.iter().copied().chain([2]).collect(),
        strides: spec.strides.iter().map(|stride| 2 * stride).chain([1]).collect(),
        aligned: spec.aligned,
    }
}
