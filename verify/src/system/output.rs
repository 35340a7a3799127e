//! Writes files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::system::interrupt::uninterrupted;

/// Replaces the file at `path` in one step, keeping its permissions. `-` is standard output.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let written = if path == Path::new("-") { write_to_stdout(contents) } else { replace(path, contents) };
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn write_to_stdout(contents: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(contents).and_then(|()| out.flush())
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe cannot be replaced.
        return fs::write(path, contents);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    uninterrupted(|| {
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(fs::Permissions::from_mode(0o666)).tempfile_in(path.with_file_name(""))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failed| failed.error)
    })
}
