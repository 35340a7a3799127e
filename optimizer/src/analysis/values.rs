//! What a register operand holds, as far as moves, copies and `REG_SEQUENCE`s tell. For functions in SSA form.
//!
//! A constant stays the same whenever it is written, so a register that a move of one defines holds it in every lane
//! that is defined at all. A copied register is different: a vector copy keeps, for each lane, the value of the last
//! time that the lane was active, while its source moves on. [`Values::outlasts`] says when the two still agree.

use std::rc::Rc;

use gcn_tv_mir::{Bank, BlockId, Inst, Operand, PhysReg, RegClass, RegOperand, Role, SubReg};
use smallvec::SmallVec;

use super::effects::{is_per_lane, reads_inactive_lanes};
use super::exec::{Mask, phi_predecessor};
use super::{ExecRegions, Flow};
use crate::arithmetic::{Word, address, immediate};
use crate::editor::{Editor, InstId, Kind, Site};
use crate::forms::{MODIFIERS, are_clear, reread};

/// How many copies are looked through. Passes shorten chains as they go, so longer ones are rare.
const DEPTH: usize = 12;

/// The source of an instruction that does nothing but move it into its result.
pub(crate) fn moved(inst: &Inst) -> Option<&Operand> {
    let source = match inst.opcode.name {
        "COPY"
        | "S_MOV_B32"
        | "S_MOV_B64"
        | "S_MOV_B64_IMM_PSEUDO"
        | "AV_MOV_B32_IMM_PSEUDO"
        | "AV_MOV_B64_IMM_PSEUDO"
        | "V_MOV_B32_e32"
        | "V_MOV_B32_e64"
        | "V_MOV_B64_e32"
        | "V_MOV_B64_e64"
        | "V_MOV_B64_PSEUDO"
        | "V_ACCVGPR_WRITE_B32_e64"
        | "V_ACCVGPR_READ_B32_e64"
        | "V_ACCVGPR_MOV_B32" => 1,
        "V_MOV_B16_t16_e64" if are_clear(inst, MODIFIERS) => inst.opcode.position(Role::Src0)?,
        _ => return None,
    };
    // Any further register makes it part of something else, such as an indexed move.
    let is_exec_read =
        |reg: &RegOperand| !reg.is_def() && reg.reg.as_physical().is_some_and(|reg| PhysReg::EXEC.contains(reg));
    let mut rest = inst.operands.get(source + 1..)?.iter().filter_map(Operand::as_reg);
    rest.all(is_exec_read).then(|| &inst.operands[source])
}

/// The class of the part that a virtual register operand names.
pub(crate) fn class_of(editor: &Editor, reg: &RegOperand) -> Option<RegClass> {
    let class = editor.class(reg.reg.as_virtual()?)?;
    reg.sub.map_or(Some(class), |sub| class.part(sub))
}

/// The size of a register operand.
pub(crate) fn bits_of(editor: &Editor, reg: &RegOperand) -> Option<u32> {
    let whole =
        || reg.reg.as_physical().map(PhysReg::bits).or_else(|| Some(editor.class(reg.reg.as_virtual()?)?.bits()));
    reg.sub.map(SubReg::bits).or_else(whole)
}

/// The bank of a virtual register operand.
pub(crate) fn bank_of(editor: &Editor, reg: &RegOperand) -> Option<Bank> {
    Some(editor.class(reg.reg.as_virtual()?)?.bank())
}

/// The instruction that defines a virtual register operand, as its first result.
pub(crate) fn definition(editor: &Editor, reg: &RegOperand) -> Option<InstId> {
    let def = editor.def(reg.reg.as_virtual().filter(|_| !reg.is_undef())?)?;
    (def.operand == 0 && editor.reg(def).sub.is_none() && !editor.is_bundled(def.inst)).then_some(def.inst)
}

/// The part `sub` of a register operand.
pub(crate) fn part_of(editor: &Editor, reg: RegOperand, sub: SubReg) -> Option<RegOperand> {
    if sub.first == 0 && bits_of(editor, &reg)? == sub.bits() {
        return Some(reread(reg));
    }
    let sub = reg.sub.map_or(Some(sub), |outer| outer.compose(sub))?;
    Some(RegOperand { sub: Some(sub), ..reread(reg) })
}

/// Whether two parts of a register share a bit.
pub(crate) fn overlap(a: SubReg, b: SubReg) -> bool {
    u16::from(a.first) < b.end() && u16::from(b.first) < a.end()
}

/// One move, copy or `REG_SEQUENCE` on the way back from a register.
#[derive(Clone)]
pub(crate) struct Step {
    pub inst: InstId,
    /// What it read for the part in question.
    pub source: Operand,
}

/// The step that gave `reg` its value.
#[inline]
pub(crate) fn step(editor: &Editor, reg: &RegOperand) -> Option<Step> {
    step_through(editor, reg, handed_on_by(editor, reg)?)
}

/// The definition of `reg`, if that only hands on values.
#[inline]
pub(crate) fn handed_on_by(editor: &Editor, reg: &RegOperand) -> Option<InstId> {
    let def = editor.def(reg.reg.as_virtual()?)?;
    editor.is(def.inst, Kind::MOVE | Kind::REG_SEQUENCE | Kind::INSERT_SUBREG).then(|| definition(editor, reg))?
}

fn step_through(editor: &Editor, reg: &RegOperand, id: InstId) -> Option<Step> {
    let inst = &editor[id];
    let class = editor.class(reg.reg.as_virtual()?).filter(|class| class.bank() != Bank::LaneBoolean)?;
    let whole = SubReg { first: 0, halves: (class.bits() / 16) as u8 };
    let wanted = reg.sub.unwrap_or(whole);
    let holds = |place: &SubReg| place.first <= wanted.first && wanted.end() <= place.end();
    let (source, place) = match (inst.opcode.name, &inst.operands[1..]) {
        ("REG_SEQUENCE", parts) => parts.chunks(2).find_map(|pair| match pair {
            [source, Operand::SubRegIndex(place)] if holds(place) => Some((source, *place)),
            _ => None,
        })?,
        ("INSERT_SUBREG", [_, inserted, Operand::SubRegIndex(place)]) if holds(place) => (inserted, *place),
        ("INSERT_SUBREG", [rest, _, Operand::SubRegIndex(place)]) if !overlap(*place, wanted) => (rest, whole),
        ("COPY", [source, ..]) => (source, whole),
        _ => (moved(inst)?, whole),
    };
    let inner = SubReg { first: wanted.first - place.first, ..wanted };
    let source = match source {
        Operand::Reg(source) if source.reg.as_virtual().is_some() => {
            // LLVM spells the low half of an SGPR as the whole register.
            let low_half =
                place.bits() == 16 && bits_of(editor, source)? == 32 && !is_per_lane(editor.function, source.reg);
            // It also widens that half again with a copy, and leaves the other half undefined.
            let widened = source.sub == Some(SubReg::LO16) && class.bank() == Bank::Scalar && place.bits() == 32;
            let source = if widened { RegOperand { sub: None, ..*source } } else { *source };
            if bits_of(editor, &source)? != place.bits() && !low_half {
                return None;
            }
            part_of(editor, source, inner)?.into()
        }
        Operand::Imm(_) if inner.end() <= place.halves.into() && place.bits() <= 64 => {
            let value = moved_constant(editor, inst)?;
            Operand::Imm(immediate::part(Word::of(value), u32::from(inner.first) * 16, inner.bits()).imm())
        }
        Operand::Frame(_) | Operand::Symbol(_) if inner.bits() == 32 && place.bits() == 32 => source.clone(),
        _ => return None,
    };
    Some(Step { inst: id, source })
}

/// The bits that a move of an immediate writes.
fn moved_constant(editor: &Editor, inst: &Inst) -> Option<i64> {
    let position = inst.opcode.position(Role::Src0)?;
    Some(inst.opcode.constant(position, inst.operands.get(position)?.as_imm()?, editor.target())?.bits as i64)
}

/// The steps back from `reg`, nearest first.
pub(crate) fn steps<'e>(editor: &'e Editor, reg: &RegOperand) -> impl Iterator<Item = Step> + use<'e> {
    let before = |last: &Step| step(editor, last.source.as_reg()?);
    std::iter::successors(step(editor, reg), before).take(DEPTH)
}

/// The constant in an operand of up to 64 bits. From a register it comes extended with its sign.
pub(crate) fn constant(editor: &Editor, operand: &Operand) -> Option<i64> {
    let Operand::Reg(reg) = operand else { return operand.as_imm() };
    handed_on_by(editor, reg)?;
    constant_of_origin(editor, &origin(editor, reg))
}

/// What the last of the steps back from `reg` reads, or else `reg` itself.
pub(crate) fn origin(editor: &Editor, reg: &RegOperand) -> Operand {
    let mut reg = *reg;
    for _ in 0..DEPTH {
        match step(editor, &reg).map(|step| step.source) {
            Some(Operand::Reg(source)) => reg = source,
            Some(value) => return value,
            None => break,
        }
    }
    Operand::Reg(reg)
}

/// The constant in a register, given its [`origin`].
pub(crate) fn constant_of_origin(editor: &Editor, origin: &Operand) -> Option<i64> {
    match origin {
        Operand::Reg(last) if bits_of(editor, last)? == 64 => match dwords(editor, last)?[..] {
            [low, high] => Some(address::join(low, high).imm()),
            _ => None,
        },
        source => source.as_imm(),
    }
}

/// The constant in each dword of a register operand.
pub(crate) fn dwords(editor: &Editor, reg: &RegOperand) -> Option<SmallVec<[Word<u64>; 4]>> {
    handed_on_by(editor, reg)?;
    let dword = |index| origin(editor, &part_of(editor, *reg, SubReg::dwords(index, 1))?).as_imm();
    (0..(bits_of(editor, reg)? / 32) as u8).map(|index| dword(index).map(Word::of)).collect()
}

/// Whether nothing has given the operand a value.
pub(crate) fn is_undefined(editor: &Editor, reg: &RegOperand) -> bool {
    origin(editor, reg).as_reg().is_some_and(|last| {
        last.is_undef() || definition(editor, last).is_some_and(|def| editor[def].opcode.name == "IMPLICIT_DEF")
    })
}

/// Where and how a register is read.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    block: BlockId,
    pub mask: Option<Mask>,
    sees_inactive_lanes: bool,
}

/// The analyses that say whether a copy's source can stand in for it.
pub(crate) struct Values {
    pub flow: Rc<Flow>,
    pub exec: ExecRegions,
}

impl Values {
    pub fn new(editor: &Editor) -> Self {
        let flow = editor.flow();
        Self { exec: ExecRegions::new(editor, &flow), flow }
    }

    pub fn reader(&self, editor: &Editor, site: Site) -> Reader {
        let inst = &editor[site.inst];
        let replaces_inactive_lanes =
            inst.opcode.facts.stem == "SET_INACTIVE" && inst.opcode.position(Role::Src0) == Some(site.operand);
        Reader {
            block: phi_predecessor(editor, site).unwrap_or(editor.block_of(site.inst)),
            mask: self.exec.at_use(editor, site),
            sees_inactive_lanes: reads_inactive_lanes(inst) && !replaces_inactive_lanes,
        }
    }

    /// Whether the two instructions run on the same lanes.
    pub fn same_lanes(&self, a: InstId, b: InstId) -> bool {
        self.exec.same(self.exec.at(a), self.exec.at(b))
    }

    /// Whether `source`, which the instruction `copy` copies, still holds that value in each lane that `reader` sees.
    pub fn outlasts(&self, editor: &Editor, copy: InstId, source: &RegOperand, reader: Reader) -> bool {
        let Some(result) = editor[copy].operands.first().and_then(Operand::as_reg) else { return false };
        let Some(def) = source.reg.as_virtual().and_then(|vreg| editor.def(vreg)).filter(|_| !source.is_undef()) else {
            return false;
        };
        let per_lane = is_per_lane(editor.function, source.reg);
        if !is_per_lane(editor.function, result.reg) {
            return !per_lane;
        }
        let home = editor.block_of(def.inst);
        // Lanes that the copy never wrote are undefined, so they may as well hold the source's value.
        let written_once = !self.flow.loops.may_repeat(home);
        let written_together = per_lane && home == editor.block_of(copy) && self.same_lanes(def.inst, copy);
        let copied_since = self.exec.within(reader.mask, self.exec.at(copy))
            || (self.exec.has_written(editor, &self.flow, copy, reader.mask)
                && !self.exec.leaves_divergent_loop(&self.flow, home, reader.block));
        written_once || written_together || (copied_since && !reader.sees_inactive_lanes)
    }

    /// The registers that `reader` could read in place of `reg`, nearest first, each with the step that leads to it.
    pub fn stand_ins(&self, editor: &Editor, reg: &RegOperand, reader: Reader) -> SmallVec<[(InstId, RegOperand); 4]> {
        let (mut stand_ins, mut reg) = (SmallVec::new(), *reg);
        while stand_ins.len() < DEPTH
            && let Some(Step { inst: copy, source: Operand::Reg(source) }) = step(editor, &reg)
            && self.outlasts(editor, copy, &source, reader)
        {
            stand_ins.push((copy, source));
            reg = source;
        }
        stand_ins
    }
}
