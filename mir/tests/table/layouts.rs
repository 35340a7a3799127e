//! Compares every row with LLVM's `MCInstrInfo`: operand order, classes, ties, implicit operands and effects.
//!
//! `LLVM_PREFIXES` lists the installations to compare with, as `PATH` does. The default is that of LLVM 22.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use gcn_tv_mir::{
    Accepts, Bank, Dialect, Effects, Encoding, Opcode, OperandSpec, PhysReg, RegClass, Role, Target, ValueType,
};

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
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/table/instr_info.cpp");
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

/// One line of `instr_info.cpp`.
pub struct Description<'a> {
    results: usize,
    operands: Vec<&'a str>,
    uses: Vec<&'a str>,
    defs: Vec<&'a str>,
    pub flags: Vec<&'a str>,
}

pub fn descriptions(text: &str) -> BTreeMap<&str, Description<'_>> {
    let parse = |line| {
        let parts: Vec<Vec<_>> = str::split(line, '|').map(|part| part.split_whitespace().collect()).collect();
        let [head, operands, uses, defs, flags] = parts.try_into().unwrap();
        (head[0], Description { results: head[1].parse().unwrap(), operands, uses, defs, flags })
    };
    text.lines().map(parse).collect()
}

fn operand_difference(opcode: Opcode, ours: &OperandSpec, is_result: bool, theirs: &str) -> Option<String> {
    let [class, kind, tie] = theirs.split(':').collect::<Vec<_>>().try_into().unwrap();
    if tie.parse().ok() != ours.tied_to {
        return Some(format!("is tied to {tie}"));
    }
    // LLVM gives this tied source a class that its own result does not have.
    if opcode.encoding == Encoding::E64Dpp && ours.tied_to.is_some() && ours.role == Role::Src2 {
        return None;
    }
    if class == "-" {
        return (ours.takes_register() && ours.bits != 0).then(|| "is no register".into());
    }
    if !ours.takes_register() {
        return (ours.accepts != Accepts::FIELD || ours.role != Role::Imm).then(|| format!("is {class}"));
    }
    if ours.ty == ValueType::LaneMask || ours.bits == 0 {
        return None;
    }
    let Some(known) = RegClass::named(&class.to_lowercase()) else { return Some(format!("has unknown class {class}")) };
    let banks = match known.bank() {
        Bank::Scalar => Accepts::SGPR,
        Bank::Vector => Accepts::VGPR,
        Bank::Accumulator => Accepts::AGPR,
        Bank::VectorOrAccumulator => Accepts::VGPR | Accepts::AGPR,
        Bank::VectorOrScalar | Bank::LaneBoolean => Accepts::VGPR | Accepts::SGPR,
    };
    let has_agprs = opcode.exists_on(Target::new("gfx950", "").unwrap());
    let compared = Accepts::SGPR | Accepts::VGPR | if has_agprs { Accepts::AGPR } else { Accepts::empty() };
    let narrow = ours.class.is_some_and(|class| class.name().contains("lo128"));
    let takes_constant = ours.accepts.contains(Accepts::INLINE);
    let differs = known.bits() != u32::from(ours.bits)
        || opcode.dialect == Dialect(22)
            && (banks & compared != ours.accepts & compared || narrow != class.contains("Lo128"))
        || opcode.dialect == Dialect(22) && (kind == "2") == takes_constant && !is_result;
    differs.then(|| format!("is {class} of kind {kind}"))
}

/// Whether we take 1/(2π) for an inline constant, in the format that LLVM 22's `OperandType` gives the operand.
fn has_same_inline_constants(opcode: Opcode, index: usize, theirs: &str) -> bool {
    let format = match theirs.split(':').nth(1).unwrap().parse().unwrap() {
        // A wide accumulator has this type by mistake: see the case `fold-wmma-pair-as-f64-constant`.
        33 if opcode.has_word("WMMA") => ValueType::F32,
        13 | 15 | 16 | 23 | 25..=28 | 32 | 41 | 42 => ValueType::F32,
        14 | 17 | 29 | 33 | 43 => ValueType::F64,
        18 | 20 | 30 | 35 => ValueType::Bf16,
        19 | 21 | 31 | 36 => ValueType::F16,
        _ => return true,
    };
    let target = Target::new("gfx950", "").unwrap();
    let constant = opcode.constant(index, format.inline_floats(target)[8] as i64, target);
    opcode.operands[index].ty == ValueType::LaneMask || constant.is_some_and(|it| it.literal.is_none() && it.bits != 0)
}

fn differences(opcode: Opcode, theirs: &Description) -> Vec<String> {
    let mut found = Vec::new();
    if (opcode.results, opcode.operands.len()) != (theirs.results, theirs.operands.len()) {
        return vec![format!(
            "has {} results of {} operands, not {}",
            theirs.results,
            theirs.operands.len(),
            opcode.operands.len()
        )];
    }
    for (index, (ours, operand)) in opcode.operands.iter().zip(&theirs.operands).enumerate() {
        found.extend(
            operand_difference(opcode, ours, index < opcode.results, operand).map(|it| format!("{:?} {it}", ours.role)),
        );
        let is_compared = opcode.dialect == Dialect(22) && ours.accepts.contains(Accepts::INLINE);
        if is_compared && !has_same_inline_constants(opcode, index, operand) {
            found.push(format!("{:?} has the inline constants of {operand}", ours.role));
        }
    }
    for (verb, ours, names) in
        [("reads", opcode.implicit_uses, &theirs.uses), ("writes", opcode.implicit_defs, &theirs.defs)]
    {
        let registers: BTreeSet<_> = names.iter().filter_map(|name| PhysReg::named(&name.to_lowercase())).collect();
        if registers != ours.iter().copied().collect() {
            found.push(format!("{verb} {names:?}"));
        }
    }
    let exact = [
        (Effects::TERMINATOR, "terminator"),
        (Effects::BRANCH, "branch"),
        (Effects::NO_FALL_THROUGH, "barrier"),
        (Effects::RETURN, "return"),
        (Effects::CALL, "call"),
        (Effects::VARIADIC, "variadic"),
        (Effects::EARLY_CLOBBER, "early"),
    ];
    for (effect, flag) in exact {
        if opcode.effects.contains(effect) != theirs.flags.contains(&flag) {
            found.push(format!("differs in `{flag}`"));
        }
    }
    // These two are bits of `TSFlags`, whose places are known for one release.
    let takes_derivatives = opcode.encoding == Encoding::Image && opcode.effects.contains(Effects::CROSS_LANE);
    for (ours, flag) in [(opcode.effects.contains(Effects::NO_HELPERS), "exact"), (takes_derivatives, "wqm")] {
        // LLVM forgets that this one gather takes derivatives.
        let is_forgotten = flag == "wqm" && opcode.operation == "IMAGE_GATHER4_B_CL_O";
        if opcode.dialect == Dialect(22) && !is_forgotten && ours != theirs.flags.contains(&flag) {
            found.push(format!("differs in `{flag}`"));
        }
    }
    // We may know of effects that LLVM leaves out, but not the reverse.
    for (effect, flag) in [(Effects::LOADS, "loads"), (Effects::STORES, "stores")] {
        if theirs.flags.contains(&flag) && !opcode.effects.intersects(effect | Effects::ORDERED) {
            found.push(flag.into());
        }
    }
    found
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
            let found = described.get(opcode.name).map_or(vec!["is absent".into()], |it| differences(opcode, it));
            faults.extend(found.iter().map(|fault| format!("LLVM {}: {opcode} {fault}", dialect.0)));
        }
        println!("LLVM {}: {} rows", dialect.0, names.len());
        assert!(names.len() > 9_000);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
