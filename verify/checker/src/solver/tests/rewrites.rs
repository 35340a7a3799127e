//! Random terms are built by the code that the checker runs, and Z3 proves each rewrite that fires.

use std::collections::BTreeMap;

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};
use gcn_tv_semantics::operator::Operator::{self, *};
use gcn_tv_semantics::term::{Kind, Node, Rewrite, Scope, Term, Terms, rule_names};

use super::unroll::Unroller;
use super::{Answer, Dice, decide};

/// How many applications of each rule are proved, unless the environment asks for more.
fn applications() -> usize {
    if std::env::var_os("GCN_TV_THOROUGH").is_some() { 400 } else { 8 }
}

struct Builder {
    terms: Terms,
    dice: Dice,
    /// What has been built, to be used again: many rules need the same term twice.
    pool: Vec<Term>,
}

impl Builder {
    fn new(seed: u64) -> Self {
        let mut terms = Terms::new(if seed.is_multiple_of(2) { 64 } else { 32 }, None);
        terms.record_rewrites();
        Self { terms, dice: Dice(seed << 32), pool: Vec::new() }
    }

    fn term(&mut self, width: u8, depth: u32) -> Term {
        let alike: Vec<Term> = self.pool.iter().copied().filter(|&term| self.terms[term].width == width).collect();
        let term = match self.dice.below(if depth == 0 { 5 } else { 16 }) {
            0 | 1 if !alike.is_empty() => self.dice.pick(&alike),
            2 => self.terms.constant(width, self.dice.bits(width)),
            0..5 => self.terms.fresh(Scope::default(), width, self.dice.below(3) == 0 || width == 1),
            _ if width == 1 => self.condition(depth - 1),
            _ => self.word(width, depth - 1),
        };
        self.pool.push(term);
        term
    }

    fn apply(&mut self, operator: Operator, width: u8, widths: &[u8], depth: u32) -> Term {
        let args: Vec<Term> = widths.iter().map(|&width| self.term(width, depth)).collect();
        self.terms.apply(operator, width, &args)
    }

    fn condition(&mut self, depth: u32) -> Term {
        let width = self.dice.pick(&[1, 16, 32, 32, 64]);
        match self.dice.pick(&[Not, And, Or, Xor, Select, Equal, Equal, Equal, Less, LessSigned]) {
            Not => self.apply(Not, 1, &[1], depth),
            Select => self.apply(Select, 1, &[1; 3], depth),
            operator @ (And | Or | Xor) => self.apply(operator, 1, &[1; 2], depth),
            operator => self.apply(operator, 1, &[width; 2], depth),
        }
    }

    /// A Boolean formula over a few variables.
    fn formula(&mut self, depth: u32) -> Term {
        if depth == 0 {
            return self.term(1, 0);
        }
        let (operator, [a, b]) = (self.dice.pick(&[And, Or, Xor]), [(); 2].map(|()| self.formula(depth - 1)));
        self.terms.binary(operator, a, b)
    }

    fn word(&mut self, width: u8, depth: u32) -> Term {
        let part = if self.dice.below(2) == 0 { width / 2 } else { 1 + self.dice.below(usize::from(width) - 1) as u8 };
        match self.dice.below(12) {
            0 => self.apply(Not, width, &[width], depth),
            1 => self.apply(Select, width, &[1, width, width], depth),
            2 => self.apply(Concat, width, &[width - part, part], depth),
            3 => {
                let narrow = self.dice.pick(&[part, width]);
                self.apply(SignExtend, width, &[narrow], depth)
            }
            4 | 5 => {
                let whole = self.dice.pick(&[width, width.max(32), 64]);
                let low = self.dice.pick(&[0, whole - width, part.min(whole - width)]);
                self.apply(Extract(low), width, &[whole], depth)
            }
            6 if width == 32 || width == 64 => {
                let condition = self.term(1, depth);
                let [low, high] = [false, true].map(|high| self.terms.ballot(condition, high));
                if width == 64 { self.terms.concat(high, low) } else { self.dice.pick(&[low, high]) }
            }
            _ => {
                let operators =
                    [And, And, Or, Xor, Add, Add, Subtract, Multiply, ShiftLeft, ShiftRight, ShiftRightSigned];
                let operator = self.dice.pick(&operators);
                self.apply(operator, width, &[width; 2], depth)
            }
        }
    }

    /// Shapes that chance would seldom build.
    fn rare_shapes(&mut self) {
        let mode = self.terms.constant(mode::WIDTH, self.dice.roll() & 0x3c);
        let float = |function| Float(FloatOperator { function, format: Format::F16 });
        let [a, b] = [(); 2].map(|()| self.term(16, 0));
        let sum = self.terms.apply(float(FloatFunction::Add), 16, &[a, b, mode]);
        let source = self.dice.pick(&[a, sum]);
        let extreme = self.dice.pick(&[FloatFunction::Min, FloatFunction::Max]);
        let extreme = self.terms.apply(float(extreme), 16, &[source, source, mode]);
        let clamped = self.terms.apply(float(FloatFunction::Clamp), 16, &[extreme, mode]);
        self.terms.apply(float(FloatFunction::Clamp), 16, &[clamped, mode]);
        self.terms.apply(float(FloatFunction::Add), 16, &[a, a, mode]);
        let [sign, unsigned, infinity] =
            [0x8000, 0x7fff, self.dice.pick(&[0x7c00, 0xfc00])].map(|bits| self.terms.constant(16, bits));
        // Z3 gives up on a product of two variables.
        let (negated, factor) =
            (self.terms.binary(Xor, a, sign), self.terms.constant(16, self.dice.pick(&[0, 0x3800, 0xc000, 0x7c00])));
        let changed = [negated, self.terms.binary(And, a, unsigned)][self.dice.below(2)];
        self.terms.apply(float(FloatFunction::Multiply), 16, &[negated, factor, mode]);
        self.terms.apply(float(FloatFunction::Equal), 1, &[changed, changed, mode]);
        let [left, right] = self.dice.pick(&[[changed, infinity], [infinity, a], [a, infinity]]);
        self.terms.apply(float(self.dice.pick(&[FloatFunction::Less, FloatFunction::Equal])), 1, &[left, right, mode]);

        let [a, b, c, d] = [(); 4].map(|()| self.term(32, 0));
        let less = self.terms.apply(self.dice.pick(&[Less, LessSigned]), 1, &[a, b]);
        let [then, otherwise] = self.dice.pick(&[[a, b], [b, a]]);
        self.terms.select(less, then, otherwise);

        let (condition, high) = (self.formula(1), self.terms.wave_size() == 64 && self.dice.below(2) == 0);
        let (mask, lane) = (self.terms.ballot(condition, high), self.terms.constant(32, 1 << self.dice.below(32)));
        let (masked, none) = (self.terms.binary(And, mask, lane), self.terms.constant(32, 0));
        self.terms.equal(masked, self.dice.pick(&[lane, none]));

        let (operator, constants) = (self.dice.pick(&[And, Or, Xor]), [(); 2].map(|()| self.dice.roll()));
        constants.into_iter().fold(a, |term, bits| {
            let constant = self.terms.constant(32, bits);
            self.terms.binary(operator, term, constant)
        });
        self.terms.apply(SignExtend, 32, &[less]);

        let booleans = [(); 2].map(|()| self.term(1, 0)).map(|bit| self.terms.zero_extend(bit, 32));
        let boolean = self.terms.select(less, booleans[0], booleans[1]);
        self.terms.equal(boolean, self.dice.pick(&[lane, none]));

        let low = self.terms.binary(Add, c, d);
        let [c, d] = [c, d].map(|term| self.terms.zero_extend(term, 33));
        let wide = self.terms.binary(Add, c, d);
        let carry = self.terms.extract(wide, 32, 1);
        let (carry, high) = (self.terms.zero_extend(carry, 32), self.terms.binary(Add, a, b));
        let high = self.terms.binary(Add, high, carry);
        let address = self.terms.concat(high, low);
        self.terms.regroup_address(address);
    }

    /// Small cases keep the proofs quick, and a rule looks only a few operations deep. Products of two variables are
    /// beyond the solver, as is arithmetic in every lane of a wave.
    fn is_easy(&self, term: Term) -> bool {
        let cone = self.terms.cone(&[term], |_| true);
        let has = |test: &dyn Fn(&Node) -> bool| cone.iter().any(|&part| test(&self.terms[part]));
        let is_power_of_two = |term| self.terms.as_constant(term).is_some_and(|bits| bits.count_ones() <= 1);
        let multiplies =
            has(&|node| node.kind == Kind::Apply(Multiply) && !node.args.iter().copied().any(is_power_of_two));
        let crosses_lanes = has(&|node| matches!(node.kind, Kind::Ballot { .. } | Kind::Any));
        let lanes_compute = has(&|node| node.per_lane && node.width > 1);
        cone.len() <= 16 && !multiplies && !(crosses_lanes && lanes_compute)
    }

    /// Proves that `a` and `b` are equal on some lanes, where `care` holds. Two NaNs count as equal.
    fn assert_equal(&mut self, what: &str, care: Term, [a, b]: [Term; 2]) {
        let mut unroller = Unroller::default();
        for lane in [self.dice.below(32) as u32, self.terms.wave_size() - 1] {
            let [care, x, y] = [care, a, b].map(|term| unroller.at(&mut self.terms, term, lane));
            let mut premises = vec![care];
            if let Kind::Apply(Float(operator)) = self.terms[a].kind
                && self.terms[a].width > 1
            {
                let [magnitude, infinity] =
                    [operator.format.sign() - 1, operator.format.infinity()].map(|bits| self.terms.constant(16, bits));
                let [x, y] = [x, y].map(|bits| {
                    let bits = self.terms.verbatim(And, 16, &[bits, magnitude]);
                    self.terms.verbatim(Less, 1, &[infinity, bits])
                });
                let both = self.terms.verbatim(And, 1, &[x, y]);
                premises.push(self.terms.verbatim(Not, 1, &[both]));
            }
            assert_eq!(decide(&self.terms, &premises, [x, y]), Answer::Holds, "{what}: {:?}", self.terms[a]);
        }
        assert!(self.terms[a].per_lane || !self.terms[b].per_lane, "{what} makes lanes differ");
    }
}

#[test]
fn every_rule_is_an_identity() {
    let mut proved: BTreeMap<&str, usize> = rule_names().into_iter().map(|name| (name, 0)).collect();
    for seed in 0..applications() as u64 * 5000 {
        if proved.values().all(|&count| count == applications()) {
            break;
        }
        let mut builder = Builder::new(seed);
        let width = builder.dice.pick(&[1, 1, 16, 32, 64]);
        builder.term(width, 3);
        builder.rare_shapes();
        for Rewrite { rule, from, to } in builder.terms.record_rewrites() {
            let count = proved.get_mut(rule).expect("every rule is listed");
            if *count < applications() && builder.is_easy(from) && builder.dice.below(4) == 0 {
                *count += 1;
                builder.assert_equal(rule, Term::TRUE, [from, to]);
            }
        }
    }
    proved.retain(|_, count| *count < applications() / 4);
    assert!(proved.is_empty(), "these rules seldom fired: {proved:?}");
}

#[test]
fn no_term_has_more_than_its_possible_bits() {
    let mut proved = 0;
    for seed in 0..applications() as u64 * 12 {
        let mut builder = Builder::new(seed);
        let [a, b] = [(); 2].map(|()| {
            let (value, mask) = (builder.term(16, 0), builder.dice.bits(16) << builder.dice.below(4));
            let mask = builder.terms.constant(16, mask);
            builder.terms.verbatim(And, 16, &[value, mask])
        });
        let choice = builder.term(1, 0);
        let binary = [And, Or, Xor, Add, Subtract, Multiply, ShiftLeft, ShiftRight];
        let unary = [CountOnes, LeadingZeros, TrailingZeros, Reverse];
        let term = match seed as usize % 16 {
            index @ 0..8 => builder.terms.verbatim(binary[index], 16, &[a, b]),
            index @ 8..12 => builder.terms.verbatim(unary[index - 8], 16, &[a]),
            12 => builder.terms.verbatim(Select, 16, &[choice, a, b]),
            13 => builder.terms.verbatim(Extract(3), 9, &[a]),
            14 => builder.terms.verbatim(Concat, 32, &[a, b]),
            _ => builder.terms.verbatim(SignExtend, 32, &[a]),
        };
        let Node { width, possible, .. } = builder.terms[term];
        proved += usize::from(possible.count_ones() < width.into());
        let possible = builder.terms.constant(width, possible);
        let masked = builder.terms.verbatim(And, width, &[term, possible]);
        assert_eq!(decide(&builder.terms, &[], [term, masked]), Answer::Holds, "{:?}", builder.terms[term]);
    }
    assert!(proved > applications() * 6, "only {proved} terms had a known bit");
}

#[test]
fn conditions_simplify_to_what_they_were() {
    for seed in 0..applications() as u64 * 4 {
        let mut builder = Builder::new(seed);
        let [mask, other, care] = [(); 3].map(|()| builder.formula(2));
        let any = builder.terms.any(mask);
        let inside = builder.terms.and(mask, care);
        let changed = builder.terms.xor(other, builder.dice.pick(&[inside, care]));
        let condition = builder.terms.select(any, changed, other);

        let absorbed = builder.terms.absorb(condition);
        builder.assert_equal("absorb", Term::TRUE, [condition, absorbed]);
        let (within, constrained) = (builder.terms.within(condition, care), builder.terms.constrain(condition, care));
        for simplified in [within, constrained] {
            let [condition, simplified] =
                [condition, simplified].map(|term| builder.terms.verbatim(And, 1, &[term, care]));
            builder.assert_equal("within or constrain", Term::TRUE, [condition, simplified]);
        }
        assert!(builder.terms.entails(inside, any));
        if builder.terms.entails(condition, other) {
            builder.assert_equal("entails", condition, [other, Term::TRUE]);
        }
    }
}

#[test]
fn a_test_of_any_lane_gives_up_only_what_all_lanes_share() {
    let mut factored = 0;
    for seed in 0..applications() as u64 * 2 {
        let mut builder = Builder::new(seed);
        let [of_wave, of_lane] = [(false, 3 + seed % 4), (true, 2)].map(|(per_lane, atoms)| {
            (0..atoms).fold(Term::TRUE, |formula, index| {
                let atom = builder.terms.fresh(Scope::default(), 1, per_lane);
                builder.terms.binary(if index == 0 { And } else { builder.dice.pick(&[And, Or, Xor]) }, formula, atom)
            })
        });
        let terms = &mut builder.terms;
        let condition = terms.binary(if seed % 3 == 0 { Xor } else { And }, of_wave, of_lane);
        let any = terms.any(condition);
        factored += usize::from(seed % 4 >= 2 && terms[any].kind == Kind::Branch);
        let halves = [false, true].map(|high| terms.ballot(condition, high));
        let (zero, mask) = (terms.constant(32, 0), terms.verbatim(Or, 32, &halves));
        let expected = terms.verbatim(Less, 1, &[zero, mask]);
        builder.assert_equal("any", Term::TRUE, [expected, any]);
    }
    assert!(factored > 0);
}
