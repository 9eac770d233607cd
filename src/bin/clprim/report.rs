//! `clprim report`

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clprim::DeviceOptions;
use clprim::internal::profile::{problems_named, write_atomically};
use clprim::internal::runtime::device_variables;

use crate::Outcome;

/// Lines of a step's messages that the page keeps.
const MOST_MESSAGES: usize = 60;

/// Check, tune and time this device, and write a profile and a page for a bug report or pull request
#[derive(clap::Args)]
pub struct Report {
    /// A problem file or workload to check, tune and time, instead of all operations and the default workload
    file: Option<PathBuf>,
    /// The folder for report.md and profile.json
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// The time to spend in all. A slow compiler can take longer, since every kernel is checked
    #[arg(long, default_value = "10m", value_parser = crate::time::duration, value_name = "TIME")]
    budget: Duration,
}

impl Report {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let start = Instant::now();
        let workload = self.file.as_deref().unwrap_or(Path::new("default"));
        let problems = problems_named(workload)?.len();
        let info = options.open()?.info().clone();
        std::fs::create_dir_all(&self.output).map_err(|error| format!("{}: {error}", self.output.display()))?;
        let (page_path, profile) = (self.output.join("report.md"), self.output.join("profile.json"));

        let (version, system, processor) = (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
        let mut page = format!("# clprim {version} on {} ({system}, {processor})\n", info.name);
        writeln!(page, "\n```json\n{}\n```", serde_json::to_string_pretty(&info)?)?;
        let left = |share: f64| {
            format!("{:.3}", (self.budget.saturating_sub(start.elapsed()).as_secs_f64() * share).max(0.001))
        };
        let mut failed = Vec::new();
        for step in ["check", "tune", "bench"] {
            // Each step is a process of its own, so that the page is written even if the driver crashes.
            let mut command = crate::this_command()?;
            command.arg(step).envs(device_variables(options)).env("CLPRIM_PROFILE", &profile);
            match step {
                "check" if self.file.is_some() => command.arg(workload).env("CLPRIM_PROFILE", "none"),
                "check" => command.args(["--budget", &left(0.25)]).env("CLPRIM_PROFILE", "none"),
                "tune" => command.arg(workload).args(["--budget", &left(0.8)]),
                _ => command.arg(workload).args(["--seconds", &left(0.2 / problems as f64)]),
            };
            eprintln!("Running `clprim {step}`, with {} s left in all", left(1.0).split('.').next().unwrap_or("0"));
            let output = command.output()?;
            let verdict = if output.status.success() { "passed".into() } else { format!("FAILED, {}", output.status) };
            write!(page, "\n## `clprim {step}`: {verdict}\n\n```text\n{}", String::from_utf8_lossy(&output.stdout))?;
            let messages = String::from_utf8_lossy(&output.stderr);
            let notable = |line: &&str| !output.status.success() || line.contains("rejected") || line.contains("WARN");
            let notable: Vec<_> = messages.lines().filter(notable).collect();
            for line in &notable[notable.len().saturating_sub(MOST_MESSAGES)..] {
                writeln!(page, "{line}")?;
            }
            page += "```\n";
            failed.extend((!output.status.success()).then_some(step));
            write_atomically(&page_path, without_folders(&page, &self.private_folders()).as_bytes())?;
        }
        // A compiler's complaint about a rejected candidate can name its cache.
        if let Ok(text) = std::fs::read_to_string(&profile) {
            write_atomically(&profile, without_folders(&text, &self.private_folders()).as_bytes())?;
            println!("Wrote {}", profile.display());
        }
        println!("Wrote {}", page_path.display());
        if failed.is_empty() {
            Ok(())
        } else {
            Err(format!("{} failed; the page says how", failed.join(" and ")).into())
        }
    }

    /// Nothing asks for the user's or the host's name, so they can only come in by way of these.
    fn private_folders(&self) -> Vec<PathBuf> {
        let variables = ["CLPRIM_CACHE_DIR", "POCL_CACHE_DIR"].map(|name| std::env::var_os(name).map(PathBuf::from));
        let known = [dirs::home_dir(), dirs::cache_dir(), std::env::current_dir().ok(), Some(std::env::temp_dir())];
        let named = [self.output.canonicalize().ok(), std::path::absolute(&self.output).ok()];
        let input = self.file.as_deref().and_then(Path::parent).map(PathBuf::from);
        variables.into_iter().chain(known).chain(named).chain([input]).flatten().collect()
    }
}

/// Replaces each of these absolute paths, as it is and as JSON spells it.
fn without_folders(text: &str, folders: &[PathBuf]) -> String {
    let folders = folders.iter().filter(|folder| folder.is_absolute() && folder.parent().is_some());
    let spellings =
        |folder: &PathBuf| [folder.display().to_string(), folder.display().to_string().replace('\\', r"\\")];
    let mut spellings: Vec<_> = folders.flat_map(spellings).collect();
    spellings.sort_unstable_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    spellings.iter().fold(text.into(), |text, spelling| text.replace(spelling, "..."))
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn private_folders_are_cut_out_of_paths() {
        let folders = ["/", "/home/ada", "/home/ada/on-myhost", "relative"].map(Into::into);
        let text = super::without_folders("/home/ada/on-myhost/k.cl:3 /home/ada/.cache/k.cl 5 GB/s", &folders);
        assert_eq!(text, ".../k.cl:3 .../.cache/k.cl 5 GB/s");
    }
}
