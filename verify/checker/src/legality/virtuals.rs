//! Definitions and liveness of virtual registers.
//!
//! Each register's live range is found by walking back from its reads until a full definition, so the work is the size of
//! the live ranges. A range that reaches the entry is a read without a definition: in SSA form, one that its definition
//! does not dominate. A range that goes on past `killed` or `dead` shows that claim to be wrong.

use gcn_tv_mir::{BlockId, Effects, Inst, Operand, Reg, RegFlags, RegOperand, VReg};

use super::{FaultKind, Faults, steps};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Read,
    /// A claim that the value is not read again.
    Kill,
    Write,
    /// The same claim, of the value just written.
    Dead,
}

/// Sorted, the events of one register come block by block in the order in which they happen.
#[derive(Clone, Copy)]
struct Event<'a> {
    vreg: VReg,
    block: BlockId,
    step: usize,
    action: Action,
    inst: &'a Inst,
}

fn actions(operand: &RegOperand, in_phi: bool) -> impl Iterator<Item = Action> {
    let has = |flag| operand.flags.contains(flag);
    // A write of one part keeps the rest, and so reads the register, unless it is marked `undef`.
    let reads = (!operand.is_def() || operand.sub.is_some() && !has(RegFlags::DEAD))
        && !has(RegFlags::UNDEF)
        && !has(RegFlags::INTERNAL);
    [
        reads.then_some(Action::Read),
        (reads && has(RegFlags::KILLED) && !in_phi).then_some(Action::Kill),
        operand.is_def().then_some(Action::Write),
        (has(RegFlags::DEAD) && operand.sub.is_none()).then_some(Action::Dead),
    ]
    .into_iter()
    .flatten()
}

/// Sorts by counting, since a register has few events.
fn sorted<'a>(events: &[Event<'a>], registers: usize) -> Vec<Event<'a>> {
    let mut starts = vec![0; registers + 1];
    events.iter().for_each(|event| starts[event.vreg.index() + 1] += 1);
    (0..registers).for_each(|index| starts[index + 1] += starts[index]);
    let mut sorted = events.to_vec();
    for &event in events {
        sorted[starts[event.vreg.index()]] = event;
        starts[event.vreg.index()] += 1;
    }
    for own in sorted.chunk_by_mut(|a, b| a.vreg == b.vreg) {
        own.sort_unstable_by_key(|event| (event.block, event.step, event.action));
    }
    sorted
}

/// The register that was last found live into, or written in, each block.
struct Marks {
    live_in: Vec<Option<VReg>>,
    live_out: Vec<Option<VReg>>,
    written: Vec<Option<VReg>>,
}

impl<'a> Faults<'a> {
    pub(super) fn check_virtual_registers(&mut self) {
        let unmarked = vec![None; self.function.blocks.len()];
        let mut marks = Marks { live_in: unmarked.clone(), live_out: unmarked.clone(), written: unmarked };
        for events in self.events().chunk_by(|a, b| a.vreg == b.vreg) {
            let reg = Reg::from(events[0].vreg);
            let mut writes =
                events.iter().filter(|event| event.action == Action::Write && event.inst.opcode.name != "BUNDLE");
            if let Some(second) = writes.nth(1).filter(|_| self.function.is_ssa) {
                self.add_for(FaultKind::Redefined, second.inst, reg, "is defined twice in SSA form");
            }
            if let Some(read) = self.mark_live_range(events, &mut marks) {
                self.add_for(FaultKind::Undefined, read, reg, "is read on a path that has not defined it");
            }
            if self.function.tracks_liveness {
                self.check_claims(events, &marks);
            }
        }
    }

    fn events(&self) -> Vec<Event<'a>> {
        let mut events = Vec::with_capacity(4 * self.function.vregs.len());
        for &id in self.cfg.reverse_postorder() {
            let block = &self.function[id];
            for (step, run) in steps(block).enumerate() {
                for inst in block.insts[run].iter().filter(|inst| !inst.opcode.effects.contains(Effects::ANNOTATION)) {
                    for (index, operand) in inst.operands.iter().enumerate() {
                        let Some((operand, vreg)) = operand.as_reg().and_then(|it| Some((it, it.reg.as_virtual()?)))
                        else {
                            continue;
                        };
                        // A PHI reads each value at the end of the block that it comes from.
                        let (block, step) = match inst.operands.get(index + 1) {
                            Some(&Operand::Block(from)) if inst.is_phi() => (from, usize::MAX),
                            _ => (id, step),
                        };
                        events.extend(actions(operand, inst.is_phi()).map(|action| Event {
                            vreg,
                            block,
                            step,
                            action,
                            inst,
                        }));
                    }
                }
            }
        }
        events.retain(|event| self.cfg.position(event.block).is_some());
        sorted(&events, self.function.vregs.len())
    }

    /// Marks where the register is live, and returns a read that keeps it live on entry.
    fn mark_live_range(&self, events: &[Event<'a>], marks: &mut Marks) -> Option<&'a Inst> {
        let mark = Some(events[0].vreg);
        let mut pending = Vec::new();
        for in_block in events.chunk_by(|a, b| a.block == b.block) {
            let first = in_block[0];
            if in_block.iter().any(|event| event.action == Action::Write) {
                marks.written[first.block.index()] = mark;
            }
            if first.action == Action::Read {
                pending.push((first.block, first.inst));
            }
        }
        let mut undefined = None;
        while let Some((block, read)) = pending.pop() {
            if std::mem::replace(&mut marks.live_in[block.index()], mark) == mark {
                continue;
            }
            if self.function.layout.first() == Some(&block) {
                undefined = Some(read);
            }
            for &from in self.cfg.predecessors(block) {
                marks.live_out[from.index()] = mark;
                if marks.written[from.index()] != mark {
                    pending.push((from, read));
                }
            }
        }
        undefined
    }

    fn check_claims(&mut self, events: &[Event], marks: &Marks) {
        let vreg = events[0].vreg;
        for in_block in events.chunk_by(|a, b| a.block == b.block) {
            let mut live = marks.live_out[in_block[0].block.index()] == Some(vreg);
            for event in in_block.iter().rev() {
                match event.action {
                    Action::Read => live = true,
                    Action::Write => live = false,
                    Action::Kill | Action::Dead if live => {
                        let claim = if event.action == Action::Kill { "killed" } else { "dead" };
                        self.add_for(
                            FaultKind::Liveness,
                            event.inst,
                            vreg.into(),
                            &format!("is marked {claim} but read later"),
                        );
                    }
                    Action::Kill | Action::Dead => {}
                }
            }
        }
    }
}
