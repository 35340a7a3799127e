//! A folder to run commands in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const GCN_TV: &str = env!("CARGO_BIN_EXE_gcn-tv");

/// llc 22 drops the clamp of this addition on gfx803 when it folds the constant.
pub const SATURATE_IR: &str = "\
define i32 @saturate(i32 %a) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %a, i32 5000)
  ret i32 %r
}
declare i32 @llvm.uadd.sat.i32(i32, i32)
";

/// A function that llc 22 folds wrongly on gfx803 if it `clamps`, and rightly otherwise.
pub fn add_mir(name: &str, clamps: bool) -> String {
    format!(
        "---
name: {name}
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = S_MOV_B32 5000
    %2:vgpr_32, %3:sreg_64_xexec = V_ADD_CO_U32_e64 %0, %1, {}, implicit $exec
    S_ENDPGM 0, implicit %2
...
",
        u8::from(clamps)
    )
}

/// A file of the repository.
pub fn checkout(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A temporary folder.
pub struct Sandbox(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Writes a program that runs `prelude` in a shell, and then llc 22.
    pub fn llc_wrapper(&self, name: &str, prelude: &str) -> &Self {
        // A child writes it: a file that this process holds open could be inherited, and then not be executed.
        self.write("wrapper.txt", format!("#!/bin/bash\n{prelude}\nexec llc-22 \"$@\"\n"));
        self.sh(&format!("cp wrapper.txt {name}")).expect(0);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// A shell command, for which `gcn-tv` is the program under test.
    pub fn command(&self, line: &str) -> Command {
        let path = format!("{}:{}", Path::new(GCN_TV).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", line]).current_dir(self.0.path());
        command.env("PATH", path).env("GCN_TV_CACHE", self.path("cache")).env_remove("NO_COLOR");
        command
    }

    pub fn sh(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Outcome { status: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self
    }

    /// Requires `text` on standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// `function pass verdict` for each line of `--json` whose verdict is not `identical`.
    pub fn changed(&self) -> Vec<String> {
        let line =
            |record: &Value| ["function", "pass", "verdict"].map(|key| record[key].as_str().unwrap_or("-")).join(" ");
        self.json().iter().filter(|record| record["verdict"] != "identical").map(line).collect()
    }
}
