//! Printing that cannot panic. These macros take the place of the standard ones in every command.
//!
//! When standard output fails, the command still finishes its work, so that no tuning is lost and a check's exit
//! status stays true. [`finish`] then reports the failure.

use std::fmt::Arguments;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use crate::Outcome;

macro_rules! print {
    ($($text:tt)+) => { $crate::output::write(format_args!($($text)+)) };
}

macro_rules! println {
    () => { print!("\n") };
    ($($text:tt)+) => { print!("{}\n", format_args!($($text)+)) };
}

macro_rules! eprintln {
    ($($text:tt)+) => { $crate::output::write_remark(format_args!($($text)+)) };
}

static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write(text: Arguments<'_>) {
    attempt(|| io::stdout().write_fmt(text));
}

/// If standard error fails, there is nowhere left to say so.
pub fn write_remark(line: Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Fails if any output was lost, unless its reader had left, as `head` does.
pub fn finish() -> Outcome {
    attempt(|| io::stdout().flush());
    match FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("standard output: {error}").into()),
        _ => Ok(()),
    }
}

/// Nothing is written after a failure, so the output never has a hole in it.
fn attempt(write: impl FnOnce() -> io::Result<()>) {
    if FAILURE.get().is_none()
        && let Err(error) = write()
    {
        let _ = FAILURE.set(error);
    }
}
