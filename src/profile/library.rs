//! The profiles that apply to one device, in the order in which they are asked.

use std::path::{Path, PathBuf};

use super::{Identity, Profile, Rejection, for_other_sizes};
use crate::device_info::DeviceInfo;
use crate::error::{Result, invalid};
use crate::order::Order;
use crate::plan::{Candidate, Parameters, Problem};

macro_rules! shipped {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../tuning/profiles/", $name)))),*] };
}

/// The name and text of every file in `tuning/profiles/`.
pub const SHIPPED: &[(&str, &str)] = shipped!["cpu-pocl_haswell-2cu.json"];

const EXACT: &str = "entry in";
const NEAREST_TRIED: usize = 3;

/// Whether a candidate from `origin` was tuned on the very problem, and so ought to fit.
pub fn is_exact_origin(origin: &str) -> bool {
    origin.starts_with(EXACT)
}

/// Which profiles the user wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The user's own from this folder, then the shipped ones.
    Automatic(Option<PathBuf>),
    Named(PathBuf),
    Off,
}

impl Choice {
    pub fn new(named: Option<&Path>) -> Self {
        match named {
            None => Self::Automatic(dirs::data_dir().map(|folder| folder.join("clprim").join("profiles"))),
            Some(path) if path.as_os_str() == "none" => Self::Off,
            Some(path) => Self::Named(path.into()),
        }
    }

    /// The file that tuning `device` writes to.
    pub fn target(&self, device: &Identity) -> Result<PathBuf> {
        match self {
            Self::Automatic(Some(folder)) => Ok(folder.join(device.file_name())),
            Self::Automatic(None) => Err(invalid!("there is no home folder for the profile: set CLPRIM_PROFILE")),
            Self::Named(path) => Ok(path.clone()),
            Self::Off => Err(invalid!("the profile is `none`, so there is nowhere to keep what tuning finds")),
        }
    }
}

#[derive(Debug)]
pub struct Source {
    /// A path, or `shipped` and a file name.
    pub label: String,
    pub profile: Profile,
}

#[derive(Debug, Default)]
pub struct Library {
    pub sources: Vec<Source>,
    /// What the user should know: files that were skipped, and why.
    pub warnings: Vec<String>,
}

impl Library {
    /// Fails only if the user named a file that is not a valid profile.
    pub fn load(device: &Identity, choice: &Choice) -> Result<Self> {
        let mut library = Self::default();
        match choice {
            Choice::Automatic(folder) => library.find(device, folder.as_deref()),
            Choice::Named(path) if !path.exists() => {
                library.warnings.push(format!("profile {} does not exist yet: using defaults", path.display()));
            }
            Choice::Named(path) => {
                let (label, profile) = (path.display().to_string(), Profile::read(path)?);
                let (theirs, ours) = (profile.device.family(), device.family());
                if !device.shares_profiles_with(&profile.device) {
                    library.warnings.push(format!("{label} was tuned for {theirs}, and this device is {ours}"));
                }
                library.sources.push(Source { label, profile });
            }
            Choice::Off => {}
        }
        Ok(library)
    }

    fn find(&mut self, device: &Identity, folder: Option<&Path>) {
        let files = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let mut own: Vec<_> =
            files.filter_map(|file| Some((device.gap_to(file.file_name().to_str()?)?, file.path()))).collect();
        own.order_by(Ord::cmp);
        for (_, path) in own {
            self.add(device, path.display().to_string(), Profile::read(&path));
        }
        let mut shipped: Vec<_> =
            SHIPPED.iter().filter_map(|&(name, text)| Some((device.gap_to(name)?, name, text))).collect();
        shipped.order_by(Ord::cmp);
        // One name can stand for many chips, so without an architecture only the user's own measurements count.
        for (_, name, text) in shipped.into_iter().filter(|_| device.architecture.is_some()) {
            self.add(device, format!("shipped {name}"), Profile::parse(text, name));
        }
    }

    fn add(&mut self, device: &Identity, label: String, profile: Result<Profile>) {
        match profile {
            Ok(profile) if device.shares_profiles_with(&profile.device) => self.sources.push(Source { label, profile }),
            Ok(profile) => self.warnings.push(format!("skipping {label}: it is for {}", profile.device.family())),
            Err(error) => self.warnings.push(format!("skipping a profile: {error}")),
        }
    }

    /// What to try for `problem` before the default, best first. It is untrusted until planned.
    pub fn suggest(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Candidate> {
        let mut candidates = self.tuned(problem);
        let rejections = || self.sources.iter().flat_map(|source| &source.profile.rejected);
        let identity = rejections().next().map(|_| problem.identity());
        // The planner's own fallbacks ignore rejections, so those that are not rejected are suggested first.
        if rejections().any(|rejection| Some(&rejection.problem) == identity.as_ref() && !rejection.is_provisional()) {
            let default = (problem.default_parameters(device), "default");
            let untuned =
                std::iter::once(default).chain(problem.space(device).into_iter().map(|each| (each, "fallback")));
            let allowed = untuned.filter(|(parameters, _)| !self.bans(problem, parameters));
            candidates.extend(allowed.map(|(parameters, origin)| Candidate { parameters, origin: origin.into() }));
            if candidates.is_empty() {
                log::warn!("tuning rejected every candidate for {problem}: `clprim check` tests the default");
            }
        }
        candidates
    }

    /// The parameters that won on `problem`, and on its neighbours.
    pub fn tuned(&self, problem: &Problem) -> Vec<Candidate> {
        let (identity, mut candidates) = (problem.identity(), Vec::new());
        for Source { label, profile } in &self.sources {
            if let Some(entry) = profile.entry(&identity) {
                candidates.push(Candidate { parameters: entry.parameters.clone(), origin: format!("{EXACT} {label}") });
            }
            // Where the default won on a neighbouring problem, the default for this very shape is the better guess.
            let near = profile.near(problem, &identity).into_iter().take_while(|(_, entry)| !entry.is_default());
            candidates.extend(near.take(NEAREST_TRIED).map(|(distance, entry)| Candidate {
                parameters: for_other_sizes(&entry.parameters),
                origin: format!("nearest entry, at distance {distance:.2}, in {label}"),
            }));
        }
        candidates.retain(|candidate| {
            // An entry has been verified on this very problem, which outweighs one failure to finish.
            let counts = |rejection: &Rejection| !rejection.is_provisional() || !is_exact_origin(&candidate.origin);
            let rejects =
                |source: &Source| source.profile.rejection(&identity, &candidate.parameters).is_some_and(counts);
            !self.sources.iter().any(rejects)
        });
        candidates
    }

    /// Whether tuning has found `parameters` wrong for `problem`, or seen them fail in two runs.
    pub fn bans(&self, problem: &Problem, parameters: &Parameters) -> bool {
        let mut profiles = self.sources.iter().map(|source| &source.profile);
        profiles.any(|profile| !profile.rejected.is_empty() && profile.ban(&problem.identity(), parameters).is_some())
    }
}
