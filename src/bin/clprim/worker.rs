//! `clprim worker`

#[derive(clap::Args)]
pub struct Worker {}

impl Worker {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
