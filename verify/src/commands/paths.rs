//! Keeps the output options of every command from overwriting one of its inputs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ArgMatches;

/// The options that name a file to write.
const OUTPUTS: [&str; 2] = ["output", "junit"];

/// The options that name a folder to add to.
const FOLDERS: [&str; 4] = ["out", "emit_smt", "case", "cache"];

/// The files that are read from a folder that is an input.
const READ_FROM_FOLDERS: [&str; 4] = ["ll", "mir", "toml", "json"];

/// Fails if an output of `command` is an input, under whatever name, or another output.
pub(super) fn require_apart(command: &str, matches: &ArgMatches) -> Result<()> {
    let values = |id: &clap::Id| matches.try_get_many::<PathBuf>(id.as_str()).ok().flatten().into_iter().flatten();
    let paths = || matches.ids().flat_map(|id| values(id).map(move |path| (id.as_str(), path)));
    for (option, output) in paths().filter(|(id, path)| OUTPUTS.contains(id) && path.as_os_str() != "-") {
        for (id, other) in paths().filter(|(id, _)| *id != option && !FOLDERS.contains(id)) {
            let rewrites_in_place = (command, option, id) == ("opt", "output", "file");
            ensure!(
                rewrites_in_place || !overwrites(output, other),
                "--{option} would overwrite {}, which this command {}; name another file",
                output.display(),
                if OUTPUTS.contains(&id) { "also writes" } else { "reads" }
            );
        }
    }
    Ok(())
}

fn overwrites(output: &Path, other: &Path) -> bool {
    let other = if other.as_os_str() == "-" { Path::new("/dev/stdin") } else { other };
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let Ok(real) = output.canonicalize() else { return output == other };
    let is_read = real.extension().is_some_and(|extension| READ_FROM_FOLDERS.iter().any(|read| extension == *read));
    let mut holders = real.ancestors().take(if is_read { usize::MAX } else { 1 });
    real.is_file() && holders.any(|path| identity(path) == identity(other))
}
