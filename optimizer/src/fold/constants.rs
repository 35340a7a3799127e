//! Constants as immediates.
//!
//! The opcode table says which bits an operand reads from an immediate. A fold is made only if those are the bits that
//! it read from the register, which rules out every truncated literal and wrongly widened inline constant.

use gcn_tv_mir::{Encoding, Feature, Inst, Operand, Role, Traits, ValueType};

use super::sources::Fitted;
use super::{CHANGE_FORM, Folder, IMMEDIATE, PACKED_IMMEDIATE, SPLAT};
use crate::analysis::values::{bits_of, dwords};
use crate::arithmetic::Word;
use crate::arithmetic::immediate::{Packed, part, splat};
use crate::editor::Site;
use crate::forms::{self, OP_SEL, OP_SEL_HI, are_clear};

impl Folder<'_, '_> {
    /// The immediate that gives `bits` in the operand at `position`.
    pub(super) fn immediate_for(&self, inst: &Inst, position: usize, bits: i64) -> Option<i64> {
        let (opcode, target) = (inst.opcode, self.editor.target());
        let imm = opcode.immediate_for(position, bits as u64, target)?;
        let spec = opcode.operands[position];
        // The manuals and LLVM disagree on how an integer literal widens to 64 bits, so it must not matter.
        let widens = spec.bits_on(target) == 64 && spec.ty != ValueType::F64 && opcode.encoding != Encoding::Pseudo;
        let is_literal = opcode.constant(position, imm, target)?.literal.is_some();
        (!widens || !is_literal || (0..1 << 31).contains(&imm)).then_some(imm)
    }

    fn is_inline(&self, inst: &Inst, position: usize, imm: i64) -> bool {
        inst.opcode.constant(position, imm, self.editor.target()).is_some_and(|constant| constant.literal.is_none())
    }

    pub(super) fn fold_constant(&mut self, site: Site, mut value: i64) -> Option<()> {
        let inst = &self.editor[site.inst];
        let spec = inst.opcode.operands[site.operand];
        // A matrix operand repeats its constant, and what a mixed-precision one reads depends on its modifiers.
        if inst.opcode.encoding == Encoding::Matrix && spec.role == Role::Src2
            || (inst.opcode.is(Traits::MIXED) && value != 0)
        {
            return None;
        }
        if matches!(spec.ty, ValueType::PackedI16 | ValueType::PackedF16 | ValueType::PackedBf16)
            && self.fold_packed(site, value).is_some()
        {
            return Some(());
        }
        let mut trial = self.editor[site.inst].clone();
        let modifiers = spec.role.modifiers().and_then(|role| Some((role, trial.imm(role)?)));
        if let Some((role, bits)) = modifiers.filter(|(_, bits)| bits & OP_SEL != 0)
            && matches!(spec.ty, ValueType::I16 | ValueType::F16 | ValueType::Bf16)
        {
            // An immediate has no high half to select.
            if bits_of(self.editor, self.editor.reg(site))? != 32 || !are_clear(&trial, &[Role::OpSel]) {
                return None;
            }
            value = part(Word::of(value), 16, 16).imm();
            *trial.operand_mut(role)? = Operand::Imm(bits & !OP_SEL);
        }
        // An operand that takes no immediate may still get one in another form, where it is spelled as a move spells it.
        let imm = match self.immediate_for(&trial, site.operand, value) {
            None if trial.opcode.constant(site.operand, 0, self.editor.target()).is_none() => value,
            imm => imm?,
        };
        trial.operands[site.operand] = Operand::Imm(imm);
        let fitted = self.fit(site, trial).filter(|fitted| self.keeps_constant(site, fitted, imm, value))?;
        self.commit(site.inst, fitted, IMMEDIATE)
    }

    /// Whether `imm` gives `value` in the operand that it ended up in.
    fn keeps_constant(&self, site: Site, fitted: &Fitted, imm: i64, value: i64) -> bool {
        let (inst, target) = (&fitted.inst, self.editor.target());
        let bits = match self.editor[site.inst].opcode.operands[site.operand] {
            spec if matches!(spec.ty, ValueType::I16 | ValueType::F16 | ValueType::Bf16) => 16,
            spec => spec.bits_on(target).clamp(32, 64),
        };
        let gives = |position: usize| {
            let read = inst.opcode.constant(position, imm, target);
            read.is_some_and(|read| Word(read.bits ^ value as u64).low(bits).0 == 0)
                && (bits < 64 || self.immediate_for(inst, position, value).is_some())
        };
        let is_source = |role| matches!(role, Role::Src0 | Role::Src1 | Role::Src2 | Role::Imm);
        let mut holders = inst
            .opcode
            .operands
            .iter()
            .enumerate()
            .filter(|&(position, spec)| is_source(spec.role) && inst.operands[position] == Operand::Imm(imm));
        if fitted.by.is_none() { gives(site.operand) } else { holders.all(|(position, _)| gives(position)) }
    }

    /// Finds an inline constant for a packed source whose own bits would need a literal.
    fn fold_packed(&mut self, site: Site, value: i64) -> Option<()> {
        let (inst, function) = (&self.editor[site.inst], &*self.editor.function);
        let role = inst.opcode.operands[site.operand].role;
        let modifiers = inst.imm(role.modifiers()?)?;
        let as_is =
            self.immediate_for(inst, site.operand, value).is_some_and(|imm| self.is_inline(inst, site.operand, imm));
        if as_is || !inst.opcode.is(Traits::PACKED) || !are_clear(inst, &[Role::OpSel, Role::OpSelHi]) {
            return None;
        }
        let inlined = |inst: &Inst, packed: Packed<u64>| {
            packed.spellings().into_iter().filter_map(|spelling| spelling.get()).find_map(
                |Packed { value, selects }| {
                    let imm = self
                        .immediate_for(inst, site.operand, value.imm())
                        .filter(|&imm| self.is_inline(inst, site.operand, imm))?;
                    let selects = i64::from(selects[0]) * OP_SEL + i64::from(selects[1]) * OP_SEL_HI;
                    let mut new = inst.clone();
                    new.operands[site.operand] = Operand::Imm(imm);
                    *new.operand_mut(role.modifiers()?)? = Operand::Imm(modifiers & !(OP_SEL | OP_SEL_HI) | selects);
                    forms::if_legal(function, new)
                },
            )
        };
        let packed = Packed { value: Word::of(value), selects: [modifiers & OP_SEL != 0, modifiers & OP_SEL_HI != 0] };
        let new = inlined(inst, packed).or_else(|| {
            let opposite = match (inst.opcode.name, role) {
                ("V_PK_ADD_U16", Role::Src1) => "V_PK_SUB_U16",
                ("V_PK_SUB_U16", Role::Src1) => "V_PK_ADD_U16",
                _ => return None,
            };
            let wraps = are_clear(inst, &[Role::Clamp]) && modifiers & !(OP_SEL | OP_SEL_HI) == 0;
            let mut opposite = forms::recast(function, inst, opposite, &[]).filter(|_| wraps)?;
            opposite.flags.remove(forms::NO_WRAP);
            inlined(&opposite, packed.negated())
        })?;
        self.rewrite(site.inst, new, PACKED_IMMEDIATE)
    }

    pub(super) fn fold_splat(&mut self, site: Site) -> Option<()> {
        let (inst, function) = (&self.editor[site.inst], &*self.editor.function);
        let spec = inst.opcode.operands[site.operand];
        let wide_elements = matches!(spec.ty, ValueType::I32 | ValueType::F32 | ValueType::F64);
        if inst.opcode.encoding != Encoding::Matrix
            || spec.role != Role::Src2
            || function.target.has(Feature::MfmaInlineLiteralBug)
        {
            return None;
        }
        let element_dwords = if spec.ty == ValueType::F64 { 2 } else { 1 };
        let element = splat(&dwords(self.editor, self.editor.reg(site))?, element_dwords).get()?.imm();
        if !wide_elements && element != 0 {
            return None;
        }
        let untied = inst.opcode.untied().unwrap_or(inst.opcode);
        let mut new = forms::recast(function, inst, untied.name, &[])?;
        let position = new.opcode.position(Role::Src2)?;
        let imm = self.immediate_for(&new, position, element).filter(|&imm| self.is_inline(&new, position, imm))?;
        new.operands[position] = Operand::Imm(imm);
        let by = (new.opcode != inst.opcode).then_some(CHANGE_FORM);
        self.commit(site.inst, Fitted { inst: forms::if_legal(function, new)?, by }, SPLAT)
    }
}
