//! What happens on Ctrl-C: child processes are killed, files being written are finished, and the process ends.
//!
//! No temporary file exists outside [`uninterrupted`], so none can be left behind. `kill -9` gives this process no
//! time, so a watchdog outlives it by a moment and kills the children.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, mpsc};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Reads lists of process groups, and kills those of the last one when its input ends.
const WATCHDOG: &str = r#"while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups"#;

/// The process groups of the children that run.
struct Children {
    groups: Vec<Pid>,
    watchdog: Option<Child>,
}

static CHILDREN: Mutex<Children> = Mutex::new(Children { groups: Vec::new(), watchdog: None });
static WRITING: RwLock<()> = RwLock::new(());

fn children() -> MutexGuard<'static, Children> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Children {
    /// Without a watchdog, only the guard against `kill -9` is lost.
    fn tell_watchdog(&mut self) {
        if self.watchdog.is_none() {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCHDOG]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            self.watchdog = shell.process_group(0).spawn().ok();
        }
        let list: Vec<_> = self.groups.iter().map(|group| format!("-{}", group.as_raw_nonzero())).collect();
        if let Some(pipe) = self.watchdog.as_mut().and_then(|watchdog| watchdog.stdin.as_mut()) {
            _ = pipe.write_all((list.join(" ") + "\n").as_bytes());
        }
    }
}

/// Whether the process was started with `signal` ignored.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Handles SIGINT and SIGTERM from now on, and SIGHUP unless `nohup` has it ignored.
pub fn install() -> io::Result<()> {
    let handled = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    // The thread comes first: a handler that nobody listens to would swallow the signals.
    let (sender, receiver) = mpsc::channel::<Signals>();
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = receiver.recv().ok().and_then(|mut signals| signals.forever().next()) {
            stop(|| _ = signal_hook::low_level::emulate_default_handler(signal), 128 + signal);
        }
    })?;
    _ = sender.send(Signals::new(handled)?);
    Ok(())
}

/// Ends the process as an interrupt does.
pub fn exit(status: i32) -> ! {
    stop(|| {}, status)
}

fn stop(last_act: impl FnOnce(), status: i32) -> ! {
    // Both locks are held to the end, so nothing new starts.
    let _writing = WRITING.write();
    let children = children();
    for &group in &children.groups {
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
        let mut children = children();
        let child = command.process_group(0).spawn()?;
        children.groups.push(Pid::from_child(&child));
        children.tell_watchdog();
        Ok(Self(child))
    }

    pub fn signal(&self, signal: Signal) {
        _ = kill_process_group(Pid::from_child(&self.0), signal);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let mut children = children();
        children.groups.retain(|&group| group != Pid::from_child(&self.0));
        children.tell_watchdog();
    }
}
