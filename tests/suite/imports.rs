//! Holds the direction of imports that docs/architecture.md states. None of this needs a driver.

use std::collections::{BTreeMap, BTreeSet};

use crate::sources::code_in;

/// From the bottom up.
const LAYERS: [&[&str]; 7] = [
    &["error", "order", "dtype", "shape", "device_info"],
    &["plan", "machine"],
    &["engines", "cl"],
    &["ops"],
    &["runtime", "profile"],
    &["api", "tune", "bench", "check"],
    &["onnx"],
];

/// Types whose methods are spread over the files of their folder, so that those files and theirs need each other.
const SPREAD_TYPES: [&str; 2] = ["Device", "Tensor"];

/// Files that call one another by nature, and so count as one.
const RECURSIVE: &[&[&str]] = &[
    // The planner plans a problem by its operation, whose builder asks the planner for each part.
    &["plan::planner", "plan::problem", "plan::operation", "plan::erased", "plan::builder", "plan::kernel"],
];

/// Modules and then, perhaps, an item: `["ops", "conv", "Padding"]`.
type Path = Vec<String>;

/// The full paths that one module names.
struct Named {
    /// By `use`, which may re-export them.
    used: Vec<Path>,
    in_place: Vec<Path>,
}

struct Imports(BTreeMap<Path, Named>);

/// The paths in the tree at the start of `text`, such as `a::{b, c::D}`, and the text after it.
fn tree(text: &str) -> (Vec<Path>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut paths = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (branches, after) = tree(rest);
            paths.extend(branches);
            rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return (paths, &rest.trim_start()[1..]);
    }
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Path::new()], rest), tree);
    (tails.into_iter().map(|tail| [vec![name.into()], tail].concat()).collect(), rest)
}

fn paths_in(module: &Path, code: &str, starts: &[&str]) -> Vec<Path> {
    let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
    let starts = starts.iter().flat_map(|start| code.match_indices(start));
    let starts = starts.filter(|&(at, _)| !code[..at].ends_with(|c: char| c.is_alphanumeric() || "_:".contains(c)));
    let relative = starts.flat_map(|(at, _)| tree(code[at..].trim_start_matches("use ")).0);
    let absolute = |path: Path| {
        path.into_iter().fold(module.clone(), |mut whole, name| {
            match name.as_str() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" | "" => {}
                _ => whole.push(name),
            }
            whole
        })
    };
    relative.map(absolute).collect()
}

impl Imports {
    fn of(files: &BTreeMap<String, String>) -> Self {
        let read = |(file, code): (&String, &String)| {
            let names = file.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib", "main"].contains(name));
            let module = names.map(String::from).collect();
            let [used, in_place] =
                [&["use "][..], &["crate::", "super::"]].map(|starts| paths_in(&module, code, starts));
            (module, Named { used, in_place })
        };
        Self(files.iter().map(read).collect())
    }

    /// The innermost module on `path`.
    fn module<'a>(&self, path: &'a [String]) -> &'a [String] {
        (0..=path.len()).rev().map(|end| &path[..end]).find(|start| self.0.contains_key(*start)).unwrap()
    }

    /// The module that defines what `path` names, behind any re-exports.
    fn home<'a>(&'a self, path: &'a [String]) -> &'a [String] {
        let module = self.module(path);
        let Some(item) = path.get(module.len()) else { return module };
        let is_source = |other: &&Path| other.last() == Some(item) && self.module(other) != module;
        let source = self.0[module].used.iter().find(is_source);
        source.map_or(module, |source| self.home(source))
    }

    fn each(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0
            .iter()
            .flat_map(|(module, named)| named.used.iter().chain(&named.in_place).map(move |path| (module, path)))
    }

    fn wrong_directions(&self) -> BTreeSet<String> {
        let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
        let is_family = |name: &str| name != "shared" && self.0.contains_key(&["ops".into(), name.into()][..]);
        let mut faults = BTreeSet::new();
        for top in self.0.keys().filter_map(|module| module.first()).filter(|top| layer(top).is_none()) {
            faults.insert(format!("{top} is in no layer"));
        }
        for (from, path) in self.each() {
            for to in [self.module(path), self.home(path)] {
                let [from_names, to_names] =
                    [&from[..], to].map(|path| Vec::from_iter(path.iter().map(String::as_str)));
                let reason = match (&from_names[..], &to_names[..]) {
                    ([ours, ..], [theirs, ..]) if layer(ours) < layer(theirs) => "a higher layer",
                    (["ops" | "engines", ..], ["cl", ..]) => "the driver, though planning is pure",
                    (["ops", ours, ..], ["ops", theirs, ..]) if ours != theirs && is_family(theirs) => "another family",
                    _ => continue,
                };
                faults.insert(format!("{} imports {}: {reason}", from.join("::"), path.join("::")));
            }
        }
        faults
    }

    /// The imports among the files and folders of one folder that lead back to where they start.
    fn circles(&self) -> BTreeSet<String> {
        let mut edges = BTreeMap::new();
        for (from, path) in self.each() {
            let to = self.home(path);
            let is_spread = path.last().is_some_and(|item| SPREAD_TYPES.contains(&item.as_str()));
            match from.iter().zip(to).position(|(ours, theirs)| ours != theirs) {
                Some(fork) if fork == 0 || !is_spread => edges.insert((&from[..=fork], &to[..=fork]), (from, path)),
                _ => None,
            };
        }
        let leads_to = |start, end| {
            let (mut seen, mut waiting) = (BTreeSet::new(), vec![start]);
            while let Some(at) = waiting.pop() {
                waiting.extend(edges.keys().filter(|&&(from, to)| from == at && seen.insert(to)).map(|&(_, to)| to));
            }
            seen.contains(end)
        };
        let is_recursion = |ends: [&[String]; 2]| {
            RECURSIVE.iter().any(|files| ends.iter().all(|end| files.contains(&end.join("::").as_str())))
        };
        let closing = edges.iter().filter(|((from, to), _)| leads_to(*to, *from) && !is_recursion([from, to]));
        closing.map(|(_, (from, path))| format!("{} imports {}", from.join("::"), path.join("::"))).collect()
    }
}

fn library() -> BTreeMap<String, String> {
    let mut files = code_in("src");
    files.retain(|file, _| !file.starts_with("bin/"));
    files
}

#[test]
fn imports_point_down() {
    let faults = Imports::of(&library()).wrong_directions();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_imports_go_in_a_circle() {
    for files in [library(), code_in("src/bin/clprim")] {
        let circles = Imports::of(&files).circles();
        assert!(circles.is_empty(), "{circles:#?}");
    }
}

#[test]
fn planted_imports_are_noticed() {
    let with = |file: &str, line: &str| {
        let mut files = library();
        files.entry(file.into()).or_default().insert_str(0, line);
        Imports::of(&files)
    };
    for (file, line, words) in [
        ("engines/map/mod.rs", "use crate::{error::Result, ops::{self, gemm}};", "imports ops::gemm: a higher layer"),
        ("plan/mod.rs", "fn f(_: &crate::Tensor) {}", "plan imports Tensor: a higher layer"),
        ("ops/loss/mse.rs", "use super::super::norm::Norm as Other;", "imports ops::norm::Norm: another family"),
        ("ops/shared/mod.rs", "use super::conv::*;", "ops::shared imports ops::conv: another family"),
        ("engines/mod.rs", "use crate::cl::Queue;", "planning is pure"),
        ("stray.rs", "", "stray is in no layer"),
    ] {
        let faults = with(file, line).wrong_directions();
        assert!(faults.iter().any(|fault| fault.contains(words)), "{line}: {faults:#?}");
    }
    // The second goes through a re-export, and round three files.
    for (file, line) in [("engines/map/mod.rs", "use crate::engines::fold;"), ("check/values.rs", "use super::Trial;")]
    {
        let imported = line.trim_end_matches(';').rsplit("::").next().unwrap();
        let circles = with(file, line).circles();
        assert!(circles.iter().any(|circle| circle.ends_with(imported)), "{line}: {circles:#?}");
    }
}
