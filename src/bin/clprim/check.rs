//! `clprim check`

#[derive(clap::Args)]
pub struct Check {}

impl Check {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
