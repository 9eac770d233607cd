//! `clprim kernels`

use std::collections::HashSet;
use std::path::PathBuf;

use clprim::DeviceOptions;
use clprim::internal::profile::read_problems;
use clprim::internal::runtime::Executable;

use crate::Outcome;

/// Write each kernel that the problems would launch as a complete .cl file
#[derive(clap::Args)]
pub struct Kernels {
    /// A problem file
    file: PathBuf,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
}

impl Kernels {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let problems = read_problems(&self.file)?;
        let device = options.open()?;
        let plans: Vec<_> =
            problems.iter().map(|problem| Executable::recipe_only(&device, problem)).collect::<Result<_, _>>()?;
        std::fs::create_dir_all(&self.output)?;
        let mut written = HashSet::new();
        for launch in plans.iter().flat_map(|plan| plan.all_launches()) {
            if written.insert(&launch.source) {
                let path = self.output.join(format!("{:03}-{}.cl", written.len(), launch.entry));
                std::fs::write(&path, &*launch.source)?;
                println!("{}", path.display());
            }
        }
        Ok(())
    }
}
