//! Tensors of [batch, heads, length, depth], whose kernels take any strides between rows.

use crate::error::Result;
use crate::plan::{Buffer, Operand, Role, Settings, View};

/// Such an operand. It needs no copy if its depth is contiguous, and that of its gradient.
pub fn rows_operand(role: Role, name: &str, shape: &[usize], settings: &Settings) -> Result<Operand> {
    let in_runs = |name: &str| settings.strides.get(name).is_none_or(|strides| strides.last() == Some(&1));
    let operand = Operand::new(role, name, settings.dtype, shape)?;
    Ok(if in_runs(name) && in_runs(&format!("d{name}")) { operand.any_strides() } else { operand })
}

/// The strides of a tensor's batch, head and position. An axis of one element has none that matters.
pub fn row_strides(view: Option<&View>) -> [usize; 3] {
    let stride = |view: &View, axis: usize| if view.spec.shape()[axis] > 1 { view.spec.strides()[axis] } else { 0 };
    [0, 1, 2].map(|axis| view.map_or(0, |view| stride(view, axis)))
}

/// The longest aligned vectors, of up to 16 bytes, that every row of every one of `views` is made of.
pub fn row_alignment<'a>(views: impl IntoIterator<Item = &'a View>) -> usize {
    let of_view = |view: &View| {
        let sizes = row_strides(Some(view)).into_iter().chain([view.spec.shape()[3], 8]);
        if view.spec.is_aligned() { 1 << sizes.map(usize::trailing_zeros).min().unwrap_or(0) } else { 1 }
    };
    views.into_iter().map(of_view).min().unwrap_or(1)
}

pub fn buffer(view: Option<&View>) -> Buffer {
    view.map_or(Buffer::NONE, |view| view.buffer)
}
