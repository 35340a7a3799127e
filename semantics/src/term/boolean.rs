//! One-bit terms, as reduced ordered decision diagrams. The newest atom is at the top, so narrowing a mask by one more
//! condition costs one node.

use super::{Kind, Memo, Term, Terms};

impl Terms {
    /// `!a`, for one bit.
    pub fn not(&mut self, a: Term) -> Term {
        self.choose(a, Term::FALSE, Term::TRUE)
    }

    /// `a && b`, for one bit.
    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.choose(a.max(b), a.min(b), Term::FALSE)
    }

    /// `a || b`, for one bit.
    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.choose(a.max(b), Term::TRUE, a.min(b))
    }

    /// `a && !b`, for one bit.
    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        self.choose(b, Term::FALSE, a)
    }

    /// `a != b`, for one bit.
    pub fn xor(&mut self, a: Term, b: Term) -> Term {
        let not_b = self.not(b);
        self.choose(a, not_b, b)
    }

    /// `if condition { then } else { otherwise }`, for one bit.
    pub(super) fn choose(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let then = if then == condition { Term::TRUE } else { then };
        let otherwise = if otherwise == condition { Term::FALSE } else { otherwise };
        match (condition, then, otherwise) {
            (Term::TRUE, ..) => return then,
            (Term::FALSE, ..) => return otherwise,
            (_, Term::TRUE, Term::FALSE) => return condition,
            _ if then == otherwise => return then,
            _ => {}
        }
        self.remembered(Memo::Choose(condition, then, otherwise), condition, |terms| {
            let atom = terms.top_atom(condition).max(terms.top_atom(then)).max(terms.top_atom(otherwise));
            let [c, t, o] = [condition, then, otherwise].map(|term| terms.split(term, atom));
            let set = terms.choose(c.0, t.0, o.0);
            let clear = terms.choose(c.1, t.1, o.1);
            terms.branch(atom, set, clear)
        })
    }

    /// Whether `a` implies `b`, whatever their atoms are.
    pub fn implies(&mut self, a: Term, b: Term) -> bool {
        if a == b || a == Term::FALSE || b == Term::TRUE {
            return true;
        }
        a != Term::TRUE
            && b != Term::FALSE
            && Term::TRUE
                == self.remembered(Memo::Implies(a, b), Term::FALSE, |terms| {
                    let atom = terms.top_atom(a).max(terms.top_atom(b));
                    let (a, b) = (terms.split(a, atom), terms.split(b, atom));
                    if terms.implies(a.0, b.0) && terms.implies(a.1, b.1) { Term::TRUE } else { Term::FALSE }
                })
    }

    /// Whether some values of their atoms make both `a` and `b` hold.
    pub fn overlap(&mut self, a: Term, b: Term) -> bool {
        let (a, b) = (a.min(b), a.max(b));
        if a == Term::FALSE || a == Term::TRUE || a == b {
            return a != Term::FALSE;
        }
        Term::TRUE
            == self.remembered(Memo::Overlap(a, b), Term::TRUE, |terms| {
                let atom = terms.top_atom(a).max(terms.top_atom(b));
                let (a, b) = (terms.split(a, atom), terms.split(b, atom));
                if terms.overlap(a.0, b.0) || terms.overlap(a.1, b.1) { Term::TRUE } else { Term::FALSE }
            })
    }

    /// `term` with `atom` fixed at `value`.
    pub fn cofactor(&mut self, term: Term, atom: Term, value: bool) -> Term {
        let top = self.top_atom(term);
        let (set, clear) = self.split(term, top);
        if top <= atom {
            return match (top == atom, value) {
                (false, _) => term,
                (true, true) => set,
                (true, false) => clear,
            };
        }
        self.remembered(Memo::Cofactor(term, atom, value), term, |terms| {
            let (set, clear) = (terms.cofactor(set, atom, value), terms.cofactor(clear, atom, value));
            terms.branch(top, set, clear)
        })
    }

    /// Whether `term` holds for some values of its atoms that differ by lane, or else of those that do not.
    pub(super) fn forget(&mut self, term: Term, per_lane: bool) -> Term {
        if term <= Term::TRUE || per_lane && !self[term].per_lane {
            return term;
        }
        self.remembered(Memo::Forget(term, per_lane), term, |terms| {
            let atom = terms.top_atom(term);
            let (set, clear) = terms.split(term, atom);
            let (set, clear) = (terms.forget(set, per_lane), terms.forget(clear, per_lane));
            if terms[atom].per_lane == per_lane { terms.or(set, clear) } else { terms.branch(atom, set, clear) }
        })
    }

    /// A simple term that equals `term` where `care` holds. Terms that agree there give the same result.
    pub fn within(&mut self, term: Term, care: Term) -> Term {
        if care == Term::TRUE || term <= Term::TRUE && care != Term::FALSE {
            return term;
        }
        let (on, off) = (self.and(care, term), self.and_not(care, term));
        self.separate(on, off)
    }

    /// A term that holds on `on` and not on `off`, which are disjoint. It drops each atom that it can do without.
    pub fn separate(&mut self, on: Term, off: Term) -> Term {
        if on == Term::FALSE {
            return Term::FALSE;
        }
        if off == Term::FALSE {
            return Term::TRUE;
        }
        self.remembered(Memo::Separate(on, off), on, |terms| {
            let atom = terms.top_atom(on).max(terms.top_atom(off));
            let (on, off) = (terms.split(on, atom), terms.split(off, atom));
            if terms.overlap(on.0, off.1) || terms.overlap(on.1, off.0) {
                let (set, clear) = (terms.separate(on.0, off.0), terms.separate(on.1, off.1));
                return terms.branch(atom, set, clear);
            }
            let (on, off) = (terms.or(on.0, on.1), terms.or(off.0, off.1));
            terms.separate(on, off)
        })
    }

    /// A term that equals `term` where `fact` holds, and elsewhere takes the value of the nearest such place. Whatever
    /// terms imply of each other given `fact`, their results imply outright, so the fact itself can be forgotten.
    pub fn constrain(&mut self, term: Term, fact: Term) -> Term {
        if fact <= Term::TRUE || term <= Term::TRUE {
            return term;
        }
        self.remembered(Memo::Constrain(term, fact), term, |terms| {
            let atom = terms.top_atom(term).max(terms.top_atom(fact));
            match (terms.split(term, atom), terms.split(fact, atom)) {
                ((set, _), (fact, Term::FALSE)) => terms.constrain(set, fact),
                ((_, clear), (Term::FALSE, fact)) => terms.constrain(clear, fact),
                (term, fact) => {
                    let (set, clear) = (terms.constrain(term.0, fact.0), terms.constrain(term.1, fact.1));
                    terms.branch(atom, set, clear)
                }
            }
        })
    }

    /// The atoms that `term` tests, oldest first, among those that `enter` lets the search reach.
    pub fn atoms(&self, term: Term, mut enter: impl FnMut(Term) -> bool) -> Vec<Term> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut atoms = Vec::new();
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            if term > Term::TRUE && enter(term) && seen.insert(term) {
                match self[term].kind {
                    Kind::Branch => pending.extend(&self[term].args),
                    _ => atoms.push(term),
                }
            }
        }
        atoms.sort_unstable();
        atoms
    }

    /// Whether `term` holds when all of its atoms are clear. Of a term and its negation, exactly one does.
    pub(super) fn holds_by_default(&self, mut term: Term) -> bool {
        while self[term].kind == Kind::Branch {
            term = self[term].args[2];
        }
        term == Term::TRUE
    }

    /// The newest atom that `term` tests; for a constant, something older than any atom.
    fn top_atom(&self, term: Term) -> Term {
        match self[term].kind {
            Kind::Branch => self[term].args[0],
            Kind::Constant(_) => Term::FALSE,
            _ => term,
        }
    }

    /// `term` with `atom` set, and with it clear. It tests no newer atom.
    fn split(&self, term: Term, atom: Term) -> (Term, Term) {
        let node = &self[term];
        match node.kind {
            Kind::Branch if node.args[0] == atom => (node.args[1], node.args[2]),
            Kind::Branch | Kind::Constant(_) => (term, term),
            _ if term == atom => (Term::TRUE, Term::FALSE),
            _ => (term, term),
        }
    }

    fn branch(&mut self, atom: Term, set: Term, clear: Term) -> Term {
        match (set, clear) {
            _ if set == clear => set,
            (Term::TRUE, Term::FALSE) => atom,
            _ => self.intern(Kind::Branch, 1, &[atom, set, clear]),
        }
    }
}
