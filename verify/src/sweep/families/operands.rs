//! Families in which `si-fold-operands` folds something into an operand.

use gcn_tv_mir::{Accepts, Addressing, Bank, Effects, Encoding, OperandSpec, RegClass, Role, ValueType};

use super::code::{Code, Draft, Opcodes, PROCESSORS, is_arithmetic};
use super::{Family, Member};
use crate::sweep::choices::Choices;

const PASS: &str = "si-fold-operands";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: PASS,
        name: "constants",
        members: "each source of each arithmetic opcode, fed each corner constant of its type by a scalar or vector \
                  move, beside VGPRs, an SGPR or a literal, with each modifier",
        build: constants,
    },
    Family {
        pass: PASS,
        name: "registers",
        members: "each source of each arithmetic opcode, fed by a copy of a register of each bank, of a part of a \
                  tuple or through a REG_SEQUENCE, beside VGPRs, an SGPR or a literal",
        build: registers,
    },
    Family {
        pass: PASS,
        name: "wide-constants",
        members: "a 64-bit corner constant, moved whole or built of halves, read whole or by halves by a copy to each \
                  bank or by an instruction",
        build: wide_constants,
    },
    Family {
        pass: PASS,
        name: "frame",
        members: "a frame address in each source of each 32-bit integer addition and bit operation, copied to a VGPR \
                  or not, and as the address of each buffer and scratch load and store",
        build: frame,
    },
    Family {
        pass: PASS,
        name: "lanes-and-m0",
        members: "a read of one lane of a constant or a copied SGPR, with exec changing between or not; and each three \
                  writes of M0 out of two constants and a register",
        build: lanes_and_m0,
    },
];

/// The edges of the inline integers, and literals.
const INTEGERS: [i64; 9] = [0, 1, 64, 65, -1, -16, -17, 0x1234_5678, -0x8000_0000];

/// The values that a move may give a source of this type.
fn corners(spec: &OperandSpec) -> Vec<i64> {
    let special: &[i64] = match spec.ty {
        ValueType::F16 | ValueType::I16 => &[0x3c00, 0xbc00, 0xffff, 0x3c00_0000, 0x1234_3c00, 0x3f80_0000, 0x3118],
        ValueType::Bf16 => &[0x3f80, 0x3c00, 0x3f80_0000, 0xffff],
        ValueType::PackedI16 | ValueType::PackedF16 | ValueType::PackedBf16 => &[
            0x3c00,
            0x3c00_3c00,
            0x3c00_0000,
            0x3f80_0000,
            0x3f80_3f80,
            0xffff,
            0x1_0001,
            0x1_0000,
            -0x1f_0020,
            0x4000_3c00,
        ],
        _ if spec.bits == 64 => &[
            0x3ff0 << 48,
            0x4009_21fb << 32,
            0x3f80_0000,
            0x3f80_0000_3f80_0000,
            0x1_0000_0001,
            0xffff_ffff,
            0x8000_0000,
            0x1234_5678_9abc_def0,
        ],
        _ => &[0x3f80_0000, 0x3e22_f983, 0x3c00, -0x4080_0000],
    };
    [&INTEGERS, special].concat()
}

/// Moves a constant of up to 64 bits into a new register.
pub(super) fn moved(code: &mut Code, class: RegClass, value: i64) -> Option<String> {
    let text = match (class.bank(), class.bits()) {
        (Bank::Scalar, 32) => format!("S_MOV_B32 {}", value as i32),
        (Bank::Scalar, 64) if (-16..=64).contains(&value) => format!("S_MOV_B64 {value}"),
        (Bank::Scalar, 64) => format!("S_MOV_B64_IMM_PSEUDO {value}"),
        (Bank::Vector, 16) => format!("V_MOV_B16_t16_e64 0, {}, 0, EXEC", value as i16),
        (Bank::Vector, 32) => format!("V_MOV_B32_e32 {}, EXEC", value as i32),
        (Bank::Vector, 64) => format!("V_MOV_B64_PSEUDO {value}, EXEC"),
        _ => return None,
    };
    Some(code.define(class.name(), text))
}

/// Chooses an opcode and one of its sources, and makes one other source a VGPR, an SGPR or a literal.
fn pick_source(choices: &mut Choices) -> Option<(Code, Draft, &'static OperandSpec)> {
    static ARITHMETIC: Opcodes = Opcodes::with(|opcode| is_arithmetic(opcode) && opcode.encoding != Encoding::Matrix);
    let (mut code, mut draft) = ARITHMETIC.pick(choices)?;
    let spec = choices.among(draft.sources())?;
    let other = draft.sources().find(|other| other.role != spec.role && other.accepts.contains(Accepts::SGPR));
    match other.map(|other| (other, choices.below(3))) {
        Some((other, 1)) => {
            let class = other.class_in(Bank::Scalar, code.target).filter(|_| other.accepts.contains(Accepts::VGPR))?;
            draft.set(other.role, code.input(class));
        }
        Some((other, 2)) => {
            draft.set(other.role, if other.ty == ValueType::F64 { 0x4049_i64 << 48 } else { 0x4049 })?
        }
        _ => {}
    }
    Some((code, draft, spec))
}

fn constants(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft, spec) = pick_source(choices)?;
    // Nothing folds into a DPP instruction, which one constant shows as well as all.
    let permutes = matches!(draft.opcode.encoding, Encoding::Dpp | Encoding::E64Dpp);
    let value = if permutes { 1 } else { choices.among(corners(spec))? };
    let class =
        choices.among([Bank::Vector, Bank::Scalar].into_iter().filter_map(|bank| spec.class_in(bank, code.target)))?;
    if let Some(role) = spec.role.modifiers().filter(|&role| draft.opcode.spec(role).is_some()) {
        // The values are those of `op_sel` and `op_sel_hi`.
        let selects: &[i64] = if draft.opcode.encoding == Encoding::Packed { &[8, 0, 4, 12] } else { &[0] };
        match selects.get(choices.below(selects.len() + 1)) {
            Some(bits) => draft.set(role, bits)?,
            None => draft.modify(spec.role)?,
        }
    }
    draft.set(spec.role, moved(&mut code, class, value)?);
    // A carry that nothing reads frees the pass to use VCC.
    let written = code.emit(&mut draft)?;
    let shown = if draft.opcode.results > 1 && choices.flag() { 1 } else { written.len() };
    written.into_iter().take(shown).for_each(|value| code.observe(value));
    code.end()
}

fn registers(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft, spec) = pick_source(choices)?;
    let class = code.usual_class(spec).filter(|class| class.bits() <= 64)?;
    let banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator].into_iter().filter(|&bank| match bank {
        Bank::Scalar => true,
        Bank::Accumulator => class.bank() != Bank::Scalar,
        _ => class.bank() != Bank::Scalar,
    });
    let bank = choices.among(banks)?;
    let parts: &[&str] = match class.bits() {
        16 => &[".sub1_lo16", ".sub1_hi16"],
        32 => &["", ".sub1"],
        _ => &["", ".sub1_sub2", ".sub2_sub3"],
    };
    let part = choices.among(parts)?;
    let source = code.input(code.class(bank, if part.is_empty() { class.bits() } else { 128 })?);
    let mut copy = if !part.is_empty() && choices.flag() {
        code.define(code.class(class.bank(), 128)?.name(), format_args!("COPY {source}")) + part
    } else {
        code.define(class.name(), format_args!("COPY {source}{part}"))
    };
    if class.bits() == 32 && part.is_empty() && choices.flag() {
        let (other, pair) = (code.input(class), code.class(class.bank(), 64)?);
        copy = code.define(pair.name(), format_args!("REG_SEQUENCE {other}, %subreg.sub0, {copy}, %subreg.sub1"))
            + ".sub1";
    }
    draft.set(spec.role, copy);
    code.emit_observed(&mut draft)?;
    code.end()
}

fn wide_constants(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(PROCESSORS), choices);
    let value =
        choices.among(corners(code.draft("V_LSHLREV_B64_e64").or(code.draft("S_MOV_B64"))?.sources().last()?))?;
    let bank = choices.of([Bank::Scalar, Bank::Vector]);
    let (half, whole) = (code.class(bank, 32)?, code.class(bank, 64)?);
    let constant = if choices.flag() {
        let [low, high] = [moved(&mut code, half, value)?, moved(&mut code, half, value >> 32)?];
        code.define(whole.name(), format_args!("REG_SEQUENCE {high}, %subreg.sub1, {low}, %subreg.sub0"))
    } else {
        moved(&mut code, whole, value)?
    };
    let (part, bits) = choices.of([("", 64), (".sub0", 32), (".sub1", 32)]);
    match choices.of([Some(Bank::Scalar), Some(Bank::Vector), Some(Bank::Accumulator), None]) {
        Some(to) => {
            let copy = code.define(code.class(to, bits)?.name(), format_args!("COPY {constant}{part}"));
            code.observe(copy);
        }
        None => {
            let users = if bits == 64 { ["S_XOR_B64", "V_CMP_LT_I64_e64"] } else { ["S_XOR_B32", "V_CMP_LT_I32_e64"] };
            let mut user = code.draft(choices.of(users))?;
            user.set(Role::Src0, constant + part);
            code.emit_observed(&mut user)?;
        }
    }
    code.end()
}

fn frame(choices: &mut Choices) -> Option<Member> {
    static USERS: Opcodes = Opcodes::with(|opcode| {
        let arithmetic =
            ["S_ADD_I32", "S_ADD_U32", "S_OR_B32", "S_AND_B32", "S_MUL_I32", "V_ADD_U32", "V_ADD_CO_U32", "V_OR_B32"];
        let accesses = ["BUFFER_LOAD_DWORD", "BUFFER_STORE_DWORD", "SCRATCH_LOAD_DWORD", "SCRATCH_STORE_DWORD"];
        (arithmetic.contains(&opcode.operation)
            && matches!(opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64))
            || (accesses.contains(&opcode.operation)
                && (opcode.encoding == Encoding::Scratch || opcode.addressing == Addressing::VectorOffset))
    });
    let (mut code, mut draft) = USERS.pick(choices)?;
    code.header = "stack:\n  - { id: 0, size: 64, alignment: 16 }\nmachineFunctionInfo:\n  scratchRSrcReg: \
                   '$sgpr96_sgpr97_sgpr98_sgpr99'\n  stackPtrOffsetReg: '$sgpr32'\n"
        .into();
    let roles = [Role::Src0, Role::Src1, Role::VAddr, Role::SAddr];
    let spec = choices.among(roles.into_iter().filter_map(|role| draft.opcode.spec(role)))?;
    let address = match code.usual_class(spec)?.bank() {
        Bank::Scalar => code.define("sgpr_32", "S_MOV_B32 %stack.0"),
        _ => code.define("vgpr_32", "V_MOV_B32_e32 %stack.0, EXEC"),
    };
    draft.set(spec.role, address);
    if draft.opcode.effects.intersects(Effects::LOADS | Effects::STORES) {
        let access = if draft.opcode.effects.contains(Effects::STORES) { "store" } else { "load" };
        draft.memory = Some(format!("{access} (s32), addrspace 5"));
        draft.set(Role::Resource, "$sgpr96_sgpr97_sgpr98_sgpr99");
        draft.set(Role::SOffset, if draft.opcode.encoding == Encoding::Buffer && choices.flag() { 4 } else { 0 });
        draft.set(Role::Offset, choices.of([0, 8]));
        code.emit_observed(&mut draft)?;
        return code.end();
    }
    if let Some(constant) = choices.of([None, Some(16), Some(4096)]) {
        draft.set(if spec.role == Role::Src0 { Role::Src1 } else { Role::Src0 }, constant);
    }
    draft.dead_flags = choices.flag();
    let mut written = code.emit(&mut draft)?;
    if draft.opcode.encoding == Encoding::Scalar && choices.flag() {
        written[0] = code.define("vgpr_32", format_args!("COPY {}", written[0]));
    }
    written.into_iter().for_each(|value| code.observe(value));
    code.end()
}

fn lanes_and_m0(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(["gfx900", "gfx1030"]), choices);
    let scalar = code.input(RegClass::known("sreg_64"));
    if choices.flag() {
        for _ in 0..3 {
            code.line(format_args!(
                "$m0 = {}",
                choices.of(["S_MOV_B32 -1", "S_MOV_B32 7", &format!("COPY {scalar}.sub1")])
            ));
            let read = code.define("sreg_32", "S_NOT_B32 $m0, NO_SCC");
            code.observe(read);
        }
        return code.end();
    }
    let saved = choices.flag().then(|| code.narrow_exec());
    let value = match choices.below(4) {
        0 => code.define("vgpr_32", "V_MOV_B32_e32 1234, EXEC"),
        1 => code.define("vgpr_32", format_args!("COPY {scalar}.sub1")),
        2 => {
            code.define(code.class(Bank::Vector, 64)?.name(), format_args!("COPY {scalar}"))
                + choices.of([".sub0", ".sub1"])
        }
        _ => moved(&mut code, RegClass::known("vreg_64"), 0x5_0000_0007)? + choices.of([".sub0", ".sub1"]),
    };
    saved.filter(|_| choices.flag()).inspect(|saved| code.restore_exec(saved));
    let read = if choices.flag() {
        format!("V_READLANE_B32 {value}, 3")
    } else {
        format!("V_READFIRSTLANE_B32 {value}, EXEC")
    };
    let read = code.define("sreg_32_xm0", read);
    code.observe(read);
    code.end()
}
