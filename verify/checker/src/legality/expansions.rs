//! The parts of a tuple that an instruction lists in an `implicit-def`, though it writes only another part.
//!
//! llc says so of the moves that it has *expanded* a wide one to: of the first, which announces the other parts, and at
//! times of each later one. The model keeps such parts as they are. But outside one expansion the claim ends their values
//! for every later pass, so they are [disowned](super::disowned) if they may be read before they are written.

use gcn_tv_mir::{BlockId, Effects, Inst, PhysReg, RegFile, RegOperand};
use rustc_hash::FxHashMap;

use super::disowned::Disowned;
use super::physical::reads_all_listed;
use super::{Faults, steps};

/// The last word on a dword of a tuple that is being built.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// A move has announced it, and none has written it since.
    Announced,
    /// The same, by a move that also lists it as a source, and so ends no value.
    Kept,
    /// A move that lists the tuple has written it.
    Written,
}

/// By dword, with the tuple.
type Parts = FxHashMap<PhysReg, (PhysReg, Part)>;

fn physical(inst: &Inst, wanted: impl Fn(&RegOperand) -> bool) -> impl Iterator<Item = PhysReg> {
    inst.regs().filter(move |it| wanted(it)).filter_map(|it| it.reg.as_physical())
}

fn results(inst: &Inst) -> impl Iterator<Item = PhysReg> {
    physical(inst, |it| it.is_def() && !it.is_implicit())
}

fn sources(inst: &Inst) -> impl Iterator<Item = PhysReg> {
    physical(inst, |it| !it.is_def() && !it.is_undef())
}

/// The tuples that an instruction lists as defined, and has a result in.
fn tuples(inst: &Inst) -> impl Iterator<Item = PhysReg> {
    physical(inst, |it| it.is_def() && it.is_implicit())
        .filter(|tuple| results(inst).any(|result| result != *tuple && tuple.contains(result)))
}

/// The dwords whose values an instruction needs.
fn reads(inst: &Inst) -> impl Iterator<Item = PhysReg> {
    let implied = inst.opcode.implicit_uses;
    // By M0, an instruction may index into a tuple that it lists.
    let is_used = move |it: &RegOperand| {
        let is_implied = || it.reg.as_physical().is_some_and(|reg| implied.contains(&reg));
        !it.is_implicit() || reads_all_listed(inst) || implied.contains(&PhysReg::M0) || is_implied()
    };
    physical(inst, move |it| !it.is_def() && !it.is_undef() && is_used(it)).flat_map(PhysReg::dwords)
}

/// Whether an instruction reads a dword as the next part of a copy between two tuples of AGPRs that overlap. That takes a
/// VGPR on its way, so the move that announces the result does not list the source.
fn copies_on(parts: &Parts, inst: &Inst, dword: PhysReg) -> bool {
    let is_source = |tuple: PhysReg| {
        tuple.contains(dword)
            && parts.get(&dword).is_some_and(|(result, _)| *result != tuple && result.halves == tuple.halves)
    };
    dword.file == RegFile::Agpr && inst.opcode.effects.is_empty() && sources(inst).any(is_source)
}

/// Follows the writes of an instruction.
fn advance(parts: &mut Parts, inst: &Inst) {
    let mut listed = Vec::new();
    for tuple in tuples(inst) {
        let is_own = |dword: PhysReg| results(inst).any(|result| result.overlaps(dword));
        let is_awaited = |dword| matches!(parts.get(&dword), Some(&(of, Part::Announced | Part::Kept)) if of == tuple);
        let goes_on = tuple.dwords().filter(|&dword| is_own(dword)).all(is_awaited);
        listed.extend(tuple.dwords().map(|dword| {
            let part = match parts.get(&dword) {
                _ if is_own(dword) => Part::Written,
                Some(&(of, Part::Written)) if goes_on && of == tuple => Part::Written,
                Some((_, Part::Announced)) => Part::Announced,
                _ if sources(inst).any(|source| source.contains(dword)) => Part::Kept,
                _ => Part::Announced,
            };
            (dword, (tuple, part))
        }));
    }
    if !parts.is_empty() {
        physical(inst, RegOperand::is_def).flat_map(PhysReg::dwords).for_each(|dword| _ = parts.remove(&dword));
    }
    parts.extend(listed);
}

impl Faults<'_> {
    pub(super) fn find_announced_reads(&mut self) {
        let function = self.function;
        if !function.insts().any(|inst| tuples(inst).next().is_some()) {
            return;
        }
        // Tail merging may leave the last move of an expansion in a block of its own.
        let mut at_end: Vec<Parts> = vec![Parts::default(); function.blocks.len()];
        for id in self.cfg.reverse_postorder().to_vec() {
            let mut incoming = self.cfg.predecessors(id).iter().map(|from| &at_end[from.index()]);
            let mut parts = incoming.next().cloned().unwrap_or_default();
            incoming.for_each(|other| parts.retain(|dword, part| other.get(dword) == Some(part)));
            self.walk_expansions(id, &mut parts);
            let open: Vec<PhysReg> = parts.values().filter(|it| it.1 != Part::Written).map(|it| it.0).collect();
            parts.retain(|_, (tuple, _)| open.contains(tuple));
            at_end[id.index()] = parts;
        }
    }

    fn walk_expansions(&mut self, id: BlockId, parts: &mut Parts) {
        let (function, block) = (self.function, &self.function[id]);
        let mut disown = |parts: &Parts, dword: PhysReg, position: usize, operation| {
            if matches!(parts.get(&dword), Some((_, Part::Announced))) && !function.is_reserved(dword) {
                self.disowned.push(Disowned { at: (id, position), register: RegOperand::write(dword), operation });
            }
        };
        let mut end = block.insts.len();
        for run in steps(block) {
            let is_real = |it: &&Inst| !it.opcode.effects.contains(Effects::ANNOTATION) && it.opcode.name != "BUNDLE";
            for inst in block.insts[run.clone()].iter().filter(is_real) {
                if inst.opcode.effects.contains(Effects::TERMINATOR) {
                    end = end.min(run.start);
                }
                if !parts.is_empty() {
                    for dword in reads(inst).filter(|&dword| !copies_on(parts, inst, dword)) {
                        disown(parts, dword, run.start, inst.opcode.operation);
                    }
                }
                advance(parts, inst);
            }
        }
        // At a return, the caller may read what no operand lists.
        let is_returning = block.insts.iter().any(|inst| inst.opcode.effects.contains(Effects::RETURN));
        let live_ins = || block.successors.iter().flat_map(|edge| &function[edge.block].live_ins);
        let is_live = |dword: &PhysReg| {
            is_returning && !function.abi.is_entry
                || !function.tracks_liveness
                || live_ins().any(|it| it.overlaps(*dword))
        };
        let mut live_out: Vec<PhysReg> = parts.keys().copied().filter(is_live).collect();
        live_out.sort_unstable();
        live_out.into_iter().for_each(|dword| disown(parts, dword, end, "implicit-def"));
    }
}
