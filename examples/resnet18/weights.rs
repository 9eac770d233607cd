//! Finds, downloads and loads the weights.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clprim::{Device, Layout, Tensor};

use crate::Result;
use crate::download::{download, models_folder};

const URL: &str = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors";

/// The tensors by timm's names, with the filters' channels last.
pub struct Weights(BTreeMap<String, Tensor>);

impl Weights {
    pub fn get(&self, layer: &str, name: &str) -> Result<&Tensor> {
        let missing = || format!("the weights have no {layer}.{name}; they must be those of timm/resnet18.a1_in1k");
        Ok(self.0.get(&format!("{layer}.{name}")).ok_or_else(missing)?)
    }
}

/// Each residual block's name, and whether it halves the resolution.
pub fn blocks() -> impl Iterator<Item = (String, bool)> {
    (1..=4).flat_map(|stage| (0..2).map(move |index| (format!("layer{stage}.{index}"), stage > 1 && index == 0)))
}

pub fn load(device: &Device, path: Option<PathBuf>) -> Result<Weights> {
    let mut tensors = clprim::load_safetensors(device, path.map_or_else(cached, Ok)?)?;
    for filter in tensors.values_mut().filter(|tensor| tensor.shape().len() == 4) {
        *filter = filter.to_layout(Layout::ChannelsLast)?;
    }
    Ok(Weights(tensors))
}

fn cached() -> Result<PathBuf> {
    let path = models_folder().join("resnet18.a1_in1k.safetensors");
    if !path.exists() {
        eprintln!("downloading {URL} (47 MB) to {}", path.display());
        download(URL, None, &path)
            .map_err(|error| format!("the download failed: {error}; fetch it and pass --weights"))?;
    }
    Ok(path)
}
