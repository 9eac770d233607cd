//! `clprim devices`

use clprim::internal::profile::{Identity, plain};
use clprim::internal::runtime::{UnitVerdict, unit_verdict};
use clprim::internal::tune::{chosen_device, profiles_for};
use clprim::{Device, DeviceInfo, DeviceOptions, Error};
use serde_json::json;

use crate::Outcome;

/// List every device, with its identity, its limits and the profiles that it would use
#[derive(clap::Args)]
pub struct Devices {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

const UNKNOWN_ARCHITECTURE: &str = "the driver does not tell the architecture, so no shipped profile is used: \
    run `clprim tune`, or name a profile with CLPRIM_PROFILE";

impl Devices {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let devices = Device::list()?;
        let chosen = match chosen_device(&devices, options) {
            // The list then says why.
            Err(Error::Unsupported(_)) => None,
            outcome => Some(outcome?),
        };
        let mut list = Vec::new();
        for (index, device) in devices.iter().enumerate() {
            let library = profiles_for(device, options)?;
            let unknown = device.architecture.is_none().then(|| UNKNOWN_ARCHITECTURE.into());
            let mut entry = json!(device);
            let unusable = entry["unusable"].as_str().map(|lack| format!("it cannot be used: {lack}"));
            let notes: Vec<String> = library.warnings.iter().cloned().chain(unusable.or(unknown)).collect();
            let profiles: Vec<_> = (library.sources.iter())
                .map(|source| {
                    (&source.label, source.profile.entries.len(), source.profile.stale(&device.driver).count())
                })
                .collect();
            let verdict = verdict_on(index, device, options);
            if !self.json {
                print_device(index, device, Some(index) == chosen, &verdict, &profiles, &notes);
                continue;
            }
            let described =
                profiles.iter().map(|(file, entries, stale)| json!({"file": file, "entries": entries, "stale": stale}));
            entry["index"] = json!(index);
            entry["default"] = json!(Some(index) == chosen);
            entry["identity"] = json!(Identity::of(device).family());
            entry["profiles"] = described.collect();
            entry["matrix_unit_verdict"] = json!(verdict.name());
            entry["notes"] = json!(notes);
            list.push(entry);
        }
        if self.json {
            println!("{:#}", json!({"devices": list}));
        }
        Ok(())
    }
}

fn verdict_on(index: usize, device: &DeviceInfo, options: &DeviceOptions) -> UnitVerdict {
    if device.matrix_unit.is_none() {
        return UnitVerdict::Absent;
    }
    let opened = options.clone().device(index.to_string()).without_profile().open();
    opened.map_or_else(|error| UnitVerdict::Failed(error.to_string()), |device| unit_verdict(&device))
}

fn print_device(
    index: usize,
    device: &DeviceInfo,
    chosen: bool,
    verdict: &UnitVerdict,
    profiles: &[(&String, usize, usize)],
    notes: &[String],
) {
    let row = |title: &str, text: &str| println!("   {title:9} {}", plain(text));
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let DeviceInfo { name, kind, vendor_id, compute_units, max_group_size, .. } = device;
    let board = device.board.as_ref().map(|board| format!(" ({board})")).unwrap_or_default();
    println!("{index}: {}{}{}", plain(name), plain(&board), if chosen { "  (default)" } else { "" });
    let (family, kind) = (Identity::of(device).family(), format!("{kind:?}").to_lowercase());
    row("identity", &format!("{family}: {kind}, vendor {vendor_id:#06x}, {compute_units} compute units"));
    let features = [
        (device.has_f16, "f16"),
        (device.has_sub_groups, "sub-groups"),
        (device.has_local_memory, "real local memory"),
    ];
    let features = features.map(|(has, feature)| format!("{}{feature}", if has { "" } else { "no " }));
    row("cores", &format!("{}: {}", device.cores(), features.join(", ")));
    row("driver", &format!("{} {}", device.platform, device.driver));
    let (local, f64) = (device.local_bytes / 1024, if device.has_f64 { "f64" } else { "no f64" });
    row("limits", &format!("{max_group_size} work-items and {local} KiB of local memory a group, {f64}"));
    row(
        "memory",
        &format!("{:.1} GiB, in buffers of up to {:.1} GiB", gib(device.global_bytes), gib(device.max_buffer_bytes)),
    );
    if let Some(unit) = device.matrix_unit {
        row("matrix", &format!("{}: {verdict}", format!("{unit:?}").to_lowercase()));
    }
    if profiles.is_empty() {
        row("profile", "none: defaults are used until `clprim tune` has run");
    }
    for &(file, entries, stale) in profiles {
        let advice = if file.starts_with("shipped") { "" } else { "; `clprim tune` verifies them" };
        let stale =
            if stale > 0 { format!(", {stale} stale (from another driver version{advice})") } else { String::new() };
        row("profile", &format!("{file}: {entries} entries{stale}"));
    }
    notes.iter().for_each(|note| row("note", note));
}
