//! Outcomes by the optimized IR, the settings, and the builds of gcn-tv, llc and the compiler.

use std::fs;
use std::path::{Path, PathBuf};

use super::{DeviceJob, Launcher, Outcome};
use crate::input::Input;
use crate::llc::Request;
use crate::system::{digest, output};

/// The file of one outcome.
pub(super) struct Entry(PathBuf);

impl Entry {
    /// The entry in the launcher's folder, or else in the user's cache, if there is one.
    pub fn new(launcher: &Launcher, job: &DeviceJob, request: &Request, input: &Input) -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let usual =
            || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("gcn-tv"));
        // A local build changes without a new version.
        let stamp = |program: &Path| fs::metadata(program).and_then(|file| Ok((file.len(), file.modified()?))).ok();
        let own = (env!("CARGO_PKG_VERSION"), stamp(&std::env::current_exe().ok()?));
        let llc = (request.llc.version(), request.llc.location().and_then(|path| stamp(&path)));
        let compiler = (stamp(job.program()), job.makes_machine_code());
        let passes = (&request.selection, launcher.is_whole);
        let settings = (own, llc, compiler, &request.target, &request.flags, passes, request.limit);
        let key = digest(&[format!("{settings:?}").as_bytes(), input.name.as_bytes(), &input.bytes]);
        Some(Self(launcher.cache.map(PathBuf::from).or_else(usual)?.join(key + ".json")))
    }

    pub fn read(&self) -> Option<Outcome> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    /// A cache that cannot be written only costs time.
    pub fn write(&self, outcome: &Outcome) {
        _ = fs::create_dir_all(self.0.with_file_name(""));
        _ = serde_json::to_vec(outcome).map(|bytes| output::write(&self.0, &bytes));
    }
}
