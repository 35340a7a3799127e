//! Outcomes by the optimized IR, the settings, and the builds of gcn-tv, llc and the compiler.

use super::{DeviceJob, Launcher};
use crate::input::Input;
use crate::llc::Request;
use crate::system::cache::{Entry, own_build, stamp};
use crate::system::digest;

/// The entry of one outcome in the launcher's folder, or else in the user's cache, if there is one.
pub(super) fn entry(launcher: &Launcher, job: &DeviceJob, request: &Request, input: &Input) -> Option<Entry> {
    let llc = (request.llc.version(), request.llc.location().and_then(|path| stamp(&path)));
    let compiler = (stamp(job.program()), job.makes_machine_code());
    let passes = (&request.selection, launcher.is_whole);
    let settings = (own_build(), llc, compiler, &request.target, &request.flags, passes, request.limit);
    Entry::new(launcher.cache, &digest(&[format!("{settings:?}").as_bytes(), input.name.as_bytes(), &input.bytes]))
}
