//! Encoding: the disassembly of an object is the last MIR, instruction by instruction.
//!
//! The two are compared by operation, registers, constants, fields and jumps. Variants that only the compiler tells
//! apart are the same, and so are two constants that encode alike. Addresses of symbols are left to the linker.

use gcn_tv_mir::{Accepts, Encoding, Opcode, Operand, Role, ValueType};

use crate::Rule;
use crate::code::{At, Code, Kind, Op, whole};
use crate::findings::{Draft, Findings};

/// The instructions that are emitted. Alignment adds `s_nop` or fills with `s_code_end`, and the hazards' rules judge
/// the object's own, so those are left out on both sides.
fn emitted(code: &Code) -> Vec<At> {
    let is_real =
        |op: &Op| op.wait_states > 0 && !matches!(op.row.name, "S_NOP" | "S_CODE_END" | "SI_RETURN_TO_EPILOG");
    (0..code.ops.len()).filter(|&at| is_real(&code[at])).collect()
}

/// `mir` must hold no inline assembly that could not be read.
pub(crate) fn check(code: &Code, mir: &Code, findings: &mut Findings) {
    if let Some(at) = mir.all(Kind::UNKNOWN).next() {
        return findings.unsupported(None, &format!("the last MIR has an unknown instruction ({})", mir.site(at)));
    }
    let (ours, theirs) = (emitted(code), emitted(mir));
    let target = |code: &Code, list: &[At], op: &Op| {
        let block = op.inst.operands.iter().find_map(|it| if let Operand::Block(to) = it { Some(*to) } else { None });
        block.map(|block| list.partition_point(|&at| at < code.blocks[block.index()].start))
    };
    for (index, &expected) in theirs.iter().enumerate() {
        let found = ours.get(index).copied();
        // An operation that a later release has renamed cannot be matched with the disassembly's.
        let operation = mir[expected].row.operation;
        let is_renamed = mir.function.dialect != code.function.dialect
            && !Opcode::of_operation(operation, code.function.dialect).any(|row| row.exists_on(code.chip.target));
        if is_renamed || found.is_some_and(|at| code[at].is(Kind::UNKNOWN)) {
            return findings.unsupported(found, "this instruction cannot be compared with the last MIR");
        }
        let difference = found.map_or(Some("the object ends early"), |at| {
            let jumps = (target(code, &ours, &code[at]), target(mir, &theirs, &mir[expected]));
            difference(code, &code[at], &mir[expected])
                .or((jumps.1.is_some() && jumps.0 != jumps.1).then_some("it jumps elsewhere"))
        });
        if let Some((difference, at)) = difference.zip(found.or(code.ops.len().checked_sub(1))) {
            let message = format!("the object differs from the last MIR: {difference}");
            return findings
                .add(Rule::Encoding, at, || Draft::new(message, format!("encode `{}`", mir.site(expected).text)));
        }
    }
    if let Some(&at) = ours.get(theirs.len()).filter(|&&at| code.run_of(at).is_reachable && mir.has(Kind::END)) {
        findings
            .add(Rule::Encoding, at, || Draft::new("the object has more instructions than the last MIR", "remove it"));
    }
}

/// The operation as the hardware knows it.
fn operation<'a>(op: &'a Op) -> &'a str {
    match op.row.operation {
        "SI_CALL" => "S_SWAPPC_B64",
        "SI_RETURN" => "S_SETPC_B64",
        name if name.starts_with("S_SETPC_B64")
            || name.starts_with("SI_TCRETURN")
            || name.starts_with("SI_CS_CHAIN") =>
        {
            "S_SETPC_B64"
        }
        name if name.starts_with("V_MOV_B32_indirect") => "V_MOV_B32",
        name => name
            .trim_end_matches("_NORTN")
            .trim_end_matches("_TIED")
            .trim_end_matches("_gfx80")
            .trim_end_matches("_OP_SEL")
            .trim_end_matches("_16bank"),
    }
}

fn difference(code: &Code, found: &Op, expected: &Op) -> Option<&'static str> {
    if found.row.encoding == Encoding::Unknown || expected.row.encoding == Encoding::Unknown {
        let unit = Kind::SALU | Kind::VALU | Kind::SMEM | Kind::VECTOR_MEMORY | Kind::LOADS | Kind::STORES;
        return (found.kind & unit != expected.kind & unit).then_some("it is another kind of instruction");
    }
    if operation(found) != operation(expected) && !is_same_half(found, expected) {
        return Some("it is another operation");
    }
    let registers = |op: &Op| {
        let is_shown = |role| role != Role::Old && !(role == Role::VAddr && op.is(Kind::IMAGE));
        let named = op.accesses.iter().filter(|access| !access.is_implicit && is_shown(access.role));
        let mut regs: Vec<_> = named
            .map(|it| {
                (it.writes, if it.reg.is_vector() && !has_halves(found, expected) { whole(it.reg) } else { it.reg })
            })
            .collect();
        // The disassembler takes the size of an image's data from the mask, and llc may keep a larger tuple.
        regs.iter_mut().filter(|it| op.is(Kind::IMAGE) && it.1.is_vector()).for_each(|it| it.1.halves = 2);
        regs
    };
    let is_loose = expected.is(Kind::RETURN | Kind::EXPORT | Kind::INDEXED)
        || expected.is(Kind::IMAGE) && expected.is(Kind::ATOMIC);
    if !is_loose && registers(found) != registers(expected) {
        return Some("it has other registers");
    }
    let first_address = |op: &Op| op.reg(Role::VAddr).map(|reg| reg.first);
    if first_address(found) != first_address(expected) {
        return Some("it has another address");
    }
    let constants = expected.row.operands.iter().zip(&expected.inst.operands).enumerate();
    constants.into_iter().find_map(|(position, (spec, operand))| {
        // The halves of a dual instruction repeat their roles.
        let earlier = expected.row.operands[..position].iter().filter(|other| other.role == spec.role).count();
        let mut same_role =
            found.row.operands.iter().zip(&found.inst.operands).enumerate().filter(|it| it.1.0.role == spec.role);
        let (own_position, (_, own)) = same_role.nth(earlier)?;
        let value = operand.as_imm()?;
        let is_same = match own.as_imm() {
            Some(own) => encode(code, found, own_position, own) == encode(code, expected, position, value),
            None => false,
        };
        (!is_same && is_compared(found, expected, position)).then_some(if spec.takes_register() {
            "it has another constant"
        } else {
            "it has another field"
        })
    })
}

/// Where MIR names half of a register, an instruction without such operands has an opcode for each half.
fn is_same_half(found: &Op, expected: &Op) -> bool {
    let half = expected.accesses.iter().find(|access| access.reg.halves == 1);
    let Some(is_high) = half.filter(|_| expected.row.has_word("t16")).map(|access| access.reg.first % 2 == 1) else {
        return false;
    };
    let plain = |op: &Op| {
        ["_D16", "_HI", "LO", "HI"].iter().fold(operation(op).to_owned(), |name, part| name.replace(part, ""))
    };
    plain(found) == plain(expected) && found.row.operation.contains("HI") == is_high
}

fn has_halves(found: &Op, expected: &Op) -> bool {
    found.row.has_word("t16") && expected.row.has_word("t16")
}

/// Whether the disassembly shows the field as MIR does.
fn is_compared(found: &Op, expected: &Op, position: usize) -> bool {
    match expected.row.operands[position].role {
        // MIR repeats these among the modifiers of the sources, which are what is encoded.
        Role::OpSel | Role::OpSelHi | Role::NegLo | Role::NegHi => false,
        // Only the compiler reads it.
        Role::Swizzle => false,
        Role::Unorm => !expected.row.name.ends_with("gfx12"),
        Role::Imm => !expected.is(Kind::END),
        // From gfx11 on an export has no bit for the valid mask, which is the first of its three flags.
        Role::Other if found.is(Kind::EXPORT) => position != 5,
        Role::Other => found.is(Kind::LDS_DIRECT | Kind::WMMA) || found.row.has_word("inreg"),
        _ => true,
    }
}

/// The bits that an immediate comes to.
fn encode(code: &Code, op: &Op, position: usize, value: i64) -> i64 {
    let spec = &op.row.operands[position];
    match spec.role {
        _ if spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL) => {
            let bits =
                op.row.constant(position, value, code.chip.target).map_or(value, |constant| constant.bits as i64);
            bits & if matches!(spec.ty, ValueType::I16 | ValueType::F16 | ValueType::Bf16) { 0xffff } else { -1 }
        }
        // A register's half stands for these bits.
        Role::Src0Modifiers | Role::Src1Modifiers | Role::Src2Modifiers
            if op.row.has_word("t16") && op.row.encoding != Encoding::Packed =>
        {
            value & 3
        }
        // Older releases give sign extension the bit of negation.
        Role::Src0Modifiers | Role::Src1Modifiers if op.row.encoding == Encoding::Sdwa => value & 3 | value >> 4,
        Role::Imm | Role::Offset if !op.is(Kind::SMEM | Kind::VMEM) => value & 0xffff,
        Role::BitOp => value & 0xff,
        Role::Dmask | Role::RowMask | Role::BankMask => value & 0xf,
        Role::Other if op.is(Kind::EXPORT) && value == -1 => 1,
        Role::Unorm
        | Role::R128
        | Role::A16
        | Role::Tfe
        | Role::Lwe
        | Role::Da
        | Role::D16
        | Role::Gds
        | Role::Clamp
        | Role::BoundCtrl => (value != 0).into(),
        // Beyond these bits MIR keeps facts for the compiler.
        Role::CachePolicy if code.chip.is_gcn() => value & if code.chip.since_gfx942() { 0x13 } else { 3 },
        Role::CachePolicy => {
            value
                & if code.chip.is_gfx1250() {
                    0x83f
                } else if code.chip.is_gfx12() {
                    0x1f
                } else {
                    7
                }
        }
        _ => value & 0xffff_ffff,
    }
}
