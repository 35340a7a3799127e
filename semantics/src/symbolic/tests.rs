//! The two interpreters agree: on random loop-free functions, each term that the symbolic one observes has, for a whole
//! wave of actual inputs, the value that the concrete one computes.

use gcn_tv_generator::{Dice, Profile, generate, targets};
use gcn_tv_mir::{Dialect, Function};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustc_hash::FxHashMap;

use super::{Exec, Guide, Header, Held, Item, OpenRead, Piece, Place, Plan, Trace, run};
use crate::concrete::{self, Bits, Ending, Executable, Fill, Input, Machine, Settings, Source, mix};
use crate::lower::lower;
use crate::operator::ones;
use crate::program::{Class, EventKind, Origin};
use crate::term::{Kind, Name, Scope, Term, Terms, Unknown};

/// Leaves everything open as it is, and names each load by its place in the trace.
struct Plain {
    narrows: bool,
}

impl Guide for Plain {
    fn narrows(&self) -> bool {
        self.narrows
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, _: &Trace) -> Term {
        terms.fresh(read.scope, 32, read.per_lane)
    }

    fn merged(&mut self, _: Term, _: Term, _: Scope) {}

    fn loosen(&mut self, _: &mut Terms, value: Term, _: Term, _: u64, _: &Trace) -> Term {
        value
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        let unknown = Unknown::fixed(Name::Numbered("load", trace.items.len() as u64), terms[piece.guard].per_lane);
        terms.unknown(unknown, piece.location.bytes * 8, &[piece.location.address])
    }

    fn settle(&mut self, _: &mut Terms, result: Term, _: Term, _: &Trace) -> Term {
        result
    }

    fn exec(&mut self, _: Scope, _: bool) -> Exec {
        Exec::Free
    }

    fn is_spared(&mut self, _: Place) -> bool {
        false
    }

    fn at_header(&mut self, _: &mut Terms, _: &Header, _: &Trace) -> Held {
        unreachable!("only functions without loops are compared")
    }
}

/// Evaluates terms on one input. Undefined values are 0; `None` is a value that only the concrete run can know.
struct Wave<'a> {
    terms: &'a Terms,
    trace: &'a Trace,
    input: Input,
    concrete: &'a concrete::Run<'a>,
    values: FxHashMap<Term, Vec<Option<u64>>>,
}

impl Wave<'_> {
    fn at(&mut self, term: Term, lane: usize) -> Option<u64> {
        for part in self.terms.cone(&[term], |part| !self.values.contains_key(&part)) {
            let values = (0..self.terms.wave_size() as usize).map(|lane| self.compute(part, lane)).collect();
            self.values.insert(part, values);
        }
        self.values[&term][lane]
    }

    fn compute(&mut self, term: Term, lane: usize) -> Option<u64> {
        let node = &self.terms[term];
        let arg = |index: usize| node.args.get(index).map_or(Some(0), |arg| self.values[arg][lane]);
        let first = || self.values[&node.args[0]].iter().copied();
        let value = match node.kind {
            Kind::Constant(bits) => bits,
            Kind::Lane => lane as u64,
            Kind::Branch | Kind::Apply(crate::operator::Operator::Select) => arg(if arg(0)? != 0 { 1 } else { 2 })?,
            Kind::Apply(operator) => {
                operator.evaluate(node.width, self.terms[node.args[0]].width, [arg(0)?, arg(1)?, arg(2)?, arg(3)?])
            }
            Kind::MaskBit => arg(0)? >> (lane % 32),
            Kind::Any => first().try_fold(0, |any, bit| Some(any | bit?))?,
            Kind::Ballot { high } => {
                let bits = first().skip(if high { 32 } else { 0 }).take(32);
                bits.enumerate().try_fold(0, |word, (index, bit)| Some(word | bit? << index))?
            }
            Kind::AtLane => first().nth(arg(1)? as usize)??,
            Kind::Unknown(id) => match &self.terms[id].name {
                &Name::Input(register) => self.input.register(register)[if node.per_lane { lane } else { 0 }].into(),
                Name::EntryExec => self.input.exec >> lane,
                // A frame address's unknown is its upper bits.
                Name::Given(given) => self.input.given(given) >> 32u8.saturating_sub(node.width),
                Name::Numbered("arbitrary", _) => 0,
                &Name::Numbered("load", position) => {
                    let Item::Load(piece) = &self.trace.items[position as usize] else { return None };
                    self.accessed(piece, arg(0)?, lane, false).filter(|data| data.unknown == 0)?.value
                }
                _ => return None,
            },
        };
        Some(value & ones(node.width))
    }

    /// The data of the concrete run's access that `piece` stands for.
    fn accessed(&self, piece: &Piece, address: u64, lane: usize, is_store: bool) -> Option<Bits> {
        let mut matching = self.concrete.accesses.iter().filter(|access| {
            (access.site, access.is_store, access.at.address as u32) == (piece.source, is_store, address as u32)
                && access.lane.is_none_or(|own| usize::from(own) == lane)
        });
        // One instruction may touch the same bytes twice.
        let first = matching.next()?.data;
        Some(if matching.all(|other| other.data == first) { first } else { Bits { value: 0, unknown: u64::MAX } })
    }

    /// Compares the events and the stores, and returns how many values that was.
    fn compare(&mut self) -> Result<usize, String> {
        let (mut events, mut compared) = (self.concrete.events.iter().peekable(), 0);
        let lanes = 0..self.terms.wave_size() as usize;
        let mut check = |what: &str, lane: usize, symbolic: Option<u64>, concrete: Bits| {
            let Some(symbolic) = symbolic else { return Ok(()) };
            compared += usize::from(concrete.unknown == 0);
            let agrees = concrete.conflicts(Bits::known(symbolic)) == 0;
            if agrees { Ok(()) } else { Err(format!("{what} in lane {lane}: {symbolic:#x}, not {concrete:x?}")) }
        };
        for item in &self.trace.items {
            match item {
                Item::Event(event) if event.signature.class == Class::Marker => {}
                Item::Event(event) => {
                    match self.at(event.path, 0) {
                        None => break,
                        Some(0) => continue,
                        Some(_) => {}
                    }
                    let Some(seen) = events.next_if(|seen| seen.site == event.source) else {
                        // A vector instruction does nothing without lanes.
                        if lanes.clone().any(|lane| self.at(event.guard, lane) == Some(1)) {
                            return Err(format!("{} is missing", event.signature));
                        }
                        continue;
                    };
                    for lane in lanes.clone() {
                        check("exec", lane, self.at(event.guard, lane), seen.lanes.field(lane as u32, 1))?;
                        for (arg, shown) in event.args.iter().zip(&seen.args) {
                            if self.at(arg.guard, lane) != Some(1) {
                                continue;
                            }
                            let defined = arg.held.defined.map(|half| self.at(half, lane));
                            if defined == [Some(0); 2] && shown.lane(lane).unknown == 0 {
                                return Err(format!("{} has a defined operand in lane {lane}", event.signature));
                            }
                            let value = arg.held.value.filter(|_| defined == [Some(1); 2]);
                            check(
                                event.signature.operation,
                                lane,
                                value.and_then(|value| self.at(value, lane)),
                                shown.lane(lane),
                            )?;
                        }
                    }
                    if event.kind == EventKind::End {
                        break;
                    }
                }
                Item::Store(piece, value) => {
                    for lane in lanes.clone() {
                        let (Some(1), Some(address)) =
                            (self.at(piece.guard, lane), self.at(piece.location.address, lane))
                        else {
                            continue;
                        };
                        let stored = self.accessed(piece, address, lane, true).ok_or("a store is missing")?;
                        check("a store", lane, self.at(*value, lane), stored)?;
                    }
                }
                _ => {}
            }
        }
        Ok(compared)
    }
}

/// How many values were compared on `function`: none if it has a loop, or if its run shows nothing for certain.
fn compare(function: &Function, seed: u64) -> Result<usize, String> {
    let program = lower(function, &[]).map_err(|error| error.to_string())?;
    let Some(plan) = Plan::new(&program).ok().filter(|plan| plan.loop_count() == 0) else { return Ok(0) };
    let mut terms = Terms::new(program.wave_size, None);
    let trace = run(&mut terms, &program, &plan, &mut Plain { narrows: seed % 4 == 1 }).trace;

    let exec = if seed.is_multiple_of(3) { u64::MAX } else { mix(seed, 1) | 1 << (seed % 32) };
    let mut input = Input { seed, exec, fill: Fill::Random, ..Input::default() };
    // Small values make comparisons come out both ways.
    for (index, slot) in program.slots.iter().enumerate() {
        if let (Origin::Physical(register), 0) = (slot.origin, mix(seed, index as u64) % 3) {
            let small = input.register(register).map(|value| (value % 4).wrapping_sub(1));
            input.registers.extend((register != gcn_tv_mir::PhysReg::SCC).then_some((register, small)));
        }
    }
    let concrete = Machine::new(Executable::new(&program)).run(&mut input, Settings::specification(100_000));
    if concrete.flaw.is_some() || concrete.ending != Ending::Finished {
        return Ok(0);
    }
    Wave { terms: &terms, trace: &trace, input, concrete: &concrete, values: FxHashMap::default() }.compare()
}

fn function(seed: u64) -> Function {
    let mut dice = Dice::seeded(seed);
    let pass =
        dice.pick(&["", "si-fold-operands", "gcn-dpp-combine", "si-peephole-sdwa", "si-load-store-opt", "machine-cse"]);
    let target = dice.pick(&targets(Dialect::default()));
    generate(&mut dice, Profile::for_pass(pass), target, Dialect::default())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn terms_have_the_concrete_values(seed: u64) {
        let function = function(seed);
        let outcome = compare(&function, seed);
        prop_assert!(outcome.is_ok(), "{outcome:?} on {}\n{}", function.target, function.body());
    }
}

#[test]
fn most_functions_are_compared() {
    let compared = (0..100).filter(|&seed| compare(&function(seed), seed).is_ok_and(|values| values > 64)).count();
    assert!(compared >= 50, "only {compared} of 100");
}
