//! Shows that two terms are equal by giving each of their bits a decision diagram.
//!
//! Logic, choices, sums and comparisons have small diagrams if the bits of all variables are interleaved. Of any other
//! lane-wise operation, only this is known: equal arguments give equal results. The work is bounded, so that this costs
//! far less than a start of the solver.

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::diagram::{Bit, FALSE, TRUE, Table};

/// The most set bits of a constant factor that is multiplied out.
const MAX_ADDENDS: u32 = 3;

/// A value's bits, the lowest first.
type Word = Vec<Bit>;

/// Whether the `sides` are equal where the `premises` hold, by the definitions of the terms that are `open`. It is `None` if
/// that takes more than so many `steps`, which are counted down.
pub(super) fn proves(
    terms: &Terms,
    premises: &[Term],
    sides: [Term; 2],
    open: &FxHashSet<Term>,
    steps: &mut usize,
) -> Option<bool> {
    let mut diagrams = Diagrams::new(*steps);
    let are_equal = diagrams.compare(terms, premises, sides, open);
    *steps = diagrams.table.steps;
    are_equal
}

fn constant(bits: u64, width: usize) -> Word {
    (0..width).map(|at| (bits >> at & 1) as Bit).collect()
}

struct Diagrams {
    table: Table,
    words: FxHashMap<Term, Word>,
    /// The results of other operations, by their arguments under the guard.
    results: FxHashMap<(Kind, u8, Vec<Word>), Word>,
    variables: u32,
    /// Where the premises so far hold.
    guard: Bit,
}

impl Diagrams {
    fn new(steps: usize) -> Self {
        let (words, results) = Default::default();
        Self { table: Table::new(steps), words, results, variables: 0, guard: TRUE }
    }

    fn compare(&mut self, terms: &Terms, premises: &[Term], sides: [Term; 2], open: &FxHashSet<Term>) -> Option<bool> {
        for &premise in premises {
            let holds = self.translate(terms, premise, open)?[0];
            self.guard = self.choose(holds, self.guard, FALSE)?;
        }
        let [a, b] = sides.map(|side| self.translate(terms, side, open));
        Some(self.guarded(&a?)? == self.guarded(&b?)?)
    }

    fn translate(&mut self, terms: &Terms, root: Term, open: &FxHashSet<Term>) -> Option<Word> {
        for term in terms.cone(&[root], |term| open.contains(&term) && !self.words.contains_key(&term)) {
            let args: Vec<Word> = terms[term].args.iter().map(|&arg| self.word(terms, arg)).collect();
            if !args.is_empty() && terms.is_lane_wise(term) {
                let word = self.definition(terms, term, args)?;
                self.words.insert(term, word);
            }
        }
        Some(self.word(terms, root))
    }

    fn word(&mut self, terms: &Terms, term: Term) -> Word {
        let node = &terms[term];
        if let Some(bits) = terms.as_constant(term) {
            return constant(bits, node.width.into());
        }
        if !self.words.contains_key(&term) {
            let word = self.variable(node.width, node.possible);
            self.words.insert(term, word);
        }
        self.words[&term].clone()
    }

    /// A condition comes above all words, and their bits in the order of their weights.
    fn variable(&mut self, width: u8, possible: u64) -> Word {
        self.variables += 1;
        let level = |at: u8| if width == 1 { 65 } else { u32::from(at) + 1 } << 16;
        (0..width)
            .map(
                |at| {
                    if possible >> at & 1 == 0 {
                        FALSE
                    } else {
                        self.table.node(level(at) | self.variables, TRUE, FALSE)
                    }
                },
            )
            .collect()
    }

    fn definition(&mut self, terms: &Terms, term: Term, mut args: Vec<Word>) -> Option<Word> {
        let (node, width) = (&terms[term], usize::from(terms[term].width));
        let operator = match node.kind {
            Kind::Apply(operator) => operator,
            Kind::Branch => Operator::Select,
            kind => return self.applied(kind, node.width, &args),
        };
        let (a, b) = (&args[0], args.get(1).unwrap_or(&args[0]));
        let factor = terms.as_constant(*node.args.last()?).filter(|it| it.count_ones() <= MAX_ADDENDS);
        Some(match (operator, factor) {
            (Operator::Not, _) => self.complement(a)?,
            (Operator::And, _) => a.iter().zip(b).map(|(&a, &b)| self.choose(a, b, FALSE)).collect::<Option<_>>()?,
            (Operator::Or, _) => a.iter().zip(b).map(|(&a, &b)| self.choose(a, TRUE, b)).collect::<Option<_>>()?,
            (Operator::Xor, _) => a.iter().zip(b).map(|(&a, &b)| self.differ(a, b)).collect::<Option<_>>()?,
            (Operator::Select, _) => {
                b.iter().zip(&args[2]).map(|(&then, &other)| self.choose(a[0], then, other)).collect::<Option<_>>()?
            }
            (Operator::Add, _) => self.sum(a, b, FALSE)?,
            (Operator::Subtract, _) => {
                let complement = self.complement(b)?;
                self.sum(a, &complement, TRUE)?
            }
            (Operator::Multiply, Some(factor)) => {
                (0..width).filter(|at| factor >> at & 1 == 1).try_fold(vec![FALSE; width], |sum, at| {
                    self.sum(&sum, &[&vec![FALSE; at], &a[..width - at]].concat(), FALSE)
                })?
            }
            (Operator::Equal, _) => vec![self.equal(a, b)?],
            (Operator::Less | Operator::LessSigned, _) => vec![self.less(a, b, operator == Operator::LessSigned)?],
            (Operator::TrailingZeros, _) => self.zeros(a)?,
            (Operator::LeadingZeros, _) => self.zeros(&a.iter().rev().copied().collect())?,
            (
                Operator::Float(FloatOperator {
                    function: function @ (FloatFunction::Equal | FloatFunction::Less),
                    format,
                }),
                _,
            ) if terms.as_constant(node.args[2]).is_some() => {
                let keeps_denormals = terms.as_constant(node.args[2])? & mode::INPUT_DENORMALS != 0;
                let [a, b] = [a, b].map(|it| self.rank(it, format, keeps_denormals));
                let ((a, a_is_number), (b, b_is_number)) = (a?, b?);
                let holds =
                    if function == FloatFunction::Equal { self.equal(&a, &b) } else { self.less(&a, &b, true) }?;
                let are_numbers = self.choose(a_is_number, b_is_number, FALSE)?;
                vec![self.choose(are_numbers, holds, FALSE)?]
            }
            (Operator::Extract(low), _) => a[low.into()..][..width].to_vec(),
            (Operator::Concat, _) => [&b[..], a].concat(),
            (Operator::SignExtend, _) => (0..width).map(|at| a[at.min(a.len() - 1)]).collect(),
            (Operator::Reverse, _) => a.iter().rev().copied().collect(),
            (
                Operator::Multiply
                | Operator::ShiftLeft
                | Operator::ShiftRight
                | Operator::ShiftRightSigned
                | Operator::CountOnes
                | Operator::Float(_),
                _,
            ) => {
                args = args.iter().map(|arg| self.guarded(arg)).collect::<Option<_>>()?;
                if let Operator::Float(FloatOperator { function: FloatFunction::Exponent, .. }) = operator {
                    *args[0].last_mut()? = FALSE;
                }
                if operator.commutes() {
                    args[..2].sort();
                }
                let result = self.applied(node.kind, node.width, &args)?;
                (0..width).map(|at| if node.possible >> at & 1 == 0 { FALSE } else { result[at] }).collect()
            }
        })
    }

    fn applied(&mut self, kind: Kind, width: u8, args: &[Word]) -> Option<Word> {
        let key = (kind, width, args.iter().map(|arg| self.guarded(arg)).collect::<Option<_>>()?);
        if !self.results.contains_key(&key) {
            let word = self.variable(width, u64::MAX);
            self.results.insert(key.clone(), word);
        }
        Some(self.results[&key].clone())
    }

    fn guarded(&mut self, word: &Word) -> Option<Word> {
        word.iter().map(|&bit| self.choose(self.guard, bit, FALSE)).collect()
    }

    fn complement(&mut self, word: &Word) -> Option<Word> {
        word.iter().map(|&bit| self.choose(bit, FALSE, TRUE)).collect()
    }

    fn differ(&mut self, a: Bit, b: Bit) -> Option<Bit> {
        let not_b = self.choose(b, FALSE, TRUE)?;
        self.choose(a, not_b, b)
    }

    fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Option<Bit> {
        a.iter().zip(b).try_fold(TRUE, |lower, (&a, &b)| {
            let differ = self.differ(a, b)?;
            self.choose(differ, FALSE, lower)
        })
    }

    fn less(&mut self, a: &[Bit], b: &[Bit], signed: bool) -> Option<Bit> {
        (0..a.len()).try_fold(FALSE, |lower, at| {
            let differ = self.differ(a[at], b[at])?;
            self.choose(differ, if signed && at + 1 == a.len() { a[at] } else { b[at] }, lower)
        })
    }

    /// The number of clear bits before the first set one.
    fn zeros(&mut self, word: &Word) -> Option<Word> {
        (0..word.len()).rev().try_fold(constant(word.len() as u64, word.len()), |later, at| {
            constant(at as u64, word.len())
                .into_iter()
                .zip(later)
                .map(|(here, later)| self.choose(word[at], here, later))
                .collect()
        })
    }

    /// A floating-point number as a signed integer of the same order, and whether it is a number at all.
    fn rank(&mut self, word: &Word, format: Format, keeps_denormals: bool) -> Option<(Word, Bit)> {
        let (&sign, magnitude) = word.split_last()?;
        let is_number = self.less(magnitude, &constant(format.infinity() + 1, magnitude.len()), false)?;
        let least = constant(if keeps_denormals { 1 } else { 1 << format.fraction_width() }, magnitude.len());
        let is_zero = self.less(magnitude, &least, false)?;
        let flipped =
            magnitude.iter().map(|&bit| self.differ(sign, bit)).chain([Some(sign)]).collect::<Option<Word>>()?;
        Some((flipped.into_iter().map(|bit| self.choose(is_zero, FALSE, bit)).collect::<Option<_>>()?, is_number))
    }

    fn sum(&mut self, a: &Word, b: &Word, mut carry: Bit) -> Option<Word> {
        let add = |(&a, &b)| {
            let differ = self.differ(a, b)?;
            let bit = self.differ(differ, carry);
            carry = self.choose(differ, carry, a)?;
            bit
        };
        a.iter().zip(b).map(add).collect()
    }

    fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Option<Bit> {
        self.table.choose(condition, then, otherwise)
    }
}

#[cfg(test)]
mod tests {
    use gcn_tv_semantics::operator::Operator::*;
    use gcn_tv_semantics::term::{Sampler, Scope};

    use super::*;
    use crate::proof::random_terms::Builder;

    /// The operations that have no diagram, and so are only known by their arguments.
    fn is_opaque(terms: &Terms, term: Term) -> bool {
        matches!(terms[term].kind, Kind::Apply(Multiply | ShiftRight))
    }

    /// Each variable of the diagrams is a bit of a closed term, so the samples of those give the value of any bit.
    fn assert_has_its_samples(terms: &Terms, root: Term) {
        let all = terms.cone(&[root], |_| true);
        let is_scaling = |term: Term| {
            terms
                .as_applied(term, Multiply)
                .and_then(|[_, by]| terms.as_constant(by))
                .is_some_and(|it| it.count_ones() <= MAX_ADDENDS)
        };
        let open: FxHashSet<Term> = all.iter().copied().filter(|&it| !is_opaque(terms, it) || is_scaling(it)).collect();
        let (mut diagrams, mut sampler) = (Diagrams::new(1 << 20), Sampler::default());
        let word = diagrams.translate(terms, root, &open).expect("it is small");
        let closed = diagrams.words.iter().filter(|(term, _)| terms[**term].args.is_empty() || !open.contains(term));
        let mut variables = FxHashMap::default();
        for (&term, word) in closed {
            variables.extend(word.iter().zip(0..).map(|(&bit, at)| (diagrams.table.top(bit)[0], (term, at))));
        }
        for (point, expected) in sampler.sample(terms, root).into_iter().enumerate() {
            let mut value = |mut bit: Bit| {
                while bit > TRUE {
                    let [variable, set, clear] = diagrams.table.top(bit);
                    let (term, at) = variables[&variable];
                    bit = if sampler.sample(terms, term)[point] >> at & 1 == 1 { set } else { clear };
                }
                u64::from(bit)
            };
            let actual = word.iter().rev().fold(0, |higher, &bit| higher << 1 | value(bit));
            assert_eq!(actual, expected, "{:?}", terms[root]);
        }
    }

    #[test]
    fn the_diagrams_of_random_terms_have_their_values() {
        for seed in 0..1500 {
            let mut builder = Builder::new(seed, 4);
            let width = builder.width();
            let mut root = builder.term(width, 3);
            if let Some(operator) = [LeadingZeros, TrailingZeros, Reverse].get(seed as usize % 6) {
                root = builder.terms.verbatim(*operator, width, &[root]);
            }
            assert_has_its_samples(&builder.terms, root);
        }
    }

    #[test]
    fn floats_compare_as_they_do_in_a_run() {
        let format = Format::F16;
        let magnitudes = [0, 1, 0x3ff, 0x400, 0x401, format.one(), 0x7bff, format.infinity(), 0x7c01, 0x7e00];
        let corners = || magnitudes.into_iter().flat_map(|it| [it, it | format.sign()]);
        let mut terms = Terms::new(64, None);
        for (a, b) in corners().flat_map(|a| corners().map(move |b| (a, b))) {
            for (function, mode) in
                [FloatFunction::Less, FloatFunction::Equal].into_iter().flat_map(|it| [(it, 0), (it, mode::DENORMALS)])
            {
                let operator = FloatOperator { function, format };
                let args = [(16, a), (16, b), (mode::WIDTH, mode)].map(|(width, bits)| terms.constant(width, bits));
                let sides =
                    [terms.verbatim(Float(operator), 1, &args), terms.constant(1, operator.evaluate([a, b, mode, 0]))];
                assert_eq!(
                    proves(&terms, &[], sides, &sides.into_iter().collect(), &mut 1000),
                    Some(true),
                    "{function:?} {a:x} {b:x} {mode}"
                );
            }
        }
    }

    #[test]
    fn an_unknown_operation_is_equal_only_where_its_arguments_are() {
        let mut terms = Terms::new(64, None);
        let [x, y, z] = [(); 3].map(|()| terms.fresh(Scope::default(), 32, true));
        let (sides, premise) = ([y, z].map(|it| terms.binary(Multiply, x, it)), terms.equal(y, z));
        let open = sides.into_iter().chain([premise]).collect();
        assert_eq!(proves(&terms, &[], sides, &open, &mut 100_000), Some(false));
        assert_eq!(proves(&terms, &[premise], sides, &open, &mut 100_000), Some(true));
        assert_eq!(proves(&terms, &[premise], sides, &open, &mut 10), None);
    }
}
