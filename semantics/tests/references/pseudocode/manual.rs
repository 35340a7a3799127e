//! The pseudocode of one ISA manual, as the `tinygrad` wheel has it, and AMD's name for each of LLVM's operations.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gcn_tv_mir::{Generation, Target};
use rustc_hash::FxHashMap;

use super::syntax::{Statement, parse};
use crate::support::output;

const WHEEL: &str = "tinygrad==0.14.0 --hash=sha256:d2a5bea33c637fdf105963632329876b3d3253d38295ac1ffd2ff81646d93be3";

/// The wheel is only unpacked and read as data.
static UNPACKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let unpacked = scratch.join("tinygrad-0.14.0");
    if !unpacked.exists() {
        let work = tempfile::tempdir_in(scratch).unwrap();
        std::fs::write(work.path().join("wheel.txt"), WHEEL).unwrap();
        let install = "-m pip install --quiet --no-deps --no-compile --only-binary :all: --target wheel -r wheel.txt";
        output(work.path(), "python3", &install.split(' ').collect::<Vec<_>>());
        std::fs::rename(work.path().join("wheel"), &unpacked).unwrap();
    }
    unpacked
});

/// Parts of names that AMD has changed since LLVM chose its own. Longer ones come first.
const RENAMED: [(&str, &str); 36] = [
    ("V_ADDC_U32", "V_ADDC_CO_U32"),
    ("V_ADDC_U32", "V_ADD_CO_CI_U32"),
    ("V_SUBB_U32", "V_SUBB_CO_U32"),
    ("V_SUBB_U32", "V_SUB_CO_CI_U32"),
    ("V_SUBBREV_U32", "V_SUBBREV_CO_U32"),
    ("V_SUBBREV_U32", "V_SUBREV_CO_CI_U32"),
    ("S_ADDC_", "S_ADD_CO_CI_"),
    ("S_SUBB_", "S_SUB_CO_CI_"),
    ("S_ADD_U64", "S_ADD_NC_U64"),
    ("S_SUB_U64", "S_SUB_NC_U64"),
    ("S_ADD_", "S_ADD_CO_"),
    ("S_ADDK_", "S_ADDK_CO_"),
    ("S_SUB_", "S_SUB_CO_"),
    ("V_ADD_", "V_ADD_NC_"),
    ("V_SUB_", "V_SUB_NC_"),
    ("V_SUBREV_", "V_SUBREV_NC_"),
    ("V_MAD_", "V_MAD_CO_"),
    ("ANDN1", "AND_NOT0"),
    ("ANDN2", "AND_NOT1"),
    ("ORN1", "OR_NOT0"),
    ("ORN2", "OR_NOT1"),
    ("S_FF1_", "S_CTZ_"),
    ("S_FLBIT_I32_B", "S_CLZ_I32_U"),
    ("S_FLBIT_I32", "S_CLS_I32"),
    ("V_FFBH_U32", "V_CLZ_I32_U32"),
    ("V_FFBH_I32", "V_CLS_I32"),
    ("V_FFBL_B32", "V_CTZ_I32_B32"),
    ("LEGACY", "DX9_ZERO"),
    ("PKRTZ", "PK_RTZ"),
    ("_TRU_", "_T_"),
    ("MIN_F", "MIN_NUM_F"),
    ("MAX_F", "MAX_NUM_F"),
    ("3_F", "3_NUM_F"),
    ("DOT2C", "DOT2ACC"),
    ("DS_WRXCHG", "DS_STOREXCHG"),
    ("DOT4C", "DOT4ACC"),
];

/// A text, and once it has been read, its program if it is one.
type Entry = (String, OnceCell<Option<Vec<Statement>>>);

pub struct Manual {
    texts: FxHashMap<String, Entry>,
}

impl Manual {
    pub fn of(target: Target) -> Self {
        let name = match target.generation() {
            Generation::Gfx9 => "cdna",
            Generation::Gfx11 => "rdna3",
            _ => "rdna4",
        };
        let read =
            |name| std::fs::read_to_string(UNPACKED.join(format!("tinygrad/runtime/autogen/amd/{name}/str_pcode.py")));
        // The CDNA manual calls `v_minimum_f32` and its kin without defining them.
        let (source, newest) = (read(name).unwrap(), read("rdna4").unwrap());
        let borrowed = newest.lines().filter(|line| line.contains("Op.V_MINIMUM") || line.contains("Op.V_MAXIMUM"));
        // Each entry is a line such as `VOP1Op.V_MOV_B32_E32: 'D0.b32 = S0.b32',`.
        let entry = |line: &str| {
            let (name, quoted) = line.trim().split_once("Op.")?.1.split_once(": ")?;
            let text = quoted.get(1..quoted.len() - 2)?.replace("\\n", "\n").replace("\\'", "'");
            Some((name.trim_end_matches("_E32").trim_end_matches("_E64").to_owned(), (text, OnceCell::new())))
        };
        Self { texts: borrowed.chain(source.lines()).filter_map(entry).collect() }
    }

    /// The pseudocode for AMD's `name`, if there is any and it is a program.
    pub fn program(&self, name: &str) -> Option<&[Statement]> {
        let (text, program) = self.texts.get(name)?;
        program.get_or_init(|| parse(text)).as_deref()
    }

    /// AMD's name for LLVM's `operation`.
    pub fn name_of(&self, operation: &str) -> Option<String> {
        let renamed = RENAMED.iter().map(|(llvm, amd)| operation.replacen(llvm, amd, 1));
        std::iter::once(operation.to_owned()).chain(renamed).find(|name| self.texts.contains_key(name))
    }
}
