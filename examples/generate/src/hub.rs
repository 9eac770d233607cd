//! Finds a model's folder, downloading it from Hugging Face if need be.

use std::path::{Path, PathBuf};

use crate::checkpoint::{INDEX, shard_names};
use crate::config::Config;
use crate::download::{download, models_folder};
use crate::{Result, note};

const OPTIONAL_FILES: [&str; 5] =
    ["tokenizer.json", "tokenizer_config.json", "generation_config.json", "chat_template.jinja", INDEX];

pub fn folder_of(model: &Path) -> Result<PathBuf> {
    if model.is_dir() {
        return Ok(model.into());
    }
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let words = model.to_str().and_then(|name| name.split_once('/'));
    let Some((owner, name)) = words.filter(|&(owner, name)| is_word(owner) && is_word(name)) else {
        return Err(format!("{} is neither a folder nor a name such as OWNER/MODEL", model.display()).into());
    };
    let [folder, unfinished] = ["", ".part"].map(|suffix| models_folder().join(format!("{owner}--{name}{suffix}")));
    if !folder.exists() {
        note(format_args!("downloading {owner}/{name} to {}", folder.display()));
        download_model(&format!("{owner}/{name}"), &unfinished)?;
        std::fs::rename(unfinished, &folder)?;
    }
    Ok(folder)
}

/// Fetches the files that `folder` still lacks.
fn download_model(name: &str, folder: &Path) -> Result<()> {
    let token = std::env::var("HF_TOKEN").ok().filter(|token| !token.is_empty());
    let fetch = |file: &str, is_optional: bool| {
        let (url, path) = (format!("https://huggingface.co/{name}/resolve/main/{file}"), folder.join(file));
        match if path.exists() { Ok(()) } else { download(&url, token.as_deref(), &path) } {
            Err(ureq::Error::StatusCode(404)) if is_optional => Ok(()),
            Err(error @ ureq::Error::StatusCode(401 | 403 | 404)) => {
                Err(format!("{url}: {error}; check the name, and set HF_TOKEN if the model is gated"))
            }
            outcome => outcome.map_err(|error| format!("{url}: {error}")),
        }
    };
    fetch("config.json", false)?;
    // A model that cannot run is refused before its weights are fetched.
    Config::read(folder)?;
    OPTIONAL_FILES.iter().try_for_each(|file| fetch(file, true))?;
    Ok(shard_names(folder)?.iter().try_for_each(|file| fetch(file, false))?)
}
