//! How far a queue has got, known without asking the driver.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// Numbers the commands that are left running. The queue is in order, so a wait ends all that came before it.
#[derive(Debug, Default)]
pub struct Progress {
    queued: AtomicU64,
    ended: AtomicU64,
}

impl Progress {
    /// The number of the latest command.
    pub fn latest(&self) -> u64 {
        self.queued.load(SeqCst)
    }

    /// Whether a wait has shown that this command is over.
    pub fn has_ended(&self, command: u64) -> bool {
        command <= self.ended.load(SeqCst)
    }

    /// Counts a command, and gives how many may now be running.
    pub(super) fn add(&self) -> u64 {
        (self.queued.fetch_add(1, SeqCst) + 1).saturating_sub(self.ended.load(SeqCst))
    }

    pub(super) fn reached(&self, command: u64) {
        self.ended.fetch_max(command, SeqCst);
    }
}
