//! Questions about terms alone, for callers that prove something other than a pair of functions.

use std::io;
use std::time::Instant;

use gcn_tv_semantics::term::{Term, Terms};

use crate::Options;
use crate::solver::{Answer, Effort, Precision, Query, Solver};

/// Whether a claim follows from its premise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Implication {
    /// It does, for all values of the unknowns.
    Holds,
    /// It does not, for these values of the unknowns.
    Fails(Vec<(Term, u64)>),
    /// The solver gave up.
    Unknown,
}

/// Decides whether the one-bit term `premise` implies `claim`.
///
/// # Errors
/// If the query cannot be written to [`Options::query_folder`].
pub fn implies(terms: &Terms, premise: Term, claim: Term, options: &Options) -> io::Result<Implication> {
    let solver = Solver { deadline: Instant::now() + options.time_limit, folder: options.query_folder.as_deref() };
    let query = Query::new(terms, &[premise], [claim, Term::TRUE], Precision::Exact, |_| true);
    Ok(match solver.decide(&query, Effort::FULL)? {
        Answer::Holds => Implication::Holds,
        Answer::Fails => solver.counter_model(&query, Effort::FULL).map_or(Implication::Unknown, Implication::Fails),
        Answer::Unknown => Implication::Unknown,
    })
}
