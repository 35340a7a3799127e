//! Spill slots, as registers.
//!
//! Nothing can reach a slot whose address only spills take, so it is a register that a spill copies to and from. A
//! vector spill moves the active lanes, and one of a whole-wave register all of them.
//!
//! In the output of `prologepilog` the spills are real accesses. One whose memory operand names a
//! [spill area](super::Frame::spill_areas) is such a copy too, and promises that its address is that of the area.

use gcn_tv_mir::{
    Accepts, Effects, FrameIndex, Function, Inst, MemFlags, Operand, PhysReg, Pointee, RegFile, Role, Traits,
};
use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::context::{Context, Lowering};
use super::place::Place;
use super::whole_wave::Reach;
use crate::program::Assumption;

/// The largest slot, which holds a tuple of 32 dwords.
const MAX_BYTES: u64 = 128;

/// What a spill pseudo moves.
struct Spill {
    slot: FrameIndex,
    is_scalar: bool,
    /// The bytes of the slot.
    range: std::ops::Range<u64>,
}

impl Spill {
    fn of(function: &Function, inst: &Inst) -> Option<Self> {
        let data = inst.opcode.operands.first().filter(|_| inst.opcode.is(Traits::SPILL) && function.fits_row(inst))?;
        let &Operand::Frame(slot) = inst.operand(Role::VAddr)? else { return None };
        let start = u64::try_from(inst.imm(Role::Offset).unwrap_or(0)).ok().filter(|start| start % 4 == 0)?;
        let counts_from = inst.operand(Role::SOffset).map(|it| it.as_reg().and_then(|it| it.reg.as_physical()));
        let range = start..start + u64::from(data.bits / 8);
        counts_from.is_none_or(|it| it == Some(function.abi.stack_pointer)).then_some(Self {
            slot,
            is_scalar: data.accepts.contains(Accepts::SGPR),
            range,
        })
    }
}

/// The frame objects that only spills of one bank touch, and only within their bounds, each with whether it is scalar.
pub fn spill_slots(function: &Function) -> FxHashMap<FrameIndex, bool> {
    let mut slots = FxHashMap::default();
    if !function.frame.is_empty() {
        let objects: FxHashMap<_, _> = function.frame.iter().map(|object| (object.index, object)).collect();
        for inst in function.insts().filter(|inst| !inst.opcode.is(Traits::DEBUG)) {
            let spill = Spill::of(function, inst).filter(|spill| {
                let object = objects.get(&spill.slot).filter(|it| !it.index.fixed && it.size <= MAX_BYTES);
                object.is_some_and(|it| spill.range.end <= it.size && (spill.is_scalar || it.says("type: spill-slot")))
            });
            for index in named_objects(inst) {
                let bank = spill.as_ref().filter(|spill| spill.slot == index).map(|spill| spill.is_scalar);
                let known = slots.entry(index).or_insert(bank);
                *known = bank.filter(|_| *known == bank);
            }
        }
    }
    slots.into_iter().filter_map(|(index, bank)| Some((index, bank?))).collect()
}

/// The frame objects in an instruction's operands and memory operands.
pub fn named_objects(inst: &Inst) -> impl Iterator<Item = FrameIndex> {
    let operands =
        inst.operands.iter().filter_map(|it| if let Operand::Frame(index) = *it { Some(index) } else { None });
    operands.chain(
        inst.memory.iter().filter_map(|it| if let Pointee::Frame(index) = it.pointee { Some(index) } else { None }),
    )
}

/// A register for each spill slot and each spill area.
pub(super) fn places(lowering: &Lowering) -> FxHashMap<FrameIndex, Place> {
    let (function, interface) = (lowering.function, lowering.interface);
    let mut banks = spill_slots(function);
    let areas =
        interface.frame.filter(|_| lowering.input.get().is_some()).into_iter().flat_map(|frame| &frame.spill_areas);
    banks.extend(areas.map(|&index| (index, false)));
    let place = |object: &gcn_tv_mir::FrameObject| {
        let file = if *banks.get(&object.index)? { RegFile::Sgpr } else { RegFile::Vgpr };
        let like = PhysReg { file, first: 0, halves: (object.size.min(MAX_BYTES) / 2) as u16 };
        Some((object.index, lowering.slots.borrow_mut().hidden(like.into())))
    };
    function.frame.iter().filter_map(place).collect()
}

/// A spill pseudo whose slot is a register.
pub(super) fn lower(cx: Context) -> Option<()> {
    let Spill { slot, range, .. } = Spill::of(cx.function(), cx.inst)?;
    let place = cx.lowering.spill_place(slot)?.part(range.start as u16 / 2, (range.end - range.start) as u16 / 2);
    let cx =
        if cx.inst.opcode.effects.contains(Effects::CROSS_LANE) { Context { reach: Reach::Wave, ..cx } } else { cx };
    cx.move_spilled(place, cx.has(Role::Data0).then_some(0));
    Some(())
}

impl<'a> Context<'a> {
    /// Copies the operand at `source` to a slot's place, or without one that place to the result.
    pub(super) fn move_spilled(self, place: Place, source: Option<usize>) {
        match source {
            Some(index) => self.move_operand(place, index),
            None => self.copy(self.result(Role::Dst), place),
        }
        if source.is_none() {
            self.drop_if_last_use(place);
        }
    }

    /// The cache may drop what is read for the last time.
    pub(super) fn drop_if_last_use(self, place: Place) {
        if self.inst.memory.iter().any(|operand| operand.flags.contains(MemFlags::LAST_USE)) {
            self.undefine(place);
        }
    }

    /// The part of a spill area that a real access of so many `bytes` says that it touches, and where that lies.
    pub(super) fn spill_area(self, bytes: u16) -> Option<(Place, Bits<'a>)> {
        let [operand] = &self.inst.memory[..] else { return None };
        let Pointee::Frame(index) = operand.pointee else { return None };
        let is_plain = !operand.flags.contains(MemFlags::VOLATILE) && operand.ordering.is_none();
        let offset = u16::try_from(operand.offset).ok().filter(|offset| offset % bytes.min(4) == 0 && is_plain)?;
        let base = self.proper_scratch_base()?;
        let place = self.lowering.spill_place(index)?.part(offset / 2, bytes / 2);
        (place.halves * 2 == bytes).then(|| Some((place, base + self.laid_out(index)? + u64::from(offset))))?
    }

    /// Promises that an access `is_placed` in its area. Where it is not, what it was to write holds nothing.
    pub(super) fn promise_place(self, is_placed: Bits<'a>, written: Place) {
        // Of this kind of promise, an output's must be proved, and no run takes it for granted.
        self.assume(is_placed, self.active(), Assumption::IntegerFlags);
        for piece in written.pieces() {
            self.put(piece, self.undefined(piece), self.active() & !is_placed);
        }
    }
}
