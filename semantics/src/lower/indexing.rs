//! Elements of a register tuple, chosen at run time.
//!
//! An index beyond the tuple reaches some other register. As in LLVM, whose `extractelement` and `insertelement` these
//! instructions stand for, a read then gives any value and a write is of no concern.

use gcn_tv_mir::{Bank, Dialect, Effects, Encoding, Function, Inst, PhysReg, Reg, Role};

use super::bits::Bits;
use super::context::Context;
use super::hardware_registers::{INDEXING_MODE, sets_indexing};
use super::place::Place;
use crate::program::Field;

/// LLVM's numbers for the subregister indices `sub0` to `sub31`, which these opcodes take as plain immediates.
const ELEMENTS: [u64; 32] = [
    3, 11, 21, 31, 41, 51, 61, 71, 81, 91, 101, 111, 121, 131, 141, 151, 161, 171, 180, 189, 198, 207, 216, 225, 234,
    243, 251, 259, 266, 272, 277, 281,
];

pub(super) fn lower<'a>(cx: Context<'a>) -> Option<()> {
    let opcode = cx.inst.opcode;
    let is = |stem| opcode.facts.stem == stem && opcode.source_type().is_none_or(|ty| ty.width == 32);
    let m0 = || cx.read(cx.implied(PhysReg::M0), 32);
    let mode = || cx.read(PhysReg::MODE.into(), 32);
    // M0 has the index, and a bit for each operand that it applies to. On the other operand, it leaves every tuple.
    let index_of = |operand_bit, other_bit| {
        let index = |bit| ((mode() & INDEXING_MODE).is_nonzero() & m0().bit(bit)).select(m0() & 0xff, 0);
        index(operand_bit) | index(other_bit) << 8
    };
    let from_first = |index: Bits<'a>| {
        ELEMENTS.into_iter().zip(0u64..).find(|it| it.0 == cx.field(Role::Imm)).map(|(_, first)| index + first)
    };
    let displaced = || cx.source(Role::Src1, 32) + cx.field(Role::Offset);
    let insert = |index, value| write(cx, cx.result(Role::Dst), cx.register(Role::Src0), index, cx.source(value, 32));
    match opcode.operation {
        _ if is("INDIRECT_SRC") => read(cx, cx.register(Role::Src0), displaced()),
        _ if is("INDIRECT_DST") => insert(displaced(), Role::Src2),
        _ if is("INDIRECT_REG_READ_GPR_IDX") => {
            read(cx, cx.register(Role::Src0), from_first(cx.source(Role::Src1, 32))?)
        }
        _ if is("INDIRECT_REG_WRITE_GPR_IDX") => insert(from_first(cx.source(Role::Src2, 32))?, Role::Src1),
        _ if is("INDIRECT_REG_WRITE_MOVREL") => insert(from_first(m0())?, Role::Src1),
        // Only the two moves below have a meaning in this mode: see `first_displaced`.
        "S_SET_GPR_IDX_ON" if cx.function().dialect >= Dialect(14) => {
            cx.write(
                PhysReg::M0.into(),
                m0() & !0xf0ff | cx.source(Role::Src0, 32) & 0xff | (cx.field(Role::Imm) & 15) << 12,
            );
            cx.write(PhysReg::MODE.into(), mode() | INDEXING_MODE);
        }
        "S_SET_GPR_IDX_IDX" => cx.write(PhysReg::M0.into(), m0() & !0xff | cx.source(Role::Src0, 32) & 0xff),
        "S_SET_GPR_IDX_MODE" => cx.write(PhysReg::M0.into(), m0() & !0xf000 | (cx.field(Role::Imm) & 15) << 12),
        "S_SET_GPR_IDX_OFF" => cx.write(PhysReg::MODE.into(), mode() & !INDEXING_MODE),
        "V_MOV_B32_indirect_read" => {
            let (tuple, first) = listed_tuple(cx, cx.register(Role::Src0))?;
            read(cx, tuple, index_of(12, 15) + first);
        }
        "V_MOV_B32_indirect_write" => {
            let (tuple, first) = listed_tuple(cx, cx.register_at(0)?)?;
            write(cx, tuple, tuple, index_of(15, 12) + first, cx.source(Role::Src0, 32));
        }
        "S_MOVRELS_B32" | "V_MOVRELS_B32" => {
            let (tuple, first) = listed_tuple(cx, cx.register(Role::Src0))?;
            read(cx, tuple, m0() + first);
        }
        "S_MOVRELD_B32" | "V_MOVRELD_B32" => {
            let (tuple, first) = listed_tuple(cx, cx.register_at(0)?)?;
            write(cx, tuple, tuple, m0() + first, cx.source(Role::Src0, 32));
        }
        _ => return None,
    }
    Some(())
}

/// An instruction that may run in index mode, and so on other registers than it names, without being made for that.
pub(super) fn first_displaced(function: &Function) -> Option<&Inst> {
    function.insts().find(|inst| sets_indexing(function, inst) == Some(true))?;
    let is_vector = |reg| match reg {
        Reg::Physical(reg) => reg.is_vector(),
        Reg::Virtual(vreg) => function[vreg].class.is_none_or(|class| class.bank() != Bank::Scalar),
        Reg::None => false,
    };
    let is_displaced = |inst: &Inst| {
        let opcode = inst.opcode;
        let may_be_alu = matches!(opcode.encoding, Encoding::Generic | Encoding::Pseudo | Encoding::Unknown);
        let is_exempt = matches!(
            opcode.operation,
            "V_MOV_B32_indirect_read" | "V_MOV_B32_indirect_write" | "BUNDLE" | "KILL" | "IMPLICIT_DEF"
        );
        (opcode.is_vector_alu() || may_be_alu)
            && !is_exempt
            && !opcode.effects.contains(Effects::ANNOTATION)
            && inst.regs().any(|operand| is_vector(operand.reg))
    };
    let mut entered = vec![false; function.blocks.len()];
    let mut pending: Vec<_> = function.layout.iter().map(|&block| (block, false)).collect();
    while let Some((block, mut is_on)) = pending.pop() {
        for inst in &function[block].insts {
            if is_on && is_displaced(inst) {
                return Some(inst);
            }
            is_on = sets_indexing(function, inst).unwrap_or(is_on);
        }
        for successor in function[block].successors.iter().filter(|_| is_on) {
            if !std::mem::replace(&mut entered[successor.block.index()], true) {
                pending.push((successor.block, true));
            }
        }
    }
    None
}

/// The tuple among the implicit uses that `element` is a part of, and its index there.
fn listed_tuple(cx: Context, element: Place) -> Option<(Place, u64)> {
    let mut tuples = cx.inst.regs().filter(|it| it.is_implicit() && !it.is_def()).map(|operand| cx.place(operand));
    tuples.find_map(|tuple| Some((tuple, (0..tuple.dwords()).find(|&at| tuple.dword(at).contains(element))?.into())))
}

fn read<'a>(cx: Context<'a>, tuple: Place, index: Bits<'a>) {
    let beyond = cx.read(tuple.after(tuple.halves), 32);
    let choose = |other, at: u16| index.equals(u64::from(at)).select(cx.read(tuple.dword(at), 32), other);
    cx.write(cx.result(Role::Dst), (0..tuple.dwords()).fold(beyond, choose));
}

fn write<'a>(cx: Context<'a>, to: Place, from: Place, index: Bits<'a>, value: Bits<'a>) {
    // Beyond the tuple lie other registers. So the output may write by an index only where the input does, or once did.
    let is_pseudo = |inst: &Inst| inst.opcode.facts.stem == "INDIRECT_DST";
    let is_within = index.as_constant().is_some_and(|index| index < to.dwords().into());
    if !is_within && !cx.lowering.input.get().unwrap_or(cx.function()).insts().any(is_pseudo) {
        cx.claim(Field::Text(format!("an index below {}", to.dwords()).into()), index);
    }
    let element = |at: u16| index.equals(u64::from(at)).select(value, cx.read(from.dword(at), 32));
    cx.write_dwords(to, (0..to.dwords()).map(element));
}
