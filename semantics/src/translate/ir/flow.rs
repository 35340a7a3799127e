//! Blocks and branches.
//!
//! Where every branch is uniform or steered by `llvm.amdgcn.if` and its like, the blocks keep their edges. Otherwise
//! each block gets a mask of the lanes that wait for it. The wave takes the blocks in [order](super::order), runs each
//! on those lanes, and adds them to the masks of their successors.

use gcn_tv_ir::{self as ir, Instruction, Operation, Value};
use gcn_tv_mir::{BlockId, CallingConvention, GenericType, Operand, VReg};
use rustc_hash::FxHashSet;

use super::intrinsics::is_fixed_for_wave;
use super::order::{Order, Visit};
use super::{Outcome, Translator};
use crate::translate::builder::{read, write};
use crate::translate::{space, without_suffixes};

/// The starts of the names of the intrinsics whose results depend on which lanes call them together.
const ACROSS_LANES: [&str; 14] = [
    "ballot",
    "icmp",
    "fcmp",
    "readfirstlane",
    "readlane",
    "writelane",
    "permlane",
    "update.dpp",
    "mov.dpp",
    "ds.swizzle",
    "ds.permute",
    "ds.bpermute",
    "wave.",
    "set.inactive",
];

pub(super) fn is_steering(name: &str) -> bool {
    matches!(without_suffixes(name).last(), Some("llvm.amdgcn.if" | "llvm.amdgcn.else" | "llvm.amdgcn.loop"))
}

fn callee(instruction: &Instruction) -> Option<&str> {
    Some(instruction.operation.call()?.callee_name()?)
}

/// A `phi`, with what stands for each of its leaves.
struct Phi<'a> {
    instruction: &'a Instruction,
    incoming: &'a [(ir::Operand, ir::BlockId)],
    leaves: Vec<VReg>,
}

impl<'a> Translator<'a> {
    /// Translates all blocks. Returns those that count for coverage, and whether lanes may branch apart.
    pub(super) fn blocks(&mut self) -> Outcome<(Vec<BlockId>, bool)> {
        let Some(order) = Order::new(self.body) else { return self.refuse("so many loops within each other") };
        let own: Vec<_> = self.body.blocks.iter().map(|_| self.out.function.new_block()).collect();
        let mut phis: Vec<Vec<Phi>> = self.body.blocks.iter().map(|_| Vec::new()).collect();
        for block in order.blocks() {
            for instruction in self.body.blocks[block].instructions().map(|id| &self.body[id]) {
                let Operation::Phi { incoming, .. } = &instruction.operation else { continue };
                let leaves =
                    self.leaves(&instruction.ty)?.iter().map(|leaf| self.out.register(leaf.ty, false)).collect();
                phis[block].push(Phi { instruction, incoming, leaves });
            }
        }
        let diverges = !self.keeps_edges(&order);
        if diverges { self.by_masks(&order, &own, &phis) } else { self.by_edges(&order, &own, &phis) }?;
        let goes_on = |&block: &usize| self.terminator(block).operation != Operation::Unreachable;
        Ok((order.blocks().filter(goes_on).map(|block| own[block]).collect(), diverges))
    }

    fn terminator(&self, block: usize) -> &'a Instruction {
        &self.body[self.body.blocks[block].terminator()]
    }

    /// Whether the blocks can keep their edges: the intrinsics of control flow steer the lanes, or no branch may diverge.
    fn keeps_edges(&self, order: &Order) -> bool {
        if self.body.instructions.iter().filter_map(callee).any(is_steering) {
            return true;
        }
        let mut varying = FxHashSet::default();
        let is_kernel = self.out.function.abi.convention == CallingConvention::Kernel;
        varying.extend(
            (0..)
                .zip(&self.definition.parameters)
                .filter(|(_, it)| !is_kernel && !it.attributes.has("inreg"))
                .map(|it| ir::LocalId(it.0)),
        );
        let varies = |varying: &FxHashSet<_>, operand: &ir::Operand| matches!(operand.value, Value::Local(local) if varying.contains(&local));
        loop {
            let known = varying.len();
            for instruction in
                order.blocks().flat_map(|block| self.body.blocks[block].instructions()).map(|id| &self.body[id])
            {
                let is_source = match &instruction.operation {
                    Operation::Load { access, .. } => {
                        matches!(access.pointer.ty.address_space(), Some(space::FLAT | space::PRIVATE))
                    }
                    Operation::AtomicRmw { .. } | Operation::CmpXchg { .. } => true,
                    Operation::Call(_) => !callee(instruction).is_some_and(|name| {
                        is_fixed_for_wave(name) || name.starts_with("llvm.") && !name.contains("amdgcn")
                    }),
                    _ => false,
                };
                let is_varying =
                    is_source || instruction.operation.operands().into_iter().any(|it| varies(&varying, it));
                varying.extend(instruction.result.filter(|_| is_varying));
            }
            if varying.len() == known {
                break;
            }
        }
        order.blocks().map(|block| self.terminator(block)).all(|last| match &last.operation {
            Operation::CondBr { condition, .. } => {
                last.metadata.get("amdgpu.uniform").is_some() || !varies(&varying, condition)
            }
            operation => operation.successors().len() <= 1,
        })
    }

    /// The instructions of a block between its `phi`s, which have these results, and its terminator.
    fn body_of(&mut self, block: usize, phis: Vec<(&Phi, Vec<VReg>)>) -> Outcome<&'a Instruction> {
        for (phi, mut leaves) in phis {
            self.out.line = phi.instruction.line;
            if let Operation::Phi { flags, .. } = phi.instruction.operation
                && !flags.is_empty()
            {
                let flags = self.flags(flags, &phi.instruction.ty);
                for leaf in &mut leaves {
                    let always = self.out.constant(GenericType::BOOL, 1);
                    *leaf = self.out.select(always, *leaf, *leaf);
                    self.out.flag(flags);
                }
            }
            phi.instruction.result.into_iter().for_each(|result| self.define(result, leaves.clone(), 0));
        }
        let mut ids = self.body.blocks[block].instructions();
        ids.next_back();
        ids.filter(|&id| !matches!(self.body[id].operation, Operation::Phi { .. }))
            .try_for_each(|id| self.instruction(id))?;
        self.out.line = self.terminator(block).line;
        Ok(self.terminator(block))
    }

    /// For each `phi` of each successor of `block`, its leaves and those that it takes from there.
    fn incoming<'p>(&mut self, block: usize, phis: &'p [Vec<Phi>]) -> Outcome<Vec<(&'p [VReg], Vec<VReg>)>> {
        let (mut successors, mut found) = (self.terminator(block).operation.successors(), Vec::new());
        successors.sort_unstable();
        successors.dedup();
        for phi in successors.into_iter().flat_map(|successor| &phis[successor.0 as usize]) {
            let Some((value, _)) = phi.incoming.iter().find(|it| it.1.0 as usize == block) else {
                return self.refuse("a `phi` without a value for this edge");
            };
            found.push((&phi.leaves[..], self.values(value)?));
        }
        Ok(found)
    }

    fn condition(&mut self, operand: &ir::Operand) -> Outcome<VReg> {
        let value = self.value(operand)?;
        Ok(self.promised("G_NOUNDEF", value, &[]))
    }

    fn returned(&mut self, value: Option<&ir::Operand>) -> Outcome<Vec<VReg>> {
        value.map_or(Ok(Vec::new()), |value| self.values(value))
    }

    /// `unreachable`: to get here is undefined behaviour.
    fn assume_unreachable(&mut self) {
        let never = self.out.constant(GenericType::BOOL, 0);
        self.out.emit("G_ASSUME", [read(never)]);
    }

    fn by_edges(&mut self, order: &Order, own: &[BlockId], phis: &[Vec<Phi>]) -> Outcome<()> {
        self.out.emit("G_BR", [Operand::Block(own[0])]);
        let mut places = rustc_hash::FxHashMap::default();
        for (block, phi) in order.blocks().flat_map(|block| phis[block].iter().map(move |phi| (block, phi))) {
            (self.out.block, self.out.line) = (own[block], phi.instruction.line);
            for &leaf in &phi.leaves {
                places.insert(leaf, (own[block], self.out.function[own[block]].insts.len()));
                self.out.emit("G_PHI", [write(leaf)]);
            }
        }
        for block in order.blocks() {
            self.out.block = own[block];
            let last = self.body_of(block, phis[block].iter().map(|phi| (phi, phi.leaves.clone())).collect())?;
            for (leaf, value) in
                self.incoming(block, phis)?.into_iter().flat_map(|(leaves, values)| leaves.iter().zip(values))
            {
                let (at, position) = places[leaf];
                self.out.function[at].insts[position].operands.extend([read(value), Operand::Block(self.out.block)]);
            }
            let to = |block: &ir::BlockId| Operand::Block(own[block.0 as usize]);
            match &last.operation {
                Operation::Br { target } | Operation::Switch { default: target, .. }
                    if last.operation.successors().len() == 1 =>
                {
                    _ = self.out.emit("G_BR", [to(target)])
                }
                Operation::CondBr { condition, if_true, if_false } => {
                    let condition =
                        if self.is_steered(condition) { self.value(condition)? } else { self.condition(condition)? };
                    self.out.emit("G_BRCOND", [read(condition), to(if_true)]);
                    self.out.emit("G_BR", [to(if_false)]);
                }
                Operation::Ret { value } => self.returned(value.as_ref()).and_then(|values| self.leave(values))?,
                Operation::Unreachable => self.assume_unreachable(),
                _ => return self.refuse("this kind of branch"),
            }
        }
        Ok(())
    }

    /// Whether a condition comes from `llvm.amdgcn.if` or its like.
    fn is_steered(&self, operand: &ir::Operand) -> bool {
        let Value::Local(local) = operand.value else { return false };
        self.body[local].definition.map(|id| &self.body[id]).is_some_and(|it| match &it.operation {
            Operation::ExtractValue { aggregate, .. } => self.is_steered(aggregate),
            _ => callee(it).is_some_and(is_steering),
        })
    }

    fn by_masks(&mut self, order: &Order, own: &[BlockId], phis: &[Vec<Phi>]) -> Outcome<()> {
        let exec = self.out.function.target.exec();
        let (entering, returning) = (self.out.mask_register(), self.out.mask_register());
        let waiting: Vec<_> = own.iter().map(|_| self.out.mask_register()).collect();
        for mask in order.blocks().skip(1).map(|block| waiting[block]).chain([returning]) {
            self.out.on_masks("S_MOV", mask, [Operand::Imm(0)]);
        }
        [entering, waiting[0]].into_iter().for_each(|mask| self.out.on_masks("S_MOV", mask, [read(exec)]));
        let results: Vec<_> =
            self.leaves(&self.definition.result)?.iter().map(|leaf| self.out.register(leaf.ty, false)).collect();
        let crosses_lanes = |&block: &usize| {
            let mut names = self.body.blocks[block].instructions().filter_map(|id| callee(&self.body[id]));
            names.any(|name| {
                name.starts_with("llvm.read_register")
                    || name
                        .strip_prefix("llvm.amdgcn.")
                        .is_some_and(|name| ACROSS_LANES.iter().any(|it| name.starts_with(it)))
            })
        };
        let meetings: FxHashSet<usize> =
            order.blocks().filter(crosses_lanes).filter_map(|block| order.open_meeting(block)).collect();

        let starts: Vec<_> = order.visits.iter().map(|_| self.out.function.new_block()).collect();
        let end = self.out.function.new_block();
        self.out.jump(starts[0]);
        let mut positions = vec![0; own.len()];
        for (position, visit) in order.visits.iter().enumerate() {
            let next = starts.get(position + 1).copied().unwrap_or(end);
            self.out.block = starts[position];
            match *visit {
                Visit::Repeat(first) => {
                    self.out.on_masks("S_OR", waiting[first], [read(waiting[first]), Operand::Imm(0)]);
                    self.out.emit("S_CBRANCH_SCC1", [Operand::Block(starts[positions[first]])]);
                }
                Visit::Block(block) => {
                    positions[block] = position;
                    self.out.line = self.body[ir::InstId(self.body.blocks[block].range.start)].line;
                    self.out.on_masks("S_MOV", exec, [read(waiting[block])]);
                    self.out.on_masks("S_MOV", waiting[block], [Operand::Imm(0)]);
                    self.out.emit("S_CBRANCH_EXECZ", [Operand::Block(next)]);
                    self.out.jump(own[block]);
                    self.out.block = own[block];
                    if meetings.contains(&block) {
                        let ty = GenericType::scalar(exec.bits());
                        let [now, all] = [read(exec), read(entering)].map(|mask| self.out.varying("COPY", ty, [mask]));
                        let are_together = self.out.compare("eq", now, all);
                        self.out.emit("G_EXPECT", [read(are_together)]);
                    }
                    // The leaves of a `phi` are written on its edges, where its old value may still be needed.
                    let copy = |translator: &mut Self, leaf: VReg| {
                        translator.out.varying("COPY", translator.out.type_of(leaf), [read(leaf)])
                    };
                    let defined = phis[block]
                        .iter()
                        .map(|phi| (phi, phi.leaves.iter().map(|&leaf| copy(self, leaf)).collect()))
                        .collect();
                    let last = self.body_of(block, defined)?;
                    for (leaf, value) in
                        self.incoming(block, phis)?.into_iter().flat_map(|(leaves, values)| leaves.iter().zip(values))
                    {
                        self.out.copy(*leaf, value);
                    }
                    if let Operation::Ret { value } = &last.operation {
                        results
                            .iter()
                            .zip(self.returned(value.as_ref())?)
                            .for_each(|(&result, value)| self.out.copy(result, value));
                        self.out.on_masks("S_OR", returning, [read(returning), read(exec)]);
                    } else {
                        self.send_lanes(last, &waiting)?;
                    }
                }
            }
            self.out.jump(next);
        }
        self.out.block = end;
        self.out.on_masks("S_MOV", exec, [read(returning)]);
        self.leave(results)
    }

    /// Adds each active lane to those that wait for the block that it branches to.
    fn send_lanes(&mut self, branch: &Instruction, waiting: &[VReg]) -> Outcome<()> {
        let (mut cases, rest) = (Vec::new(), self.out.mask_register());
        let otherwise = match &branch.operation {
            Operation::Br { target } => target,
            Operation::CondBr { condition, if_true, if_false } => {
                cases.push((self.condition(condition)?, if_true));
                if_false
            }
            Operation::Switch { value, default, cases: all } => {
                let value = self.condition(value)?;
                for (number, block) in all {
                    let number = self.out.wide_constant(self.out.type_of(value), number.words());
                    cases.push((self.out.compare("eq", value, number), block));
                }
                default
            }
            Operation::Unreachable => {
                self.assume_unreachable();
                return Ok(());
            }
            _ => return self.refuse("this kind of branch"),
        };
        self.out.on_masks("S_MOV", rest, [read(self.out.function.target.exec())]);
        for (condition, block) in cases {
            let (mask, waiting) = (self.out.mask_of(condition), waiting[block.0 as usize]);
            self.out.on_masks("S_OR", waiting, [read(waiting), read(mask)]);
            self.out.on_masks("S_ANDN2", rest, [read(rest), read(mask)]);
        }
        let waiting = waiting[otherwise.0 as usize];
        self.out.on_masks("S_OR", waiting, [read(waiting), read(rest)]);
        Ok(())
    }
}
