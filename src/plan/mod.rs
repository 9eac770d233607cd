//! Plans as plain data, and the traits by which an operation makes them. Nothing here touches a driver.

mod builder;
mod erased;
mod host;
mod interface;
mod json;
mod kernel;
mod operation;
mod planner;
mod precision;
mod problem;
mod scalar_sources;
mod settings;
mod signature;

pub use builder::{PlanBuilder, View};
pub use host::{HostTensors, Reference};
pub use interface::{Declared, Domain, Interface, Role, Scalar};
pub use json::refuse_repeated_keys;
pub use kernel::{Kernel, PRELUDE};
pub use operation::{Fields, Operation, Parts, Random};
pub use planner::{Candidate, Planner};
pub use precision::Precision;
pub use problem::Problem;
pub use scalar_sources::ScalarSource;
pub use settings::{Pass, Settings};
pub use signature::{Operand, Signature, Values};

pub(crate) use kernel::cl_source;

use serde::Serialize;

/// An operation's parameters in their serde form, in which the tuner and profiles handle them.
pub type Parameters = serde_json::Value;

/// How a hot kernel divides its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// For GPUs: a work-group shares tiles through local memory.
    Tiled,
    /// For CPUs: one work-item owns a cache block.
    Vector,
}

/// Everything needed to run one problem on one device.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub algorithm: String,
    pub schedule: Option<Schedule>,
    pub parameters: Parameters,
    /// Where the parameters came from, for people to read.
    pub origin: String,
    pub launches: Vec<Launch>,
    /// Launches that fill [`Place::Packed`] from the weights. They run once, and only for a `packed` problem.
    pub packing: Vec<Launch>,
    pub scratch_bytes: usize,
    pub packed_bytes: usize,
    pub tables: Vec<Vec<u8>>,
    /// The most that any step has asked of [`PlanBuilder::allow_error`]; 0 if none has.
    pub allowed_error: f64,
    /// The smaller problems that this plan is made of, if any. These are what the tuner tunes.
    pub parts: Vec<Part>,
}

/// A problem inside a larger plan, with the parameters that it got.
#[derive(Clone, Debug)]
pub struct Part {
    pub problem: Problem,
    pub parameters: Parameters,
    pub origin: String,
}

/// One kernel over a one-dimensional range of work-groups.
#[derive(Clone, Debug)]
pub struct Launch {
    pub entry: &'static str,
    /// The complete program.
    pub source: std::sync::Arc<str>,
    /// More than one launch covers the groups of a kernel that would otherwise run for too long.
    pub groups: std::ops::Range<usize>,
    pub group_size: usize,
    /// The local memory that the kernel takes, declared in its source or given as an argument.
    pub local_bytes: usize,
    pub args: Vec<Arg>,
}

/// A kernel argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// Two arguments in the kernel: the pointer, and its offset in bytes as a `ulong`.
    Buffer(Buffer),
    /// The signature's scalar of this index: a `ulong` for bits, else a `double` if `wide`, else a `float`.
    Scalar { index: usize, wide: bool },
    /// A value fixed when planning.
    Bytes(Vec<u8>),
    /// This many bytes of local memory.
    Local(usize),
}

/// A position in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub place: Place,
    pub offset_bytes: usize,
}

impl Buffer {
    /// Fills a pointer argument that the kernel will not follow.
    pub const NONE: Buffer = Buffer::at(Place::Nowhere);
    /// Two `long`s, zero until a kernel reports a fault, which the next wait returns. They are 1 and a bad index, 2 and
    /// a [`ScalarSource::fault_code`], 3 and a row that cannot be sampled, or 4 and a sequence's bad length.
    pub const FAULT: Buffer = Buffer::at(Place::Fault);

    pub const fn at(place: Place) -> Buffer {
        Buffer { place, offset_bytes: 0 }
    }

    pub fn advanced(self, bytes: usize) -> Buffer {
        Buffer { offset_bytes: self.offset_bytes + bytes, ..self }
    }
}

/// The allocation that a [`Buffer`] points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The signature's operand of this index.
    Operand(usize),
    Scratch,
    Packed,
    Table(usize),
    Fault,
    Nowhere,
}

impl Recipe {
    pub fn all_launches(&self) -> impl Iterator<Item = &Launch> {
        self.packing.iter().chain(&self.launches)
    }

    /// Whether any launch takes a pointer into `place`.
    pub fn uses(&self, place: Place) -> bool {
        self.all_launches().any(|launch| launch.uses(place))
    }

    /// The same, for the launches of a run, without those that pack.
    pub fn each_run_uses(&self, place: Place) -> bool {
        self.launches.iter().any(|launch| launch.uses(place))
    }
}

impl Launch {
    pub fn uses(&self, place: Place) -> bool {
        self.args.iter().any(|arg| matches!(arg, Arg::Buffer(buffer) if buffer.place == place))
    }
}
