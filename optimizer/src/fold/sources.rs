//! Folding into the sources of an instruction, in whichever of its forms can take the new operand.

use gcn_tv_mir::{Accepts, Bank, Encoding, Inst, Operand, RegFlags, RegOperand, Role, SubReg};
use smallvec::SmallVec;

use super::{ADDRESS, CHANGE_FORM, COMMUTE, Folder, REGISTER, SHRINK, SUBREGISTER};
use crate::Rule;
use crate::analysis::physical::is_dead_after;
use crate::analysis::values::{bank_of, bits_of, constant_of_origin, handed_on_by, origin, step};
use crate::editor::{InstId, Kind, Place, Site};
use crate::forms;

/// A legal instruction to replace another, and the rule that changed its form, if one did.
pub(super) struct Fitted {
    pub inst: Inst,
    pub by: Option<Rule>,
}

impl Folder<'_, '_> {
    /// Folds into one source. That moves it up a chain of bounded length, and may make room for another.
    pub(super) fn fold_sources(&mut self, id: InstId) -> Option<()> {
        let opcode = self.editor[id].opcode;
        // These pseudos mark the very register that they read.
        let marks = matches!(opcode.name, "WQM" | "SOFT_WQM" | "STRICT_WQM" | "STRICT_WWM" | "WWM_COPY");
        if opcode.encoding == Encoding::Generic || marks {
            return None;
        }
        self.foldable_sites(id).into_iter().find_map(|(_, site)| self.fold_source(site))
    }

    /// The sources that moves define, each with its move. Those of earlier moves come first, and so get the room for a literal.
    fn foldable_sites(&self, id: InstId) -> SmallVec<[(InstId, Site); 4]> {
        let (editor, opcode) = (&*self.editor, self.editor[id].opcode);
        let mut sites = SmallVec::new();
        for site in (opcode.results..opcode.operands.len()).map(|position| id.site(position)) {
            let def = editor[site].as_reg().and_then(|reg| handed_on_by(editor, reg));
            if let Some(def) = def.filter(|&def| editor.is(def, Kind::MOVE | Kind::REG_SEQUENCE)) {
                sites.push((def, site));
            }
        }
        sites.sort_unstable();
        sites
    }

    fn fold_source(&mut self, site: Site) -> Option<()> {
        // LLVM's SDWA conversion chooses these operands itself, within limits that differ by target.
        if self.editor[site.inst].opcode.encoding == Encoding::Sdwa {
            return None;
        }
        let origin = origin(self.editor, self.editor.reg(site));
        constant_of_origin(self.editor, &origin)
            .and_then(|value| self.fold_constant(site, value))
            .or_else(|| self.fold_splat(site))
            .or_else(|| self.fold_address(site, origin))
            .or_else(|| self.fold_register(site))
            .or_else(|| self.keep_source_in_agprs(site))
    }

    fn fold_address(&mut self, site: Site, address: Operand) -> Option<()> {
        if !matches!(address, Operand::Frame(_) | Operand::Symbol(_)) {
            return None;
        }
        self.fold_frame_access(site, &address).or_else(|| {
            let fitted = self.fit_address(site, address)?;
            self.commit(site.inst, fitted, ADDRESS)
        })
    }

    fn fold_register(&mut self, site: Site) -> Option<()> {
        let reg = *self.editor.reg(site);
        let stand_ins = self.values.stand_ins(self.editor, &reg, self.values.reader(self.editor, site));
        // The inputs of a tuple become its parts when registers are coalesced, so reading them would save nothing.
        let copies = stand_ins.iter().take_while(|(copy, _)| self.editor.is(*copy, Kind::MOVE)).count();
        stand_ins[..copies].iter().rev().find_map(|&(_, source)| {
            let source = self.as_source(source)?;
            let fitted = self.fit_register(site, source)?;
            self.commit(site.inst, fitted, if reg.sub.is_some() { SUBREGISTER } else { REGISTER })
        })
    }

    /// How an operand spells `reg`: the low half of an SGPR is the whole dword, and its high half has no spelling.
    pub(super) fn as_source(&self, reg: RegOperand) -> Option<RegOperand> {
        let class = self.editor.class(reg.reg.as_virtual()?)?;
        match (class.bank(), bits_of(self.editor, &reg)?, reg.sub) {
            (Bank::LaneBoolean, ..) => None,
            (Bank::Scalar, 16, Some(half)) if half.first % 2 == 0 && class.bits() >= 32 => {
                Some(RegOperand { sub: (class.bits() > 32).then_some(SubReg { halves: 2, ..half }), ..reg })
            }
            (Bank::Scalar, 16, _) => None,
            _ => Some(reg),
        }
    }

    /// Fits `source` into the site, narrowing its class if that is what it takes.
    fn fit_register(&mut self, site: Site, source: RegOperand) -> Option<Fitted> {
        let spec = self.editor[site.inst].opcode.operands[site.operand];
        let can_move = matches!(spec.role, Role::Src0 | Role::Src1 | Role::Src2);
        if bank_of(self.editor, &source)? == Bank::Scalar && !spec.accepts.contains(Accepts::SGPR) && !can_move {
            return None;
        }
        let trial = self.with_operand(site, source.into());
        if self.has_room_for_addresses(&trial) && self.editor.function.constrain_operands(&trial) {
            return Some(Fitted { inst: trial, by: None });
        }
        self.fit(site, trial)
    }

    pub(super) fn with_operand(&self, site: Site, operand: Operand) -> Inst {
        let mut inst = self.editor[site.inst].clone();
        inst.operands[site.operand] = operand;
        inst
    }

    /// A legal form of `trial`, which is the instruction of `site` with a new operand there.
    pub(super) fn fit(&self, site: Site, trial: Inst) -> Option<Fitted> {
        let function = &*self.editor.function;
        let is_encodable = |inst: &Inst| forms::is_legal(function, inst) && self.has_room_for_addresses(inst);
        if is_encodable(&trial) {
            return Some(Fitted { inst: trial, by: None });
        }
        let role = trial.opcode.operands[site.operand].role;
        let constant = trial.operands[site.operand].as_imm();
        let legal = |inst: Option<Inst>, rule| Some(Fitted { inst: inst.filter(is_encodable)?, by: Some(rule) });
        match role {
            Role::Src0 | Role::Src1 => legal(forms::commuted(function, &trial), COMMUTE),
            Role::Src2 => legal(forms::three_address(function, &trial), CHANGE_FORM),
            _ => None,
        }
        .or_else(|| legal(self.with_constant_field(site, &trial, constant?), CHANGE_FORM))
        .or_else(|| legal(self.shrunk(site, &trial), SHRINK))
    }

    /// The form that has a field for the constant at `site`.
    fn with_constant_field(&self, site: Site, trial: &Inst, constant: i64) -> Option<Inst> {
        let (function, role) = (&*self.editor.function, trial.opcode.operands[site.operand].role);
        if trial.opcode.operation == "S_SETREG_B32" {
            let opcode = trial.opcode.with_operation("S_SETREG_IMM32_B32")?;
            let mut inst = trial.clone();
            inst.opcode = opcode;
            return Some(inst);
        }
        // A vector literal makes the instruction longer, which pays only if the move goes away.
        let pays = trial.opcode.encoding == Encoding::Scalar || self.is_only_use(site);
        forms::with_constant(function, trial, role, constant).filter(|_| pays)
    }

    /// Whether the moves behind the register at `site` serve nothing else.
    pub(super) fn is_only_use(&self, site: Site) -> bool {
        let alone = |reg: &RegOperand| reg.reg.as_virtual().is_some_and(|vreg| self.editor.uses(vreg).len() == 1);
        let reg = self.editor.reg(site);
        alone(reg) && step(self.editor, reg).is_some_and(|step| step.source.as_reg().is_none_or(alone))
    }

    /// The 32-bit form of a carry-writing instruction, whose `src0` takes a literal. It writes its carry to VCC.
    fn shrunk(&self, site: Site, trial: &Inst) -> Option<Inst> {
        let (editor, function) = (&*self.editor, &*self.editor.function);
        let carry = trial.operand(Role::CarryOut)?.as_reg()?.reg.as_virtual()?;
        // In a chain the carry would need a copy out of VCC, and the address pattern of `si-load-store-opt` would go.
        let is_chained = |user: &Site| editor[user.inst].operand(Role::CarryOut).is_some();
        if trial.operands[site.operand].as_reg().is_some() || editor.uses(carry).iter().any(is_chained) {
            return None;
        }
        let ordered = match trial.opcode.operands[site.operand].role {
            Role::Src0 => trial.clone(),
            _ => forms::commuted(function, trial)?,
        };
        let short = ordered.opcode.in_encoding(Encoding::E32).filter(|_| ordered.opcode.encoding == Encoding::E64)?;
        let shrunk = forms::recast(function, &ordered, short.name, &[(Role::CarryOut, None)])?;
        is_dead_after(editor, site.inst, editor.target().vcc()).then_some(shrunk)
    }

    pub(super) fn commit(&mut self, id: InstId, Fitted { mut inst, by }: Fitted, rule: Rule) -> Option<()> {
        if by == Some(SHRINK) {
            let carry = *self.editor[id].operand(Role::CarryOut)?.as_reg()?;
            let (vreg, vcc) = (carry.reg.as_virtual()?, self.editor.target().vcc());
            if self.editor.uses(vreg).is_empty() && self.editor.debug_uses(vreg).is_empty() {
                forms::mark_dead(&mut inst, vcc);
            } else {
                let from = RegOperand { flags: RegFlags::KILLED, ..RegOperand::read(vcc) };
                self.add(Place::After(id), id, forms::copy(self.editor.function, carry, from));
            }
        }
        by.into_iter().for_each(|by| self.editor.fired(by));
        self.rewrite(id, inst, rule)
    }
}
