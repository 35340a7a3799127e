//! The lemmas about immediates, integer operations, DPP and the parts of registers.

use std::sync::LazyLock;

use gcn_tv_mir::{Dialect, Encoding, Opcode};
use gcn_tv_optimizer::arithmetic::dpp::{Controls, old_is_identity};
use gcn_tv_optimizer::arithmetic::immediate::{Packed, part, splat};
use gcn_tv_optimizer::arithmetic::integer::{Binary, Operation, complement, keeps_low_bits};
use gcn_tv_optimizer::arithmetic::parts::Transfer;
use gcn_tv_semantics::operator::Operator;

use super::symbol::{Symbol, Value, any, native};
use super::{Case, Lemma};
use crate::sweep::choices::Choices;

const FOLD: &str = "si-fold-operands";

pub(super) const LEMMAS: &[Lemma] = &[
    Lemma {
        pass: FOLD,
        name: "parts",
        rules: &["immediate", "copy-to-move", "uniform-lane"],
        statement: "the immediate for a part of a 64-bit constant has that part's bits, and is spelled with its sign",
        case: parts,
    },
    Lemma {
        pass: FOLD,
        name: "splats",
        rules: &["splat"],
        statement: "repeating the element gives each dword of the tuple",
        case: splats,
    },
    Lemma {
        pass: FOLD,
        name: "packed",
        rules: &["packed-immediate"],
        statement: "each other spelling gives both operations the halves that they read before, or their negations",
        case: packed,
    },
    Lemma {
        pass: FOLD,
        name: "constant-results",
        rules: &["constant-result"],
        statement: "the value that the pass computes for two constants, or for one that absorbs, is the operation's",
        case: constant_results,
    },
    Lemma {
        pass: FOLD,
        name: "identities",
        rules: &["identity", "zero-high-bits"],
        statement: "beside a constant that the pass takes for an identity, the operation gives its other source",
        case: identities,
    },
    Lemma {
        pass: "gcn-dpp-combine",
        name: "old-value",
        rules: &["zero-fill", "identity", "undefined-old"],
        statement: "in each lane, whatever the masks and whether or not it has a source, the merged instruction gives \
                    what the move and its user gave",
        case: old_value,
    },
    Lemma {
        pass: "detect-dead-lanes",
        name: "transfer",
        rules: &["dead-result", "undefined-source", "unused-source"],
        statement: "a part is carried forward, and back, exactly if the instruction copies it and nothing hides it",
        case: transfer,
    },
];

/// Each operation that the optimizer knows some opcode for.
fn pick_binary(choices: &mut Choices) -> Option<Binary> {
    static ALL: LazyLock<Vec<Binary>> = LazyLock::new(|| {
        let mut all = Vec::new();
        let plain = Opcode::all(Dialect::default())
            .filter(|it| matches!(it.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64));
        for binary in plain.filter_map(|opcode| Binary::of(opcode.operation)) {
            if !all.contains(&binary) {
                all.push(binary);
            }
        }
        all
    });
    choices.among(ALL.iter().copied())
}

/// What the operation gives, in the solver's operators of its own width.
fn meaning(binary: Binary, sources: [Value; 2]) -> Option<Value> {
    let [a, b] = if binary.reversed { [sources[1], sources[0]] } else { sources };
    let of = |operator, a, b| native(operator, binary.bits, &[a, b]);
    let not = |a| native(Operator::Not, binary.bits, &[a]);
    let distance = b.low(binary.bits.ilog2());
    let result = match binary.operation {
        Operation::And => of(Operator::And, a, b),
        Operation::Or => of(Operator::Or, a, b),
        Operation::Xor => of(Operator::Xor, a, b),
        Operation::Nand => not(of(Operator::And, a, b)),
        Operation::Nor => not(of(Operator::Or, a, b)),
        Operation::Xnor => not(of(Operator::Xor, a, b)),
        Operation::AndNot => of(Operator::And, a, not(b)),
        Operation::OrNot => of(Operator::Or, a, not(b)),
        Operation::Add => of(Operator::Add, a, b),
        Operation::Sub => of(Operator::Subtract, a, b),
        Operation::Mul => of(Operator::Multiply, a, b),
        Operation::ShiftLeft => of(Operator::ShiftLeft, a, distance),
        Operation::ShiftRight => of(Operator::ShiftRight, a, distance),
        Operation::ShiftRightSigned => of(Operator::ShiftRightSigned, a, distance),
        Operation::Min => of(Operator::Less, a, b).select(a, b),
        Operation::Max => of(Operator::Less, a, b).select(b, a),
        Operation::MinSigned => of(Operator::LessSigned, a, b).select(a, b),
        Operation::MaxSigned => of(Operator::LessSigned, a, b).select(b, a),
        _ => return None,
    };
    Some(result.low(binary.bits))
}

/// A case that fails, for an operation that the optimizer has and this file does not.
fn or_unexplained(binary: Binary, case: impl FnOnce() -> Option<Case>) -> Option<Case> {
    case().or_else(|| {
        Some(Case { label: format!("{binary:?} has no stated meaning"), premise: 1.into(), claim: 0.into() })
    })
}

fn placed(position: usize, constant: Value, other: Value) -> [Value; 2] {
    if position == 0 { [constant, other] } else { [other, constant] }
}

fn parts(choices: &mut Choices) -> Option<Case> {
    let (first, bits) = choices.of([(0, 64), (0, 32), (32, 32), (0, 16), (16, 16), (32, 16), (48, 16)]);
    let (value, bit) = (any("value"), any("bit").low(6));
    // Past the part's end, each bit repeats its last.
    let source = bit.below(u64::from(bits)).select(bit, u64::from(bits - 1)) + u64::from(first);
    let claim = ((part(value, first, bits) >> bit) & 1).is((value >> source) & 1);
    Some(Case { label: format!("{bits} bits from {first}"), premise: 1.into(), claim })
}

fn splats(choices: &mut Choices) -> Option<Case> {
    let (count, size) = (choices.of([1, 2, 3, 4, 8, 16, 32]), choices.of([1, 2]));
    let dwords: Vec<_> = (0..count).map(|_| any("dword")).collect();
    let element = splat(&dwords, size);
    let repeats =
        |(index, dword): (usize, &Value)| (element.value >> (index % size * 32) as u64).low(32).is(dword.low(32));
    let claim = dwords.iter().enumerate().map(repeats).fold(Value::from(1), |all, this| all & this);
    Some(Case { label: format!("{count} dwords, {size} in each element"), premise: element.condition, claim })
}

fn packed(choices: &mut Choices) -> Option<Case> {
    let source = Packed { value: any("value"), selects: [choices.flag(), choices.flag()] };
    let read = |source: Packed<Symbol>, operation: usize| {
        if source.selects[operation] { source.value.low(32) >> 16 } else { source.value.low(16) }
    };
    let spellings = source.spellings();
    let index = choices.below(spellings.len() + 1);
    let both = |holds: &dyn Fn(usize) -> Value| holds(0) & holds(1);
    let (premise, claim) = match spellings.get(index) {
        Some(other) => (other.condition, both(&|half| read(other.value, half).is(read(source, half)))),
        None => (1.into(), both(&|half| (read(source.negated(), half) + read(source, half)).low(16).is(0))),
    };
    Some(Case { label: format!("spelling {index} with op_sel {:?}", source.selects), premise, claim })
}

fn constant_results(choices: &mut Choices) -> Option<Case> {
    let (constant, other) = (any("constant"), any("other"));
    let Some(absorbing) = choices.of([None, Some(None), Some(Some(0)), Some(Some(1))]) else {
        let bits = choices.of([32, 64]);
        let claim = complement(constant, bits).is(native(Operator::Not, bits, &[constant]).signed(bits));
        return Some(Case { label: format!("not, {bits} bits"), premise: 1.into(), claim });
    };
    let binary = pick_binary(choices)?;
    let sources = placed(absorbing.unwrap_or(0), constant, other);
    let result = match absorbing {
        Some(position) => binary.absorbed(position, constant),
        None => Value::from(1).allows(binary.evaluate(sources)),
    };
    or_unexplained(binary, || {
        let claim = result.value.is(meaning(binary, sources)?.signed(binary.bits));
        Some(Case { label: format!("{binary:?}, absorbed by {absorbing:?}"), premise: result.condition, claim })
    })
}

fn identities(choices: &mut Choices) -> Option<Case> {
    let (constant, other) = (any("constant"), any("other"));
    let Some(position) = choices.of([None, Some(0), Some(1)]) else {
        let bits = choices.of([8, 16]);
        let claim = native(Operator::And, 32, &[constant, other.low(bits)]).is(other.low(bits));
        return Some(Case { label: format!("a mask on {bits} bits"), premise: keeps_low_bits(constant, bits), claim });
    };
    let binary = pick_binary(choices)?;
    or_unexplained(binary, || {
        let claim = meaning(binary, placed(position, constant, other))?.is(other.low(binary.bits));
        Some(Case {
            label: format!("{binary:?}, source {position}"),
            premise: binary.is_identity(position, constant),
            claim,
        })
    })
}

fn old_value(choices: &mut Choices) -> Option<Case> {
    let controls = Controls { row_mask: any("row_mask"), bank_mask: any("bank_mask"), bound_ctrl: any("bound_ctrl") };
    let (old, source, has_source) = (any("old").low(32), any("source").low(32), any("has_source").low(1));
    let enabled = (controls.row_mask >> any("row").low(2)) & (controls.bank_mask >> any("bank").low(2)) & 1;
    // Whether a DPP instruction writes the lane, and what it then reads.
    let writes = |bound_ctrl: Value| enabled & (has_source | bound_ctrl.is_not(0));
    let permuted = has_source.select(source, 0);
    let moved = writes(controls.bound_ctrl).select(permuted, old);
    if let Some((label, premise)) = choices.of([
        Some(("old is ignored", controls.ignores_old())),
        Some(("old is 0", controls.old_is_zero_fill(old))),
        None,
    ]) {
        return Some(Case { label: label.into(), premise, claim: writes(1.into()) & moved.is(permuted) });
    }
    let (binary, other) = (pick_binary(choices).filter(|binary| binary.bits == 32)?, any("src1").low(32));
    or_unexplained(binary, || {
        // Where the lane is written, both compute the same from the same sources.
        let claim = writes(controls.bound_ctrl).select(1, meaning(binary, [old, other])?.is(other));
        Some(Case { label: format!("{binary:?}"), premise: old_is_identity(binary, old), claim })
    })
}

fn transfer(choices: &mut Choices) -> Option<Case> {
    let [from, to, halves] = ["from", "to", "halves"].map(|name| any(name).low(7));
    let transfer = Transfer { from, to, halves, hidden: any("hidden") };
    let (set, half) = (any("parts"), any("half").low(6));
    let has = |set: Value, half: Value| (set >> half) & 1;
    let is_forward = choices.flag();
    let (result, step) =
        if is_forward { (transfer.forward(set), half - to) } else { (transfer.backward(set), half - from) };
    let (origin, target) = (if is_forward { from + step } else { to + step }, to + step);
    let carried = step.below(halves) & has(set, origin) & has(transfer.hidden, target).is(0);
    let premise = (from + halves).below(65) & (to + halves).below(65);
    Some(Case {
        label: if is_forward { "forward" } else { "backward" }.into(),
        premise,
        claim: has(result, half).is(carried),
    })
}
