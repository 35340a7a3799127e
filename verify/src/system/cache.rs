//! Keeps values from one run of gcn-tv to the next.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::output;

/// The file of one value.
pub(crate) struct Entry(PathBuf);

/// What tells two builds of a program apart. A local build changes without a new version.
pub(crate) fn stamp(program: &Path) -> Option<(u64, SystemTime)> {
    fs::metadata(program).and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

/// This build of gcn-tv.
pub(crate) fn own_build() -> impl fmt::Debug {
    (env!("CARGO_PKG_VERSION"), std::env::current_exe().ok().and_then(|program| stamp(&program)))
}

impl Entry {
    /// The entry in `folder`, or else in the user's cache, if there is one.
    pub fn new(folder: Option<&Path>, key: &str) -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let usual =
            || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("gcn-tv"));
        let folder = folder.map(PathBuf::from).or_else(|| variable("GCN_TV_CACHE")).or_else(usual)?;
        Some(Self(folder.join(format!("{key}.json"))))
    }

    /// The entries in the user's cache whose keys start with `prefix`.
    pub fn starting_with(prefix: &str) -> Vec<Self> {
        let folder = Self::new(None, prefix).and_then(|entry| fs::read_dir(entry.0.parent()?).ok());
        let files = folder.into_iter().flatten().flatten();
        let own = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        own.map(|file| Self(file.path())).collect()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    pub fn try_write(&self, value: &impl Serialize) -> Result<()> {
        fs::create_dir_all(self.0.with_file_name("")).with_context(|| format!("cannot write {}", self.0.display()))?;
        output::write(&self.0, &serde_json::to_vec(value)?)
    }

    /// For a value whose loss only costs time.
    pub fn write(&self, value: &impl Serialize) {
        _ = self.try_write(value);
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(out)
    }
}
