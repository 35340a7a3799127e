//! Compares rows with what a build of LLVM says in its `MCInstrInfo`.
//!
//! That covers operand order, classes, ties, implicit operands and effects.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Accepts, Bank, Dialect, Effects, Encoding, Opcode, OperandSpec, PhysReg, RegClass, Role, Target, ValueType,
};

/// A C++ program that prints that, if it is linked with the build. Its argument is a processor.
pub const PROGRAM: &str = include_str!("instr_info.cpp");

/// One line of `instr_info.cpp`.
pub struct Description<'a> {
    results: usize,
    operands: Vec<&'a str>,
    uses: Vec<&'a str>,
    defs: Vec<&'a str>,
    /// Words such as `pseudo` and `loads`.
    pub flags: Vec<&'a str>,
}

/// What the program prints, by opcode. Lines of another form are left out.
pub fn descriptions(text: &str) -> BTreeMap<&str, Description<'_>> {
    let parse = |line| {
        let parts: Vec<Vec<_>> = str::split(line, '|').map(|part| part.split_whitespace().collect()).collect();
        let [head, operands, uses, defs, flags] = parts.try_into().ok()?;
        Some((*head.first()?, Description { results: head.get(1)?.parse().ok()?, operands, uses, defs, flags }))
    };
    text.lines().filter_map(parse).collect()
}

fn operand_difference(
    opcode: Opcode,
    is_known: bool,
    ours: &OperandSpec,
    is_result: bool,
    theirs: &str,
) -> Option<String> {
    let [class, kind, tie] = theirs.split(':').collect::<Vec<_>>()[..] else { return Some(format!("is {theirs}")) };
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
    let has_agprs = opcode.exists_on(Target::new("gfx950", "").expect("it is a processor"));
    let compared = Accepts::SGPR | Accepts::VGPR | if has_agprs { Accepts::AGPR } else { Accepts::empty() };
    let narrow = ours.class.is_some_and(|class| class.name().contains("lo128"));
    let takes_constant = ours.accepts.contains(Accepts::INLINE);
    let differs = known.bits() != u32::from(ours.bits)
        || is_known && (banks & compared != ours.accepts & compared || narrow != class.contains("Lo128"))
        || is_known && (kind == "2") == takes_constant && !is_result;
    differs.then(|| format!("is {class} of kind {kind}"))
}

/// Whether we take 1/(2π) for an inline constant, in the format that LLVM 22's `OperandType` gives the operand.
fn has_same_inline_constants(opcode: Opcode, index: usize, theirs: &str) -> bool {
    let format = match theirs.split(':').nth(1).and_then(|kind| kind.parse().ok()).unwrap_or(0) {
        // A wide accumulator has this type by mistake: see the case `fold-wmma-pair-as-f64-constant`.
        33 if opcode.has_word("WMMA") => ValueType::F32,
        13 | 15 | 16 | 23 | 25..=28 | 32 | 41 | 42 => ValueType::F32,
        14 | 17 | 29 | 33 | 43 => ValueType::F64,
        18 | 20 | 30 | 35 => ValueType::Bf16,
        19 | 21 | 31 | 36 => ValueType::F16,
        _ => return true,
    };
    let target = Target::new("gfx950", "").expect("it is a processor");
    let constant = opcode.constant(index, format.inline_floats(target)[8] as i64, target);
    opcode.operands[index].ty == ValueType::LaneMask || constant.is_some_and(|it| it.literal.is_none() && it.bits != 0)
}

/// How a build of `release` describes an opcode otherwise than its row does.
pub fn differences(opcode: Opcode, theirs: &Description, release: Dialect) -> Vec<String> {
    // The numbers of operand types and the bits of `TSFlags` are known for one release.
    let (mut found, is_known) = (Vec::new(), release == Dialect(22));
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
            operand_difference(opcode, is_known, ours, index < opcode.results, operand)
                .map(|it| format!("{:?} {it}", ours.role)),
        );
        let is_compared = is_known && ours.accepts.contains(Accepts::INLINE);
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
    let takes_derivatives = opcode.encoding == Encoding::Image && opcode.effects.contains(Effects::CROSS_LANE);
    for (ours, flag) in [(opcode.effects.contains(Effects::NO_HELPERS), "exact"), (takes_derivatives, "wqm")] {
        // LLVM forgets that this one gather takes derivatives.
        let is_forgotten = flag == "wqm" && opcode.operation == "IMAGE_GATHER4_B_CL_O";
        if is_known && !is_forgotten && ours != theirs.flags.contains(&flag) {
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
