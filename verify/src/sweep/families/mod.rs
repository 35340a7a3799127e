//! The finite families of functions that a sweep runs a pass on.

mod accumulators;
mod code;
mod dpp;
mod flow;
mod memory;
mod operands;
mod registers;
mod shapes;
mod simplify;

use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};

pub(super) use self::code::PROCESSORS;
use super::choices::Choices;

/// A set of small functions.
pub(super) struct Family {
    pub pass: &'static str,
    /// Unique within the pass.
    pub name: &'static str,
    /// What the members are, for the report.
    pub members: &'static str,
    /// `None` where the choices make no sense together. What is built but not legal is no member either.
    pub build: fn(&mut Choices) -> Option<Member>,
}

/// One function, as MIR.
pub(super) struct Member {
    pub target: Target,
    pub text: String,
}

impl Member {
    /// The function, if it is legal. An error is a bug in its family.
    pub fn read(&self, dialect: Dialect) -> anyhow::Result<Option<Function>> {
        let options = ReadOptions::for_target(self.target, dialect);
        let function =
            Function::parse(&self.text, &options).map_err(|error| anyhow::anyhow!("{error}\n{}", self.text))?;
        Ok(gcn_tv_checker::legality::faults(&function).is_empty().then_some(function))
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static Family> {
    let groups = [
        operands::FAMILIES,
        simplify::FAMILIES,
        accumulators::FAMILIES,
        memory::FAMILIES,
        dpp::FAMILIES,
        registers::FAMILIES,
        flow::FAMILIES,
    ];
    groups.into_iter().flatten()
}

/// What the families of a pass leave out.
pub(super) fn not_covered(pass: &str) -> &'static str {
    match pass {
        "si-fold-operands" => {
            "several folds into one instruction, chains of more than two copies, symbols, and constants other than the \
             listed ones where no rule proof applies"
        }
        "si-load-store-opt" => "more than four accesses, alias facts from embedded IR, and accesses in loops",
        "gcn-dpp-combine" => "moves with more than two users, and moves in loops",
        "twoaddressinstruction" => "several ties on one instruction, ties of memory instructions and of inline asm",
        _ => "more than two control-flow constructs, irreducible cycles, calls and bundles",
    }
}
