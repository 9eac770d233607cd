//! Problem and profile files as people save, and damage, them.

use clprim::DeviceOptions;
use clprim::internal::profile::{Profile, Recorder, read_problems};

use super::lookup::FIXTURE;
use super::{Home, SMALL, assert_says, problem};

fn spellings(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let wide = [&windows, text].map(|text| [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
    [windows.into_bytes(), text.replace('\n', "\r").into_bytes()].into_iter().chain(wide.concat()).collect()
}

#[test]
fn every_spelling_of_a_file_reads_the_same() {
    let (home, named) = (Home::new(), SMALL.replace("small", "größe 😀"));
    for text in [format!("{named}\n{SMALL}"), format!("[{named},\n{SMALL}]").replace("16", "16.0")] {
        for bytes in spellings(&text) {
            let problems = read_problems(&home.write("problems", bytes)).unwrap();
            assert_eq!(format!("{problems:?}"), format!("{:?}", [problem(&named), problem(SMALL)]));
        }
    }
    for bytes in spellings(FIXTURE) {
        assert_eq!(Profile::read(&home.write("profile", bytes)).unwrap(), Profile::parse(FIXTURE, "").unwrap());
    }
}

#[test]
fn a_bad_problem_file_is_refused_with_its_position() {
    let home = Home::new();
    let cases: [(Vec<u8>, &str); 8] = [
        (format!("{SMALL}\n\n{}", SMALL.replace("kind", "knid")).into(), "line 3: knid"),
        (format!("[{SMALL}, 7]").into(), "problem 2"),
        (format!("{SMALL}\n{{\"op\": ").into(), "line 2 column"),
        (b"\n\"\xe9\"".into(), "not valid UTF-8 at line 2"),
        (b"\xff\xfe\r\0\r\0\0\xd8[\0".into(), "not valid UTF-16LE at line 3"),
        (b"\0[\0".into(), "not valid UTF-16BE at line 1"),
        (b" \n".into(), "holds no problem"),
        ("[".repeat(1 << 20).into(), "recursion limit"),
    ];
    for (bytes, words) in cases {
        let error = read_problems(&home.write("bad.jsonl", bytes)).unwrap_err().to_string();
        assert_says(&error, "bad.jsonl");
        assert_says(&error, words);
    }
}

#[test]
fn a_bad_profile_that_the_user_names_is_an_error() {
    let home = Home::new();
    let refusal = |path| DeviceOptions::from_env().profile(path).open().unwrap_err().to_string();
    let cases = [
        (FIXTURE[..300].into(), "line 5 column"),
        (FIXTURE.replace("\"time_us\":40.0", "\"time_us\":\"fast\""), "line 6 column"),
        (FIXTURE.replace("\"searched\"", "\"serched\""), "unknown field `serched`"),
        (r#"{"name": "some-package"}"#.into(), "missing field `format`"),
        (r#"{"format": 2, "tables": []}"#.into(), "format 2, newer than"),
        (FIXTURE.replace("{\"block\":3}", &"[".repeat(1 << 20)), "not a valid profile"),
    ];
    for (text, words) in cases {
        let error = refusal(home.write("bad.json", text));
        assert_says(&error, "bad.json");
        assert_says(&error, words);
    }
    std::fs::File::create(home.path("huge.json")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_says(&refusal(home.path("huge.json")), "64 MiB");
}

#[test]
fn no_truncated_profile_loads() {
    assert!((0..FIXTURE.trim_end().len()).all(|length| Profile::parse(&FIXTURE[..length], "").is_err()));
}

#[test]
fn another_devices_profile_can_be_named_but_not_tuned_into() {
    let home = Home::new();
    home.write("small.json", SMALL);
    home.write("p.json", FIXTURE);
    assert_says(&home.run("profile explain small.json --profile p.json", 0).1, "was tuned for amd-gfx803");
    assert_says(&home.run("tune small.json --profile p.json", 2).1, "name another file");
    assert_eq!(std::fs::read_to_string(home.path("p.json")).unwrap(), FIXTURE);
}

#[test]
fn recorders_share_a_file_and_spoil_no_other() {
    let (home, other) = (Home::new(), problem(&SMALL.replace("16", "32")));
    let path = home.write("shapes.jsonl", SMALL);
    for recorder in [Recorder::open(&path).unwrap(), Recorder::open(&path).unwrap()] {
        recorder.record(&other).unwrap();
        recorder.record(&problem(SMALL)).unwrap();
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("{SMALL}\n{other}\n"));
    for bytes in [FIXTURE.into(), spellings(SMALL).swap_remove(2)] {
        assert!(Recorder::open(&home.write("other", &bytes)).is_err());
        assert_eq!(std::fs::read(home.path("other")).unwrap(), bytes);
    }
}
