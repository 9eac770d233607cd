//! Reads text files as editors and shells save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Result, ensure, invalid};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The text of a file in UTF-8 or UTF-16, with or without a byte-order mark. Every line ends with `\n` alone.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let file = File::open(path).map_err(|error| invalid!("{name}: {error}"))?;
    let mut bytes = Vec::new();
    // A pipe has no size, so the read is capped as well.
    let stated = file.metadata().map_or(0, |metadata| metadata.len());
    if stated <= MAX_FILE_BYTES {
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| invalid!("{name}: {error}"))?;
    }
    ensure!(stated.max(bytes.len() as u64) <= MAX_FILE_BYTES, "{name}: too large: the limit is 64 MiB");
    decode(&bytes).map_err(|error| invalid!("{name}: {error}; save it as UTF-8"))
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
        text.ok().filter(|_| rest.is_empty()).ok_or("not valid UTF-16")
    };
    // JSON starts with an ASCII character, so a zero beside it gives the byte order away.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.into()).map_err(|error| {
            let valid = &bytes[..error.utf8_error().valid_up_to()];
            format!("not valid UTF-8 at line {}", 1 + valid.iter().filter(|&&byte| byte == b'\n').count())
        })?,
    };
    // Files that were joined keep a mark at the start of each piece.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// `text` with its control characters spelled out, so that it cannot steer a terminal or break a line.
pub fn plain(text: &str) -> String {
    let reorders =
        |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    let spell = |letter: char| match letter.is_control() || reorders(letter) {
        true => letter.escape_default().to_string(),
        false => letter.into(),
    };
    text.chars().map(spell).collect()
}
