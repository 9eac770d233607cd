//! Which device a profile is for.

use serde::{Deserialize, Serialize};

use crate::device_info::{DeviceInfo, DeviceKind, Vendor};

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
        self.family_under(Vendor::of(self.vendor_id, &self.name))
    }

    fn family_under(&self, vendor: Vendor) -> String {
        let vendor = match vendor {
            // CPU drivers disagree about the vendor of one processor.
            _ if self.kind == DeviceKind::Cpu => "cpu".into(),
            Vendor::Other => format!("vendor_{:x}", self.vendor_id),
            known => format!("{known:?}").to_lowercase(),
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

    /// Whether a profile made on `other` is for this device, even if it was saved before the architecture was known.
    pub(super) fn shares_profiles_with(&self, other: &Identity) -> bool {
        [self.family(), self.without_architecture().family()].contains(&other.family())
    }

    fn without_architecture(&self) -> Self {
        Self { architecture: None, ..self.clone() }
    }

    /// How far the device behind a profile's file name is from this one in size; nothing if it is of another family.
    pub(super) fn gap_to(&self, file_name: &str) -> Option<usize> {
        // Files keep the names that they got when the vendor or the architecture was not recognised.
        let families = [self, &self.without_architecture()].map(|own| [own.family(), own.family_under(Vendor::Other)]);
        let units_in =
            |family| file_name.strip_prefix(family)?.strip_prefix('-')?.strip_suffix("cu.json")?.parse().ok();
        families.iter().flatten().map(String::as_str).find_map(units_in).map(|units| self.compute_units.abs_diff(units))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cl::real_drivers::device;

    #[test]
    fn a_card_is_of_one_family_under_every_driver() {
        let families: [(&str, &[&str]); 6] = [
            ("nvidia-sm_89", &["4090", "4090 pocl"]),
            ("amd-gfx1100", &["7900", "7900 mesa"]),
            ("intel-xe_hpg", &["a770", "a770 mesa"]),
            ("arm-mali_g610", &["g610"]),
            ("arm-mali_g52", &["g52"]),
            ("qualcomm-adreno_505", &["adreno 505"]),
        ];
        for (family, labels) in families {
            labels.iter().for_each(|label| assert_eq!(Identity::of(&device(label)).family(), family, "{label}"));
        }
    }

    #[test]
    fn a_profile_saved_under_a_devices_former_name_is_still_its_own() {
        let [mali, adreno] = ["g610", "adreno 505"].map(|label| Identity::of(&device(label)));
        assert_eq!(mali.gap_to("vendor_a8670000-mali_g610-6cu.json"), Some(2));
        assert_eq!(adreno.gap_to("vendor_bf4d3c4b-unknown_qualcomm_adreno_tm-1cu.json"), Some(0));
        assert_eq!(mali.gap_to("vendor_72120000-mali_g52-4cu.json"), None);
        assert!(adreno.shares_profiles_with(&adreno.without_architecture()));
        assert!(!adreno.shares_profiles_with(&mali.without_architecture()));
    }
}
