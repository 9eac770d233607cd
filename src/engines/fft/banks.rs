//! Lays the tiled kernel's exchanges out in local memory, by counting bank conflicts.

/// What local memory delivers at once on current GPUs: 32 banks of 4 bytes.
const BANK_ROW_BYTES: usize = 128;
/// The pattern of accesses repeats well within this many items.
const ITEMS_EXAMINED: usize = 128;

/// Up to this much local memory, padding leaves room for enough resident groups.
const AMPLE_BYTES: usize = 16 << 10;
/// One conflict in this many turns is not worth a longer search.
const TURNS_FOR_A_CONFLICT: usize = 32;

/// Lines are `pitch` slots apart, `skew` more follow every `line_period` lines, and `pad` follow every `period` points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub period: usize,
    pub pad: usize,
    pub pitch: usize,
    pub line_period: usize,
    pub skew: usize,
}

impl Layout {
    pub const UNUSED: Self = Self { period: 1, pad: 0, pitch: 0, line_period: 1, skew: 0 };

    fn slot(&self, line: usize, k: usize) -> usize {
        line * self.pitch + line / self.line_period * self.skew + k + k / self.period * self.pad
    }

    pub fn slots(&self, lines: usize) -> usize {
        self.slot(lines - 1, 0) + self.pitch
    }

    /// The arguments of the kernel's `LAYOUT`.
    pub fn source(&self) -> String {
        let Self { period, pad, pitch, line_period, skew } = self;
        format!("({period}, {pad}, {pitch}, {line_period}, {skew})")
    }
}

/// A work-group and its local memory.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub size: usize,
    pub lines: usize,
    pub items: usize,
    /// The pieces of a line that take turns in local memory.
    pub sections: usize,
    pub slot_bytes: usize,
    pub most_slots: usize,
}

/// The line and point that each item touches in one instruction, if it takes part.
pub type Access = Vec<Option<(usize, usize)>>;

impl Group {
    /// The slots that local memory delivers at once.
    pub fn banks(&self) -> usize {
        BANK_ROW_BYTES / self.slot_bytes
    }

    /// Each item touches `point(b)` for its first butterfly b in a stage of `radix`, and then for its second.
    pub fn butterflies(&self, radix: usize, across: bool, point: impl Fn(usize) -> usize) -> Access {
        let (count, banks) = (self.size / radix, self.banks());
        let turn = |first: usize| {
            let mut access =
                self.access(self.items, across, |item| (first + item < count).then(|| point(first + item)));
            access.resize(access.len().next_multiple_of(banks), None);
            access
        };
        (0..count).step_by(self.items).take(2).flat_map(turn).collect()
    }

    /// `per_line` items take each line, and each touches the `point` for its number among them.
    pub fn access(&self, per_line: usize, across: bool, point: impl Fn(usize) -> Option<usize>) -> Access {
        let place = |id| if across { (id % self.lines, id / self.lines) } else { (id / per_line, id % per_line) };
        let places = (0..ITEMS_EXAMINED.min(self.lines * self.items)).map(place);
        places.map(|(line, index)| Some((line, point(index)?))).collect()
    }

    /// The extra turns that `access` takes because items want different slots of one bank.
    pub fn conflicts(&self, layout: Layout, access: &Access) -> usize {
        let banks = self.banks();
        let extra_turns = |together: &[Option<(usize, usize)>]| {
            let mut users = [0usize; BANK_ROW_BYTES / 4];
            for &(line, k) in together.iter().flatten() {
                users[layout.slot(line, k) % banks] += 1;
            }
            users.into_iter().max().unwrap_or(0).saturating_sub(1)
        };
        access.chunks(banks).map(extra_turns).sum()
    }

    /// The extra turns of `accesses`, for each turn in which some item takes part.
    pub fn share_of_conflicts(&self, layout: Layout, accesses: &[Access]) -> f64 {
        let turns = accesses.iter().flat_map(|access| access.chunks(self.banks()));
        let busy = turns.filter(|together| together.iter().any(Option::is_some)).count();
        accesses.iter().map(|access| self.conflicts(layout, access)).sum::<usize>() as f64 / busy.max(1) as f64
    }

    /// The layout with the fewest conflicts in `accesses`, and the simplest among those. No padding falls inside a
    /// `block` of points.
    pub fn layout(&self, block: usize, accesses: &[Access]) -> Layout {
        let mut best = (usize::MAX, Layout { period: block, pitch: self.size / self.sections, ..Layout::UNUSED });
        let (banks, dense) = (self.banks(), self.lines * self.size / self.sections);
        let most_slots = (dense * 4 / 3 + self.lines * banks).max(AMPLE_BYTES / self.slot_bytes).min(self.most_slots);
        let turns = accesses.iter().map(|access| access.len().div_ceil(banks)).sum::<usize>();
        for layout in self.layouts(block).filter(|layout| layout.slots(self.lines) <= most_slots) {
            let fewer = |sum: usize, access| Some(sum + self.conflicts(layout, access)).filter(|&sum| sum < best.0);
            best = accesses.iter().try_fold(0, fewer).map_or(best, |conflicts| (conflicts, layout));
            if best.0 <= turns / TURNS_FOR_A_CONFLICT {
                break;
            }
        }
        best.1
    }

    /// The layouts worth trying, simplest first.
    fn layouts(&self, block: usize) -> impl Iterator<Item = Layout> {
        let (banks, points) = (self.banks(), self.size / self.sections);
        // Padding after whole rows of banks never splits a run of neighbours that starts a row.
        let whole_rows = block * (banks >> block.trailing_zeros().min(banks.ilog2()));
        let periods = [Some(block), (block < whole_rows && whole_rows < points).then_some(whole_rows)];
        let paddings = periods.into_iter().flatten().flat_map(move |period| {
            let pads = if period < points { banks } else { 1 };
            (usize::from(period > block)..pads).map(move |pad| (period, pad))
        });
        let (gaps, lines) = (if self.lines > 1 { banks } else { 1 }, self.lines);
        let line_periods = [2, 4, 8].into_iter().filter(move |&period| period < lines);
        let skews = line_periods.flat_map(move |period| [1, 2, 4, banks / 2].map(|skew| (period, skew)));
        [(1, 0)].into_iter().chain(skews).flat_map(move |(line_period, skew)| {
            paddings.clone().flat_map(move |(period, pad)| {
                let least_pitch = points + points / period * pad;
                (least_pitch..least_pitch + gaps).map(move |pitch| Layout { period, pad, pitch, line_period, skew })
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_exchange_of_rows_and_of_columns_is_free_of_conflicts() {
        for (lines, across, slot_bytes) in [(2, false, 8), (4, true, 8), (1, false, 16), (16, true, 4)] {
            let group = Group { size: 1024, lines, items: 64, sections: 1, slot_bytes, most_slots: lines * 1200 };
            let accesses = [group.butterflies(16, across, |b| 16 * b), group.butterflies(8, across, |b| b)];
            let conflicts = |layout| accesses.iter().map(|access| group.conflicts(layout, access)).sum::<usize>();
            assert!(conflicts(Layout { period: 16, pitch: 1024, ..Layout::UNUSED }) > 0);
            assert_eq!(conflicts(group.layout(16, &accesses)), 0, "{group:?}");
        }
    }

    #[test]
    fn a_short_radix_and_a_transposing_pass_are_free_of_conflicts() {
        for (size, radix, lines, slot_bytes, transposes) in [(512, 8, 2, 8, false), (256, 16, 16, 4, true)] {
            let group = Group { size, lines, items: size / radix, sections: 1, slot_bytes, most_slots: 8192 };
            let accesses =
                [group.butterflies(radix, transposes, |b| radix * b), group.butterflies(radix, false, |b| b)];
            let layout = group.layout(radix, &accesses);
            assert_eq!(accesses.map(|access| group.conflicts(layout, &access)), [0, 0], "{layout:?}");
        }
    }
}
