//! Reads the project's own source, for the tests that hold its structure.

use std::collections::BTreeMap;
use std::path::Path;

/// The Rust files under `folder`, by their path from there, without their comment lines.
pub fn code_in(folder: &str) -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut files, mut waiting) = (BTreeMap::new(), vec![root.clone()]);
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            files.insert(path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"), code.join("\n"));
        }
    }
    files
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

#[test]
fn every_guide_with_rust_in_it_is_included_by_a_test() {
    let code: String = ["src", "tests/suite"].into_iter().flat_map(|folder| code_in(folder).into_values()).collect();
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|page| page.unwrap());
    let with_rust: Vec<_> = pages
        .filter(|page| std::fs::read_to_string(page.path()).is_ok_and(|text| text.contains("```rust")))
        .map(|page| page.file_name().into_string().unwrap())
        .collect();
    assert!(with_rust.iter().any(|page| page == "layers.md"));
    for page in with_rust {
        let includes = |line: &str| line.contains("include_str!") && line.contains(&format!("docs/{page}\""));
        assert!(code.lines().any(includes), "nothing includes docs/{page}");
    }
}
