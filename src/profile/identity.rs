//! Which device a profile is for.

use serde::{Deserialize, Serialize};

use crate::device_info::{DeviceInfo, DeviceKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub vendor_id: u32,
    pub kind: DeviceKind,
    pub architecture: Option<String>,
    /// Tells the cards of one architecture apart.
    pub compute_units: usize,
    /// For people. It identifies only a device whose architecture is unknown.
    pub name: String,
    pub driver: String,
}

impl Identity {
    pub fn of(device: &DeviceInfo) -> Self {
        let DeviceInfo { vendor_id, kind, architecture, compute_units, name, driver, .. } = device.clone();
        Self { vendor_id, kind, architecture, compute_units, name, driver }
    }

    /// Equal for devices that can share a profile, such as `nvidia-sm_90`.
    pub fn family(&self) -> String {
        // CPU drivers disagree about the vendor of one processor.
        let vendor = match (self.kind, self.vendor_id) {
            (DeviceKind::Cpu, _) => "cpu".into(),
            (_, 0x10de) => "nvidia".into(),
            (_, 0x1002 | 0x1022) => "amd".into(),
            (_, 0x8086) => "intel".into(),
            (_, 0x13b5) => "arm".into(),
            (_, 0x5143) => "qualcomm".into(),
            (_, 0x106b | 0x0102_7f00) => "apple".into(),
            (_, other) => format!("vendor_{other:x}"),
        };
        let model = self.architecture.clone().unwrap_or_else(|| format!("unknown {}", self.name)).to_lowercase();
        let words: Vec<_> =
            model.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("{vendor}-{:.80}", words.join("_"))
    }

    /// The name of this device's own profile, such as `nvidia-sm_90-132cu.json`.
    pub fn file_name(&self) -> String {
        format!("{}-{}cu.json", self.family(), self.compute_units)
    }

    /// How far the device behind a profile's file name is from this one in size; nothing if it is of another family.
    pub(super) fn gap_to(&self, file_name: &str) -> Option<usize> {
        let units = file_name.strip_prefix(&self.family())?.strip_prefix('-')?.strip_suffix("cu.json")?;
        Some(self.compute_units.abs_diff(units.parse().ok()?))
    }
}
