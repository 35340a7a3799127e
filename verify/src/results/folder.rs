//! Keeps findings in an output folder, and finds them again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gcn_tv_checker::Finding;

use super::bug_report;
use super::finding::{is_open, text_key};
use crate::system::{digest, interrupt};

/// Where a finding stands in an output folder: under `findings`, or under `unproved` if it is not known to be wrong.
pub(crate) fn place(finding: &Finding) -> PathBuf {
    let case = &finding.case;
    let parts = [&case.mcpu, &case.mattr, &finding.before, finding.wrong.as_deref().unwrap_or_default()];
    // A file of LLVM IR holds all the functions of its module.
    let function = text_key(finding, "function").filter(|_| finding.is_of_ir());
    let parts: Vec<_> = parts.into_iter().chain(function).map(str::as_bytes).collect();
    let pass = case.pass.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let shelf = if is_open(finding) { "unproved" } else { "findings" };
    Path::new(shelf).join(format!("{pass}-{}", &digest(&parts)[..12]))
}

/// Saves a finding in an output folder, with its bug report and its test, unless it is there already.
pub fn save(folder: &Path, finding: Finding) -> Result<PathBuf> {
    let path = folder.join(place(&finding));
    write(&path, finding)?;
    Ok(path)
}

/// Writes a finding as the folder `path`, with its bug report and its test. `false` means that `path` is taken.
pub fn write(path: &Path, mut finding: Finding) -> Result<bool> {
    if !is_open(&finding) && finding.case.pass != crate::owed::LINT {
        let report = bug_report::files(&finding).unwrap_or_default();
        finding.attachments.extend(report);
    }
    Ok(interrupt::uninterrupted(|| finding.write(path))?)
}

/// Every file and folder at or below `folders`, each once, without the hidden drafts of killed processes.
pub fn walk(folders: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut paths = BTreeSet::new();
    let mut seen = BTreeSet::new();
    for entry in folders.iter().flat_map(|folder| walkdir::WalkDir::new(folder).into_iter().filter_entry(is_visible)) {
        let path = entry?.into_path();
        if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
            paths.insert(path);
        }
    }
    Ok(paths)
}
