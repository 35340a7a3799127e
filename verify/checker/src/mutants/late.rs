//! The mistakes of register allocation and frame lowering.

use fastrand::Rng;
use gcn_tv_mir::{Effects, Function, Inst, InstFlags, Opcode, Operand, PhysReg, Pointee, Reg, Role, Traits};
use gcn_tv_semantics::lower::named_objects;

use super::edits::choose;

fn is_lane_spill(inst: &Inst) -> bool {
    ["SI_SPILL_S32_TO_VGPR", "SI_RESTORE_S32_FROM_VGPR", "V_WRITELANE_B32", "V_READLANE_B32"]
        .contains(&inst.opcode.operation)
}

/// Whether an instruction saves or restores a register.
fn is_spill(inst: &Inst) -> bool {
    inst.opcode.is(Traits::SPILL)
        || is_lane_spill(inst)
        || inst.memory.iter().any(|it| matches!(it.pointee, Pointee::Frame(_)))
}

fn writes_exec(inst: &Inst) -> bool {
    inst.regs().any(|it| it.is_def() && it.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::EXEC)))
}

/// A value gets another register, from its definition up to the next one in its block. That may hold a live value.
pub(super) fn assignment(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let result = |inst: &Inst| inst.regs().next().filter(|it| it.is_def() && !it.is_implicit())?.reg.as_physical();
    let (block, index) = choose(function, rng, |inst| result(inst).is_some() && !writes_exec(inst))?;
    let old = result(&function[block].insts[index])?;
    let others =
        function.insts().filter_map(result).filter(|it| *it != old && (it.file, it.halves) == (old.file, old.halves));
    let (old, new) = (Reg::from(old), Reg::from(rng.choice(others.collect::<Vec<_>>())?));
    let insts = &mut function[block].insts[index..];
    insts[0].regs_mut().next()?.reg = new;
    for inst in &mut insts[1..] {
        inst.regs_mut().filter(|it| !it.is_def() && it.reg == old).for_each(|it| it.reg = new);
        if inst.regs().any(|it| it.is_def() && it.reg == old) {
            break;
        }
    }
    Some(())
}

/// A spill takes another slot, and says so.
pub(super) fn slot(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (block, index) = choose(function, rng, |inst| is_spill(inst) && named_objects(inst).next().is_some())?;
    let old = function.frame_object(named_objects(&function[block].insts[index]).next()?)?.clone();
    let others = function.frame.iter().filter(|it| it.index != old.index && it.size >= old.size);
    let new = rng.choice(others.collect::<Vec<_>>())?.clone();
    let inst = &mut function[block].insts[index];
    inst.memory.iter_mut().for_each(|operand| operand.pointee = Pointee::Frame(new.index));
    match inst.operands.iter_mut().find(|operand| matches!(operand, Operand::Frame(_))) {
        Some(operand) => *operand = Operand::Frame(new.index),
        None => *inst.operand_mut(Role::Offset)? = Operand::Imm(inst.imm(Role::Offset)? + new.offset - old.offset),
    }
    Some(())
}

pub(super) fn lane(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (block, index) = choose(function, rng, is_lane_spill)?;
    let inst = &mut function[block].insts[index];
    *inst.operand_mut(Role::Src1)? = Operand::Imm(inst.imm(Role::Src1)? ^ 1 << rng.u32(..3));
    Some(())
}

/// A spill or a copy moves to the other side of the nearest write of EXEC in its block.
pub(super) fn across_exec_write(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_move =
        |inst: &Inst| (is_spill(inst) || inst.opcode.name == "COPY") && !inst.flags.contains(InstFlags::IN_BUNDLE);
    let (block, index) = choose(function, rng, |inst| is_move(inst) && !writes_exec(inst))?;
    let insts = &mut function[block].insts;
    let writers = (0..insts.len())
        .filter(|&at| writes_exec(&insts[at]) && !insts[at].opcode.effects.contains(Effects::TERMINATOR));
    let writer = writers.min_by_key(|at| at.abs_diff(index))?;
    let moved = insts.remove(index);
    insts.insert(writer, moved);
    Some(())
}

/// A save or a restore goes. A restore leaves its register defined, as far as liveness can tell.
pub(super) fn lost(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_frame_code = |inst: &Inst| inst.flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
    let (block, index) = choose(function, rng, |inst| is_spill(inst) || is_frame_code(inst))?;
    let kill = Opcode::named("KILL", function.dialect);
    let inst = &mut function[block].insts[index];
    let results = inst.regs().filter(|it| it.is_def() && !it.is_implicit());
    let kept = results.flat_map(|&it| [it, gcn_tv_mir::RegOperand { flags: gcn_tv_mir::RegFlags::UNDEF, ..it }]);
    let mut stand_in = Inst::new(kill, kept.map(Operand::Reg).collect());
    stand_in.flags = inst.flags & InstFlags::IN_BUNDLE;
    *inst = stand_in;
    Some(())
}

/// A whole-wave spill or save moves only some lanes.
pub(super) fn whole_wave(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let widens = |inst: &Inst| inst.opcode.is(Traits::SAVES_EXEC) && inst.operands.get(1) == Some(&Operand::Imm(-1));
    let (block, index) = choose(function, rng, |inst| widens(inst) || inst.opcode.name.starts_with("SI_SPILL_WWM_"))?;
    let dialect = function.dialect;
    let inst = &mut function[block].insts[index];
    match widens(inst) {
        true => inst.operands[1] = Operand::Imm(rng.choice([0, 1, -2, -16])?),
        false => inst.opcode = Opcode::named(&inst.opcode.name.replace("_WWM", ""), dialect),
    }
    Some(())
}
