//! Which elements of a table some indices pick. Reading and writing by index share it.

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{Operand, Random, Values};
use crate::shape::{element_count, ravel, resolve_axis, unravel};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Picking {
    /// The indices have the table's rank, and each picks one element.
    Elements,
    /// Each index picks a whole slice.
    Slices,
    /// The indices' last axis holds a coordinate for each of several axes, which together pick a slice.
    Coordinates,
}

pub struct Selection {
    pub picking: Picking,
    pub table: Vec<usize>,
    pub indices: Vec<usize>,
    /// The shape of what is picked.
    pub picked: Vec<usize>,
    /// The first of the table's axes that are indexed, and their number.
    pub axis: usize,
    pub indexed_axes: usize,
    pub negative_indices: bool,
    /// A row that is never written.
    pub skipped: Option<usize>,
}

impl Picking {
    pub fn of_slices(coordinates: bool) -> Self {
        if coordinates { Self::Coordinates } else { Self::Slices }
    }

    /// The shapes of a small table and its indices, and an axis.
    pub fn sample(self, random: &mut Random) -> (Vec<usize>, Vec<usize>, i64) {
        let mut x: Vec<_> = (0..random.usize(1..=3)).map(|_| [1, 2, 5, 8, 12, 19][random.usize(..6)]).collect();
        let axis = random.usize(..x.len());
        // Enough picks are sorted in several passes, and summed in blocks.
        let picks = [1, 3, 14, 29, 300, 1100][random.usize(..6)];
        x.iter_mut().filter(|_| picks > 29).for_each(|size| *size = (*size).min(8));
        let indices = match self {
            Self::Elements => {
                let mut indices: Vec<_> =
                    x.iter().map(|&size| size - usize::from(size > 1 && random.u8(..4) == 0)).collect();
                indices[axis] = picks;
                indices
            }
            Self::Slices => [picks, 2][..random.usize(..=2)].into(),
            Self::Coordinates => vec![picks, random.usize(1..=x.len() - axis)],
        };
        (x, indices, axis as i64)
    }

    /// Small indices that suit `samples::ragged` of the table.
    pub fn ragged(self, indices: &[usize], table: &[usize], axis: i64) -> Vec<usize> {
        match self {
            Self::Elements => {
                let limits = (0..).zip(table).map(|(other, &size)| if other == axis { 37 } else { size });
                indices.iter().zip(limits).map(|(&size, limit)| size.min(limit)).collect()
            }
            Self::Slices => vec![37],
            Self::Coordinates => vec![37, indices[indices.len() - 1]],
        }
    }
}

impl Selection {
    /// Checks the fields, and rewrites `axis` in its one spelling. `name` is the table's.
    pub fn new(picking: Picking, name: &str, table: &[usize], indices: &[usize], axis: &mut i64) -> Result<Self> {
        let first = resolve_axis("axis", *axis, table.len())?;
        *axis = first as i64;
        let (picks, indexed_axes) = match (picking, indices.split_last()) {
            (Picking::Coordinates, Some((&count, picks))) => (picks, count),
            (Picking::Coordinates, None) => (indices, 0),
            _ => (indices, 1),
        };
        let most = table.len() - first;
        ensure!(
            (1..=most).contains(&indexed_axes),
            "the last axis of indices {indices:?} must hold from 1 to {most} coordinates for {name} {table:?}"
        );
        let picked = if picking == Picking::Elements {
            let fits = |other: usize| other == first || indices[other] <= table[other];
            ensure!(
                table.len() == indices.len() && (0..table.len()).all(fits),
                "indices {indices:?} must match {name} {table:?} in rank, and be no longer on any axis but {first}"
            );
            indices.into()
        } else {
            [&table[..first], picks, &table[first + indexed_axes..]].concat()
        };
        element_count(table)?;
        let (table, indices): (Vec<_>, Vec<_>) = (table.into(), indices.into());
        let has_rows = !table[first..][..indexed_axes].contains(&0);
        ensure!(has_rows || indices.contains(&0), "{name} {table:?} has nothing for indices {indices:?} to pick");
        Ok(Self { picking, table, indices, picked, axis: first, indexed_axes, negative_indices: false, skipped: None })
    }

    /// The sizes of the indexed axes.
    pub fn rows(&self) -> &[usize] {
        &self.table[self.axis..][..self.indexed_axes]
    }

    /// The axes of `picked` that stand in their place.
    pub fn pick_axes(&self) -> std::ops::Range<usize> {
        self.axis..self.axis + self.indexed_axes + self.picked.len() - self.table.len()
    }

    pub fn indices_operand(&self) -> Result<Operand> {
        let shortest = self.rows().iter().copied().min().unwrap_or(0);
        Ok(Operand::input("indices", DType::I64, &self.indices)?.values(Values::Below(shortest)).any_strides())
    }

    /// For the references: the element of the table that goes with element `at` of what is picked.
    pub fn origin(&self, at: usize, indices: &[f64]) -> usize {
        let (mut place, picks) = (unravel(at, &self.picked).to_vec(), self.pick_axes());
        let first = match self.picking {
            Picking::Elements => at,
            _ => ravel(&place[picks.clone()], &self.picked[picks.clone()]) * self.indexed_axes,
        };
        let row = indices[first..].iter().zip(self.rows()).map(|(index, &size)| index.rem_euclid(size as f64) as usize);
        place.splice(picks, row);
        ravel(&place, &self.table)
    }
}
