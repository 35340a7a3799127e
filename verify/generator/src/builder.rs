//! The state of a function under construction, and the choice of its steps.

use gcn_tv_mir::{
    Bank, BlockId, Feature, Function, Inst, Opcode, Operand, PhysReg, RegClass, RegFlags, RegOperand, Role, Target,
    VReg,
};

use crate::catalog::{Catalog, Shelf};
use crate::profile::{TOPICS, Topic};
use crate::{Dice, Profile};

/// The most steps that may enclose each other.
const DEEPEST: usize = 3;

pub(crate) struct Builder<'a, 'b> {
    pub function: &'a mut Function,
    pub dice: &'a mut Dice<'b>,
    pub profile: &'a Profile,
    pub catalog: &'static Catalog,
    pub target: Target,
    /// The block whose end takes new instructions.
    pub block: BlockId,
    /// The values whose definitions dominate that point.
    pub values: Vec<VReg>,
    /// The instructions that dominate it and may be [repeated](Self::repeat).
    pub earlier: Vec<Inst>,
    /// The physical registers that the current block has written, SCC and VCC among them.
    pub written: Vec<PhysReg>,
    /// The copies of live-in registers, which go to the start of the entry block.
    pub inputs: Vec<Inst>,
    /// How many steps enclose the current one.
    pub depth: usize,
}

pub(crate) fn read(vreg: VReg) -> Operand {
    RegOperand::read(vreg).into()
}

pub(crate) fn implicit(operand: RegOperand) -> Operand {
    RegOperand { flags: operand.flags | RegFlags::IMPLICIT, ..operand }.into()
}

pub(crate) fn result_of(inst: &Inst) -> Option<VReg> {
    inst.regs().next().filter(|reg| reg.is_def())?.reg.as_virtual()
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(function: &'a mut Function, block: BlockId, dice: &'a mut Dice<'b>, profile: &'a Profile) -> Self {
        let (target, catalog) = (function.target, Catalog::of(function.target, function.dialect));
        let (values, earlier, written, inputs) = Default::default();
        Self { function, dice, profile, catalog, target, block, values, earlier, written, inputs, depth: 0 }
    }

    /// Keeps all further steps in the current block.
    pub fn forbid_regions(&mut self) {
        self.depth = DEEPEST;
    }

    pub fn may_nest(&self) -> bool {
        self.depth < DEEPEST
    }

    pub fn may_branch(&self) -> bool {
        self.may_nest() && !self.profile.allocated
    }

    pub fn steps(&mut self, count: usize) {
        for _ in 0..count {
            if self.written.contains(&PhysReg::SCC) && self.dice.percent(12) {
                self.read_scc();
            }
            let favoured: usize = self.profile.favoured.iter().map(|topic| topic.0).sum();
            let topic = match () {
                _ if self.depth == 0 && self.values.is_empty() && self.dice.percent(50) => self.profile.favoured[0].1,
                _ if self.dice.below(favoured + TOPICS.len()) < favoured => self.dice.weighted(self.profile.favoured),
                _ => self.dice.pick(TOPICS),
            };
            self.nested_step(topic);
        }
    }

    /// Now and then, a step between two instructions that belong together.
    pub fn interlude(&mut self) {
        if self.may_nest() && self.dice.percent(22) {
            let topic = self.dice.pick(TOPICS);
            self.nested_step(topic);
        }
    }

    fn nested_step(&mut self, topic: Topic) {
        self.depth += 1;
        self.step(topic);
        self.depth -= 1;
    }

    /// A step that the target has no opcodes for adds nothing.
    fn step(&mut self, topic: Topic) -> Option<()> {
        let catalog = self.catalog;
        let (branches, allocated) = (self.may_branch(), self.profile.allocated);
        match topic {
            Topic::Scalar => self.any_of(&catalog.scalar),
            Topic::Compare => self.compare(),
            Topic::Packed => self.any_of(&catalog.packed),
            Topic::Tied => self.tied_source(),
            Topic::Matrix => self.any_of(&catalog.matrix),
            Topic::CrossLane => self.any_of(&catalog.cross_lane),
            Topic::Dpp => self.dpp_move_and_users(),
            Topic::OutputModifier => self.output_modifier(),
            Topic::Subword => self.subword(),
            Topic::Tuple if !allocated => self.tuple(),
            Topic::Broadcast => self.broadcast(),
            Topic::Accumulators if !allocated && self.target.has(Feature::Mai) => self.accumulators(),
            Topic::Physical if !allocated => self.through_physical(),
            Topic::Echo if self.dice.percent(8) => self.repeated_compare(),
            Topic::Echo => self.echo(),
            Topic::Access => self.access(),
            Topic::Neighbours => self.neighbours(),
            Topic::Addresses if !allocated => self.addresses(),
            Topic::Frame if self.profile.has_frames() => self.frame_access(),
            Topic::FrameOperand if allocated && self.profile.has_frames() => self.frame_operand(),
            Topic::Spill if allocated && self.profile.has_frames() => self.spill(),
            Topic::PendingLoads if self.profile.expanded => self.pending_loads(),
            Topic::DistantUse if self.profile.expanded => self.distant_use(),
            Topic::Clause if allocated => self.clause(),
            Topic::Barrier => self.barrier(),
            // A call destroys the physical registers that an enclosing step may be about to read.
            Topic::Call if self.may_nest() && (self.depth == 1 || self.written.is_empty()) => self.call(),
            Topic::InlineAsm => self.inline_asm(),
            Topic::ExecWrite if self.may_nest() => self.exec_write(),
            Topic::UniformIf if self.may_nest() => self.uniform_if(),
            Topic::DivergentIf if branches => self.divergent_if(),
            Topic::UniformLoop if branches && self.profile.phis => self.counted_loop(Bank::Scalar),
            Topic::DivergentLoop if branches && self.profile.phis => self.counted_loop(Bank::Vector),
            Topic::UniformLoop if allocated && self.may_nest() => self.allocated_loop(Bank::Scalar),
            Topic::DivergentLoop if allocated && self.may_nest() => self.allocated_loop(Bank::Vector),
            Topic::Waterfall if branches => self.waterfall(),
            _ => self.any_of(&catalog.vector),
        }
    }

    pub fn any_of(&mut self, shelf: &Shelf) -> Option<()> {
        let opcode = shelf.pick(self.dice)?;
        self.instruction(opcode, &[]).map(drop)
    }

    /// The opcode of that name, or the variant of it that the target uses.
    pub fn opcode(&self, name: &str) -> Option<Opcode> {
        let named = Opcode::find(name, self.function.dialect)?;
        let same_form = |other: &Opcode| other.encoding == named.encoding && other.effects == named.effects;
        std::iter::once(named).chain(named.siblings().filter(same_form)).find(|opcode| opcode.suits(self.target))
    }

    /// The opcode of that name, in which `$` stands for the bits of a lane mask.
    pub fn mask_opcode(&self, name: &str) -> Option<Opcode> {
        self.opcode(&name.replace('$', &self.target.wave_size().to_string()))
    }

    pub fn class(&self, vreg: VReg) -> RegClass {
        self.function[vreg].class.expect("values have classes")
    }

    pub fn fresh(&mut self, bank: Bank, bits: u32) -> Option<VReg> {
        Some(self.function.new_vreg(RegClass::of(bank, bits, self.target)?))
    }

    /// Appends `inst` if it is legal, and offers its results to later steps.
    pub fn emit(&mut self, inst: Inst) -> Option<Inst> {
        self.emit_private(inst.clone())?;
        self.values.extend(inst.regs().filter(|reg| reg.is_def()).filter_map(|reg| reg.reg.as_virtual()));
        if inst.regs().all(|reg| reg.is_implicit() || reg.reg.as_physical().is_none()) {
            self.earlier.push(inst.clone());
        }
        Some(inst)
    }

    /// Appends `inst` if it is legal, and keeps its results from other steps.
    pub fn emit_private(&mut self, inst: Inst) -> Option<()> {
        // Expansion drops pseudo-instructions. A virtual result then becomes an input, which SCC or VCC cannot.
        let writes_flag = inst.regs().any(|it| it.is_def() && it.reg.as_physical().is_some());
        let is_lost = self.profile.expanded && writes_flag && inst.opcode.name.contains("PSEUDO");
        (!is_lost && self.function.constrain_operands(&inst)).then_some(())?;
        self.written.extend(inst.regs().filter(|reg| reg.is_def()).filter_map(|reg| reg.reg.as_physical()));
        self.function[self.block].insts.push(inst);
        Some(())
    }

    /// Keeps a value from later steps, so that it has only the users that the current step gives it.
    pub fn withhold(&mut self, vreg: VReg) {
        self.values.retain(|&value| value != vreg);
    }

    /// An instruction with a result and exactly these sources.
    pub fn generic(&self, name: &str, result: RegOperand, sources: impl IntoIterator<Item = Operand>) -> Inst {
        let opcode = Opcode::named(name, self.function.dialect);
        let operands = [result.into()].into_iter().chain(sources).chain(opcode.implicit_operands());
        Inst::new(opcode, operands.collect())
    }

    /// Defines a new value of `class` by `name` from exactly these sources.
    pub fn define(&mut self, name: &str, class: RegClass, sources: impl IntoIterator<Item = Operand>) -> Option<VReg> {
        let vreg = self.function.new_vreg(class);
        self.emit(self.generic(name, RegOperand::write(vreg), sources)).map(|_| vreg)
    }

    /// Emits `opcode` with these sources, new results and neutral fields. If it is legal, returns its first result, if any.
    pub fn plain(&mut self, opcode: Opcode, sources: &[(Role, Operand)]) -> Option<Option<VReg>> {
        let inst = self.plain_inst(opcode, sources)?;
        self.emit(inst).map(|inst| result_of(&inst))
    }

    pub fn plain_inst(&mut self, opcode: Opcode, sources: &[(Role, Operand)]) -> Option<Inst> {
        let mut operands = sources.to_vec();
        for spec in &opcode.operands[..opcode.results] {
            if sources.iter().all(|given| given.0 != spec.role) {
                let bank = self.bank_for(spec);
                operands.push((spec.role, read(self.function.new_vreg(spec.class_in(bank, self.target)?))));
            }
        }
        Inst::build(opcode, operands)
    }

    /// Puts the copies of the inputs in their place.
    pub fn place_inputs(&mut self) {
        let entry = self.function.layout[0];
        self.function[entry].insts.splice(..0, self.inputs.drain(..));
    }

    /// Ends the program, with the values that nothing has read as its operands.
    pub fn finish(mut self) {
        self.place_inputs();
        let mut is_read = vec![false; self.function.vregs.len()];
        let reads = self.function.insts().flat_map(Inst::regs).filter(|reg| !reg.is_def());
        reads.filter_map(|reg| reg.reg.as_virtual()).for_each(|vreg| is_read[vreg.index()] = true);
        let mut operands = vec![Operand::Imm(0)];
        for &vreg in &self.values {
            if self.dice.percent(if is_read[vreg.index()] { 4 } else { 100 - self.profile.unobserved }) {
                operands.push(implicit(RegOperand::read(vreg)));
            }
        }
        let end = Inst::new(Opcode::named("S_ENDPGM", self.function.dialect), operands);
        self.function[self.block].insts.push(end);
    }
}
