use gcn_tv_mir::{BlockId, PhysReg, RegFile};
use proptest::prelude::*;

use super::bits::Function;
use super::*;
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::{Operator, ones};
use crate::program::{
    Cell, Class, Event, EventKind, Nature, Node, Op, Origin, Part, Program, Slot, SlotInfo, Step, Value,
};

/// An operator, the widths of its arguments, and that of its result.
type Signature = (Operator, Vec<u8>, u8);

fn signatures() -> Vec<Signature> {
    use Operator::*;
    let mut all = Vec::new();
    for width in [1, 8, 16, 24, 32, 33, 48, 64] {
        let binary = [And, Or, Xor, Add, Subtract, Multiply, ShiftLeft, ShiftRight, ShiftRightSigned];
        all.extend(binary.map(|operator| (operator, vec![width; 2], width)));
        all.extend([Equal, Less, LessSigned].map(|operator| (operator, vec![width; 2], 1)));
        all.extend(
            [Not, CountOnes, LeadingZeros, TrailingZeros, Reverse].map(|operator| (operator, vec![width], width)),
        );
        all.push((Select, vec![1, width, width], width));
        for other in [1, 16, 32] {
            if width + other <= 64 {
                let sum = width + other;
                all.extend([(Concat, vec![width, other], sum), (Concat, vec![other, width], sum)]);
                all.extend([
                    (SignExtend, vec![width], sum),
                    (Extract(other), vec![sum], width),
                    (Extract(0), vec![sum], width),
                ]);
            }
        }
    }
    for format in [Format::F16, Format::F32, Format::F64] {
        use FloatFunction as F;
        for function in [F::Add, F::Multiply, F::MultiplyAdd, F::Min, F::Max, F::Less, F::Equal, F::Clamp, F::Fraction]
        {
            let operator = FloatOperator { function, format };
            let mut widths = vec![format.width(); operator.source_count()];
            widths.push(mode::WIDTH);
            all.push((Float(operator), widths, operator.result_format().map_or(1, Format::width)));
        }
    }
    all
}

/// A value from a hash, often one at which operators change their behaviour.
fn corner(hash: u64, width: u8) -> u64 {
    let floats = [0x7fc0_0000, 0x7f80_0001, 0x7f80_0000, 0x0080_0000, 0x007f_ffff, 0x3f7f_ffff, 0x3f80_0000, 0];
    let pick = hash >> 8;
    let value = match hash % 6 {
        0 => pick % 70,
        1 => !(pick % 3),
        2 => 1 << (pick % u64::from(width)),
        3 | 4 if width == 32 => floats[pick as usize % floats.len()] | pick & 1 << 31,
        _ => mix(hash, 0),
    };
    value & ones(width)
}

fn vgpr(index: usize) -> PhysReg {
    PhysReg::new(RegFile::Vgpr, index as u16, 1)
}

/// The register that takes a result of 32 bits, on the active lanes.
const KEPT: usize = 7;

/// Applies an operator to pairs of registers, or to the same constants in all lanes, and shows the result.
fn program_of((operator, widths, width): &Signature, shared: &[Option<u64>]) -> Program {
    let mut nodes = Vec::new();
    let mut push = |op, width, per_lane| {
        nodes.push(Node { op, width, per_lane });
        Value(nodes.len() as u32 - 1)
    };
    let lanes = push(Op::Constant(1), 1, false);
    let mut args = Vec::new();
    for (index, &width) in widths.iter().enumerate() {
        args.push(if let Some(value) = shared[index] {
            push(Op::Constant(value), width, false)
        } else {
            let cell = |half| Cell { slot: Slot(2 + 2 * index as u32 + half), part: Part::Whole };
            let halves = [1, 0].map(|half| push(Op::Read { cell: cell(half), lanes }, 32, true));
            let pair = push(Op::Apply(Operator::Concat, halves.into_iter().collect()), 64, true);
            push(Op::Apply(Operator::Extract(0), [pair].into_iter().collect()), width, true)
        });
    }
    let mut result = push(Op::Apply(*operator, args.into()), *width, shared.contains(&None));
    if *width == 32 {
        let (cell, active) = (Cell { slot: Slot(2 + KEPT as u32), part: Part::Whole }, push(Op::Active, 1, true));
        push(Op::Write { cell, value: result, lanes: active }, 0, false);
        result = push(Op::Read { cell, lanes }, 32, true);
    }
    let event = Event {
        signature: crate::program::Signature::new(Class::End, "end").into(),
        args: vec![result],
        lanes,
        kind: EventKind::End,
        nature: Nature::Arbitrary,
    };
    push(Op::Event(Box::new(event)), 0, false);
    let exec = [PhysReg::EXEC_LO, PhysReg::EXEC_HI].map(|half| (false, half));
    let registers = exec.into_iter().chain((0..8).map(|index| (true, vgpr(index))));
    Program {
        wave_size: 64,
        slots: registers
            .map(|(per_lane, register)| SlotInfo { per_lane, origin: Origin::Physical(register) })
            .collect(),
        blocks: vec![vec![Step { source: (BlockId(0), 0), nodes }]],
        entry: BlockId(0),
    }
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn whole_wave_loops_agree_with_single_lanes(seed: u64) {
        for (number, signature) in signatures().iter().enumerate() {
            let (operator, widths, width) = signature;
            let key = |arg: usize, lane: usize| mix(mix(seed, number as u64), (arg * 100 + lane) as u64);
            let shared: Vec<_> = (widths.iter().enumerate())
                .map(|(arg, &width)| match (width, key(arg, 64)) {
                    (mode::WIDTH, hash) => Some(hash & ones(width) & if hash >> 62 == 0 { !0 } else { !mode::ROUNDING }),
                    (_, hash) => (hash >> 62 == 0).then(|| corner(hash, width)),
                })
                .collect();
            // A whole wave takes the fastest way only if no lane has a corner.
            let is_calm = |arg, lane| key(4, 0) % 2 == 0 && key(arg, lane) >> 57 != 0;
            let value = |arg: usize, lane| match widths.get(arg) {
                None => 0,
                Some(32) if is_calm(arg, lane) => shared[arg].unwrap_or(key(arg, lane) & 0x81ff_ffff | 0x3e00_0000),
                Some(&width) => shared[arg].unwrap_or_else(|| corner(key(arg, lane), width)),
            };
            let mut input = Input { exec: if key(4, 1) % 2 == 0 { u64::MAX } else { key(4, 2) }, ..Input::default() };
            for index in 0..8 {
                let half = |lane| (value(index / 2, lane) >> (32 * (index % 2))) as u32;
                input.registers.insert(vgpr(index), std::array::from_fn(half));
            }
            let program = program_of(signature, &shared);
            let run = Machine::new(Executable::new(&program)).run(&mut input, Settings::implementation(10));
            for lane in 0..LANES {
                let args = std::array::from_fn(|arg| value(arg, lane));
                let is_kept = *width == 32 && input.exec >> lane & 1 == 0;
                let old = input.registers[&vgpr(KEPT)][lane].into();
                let expected = Bits::known(if is_kept { old } else { operator.evaluate(*width, widths[0], args) });
                prop_assert_eq!(run.events[0].args[0].lane(lane), expected, "{:?} of {:x?}", signature, args);
            }
        }
    }

    #[test]
    fn known_bits_do_not_depend_on_unknown_ones(seed: u64) {
        for (number, (operator, widths, width)) in signatures().into_iter().enumerate() {
            let function = Function { operator, width, source_width: widths[0] };
            for round in 0..16 {
                let key = |arg: usize, what: u64| mix(mix(seed, (number * 16 + round) as u64), what * 4 + arg as u64);
                let args: [Bits; 4] = std::array::from_fn(|arg| widths.get(arg).map_or(Bits::default(), |&width| Bits {
                    value: corner(key(arg, 0), width),
                    unknown: match key(arg, 1) % 4 {
                        0 => corner(key(arg, 2), width),
                        1 if width == 32 => 0x803f_ffff,
                        _ => 0,
                    },
                }));
                let result = function.apply(args);
                for choice in 3..11 {
                    let other = std::array::from_fn(|arg| args[arg].value ^ args[arg].unknown & key(arg, choice));
                    let conflicts = result.conflicts(Bits::known(function.evaluate(other)));
                    prop_assert_eq!(conflicts, 0, "{:?} of {:x?} and {:x?}", function, args, other);
                }
            }
        }
    }
}

#[test]
fn unknown_bits_stay_where_they_are() {
    let apply = |operator, width, a, b| {
        Function { operator, width, source_width: 32 }.apply([a, b, Bits::default(), Bits::default()])
    };
    let high_half_open = Bits { value: 5, unknown: 0xffff_0000 };
    assert_eq!(apply(Operator::Multiply, 32, high_half_open, Bits::known(3)), Bits { value: 15, unknown: 0xffff_0000 });
    assert_eq!(apply(Operator::And, 32, high_half_open, Bits::known(0xff)), Bits::known(5));
    assert_eq!(apply(Operator::Equal, 1, high_half_open, Bits::known(6)), Bits::known(0));

    let any_nan = Bits { value: 0x7fc0_0000, unknown: 0x803f_ffff };
    let max = Operator::Float(FloatOperator { function: FloatFunction::Max, format: Format::F32 });
    assert_eq!(apply(max, 32, any_nan, Bits::known(0x3f80_0000)), Bits::known(0x3f80_0000));
    assert_eq!(any_nan.hex(32), "0x?f??????");
}
