//! Compares every row with LLVM's `MCInstrInfo`: operand order, classes, ties, implicit operands and effects.
//!
//! `LLVM_PREFIXES` lists the installations to compare with, as `PATH` does. The default is that of LLVM 22.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use gcn_tv_mir::description::{descriptions, differences};
use gcn_tv_mir::{Dialect, Encoding, Opcode};

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn default_prefix() -> PathBuf {
    output(Command::new("llvm-config-22").arg("--prefix")).trim().into()
}

/// The release under `prefix`, and what `instr_info.cpp` prints for it.
pub fn instr_info(prefix: &Path) -> (Dialect, String) {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _turn = COMPILING.lock();
    let version = output(Command::new(prefix.join("bin/llvm-config")).arg("--version"));
    let release: u8 = version.split('.').next().unwrap().parse().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/opcode/instr_info.cpp");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("instr-info-{release}"));
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    if modified(&program) < modified(&source) {
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-w", "-I"]).arg(prefix.join("include")).arg(&source);
        compiler.arg("-L").arg(prefix.join("lib")).arg(format!("-lLLVM-{release}")).arg("-o").arg(&program);
        output(compiler.arg(format!("-Wl,-rpath,{}", prefix.join("lib").display())));
    }
    (Dialect(release), output(Command::new(program).arg("gfx90a")))
}

#[test]
fn rows_match_mc_instr_info() {
    let default = || default_prefix().into();
    let prefixes: Vec<PathBuf> = env::split_paths(&env::var_os("LLVM_PREFIXES").unwrap_or_else(default)).collect();
    let mut faults = Vec::new();
    for prefix in prefixes {
        let (dialect, text) = instr_info(&prefix);
        let described = descriptions(&text);
        let mut names = BTreeSet::new();
        for opcode in Opcode::all(dialect) {
            assert!(names.insert(opcode.name), "{opcode} has two rows");
            assert_eq!(Opcode::named(opcode.name, dialect), opcode);
            assert_ne!(opcode.encoding, Encoding::Unknown);
            let found =
                described.get(opcode.name).map_or(vec!["is absent".into()], |it| differences(opcode, it, dialect));
            faults.extend(found.iter().map(|fault| format!("LLVM {}: {opcode} {fault}", dialect.0)));
        }
        println!("LLVM {}: {} rows", dialect.0, names.len());
        assert!(names.len() > 9_000);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
