//! Reads and writes the elements of generic registers, each with whether it is poison.

use std::cell::Cell;
use std::ops::BitXor;

use gcn_tv_mir::{Bank, Function, GenericType, Inst, InstFlags, Operand, VReg};
use smallvec::SmallVec;

use super::{Reading, Wide};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::place::{Kind, Place};
use crate::operator::ones;
use crate::program::{Assumption, Nature};
use crate::translate::constant_words;
use crate::translate::space;

/// The most bits of a generic register.
const MAX_SIZE: u32 = 8192;

/// What is known of a function's generic registers before it runs.
#[derive(Default)]
pub(in crate::lower) struct Registers<'f> {
    types: Vec<Option<GenericType>>,
    /// The one instruction that defines each, if there is just one.
    definitions: Vec<Option<&'f Inst>>,
}

impl<'f> Registers<'f> {
    pub fn new(function: &'f Function) -> Self {
        let (mut definitions, mut is_defined) = (vec![None; function.vregs.len()], vec![false; function.vregs.len()]);
        for inst in function.insts() {
            for vreg in inst.regs().filter(|it| it.is_def()).filter_map(|it| it.reg.as_virtual()) {
                let is_first = !std::mem::replace(&mut is_defined[vreg.index()], true);
                definitions[vreg.index()] = is_first.then_some(inst);
            }
        }
        let types = function.vregs.iter().map(|info| info.generic_type().filter(|ty| ty.size() <= MAX_SIZE));
        Self { types: types.collect(), definitions }
    }

    /// The kind and the dwords of each register that has no class. Where poison is kept apart, its bits come last.
    pub fn shapes(&self, function: &Function, reading: Reading) -> Vec<Option<(Kind, u16)>> {
        let shape = |(vreg, info): (usize, &gcn_tv_mir::VRegInfo)| {
            let ty = self.types[vreg]?;
            let is_constant = self.definitions[vreg].is_some_and(|inst| constant_words(inst).is_some());
            let poison = if reading.keeps_poison_apart() { ty.count.div_ceil(32) } else { 0 };
            let kind = if is_constant || info.is_in_scalar_bank() { Kind::Scalar } else { Kind::Vector };
            Some((kind, (ty.size().div_ceil(32) + poison) as u16))
        };
        function.vregs.iter().enumerate().map(shape).collect()
    }
}

/// One element of a value.
#[derive(Clone)]
pub(in crate::lower) struct Element<'a> {
    pub bits: Wide<'a>,
    pub poison: Bits<'a>,
}

/// The operands of an instruction that works on each element by itself, at one element.
pub(super) struct Args<'a> {
    pub cx: Context<'a>,
    pub element: u32,
    /// Which of the instruction's results is being computed, and its width.
    pub result: usize,
    pub width: u32,
    poison: Cell<Bits<'a>>,
}

impl<'a> Args<'a> {
    /// A source, which does not make the result poison by being so.
    pub fn peek(&self, source: usize) -> Option<Element<'a>> {
        self.cx.element(self.cx.result_count() + source, self.element)
    }

    pub fn get(&self, source: usize) -> Option<Wide<'a>> {
        let Element { bits, poison } = self.peek(source)?;
        self.spoil(|| poison);
        Some(bits)
    }

    pub fn source_type(&self, source: usize) -> Option<GenericType> {
        self.cx.type_at(self.cx.result_count() + source)
    }

    pub fn operand(&self, source: usize) -> Option<&'a Operand> {
        self.cx.inst.operands.get(self.cx.result_count() + source)
    }

    /// Makes the result poison on a condition.
    pub fn spoil(&self, condition: impl FnOnce() -> Bits<'a>) {
        if !matches!(self.cx.reading(), Reading::Usual | Reading::Chosen) {
            self.poison.set(self.poison.get() | condition());
        }
    }

    /// The same, if the instruction has `flag`. Machine code may repeat such a flag where the value fits its registers.
    pub fn flag(&self, flag: InstFlags, is_broken: impl Fn() -> Bits<'a>) {
        if self.cx.inst.flags.contains(flag) {
            self.spoil(&is_broken);
            if self.cx.reading().chooses() && self.width <= 64 {
                self.cx.assume(!is_broken(), self.cx.active(), Assumption::IntegerFlags);
            }
        }
    }
}

impl<'a> Context<'a> {
    pub(in crate::lower) fn reading(self) -> Reading {
        self.lowering.interface.reading.unwrap_or(Reading::Usual)
    }

    pub(in crate::lower) fn never(self) -> Bits<'a> {
        self.constant(0, 1)
    }

    pub(in crate::lower) fn result_count(self) -> usize {
        self.inst.operands.iter().take_while(|it| it.as_reg().is_some_and(|reg| reg.is_def())).count()
    }

    fn vreg_at(self, index: usize) -> Option<VReg> {
        self.inst.operands.get(index)?.as_reg().filter(|operand| operand.sub.is_none())?.reg.as_virtual()
    }

    pub(in crate::lower) fn type_at(self, index: usize) -> Option<GenericType> {
        self.lowering.generic.types[self.vreg_at(index)?.index()]
    }

    /// Whether the operand is a register without a class.
    fn is_generic(self, index: usize) -> bool {
        self.vreg_at(index).is_some_and(|vreg| self.function()[vreg].class.is_none())
    }

    /// Whether the operand is a condition that a scalar class holds as a lane mask.
    fn is_mask(self, index: usize) -> bool {
        let class = self.vreg_at(index).and_then(|vreg| self.function()[vreg].class);
        self.type_at(index) == Some(GenericType::BOOL) && class.is_some_and(|class| class.bank() == Bank::Scalar)
    }

    /// The instruction that defines an operand, as a part of this step.
    pub(super) fn definition(self, index: usize) -> Option<Self> {
        Some(self.within(self.lowering.generic.definitions[self.vreg_at(index)?.index()]?))
    }

    /// The instruction that computes an operand, past what attributes promise of its result.
    pub(super) fn producer(self, index: usize) -> Option<Self> {
        let definition = self.definition(index)?;
        let is_promise = matches!(definition.inst.opcode.name, "G_NOUNDEF" | "G_NOT_FPCLASS" | "G_CALL_FLAGS");
        if is_promise { definition.producer(1) } else { Some(definition) }
    }

    /// The place that holds the bits of an operand, if they are simply there.
    pub(super) fn plain_place(self, index: usize) -> Option<Place> {
        self.register_at(index).filter(|_| !self.is_mask(index))
    }

    /// Some bits of an operand.
    pub(super) fn slice(self, index: usize, low: u32, width: u32) -> Option<Wide<'a>> {
        if let Some(words) = self.definition(index).and_then(|it| constant_words(it.inst)) {
            let whole = Wide::join(words.into_iter().map(|word| self.constant(word, 64)));
            return Some(whole.extend(low + width, true).field(low, width));
        }
        if let Some(vector) = self.definition(index).filter(|it| it.inst.opcode.name == "G_BUILD_VECTOR")
            && let Some(bits) =
                self.type_at(index).map(|it| it.bits).filter(|&bits| bits == width && low.is_multiple_of(bits))
            && vector.definition(1 + (low / bits) as usize).is_some_and(|it| constant_words(it.inst).is_some())
        {
            return vector.slice(1 + (low / bits) as usize, 0, width);
        }
        let place = self.register_at(index)?;
        if self.is_mask(index) {
            return Some(self.lane_bit(place).into());
        }
        let (first, end) = (low / 16, (low + width).div_ceil(16));
        let pieces = place.part(first as u16, (end - first) as u16).pieces();
        let whole = Wide::join(pieces.map(|piece| self.read(piece, piece.halves as u8 * 16)));
        (whole.width() >= low % 16 + width).then(|| whole.field(low % 16, width))
    }

    /// An element of an operand. A scalar stands for each.
    pub(in crate::lower) fn element(self, index: usize, element: u32) -> Option<Element<'a>> {
        let ty = self.type_at(index)?;
        let element = Some(if ty.count == 1 { 0 } else { element }).filter(|&element| element < ty.count)?;
        let bits = self.slice(index, element * ty.bits, ty.bits)?;
        let poison =
            if self.reading().spoils_bits() { self.is_unknown(&bits) } else { self.poison_bit(index, element)? };
        Some(Element { bits, poison })
    }

    /// Where poison is kept apart, whether an element is.
    pub(super) fn poison_bit(self, index: usize, element: u32) -> Option<Bits<'a>> {
        let is_constant = self.definition(index).is_some_and(|it| constant_words(it.inst).is_some());
        if !self.reading().keeps_poison_apart() || !self.is_generic(index) || is_constant {
            return Some(self.never());
        }
        let dword = self.type_at(index)?.size().div_ceil(32) + element / 32;
        Some(self.read(self.register_at(index)?.dword(dword as u16), 32).bit((element % 32) as u8))
    }

    /// A bit that is clear, but that a run of the input does not know if the value is poison. All bits of poison are
    /// unknown, and this one is known in a NaN.
    fn is_unknown(self, bits: &Wide<'a>) -> Bits<'a> {
        let bit = bits.bits(bits.width().saturating_sub(2), 1);
        if self.reading().is_strict() { BitXor::bitxor(bit, bit) } else { self.never() }
    }

    /// The bits of an element as anything else sees them: arbitrary if it is poison.
    pub(in crate::lower) fn settled(self, Element { bits, poison }: Element<'a>) -> Wide<'a> {
        match poison.as_constant() {
            Some(0) => bits,
            _ => Wide::join(bits.split(32).map(|dword| dword.loosen(poison, ones(dword.width)))),
        }
    }

    /// All elements of an operand, [settled](Self::settled).
    pub(in crate::lower) fn observed(self, index: usize) -> Option<Wide<'a>> {
        let ty = self.type_at(index)?;
        if !self.reading().keeps_poison_apart() {
            return self.slice(index, 0, ty.size());
        }
        let elements = (0..ty.count).map(|element| Some(self.settled(self.element(index, element)?)));
        Some(Wide::concatenate(elements.collect::<Option<Vec<_>>>()?))
    }

    /// Writes all elements of a result.
    pub(in crate::lower) fn write_elements(self, index: usize, elements: &[Element<'a>]) -> Option<()> {
        let is_apart = self.reading().keeps_poison_apart() && self.is_generic(index);
        let bits = elements.iter().map(|it| if is_apart { it.bits.clone() } else { self.settled(it.clone()) });
        let (whole, place) = (Wide::concatenate(bits), self.result_at(index));
        if whole.width() != self.type_at(index)?.size() {
            return None;
        } else if self.is_mask(index) {
            self.write_mask(place, whole.narrow()?);
            return Some(());
        }
        whole.dwords().zip(0..).for_each(|(dword, at)| self.write(place.dword(at), dword));
        self.write_poison(index, elements.iter().map(|element| element.poison))
    }

    pub(super) fn write_poison(self, index: usize, poison: impl Iterator<Item = Bits<'a>>) -> Option<()> {
        if self.reading().keeps_poison_apart() && self.is_generic(index) {
            let first = self.type_at(index)?.size().div_ceil(32) as u16;
            for (dword, at) in Wide::join(poison).dwords().zip(first..) {
                self.write(self.result_at(index).dword(at), dword);
            }
        }
        Some(())
    }

    /// Writes a result that comes from `source`, outside the function's values, and so may be poison.
    pub(in crate::lower) fn write_foreign(self, index: usize, whole: Wide<'a>, source: &str) -> Option<()> {
        let ty = self.type_at(index).filter(|ty| ty.size() == whole.width())?;
        let is_constant = self.lowering.interface.trusts_constants
            && matches!(&self.inst.memory[..], [only] if matches!(only.address_space, space::CONSTANT | space::CONSTANT_32BIT));
        let may_be_poison =
            |bits: &[Bits<'a>]| self.core(&format!("poison in {source}"), bits, None, Nature::Unmodelled).get(0, 1);
        let element = |at| {
            let bits = whole.field(at * ty.bits, ty.bits);
            let poison = match self.reading() {
                Reading::Compared if is_constant => self.never(),
                // Dword by dword, so that it is the same however wide a load is.
                Reading::Compared if ty.bits.is_multiple_of(32) => {
                    bits.split(32).fold(self.never(), |any, dword| any | may_be_poison(&[dword]))
                }
                Reading::Compared => may_be_poison(bits.limbs()),
                // One byte of poison spoils the element.
                Reading::Strict | Reading::Freest => {
                    bits.split(8).fold(self.never(), |any, byte| any | self.is_unknown(&byte.into()))
                }
                _ => self.never(),
            };
            Element { bits, poison }
        };
        self.write_elements(index, &(0..ty.count).map(element).collect::<Vec<_>>())
    }

    /// Computes each element of each result. `compute` returns `None` for an instruction that it does not know.
    pub(super) fn for_each_element(self, compute: impl Fn(&Args<'a>) -> Option<Wide<'a>>) -> Option<()> {
        let mut results = SmallVec::<[_; 2]>::new();
        for result in 0..self.result_count() {
            let ty = self.type_at(result)?;
            let element = |element| {
                let args = Args { cx: self, element, result, width: ty.bits, poison: Cell::new(self.never()) };
                let bits = compute(&args).filter(|bits| bits.width() == ty.bits)?;
                Some(Element { bits, poison: args.poison.get() })
            };
            results.push((0..ty.count).map(element).collect::<Option<SmallVec<[_; 2]>>>()?);
        }
        results.first()?;
        results.iter().enumerate().try_for_each(|(index, elements)| self.write_elements(index, elements))
    }

    /// The behaviour is undefined unless a condition holds.
    pub(in crate::lower) fn requires(self, holds: impl FnOnce() -> Bits<'a>) {
        if self.reading().is_strict() || self.reading() == Reading::Compared {
            let holds = holds();
            if holds.as_constant() != Some(1) {
                self.assume(holds, self.active(), Assumption::Defined);
            }
        }
    }

    /// A run shows nothing unless a condition holds. A proof does without it.
    pub(in crate::lower) fn expects(self, holds: impl FnOnce() -> Bits<'a>) {
        if self.reading().is_strict() {
            self.requires(holds);
        }
    }

    /// A `COPY` to or from a generic register.
    pub(super) fn copy_generic(self) -> Option<()> {
        let (to, from) = (self.result_at(0), self.register_at(1)?);
        let holds_mask = |place: Place| place.kind != Kind::Vector && !place.lies_in(gcn_tv_mir::PhysReg::SCC);
        let is_condition = |index| self.type_at(index) == Some(GenericType::BOOL);
        match [0, 1].map(|index| self.is_generic(index)) {
            [false, false] => return None,
            [true, true] if self.type_at(0)?.count == self.type_at(1)?.count => self.copy(to, from),
            [true, true] => super::vectors::lower(self, "BITCAST")?,
            [false, true] if is_condition(1) && holds_mask(to) => self.write_mask(to, self.observed(1)?.narrow()?),
            [false, true] if !self.reading().keeps_poison_apart() => self.copy(to, from),
            [false, true] => self.write_dwords(to, self.observed(1)?.dwords()),
            [true, false] => {
                let bits = match is_condition(0) && holds_mask(from) {
                    true => self.lane_bit(from).into(),
                    false => self.slice(1, 0, self.type_at(0)?.size())?,
                };
                match from.as_physical().filter(|_| to.kind == Kind::Vector) {
                    Some(register) => self.write_foreign(0, bits, &register.to_string())?,
                    None => {
                        let ty = self.type_at(0)?;
                        let element = |at| Element { bits: bits.field(at * ty.bits, ty.bits), poison: self.never() };
                        self.write_elements(0, &(0..ty.count).map(element).collect::<Vec<_>>())?
                    }
                }
            }
        }
        Some(())
    }
}
