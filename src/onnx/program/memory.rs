//! Lets temporaries that are never needed at the same time share a buffer.

use std::collections::BTreeSet;

use super::{Buffer, Launch, Place, Program};

struct Sharing {
    /// For each buffer, the one that now stands for it.
    homes: Vec<Option<usize>>,
    /// For each temporary, the last launch that touches it.
    last_uses: Vec<Option<usize>>,
    /// Homes that nothing is using, by size.
    free: BTreeSet<(usize, usize)>,
}

pub fn share_buffers(mut program: Program) -> Program {
    let Program { buffers, launches, inputs, outputs } = &mut program;
    let mut sharing =
        Sharing { homes: vec![None; buffers.len()], last_uses: vec![None; buffers.len()], free: BTreeSet::new() };
    for (time, launch) in launches.iter().enumerate() {
        for (_, place) in
            launch.reads.iter().chain(&launch.writes).filter(|(_, place)| buffers[place.buffer].key().is_none())
        {
            sharing.last_uses[place.buffer] = Some(time);
        }
    }
    outputs.iter().for_each(|place| sharing.last_uses[place.buffer] = None);
    inputs.iter().for_each(|(_, place)| sharing.homes[place.buffer] = Some(place.buffer));
    for (time, launch) in launches.iter().enumerate() {
        sharing.launch(launch, time, buffers);
    }
    let operands = launches.iter_mut().flat_map(|launch| launch.reads.iter_mut().chain(&mut launch.writes));
    for place in operands.map(|(_, place)| place).chain(outputs) {
        place.buffer = sharing.homes[place.buffer].unwrap_or(place.buffer);
    }
    program
}

impl Sharing {
    fn launch(&mut self, launch: &Launch, time: usize, buffers: &mut [Buffer]) {
        for (_, place) in &launch.writes {
            if let (&Buffer::Temporary { bytes }, None) = (&buffers[place.buffer], self.homes[place.buffer]) {
                let overwritten = self.overwritten(launch, time, place).and_then(|dead| self.release(dead));
                let home = overwritten.or_else(|| self.take_free(bytes)).unwrap_or(place.buffer);
                buffers[home] = Buffer::Temporary { bytes: bytes.max(buffers[home].bytes()) };
                self.homes[place.buffer] = Some(home);
            }
        }
        for (_, place) in launch.reads.iter().chain(&launch.writes) {
            if self.last_uses[place.buffer] == Some(time) {
                let home = self.release(place.buffer);
                self.free.extend(home.map(|home| (buffers[home].bytes(), home)));
            }
        }
    }

    /// A buffer that `launch` reads for the last time, and exactly where it writes `y`.
    fn overwritten(&self, launch: &Launch, time: usize, y: &Place) -> Option<usize> {
        let coincides = |(name, place): &(&str, Place)| {
            launch.overwritable.contains(name) && (&place.spec, place.offset_bytes) == (&y.spec, 0)
        };
        let is_spent = |&buffer: &usize| {
            self.last_uses[buffer] == Some(time)
                && launch.reads.iter().filter(|(_, place)| place.buffer == buffer).all(coincides)
        };
        launch.reads.iter().map(|(_, place)| place.buffer).find(is_spent)
    }

    /// Ends a buffer's claim to its home.
    fn release(&mut self, buffer: usize) -> Option<usize> {
        self.last_uses[buffer] = None;
        self.homes[buffer]
    }

    /// The smallest free home that is large enough, or else the largest, which then grows.
    fn take_free(&mut self, bytes: usize) -> Option<usize> {
        let chosen = *self.free.range((bytes, 0)..).next().or(self.free.last())?;
        self.free.take(&chosen).map(|(_, home)| home)
    }
}
