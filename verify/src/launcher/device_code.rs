//! Gets the LLVM IR that a clang command compiles for AMD GPUs, without touching what the command writes.
//!
//! The driver lists its jobs under `-###`. Each job for the device is run again, to write IR to a pipe.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gcn_tv_mir::ReadOptions;

use crate::system::process::run_program;

const LIMIT: Duration = Duration::from_secs(3600);

const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm"];

/// Flags whose next word is a file that the job writes.
const OUTPUTS: [&str; 11] = [
    "-o",
    "-dependency-file",
    "-dependency-dot",
    "-diagnostic-log-file",
    "-header-include-file",
    "-module-dependency-dir",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-file",
    "-split-dwarf-output",
    "-stack-usage-file",
];

/// The starts of other flags that make it write files.
const OUTPUT_SWITCHES: [&str; 6] =
    ["-ftime-trace", "-stats-file", "-save-temps", "-coverage-notes-file", "-fthin-link-bitcode", "-fmodule-output"];

/// One compilation for one GPU.
pub struct DeviceJob {
    program: PathBuf,
    arguments: Vec<String>,
}

impl DeviceJob {
    /// The device jobs of a compiler's command. A compiler that is not clang has none.
    pub fn list(compiler: &Path, arguments: &[OsString]) -> Vec<Self> {
        let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
        let arguments = [&arguments[..end], &["-###".into()], &arguments[end..]].concat();
        let listing = run_program(compiler, &arguments, b"", LIMIT).map(|output| output.stderr).unwrap_or_default();
        let job = |line| {
            let mut words = shlex::split(line)?.into_iter();
            Some(Self { program: words.next()?.into(), arguments: words.collect() })
        };
        String::from_utf8_lossy(&listing).lines().filter_map(job).filter(Self::makes_device_code).collect()
    }

    fn makes_device_code(&self) -> bool {
        let has = |flag| self.has(flag);
        has("-cc1")
            && self.values("-triple").any(|triple| triple.starts_with("amdgcn"))
            && ACTIONS.into_iter().any(has)
            && !has("-disable-llvm-passes")
    }

    /// Whether it goes on from IR to assembly or an object file.
    pub fn makes_machine_code(&self) -> bool {
        !self.has("-emit-llvm") && !self.has("-emit-llvm-bc")
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    /// The file that it compiles.
    pub fn source(&self) -> &str {
        self.arguments.last().map_or("", String::as_str)
    }

    /// The processor, or nothing for the default.
    pub fn cpu(&self) -> &str {
        self.values("-target-cpu").last().unwrap_or_default()
    }

    /// The target, as llc's flags would give it.
    pub fn target(&self) -> ReadOptions {
        let features: Vec<_> = self.values("-target-feature").collect();
        ReadOptions { features: (!features.is_empty()).then(|| features.join(",")), ..ReadOptions::for_cpu(self.cpu()) }
    }

    /// The compiler proper.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The llc that was installed with this clang, if there is one.
    pub fn own_llc(&self) -> Option<PathBuf> {
        Some(self.program.with_file_name("llc")).filter(|llc| llc.is_file())
    }

    /// The flags that make llc generate code as this job does.
    pub fn llc_flags(&self) -> Vec<String> {
        let is_opencl =
            self.values("-x").any(|language| language == "cl" || language.starts_with("cl-") || language == "clcpp");
        let level = match self.arguments.iter().rev().find_map(|argument| argument.strip_prefix("-O")) {
            None if is_opencl && !self.has("-cl-opt-disable") => "-O2",
            None | Some("0") => "-O0",
            Some("1" | "g") => "-O1",
            Some("3" | "4" | "fast") => "-O3",
            Some(_) => "-O2",
        };
        let contraction = self.arguments.iter().rev().find_map(|argument| argument.strip_prefix("-ffp-contract="));
        let fuses = (contraction == Some("fast")).then_some("-fp-contract=fast");
        [level].into_iter().chain(fuses).chain(self.values("-mllvm")).map(Into::into).collect()
    }

    /// The optimized IR, as text. The order of each value's uses steers passes, so it is written down too.
    pub fn ir(&self) -> Result<Vec<u8>> {
        self.again(&["-emit-llvm", "-emit-llvm-uselists"])
    }

    /// The compiler's own code.
    pub fn assembly(&self) -> Result<Vec<u8>> {
        self.again(&["-S"])
    }

    /// Runs it with another action, and with a pipe for its only output.
    fn again(&self, action: &[&'static str]) -> Result<Vec<u8>> {
        ensure!(self.source() != "-", "its source was standard input, which cannot be read twice");
        let mut kept: Vec<&str> = Vec::new();
        let mut arguments = self.arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            if OUTPUTS.contains(&argument) {
                arguments.next();
            } else if ACTIONS.contains(&argument) {
                kept.extend(action.iter().chain(&["-w", "-o", "-"]));
            } else if !OUTPUT_SWITCHES.iter().any(|switch| argument.starts_with(switch)) {
                kept.push(argument);
            }
        }
        let output = run_program(&self.program, &kept, b"", LIMIT);
        Ok(output.with_context(|| format!("{} failed", self.program.display()))?.stdout)
    }
}
