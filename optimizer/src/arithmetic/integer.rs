//! Integer operations on constants, and their identities.

use gcn_tv_mir::{Dialect, Encoding, Number, Opcode, Traits};

use super::{Bits, Guarded, Operator, Word};

/// A two-source integer operation without saturation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Operation {
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    AndNot,
    OrNot,
    Add,
    Sub,
    Mul,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Min,
    Max,
    MinSigned,
    MaxSigned,
}

/// What an instruction computes from `src0` and `src1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Binary {
    /// The operation.
    pub operation: Operation,
    /// The width of the result: 32 or 64.
    pub bits: u32,
    /// `src1` is the operation's left side.
    pub reversed: bool,
}

impl Binary {
    /// What the opcodes with this [`operation`](gcn_tv_mir::Row::operation) write to their first result.
    pub fn of(name: &str) -> Option<Self> {
        let find = |name: &str| Opcode::find(name, Dialect::default());
        Self::of_opcode(find(name).or_else(|| find(&format!("{name}_e64")))?)
    }

    /// What an opcode of the ALUs writes to its first result.
    #[doc(hidden)]
    pub fn of_opcode(opcode: Opcode) -> Option<Self> {
        use Operation::*;
        let (stem, &[ty]) = (opcode.facts.stem, opcode.facts.types) else { return None };
        let is_alu = opcode.encoding == Encoding::Scalar || opcode.is_vector_alu();
        if !is_alu || !ty.is_integer() || ty.width < 32 || opcode.is(Traits::PACKED) {
            return None;
        }
        let (bits, signed) = (ty.width.into(), ty.number == Number::Signed);
        let operation = match stem {
            "AND" => And,
            "OR" => Or,
            "XOR" => Xor,
            "NAND" => Nand,
            "NOR" => Nor,
            "XNOR" => Xnor,
            "ANDN2" => AndNot,
            "ORN2" => OrNot,
            "ADD" | "ADD_CO" => Add,
            "SUB" | "SUB_CO" | "SUBREV" | "SUBREV_CO" => Sub,
            "MUL" | "MUL_LO" => Mul,
            "LSHL" | "LSHLREV" => ShiftLeft,
            "LSHR" | "LSHRREV" => ShiftRight,
            "ASHR" | "ASHRREV" => ShiftRightSigned,
            "MIN" if signed => MinSigned,
            "MAX" if signed => MaxSigned,
            "MIN" => Min,
            "MAX" => Max,
            _ => return None,
        };
        let reversed = matches!(stem, "SUBREV" | "SUBREV_CO" | "LSHLREV" | "LSHRREV" | "ASHRREV");
        Some(Self { operation, bits, reversed })
    }

    /// The result for two constant sources, extended with its sign.
    pub fn evaluate<B: Bits>(self, sources: [Word<B>; 2]) -> Word<B> {
        use Operation::*;
        let [left, right] = if self.reversed { [sources[1], sources[0]] } else { sources };
        let distance = right & u64::from(self.bits - 1);
        let less = |flip: u64| (left ^ flip).low(self.bits).below((right ^ flip).low(self.bits));
        let result = match self.operation {
            And => left & right,
            Or => left | right,
            Xor => left ^ right,
            Nand => !(left & right),
            Nor => !(left | right),
            Xnor => !(left ^ right),
            AndNot => left & !right,
            OrNot => left | !right,
            Add => left + right,
            Sub => left - right,
            Mul => left * right,
            ShiftLeft => left << distance,
            ShiftRight => left.low(self.bits) >> distance,
            ShiftRightSigned => left.signed(self.bits).apply(Operator::ShiftRightSigned, distance),
            Min => less(0).select(left, right),
            Max => less(0).select(right, left),
            MinSigned => less(self.sign_bit()).select(left, right),
            MaxSigned => less(self.sign_bit()).select(right, left),
        };
        result.signed(self.bits)
    }

    /// Whether the result is the other source whenever source `position` is `constant`.
    pub fn is_identity<B: Bits>(self, position: usize, constant: Word<B>) -> Word<B> {
        use Operation::*;
        let on_right = (position == 1) != self.reversed;
        let identity = match self.operation {
            Or | Xor | Add | Max => 0,
            And | Xnor | Min => u64::MAX,
            Mul => 1,
            MinSigned => self.sign_bit() - 1,
            MaxSigned => self.sign_bit(),
            Sub | AndNot if on_right => 0,
            OrNot if on_right => u64::MAX,
            ShiftLeft | ShiftRight | ShiftRightSigned if on_right => {
                return (constant & u64::from(self.bits - 1)).is(0);
            }
            _ => return 0.into(),
        };
        (constant ^ identity).low(self.bits).is(0)
    }

    /// The result, where source `position` being `constant` decides it alone.
    pub fn absorbed<B: Bits>(self, position: usize, constant: Word<B>) -> Guarded<B, Word<B>> {
        use Operation::*;
        let on_right = (position == 1) != self.reversed;
        let absorbing = match (self.operation, on_right) {
            (And | Nand | Mul | Min, _) | (OrNot, true) => Some(0),
            (AndNot | ShiftLeft | ShiftRight | ShiftRightSigned, false) => Some(0),
            (Or | Nor | Max, _) | (AndNot, true) | (OrNot, false) => Some(u64::MAX),
            _ => None,
        };
        let holds = absorbing.map_or(0.into(), |absorbing| (constant ^ absorbing).low(self.bits).is(0));
        holds.allows(self.evaluate([constant; 2]))
    }

    fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }
}

/// The complement of a constant of `bits`, extended with its sign.
pub fn complement<B: Bits>(constant: Word<B>, bits: u32) -> Word<B> {
    (!constant).signed(bits)
}

/// Whether `and` with `mask` keeps every 32-bit value that fits in `bits`.
pub fn keeps_low_bits<B: Bits>(mask: Word<B>, bits: u32) -> Word<B> {
    (!mask).low(bits).is(0)
}
