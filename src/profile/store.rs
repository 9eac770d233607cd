//! Changes a profile on disk so that no interruption, and no other writer, loses anything.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Identity, Profile};
use crate::error::{Error, Result, ensure, invalid};

/// Reads the profile, or starts one, applies `change` and saves it, all under a lock. Returns what was saved.
///
/// A file that is not a valid profile for `device` is left as it is.
pub fn update(path: &Path, device: &Identity, change: impl FnOnce(&mut Profile) -> Result<()>) -> Result<Profile> {
    let path = &resolve(path);
    ensure!(path.is_file() || !path.exists(), "{} is not a file, so it cannot hold a profile", path.display());
    let lock = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // The profile itself is replaced by each save, so it cannot carry the lock.
        let file = File::options().append(true).create(true).open(beside(path, "lock"))?;
        file.lock().map(|()| file)
    };
    let _alone = lock().map_err(Error::io(path))?;
    let mut profile = match path.exists() {
        true => Profile::read(path).map_err(|error| invalid!("{error}; mend, move or delete it first"))?,
        false => Profile::new(device.clone()),
    };
    let (theirs, ours) = (profile.device.family(), device.family());
    ensure!(
        device.shares_profiles_with(&profile.device),
        "{} is a profile for {theirs}, not {ours}; name another file",
        path.display()
    );
    profile.adopt(device);
    change(&mut profile)?;
    write_atomically(path, profile.to_text().as_bytes())?;
    Ok(profile)
}

/// Writes beside `path` and renames, so that it is always either the old file or the whole new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &resolve(path);
    // A rename would replace a pipe or a device instead of writing to it.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes).map_err(Error::io(path));
    }
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
        if let Ok(old) = fs::metadata(path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file_mut().write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::io(path))
}

/// Refuses a path that [`write_atomically`] would fail on, before any work is done for it. It leaves no file.
pub fn check_writable(path: &Path) -> Result<()> {
    let resolved = resolve(path);
    ensure!(!resolved.is_dir(), "{} is a folder, not a file", path.display());
    if resolved.is_file() || !resolved.exists() {
        let draft = tempfile::tempfile_in(resolved.parent().unwrap_or(&resolved));
        draft.map_err(|error| invalid!("cannot write {}: {}", path.display(), error.kind()))?;
    }
    Ok(())
}

/// Follows links, so that a save replaces the file and not the link to it.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{ending}", path.file_name().unwrap_or_default().display()))
}
