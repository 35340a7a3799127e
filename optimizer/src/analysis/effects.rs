//! What one instruction reads, writes and depends on. Effects come from the opcode as well as from the listed operands.

use gcn_tv_mir::{
    Bank, Effects, Encoding, Function, Inst, InstFlags, MemFlags, Operand, PhysReg, Reg, RegOperand, Role, Target,
    Traits, ValueType,
};

fn of_wave(reg: PhysReg, target: Target) -> PhysReg {
    match reg {
        PhysReg::EXEC => target.exec(),
        PhysReg::VCC => target.vcc(),
        _ => reg,
    }
}

/// The physical registers that it reads. One may occur twice.
pub(crate) fn physical_reads(inst: &Inst, target: Target) -> impl Iterator<Item = PhysReg> + '_ {
    let listed = inst.regs().filter(|reg| !reg.is_def() && !reg.is_undef()).filter_map(|reg| reg.reg.as_physical());
    listed.chain(inst.opcode.implicit_uses.iter().map(move |&reg| of_wave(reg, target)))
}

/// The physical registers that it writes, apart from those that a call clobbers. One may occur twice.
pub(crate) fn physical_writes(inst: &Inst, target: Target) -> impl Iterator<Item = PhysReg> + '_ {
    let listed = inst.regs().filter(|reg| reg.is_def()).filter_map(|reg| reg.reg.as_physical());
    listed.chain(inst.opcode.implicit_defs.iter().map(move |&reg| of_wave(reg, target)))
}

pub(crate) fn writes_exec(inst: &Inst, target: Target) -> bool {
    inst.opcode.is(Traits::UNLISTED_EXEC) || physical_writes(inst, target).any(|reg| reg.overlaps(PhysReg::EXEC))
}

/// Whether it may write physical registers that it does not name.
pub(crate) fn clobbers(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::CALL)
        || inst.opcode.encoding == Encoding::Unknown
        || inst.operands.iter().any(|operand| matches!(operand, Operand::RegMask(_)))
}

pub(crate) fn is_annotation(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::ANNOTATION)
}

/// Whether the register may hold a value for each lane.
pub(crate) fn is_per_lane(function: &Function, reg: Reg) -> bool {
    match reg {
        Reg::None => false,
        Reg::Physical(reg) => reg.is_vector(),
        Reg::Virtual(vreg) => function[vreg].class.is_none_or(|class| class.bank() != Bank::Scalar),
    }
}

/// Whether it does nothing but give values to its register results, perhaps from memory.
pub(crate) fn only_writes_registers(inst: &Inst) -> bool {
    let opcode = inst.opcode;
    let observable = Effects::STORES | Effects::ORDERED | Effects::TERMINATOR | Effects::CALL | Effects::ANNOTATION;
    // Without a memory operand, nothing says that a load is not volatile.
    let plain_load = !inst.memory.is_empty()
        && inst
            .memory
            .iter()
            .all(|access| access.ordering.is_none() && !access.flags.intersects(MemFlags::VOLATILE | MemFlags::STORE));
    !opcode.effects.intersects(observable)
        && (plain_load || !opcode.effects.contains(Effects::LOADS))
        && !matches!(opcode.name, "BUNDLE" | "FAKE_USE" | "INLINEASM" | "INLINEASM_BR")
        && inst.regs().any(RegOperand::is_def)
        // An `S_NOP` with an `implicit-def` stands for some instruction that is not shown.
        && (opcode.results > 0 || !opcode.implicit_defs.is_empty())
}

/// Whether it may raise a floating-point exception that the program cares about.
pub(crate) fn may_raise(inst: &Inst) -> bool {
    inst.opcode.implicit_uses.contains(&PhysReg::MODE)
        && !inst.flags.contains(InstFlags::NO_FP_EXCEPT)
        && !inst.opcode.is(Traits::QUIET)
}

pub(crate) fn loads(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::LOADS)
}

/// Whether each of its memory operands, of which it has some, carries `fact`.
pub(crate) fn all_accesses_are(inst: &Inst, fact: MemFlags) -> bool {
    !inst.memory.is_empty() && inst.memory.iter().all(|access| access.flags.contains(fact))
}

/// How an instruction's results depend on exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExecUse {
    /// Not at all.
    Ignores,
    /// Each active lane gets a result from that lane's sources alone.
    LaneWise,
    /// What it gives depends on which lanes are active, or on other lanes' values.
    WholeMask,
}

pub(crate) fn exec_use(function: &Function, inst: &Inst) -> ExecUse {
    let is_exec = |reg: &RegOperand| reg.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::EXEC));
    if inst.opcode.effects.contains(Effects::CROSS_LANE) || inst.regs().any(|reg| is_exec(reg) && !reg.is_implicit()) {
        return ExecUse::WholeMask;
    }
    if !inst.opcode.implicit_uses.contains(&PhysReg::EXEC) && !inst.regs().any(|reg| is_per_lane(function, reg.reg)) {
        return ExecUse::Ignores;
    }
    // One value for the wave out of a vector instruction: the first active lane's.
    let picks_a_lane = inst.operands.iter().enumerate().any(|(position, operand)| {
        operand.as_reg().is_some_and(|reg| {
            reg.is_def() && !reg.is_implicit() && !is_per_lane(function, reg.reg) && !is_lane_mask(inst, position)
        })
    });
    if picks_a_lane { ExecUse::WholeMask } else { ExecUse::LaneWise }
}

/// Whether the opcode takes the operand at `position` as one bit for each lane.
pub(crate) fn is_lane_mask(inst: &Inst, position: usize) -> bool {
    inst.opcode.operands.get(position).is_some_and(|spec| spec.ty == ValueType::LaneMask)
}

/// Whether it may see what its vector sources hold in lanes that are not active.
pub(crate) fn reads_inactive_lanes(inst: &Inst) -> bool {
    let active_only = match inst.opcode.encoding {
        Encoding::Dpp | Encoding::E64Dpp => inst.imm(Role::FetchInactive).is_none_or(|fetch| fetch == 0),
        _ => matches!(
            inst.opcode.operation,
            "V_READFIRSTLANE_B32" | "DS_BPERMUTE_B32" | "DS_PERMUTE_B32" | "DS_SWIZZLE_B32"
        ),
    };
    inst.opcode.effects.contains(Effects::CROSS_LANE) && !active_only
}
