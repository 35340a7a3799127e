//! The places of PHIs and terminators, and the agreement of both with the edges.

use std::collections::HashSet;

use gcn_tv_mir::{BlockId, Effects, Encoding, Inst, InstFlags, Operand};

use super::{Fault, FaultKind, Faults};

fn named_blocks(inst: &Inst) -> impl Iterator<Item = BlockId> {
    inst.operands.iter().filter_map(|operand| if let Operand::Block(block) = operand { Some(*block) } else { None })
}

impl Faults<'_> {
    pub(super) fn check_structure(&mut self) {
        let function = self.function;
        for &id in &function.layout {
            let block = &function[id];
            let (mut past_phis, mut terminated) = (false, false);
            for inst in block.insts.iter().filter(|inst| !inst.flags.contains(InstFlags::IN_BUNDLE)) {
                let effects = inst.opcode.effects;
                let terminator = effects.contains(Effects::TERMINATOR);
                let unsure = inst.opcode.encoding == Encoding::Unknown || inst.opcode.name == "BUNDLE";
                let problem = if inst.is_phi() {
                    if past_phis { Some("a PHI follows another instruction") } else { self.phi_problem(id, inst) }
                } else if terminator {
                    let listed = |target| block.successors.iter().any(|edge| edge.block == target);
                    let jumps = effects.contains(Effects::BRANCH);
                    (jumps && !named_blocks(inst).all(listed))
                        .then_some("a branch leads to a block that is no successor")
                } else {
                    let misplaced = terminated && !unsure && !effects.contains(Effects::ANNOTATION);
                    misplaced.then_some("an instruction follows a terminator")
                };
                if let Some(problem) = problem {
                    self.add(FaultKind::Structure, inst, [], problem);
                }
                past_phis |= !inst.is_phi();
                terminated |= terminator;
            }
        }
        for (position, &id) in function.layout.iter().enumerate() {
            self.check_edges(id, function.layout.get(position + 1).copied());
        }
    }

    /// The successors are the blocks that the code names, and the `next` if control can fall into it.
    fn check_edges(&mut self, id: BlockId, next: Option<BlockId>) {
        let block = &self.function[id];
        let code =
            || block.insts.iter().filter(|inst| !inst.is_phi() && !inst.opcode.effects.contains(Effects::ANNOTATION));
        let named: Vec<BlockId> = code().flat_map(named_blocks).collect();
        let successors = || block.successors.iter().map(|edge| edge.block);
        let falls = !code().any(|inst| inst.opcode.effects.contains(Effects::NO_FALL_THROUGH));
        let is_known = code().all(|inst| {
            inst.opcode.encoding != Encoding::Unknown && !matches!(inst.opcode.name, "S_SETPC_B64" | "S_ADD_PC_I64")
        });
        let falls_into = |to| falls && next == Some(to);
        if successors().any(|to| !named.contains(&to) && !falls_into(to)) {
            if falls && is_known && !successors().any(falls_into) {
                let fault =
                    self.of_block(id, "control falls out of a block, but its successor is not next in the layout");
                self.found.push(fault);
            } else if block.successors.len() > 1
                || code().all(|inst| !matches!(inst.opcode.name, "S_SETPC_B64" | "S_ADD_PC_I64"))
            {
                self.doubt_block(id, "no branch leads to one of a block's successors");
            }
        } else if !named.iter().all(|&to| successors().any(|listed| listed == to)) {
            self.doubt_block(id, "an instruction names a block that is no successor");
        }
    }

    pub(super) fn doubt_block(&mut self, id: BlockId, problem: &str) {
        self.doubts.push(self.of_block(id, problem));
    }

    fn of_block(&self, id: BlockId, problem: &str) -> Fault {
        let block = &self.function[id];
        Fault {
            kind: FaultKind::Structure,
            message: format!("{problem}: bb.{}", block.number),
            line: block.insts.last().map_or(0, |inst| inst.line),
            operation: "",
            registers: Vec::new(),
            likeness: (problem.into(), Vec::new()),
        }
    }

    fn phi_problem(&self, block: BlockId, phi: &Inst) -> Option<&'static str> {
        self.cfg.position(block)?;
        let named: HashSet<_> = named_blocks(phi).collect();
        let predecessors: HashSet<_> = self.cfg.predecessors(block).iter().copied().collect();
        if !predecessors.is_subset(&named) {
            return Some("a PHI has no value for one of the block's predecessors");
        }
        let leads_here = |from: &BlockId| self.function[*from].successors.iter().any(|edge| edge.block == block);
        (!named.iter().all(leads_here)).then_some("a PHI names a block that is no predecessor")
    }
}
