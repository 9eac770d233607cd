//! The cache of compiled kernels, across processes.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use super::{Home, SMALL, assert_says, texts};

fn start(home: &Home, cache: &str) -> Child {
    let mut command = home.clprim(&format!("bench small.json --json --seconds 0 --profile none --cache-dir {cache}"));
    command.env("RUST_LOG", "info").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn log(child: Child) -> String {
    texts(child.wait_with_output().unwrap(), 0).1
}

#[test]
fn the_cache_survives_a_crowd_damage_and_clearing() {
    let home = Home::new();
    home.write("small.json", SMALL);
    // The driver's own cache is not on trial, so one process warms it first.
    assert_says(&log(start(&home, "other")), "compiling");
    for process in [(); 8].map(|()| start(&home, "cache")) {
        log(process);
    }
    assert_eq!(log(start(&home, "cache")), "", "a second start compiles nothing");

    let folder = home.path("cache/kernels");
    let files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), home.path("other/kernels").read_dir().unwrap().count());
    for path in files.iter().chain([&folder]) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{path:?} is not private");
    }

    let whole = fs::read(&files[0]).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() / 2], &[]] {
        fs::write(&files[0], damaged).unwrap();
        assert_says(&log(start(&home, "cache")), "compiling");
        assert_eq!(log(start(&home, "cache")), "");
    }

    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    assert_says(&log(start(&home, "cache")), "open to other users");
    fs::set_permissions(&folder, Permissions::from_mode(0o500)).unwrap();
    assert_eq!(log(start(&home, "cache")), "");
    fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();

    let notes = home.write("cache/kernels/notes.txt", "not a kernel");
    home.run("cache clear --cache-dir cache", 0);
    assert!(notes.exists() && !files[0].exists());
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_a_warning() {
    let home = Home::new();
    home.write("small.json", SMALL);
    // Permissions would not stop the superuser; a file in the folder's place does.
    assert_eq!(log(start(&home, "small.json/cache")).matches("not being kept").count(), 1);
}
