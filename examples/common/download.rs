//! Downloads the examples' models.

use std::path::{Path, PathBuf};

use ureq::tls::{RootCerts, TlsConfig};

/// Where downloaded models are kept.
pub fn models_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("clprim").join("models")
}

/// Renames the file into place when it is whole, so that a broken download leaves nothing.
pub fn download(url: &str, token: Option<&str>, path: &Path) -> Result<(), ureq::Error> {
    // This builds in seconds, where the default provider takes minutes. It fails only if one is already installed.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let mut request = ureq::Agent::config_builder().tls_config(tls).build().new_agent().get(url);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let response = request.call()?;
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut response.into_body().into_reader(), &mut file)?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
