//! Known bits: which bits of a term may be set at all. Read as a number, they are also a bound on its value.

use super::{Kind, Term, Terms};
use crate::operator::{Operator, ones};

/// All bits up to the highest one of `bound`, but for the lowest `zeros`.
fn span(bound: Option<u64>, zeros: u32) -> u64 {
    let top = bound.map_or(u64::MAX, |bound| u64::MAX.checked_shr(bound.leading_zeros()).unwrap_or(0));
    top & u64::MAX.checked_shl(zeros).unwrap_or(0)
}

impl Terms {
    /// The bits that may be set in a term with this definition.
    pub(super) fn possible_bits(&self, kind: Kind, width: u8, args: &[Term]) -> u64 {
        let [a, b, c] = [0, 1, 2].map(|index| args.get(index).map_or(0, |&arg| self[arg].possible));
        let bits = match kind {
            Kind::Constant(bits) => bits,
            Kind::Lane => u64::from(self.wave_size - 1),
            Kind::AtLane => a,
            Kind::Unknown(_) | Kind::Branch | Kind::MaskBit | Kind::Ballot { .. } | Kind::Any => u64::MAX,
            Kind::Apply(operator) => match operator {
                Operator::And => a & b,
                Operator::Or | Operator::Xor => a | b,
                Operator::Select => b | c,
                Operator::Add => span(a.checked_add(b), (a | b).trailing_zeros()),
                Operator::Subtract => span(None, (a | b).trailing_zeros()),
                Operator::Multiply => span(a.checked_mul(b), a.trailing_zeros() + b.trailing_zeros()),
                Operator::ShiftLeft => span(None, a.trailing_zeros()),
                Operator::ShiftRight => span(Some(a), 0),
                Operator::CountOnes | Operator::LeadingZeros | Operator::TrailingZeros => span(Some(width.into()), 0),
                Operator::Extract(_) | Operator::Concat | Operator::SignExtend | Operator::Reverse => {
                    operator.evaluate(width, self[args[0]].width, [a, b, 0, 0])
                }
                Operator::Not
                | Operator::ShiftRightSigned
                | Operator::Equal
                | Operator::Less
                | Operator::LessSigned
                | Operator::Float(_) => u64::MAX,
            },
        };
        bits & ones(width)
    }
}
