//! `docs/opcodes.md`, which says how far each operation can be trusted; and the same for a set of real functions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use gcn_tv_mir::{Dialect, Effects, Encoding, Generation, Module, Opcode, ReadOptions, Role, Target};
use gcn_tv_semantics::lower::{Tier, tiers};

use crate::pseudocode::{checked_operations, sample};
use crate::support::{setting, target};

const TARGETS: [&str; 13] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
    "gfx1201", "gfx1250",
];

const INTRODUCTION: &str = "# Opcodes

How much is known of each operation of LLVM 22. **Nothing here was run on AMD hardware.** [Semantics](semantics.md)
explains the tiers and the references. `ci/references page` writes this page from the code.

An operation stands for all its encodings and addressing forms. `COPY`, `PHI` and LLVM's other generic opcodes are exact,
a VOPD instruction is as its halves are, and an opcode that the [table](table.md) lacks is unknown.
An exact operation falls to a lower tier with a modifier, a buffer format
or a DPP control that is not modelled. Barriers, calls, exports and the like count as exact, since their meaning is to be
observed.

## Families by target

Each cell counts the exact, shaped and unknown operations. A reference that runs compiled code sees only those that
`llc` selects for it.
";

/// The families in the order of the page, with the references that check them.
const FAMILIES: [(&str, &str); 12] = [
    ("Scalar ALU", "pseudocode, host"),
    ("Vector ALU", "pseudocode, host"),
    ("Compares", "pseudocode, host"),
    ("Across lanes", "wave sums"),
    ("Matrix", "plain products"),
    ("Scalar memory", "host"),
    ("LDS and GDS", "host, pseudocode for atomics"),
    ("Flat, global and scratch", "host"),
    ("Buffers", "host for scratch"),
    ("Images and exports", "none"),
    ("Program control", "host"),
    ("Pseudo-instructions", "host, wave sums"),
];

fn family(opcode: Opcode) -> &'static str {
    let name = opcode.operation;
    match opcode.encoding {
        Encoding::Pseudo | Encoding::Generic | Encoding::Unknown => "Pseudo-instructions",
        Encoding::Scalar if opcode.effects.is_empty() || name.ends_with("32") || name.ends_with("64") => "Scalar ALU",
        Encoding::Scalar => "Program control",
        Encoding::Matrix => "Matrix",
        Encoding::Dpp8 => "Across lanes",
        _ if name.contains("LANE") || name.contains("PERMUTE") || name.contains("SWIZZLE") => "Across lanes",
        Encoding::ScalarMemory => "Scalar memory",
        Encoding::DataShare => "LDS and GDS",
        Encoding::Flat | Encoding::Global | Encoding::Scratch => "Flat, global and scratch",
        Encoding::Buffer | Encoding::TypedBuffer => "Buffers",
        Encoding::Image | Encoding::Export => "Images and exports",
        _ if name.starts_with("V_CMP") => "Compares",
        _ => "Vector ALU",
    }
}

fn tier(opcode: Opcode, target: Target) -> Tier {
    // One float for a typed buffer, and else the first element of a tuple.
    let immediate = match (opcode.position(Role::Format), target.generation()) {
        (None, _) => 3,
        (_, generation) if generation < Generation::Gfx10 => 116,
        _ => 22,
    };
    sample(opcode, target, immediate).and_then(|function| tiers(&function)[0]).unwrap_or(Tier::Unknown)
}

/// The family and tier of each operation of a target.
fn operations(target: Target) -> BTreeMap<&'static str, (&'static str, Tier)> {
    let mut operations = BTreeMap::new();
    for opcode in Opcode::all_on(target, Dialect::default())
        .filter(|it| !matches!(it.encoding, Encoding::Generic | Encoding::Dual))
    {
        operations.entry(opcode.operation).or_insert_with(|| (family(opcode), tier(opcode, target)));
    }
    operations
}

fn page() -> String {
    let by_target = TARGETS.map(|name| operations(target(name)));
    let mut page = format!(
        "{INTRODUCTION}\n| family | {} | references |\n{}|\n",
        TARGETS.join(" | "),
        "|---".repeat(TARGETS.len() + 2)
    );
    for (family, references) in FAMILIES {
        let cell = |operations: &BTreeMap<_, _>| {
            let count = |tier| operations.values().filter(|&&it| it == (family, tier)).count().to_string();
            [Tier::Exact, Tier::Shaped, Tier::Unknown].map(count).join("/")
        };
        writeln!(page, "| {family} | {} | {references} |", by_target.each_ref().map(cell).join(" | ")).unwrap();
    }

    let unknown = TARGETS.map(|name| {
        let opcodes = Opcode::all_on(target(name), Dialect::default());
        let unknown = opcodes.filter(|&it| it.encoding != Encoding::Generic && tier(it, target(name)) == Tier::Unknown);
        unknown.count().to_string()
    });
    writeln!(page, "| *Unknown opcodes, each form on its own* | {} | |", unknown.join(" | ")).unwrap();

    let checked = checked_operations();
    let all: BTreeMap<_, _> = by_target.into_iter().flatten().collect();
    for (family, _) in FAMILIES {
        writeln!(page, "\n## {family}").unwrap();
        let groups = [
            ("Exact, and checked against AMD's pseudocode", Tier::Exact, true),
            ("Exact", Tier::Exact, false),
            ("Shaped", Tier::Shaped, false),
            ("Unknown", Tier::Unknown, false),
        ];
        for (title, tier, is_checked) in groups {
            let members =
                all.iter().filter(|&(name, &it)| it == (family, tier) && checked.contains(name) == is_checked);
            let names: Vec<_> = members.map(|(name, _)| format!("`{name}`")).collect();
            if !names.is_empty() {
                let lines: Vec<_> = names.chunks(4).map(|names| names.join(" ")).collect();
                writeln!(page, "\n**{title}:**\n{}", lines.join("\n")).unwrap();
            }
        }
    }
    page
}

#[test]
fn the_opcode_page_is_current() {
    let (path, page) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/opcodes.md"), page());
    if setting("GCN_TV_WRITE_PAGE", false) {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap().lines().eq(page.lines()), "run `ci/references page`");
}

#[test]
#[ignore = "needs a folder of MIR files: `ci/references coverage FOLDER`"]
fn checked_opcodes_cover_real_code() {
    let (checked, mut uses) = (checked_operations(), BTreeMap::<_, (bool, usize)>::new());
    for entry in std::fs::read_dir(setting("GCN_TV_MIR_FOLDER", String::new())).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "mir") {
            continue;
        }
        for function in
            Module::parse(&std::fs::read_to_string(path).unwrap(), &ReadOptions::default()).unwrap().functions
        {
            for (inst, tier) in function.insts().zip(tiers(&function)) {
                let opcode = inst.opcode;
                if opcode.is_vector_alu()
                    || (opcode.encoding == Encoding::Scalar && (opcode.effects - Effects::TERMINATOR).is_empty())
                {
                    let is_checked = tier == Some(Tier::Exact) && checked.contains(opcode.operation);
                    uses.entry(opcode.name).or_insert((is_checked, 0)).1 += 1;
                }
            }
        }
    }
    let share = |weight: fn(usize) -> usize| {
        let sum =
            |only_checked: bool| uses.values().filter(|it| it.0 || !only_checked).map(|it| weight(it.1)).sum::<usize>();
        println!("{} of {}", sum(true), sum(false));
        sum(true) as f64 / sum(false) as f64
    };
    let (instructions, opcodes) = (share(|count| count), share(|_| 1));
    let rest: BTreeSet<_> = uses.iter().filter(|(_, it)| !it.0).map(|(name, _)| name).collect();
    println!("{:.1}% of ALU instructions, {:.1}% of ALU opcodes; not {rest:?}", 100.0 * instructions, 100.0 * opcodes);
    assert!(instructions >= 0.95 && opcodes >= 0.9);
}
