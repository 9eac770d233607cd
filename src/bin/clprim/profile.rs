//! `clprim profile`

#[derive(clap::Args)]
pub struct Profile {}

impl Profile {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
