//! Which registers may be read later, in the sense of LLVM's `killed` and `dead`.
//!
//! A virtual register counts as a whole, a physical one by its 16-bit halves, and a reserved one is always live. As in
//! LLVM, a write ends a value's life whatever exec is. Each variable is traced back from its reads, so the time is
//! the size of the answer. The function need not be in SSA form.

use gcn_tv_mir::{BlockId, Cfg, Inst, InstFlags, PhysReg, Reg, RegFile, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashSet;

use super::effects::{is_annotation, is_phi, physical_reads, physical_writes};
use super::exec::phi_predecessor;
use crate::editor::{Editor, InstId};

/// What is live or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Variable {
    Virtual(VReg),
    Half(RegFile, u16),
}

/// The halves of a physical register.
pub(crate) fn halves(reg: PhysReg) -> impl Iterator<Item = Variable> {
    (reg.first..reg.first + reg.halves).map(move |half| Variable::Half(reg.file, half))
}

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

/// What an instruction other than a `PHI` reads.
fn reads<'a>(editor: &'a Editor, inst: &'a Inst, scope: Scope) -> impl Iterator<Item = Variable> + 'a {
    let virtuals =
        inst.regs().filter(move |reg| scope == Scope::All && needs_value(reg)).filter_map(|reg| reg.reg.as_virtual());
    let physicals = physical_reads(inst, editor.target()).filter(|&reg| !editor.function.is_reserved(reg));
    let counts = !is_phi(inst) && !is_annotation(inst);
    virtuals.map(Variable::Virtual).chain(physicals.flat_map(halves)).filter(move |_| counts)
}

fn writes<'a>(editor: &'a Editor, inst: &'a Inst, scope: Scope) -> impl Iterator<Item = Variable> + 'a {
    let virtuals =
        inst.regs().filter(move |reg| scope == Scope::All && reg.is_def()).filter_map(|reg| reg.reg.as_virtual());
    virtuals.map(Variable::Virtual).chain(physical_writes(inst, editor.target()).flat_map(halves))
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

    /// What is live after the block's last instruction, sources of the successors' `PHI`s included.
    pub fn at_end(&self, block: BlockId) -> Live {
        Live(self.live_out[block.index()].iter().copied().collect(), self.scope)
    }
}

fn any_part(reg: Reg, mut test: impl FnMut(Variable) -> bool) -> bool {
    match reg {
        Reg::None => false,
        Reg::Virtual(vreg) => test(Variable::Virtual(vreg)),
        Reg::Physical(reg) => halves(reg).any(test),
    }
}

fn events(editor: &Editor, scope: Scope) -> Vec<(Variable, Event, BlockId)> {
    let mut events = Vec::new();
    for &block in &editor.function.layout {
        let listed = editor.function[block].live_ins.iter().flat_map(|&reg| halves(reg));
        events.extend(listed.map(|variable| (variable, Event::NeededAtStart, block)));
        let ids: Vec<_> = editor.insts(block).collect();
        let mut written = FxHashSet::default();
        for bundle in bundles(editor, &ids) {
            let exposed =
                bundle.iter().flat_map(|&id| reads(editor, &editor[id], scope)).filter(|read| !written.contains(read));
            events.extend(exposed.map(|variable| (variable, Event::NeededAtStart, block)));
            let first_writes =
                bundle.iter().flat_map(|&id| writes(editor, &editor[id], scope)).filter(|&it| written.insert(it));
            events.extend(first_writes.map(|variable| (variable, Event::Written, block)));
        }
        for &phi in ids.iter().filter(|&&id| scope == Scope::All && is_phi(&editor[id])) {
            for site in (1..editor[phi].operands.len()).map(|operand| phi.site(operand)) {
                let source = editor[site].as_reg().filter(|reg| needs_value(reg)).and_then(|reg| reg.reg.as_virtual());
                let edge = source.zip(phi_predecessor(editor, site));
                events.extend(edge.map(|(vreg, from)| (Variable::Virtual(vreg), Event::NeededAtEnd, from)));
            }
        }
    }
    // Most values never leave their block.
    let needed: FxHashSet<_> = events.iter().filter(|event| event.1 != Event::Written).map(|event| event.0).collect();
    events.retain(|event| needed.contains(&event.0));
    events.sort_unstable();
    events
}

/// What is live at one place, as a walk goes backwards through a block.
pub(crate) struct Live(FxHashSet<Variable>, Scope);

impl Live {
    /// Whether any part of the register is live.
    pub fn has(&self, editor: &Editor, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        any_part(reg, |variable| self.0.contains(&variable))
            || reg.as_physical().is_some_and(|reg| editor.function.is_reserved(reg))
    }

    pub fn add(&mut self, reg: Reg) {
        self.0.extend(reg.as_virtual().map(Variable::Virtual));
        self.0.extend(reg.as_physical().into_iter().flat_map(halves));
    }

    /// Steps back over the writes of an instruction or a bundle. What is left lives through it.
    pub fn undo_writes(&mut self, editor: &Editor, bundle: &[InstId]) {
        let scope = self.1;
        for variable in bundle.iter().flat_map(|&id| writes(editor, &editor[id], scope)) {
            self.0.remove(&variable);
        }
    }

    /// Steps back over the reads of an instruction or a bundle, after [`Self::undo_writes`].
    pub fn add_reads(&mut self, editor: &Editor, bundle: &[InstId]) {
        let scope = self.1;
        self.0.extend(bundle.iter().flat_map(|&id| reads(editor, &editor[id], scope)));
    }
}
