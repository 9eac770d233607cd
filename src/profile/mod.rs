//! What is kept in files between runs: profiles, problem files, recordings and compiled kernels.

mod disk_cache;
mod format;
mod identity;
mod library;
mod nearest;
mod problem_file;
mod recorder;
mod store;
mod text;
mod workloads;

pub use disk_cache::DiskCache;
pub use format::{Entry, Profile, Rejection};
pub use identity::Identity;
pub use library::{Choice, Library, SHIPPED, Source, is_exact_origin};
pub use nearest::{MAX_DISTANCE, for_other_sizes, size_distance, split_sizes};
pub use problem_file::{Counted, parse_problems, read_problems};
pub use recorder::{CallCounter, Recorder};
pub use store::{check_writable, update, write_atomically};
pub use text::{plain, read_text};
pub use workloads::{problems_named, workload_named, workload_names};
