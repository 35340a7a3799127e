//! Runs a program with a time limit.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::system::interrupt::Supervised;

/// Where a program's output is cut off. Writing more ends it.
const MAX_OUTPUT_BYTES: u64 = 2 << 30;

/// How long a program that hangs gets to say where.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// What a program wrote.
pub(crate) struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Why a run of llc gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It could not start, it refused its flags or its input, or its output cannot be read.
    Refused(String),
    /// It died.
    Crashed {
        /// The signal, and what it said first.
        message: String,
        /// The function that it was working on, if it said so.
        function: Option<String>,
    },
    /// It ran past its limit.
    Hung {
        /// The limit.
        limit: Duration,
        /// The function that it was working on, if it said so.
        function: Option<String>,
    },
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(message) | Self::Crashed { message, .. } => out.write_str(message),
            Self::Hung { limit, .. } => write!(out, "no result after {:.1} s", limit.as_secs_f64()),
        }
    }
}

impl std::error::Error for Failure {}

pub(crate) fn run_program(
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    input: &[u8],
    limit: Duration,
) -> Result<Output, Failure> {
    let mut command = Command::new(program);
    // Naming the frames of a crash takes longer than most runs do.
    command.args(arguments).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let refused = |error: std::io::Error| Failure::Refused(error.to_string());
    let mut process = Supervised::spawn(&mut command).map_err(refused)?;
    let (stdin, stdout, stderr) = (process.0.stdin.take(), process.0.stdout.take(), process.0.stderr.take());
    let (output, hung) = thread::scope(|scope| {
        // The channel closes when both readers have reached the end.
        let (reading_out, closed) = mpsc::channel::<()>();
        let reading_err = reading_out.clone();
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        let stdout = scope.spawn(move || read_all(stdout, reading_out));
        let stderr = scope.spawn(move || read_all(stderr, reading_err));
        let hung = closed.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
        if hung {
            // LLVM's handler of this signal names the function.
            process.signal(Signal::TRAP);
            _ = closed.recv_timeout(LAST_WORDS);
            process.signal(Signal::KILL);
        }
        (Output { stdout: stdout.join().unwrap_or_default(), stderr: stderr.join().unwrap_or_default() }, hung)
    });
    match process.0.wait().map_err(refused)? {
        _ if hung => Err(Failure::Hung { limit, function: named_function(&String::from_utf8_lossy(&output.stderr)) }),
        status if status.success() => Ok(output),
        status => Err(failure(status, &String::from_utf8_lossy(&output.stderr))),
    }
}

fn read_all(pipe: Option<impl Read>, _until_done: mpsc::Sender<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
    }
    bytes
}

fn failure(status: ExitStatus, stderr: &str) -> Failure {
    let telling = ["Bad machine code", "Assertion", "UNREACHABLE", "LLVM ERROR", "error:"];
    let cause = stderr.lines().find(|line| telling.iter().any(|word| line.contains(word)));
    let cause = cause.map(|line| line.trim_matches(['*', ' ']));
    // A wrapper script reports its child's signal as a status above 128.
    match status.signal().or(status.code().and_then(|code| (code > 128).then(|| code - 128))) {
        None => {
            let cause = cause.or_else(|| stderr.lines().find(|line| !line.trim().is_empty()));
            Failure::Refused(cause.map_or_else(|| format!("it failed silently, with {status}"), Into::into))
        }
        Some(signal) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            Failure::Crashed {
                message: format!("died of {name}{}", cause.map(|cause| format!(": {cause}")).unwrap_or_default()),
                function: named_function(stderr),
            }
        }
    }
}

fn named_function(stderr: &str) -> Option<String> {
    let name = stderr.rsplit_once(" on function '@")?.1.lines().next()?;
    Some(name.trim_matches(['\'', '"']).into())
}
