//! `clprim tune`

#[derive(clap::Args)]
pub struct Tune {}

impl Tune {
    pub fn execute(self, _: &clprim::DeviceOptions) -> crate::Outcome {
        Err("this command is not available yet".into())
    }
}
