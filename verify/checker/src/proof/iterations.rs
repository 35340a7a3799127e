//! What holds in the first iteration of a loop.

use gcn_tv_semantics::symbolic::Trace;
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};

/// The lanes of `guard`, which stands in the loop `from`, in the first iteration of the loops that `to` is not in. No
/// lane has left by then. A loop in which `subject` or the rest of the guard changes is left as it is.
pub(super) fn in_first_iteration(
    terms: &mut Terms,
    trace: &Trace,
    [mut guard, subject]: [Term; 2],
    from: Scope,
    to: Scope,
) -> Term {
    for scope in trace.enclosing(from).take_while(|&scope| trace.enclosing(to).all(|outer| outer != scope)) {
        let looping = terms.unknown(Unknown::within(scope, Name::Looping, true), 1, &[]);
        let mut first = terms.cofactor(guard, looping, true);
        let summary = trace.summary(scope);
        if summary.path != summary.reached {
            let some_active = terms.any(summary.active);
            let mut atoms = terms.any_atoms(some_active);
            // The others only choose the lanes that enter.
            atoms.retain(|&atom| terms[atom].scope >= scope);
            for atom in atoms {
                first = terms.cofactor(first, atom, true);
            }
        }
        if terms[first].scope < scope && terms[subject].scope < scope {
            guard = first;
        }
    }
    guard
}
