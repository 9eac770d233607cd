//! Holds `include/clprim.h` to the source. `make c-header` writes it again.

#[test]
fn the_header_is_what_cbindgen_makes() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let mut made = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap().write(&mut made);
    let header = root.join("include/clprim.h");
    if std::env::var_os("CLPRIM_WRITE_HEADER").is_some() {
        std::fs::write(&header, &made).unwrap();
    }
    assert!(std::fs::read(header).unwrap() == made, "run `make c-header`");
}
