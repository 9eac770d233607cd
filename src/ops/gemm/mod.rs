pub const OPERATIONS: &[super::Entry] = &[];
