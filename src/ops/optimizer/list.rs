//! Shares a list of dense tensors out among as few launches as the device's limit on arguments allows.

use crate::dtype::DType;
use crate::engines::map::{LANES_SOURCE, Split};
use crate::error::{Result, ensure, ensure_fits};
use crate::ops::shared::samples;
use crate::plan::{Arg, Declared, Kernel, PlanBuilder, Random, View, cl_source};
use crate::shape::ALIGNMENT_BYTES;

pub type Shapes = Vec<Vec<usize>>;

/// Planning takes time in proportion to the square of this.
const MOST_TENSORS: usize = 2048;
/// Every work-item looks through the slots for its own.
const MOST_SLOTS: usize = 40;
/// The most vectors of a piece that one work-item takes, on a GPU and on a CPU.
const MOST_TURNS: [usize; 2] = [16, 1024];

pub fn check_count(name: &str, shapes: &Shapes) -> Result<()> {
    let count = shapes.len();
    ensure!((1..=MOST_TENSORS).contains(&count), "{name} must list from 1 to {MOST_TENSORS} tensors, not {count}");
    Ok(())
}

pub fn sample(random: &mut Random) -> Shapes {
    let count = [1, 3, 14][random.usize(..3)];
    let shape = |number| if number < 2 { samples::shape(random, 0..=2) } else { vec![random.usize(..70)] };
    (0..count).map(shape).collect()
}

pub fn ragged(shapes: &Shapes) -> Shapes {
    shapes.iter().map(|shape| samples::ragged(shape)).collect()
}

/// The operands that have one number, each under its name without the number.
pub type Slot = Vec<(&'static str, View)>;

/// The slots of one launch. They have the same operands and dtypes.
pub struct Batch {
    pub slots: Vec<Slot>,
    /// The slots that the kernel has. Launches of one kind share a kernel, so some may go unused.
    capacity: usize,
    is_aligned: bool,
    width: usize,
    piece: usize,
    group_size: usize,
}

/// Batches for the operands `names`, numbered up to `count`. A kernel's other arguments take `reserved_bytes`.
pub fn batches(
    plan: &PlanBuilder<'_>,
    split: Split,
    names: &[&'static str],
    count: usize,
    reserved_bytes: usize,
) -> Result<Vec<Batch>> {
    let is_aligned = |slot: &Slot| {
        let starts_aligned =
            |view: &View| view.spec.is_aligned() && view.buffer.offset_bytes.is_multiple_of(ALIGNMENT_BYTES);
        split.is_tiled() && slot.iter().all(|(_, view)| starts_aligned(view))
    };
    let kind_of = |slot: &Slot| (is_aligned(slot), slot.iter().map(|(_, view)| view.spec.dtype()).collect::<Vec<_>>());
    let mut kinds: Vec<Vec<Slot>> = Vec::new();
    for number in 0..count {
        let operand = |&name: &&'static str| Some((name, plan.optional(&format!("{name}{number}"))?));
        let slot: Slot = names.iter().filter_map(operand).collect();
        match kinds.iter_mut().find(|slots| kind_of(&slots[0]) == kind_of(&slot)) {
            _ if length(&slot) == 0 => {}
            Some(slots) => slots.push(slot),
            None => kinds.push(vec![slot]),
        }
    }

    let mut batches = Vec::new();
    for slots in kinds {
        let (is_aligned, group_size) = (is_aligned(&slots[0]), split.group_size);
        let width = match (split.is_tiled(), is_aligned) {
            (true, true) => split.width.min(ALIGNMENT_BYTES / DType::F32.size()),
            (true, false) => 1,
            (false, _) => split.width,
        };
        let room = plan.device.max_argument_bytes.saturating_sub(reserved_bytes) / (16 * slots[0].len() + 8);
        ensure_fits!(room > 0, "too large: the arguments for one tensor are over the device's limit");
        let capacity = slots.len().div_ceil(slots.len().div_ceil(room.min(MOST_SLOTS)));
        for slots in slots.chunks(capacity) {
            let (turn, elements) = (group_size * width, slots.iter().map(length).sum::<usize>());
            let turns = match split.is_tiled() {
                true => elements.div_ceil(turn * split.groups(plan.device)).min(MOST_TURNS[0]),
                false => split.run(plan.device, elements.div_ceil(turn), elements).min(MOST_TURNS[1]),
            };
            batches.push(Batch { slots: slots.into(), capacity, is_aligned, width, piece: turns * turn, group_size });
        }
    }
    Ok(batches)
}

fn length(slot: &Slot) -> usize {
    slot[0].1.spec.len()
}

impl Batch {
    pub fn groups(&self) -> usize {
        self.slots.iter().map(|slot| length(slot).div_ceil(self.piece)).sum()
    }

    /// A kernel that has the arguments of `LIST_PARAMETERS`. Only `gradient` is not written.
    pub fn kernel(&self, entry: &'static str, parts: &[&'static str]) -> Result<Kernel> {
        ensure_fits!(i32::try_from(self.groups()).is_ok(), "too large: {} work-groups", self.groups());
        let declare = |(name, view): &(&str, View)| {
            let kind = if *name == "gradient" { "INPUT" } else { "OUTPUT" };
            format!("X({kind}, {}, {name}, n) ", view.spec.dtype())
        };
        let (first, parts) = (&self.slots[0], [&[LANES_SOURCE, cl_source!("optimizer/list.cl")], parts].concat());
        let mut kernel = Kernel::new(entry, first[0].1.spec.dtype(), &parts)
            .text("SLOTS(X)", &(0..self.capacity).map(|n| format!("X({n}) ")).collect::<String>())
            .text("OPERANDS(X, n)", &first.iter().map(declare).collect::<String>())
            .define("ALIGNED", self.is_aligned)
            .define("WIDTH", self.width)
            .size("piece", self.piece);
        let mut end = 0;
        // No group is left for a slot that only fills the kernel's parameters.
        for slot in self.slots.iter().chain(std::iter::repeat(first)).take(self.capacity) {
            end += length(slot).div_ceil(self.piece);
            let bounds = [end, (length(slot) - 1) % self.piece + 1].map(|number| (number as u32).to_ne_bytes());
            kernel = slot.iter().fold(kernel, |kernel, (_, view)| kernel.buffer(view.buffer));
            kernel = kernel.arg(Arg::Bytes(bounds.concat()));
        }
        Ok(kernel)
    }

    pub fn launch(&self, plan: &mut PlanBuilder<'_>, kernel: Kernel) -> Result<()> {
        plan.launch(kernel, self.groups(), self.group_size)
    }
}

/// The first `N` of `operands`, each standing for several.
pub const fn numbered<const N: usize>(operands: &[Declared]) -> [Declared; N] {
    let (mut numbered, mut index) = ([operands[0]; N], 0);
    while index < N {
        numbered[index] = operands[index].numbered();
        index += 1;
    }
    numbered
}
