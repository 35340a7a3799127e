//! Terms as SMT-LIB text.
//!
//! A query describes one lane. Every term that it does not open becomes a free variable, and so does every term that
//! looks at other lanes. That only adds behaviours, so a claim that holds in the query holds of the terms.

use std::fmt::Write;

use gcn_tv_semantics::operator::{Operator, ones};
use gcn_tv_semantics::term::{Kind, Node, Term, Terms};
use rustc_hash::FxHashMap;

use super::float;

/// How many floating-point operators of a query are defined. Z3 heeds no limit while it turns them into circuits.
const MAX_EXACT_FLOATS: usize = 8;

/// What a query knows of the operators whose circuits are large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Of floating point and of products, only that equal sources give equal results.
    Opaque,
    /// IEEE 754, while products stay opaque.
    Floats,
    /// IEEE 754 and products.
    Exact,
}

/// A term that a query leaves free.
pub(super) struct Variable {
    pub term: Term,
    pub name: String,
    pub width: u8,
}

/// A question: can the premises hold while the two sides differ?
pub(crate) struct Query {
    pub(super) text: String,
    pub(super) variables: Vec<Variable>,
    /// How many floating-point operators it has.
    pub float_count: usize,
    /// How many products it has that are more than a few sums.
    pub product_count: usize,
}

impl Query {
    /// Asks whether `premises` imply that the `sides` are equal, knowing the definitions of the terms that are `open`.
    pub fn new(
        terms: &Terms,
        premises: &[Term],
        sides: [Term; 2],
        precision: Precision,
        open: impl Fn(Term) -> bool,
    ) -> Self {
        let query = Self { text: String::new(), variables: Vec::new(), float_count: 0, product_count: 0 };
        let (bindings, conditions, names, functions) = Default::default();
        let mut encoder = Encoder { terms, precision, query, bindings, conditions, names, functions };
        let is_open = |term| terms.is_lane_wise(term) && open(term);
        for &term in sides.iter().chain(premises) {
            encoder.define_all(term, is_open);
        }
        for premise in premises {
            encoder.assert(&format!("(= {} #b1)", encoder.names[premise]));
        }
        encoder.assert(&format!("(distinct {} {})", encoder.names[&sides[0]], encoder.names[&sides[1]]));
        // With `define-fun` in place of `let`, Z3 4.8 takes minutes to read a few hundred chained definitions.
        let Encoder { mut query, bindings, conditions, .. } = encoder;
        let close = ")".repeat(bindings.len());
        _ = writeln!(query.text, "(assert\n{}(and true{conditions}){close})", bindings.concat());
        query
    }
}

/// The constant `bits` of `width` bits.
pub(super) fn literal(bits: u64, width: u8) -> String {
    format!("(_ bv{bits} {width})")
}

/// A Boolean as one bit.
pub(super) fn bit(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

/// Some bits of a vector.
pub(super) fn slice(vector: &str, low: u8, width: u8) -> String {
    format!("((_ extract {} {low}) {vector})", low + width - 1)
}

struct Encoder<'a> {
    terms: &'a Terms,
    precision: Precision,
    query: Query,
    bindings: Vec<String>,
    conditions: String,
    names: FxHashMap<Term, String>,
    functions: FxHashMap<(Kind, u8, Vec<u8>), String>,
}

impl Encoder<'_> {
    /// Names terms in the order of a walk from the root, so that the text depends on shape alone.
    fn define_all(&mut self, root: Term, is_open: impl Fn(Term) -> bool) {
        let mut pending = vec![(root, false)];
        while let Some((term, args_done)) = pending.pop() {
            let node = &self.terms[term];
            if self.names.contains_key(&term) {
                continue;
            }
            if let Kind::Constant(bits) = node.kind {
                self.names.insert(term, literal(bits, node.width));
            } else if node.args.is_empty() || !is_open(term) {
                self.declare(term);
            } else if args_done {
                self.define(term);
            } else {
                pending.push((term, true));
                pending.extend(node.args.iter().rev().map(|&arg| (arg, false)));
                pending.extend((node.kind == Kind::MaskBit).then_some((Term::LANE, false)));
            }
        }
    }

    fn assert(&mut self, condition: &str) {
        _ = write!(self.conditions, "\n {condition}");
    }

    fn assert_known_bits(&mut self, term: Term, value: &str) {
        let Node { width, possible, .. } = self.terms[term];
        if possible != ones(width) {
            self.assert(&format!("(= {value} (bvand {value} {}))", literal(possible, width)));
        }
    }

    fn assert_commutes(&mut self, term: Term, call: &str, args: &mut [String]) {
        args.swap(0, 1);
        let swapped = self.call(term, args);
        self.assert(&format!("(= {call} {swapped})"));
    }

    /// Whether a factor of `product` has hardly any bits.
    fn is_few_sums(&self, product: Term) -> bool {
        self.terms[product].args.iter().any(|&factor| self.terms[factor].possible.count_ones() <= 4)
    }

    fn declare(&mut self, term: Term) {
        let (name, width) = (format!("v{}", self.names.len()), self.terms[term].width);
        _ = writeln!(self.query.text, "(declare-const {name} (_ BitVec {width}))");
        self.assert_known_bits(term, &name);
        self.names.insert(term, name.clone());
        self.query.variables.push(Variable { term, name, width });
    }

    fn define(&mut self, term: Term) {
        let node = &self.terms[term];
        let mut args: Vec<String> = node.args.iter().map(|arg| self.names[arg].clone()).collect();
        let body = match node.kind {
            Kind::Branch => apply(Operator::Select, 1, 1, &args),
            Kind::MaskBit => {
                slice(&format!("(bvlshr {} (bvand {} (_ bv31 32)))", args[0], self.names[&Term::LANE]), 0, 1)
            }
            Kind::Apply(Operator::Float(operator)) => {
                self.query.float_count += 1;
                let call = self.call(term, &args);
                let mode = self.terms.as_constant(node.args[operator.source_count()]);
                let exact =
                    mode.filter(|_| self.precision != Precision::Opaque && self.query.float_count <= MAX_EXACT_FLOATS);
                let exact = exact.and_then(|mode| float::define(operator, mode, &args, &call));
                if operator.commutes() {
                    self.assert_commutes(term, &call, &mut args);
                }
                if let Some(condition) = exact {
                    self.assert(&condition);
                }
                call
            }
            Kind::Apply(Operator::Multiply) if self.precision != Precision::Exact && !self.is_few_sums(term) => {
                self.query.product_count += 1;
                let call = self.call(term, &args);
                self.assert_commutes(term, &call, &mut args);
                self.assert_known_bits(term, &call);
                call
            }
            Kind::Apply(operator) => apply(operator, node.width, self.terms[node.args[0]].width, &args),
            _ => self.call(term, &args),
        };
        let name = format!("t{}", self.names.len());
        self.bindings.push(format!("(let (({name} {body}))\n"));
        self.names.insert(term, name);
    }

    /// `term`'s operation on `args`, as a function that nothing is known of.
    fn call(&mut self, term: Term, args: &[String]) -> String {
        let node = &self.terms[term];
        let widths: Vec<u8> = node.args.iter().map(|&arg| self.terms[arg].width).collect();
        let count = self.functions.len();
        let name = self.functions.entry((node.kind, node.width, widths)).or_insert_with_key(|(_, width, widths)| {
            let sorts: Vec<String> = widths.iter().map(|width| format!("(_ BitVec {width})")).collect();
            _ = writeln!(self.query.text, "(declare-fun f{count} ({}) (_ BitVec {width}))", sorts.join(" "));
            format!("f{count}")
        });
        format!("({name} {})", args.join(" "))
    }
}

/// An integer operator, whose first argument has `source_width` bits.
fn apply(operator: Operator, width: u8, source_width: u8, args: &[String]) -> String {
    let call = |function: &str| format!("({function} {})", args.join(" "));
    let bits = (0..source_width).map(|index| slice(&args[0], index, 1));
    // The position of the first set bit of those given.
    let first_set = |bits: Vec<String>| {
        let numbered = bits.into_iter().enumerate().rev();
        numbered.fold(literal(width.into(), width), |rest, (count, bit)| {
            format!("(ite (= {bit} #b1) {} {rest})", literal(count as u64, width))
        })
    };
    match operator {
        Operator::Not => call("bvnot"),
        Operator::And => call("bvand"),
        Operator::Or => call("bvor"),
        Operator::Xor => call("bvxor"),
        Operator::Add => call("bvadd"),
        Operator::Subtract => call("bvsub"),
        Operator::Multiply => call("bvmul"),
        Operator::ShiftLeft => call("bvshl"),
        Operator::ShiftRight => call("bvlshr"),
        Operator::ShiftRightSigned => call("bvashr"),
        Operator::Equal => bit(&call("=")),
        Operator::Less => bit(&call("bvult")),
        Operator::LessSigned => bit(&call("bvslt")),
        Operator::Select => format!("(ite (= {} #b1) {} {})", args[0], args[1], args[2]),
        Operator::Extract(low) => slice(&args[0], low, width),
        Operator::Concat => call("concat"),
        Operator::SignExtend => call(&format!("(_ sign_extend {})", width - source_width)),
        Operator::CountOnes => {
            bits.fold(literal(0, width), |sum, bit| format!("(bvadd {sum} ((_ zero_extend {}) {bit}))", width - 1))
        }
        Operator::LeadingZeros => first_set(bits.rev().collect()),
        Operator::TrailingZeros => first_set(bits.collect()),
        Operator::Reverse => bits.reduce(|high, bit| format!("(concat {high} {bit})")).unwrap_or_default(),
        Operator::Float(_) => unreachable!("floating-point operators are encoded as calls"),
    }
}
