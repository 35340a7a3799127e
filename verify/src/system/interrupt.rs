//! What happens on Ctrl-C: child processes are killed, files being written are finished, and the process ends.
//!
//! No temporary file exists outside [`uninterrupted`], so none can be left behind.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static WRITING: RwLock<()> = RwLock::new(());

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Handles SIGINT, SIGTERM and SIGHUP from now on.
pub fn install() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            stop(|| _ = signal_hook::low_level::emulate_default_handler(signal), 128 + signal);
        }
    });
    Ok(())
}

/// Ends the process as an interrupt does.
pub fn exit(status: i32) -> ! {
    stop(|| {}, status)
}

fn stop(last_act: impl FnOnce(), status: i32) -> ! {
    // Both locks are held to the end. So nothing new starts, and a killed llc is never taken for a crashed one.
    let _writing = WRITING.write();
    let groups = groups();
    for &group in groups.iter() {
        _ = kill_process_group(group, Signal::KILL);
    }
    last_act();
    std::process::exit(status)
}

/// Runs `write` to its end even if an interrupt comes. Calls must not nest.
pub fn uninterrupted<T>(write: impl FnOnce() -> T) -> T {
    let _writing = WRITING.read();
    write()
}

/// A child process, in a group of its own with whatever it starts.
pub(crate) struct Supervised(pub Child);

impl Supervised {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut groups = groups();
        let child = command.process_group(0).spawn()?;
        groups.push(Pid::from_child(&child));
        Ok(Self(child))
    }

    pub fn signal(&self, signal: Signal) {
        _ = kill_process_group(Pid::from_child(&self.0), signal);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        groups().retain(|&group| group != Pid::from_child(&self.0));
    }
}
