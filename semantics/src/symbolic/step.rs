//! Runs the primitive operations of one step.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::registers::Content;
use super::{
    Argument, Claimed, Held, Identity, Item, Location, Machine, Occurrence, OpenRead, Piece, Promise, Relaxed,
};
use crate::operator::Operator;
use crate::program::{Access, Cell, Class, Core, Event, EventKind, Given, Node, Op, Part, Slot, Step, Value};
use crate::term::{Name, Term, Unknown};

/// The result of a node.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Term(Term),
    /// A register as it was, to be read on the lanes of whatever uses it.
    Carried(Cell, Content),
    Undefined(Option<Slot>),
    /// The event with this number.
    Event(u32),
    Nothing,
}

/// The state of a step that is running.
struct Frame<'a> {
    step: &'a Step,
    values: &'a mut Vec<Outcome>,
    /// The values chosen for undefined registers.
    fills: SmallVec<[(Slot, Term); 2]>,
    /// A hash of the values that it has read, in whatever order.
    sources: u64,
    /// The event that announced the step's accesses: its number, its place in the trace, and its kind.
    announced: Option<(u32, usize, EventKind)>,
}

impl Frame<'_> {
    fn computed(&self) -> Option<(Term, u64)> {
        let written = |node: &Node| if let Op::Write { value, .. } = node.op { Some(value) } else { None };
        let Outcome::Term(result) = self.values[self.step.nodes.iter().find_map(written)?.index()] else { return None };
        Some((result, self.sources))
    }

    fn term(&self, value: Value) -> Term {
        match self.values[value.index()] {
            Outcome::Term(term) => term,
            _ => unreachable!("only writes and events use what is not a value"),
        }
    }
}

impl Machine<'_> {
    pub(super) fn run_step(&mut self, step: &Step, values: &mut Vec<Outcome>) {
        values.clear();
        let mut frame = Frame { step, values, fills: SmallVec::new(), sources: 0, announced: None };
        self.is_exact = self.relaxes && !step.is_relaxed();
        for node in &step.nodes {
            let outcome = match self.value_of(&mut frame, node) {
                Some(term) => {
                    let computes =
                        matches!(node.op, Op::Apply(Operator::Float(_), _) | Op::Result(..) | Op::Loosen { .. });
                    self.trace.exact.extend((self.is_exact && computes).then_some(term));
                    Outcome::Term(term)
                }
                None => self.perform(&mut frame, &node.op),
            };
            frame.values.push(outcome);
        }
        self.trace.steps.last_mut().into_iter().for_each(|ran| ran.computed = frame.computed());
    }

    /// The lane's bit of EXEC.
    pub(super) fn active(&mut self) -> Term {
        if let Some(active) = self.active {
            return active;
        }
        let mut halves = [Term::FALSE; 2];
        for (half, slot) in halves.iter_mut().zip(Slot::EXEC).take(self.program.wave_size as usize / 32) {
            let held = self.read(slot, self.path);
            *half = held.as_known().unwrap_or_else(|| {
                // From here on EXEC is one particular value.
                let fill = self.guide.arbitrary(self.terms, self.open_read(held, false), &self.trace);
                let word = held.filled(self.terms, fill);
                self.write(slot, self.path, Held::known(word));
                word
            });
        }
        let active = self.terms.mask_bit(halves);
        let active = self.terms.absorb(active);
        *self.active.insert(active)
    }

    /// The result of a node that has a plain value.
    fn value_of(&mut self, frame: &mut Frame, node: &Node) -> Option<Term> {
        Some(match &node.op {
            Op::Constant(bits) => self.terms.constant(node.width, *bits),
            Op::Lane => Term::LANE,
            Op::Active => {
                let active = self.active();
                self.trace.steps.last_mut()?.active = Some(active);
                active
            }
            Op::Given(given) => self.given_value(given, node.width),
            Op::Apply(operator, args) => {
                let mut terms = [Term::FALSE; 4];
                terms.iter_mut().zip(args).for_each(|(term, &arg)| *term = frame.term(arg));
                let args = &terms[..args.len()];
                let result = match *operator {
                    Operator::Extract(low) => self.terms.extract(args[0], low, node.width),
                    _ => self.terms.apply(*operator, node.width, args),
                };
                // Conditions are settled before a decision diagram takes them for different atoms.
                if node.width == 1 && self.terms[args[0]].width > 1 { self.settle(result, self.path) } else { result }
            }
            Op::Read { cell, lanes } => {
                let value = self.read_value(frame, *cell, frame.term(*lanes));
                frame.sources = frame.sources.wrapping_add(FxBuildHasher.hash_one(value));
                value
            }
            Op::Arbitrary(register) => self.arbitrary(frame, node, *register),
            Op::Loosen { value, when, bits } => {
                self.guide.loosen(self.terms, frame.term(*value), frame.term(*when), *bits, &self.trace)
            }
            Op::Either(forms) => {
                let forms: SmallVec<[Term; 4]> = forms.iter().map(|&form| frame.term(form)).collect();
                let active = self.active();
                let care = self.care(active);
                match forms[..] {
                    // A choice of one is a point of a long sequence, at which the proof may cut it.
                    [form] => self.settle(form, care),
                    _ => self.guide.either(self.terms, &forms, care, &self.trace),
                }
            }
            &Op::Relax { value, format, mode } => {
                let active = self.active();
                let result =
                    Relaxed { value: frame.term(value), format, mode: frame.term(mode), care: self.care(active) };
                self.guide.relax(self.terms, result, &self.trace)
            }
            Op::MaskBit { halves, lanes } => {
                let bit = self.terms.mask_bit(halves.map(|half| frame.term(half)));
                let care = self.care(frame.term(*lanes));
                let bit = self.terms.absorb(bit);
                let bit = self.terms.within(bit, care);
                let bit = self.settle(bit, care);
                self.terms.within(bit, care)
            }
            Op::Ballot { condition, high } => self.terms.ballot(frame.term(*condition), *high),
            Op::AtLane { value, lane } => {
                let [value, lane] = [value, lane].map(|&operand| self.settle(frame.term(operand), Term::TRUE));
                self.terms.at_lane(value, lane)
            }
            Op::Result(of, index) => match (&frame.step.nodes[of.index()].op, frame.values[of.index()]) {
                (Op::Core(core), _) => self.core_result(frame, core, *index, node),
                (_, Outcome::Event(event)) => self.event_result(event, *index, node),
                _ => unreachable!("only cores and events have results"),
            },
            Op::Load(access) => self.load(frame, access, node),
            _ => return None,
        })
    }

    fn perform(&mut self, frame: &mut Frame, op: &Op) -> Outcome {
        match op {
            Op::Carry { cell, .. } => return Outcome::Carried(*cell, self.registers.content(cell.slot)),
            Op::Undefined(register) => return Outcome::Undefined(*register),
            Op::Event(event) => return self.event(frame, event),
            Op::Write { cell, value, lanes } => self.write_cell(frame, *cell, *value, frame.term(*lanes)),
            Op::Store(access, value) => self.store(frame, access, frame.term(*value)),
            Op::Assume { holds, lanes, assumption } => {
                let guard = self.guard(frame.term(*lanes));
                self.trace.promises.push(Promise {
                    holds: frame.term(*holds),
                    guard,
                    assumption: *assumption,
                    source: frame.step.source,
                    scope: self.trace.scope,
                    step: self.trace.steps.len() - 1,
                });
            }
            Op::Claim { claim, about, lanes } => {
                let (guard, care) = (self.guard(frame.term(*lanes)), self.care(frame.term(*lanes)));
                let (about, step) = (self.settle(frame.term(*about), care), self.trace.steps.len() - 1);
                self.trace.claims.push(Claimed { claim: claim.clone(), about, guard, step });
            }
            Op::Jump { when, to } => {
                let taken = self.divert(frame.term(*when));
                self.jump(*to, taken);
            }
            Op::Stop { when } => _ = self.divert(frame.term(*when)),
            _ => {}
        }
        Outcome::Nothing
    }

    /// Takes the runs on which `condition` holds off the current path, and returns when that happens.
    fn divert(&mut self, condition: Term) -> Term {
        let (taken, rest) = (self.terms.and(self.path, condition), self.terms.and_not(self.path, condition));
        self.move_to(rest);
        taken
    }

    /// When the lane is among `lanes` at this point.
    fn care(&mut self, lanes: Term) -> Term {
        self.conditions(lanes)[0]
    }

    /// The same as [`Self::care`], without the tests that `lanes` settle.
    fn guard(&mut self, lanes: Term) -> Term {
        self.conditions(lanes)[1]
    }

    fn conditions(&mut self, lanes: Term) -> [Term; 2] {
        match self.recent {
            _ if lanes == Term::TRUE => [self.path; 2],
            Some([known, care, guard]) if known == lanes => [care, guard],
            _ => {
                let care = self.terms.and(self.path, lanes);
                let guard = self.terms.absorb(care);
                self.recent = Some([lanes, care, guard]);
                [care, guard]
            }
        }
    }

    fn settle(&mut self, result: Term, care: Term) -> Term {
        let settled = self.guide.settle(self.terms, result, care, &self.trace);
        self.accept(settled, result, care)
    }

    fn settle_source(&mut self, address: Term, care: Term) -> Term {
        let settled = self.guide.settle_source(self.terms, address, care, &self.trace);
        self.accept(settled, address, care)
    }

    fn accept(&mut self, settled: Term, result: Term, care: Term) -> Term {
        self.trace.exact.extend((self.is_exact && settled != result).then_some(settled));
        // What all lanes share stays so, unless it is on its way to only some of them.
        let [settled_varies, result_varies, care_varies] =
            [settled, result, care].map(|term| self.terms[term].per_lane);
        if settled_varies && !result_varies && !care_varies { result } else { settled }
    }

    fn given_value(&mut self, given: &Given, width: u8) -> Term {
        let zeros = match given {
            Given::Frame { alignment, .. } => (*alignment).max(1).trailing_zeros().min(16) as u8,
            _ => 0,
        };
        let high = self.terms.unknown(Unknown::fixed(Name::Given(given.clone()), false), width - zeros, &[]);
        if zeros == 0 {
            return high;
        }
        let low = self.terms.constant(zeros, 0);
        self.terms.concat(high, low)
    }

    fn read_value(&mut self, frame: &mut Frame, cell: Cell, lanes: Term) -> Term {
        let care = self.care(lanes);
        let held = self.read(cell.slot, care);
        if let Some(value) = held.part(self.terms, cell.part).as_known() {
            return value;
        }
        let fill = match frame.fills.iter().find(|(slot, _)| *slot == cell.slot) {
            Some(&(_, fill)) => fill,
            None => {
                let context = if held.value.is_none() { self.context(frame.step) } else { 0 };
                let identity = self.identity(cell.slot, self.registers.content(cell.slot), care);
                let read = self.open_read(held, self.program.slots[cell.slot.index()].per_lane);
                let read = OpenRead { identity: Some(identity), register: Some(identity.0), context, ..read };
                let fill = self.guide.arbitrary(self.terms, read, &self.trace);
                frame.fills.push((cell.slot, fill));
                fill
            }
        };
        let whole = Held::known(held.filled(self.terms, fill));
        whole.part(self.terms, cell.part).value.unwrap_or(fill)
    }

    fn arbitrary(&mut self, frame: &Frame, node: &Node, register: Option<Slot>) -> Term {
        let context = self.context(frame.step);
        let read = OpenRead { register, context, ..self.open_read(Held::UNDEFINED, node.per_lane) };
        let mut bits = self.guide.arbitrary(self.terms, read, &self.trace);
        if node.width > 32 {
            let high = self.guide.arbitrary(self.terms, read, &self.trace);
            bits = self.terms.concat(high, bits);
        }
        self.terms.extract(bits, 0, node.width)
    }

    fn open_read(&self, held: Held, per_lane: bool) -> OpenRead {
        OpenRead { held, identity: None, register: None, context: 0, per_lane, scope: self.trace.scope }
    }

    /// A hash of the computed values that `step` reads, in whatever order.
    fn context(&mut self, step: &Step) -> u64 {
        let mut read = Vec::new();
        for node in &step.nodes {
            let Op::Read { cell, .. } = node.op else { continue };
            let lanes = if node.per_lane { self.active() } else { Term::TRUE };
            let care = self.care(lanes);
            read.extend(self.read(cell.slot, care).value.filter(|&value| self.terms.as_constant(value).is_none()));
        }
        read.sort_unstable();
        read.dedup();
        FxBuildHasher.hash_one(read)
    }

    /// What a write or an event gets from `value` where `guard` holds.
    fn operand(&mut self, frame: &Frame, value: Value, lanes: Term) -> Held {
        let care = self.care(lanes);
        match frame.values[value.index()] {
            Outcome::Carried(cell, content) => {
                let held = self.read_content(cell.slot, content, care).part(self.terms, cell.part);
                let spreads = |&value: &Term| !self.terms[value].per_lane && self.terms[care].per_lane;
                held.as_known().filter(spreads).map_or(held, |value| Held::known(self.settle(value, care)))
            }
            Outcome::Undefined(_) => Held::UNDEFINED,
            _ => Held::known(self.settle(frame.term(value), care)),
        }
    }

    fn write_cell(&mut self, frame: &Frame, cell: Cell, value: Value, lanes: Term) {
        let guard = self.guard(lanes);
        if guard == Term::FALSE {
            return;
        }
        let mut held = self.operand(frame, value, lanes);
        if cell.part != Part::Whole {
            let care = self.care(lanes);
            let old = self.read(cell.slot, care);
            let [low, high] =
                [Part::Low, Part::High].map(|part| if part == cell.part { held } else { old.part(self.terms, part) });
            held = Held::join(self.terms, low, high);
        }
        self.write(cell.slot, guard, held);
        if let Outcome::Carried(from, content) = frame.values[value.index()]
            && (from.part, cell.part) == (Part::Whole, Part::Whole)
            && held.as_known().is_none()
        {
            let care = self.care(lanes);
            let original = self.identity(from.slot, content, care);
            self.mark_copy(original);
        } else if let Outcome::Undefined(Some(register)) = frame.values[value.index()] {
            self.mark_copy(Identity(register, self.registers.content(cell.slot)));
        }
    }

    fn core_result(&mut self, frame: &Frame, core: &Core, index: u32, node: &Node) -> Term {
        let args: Vec<Term> = core.args.iter().chain(&core.across).map(|&arg| frame.term(arg)).collect();
        let lane_wise = core.across.is_none();
        let name = Name::Core(core.name.clone(), index);
        let unknown = Unknown { lane_wise, ..Unknown::fixed(name, node.per_lane && !lane_wise) };
        self.terms.unknown(unknown, node.width, &args)
    }

    fn event_result(&mut self, event: u32, index: u32, node: &Node) -> Term {
        let unknown = Unknown::within(self.trace.scope, Name::EventResult(event, index), node.per_lane);
        self.terms.unknown(unknown, node.width, &[])
    }

    fn event(&mut self, frame: &mut Frame, event: &Event) -> Outcome {
        if let Some(Item::Event(last)) = self.trace.items.last()
            && event.signature.class == Class::Fence
            && (&last.signature, last.path) == (&event.signature, self.path)
            && event.args.is_empty()
        {
            return Outcome::Event(self.trace.events - 1);
        }
        let lanes = frame.term(event.lanes);
        let guard = self.guard(lanes);
        let argument = |&value: &Value| {
            let per_lane = frame.step.nodes[value.index()].per_lane;
            let (lanes, guard) = if per_lane { (lanes, guard) } else { (Term::TRUE, self.path) };
            Argument { held: self.operand(frame, value, lanes), guard }
        };
        let args = event.args.iter().map(argument).collect();
        let (signature, kind, number) = (event.signature.clone(), event.kind, self.trace.events);
        if kind.announces() {
            frame.announced = Some((number, self.trace.items.len(), kind));
        }
        self.trace.items.push(Item::Event(Occurrence {
            signature,
            kind,
            path: self.path,
            guard,
            args,
            pieces: Vec::new(),
            source: frame.step.source,
        }));
        self.trace.events += 1;
        self.trace.traps.extend((event.signature.class == Class::Trap).then_some(self.path));
        Outcome::Event(number)
    }

    /// The piece that `access` touches. The event that announced it, if any, observes it.
    fn piece(&mut self, frame: &Frame, access: &Access, width: u8, data: Option<Term>) -> Piece {
        let lanes = frame.term(access.lanes);
        let (guard, care) = (self.guard(lanes), self.care(lanes));
        let address = self.terms.regroup_address(frame.term(access.address));
        let location = Location {
            space: access.space.map(|base| self.settle(frame.term(base), care)),
            address: if data.is_some() { self.settle(address, care) } else { self.settle_source(address, care) },
            bytes: width / 8,
            policy: access.policy,
            volatile: frame.announced.map(|(number, ..)| number),
        };
        let piece =
            Piece { location, guard, source: frame.step.source, scope: self.trace.scope, position: access.position };
        if let Some((_, position, _)) = frame.announced {
            let how = FxBuildHasher.hash_one((location.space.map(|_| ()), width, access.policy, data.is_some()));
            let mut observed = vec![self.terms.constant(64, how), self.terms.zero_extend(lanes, 8), location.address];
            _ = location.space.map(|base| observed.push(base));
            observed.extend(data);
            if let Item::Event(event) = &mut self.trace.items[position] {
                event.pieces.push(piece);
                let guards = [self.path, self.path].into_iter().chain(std::iter::repeat(guard));
                event.args.extend(
                    observed.into_iter().zip(guards).map(|(term, guard)| Argument { held: Held::known(term), guard }),
                );
            }
        }
        piece
    }

    fn load(&mut self, frame: &Frame, access: &Access, node: &Node) -> Term {
        let piece = self.piece(frame, access, node.width, None);
        if let Some((number, position, kind)) = frame.announced
            && kind.is_atomic()
            && let Item::Event(event) = &self.trace.items[position]
        {
            // Each piece adds operands, so this index is its own. Results of the event itself have small ones.
            return self.event_result(number, u32::MAX - event.args.len() as u32, node);
        }
        let value = self.guide.load(self.terms, &piece, &self.trace);
        self.trace.items.push(Item::Load(piece));
        value
    }

    fn store(&mut self, frame: &Frame, access: &Access, value: Term) {
        let care = self.care(frame.term(access.lanes));
        let value = self.settle(value, care);
        let piece = self.piece(frame, access, self.terms[value].width, Some(value));
        if piece.guard != Term::FALSE && !frame.announced.is_some_and(|(.., kind)| kind.is_atomic()) {
            self.trace.items.push(Item::Store(piece, value));
        }
    }
}
