//! `clprim devices`

#[derive(clap::Args)]
pub struct Devices {}

impl Devices {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
