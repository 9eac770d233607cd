//! Reads text files as editors and shells save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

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
    // A byte-order mark overrides this. Without one, the zero beside JSON's first character tells UTF-16 from UTF-8.
    let unmarked = match bytes {
        [1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, malformed) = unmarked.decode(bytes);
    // Files that were joined keep a mark at the start of each piece.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    if malformed {
        let line = 1 + text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count();
        return Err(format!("not valid {} at line {line}", encoding.name()));
    }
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
