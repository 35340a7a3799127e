//! Runs one of the two programs symbolically, from a node up to its next branch or join.

use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{self, Cell, Given, Node, Op, Part, Slot, Space, Step, Value};
use gcn_tv_semantics::term::{Name, Term, Unknown};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::choices::{Partners, Reading};
use super::debts::Constant;
use super::effects::{Access, Bytes, Effect, Log, Occurrence, Said, Shown};
use super::survey::{Need, Survey, single_lane};
use super::value::{Half, Register, Values, whole};
use super::{File, Mismatch, Point, frames};
use crate::Version;
use crate::side::Side;

/// Where a run has come to.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// The first way is taken `when` a shared bit is set, and else the second.
    Branch {
        when: Term,
        ways: [Point; 2],
    },
    Join(Point),
    End,
}

impl Stop {
    /// Where the program goes on, if that is certain.
    pub fn sure_way(self) -> Option<Point> {
        match self {
            Self::Join(point) | Self::Branch { when: Term::TRUE, ways: [point, _] } => Some(point),
            Self::Branch { when: Term::FALSE, ways: [_, point] } => Some(point),
            Self::Branch { .. } | Self::End => None,
        }
    }

    pub fn is_decided_branch(self) -> bool {
        matches!(self, Self::Branch { when: Term::TRUE | Term::FALSE, .. })
    }
}

/// The result of a node of a step.
enum Outcome {
    Term(Term),
    /// A register as it was, for a write or an event.
    Carried(Register),
    /// The event with this number.
    Event(u32),
    Nothing,
}

pub(super) struct Machine<'a> {
    side: Side<'a>,
    survey: &'a Survey,
    version: Version,
    registers: FxHashMap<Slot, Register>,
    origin: Point,
    point: Point,
    /// How many more steps may run. A loop without a branch has no end.
    budget: usize,
    site: Site,
    active: Option<Term>,
    /// The index of the lane that was last read, if that was computed and EXEC has not been looked at anew since.
    chosen_lane: Option<Term>,
    outcomes: Vec<Outcome>,
    /// What the running step has read: the cell, the lanes and the value.
    reads: SmallVec<[(Cell, Term, Term); 8]>,
    /// The event that announced the running step's accesses, and whether they are atomic.
    announced: Option<(u32, bool)>,
    partners: Partners,
    /// The instructions whose result gets a name of its own for its flags.
    pub twins: FxHashSet<Site>,
    pub log: Log<'a>,
}

impl<'a> Machine<'a> {
    pub fn new(side: Side<'a>, survey: &'a Survey, version: Version) -> Self {
        let point = Point { block: side.program.entry, step: 0 };
        Self {
            side,
            survey,
            version,
            registers: FxHashMap::default(),
            origin: point,
            point,
            budget: 0,
            site: (point.block, 0),
            active: None,
            chosen_lane: None,
            outcomes: Vec::new(),
            reads: SmallVec::new(),
            announced: None,
            partners: Partners::default(),
            twins: FxHashSet::default(),
            log: Log::default(),
        }
    }

    pub fn start(&mut self, file: &File, point: Point) {
        self.registers = file.iter().cloned().collect();
        (self.origin, self.point, self.budget, self.active) = (point, point, self.survey.size(), None);
        (self.log, self.partners, self.chosen_lane) = Default::default();
    }

    pub fn go_to(&mut self, point: Point) {
        self.point = point;
    }

    /// The branch that it has stopped after.
    pub fn last_point(&self) -> Point {
        Point { step: self.point.step - 1, ..self.point }
    }

    /// The instruction that ran last.
    pub fn site(&self) -> Site {
        self.site
    }

    /// What the registers hold now that are needed at `next`.
    pub fn file(&mut self, next: Point) -> File {
        self.survey.born_between([self.origin, next]).for_each(|slot| _ = self.register(slot));
        let registers = self.registers.iter().filter(|(slot, _)| self.survey.need(**slot, next) != Need::Nothing);
        let mut file: File = registers.map(|(&slot, register)| (slot, register.clone())).collect();
        file.sort_unstable_by_key(|entry| entry.0);
        file
    }

    fn fail<T>(&self, what: &'static str) -> Result<T, Mismatch> {
        Err(Mismatch::at(what, self.version, self.site))
    }

    /// Runs on. The input is given what the `output` has done.
    pub fn run(&mut self, values: &mut Values, output: Option<&Log>, stops_at_joins: bool) -> Result<Stop, Mismatch> {
        loop {
            let Some(step) = self.step_at(self.point).filter(|_| self.budget > 0) else {
                return self.fail("a loop has no branch");
            };
            self.budget -= 1;
            self.point.step += 1;
            let mut exits = step.nodes.iter().filter_map(|node| match node.op {
                Op::Jump { when, to } => Some((when, Some(to))),
                Op::Stop { when } => Some((when, None)),
                _ => None,
            });
            self.step(values, step, output)?;
            if self.active.is_none() && self.chosen_lane.is_some() {
                self.active(values)?;
            }
            let Some((when, to)) = exits.next() else { continue };
            let is_sure = matches!(step.nodes[when.index()].op, Op::Constant(1));
            match to.map(|block| Point { block, step: 0 }) {
                _ if exits.next().is_some() => return self.fail("an instruction has several ways out"),
                None if is_sure => return Ok(Stop::End),
                None => return self.fail("an instruction may end the wave"),
                Some(to) if !is_sure => {
                    return Ok(Stop::Branch { when: self.term(when), ways: [to, self.past_jump()] });
                }
                Some(to) if stops_at_joins && self.survey.is_join(to.block) => return Ok(Stop::Join(to)),
                Some(to) => self.point = to,
            }
        }
    }

    fn step_at(&self, point: Point) -> Option<&'a Step> {
        self.side.program.blocks[point.block.index()].get(point.step as usize)
    }

    /// The current point, or where it leads if its step only jumps.
    fn past_jump(&self) -> Point {
        match self.step_at(self.point).map(|step| &step.nodes[..]) {
            Some([Node { op: Op::Constant(1), .. }, Node { op: Op::Jump { to, .. }, .. }]) => {
                Point { block: *to, step: 0 }
            }
            _ => self.point,
        }
    }

    pub fn step(&mut self, values: &mut Values, step: &'a Step, output: Option<&Log>) -> Result<(), Mismatch> {
        self.outcomes.clear();
        self.reads.clear();
        (self.site, self.announced) = (step.source, None);
        self.log.steps.push((step, self.log.readings.len()));
        let first_said = self.log.said.len();
        let (is_twin, mut renamed) = (self.twins.contains(&self.site), SmallVec::<[Value; 4]>::new());
        for node in &step.nodes {
            if let Op::Write { value, .. } = node.op
                && is_twin
                && !renamed.contains(&value)
                && let Outcome::Term(result) = &mut self.outcomes[value.index()]
            {
                *result = values.spoilt(*result, self.log.hash_of_flags(first_said));
                renamed.push(value);
            }
            let outcome = match self.value_of(values, step, node, output)? {
                Some(term) => Outcome::Term(term),
                None => self.perform(values, step, &node.op),
            };
            self.outcomes.push(outcome);
        }
        // A move makes no new copy of a computation.
        let written = step.nodes.iter().filter_map(|node| match node.op {
            Op::Write { value, .. } if !matches!(step.nodes[value.index()].op, Op::Read { .. }) => Some(value),
            _ => None,
        });
        let results = written
            .filter_map(|value| if let Outcome::Term(term) = self.outcomes[value.index()] { Some(term) } else { None });
        let is_computed = |&(index, term): &(usize, Term)| index == 0 || values.terms.as_constant(term).is_none();
        self.log.note_results(results.enumerate().filter(is_computed).map(|(_, term)| term), first_said, self.site);
        Ok(())
    }

    fn term(&self, value: Value) -> Term {
        match self.outcomes[value.index()] {
            Outcome::Term(term) => term,
            _ => unreachable!("only writes and events use what is not a value"),
        }
    }

    /// The lane's bit of EXEC.
    pub fn active(&mut self, values: &mut Values) -> Result<Term, Mismatch> {
        if let Some(active) = self.active {
            return Ok(active);
        }
        let last = values.terms.wave_size() as usize / 32 - 1;
        let words = [0, last].map(|half| self.register(Slot::EXEC[half]).cases.first().and_then(|case| whole(case.1)));
        let [Some(low), Some(high)] = words else { return self.fail("EXEC is undefined") };
        let active = values.terms.mask_bit([low, high]);
        if let Some(first) = self.chosen_lane.take() {
            values.lanes.note_first_lane(&mut values.terms, active, first);
        }
        Ok(*self.active.insert(active))
    }

    pub fn register(&mut self, slot: Slot) -> &mut Register {
        self.registers.entry(slot).or_insert_with(|| {
            let is_undefined = self.version == Version::Before && self.survey.is_unborn(slot, self.origin);
            Register::plain([if is_undefined { Half::UNDEFINED } else { Half::Lost }; 2])
        })
    }

    fn undefined(&self) -> Register {
        Register::plain([if self.version == Version::Before { Half::UNDEFINED } else { Half::Lost }; 2])
    }

    /// The result of a node that has a plain value.
    fn value_of(
        &mut self,
        values: &mut Values,
        step: &'a Step,
        node: &'a Node,
        output: Option<&Log>,
    ) -> Result<Option<Term>, Mismatch> {
        let terms = &mut values.terms;
        Ok(Some(match &node.op {
            Op::Constant(bits) => terms.constant(node.width, *bits),
            Op::Lane => Term::LANE,
            Op::Active => self.active(values)?,
            Op::Given(given) => {
                let zeros = match **given {
                    Given::Frame { alignment, .. } => alignment.max(1).trailing_zeros().min(16) as u8,
                    _ => 0,
                };
                let high =
                    terms.unknown(Unknown::fixed(Name::Given((**given).clone()), false), node.width - zeros, &[]);
                let low = (zeros > 0).then(|| terms.constant(zeros, 0));
                low.map_or(high, |low| terms.concat(high, low))
            }
            Op::Apply(Operator::Extract(low), args) => frames::slice(terms, self.term(args[0]), *low, node.width),
            Op::Apply(Operator::ShiftRight, args) => {
                let [value, distance] = [0, 1].map(|index| self.term(args[index]));
                let sum = frames::shifted_sum(terms, value, distance);
                sum.unwrap_or_else(|| terms.apply(Operator::ShiftRight, node.width, &[value, distance]))
            }
            Op::Apply(operator, args) => {
                let args: SmallVec<[Term; 4]> = args.iter().map(|&arg| self.term(arg)).collect();
                let result = terms.apply(*operator, node.width, &args);
                let is_lane = *operator == Operator::Equal && args[0] == Term::LANE;
                let within = is_lane.then(|| values.lanes.of_lane(terms, args[1])).flatten();
                within.map_or(result, |lanes| terms.and(result, lanes))
            }
            Op::Read { cell, lanes } => self.read(values, step, node, (*cell, *lanes), output)?,
            Op::Either(forms) => self.term(forms[0]),
            Op::Relax { value, .. } => self.term(*value),
            Op::Arbitrary(_) => self.take(values, step, node, self.undefined(), Term::TRUE, output)?,
            Op::Loosen { value, when, bits } => {
                self.loosen(values, (self.term(*value), self.term(*when), *bits), output)
            }
            Op::MaskBit { halves, lanes } => {
                let bit = terms.mask_bit(halves.map(|half| self.term(half)));
                terms.within(bit, self.term(*lanes))
            }
            Op::Ballot { condition, high } => terms.ballot(self.term(*condition), *high),
            Op::AtLane { value, lane } => {
                let lane = self.term(*lane);
                if !terms[lane].per_lane && terms.as_constant(lane).is_none() {
                    self.chosen_lane = Some(lane);
                }
                terms.at_lane(self.term(*value), lane)
            }
            Op::Result(of, index) => match (&step.nodes[of.index()].op, &self.outcomes[of.index()]) {
                (Op::Core(core), _) => {
                    let args: Vec<Term> = core.args.iter().chain(&core.across).map(|&arg| self.term(arg)).collect();
                    let (name, lane_wise) = (Name::Core(core.name.clone(), *index), core.across.is_none());
                    let unknown = Unknown { lane_wise, ..Unknown::fixed(name, node.per_lane && !lane_wise) };
                    terms.unknown(unknown, node.width, &args)
                }
                (_, Outcome::Event(event)) => {
                    values.variable(Name::EventResult(*event, *index), node.width, node.per_lane, &[])
                }
                _ => unreachable!("only cores and events have results"),
            },
            Op::Load(access) => self.load(values, access, node),
            _ => return Ok(None),
        }))
    }

    fn perform(&mut self, values: &mut Values, step: &'a Step, op: &'a Op) -> Outcome {
        match op {
            Op::Carry { cell, .. } => return Outcome::Carried(self.register(cell.slot).clone().narrowed(cell.part)),
            Op::Undefined(_) => return Outcome::Carried(self.undefined()),
            Op::Event(event) => return self.event(values, step, event),
            Op::Write { cell, value, lanes } => self.write(values, step, *cell, *value, *lanes),
            Op::Store(access, value) => {
                let data = self.term(*value);
                let access = self.access(values, access, values.terms[data].width, Some(data));
                self.log.effects.extend(access.map(Effect::Access));
            }
            Op::Assume { holds, lanes, assumption } => {
                self.log.said.push((Said::Promise(*assumption), self.term(*holds), self.term(*lanes), self.site));
            }
            Op::Claim { claim, about, lanes } => {
                self.log.said.push((Said::Claim(claim), self.term(*about), self.term(*lanes), self.site));
            }
            _ => {}
        }
        Outcome::Nothing
    }

    /// A register on some `lanes`, or on the one with this `index`, and the lanes on which that is right.
    fn view(&mut self, values: &mut Values, cell: Cell, lanes: Term, index: Option<u8>) -> (Register, Term) {
        let (active, register) = (self.active, &*self.register(cell.slot));
        let mut care = values.terms.and(values.lanes.possible, lanes);
        if let Some(word) = index.and_then(|index| register.pin(index)) {
            return (Register::plain(word).narrowed(cell.part), care);
        }
        // The first active lane is one of the active ones only if there is any.
        if let Some(active) = active.filter(|&active| active != lanes && register.cases.len() > 1)
            && values.lanes.has_one_in(&mut values.terms, active)
        {
            let some_active = values.terms.any(active);
            care = values.terms.and(care, some_active);
        }
        let mut view = values.restricted(register, care).narrowed(cell.part);
        view.pins.retain(|_| index.is_none());
        (view, care)
    }

    fn read(
        &mut self,
        values: &mut Values,
        step: &'a Step,
        node: &Node,
        (cell, lanes): (Cell, Value),
        output: Option<&Log>,
    ) -> Result<Term, Mismatch> {
        let (index, lanes) = (single_lane(step, lanes), self.term(lanes));
        if let Some(&(.., term)) = self.reads.iter().find(|read| (read.0, read.1) == (cell, lanes)) {
            return Ok(term);
        }
        // Within a step, undefined bits are the same each time, so there is only one choice of them.
        let overlaps =
            |other: Cell| other.slot == cell.slot && (other == cell || [other.part, cell.part].contains(&Part::Whole));
        let may_choose = !self.reads.iter().any(|read| overlaps(read.0));
        let (view, care) = self.view(values, cell, lanes, index);
        let term = self.take(values, step, node, view, care, output.filter(|_| may_choose))?;
        self.reads.push((cell, lanes, term));
        Ok(term)
    }

    /// The value that `node` reads from `view`. Where the input's is undefined, it takes the output's.
    fn take(
        &mut self,
        values: &mut Values,
        step: &'a Step,
        node: &Node,
        mut view: Register,
        care: Term,
        output: Option<&Log>,
    ) -> Result<Term, Mismatch> {
        if let Some(output) = output.filter(|_| view.is_open()) {
            if !self.partners.has_looked_at(&self.log) {
                let reads = self.preview(values, step)?;
                self.partners.look(values, &self.log, output, &reads);
            }
            let partner = self.partners.of(self.outcomes.len()).map(|index| &output.readings[index]);
            if let Some(reading) = partner.filter(|reading| reading.may_stand_for(values, node, &view, care)) {
                return Ok(reading.term);
            }
            for (_, word) in &mut view.cases {
                *word = word.map(|half| self.partners.likeliest(values.members(&half), output).unwrap_or(half));
            }
        }
        let term = match node.op {
            Op::Arbitrary(_) => values.fresh(node.width, node.per_lane),
            _ => values.term(&view, care, node.width, node.per_lane),
        };
        if self.version == Version::After {
            self.log.readings.push(Reading { view, care, term });
        }
        Ok(term)
    }

    /// What the nodes of a step will likely read, each with its position.
    fn preview(&mut self, values: &mut Values, step: &'a Step) -> Result<Vec<(usize, &'a Node, Register)>, Mismatch> {
        let (mut reads, mut cells) = (Vec::new(), Vec::new());
        for (position, node) in step.nodes.iter().enumerate() {
            match node.op {
                Op::Read { cell, lanes } if !cells.contains(&cell) => {
                    let on = if node.per_lane { self.active(values)? } else { Term::TRUE };
                    reads.push((position, node, self.view(values, cell, on, single_lane(step, lanes)).0));
                    cells.push(cell);
                }
                Op::Arbitrary(_) => reads.push((position, node, self.undefined())),
                _ => {}
            }
        }
        Ok(reads)
    }

    /// A value with some bits left open. The input may leave them as the output does, or as they are.
    fn loosen(&mut self, values: &mut Values, (value, when, bits): (Term, Term, u64), output: Option<&Log>) -> Term {
        let terms = &mut values.terms;
        let own = terms.unknown(Unknown::fixed(Name::Loosened(bits), false), terms[value].width, &[value, when]);
        let Some(output) = output else {
            self.log.loosened.entry(value).or_default().push((when, bits, own));
            return own;
        };
        let theirs = output.loosened.get(&value).map_or(&[][..], Vec::as_slice);
        let mut allowed = theirs.iter().filter(|it| it.1 & !bits == 0 && terms.implies(it.0, when)).map(|it| it.2);
        if theirs.iter().any(|it| it.2 == own) { own } else { allowed.next().unwrap_or(value) }
    }

    fn operand(&self, values: &Values, value: Value) -> Register {
        match &self.outcomes[value.index()] {
            Outcome::Carried(register) => register.clone(),
            _ => Register::plain(values.word_of(self.term(value))),
        }
    }

    fn write(&mut self, values: &mut Values, step: &Step, cell: Cell, value: Value, lanes: Value) {
        let (source, index) = (self.operand(values, value), single_lane(step, lanes));
        let moves_pins =
            cell.part == Part::Whole && !(source.pins.is_empty() && self.register(cell.slot).pins.is_empty());
        let lanes = self.term(lanes);
        let mask = moves_pins.then(|| values.constant_mask(lanes)).flatten();
        if Slot::EXEC.contains(&cell.slot) {
            self.active = None;
        }
        let is_shared = !step.nodes[value.index()].per_lane && cell.part == Part::Whole;
        let target = self.register(cell.slot);
        match (index, &source.cases[..]) {
            (Some(index), &[(_, word)]) if is_shared => target.set_pin(index, word),
            _ => {
                let old = std::mem::replace(target, Register::plain([Half::Lost; 2]));
                *target = match mask {
                    Some(mask) => values.overwritten_in(old, source, lanes, mask),
                    None => values.overwritten(old, cell.part, source, lanes),
                };
            }
        }
    }

    fn event(&mut self, values: &mut Values, step: &Step, event: &'a program::Event) -> Outcome {
        let shown = |&value: &Value| {
            let node = &step.nodes[value.index()];
            match node.width {
                16 | 32 => Shown::Register(self.operand(values, value), node.width, node.per_lane),
                _ => Shown::Bits(self.term(value)),
            }
        };
        let args = event.args.iter().map(shown).collect();
        let number = self.log.number_event(event.signature.class.queue());
        if event.kind.announces() {
            self.announced = Some((number, event.kind.is_atomic()));
        }
        self.log.exits += u32::from(event.signature.class.may_end());
        let occurrence = Occurrence { event, number, lanes: self.term(event.lanes), args, site: self.site };
        self.log.effects.push(Effect::Event(occurrence));
        Outcome::Event(number)
    }

    /// The access, unless no lane makes it.
    fn access(
        &mut self,
        values: &mut Values,
        access: &program::Access,
        width: u8,
        data: Option<Term>,
    ) -> Option<Access> {
        if !values.terms.overlap(self.term(access.lanes), values.lanes.possible) {
            return None;
        }
        let bytes = Bytes {
            space: access.space.map(|base| self.term(base)),
            address: values.terms.regroup_address(self.term(access.address)),
            count: width / 8,
            policy: access.policy,
            event: self.announced.map(|(number, _)| number),
            is_store: data.is_some(),
        };
        let writes = data.is_some() || self.announced.is_some_and(|(_, is_atomic)| is_atomic);
        let (lanes, ordinal) = (self.term(access.lanes), self.log.number_access(bytes));
        Some(Access { bytes, ordinal, writes, lanes, data, site: self.site, position: access.position })
    }

    /// A load's value is named by its bytes, and by how many loads of them came before it since the node.
    fn load(&mut self, values: &mut Values, access: &program::Access, node: &Node) -> Term {
        let Some(access) = self.access(values, access, node.width, None) else {
            return values.terms.constant(node.width, 0);
        };
        let Bytes { space, address, policy, event, .. } = access.bytes;
        let mut args: SmallVec<[Term; 4]> = SmallVec::from_slice(&[address]);
        let number = match space.map(|base| args.push(base)) {
            Space::Global => 0,
            Space::Shared => 1,
            Space::Region => 2,
            Space::Private => 3,
            Space::Flat(()) => 4,
            Space::Image => 5,
        };
        let how = u64::from(policy) << 32 | event.map_or(0, |event| u64::from(event) + 1);
        args.push(values.terms.constant(64, how));
        let is_constant =
            !node.per_lane && event.is_none() && access.lanes == Term::TRUE && self.side.source.is_invariant(self.site);
        if is_constant {
            let value =
                values.terms.unknown(Unknown::fixed(Name::Numbered("constant", number), false), node.width, &args);
            let is_dereferenceable = self.side.access(self.site).is_dereferenceable;
            self.log.constants.push(Constant {
                value,
                bytes: access.described(),
                is_dereferenceable,
                exits: self.log.exits,
            });
            return value;
        }
        let name = Name::Numbered("loaded", u64::from(access.ordinal) << 8 | number);
        self.log.effects.push(Effect::Access(access));
        values.variable(name, node.width, node.per_lane, &args)
    }
}
