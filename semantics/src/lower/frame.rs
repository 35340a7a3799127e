//! Frames, and what a function owes its caller.
//!
//! The input of `prologepilog` has frame indices and no prologue. It is given the one that it stands for: its objects
//! lie where the output's [`Frame`] says, its stack pointer is raised past them, and a kernel's scratch is set up as
//! the ABI describes. At a return it shows the stack pointer and the [restored](Kept::is_restored) registers as they
//! were on entry. The output gets no such help, so a proof shows that its own prologue and epilogue do all that.

use gcn_tv_mir::{CallingConvention, FrameIndex, Generation, PhysReg, RegFile};
use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::context::{Context, Lowering};
use super::events::marker;
use super::memory::scratch_base;
use super::opaque::Call;
use super::place::Place;
use crate::program::{Class, EventKind, Nature, Op};

/// The alignment of the stack pointer, in bytes of one lane.
pub const STACK_ALIGNMENT: u64 = 16;

/// The bits that the stack pointer may have. No wave has nearly as much scratch, so no address in a frame wraps.
const STACK_POINTER_WIDTH: u8 = 29;

/// The operation of the event that shows the [`Kept`] registers.
pub const KEPT_REGISTERS: &str = "the registers that the ABI keeps";

/// Where an output has put the objects of its frame. Sizes and offsets are in bytes of one lane.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// Fixed objects count from the stack pointer on entry, and the others from the base of the frame.
    pub offsets: FxHashMap<FrameIndex, i64>,
    /// The objects of the output that only its spills, saves and restores touch.
    pub spill_areas: Vec<FrameIndex>,
    /// What the stack pointer is rounded up to for the base. A kernel's base is 0.
    pub alignment: u64,
    /// How far the stack pointer is raised, if at all.
    pub raised_by: Option<u64>,
    /// Those of FLAT_SCR and the descriptor that are set up or written, so that addresses depend on them.
    pub moves_flat_scratch: bool,
    /// The same, of the descriptor.
    pub moves_descriptor: bool,
    /// Where a kernel is given the offset of its wave's scratch.
    pub wave_offset: Option<PhysReg>,
    /// Where a kernel is given the descriptor of all waves' scratch.
    pub descriptor: Option<PhysReg>,
    /// Where a kernel is given what FLAT_SCR is made from.
    pub flat_scratch_init: Option<PhysReg>,
}

/// A dword that the caller expects back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kept {
    /// The register.
    pub register: PhysReg,
    /// Whether only the lanes that are off count.
    pub only_inactive: bool,
    /// Whether it is this pass that must restore it, so that the input shows what it held on entry.
    pub is_restored: bool,
    /// Whether a difference in it is surely a fault. Else only the proof sees it.
    pub is_owed: bool,
}

/// The registers that only the lowering has.
#[derive(Default)]
pub(super) struct Ghosts {
    /// What the restored registers held on entry.
    saved: FxHashMap<PhysReg, Place>,
    /// The stack pointer on entry, the base of the frame, and where scratch should start. They count bytes of one lane.
    addresses: Option<[Place; 3]>,
    /// EXEC on entry. A chain function sets another before it jumps.
    first_lanes: Option<Place>,
}

impl Ghosts {
    pub(super) fn new(lowering: &Lowering) -> Self {
        let (interface, mut slots) = (lowering.interface, lowering.slots.borrow_mut());
        let restored = interface.kept.iter().filter(|kept| kept.is_restored && lowering.input.get().is_none());
        let saved = restored.map(|kept| (kept.register, slots.hidden(kept.register.into()))).collect();
        let addresses = interface.frame.map(|_| [(); 3].map(|()| slots.hidden(PhysReg::M0.into())));
        let function = lowering.function;
        let starts_chain =
            function.abi.is_entry && function.insts().any(|inst| inst.opcode.name.starts_with("SI_TCRETURN"));
        let hands_lanes_on = starts_chain
            || function.abi.convention == CallingConvention::Chain
                && interface.kept.iter().any(|kept| kept.only_inactive)
                && function.header_entry("machineFunctionInfo.hasInitWholeWave").is_none();
        let like_exec = PhysReg::new(RegFile::Sgpr, 0, function.target.wave_size() as u16 / 32);
        Self { saved, addresses, first_lanes: hands_lanes_on.then(|| slots.hidden(like_exec.into())) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.saved.is_empty() && self.addresses.is_none() && self.first_lanes.is_none()
    }
}

impl<'a> Context<'a> {
    /// The step that comes before the function's own.
    pub(super) fn enter(self) {
        let (function, ghosts) = (self.function(), self.lowering.ghosts());
        if let Some(place) = ghosts.first_lanes {
            self.write(place, self.read(function.target.exec().into(), self.wave_size()));
        }
        let stack_pointer =
            self.lowering.interface.frame.zip(ghosts.addresses).map(|(frame, places)| self.lay_out(frame, places));
        for kept in self.lowering.interface.kept {
            let Some(&saved) = ghosts.saved.get(&kept.register) else { continue };
            let aligned = stack_pointer.filter(|_| kept.register == function.abi.stack_pointer);
            self.put(saved, aligned.unwrap_or_else(|| self.carry(kept.register.into(), self.always())), self.always());
        }
    }

    /// Sets the addresses, and in the input the registers too. Returns the stack pointer on entry.
    fn lay_out(self, frame: &Frame, [on_entry, base, scratch]: [Place; 3]) -> Bits<'a> {
        let (function, is_input) = (self.function(), self.lowering.input.get().is_none());
        let (abi, uses_flat) = (&function.abi, function.target.uses_flat_scratch());
        let shift = if uses_flat { 0 } else { u64::from(self.wave_size().ilog2()) };
        let zeros = STACK_ALIGNMENT.ilog2() as u8 + shift as u8;
        let incoming = match abi.starts_stack() {
            true => self.constant(0, 32),
            false => {
                let given = self.read(abi.stack_pointer.into(), 32).field(zeros, STACK_POINTER_WIDTH - zeros);
                given.above(self.constant(0, zeros)).resize(32)
            }
        };
        let aligned = match frame.alignment {
            _ if abi.starts_stack() => incoming,
            STACK_ALIGNMENT => incoming,
            alignment => (incoming + ((alignment - 1) << shift)) & (alignment << shift).wrapping_neg(),
        };
        self.write(on_entry, incoming >> shift);
        self.write(base, aligned >> shift);
        match frame.raised_by.filter(|_| is_input) {
            Some(size) => self.write(abi.stack_pointer.into(), incoming + (size << shift)),
            None if !abi.starts_stack() => self.write(abi.stack_pointer.into(), incoming),
            None => {}
        }
        for (register, words) in
            [(abi.scratch_resource, self.descriptor(frame)), (PhysReg::FLAT_SCR, self.flat_scratch(frame))]
        {
            if (register == PhysReg::FLAT_SCR) == uses_flat {
                self.write(scratch, scratch_base(self, register, words.clone()));
            }
            if let Some(words) = words.filter(|_| is_input) {
                self.write_dwords(register.into(), words);
            }
        }
        incoming
    }

    /// The 64-bit sum of the first two dwords of `pointer` and the wave's offset.
    fn for_this_wave(self, pointer: Place, frame: &Frame) -> Option<Vec<Bits<'a>>> {
        let offset = self.read(frame.wave_offset?.into(), 32);
        Some((self.read(pointer, 64) + offset.resize(64)).split(32).collect())
    }

    /// The descriptor that a kernel must make.
    fn descriptor(self, frame: &Frame) -> Option<Vec<Bits<'a>>> {
        let given = Place::from(frame.descriptor?);
        let mut words = self.for_this_wave(given, frame)?;
        words.extend([2, 3].map(|index| self.read(given.dword(index), 32)));
        Some(words)
    }

    /// What a kernel must set FLAT_SCR to: an address, or before gfx9 a size and an offset in units of 256 bytes.
    fn flat_scratch(self, frame: &Frame) -> Option<Vec<Bits<'a>>> {
        let given = Place::from(frame.flat_scratch_init?);
        let sum = self.for_this_wave(given, frame)?;
        Some(if self.generation() >= Generation::Gfx9 { sum } else { vec![self.read(given.dword(1), 32), sum[0] >> 8] })
    }

    /// The address that the output has given a frame object, if this is a check of its layout.
    pub(super) fn laid_out(self, index: FrameIndex) -> Option<Bits<'a>> {
        let ([on_entry, base, _], frame) = self.lowering.ghosts().addresses.zip(self.lowering.interface.frame)?;
        let offset = frame.offsets.get(&index).copied().unwrap_or_else(|| self.give_up(0));
        Some(self.read(if index.fixed { on_entry } else { base }, 32) + offset as u64)
    }

    /// Where scratch starts if its registers are as they should be.
    pub(super) fn proper_scratch_base(self) -> Option<Bits<'a>> {
        Some(self.read(self.lowering.ghosts().addresses?[2], 32))
    }

    /// Shows the registers that a callee relies on, though no operand lists them.
    pub(super) fn show_ambient(self) {
        let interface = self.lowering.interface;
        let registers = interface.ambient.iter().map(|&register| (register, register.into()));
        self.show_registers(registers.collect(), self.always(), interface.frame.is_some());
    }

    /// Shows the registers that the caller expects back.
    pub(super) fn show_kept(self) {
        let Ghosts { saved, first_lanes, .. } = self.lowering.ghosts();
        let own_lanes = || {
            let Some(mask) = *first_lanes else { return self.active() };
            let halves = [0, self.wave_size() as u16 / 64].map(|dword| self.read(mask.dword(dword), 32).value());
            self.nodes().push(Op::MaskBit { halves, lanes: self.always().value() }, 1, true)
        };
        // The next of a chain may read its arguments in the lanes that this one has switched off.
        if first_lanes.is_some() {
            let passed = self.inst.regs().filter_map(|it| it.reg.as_physical()).filter(|it| it.is_vector());
            self.show_registers(passed.map(|it| (it, it.into())).collect(), own_lanes() & !self.active(), false);
        }
        for (only_inactive, is_owed) in [(false, true), (true, true), (false, false), (true, false)] {
            let kept = self
                .lowering
                .interface
                .kept
                .iter()
                .filter(|it| (it.only_inactive, it.is_owed) == (only_inactive, is_owed));
            let registers =
                kept.map(|it| (it.register, saved.get(&it.register).copied().unwrap_or(it.register.into())));
            self.show_registers(registers.collect(), if only_inactive { !own_lanes() } else { self.always() }, is_owed);
        }
    }

    fn show_registers(self, registers: Vec<(PhysReg, Place)>, lanes: Bits<'a>, is_owed: bool) {
        if registers.is_empty() {
            return;
        }
        let mut call = Call::for_event(self, lanes);
        call.operation = KEPT_REGISTERS;
        registers.into_iter().for_each(|(register, place)| call.bound_as(register, place));
        if is_owed {
            call.raise(Class::Return, EventKind::Ordered, Nature::Arbitrary);
        } else {
            marker(call, EventKind::Ordered);
        }
    }
}
