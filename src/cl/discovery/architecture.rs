//! Names a device's architecture, alike under every driver. What a driver does not state is not guessed.

use super::Report;
use crate::device_info::{DeviceKind, Vendor};

/// Each architecture, and the chip names that older AMD drivers and Mesa give instead.
const AMD_CHIPS: &[(&str, &[&str])] = &[
    ("gfx600", &["tahiti"]),
    ("gfx601", &["pitcairn", "verde", "capeverde"]),
    ("gfx602", &["oland", "hainan"]),
    ("gfx700", &["kaveri", "spectre"]),
    ("gfx701", &["hawaii"]),
    ("gfx703", &["kabini", "mullins", "kalindi"]),
    ("gfx704", &["bonaire"]),
    ("gfx801", &["carrizo"]),
    ("gfx802", &["tonga", "iceland"]),
    ("gfx803", &["fiji", "ellesmere", "baffin", "polaris10", "polaris11", "polaris12", "vegam"]),
    ("gfx810", &["stoney"]),
    ("gfx900", &["vega10"]),
    ("gfx902", &["raven"]),
    ("gfx904", &["vega12"]),
    ("gfx906", &["vega20"]),
    ("gfx908", &["arcturus", "mi100"]),
    ("gfx909", &["raven2"]),
    ("gfx90a", &["aldebaran", "mi200"]),
    ("gfx90c", &["renoir"]),
    ("gfx1010", &["navi10"]),
    ("gfx1011", &["navi12"]),
    ("gfx1012", &["navi14"]),
    ("gfx1030", &["navi21", "sienna_cichlid"]),
    ("gfx1031", &["navi22", "navy_flounder"]),
    ("gfx1032", &["navi23", "dimgrey_cavefish"]),
    ("gfx1033", &["vangogh"]),
    ("gfx1034", &["navi24", "beige_goby"]),
    ("gfx1035", &["rembrandt", "yellow_carp"]),
    ("gfx1036", &["raphael_mendocino"]),
    ("gfx1100", &["navi31"]),
    ("gfx1101", &["navi32"]),
    ("gfx1102", &["navi33"]),
    ("gfx1103", &["phoenix", "phoenix2"]),
    ("gfx1150", &["strix1"]),
    ("gfx1151", &["strix_halo"]),
    ("gfx1152", &["krackan1"]),
];

/// Each architecture, the high bytes of its PCI device ids, and the code names in Mesa's device names.
const INTEL_CHIPS: &[(&str, &[u32], &[&str])] = &[
    ("gen8", &[0x16], &["bdw"]),
    ("gen9", &[0x19, 0x3e, 0x59, 0x87, 0x9b], &["skl", "kbl", "cfl", "cml", "whl", "aml"]),
    ("gen11", &[0x45, 0x4e, 0x8a], &["icl", "ehl", "jsl"]),
    ("xe_lp", &[0x46, 0x49, 0x4c, 0x9a, 0xa7], &["tgl", "rkl", "dg1", "adl", "rpl"]),
    ("xe_hpg", &[0x4f, 0x56], &["dg2"]),
    ("xe_hpc", &[0x0b], &["pvc"]),
    ("xe_lpg", &[0x7d], &["mtl", "arl"]),
    ("xe2_lpg", &[0x64], &["lnl"]),
    ("xe2_hpg", &[0xe2], &["bmg"]),
    ("xe3_lpg", &[0xb0, 0xd7, 0xfd], &["ptl", "wcl", "nvl"]),
    ("xe3p_xpc", &[0x67], &["cri"]),
];

/// Names chips that are newer than the table of ids. Drivers before 2023 encode the version otherwise, and match nothing.
fn intel_by_ip_version(version: u32) -> Option<&'static str> {
    Some(match (version >> 22, version >> 14 & 0xff) {
        (8, _) => "gen8",
        (9, _) => "gen9",
        (11, _) => "gen11",
        (12, ..=10) => "xe_lp",
        (12, 55..=57) => "xe_hpg",
        (12, 60..=61) => "xe_hpc",
        (12, 70..) => "xe_lpg",
        (20, ..=3) => "xe2_hpg",
        (20, _) => "xe2_lpg",
        (30, _) => "xe3_lpg",
        _ => return None,
    })
}

pub fn architecture(device: &Report) -> Option<String> {
    let vendor = Vendor::of(device.vendor_id, &device.name);
    let name = match vendor {
        // Older Adrenos name the model only in their version, after OpenCL's own: "OpenCL 2.0 Adreno(TM) 505".
        Vendor::Qualcomm => format!("{} {}", device.name, device.version.split_once("Adreno").unwrap_or_default().1),
        _ => device.name.clone(),
    };
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    let numbered = |word: &str, prefix: &str| {
        word.strip_prefix(prefix).is_some_and(|number| number.starts_with(|letter: char| letter.is_ascii_digit()))
    };
    let word_with = |prefix| words.iter().find(|word| numbered(word, prefix)).copied();
    let has_any = |names: &[&str]| words.iter().any(|word| names.contains(word));
    match (device.kind, vendor) {
        // PoCL names the instruction set that it compiles for: "pthread-haswell-…" or "cpu-znver3-…".
        (DeviceKind::Cpu, _) => match words[..] {
            ["pthread" | "basic" | "cpu", ..] if name.contains('-') => pocl_target(&name),
            _ => None,
        },
        (_, Vendor::Nvidia) => device.compute_capability.map(|(major, minor)| format!("sm_{major}{minor}")),
        (_, Vendor::Amd) => word_with("gfx").and_then(|word| word.split('_').next()).map(String::from).or_else(|| {
            AMD_CHIPS.iter().find(|(_, chips)| has_any(chips)).map(|&(architecture, _)| architecture.into())
        }),
        (_, Vendor::Intel) => {
            let in_name = words.iter().find_map(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            let id = device.intel_device_id.or(in_name);
            let chip =
                INTEL_CHIPS.iter().find(|(_, ids, chips)| id.map_or(has_any(chips), |id| ids.contains(&(id >> 8))));
            let by_id = chip.map(|&(architecture, ..)| architecture);
            by_id.or_else(|| intel_by_ip_version(device.intel_ip_version?)).map(String::from)
        }
        _ if has_any(&["apple"]) => word_with("m").map(String::from),
        _ if has_any(&["mali"]) => word_with("g").or(word_with("t")).map(|model| format!("mali_{model}")),
        _ if has_any(&["adreno"]) => word_with("").map(|model| format!("adreno_{model}")),
        _ => None,
    }
}

/// Releases before 3.0 put the processor's own name straight after the driver's, and that is no architecture.
fn pocl_target(name: &str) -> Option<String> {
    let mut parts = name.split('-').skip(1).skip_while(|&part| part == "minimal");
    let target = parts.next().filter(|part| part.chars().all(|letter| letter.is_ascii_alphanumeric()))?;
    let variant = parts.next().filter(|part| part.starts_with("avx") || target == "cortex" || target == "apple");
    Some(format!("pocl_{target}{}", variant.map(|variant| format!("_{variant}")).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(vendor_id: u32, name: &str) -> Report {
        crate::cl::real_drivers::gpu("", vendor_id, name, 1)
    }

    #[test]
    fn drivers_that_name_one_chip_differently_agree_on_its_architecture() {
        let cpu = |name| Report { kind: DeviceKind::Cpu, ..gpu(0x8086, name) };
        let table = [
            (gpu(0x1002, "Fiji"), Some("gfx803")),
            (gpu(0x1002, "gfx803"), Some("gfx803")),
            (gpu(0x1002, "AMD Radeon (TM) R9 Fury Series (FIJI, DRM 3.27.0, 4.19.0, LLVM 7.0.1)"), Some("gfx803")),
            (gpu(0x1002, "gfx908:sramecc+:xnack-"), Some("gfx908")),
            (gpu(0x1002, "gfx1010:xnack-"), Some("gfx1010")),
            (gpu(0x1002, "gfx90a:sramecc+:xnack-"), Some("gfx90a")),
            (
                gpu(0x1002, "AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 19.1.6, DRM 3.54, 15.0-CURRENT)"),
                Some("gfx1100"),
            ),
            (gpu(0x1002, "AMD Radeon Graphics (radeonsi, raphael_mendocino, LLVM 19.1.1, DRM 3.59)"), Some("gfx1036")),
            (gpu(0x1002, "AMD Radeon Graphics (gfx1103_r1, LLVM 16.0.6, DRM 3.54)"), Some("gfx1103")),
            (gpu(0x1002, "RENOIR (renoir, LLVM 15.0.7, DRM 3.54, 6.5.3-060503-generic)"), Some("gfx90c")),
            (gpu(0x1002, "AMD Radeon 890M Graphics (radeonsi, strix1, ACO, DRM 3.64)"), Some("gfx1150")),
            (gpu(0x1002, "Radeon 8060S Graphics (radeonsi, strix_halo, ACO, DRM 3.64)"), Some("gfx1151")),
            (gpu(0x1002, "AMD Radeon 860M Graphics (radeonsi, krackan1, ACO, DRM 3.64)"), Some("gfx1152")),
            (gpu(0x1002, "AMD Radeon Graphics"), None),
            (Report { compute_capability: Some((9, 0)), ..gpu(0x10de, "NVIDIA H100 PCIe") }, Some("sm_90")),
            (Report { compute_capability: Some((12, 0)), ..gpu(0x10de, "NVIDIA GeForce RTX 5090") }, Some("sm_120")),
            (gpu(0x10de, "GeForce GT 750M"), None),
            (gpu(0x8086, "Intel(R) Graphics [0x9a49]"), Some("xe_lp")),
            (gpu(0x8086, "Mesa Intel(R) Xe Graphics (TGL GT2)"), Some("xe_lp")),
            (Report { intel_device_id: Some(0x56a0), ..gpu(0x8086, "Intel(R) Arc(TM) A770 Graphics") }, Some("xe_hpg")),
            (gpu(0x8086, "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)"), Some("xe_hpg")),
            (gpu(0x8086, "Intel(R) Graphics [0xd740]"), Some("xe3_lpg")),
            (gpu(0x8086, "Intel(R) Graphics [0x674c]"), Some("xe3p_xpc")),
            (Report { intel_ip_version: Some(0x0500_4000), ..gpu(0x8086, "Intel(R) Graphics") }, Some("xe2_hpg")),
            (Report { intel_ip_version: Some(0x000c_0000), ..gpu(0x8086, "Intel(R) Graphics") }, None),
            (gpu(0x8086, "Intel(R) UHD Graphics"), None),
            (gpu(0x0102_7f00, "Apple M1 Pro"), Some("m1")),
            (gpu(0xa867_0000, "Mali-G610 r0p0"), Some("mali_g610")),
            (gpu(0x5143, "QUALCOMM Adreno(TM) 740"), Some("adreno_740")),
            (gpu(0x5143, "QUALCOMM Adreno(TM)"), None),
            (cpu("pthread-haswell-AMD EPYC"), Some("pocl_haswell")),
            (cpu("cpu-haswell-Intel(R) Core(TM) i7-8550U CPU @ 1.80GHz"), Some("pocl_haswell")),
            (cpu("cpu-skylake-avx512-Intel(R) Xeon(R) Gold 6130"), Some("pocl_skylake_avx512")),
            (cpu("pthread-Intel(R) Core(TM) i5-6200U CPU @ 2.30GHz"), None),
            (cpu("AMD EPYC 7763 64-Core Processor"), None),
        ];
        for (device, expected) in table {
            assert_eq!(architecture(&device).as_deref(), expected, "{}", device.name);
        }
    }
}
