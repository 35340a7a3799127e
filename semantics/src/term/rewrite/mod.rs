//! The rewrites that run whenever an operator is applied.
//!
//! Each rule is an identity, tried in the order listed. Together they give the usual spellings of a value one form:
//! constants last, shifts and masks by constants as extracts and concatenations, mask arithmetic inside the ballot.
//! [`Terms::record_rewrites`] lets a test hand each application to a solver.

mod address;
mod arithmetic;
mod bitwise;
mod float;
mod masks;
mod select;
mod slices;

use super::{Kind, Term, Terms};
use crate::operator::Operator;

/// An operator about to be applied. Missing arguments are [`Term::FALSE`].
#[derive(Clone, Copy)]
struct Application {
    operator: Operator,
    width: u8,
    args: [Term; 4],
}

/// A rule's name and its code.
type Rule = (&'static str, fn(&mut Terms, Application) -> Option<Term>);

/// Lists functions as rules that carry their names.
macro_rules! rules {
    ($($module:ident :: $name:ident),* $(,)?) => { &[$((stringify!($name), $module::$name)),*] };
}

fn rules_for(operator: Operator) -> &'static [Rule] {
    use Operator::*;
    match operator {
        Not => rules![masks::bitwise_inside_ballot, bitwise::double_complement, bitwise::by_dwords],
        And | Or | Xor => rules![
            bitwise::neutral_or_absorbing,
            bitwise::same_twice,
            masks::bitwise_inside_ballot,
            bitwise::by_dwords,
            bitwise::merge_constants,
            bitwise::low_mask_is_slice,
            bitwise::by_fields,
        ],
        Add => rules![arithmetic::add_zero, arithmetic::constants_outward],
        Subtract => rules![arithmetic::subtract_self, arithmetic::subtract_constant],
        Multiply => rules![arithmetic::multiply_by_power_of_two],
        ShiftLeft | ShiftRight | ShiftRightSigned => rules![slices::shift_by_constant],
        Equal => rules![
            arithmetic::compare_self,
            masks::equal_in_one_lane,
            masks::equal_masks,
            select::equal_to_choice,
            slices::equal_by_fields,
            arithmetic::equal_by_known_bits
        ],
        Less | LessSigned => rules![arithmetic::compare_self, arithmetic::bound_last],
        Select => rules![
            select::known_choice,
            masks::select_inside_ballot,
            select::positive_condition,
            select::nested,
            select::extreme
        ],
        Extract(_) => rules![
            slices::of_slice,
            slices::of_concat,
            slices::of_extension,
            slices::of_masked,
            select::slice_of_choice,
            arithmetic::low_bits,
            arithmetic::high_dword
        ],
        Concat => rules![slices::adjacent, slices::lean_right],
        SignExtend => rules![slices::extend_nothing, slices::extend_bit],
        Float(_) => rules![
            float::extreme_of_itself,
            float::sum_of_itself,
            float::clamp_twice,
            float::clamp_of_extreme,
            float::negated_factors,
            float::is_number,
            float::against_infinity
        ],
        CountOnes | LeadingZeros | TrailingZeros | Reverse => &[],
    }
}

/// The name of every rule.
pub fn rule_names() -> Vec<&'static str> {
    use Operator::*;
    let float = Float(crate::float::FloatOperator {
        function: crate::float::FloatFunction::Max,
        format: crate::float::Format::F32,
    });
    let groups = [Not, And, Add, Subtract, Multiply, ShiftLeft, Equal, Less, Select, Extract(0), Concat, SignExtend];
    let mut names: Vec<_> = groups.into_iter().chain([float]).flat_map(rules_for).map(|rule| rule.0).collect();
    names.extend([FOLD, BOOLEAN, COMMUTE, address::CARRY_CHAIN]);
    names.sort_unstable();
    names.dedup();
    names
}

const FOLD: &str = "fold_constants";
const BOOLEAN: &str = "decision_diagram";
const COMMUTE: &str = "commute";

/// One application of a rule.
#[derive(Clone, Copy, Debug)]
pub struct Rewrite {
    /// The rule's name.
    pub rule: &'static str,
    /// The operator on its arguments, as asked for.
    pub from: Term,
    /// What the rule made of it.
    pub to: Term,
}

impl Terms {
    /// `operator` applied to `args`, with a result of `width` bits.
    pub fn apply(&mut self, operator: Operator, width: u8, args: &[Term]) -> Term {
        let mut application = Application { operator, width, args: [Term::FALSE; 4] };
        application.args[..args.len()].copy_from_slice(args);
        let Some((rule, to)) = self.rewrite(application, args.len()) else {
            return self.verbatim(operator, width, args);
        };
        if self.rewrites.is_some() {
            let from = self.verbatim(operator, width, args);
            self.rewrites.get_or_insert_default().push(Rewrite { rule, from, to });
        }
        to
    }

    /// `operator` applied to `args` without any rewrite, to hold rewrites against.
    pub fn verbatim(&mut self, operator: Operator, width: u8, args: &[Term]) -> Term {
        self.intern(Kind::Apply(operator), width, args)
    }

    /// Starts to record rewrites, and returns those since the last call.
    pub fn record_rewrites(&mut self) -> Vec<Rewrite> {
        self.rewrites.replace(Vec::new()).unwrap_or_default()
    }

    fn rewrite(&mut self, application: Application, arity: usize) -> Option<(&'static str, Term)> {
        let Application { operator, width, mut args } = application;
        if let Some(term) = self.fold_constants(application) {
            return Some((FOLD, term));
        }
        if let Some(term) = self.as_decision_diagram(application) {
            return Some((BOOLEAN, term));
        }
        let rank = |term: Term| (self.as_constant(term).is_some(), term);
        if operator.commutes() && rank(args[0]) > rank(args[1]) {
            args.swap(0, 1);
            return Some((COMMUTE, self.apply(operator, width, &args[..arity])));
        }
        rules_for(operator).iter().find_map(|&(name, rule)| Some((name, rule(self, application)?)))
    }

    fn fold_constants(&mut self, Application { operator, width, args }: Application) -> Option<Term> {
        let mut values = [0; 4];
        for (value, arg) in values.iter_mut().zip(args) {
            *value = self.as_constant(arg)?;
        }
        let result = operator.evaluate(width, self[args[0]].width, values);
        // Which NaN comes out is not known.
        if let Operator::Float(float) = operator
            && float.result_format().is_some_and(|format| format.is_nan(result))
        {
            return None;
        }
        Some(self.constant(width, result))
    }

    fn as_decision_diagram(
        &mut self,
        Application { operator, width, args: [a, b, c, _] }: Application,
    ) -> Option<Term> {
        if width != 1 || self[a].width != 1 {
            return None;
        }
        Some(match operator {
            Operator::Not => self.not(a),
            Operator::And | Operator::Multiply => self.and(a, b),
            Operator::Or => self.or(a, b),
            Operator::Xor | Operator::Add | Operator::Subtract => self.xor(a, b),
            Operator::Equal => {
                let differ = self.xor(a, b);
                self.not(differ)
            }
            Operator::Select => self.choose(a, b, c),
            _ => return None,
        })
    }
}
