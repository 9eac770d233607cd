//! Compiles each distinct kernel once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{DeviceOptions, lock};
use crate::cl::{Kernel, Program, Queue};
use crate::device_info::DeviceInfo;
use crate::error::Result;

/// Has its own lock, so that compiling one kernel holds up only the threads that want the same one.
type Slot = Arc<Mutex<Option<Arc<Kernel>>>>;

pub struct KernelCache {
    slots: Mutex<HashMap<u128, Slot>>,
}

impl KernelCache {
    pub fn new(_: &DeviceInfo, _: &DeviceOptions) -> Self {
        Self { slots: Mutex::default() }
    }

    pub fn kernel(&self, queue: &Queue, source: &str, entry: &str) -> Result<Arc<Kernel>> {
        let key =
            xxhash_rust::xxh3::xxh3_128_with_seed(source.as_bytes(), xxhash_rust::xxh3::xxh3_64(entry.as_bytes()));
        let slot = lock(&self.slots).entry(key).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(kernel) = &*slot {
            return Ok(kernel.clone());
        }
        log::info!("compiling {entry}");
        let kernel = Arc::new(Program::from_source(queue, source, entry)?.kernel(queue, entry)?);
        Ok(slot.insert(kernel).clone())
    }
}
