pub const OPERATIONS: &[super::Entry] = &[];

/// Copies `from` into `to`, which has the same shape and any strides and dtype.
pub fn copy(
    _: &mut crate::plan::PlanBuilder<'_>,
    _: &crate::plan::View,
    _: &crate::plan::View,
) -> crate::error::Result<()> {
    Err(crate::error::unsupported!("strided copies are not available"))
}
