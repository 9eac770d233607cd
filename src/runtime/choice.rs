//! Chooses among the devices.

use std::cmp::Reverse;

use crate::device_info::{DeviceInfo, DeviceKind};
use crate::error::{Result, invalid, unsupported};
use crate::machine::GpuCore;

/// The place of the strongest device that `selector` allows.
pub(super) fn choose(devices: &[DeviceInfo], selector: Option<&str>) -> Result<usize> {
    let wanted = selector.unwrap_or_default().trim().to_lowercase();
    let index = wanted.parse::<usize>().ok().filter(|&index| index < devices.len().max(100));
    let allowed = |&(position, device): &(usize, &DeviceInfo)| match (index, wanted.as_str()) {
        (Some(index), _) => index == position,
        (_, "gpu") => device.kind == DeviceKind::Gpu,
        (_, "cpu") => device.kind == DeviceKind::Cpu,
        _ => full_name(device).to_lowercase().contains(&wanted),
    };
    let best = devices.iter().enumerate().filter(allowed).max_by_key(|&(at, device)| (rank(device), Reverse(at)));
    let (position, device) = best.ok_or_else(|| {
        let known: Vec<_> =
            devices.iter().enumerate().map(|(at, known)| format!("{at}: {}", full_name(known))).collect();
        invalid!("no device matches `{wanted}`; the devices are {}", known.join(", "))
    })?;
    device.unusable.as_ref().map_or(Ok(position), |lack| Err(unsupported!("{} cannot be used: {lack}", device.name)))
}

fn full_name(device: &DeviceInfo) -> String {
    device.board.as_ref().map_or_else(|| device.name.clone(), |board| format!("{} ({board})", device.name))
}

/// Greater is better. One card has the same lanes under every driver, so then its maker's own driver wins.
fn rank(device: &DeviceInfo) -> impl Ord {
    let sort = (device.kind == DeviceKind::Gpu, !device.is_cpu(), !device.unified_memory);
    let lanes = device.cores() * if device.is_cpu() { 1 } else { GpuCore::of(device).lanes };
    // On a CPU, the order of the drivers decides.
    let is_makers_driver = device.is_cpu() || !is_third_party(device);
    (device.unusable.is_none(), !is_emulated(device), sort, lanes, is_makers_driver)
}

fn is_third_party(device: &DeviceInfo) -> bool {
    device.is_under_mesa() || ["Portable Computing Language", "OpenCLOn12", "clvk"].contains(&device.platform.as_str())
}

/// These imitate a GPU or an FPGA on the CPU, and some claim to be one, but any native CPU driver is far faster.
fn is_emulated(device: &DeviceInfo) -> bool {
    let name = device.name.to_lowercase();
    ["llvmpipe", "softpipe", "oclgrind", "swiftshader", "basic render", "emulation"]
        .iter()
        .any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cl::real_drivers::device;

    #[test]
    fn the_stronger_device_wins_in_either_order() {
        let stronger_and_weaker = [
            ("4090", "a770"),
            ("4090", "7900 mesa"),
            ("7900", "a770"),
            ("7900 mesa", "b580"),
            ("7900", "7900 mesa"),
            ("a770", "a770 mesa"),
            ("4090", "4090 pocl"),
            ("b580", "m1 pro"),
            ("iris xe", "uhd 620"),
            ("uhd 620", "xeon"),
            ("xeon", "290 clover"),
            ("xeon", "vivante"),
        ];
        for (stronger, weaker) in stronger_and_weaker {
            assert_eq!(choose(&[device(stronger), device(weaker)], None).unwrap(), 0, "{stronger}, {weaker}");
            assert_eq!(choose(&[device(weaker), device(stronger)], None).unwrap(), 1, "{weaker}, {stronger}");
        }
    }

    #[test]
    fn an_emulated_gpu_is_the_last_resort() {
        for name in ["llvmpipe (LLVM 15.0.6, 256 bits)", "Oclgrind Simulator", "Intel(R) FPGA Emulation Device"] {
            let emulator = DeviceInfo { name: name.into(), ..device("4090") };
            assert_eq!(choose(&[emulator.clone(), device("xeon")], None).unwrap(), 1, "{name}");
            assert_eq!(choose(&[emulator], None).unwrap(), 0, "{name}");
        }
    }

    #[test]
    fn a_selector_is_an_index_a_kind_or_part_of_a_name() {
        let machine = ["xeon", "iris xe", "6900"].map(device);
        let selectors = [("1", 1), ("cpu", 0), ("GPU", 2), ("iris", 1), ("gfx1030", 2), ("radeon", 2), ("6900", 2)];
        for (selector, index) in selectors {
            assert_eq!(choose(&machine, Some(selector)).unwrap(), index, "{selector}");
        }
        assert!(choose(&machine, Some("6")).unwrap_err().to_string().contains("2: gfx1030 (AMD Radeon RX 6900 XT)"));
    }

    #[test]
    fn a_device_that_can_build_nothing_is_refused_with_the_reason() {
        let machine = ["290 clover", "vivante", "xeon"].map(device);
        for (selector, reason) in [("hawaii", "only OpenCL C 1.1"), ("1", "no 64-bit integers")] {
            let error = choose(&machine, Some(selector)).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
