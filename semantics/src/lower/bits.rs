//! Bit vectors under construction, with the operators that let an instruction read like its line in the manual.
//!
//! Constants become nodes only when something uses them, and operations that change nothing are dropped. So a modifier
//! that is off costs nothing, although the code that applies it never asks.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use smallvec::SmallVec;

use crate::operator::{Operator, ones};
use crate::program::{Node, Op, Value};

/// The nodes of the step that is being written.
#[derive(Default)]
pub(super) struct Nodes {
    list: RefCell<Vec<Node>>,
    /// The constant 1 of one bit, which most steps use several times.
    always: std::cell::Cell<Option<Value>>,
}

impl Nodes {
    pub(super) fn push(&self, op: Op, width: u8, per_lane: bool) -> Bits<'_> {
        let mut list = self.list.borrow_mut();
        list.push(Node { op, width, per_lane });
        Bits { nodes: self, known: Known::Node(Value(list.len() as u32 - 1)), width, per_lane }
    }

    /// Adds an operation that has no result.
    pub(super) fn effect(&self, op: Op) -> Value {
        self.push(op, 0, false).value()
    }

    pub(super) fn constant(&self, bits: u64, width: u8) -> Bits<'_> {
        Bits { nodes: self, known: Known::Constant(bits & ones(width)), width, per_lane: false }
    }

    pub(super) fn get(&self, value: Value) -> Bits<'_> {
        let Node { width, per_lane, .. } = self.list.borrow()[value.index()];
        Bits { nodes: self, known: Known::Node(value), width, per_lane }
    }

    /// Whether `bits` is a constant, a register as it was, or undefined.
    pub(super) fn only_moves(&self, bits: Bits) -> bool {
        let Known::Node(value) = bits.known else { return true };
        matches!(self.list.borrow()[value.index()].op, Op::Constant(_) | Op::Carry { .. } | Op::Undefined(_))
    }

    /// The values that the step has loaded so far.
    pub(super) fn loads(&self) -> Vec<Bits<'_>> {
        let list = self.list.borrow();
        (0..)
            .zip(&*list)
            .filter(|(_, node)| matches!(node.op, Op::Load(_)))
            .map(|(at, _)| self.get(Value(at)))
            .collect()
    }

    /// Hands over the nodes, and starts anew.
    pub(super) fn take(&self) -> Vec<Node> {
        self.always.set(None);
        self.list.borrow_mut().drain(..).collect()
    }
}

#[derive(Clone, Copy)]
enum Known {
    Constant(u64),
    Node(Value),
}

/// A bit vector for each lane.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    nodes: &'a Nodes,
    known: Known,
    pub(super) width: u8,
    pub(super) per_lane: bool,
}

/// A second operand: bits, or a number that takes the width of the first.
pub(super) trait Like<'a> {
    fn like(self, first: Bits<'a>) -> Bits<'a>;
}

impl<'a> Like<'a> for Bits<'a> {
    fn like(self, first: Bits<'a>) -> Bits<'a> {
        debug_assert_eq!(self.width, first.width);
        self
    }
}

impl<'a> Like<'a> for u64 {
    fn like(self, first: Bits<'a>) -> Bits<'a> {
        first.constant(self, first.width)
    }
}

impl<'a> Bits<'a> {
    pub(super) fn value(self) -> Value {
        let new = |bits| self.nodes.push(Op::Constant(bits), self.width, false).value();
        match self.known {
            Known::Node(value) => value,
            Known::Constant(1) if self.width == 1 => {
                let value = self.nodes.always.get().unwrap_or_else(|| new(1));
                self.nodes.always.set(Some(value));
                value
            }
            Known::Constant(bits) => new(bits),
        }
    }

    pub(super) fn as_constant(self) -> Option<u64> {
        match self.known {
            Known::Constant(bits) => Some(bits),
            Known::Node(_) => None,
        }
    }

    /// The same bits, as a point of a long sequence at which a proof may cut it.
    pub(super) fn waypoint(self) -> Self {
        Self::join(self.split(self.width.min(32)).map(|dword| match dword.as_constant() {
            Some(_) => dword,
            None => self.nodes.push(Op::Either(vec![dword.value()]), dword.width, dword.per_lane),
        }))
    }

    /// A constant in the same step.
    pub(super) fn constant(self, bits: u64, width: u8) -> Self {
        self.nodes.constant(bits, width)
    }

    pub(super) fn apply(operator: Operator, args: &[Self], width: u8) -> Self {
        let first = args[0];
        // A floating-point result may be a NaN, whose freedom a constant would lose.
        if !matches!(operator, Operator::Float(_)) && args.iter().all(|arg| arg.as_constant().is_some()) {
            let bits = std::array::from_fn(|at| args.get(at).and_then(|arg| arg.as_constant()).unwrap_or(0));
            return first.constant(operator.evaluate(width, first.width, bits), width);
        }
        let values: SmallVec<_> = args.iter().map(|arg| arg.value()).collect();
        first.nodes.push(Op::Apply(operator, values), width, args.iter().any(|arg| arg.per_lane))
    }

    fn binary(self, operator: Operator, other: Self) -> Self {
        use Operator::{Add, And, Or, ShiftLeft, ShiftRight, ShiftRightSigned, Subtract, Xor};
        let all = Some(ones(self.width));
        match (operator, self.as_constant(), other.as_constant()) {
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(0)) => self,
            (Add | Or | Xor, Some(0), _) | (And, _, Some(0)) => other,
            (And, Some(0), _) => self,
            (And, _, right) if right == all => self,
            (And, left, _) if left == all => other,
            (Or, _, right) if right == all => other,
            (Or, left, _) if left == all => self,
            _ => Self::apply(operator, &[self, other], self.width),
        }
    }

    pub(super) fn equals(self, other: impl Like<'a>) -> Self {
        Self::apply(Operator::Equal, &[self, other.like(self)], 1)
    }

    pub(super) fn is_nonzero(self) -> Self {
        !self.equals(0)
    }

    /// Unsigned less-than.
    pub(super) fn below(self, other: impl Like<'a>) -> Self {
        self.less(other, false)
    }

    pub(super) fn less(self, other: impl Like<'a>, signed: bool) -> Self {
        Self::apply(if signed { Operator::LessSigned } else { Operator::Less }, &[self, other.like(self)], 1)
    }

    pub(super) fn min(self, other: impl Like<'a>, signed: bool) -> Self {
        let other = other.like(self);
        self.less(other, signed).select(self, other)
    }

    pub(super) fn max(self, other: impl Like<'a>, signed: bool) -> Self {
        let other = other.like(self);
        self.less(other, signed).select(other, self)
    }

    /// `then` where this bit is set, and else `otherwise`.
    pub(super) fn select(self, then: Self, otherwise: impl Like<'a>) -> Self {
        let otherwise = otherwise.like(then);
        match self.as_constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None => Self::apply(Operator::Select, &[self, then, otherwise], then.width),
        }
    }

    /// `width` bits, from bit `low` upwards.
    pub(super) fn field(self, low: u8, width: u8) -> Self {
        debug_assert!(low + width <= self.width);
        match self.parts() {
            _ if width == self.width => self,
            Some((_, below)) if low + width <= below.width => below.field(low, width),
            Some((above, below)) if low >= below.width => above.field(low - below.width, width),
            _ => Self::apply(Operator::Extract(low), &[self], width),
        }
    }

    /// The two parts of a concatenation.
    fn parts(self) -> Option<(Self, Self)> {
        let Known::Node(value) = self.known else { return None };
        match &self.nodes.list.borrow()[value.index()].op {
            Op::Apply(Operator::Concat, parts) => Some((self.nodes.get(parts[0]), self.nodes.get(parts[1]))),
            _ => None,
        }
    }

    pub(super) fn low(self, width: u8) -> Self {
        self.field(0, width)
    }

    pub(super) fn high(self, width: u8) -> Self {
        self.field(self.width - width, width)
    }

    pub(super) fn bit(self, index: u8) -> Self {
        self.field(index, 1)
    }

    pub(super) fn sign(self) -> Self {
        self.high(1)
    }

    /// These bits above `low`.
    pub(super) fn above(self, low: Self) -> Self {
        Self::apply(Operator::Concat, &[self, low], self.width + low.width)
    }

    /// The parts side by side, the first lowest.
    pub(super) fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().reduce(|low, high| high.above(low)).expect("a value has parts")
    }

    /// The fields of `width` bits, the lowest first.
    pub(super) fn split(self, width: u8) -> impl Iterator<Item = Self> {
        (0..self.width / width).map(move |index| self.field(index * width, width))
    }

    /// Widened with zeros, or cut.
    pub(super) fn resize(self, width: u8) -> Self {
        self.extend(width, false)
    }

    /// Widened with zeros or copies of the sign, or cut.
    pub(super) fn extend(self, width: u8, signed: bool) -> Self {
        match (width > self.width, signed) {
            (false, _) => self.low(width),
            (true, false) => self.constant(0, width - self.width).above(self),
            (true, true) => Self::apply(Operator::SignExtend, &[self], width),
        }
    }

    /// The nearest number that fits in `width` bits to this one, which is taken as signed.
    pub(super) fn saturate(self, width: u8, signed: bool) -> Self {
        let largest = ones(width - u8::from(signed));
        self.min(largest, true).max(if signed { !largest } else { 0 }, true).low(width)
    }

    pub(super) fn shift_right(self, amount: impl Like<'a>, signed: bool) -> Self {
        self.binary(if signed { Operator::ShiftRightSigned } else { Operator::ShiftRight }, amount.like(self))
    }

    /// An operator of one argument, with a result of the same width.
    pub(super) fn unary(self, operator: Operator) -> Self {
        Self::apply(operator, &[self], self.width)
    }

    /// The value that `lane` has.
    pub(super) fn at_lane(self, lane: Self) -> Self {
        if !self.per_lane {
            return self;
        }
        self.nodes.push(Op::AtLane { value: self.value(), lane: lane.value() }, self.width, lane.per_lane)
    }

    /// The mask of this bit over a wave.
    pub(super) fn ballot(self, wave_size: u8) -> Self {
        let condition = self.value();
        Self::join(
            (0..wave_size / 32).map(|half| self.nodes.push(Op::Ballot { condition, high: half == 1 }, 32, false)),
        )
    }

    /// The same value, except that `bits` are arbitrary `when` set.
    pub(super) fn loosen(self, when: Self, bits: u64) -> Self {
        let op = Op::Loosen { value: self.value(), when: when.value(), bits };
        self.nodes.push(op, self.width, self.per_lane || when.per_lane)
    }
}

impl Not for Bits<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Operator::Not)
    }
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident $operator:ident,)*) => {$(
        impl<'a, Other: Like<'a>> $trait<Other> for Bits<'a> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.binary(Operator::$operator, other.like(self))
            }
        }
    )*};
}

binary_operators! {
    Add add Add,
    Sub sub Subtract,
    Mul mul Multiply,
    BitAnd bitand And,
    BitOr bitor Or,
    BitXor bitxor Xor,
    Shl shl ShiftLeft,
    Shr shr ShiftRight,
}
