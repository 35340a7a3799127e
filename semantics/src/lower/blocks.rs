//! Blocks: their steps in order, and the copies that belong to their edges.

use gcn_tv_mir::{BlockId, Dialect, Inst, Opcode, Operand, PhysReg};
use rustc_hash::FxHashMap;

use super::context::{Context, Lowered, Lowering};
use super::place::{Kind, Place};
use super::reaching::Position;
use super::schedule::{Item, schedule};
use super::traps::{self, Trap};
use super::whole_wave::Reach;
use super::{Unsupported, control, events, instruction, kills};
use crate::program::Step;

/// One incoming value of a `PHI`.
struct PhiSource {
    phi: Position,
    operand: usize,
    hidden: Place,
}

pub(super) struct Blocks<'f> {
    lowering: &'f Lowering<'f>,
    hidden: FxHashMap<Position, Place>,
    /// By predecessor.
    phi_sources: Vec<Vec<PhiSource>>,
    traps: Vec<Trap>,
    /// Stands in for the instruction of a step that has none.
    nothing: Inst,
}

impl<'f> Blocks<'f> {
    pub(super) fn new(lowering: &'f Lowering<'f>) -> Result<Self, Unsupported> {
        let function = lowering.function;
        let mut hidden = FxHashMap::default();
        let mut phi_sources: Vec<_> = function.blocks.iter().map(|_| Vec::new()).collect();
        for &block in &function.layout {
            for (inst, position) in function[block].insts.iter().zip(0..).filter(|(inst, _)| inst.is_phi()) {
                let mut slots = lowering.slots.borrow_mut();
                let result = inst.regs().next().and_then(|result| slots.place(function, result));
                let place = slots.hidden(result.ok_or_else(|| Unsupported::of(function, inst))?);
                hidden.insert((block, position), place);
                for (index, operand) in inst.operands.iter().enumerate().skip(2) {
                    if let Operand::Block(from) = operand {
                        phi_sources[from.index()].push(PhiSource {
                            phi: (block, position),
                            operand: index - 1,
                            hidden: place,
                        });
                    }
                }
            }
        }
        let nothing = Inst::new(Opcode::named("BUNDLE", Dialect::default()), Vec::new());
        let first_free = || function.blocks.len() as u32 + u32::from(function.insts().any(kills::may_end_early));
        let traps = if lowering.interface.expands_traps { traps::find(function, first_free()) } else { Vec::new() };
        Ok(Self { lowering, hidden, phi_sources, traps, nothing })
    }

    fn inst(&self, (block, position): Position) -> &Inst {
        self.lowering.function[block].insts.get(position as usize).unwrap_or(&self.nothing)
    }

    fn reach(&self, at: Position) -> Reach {
        self.lowering.modes.reach(at)
    }

    /// Appends a step, and says whether control never gets past it.
    fn append(&self, steps: &mut Vec<Step>, source: Position, lowered: Option<Lowered>) -> Result<bool, Unsupported> {
        let Lowered { nodes, leaves } =
            lowered.ok_or_else(|| Unsupported::of(self.lowering.function, self.inst(source)))?;
        if !nodes.is_empty() {
            steps.push(Step { source, nodes });
        }
        Ok(leaves)
    }

    fn write(
        &self,
        steps: &mut Vec<Step>,
        at: Position,
        write: impl FnOnce(Context) -> Option<()>,
    ) -> Result<bool, Unsupported> {
        self.append(steps, at, self.lowering.step(self.inst(at), self.reach(at), write))
    }

    /// The steps that set MODE and the frame on entry, and then go to `entry` if they are a block of their own.
    pub(super) fn enter(&self, entry: BlockId, own_block: bool) -> Result<Vec<Step>, Unsupported> {
        let mut steps = Vec::new();
        self.write(&mut steps, (entry, 0), |cx| {
            if self.lowering.mode_changes {
                cx.write(PhysReg::MODE.into(), cx.initial_mode());
            }
            cx.enter();
            if own_block {
                cx.leave(cx.always(), Some(entry));
            }
            Some(())
        })?;
        Ok(steps)
    }

    /// The steps of the block in which a wave without live lanes ends, if the function needs one.
    pub(super) fn early_end(&self) -> Result<Option<Vec<Step>>, Unsupported> {
        let function = self.lowering.function;
        let first_in =
            |&block: &BlockId| Some((block, function[block].insts.iter().position(kills::may_end_early)? as u32));
        let Some(source) = function.layout.iter().find_map(first_in) else { return Ok(None) };
        let mut steps = Vec::new();
        self.append_code(&mut steps, source, &kills::early_end_code(function))?;
        Ok(Some(steps))
    }

    /// Appends the code that the pseudo at `source` stands for.
    fn append_code(&self, steps: &mut Vec<Step>, source: Position, code: &[Inst]) -> Result<(), Unsupported> {
        code.iter().try_for_each(|inst| {
            self.append(steps, source, instruction(self.lowering, inst, Reach::Exec).map(|(it, _)| it)).map(drop)
        })
    }

    /// The steps of the blocks in which a wave that traps ends.
    pub(super) fn trap_blocks(&self) -> Result<Vec<Vec<Step>>, Unsupported> {
        let (function, mut blocks) = (self.lowering.function, Vec::new());
        for trap in &self.traps {
            for code in trap.abort.map(|_| traps::abort_code(function)).into_iter().chain([traps::halt_code(function)])
            {
                let mut steps = Vec::new();
                self.then_halt(&mut steps, trap, &code)?;
                blocks.push(steps);
            }
        }
        Ok(blocks)
    }

    fn then_halt(&self, steps: &mut Vec<Step>, trap: &Trap, code: &[Inst]) -> Result<bool, Unsupported> {
        self.append_code(steps, trap.at, code)?;
        self.write(steps, trap.at, |cx| {
            cx.leave(cx.always(), Some(trap.halt));
            Some(())
        })
    }

    fn trap(&self, steps: &mut Vec<Step>, trap: &Trap) -> Result<bool, Unsupported> {
        let Some(abort) = trap.abort else {
            return self.then_halt(steps, trap, &traps::abort_code(self.lowering.function));
        };
        self.write(steps, trap.at, |cx| {
            cx.leave(cx.exec().is_nonzero(), Some(abort));
            Some(())
        })
    }

    /// The changes of EXEC that `si-wqm` will put before a position.
    fn switch_lanes(&self, steps: &mut Vec<Step>, at: Position) -> Result<(), Unsupported> {
        for switch in self.lowering.modes.switches(at) {
            let lowered = self.lowering.step(&self.nothing, Reach::Exec, |cx| {
                cx.switch(switch);
                Some(())
            });
            self.append(steps, at, lowered)?;
        }
        Ok(())
    }

    /// The steps of `block`, which the layout puts before `next`.
    pub(super) fn lower(&self, block: BlockId, next: Option<BlockId>) -> Result<Vec<Step>, Unsupported> {
        let contents = &self.lowering.function[block];
        let mut steps = Vec::with_capacity(contents.insts.len() + 1);
        for item in schedule(&contents.insts) {
            let at = |position: usize| (block, position as u32);
            let leaves = match item {
                Item::Inst(position) => {
                    let inst = &contents.insts[position];
                    self.switch_lanes(&mut steps, at(position))?;
                    if !control::branches_later(inst) {
                        self.copy_for_branch(&mut steps, block, inst)?;
                    }
                    if let Some(trap) = self.traps.iter().find(|trap| trap.at == at(position)) {
                        self.trap(&mut steps, trap)?
                    } else {
                        let lowered = instruction(self.lowering, inst, self.reach(at(position)));
                        self.append(&mut steps, at(position), lowered.map(|(lowered, _)| lowered))?
                    }
                }
                Item::PhiResult(position) => self.write(&mut steps, at(position), |cx| {
                    cx.copy(cx.result_at(0), self.hidden[&at(position)]);
                    Some(())
                })?,
                Item::PhiSources => {
                    self.copy_sources(&mut steps, block, |source| source.hidden.kind != Kind::Scalar)?
                }
                Item::Restore(position) => self.write(&mut steps, at(position), control::restore_for_else)?,
                Item::Branch(position) => {
                    self.copy_for_branch(&mut steps, block, &contents.insts[position])?;
                    self.write(&mut steps, at(position), control::pseudo_branch)?
                }
            };
            if leaves {
                return Ok(steps);
            }
        }

        self.switch_lanes(&mut steps, (block, contents.insts.len() as u32))?;
        let is_branched_to =
            |to| contents.insts.iter().any(|inst| inst.operands.contains(&Operand::Block(to)) && !inst.is_phi());
        let successors = || contents.successors.iter().map(|successor| successor.block);
        let next = successors().find(|&to| Some(to) == next).or_else(|| successors().find(|&to| !is_branched_to(to)));
        if let Some(next) = next {
            self.copy_scalars(&mut steps, block, next)?;
        }
        self.write(&mut steps, (block, contents.insts.len() as u32), |cx| {
            match next {
                Some(_) => cx.leave(cx.always(), next),
                None => events::just_end(cx, self.lowering.interface.results),
            }
            Some(())
        })?;
        Ok(steps)
    }

    fn copy_for_branch(&self, steps: &mut Vec<Step>, block: BlockId, inst: &Inst) -> Result<(), Unsupported> {
        control::targets(inst).try_for_each(|to| self.copy_scalars(steps, block, to))
    }

    /// Scalar copies ignore EXEC, so they may wait for the branch, and see what terminators define.
    fn copy_scalars(&self, steps: &mut Vec<Step>, block: BlockId, to: BlockId) -> Result<(), Unsupported> {
        self.copy_sources(steps, block, |source| source.hidden.kind == Kind::Scalar && source.phi.0 == to).map(drop)
    }

    fn copy_sources(
        &self,
        steps: &mut Vec<Step>,
        block: BlockId,
        wanted: impl Fn(&PhiSource) -> bool,
    ) -> Result<bool, Unsupported> {
        for source in self.phi_sources[block.index()].iter().filter(|source| wanted(source)) {
            self.write(steps, source.phi, |cx| {
                cx.move_operand(source.hidden, source.operand);
                Some(())
            })?;
        }
        Ok(false)
    }
}
