//! Liveness of physical registers, half by half, so that sub- and super-registers need no case of their own.
//!
//! Each block is walked from its live-in list. What an opcode reads and writes counts even where no operand lists it.
//! Reserved registers are always live. Code may read a tuple of which only a part has a value, so a read is undefined
//! only if no part has one. The other parts are [disowned](super::disowned).

use gcn_tv_mir::{BlockId, Effects, Function, Inst, PhysReg, RegFlags, RegOperand, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::disowned::Disowned;
use super::{FaultKind, Faults, steps};

/// A frame whose objects need more than this is realigned.
const STACK_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy)]
enum State<'a> {
    Live,
    /// This instruction claimed that the value is not read again.
    Ended(&'a Inst),
}

/// The physical registers that `inst` reads and writes, with their flags.
fn accesses(inst: &Inst, target: Target) -> impl Iterator<Item = (PhysReg, RegFlags)> {
    let physical = |operand: &RegOperand| Some((operand.reg.as_physical()?, operand.flags));
    let listed = move |reg: PhysReg, written| {
        inst.regs()
            .filter_map(physical)
            .any(|(other, flags)| other.overlaps(reg) && flags.contains(RegFlags::DEF) == written)
    };
    let unlisted = move |regs: &'static [PhysReg], flags: RegFlags| {
        regs.iter()
            .filter(move |&&reg| !listed(reg, !flags.is_empty()))
            .map(move |&reg| (reg, flags | RegFlags::IMPLICIT))
    };
    // In wave32 an implicit `$vcc` stands for its low half, except that a live write may be meant to define both.
    let means_mask = |flags: RegFlags| {
        flags.contains(RegFlags::IMPLICIT) && flags & (RegFlags::DEF | RegFlags::DEAD) != RegFlags::DEF
    };
    let real = !inst.opcode.effects.contains(Effects::ANNOTATION);
    (inst.regs().filter_map(physical))
        .chain(unlisted(inst.opcode.implicit_uses, RegFlags::empty()))
        .chain(unlisted(inst.opcode.implicit_defs, RegFlags::DEF))
        .filter(move |_| real)
        .map(move |(reg, flags)| (if reg == PhysReg::VCC && means_mask(flags) { target.vcc() } else { reg }, flags))
}

/// The register that llc reserves in a realigned frame to reach the arguments, if the prologue sets it.
pub(super) fn base_pointer(function: &Function) -> Option<PhysReg> {
    let register = PhysReg::ABI_BASE_POINTER;
    let copy = [register, function.abi.stack_pointer].map(Some);
    let sets_it = |inst: &Inst| {
        matches!(inst.opcode.name, "COPY" | "S_MOV_B32")
            && inst.regs().map(|operand| operand.reg.as_physical()).eq(copy)
    };
    function[*function.layout.first()?].insts.iter().any(sets_it).then_some(())?;
    let asked = function.header_entry("frameInfo.maxAlignment").and_then(|it| it.parse().ok());
    let is_realigned = function.frame.iter().map(|it| it.alignment).chain(asked).any(|it| it > STACK_ALIGNMENT)
        || ["stackrealign", "alignstack"]
            .iter()
            .any(|it| function.has_attribute(it) || function.attribute(it).is_some());
    is_realigned.then_some(register)
}

/// Whether the implicit operands of an instruction are values for it. Else they only say which tuple a part belongs to.
pub(super) fn reads_all_listed(inst: &Inst) -> bool {
    !(inst.opcode.effects - Effects::LOADS - Effects::STORES).is_empty() && inst.opcode.name != "BUNDLE"
}

fn is_read(flags: RegFlags) -> bool {
    !flags.intersects(RegFlags::DEF | RegFlags::UNDEF | RegFlags::INTERNAL)
}

impl<'a> Faults<'a> {
    fn halves(&self, reg: PhysReg) -> impl Iterator<Item = PhysReg> + use<'a> {
        let (function, base_pointer) = (self.function, self.base_pointer);
        let halves = (reg.first..reg.first + reg.halves).map(move |first| PhysReg { first, halves: 1, ..reg });
        let reserved = move |half: PhysReg| {
            let dword = PhysReg::new(reg.file, half.first / 2, 1);
            function.is_reserved(dword) || Some(dword) == base_pointer
        };
        halves.filter(move |&half| !reserved(half))
    }

    pub(super) fn check_physical_registers(&mut self) {
        let target = self.function.target;
        let needed = self.needed_on_entry(|inst| accesses(inst, target).filter(|it| is_read(it.1)).map(|it| it.0));
        let needed_by_caller = self.needed_on_entry(|inst| {
            let returns = inst.opcode.effects.contains(Effects::RETURN);
            self.read_by_caller.iter().copied().take(if returns { usize::MAX } else { 0 })
        });
        for id in self.cfg.reverse_postorder().to_vec() {
            let block = &self.function[id];
            let states = self.walk(id);
            let is_terminator = |inst: &Inst| inst.opcode.effects.contains(Effects::TERMINATOR);
            let end = steps(block).find(|run| block.insts[run.clone()].iter().any(is_terminator));
            let end = (id, end.map_or(block.insts.len(), |run| run.start));
            for edge in &block.successors {
                for &reg in &self.function[edge.block].live_ins {
                    let for_caller = self.halves(reg).filter(|it| needed_by_caller[edge.block.index()].contains(it));
                    self.disown(end, "SI_RETURN", for_caller, &states);
                    let halves: Vec<_> =
                        self.halves(reg).filter(|it| needed[edge.block.index()].contains(it)).collect();
                    let Some(&first) = halves.first() else { continue };
                    let live = halves.iter().any(|half| matches!(states.get(half), Some(State::Live)));
                    self.disown(end, "", halves.into_iter().filter(|_| live), &states);
                    if let Some(State::Ended(claim)) = states.get(&first).filter(|_| !live) {
                        self.add_for(
                            FaultKind::Liveness,
                            claim,
                            reg.into(),
                            "is marked killed or dead but read in a later block",
                        );
                    } else if !live && !states.contains_key(&first) {
                        self.doubt_block(id, &format!("{reg} is read in a later block, but is not live here"));
                    }
                }
            }
        }
    }

    /// The callee-saved vector registers that a prologue reads. They hold the caller's values, but llc lists them as
    /// live-in only within the function's budget of registers.
    fn left_by_caller(&self) -> impl Iterator<Item = PhysReg> {
        let function = self.function;
        let is_allocated = function.insts().flat_map(Inst::regs).all(|operand| operand.reg.as_virtual().is_none());
        let named =
            function[function.layout[0]].insts.iter().flat_map(Inst::regs).filter_map(|it| it.reg.as_physical());
        let is_saved = move |reg: &PhysReg| reg.is_vector() && function.call_preserves("csr_amdgpu_gfx90ainsts", *reg);
        named
            .filter(move |reg| is_allocated && !function.abi.is_entry && is_saved(reg))
            .flat_map(|reg| self.halves(reg))
    }

    /// Notes the dwords of `halves` of which neither half is live. LLVM is not exact about halves.
    fn disown(
        &mut self,
        at: (BlockId, usize),
        operation: &'static str,
        halves: impl Iterator<Item = PhysReg>,
        states: &FxHashMap<PhysReg, State<'a>>,
    ) {
        for half in halves.filter(|half| half.first % 2 == 0) {
            let dword = PhysReg::new(half.file, half.first / 2, 1);
            if !self.halves(dword).any(|half| matches!(states.get(&half), Some(State::Live))) {
                self.disowned.push(Disowned { at, register: RegOperand::write(dword), operation });
            }
        }
    }

    /// Checks the reads of one block, and returns the state at its end.
    fn walk(&mut self, id: BlockId) -> FxHashMap<PhysReg, State<'a>> {
        let block = &self.function[id];
        let live_ins = block.live_parts().into_iter().flat_map(|reg| self.halves(reg));
        let mut states: FxHashMap<_, _> = live_ins.map(|half| (half, State::Live)).collect();
        if std::ptr::eq(block, &self.function[self.function.layout[0]]) {
            let by_hardware = crate::late::entry_past_preloads(self.function).map(|id| self.function[id].live_parts());
            let by_hardware = by_hardware.into_iter().flatten().flat_map(|reg| self.halves(reg));
            states.extend(self.left_by_caller().chain(by_hardware).map(|half| (half, State::Live)));
        }
        let target = self.function.target;
        let mut own = Vec::new();
        for run in steps(block) {
            own.clear();
            for inst in &block.insts[run.clone()] {
                accesses(inst, target).for_each(|(reg, flags)| own.push((inst, reg, flags)));
            }
            // Most instructions name only EXEC and MODE, which are always live.
            own.retain(|access| ![PhysReg::EXEC, PhysReg::MODE].contains(&access.1));
            for &(inst, reg, flags) in own.iter().filter(|access| is_read(access.2)) {
                // Once registers are allocated, the undefined part of a tuple may be one whose last value has ended. And
                // llc ends a tuple whose parts end one by one with an implicit `killed` of the whole.
                let allocated = !self.function.is_ssa || self.function.vregs.is_empty();
                let needs_all = !allocated && !flags.contains(RegFlags::IMPLICIT | RegFlags::KILLED);
                self.check_read(inst, reg, needs_all, &mut states);
                if !flags.contains(RegFlags::IMPLICIT)
                    || inst.opcode.implicit_uses.contains(&reg)
                    || reads_all_listed(inst)
                {
                    self.disown((id, run.start), inst.opcode.operation, self.halves(reg), &states);
                }
            }
            if let Some(inst) = block.insts[run.clone()].iter().find(|it| it.opcode.effects.contains(Effects::RETURN)) {
                if run.len() > 1 {
                    self.doubt(inst, "a return is in a bundle");
                }
                let read: Vec<_> = self.read_by_caller.iter().flat_map(|&dword| self.halves(dword)).collect();
                self.disown((id, run.start), "SI_RETURN", read.into_iter(), &states);
            }
            // No instruction comes of a `KILL`, so only its flags say that it defines nothing.
            let passes_nothing =
                |inst: &&Inst| inst.opcode.name == "KILL" && inst.regs().all(|it| it.is_def() || it.is_undef());
            for inst in block.insts[run.clone()].iter().filter(passes_nothing) {
                let defined =
                    inst.regs().filter(|it| it.is_def() && !it.is_implicit()).filter_map(|it| it.reg.as_physical());
                let halves: Vec<_> = defined.flat_map(|reg| self.halves(reg)).collect();
                self.disown((id, run.end), "KILL", halves.into_iter(), &FxHashMap::default());
            }
            // The members of a bundle say what they will once it is unpacked.
            for member in own.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
                for &(inst, reg, _) in member.iter().filter(|it| it.2.intersects(RegFlags::KILLED | RegFlags::DEAD)) {
                    states.extend(self.halves(reg).map(|half| (half, State::Ended(inst))));
                }
                for &(_, reg, _) in member.iter().filter(|it| it.2 & (RegFlags::DEF | RegFlags::DEAD) == RegFlags::DEF)
                {
                    states.extend(self.halves(reg).map(|half| (half, State::Live)));
                }
            }
        }
        states
    }

    fn check_read(&mut self, inst: &Inst, reg: PhysReg, needs_all: bool, states: &mut FxHashMap<PhysReg, State<'a>>) {
        let (mut any, mut live, mut ended) = (false, false, None);
        for half in self.halves(reg) {
            any = true;
            match states.get(&half) {
                Some(State::Live) => live = true,
                Some(&State::Ended(claim)) => ended = Some(claim),
                None => {}
            }
        }
        // An expanded copy of a tuple reads each part, beside an implicit read of the whole, which is checked in its turn.
        let is_part_of_listed_tuple = || {
            let tuples =
                inst.regs().filter(|it| it.is_implicit() && !it.is_def()).filter_map(|it| it.reg.as_physical());
            tuples.into_iter().any(|tuple| tuple != reg && tuple.contains(reg))
        };
        match ended {
            Some(claim) if needs_all || !live && !is_part_of_listed_tuple() => {
                self.add_for(FaultKind::Liveness, claim, reg.into(), "is marked killed or dead but read later");
            }
            None if any && !live && !is_part_of_listed_tuple() => {
                self.add_for(FaultKind::Undefined, inst, reg.into(), "is read, but neither written before nor live-in");
            }
            _ => return,
        }
        states.extend(self.halves(reg).map(|half| (half, State::Live)));
    }

    /// For each block, the halves of its live-in list that some path `reads` before writing them.
    fn needed_on_entry<R: Iterator<Item = PhysReg>>(&self, reads: impl Fn(&'a Inst) -> R) -> Vec<FxHashSet<PhysReg>> {
        let (function, target) = (self.function, self.function.target);
        let mut needed = vec![FxHashSet::default(); function.blocks.len()];
        let mut passing = needed.clone();
        let mut pending = Vec::new();
        for &id in self.cfg.reverse_postorder() {
            let block = &function[id];
            let untouched = &mut passing[id.index()];
            untouched.extend(block.live_parts().into_iter().flat_map(|reg| self.halves(reg)));
            for inst in &block.insts {
                if untouched.is_empty() {
                    break;
                }
                for reg in reads(inst) {
                    pending.extend(self.halves(reg).filter(|half| untouched.remove(half)).map(|half| (id, half)));
                }
                for (reg, _) in accesses(inst, target).filter(|access| access.1.contains(RegFlags::DEF)) {
                    self.halves(reg).for_each(|half| _ = untouched.remove(&half));
                }
            }
        }
        while let Some((block, half)) = pending.pop() {
            needed[block.index()].insert(half);
            let through = self.cfg.predecessors(block).iter().filter(|from| passing[from.index()].remove(&half));
            pending.extend(through.map(|&from| (from, half)));
        }
        needed
    }
}
