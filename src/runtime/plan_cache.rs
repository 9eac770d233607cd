//! The plans behind the one-call forms. The one that has been idle longest goes first.

use std::sync::Arc;

use lru::LruCache;

use super::executor::Compiled;

/// A few long transforms' tables would otherwise fill the device before the count of plans reached its limit.
const TABLE_BYTES: usize = 256 << 20;

pub struct PlanCache {
    limit: usize,
    entries: LruCache<Box<[u8]>, Arc<Compiled>>,
}

impl PlanCache {
    pub fn new(limit: usize) -> Self {
        Self { limit, entries: LruCache::unbounded() }
    }

    pub fn get(&mut self, key: &[u8]) -> Option<Arc<Compiled>> {
        self.entries.get(key).cloned()
    }

    pub fn insert(&mut self, key: &[u8], plan: Arc<Compiled>) {
        self.entries.put(key.into(), plan);
        while self.len() > self.limit || self.len() > 1 && self.table_bytes() > TABLE_BYTES {
            self.entries.pop_lru();
        }
    }

    fn table_bytes(&self) -> usize {
        self.entries.iter().flat_map(|(_, plan)| &plan.tables).map(|table| table.bytes).sum()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
