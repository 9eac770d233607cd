//! What real drivers report, from their source and their users' `clinfo`, and the facts that must follow.

use super::Report;
use crate::device_info::{DeviceInfo, DeviceKind, MatrixUnit};

/// A GPU whose driver answers no vendor's query.
pub(super) fn gpu(platform: &str, vendor_id: u32, name: &str, compute_units: usize) -> Report {
    Report {
        platform: platform.into(),
        name: name.into(),
        vendor_id,
        kind: DeviceKind::Gpu,
        driver: String::new(),
        version: "OpenCL 3.0".into(),
        language: "OpenCL C 1.2 ".into(),
        is_embedded_profile: false,
        extensions: String::new(),
        compute_units,
        max_group_size: 256,
        local_bytes: 32 << 10,
        local_is_global: platform == "rusticl",
        global_bytes: 8 << 30,
        max_buffer_bytes: 2 << 30,
        cache_bytes: 16 << 10,
        max_argument_bytes: 1024,
        vector_width: 1,
        unified_memory: false,
        wave: None,
        compute_capability: None,
        amd_board: None,
        intel_device_id: None,
        intel_ip_version: None,
        intel_engines_per_core: None,
        intel_capabilities: None,
        intel_smallest_sub_group: None,
    }
}

fn nvidia(name: &str, capability: (u32, u32), units: usize) -> Report {
    Report { wave: Some(32), compute_capability: Some(capability), ..gpu("NVIDIA CUDA", 0x10de, name, units) }
}

fn rocm(chip: &str, board: &str, wave: u32, units: usize) -> Report {
    Report {
        wave: Some(wave),
        amd_board: Some(board.into()),
        extensions: "cl_khr_fp64 cl_khr_fp16 cl_khr_subgroups".into(),
        ..gpu("AMD Accelerated Parallel Processing", 0x1002, chip, units)
    }
}

fn neo(name: &str, id: u32, engines: usize, smallest_sub_group: usize, has_dpas: bool) -> Report {
    Report {
        intel_device_id: Some(id),
        intel_capabilities: Some(if has_dpas { 3 } else { 1 }),
        intel_smallest_sub_group: Some(smallest_sub_group),
        // Some releases list the extension for chips without the instruction.
        extensions: "cl_khr_fp16 cl_intel_subgroups cl_intel_subgroup_matrix_multiply_accumulate".into(),
        ..gpu("Intel(R) OpenCL Graphics", 0x8086, name, engines)
    }
}

/// The facts of one device under one driver.
pub fn device(label: &str) -> DeviceInfo {
    let integrated = |report| Report { unified_memory: true, ..report };
    let mali = |name, id| Report { local_is_global: true, ..integrated(gpu("ARM Platform", id, name, 4)) };
    let adreno = |name, id, units| integrated(gpu("QUALCOMM Snapdragon(TM)", id, name, units));
    let report = match label {
        "4090" => nvidia("NVIDIA GeForce RTX 4090", (8, 9), 128),
        "2080" => nvidia("NVIDIA GeForce RTX 2080", (7, 5), 46),
        "4090 pocl" => Report { platform: "Portable Computing Language".into(), ..nvidia("RTX 4090", (8, 9), 128) },
        "7900" => rocm("gfx1100", "Radeon RX 7900 XTX", 32, 48),
        "7900 wave64" => rocm("gfx1100", "Radeon RX 7900 XTX", 64, 48),
        "7900 mesa" => gpu("rusticl", 0x1002, "AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 19.1.6, DRM 3.54)", 96),
        "9070" => rocm("gfx1201", "AMD Radeon RX 9070 XT", 32, 32),
        "6900" => rocm("gfx1030", "AMD Radeon RX 6900 XT", 32, 40),
        "mi300" => rocm("gfx942:sramecc+:xnack-", "AMD Instinct MI300X", 64, 304),
        "vega mesa" => gpu("rusticl", 0x1002, "AMD Radeon RX Vega (radeonsi, vega10, LLVM 19.1.6, DRM 3.54)", 64),
        "290 clover" => Report {
            language: "OpenCL C 1.1 ".into(),
            ..gpu("Clover", 0x1002, "AMD HAWAII (DRM 2.46.0 / 4.8.2-1-ARCH, LLVM 3.8.1)", 40)
        },
        "a770" => neo("Intel(R) Arc(TM) A770 Graphics", 0x56a0, 512, 8, true),
        "a770 mesa" => gpu("rusticl", 0x8086, "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", 32),
        "b580" => neo("Intel(R) Arc(TM) B580 Graphics", 0xe20b, 160, 16, true),
        "max 1100" => neo("Intel(R) Data Center GPU Max 1100", 0x0bda, 448, 16, true),
        "iris xe" => integrated(neo("Intel(R) Iris(R) Xe Graphics", 0x9a49, 96, 8, false)),
        "uhd 620" => integrated(neo("Intel(R) UHD Graphics 620", 0x5917, 24, 8, false)),
        "uhd 630 mac" => integrated(gpu("Apple", 0x0102_4500, "Intel(R) UHD Graphics 630", 24)),
        "future intel" => Report { intel_engines_per_core: Some(4), ..neo("Intel(R) Graphics", 0xffff, 64, 32, true) },
        "m1 pro" => integrated(gpu("Apple", 0x0102_7f00, "Apple M1 Pro", 16)),
        "g610" => Report { extensions: "cl_khr_fp16 cl_khr_subgroups".into(), ..mali("Mali-G610 r0p0", 0xa867_0000) },
        "g52" => mali("Mali-G52", 0x7212_0000),
        "adreno 750" => adreno("QUALCOMM Adreno(TM) 750", 0x5143, 6),
        "adreno 505" => {
            Report { version: "OpenCL 2.0 Adreno(TM) 505".into(), ..adreno("QUALCOMM Adreno(TM)", 0xbf4d_3c4b, 1) }
        }
        "vivante" => Report { is_embedded_profile: true, ..gpu("Vivante OpenCL Platform", 0x0056_4956, "GC7000L", 1) },
        "xeon" => Report {
            kind: DeviceKind::Cpu,
            intel_engines_per_core: Some(2),
            local_is_global: true,
            ..integrated(gpu("Intel(R) OpenCL", 0x8086, "Intel(R) Xeon(R) Gold 6130", 64))
        },
        _ => panic!("no report is labelled {label}"),
    };
    report.facts()
}

#[test]
fn each_report_gives_its_architecture_cores_and_matrix_unit() {
    use MatrixUnit::*;
    let table = [
        ("4090", "sm_89", 128, Some(Mma)),
        ("2080", "sm_75", 46, None),
        ("4090 pocl", "sm_89", 128, None),
        ("7900", "gfx1100", 48, Some(Wmma11)),
        ("7900 wave64", "gfx1100", 48, None),
        ("7900 mesa", "gfx1100", 48, None),
        ("9070", "gfx1201", 32, Some(Wmma12)),
        ("6900", "gfx1030", 40, None),
        ("mi300", "gfx942", 304, Some(Mfma)),
        ("vega mesa", "gfx900", 64, None),
        ("a770", "xe_hpg", 32, Some(Dpas8)),
        ("a770 mesa", "xe_hpg", 32, None),
        ("b580", "xe2_hpg", 20, Some(Dpas16)),
        ("max 1100", "xe_hpc", 56, Some(Dpas16)),
        ("iris xe", "xe_lp", 6, None),
        ("uhd 620", "gen9", 3, None),
        ("uhd 630 mac", "", 3, None),
        ("future intel", "", 16, None),
        ("m1 pro", "m1", 16, None),
        ("g610", "mali_g610", 4, None),
        ("adreno 750", "adreno_750", 6, None),
        ("adreno 505", "adreno_505", 1, None),
        ("xeon", "", 64, None),
    ];
    for (label, architecture, cores, unit) in table {
        let device = device(label);
        let found = (device.architecture.as_deref().unwrap_or_default(), device.cores(), device.matrix_unit);
        assert_eq!(found, (architecture, cores, unit), "{label}");
    }
}

#[test]
fn features_follow_the_report_where_it_is_true() {
    let features = |label| {
        let device = device(label);
        (device.has_f16, device.has_sub_groups, device.has_local_memory, device.cache_bytes >> 20)
    };
    assert_eq!(features("4090"), (false, false, true, 96));
    assert_eq!(features("6900"), (true, true, true, 128));
    assert_eq!(features("7900 mesa"), (false, false, true, 96));
    assert_eq!(features("g610"), (true, true, false, 0));
    assert_eq!(features("xeon"), (false, false, false, 0));
}

#[test]
fn descriptions_agree_with_the_reports_of_their_cards() {
    let pairs = [
        ("nvidia-sm89", "4090"),
        ("amd-gfx942", "mi300"),
        ("amd-gfx1030", "6900"),
        ("amd-gfx1100", "7900"),
        ("amd-gfx1201", "9070"),
        ("intel-xe", "iris xe"),
        ("intel-arc", "a770"),
        ("intel-b580", "b580"),
        ("mali-g610", "g610"),
        ("adreno-750", "adreno 750"),
    ];
    let essentials = |device: DeviceInfo| {
        let sizes = (device.compute_units, device.cores(), device.simd_width);
        (device.vendor_id, device.architecture, sizes, device.matrix_unit, device.has_local_memory)
    };
    for (name, label) in pairs {
        assert_eq!(essentials(DeviceInfo::described(name).unwrap()), essentials(device(label)), "{name}");
    }
}
