//! The effects of a symbolic run, in the order that they happen on any one path.

use std::sync::Arc;

use gcn_tv_mir::BlockId;
use rustc_hash::FxHashSet;

use super::{Exec, Held};
use crate::program::{Assumption, EventKind, Field, Signature, Space};
use crate::term::{Scope, Term};

/// A piece of a load or a store.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The bytes that it touches.
    pub location: Location,
    /// The lanes that take part; none, unless the wave gets there.
    pub guard: Term,
    /// The instruction.
    pub source: (BlockId, u32),
    /// The loop that it is in.
    pub scope: Scope,
    /// Where it lies within the instruction's data, in bytes.
    pub position: u32,
}

/// Which bytes an access touches, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The memory.
    pub space: Space<Term>,
    /// The address of the first byte.
    pub address: Term,
    /// How many bytes.
    pub bytes: u8,
    /// The cache policy.
    pub policy: u32,
    /// The number of the event that makes it volatile.
    pub volatile: Option<u32>,
}

/// An operand of an event.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    /// Its value.
    pub held: Held,
    /// Where it is observed.
    pub guard: Term,
}

/// An event.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// What happens.
    pub signature: Arc<Signature>,
    /// How it relates to memory.
    pub kind: EventKind,
    /// When the wave gets there.
    pub path: Term,
    /// The lanes that take part.
    pub guard: Term,
    /// Its operands. An atomic or volatile access adds its addresses, an atomic one its data too.
    pub args: Vec<Argument>,
    /// The accesses that it announces.
    pub pieces: Vec<Piece>,
    /// The instruction.
    pub source: (BlockId, u32),
}

/// Something that a run does.
#[derive(Clone, Debug)]
pub enum Item {
    /// A load.
    Load(Piece),
    /// A store of a value.
    Store(Piece, Term),
    /// An event.
    Event(Occurrence),
    /// An iteration starts.
    Enter(Scope),
    /// The iteration ends.
    Leave(Scope),
}

/// How a loop is run. Two runs share a loop's unknowns rightly only if they agree on all of this.
#[derive(Clone, Copy, Debug)]
pub struct LoopSummary {
    /// The loop around it.
    pub parent: Scope,
    /// Its header.
    pub header: BlockId,
    /// What it is taken to do to EXEC.
    pub exec: Exec,
    /// Whether it has a store or an event.
    pub writes_memory: bool,
    /// When the wave enters it.
    pub reached: Term,
    /// When the wave is at its header: as above, and with a lane active if that is known.
    pub path: Term,
    /// The lanes that enter it.
    pub entering: Term,
    /// The lanes at its header.
    pub active: Term,
    /// When the wave goes round again, given `path`.
    pub repeats: Term,
    /// The lanes that then do.
    pub staying: Term,
}

/// Something that the function says holds.
#[derive(Clone, Copy, Debug)]
pub struct Promise {
    /// What holds.
    pub holds: Term,
    /// Where.
    pub guard: Term,
    /// Its kind.
    pub assumption: Assumption,
    /// The instruction.
    pub source: (BlockId, u32),
    /// The loop that it is in.
    pub scope: Scope,
    /// Its place in [`Trace::steps`].
    pub step: usize,
}

/// Something that the function says of a value, and that the model does not read.
#[derive(Clone, Debug)]
pub struct Claimed {
    /// What is said.
    pub claim: Field,
    /// The value.
    pub about: Term,
    /// Where.
    pub guard: Term,
    /// Its place in [`Trace::steps`].
    pub step: usize,
}

/// A step of the program, as it was run.
#[derive(Clone, Copy, Debug)]
pub struct Ran {
    /// Its block, and its position among the steps there.
    pub at: (BlockId, u32),
    /// When the wave gets there.
    pub path: Term,
    /// The lanes that are active then, if it asks for them.
    pub active: Option<Term>,
    /// The first value that it writes, and a hash of those that it reads. Copies of one instruction agree in both.
    pub computed: Option<(Term, u64)>,
    /// How many of [`Trace::traps`] come before it.
    pub traps: u32,
    /// The loop that it is in.
    pub scope: Scope,
}

/// The effects of a run so far.
#[derive(Debug, Default)]
pub struct Trace {
    /// Accesses, events and loop bounds.
    pub items: Vec<Item>,
    /// What the function promises.
    pub promises: Vec<Promise>,
    /// What else it claims.
    pub claims: Vec<Claimed>,
    /// The steps that some run reaches, in order.
    pub steps: Vec<Ran>,
    /// The loops entered; scope `n` is at `n - 1`.
    pub loops: Vec<LoopSummary>,
    /// When the wave gets to each trap.
    pub traps: Vec<Term>,
    /// The results that may not be rearranged, in a program that has [some that may](crate::program::Op::Relax).
    pub exact: FxHashSet<Term>,
    /// How many of the items are events.
    pub events: u32,
    /// The innermost loop that is open.
    pub scope: Scope,
}

impl Trace {
    /// The loop with this scope, which is not that of the function.
    pub fn summary(&self, scope: Scope) -> &LoopSummary {
        &self.loops[scope.index() - 1]
    }

    /// `scope` and the loops around it, innermost first.
    pub fn enclosing(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        let as_loop = |scope: Scope| (scope != Scope::default()).then_some(scope);
        std::iter::successors(as_loop(scope), move |&inner| as_loop(self.summary(inner).parent))
    }

    /// Whether a term of scope `term` that was formed in the loop `from` means the same in the loop `to`, in each of
    /// its iterations. It does not if it names an iteration of a loop around `to` that is not around `from`.
    pub fn keeps_meaning(&self, term: Scope, from: Scope, to: Scope) -> bool {
        let around_from = |scope| self.enclosing(from).any(|outer| outer == scope);
        self.enclosing(to).take_while(|&scope| !around_from(scope)).all(|scope| term < scope)
    }
}
