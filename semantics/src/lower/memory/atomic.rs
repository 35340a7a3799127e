//! Operations that read, change and write memory in one step.

use gcn_tv_mir::{Number, Opcode, Role, Traits};

use super::{Location, Piece};
use crate::float::Format;
use crate::lower::Reading;
use crate::lower::alu::Typed;
use crate::lower::bits::Bits;
use crate::model::{Approximation, Model};
use crate::program::Nature;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Swap,
    /// The first operand is stored if memory holds the second.
    CompareSwap,
    /// The second operand is stored if memory holds the first.
    CompareFirstSwap,
    Add,
    Subtract,
    SubtractFrom,
    Min,
    Max,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
    FloatAdd(Format),
    /// Some function of the old value and the data.
    Other,
}

/// An atomic operation.
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    change: Change,
    width: u8,
    signed: bool,
}

impl Atomic {
    pub(super) fn of(opcode: Opcode) -> Option<Self> {
        if !opcode.is(Traits::ATOMIC) {
            return None;
        } else if opcode.is(Traits::PACKED) {
            return Some(Self { change: Change::Other, width: 32, signed: false });
        }
        let name = Typed::of(opcode)?;
        let change = match name.stem {
            "ADD" if name.number == Number::Float => Change::FloatAdd(name.format()?),
            "MIN" | "MAX" | "CMPST" | "CMPSTORE" if name.number == Number::Float => Change::Other,
            "FMIN" | "FMAX" | "FCMPSWAP" | "CSUB" | "COND_SUB" | "SUB_CLAMP" | "WRAP" => Change::Other,
            "SWAP" | "WRXCHG" => Change::Swap,
            "CMPSWAP" | "CMPSTORE" => Change::CompareSwap,
            "CMPST" => Change::CompareFirstSwap,
            "ADD" => Change::Add,
            "SUB" => Change::Subtract,
            "RSUB" => Change::SubtractFrom,
            "MIN" | "SMIN" | "UMIN" => Change::Min,
            "MAX" | "SMAX" | "UMAX" => Change::Max,
            "AND" => Change::And,
            "OR" => Change::Or,
            "XOR" => Change::Xor,
            "MSKOR" => Change::MaskOr,
            "INC" => Change::Increment,
            "DEC" => Change::Decrement,
            _ => return None,
        };
        Some(Self { change, width: name.width, signed: name.is_signed() })
    }

    pub(super) fn run(self, location: &Location) {
        let (cx, count) = (location.cx, u16::from(self.width / 32));
        // A second operand has its own register in LDS instructions, and else follows the first.
        let mut dwords = cx.source_dwords(
            cx.position(Role::Data0),
            cx.inst.opcode.spec(Role::Data0).map_or(count, |it| it.bits / 32),
            32,
        );
        if cx.has(Role::Data1) {
            dwords.extend(cx.source_dwords(cx.position(Role::Data1), count, 32));
        }
        let data: Vec<_> = dwords.chunks(count.into()).map(|chunk| Bits::join(chunk.iter().copied())).collect();
        let whole = location.piece(0, self.width);
        let piece = |index: u16| Piece { in_range: whole.in_range, ..location.piece(u32::from(index) * 4, 32) };
        let pieces: Vec<_> = (0..count).map(piece).collect();
        let mode =
            (self.change == Change::Other || matches!(self.change, Change::FloatAdd(_))).then(|| cx.mode_fields());
        let result = cx.has(Role::Dst).then(|| cx.result(Role::Dst));
        location.announce(&pieces, &dwords, true);

        let old = Bits::join(pieces.iter().map(|&piece| location.load(piece, 32)));
        let (first, second) = (data[0], data[data.len() - 1]);
        let unknown = |nature| {
            let args: Vec<_> = [old].into_iter().chain(data.iter().copied()).chain(mode).collect();
            cx.core(cx.inst.opcode.operation_without_result(), &args, None, nature).get(0, self.width)
        };
        let new = match self.change {
            Change::Swap => first,
            Change::CompareSwap => old.equals(second).select(first, old),
            Change::CompareFirstSwap => old.equals(first).select(second, old),
            Change::Add => old + first,
            Change::Subtract => old - first,
            Change::SubtractFrom => first - old,
            Change::Min => old.min(first, self.signed),
            Change::Max => old.max(first, self.signed),
            Change::And => old & first,
            Change::Or => old | first,
            Change::Xor => old ^ first,
            Change::MaskOr => old & !first | second,
            Change::Increment => old.below(first).select(old + 1, 0),
            Change::Decrement => (old.equals(0) | first.below(old)).select(first, old - 1),
            Change::FloatAdd(format) => unknown(Nature::Modelled(Model::Approximate(Approximation::Sum, format))),
            Change::Other => unknown(Nature::Unmodelled),
        };
        pieces.into_iter().zip(new.split(32)).for_each(|(piece, dword)| location.store(piece, dword));
        if let Some(result) = result {
            // The hardware gives 0 beyond a buffer. LLVM does not keep that when it joins the atomics of a wave.
            if cx.reading() == Reading::Freest {
                cx.expects(|| whole.in_range);
            }
            cx.write(result, old);
        }
    }
}
