//! Asks a driver about one device.

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_GLOBAL, Device};
use opencl3::error_codes::ClError;

use crate::device_info::DeviceKind;

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

/// What a driver says about a device, as it says it. The optional fields come from the vendors' own queries.
#[derive(Clone, Debug)]
pub struct Report {
    pub platform: String,
    pub name: String,
    pub vendor_id: u32,
    pub kind: DeviceKind,
    pub driver: String,
    /// Such as `OpenCL 3.0 CUDA`.
    pub version: String,
    /// Such as `OpenCL C 1.2`.
    pub language: String,
    pub is_embedded_profile: bool,
    pub extensions: String,
    pub compute_units: usize,
    pub max_group_size: usize,
    pub local_bytes: usize,
    pub local_is_global: bool,
    pub global_bytes: u64,
    pub max_buffer_bytes: u64,
    pub cache_bytes: u64,
    pub max_argument_bytes: usize,
    pub vector_width: usize,
    pub unified_memory: bool,
    /// The size of a warp or wavefront.
    pub wave: Option<u32>,
    pub compute_capability: Option<(u32, u32)>,
    pub amd_board: Option<String>,
    pub intel_device_id: Option<u32>,
    pub intel_ip_version: Option<u32>,
    pub intel_engines_per_core: Option<u32>,
    pub intel_capabilities: Option<u64>,
    pub intel_smallest_sub_group: Option<usize>,
}

impl Report {
    pub fn ask(device: Device, platform: &str) -> Result<Self, ClError> {
        let extensions = device.extensions()?;
        // A vendor's query means nothing, or something else, to a driver without its extension.
        let with = |extension| lists(&extensions, extension).then_some(&device);
        let [nvidia, amd, intel] =
            ["cl_nv_device_attribute_query", "cl_amd_device_attribute_query", "cl_intel_device_attribute_query"]
                .map(with);
        let first_dimension = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
        let sub_group_sizes =
            ask(with("cl_intel_required_subgroup_size"), |device| device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL));
        Ok(Self {
            platform: platform.into(),
            name: device.name()?,
            vendor_id: device.vendor_id()?,
            kind: match device.dev_type()? {
                bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
                bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
                _ => DeviceKind::Accelerator,
            },
            driver: device.driver_version()?,
            version: device.version().unwrap_or_default(),
            language: device.opencl_c_version().unwrap_or_default(),
            is_embedded_profile: device.profile().is_ok_and(|profile| profile.starts_with("EMBEDDED")),
            compute_units: device.max_compute_units()? as usize,
            max_group_size: device.max_work_group_size()?.min(first_dimension),
            local_bytes: device.local_mem_size()? as usize,
            local_is_global: device.local_mem_type().is_ok_and(|sort| sort == CL_GLOBAL),
            global_bytes: device.global_mem_size()?,
            max_buffer_bytes: device.max_mem_alloc_size()?,
            cache_bytes: device.global_mem_cache_size().unwrap_or(0),
            max_argument_bytes: device.max_parameter_size()?,
            vector_width: device.native_vector_width_float()? as usize,
            unified_memory: device.host_unified_memory().unwrap_or(false),
            wave: ask(nvidia, Device::wrap_size_nv).or_else(|| ask(amd, Device::wavefront_width_amd)),
            compute_capability: ask(nvidia, Device::compute_capability_major_nv)
                .zip(ask(nvidia, Device::compute_capability_minor_nv)),
            amd_board: ask(amd, Device::board_name_amd),
            intel_device_id: ask(intel, Device::device_id_intel),
            intel_ip_version: ask(intel, Device::device_ip_version_intel),
            intel_engines_per_core: ask(intel, Device::device_num_eus_per_sub_slice_intel),
            intel_capabilities: ask(intel, Device::device_feature_capabilities_intel),
            intel_smallest_sub_group: sub_group_sizes
                .and_then(|bytes| bytes.as_chunks().0.iter().map(|&size| usize::from_ne_bytes(size)).min()),
            extensions,
        })
    }

    pub fn has(&self, extension: &str) -> bool {
        lists(&self.extensions, extension)
    }
}

fn lists(extensions: &str, extension: &str) -> bool {
    extensions.split_whitespace().any(|listed| listed == extension)
}

fn ask<T>(device: Option<&Device>, query: impl FnOnce(&Device) -> Result<T, ClError>) -> Option<T> {
    query(device?).ok()
}
