//! Makes the reducer's [edits](super::edits), and mends what they leave dangling.

use std::collections::HashSet;

use gcn_tv_mir::{
    Bank, BlockId, Effects, FloatMode, Function, Inst, InstFlags, Opcode, Operand, PhysReg, Reg, RegFile, RegFlags,
    RegOperand, Role, VReg,
};

use super::edits::{Edit, Place, REGION, is_observer, places};
use super::physical;
use super::tidy::{self, virtual_results, virtual_sources};

/// A function while edits are made. Removed instructions keep their places until [`Self::finish`].
pub(super) struct Editor {
    function: Function,
    removed: HashSet<Place>,
    /// Values to add to the operands of the last instruction.
    observed: Vec<VReg>,
}

impl Editor {
    pub fn new(function: &Function) -> Self {
        Self { function: function.clone(), removed: HashSet::new(), observed: Vec::new() }
    }

    fn inst(&mut self, (block, index): Place) -> Option<&mut Inst> {
        self.function[block].insts.get_mut(index)
    }

    pub fn apply(&mut self, edit: &Edit) -> Option<()> {
        match *edit {
            Edit::Remove { ref places, observe } => {
                for &place in places.iter().filter(|_| observe) {
                    let sources: Vec<_> = virtual_sources(self.inst(place)?).collect();
                    self.observed.extend(sources);
                }
                self.removed.extend(places);
            }
            Edit::Unobserve(place, ref range) => {
                let operands = &mut self.inst(place)?.operands;
                operands.drain(range.start.min(operands.len())..range.end.min(operands.len()));
            }
            Edit::ObserveOnly(place, reg) => {
                self.inst(place)?.operands.retain(|it| it.as_reg().is_none_or(|it| it.reg == reg))
            }
            Edit::Bypass(place, index) => self.bypass(place, index)?,
            Edit::KeepEdge(block, index) => self.keep_edge(block, self.function[block].successors.get(index)?.block)?,
            Edit::Merge(block) => self.merge(block)?,
            Edit::Detach(place, index) => {
                let (target, spec) = (self.function.target, self.inst(place)?.opcode.operands.get(index)?);
                let class = [Bank::Vector, Bank::Scalar].into_iter().find_map(|bank| spec.class_in(bank, target))?;
                *self.inst(place)?.operands.get_mut(index)? = RegOperand::read(self.function.new_vreg(class)).into();
            }
            Edit::SetImmediate(place, index, value) => {
                *self.inst(place)?.operands.get_mut(index).filter(|operand| operand.as_imm().is_some())? =
                    Operand::Imm(value);
            }
            Edit::Replace(place, opcode) => {
                let replaced = self.inst(place)?.converted(opcode, [])?;
                self.function.fault_in(&replaced).is_none().then_some(())?;
                *self.inst(place)? = replaced;
            }
            Edit::ClearFlags(Some(place)) => clear_flags(self.inst(place)?),
            Edit::ClearFlags(None) => {
                self.function.blocks.iter_mut().flat_map(|block| &mut block.insts).for_each(clear_flags)
            }
            Edit::Unbundle => self.removed.is_empty().then(|| physical::unbundle(&mut self.function))?,
            Edit::DefaultMode => self.function.mode = FloatMode::default(),
        }
        Some(())
    }

    fn bypass(&mut self, place: Place, index: usize) -> Option<()> {
        let inst = self.inst(place)?;
        let (result, source) = (virtual_results(inst).next()?, *inst.operands.get(index)?.as_reg()?);
        source.reg.as_virtual()?;
        let operands = self.function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(Inst::regs_mut);
        for operand in operands.filter(|operand| !operand.is_def()) {
            if operand.reg == result.into() {
                (operand.reg, operand.sub) = (source.reg, operand.sub.or(source.sub));
            }
            if operand.reg == source.reg {
                operand.flags -= RegFlags::KILLED;
            }
        }
        self.removed.insert(place);
        Some(())
    }

    /// A divergent branch takes the rest of its region with it, so that exec is still restored wherever it was changed.
    fn keep_edge(&mut self, block: BlockId, kept: BlockId) -> Option<()> {
        let insts = &self.function[block].insts;
        let first = insts
            .iter()
            .position(|inst| inst.operands.iter().any(|it| matches!(it, Operand::Block(_))) && !inst.is_phi())?;
        let branch = insts[first].clone();
        let skips = branch.operand(Role::Target) == Some(&Operand::Block(kept));
        let position = |wanted| self.function.layout.iter().position(|&other| other == wanted);
        let loops_for_ever = position(kept) <= position(block);
        if loops_for_ever || branch.opcode.name == "SI_ELSE" || skips && REGION.contains(&branch.opcode.name) {
            return None;
        }
        self.jump(block, first, kept)?;
        let role = if branch.opcode.name == "SI_LOOP" { Role::Src0 } else { Role::Dst };
        let mut mask = branch.operand(role).and_then(Operand::as_reg).map(|operand| operand.reg);
        while let Some(reg) = mask.take() {
            let names =
                |inst: &Inst| REGION.contains(&inst.opcode.name) && inst.regs().any(|operand| operand.reg == reg);
            let members: Vec<_> =
                places(&self.function).filter(|it| names(it.1)).map(|(place, inst)| (place, inst.clone())).collect();
            for (place, member) in members {
                if let Some(&Operand::Block(end)) = member.operand(Role::Target) {
                    let arm = self.function[place.0].successors.iter().find(|edge| edge.block != end)?.block;
                    self.jump(place.0, place.1, arm)?;
                    mask = virtual_results(&member).next().map(Reg::from);
                } else {
                    self.removed.insert(place);
                }
            }
        }
        Some(())
    }

    /// Ends `block` at `index` with a jump.
    fn jump(&mut self, block: BlockId, index: usize, to: BlockId) -> Option<()> {
        let jump = Inst::build(Opcode::named("S_BRANCH", self.function.dialect), [(Role::Target, Operand::Block(to))])?;
        let block = &mut self.function[block];
        block.insts.splice(index.., [jump]);
        block.successors.retain(|edge| edge.block == to);
        block.successors.iter_mut().for_each(|edge| edge.probability = None);
        Some(())
    }

    fn merge(&mut self, block: BlockId) -> Option<()> {
        let function = &mut self.function;
        let [edge] = function[block].successors[..] else { return None };
        let next = edge.block;
        let entries =
            function.blocks.iter().flat_map(|other| &other.successors).filter(|other| other.block == next).count();
        let position = |block| function.layout.iter().position(|&other| other == block);
        let jumps_on =
            function[next].insts.last().is_some_and(|last| last.opcode.effects.contains(Effects::NO_FALL_THROUGH));
        if entries > 1
            || next == block
            || !self.removed.is_empty()
            || !jumps_on && position(next)? != position(block)? + 1
        {
            return None;
        }
        function[block].insts.retain(|inst| inst.opcode.name != "S_BRANCH");
        let mut moved = std::mem::take(&mut function[next].insts);
        for phi in moved.iter_mut().filter(|inst| inst.is_phi()) {
            phi.operands.truncate(2);
            phi.opcode = Opcode::named("COPY", function.dialect);
        }
        function[block].insts.extend(moved);
        function[block].successors = std::mem::take(&mut function[next].successors);
        function.layout.retain(|&other| other != next);
        tidy::retarget_phis(function, next, block);
        Some(())
    }

    pub fn finish(self, remove_unused: bool) -> Option<Function> {
        let Self { mut function, removed, observed } = self;
        for block in function.layout.clone() {
            remove_unless_needed(&mut function[block].insts, |index| removed.contains(&(block, index)));
        }
        tidy::repair_edges(&mut function);
        let defined: HashSet<_> = function.insts().flat_map(virtual_results).collect();
        let last = *function.layout.last()?;
        if let Some(end) = function[last].insts.last_mut().filter(|inst| is_observer(inst)) {
            let mut seen: HashSet<_> = virtual_sources(end).collect();
            let fresh = observed.into_iter().filter(|&vreg| seen.insert(vreg));
            end.operands
                .extend(fresh.map(|vreg| RegOperand { flags: RegFlags::IMPLICIT, ..RegOperand::read(vreg) }.into()));
            let kept_alive: HashSet<Reg> = seen.into_iter().map(Reg::from).collect();
            let operands =
                function.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|inst| !is_observer(inst));
            for operand in operands.flat_map(Inst::regs_mut).filter(|operand| kept_alive.contains(&operand.reg)) {
                operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
            }
        }
        for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|inst| is_observer(inst)) {
            inst.operands
                .retain(|it| it.as_reg().and_then(|it| it.reg.as_virtual()).is_none_or(|vreg| defined.contains(&vreg)));
        }
        if remove_unused {
            tidy::remove_unused(&mut function);
        }
        tidy::remove_unused_declarations(&mut function);
        add_inputs(&mut function, &defined)?;
        if function.tracks_liveness && (!function.is_ssa || function.vregs.is_empty()) {
            physical::repair_liveness(&mut function);
        }
        Some(function)
    }
}

/// Removes the instructions at some indices, but for those that set SCC or VCC for one that stays.
fn remove_unless_needed(insts: &mut Vec<Inst>, is_removed: impl Fn(usize) -> bool) {
    let mut needed: Vec<PhysReg> = Vec::new();
    let mut kept = Vec::new();
    for (index, inst) in std::mem::take(insts).into_iter().enumerate().rev() {
        let flags = |defined: bool| {
            let named = inst.regs().filter(move |it| it.is_def() == defined).filter_map(|it| it.reg.as_physical());
            named.filter(|&reg| reg == PhysReg::SCC || reg.overlaps(PhysReg::VCC))
        };
        let count = needed.len();
        needed.retain(|&flag| !flags(true).any(|written| written.overlaps(flag)));
        if needed.len() < count || !is_removed(index) {
            needed.extend(flags(false));
            kept.push(inst);
        }
    }
    insts.extend(kept.into_iter().rev());
}

fn clear_flags(inst: &mut Inst) {
    inst.flags &= InstFlags::IN_BUNDLE;
    inst.regs_mut().for_each(|operand| operand.flags -= RegFlags::KILLED | RegFlags::DEAD);
}

/// Makes an input of each register that is read but not `defined`, in a physical register that nothing else names.
fn add_inputs(function: &mut Function, defined: &HashSet<VReg>) -> Option<()> {
    let mut seen = HashSet::new();
    let reads = function.insts().flat_map(Inst::regs).filter(|operand| !operand.is_undef());
    let missing: Vec<_> = reads
        .filter_map(|it| it.reg.as_virtual())
        .filter(|&vreg| !defined.contains(&vreg) && seen.insert(vreg))
        .collect();
    // An input lives through every loop.
    let operands = function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(Inst::regs_mut);
    for operand in operands.filter(|it| it.reg.as_virtual().is_some_and(|vreg| seen.contains(&vreg))) {
        operand.flags -= RegFlags::KILLED;
    }
    let mut taken: Vec<_> =
        function.insts().flat_map(Inst::regs).filter_map(|operand| operand.reg.as_physical()).collect();
    taken.sort_unstable();
    taken.dedup();
    let entry = function.layout[0];
    let copy = Opcode::named("COPY", function.dialect);
    let copy = |to: VReg, from: RegOperand| Inst::new(copy, vec![RegOperand::write(to).into(), from.into()]);
    for mut vreg in missing {
        // llc takes a lane Boolean only from another virtual register.
        if function[vreg].class?.bank() == Bank::LaneBoolean {
            let mask = function.new_vreg(function.target.lane_mask_class());
            function[entry].insts.insert(0, copy(vreg, RegOperand::read(mask)));
            vreg = mask;
        }
        let class = function[vreg].class?;
        let (file, end) = match class.bank() {
            Bank::Scalar => (RegFile::Sgpr, 96),
            Bank::Accumulator => (RegFile::Agpr, 256),
            _ => (RegFile::Vgpr, 256),
        };
        let dwords = class.bits().div_ceil(32) as u16;
        let tuples = (0..=end - dwords)
            .step_by(dwords.next_power_of_two().min(4).into())
            .map(|first| PhysReg::new(file, first, dwords));
        let mut usable = tuples.filter(|&reg| !function.is_reserved(reg));
        let reg =
            usable.clone().find(|&reg| taken.iter().all(|other| !other.overlaps(reg))).or_else(|| usable.next())?;
        taken.push(reg);
        let source = RegOperand::read(PhysReg { halves: class.bits().div_ceil(16) as u16, ..reg });
        function[entry].insts.insert(0, copy(vreg, source));
        if !function[entry].live_ins.contains(&reg) {
            function[entry].live_ins.push(reg);
        }
    }
    Some(())
}
