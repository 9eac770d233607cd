//! Gives the shared library the name that `install` puts it under.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos" | "ios") => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libclprim.dylib"),
        Ok("windows") => {}
        _ => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libclprim.so.0"),
    }
}
