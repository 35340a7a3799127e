//! Leaves out of two programs what a compiler of IR is free to change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::model::{Approximation, Model};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{
    Cell, Class, EventKind, Field, Nature, Node, Op, Origin, Part, Program, Signature, Slot, Step, Value,
};
use gcn_tv_semantics::translate::EntryFact;

fn nodes(program: &Program) -> impl Iterator<Item = &Node> {
    program.blocks.iter().flatten().flat_map(|step| &step.nodes)
}

/// A run compares the order of calls, exports and barriers. Atomics may be merged or become loops, so it compares only
/// what they leave in memory. Barriers within one wave may go.
pub(super) fn for_runs(mut program: Program, is_one_wave: bool) -> Program {
    for node in program.blocks.iter_mut().flatten().flat_map(|step| &mut step.nodes) {
        let Op::Event(event) = &mut node.op else { continue };
        match event.signature.class {
            Class::Barrier if !is_one_wave => {}
            Class::End | Class::Return | Class::Export(_) | Class::Marker | Class::Unknown | Class::Assembly => {}
            Class::Call => event.kind = EventKind::Ordered,
            class => {
                let is_kept = class == Class::ImageStore;
                event.signature = Arc::new(Signature {
                    class: if is_kept { class } else { Class::Unwatched },
                    ..(*event.signature).clone()
                });
                event.nature = if is_kept || class == Class::Access { event.nature } else { Nature::Unmodelled };
                event.kind = match event.kind {
                    EventKind::Atomic => EventKind::UnorderedAtomic,
                    EventKind::Synchronizing => EventKind::Ordered,
                    kind => kind,
                };
            }
        }
    }
    program
}

/// An access is known by its pieces, whatever its opcode. Both programs start from registers that keep the `facts`.
///
/// Unless the output `is_ir`, its flags are compared only where the model knows what they promise.
pub(super) fn for_proofs(mut program: Program, facts: &[EntryFact], is_ir: bool) -> Program {
    let is_flag = |claim: &Field| !is_ir && matches!(claim, Field::Flags(_) | Field::SourceFlags(_));
    for node in program.blocks.iter_mut().flatten().flat_map(|step| &mut step.nodes) {
        match &mut node.op {
            Op::Claim { claim, .. } if is_flag(claim) => {
                *node = Node { op: Op::Constant(0), width: 1, per_lane: false }
            }
            Op::Core(core) if matches!(core.nature, Nature::Modelled(Model::Approximate(Approximation::Sum, _))) => {
                core.name = "FADD".into()
            }
            Op::Event(event) => {
                let signature = Arc::make_mut(&mut event.signature);
                signature.claims.retain(|claim| !is_flag(claim));
                if signature.class == Class::Access {
                    (signature.operation, event.args) = ("an access", Vec::new());
                }
            }
            _ => {}
        }
    }
    let mut steps: Vec<_> = facts.iter().filter_map(|&fact| fitting(&program, fact)).collect();
    let jump = [Op::Constant(1), Op::Jump { when: Value(0), to: program.entry }].into_iter().zip([1, 0]);
    steps.push(Step {
        source: (program.entry, 0),
        nodes: jump.map(|(op, width)| Node { op, width, per_lane: false }).collect(),
    });
    program.entry = BlockId(program.blocks.len() as u32);
    program.blocks.push(steps);
    program
}

/// The step that makes a fact true of its register, if the program has that.
fn fitting(program: &Program, fact: EntryFact) -> Option<Step> {
    let index = program.slots.iter().position(|slot| slot.origin == Origin::Physical(fact.register()))?;
    let (cell, per_lane) = (Cell { slot: Slot(index as u32), part: Part::Whole }, program.slots[index].per_lane);
    let node = |op, width| Node { op, width, per_lane };
    let apply =
        |operator, args: &[u32], width| node(Op::Apply(operator, args.iter().copied().map(Value).collect()), width);
    let fitted = match fact {
        EntryFact::Only(_, bits) => {
            [Node { per_lane: false, ..node(Op::Constant(bits.into()), 32) }, apply(Operator::And, &[1, 2], 32)]
        }
        EntryFact::Signed(_, width) => {
            [apply(Operator::Extract(0), &[1], width), apply(Operator::SignExtend, &[2], 32)]
        }
    };
    let read =
        [node(if per_lane { Op::Active } else { Op::Constant(1) }, 1), node(Op::Read { cell, lanes: Value(0) }, 32)];
    let write = Node { per_lane: false, ..node(Op::Write { cell, value: Value(3), lanes: Value(0) }, 0) };
    Some(Step { source: (program.entry, 0), nodes: read.into_iter().chain(fitted).chain([write]).collect() })
}

pub(super) fn loads_less_than_dwords(program: &Program) -> bool {
    nodes(program).any(|node| matches!(node.op, Op::Load(_)) && node.width < 32)
}

/// Whether the two have not as many loads and stores of less than a dword. A load that may be widened counts as either.
pub(super) fn splits_accesses_otherwise(programs: [&Program; 2]) -> bool {
    let [before, after] = programs.map(|program| {
        let mut counts = BTreeMap::<_, [usize; 2]>::new();
        for step in program.blocks.iter().flatten() {
            let width = |node: &Node| match node.op {
                Op::Load(_) => Some((node.width, false)),
                Op::Store(_, value) => Some((step.nodes[value.index()].width, true)),
                _ => None,
            };
            let is_firm = !step.nodes.iter().any(|node| matches!(&node.op, Op::Either(forms) if forms.len() > 1));
            for kind in step.nodes.iter().filter_map(width).filter(|it| it.0 < 32) {
                let [least, most] = counts.entry(kind).or_default();
                (*least, *most) = (*least + usize::from(is_firm), *most + 1);
            }
        }
        counts
    });
    before.keys().chain(after.keys()).any(|kind| {
        let [[least, most], [count, _]] = [&before, &after].map(|counts| counts.get(kind).copied().unwrap_or_default());
        !(least..=most).contains(&count)
    })
}

/// Whether the output has a function whose values a run makes up, and that the input lacks. Two spellings of one request
/// would then get different answers.
pub(super) fn makes_up_other_values(programs: [&Program; 2]) -> bool {
    let [before, after] = programs.map(|program| {
        let name = |node: &'_ Node| {
            if let Op::Core(core) = &node.op {
                (core.nature == Nature::Arbitrary).then(|| core.name.clone())
            } else {
                None
            }
        };
        nodes(program).filter_map(name).collect::<BTreeSet<_>>()
    });
    !after.is_subset(&before)
}
