//! `clprim bench --launch`

pub fn execute(_: &clprim::DeviceOptions, _json: bool) -> crate::Outcome {
    Err("this command is not available yet".into())
}
