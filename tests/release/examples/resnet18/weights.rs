//! Finds, downloads and loads the weights.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clprim::{Device, Layout, Tensor};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Result;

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
    let folder = dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("clprim").join("models");
    let path = folder.join("resnet18.a1_in1k.safetensors");
    if !path.exists() {
        eprintln!("downloading {URL} (47 MB) to {}", path.display());
        download(&folder, &path)
            .map_err(|error| format!("the download failed: {error}; fetch it and pass --weights"))?;
    }
    Ok(path)
}

/// Renames the file into place when it is whole, so that a broken download leaves nothing.
fn download(folder: &Path, path: &Path) -> Result<()> {
    // This builds in seconds, where the default provider takes minutes. It fails only if one is already installed.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let response = ureq::Agent::config_builder().tls_config(tls).build().new_agent().get(URL).call()?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut response.into_body().into_reader(), &mut file)?;
    file.persist(path)?;
    Ok(())
}
