//! No Rust in the guides goes untested.

use crate::sources::code_in;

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
