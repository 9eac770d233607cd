//! `clprim cache`

#[derive(clap::Args)]
pub struct Cache {}

impl Cache {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
