//! The plans behind the one-call forms. The one that has been idle longest goes first.

use std::collections::HashMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::executor::Compiled;

/// A few long transforms' tables would otherwise fill the device before the count of plans reached its limit.
const TABLE_BYTES: usize = 256 << 20;

pub struct PlanCache {
    limit: usize,
    clock: u64,
    entries: HashMap<u64, Entry>,
}

struct Entry {
    key: Box<[u8]>,
    plan: Arc<Compiled>,
    used: u64,
}

impl PlanCache {
    pub fn new(limit: usize) -> Self {
        Self { limit, clock: 0, entries: HashMap::new() }
    }

    pub fn get(&mut self, key: &[u8]) -> Option<Arc<Compiled>> {
        let entry = self.entries.get_mut(&xxh3_64(key)).filter(|entry| *entry.key == *key)?;
        self.clock += 1;
        entry.used = self.clock;
        Some(entry.plan.clone())
    }

    pub fn insert(&mut self, key: &[u8], plan: Arc<Compiled>) {
        self.clock += 1;
        self.entries.insert(xxh3_64(key), Entry { key: key.into(), plan, used: self.clock });
        while self.len() > self.limit || self.len() > 1 && self.table_bytes() > TABLE_BYTES {
            let oldest = self.entries.values().map(|entry| entry.used).min();
            self.entries.retain(|_, entry| Some(entry.used) != oldest);
        }
    }

    fn table_bytes(&self) -> usize {
        self.entries.values().flat_map(|entry| &entry.plan.tables).map(|table| table.bytes).sum()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
