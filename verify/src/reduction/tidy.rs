//! Repairs a function after an edit, and brings it into the form in which it is stored.

use std::collections::HashSet;

use gcn_tv_mir::{BlockId, Cfg, Effects, Function, Inst, MemOperand, Operand, PhysReg, ReadOptions, Reg, Traits, VReg};

/// Whether all that `inst` does is give values to virtual registers and to flags.
pub(super) fn is_pure(inst: &Inst) -> bool {
    let is_flag = |reg: PhysReg| reg == PhysReg::SCC || PhysReg::VCC.contains(reg);
    (Effects::LOADS | Effects::CROSS_LANE | Effects::EARLY_CLOBBER | Effects::VARIADIC).contains(inst.opcode.effects)
        && inst.opcode.results > 0
        && inst
            .regs()
            .filter(|it| it.is_def())
            .all(|it| it.reg.as_physical().is_none_or(|reg| it.is_implicit() && is_flag(reg)))
}

pub(super) fn virtual_results(inst: &Inst) -> impl Iterator<Item = VReg> {
    inst.regs().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.as_virtual())
}

pub(super) fn virtual_sources(inst: &Inst) -> impl Iterator<Item = VReg> {
    inst.regs().filter(|operand| !operand.is_def()).filter_map(|operand| operand.reg.as_virtual())
}

/// Removes the instructions whose results nothing reads.
pub(super) fn remove_unused(function: &mut Function) {
    let mut reads = vec![0_usize; function.vregs.len()];
    function.insts().flat_map(virtual_sources).for_each(|vreg| reads[vreg.index()] += 1);
    for block in function.layout.clone().into_iter().rev() {
        let mut flags_are_read = false;
        let is_needed = |inst: &Inst| {
            let writes_flag = inst.regs().any(|operand| operand.is_def() && operand.reg.as_physical().is_some());
            if is_pure(inst)
                && virtual_results(inst).all(|vreg| reads[vreg.index()] == 0)
                && !(writes_flag && flags_are_read)
            {
                virtual_sources(inst).for_each(|vreg| reads[vreg.index()] -= 1);
                return false;
            }
            flags_are_read |= [PhysReg::SCC, PhysReg::VCC].iter().any(|flag| inst.opcode.implicit_uses.contains(flag));
            true
        };
        let mut kept: Vec<_> = std::mem::take(&mut function[block].insts).into_iter().rev().filter(is_needed).collect();
        kept.reverse();
        function[block].insts = kept;
    }
}

/// Drops blocks that cannot be reached, and the values that PHIs take from edges that are gone.
pub(super) fn repair_edges(function: &mut Function) {
    let reachable: HashSet<_> = Cfg::new(function).reverse_postorder().iter().copied().collect();
    for block in function.layout.clone().into_iter().filter(|block| !reachable.contains(block)) {
        function[block].insts.clear();
        function[block].successors.clear();
    }
    function.layout.retain(|block| reachable.contains(block));
    let cfg = Cfg::new(function);
    for block in function.layout.clone() {
        for phi in function[block].insts.iter_mut().filter(|inst| inst.is_phi()) {
            let arrives =
                |pair: &&[Operand]| matches!(pair, [_, Operand::Block(from)] if cfg.predecessors(block).contains(from));
            phi.operands = phi.operands[..1]
                .iter()
                .chain(phi.operands[1..].chunks(2).filter(arrives).flatten())
                .cloned()
                .collect();
        }
    }
}

/// Renames `from` to `to` in the PHIs of the successors of `to`.
pub(super) fn retarget_phis(function: &mut Function, from: BlockId, to: BlockId) {
    for edge in function[to].successors.clone() {
        let operands =
            function[edge.block].insts.iter_mut().filter(|inst| inst.is_phi()).flat_map(|phi| &mut phi.operands);
        operands.filter(|operand| **operand == Operand::Block(from)).for_each(|operand| *operand = Operand::Block(to));
    }
}

/// Drops the live-in registers and frame objects that no instruction names.
pub(super) fn remove_unused_declarations(function: &mut Function) {
    let named: HashSet<_> =
        function.insts().flat_map(Inst::regs).filter_map(|operand| operand.reg.as_physical()).collect();
    let is_named = |reg: PhysReg| named.iter().any(|other| other.overlaps(reg));
    function.blocks.iter_mut().for_each(|block| block.live_ins.retain(|&reg| is_named(reg)));
    function.arguments.retain(|argument| is_named(argument.0));
    let framed = function.insts().flat_map(|inst| &inst.operands).any(|operand| matches!(operand, Operand::Frame(_)));
    if !framed
        && function.insts().flat_map(|inst| &inst.memory).all(|it| !matches!(it.pointee, gcn_tv_mir::Pointee::Frame(_)))
    {
        function.frame.clear();
    }
}

/// The function as it reads back from its text, with registers and blocks numbered in order, as llc would.
pub(crate) fn canonical(mut function: Function) -> Option<Function> {
    let (mut renamed, mut kept) = (vec![None; function.vregs.len()], Vec::new());
    for block in function.layout.clone() {
        for operand in function.blocks[block.index()].insts.iter_mut().flat_map(Inst::regs_mut) {
            if let Reg::Virtual(vreg) = &mut operand.reg {
                *vreg = *renamed[vreg.index()].get_or_insert_with(|| {
                    kept.push(function.vregs[vreg.index()].clone());
                    VReg(kept.len() as u32 - 1)
                });
            }
        }
    }
    function.arguments.iter_mut().for_each(|argument| argument.1 = argument.1.and_then(|vreg| renamed[vreg.index()]));
    function.vregs = kept;
    function.renumber();
    Function::parse(&function.to_string(), &ReadOptions::for_target(function.target, function.dialect)).ok()
}

/// The code without its IR and the rest of its header. They are most of a dump, and few bugs need them.
pub(super) fn bare(function: &Function) -> Function {
    let mut bare = Function::new(&function.name, function.target);
    (bare.dialect, bare.mode, bare.abi) = (function.dialect, function.mode, function.abi.clone());
    (bare.tracks_liveness, bare.is_ssa) = (function.tracks_liveness, function.is_ssa);
    (bare.vregs, bare.frame) = (function.vregs.clone(), function.frame.clone());
    bare.frame.iter_mut().for_each(|object| object.name = None);
    for block in &function.blocks {
        let id = bare.new_block();
        let copy = &mut bare[id];
        (copy.successors, copy.live_ins) = (block.successors.clone(), block.live_ins.clone());
        copy.insts.extend(block.insts.iter().filter(|inst| !inst.opcode.is(Traits::DEBUG)).cloned());
    }
    for inst in bare.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        inst.annotations = None;
        for memory in &mut inst.memory {
            let mut plain = MemOperand::new(memory.flags, memory.bytes, memory.address_space);
            (plain.ordering, plain.base_alignment) = (memory.ordering.clone(), Some(memory.alignment()));
            *memory = plain;
        }
    }
    bare.layout.clone_from(&function.layout);
    bare.renumber();
    bare
}
