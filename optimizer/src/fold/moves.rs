//! Copies, lane reads and writes of M0.

use gcn_tv_mir::{Bank, BlockId, Inst, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Role};

use super::{COPY_TO_MOVE, Folder, REGISTER, REPEATED_M0, SUBREGISTER, UNIFORM_LANE};
use crate::analysis::effects::{clobbers, physical_writes};
use crate::analysis::values::{bank_of, bits_of, class_of, handed_on_by, moved, origin, steps};
use crate::arithmetic::Word;
use crate::arithmetic::immediate::part;
use crate::editor::{InstId, Kind};
use crate::forms;

impl Folder<'_, '_> {
    pub(super) fn fold_into_copy(&mut self, id: InstId) -> Option<()> {
        if !self.editor.is(id, Kind::MOVE) {
            return None;
        }
        self.copy_to_move(id).or_else(|| {
            self.forward_into_copy(id);
            self.build_tuple_in_agprs(id)
        })
    }

    /// The immediate or address that one move gave the register. A pair of moves is better left in SGPRs.
    fn fixed_value(&self, reg: &RegOperand) -> Option<Operand> {
        Some(origin(self.editor, reg)).filter(|source| source.as_reg().is_none())
    }

    pub(super) fn copy_to_move(&mut self, id: InstId) -> Option<()> {
        let [result, source] = [0, 1].map(|position| self.editor[id.site(position)].as_reg().copied());
        let (result, source) = (result?, source?);
        let value = self.fixed_value(&source)?;
        // The coalescer can put the move's own result into such a register, and so save a second move.
        let coalesces = result
            .reg
            .as_physical()
            .zip(class_of(self.editor, &source))
            .is_some_and(|(reg, class)| class.contains(reg));
        let (to, from) = (bits_of(self.editor, &result)?, bits_of(self.editor, &source)?);
        if coalesces || !(to == from || (to, from) == (16, 32)) {
            return None;
        }
        let inst = self.move_of(result, value)?;
        self.rewrite(id, inst, COPY_TO_MOVE)
    }

    /// The move that writes an immediate or an address to `result`.
    pub(super) fn move_of(&self, result: RegOperand, value: Operand) -> Option<Inst> {
        let bank = match result.reg {
            Reg::Physical(reg) if reg.file == RegFile::Vgpr => Bank::Vector,
            Reg::Physical(reg) if reg.file == RegFile::Agpr => Bank::Accumulator,
            Reg::Physical(reg) if reg.file == RegFile::Sgpr || reg == PhysReg::M0 => Bank::Scalar,
            _ => bank_of(self.editor, &result)?,
        };
        let names: &[&str] = match (bank, bits_of(self.editor, &result)?) {
            (Bank::Scalar, 32) => &["S_MOV_B32"],
            (Bank::Scalar, 64) => &["S_MOV_B64", "S_MOV_B64_IMM_PSEUDO"],
            (Bank::Vector, 16) => &["V_MOV_B16_t16_e64"],
            (Bank::Vector, 32) => &["V_MOV_B32_e32"],
            (Bank::Vector, 64) => &["V_MOV_B64_PSEUDO"],
            (Bank::Accumulator, 32) => &["V_ACCVGPR_WRITE_B32_e64"],
            (Bank::VectorOrAccumulator, 32) => &["AV_MOV_B32_IMM_PSEUDO"],
            (Bank::Accumulator | Bank::VectorOrAccumulator, 64) if self.has_inline_halves(&value) => {
                &["AV_MOV_B64_IMM_PSEUDO"]
            }
            _ => return None,
        };
        let function = &*self.editor.function;
        names.iter().find_map(|name| {
            let mut inst = forms::build(function, name, &[(Role::Dst, result.into()), (Role::Src0, value.clone())])?;
            if let Operand::Imm(bits) = value {
                *inst.operand_mut(Role::Src0)? =
                    Operand::Imm(self.immediate_for(&inst, inst.opcode.position(Role::Src0)?, bits)?);
            }
            forms::if_legal(function, inst).filter(|inst| self.has_room_for_addresses(inst))
        })
    }

    /// Whether each dword of a 64-bit value is an inline constant, which is all that can be written to an AGPR.
    fn has_inline_halves(&self, value: &Operand) -> bool {
        let Some((write, value)) = forms::opcode(self.editor.function, "V_ACCVGPR_WRITE_B32_e64").zip(value.as_imm())
        else {
            return false;
        };
        [0, 32].into_iter().all(|first| {
            let half = write.constant(1, part(Word::of(value), first, 32).imm(), self.editor.target());
            half.is_some_and(|half| half.literal.is_none())
        })
    }

    fn forward_into_copy(&mut self, id: InstId) -> Option<()> {
        self.result(id)?;
        let site = id.site(1);
        let reg = *self.editor[site].as_reg()?;
        handed_on_by(self.editor, &reg)?;
        let stand_ins = self.values.stand_ins(self.editor, &reg, self.values.reader(self.editor, site));
        // A move between banks is there to keep the allocator from copying through a temporary.
        let copies = stand_ins.iter().take_while(|(copy, _)| self.editor.is(*copy, Kind::COPY));
        let bank = bank_of(self.editor, self.editor.reg(id.site(0)))?;
        // A tuple that left its AGPRs may stay for other users, and then this part would be read out twice.
        let rereads_agpr = |source: &RegOperand| {
            reg.sub.is_some() && bank != Bank::Accumulator && bank_of(self.editor, source) == Some(Bank::Accumulator)
        };
        let copies = copies.take_while(|(_, source)| !rereads_agpr(source));
        let spelled = |source: RegOperand| if bank == Bank::Scalar { Some(source) } else { self.as_source(source) };
        let source = copies
            .filter_map(|&(_, source)| spelled(source))
            .filter(|source| class_of(self.editor, source).is_some())
            .last()?;
        self.rewrite(id, self.with_operand(site, source.into()), if reg.sub.is_some() { SUBREGISTER } else { REGISTER })
    }

    pub(super) fn read_uniform_lane(&mut self, id: InstId) -> Option<()> {
        let (editor, inst) = (&*self.editor, &self.editor[id]);
        if !matches!(inst.opcode.name, "V_READFIRSTLANE_B32" | "V_READLANE_B32") {
            return None;
        }
        let site = id.site(inst.opcode.position(Role::Src0)?);
        let (result, reg) = (*inst.operands[0].as_reg()?, editor[site].as_reg()?);
        let is_vector_write = |copy: InstId| bank_of(editor, editor.reg(copy.site(0))) != Some(Bank::Scalar);
        if steps(editor, reg).any(|step| is_vector_write(step.inst) && !self.values.same_lanes(step.inst, id)) {
            return None;
        }
        let new = match self.fixed_value(reg) {
            Some(value) => self.move_of(result, value)?,
            None => {
                let stand_ins = self.values.stand_ins(editor, reg, self.values.reader(editor, site));
                let scalar = stand_ins.iter().rfind(|(_, source)| bank_of(editor, source) == Some(Bank::Scalar))?;
                forms::copy(editor.function, result, scalar.1)
            }
        };
        self.rewrite(id, new, UNIFORM_LANE)
    }

    pub(super) fn drop_repeated_m0(&mut self, block: BlockId) {
        let mut known: Option<(InstId, Operand)> = None;
        for id in self.editor.insts(block).filter(|&id| self.editor.is_physical(id)).collect::<Vec<_>>() {
            let inst = &self.editor[id];
            if !clobbers(inst) && !physical_writes(inst, self.editor.target()).any(|reg| reg.overlaps(PhysReg::M0)) {
                continue;
            }
            let value = moved(inst).filter(|_| !self.editor.is_bundled(id)).and_then(|source| match source {
                Operand::Reg(reg) if reg.is_undef() || bank_of(self.editor, reg) != Some(Bank::Scalar) => None,
                Operand::Reg(reg) => self.fixed_value(reg).or(Some(forms::reread(*reg).into())),
                _ => Some(source.clone()),
            });
            match &known {
                Some((first, held)) if value.as_ref() == Some(held) => {
                    let reads = super::virtual_reads(inst);
                    self.editor.set_flags(first.site(0), RegFlags::DEAD, false);
                    self.editor.remove(id);
                    self.editor.fired(REPEATED_M0);
                    self.release(reads);
                }
                _ => known = value.map(|value| (id, value)),
            }
        }
    }
}
