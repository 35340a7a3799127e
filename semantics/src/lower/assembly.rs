//! Inline assembly. Its text is not interpreted, only searched for what could reach beyond its operands.

use gcn_tv_mir::{
    AsmGroup, AsmKind, Dialect, Effects, Encoding, InlineAsm, Opcode, Operand, PhysReg, RegOperand, Role,
};

use super::context::Context;
use super::events::{clobber, marker};
use super::opaque::Call;
use super::place::Kind;
use crate::program::{Class, EventKind, Field, Nature};

/// Words that show an instruction to look at other lanes, whatever its opcode.
const LANE_WORDS: [&str; 6] = ["exec", "dpp", "row_", "quad_perm", "wave_", "lane"];

pub(super) fn lower(cx: Context) -> Option<()> {
    let asm = cx.inst.as_inline_asm()?;
    let statements = asm.statements();
    let is_lane_wise = statements.iter().all(|statement| is_lane_wise(statement, cx.function().dialect));
    // A later line may take a mask as data.
    let makes_mask = |statement: &String| {
        let has_carry = |opcode: Opcode| opcode.position(Role::CarryOut).is_some();
        statement.starts_with("v_cmp") || opcode_of(statement, cx.function().dialect).is_some_and(has_carry)
    };
    let is_lane_wise = is_lane_wise && !statements.iter().rev().skip(1).any(makes_mask);
    let operands = |kinds: &'static [AsmKind]| {
        let groups = asm.groups.iter().filter(|group| kinds.contains(&group.kind));
        groups.flat_map(|group| &cx.inst.operands[group.operands.clone()]).filter_map(|operand| operand.as_reg())
    };
    let is_vector = |operand: &RegOperand| cx.place(operand).kind != Kind::Scalar;
    let results = || operands(&[AsmKind::Def, AsmKind::EarlyClobber]);
    let is_scalar = statements.iter().all(|statement| statement.starts_with("s_"))
        && !operands(&[AsmKind::Use]).chain(results()).any(is_vector);
    let keeps_lanes_apart = is_lane_wise && (results().all(is_vector) || is_scalar);
    if !asm.has_effects() && keeps_lanes_apart && results().next().is_some() {
        function_of_operands(cx, &asm, results().any(is_vector));
        return Some(());
    }

    // What the text may read beyond the active lanes of its operands.
    if !is_lane_wise || (asm.has_effects() && !statements.is_empty()) {
        let mut hidden = Call::for_event(cx, cx.always());
        hidden.register(PhysReg::M0.into());
        if !is_lane_wise {
            operands(&[AsmKind::Use]).for_each(|operand| hidden.register(cx.place(operand)));
        }
        marker(hidden, EventKind::Ordered);
    }
    let mut call = Call::for_event(cx, cx.active());
    statement(cx, &asm, &mut call);
    call.listed();
    call.args.push(cx.mode_fields());
    call.claims = constraints(cx, &asm);
    let kind = if asm.has_effects() { EventKind::Synchronizing } else { EventKind::Ordered };
    // One that changes nothing may move or go, so no difference at it is a fault for sure.
    let results =
        call.raise(Class::Assembly, kind, if asm.only_reads() { Nature::Unmodelled } else { Nature::Arbitrary });
    clobber(cx, results);
    cx.write_results(results, |_| true);
    Some(())
}

/// Adds the text and the operands. The class in a flag word is left out, since it is only a claim.
fn statement(cx: Context, asm: &InlineAsm, call: &mut Call) {
    const CLASS: u64 = 0x7fff << 16;
    call.explicit(|_| true);
    let has_class = |group: &&AsmGroup| group.kind != AsmKind::Other && !group.is_matched;
    for group in asm.groups.iter().filter(has_class) {
        let is_field = |operand: &&Operand| operand.as_reg().is_none();
        let position = cx.inst.operands[..group.operands.start - 1].iter().filter(is_field).count();
        match call.fields.get_mut(position) {
            Some(Field::Number(_, word)) => *word &= !CLASS,
            Some(Field::Text(words)) => *words = words.split(':').next().unwrap_or_default().into(),
            _ => {}
        }
    }
}

/// A statement without effects, which LLVM moves and deletes like any other computation.
fn function_of_operands(cx: Context, asm: &InlineAsm, is_vector: bool) {
    let mut call = Call::for_core(cx);
    statement(cx, asm, &mut call);
    call.listed();
    call.args.push(cx.mode_fields());
    call.args.extend(is_vector.then(|| cx.lane()));
    let results = cx.core(&call.name(), &call.args, None, Nature::Arbitrary);
    let shapes: Vec<String> = constraints(cx, asm).iter().map(Field::to_string).collect();
    cx.claim(Field::Text(shapes.join(" ").into()), results.get(0, 32));
    clobber(cx, results);
    cx.write_results(results, |operand| !operand.is_implicit() || is_named_result(cx, asm, operand));
}

fn is_named_result(cx: Context, asm: &InlineAsm, operand: &RegOperand) -> bool {
    let results = asm.groups.iter().filter(|group| matches!(group.kind, AsmKind::Def | AsmKind::EarlyClobber));
    results.flat_map(|group| &cx.inst.operands[group.operands.clone()]).any(|other| other.as_reg() == Some(operand))
}

/// Where each register operand lies: the very register if the constraint names one, and else its bank and size.
/// And which result it is tied to, and the flag words.
fn constraints(cx: Context, asm: &InlineAsm) -> Vec<Field> {
    let is_free = |index| asm.groups.iter().any(|group| group.operands.contains(&index) && !group.names_registers);
    let registers = cx.inst.operands.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_reg()?)));
    let listed = registers.filter(|(_, operand)| operand.reg != PhysReg::EXEC.into() || operand.is_def());
    let tie = |operand: &RegOperand| operand.tied_def.map(|result| Field::Number(Role::Other, result.into()));
    listed
        .flat_map(|(index, operand)| [cx.shape_of(operand, !is_free(index))].into_iter().chain(tie(operand)))
        .chain(asm.groups.iter().map(|group| cx.spelled(&cx.inst.operands[group.operands.start - 1])))
        .chain([Field::Flags(cx.claimed_flags())])
        .collect()
}

fn opcode_of(statement: &str, dialect: Dialect) -> Option<Opcode> {
    let mnemonic = statement.split_whitespace().next().unwrap_or_default();
    let stem = ["_e32", "_e64", "_sdwa"].iter().fold(mnemonic, |name, form| name.trim_end_matches(form));
    let name = stem.to_ascii_uppercase().replace("_NC_", "_");
    ["_e64", "_e32", ""].iter().find_map(|form| Opcode::find(&format!("{name}{form}"), dialect))
}

/// Whether a line is an instruction that we know, and that works on each active lane by itself.
fn is_lane_wise(statement: &str, dialect: Dialect) -> bool {
    let opcode = opcode_of(statement, dialect);
    let reaches_out = Effects::CROSS_LANE | Effects::CALL | Effects::BRANCH;
    !LANE_WORDS.iter().any(|word| statement.contains(word))
        && opcode.is_some_and(|opcode| {
            !opcode.effects.intersects(reaches_out)
                && opcode.encoding != Encoding::Matrix
                && !opcode.implicit_defs.contains(&PhysReg::EXEC)
                && !opcode.implicit_uses.contains(&PhysReg::M0)
        })
}
