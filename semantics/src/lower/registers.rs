//! Reading and writing registers.
//!
//! A register that is too short for its use, as in an illegal input, is padded with arbitrary bits when it is read and
//! with undefined ones when it is written.

use gcn_tv_mir::{PhysReg, RegFile, RegOperand};

use super::bits::Bits;
use super::context::Context;
use super::place::{Kind, Place};
use crate::program::{Assumption, Cell, Given, Op, Value};

impl<'a> Context<'a> {
    pub(super) fn place(self, operand: &RegOperand) -> Place {
        let place = self.lowering.slots.borrow_mut().place(self.function(), operand);
        place.unwrap_or_else(|| self.give_up(Place::NOWHERE))
    }

    /// A register that the opcode implies, which the instruction may list as `undef`.
    pub(super) fn implied(self, reg: PhysReg) -> Place {
        let mut listed = self.inst.regs().filter(|operand| operand.is_implicit() && !operand.is_def());
        let undef =
            listed.any(|operand| operand.is_undef() && operand.reg.as_physical().is_some_and(|it| it.contains(reg)));
        let mut place = Place::from(reg);
        place.undef = undef && !self.function().is_reserved(reg);
        place
    }

    /// The lanes on which the instruction reads and writes a place.
    pub(super) fn lanes_of(self, place: Place) -> Bits<'a> {
        if place.kind == Kind::Scalar { self.always() } else { self.active() }
    }

    /// The low 16, 32 or 64 bits of a place.
    pub(super) fn read(self, place: Place, width: u8) -> Bits<'a> {
        self.read_on(place, width, self.lanes_of(place))
    }

    /// Like [`Self::read`], where the value matters on other `lanes` than the active ones.
    pub(super) fn read_on(self, place: Place, width: u8, lanes: Bits<'a>) -> Bits<'a> {
        if place.kind == Kind::Boolean {
            return (self.active() & self.lane_bit(place)).ballot(self.wave_size()).resize(width);
        }
        let wanted = place.part(0, u16::from(width).div_ceil(32) * 2);
        let missing = width.saturating_sub(wanted.halves as u8 * 16);
        let pieces = wanted.pieces().map(|piece| self.read_piece(piece, lanes));
        Bits::join(pieces.chain((0..(missing > 0).into()).map(|_| self.arbitrary(missing, place)))).low(width)
    }

    fn arbitrary(self, width: u8, like: Place) -> Bits<'a> {
        self.nodes().push(Op::Arbitrary(like.undef_slot()), width, like.kind != Kind::Scalar)
    }

    fn read_piece(self, piece: Place, lanes: Bits<'a>) -> Bits<'a> {
        if piece.undef {
            let chosen = &self.lowering.step.chosen;
            let earlier = chosen.borrow().iter().find(|(other, _)| *other == piece).map(|&(_, value)| value);
            let value = earlier.unwrap_or_else(|| self.arbitrary(piece.halves as u8 * 16, piece).value());
            chosen.borrow_mut().push((piece, value));
            return self.nodes().get(value);
        }
        self.computed(piece).unwrap_or_else(|| self.fetch(piece, lanes, |cell, lanes| Op::Read { cell, lanes }))
    }

    /// A piece's value for a write or an event, which is undefined where the piece is.
    pub(super) fn carry(self, piece: Place, lanes: Bits<'a>) -> Bits<'a> {
        if piece.undef {
            return self.undefined(piece);
        }
        self.computed(piece).unwrap_or_else(|| self.fetch(piece, lanes, |cell, lanes| Op::Carry { cell, lanes }))
    }

    pub(super) fn undefined(self, piece: Place) -> Bits<'a> {
        self.nodes().push(Op::Undefined(piece.undef_slot()), piece.halves as u8 * 16, piece.kind != Kind::Scalar)
    }

    fn fetch(self, piece: Place, lanes: Bits<'a>, op: fn(Cell, Value) -> Op) -> Bits<'a> {
        let per_lane = piece.kind != Kind::Scalar;
        let lanes = if per_lane { lanes } else { self.always() };
        let cell = self.lowering.slots.borrow_mut().cell(piece);
        self.nodes().push(op(cell, lanes.value()), piece.halves as u8 * 16, per_lane)
    }

    /// The value of a piece of a register that stores nothing.
    fn computed(self, piece: Place) -> Option<Bits<'a>> {
        let reg = piece.as_physical().filter(|reg| reg.file == RegFile::Special)?;
        let target = self.function().target;
        let aperture = |given| self.given(given).above(self.constant(0, 32));
        let is_zero = |mask: PhysReg| self.read(mask.into(), self.wave_size()).equals(0).resize(32);
        let (whole, value) = match reg {
            _ if reg.is_null() => return Some(self.constant(0, piece.halves as u8 * 16)),
            _ if PhysReg::SHARED_BASE.contains(reg) => (PhysReg::SHARED_BASE, aperture(Given::SharedAperture)),
            _ if PhysReg::PRIVATE_BASE.contains(reg) => (PhysReg::PRIVATE_BASE, aperture(Given::PrivateAperture)),
            _ if PhysReg::FLAT_SCRATCH_BASE.contains(reg) => {
                (PhysReg::FLAT_SCRATCH_BASE, super::memory::flat_scratch_base(self))
            }
            _ if PhysReg::EXEC.contains(reg) => (PhysReg::EXEC, self.later_exec()?),
            PhysReg::MODE if !self.lowering.mode_changes => (reg, self.initial_mode()),
            PhysReg::SRC_VCCZ => (reg, is_zero(target.vcc())),
            PhysReg::SRC_EXECZ => (reg, is_zero(target.exec())),
            PhysReg::LDS_DIRECT => (reg, super::memory::lds_direct(self)),
            PhysReg::SRC_SCC => (reg, self.scc().resize(32)),
            _ => return None,
        };
        Some(value.field((reg.first - whole.first) as u8 * 16, reg.bits() as u8))
    }

    /// An active lane's bit of a mask.
    pub(super) fn lane_bit(self, mask: Place) -> Bits<'a> {
        if mask.kind == Kind::Boolean {
            return self.read_piece(mask, self.active()).bit(0);
        }
        let low = self.uniform(self.read(mask, 32));
        self.bit_of_mask([low, if self.wave_size() == 64 { self.uniform(self.read(mask.dword(1), 32)) } else { low }])
    }

    pub(super) fn bit_of_mask(self, halves: [Bits<'a>; 2]) -> Bits<'a> {
        self.nodes().push(Op::MaskBit { halves: halves.map(Bits::value), lanes: self.active().value() }, 1, true)
    }

    /// The one value that the active lanes are assumed to have.
    pub(super) fn uniform(self, value: Bits<'a>) -> Bits<'a> {
        if !value.per_lane {
            return value;
        }
        let shared = value.at_lane(self.first_lane().0);
        self.assume(value.equals(shared), self.active(), Assumption::UniformCopy);
        shared
    }

    pub(super) fn scc(self) -> Bits<'a> {
        self.read(self.implied(PhysReg::SCC), 32).bit(0)
    }

    pub(super) fn set_scc(self, bit: Bits<'a>) {
        self.write(PhysReg::SCC.into(), bit.resize(32));
    }

    /// The place that a result goes to. With `undef`, the rest of its register becomes undefined.
    pub(super) fn destination(self, operand: &RegOperand) -> Place {
        if let Some(sub) = operand.sub.filter(|_| operand.is_undef()) {
            let whole = self.place(&RegOperand { sub: None, ..*operand });
            self.undefine(whole.part(0, sub.first.into()));
            self.undefine(whole.after(sub.end()));
        }
        self.place(operand)
    }

    /// Writes 16, 32 or 64 bits to a place.
    pub(super) fn write(self, place: Place, value: Bits<'a>) {
        self.write_on(place, value, self.lanes_of(place));
    }

    pub(super) fn write_on(self, place: Place, value: Bits<'a>, lanes: Bits<'a>) {
        let value = match place.kind {
            Kind::Vector => value,
            Kind::Scalar => self.uniform(value),
            Kind::Boolean => {
                let mask = self.uniform(value).resize(64);
                self.bit_of_mask([mask.low(32), mask.high(32)]).resize(32)
            }
        };
        let (halves, mut low) = (u16::from(value.width / 16), 0);
        for piece in place.part(0, halves).pieces() {
            self.put(piece, value.field(low, piece.halves as u8 * 16), lanes);
            low += piece.halves as u8 * 16;
        }
        self.undefine(place.after(halves));
    }

    /// Writes one dword after the other, and leaves the rest of the place undefined.
    pub(super) fn write_dwords(self, place: Place, dwords: impl IntoIterator<Item = Bits<'a>>) {
        let mut rest = place;
        for dword in dwords {
            self.write(rest.dword(0), dword);
            rest = rest.after(2);
        }
        self.undefine(rest);
    }

    /// Writes a mask that has `bit` for the active lanes, and 0 for the others.
    pub(super) fn write_mask(self, place: Place, bit: Bits<'a>) {
        match place.kind {
            Kind::Boolean => self.put(place, bit.resize(32), self.active()),
            _ => self.write(place, (self.active() & bit).ballot(self.wave_size())),
        }
    }

    pub(super) fn undefine(self, place: Place) {
        for piece in place.pieces() {
            self.put(piece, self.undefined(piece), self.lanes_of(piece));
        }
    }

    pub(super) fn put(self, piece: Place, value: Bits<'a>, lanes: Bits<'a>) {
        if !piece.as_physical().is_some_and(PhysReg::is_null) {
            let lanes = if piece.kind == Kind::Scalar { self.always() } else { lanes };
            self.lowering.step.writes.borrow_mut().push((piece, value.value(), lanes.value()));
        }
    }

    /// Makes undefined what the instruction is said to define, but neither writes nor lists as a use.
    pub(super) fn undefine_unwritten(self) {
        let target = self.function().target;
        let implied =
            self.inst.opcode.implicit_defs.iter().map(|&reg| if reg == PhysReg::VCC { target.vcc() } else { reg });
        for reg in implied.filter(|&reg| reg != PhysReg::EXEC && reg != PhysReg::MODE) {
            self.undefine_unless(reg.into(), |_| false);
        }
        for listed in self.inst.regs().filter(|operand| operand.is_def() && operand.is_implicit()) {
            self.undefine_unless_used(self.place(listed));
        }
    }

    /// Makes undefined the parts of a place that are neither written, listed as a use, nor reserved.
    pub(super) fn undefine_unless_used(self, place: Place) {
        self.undefine_unless(place, |half| {
            let dword = half.as_physical().map(|reg| PhysReg::new(reg.file, reg.first / 2, 1));
            dword.is_some_and(|dword| self.function().is_reserved(dword) || self.lowering.spares(self.inst, dword))
                || self.inst.regs().any(|operand| !operand.is_def() && self.place(operand).contains(half))
        });
    }

    fn undefine_unless(self, place: Place, is_kept: impl Fn(Place) -> bool) {
        let is_written = |part| self.lowering.step.writes.borrow().iter().any(|(piece, ..)| piece.contains(part));
        for piece in place.pieces().filter(|&piece| !is_written(piece)) {
            let halves = [piece.part(0, 1), piece.part(1, 1)];
            match halves.map(|half| !is_written(half) && !is_kept(half)) {
                [true, true] => self.undefine(piece),
                lost => {
                    halves.into_iter().zip(lost).filter(|&(_, lost)| lost).for_each(|(half, _)| self.undefine(half))
                }
            }
        }
    }
}
