//! Runs a program with a time limit.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

use super::interrupt::Supervised;

/// Where a program's output is cut off. Writing more ends it.
const MAX_OUTPUT_BYTES: usize = 2 << 30;

/// How long a program that hangs gets to say where.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// The longest single wait. One that takes much longer was suspended, and only twice this counts against the limit.
const TICK: Duration = Duration::from_millis(50);

/// The signals that come from a person, a scheduler or the kernel's limits, and never from a program's own fault.
const FROM_OUTSIDE: [i32; 8] = [SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2];

/// How the message of a hang begins.
pub(crate) const NO_RESULT: &str = "no result";

/// What a program wrote.
pub(crate) struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    status: ExitStatus,
}

impl Output {
    /// How the program failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        (!self.status.success()).then(|| failure(self.status, &String::from_utf8_lossy(&self.stderr)))
    }
}

/// A long output as text. The lossy conversion is several times slower, even where it loses nothing.
pub(crate) fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The lines of a long output that begin with `start`. A trace has megabytes of others, which are not split.
pub(crate) fn lines_that_begin<'a>(output: &'a [u8], start: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let starts = memchr::memmem::find_iter(output, start).filter(|&at| at == 0 || output[at - 1] == b'\n');
    starts.filter_map(|at| output[at..].split(|&byte| byte == b'\n').next())
}

/// Why a run of llc gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It could not start, it refused its flags or its input, it was killed, or its output cannot be read.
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

impl Failure {
    /// The function that the program was working on, if it said so.
    pub(crate) fn function(&self) -> Option<&str> {
        match self {
            Self::Refused(_) => None,
            Self::Crashed { function, .. } | Self::Hung { function, .. } => function.as_deref(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(message) | Self::Crashed { message, .. } => out.write_str(message),
            Self::Hung { limit, .. } => write!(out, "{NO_RESULT} after {:.1} s", limit.as_secs_f64()),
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
    run_into(program, arguments, input, limit, Stdio::piped(), ExitStatus::success)
}

/// For a program that reports some errors and goes on: it may also exit with 1.
pub(crate) fn run_despite_errors(
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    input: &[u8],
    limit: Duration,
) -> Result<Output, Failure> {
    run_into(program, arguments, input, limit, Stdio::piped(), |status| matches!(status.code(), Some(0 | 1)))
}

/// For a program that writes much, and no more than its input allows. A pipe would wake this process for each page.
pub(crate) fn run_through_file(
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    input: &[u8],
    limit: Duration,
) -> Result<Output, Failure> {
    let Ok((own, mut file)) = tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file))) else {
        return run_program(program, arguments, input, limit);
    };
    let mut output = run_into(program, arguments, input, limit, own.into(), ExitStatus::success)?;
    let read = file.rewind().and_then(|()| file.read_to_end(&mut output.stdout));
    read.map(|_| output).map_err(|error| Failure::Refused(error.to_string()))
}

fn run_into(
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    input: &[u8],
    limit: Duration,
    stdout: Stdio,
    is_accepted: fn(&ExitStatus) -> bool,
) -> Result<Output, Failure> {
    let mut command = Command::new(program);
    // Naming the frames of a crash takes longer than most runs do.
    command.args(arguments).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped());
    let mut run = || {
        let mut running = Running::new(Supervised::spawn(&mut command)?, input)?;
        let status = running.wait(limit);
        if !matches!(status, Ok(Some(_))) {
            // LLVM's handler of this signal names the function.
            running.process.signal(Signal::TRAP);
            _ = running.wait(LAST_WORDS);
            running.process.signal(Signal::KILL);
            running.process.0.wait()?;
        }
        let [stdout, stderr] = running.outputs.map(|(_, bytes)| bytes);
        io::Result::Ok((status?, stdout, stderr))
    };
    let (status, stdout, stderr) = run().map_err(|error| Failure::Refused(error.to_string()))?;
    let status =
        status.ok_or_else(|| Failure::Hung { limit, function: named_function(&String::from_utf8_lossy(&stderr)) })?;
    let output = Output { stdout, stderr, status };
    output.failure().filter(|_| !is_accepted(&status)).map_or(Ok(output), Err)
}

/// A program with those of its pipes that are still open. One thread serves them all.
struct Running<'a> {
    process: Supervised,
    stdin: Option<File>,
    unwritten: &'a [u8],
    outputs: [(Option<File>, Vec<u8>); 2],
}

impl<'a> Running<'a> {
    fn new(mut process: Supervised, input: &'a [u8]) -> io::Result<Self> {
        let child = &mut process.0;
        let pipes: [Option<OwnedFd>; 3] = [
            child.stdin.take().map(Into::into),
            child.stdout.take().map(Into::into),
            child.stderr.take().map(Into::into),
        ];
        pipes.iter().flatten().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        let [stdin, stdout, stderr] = pipes.map(|pipe| pipe.map(File::from));
        Ok(Self { process, stdin, unwritten: input, outputs: [(stdout, Vec::new()), (stderr, Vec::new())] })
    }

    /// Its status, unless it runs for longer than `limit`. Time in which it or this process is suspended does not count.
    fn wait(&mut self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        let (mut spent, mut pause) = (Duration::ZERO, Duration::from_micros(100));
        loop {
            let start = Instant::now();
            let status = self.process.0.try_wait()?;
            self.exchange();
            if status.is_some() || spent > limit {
                return Ok(status);
            }
            let readable = self.outputs.iter().flat_map(|(pipe, _)| pipe).map(|pipe| PollFd::new(pipe, PollFlags::IN));
            let mut pipes: Vec<_> = readable.collect();
            let mut timeout = TICK;
            if pipes.is_empty() {
                // A program ends just after it closes its pipes, unless it hangs.
                pause = (pause * 2).min(TICK);
                timeout = pause;
            }
            pipes.extend(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
            _ = poll(&mut pipes, timeout.try_into().ok().as_ref());
            if !self.is_suspended() {
                spent += start.elapsed().min(2 * TICK);
            }
        }
    }

    /// Writes and reads as much as goes without waiting.
    fn exchange(&mut self) {
        let must_wait = |error: &io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
        match self.stdin.as_mut().map(|pipe| pipe.write(self.unwritten)) {
            Some(Ok(count)) if count < self.unwritten.len() => self.unwritten = &self.unwritten[count..],
            Some(Err(error)) if must_wait(&error) => {}
            _ => self.stdin = None,
        }
        for (pipe, bytes) in &mut self.outputs {
            let room = (MAX_OUTPUT_BYTES - bytes.len()) as u64;
            let outcome = pipe.as_mut().map(|pipe| pipe.take(room).read_to_end(bytes));
            if !matches!(outcome, Some(Err(error)) if must_wait(&error)) {
                *pipe = None;
            }
        }
    }

    fn is_suspended(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(Pid::from_child(&self.process.0)), options), Ok(Some(_)))
    }
}

fn failure(status: ExitStatus, stderr: &str) -> Failure {
    let telling = ["Bad machine code", "Assertion", "UNREACHABLE", "LLVM ERROR", "error:"];
    // What goes wrong for a processor that llc does not know is no fault of a pass.
    if let Some(line) = stderr.lines().find(|line| line.contains("' is not a recognized processor")) {
        return Failure::Refused(line.into());
    }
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
            if FROM_OUTSIDE.contains(&signal) {
                return Failure::Refused(format!("it was killed from outside, by {name}; is memory short?"));
            }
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
