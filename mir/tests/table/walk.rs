//! Walks all opcodes of LLVM 22, and counts for each target those that the table lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use gcn_tv_mir::description::descriptions;
use gcn_tv_mir::{Dialect, Feature, Generation, Opcode, Target};

use crate::layouts::{default_prefix, instr_info};
use crate::target;

const TARGETS: [&str; 13] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
    "gfx1201", "gfx1250",
];

/// The words of a name that the assembler's mnemonic lacks.
const FORMS: [&str; 14] = [
    "ADDR64", "BOTHEN", "IDXEN", "IMM", "NORTN", "OFFEN", "OFFSET", "RTN", "SADDR", "SGPR", "ST", "SVS", "TFE",
    "VBUFFER",
];

/// Whether an opcode can stand in MIR after instruction selection.
fn can_occur(name: &str, is_pseudo: bool) -> bool {
    let is_encoded = ["IMAGE_", "V_DUAL_", "V_MOV_B32_dpp8"].iter().any(|prefix| name.starts_with(prefix));
    (is_pseudo || is_encoded) && !name.starts_with("G_")
}

/// Whether the words of a name that stand for a generation's encoding allow `target`.
fn may_suit(name: &str, target: Target) -> bool {
    let (generation, is_cdna2) = (target.generation(), target.has(Feature::Gfx90aInsts));
    let suits = |word: &str| match word {
        "si" | "ADDR64" => generation < Generation::Gfx8,
        "gfx1250" => target.has(Feature::Gfx1250Insts),
        "SADDR" if name.starts_with("FLAT_") => target.has(Feature::Gfx1250Insts),
        "gfx80" => generation == Generation::Gfx8,
        "gfx90a" => is_cdna2,
        "gfx10" => generation == Generation::Gfx10,
        "gfx11" => generation == Generation::Gfx11,
        "gfx12" | "VBUFFER" => generation == Generation::Gfx12,
        "t16" | "fake16" => generation >= Generation::Gfx11,
        "sdwa" => target.has(Feature::Sdwa),
        "dpp" => target.has(Feature::Dpp),
        _ => true,
    };
    let is_old_image = name.starts_with("IMAGE_") && !name.contains("_gfx");
    name.split('_').all(suits) && (!is_old_image || generation < Generation::Gfx10 && !is_cdna2)
}

fn mnemonic(name: &str) -> String {
    let is_size =
        |word: &str| name.starts_with("IMAGE_") && word.strip_prefix('V').is_some_and(|it| it.parse::<u8>().is_ok());
    let is_form = |word: &str| is_size(word) || FORMS.contains(&word) && !name.starts_with("DS_");
    let words = name.split('_').take_while(|word| !word.starts_with(char::is_lowercase));
    words.filter(|word| !is_form(word)).collect::<Vec<_>>().join("_").to_lowercase()
}

/// The mnemonics that `llvm-mc` knows, but not for this target. Any other may be a pseudo-instruction, and so counts.
fn refused<'m>(prefix: &Path, cpu: &str, mnemonics: &[&'m str]) -> BTreeSet<&'m str> {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mnemonics.s");
    fs::write(&file, mnemonics.join("\n") + "\n").unwrap();
    let mut assembler = Command::new(prefix.join("bin/llvm-mc"));
    let errors = assembler.args(["-triple=amdgcn", &format!("-mcpu={cpu}")]).arg(file).output().unwrap().stderr;
    let errors = String::from_utf8(errors).unwrap();
    let refusals = errors.lines().filter(|line| line.contains("error: instruction not supported on this GPU"));
    let line_of = |error: &str| error.split_once("mnemonics.s:")?.1.split(':').next()?.parse::<usize>().ok();
    refusals.map(|error| mnemonics[line_of(error).unwrap() - 1]).collect()
}

/// `LIST=gfx950` with `--nocapture` prints the opcodes that are lacking there.
#[test]
fn the_manual_says_how_many_opcodes_have_no_row() {
    let (prefix, dialect) = (default_prefix(), Dialect(22));
    let (_, text) = instr_info(&prefix);
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    for (name, description) in descriptions(&text) {
        if can_occur(name, description.flags.contains(&"pseudo")) && Opcode::find(name, dialect).is_none() {
            lacking.entry(mnemonic(name)).or_default().push(name);
        }
    }
    let mnemonics: Vec<_> = lacking.keys().map(String::as_str).collect();
    let [mut with, mut without] = ["| opcodes with a row |", "| without, at most |"].map(String::from);
    for cpu in TARGETS {
        let refused = refused(&prefix, cpu, &mnemonics);
        assert!(!refused.is_empty(), "llvm-mc words its errors otherwise");
        let names: Vec<_> = lacking
            .iter()
            .filter(|it| !refused.contains(it.0.as_str()))
            .flat_map(|it| it.1)
            .filter(|name| may_suit(name, target(cpu)))
            .collect();
        if env::var("LIST").is_ok_and(|listed| listed == cpu) {
            names.iter().for_each(|name| println!("{name}"));
        }
        write!(with, " {} |", Opcode::all(dialect).filter(|opcode| opcode.exists_on(target(cpu))).count()).unwrap();
        write!(without, " {} |", names.len()).unwrap();
    }
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/table.md")).unwrap();
    let is_stated = |row: &String| page.lines().any(|line| line == row);
    assert!(is_stated(&with) && is_stated(&without), "docs/table.md should say\n{with}\n{without}");
}
