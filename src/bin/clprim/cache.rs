//! `clprim cache`

use clprim::DeviceOptions;
use clprim::internal::tune::disk_cache_of;

use crate::Outcome;

/// Show or empty the cache of compiled kernels
#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache's folder and size
    Show,
    /// Delete the compiled kernels. Profiles are kept
    Clear,
}

impl Cache {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let cache = disk_cache_of(options).ok_or("there is no home folder for the cache: set CLPRIM_CACHE_DIR")?;
        let (kernels, bytes) = cache.usage();
        let summary = format!("{kernels} kernels ({:.1} MiB)", bytes as f64 / f64::from(1 << 20));
        match self.action {
            None | Some(Action::Show) => println!("{summary} in {}", cache.folder().display()),
            Some(Action::Clear) => {
                cache.clear()?;
                println!("Deleted {summary} from {}", cache.folder().display());
            }
        }
        Ok(())
    }
}
