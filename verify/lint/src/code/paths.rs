//! The paths that remain when branches on the same condition go the same way.
//!
//! A run gets a copy for each set of *facts* with which it can be entered. A fact is the outcome of a test, or the
//! constant that a register brought to a place where paths meet. It ends where one of its symbols gets a new value.
//! Only edges that contradict a fact are left out, and facts may be forgotten at will, so every path that can run stays.

use std::collections::BTreeMap;

use gcn_tv_mir::{PhysReg, Role, Traits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::origin::Origin;
use super::relation::Relation;
use super::value::{Numbers, Symbol, Value};
use super::values::dword;
use super::{At, Code, Kind, Values};

/// A run with more copies than this is entered without facts.
const MOST_COPIES: usize = 12;
/// The most symbols whose constants are followed.
const MOST_SYMBOLS: usize = 64;

/// The copies of the runs, in layout order. After them comes one more node for each run, with the successors of all its
/// copies. A search from within a run starts there.
pub(super) struct Paths {
    pub nodes: Vec<Node>,
}

pub(super) struct Node {
    pub run: usize,
    pub successors: SmallVec<[usize; 2]>,
}

/// A symbol plus a number.
type Term = (Option<Symbol>, u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Test {
    kind: TestKind,
    terms: [Term; 4],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TestKind {
    /// Of the first two terms.
    Relation(Relation),
    /// Whether all terms are 0.
    Zero,
    /// Whether the result of this operation on two pairs of terms is 0.
    Operation(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    /// The outcome of the test that this run was the first to end with.
    Outcome(usize, bool),
    Constant(Symbol, u32),
}

/// A run that ends with a test.
struct Branch {
    test: Test,
    jumps_if: bool,
    /// The first and the last run with the same test.
    first: usize,
    last: usize,
}

fn term(value: Value) -> Option<Term> {
    if let Numbers::Same(number) = value.numbers { Some((value.symbol, number)) } else { None }
}

impl Test {
    /// The test of a conditional branch, and the outcome on which it jumps.
    fn of(values: Values, at: At) -> Option<(Self, bool)> {
        let (code, zero) = (values.code, (None, 0));
        let of_dword = |at, reg| values.before(at, reg).and_then(term).unwrap_or((Some(values.symbol(at, reg)), 0));
        let of_mask = |reg: PhysReg| {
            let terms =
                [0, 1, 2, 3].map(|half| if half < reg.halves / 2 { of_dword(at, dword(reg, half)) } else { zero });
            Self::of_writer(values, at, reg).unwrap_or(Self { kind: TestKind::Zero, terms })
        };
        let compared = || {
            let Origin::Op(compare) = values.symbol(at, PhysReg::SCC).origin else { return None };
            let (op, relation) = (&code[compare], Relation::of(&code[compare])?);
            let [a, b] = [Role::Src0, Role::Src1].map(|role| match op.reg(role) {
                Some(reg) => values.before(compare, reg).map(|_| of_dword(compare, reg)),
                None => term(values.operand(compare, op.row.position(role)?)?),
            });
            // Of a relation and its negation, the one that holds for equal terms is kept, with the terms in order.
            let (terms, flips) = ([a?.min(b?), a?.max(b?), zero, zero], !relation.equal);
            let (less, greater) =
                if a > b { (relation.greater, relation.less) } else { (relation.less, relation.greater) };
            let relation = Relation { less: less != flips, equal: true, greater: greater != flips, ..relation };
            Some((Self { kind: TestKind::Relation(relation), terms }, !flips))
        };
        let scc = || compared().unwrap_or_else(|| (of_mask(PhysReg::SCC), false));
        Some(match code[at].row.name.strip_prefix("S_CBRANCH_")? {
            "SCC1" => scc(),
            "SCC0" => (scc().0, !scc().1),
            name @ ("VCCZ" | "VCCNZ") => (of_mask(code.chip.target.vcc()), name == "VCCZ"),
            name @ ("EXECZ" | "EXECNZ") => (of_mask(code.chip.target.exec()), name == "EXECZ"),
            _ => return None,
        })
    }

    /// Whether a register is 0, as a test of the sources of the scalar instruction that wrote it.
    fn of_writer(values: Values, at: At, reg: PhysReg) -> Option<Self> {
        let origins = [0, reg.halves / 2 - 1].map(|half| values.symbol(at, dword(reg, half)).origin);
        let [Origin::Op(writer), Origin::Op(other)] = origins else { return None };
        let op = &values.code[writer];
        let is_pure = matches!(op.row.facts.stem, "AND" | "ANDN2" | "OR" | "XOR" | "BITCMP0" | "BITCMP1")
            || op.row.is(Traits::COMPARES);
        let is_whole = reg == PhysReg::SCC || op.reg(Role::Dst) == Some(reg);
        let has_state = op.reads().any(|it| it.is_implicit) || op.row.facts.types.iter().any(|ty| !ty.is_integer());
        if writer != other || !op.is(Kind::SALU) || !is_pure || !is_whole || has_state || op.row.is(Traits::SAVES_EXEC)
        {
            return None;
        }
        let sources = [0, 1].map(|index| op.row.results + index);
        let of_part = |position: usize, part: u16| match op.inst.operands.get(position)?.as_reg() {
            _ if part > 0 && op.row.operands.get(position)?.bits <= 32 => Some((None, 0)),
            Some(operand) => {
                let own = || Some((Some(values.symbol(writer, dword(operand.reg.as_physical()?, part))), 0));
                term(values.operand_part(writer, position, part)?).or_else(own)
            }
            None => term(values.operand_part(writer, position, part)?),
        };
        let terms =
            [of_part(sources[0], 0)?, of_part(sources[0], 1)?, of_part(sources[1], 0)?, of_part(sources[1], 1)?];
        Some(Self { kind: TestKind::Operation(op.row.operation), terms })
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms.iter().filter_map(|term| term.0)
    }

    fn outcome(&self, facts: &[Fact]) -> Option<bool> {
        let [a, b, c, d] = self.terms.map(|term| constant(term, facts));
        // One source of an AND can make its result 0, whatever the other is.
        let is_cleared = |flag: [Option<u32>; 2], by: [u32; 2]| (flag == by.map(Some)).then_some(true);
        match self.kind {
            TestKind::Relation(relation) => Some(relation.holds(a?, b?)),
            TestKind::Zero => Some(a? | b? == 0),
            TestKind::Operation("S_AND_B32" | "S_AND_B64") => is_cleared([a, b], [0; 2]).or(is_cleared([c, d], [0; 2])),
            TestKind::Operation("S_ANDN2_B32") => is_cleared([c, d], [u32::MAX, 0]),
            TestKind::Operation("S_ANDN2_B64") => is_cleared([c, d], [u32::MAX; 2]),
            TestKind::Operation(_) => None,
        }
    }
}

fn constant((symbol, number): Term, facts: &[Fact]) -> Option<u32> {
    let Some(symbol) = symbol else { return Some(number) };
    facts.iter().find_map(|fact| match *fact {
        Fact::Constant(own, value) if own == symbol => Some(value.wrapping_add(number)),
        _ => None,
    })
}

struct Builder<'c> {
    values: Values<'c>,
    branches: FxHashMap<usize, Branch>,
    /// The symbols whose constants matter, each with the last run that asks for it.
    followed: BTreeMap<Symbol, usize>,
}

impl<'c> Builder<'c> {
    fn new(code: &'c Code<'c>) -> Self {
        let values = code.values();
        let forks = code.runs.iter().enumerate().filter(|(_, run)| run.is_reachable && run.successors.len() == 2);
        let tests: Vec<_> =
            forks.filter_map(|(index, run)| Some((index, Test::of(values, run.ops.end - 1)?))).collect();
        let (mut uses, mut followed) = (FxHashMap::default(), BTreeMap::new());
        let mut work: Vec<_> = tests.iter().flat_map(|(run, (test, _))| test.symbols().map(|it| (it, *run))).collect();
        while let Some((symbol, run)) = work.pop() {
            let Origin::Merge(merge) = symbol.origin else { continue };
            if let Some(last) = followed.get_mut(&symbol) {
                *last = run.max(*last);
            } else if followed.len() < MOST_SYMBOLS {
                followed.insert(symbol, run);
                let before = code.runs.iter().enumerate().filter(|(_, run)| run.successors.contains(&merge));
                work.extend(before.filter_map(|(it, _)| Some((values.after_run(it, symbol.dword).symbol?, merge))));
            }
        }
        for &(run, (test, _)) in &tests {
            uses.entry(test).or_insert((run, run)).1 = run;
        }
        let branch =
            |(run, (test, jumps_if))| (run, Branch { test, jumps_if, first: uses[&test].0, last: uses[&test].1 });
        Self { values, branches: tests.into_iter().map(branch).collect(), followed }
    }

    /// The facts on entry to `to`, unless those of `from` rule the edge out. `jumps` says which edge of a fork it is.
    fn cross(&self, from: usize, facts: &[Fact], to: usize, jumps: bool) -> Option<Vec<Fact>> {
        let (code, mut next) = (self.values.code, facts.to_vec());
        if let Some(branch) = self.branches.get(&from) {
            let outcome = jumps == branch.jumps_if;
            if facts.contains(&Fact::Outcome(branch.first, !outcome)) || branch.test.outcome(facts) == Some(!outcome) {
                return None;
            }
            next.extend((branch.first != branch.last).then_some(Fact::Outcome(branch.first, outcome)));
        }
        let is_renewed = |symbol: Symbol| match symbol.origin {
            Origin::Entry => false,
            Origin::Op(at) => code.run_index(at) == to,
            Origin::Merge(run) => run == to,
        };
        let is_needed = |last: usize| to <= self.values.loop_end(last).unwrap_or(last);
        next.retain(|fact| match *fact {
            Fact::Outcome(run, _) => {
                is_needed(self.branches[&run].last) && !self.branches[&run].test.symbols().any(is_renewed)
            }
            Fact::Constant(symbol, _) => is_needed(self.followed[&symbol]) && !is_renewed(symbol),
        });
        for &symbol in self.followed.keys().filter(|symbol| symbol.origin == Origin::Merge(to)) {
            // A counter is not followed beyond its first value.
            let brought = term(self.values.after_run(from, symbol.dword)).filter(|it| it.0.is_none() || it.1 == 0);
            let value = brought.and_then(|it| constant(it, facts));
            next.extend(value.map(|value| Fact::Constant(symbol, value)));
        }
        next.sort_unstable();
        next.dedup();
        Some(next)
    }
}

impl Paths {
    /// `None` if no edge can be ruled out.
    pub fn new(code: &Code) -> Option<Self> {
        let (builder, mut is_pruned) = (Builder::new(code), false);
        let (mut edges, mut copies) = (BTreeMap::new(), vec![Vec::new(); code.runs.len()]);
        let mut work = vec![(0, Vec::new())];
        copies.first_mut()?.push(Vec::new());
        while let Some((run, facts)) = work.pop() {
            let mut successors = Vec::new();
            for (edge, &to) in code.runs[run].successors.iter().enumerate() {
                let Some(mut next) = builder.cross(run, &facts, to, edge == 1) else {
                    is_pruned = true;
                    continue;
                };
                if copies[to].len() >= MOST_COPIES && !copies[to].contains(&next) {
                    next.clear();
                }
                if !copies[to].contains(&next) {
                    copies[to].push(next.clone());
                    work.push((to, next.clone()));
                }
                successors.push((to, next));
            }
            edges.insert((run, facts), successors);
        }
        let numbers: BTreeMap<_, _> = edges.keys().zip(0..).collect();
        let node = |(&(run, _), to): (&(usize, _), &Vec<_>)| Node {
            run,
            successors: to.iter().map(|it| numbers[it]).collect(),
        };
        let mut nodes: Vec<_> = edges.iter().map(node).collect();
        let mut unions: Vec<_> = (0..code.runs.len()).map(|run| Node { run, successors: SmallVec::new() }).collect();
        nodes.iter().for_each(|node| unions[node.run].successors.extend_from_slice(&node.successors));
        nodes.extend(unions);
        is_pruned.then_some(Self { nodes })
    }
}
