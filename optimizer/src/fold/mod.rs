//! `si-fold-operands`: instructions take their sources from where the values come from.
//!
//! One walk visits each instruction after those that define its sources. An instruction first tries to become a
//! simpler one, then pulls in the constants and registers behind the moves that it reads. Every candidate is built in
//! full and kept only if the target can encode it, so no rule knows the limits on literals, the constant bus or
//! register classes. A move that loses its last use is removed at once, which lets later rules see single uses.
//!
//! Constants are safe to fold anywhere. For registers see [`Values::outlasts`].

mod accumulators;
mod constants;
mod frame;
mod moves;
mod output;
mod simplify;
mod sources;

use gcn_tv_mir::{BlockId, Encoding, Inst, Operand, RegClass, RegOperand, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Rule;
use crate::analysis::values::{Values, class_of, definition, moved};
use crate::editor::{Editor, InstId, Kind, Place};
use crate::forms;
use crate::pass::{Definition, in_ssa_form};

rules! {
    /// A source reads a constant as an immediate.
    IMMEDIATE = "immediate";
    /// A packed source reads a constant as an inline one, through `op_sel` or a negated operation.
    PACKED_IMMEDIATE = "packed-immediate";
    /// A matrix accumulator reads a repeated constant as an inline one.
    SPLAT = "splat";
    /// A source reads the address of a frame object or a symbol directly.
    ADDRESS = "address";
    /// A source reads the register that was copied.
    REGISTER = "register";
    /// A source reads a part of the tuple that was copied.
    SUBREGISTER = "subregister";
    /// Two sources swap, so that one can be folded.
    COMMUTE = "commute";
    /// An instruction takes a form with a free third source or a constant field, so that a source can be folded.
    CHANGE_FORM = "change-form";
    /// A carry-writing instruction shrinks to 32 bits while VCC is free, so that it can take a literal.
    SHRINK = "shrink";
    /// A copy of a constant or an address becomes a move of it.
    COPY_TO_MOVE = "copy-to-move";
    /// A read of one lane of a constant or of a copied SGPR becomes a scalar move.
    UNIFORM_LANE = "uniform-lane";
    /// A write of the value that M0 already holds is removed.
    REPEATED_M0 = "repeated-m0";
    /// A move or `REG_SEQUENCE` that nothing reads is removed.
    UNUSED_MOVE = "unused-move";
    /// A stack access names its frame object directly.
    FRAME_ACCESS = "frame-access";
    /// Scalar arithmetic on a frame address that is only copied to a VGPR moves to the vector unit.
    FRAME_ARITHMETIC = "frame-arithmetic";
    /// An integer operation whose constant sources decide its result becomes a move.
    CONSTANT_RESULT = "constant-result";
    /// An integer operation with its identity becomes a copy.
    IDENTITY = "identity";
    /// A select with equal arms or a constant condition becomes a copy.
    SELECT = "select";
    /// A mask that clears only bits that are already zero is removed.
    ZERO_HIGH_BITS = "zero-high-bits";
    /// A clamp moves into the instruction that computes its source.
    CLAMP = "clamp";
    /// A multiplication by 0.5, 2 or 4 becomes the output modifier of the instruction that computes its source.
    OUTPUT_MODIFIER = "output-modifier";
    /// A copy of a `REG_SEQUENCE` into AGPRs builds the tuple in AGPRs.
    AGPR_TUPLE = "agpr-tuple";
    /// A copy to or from an AGPR that must stay becomes `V_ACCVGPR_WRITE`, `READ` or `MOV`.
    AGPR_MOVE = "agpr-move";
    /// A tuple of values from AGPRs stays in AGPRs, for a user that takes them.
    AGPR_SOURCE = "agpr-source";
    /// A `PHI` of values from AGPRs stays in AGPRs.
    AGPR_PHI = "agpr-phi";
    /// AGPR `PHI`s that share an input read it once, where AGPRs can be copied only through a VGPR.
    AGPR_SHARED_INPUT = "agpr-shared-input";
    /// A load whose value only goes to AGPRs loads into them.
    AGPR_LOAD = "agpr-load";
}

pub(crate) static PASS: Definition = Definition { name: "si-fold-operands", rules: RULES, accepts: in_ssa_form, run };

fn run(editor: &mut Editor) {
    let values = Values::new(editor);
    let order = values.flow.dominators.order().to_vec();
    let mode_is_fixed = !editor.writes_mode();
    let mut folder = Folder { editor, values, mode_is_fixed, prologue_ends: FxHashMap::default() };
    for &block in &order {
        for id in folder.editor.list(block) {
            if folder.is_editable(id) {
                folder.visit(id);
            }
        }
        folder.drop_repeated_m0(block);
    }
    for &block in &order {
        folder.share_agpr_phi_inputs(block);
    }
    for &block in order.iter().rev() {
        let moves = folder.editor.insts(block).filter(|&id| folder.editor.is(id, Kind::MOVE | Kind::COPY));
        for id in moves.collect::<Vec<_>>() {
            if folder.is_editable(id) && folder.editor.is(id, Kind::MOVE) {
                folder.release(folder.result(id));
            }
            if folder.is_editable(id) {
                folder.vectorize_frame_arithmetic(id).or_else(|| folder.copy_to_agpr_move(id));
            }
        }
    }
}

/// The pass at work. A rule is a method that gives `Some` if it fired.
struct Folder<'e, 'f> {
    editor: &'e mut Editor<'f>,
    values: Values,
    /// Nothing in the function changes the floating-point mode.
    mode_is_fixed: bool,
    /// The places after the `PHI`s of blocks, each found once.
    prologue_ends: FxHashMap<BlockId, Place>,
}

impl Folder<'_, '_> {
    fn is_editable(&self, id: InstId) -> bool {
        let inst = &self.editor[id];
        !self.editor.is(id, Kind::REMOVED | Kind::ANNOTATION)
            && !self.editor.is_bundled(id)
            && inst.opcode.encoding != Encoding::Unknown
            && inst.operands.len() >= inst.opcode.operands.len()
    }

    fn visit(&mut self, id: InstId) {
        if self.editor[id].is_phi() {
            self.keep_phi_in_agprs(id);
            return;
        }
        // Folding may show that two sources are the same, so an instruction that changed is simplified again.
        loop {
            self.simplify(id).or_else(|| self.read_uniform_lane(id));
            if self.editor.is_removed(id) {
                return;
            }
            if self.editor.is(id, Kind::COPY) {
                self.fold_into_copy(id);
                return;
            }
            if self.fold_sources(id).is_none() {
                break;
            }
        }
        self.load_into_agprs(id).or_else(|| self.fold_output_modifier(id)).or_else(|| self.fold_clamp(id));
    }

    /// The instruction's first result, if that is a whole virtual register.
    fn result(&self, id: InstId) -> Option<VReg> {
        let reg = self.editor[id].operands.first()?.as_reg()?;
        reg.reg.as_virtual().filter(|_| reg.is_def() && reg.sub.is_none())
    }

    /// Puts `new` in the place of an instruction, and tidies up after the registers that it gains and loses.
    fn rewrite(&mut self, id: InstId, mut new: Inst, rule: Rule) -> Option<()> {
        let before = virtual_reads(&self.editor[id]);
        let mut gained = virtual_reads(&new);
        gained.retain(|vreg| !before.contains(vreg) || self.editor.uses(*vreg).len() > 1);
        forms::inherit(&mut new, &self.editor[id]);
        self.editor.replace(id, new);
        gained.into_iter().for_each(|vreg| self.editor.clear_kills(vreg));
        self.editor.fired(rule);
        self.release(before);
        Some(())
    }

    /// Adds an instruction that runs on the same lanes as `peer`.
    fn add(&mut self, place: Place, peer: InstId, mut inst: Inst) -> InstId {
        forms::inherit(&mut inst, &self.editor[peer]);
        let reads = virtual_reads(&inst);
        let id = self.editor.insert(place, inst);
        reads.into_iter().for_each(|vreg| self.editor.clear_kills(vreg));
        self.values.exec.set(id, self.values.exec.at(peer));
        id
    }

    fn new_vreg(&mut self, class: RegClass) -> VReg {
        self.editor.function.new_vreg(class)
    }

    /// Makes an instruction that only hands on `source` a copy of it, or removes it if its users can all read that.
    fn hand_on(&mut self, id: InstId, source: RegOperand, rule: Rule) -> Option<()> {
        let result = *self.editor[id].operands.first()?.as_reg()?;
        self.rewrite(id, forms::copy(self.editor.function, result, source), rule);
        let editor = &*self.editor;
        let written_together = definition(editor, &source)
            .is_some_and(|def| editor.block_of(def) == editor.block_of(id) && self.values.same_lanes(def, id));
        if written_together
            && source.sub.is_none()
            && class_of(editor, &source) == class_of(editor, &result)
            && let (Some(from), Some(to)) = (self.result(id), source.reg.as_virtual())
        {
            self.editor.replace_uses(from, to);
            self.editor.remove(id);
        }
        Some(())
    }

    /// Removes the moves that define these registers if nothing reads them any more, and then those behind them.
    fn release(&mut self, vregs: impl IntoIterator<Item = VReg>) {
        let mut pending: SmallVec<[VReg; 8]> = vregs.into_iter().collect();
        while let Some(vreg) = pending.pop() {
            if !self.editor.uses(vreg).is_empty() {
                continue;
            }
            let Some(id) = definition(self.editor, &RegOperand::read(vreg)) else { continue };
            let inst = &self.editor[id];
            match moved(inst) {
                Some(Operand::Reg(source)) if source.reg.as_virtual().is_none() => continue,
                None if inst.opcode.name != "REG_SEQUENCE" => continue,
                _ => pending.extend(virtual_reads(inst)),
            }
            self.editor.forget_debug_uses(vreg);
            self.editor.remove(id);
            self.editor.fired(UNUSED_MOVE);
        }
    }
}

fn virtual_reads(inst: &Inst) -> SmallVec<[VReg; 4]> {
    inst.regs().filter(|reg| !reg.is_def()).filter_map(|reg| reg.reg.as_virtual()).collect()
}
