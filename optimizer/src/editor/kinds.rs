//! What kinds of instruction each one is.
//!
//! A pass cares for few of a function's instructions. The editor sorts an instruction when it arrives or changes, so
//! that passes and analyses can skip the others without a look at their opcodes or operands.

use gcn_tv_mir::{Effects, Encoding, Inst, InstFlags, Opcode, Operand, PhysReg, RegOperand, Target, Traits};

use super::{Editor, InstId};
use crate::analysis::effects::{
    is_annotation, may_raise, only_writes_registers, physical_reads, physical_writes, writes_exec,
};
use crate::analysis::values::moved;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Kind: u16 {
        const PHI = 1 << 0;
        const COPY = 1 << 1;
        const REG_SEQUENCE = 1 << 2;
        const INSERT_SUBREG = 1 << 3;
        /// It does nothing but move a source into its result, as a `COPY` mostly does.
        const MOVE = 1 << 4;
        const ANNOTATION = 1 << 5;
        const IN_BUNDLE = 1 << 6;
        /// It gives values to its results and does no more: it cannot even raise an exception.
        const PURE = 1 << 7;
        /// It may write or clobber a physical register, or read one other than exec and the mode.
        const PHYSICAL = 1 << 8;
        /// It names exec as a source, or may write it.
        const HANDLES_EXEC = 1 << 9;
        /// It may access memory, or must keep its place among accesses.
        const MEMORY = 1 << 10;
        /// A move with DPP.
        const DPP = 1 << 11;
        /// One of the pseudos by which lanes part: `SI_IF`, `SI_ELSE`, `SI_LOOP` and `SI_WATERFALL_LOOP`.
        const DIVERGES = 1 << 12;
        /// It reads a physical register other than exec and the mode.
        const READS_PHYSICAL = 1 << 13;
        /// It has left the function.
        const REMOVED = 1 << 14;
    }
}

impl Kind {
    pub(super) fn of(inst: &Inst, target: Target) -> Self {
        let opcode = inst.opcode;
        let mut kind = match opcode.name {
            "COPY" => Self::COPY,
            "REG_SEQUENCE" => Self::REG_SEQUENCE,
            "INSERT_SUBREG" => Self::INSERT_SUBREG,
            "SI_IF" | "SI_ELSE" | "SI_LOOP" | "SI_WATERFALL_LOOP" => Self::DIVERGES,
            _ => Self::empty(),
        };
        let is_physical = is_physical_opcode(opcode) || inst.operands.iter().any(is_physical_operand);
        let first_source = inst.operands.get(1).and_then(Operand::as_reg).and_then(|reg| reg.reg.as_physical());
        let handles_exec = (is_physical && writes_exec(inst, target)) || first_source == Some(target.exec());
        kind.set(Self::PHI, opcode.is(Traits::PHI));
        kind.set(Self::MOVE, moved(inst).is_some());
        kind.set(Self::ANNOTATION, is_annotation(inst));
        kind.set(Self::IN_BUNDLE, inst.flags.contains(InstFlags::IN_BUNDLE));
        kind.set(Self::PURE, only_writes_registers(inst) && !may_raise(inst));
        kind.set(Self::PHYSICAL, is_physical);
        kind.set(Self::READS_PHYSICAL, is_physical && !physical_reads(inst, target).all(is_ambient));
        kind.set(Self::HANDLES_EXEC, handles_exec);
        kind.set(Self::MEMORY, opcode.effects.intersects(Effects::LOADS | Effects::STORES | Effects::ORDERED));
        kind.set(Self::DPP, opcode.effects.contains(Effects::CROSS_LANE) && crate::dpp::is_move(inst));
        kind
    }
}

impl Editor<'_> {
    /// Whether the instruction is of one of these kinds.
    pub fn is(&self, id: InstId, kinds: Kind) -> bool {
        self.nodes[id.index()].kind.intersects(kinds)
    }

    /// Every instruction, in no particular order.
    pub fn every_inst(&self) -> impl Iterator<Item = InstId> + '_ {
        (0..self.nodes.len()).map(InstId::new).filter(|&id| !self.is_removed(id))
    }

    /// Every instruction of one of these kinds, in no particular order.
    pub fn all(&self, kinds: Kind) -> impl Iterator<Item = InstId> + '_ {
        let is_wanted = move |kind: Kind| kind.intersects(kinds) && !kind.contains(Kind::REMOVED);
        self.nodes.iter().enumerate().filter(move |(_, node)| is_wanted(node.kind)).map(|(index, _)| InstId::new(index))
    }

    pub fn is_physical(&self, id: InstId) -> bool {
        self.is(id, Kind::PHYSICAL)
    }

    /// Whether its results are a function of its register operands, of exec and, for a load, of memory.
    pub fn is_repeatable(&self, id: InstId) -> bool {
        self.is(id, Kind::PURE) && !self[id].opcode.is(Traits::HIDDEN_STATE)
    }

    pub fn is_removed(&self, id: InstId) -> bool {
        self.is(id, Kind::REMOVED)
    }

    /// False only if no instruction stands in a bundle.
    pub fn may_have_bundles(&self) -> bool {
        self.has_bundles
    }

    /// Whether the instruction heads a bundle or stands in one.
    pub fn is_bundled(&self, id: InstId) -> bool {
        self.has_bundles
            && (self.is(id, Kind::IN_BUNDLE) || self.next(id).is_some_and(|next| self.is(next, Kind::IN_BUNDLE)))
    }

    /// Whether some instruction changes the floating-point mode.
    pub fn writes_mode(&self) -> bool {
        self.all(Kind::PHYSICAL).any(|id| physical_writes(&self[id], self.target()).any(|reg| reg == PhysReg::MODE))
    }

    /// Finds the kinds of an instruction that is new or has changed.
    pub(super) fn classify(&mut self, id: InstId) {
        let kind = Kind::of(&self[id], self.target());
        self.nodes[id.index()].kind = kind;
        self.has_bundles |= kind.contains(Kind::IN_BUNDLE);
    }
}

/// Whether an instruction stays of the same kinds when one operand takes the place of another.
pub(super) fn are_alike(old: &Operand, new: &Operand) -> bool {
    let direction =
        |operand: &Operand| operand.as_reg().filter(|it| it.reg.as_virtual().is_some()).map(|it| it.is_def());
    direction(old).is_some() && direction(old) == direction(new)
}

fn is_ambient(reg: PhysReg) -> bool {
    matches!(reg, PhysReg::EXEC | PhysReg::EXEC_LO | PhysReg::MODE)
}

fn is_physical_opcode(opcode: Opcode) -> bool {
    // Some pseudos write exec without listing it.
    matches!(opcode.encoding, Encoding::Pseudo | Encoding::Unknown)
        || opcode.effects.contains(Effects::CALL)
        || !opcode.implicit_defs.is_empty()
        || !opcode.implicit_uses.iter().copied().all(is_ambient)
}

fn is_physical_operand(operand: &Operand) -> bool {
    let counts = |reg: &RegOperand| reg.reg.as_physical().is_some_and(|physical| reg.is_def() || !is_ambient(physical));
    operand.as_reg().is_some_and(counts) || matches!(operand, Operand::RegMask(_))
}
