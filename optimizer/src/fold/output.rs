//! Clamps and multiplications that the instruction before them can do with its output modifiers.
//!
//! The hardware scales a result first and clamps it afterwards. It ignores the scale in IEEE mode and while it keeps
//! denormal results, and a scaled zero loses its sign.

use gcn_tv_mir::{Encoding, Generation, Inst, InstFlags, Number, Operand, RegOperand, Role, Traits, Type, ValueType};

use super::simplify::significant_bits;
use super::{CLAMP, Folder, OUTPUT_MODIFIER};
use crate::Rule;
use crate::analysis::effects::may_raise;
use crate::analysis::values::definition;
use crate::editor::InstId;
use crate::forms::{self, OP_SEL_HI, are_clear, reread};

/// For `omod` 1, 2 and 3: the factors 2, 4 and 0.5 as f16, f32 and f64.
const FACTORS: [[u64; 3]; 3] = [
    [0x4000, 0x4000_0000, 0x4000_0000_0000_0000],
    [0x4400, 0x4080_0000, 0x4010_0000_0000_0000],
    [0x3800, 0x3f00_0000, 0x3fe0_0000_0000_0000],
];

impl Folder<'_, '_> {
    /// `max(x, x)` with `clamp` is how LLVM spells a clamp of `x`.
    pub(super) fn fold_clamp(&mut self, id: InstId) -> Option<()> {
        let inst = &self.editor[id];
        let unmodified = match inst.opcode.operation {
            "V_MAX_F16" | "V_MAX_F32" | "V_MAX_F64" | "V_MAX_NUM_F64" if inst.opcode.encoding == Encoding::E64 => 0,
            "V_PK_MAX_F16" => OP_SEL_HI,
            _ => return None,
        };
        let plain = [Role::Src0Modifiers, Role::Src1Modifiers].iter().all(|&role| inst.imm(role) == Some(unmodified))
            && are_clear(inst, &[Role::Omod, Role::OpSel, Role::NegLo, Role::NegHi]);
        if !plain || inst.imm(Role::Clamp)? == 0 {
            return None;
        }
        self.move_into_definition(id, self.repeated_source(id)?, (Role::Clamp, 1), CLAMP)
    }

    pub(super) fn fold_output_modifier(&mut self, id: InstId) -> Option<()> {
        let (inst, mode) = (&self.editor[id], self.editor.function.mode);
        let Type { number, width } = inst.opcode.source_type()?;
        let (column, bits, keeps_denormals) = match (number, width) {
            (Number::Float, 16) => (0, 16, mode.f64_f16_output_denormals),
            (Number::Float, 32) => (1, 32, mode.f32_output_denormals),
            (Number::Float, 64) => (2, 64, mode.f64_f16_output_denormals),
            _ => return None,
        };
        let ignores_zero_sign = || {
            inst.flags.contains(InstFlags::NO_SIGNED_ZEROS)
                || self.editor.function.attribute("no-signed-zeros-fp-math") == Some("true")
        };
        if mode.ieee
            || keeps_denormals
            || !ignores_zero_sign()
            || inst.opcode.encoding != Encoding::E64
            || !are_clear(inst, forms::MODIFIERS)
        {
            return None;
        }
        let scaled_by = |factor: Role, source: Role| {
            let factor = self.source_constant(id, factor)?.low(bits).0;
            Some((FACTORS.iter().position(|row| row[column] == factor)? as i64 + 1, *inst.operand(source)?.as_reg()?))
        };
        let (omod, source) = match inst.opcode.facts.stem {
            "MUL" => scaled_by(Role::Src0, Role::Src1).or_else(|| scaled_by(Role::Src1, Role::Src0))?,
            "ADD" => (1, self.repeated_source(id)?),
            _ => return None,
        };
        let unscaled = are_clear(&self.editor[definition(self.editor, &source)?], &[Role::Clamp, Role::Omod]);
        unscaled.then(|| self.move_into_definition(id, source, (Role::Omod, omod), OUTPUT_MODIFIER))?
    }

    fn repeated_source(&self, id: InstId) -> Option<RegOperand> {
        let source = |role| self.editor[id].operand(role)?.as_reg().copied().map(reread);
        source(Role::Src0).filter(|&first| Some(first) == source(Role::Src1))
    }

    /// Sets a field of the instruction that defines `source`, whose only user `id` then just hands it on.
    fn move_into_definition(
        &mut self,
        id: InstId,
        source: RegOperand,
        (role, value): (Role, i64),
        rule: Rule,
    ) -> Option<()> {
        let (editor, function) = (&*self.editor, &*self.editor.function);
        let def = definition(editor, &source).filter(|_| source.sub.is_none())?;
        let (user, producer) = (&editor[id], &editor[def]);
        let takes_modifiers = takes_modifiers(producer, user.opcode.operands.first()?.ty, editor.target().generation());
        let rounds_alike = self.mode_is_fixed && !may_raise(user) && !may_raise(producer);
        let is_only_user = editor.uses(source.reg.as_virtual()?).iter().all(|site| site.inst == id);
        let wrote_all_lanes = self.values.exec.has_written(editor, &self.values.flow, def, self.values.exec.at(id));
        if !(takes_modifiers && rounds_alike && is_only_user && wrote_all_lanes) {
            return None;
        }
        let mut modified = producer.clone();
        *modified.operand_mut(role)? = Operand::Imm(value);
        // A scale may overflow.
        if role == Role::Omod {
            modified.flags.remove(InstFlags::NO_INFS);
        }
        // The modifier needs the 64-bit encoding, so nothing is left to gain from a tied source.
        let untied = forms::three_address(function, &modified).and_then(|inst| forms::if_legal(function, inst));
        let modified = untied.or_else(|| forms::if_legal(function, modified))?;
        self.editor.replace(def, modified);
        self.hand_on(id, reread(source), rule)
    }
}

/// Whether the output modifiers of `producer` act on its result as those of a user of type `ty` would.
fn takes_modifiers(producer: &Inst, ty: ValueType, generation: Generation) -> bool {
    let opcode = producer.opcode;
    let has_fields = matches!(opcode.encoding, Encoding::E64 | Encoding::Packed) && !opcode.is(Traits::DOT);
    let has_same_type = opcode.results == 1 && opcode.operands[0].ty == ty;
    let selects_high_half = opcode.encoding != Encoding::Packed
        && producer.imm(Role::Src0Modifiers).is_some_and(|bits| bits & OP_SEL_HI != 0);
    let writes_high_half = selects_high_half || matches!(opcode.facts.stem, "FMA_MIXHI" | "MAD_MIXHI");
    // Before gfx10 the user also clears the high half of a 16-bit result.
    let clears_alike =
        ty != ValueType::F16 || generation >= Generation::Gfx10 || significant_bits(producer, generation).is_some();
    has_fields && has_same_type && !writes_high_half && clears_alike
}
