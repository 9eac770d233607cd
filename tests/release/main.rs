//! Holds today's crate to release 2443ad8: its programs still build and run, and its files still open.
//!
//! `doc_tests`, `surface`, `examples/` and `saved/` come from that release. Never edit them to make a test pass.
#![allow(dead_code, deprecated, unsafe_code)]

mod commands;
mod files;

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unused)]
mod doc_tests;
#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod surface;

#[allow(clippy::all)]
#[path = "examples"]
mod examples {
    #[path = "align_images.rs"]
    mod align_images;
    #[path = "interop.rs"]
    mod interop;
    #[path = "resnet18.rs"]
    pub mod resnet18;
    #[path = "train_digits.rs"]
    mod train_digits;
}

/// The ResNet example's files look for this at the root of their crate.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
