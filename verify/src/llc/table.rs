//! Compares the opcode table with an llc's own build of LLVM, and keeps the rows that differ out of use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use gcn_tv_mir::description::{PROGRAM, descriptions, differences};
use gcn_tv_mir::{Dialect, Opcode};
use serde::{Deserialize, Serialize};

use super::Llc;
use crate::system::cache::{Entry, stamp};
use crate::system::digest;
use crate::system::messages::warn;
use crate::system::process::run_program;

/// Linking against a static build of LLVM may take minutes.
const LIMIT: Duration = Duration::from_secs(1800);

/// How the keys of comparisons start in the cache.
const KEY: &str = "table-";

/// What a comparison found.
#[derive(Serialize, Deserialize)]
pub(crate) struct Comparison {
    /// The build of llc that it was made for.
    build: Option<(u64, SystemTime)>,
    /// Where that llc is, and its release.
    #[serde(default)]
    llc: Option<(PathBuf, u8)>,
    pub rows: usize,
    /// By opcode, how the build describes it otherwise.
    pub differences: BTreeMap<String, Vec<String>>,
    /// The rows for which the build has no opcode. They do no harm.
    pub absent: Vec<String>,
}

fn text_of(program: &Path, flags: &[&str]) -> Result<String> {
    let output = run_program(program, flags, b"", LIMIT).with_context(|| format!("{} failed", program.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

impl Llc {
    fn table_entry(&self) -> Option<Entry> {
        let path = self.location()?.canonicalize().ok()?;
        Entry::new(None, &format!("{KEY}{}", digest(&[path.as_os_str().as_encoded_bytes()])))
    }

    /// Compiles a program against the libraries that `llvm_config` names, and compares what it prints with the table.
    pub(crate) fn compare_table(&self, llvm_config: &Path) -> Result<Comparison> {
        let config = |flags: &[&str]| text_of(llvm_config, flags);
        let version = config(&["--version"])?;
        ensure!(
            version.trim() == self.version,
            "{} is of LLVM {}, and llc of {}",
            llvm_config.display(),
            version.trim(),
            self.version
        );
        let folder = tempfile::tempdir()?;
        let (source, program) = (folder.path().join("instr_info.cpp"), folder.path().join("instr_info"));
        std::fs::write(&source, PROGRAM)?;
        let (before, after) =
            (config(&["--cxxflags"])?, config(&["--ldflags", "--libs", "--system-libs", "amdgpudesc", "amdgpuinfo"])?);
        let (files, search) = (
            [source.to_string_lossy(), program.to_string_lossy()],
            format!("-Wl,-rpath,{}", config(&["--libdir"])?.trim()),
        );
        let own = ["-w", &files[0], "-o", &files[1], &search];
        let flags: Vec<_> = before.split_whitespace().chain(own).chain(after.split_whitespace()).collect();
        let compiler = std::env::var_os("CXX").filter(|it| !it.is_empty()).unwrap_or("c++".into());
        text_of(Path::new(&compiler), &flags)
            .context("the comparison needs a C++ compiler, and LLVM's headers and libraries")?;

        let text = text_of(&program, &["gfx90a"])?;
        let described = descriptions(&text);
        ensure!(described.contains_key("S_ENDPGM"), "the build describes no opcodes of AMDGPU");
        let build = self.location().and_then(|path| stamp(&path));
        let llc = self.location().and_then(|path| Some((path.canonicalize().ok()?, self.dialect.0)));
        let mut comparison = Comparison { build, llc, rows: 0, differences: BTreeMap::new(), absent: Vec::new() };
        for opcode in Opcode::all(self.dialect) {
            comparison.rows += 1;
            match described.get(opcode.name).map(|theirs| differences(opcode, theirs, self.dialect)) {
                None => comparison.absent.push(opcode.name.into()),
                Some(found) if found.is_empty() => {}
                Some(found) => _ = comparison.differences.insert(opcode.name.into(), found),
            }
        }
        self.table_entry()
            .context("there is no folder to keep the comparison in; set GCN_TV_CACHE")?
            .try_write(&comparison)?;
        Ok(comparison)
    }

    /// Withdraws the rows that its last comparison found to differ.
    pub(super) fn withdraw_rows(&self) {
        let Some(comparison) = self.table_entry().and_then(|entry| entry.read::<Comparison>()) else { return };
        if comparison.build != self.location().and_then(|path| stamp(&path)) {
            let name = self.program.display();
            warn(&format!("{name} was rebuilt; if its opcodes have changed, run `gcn-tv table --llc {name}` again"));
        }
        Opcode::withdraw(comparison.differences.into_keys());
    }
}

/// For MIR that may be from any llc of `dialect`: withdraws the rows that differ in one which is still there.
pub(crate) fn withdraw_rows_of_any_build(dialect: Dialect) {
    for entry in Entry::starting_with(KEY) {
        let Some(Comparison { llc: Some((llc, release)), differences, .. }) = entry.read() else { continue };
        if release == dialect.0 && llc.exists() && !differences.is_empty() {
            let (count, llc) = (differences.len(), llc.display());
            warn(&format!("opcodes that differ in {llc} are read as unknown ({count} of them); {entry} lists them"));
            Opcode::withdraw(differences.into_keys());
        }
    }
}
