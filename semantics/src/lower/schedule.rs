//! The order in which a block's effects happen.
//!
//! `PHI` and the control-flow pseudos act at other places than where they stand. They mean what `phi-node-elimination`
//! and then `si-lower-control-flow` make of them, so each of their parts goes where those passes put it.

use gcn_tv_mir::{Effects, Encoding, Inst, PhysReg, Reg};

/// A part of the block's instruction at some position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    /// The instruction, without the parts below.
    Inst(usize),
    /// The copy from a `PHI`'s hidden register to its result.
    PhiResult(usize),
    /// The copies into the hidden registers of the successors' vector `PHI`s.
    PhiSources,
    /// `SI_ELSE` switching on the lanes that skipped the `then` side.
    Restore(usize),
    /// The branch of `SI_IF`, `SI_ELSE` or `SI_LOOP`.
    Branch(usize),
}

pub(super) fn schedule(insts: &[Inst]) -> Vec<Item> {
    let mut items = without_phis(insts);
    if insts.iter().any(|inst| inst.opcode.encoding == Encoding::Pseudo) {
        place_control_flow(insts, &mut items);
        place_initial_exec(insts, &mut items);
    }
    items
}

fn is_terminator(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::TERMINATOR)
}

fn first_register(inst: &Inst, defined: bool) -> Option<Reg> {
    inst.regs().find(|operand| operand.is_def() == defined).map(|operand| operand.reg)
}

/// A result is copied after the instructions that open the block by changing EXEC, unless one of those reads it.
fn without_phis(insts: &[Inst]) -> Vec<Item> {
    let writes_exec = |inst: &Inst| {
        let listed = inst.regs().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.as_physical());
        listed.chain(inst.opcode.implicit_defs.iter().copied()).any(|reg| reg.overlaps(PhysReg::EXEC))
    };
    let opens = |inst: &Inst| !is_terminator(inst) && inst.opcode.operation != "COPY" && writes_exec(inst);
    let (mut phis, rest): (Vec<_>, Vec<_>) = (0..insts.len()).partition(|&at| insts[at].is_phi());
    let (prologue, rest) = rest.split_at(rest.iter().take_while(|&&at| opens(&insts[at])).count());
    let (body, terminators) = rest.split_at(rest.iter().take_while(|&&at| !is_terminator(&insts[at])).count());

    let mut items = Vec::with_capacity(insts.len() + 2);
    for &at in prologue {
        let reads = |result| insts[at].regs().any(|operand| !operand.is_def() && Some(operand.reg) == result);
        items.extend(phis.extract_if(.., |phi| reads(first_register(&insts[*phi], true))).map(Item::PhiResult));
        items.push(Item::Inst(at));
    }
    items.extend(phis.into_iter().map(Item::PhiResult));
    items.extend(body.iter().copied().map(Item::Inst));
    items.push(Item::PhiSources);
    items.extend(terminators.iter().copied().map(Item::Inst));
    items
}

/// Lanes are switched on at the top of the block, unless it computes their mask; a branch waits for later terminators.
fn place_control_flow(insts: &[Inst], items: &mut Vec<Item>) {
    let mut top = 0;
    let mut index = 0;
    while let Some(&item) = items.get(index) {
        index += 1;
        let Item::Inst(at) = item else { continue };
        let operation = insts[at].opcode.operation;
        if matches!(operation, "SI_END_CF" | "SI_ELSE") {
            let mask = first_register(&insts[at], false);
            let defines =
                |at: usize| insts[at].regs().any(|operand| operand.is_def() && overlap(Some(operand.reg), mask));
            let is_definition = |item: &Item| matches!(*item, Item::Inst(at) | Item::PhiResult(at) if defines(at));
            let definition = items[top..index - 1].iter().rposition(is_definition).map(|found| top + found);
            let earliest = match definition {
                None => top,
                // Instruction selection may put other code first, but the mask of a `PHI` is ready before any of it.
                Some(phi) if matches!(items[phi], Item::PhiResult(_)) => {
                    items[top..=phi].rotate_right(1);
                    top + 1
                }
                Some(_) if operation == "SI_END_CF" => index - 1,
                Some(definition) => definition + 1,
            };
            if operation == "SI_ELSE" {
                items.insert(earliest, Item::Restore(at));
                index += 1;
            } else {
                items[earliest..index].rotate_right(1);
                // The block is split after a mask of its own.
                top = definition.map_or(top, |_| earliest + 1);
            }
        }
        if matches!(operation, "SI_IF" | "SI_ELSE" | "SI_LOOP") {
            let leaves = |item: &Item| matches!(*item, Item::Inst(at) if insts[at].opcode.effects.contains(Effects::NO_FALL_THROUGH));
            items.insert(
                items[index..].iter().position(leaves).map_or(items.len(), |later| index + later),
                Item::Branch(at),
            );
        }
    }
}

/// `si-wqm` sets the initial EXEC at the top of its block, after the copy that gives the number of lanes.
fn place_initial_exec(insts: &[Inst], items: &mut [Item]) {
    for index in 0..items.len() {
        let Item::Inst(at) = items[index] else { continue };
        if matches!(insts[at].opcode.operation, "SI_INIT_EXEC" | "SI_INIT_EXEC_FROM_INPUT") {
            let count = first_register(&insts[at], false).filter(|reg| reg.as_virtual().is_some());
            let defines = |item: &Item| matches!(*item, Item::Inst(at) if first_register(&insts[at], true) == count);
            let copy = items[..index].iter().position(defines).filter(|_| count.is_some());
            copy.into_iter().for_each(|copy| items[..=copy].rotate_right(1));
            items[usize::from(copy.is_some())..=index].rotate_right(1);
        }
    }
}

fn overlap(a: Option<Reg>, b: Option<Reg>) -> bool {
    match (a, b) {
        (Some(Reg::Physical(a)), Some(Reg::Physical(b))) => a.overlaps(b),
        _ => a == b,
    }
}
