//! The lanes that code will run on once `si-wqm` has been through it.
//!
//! Before that pass, EXEC does not show whole-wave and whole-quad code, nor a pixel shader's helper lanes. Such code
//! means what the pass is specified to make of it:
//!
//! - What `STRICT_WWM` or `STRICT_WQM` depends on runs on the whole wave, or on whole quads, and sees that EXEC.
//! - If `WQM` or a pixel shader's implicit derivative needs helper lanes, EXEC is widened to whole quads on entry, and a
//!   *live mask* keeps the lanes that it had. Control flow takes the helpers along. After the last instruction that needs
//!   them, EXEC is narrowed to the live mask again.
//! - In between, what they are needed for runs with them, and exports and the like without. Whether anything else runs
//!   with them is the pass's choice, and so is [open](super::open). A proof of that pass may make the choice.

use gcn_tv_mir::{
    BlockId, CallingConvention, Cfg, Effects, Encoding, Feature, Function, Inst, PhysReg, Reg, RegOperand, Role, Traits,
};
use rustc_hash::FxHashMap;

use super::interface::{InputOfCheck, Interface};
use super::reaching::{Definitions, Position};

/// The export targets of dual-source blending, whose data is exchanged within quads.
const DUAL_SOURCE_BLEND: [i64; 2] = [21, 22];

/// The lanes that an instruction runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reach {
    /// EXEC, which has no helper lanes.
    #[default]
    Exec,
    /// The same, in a block that had helper lanes. A load may move up among them, so it may be made for them too.
    Narrowed,
    /// EXEC with its helper lanes.
    WithHelpers,
    /// EXEC without its helper lanes.
    Live,
    /// EXEC with or without its helper lanes.
    Either,
    /// The quads that have a lane in EXEC.
    Quads,
    Wave,
}

/// A change of EXEC that the code does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Switch {
    /// The live mask is set to EXEC.
    Start,
    Widen,
    Narrow,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Needs: u8 {
        const HELPERS = 1;
        const NO_HELPERS = 2;
        const QUADS = 4;
        const WAVE = 8;
    }
}

/// What `si-wqm` has yet to do to a function.
#[derive(Default)]
pub(super) struct Modes {
    reaches: FxHashMap<Position, Reach>,
    /// Each happens before the instruction at its position.
    switches: Vec<(Position, Switch)>,
    /// Whether the pass has run already.
    pub(super) is_lowered: bool,
}

impl Modes {
    pub(super) fn reach(&self, at: Position) -> Reach {
        self.reaches.get(&at).copied().unwrap_or_default()
    }

    pub(super) fn switches(&self, at: Position) -> impl Iterator<Item = Switch> {
        self.switches.iter().filter(move |switch| switch.0 == at).map(|switch| switch.1)
    }

    pub(super) fn has_live_mask(&self) -> bool {
        !self.switches.is_empty()
    }

    pub(super) fn new(function: &Function, interface: Interface, input: &InputOfCheck) -> Self {
        if interface.shows_all_modes {
            return Self { is_lowered: true, ..Self::default() };
        }
        let concerns = |inst: &Inst| is_marker(inst) || is_kill(inst) || is_set_inactive(inst) || is_query(inst);
        let is_shader = function.abi.convention == CallingConvention::PixelShader;
        if !is_shader && !function.insts().any(concerns) {
            return Self::default();
        }
        let is_lowered = is_lowered(function) || input.is(is_lowered);
        let mut marks = Marks::seed(function, is_lowered);
        let blocks = marks.propagate();
        let mut modes = Self { is_lowered, ..Self::default() };
        let start = (function.layout[0], after_initial_exec(function));
        let has_modes = marks.uses_helpers || !marks.needs.is_empty();
        if marks.uses_helpers || function.insts().any(|inst| is_kill(inst) || has_modes && is_query(inst)) {
            modes.switches.push((start, Switch::Start));
        }
        modes.switches.extend(marks.uses_helpers.then_some((start, Switch::Widen)));
        for &block in &function.layout {
            let first = if block == start.0 { start.1 } else { 0 };
            modes.place(&marks, block, first, blocks[block.index()]);
        }
        modes
    }

    /// Gives each instruction of a block its reach. Helper lanes are on from the one at `first`, if at all.
    fn place(&mut self, marks: &Marks, block: BlockId, first: u32, [entering, leaving]: [Needs; 2]) {
        let insts = || marks.function[block].insts.iter().zip(0..);
        let needs = |position| marks.needs.get(&(block, position)).copied().unwrap_or_default();
        let has_helpers = entering.contains(Needs::HELPERS);
        let mut end = u32::MAX;
        let mut narrows = false;
        if has_helpers && !leaving.contains(Needs::HELPERS) {
            let is_needed = |&(inst, position): &(&Inst, u32)| {
                needs(position).contains(Needs::HELPERS) && depends_on_exec(marks.function, inst)
                    || inst.is_phi()
                    || inst.opcode.operation == "SI_END_CF"
            };
            end = insts().filter(is_needed).last().map_or(0, |(_, position)| position + 1).max(first);
            end += insts()
                .skip(end as usize)
                .take_while(|(inst, _)| writes_exec(inst) && !is_terminator(inst) && !is_kill(inst))
                .count() as u32;
            narrows = leaving.contains(Needs::NO_HELPERS) || insts().skip(end as usize).any(|(inst, _)| is_exact(inst));
            self.switches.extend(narrows.then_some(((block, end), Switch::Narrow)));
        }
        for (inst, position) in insts() {
            let reach = match needs(position) {
                needs if needs.contains(Needs::WAVE) => Reach::Wave,
                needs if needs.contains(Needs::QUADS) => Reach::Quads,
                _ if !has_helpers || position < first => continue,
                _ if position >= end && narrows => Reach::Narrowed,
                _ if is_exact(inst) => Reach::Live,
                needs if needs.contains(Needs::HELPERS) || position >= end => Reach::WithHelpers,
                _ if writes_exec(inst) || is_kill(inst) => Reach::WithHelpers,
                _ => Reach::Either,
            };
            self.reaches.insert((block, position), reach);
        }
    }
}

/// Whether `si-wqm` has work to do on a function.
pub fn implies_modes(function: &Function) -> bool {
    let modes = Modes::new(function, Interface::default(), &InputOfCheck::default());
    modes.has_live_mask() || !modes.reaches.is_empty()
}

/// Whether a function runs with helper lanes that its EXEC does not show.
pub fn has_helper_lanes(function: &Function) -> bool {
    Modes::new(function, Interface::default(), &InputOfCheck::default())
        .switches
        .iter()
        .any(|switch| switch.1 == Switch::Widen)
}

/// What each instruction is needed for.
struct Marks<'f> {
    function: &'f Function,
    needs: FxHashMap<Position, Needs>,
    /// Reads whose definitions are yet to be marked.
    pending: Vec<(Position, &'f RegOperand, Needs)>,
    uses_helpers: bool,
}

impl<'f> Marks<'f> {
    fn insts(&self) -> impl Iterator<Item = (&'f Inst, Position)> + use<'f> {
        let function = self.function;
        function.layout.iter().flat_map(|&block| function[block].insts.iter().zip((0..).map(move |at| (block, at))))
    }

    fn seed(function: &'f Function, is_lowered: bool) -> Self {
        let mut marks = Self { function, needs: FxHashMap::default(), pending: Vec::new(), uses_helpers: false };
        let has_derivatives =
            function.abi.convention == CallingConvention::PixelShader && !function.target.has(Feature::Gfx90aInsts);
        let shows_helpers = function.attribute("amdgpu-ps-wqm-outputs").is_some();
        for (inst, at) in marks.insts() {
            let first = inst.operands.first();
            let is_output = || {
                first
                    .and_then(|it| it.as_reg())
                    .is_some_and(|it| it.is_def() && it.reg.as_physical().is_some_and(PhysReg::is_vector))
            };
            let blends = || first.and_then(|it| it.as_imm()).is_some_and(|target| DUAL_SOURCE_BLEND.contains(&target));
            match inst.opcode.operation {
                "STRICT_WWM" => marks.mark_sources(inst, at, Needs::WAVE),
                "STRICT_WQM" => marks.mark_sources(inst, at, Needs::QUADS),
                "WQM" => marks.mark(inst, at, Needs::HELPERS),
                _ if is_lowered => {}
                _ if takes_derivatives(inst) && has_derivatives => marks.mark_sources(inst, at, Needs::HELPERS),
                _ if inst.opcode.encoding == Encoding::Export && blends() => marks.mark_sources(inst, at, Needs::QUADS),
                _ if is_set_inactive(inst) => {
                    let inactive = inst.operand(Role::Src1).and_then(|operand| operand.as_reg());
                    marks.pending.extend(inactive.map(|operand| (at, operand, Needs::WAVE)));
                }
                _ if shows_helpers && is_output() => marks.mark(inst, at, Needs::HELPERS),
                _ => {}
            }
        }
        if marks.uses_helpers {
            for (inst, at) in
                marks.insts().filter(|(inst, _)| is_set_inactive(inst) || inst.opcode.operation == "SOFT_WQM")
            {
                marks.mark(inst, at, Needs::HELPERS);
            }
        }
        marks
    }

    fn mark(&mut self, inst: &'f Inst, at: Position, needs: Needs) {
        let known = self.needs.get(&at).copied().unwrap_or_default();
        if !known.contains(needs) && !is_exact(inst) {
            self.needs.insert(at, known | needs);
            // It is where whole-wave code starts.
            if needs == Needs::HELPERS || !is_set_inactive(inst) {
                self.mark_sources(inst, at, needs);
            }
        }
    }

    fn mark_sources(&mut self, inst: &'f Inst, at: Position, needs: Needs) {
        self.uses_helpers |= needs == Needs::HELPERS;
        self.pending.extend(inst.regs().filter(|operand| !operand.is_def()).map(|operand| (at, operand, needs)));
    }

    /// Marks all that marked instructions depend on. Returns what is needed on entering and on leaving each block.
    fn propagate(&mut self) -> Vec<[Needs; 2]> {
        let function = self.function;
        let mut blocks = vec![[Needs::empty(); 2]; function.blocks.len()];
        if self.pending.is_empty() && !self.uses_helpers {
            return blocks;
        }
        let cfg = Cfg::new(function);
        let mut definitions = Definitions::new(function, &cfg);
        loop {
            while let Some((at, operand, needs)) = self.pending.pop() {
                for at in definitions.reaching(operand, at, needs.bits()) {
                    self.mark(&function[at.0].insts[at.1 as usize], at, needs);
                }
            }
            if !self.uses_helpers {
                return blocks;
            }
            blocks[function.layout[0].index()][0] |= Needs::HELPERS;
            let mut changed = false;
            for &block in function.layout.iter().rev() {
                let successors = || function[block].successors.iter().map(|successor| successor.block.index());
                let leaving = successors().fold(Needs::empty(), |needs, successor| needs | blocks[successor][0]);
                let mut later = leaving;
                for (position, inst) in function[block].insts.iter().enumerate().rev() {
                    let at = (block, position as u32);
                    // Control flow, and stores that a helper lane may read back, take the helpers along.
                    let stores = inst.opcode.effects.contains(Effects::STORES) && goes_to_memory(inst);
                    if later.contains(Needs::HELPERS)
                        && (is_terminator(inst) || stores || writes_exec(inst) && !is_kill(inst))
                    {
                        self.mark(inst, at, Needs::HELPERS);
                    }
                    later |= self.needs.get(&at).copied().unwrap_or_default() & Needs::HELPERS;
                    later.set(Needs::NO_HELPERS, later.contains(Needs::NO_HELPERS) || is_exact(inst));
                }
                // All successors of a block start in the mode that it ends in.
                let updates = [(block.index(), 0, later), (block.index(), 1, leaving)];
                for (block, side, needs) in
                    updates.into_iter().chain(successors().map(|successor| (successor, 0, leaving)))
                {
                    changed |= !blocks[block][side].contains(needs);
                    blocks[block][side] |= needs;
                }
            }
            if !changed && self.pending.is_empty() {
                return blocks;
            }
        }
    }
}

fn is_marker(inst: &Inst) -> bool {
    matches!(inst.opcode.operation, "WQM" | "SOFT_WQM" | "STRICT_WQM" | "STRICT_WWM")
}

/// A kill or a demote.
pub(super) fn is_kill(inst: &Inst) -> bool {
    inst.opcode.is(Traits::KILLS)
}

fn is_query(inst: &Inst) -> bool {
    matches!(inst.opcode.operation, "SI_PS_LIVE" | "SI_LIVE_MASK")
}

pub(super) fn is_set_inactive(inst: &Inst) -> bool {
    matches!(inst.opcode.operation, "V_SET_INACTIVE_B32" | "V_SET_INACTIVE_B64")
}

fn is_exact(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::NO_HELPERS)
}

fn is_terminator(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::TERMINATOR)
}

pub(super) fn takes_derivatives(inst: &Inst) -> bool {
    inst.opcode.encoding == Encoding::Image && inst.opcode.effects.contains(Effects::CROSS_LANE)
}

fn goes_to_memory(inst: &Inst) -> bool {
    use Encoding::{Buffer, Flat, Global, Image, Scratch, TypedBuffer};
    matches!(inst.opcode.encoding, Buffer | TypedBuffer | Flat | Global | Scratch | Image)
}

fn is_exec(operand: &RegOperand) -> bool {
    operand.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::EXEC))
}

pub(super) fn writes_exec(inst: &Inst) -> bool {
    inst.opcode.implicit_defs.contains(&PhysReg::EXEC)
        || inst.regs().any(|operand| operand.is_def() && !operand.is_implicit() && is_exec(operand))
}

/// Whether the pass takes it to matter which lanes an instruction runs on.
fn depends_on_exec(function: &Function, inst: &Inst) -> bool {
    let is_scalar = |operand: &RegOperand| match operand.reg {
        Reg::Virtual(vreg) => function[vreg].class.is_some_and(|class| class.bank() == gcn_tv_mir::Bank::Scalar),
        reg => !reg.as_physical().is_some_and(PhysReg::is_vector),
    };
    match inst.opcode.operation {
        "IMPLICIT_DEF" | "KILL" => false,
        operation
            if operation == "COPY" && inst.regs().take(1).all(is_scalar)
                || inst.opcode.encoding == Encoding::Scalar =>
        {
            inst.regs().any(|operand| !operand.is_def() && is_exec(operand))
        }
        _ => true,
    }
}

/// The position in the entry block from which EXEC has the lanes that the function starts with.
fn after_initial_exec(function: &Function) -> u32 {
    let insts = &function[function.layout[0]].insts;
    let sets_constant =
        |inst: &&Inst| writes_exec(inst) && inst.regs().all(|operand| operand.is_def()) && !is_terminator(inst);
    let initializes = |inst: &Inst| {
        matches!(inst.opcode.operation, "SI_INIT_EXEC" | "SI_INIT_EXEC_FROM_INPUT" | "SI_INIT_WHOLE_WAVE")
    };
    insts.iter().rposition(initializes).map_or_else(|| insts.iter().take_while(sets_constant).count(), |last| last + 1)
        as u32
}

/// Whether a function bears a trace of `si-wqm`, or of register allocation, which follows it. MIR does not say.
fn is_lowered(function: &Function) -> bool {
    let copies_exec = |inst: &&Inst| inst.opcode.operation == "COPY" && inst.regs().map(is_exec).eq([false, true]);
    let live_masks: Vec<_> = function[function.layout[0]]
        .insts
        .iter()
        .filter(copies_exec)
        .filter_map(|inst| Some(inst.regs().next()?.reg))
        .collect();
    let is_trace = |inst: &Inst| match inst.opcode.operation {
        "ENTER_STRICT_WWM" | "ENTER_STRICT_WQM" | "SI_EARLY_TERMINATE_SCC0" => true,
        "S_WQM_B32" | "S_WQM_B64" => writes_exec(inst),
        "S_AND_B32" | "S_AND_B64" | "S_AND_SAVEEXEC_B32" | "S_AND_SAVEEXEC_B64" => {
            writes_exec(inst) && inst.regs().any(|operand| !operand.is_def() && live_masks.contains(&operand.reg))
        }
        _ => false,
    };
    let is_allocated =
        !function.insts().any(|inst| is_marker(inst) || inst.regs().any(|it| it.reg.as_virtual().is_some()));
    is_allocated || function.insts().any(is_trace)
}
