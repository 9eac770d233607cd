//! Launches that a display watchdog would kill are split.

use std::path::Path;

use clprim::DeviceInfo;
use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::plan::{Launch, Planner};
use clprim::internal::runtime::Executable;
use serde_json::json;

#[test]
fn a_long_launch_is_split_by_the_devices_size() {
    // 2^40 FLOP, which is eight times what a slow GPU may take on at once.
    let problem = ops::parse(&json!({"op": "gemm", "a": [8192, 8192], "b": [8192, 8192]})).unwrap();
    let plan_on = |name| Planner::new(&DeviceInfo::described(name).unwrap()).plan(&problem).unwrap();
    let pieces = plan_on("small-gpu").launches;
    assert!((8..=9).contains(&pieces.len()), "{} launches", pieces.len());
    assert!(pieces[0].groups.start == 0 && pieces.windows(2).all(|pair| pair[0].groups.end == pair[1].groups.start));
    assert_eq!(plan_on("nvidia-sm80").launches.len(), 1);
}

#[test]
fn no_launch_takes_half_a_second_at_its_cards_peak() {
    // The data sheets' FLOP a second.
    for (name, dtype, peak) in [("intel-xe", "f32", 2e12), ("nvidia-sm89", "f64", 1.3e12), ("mali-g610", "f32", 5e11)] {
        let problem = json!({"op": "gemm", "a": [16384, 8192], "b": [8192, 16384], "dtype": dtype});
        let problem = ops::parse(&problem).unwrap();
        let plan = Planner::new(&DeviceInfo::described(name).unwrap()).plan(&problem).unwrap();
        let seconds = problem.flops() / peak / plan.launches.len() as f64;
        assert!((0.05..0.5).contains(&seconds), "{name}: {seconds} s");
    }
}

#[test]
fn a_launch_in_pieces_gives_the_whole_result() {
    let device = &crate::common::DEVICES[2];
    let problem = ops::parse(&json!({"op": "gemm", "a": [300, 9], "b": [9, 200]})).unwrap();
    let in_pieces = Executable::planned_by(device, &problem, |planner| {
        let mut plan = planner.plan(&problem)?;
        let pieces =
            |launch: Launch| launch.groups.clone().map(move |at| Launch { groups: at..at + 1, ..launch.clone() });
        plan.launches = plan.launches.into_iter().flat_map(pieces).collect();
        assert!(plan.launches.len() > 2);
        Ok(plan)
    });
    assert_eq!(Trial::new(device, &problem, 0).unwrap().fault(&in_pieces.unwrap()).unwrap(), None);
}

#[test]
fn no_kernel_asks_for_what_a_split_changes() {
    fn visit(folder: &Path) -> usize {
        let read = |path: &Path| {
            let text = std::fs::read_to_string(path).unwrap();
            for call in ["get_group_id(", "get_num_groups(", "get_global_size("] {
                assert!(path.ends_with("prelude.cl") || !text.contains(call), "{} calls {call})", path.display());
            }
            1
        };
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| if path.is_dir() { visit(&path) } else { read(&path) }).sum()
    }
    assert!(visit(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cl_kernels")) > 5);
}
