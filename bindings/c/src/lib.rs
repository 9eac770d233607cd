//! clprim's C API, on the crate's public API alone. The doc comments of public items become `include/clprim.h`.
//!
//! The header's opening states what callers promise of their pointers. Every `unsafe` block here rests on that.
#![allow(non_camel_case_types)]

mod device;
mod plan;
mod pointers;
mod session;
mod spec;
mod status;
mod tensor;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn clprim_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
