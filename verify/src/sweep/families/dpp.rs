//! The families of `gcn-dpp-combine`.

use gcn_tv_mir::{Accepts, Bank, Encoding, Role};

use super::code::{Code, Draft, Opcodes, PROCESSORS, is_arithmetic};
use super::operands::moved;
use super::{Family, Member};
use crate::sweep::choices::Choices;

const PASS: &str = "gcn-dpp-combine";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: PASS,
        name: "users",
        members: "a row shift into each 32-bit source of each vector opcode, beside VGPRs, an SGPR, a constant or a \
                  modifier; with full or partial masks, with and without bound_ctrl, and each old value that is \
                  undefined, a register or some operation's identity",
        build: users,
    },
    Family {
        pass: PASS,
        name: "controls",
        members: "each DPP control into an addition, with each of those masks and old values",
        build: controls,
    },
    Family {
        pass: PASS,
        name: "surroundings",
        members: "a move and its user with a change of exec or a block's end between, or with a second user",
        build: surroundings,
    },
    Family {
        pass: PASS,
        name: "pairs",
        members: "a 64-bit move, or 32-bit moves in one or both halves of a REG_SEQUENCE, read whole or by halves",
        build: pairs,
    },
];

const ROW_SHIFT_RIGHT_1: i64 = 0x111;
const ROW_BROADCAST_1: i64 = 0x151;
/// Zero first, then the identities of AND, of products and of signed minimum and maximum.
const OLD_VALUES: [i64; 5] = [0, -1, 1, 0x7fff_ffff, -0x8000_0000];

/// Adds a move, with the first `constants` of [`OLD_VALUES`] among the choices for its old value.
fn pick_move(code: &mut Code, choices: &mut Choices, name: &str, control: i64, constants: usize) -> Option<String> {
    let mut draft = code.draft(name).filter(|draft| draft.opcode.allows_dpp_control(control, code.target))?;
    let class = code.usual_class(draft.opcode.spec(Role::Old)?)?;
    let old = match choices.below(constants + 2) {
        0 => code.define(class.name(), "IMPLICIT_DEF"),
        1 => code.input(class),
        constant => moved(code, class, OLD_VALUES[constant - 2])?,
    };
    let (rows, banks, bound) = choices.of([(15, 15, 1), (15, 15, 0), (5, 15, 1), (15, 3, 0)]);
    draft.set(Role::Old, old);
    for (role, value) in
        [(Role::DppCtrl, control), (Role::RowMask, rows), (Role::BankMask, banks), (Role::BoundCtrl, bound)]
    {
        draft.set(role, value);
    }
    code.emit(&mut draft)?.pop()
}

fn users(choices: &mut Choices) -> Option<Member> {
    static USERS: Opcodes = Opcodes::with(|opcode| {
        is_arithmetic(opcode) && matches!(opcode.encoding, Encoding::E32 | Encoding::E64 | Encoding::Packed)
    });
    let (mut code, mut draft) = USERS.pick(choices)?;
    let spec = choices.among(draft.sources().filter(|spec| spec.bits == 32 && spec.accepts.contains(Accepts::VGPR)))?;
    let other = draft.sources().find(|other| other.role != spec.role);
    let variation = choices.below(5);
    match variation {
        0 => {}
        1 => draft.set(other?.role, code.input(other?.class_in(Bank::Scalar, code.target)?))?,
        2 => draft.set(other?.role, 2)?,
        3 => draft.modify(spec.role)?,
        _ => draft.set(Role::Clamp, 1)?,
    }
    let is_integer =
        ["_B", "_I", "_U"].iter().any(|ty| draft.opcode.operation.contains(ty)) && !draft.opcode.has_word("CMP");
    let constants = if is_integer && matches!(variation, 0 | 4) { OLD_VALUES.len() } else { 1 };
    draft.set(spec.role, pick_move(&mut code, choices, "V_MOV_B32_dpp", ROW_SHIFT_RIGHT_1, constants)?);
    let written = code.emit(&mut draft)?;
    let shown = if written.len() > 1 && choices.flag() { 1 } else { written.len() };
    written.into_iter().take(shown).for_each(|value| code.observe(value));
    code.end()
}

/// Adds a user of `value`, and shows its result.
fn user(code: &mut Code, name: &str, value: &str) -> Option<()> {
    let mut draft: Draft = code.draft(name)?;
    draft.set(Role::Src0, value);
    code.emit_observed(&mut draft)
}

fn controls(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(["gfx900", "gfx942", "gfx1100"]), choices);
    let control = choices.below(0x170) as i64;
    let value = pick_move(&mut code, choices, "V_MOV_B32_dpp", control, 1)?;
    user(&mut code, "V_ADD_U32_e32", &value)?;
    code.end()
}

fn surroundings(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(PROCESSORS), choices);
    let value = pick_move(&mut code, choices, "V_MOV_B32_dpp", ROW_SHIFT_RIGHT_1, 2)?;
    match choices.below(6) {
        0 => _ = code.narrow_exec(),
        1 => {
            let saved = code.narrow_exec();
            code.restore_exec(&saved);
        }
        2 => code.line("bb.1:"),
        3 => code.observe(&value),
        4 => user(&mut code, "V_AND_B32_e32", &value)?,
        _ => user(&mut code, "V_MUL_LO_U32_e64", &value)?,
    }
    user(&mut code, "V_XOR_B32_e32", &value)?;
    code.end()
}

fn pairs(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(PROCESSORS), choices);
    let control = choices.of([ROW_SHIFT_RIGHT_1, ROW_BROADCAST_1]);
    let name = choices.of(["V_MOV_B64_DPP_PSEUDO", "V_MOV_B64_dpp", "V_MOV_B32_dpp"]);
    let mut pair = pick_move(&mut code, choices, name, control, 2)?;
    if name == "V_MOV_B32_dpp" {
        let high = if choices.flag() { pair.clone() } else { code.vector() };
        let class = code.class(Bank::Vector, 64)?;
        pair = code.define(class.name(), format_args!("REG_SEQUENCE {pair}, %subreg.sub0, {high}, %subreg.sub1"));
    }
    for part in choices.of([&[".sub0"][..], &[".sub1"], &[".sub0", ".sub1"], &[""], &[".sub0", ""]]) {
        user(&mut code, if part.is_empty() { "V_CEIL_F64_e32" } else { "V_AND_B32_e32" }, &format!("{pair}{part}"))?;
    }
    code.end()
}
