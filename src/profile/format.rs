//! The profile format.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Identity, plain, read_text};
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::order::Order;
use crate::plan::{Parameters, refuse_repeated_keys};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    format: u64,
    pub device: Identity,
    pub entries: Vec<Entry>,
    #[serde(default)]
    pub rejected: Vec<Rejection>,
}

/// The best parameters found for one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub problem: Value,
    pub parameters: Parameters,
    pub time_us: f64,
    /// Nothing if the default parameters failed.
    pub default_time_us: Option<f64>,
    /// Which candidates have been dealt with, so that the next run can go on with the others.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub searched: String,
    /// The driver that this was verified under, if not the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
}

/// Parameters that crashed, hung or gave a wrong result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    pub problem: Value,
    pub parameters: Parameters,
    pub reason: String,
}

impl Rejection {
    /// How the reason starts when a candidate did not finish. The last two are only read, in older profiles.
    const UNFINISHED: [&str; 5] = ["hung", "crashed", "stopped", "the device was lost", "cl"];
    const REPEATED: &str = "in two runs, ";

    /// Whether it rests on one failure to finish, which a short time-out, a kill or another program can cause.
    pub fn is_provisional(&self) -> bool {
        Self::UNFINISHED.iter().any(|start| self.reason.starts_with(start))
    }

    /// Whether the candidate failed to finish, once or twice, as opposed to being wrong.
    pub fn is_unfinished(&self) -> bool {
        self.is_provisional() || self.reason.starts_with(Self::REPEATED)
    }

    /// The same, once a second run has met it too.
    pub fn confirmed(self) -> Self {
        Self { reason: format!("{}{}", Self::REPEATED, self.reason), ..self }
    }
}

impl Entry {
    /// Whether the search found nothing better than the default.
    pub fn is_default(&self) -> bool {
        self.default_time_us == Some(self.time_us)
    }
}

impl Profile {
    pub fn new(device: Identity) -> Self {
        Self { format: FORMAT, device, entries: Vec::new(), rejected: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?, &path.display().to_string())
    }

    /// `file` names the text in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Header {
            format: u64,
        }
        let malformed = |error| invalid!("{file} is not a valid profile: {error}");
        let Header { format } = serde_json::from_str(text).map_err(malformed)?;
        ensure!(format <= FORMAT, "{file} has format {format}, newer than this clprim's {FORMAT}: upgrade clprim");
        ensure!(format == FORMAT, "{file} has the unknown format {format}");
        refuse_repeated_keys(text).map_err(malformed)?;
        let mut profile: Self = serde_json::from_str(text).map_err(malformed)?;
        let entries = profile.entries.iter_mut().map(|entry| &mut entry.problem);
        for problem in entries.chain(profile.rejected.iter_mut().map(|rejection| &mut rejection.problem)) {
            // A problem that does not parse stays as it is, since a later version may have written it.
            match ops::parse(problem) {
                Ok(parsed) => *problem = parsed.identity(),
                Err(_) if problem["op"] == "user_kernel" => {}
                Err(error) => log::warn!("{}", plain(&format!("{file}: skipping the entry for {problem}: {error}"))),
            }
        }
        Ok(profile)
    }

    /// One entry a line, in a fixed order, so that profiles diff well.
    pub fn to_text(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).unwrap_or_default()
        }
        fn list<T: Serialize>(items: &[T], problem: fn(&T) -> &Value) -> String {
            let mut lines: Vec<_> = items.iter().map(|item| (problem(item)["op"].as_str(), json(item))).collect();
            lines.order_by(Ord::cmp);
            let lines: Vec<_> = lines.iter().map(|(_, line)| format!("\n    {line}")).collect();
            format!("[{}{}]", lines.join(","), if lines.is_empty() { "" } else { "\n  " })
        }
        format!(
            "{{\n  \"format\": {},\n  \"device\": {},\n  \"entries\": {},\n  \"rejected\": {}\n}}\n",
            self.format,
            json(&self.device),
            list(&self.entries, |entry| &entry.problem),
            list(&self.rejected, |rejection| &rejection.problem),
        )
    }

    pub fn entry(&self, problem: &Value) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.problem == *problem)
    }

    pub fn rejection(&self, problem: &Value, parameters: &Parameters) -> Option<&Rejection> {
        self.rejected.iter().find(|rejection| rejection.problem == *problem && rejection.parameters == *parameters)
    }

    /// The rejection of `parameters`, unless it is provisional.
    pub fn ban(&self, problem: &Value, parameters: &Parameters) -> Option<&Rejection> {
        self.rejection(problem, parameters).filter(|rejection| !rejection.is_provisional())
    }

    pub fn forgive(&mut self, problem: &Value, parameters: &Parameters) {
        self.rejected.retain(|rejection| rejection.problem != *problem || rejection.parameters != *parameters);
    }

    /// The entries that were verified under another driver than `driver`.
    pub fn stale<'a>(&'a self, driver: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.driver.as_ref().unwrap_or(&self.device.driver) != driver)
    }

    pub fn insert(&mut self, entry: Entry) {
        if self.ban(&entry.problem, &entry.parameters).is_none() {
            self.entries.retain(|known| known.problem != entry.problem);
            self.entries.push(entry);
        }
    }

    pub fn reject(&mut self, rejection: Rejection) {
        let Rejection { problem, parameters, .. } = &rejection;
        if !rejection.is_provisional() {
            self.entries.retain(|entry| entry.problem != *problem || entry.parameters != *parameters);
        }
        if self.ban(problem, parameters).is_none() {
            self.forgive(problem, parameters);
            self.rejected.push(rejection);
        }
    }

    /// Makes this the profile of `device`, each entry keeping the driver that it was verified under.
    pub(super) fn adopt(&mut self, device: &Identity) {
        for entry in &mut self.entries {
            let driver = entry.driver.take().unwrap_or_else(|| self.device.driver.clone());
            entry.driver = Some(driver).filter(|driver| *driver != device.driver);
        }
        self.device = device.clone();
    }

    /// Takes in `other`'s rejections and entries. Of two for one problem, this driver's wins, and then the faster.
    pub fn merge(&mut self, mut other: Profile) -> Result<()> {
        let (ours, theirs) = (self.device.family(), other.device.family());
        ensure!(ours == theirs, "a profile for {theirs} cannot be merged into one for {ours}");
        other.adopt(&self.device);
        other.rejected.into_iter().for_each(|rejection| self.reject(rejection));
        let rank = |entry: &Entry| (entry.driver.is_some(), entry.time_us);
        for entry in other.entries {
            if self.entry(&entry.problem).is_none_or(|known| rank(&entry) < rank(known)) {
                self.insert(entry);
            }
        }
        Ok(())
    }
}
