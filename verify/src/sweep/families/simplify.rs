//! Families in which `si-fold-operands` removes an instruction, or moves its work into another.

use gcn_tv_mir::{Effects, Encoding, Opcode, Role, ValueType};
use gcn_tv_optimizer::arithmetic::integer::Binary;

use super::code::{Code, Draft, Opcodes, is_arithmetic};
use super::operands::moved;
use super::{Family, Member};
use crate::sweep::choices::Choices;

const PASS: &str = "si-fold-operands";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: PASS,
        name: "identities",
        members: "each two-source integer opcode, with each source a register or a corner constant; with and without \
                  clamp; its SCC or carry read or not",
        build: identities,
    },
    Family {
        pass: PASS,
        name: "selects",
        members: "each select, with equal or different arms and modifiers, on a variable or constant condition",
        build: selects,
    },
    Family {
        pass: PASS,
        name: "high-bits",
        members: "each opcode with a 16-bit result and each narrow load, masked to 8, 15 or 16 bits",
        build: high_bits,
    },
    Family {
        pass: PASS,
        name: "output-modifiers",
        members: "each floating-point VOP3 and VOP3P opcode, then a clamp, a doubling or a product with 0.5, 2, 4 or \
                  3; plain or with a negation, without nsz, in IEEE or denormal mode, with a clamp already, \
                  with another reader, or on two different sources",
        build: output_modifiers,
    },
];

fn is_plain(opcode: Opcode) -> bool {
    is_arithmetic(opcode) && matches!(opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64)
}

fn set_constant(code: &mut Code, draft: &mut Draft, role: Role, value: i64) -> Option<()> {
    let class = code.usual_class(draft.opcode.spec(role)?)?;
    draft.set(role, moved(code, class, value)?)
}

fn identities(choices: &mut Choices) -> Option<Member> {
    static INTEGER: Opcodes = Opcodes::with(|opcode| {
        is_plain(opcode) && (Binary::of(opcode.operation).is_some() || opcode.facts.stem == "NOT")
    });
    let (mut code, mut draft) = INTEGER.pick(choices)?;
    for spec in draft.sources() {
        let corners = [0, 1, -1, 31, 32, 64, 0x7fff_ffff, -0x8000_0000, 0xffff_ffff, 0x1234_5678, i64::MIN];
        let fitting = corners.into_iter().filter(|&value| spec.bits == 64 || i32::try_from(value).is_ok());
        if let Some(value) = choices.among(fitting.map(Some).chain([None]))? {
            set_constant(&mut code, &mut draft, spec.role, value)?;
        }
    }
    if draft.opcode.spec(Role::Clamp).is_some() {
        draft.set(Role::Clamp, choices.below(2));
    }
    let has_more = draft.opcode.results > 1 || !draft.opcode.implicit_defs.is_empty();
    draft.dead_flags = has_more && choices.flag();
    let written = code.emit(&mut draft)?;
    written.iter().take(if draft.dead_flags { 1 } else { written.len() }).for_each(|value| code.observe(value));
    code.end()
}

fn selects(choices: &mut Choices) -> Option<Member> {
    static SELECTS: Opcodes = Opcodes::with(|opcode| opcode.facts.stem == "CNDMASK");
    let (mut code, mut draft) = SELECTS.pick(choices)?;
    let shared = code.input(code.usual_class(draft.opcode.spec(Role::Src0)?)?);
    for (source, modifiers) in [(Role::Src0, Role::Src0Modifiers), (Role::Src1, Role::Src1Modifiers)] {
        match choices.below(4) {
            0 => draft.set(source, &shared)?,
            1 => set_constant(&mut code, &mut draft, source, 5)?,
            2 => draft.set(source, &shared).and(draft.set(modifiers, 1))?,
            _ => {}
        }
    }
    if let Some(mask) = choices.of([None, Some(0), Some(-1), Some(1)]) {
        set_constant(&mut code, &mut draft, Role::Src2, mask)?;
    }
    code.emit_observed(&mut draft)?;
    code.end()
}

fn high_bits(choices: &mut Choices) -> Option<Member> {
    static NARROW: Opcodes = Opcodes::with(|opcode| {
        let is_half = opcode
            .spec(Role::Dst)
            .is_some_and(|dst| matches!(dst.ty, ValueType::F16 | ValueType::I16) && dst.bits == 32);
        let loads_part = opcode.effects.contains(Effects::LOADS)
            && matches!(opcode.encoding, Encoding::Global | Encoding::DataShare)
            && ["BYTE", "SHORT", "READ_U8", "READ_I8", "READ_U16", "READ_I16"]
                .iter()
                .any(|it| opcode.operation.contains(it));
        (is_arithmetic(opcode) && is_half) || (loads_part && opcode.results == 1)
    });
    let (mut code, mut draft) = NARROW.pick(choices)?;
    let value = code.emit(&mut draft)?.swap_remove(0);
    let masked =
        code.define("vgpr_32", format_args!("V_AND_B32_e32 {}, {value}, EXEC", choices.of([0xffff, 0x7fff, 0xff])));
    code.observe(masked);
    code.end()
}

fn output_modifiers(choices: &mut Choices) -> Option<Member> {
    static FLOATS: Opcodes = Opcodes::with(|opcode| {
        let is_float = |ty| matches!(ty, ValueType::F16 | ValueType::F32 | ValueType::F64 | ValueType::PackedF16);
        is_arithmetic(opcode)
            && matches!(opcode.encoding, Encoding::E64 | Encoding::Packed)
            && opcode.spec(Role::Dst).is_some_and(|dst| is_float(dst.ty))
    });
    let (mut code, mut producer) = FLOATS.pick(choices)?;
    let result = producer.opcode.spec(Role::Dst)?;
    // The factor 2, and the step to the next power of two.
    let (ty, two, step) = match result.ty {
        ValueType::F32 => ("F32", 0x4000_0000, 1 << 23),
        ValueType::F64 => ("F64", 0x4000_i64 << 48, 1 << 52),
        _ => ("F16", 0x4000, 1 << 10),
    };
    let variation = choices.below(8);
    let [ieee, denormals] = [variation == 1, variation == 2];
    code.header = format!("machineFunctionInfo:\n  mode:\n    ieee: {ieee}\n");
    for kind in ["fp32-input", "fp32-output", "fp64-fp16-input", "fp64-fp16-output"] {
        code.header += &format!("    {kind}-denormals: {denormals}\n");
    }
    if variation == 3 {
        producer.set(Role::Clamp, 1)?;
    }
    let value = code.emit(&mut producer)?.swap_remove(0);

    let (operation, factor) = match result.ty {
        ValueType::PackedF16 => ("PK_MAX", None),
        _ => choices.of([
            ("MAX", None),
            ("ADD", None),
            ("MUL", Some(0)),
            ("MUL", Some(step)),
            ("MUL", Some(-2 * step)),
            ("MUL", Some(step / 2)),
        ]),
    };
    let forms = [format!("V_{operation}_{ty}"), format!("V_{operation}_NUM_{ty}")];
    let names = forms
        .iter()
        .flat_map(|stem| ["", "_e64", "_pseudo_e64", "_t16_e64", "_fake16_e64"].map(|form| format!("{stem}{form}")));
    let mut user = names
        .filter_map(|name| code.draft(&name))
        .find(|it| it.opcode.suits(code.target) && it.opcode.operands[0].bits == result.bits)?;
    user.flags = if variation == 4 { "" } else { "nsz " };
    user.set(Role::Src0, &value);
    let second = if variation == 7 { code.input(code.usual_class(result)?) } else { value.clone() };
    if variation == 6 {
        code.observe(value);
    }
    user.set(Role::Src1, factor.map_or(second, |factor| (two + factor).to_string()));
    user.set(Role::Clamp, u8::from(operation.ends_with("MAX")));
    if variation == 5 {
        user.modify(choices.of([Role::Src0, Role::Src1]))?;
    }
    code.emit_observed(&mut user)?;
    code.end()
}
