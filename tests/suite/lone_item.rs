//! Kernels whose groups have one work-item get the guard of `lone_item.cl`, and no others do.

use clprim::DeviceInfo;
use clprim::internal::check::random_problem;
use clprim::internal::ops;
use clprim::internal::plan::Planner;

#[test]
fn the_guard_opens_the_body_of_just_those_kernels() {
    let mut guarded = 0;
    for device in ["avx2-cpu", "small-gpu"].map(|name| DeviceInfo::described(name).unwrap()) {
        for (entry, seed) in ops::entries().flat_map(|entry| (0..20).map(move |seed| (entry, seed))) {
            let plan = Planner::new(&device).plan(&random_problem(entry, &device, seed).unwrap()).unwrap();
            for launch in plan.all_launches() {
                let guards = launch.source.matches(") { LONE_ITEM\n").count();
                assert_eq!(guards, usize::from(launch.group_size == 1), "{}", launch.entry);
                guarded += guards;
            }
        }
    }
    assert!(guarded > 100, "only {guarded} kernels");
}
