//! Files that people keep: profiles and problem files.

mod problem_file;

pub use problem_file::read_problems;
