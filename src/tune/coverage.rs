//! Remembers, in a few characters of a profile entry, which candidates of a search space have been dealt with.
//!
//! The form is the space's checksum, a colon, and one bit for each candidate in hexadecimal. When a release changes
//! the space, the checksum differs and the search starts afresh.

use xxhash_rust::xxh3::xxh3_64;

use crate::plan::Parameters;

pub fn checksum(space: &[Parameters]) -> String {
    format!("{:06x}:", xxh3_64(Parameters::from(space).to_string().as_bytes()) >> 40)
}

pub fn encode(checksum: &str, done: &[bool]) -> String {
    let digit = |bits: &[bool]| bits.iter().rev().fold(0, |digit, &bit| digit * 2 + u32::from(bit));
    checksum.chars().chain(done.chunks(4).filter_map(|bits| char::from_digit(digit(bits), 16))).collect()
}

pub fn decode(checksum: &str, text: &str, candidates: usize) -> Vec<bool> {
    let digits = text.strip_prefix(checksum).unwrap_or_default().chars().map(|digit| digit.to_digit(16).unwrap_or(0));
    let bits = digits.flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1 == 1));
    bits.chain(std::iter::repeat(false)).take(candidates).collect()
}
