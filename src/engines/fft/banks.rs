//! Lays the tiled kernel's exchanges out in local memory, by counting bank conflicts.

/// What local memory delivers at once on current GPUs: 32 banks of 4 bytes.
const BANK_ROW_BYTES: usize = 128;
/// The pattern of accesses repeats well within this many items.
const ITEMS_EXAMINED: usize = 128;

/// Lines are `pitch` slots apart, and `pad` slots follow every `period` points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub period: usize,
    pub pad: usize,
    pub pitch: usize,
}

/// A work-group and its local memory.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub size: usize,
    pub lines: usize,
    pub items: usize,
    pub slot_bytes: usize,
    pub most_slots: usize,
}

/// The line and point that each item touches in one instruction, if it takes part.
pub type Access = Vec<Option<(usize, usize)>>;

impl Group {
    /// Each item touches `point(b)` for its first butterfly b, in a stage of `radix`.
    pub fn butterflies(&self, radix: usize, across: bool, point: impl Fn(usize) -> usize) -> Access {
        self.access(self.items, across, |b| (b < self.size / radix).then(|| point(b)))
    }

    /// The whole group copies `count` points of each line.
    pub fn copy(&self, count: usize, across: bool) -> Access {
        self.access(count, across, Some)
    }

    fn access(&self, per_line: usize, across: bool, point: impl Fn(usize) -> Option<usize>) -> Access {
        let place = |id| if across { (id % self.lines, id / self.lines) } else { (id / per_line, id % per_line) };
        let places = (0..ITEMS_EXAMINED.min(self.lines * self.items)).map(place);
        places.map(|(line, index)| Some((line, point(index)?))).collect()
    }

    /// The extra turns that `access` takes because items want different slots of one bank.
    pub fn conflicts(&self, layout: Layout, access: &Access) -> usize {
        let banks = BANK_ROW_BYTES / self.slot_bytes;
        let extra_turns = |together: &[Option<(usize, usize)>]| {
            let mut users = [0usize; BANK_ROW_BYTES / 4];
            for (line, k) in together.iter().flatten() {
                users[(line * layout.pitch + k + k / layout.period * layout.pad) % banks] += 1;
            }
            users.into_iter().max().unwrap_or(0).saturating_sub(1)
        };
        access.chunks(banks).map(extra_turns).sum()
    }

    /// The layout with the fewest conflicts in `accesses`, and the least padding among those.
    pub fn layout(&self, period: usize, accesses: &[Access]) -> Layout {
        let banks = BANK_ROW_BYTES / self.slot_bytes;
        let dense = Layout { period, pad: 0, pitch: self.size };
        let mut best = (usize::MAX, dense);
        for pad in 0..if period < self.size { banks.min(period / 3 + 1) } else { 1 } {
            for gap in 0..if self.lines > 1 { banks } else { 1 } {
                let layout = Layout { pad, pitch: self.size + self.size / period * pad + gap, ..dense };
                if self.lines * layout.pitch > self.most_slots {
                    break;
                }
                let conflicts = accesses.iter().map(|access| self.conflicts(layout, access)).sum();
                if conflicts == 0 {
                    return layout;
                } else if conflicts < best.0 {
                    best = (conflicts, layout);
                }
            }
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_exchange_of_rows_and_of_columns_is_free_of_conflicts() {
        for (lines, across, slot_bytes) in [(2, false, 8), (4, true, 8), (1, false, 16), (16, true, 4)] {
            let group = Group { size: 1024, lines, items: 64, slot_bytes, most_slots: lines * 1200 };
            let accesses = [group.butterflies(16, across, |b| 16 * b), group.butterflies(8, across, |b| b)];
            let conflicts = |layout| accesses.iter().map(|access| group.conflicts(layout, access)).sum::<usize>();
            assert!(conflicts(Layout { period: 16, pad: 0, pitch: 1024 }) > 0);
            assert_eq!(conflicts(group.layout(16, &accesses)), 0, "{group:?}");
        }
    }
}
