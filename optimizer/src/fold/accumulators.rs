//! Keeping values in AGPRs, so that fewer copies lead to and from matrix instructions.

use gcn_tv_mir::{Accepts, Bank, BlockId, Effects, Feature, Operand, RegClass, RegOperand, Role, SubReg, VReg};
use rustc_hash::FxHashMap;

use super::{AGPR_LOAD, AGPR_MOVE, AGPR_PHI, AGPR_SHARED_INPUT, AGPR_SOURCE, AGPR_TUPLE, Folder};
use crate::analysis::effects::is_annotation;
use crate::analysis::exec::phi_predecessor;
use crate::analysis::values::{Reader, bank_of, bits_of, constant, definition};
use crate::editor::{InstId, Place, Site};
use crate::forms::{self, reread};

/// How many copies and tuples after a load are followed.
const FOLLOWED: usize = 64;

impl Folder<'_, '_> {
    fn agpr_class(&self, bits: u32) -> Option<RegClass> {
        RegClass::of(Bank::Accumulator, bits, self.editor.target())
    }

    fn is_vgpr(&self, reg: &RegOperand) -> bool {
        matches!(bank_of(self.editor, reg), Some(Bank::Vector | Bank::VectorOrAccumulator))
    }

    /// The AGPR that `reader` could read in place of `reg`.
    fn agpr_behind(&self, reg: &RegOperand, reader: Reader) -> Option<RegOperand> {
        let stand_ins = self.values.stand_ins(self.editor, reg, reader);
        let copies = stand_ins.into_iter().take_while(|(copy, _)| self.editor[*copy].opcode.name == "COPY");
        let mut registers = std::iter::once(reread(*reg)).chain(copies.map(|(_, source)| source));
        registers.find(|reg| bank_of(self.editor, reg) == Some(Bank::Accumulator))
    }

    /// The parts of the tuple that the site reads, if each could be read there.
    fn parts_at(&self, site: Site) -> Option<Vec<(RegOperand, SubReg)>> {
        let tuple = self.editor[site].as_reg().filter(|reg| reg.sub.is_none())?;
        let (def, reader) = (definition(self.editor, tuple)?, self.values.reader(self.editor, site));
        let mut parts = forms::sequence_parts(&self.editor[def])?;
        parts.iter_mut().for_each(|part| part.0 = reread(part.0));
        if parts.iter().any(|(part, sub)| bits_of(self.editor, part) != Some(sub.bits())) {
            return None;
        }
        parts
            .iter()
            .all(|(part, _)| part.is_undef() || self.values.outlasts(self.editor, def, part, reader))
            .then_some(parts)
    }

    pub(super) fn build_tuple_in_agprs(&mut self, id: InstId) -> Option<()> {
        let result = *self.editor[id.site(0)].as_reg()?;
        if bank_of(self.editor, &result)? != Bank::Accumulator {
            return None;
        }
        let mut parts = self.parts_at(id.site(1))?;
        if parts.iter().all(|(part, _)| bank_of(self.editor, part) == Some(Bank::Accumulator)) {
            return None;
        }
        for (part, sub) in &mut parts {
            let Some(value) = constant(self.editor, &(*part).into()).filter(|_| sub.bits() == 32) else { continue };
            let written = self.new_vreg(self.agpr_class(32)?);
            if let Some(write) = self.move_of(RegOperand::write(written), Operand::Imm(value)) {
                self.add(Place::Before(id), id, write);
                *part = RegOperand::read(written);
            }
        }
        self.rewrite(id, forms::sequence(self.editor.function, result, &parts), AGPR_TUPLE)
    }

    pub(super) fn keep_source_in_agprs(&mut self, site: Site) -> Option<()> {
        let takes_agprs = self.editor[site.inst].opcode.operands[site.operand].accepts.contains(Accepts::AGPR);
        let tuple = *self.editor.reg(site);
        if !takes_agprs || !self.editor.target().has(Feature::Gfx90aInsts) || !self.is_vgpr(&tuple) {
            return None;
        }
        if self.editor.uses(tuple.reg.as_virtual()?).len() != 1 {
            return None;
        }
        let reader = self.values.reader(self.editor, site);
        let in_agprs = |(part, sub): (RegOperand, SubReg)| Some((self.agpr_behind(&part, reader)?, sub));
        let parts: Vec<_> = self.parts_at(site)?.into_iter().map(in_agprs).collect::<Option<_>>()?;
        let kept = self.new_vreg(self.agpr_class(bits_of(self.editor, &tuple)?)?);
        let user = forms::if_legal(self.editor.function, self.with_operand(site, RegOperand::read(kept).into()))?;
        self.add(
            Place::Before(site.inst),
            site.inst,
            forms::sequence(self.editor.function, RegOperand::write(kept), &parts),
        );
        self.rewrite(site.inst, user, AGPR_SOURCE)
    }

    /// Makes a copy between banks the instruction that it will be, where coalescing could not remove it.
    pub(super) fn copy_to_agpr_move(&mut self, id: InstId) -> Option<()> {
        let editor = &*self.editor;
        let [Operand::Reg(result), Operand::Reg(source)] = editor[id].operands[..] else { return None };
        if editor[id].opcode.name != "COPY" || bits_of(editor, &result)? != 32 {
            return None;
        }
        let can_mix_banks = editor.target().has(Feature::Gfx90aInsts);
        let name = match (bank_of(editor, &result)?, bank_of(editor, &source)?) {
            (Bank::Accumulator, Bank::Vector) if !can_mix_banks || constant(editor, &source.into()).is_some() => {
                "V_ACCVGPR_WRITE_B32_e64"
            }
            (Bank::Vector, Bank::Accumulator) if !can_mix_banks => "V_ACCVGPR_READ_B32_e64",
            (Bank::Accumulator, Bank::Accumulator) if self.share_a_tuple(&result, &source) => "V_ACCVGPR_MOV_B32",
            _ => return None,
        };
        let new = forms::build(editor.function, name, &[(Role::Dst, result.into()), (Role::Src0, source.into())])?;
        self.rewrite(id, forms::if_legal(editor.function, new)?, AGPR_MOVE)
    }

    /// Whether the only use of `result` is beside `source` in a `REG_SEQUENCE`, so that they need two registers.
    fn share_a_tuple(&self, result: &RegOperand, source: &RegOperand) -> bool {
        let Some(&[site]) = result.reg.as_virtual().map(|vreg| self.editor.uses(vreg)) else { return false };
        forms::sequence_parts(&self.editor[site.inst])
            .is_some_and(|parts| parts.iter().any(|(part, _)| reread(*part) == reread(*source)))
    }

    /// The place where a block's `PHI`s have their values: after them, and after its `SI_END_CF`.
    fn after_prologue(&mut self, block: BlockId) -> Place {
        let editor = &*self.editor;
        let in_prologue = |&id: &InstId| {
            let inst = &editor[id];
            inst.is_phi() || is_annotation(inst) || inst.opcode.name == "SI_END_CF"
        };
        let find = || editor.insts(block).take_while(in_prologue).last().map_or(Place::Start(block), Place::After);
        *self.prologue_ends.entry(block).or_insert_with(find)
    }

    pub(super) fn keep_phi_in_agprs(&mut self, id: InstId) -> Option<()> {
        let result = *self.editor[id].operands.first()?.as_reg()?;
        if !self.editor.target().has(Feature::Mai) || bank_of(self.editor, &result)? != Bank::Vector {
            return None;
        }
        let class = self.agpr_class(bits_of(self.editor, &result)?)?;
        let input = |position| {
            let site = id.site(position);
            let (reg, from) = (*self.editor[site].as_reg()?, phi_predecessor(self.editor, site)?);
            Some((site, from, reg, self.agpr_behind(&reg, self.values.reader(self.editor, site))))
        };
        let inputs: Vec<_> = (1..self.editor[id].operands.len()).step_by(2).map(input).collect::<Option<_>>()?;
        // A copy before the terminators could not read what one of them defines.
        let is_late = |reg: &RegOperand| {
            definition(self.editor, reg)
                .is_some_and(|def| self.editor[def].opcode.effects.contains(Effects::TERMINATOR))
        };
        if inputs.iter().all(|input| input.3.is_none()) || inputs.iter().any(|input| is_late(&input.2)) {
            return None;
        }
        let mut phi = self.editor[id].clone();
        for (site, from, reg, agpr) in inputs {
            let agpr = agpr.unwrap_or_else(|| {
                let copied = self.new_vreg(class);
                let copy = forms::copy(self.editor.function, RegOperand::write(copied), reread(reg));
                let copy = self.add(self.editor.before_terminators(from), id, copy);
                self.values.exec.set(copy, self.values.exec.at_use(self.editor, site));
                self.copy_to_move(copy);
                RegOperand::read(copied)
            });
            phi.operands[site.operand] = agpr.into();
        }
        let merged = self.new_vreg(class);
        phi.operands[0] = RegOperand::write(merged).into();
        self.rewrite(id, phi, AGPR_PHI);
        let place = self.after_prologue(self.editor.block_of(id));
        self.add(place, id, forms::copy(self.editor.function, result, RegOperand::read(merged)));
        Some(())
    }

    pub(super) fn share_agpr_phi_inputs(&mut self, block: BlockId) {
        let target = self.editor.target();
        if !target.has(Feature::Mai) || target.has(Feature::Gfx90aInsts) {
            return;
        }
        let mut readers: FxHashMap<RegOperand, Vec<Site>> = FxHashMap::default();
        for phi in self.editor.insts(block).take_while(|&id| self.editor[id].is_phi()) {
            for site in (1..self.editor[phi].operands.len()).map(|position| phi.site(position)) {
                let is_agpr_dword = |reg: &&RegOperand| {
                    reg.sub.is_some_and(|sub| sub.bits() == 32) && bank_of(self.editor, reg) == Some(Bank::Accumulator)
                };
                if let Some(reg) = self.editor[site].as_reg().filter(is_agpr_dword) {
                    readers.entry(reread(*reg)).or_default().push(site);
                }
            }
        }
        let mut shared: Vec<_> = readers.into_iter().filter(|(_, sites)| sites.len() > 1).collect();
        shared.sort_unstable_by_key(|(_, sites)| sites[0]);
        for (input, sites) in shared {
            self.share_input(input, &sites);
        }
    }

    fn share_input(&mut self, input: RegOperand, sites: &[Site]) -> Option<()> {
        let def = definition(self.editor, &input)?;
        let place =
            if self.editor[def].is_phi() { self.after_prologue(self.editor.block_of(def)) } else { Place::After(def) };
        let temporary = self.new_vreg(RegClass::of(Bank::Vector, 32, self.editor.target())?);
        let shared = self.new_vreg(self.agpr_class(32)?);
        let operands = [(Role::Dst, RegOperand::write(temporary).into()), (Role::Src0, input.into())];
        let read = self.add(place, def, forms::build(self.editor.function, "V_ACCVGPR_READ_B32_e64", &operands)?);
        let copy = forms::copy(self.editor.function, RegOperand::write(shared), RegOperand::read(temporary));
        self.add(Place::After(read), def, copy);
        sites.iter().for_each(|&site| self.editor.set_operand(site, RegOperand::read(shared)));
        self.editor.fired(AGPR_SHARED_INPUT);
        Some(())
    }

    pub(super) fn load_into_agprs(&mut self, id: InstId) -> Option<()> {
        if !self.editor[id].opcode.effects.contains(Effects::LOADS) || !self.editor.target().has(Feature::Gfx90aInsts) {
            return None;
        }
        let loaded = self
            .result(id)
            .filter(|&vreg| self.is_vgpr(&RegOperand::read(vreg)) && !self.editor.uses(vreg).is_empty())?;
        let mut on_the_way = vec![loaded];
        let (mut next, mut arrives) = (0, false);
        while let Some(&vreg) = on_the_way.get(next) {
            next += 1;
            for site in self.editor.uses(vreg) {
                let hands_on = matches!(self.editor[site.inst].opcode.name, "COPY" | "REG_SEQUENCE");
                let result = self.result(site.inst).filter(|_| hands_on && on_the_way.len() < FOLLOWED)?;
                match self.editor.class(result)?.bank() {
                    Bank::Accumulator => arrives = true,
                    Bank::Vector | Bank::VectorOrAccumulator if !on_the_way.contains(&result) => {
                        on_the_way.push(result)
                    }
                    Bank::Vector | Bank::VectorOrAccumulator => {}
                    _ => return None,
                }
            }
        }
        let reclassed = |&vreg: &VReg| Some((vreg, self.agpr_class(self.editor.class(vreg)?.bits())?));
        let classes: Vec<_> = on_the_way.iter().map(reclassed).collect::<Option<_>>().filter(|_| arrives)?;
        let before = self.editor.class(loaded)?;
        self.editor.set_class(loaded, classes[0].1);
        if !forms::is_legal(self.editor.function, &self.editor[id]) {
            self.editor.set_class(loaded, before);
            return None;
        }
        classes.into_iter().for_each(|(vreg, class)| self.editor.set_class(vreg, class));
        self.editor.fired(AGPR_LOAD);
        Some(())
    }
}
