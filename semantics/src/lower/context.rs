//! The instruction that is being lowered, and the step that it becomes.
//!
//! Writes are held back until the step ends, so every read sees the state before the instruction, EXEC included.
//!
//! Whatever meets an operand or a modifier that it cannot give a meaning to [gives up](Context::give_up), and the
//! instruction is lowered again in a tier that claims less.

use std::cell::{Cell, OnceCell, RefCell};

use gcn_tv_mir::{
    BlockId, Effects, Feature, FrameIndex, Function, Generation, Inst, InstFlags, Operand, PhysReg, Reg, Role,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bits::{Bits, Nodes};
use super::events::{may_set_rounding, watches_exceptions};
use super::frame::Ghosts;
use super::generic::Registers;
use super::hardware_registers::{leaves_values_alone, writes_flat_scratch};
use super::interface::{InputOfCheck, Interface};
use super::place::{Place, Slots};
use super::whole_wave::{Modes, Reach};
use crate::operator::Operator;
use crate::program::{Assumption, Core, Event, EventKind, Field, Given, Nature, Node, Op, Signature, Value};

/// What is kept while a function is lowered.
pub(super) struct Lowering<'f> {
    pub(super) function: &'f Function,
    pub(super) interface: Interface<'f>,
    pub(super) input: InputOfCheck<'f>,
    pub(super) slots: RefCell<Slots>,
    pub(super) generic: Registers<'f>,
    /// Whether some instruction writes MODE. Otherwise modes are constants.
    pub(super) mode_changes: bool,
    /// Those of FLAT_SCR and the scratch descriptor that some instruction writes.
    pub(super) scratch_bases_written: Vec<PhysReg>,
    pub(super) modes: Modes,
    /// Whether the sign of any floating-point zero is free, which `si-fold-operands` uses for output modifiers.
    pub(super) ignores_zero_signs: bool,
    pub(super) watches_exceptions: bool,
    ghosts: OnceCell<Ghosts>,
    spill_places: OnceCell<FxHashMap<FrameIndex, Place>>,
    spared: OnceCell<FxHashSet<(*const Inst, PhysReg)>>,
    physical_dwords: OnceCell<Vec<PhysReg>>,
    after_narrowing: OnceCell<FxHashSet<*const Inst>>,
    else_mask: OnceCell<Place>,
    live_mask: OnceCell<Place>,
    last_helpers: OnceCell<Place>,
    /// The input's calls and inline assembly by their callee or text, unless several differ in what they destroy.
    input_code: OnceCell<FxHashMap<Operand, Option<Inst>>>,
    pub(super) step: StepInProgress,
}

#[derive(Default)]
pub(super) struct StepInProgress {
    pub(super) nodes: Nodes,
    /// The pieces written, with their values and lanes.
    pub(super) writes: RefCell<Vec<(Place, Value, Value)>>,
    /// The values chosen for pieces of `undef` operands.
    pub(super) chosen: RefCell<Vec<(Place, Value)>>,
    /// The lanes that compute a result, if not all active ones do.
    pub(super) enabled: Cell<Option<Value>>,
    /// The flags whose condition has been assumed.
    pub(super) promised: Cell<InstFlags>,
    /// The values that the flags speak of, beside the result.
    pub(super) sources: RefCell<Vec<Value>>,
    /// Whether the other flags have been claimed.
    pub(super) has_claimed: Cell<bool>,
    exits: RefCell<Vec<Op>>,
    lane: Cell<Option<Value>>,
    active: Cell<Option<Value>>,
    /// Whether control never gets past the step.
    leaves: Cell<bool>,
    gave_up: Cell<bool>,
}

/// A finished step.
pub(super) struct Lowered {
    pub(super) nodes: Vec<Node>,
    /// Whether control never gets past it.
    pub(super) leaves: bool,
}

impl<'f> Lowering<'f> {
    pub(super) fn new(function: &'f Function, interface: Interface<'f>, input: InputOfCheck<'f>) -> Self {
        let writes_mode = |inst: &Inst| {
            let is_listed = inst.opcode.implicit_defs.contains(&PhysReg::MODE)
                || inst.regs().any(|reg| reg.is_def() && reg.reg == PhysReg::MODE.into());
            is_listed && !leaves_values_alone(function, inst) || may_set_rounding(function, inst)
        };
        let is_written = |base: &PhysReg| {
            let writes = |function: &Function| {
                let mut defined = function.insts().flat_map(Inst::regs).filter(|operand| operand.is_def());
                defined.any(|operand| operand.reg.as_physical().is_some_and(|reg| reg.overlaps(*base)))
            };
            match interface.frame {
                Some(frame) if *base == PhysReg::FLAT_SCR => frame.moves_flat_scratch,
                Some(frame) => frame.moves_descriptor,
                // An output that has dropped the input's writes still counts from the same base.
                None => {
                    writes(function) || *base == PhysReg::FLAT_SCR && writes_flat_scratch(function) || input.is(writes)
                }
            }
        };
        let generic = interface.reading.map(|_| Registers::new(function)).unwrap_or_default();
        let shapes = interface.reading.map(|reading| generic.shapes(function, reading)).unwrap_or_default();
        Self {
            function,
            generic,
            scratch_bases_written: [PhysReg::FLAT_SCR, function.abi.scratch_resource]
                .into_iter()
                .filter(is_written)
                .collect(),
            interface,
            slots: Slots::new(function, shapes).into(),
            mode_changes: function.insts().any(writes_mode),
            modes: Modes::new(function, interface, &input),
            input,
            ignores_zero_signs: !function.mode.ieee && function.attribute("no-signed-zeros-fp-math") == Some("true"),
            watches_exceptions: watches_exceptions(function),
            ghosts: OnceCell::new(),
            spill_places: OnceCell::new(),
            spared: OnceCell::new(),
            physical_dwords: OnceCell::new(),
            after_narrowing: OnceCell::new(),
            else_mask: OnceCell::new(),
            live_mask: OnceCell::new(),
            last_helpers: OnceCell::new(),
            input_code: OnceCell::new(),
            step: StepInProgress::default(),
        }
    }

    /// The step that `write` builds, unless it gives up.
    pub(super) fn step(&self, inst: &Inst, reach: Reach, write: impl FnOnce(Context) -> Option<()>) -> Option<Lowered> {
        let step = &self.step;
        let finished = write(Context { lowering: self, inst, reach }).is_some() & !step.gave_up.take();
        for (piece, value, lanes) in step.writes.borrow_mut().drain(..) {
            step.nodes.effect(Op::Write { cell: self.slots.borrow_mut().cell(piece), value, lanes });
        }
        for exit in step.exits.borrow_mut().drain(..) {
            step.nodes.effect(exit);
        }
        step.chosen.borrow_mut().clear();
        step.enabled.set(None);
        step.promised.take();
        step.sources.borrow_mut().clear();
        step.has_claimed.set(false);
        step.lane.set(None);
        step.active.set(None);
        Some(Lowered { nodes: step.nodes.take(), leaves: step.leaves.take() }).filter(|_| finished)
    }

    pub(super) fn ghosts(&self) -> &Ghosts {
        self.ghosts.get_or_init(|| Ghosts::new(self))
    }

    /// The register that stands for a spill slot.
    pub(super) fn spill_place(&self, slot: FrameIndex) -> Option<Place> {
        self.spill_places.get_or_init(|| super::spills::places(self)).get(&slot).copied()
    }

    /// Whether `inst` keeps a dword of a tuple that it lists as defined.
    pub(super) fn spares(&self, inst: &Inst, dword: PhysReg) -> bool {
        self.spared.get_or_init(|| super::tuples::spared(self.function)).contains(&(std::ptr::from_ref(inst), dword))
    }

    /// Whether a matrix instruction's own block may have switched lanes off before it.
    pub(super) fn follows_narrowing(&self, inst: &Inst) -> bool {
        self.after_narrowing
            .get_or_init(|| super::matrix::after_narrowing(self.function))
            .contains(&std::ptr::from_ref(inst))
    }

    /// Where `SI_ELSE` keeps EXEC from the top of its block to the end.
    pub(super) fn else_mask(&self) -> Place {
        self.hidden_mask(&self.else_mask)
    }

    /// Where the lanes that are neither helpers nor killed are kept.
    pub(super) fn live_mask(&self) -> Place {
        self.hidden_mask(&self.live_mask)
    }

    /// Where the helper lanes are kept once they are switched off.
    pub(super) fn last_helpers(&self) -> Place {
        self.hidden_mask(&self.last_helpers)
    }

    fn hidden_mask(&self, mask: &OnceCell<Place>) -> Place {
        *mask.get_or_init(|| self.slots.borrow_mut().hidden(self.function.target.exec().into()))
    }

    /// The successors of the block that `inst` ends.
    pub(super) fn successors_of(&self, inst: &Inst) -> Vec<BlockId> {
        let mut blocks = self.function.blocks.iter();
        let block = blocks.find(|block| block.insts.as_ptr_range().contains(&std::ptr::from_ref(inst)));
        block.into_iter().flat_map(|block| &block.successors).map(|successor| successor.block).collect()
    }

    /// The instruction of the input that runs the same code as `inst`, a call or inline assembly of the output.
    pub(super) fn in_input(&self, inst: &Inst) -> Option<&Inst> {
        let code = code_of(inst)?;
        let index = self.input_code.get_or_init(|| {
            let mut index = FxHashMap::default();
            for inst in self.input.get().into_iter().flat_map(Function::insts) {
                let Some(code) = code_of(inst) else { continue };
                let known: &mut Option<Inst> = index.entry(code.clone()).or_insert_with(|| Some(inst.clone()));
                known.take_if(|first| !destroys(first).eq(destroys(inst)));
            }
            index
        });
        index.get(code)?.as_ref()
    }

    /// The 32-bit physical registers that the function names or implies.
    pub(super) fn physical_dwords(&self) -> &[PhysReg] {
        self.physical_dwords.get_or_init(|| {
            let named =
                self.function.insts().flat_map(Inst::regs).map(|operand| operand.reg).filter_map(Reg::as_physical);
            let kept = self.interface.kept.iter().map(|kept| kept.register);
            let dwords = named.chain([PhysReg::VCC, PhysReg::SCC, PhysReg::M0]).chain(kept).flat_map(PhysReg::dwords);
            let mut dwords: Vec<_> = dwords.collect::<FxHashSet<_>>().into_iter().collect();
            dwords.sort_unstable();
            dwords
        })
    }
}

/// The operand that says which code a call or inline assembly runs.
fn code_of(inst: &Inst) -> Option<&Operand> {
    let runs_code = inst.opcode.effects.contains(Effects::CALL) || inst.opcode.name == "INLINEASM";
    inst.operands.iter().find(|operand| runs_code && operand.as_reg().is_none())
}

/// The operands that say what that code destroys.
fn destroys(inst: &Inst) -> impl Iterator<Item = &Operand> {
    inst.operands.iter().filter(|operand| match operand {
        Operand::Reg(reg) => reg.is_def() && reg.is_implicit() && inst.opcode.name == "INLINEASM",
        other => matches!(other, Operand::RegMask(_)),
    })
}

/// One instruction of a function that is being lowered.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) lowering: &'a Lowering<'a>,
    pub(super) inst: &'a Inst,
    pub(super) reach: Reach,
}

impl<'a> Context<'a> {
    /// Another instruction within the same step.
    pub(super) fn within(self, inst: &'a Inst) -> Self {
        Self { inst, ..self }
    }

    pub(super) fn function(self) -> &'a Function {
        self.lowering.function
    }

    pub(super) fn generation(self) -> Generation {
        self.function().target.generation()
    }

    pub(super) fn target_has(self, feature: Feature) -> bool {
        self.function().target.has(feature)
    }

    pub(super) fn wave_size(self) -> u8 {
        self.function().target.wave_size() as u8
    }

    /// Whether the opcode has an operand for `role`.
    pub(super) fn has(self, role: Role) -> bool {
        self.inst.opcode.position(role).is_some()
    }

    /// Whether the operands are those of the opcode's row. If not, the row may be another LLVM's, and says nothing.
    pub(super) fn fits_row(self) -> bool {
        self.function().fits_row(self.inst)
    }

    /// A control field. One that the opcode lacks is 0.
    pub(super) fn field(self, role: Role) -> u64 {
        let Some(index) = self.inst.opcode.position(role) else { return 0 };
        let field = self.inst.operands.get(index).and_then(|operand| operand.as_imm());
        field.unwrap_or_else(|| self.give_up(0)) as u64
    }

    /// Drops the step once it is finished, and meanwhile goes on with `placeholder`.
    pub(super) fn give_up<T>(self, placeholder: T) -> T {
        self.lowering.step.gave_up.set(true);
        placeholder
    }

    pub(super) fn nodes(self) -> &'a Nodes {
        &self.lowering.step.nodes
    }

    pub(super) fn constant(self, bits: u64, width: u8) -> Bits<'a> {
        self.nodes().constant(bits, width)
    }

    pub(super) fn always(self) -> Bits<'a> {
        self.constant(1, 1)
    }

    pub(super) fn given(self, given: Given) -> Bits<'a> {
        let width = if matches!(given, Given::Named(_)) { 64 } else { 32 };
        self.nodes().push(Op::Given(given.into()), width, false)
    }

    fn once(self, cache: &Cell<Option<Value>>, op: Op, width: u8) -> Bits<'a> {
        let value = cache.get().unwrap_or_else(|| self.nodes().push(op, width, true).value());
        cache.set(Some(value));
        self.nodes().get(value)
    }

    pub(super) fn lane(self) -> Bits<'a> {
        self.once(&self.lowering.step.lane, Op::Lane, 32)
    }

    /// The lane's bit of EXEC.
    pub(super) fn exec_bit(self) -> Bits<'a> {
        self.once(&self.lowering.step.active, Op::Active, 1)
    }

    /// The first active lane, or lane 0 if there is none; and the lanes among which it is sure to be.
    pub(super) fn first_lane(self) -> (Bits<'a>, Bits<'a>) {
        let mask = self.active().ballot(self.wave_size());
        let first = mask.unary(Operator::TrailingZeros).low(32) & u64::from(self.wave_size() - 1);
        (first, self.active() | mask.equals(0) & self.lane().equals(0))
    }

    pub(super) fn assume(self, holds: Bits<'a>, lanes: Bits<'a>, assumption: Assumption) {
        self.nodes().effect(Op::Assume { holds: holds.value(), lanes: lanes.value(), assumption });
    }

    /// An unknown function of the lane's own `args`, or with `across` of all those lanes' arguments.
    pub(super) fn core(self, name: &str, args: &[Bits<'a>], across: Option<Bits<'a>>, nature: Nature) -> Results<'a> {
        let per_lane = across.is_some() || args.iter().any(|arg| arg.per_lane);
        let core = Core { name: name.into(), args: values(args), across: across.map(Bits::value), nature };
        Results { nodes: self.nodes(), of: self.nodes().push(Op::Core(core.into()), 0, per_lane).value(), per_lane }
    }

    pub(super) fn event(
        self,
        mut signature: Signature,
        args: &[Bits<'a>],
        lanes: Bits<'a>,
        kind: EventKind,
        nature: Nature,
    ) -> Results<'a> {
        signature.claims.extend(self.inst.tags().map(|tag| Field::Text(tag.into())));
        let event = Event { signature: signature.into(), args: values(args), lanes: lanes.value(), kind, nature };
        Results { nodes: self.nodes(), of: self.nodes().effect(Op::Event(event.into())), per_lane: true }
    }

    /// Goes to a block, or with `None` ends the run, `when` a shared bit is set.
    pub(super) fn leave(self, when: Bits<'a>, to: Option<BlockId>) {
        let step = &self.lowering.step;
        step.leaves.set(when.as_constant() == Some(1));
        let when = when.value();
        step.exits.borrow_mut().push(to.map_or(Op::Stop { when }, |to| Op::Jump { when, to }));
    }
}

fn values(args: &[Bits]) -> Vec<Value> {
    args.iter().map(|arg| arg.value()).collect()
}

/// The results of a core or an event.
#[derive(Clone, Copy)]
pub(super) struct Results<'a> {
    nodes: &'a Nodes,
    of: Value,
    per_lane: bool,
}

impl<'a> Results<'a> {
    pub(super) fn get(self, index: u32, width: u8) -> Bits<'a> {
        self.nodes.push(Op::Result(self.of, index), width, self.per_lane)
    }

    /// The results that all lanes share.
    pub(super) fn shared(self) -> Self {
        Self { per_lane: false, ..self }
    }
}
