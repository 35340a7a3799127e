//! Instructions that constant or equal sources turn into moves.

use gcn_tv_mir::{Bank, Effects, Encoding, Generation, Inst, Operand, RegFile, RegOperand, Role, Traits, Transfer};

use super::{CONSTANT_RESULT, Folder, IDENTITY, SELECT, ZERO_HIGH_BITS};
use crate::Rule;
use crate::analysis::physical::side_results_are_dead;
use crate::analysis::values::{bank_of, bits_of, constant, definition, handed_on_by};
use crate::arithmetic::Word;
use crate::arithmetic::integer::{Binary, Operation, complement, keeps_low_bits};
use crate::editor::InstId;
use crate::forms::{MODIFIERS, are_clear, reread};

impl Folder<'_, '_> {
    pub(super) fn simplify(&mut self, id: InstId) -> Option<()> {
        let opcode = self.editor[id].opcode;
        let is_select = opcode.facts.stem == "CNDMASK" && opcode.source_type()?.width >= 32;
        let is_plain = matches!(opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64)
            || (is_select && opcode.encoding == Encoding::Pseudo);
        if !is_plain || opcode.effects.contains(Effects::TERMINATOR) {
            return None;
        }
        // Only a select gets simpler without a constant source.
        let may_be_constant =
            |operand: &Operand| operand.as_reg().is_none_or(|reg| handed_on_by(self.editor, reg).is_some());
        let mut sources = [Role::Src0, Role::Src1].into_iter().filter_map(|role| self.editor[id].operand(role));
        if !(is_select || sources.any(may_be_constant)) || !are_clear(&self.editor[id], MODIFIERS) {
            return None;
        }
        self.result(id)?;
        match opcode.operation {
            _ if is_select => self.simplify_select(id),
            "S_NOT_B32" | "V_NOT_B32" => self.simplify_not(id, 32),
            "S_NOT_B64" => self.simplify_not(id, 64),
            _ => self.simplify_binary(id, Binary::of_opcode(opcode)?),
        }
    }

    /// The constant that the instruction reads in the source `role`.
    pub(super) fn source_constant(&self, id: InstId, role: Role) -> Option<Word<u64>> {
        let inst = &self.editor[id];
        match inst.operand(role)? {
            Operand::Imm(imm) => {
                Some(inst.opcode.constant(inst.opcode.position(role)?, *imm, self.editor.target())?.bits as i64)
            }
            operand => constant(self.editor, operand),
        }
        .map(Word::of)
    }

    fn simplify_not(&mut self, id: InstId, bits: u32) -> Option<()> {
        let result = complement(self.source_constant(id, Role::Src0)?, bits);
        self.become_value(id, Operand::Imm(result.imm()), CONSTANT_RESULT)
    }

    fn simplify_binary(&mut self, id: InstId, binary: Binary) -> Option<()> {
        const SOURCES: [Role; 2] = [Role::Src0, Role::Src1];
        let (position, known) = match SOURCES.map(|role| self.source_constant(id, role)) {
            [Some(first), Some(second)] => {
                return self.become_value(id, Operand::Imm(binary.evaluate([first, second]).imm()), CONSTANT_RESULT);
            }
            [Some(known), None] => (0, known),
            [None, Some(known)] => (1, known),
            [None, None] => return None,
        };
        let other = self.editor[id].operand(SOURCES[1 - position])?.clone();
        if let Some(result) = binary.absorbed(position, known).get() {
            self.become_value(id, Operand::Imm(result.imm()), CONSTANT_RESULT)
        } else if binary.is_identity(position, known).holds() {
            self.become_value(id, other, IDENTITY)
        } else if binary.operation == Operation::And && binary.bits == 32 {
            let def = definition(self.editor, other.as_reg()?)?;
            let bits = significant_bits(&self.editor[def], self.editor.target().generation())?;
            // In a lane that the definition skipped, only the mask makes the high bits zero.
            let written = self.values.exec.has_written(self.editor, &self.values.flow, def, self.values.exec.at(id));
            (written && keeps_low_bits(known, bits).holds()).then(|| self.become_value(id, other, ZERO_HIGH_BITS))?
        } else {
            None
        }
    }

    fn simplify_select(&mut self, id: InstId) -> Option<()> {
        let inst = &self.editor[id];
        let arm = |role| match self.source_constant(id, role) {
            Some(known) => Some(Operand::Imm(known.imm())),
            None => inst.operand(role).map(|arm| arm.as_reg().map_or(arm.clone(), |reg| reread(*reg).into())),
        };
        let (if_clear, if_set) = (arm(Role::Src0)?, arm(Role::Src1)?);
        let condition = inst.operand(Role::Src2).and_then(|mask| constant(self.editor, mask));
        let chosen = match condition {
            Some(-1) => if_set,
            _ if condition == Some(0) || if_clear == if_set => if_clear,
            _ => return None,
        };
        self.become_value(id, chosen, SELECT)
    }

    /// Turns the instruction into a move or copy of `value`, unless something needs its other results.
    fn become_value(&mut self, id: InstId, value: Operand, rule: Rule) -> Option<()> {
        let result: RegOperand = *self.editor.reg(id.site(0));
        if !side_results_are_dead(self.editor, id) {
            return None;
        }
        match value {
            Operand::Reg(source) => {
                // A copy out of exec or VCC would hide the patterns that later passes look for.
                let plain = bank_of(self.editor, &source).is_some_and(|bank| bank != Bank::LaneBoolean)
                    || source.reg.as_physical().is_some_and(|reg| reg.file != RegFile::Special);
                let fits = bits_of(self.editor, &source) == bits_of(self.editor, &result);
                (plain && fits).then(|| self.hand_on(id, source, rule))?
            }
            _ => self.rewrite(id, self.move_of(result, value)?, rule),
        }
    }
}

/// How many low bits of the instruction's 32-bit result may be set, where that is fewer than all.
pub(super) fn significant_bits(inst: &Inst, generation: Generation) -> Option<u32> {
    /// Before gfx10 these clear the high half of their result. The opcodes that gfx9 added keep it.
    const CLEARING: &[&str] = &[
        "V_ADD_F16",
        "V_ADD_U16",
        "V_ASHRREV_I16",
        "V_CEIL_F16",
        "V_COS_F16",
        "V_CVT_F16_F32",
        "V_CVT_F16_I16",
        "V_CVT_F16_U16",
        "V_DIV_FIXUP_F16",
        "V_EXP_F16",
        "V_FLOOR_F16",
        "V_FMA_F16",
        "V_FRACT_F16",
        "V_FREXP_EXP_I16_F16",
        "V_FREXP_MANT_F16",
        "V_LDEXP_F16",
        "V_LOG_F16",
        "V_LSHLREV_B16",
        "V_LSHRREV_B16",
        "V_MAD_F16",
        "V_MAD_I16",
        "V_MAD_U16",
        "V_MAX_F16",
        "V_MAX_I16",
        "V_MAX_U16",
        "V_MIN_F16",
        "V_MIN_I16",
        "V_MIN_U16",
        "V_MUL_F16",
        "V_MUL_LO_U16",
        "V_RCP_F16",
        "V_RNDNE_F16",
        "V_RSQ_F16",
        "V_SIN_F16",
        "V_SQRT_F16",
        "V_SUBREV_F16",
        "V_SUBREV_U16",
        "V_SUB_F16",
        "V_SUB_U16",
        "V_TRUNC_F16",
    ];
    const CLEARING_ON_GFX8: &[&str] = &["V_MAC_F16", "V_MADAK_F16", "V_MADMK_F16"];
    let (opcode, operation) = (inst.opcode, inst.opcode.operation);
    let loads =
        opcode.effects == Effects::LOADS && !opcode.is(Traits::STATUS) && opcode.encoding != Encoding::ScalarMemory;
    let zero_extends = |moved: &Transfer| loads && moved.width < 32 && !moved.signed && moved.half.is_none();
    let clears = matches!(opcode.encoding, Encoding::E32 | Encoding::E64)
        && opcode.position(Role::OpSel).is_none()
        && ((generation <= Generation::Gfx9 && CLEARING.contains(&operation))
            || (generation == Generation::Gfx8 && CLEARING_ON_GFX8.contains(&operation)));
    opcode.facts.transfer.filter(zero_extends).map(|moved| moved.width.into()).or(clears.then_some(16))
}
