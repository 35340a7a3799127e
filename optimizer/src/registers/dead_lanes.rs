//! `detect-dead-lanes`: finds the parts of each virtual register that are ever defined and ever used.
//!
//! "Lanes" here are LLVM's: parts of a register, not threads. Defined parts flow forward through the instructions
//! that only move parts about, and used parts flow backward. Both start empty and only grow, at most once for each
//! part, so a part that merely circles a loop is neither. An operand that reads no part that is both can be `undef`.

use gcn_tv_mir::{Bank, Inst, RegFlags, RegOperand, SubReg, VReg};
use smallvec::{SmallVec, smallvec};

use super::{index_at, reg_at, reg_sites};
use crate::arithmetic::Word;
use crate::arithmetic::parts::{Transfer, span};
use crate::editor::{Editor, InstId, Kind, Site};
use crate::pass::{Definition, in_ssa_form};

rules! {
    /// Marks a result `dead` when no part of it is used.
    DEAD_RESULT = "dead-result";
    /// Marks a source `undef` when no part that it reads is ever defined.
    UNDEFINED_SOURCE = "undefined-source";
    /// Marks a source of a copy, PHI or tuple `undef` when it only fills parts that are never used.
    UNUSED_SOURCE = "unused-source";
}

pub(crate) static PASS: Definition = Definition { name: "detect-dead-lanes", rules: RULES, accepts: in_ssa_form, run };

const ALL: u64 = u64::MAX;

fn run(editor: &mut Editor) {
    let mut parts = Parts::new(editor);
    parts.propagate();
    let mut reads = std::mem::take(&mut parts.whole_reads);
    reads.extend(
        parts.moves.iter().map(|it| (it.site, it.source, it.transfer.backward(Word(parts.used[it.result.index()])).0)),
    );
    for (site, vreg, read) in reads {
        if read & parts.defined[vreg.index()] == 0 {
            editor.set_flags(site, RegFlags::UNDEF, true);
            editor.set_flags(site, RegFlags::KILLED, false);
            editor.fired(if read == 0 { UNUSED_SOURCE } else { UNDEFINED_SOURCE });
        }
    }
    for vreg in editor.vregs().filter(|vreg| parts.used[vreg.index()] == 0) {
        if let Some(def) = editor.def(vreg).filter(|&def| !editor.reg(def).flags.contains(RegFlags::DEAD)) {
            editor.set_flags(def, RegFlags::DEAD, true);
            editor.fired(DEAD_RESULT);
        }
    }
}

/// What comes from the source at each position, in their order.
type Transfers = SmallVec<[(usize, Transfer<u64>); 2]>;

/// A source whose parts go into a result unchanged.
struct Move {
    site: Site,
    source: VReg,
    result: VReg,
    transfer: Transfer<u64>,
}

struct Parts {
    defined: Vec<u64>,
    used: Vec<u64>,
    moves: Vec<Move>,
    /// The other sources, each with the parts that it names.
    whole_reads: Vec<(Site, VReg, u64)>,
}

impl Parts {
    fn new(editor: &Editor) -> Self {
        let count = editor.function.vregs.len();
        // A register with no definition in the code is an argument.
        let defined = editor.vregs().map(|vreg| if editor.defs(vreg).is_empty() { ALL } else { 0 }).collect();
        let mut parts = Self { defined, used: vec![0; count], moves: Vec::new(), whole_reads: Vec::new() };
        for id in editor.every_inst().filter(|&id| !editor.is(id, Kind::ANNOTATION)) {
            let transfers = transfers(editor, id);
            for (site, reg) in reg_sites(editor, id).filter(|(_, reg)| reg.is_def() || !reg.is_undef()) {
                let moved = transfers.as_ref().and_then(|(result, list)| {
                    let position = list.binary_search_by_key(&site.operand, |entry| entry.0).ok()?;
                    Some((*result, list[position].1))
                });
                match (reg.reg.as_virtual(), moved) {
                    (Some(source), Some((result, transfer))) => {
                        parts.moves.push(Move { site, source, result, transfer })
                    }
                    (None, Some((result, transfer))) => parts.defined[result.index()] |= transfer.forward(Word(ALL)).0,
                    (Some(vreg), None) if !reg.is_def() => {
                        // A `KILL` without a result only marks the end of a live range.
                        let is_mark = editor[id].opcode.name == "KILL" && editor[id].regs().all(|it| !it.is_def());
                        let read = if is_mark { 0 } else { reg.sub.map_or(ALL, parts_of) };
                        parts.used[vreg.index()] |= read;
                        parts.whole_reads.push((site, vreg, read));
                    }
                    (Some(vreg), None) => {
                        let derived = site.operand == 0 && (transfers.is_some() || moves_nothing(&editor[id]));
                        parts.defined[vreg.index()] |= if derived { 0 } else { ALL };
                    }
                    (None, None) => {}
                }
            }
        }
        parts
    }

    fn propagate(&mut self) {
        let forward = |it: &Move, parts| (it.result, it.transfer.forward(Word(parts)).0);
        grow(&mut self.defined, &self.moves, |it| it.source, forward);
        let backward = |it: &Move, parts| (it.source, it.transfer.backward(Word(parts)).0);
        grow(&mut self.used, &self.moves, |it| it.result, backward);
    }
}

/// Carries the set of the register `from` each move to its other end, until no set grows.
fn grow(sets: &mut [u64], moves: &[Move], from: fn(&Move) -> VReg, carry: fn(&Move, u64) -> (VReg, u64)) {
    let mut leaving = vec![SmallVec::<[&Move; 2]>::new(); sets.len()];
    moves.iter().for_each(|it| leaving[from(it).index()].push(it));
    let mut pending: Vec<_> = moves.iter().rev().collect();
    while let Some(step) = pending.pop() {
        let (to, parts) = carry(step, sets[from(step).index()]);
        if parts & !sets[to.index()] != 0 {
            sets[to.index()] |= parts;
            pending.extend_from_slice(&leaving[to.index()]);
        }
    }
}

/// Whether its result is wholly undefined, whatever the sizes of its operands.
fn moves_nothing(inst: &Inst) -> bool {
    matches!(inst.opcode.name, "IMPLICIT_DEF" | "COPY" | "EXTRACT_SUBREG")
        && inst
            .operands
            .get(1)
            .is_none_or(|source| source.as_reg().is_some_and(|reg| reg.is_undef() || reg.is_implicit()))
}

fn parts_of(sub: SubReg) -> u64 {
    span(Word(sub.first.into()), Word(sub.halves.into())).0
}

/// The parts that an operand names. `None` for a register that has no parts, or whose size is unknown.
fn extent(editor: &Editor, reg: RegOperand) -> Option<SubReg> {
    let bits = match reg.reg.as_virtual() {
        Some(vreg) => editor.class(vreg).filter(|class| class.bank() != Bank::LaneBoolean)?.bits(),
        None => reg.reg.as_physical()?.bits(),
    };
    reg.sub.or(Some(SubReg { first: 0, halves: u8::try_from(bits / 16).ok()? })).filter(|sub| sub.end() <= 64)
}

/// For an instruction that only moves parts about: its result, and what goes into it.
fn transfers(editor: &Editor, id: InstId) -> Option<(VReg, Transfers)> {
    let inst = &editor[id];
    if !editor.is(id, Kind::COPY | Kind::PHI | Kind::REG_SEQUENCE | Kind::INSERT_SUBREG)
        && inst.opcode.name != "EXTRACT_SUBREG"
    {
        return None;
    }
    let result = reg_at(inst, 0).filter(|reg| reg.is_def() && !editor.is_bundled(id))?;
    let whole = extent(editor, result)?;
    let transfer = |position, inner: Option<SubReg>, to: SubReg, hidden| {
        let named = extent(editor, reg_at(inst, position)?)?;
        let from = inner.map_or(Some(named), |inner| named.compose(inner))?;
        let [from_first, to_first, halves] = [from.first, to.first, to.halves].map(|value| Word(value.into()));
        let transfer = Transfer { from: from_first, to: to_first, halves, hidden: Word(hidden) };
        (from.halves == to.halves && to.end() <= whole.end()).then_some((position, transfer))
    };
    let explicit = inst.operands.iter().take_while(|it| !it.as_reg().is_some_and(RegOperand::is_implicit)).count();
    let pairs = (1..explicit).step_by(2);
    let list: Option<Transfers> = match inst.opcode.name {
        "COPY" => transfer(1, None, whole, 0).map(|only| smallvec![only]),
        "PHI" => pairs.map(|position| transfer(position, None, whole, 0)).collect(),
        "REG_SEQUENCE" => pairs.map(|position| transfer(position, None, index_at(inst, position + 1)?, 0)).collect(),
        "EXTRACT_SUBREG" => transfer(1, Some(index_at(inst, 2)?), whole, 0).map(|only| smallvec![only]),
        "INSERT_SUBREG" => {
            let inserted = index_at(inst, 3)?;
            Some(smallvec![transfer(1, None, whole, parts_of(inserted))?, transfer(2, None, inserted, 0)?])
        }
        _ => None,
    };
    result.reg.as_virtual().zip(list)
}
