//! The values of an instruction's operands: registers, immediates, frame objects and symbols.

use gcn_tv_mir::{Accepts, FrameIndex, Operand, RegFlags, Role, Symbol, ValueType};

use super::bits::Bits;
use super::context::Context;
use super::place::Place;
use crate::operator::ones;
use crate::program::Given;

impl<'a> Context<'a> {
    /// The position of an operand that the instruction must have.
    pub(super) fn position(self, role: Role) -> usize {
        self.inst.opcode.position(role).unwrap_or_else(|| self.give_up(usize::MAX))
    }

    /// The position of the source that shares the first result's register.
    pub(super) fn tied(self) -> Option<usize> {
        let opcode = self.inst.opcode;
        let listed = || self.inst.operands.iter().position(|it| it.as_reg().is_some_and(|reg| reg.tied_def == Some(0)));
        opcode.operands.iter().position(|spec| spec.tied_to == Some(0)).or(opcode.position(Role::Old)).or_else(listed)
    }

    /// The place of the operand at `index`, if it is a register.
    pub(super) fn register_at(self, index: usize) -> Option<Place> {
        Some(self.place(self.inst.operands.get(index)?.as_reg()?))
    }

    /// The place of an operand that must be a register.
    pub(super) fn register(self, role: Role) -> Place {
        self.register_at(self.position(role)).unwrap_or_else(|| self.give_up(Place::NOWHERE))
    }

    pub(super) fn result(self, role: Role) -> Place {
        self.result_at(self.position(role))
    }

    pub(super) fn result_at(self, index: usize) -> Place {
        match self.inst.operands.get(index) {
            Some(Operand::Reg(reg)) if reg.flags.contains(RegFlags::DEF) => self.destination(reg),
            _ => self.give_up(Place::NOWHERE),
        }
    }

    /// The low 16, 32 or 64 bits of a source.
    pub(super) fn source(self, role: Role, width: u8) -> Bits<'a> {
        self.source_at(self.position(role), width)
    }

    /// A source that the opcode may lack, and that is 0 then.
    pub(super) fn source_or_zero(self, role: Role, width: u8) -> Bits<'a> {
        if self.has(role) { self.source(role, width) } else { self.constant(0, width) }
    }

    pub(super) fn source_at(self, index: usize, width: u8) -> Bits<'a> {
        match self.inst.operands.get(index) {
            Some(Operand::Reg(reg)) => self.read(self.place(reg), width),
            Some(&Operand::Imm(imm)) => self.constant(self.immediate(index, imm), width),
            Some(&Operand::Frame(object)) => self.frame_address(object).resize(width),
            Some(Operand::Symbol(symbol)) => self.symbol_address(symbol).low(width),
            _ => self.give_up(self.constant(0, width)),
        }
    }

    /// Like [`Self::source`], where the value matters on other `lanes` than the active ones.
    pub(super) fn source_on(self, role: Role, width: u8, lanes: Bits<'a>) -> Bits<'a> {
        let index = self.position(role);
        self.register_at(index).map_or_else(|| self.source_at(index, width), |place| self.read_on(place, width, lanes))
    }

    /// The first `count` dwords of a source. A constant fills them with elements of `width` bits.
    pub(super) fn source_dwords(self, index: usize, count: u16, width: u8) -> Vec<Bits<'a>> {
        match self.register_at(index) {
            Some(place) => (0..count).map(|dword| self.read(place.dword(dword), 32)).collect(),
            None => self
                .source_at(index, width)
                .split(32)
                .collect::<Vec<_>>()
                .into_iter()
                .cycle()
                .take(count.into())
                .collect(),
        }
    }

    /// An active lane's bit of the mask at `index`.
    pub(super) fn lane_bit_at(self, index: usize) -> Bits<'a> {
        if let Some(place) = self.register_at(index) {
            return self.lane_bit(place);
        }
        let mask = self.source_at(index, self.wave_size());
        match mask.as_constant() {
            Some(bits) if bits == 0 || bits == ones(mask.width) => mask.bit(0),
            _ => self.bit_of_mask([mask.low(32), mask.high(32)]),
        }
    }

    /// What an immediate encodes to. Where there is no encoding, which is illegal, a literal loses a dword as it does in
    /// llc; but a move keeps both, as the passes that split it do.
    fn immediate(self, index: usize, imm: i64) -> u64 {
        let opcode = self.inst.opcode;
        let is_move = || opcode.facts.stem == "MOV";
        let literal = || opcode.operands.get(index).filter(|spec| spec.accepts.contains(Accepts::INLINE) && !is_move());
        match opcode.constant(index, imm, self.function().target) {
            Some(constant) => constant.bits,
            None => match literal().map(|spec| spec.ty) {
                Some(ValueType::F64) => imm as u64 & !ones(32),
                Some(_) => imm as u64 & ones(32),
                None => imm as u64,
            },
        }
    }

    fn frame_address(self, index: FrameIndex) -> Bits<'a> {
        if let Some(address) = self.laid_out(index) {
            return address;
        }
        match self.function().frame_object(index) {
            Some(object) => self.given(Given::Frame { index, size: object.size, alignment: object.alignment }),
            None => self.give_up(self.constant(0, 32)),
        }
    }

    /// The address, or the part or form of it that the symbol's target flags ask for.
    fn symbol_address(self, symbol: &Symbol) -> Bits<'a> {
        let absolute = || self.given(Given::Named(symbol.name.clone())) + symbol.offset as u64;
        match symbol.target_flags.as_deref() {
            None | Some("amdgpu-abs32-lo" | "amdgpu-abs64") => absolute(),
            Some("amdgpu-abs32-hi") => absolute() >> 32,
            Some(flags) => self.given(Given::Named(format!("{flags} {} + {}", symbol.name, symbol.offset).into())),
        }
    }
}
