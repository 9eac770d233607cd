//! The schedule for GPUs: `cl_kernels/fft/tiled.cl`.

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::banks::{Access, Group, Layout};
use super::lines::{COMPLEX, LINES, POINTS, Pass, Side, Symmetry};
use super::tables::{Bluestein, Roots, root, upload};
use super::{butterfly, lengths};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits, unsupported};
use crate::plan::{Kernel, PlanBuilder, cl_source};

const RADICES: &[usize] = &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
/// The bytes of points that an item holds with ease.
const ITEM_BYTES: usize = 128;
/// A group size that every desktop GPU's compiler accepts.
const USUAL_GROUP: usize = 256;
/// Neighbouring items should touch at least this many bytes of a row, and ideally twice as many.
const SEGMENT_BYTES: usize = 64;
/// The most items that can each hold twice the easy number of points, in the registers of one core.
const MOST_FULL_ITEMS: usize = 512;
/// The least that memory delivers.
const SECTOR_BYTES: usize = 32;
/// Drivers keep a little local memory for themselves.
const RESERVED_BYTES: usize = 64;
/// A table of twiddles by column grows with the length, so it is capped to keep plans small.
const MOST_TABLE_BYTES: usize = 256 << 10;
/// With fewer extra turns than this for each turn at local memory, no other radices are tried.
const FEW_CONFLICTS: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiled {
    /// Only primes may be larger.
    largest_radix: usize,
    /// Short lines share a group of about this many items. Long ones may take more.
    group_size: usize,
    /// The fewest lines that a group takes where they lie side by side.
    columns: usize,
    /// The longest transform that is not split into passes.
    longest_pass: usize,
    /// The groups that should fit local memory together, so that one computes while another waits for memory.
    resident: usize,
}

/// How a pass is spread over a group.
struct Shape {
    radices: Vec<usize>,
    group: Group,
    /// Whether real and imaginary parts take turns in local memory.
    halves: bool,
}

impl Shape {
    /// Whether a line has too few items to fill a segment of memory.
    fn is_narrow(&self, real: DType) -> bool {
        !self.halves && self.group.items * 2 * real.size() < SEGMENT_BYTES
    }

    /// The points that an item holds in each stage.
    fn held(&self) -> impl Iterator<Item = usize> {
        points_held(self.group.size, &self.radices, self.group.items)
    }

    /// Whether it takes no more stages than `other`, and hardly more registers or turns of its items.
    fn is_as_cheap_as(&self, other: &Self, real: DType) -> bool {
        let work = |shape: &Self| shape.group.items * shape.held().sum::<usize>();
        self.radices.len() <= other.radices.len()
            && self.held().max() <= other.held().max().max(Some(ITEM_BYTES / 2 / real.size()))
            && 10 * work(self) <= 11 * work(other)
    }
}

/// A shape, with its exchanges laid out.
struct Staged {
    shape: Shape,
    stages: Vec<Stage>,
    twiddles: Vec<Complex64>,
}

impl Staged {
    fn new(shape: Shape, real: DType, Pass { lines, size, .. }: &Pass) -> Self {
        let staged_load = shape.is_narrow(real) && !lines.across()[0];
        let (stages, twiddles) =
            stages(&shape.group, &shape.radices, *size != lines.length, lines.across(), staged_load);
        Self { shape, stages, twiddles }
    }

    fn conflicts(&self) -> f64 {
        let each: Vec<_> = self.stages.iter().filter_map(|stage| stage.conflicts).collect();
        each.iter().sum::<f64>() / each.len().max(1) as f64
    }
}

impl Tiled {
    pub fn untuned(real: DType) -> Self {
        // Four f32 points are one 32-byte sector of memory.
        Self {
            largest_radix: ITEM_BYTES / 2 / real.size(),
            group_size: 128,
            columns: 16 / real.size(),
            longest_pass: 16384,
            resident: 2,
        }
    }

    /// A butterfly of a larger prime would not stay in registers.
    pub fn largest_prime(real: DType) -> usize {
        if real == DType::F64 { 13 } else { 23 }
    }

    pub fn space(real: DType) -> impl Iterator<Item = Self> {
        let untuned = Self::untuned(real);
        let mut space = Vec::new();
        for (longest_pass, wider) in [(16384, 1), (16384, 2), (16384, 4), (2048, 2), (256, 4)] {
            let columns = untuned.columns * wider;
            for (group_size, resident) in [(128, 2), (256, 1), (256, 4), (64, 4), (512, 1), (512, 2), (1024, 1)] {
                let with = |largest_radix| Self { largest_radix, group_size, columns, longest_pass, resident };
                space.extend([16, 8, 4].map(with));
            }
        }
        space.into_iter()
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_fits!(self.columns.is_power_of_two(), "columns must be a power of two, not {}", self.columns);
        ensure_fits!(self.resident > 0, "resident must be at least 1");
        Ok(())
    }

    pub(super) fn takes_whole(&self, device: &DeviceInfo, real: DType, pass: &Pass) -> bool {
        self.shape_of(device, real, pass, None).is_some()
    }

    pub(super) fn takes_columns(&self, device: &DeviceInfo, real: DType, length: usize) -> bool {
        self.shape(device, real, (length, None), true, usize::MAX, false).is_some()
    }

    /// The radices for `size`, starting with `first` if that is given.
    fn radices(&self, size: usize, first: Option<usize>) -> Vec<usize> {
        first.into_iter().chain(lengths::radices(size / first.unwrap_or(1), RADICES, self.largest_radix)).collect()
    }

    /// The usual shape or, if that has bank conflicts, one as cheap that starts with another radix and has fewer. The
    /// writes of an odd one, for example, need none of the padding that makes reads conflict.
    fn staged(&self, device: &DeviceInfo, real: DType, pass: &Pass) -> Option<Staged> {
        let usual = self.shape_of(device, real, pass, None)?;
        let firsts = RADICES.iter().rev().copied().filter(|&radix| radix <= self.largest_radix.min(pass.size / 2));
        let others: Vec<_> = firsts
            .filter(|&radix| pass.size.is_multiple_of(radix) && radix != usual.radices[0] && usual.group.sections == 1)
            .filter_map(|radix| self.shape_of(device, real, pass, Some(radix)))
            .filter(|shape| shape.group.sections == 1 && shape.is_as_cheap_as(&usual, real))
            .collect();
        let mut best = Staged::new(usual, real, pass);
        for shape in others {
            if best.conflicts() < FEW_CONFLICTS {
                break;
            }
            best =
                std::cmp::min_by(best, Staged::new(shape, real, pass), |a, b| a.conflicts().total_cmp(&b.conflicts()));
        }
        Some(best)
    }

    fn shape_of(&self, device: &DeviceInfo, real: DType, pass: &Pass, first_radix: Option<usize>) -> Option<Shape> {
        let Pass { lines, size, .. } = pass;
        let (across, unfolds) = (lines.across(), lines.symmetry == Symmetry::Unfold);
        let shape = |tiled: &Self| {
            tiled.shape(device, real, (*size, first_radix), across.contains(&true), lines.count(), unfolds)
        };
        if !across.contains(&true) {
            // Unfolding needs a whole line in local memory, and Bluestein's tables would take too many registers.
            let is_plain = !unfolds && *size == lines.length;
            return shape(self)
                .or_else(|| self.shape_in_sections(device, real, *size, lines.count()).filter(|_| is_plain));
        }
        // Rows that start inside a sector waste one more, so they are taken in wider pieces if those fit.
        let is_ragged = |side: &Side| !(side.step * side.dtype.size()).is_multiple_of(SECTOR_BYTES);
        let wider = Self { columns: self.columns.max(SEGMENT_BYTES / 2 / real.size()), ..*self };
        let ragged = across[0] && is_ragged(&lines.source) || across[1] && is_ragged(&lines.target);
        ragged.then(|| shape(&wider)).flatten().or_else(|| shape(self))
    }

    /// One line for each group, in a quarter of the local memory that it would fill. Two passes suit a small batch
    /// better, since they spread it over more cores.
    fn shape_in_sections(&self, device: &DeviceInfo, real: DType, size: usize, count: usize) -> Option<Shape> {
        let (items, most_slots) =
            (size * real.size() / ITEM_BYTES, device.local_bytes.saturating_sub(RESERVED_BYTES) / real.size());
        let fits = size.is_power_of_two()
            && size <= self.longest_pass
            && (size + size / 16) / 2 < most_slots
            && (USUAL_GROUP..=device.max_group_size.min(MOST_FULL_ITEMS)).contains(&items)
            && device.simd_width >= 32
            && 2 * count >= device.cores();
        fits.then(|| Shape {
            radices: lengths::radices(size, RADICES, self.largest_radix.min(size / items / 2)),
            group: Group { size, lines: 1, items, sections: 2, slot_bytes: real.size(), most_slots },
            halves: true,
        })
    }

    fn shape(
        &self,
        device: &DeviceInfo,
        real: DType,
        (size, first_radix): (usize, Option<usize>),
        across: bool,
        count: usize,
        unfolds: bool,
    ) -> Option<Shape> {
        let (point_bytes, local_bytes) = (2 * real.size(), device.local_bytes.saturating_sub(RESERVED_BYTES));
        let padded_bytes = (size + size / 16 + 1).saturating_mul(point_bytes);
        let fewest = if across { self.columns.min(count.checked_next_power_of_two().unwrap_or(count)) } else { 1 };
        if size > self.longest_pass || fewest * padded_bytes > 2 * local_bytes {
            return None;
        }
        // GPUs that issue few items together give each fewer registers, so a long line takes more items there.
        let easy = ITEM_BYTES / point_bytes;
        let (usual, most_held) =
            if device.simd_width < 32 { (2 * USUAL_GROUP, easy * 3 / 2) } else { (USUAL_GROUP, 2 * easy) };
        let most_items = device.max_group_size.min(self.group_size.max(usual));
        let radices = self.radices(size, first_radix);
        let items =
            items_for(size, &radices, most_items / fewest, easy, most_held.max(*radices.iter().max()?), across)?;
        // A copy through local memory needs both parts there at once.
        let parts = if unfolds || items * point_bytes < SEGMENT_BYTES { 1 } else { 2 };
        if fewest * padded_bytes > parts * local_bytes {
            return None;
        }

        let share = local_bytes / self.resident;
        let room = (parts * share / padded_bytes).min(most_items / items);
        let sharing = self.group_size / items;
        let mut lines = match across {
            true => 1 << sharing.max(2 * SEGMENT_BYTES / point_bytes).min(room).max(fewest).ilog2(),
            false => sharing.min(room).max(1),
        };
        // A small batch is spread over more groups, to use all of the device.
        while lines / 2 >= fewest && lines / 2 * items >= device.simd_width && count / lines < 2 * device.cores() {
            lines /= 2;
        }
        let halves = parts == 2 && lines * padded_bytes > share;
        let slot_bytes = if halves { real.size() } else { point_bytes };
        Some(Shape {
            radices,
            group: Group { size, lines, items, sections: 1, slot_bytes, most_slots: local_bytes / slot_bytes },
            halves,
        })
    }

    pub(super) fn launch(&self, plan: &mut PlanBuilder<'_>, pass: &Pass) -> Result<()> {
        let (&Pass { ref lines, size, .. }, real) = (pass, plan.problem.dtype().accumulator());
        let Staged { shape, stages, twiddles } =
            self.staged(plan.device, real, pass).ok_or_else(|| unsupported!("a pass of {size} points does not fit"))?;
        let (across, is_narrow) = (lines.across(), shape.is_narrow(real));
        let Shape { radices, group, halves } = shape;
        let unfolds = lines.symmetry == Symmetry::Unfold;
        let (staged_load, staged_store) = (is_narrow && !across[0], unfolds || (is_narrow && !across[1]));
        let (first, last) = (&stages[0], &stages[stages.len() - 1]);
        let copied = if unfolds { lines.length / 2 + 1 } else { lines.length };
        // Pairs are read from both ends of a line, and only runs of half the banks miss each other in both directions.
        let places = if unfolds && !across[1] && copied > group.banks() {
            copied.next_multiple_of(group.banks() / 2)
        } else {
            copied
        };
        let stored = staged_store.then(|| {
            let copy =
                |point: &dyn Fn(usize) -> usize| group.access(places, across[1], |k| (k < copied).then(|| point(k)));
            let partners = unfolds.then(|| copy(&|k| (lines.length - k) % lines.length));
            group.layout(size, &Vec::from_iter([last.writes(&group), copy(&|k| k)].into_iter().chain(partners)))
        });
        let layouts = stages.iter().filter_map(|stage| stage.input).chain(stored);
        let slots = layouts.map(|layout| layout.slots(group.lines)).max().unwrap_or(1);
        let later: String =
            stages.windows(2).map(|pair| format!("\n    EACH({}, {})", pair[0].radix, pair[1].fields())).collect();

        let points = points_held(size, &radices, group.items).max().unwrap_or(1);
        let bluestein = Bluestein::new(plan, lines.length, size)?;
        let by_column = column_roots(plan, pass, first.radix, real);
        let roots = by_column.unwrap_or_else(|| pass.roots(plan));
        let parts = [COMPLEX, LINES, POINTS, cl_source!("fft/tiled_exchange.cl"), cl_source!("fft/tiled.cl")];
        let kernel = butterfly::define(Kernel::new("fft_tiled", real, &parts), &radices, real);
        let mut kernel = lines
            .point_kernel(kernel, 1, roots, bluestein.chirp)
            .define("SIZE", size)
            .define("LINES", group.lines)
            .define("ITEMS", group.items)
            .define("POINTS", points)
            .declares_private(2 * points)
            .text("FIRST_STAGE(MAKE)", &format!("MAKE({})", first.fields()))
            .text("LAST_STAGE(MAKE)", &format!("MAKE({})", last.fields()))
            .text("LATER_STAGES(EACH)", &later)
            .define("STAGED_LOAD", staged_load)
            .define("STAGED_POINTS", if staged_store { copied } else { 0 })
            .define("STAGED_PLACES", places)
            .text("STORE_LAYOUT(MAKE)", &format!("MAKE{}", stored.unwrap_or(Layout::UNUSED).source()))
            .define("TARGET_ACROSS", across[1])
            .define("SLOTS", slots)
            .define("HALVES", halves)
            .define("SECTIONS", group.sections)
            .define("COLUMN_TWIDDLES", pass.twiddle_order.is_some())
            .size("columns", pass.twiddle_order.map_or(0, |order| order / size))
            .declares_local(slots * group.slot_bytes)
            .flops(5.0 * (lines.count() * size) as f64 * (size as f64).log2())
            .buffer(upload(plan, &twiddles))
            .buffer(bluestein.filter);
        // Constant steps become the offsets of load and store instructions. Bluestein's lengths share a kernel.
        let fixed = [("source_step", lines.source.step == 2), ("target_step", lines.target.step == 2)];
        for (name, is_fixed) in fixed.into_iter().chain([("length", size == lines.length)]) {
            kernel = if is_fixed { kernel.fix(&[name]) } else { kernel };
        }
        plan.launch(kernel, lines.count().div_ceil(group.lines), group.lines * group.items)
    }
}

/// The table that the kernel's `twiddled_by_column` reads, for a first stage of `radix`, unless it is too large.
fn column_roots(plan: &mut PlanBuilder<'_>, pass: &Pass, radix: usize, real: DType) -> Option<Roots> {
    let (columns, apart) = (pass.twiddle_order? / pass.size, pass.size / radix);
    let points: Vec<_> = (0..apart).chain((0..pass.size).step_by(apart)).collect();
    let fits = columns.saturating_mul(points.len() * 2 * real.size()) <= MOST_TABLE_BYTES;
    fits.then(|| Roots::by_column(plan, &points, columns, pass.size))
}

/// The points that each item holds in each stage.
fn points_held(size: usize, radices: &[usize], items: usize) -> impl Iterator<Item = usize> {
    radices.iter().map(move |radix| (size / radix).div_ceil(items) * radix)
}

/// The items for a line that leave the fewest idle, while each holds about `easy` points or fewer.
fn items_for(
    size: usize,
    radices: &[usize],
    most: usize,
    easy: usize,
    most_held: usize,
    across: bool,
) -> Option<usize> {
    let held = |items| points_held(size, radices, items).max().unwrap_or(1);
    let candidates = radices.iter().flat_map(|radix| (1..=2 * easy).map(move |turns| (size / radix).div_ceil(turns)));
    candidates.filter(|&items| items <= most && held(items) <= most_held).min_by_key(|&items| {
        let work = items * points_held(size, radices, items).sum::<usize>();
        // With other counts, items that use local memory together straddle lines, and some conflict in any layout.
        let straddles = !across && !items.is_power_of_two() && !items.is_multiple_of(16);
        (work * (easy + held(items).max(easy)) * if straddles { 5 } else { 4 }, std::cmp::Reverse(items))
    })
}

/// The kernel's `Stage`.
struct Stage {
    radix: usize,
    span: usize,
    first_twiddle: usize,
    across: bool,
    input: Option<Layout>,
    /// The extra turns at local memory, for each turn of the exchange before this stage.
    conflicts: Option<f64>,
}

impl Stage {
    fn writes(&self, group: &Group) -> Access {
        group.butterflies(self.radix, self.across, |b| (b - b % self.span) * self.radix + b % self.span)
    }

    fn fields(&self) -> String {
        let Self { radix, span, first_twiddle, .. } = self;
        let layout = self.input.unwrap_or(Layout::UNUSED).source();
        format!("{radix}, {span}, {first_twiddle}, {}, {layout}", u8::from(self.across))
    }
}

/// The stages and their twiddles, which lie so that neighbouring butterflies read neighbouring entries.
fn stages(
    group: &Group,
    radices: &[usize],
    twice: bool,
    across: [bool; 2],
    staged_load: bool,
) -> (Vec<Stage>, Vec<Complex64>) {
    let order: Vec<_> = radices.iter().chain(radices.iter().rev().filter(|_| twice)).copied().collect();
    let (mut stages, mut twiddles, mut span) = (Vec::<Stage>::new(), Vec::new(), 1);
    for (index, &radix) in order.iter().enumerate() {
        // Items can change lines only at an exchange.
        let across = across[usize::from(index + 1 == order.len() && span > 1)];
        let reads = |j: usize| group.butterflies(radix, across, |b| b + j * (group.size / radix));
        let mut conflicts = None;
        let input = match stages.last() {
            None if staged_load => Some(group.layout(group.size, &[group.access(group.size, false, Some), reads(0)])),
            Some(previous) if span > 1 => {
                // Padding can fall differently among each of a butterfly's points; a few stand for them all.
                let accesses: Vec<_> = (0..radix.min(3)).flat_map(|j| [previous.writes(group), reads(j)]).collect();
                let layout = group.layout(span, &accesses);
                conflicts = Some(group.share_of_conflicts(layout, &accesses));
                Some(layout)
            }
            _ => None,
        };
        stages.push(Stage { radix, span, first_twiddle: twiddles.len(), across, input, conflicts });
        if span > 1 {
            twiddles.extend((1..radix).flat_map(|j| (0..span).map(move |k| root(j * k, span * radix))));
        }
        span = if span * radix == group.size { 1 } else { span * radix };
    }
    (stages, twiddles)
}
