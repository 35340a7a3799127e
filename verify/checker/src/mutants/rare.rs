//! Faults that only a rare input shows: a result is wrong for one value, in one lane, or in one iteration.

use fastrand::Rng;
use gcn_tv_mir::{BlockId, Cfg, Function, Inst, Opcode, Operand, RegClass, RegOperand, Role, VReg};

use super::edits::{back_edges, choose};

/// The iteration in which [`late_iteration`] strikes.
const ITERATION: i64 = 100;

/// Builds the instructions of a fault.
struct Builder<'f> {
    function: &'f mut Function,
    insts: Vec<Inst>,
}

fn read(vreg: VReg) -> Operand {
    RegOperand::read(vreg).into()
}

fn vgpr() -> Option<RegClass> {
    RegClass::named("vgpr_32")
}

impl Builder<'_> {
    fn emit_to(&mut self, result: VReg, opcode: &str, sources: &[Operand]) -> Option<VReg> {
        let sources = [Role::Src0, Role::Src1, Role::Src2].into_iter().zip(sources.iter().cloned());
        let operands = [(Role::Dst, RegOperand::write(result).into())].into_iter().chain(sources);
        let inst = Inst::build(Opcode::find(opcode, self.function.dialect)?, operands)?;
        self.function.constrain_operands(&inst);
        self.insts.push(inst);
        Some(result)
    }

    fn vector(&mut self, opcode: &str, sources: &[Operand]) -> Option<VReg> {
        let result = self.function.new_vreg(vgpr()?);
        self.emit_to(result, opcode, sources)
    }

    fn constant(&mut self, value: i64) -> Option<VReg> {
        self.vector("V_MOV_B32_e32", &[Operand::Imm(value)])
    }

    fn mask(&mut self, opcode: &str, sources: &[Operand]) -> Option<VReg> {
        let result = self.function.new_vreg(self.function.target.lane_mask_class());
        self.emit_to(result, opcode, sources)
    }

    fn lanes_equal(&mut self, key: VReg, value: i64) -> Option<VReg> {
        let value = self.constant(value)?;
        self.mask("V_CMP_EQ_U32_e64", &[read(key), read(value)])
    }

    /// Makes the result of the instruction at a place wrong on the lanes of `mask(result)`.
    fn spoil(
        mut self,
        (block, index): (BlockId, usize),
        mask: impl FnOnce(&mut Self, VReg) -> Option<VReg>,
    ) -> Option<()> {
        let result = victim(self.function, &self.function[block].insts[index])?;
        let right = self.function.new_vreg(vgpr()?);
        let mask = mask(&mut self, right)?;
        let wrong = self.vector("V_NOT_B32_e32", &[read(right)])?;
        self.emit_to(result, "V_CNDMASK_B32_e64", &[read(right), read(wrong), read(mask)])?;
        let insts = &mut self.function[block].insts;
        insts[index].operands[0] = RegOperand::write(right).into();
        insts.splice(index + 1..=index, self.insts);
        Some(())
    }
}

/// The result of an instruction, if that is a whole VGPR which it does not read too.
fn victim(function: &Function, inst: &Inst) -> Option<VReg> {
    let result = inst.operands.first()?.as_reg().filter(|reg| reg.is_def() && reg.sub.is_none() && !inst.is_phi())?;
    let is_alone = inst.regs().filter(|other| other.reg == result.reg).count() == 1;
    result.reg.as_virtual().filter(|&vreg| is_alone && function[vreg].class == vgpr())
}

fn choose_victim(function: &Function, rng: &mut Rng) -> Option<(BlockId, usize)> {
    choose(function, rng, |inst| victim(function, inst).is_some())
}

/// Wrong for one value in 2^32. Only a value that the search tries gives a mutant that is known to be wrong.
pub(super) fn one_value(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let place = choose_victim(function, rng)?;
    let values = [rng.i32(..), rng.i32(2..7), rng.i32(..), 1.5_f32.to_bits() as i32, i32::MIN];
    let value = rng.choice(values)?.into();
    Builder { function, insts: Vec::new() }.spoil(place, |builder, result| builder.lanes_equal(result, value))
}

pub(super) fn one_lane(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (place, lanes) = (choose_victim(function, rng)?, function.target.wave_size());
    let bit = 1_i64 << rng.u32(..lanes);
    let (opcode, bit) = if lanes == 32 { ("S_MOV_B32", (bit as i32).into()) } else { ("S_MOV_B64_IMM_PSEUDO", bit) };
    Builder { function, insts: Vec::new() }.spoil(place, |builder, _| builder.mask(opcode, &[Operand::Imm(bit)]))
}

/// Counts how often a lane has passed a loop's header, and spoils a result there once.
pub(super) fn late_iteration(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let cfg = Cfg::new(function);
    let back_edges = back_edges(function, &cfg);
    let (header, entry) = (rng.choice(&back_edges)?.1, function.layout[0]);
    let index = rng.choice(0..function[header].insts.len())?;
    victim(function, &function[header].insts[index]).filter(|_| header != entry)?;

    let mut builder = Builder { function, insts: Vec::new() };
    let zero = builder.constant(0)?;
    builder.function[entry].insts.splice(..0, builder.insts.drain(..));
    let is_ssa = builder.function.is_ssa;
    let mut new_count = || Some(if is_ssa { builder.function.new_vreg(vgpr()?) } else { zero });
    let (count, next) = (new_count()?, new_count()?);
    let one = || Operand::Imm(1);
    builder.spoil((header, index), |builder, _| {
        builder.emit_to(next, "V_MAD_U32_U24_e64", &[read(count), one(), one()])?;
        builder.lanes_equal(next, ITERATION)
    })?;
    if is_ssa {
        let incoming = cfg.predecessors(header).iter().flat_map(|&from| {
            [read(if back_edges.contains(&(from, header)) { next } else { zero }), Operand::Block(from)]
        });
        let operands = [RegOperand::write(count).into()].into_iter().chain(incoming).collect();
        let phi = Inst::new(Opcode::named("PHI", function.dialect), operands);
        function[header].insts.insert(0, phi);
    }
    Some(())
}
