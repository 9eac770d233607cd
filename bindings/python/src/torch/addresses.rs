//! Made-up addresses for the buffers under PyTorch's storages.
//!
//! PyTorch adds offsets to a storage's pointer, and libraries compare pointers to find shared weights. So each buffer
//! has a range of its own, where no host memory can be: `MARK | slot << OFFSET_BITS | offset`.

use std::sync::Mutex;

use clprim::{Error, Result, Tensor, TensorSpec};

use crate::waiting::{is_in_bad_fork, lock};

const MARK: usize = 1 << 62;
const OFFSET_BITS: u32 = 38;
const SLOTS: usize = MARK >> OFFSET_BITS;

struct Slot {
    buffer: Option<Tensor>,
    /// More than one after a buffer has grown: older views keep their storage.
    storages: usize,
    /// The views taken so far, or none once there is one that outlives its call.
    uses: Option<u64>,
}

struct Table {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

static TABLE: Mutex<Table> = Mutex::new(Table { slots: Vec::new(), free: Vec::new() });

/// An address's slot, and its offset in bytes.
fn split(address: usize) -> (usize, usize) {
    ((address ^ MARK) >> OFFSET_BITS, address & ((1 << OFFSET_BITS) - 1))
}

/// Gives `buffer` an address, for one storage.
pub fn enter(buffer: Tensor) -> Result<usize> {
    let mut table = lock(&TABLE);
    let index = table.free.pop().unwrap_or(table.slots.len());
    let slot = Slot { buffer: Some(buffer), storages: 1, uses: Some(0) };
    match table.slots.get_mut(index) {
        Some(free) => *free = slot,
        None if index < SLOTS => table.slots.push(slot),
        None => return Err(Error::OutOfMemory(format!("there are {SLOTS} tensors already"))),
    }
    Ok(MARK | index << OFFSET_BITS)
}

/// Puts `buffer` in the place of the one at `address`, for one more storage.
pub fn replace(address: usize, buffer: Tensor) {
    if let Some(slot) = lock(&TABLE).slots.get_mut(split(address).0) {
        *slot = Slot { buffer: Some(buffer), storages: slot.storages + 1, ..*slot };
    }
}

/// Notes that a storage has died. Any thread may call it, with or without the GIL.
pub fn release(address: usize) {
    // A thread that the fork left behind may hold the lock.
    if is_in_bad_fork() {
        return;
    }
    let (mut table, (index, _)) = (lock(&TABLE), split(address));
    table.slots[index].storages -= 1;
    if table.slots[index].storages == 0 {
        let buffer = table.slots[index].buffer.take();
        table.free.push(index);
        drop(table);
        drop(buffer);
    }
}

/// The elements that `spec` describes from `address` on.
pub fn view(address: usize, spec: &TensorSpec) -> Result<Tensor> {
    let (mut table, (index, offset)) = (lock(&TABLE), split(address));
    let buffer = table.slots.get_mut(index).and_then(|slot| {
        slot.uses = slot.uses.map(|uses| uses + 1);
        slot.buffer.as_ref()
    });
    buffer.ok_or_else(|| Error::Lost("this tensor has no memory on the device".into()))?.as_strided(spec, offset)
}

/// How often the buffer has been used. While this stays the same, so do its values.
pub fn uses(address: usize) -> Option<u64> {
    lock(&TABLE).slots.get(split(address).0)?.uses
}

/// Notes that the buffer can now be written without a word to this table.
pub fn stop_counting(address: usize) {
    if let Some(slot) = lock(&TABLE).slots.get_mut(split(address).0) {
        slot.uses = None;
    }
}

/// Frees every buffer, so that the device can close.
pub fn clear() {
    let buffers: Vec<_> = lock(&TABLE).slots.iter_mut().map(|slot| slot.buffer.take()).collect();
    drop(buffers);
}
