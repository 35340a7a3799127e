//! The symbolic interpreter: runs a [`Program`] once, for all inputs, exec masks and trip counts.
//!
//! **Branches.** Every block runs once, in topological order, under the condition that the wave reaches it. There is
//! one register file, whose writes carry their condition (see [`registers`]), so joins cost nothing.
//!
//! **Loops.** A loop's body runs once, for an arbitrary iteration. The [`Guide`] says what EXEC and the registers hold
//! at its header, and the run reports what they hold on entry and after the iteration (see [`carried`]). A run means
//! something only once its caller has checked that induction.
//!
//! **Effects.** Loads, stores and events are not interpreted. They go to a [`Trace`], and the guide names their
//! results, so that two runs can share them. The guide answers for those names.

mod carried;
mod exits;
mod loops;
mod masks;
mod order;
mod registers;
mod step;
#[cfg(test)]
mod tests;
mod trace;

use rustc_hash::FxHashMap;

pub use carried::{Carried, Form, Header, Place, Zone};
pub use loops::Exec;
pub use order::{Irreducible, Plan};
pub use registers::{Held, Identity};
pub use trace::{Argument, Claimed, Item, Location, LoopSummary, Occurrence, Piece, Promise, Ran, Trace};

use crate::float::Format;
use crate::program::{Origin, Program, Slot, Step};
use crate::term::{Name, Scope, Term, Terms, Unknown};
use order::Visit;

/// A read of a register that is undefined on some of the lanes that matter.
#[derive(Clone, Copy, Debug)]
pub struct OpenRead {
    /// What is known of the register.
    pub held: Held,
    /// Whose bits they are, if they are a register's.
    pub identity: Option<Identity>,
    /// The register that they come from.
    pub register: Option<Slot>,
    /// The other values that the instruction reads, hashed, to recognize it by.
    pub context: u64,
    /// Whether lanes may differ in the result.
    pub per_lane: bool,
    /// The loop that it is in.
    pub scope: Scope,
}

/// A floating-point result that may be rearranged.
#[derive(Clone, Copy, Debug)]
pub struct Relaxed {
    /// The result as it is written.
    pub value: Term,
    /// Its format.
    pub format: Format,
    /// The mode that it is computed in.
    pub mode: Term,
    /// Where it matters.
    pub care: Term,
}

/// Decides what a run leaves open.
pub trait Guide {
    /// Whether a read takes the choices in a register's value apart, and keeps only those that it can meet. That gives
    /// one form to values that were merged in different steps, but different ones to reads that have moved.
    fn narrows(&self) -> bool;

    /// A 32-bit value for the undefined part of a read.
    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, trace: &Trace) -> Term;

    /// Tells of a read that gave `value` by a choice between several writes, one of which wrote `part`.
    fn merged(&mut self, part: Term, value: Term, scope: Scope);

    /// `value`, perhaps with some of `bits` changed where `when` holds.
    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, trace: &Trace) -> Term;

    /// One of `forms`, whose value matters where `care` holds. Without a choice, it is some function of them all.
    fn either(&mut self, terms: &mut Terms, forms: &[Term], _care: Term, _trace: &Trace) -> Term {
        terms.unknown(Unknown::fixed(Name::Numbered("either", 0), false), terms[forms[0]].width, forms)
    }

    /// `result`, or a term that equals it in real numbers.
    fn relax(&mut self, _terms: &mut Terms, result: Relaxed, _trace: &Trace) -> Term {
        result.value
    }

    /// What a load gives. It is about to join `trace`.
    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term;

    /// A term that equals `result`, which an instruction has just computed, where `care` holds.
    fn settle(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Term;

    /// The same for the address of a load.
    fn settle_source(&mut self, terms: &mut Terms, address: Term, care: Term, trace: &Trace) -> Term {
        self.settle(terms, address, care, trace)
    }

    /// What the loop `scope` does to EXEC. `drops_lanes` says whether its text suggests that lanes leave it.
    fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec;

    /// Whether `place`, on lanes that never entered its loop, keeps what it held before.
    fn is_spared(&mut self, place: Place) -> bool;

    /// What a place holds in an arbitrary iteration, in the form that `header` names.
    fn at_header(&mut self, terms: &mut Terms, header: &Header, trace: &Trace) -> Held;
}

/// What a run found.
pub struct Run {
    /// Its effects, in order.
    pub trace: Trace,
    /// What its loops carry from one iteration to the next.
    pub carried: Vec<Carried>,
    /// The places that the guide called spared, though their loop may write them.
    pub overrun: Vec<Place>,
}

/// Runs `program`.
pub fn run(terms: &mut Terms, program: &Program, plan: &Plan, guide: &mut dyn Guide) -> Run {
    let mut machine = Machine {
        terms,
        program,
        plan,
        registers: registers::File::new(program.slots.len()),
        loops: Vec::new(),
        demanded: Vec::new(),
        spared: Vec::new(),
        at_headers: FxHashMap::default(),
        after_loops: FxHashMap::default(),
        masks: FxHashMap::default(),
        last_written: FxHashMap::default(),
        narrows: guide.narrows(),
        relaxes: program.blocks.iter().flatten().any(Step::is_relaxed),
        is_exact: false,
        reached: vec![Term::FALSE; program.blocks.len()],
        path: Term::TRUE,
        active: None,
        recent: None,
        trace: Trace::default(),
        guide,
    };
    machine.trace.steps.reserve(program.blocks.iter().map(Vec::len).sum());
    machine.set_inputs();
    machine.reached[program.entry.index()] = Term::TRUE;
    for &visit in plan.visits() {
        match visit {
            Visit::Enter(header) => machine.enter_loop(header),
            Visit::Block(block) => machine.run_block(block),
            Visit::Leave => machine.leave_loop(),
        }
    }
    let carried = machine.close_loops();
    Run { overrun: machine.overrun(), trace: machine.trace, carried }
}

struct Machine<'a> {
    terms: &'a mut Terms,
    program: &'a Program,
    plan: &'a Plan,
    guide: &'a mut dyn Guide,
    narrows: bool,
    /// Whether any step may be rearranged.
    relaxes: bool,
    /// Whether the results of this step must be noted as [exact](Trace::exact).
    is_exact: bool,
    registers: registers::File,
    /// The loops entered so far; scope `n` is at `n - 1`.
    loops: Vec<loops::Loop>,
    /// The places that something has read, with what the guide said of them.
    demanded: Vec<(Header, Held)>,
    spared: Vec<Place>,
    at_headers: FxHashMap<Place, Held>,
    after_loops: FxHashMap<Place, registers::Cases>,
    /// The lane masks that each unknown stands for at a header.
    masks: FxHashMap<Term, Vec<Place>>,
    /// The value last written to each register. Only a run that narrows keeps them, as they lead to further guesses.
    last_written: FxHashMap<Slot, Term>,
    /// For each block, when the wave gets there.
    reached: Vec<Term>,
    /// When the wave is at the current point.
    path: Term,
    /// The lane's bit of EXEC, while it is known.
    active: Option<Term>,
    /// The lanes last asked about on this path, with their care and their guard. Most steps ask about EXEC.
    recent: Option<[Term; 3]>,
    trace: Trace,
}

impl Machine<'_> {
    fn set_inputs(&mut self) {
        for (index, info) in self.program.slots.iter().enumerate().skip(Slot::EXEC.len()) {
            if let Origin::Physical(reg) = info.origin {
                let input = self.terms.unknown(Unknown::fixed(Name::Input(reg), info.per_lane), 32, &[]);
                self.write(Slot(index as u32), Term::TRUE, Held::known(input));
            }
        }
        let exec = self.terms.unknown(Unknown::fixed(Name::EntryExec, true), 1, &[]);
        self.write_exec(exec, true);
    }

    /// Sets EXEC to the lanes of `condition`. In wave32 its high half is no mask, and is only set if `whole`.
    fn write_exec(&mut self, condition: Term, whole: bool) {
        let halves = if whole { 2 } else { self.program.wave_size as usize / 32 };
        for (half, &slot) in Slot::EXEC[..halves].iter().enumerate() {
            let word = self.terms.ballot(condition, half == 1);
            self.write(slot, self.path, Held::known(word));
        }
    }

    fn run_block(&mut self, block: gcn_tv_mir::BlockId) {
        self.move_to(self.reached[block.index()]);
        let mut values = Vec::new();
        for (step, index) in self.program.blocks[block.index()].iter().zip(0..) {
            if self.path == Term::FALSE || self.terms.exhausted() {
                break;
            }
            self.trace.steps.push(Ran {
                at: (block, index),
                path: self.path,
                active: None,
                computed: None,
                traps: self.trace.traps.len() as u32,
                scope: self.trace.scope,
            });
            self.run_step(step, &mut values);
        }
    }

    fn move_to(&mut self, path: Term) {
        if path != self.path {
            self.path = path;
            (self.active, self.recent) = (None, None);
        }
    }
}
