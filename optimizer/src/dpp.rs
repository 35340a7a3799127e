//! `gcn-dpp-combine`: a DPP move merges into the instructions that read it.
//!
//! `%t = V_MOV_B32_dpp %old, %x` and `%r = OP %t, %y` become `%r = OP_dpp %new_old, %x, %y`. The move merges into all of
//! its users or none, since one that remains saves nothing. Each user must run on the same lanes as the move, because
//! exec decides which lanes have a source. [`crate::arithmetic::dpp`] says what becomes of `old`.

use gcn_tv_mir::{
    Bank, Effects, Encoding, Feature, Generation, Inst, InstFlags, Opcode, Operand, RegClass, RegFlags, RegOperand,
    Role, SubReg, Type, ValueType,
};

use crate::Rule;
use crate::analysis::effects::writes_exec;
use crate::analysis::physical::{is_dead_after, side_results_are_dead};
use crate::analysis::values::{Values, bank_of, bits_of, constant, is_undefined, overlap, part_of};
use crate::arithmetic::Word;
use crate::arithmetic::dpp::{Controls, old_is_identity};
use crate::arithmetic::integer::Binary;
use crate::editor::{Editor, InstId, Kind, Place, Site};
use crate::forms::{self, OP_SEL, OP_SEL_HI, are_clear, reread};
use crate::pass::{Definition, in_ssa_form};

rules! {
    /// A move merges whose `old` reaches no lane, or is the zero that `bound_ctrl` gives.
    ZERO_FILL = "zero-fill";
    /// A move merges whose `old` is the identity of its user.
    IDENTITY = "identity";
    /// A move merges whose `old` is undefined, as if that were zero or the identity.
    UNDEFINED_OLD = "undefined-old";
    /// A user's sources swap, so that the move feeds `src0`.
    COMMUTE = "commute";
    /// A move merges into users that read it as a part of a `REG_SEQUENCE`.
    THROUGH_SEQUENCE = "through-sequence";
    /// A 64-bit move that cannot merge whole becomes moves that the target has.
    SPLIT = "split";
}

pub(crate) static PASS: Definition = Definition { name: "gcn-dpp-combine", rules: RULES, accepts: in_ssa_form, run };

/// `row_newbcast`, the only controls that a 64-bit operation takes.
const WIDE_CONTROLS: std::ops::RangeInclusive<i64> = 0x150..=0x15f;

/// What an undefined `old` may be taken as.
const IDENTITIES: [Word<u64>; 4] = [Word(0), Word(u64::MAX), Word(1 << 31), Word((1 << 31) - 1)];

pub(crate) fn is_move(inst: &Inst) -> bool {
    matches!(inst.opcode.name, "V_MOV_B32_dpp" | "V_MOV_B64_dpp" | "V_MOV_B64_DPP_PSEUDO")
}

fn run(editor: &mut Editor) {
    if !editor.target().has(Feature::Dpp) || editor.all(Kind::DPP).next().is_none() {
        return;
    }
    let all = editor.function.layout.iter().flat_map(|&block| editor.insts(block));
    let moves: Vec<_> = all.filter(|&id| editor.is(id, Kind::DPP)).collect();
    let mut combiner = Combiner { values: Values::new(editor), editor };
    for &id in moves.iter().rev() {
        if !combiner.editor.is_bundled(id) && combiner.combine(id).is_none() {
            for half in combiner.split(id).into_iter().flatten() {
                combiner.combine(half);
            }
        }
    }
}

struct Combiner<'e, 'f> {
    editor: &'e mut Editor<'f>,
    values: Values,
}

/// The operands that read a move's result.
#[derive(Default)]
struct Readers {
    users: Vec<Site>,
    /// The inputs of the `REG_SEQUENCE`s that it passes through.
    sequences: Vec<Site>,
}

impl Combiner<'_, '_> {
    fn combine(&mut self, id: InstId) -> Option<()> {
        let mov = &self.editor[id];
        let result = mov.operands.first()?.as_reg()?.reg.as_virtual()?;
        let source = mov.operand(Role::Src0)?.as_reg()?.reg.as_virtual()?;
        let class = self.editor.class(result)?;
        let plain = are_clear(mov, &[Role::FetchInactive, Role::Src0Modifiers]);
        if !plain || (class.bits() == 64 && !self.takes_wide(mov)) {
            return None;
        }
        let readers = self.readers(id).filter(|readers| !readers.users.is_empty())?;
        let old = mov.operand(Role::Old)?;
        let olds = match is_undefined(self.editor, old.as_reg()?) {
            true => IDENTITIES.map(Some).to_vec(),
            false => vec![constant(self.editor, old).map(Word::of)],
        };
        let undefined = self.editor.function.new_vreg(class);
        // Even an undefined `old` is one value for all users.
        let merged = olds.into_iter().find_map(|old| {
            let merge = |&site: &Site| Some((site.inst, self.merged(id, old, site, RegOperand::read(undefined))?));
            readers.users.iter().map(merge).collect::<Option<Vec<_>>>()
        })?;
        for (user, (inst, rules)) in merged {
            let identity = inst.operand(Role::Old).and_then(|old| old.as_reg()?.reg.as_virtual());
            self.editor.replace(user, inst);
            identity.into_iter().for_each(|old| self.editor.clear_kills(old));
            rules.into_iter().for_each(|rule| self.editor.fired(rule));
        }
        self.editor.clear_kills(source);
        for site in readers.sequences {
            self.editor.set_flags(site, RegFlags::UNDEF, true);
            self.editor.set_flags(site, RegFlags::KILLED, false);
            self.editor.fired(THROUGH_SEQUENCE);
            let tuple = self.editor.reg(site.inst.site(0)).reg.as_virtual()?;
            if self.editor.uses(tuple).is_empty() && !self.editor.is_removed(site.inst) {
                self.editor.forget_debug_uses(tuple);
                self.editor.remove(site.inst);
            }
        }
        self.editor.forget_debug_uses(result);
        if self.editor.uses(undefined).is_empty() {
            self.editor.remove(id);
        } else {
            let opcode = Opcode::named("IMPLICIT_DEF", self.editor.function.dialect);
            self.editor.replace(id, Inst::new(opcode, vec![RegOperand::write(undefined).into()]));
        }
        Some(())
    }

    fn takes_wide(&self, mov: &Inst) -> bool {
        self.editor.target().has(Feature::Dpp64)
            && mov.imm(Role::DppCtrl).is_some_and(|control| WIDE_CONTROLS.contains(&control))
    }

    /// `None` if anything reads the result on other lanes, or together with other bits.
    fn readers(&self, mov: InstId) -> Option<Readers> {
        let editor = &*self.editor;
        let mut readers = Readers::default();
        for &site in editor.uses(editor.reg(mov.site(0)).reg.as_virtual()?) {
            if editor.reg(site).sub.is_some() {
                return None;
            }
            let Some(Operand::SubRegIndex(part)) = editor[site.inst].operands.get(site.operand + 1) else {
                readers.users.push(site);
                continue;
            };
            let tuple = editor
                .reg(site.inst.site(0))
                .reg
                .as_virtual()
                .filter(|_| editor[site.inst].opcode.name == "REG_SEQUENCE")?;
            for &user in editor.uses(tuple) {
                match editor.reg(user).sub? {
                    sub if sub == *part => readers.users.push(user),
                    sub if !overlap(sub, *part) => {}
                    _ => return None,
                }
            }
            readers.sequences.push(site);
        }
        let mut insts: Vec<_> = readers.users.iter().map(|site| site.inst).collect();
        insts.sort_unstable();
        let once_each = insts.windows(2).all(|pair| pair[0] != pair[1]);
        let alongside = |site: &Site| self.values.same_lanes(mov, site.inst) && !editor.is_bundled(site.inst);
        (once_each && readers.users.iter().chain(&readers.sequences).all(alongside)).then_some(readers)
    }

    /// The DPP form of the user at `site`, with the rules that it takes. `old` is the move's, if it is known.
    fn merged(
        &self,
        mov: InstId,
        old: Option<Word<u64>>,
        site: Site,
        undefined: RegOperand,
    ) -> Option<(Inst, Vec<Rule>)> {
        let (editor, function) = (&*self.editor, &*self.editor.function);
        let (mov, user) = (&editor[mov], &editor[site.inst]);
        let (user, mut rules) = match user.opcode.operands.get(site.operand)?.role {
            Role::Src0 => (user.clone(), vec![]),
            Role::Src1 => (forms::commuted(function, user)?, vec![COMMUTE]),
            _ => return None,
        };
        if !self.can_permute(&user, bits_of(editor, &undefined)?) {
            return None;
        }
        let field = |role| mov.imm(role).map(Word::of);
        let controls = Controls {
            row_mask: field(Role::RowMask)?,
            bank_mask: field(Role::BankMask)?,
            bound_ctrl: field(Role::BoundCtrl)?,
        };
        let is_free = is_undefined(editor, mov.operand(Role::Old)?.as_reg()?);
        let fills = controls.ignores_old().holds() || controls.old_is_zero_fill(old?).holds();
        let (new_old, bound_ctrl) = if fills {
            (undefined, 1)
        } else {
            let binary = Binary::of_opcode(user.opcode).filter(|_| are_clear(&user, forms::MODIFIERS))?;
            // A lane that keeps `old` gets no carry.
            if !old_is_identity(binary, old?).holds() || !side_results_are_dead(editor, site.inst) {
                return None;
            }
            (reread(*user.operand(Role::Src1)?.as_reg()?), mov.imm(Role::BoundCtrl)?)
        };
        rules.push(match fills {
            _ if is_free && !controls.ignores_old().holds() => UNDEFINED_OLD,
            true => ZERO_FILL,
            false => IDENTITY,
        });
        let mut changes = vec![
            (Role::Src0, Some(reread(*mov.operand(Role::Src0)?.as_reg()?).into())),
            (Role::Old, Some(new_old.into())),
            (Role::UntiedOld, Some(undefined.into())),
            (Role::BoundCtrl, Some(Operand::Imm(bound_ctrl))),
        ];
        changes.extend([Role::DppCtrl, Role::RowMask, Role::BankMask].map(|role| (role, mov.operand(role).cloned())));
        let mut inst = self.in_dpp_form(site.inst, &user, changes)?;
        // These promises were made of other sources, and nothing later uses them.
        inst.flags.remove(forms::NO_WRAP | InstFlags::DISJOINT);
        (fills || inst.operand(Role::Old).is_some()).then_some((inst, rules))
    }

    /// Whether DPP on the instruction would permute a `src0` of `bits`, and nothing else would change.
    fn can_permute(&self, user: &Inst, bits: u32) -> bool {
        let (opcode, target) = (user.opcode, self.editor.target());
        // On these the hardware permutes `src1`, which the manuals do not say: see llvm/llvm-project#216835.
        let permutes_src1 = match opcode.facts.stem {
            "SUBREV" | "SUBREV_CO" | "SUBBREV" => opcode.source_type().is_some_and(Type::is_integer),
            "LSHLREV" | "LSHRREV" | "ASHRREV" => target.generation() < Generation::Gfx11,
            _ => false,
        };
        let values = [Role::Dst, Role::Src0, Role::Src1, Role::Src2].into_iter().filter_map(|role| opcode.spec(role));
        let sizes_fit = values.filter(|spec| spec.ty != ValueType::LaneMask).all(|spec| spec.bits_on(target) == bits);
        let unselected = |role| {
            let neutral = if opcode.encoding == Encoding::Packed { OP_SEL_HI } else { 0 };
            opcode.position(Role::OpSel).is_none()
                || user.imm(role).is_none_or(|modifiers| modifiers & (OP_SEL | OP_SEL_HI) == neutral)
        };
        let src1_fits = match user.operand(Role::Src1) {
            Some(Operand::Reg(reg)) if bank_of(self.editor, reg) == Some(Bank::Vector) => true,
            Some(Operand::Reg(reg)) if reg.reg.as_physical().is_some_and(|reg| reg.is_vector()) => true,
            Some(_) => target.has(Feature::DppSrc1Sgpr),
            None => true,
        };
        matches!(opcode.encoding, Encoding::E32 | Encoding::E64 | Encoding::Packed)
            && !opcode.effects.intersects(Effects::CROSS_LANE | Effects::ORDERED)
            && !writes_exec(user, target)
            && !permutes_src1
            && sizes_fit
            && src1_fits
            && [Role::Src0Modifiers, Role::Src1Modifiers, Role::Src2Modifiers].into_iter().all(unselected)
    }

    /// The shortest legal DPP form of `user`, which stands at `id`.
    fn in_dpp_form(&self, id: InstId, user: &Inst, mut changes: Vec<(Role, Option<Operand>)>) -> Option<Inst> {
        let (editor, function) = (&*self.editor, &*self.editor.function);
        // A user that keeps bytes of its result needs its own `old` for that.
        changes.retain(|change| change.0 != Role::Old || user.operand(Role::Old).is_none());
        let form = |encoding, changes: &[_]| {
            forms::if_legal(function, forms::recast(function, user, user.opcode.in_encoding(encoding)?.name, changes)?)
        };
        let short = || {
            // Of a source's modifiers it has only `neg` and `abs`.
            if [Role::Src0Modifiers, Role::Src1Modifiers]
                .iter()
                .any(|&role| user.imm(role).is_some_and(|bits| bits > 3))
            {
                return None;
            }
            let Some(carry) = user.operand(Role::CarryOut) else { return form(Encoding::Dpp, &changes) };
            // The short form writes its carry to VCC.
            let (carry, vcc) = (carry.as_reg()?.reg.as_virtual()?, editor.target().vcc());
            let unread = editor.uses(carry).is_empty() && editor.debug_uses(carry).is_empty();
            let mut inst = form(Encoding::Dpp, &[&changes[..], &[(Role::CarryOut, None)]].concat())?;
            forms::mark_dead(&mut inst, vcc);
            (unread && is_dead_after(editor, id, vcc)).then_some(inst)
        };
        short().or_else(|| form(Encoding::E64Dpp, &changes).filter(|_| user.opcode.encoding != Encoding::E32))
    }

    /// Replaces the pseudo for a 64-bit move by the target's own, or by two halves, which it returns.
    fn split(&mut self, id: InstId) -> Option<Vec<InstId>> {
        let mov = self.editor[id].clone();
        if mov.opcode.name != "V_MOV_B64_DPP_PSEUDO" {
            return None;
        }
        let result = *mov.operands.first()?.as_reg().filter(|reg| reg.reg.as_virtual().is_some())?;
        let whole = forms::recast(self.editor.function, &mov, "V_MOV_B64_dpp", &[]).filter(|_| self.takes_wide(&mov));
        if let Some(whole) = whole.and_then(|whole| forms::if_legal(self.editor.function, whole)) {
            self.editor.replace(id, whole);
            self.editor.fired(SPLIT);
            return None;
        }
        let mut halves = Vec::new();
        for sub in [SubReg::dwords(0, 1), SubReg::dwords(1, 1)] {
            let half = self.editor.function.new_vreg(RegClass::known("vgpr_32"));
            let part = |role| {
                let reg = mov.operand(role)?.as_reg().filter(|reg| reg.reg.as_virtual().is_some())?;
                Some((role, Some(part_of(self.editor, *reg, sub)?.into())))
            };
            let changes = [(Role::Dst, Some(RegOperand::write(half).into())), part(Role::Old)?, part(Role::Src0)?];
            halves.push((
                forms::recast(self.editor.function, &mov, "V_MOV_B32_dpp", &changes)?,
                (RegOperand::read(half), sub),
            ));
        }
        let (insts, parts): (Vec<_>, Vec<_>) = halves.into_iter().unzip();
        let ids: Vec<_> = insts.into_iter().map(|inst| self.editor.insert(Place::Before(id), inst)).collect();
        ids.iter().for_each(|&half| self.values.exec.set(half, self.values.exec.at(id)));
        self.editor.replace(id, forms::sequence(self.editor.function, result, &parts));
        self.editor.fired(SPLIT);
        Some(ids)
    }
}
