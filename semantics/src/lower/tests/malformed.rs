//! Whatever operands an opcode is given, it is refused or lowered to well-formed nodes.

use gcn_tv_mir::{
    BlockId, Dialect, Function, Inst, InstFlags, Opcode, Operand, PhysReg, RegClass, RegFlags, RegOperand, Target,
};

use crate::concrete::mix;
use crate::lower::lower;
use crate::operator::Operator;
use crate::program::{Cell, Node, Op, Part, Program, Space, Value};

const CLASSES: [&str; 8] = ["vgpr_32", "vgpr_16", "vreg_64", "vreg_96", "vreg_1", "sreg_32", "sreg_64", "sgpr_256"];

/// The rules of [`Op`] that both interpreters rely on.
fn is_well_formed(program: &Program, nodes: &[Node], node: &Node) -> bool {
    let (width, shared) = (|value: &Value| nodes[value.index()].width, |value: &Value| !nodes[value.index()].per_lane);
    let size = |cell: &Cell| if cell.part == Part::Whole { 32 } else { 16 };
    match &node.op {
        Op::Apply(operator, args) => {
            let widths: Vec<_> = args.iter().map(width).collect();
            let is_computable = |arg: &Value| !matches!(nodes[arg.index()].op, Op::Carry { .. } | Op::Undefined { .. });
            args.iter().all(is_computable)
                && (1..=64).contains(&node.width)
                && match operator {
                    Operator::Equal | Operator::Less | Operator::LessSigned => {
                        widths[0] == widths[1] && node.width == 1
                    }
                    Operator::Select => widths == [1, node.width, node.width],
                    Operator::Extract(low) => low + node.width <= widths[0],
                    Operator::Concat => widths[0] + widths[1] == node.width,
                    Operator::SignExtend => widths[0] < node.width,
                    Operator::Float(float) => {
                        widths.len() == float.source_count() + 1
                            && widths[..float.float_source_count()].iter().all(|&it| it == float.format.width())
                    }
                    _ => widths.iter().all(|&it| it == node.width),
                }
        }
        Op::Write { cell, value, lanes } => {
            let fits_lanes = program.slots[cell.slot.index()].per_lane || (shared(value) && shared(lanes));
            width(value) == size(cell) && width(lanes) == 1 && fits_lanes
        }
        Op::Read { cell, lanes } | Op::Carry { cell, lanes } => node.width == size(cell) && width(lanes) == 1,
        Op::Load(access) | Op::Store(access, _) => {
            let is_short = matches!(access.space, Space::Shared | Space::Region | Space::Private);
            width(&access.address) == if is_short { 32 } else { 64 }
        }
        Op::MaskBit { halves, .. } => halves.iter().all(|half| width(half) == 32 && shared(half)),
        Op::AtLane { lane, .. } => width(lane) == 32,
        Op::Jump { when, .. } | Op::Stop { when } => width(when) == 1 && shared(when),
        _ => true,
    }
}

#[test]
fn no_operands_break_the_lowering() {
    let mut state = 0;
    let mut below = |bound: usize| {
        state = mix(state, 0);
        state as usize % bound
    };
    let targets =
        ["gfx600", "gfx803", "gfx942", "gfx1030", "gfx1201", "gfx1250"].map(|cpu| Target::new(cpu, "").unwrap());
    let mut lowered = 0;
    for opcode in Opcode::all(Dialect::default()).chain(Opcode::all(Dialect(13))) {
        let mut function = Function::new("f", targets[below(4)]);
        let vregs = CLASSES.map(|name| function.new_vreg(RegClass::named(name).unwrap()));
        let count = if below(8) == 0 { below(12) } else { opcode.operands.len() + below(2) };
        let operand = |index: usize| {
            let takes_register = opcode.operands.get(index).is_none_or(|spec| spec.takes_register());
            let mut reg = match below(6) {
                0 => RegOperand::read([PhysReg::EXEC, PhysReg::SCC, PhysReg::NULL, PhysReg::SHARED_BASE][below(4)]),
                _ => RegOperand::read(vregs[below(8)]),
            };
            reg.flags.set(RegFlags::DEF, index < opcode.results);
            reg.flags.set(RegFlags::UNDEF, below(10) == 0);
            match below(40) {
                0 => Operand::Block(BlockId(0)),
                1..5 => Operand::Imm([-1, i64::MIN, 0x141, 1 << 32][below(4)]),
                _ if takes_register => reg.into(),
                5..20 => Operand::Imm(below(16) as i64),
                _ => Operand::Imm(0),
            }
        };
        let mut inst = Inst::new(opcode, (0..count).map(operand).collect());
        inst.flags = InstFlags::from_bits_truncate(below(1 << 12) as u32);
        let block = function.new_block();
        (function.layout, function[block].insts) = (vec![block], vec![inst]);
        let Ok(program) = lower(&function, &[]) else { continue };
        lowered += 1;
        for step in program.blocks.iter().flatten() {
            let broken = step.nodes.iter().find(|node| !is_well_formed(&program, &step.nodes, node));
            assert!(broken.is_none(), "{broken:?} in {}", function.body());
        }
    }
    assert!(lowered > 20_000);
}
