//! Which registers may be read later, in the sense of LLVM's `killed` and `dead`.
//!
//! A virtual register counts as a whole, a physical one by its 16-bit halves, and a reserved one is always live. As in
//! LLVM, a write ends a value's life whatever exec is. Each variable is traced back from its reads, so the time is
//! the size of the answer. The function need not be in SSA form.

use gcn_tv_mir::{BlockId, Cfg, InstFlags, PhysReg, Reg, RegFlags, RegOperand, VReg};

use super::effects::{is_annotation, physical_reads, physical_writes};
use super::exec::phi_predecessor;
use super::variables::{ByVariable, Variable, halves};
use crate::editor::{Editor, InstId};

/// Whether the operand needs the value that its register holds. A write of one part keeps the others.
pub(crate) fn needs_value(reg: &RegOperand) -> bool {
    !reg.flags.intersects(RegFlags::UNDEF | RegFlags::INTERNAL | RegFlags::DEBUG)
        && (!reg.is_def() || reg.sub.is_some())
}

/// Which registers are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    All,
    Physical,
}

/// Visits what the instructions, other than `PHI`s, read.
fn reads(editor: &Editor, bundle: &[InstId], scope: Scope, mut visit: impl FnMut(Variable)) {
    for &id in bundle.iter().filter(|&&id| scope == Scope::All || editor.is_physical(id)) {
        let inst = &editor[id];
        if inst.is_phi() || is_annotation(inst) {
            continue;
        }
        if scope == Scope::All {
            let virtuals = inst.regs().filter(|reg| needs_value(reg)).filter_map(|reg| reg.reg.as_virtual());
            virtuals.map(Variable::Virtual).for_each(&mut visit);
        }
        if editor.is_physical(id) {
            let tracked = physical_reads(inst, editor.target()).filter(|&reg| !editor.function.is_reserved(reg));
            tracked.flat_map(halves).for_each(&mut visit);
        }
    }
}

fn writes(editor: &Editor, bundle: &[InstId], scope: Scope, mut visit: impl FnMut(Variable)) {
    for &id in bundle {
        if scope == Scope::All {
            let virtuals = editor[id].regs().filter(|reg| reg.is_def()).filter_map(|reg| reg.reg.as_virtual());
            virtuals.map(Variable::Virtual).for_each(&mut visit);
        }
        if editor.is_physical(id) {
            physical_writes(&editor[id], editor.target()).flat_map(halves).for_each(&mut visit);
        }
    }
}

/// Splits a block's instructions into bundles and single instructions.
pub(crate) fn bundles<'a>(editor: &'a Editor, ids: &'a [InstId]) -> impl DoubleEndedIterator<Item = &'a [InstId]> {
    ids.chunk_by(|_, &next| editor[next].flags.contains(InstFlags::IN_BUNDLE))
}

/// Where the search for a variable's live range starts or stops. The order matters: stops come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Written,
    NeededAtStart,
    NeededAtEnd,
}

/// The variables that are live at the ends of each block, sorted.
pub(crate) struct Liveness {
    scope: Scope,
    live_in: Vec<Vec<Variable>>,
    live_out: Vec<Vec<Variable>>,
}

impl Liveness {
    pub fn new(editor: &Editor, cfg: &Cfg) -> Self {
        Self::of(editor, cfg, Scope::All)
    }

    /// Follows physical registers alone, which is much less work. No virtual register counts as live.
    pub fn physical(editor: &Editor, cfg: &Cfg) -> Self {
        Self::of(editor, cfg, Scope::Physical)
    }

    fn of(editor: &Editor, cfg: &Cfg, scope: Scope) -> Self {
        let count = editor.function.blocks.len();
        let mut liveness = Self { scope, live_in: vec![Vec::new(); count], live_out: vec![Vec::new(); count] };
        let mut written = vec![None; count];
        let mut pending = Vec::new();
        for (variable, event, block) in events(editor, scope) {
            pending.push((event, block));
            while let Some((event, block)) = pending.pop() {
                let add =
                    |list: &mut Vec<Variable>| (list.last() != Some(&variable)).then(|| list.push(variable)).is_some();
                match event {
                    Event::Written => written[block.index()] = Some(variable),
                    Event::NeededAtStart => {
                        if add(&mut liveness.live_in[block.index()]) {
                            pending.extend(cfg.predecessors(block).iter().map(|&from| (Event::NeededAtEnd, from)));
                        }
                    }
                    Event::NeededAtEnd => {
                        if add(&mut liveness.live_out[block.index()]) && written[block.index()] != Some(variable) {
                            pending.push((Event::NeededAtStart, block));
                        }
                    }
                }
            }
        }
        liveness
    }

    /// The virtual registers that are live into the block. Its own `PHI`s' sources and results don't count.
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = VReg> + '_ {
        self.live_in[block.index()].iter().map_while(|variable| match variable {
            Variable::Virtual(vreg) => Some(*vreg),
            Variable::Half(..) => None,
        })
    }

    /// The halves of physical registers that are live into the block.
    pub fn physical_live_in(&self, block: BlockId) -> impl Iterator<Item = PhysReg> + '_ {
        self.live_in[block.index()].iter().filter_map(|&variable| match variable {
            Variable::Virtual(_) => None,
            Variable::Half(file, first) => Some(PhysReg { file, first, halves: 1 }),
        })
    }

    pub fn is_live_out(&self, block: BlockId, variable: Variable) -> bool {
        self.live_out[block.index()].binary_search(&variable).is_ok()
    }

    pub fn is_live_in(&self, block: BlockId, reg: impl Into<Reg>) -> bool {
        any_part(reg.into(), |variable| self.live_in[block.index()].binary_search(&variable).is_ok())
    }

    /// The state for walks through blocks. Nothing is live until [`Live::start_at_end`].
    pub fn walker(&self) -> Live<'_> {
        Live { liveness: self, marks: ByVariable::default(), walk: 1 }
    }
}

fn any_part(reg: Reg, mut test: impl FnMut(Variable) -> bool) -> bool {
    match reg {
        Reg::None => false,
        Reg::Virtual(vreg) => test(Variable::Virtual(vreg)),
        Reg::Physical(reg) => halves(reg).any(test),
    }
}

/// What the search for events knows of a variable.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// The latest blocks that read it before writing it, and that wrote it.
    exposed_in: Option<BlockId>,
    written_in: Option<BlockId>,
    is_needed: bool,
}

fn events(editor: &Editor, scope: Scope) -> Vec<(Variable, Event, BlockId)> {
    let (mut events, mut ids) = (Vec::with_capacity(editor.inst_bound()), Vec::new());
    let mut seen = ByVariable::<Seen>::default();
    for &block in &editor.function.layout {
        let listed = editor.function[block].live_ins.iter().flat_map(|&reg| halves(reg));
        events.extend(listed.map(|variable| (variable, Event::NeededAtStart, block)));
        ids.clear();
        ids.extend(editor.insts(block));
        for bundle in bundles(editor, &ids) {
            reads(editor, bundle, scope, |variable| {
                let seen = seen.entry(variable);
                if seen.written_in != Some(block) && seen.exposed_in.replace(block) != Some(block) {
                    events.push((variable, Event::NeededAtStart, block));
                }
            });
            writes(editor, bundle, scope, |variable| {
                if seen.entry(variable).written_in.replace(block) != Some(block) {
                    events.push((variable, Event::Written, block));
                }
            });
        }
        for &phi in ids.iter().filter(|&&id| scope == Scope::All && editor[id].is_phi()) {
            for site in (1..editor[phi].operands.len()).map(|operand| phi.site(operand)) {
                let source = editor[site].as_reg().filter(|reg| needs_value(reg)).and_then(|reg| reg.reg.as_virtual());
                let edge = source.zip(phi_predecessor(editor, site));
                events.extend(edge.map(|(vreg, from)| (Variable::Virtual(vreg), Event::NeededAtEnd, from)));
            }
        }
    }
    // Most values never leave their block.
    events.iter().filter(|event| event.1 != Event::Written).for_each(|event| seen.entry(event.0).is_needed = true);
    events.retain(|event| seen.get(event.0).is_needed);
    events.sort_unstable();
    events
}

/// What is live at one place, as a walk goes backwards through a block.
pub(crate) struct Live<'a> {
    liveness: &'a Liveness,
    /// What is live carries the number of the current walk, so that a new walk has nothing to clear.
    marks: ByVariable<u32>,
    walk: u32,
}

impl Live<'_> {
    /// Starts a walk after the block's last instruction, where the sources of the successors' `PHI`s are live too.
    pub fn start_at_end(&mut self, block: BlockId) {
        self.walk += 1;
        self.liveness.live_out[block.index()].iter().for_each(|&variable| *self.marks.entry(variable) = self.walk);
    }

    /// Whether any part of the register is live.
    pub fn has(&self, editor: &Editor, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        any_part(reg, |variable| self.marks.get(variable) == self.walk)
            || reg.as_physical().is_some_and(|reg| editor.function.is_reserved(reg))
    }

    pub fn add(&mut self, reg: Reg) {
        let parts =
            reg.as_virtual().map(Variable::Virtual).into_iter().chain(reg.as_physical().into_iter().flat_map(halves));
        parts.for_each(|variable| *self.marks.entry(variable) = self.walk);
    }

    /// Steps back over the writes of an instruction or a bundle. What is left lives through it.
    pub fn undo_writes(&mut self, editor: &Editor, bundle: &[InstId]) {
        writes(editor, bundle, self.liveness.scope, |variable| *self.marks.entry(variable) = 0);
    }

    /// Steps back over the reads of an instruction or a bundle, after [`Self::undo_writes`].
    pub fn add_reads(&mut self, editor: &Editor, bundle: &[InstId]) {
        reads(editor, bundle, self.liveness.scope, |variable| *self.marks.entry(variable) = self.walk);
    }
}
