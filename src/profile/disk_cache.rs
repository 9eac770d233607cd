//! Keeps the drivers' binaries between runs. Whatever goes wrong here is a miss, never an error.
//!
//! A file is named after its key, and holds a checksum of key and binary, then the binary.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, Result};
use crate::order::Order;

const MAX_BYTES: u64 = 512 << 20;
const ENDING: &str = ".kernel";

#[derive(Debug)]
pub struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

impl DiskCache {
    /// The cache in `root`, or else in the user's cache folder.
    pub fn new(root: Option<&Path>) -> Option<Self> {
        let root = root.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("clprim")))?;
        Some(Self { folder: root.join("kernels"), max_bytes: MAX_BYTES })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}{ENDING}"))
    }

    /// A binary runs with the user's rights, so a folder that others can reach is not used.
    fn check_private(&self) -> io::Result<()> {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&fs::metadata(&self.folder)?) & 0o077 != 0 {
            return Err(io::Error::other("it is open to other users; `chmod 700` it"));
        }
        Ok(())
    }

    pub(crate) fn load(&self, key: u128) -> Option<Vec<u8>> {
        self.check_private().ok()?;
        let (file, mut bytes) = (File::open(self.path(key)).ok()?, Vec::new());
        (&file).take(self.max_bytes).read_to_end(&mut bytes).ok()?;
        let (stated, binary) = bytes.split_first_chunk()?;
        // Eviction goes by this time.
        let _ = file.set_modified(SystemTime::now());
        (*stated == checksum(key, binary)).then(|| binary.into())
    }

    /// `binary` is asked for only once there is a file to write it to, since getting it can be slow.
    pub(crate) fn store(&self, key: u128, binary: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.folder)?;
        self.check_private()?;
        // A draft that a killed process leaves behind has the same ending, so it is evicted like any other file.
        let mut draft = tempfile::Builder::new().suffix(ENDING).tempfile_in(&self.folder)?;
        let binary = binary()?;
        draft.write_all(&[&checksum(key, &binary), &binary[..]].concat())?;
        draft.persist(self.path(key))?;
        let mut kept = 0;
        for (_, bytes, path) in self.files() {
            kept += bytes;
            if kept > self.max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// The time of last use, the size and the path of each file, latest first.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok().filter(|metadata| !metadata.is_dir())?;
            file.file_name().to_str()?.ends_with(ENDING).then_some((
                metadata.modified().ok()?,
                metadata.len(),
                file.path(),
            ))
        };
        let mut files: Vec<_> = self.folder.read_dir().into_iter().flatten().flatten().filter_map(describe).collect();
        files.order_by(|a, b| b.cmp(a));
        files
    }

    /// The number of kernels kept, and their bytes.
    pub fn usage(&self) -> (usize, u64) {
        let files = self.files();
        (files.len(), files.iter().map(|&(_, bytes, _)| bytes).sum())
    }

    /// Deletes the kernels, and nothing else that is in the folder.
    pub fn clear(&self) -> Result<()> {
        self.files().into_iter().try_for_each(|(_, _, path)| match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io(path)(error)),
            _ => Ok(()),
        })
    }
}

fn checksum(key: u128, binary: &[u8]) -> [u8; 16] {
    let mut hash = Xxh3::new();
    hash.update(&key.to_le_bytes());
    hash.update(binary);
    hash.digest128().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_kernels_make_room() {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache { max_bytes: 3500, ..DiskCache::new(Some(root.path())).unwrap() };
        for key in 1..=3 {
            cache.store(key, || Ok(vec![key as u8; 1000])).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(key as u64);
            File::options().write(true).open(cache.path(key)).unwrap().set_modified(long_ago).unwrap();
        }
        assert_eq!(cache.load(1), Some(vec![1; 1000]));
        cache.store(4, || Ok(vec![4; 1000])).unwrap();
        assert_eq!([1, 2, 3, 4].map(|key| cache.load(key).is_some()), [true, false, true, true]);
    }

    #[test]
    fn a_file_under_another_key_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(Some(root.path())).unwrap();
        cache.store(1, || Ok(vec![7; 100])).unwrap();
        fs::copy(cache.path(1), cache.path(2)).unwrap();
        assert_eq!((cache.load(1), cache.load(2)), (Some(vec![7; 100]), None));
    }
}
