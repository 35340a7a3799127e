//! The words before an opcode, and the ranges of loads.
//!
//! The hardware ignores them, but later passes act on them. A flag whose condition is modelled becomes an
//! [`Op::Assume`]. Every other one becomes an [`Op::Claim`] about the result, which an output may make only where its
//! input does.

use gcn_tv_mir::{InstFlags, PhysReg, Role, ValueType};

use super::bits::Bits;
use super::context::Context;
use super::place::Kind;
use crate::float::Format;
use crate::operator::ones;
use crate::program::{Assumption, Field, Op};

/// The flags that say nothing of a result: hints to the layout, the allocator and debuggers, and the mark of a bundle.
const NO_CLAIMS: InstFlags = InstFlags::UNPREDICTABLE
    .union(InstFlags::NO_MERGE)
    .union(InstFlags::LIVE_RANGE_SPLIT)
    .union(InstFlags::FRAME_SETUP)
    .union(InstFlags::FRAME_DESTROY)
    .union(InstFlags::IN_BUNDLE);

/// The flags that speak of an operation's sources, and not of its result alone.
const OF_SOURCES: InstFlags = InstFlags::NO_NANS
    .union(InstFlags::NO_INFS)
    .union(InstFlags::NO_UNSIGNED_WRAP)
    .union(InstFlags::NO_SIGNED_WRAP)
    .union(InstFlags::NO_UNSIGNED_SIGNED_WRAP)
    .union(InstFlags::IN_BOUNDS)
    .union(InstFlags::SAME_SIGN)
    .union(InstFlags::NON_NEGATIVE)
    .union(InstFlags::EXACT)
    .union(InstFlags::DISJOINT);

impl<'a> Context<'a> {
    /// Notes a value that the operation takes, if some flag speaks of it.
    pub(super) fn note_source(self, source: impl FnOnce() -> Bits<'a>) {
        if self.inst.flags.intersects(OF_SOURCES) {
            let source = source().value();
            self.lowering.step.sources.borrow_mut().push(source);
        }
    }

    /// Assumes what `flag` promises only in a run that must hold up as a counterexample. To a proof it stays a claim.
    pub(super) fn keep_in_runs(self, flag: InstFlags, holds: impl FnOnce() -> Bits<'a>) {
        if self.lowering.interface.freedoms.is_some() {
            self.promise(flag, holds);
        }
    }

    /// The instruction's flags that are claims.
    pub(super) fn claimed_flags(self) -> InstFlags {
        self.inst.flags - NO_CLAIMS
    }

    /// The lanes on which the instruction may compute its result.
    fn computing_lanes(self) -> Bits<'a> {
        let is_vector = self.inst.opcode.implicit_uses.contains(&PhysReg::EXEC)
            || self.register_at(0).is_some_and(|place| place.kind != Kind::Scalar);
        let lanes = if is_vector { self.perhaps_active() } else { self.always() };
        self.lowering.step.enabled.get().map_or(lanes, |enabled| lanes & self.nodes().get(enabled))
    }

    /// Says that only the `enabled` lanes compute a result, as with DPP.
    pub(super) fn compute_only_on(self, enabled: Bits<'a>) {
        self.lowering.step.enabled.set(Some(enabled.value()));
    }

    /// Assumes what `flag` promises, if the instruction has it.
    pub(super) fn promise(self, flag: InstFlags, holds: impl FnOnce() -> Bits<'a>) {
        if self.inst.flags.contains(flag) {
            self.assume(holds(), self.computing_lanes(), Assumption::IntegerFlags);
            self.lowering.step.promised.set(self.lowering.step.promised.get() | flag);
        }
    }

    /// Claims of `result` and of its sources the flags that have not been promised.
    pub(super) fn claim_flags(self, result: Bits<'a>) {
        let flags = self.claimed_flags() - self.lowering.step.promised.get();
        self.lowering.step.has_claimed.set(true);
        let sources: Vec<_> = self.lowering.step.sources.take().into_iter().map(|it| self.nodes().get(it)).collect();
        for flag in flags {
            self.claim(Field::Flags(flag), result);
        }
        for flag in flags & OF_SOURCES {
            // Those of floats speak of each source by itself. The others hold only of this very operation.
            let is_alone = (InstFlags::NO_NANS | InstFlags::NO_INFS).contains(flag);
            for &source in &sources {
                self.claim(
                    Field::SourceFlags(flag),
                    if is_alone { source } else { source ^ result.resize(source.width) },
                );
            }
        }
        if let [first, second] = sources[..] {
            self.keep_in_runs(InstFlags::SAME_SIGN, || !(first.sign() ^ second.sign()));
        }
    }

    pub(super) fn claim(self, claim: Field, about: Bits<'a>) {
        self.nodes().effect(Op::Claim { claim, about: about.value(), lanes: self.computing_lanes().value() });
    }

    /// The same of a generic instruction, which runs on the active lanes.
    pub(super) fn assert_claim(self, claim: Field, about: Bits<'a>) {
        self.nodes().effect(Op::Claim { claim, about: about.value(), lanes: self.active().value() });
    }

    /// Ends the lowering of an instruction. Its flags are about the first value that it computes, unless it has said
    /// otherwise. LLVM gives them no meaning on a move.
    pub(super) fn settle_flags(self) {
        let step = &self.lowering.step;
        if !step.has_claimed.get() && !self.claimed_flags().is_empty() {
            let computed =
                |&(_, value, _): &_| Some(self.nodes().get(value)).filter(|&it| !self.nodes().only_moves(it));
            let first = step.writes.borrow().iter().find_map(computed);
            if let Some(result) = first {
                self.claim_flags(result);
            } else if self.inst.flags.contains(InstFlags::NO_CONVERGENT) {
                self.claim(Field::Flags(InstFlags::NO_CONVERGENT), self.always());
            }
        }
        if self.inst.memory.iter().any(|operand| operand.range.is_some()) {
            self.nodes().loads().into_iter().for_each(|loaded| self.claim(Field::Text("!range".into()), loaded));
        }
        if self.lowering.interface.freedoms.is_some() {
            self.assume_of_sources();
            self.assume_range();
        }
    }

    /// `result`, left open if the instruction has a flag that the output may have used to compute it otherwise.
    pub(super) fn with_freedoms(self, result: Bits<'a>) -> Bits<'a> {
        let is_free = self.lowering.interface.freedoms.is_some_and(|freedoms| freedoms.intersects(self.inst.flags));
        if is_free { result.loosen(self.always(), ones(result.width)) } else { result }
    }

    /// `nnan`, `ninf` and `nsz` speak of sources too. Both halves of a dword count, whichever the instruction picks.
    fn assume_of_sources(self) {
        let flags = self.inst.flags;
        if !flags.intersects(InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS) {
            return;
        }
        let opcode = self.inst.opcode;
        for (index, spec) in opcode.operands.iter().enumerate().skip(opcode.results) {
            let format = match spec.ty {
                ValueType::F16 | ValueType::PackedF16 => Format::F16,
                ValueType::Bf16 | ValueType::PackedBf16 => Format::Bf16,
                ValueType::F32 | ValueType::PackedF32 => Format::F32,
                ValueType::F64 => Format::F64,
                // A select moves numbers of any format.
                ValueType::I32 if opcode.operation == "V_CNDMASK_B32" && spec.role != Role::Src2 => Format::F32,
                _ => continue,
            };
            let width = spec.bits.clamp(format.width().into(), 64) as u8;
            let width =
                if self.register_at(index).is_some_and(|place| place.halves > 1) { width.max(32) } else { width };
            for number in self.source_at(index, width).split(format.width()) {
                let magnitude = number & !format.sign();
                let excluded = [
                    (InstFlags::NO_NANS, self.constant(format.infinity(), number.width).below(magnitude)),
                    (InstFlags::NO_INFS, magnitude.equals(format.infinity())),
                    (InstFlags::NO_SIGNED_ZEROS, number.equals(format.sign())),
                ];
                for (_, occurs) in excluded.into_iter().filter(|&(flag, _)| flags.contains(flag)) {
                    self.assume(!occurs, self.computing_lanes(), Assumption::FloatFlags);
                }
            }
        }
    }

    /// Each element that the instruction loads lies in one of the intervals of its `!range`.
    fn assume_range(self) {
        let Some(range) = self.inst.memory.iter().find_map(|operand| operand.range) else { return };
        let loaded = self.nodes().loads();
        let in_range = |(width, intervals): (u8, Vec<[u64; 2]>)| {
            let elements: Vec<Bits> = match width {
                64 => loaded.chunks_exact(2).map(|pair| pair[1].resize(32).above(pair[0].resize(32))).collect(),
                _ => loaded.iter().flat_map(|piece| piece.split(width.next_multiple_of(8).min(piece.width))).collect(),
            };
            let inside = |element: Bits<'a>| {
                let lies_in = |&[start, end]: &[u64; 2]| (element - start).below(end.wrapping_sub(start));
                intervals.iter().map(lies_in).fold(self.constant(0, 1), |any, one| any | one)
            };
            elements.into_iter().map(inside).fold(self.always(), |all, one| all & one)
        };
        let holds = self.function().value_range(range).map_or(self.constant(0, 1), in_range);
        self.assume(holds, self.computing_lanes(), Assumption::ValueRanges);
    }
}
