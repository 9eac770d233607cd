//! `clprim worker`

/// Time and verify candidates for `clprim tune`
#[derive(clap::Args)]
pub struct Worker {}

impl Worker {
    pub fn execute(self, options: &clprim::DeviceOptions) -> crate::Outcome {
        Ok(clprim::internal::tune::serve(options)?)
    }
}
