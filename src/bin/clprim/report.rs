//! `clprim report`

#[derive(clap::Args)]
pub struct Report {}

impl Report {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
