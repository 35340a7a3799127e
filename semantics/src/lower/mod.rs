//! What each instruction means: its lowering to the primitive operations of a [`Program`].
//!
//! An instruction is lowered in the first [`Tier`] that can express it. Each later tier says less about it and allows
//! more, so a proof about a shaped or unknown instruction holds for whatever the hardware really does within that shape.
//!
//! Equal computations are built from equal nodes, whatever their encoding, so that most rewrites of a compiler need no
//! solver. Timing is not modelled: waits and wait states are markers, which a proof must find on both sides.

mod active_lanes;
mod alu;
mod assembly;
mod bits;
mod blocks;
mod context;
mod control;
mod copies;
mod events;
mod flags;
mod frame;
mod generic;
mod hardware_registers;
mod indexing;
mod interface;
mod kills;
mod lanes;
mod matrix;
mod memory;
mod opaque;
mod open;
mod operands;
mod place;
mod quads;
mod reaching;
mod real;
mod registers;
mod schedule;
mod spills;
#[cfg(test)]
mod tests;
mod traps;
mod tuples;
mod whole_wave;

use gcn_tv_mir::{BlockId, Effects, Encoding, Function, Inst, Reg, Traits};

use self::blocks::Blocks;
use self::context::{Context, Lowered, Lowering};
#[doc(hidden)]
pub use self::frame::{Frame, KEPT_REGISTERS, Kept, STACK_ALIGNMENT};
#[doc(hidden)]
pub use self::generic::Reading;
pub(crate) use self::hardware_registers::CLUSTER_ID;
#[doc(hidden)]
pub use self::hardware_registers::writes_flat_scratch;
use self::interface::InputOfCheck;
#[doc(hidden)]
pub use self::interface::Interface;
#[doc(hidden)]
pub use self::spills::{named_objects, spill_slots};
use self::whole_wave::Reach;
#[doc(hidden)]
pub use self::whole_wave::{has_helper_lanes, implies_modes};
use crate::model::Model;
use crate::program::{Nature, Op, Program};

/// A construct that has no meaning here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{construct}{}", if *.line == 0 { String::new() } else { format!(" on line {}", .line) })]
#[non_exhaustive]
pub struct Unsupported {
    /// What it is.
    pub construct: String,
    /// The line of the file that it stands on, or 0.
    pub line: u32,
}

impl Unsupported {
    pub(crate) fn new(construct: impl Into<String>, line: u32) -> Self {
        Self { construct: construct.into(), line }
    }

    fn of(function: &Function, inst: &Inst) -> Self {
        let mut vregs = inst.regs().filter_map(|operand| operand.reg.as_virtual());
        let construct = match vregs.any(|vreg| function[vreg].class.is_none()) {
            true if inst.opcode.name.starts_with("G_") => format!("the generic instruction `{}`", inst.opcode.name),
            true => format!("a register without a class in `{}`", inst.opcode.name),
            false => format!("the operands of `{}`", inst.opcode.name),
        };
        Self { construct, line: inst.line }
    }
}

/// How much is known of what an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tier {
    /// Every bit of every result.
    Exact,
    /// What it reads and writes, and on which lanes; its results are an unknown function of its sources.
    Shaped,
    /// Only its operands: it is an observed event that may read and write all of them.
    Unknown,
}

/// Lowers a function. Where it ends without a return, it also shows the registers `extra_observed`.
pub fn lower(function: &Function, extra_observed: &[Reg]) -> Result<Program, Unsupported> {
    lower_with(function, Interface { results: extra_observed, ..Interface::default() })
}

/// Lowers one function of a check.
#[doc(hidden)]
pub fn lower_with(function: &Function, interface: Interface) -> Result<Program, Unsupported> {
    Ok(lower_beside(function, interface, InputOfCheck::default())?.program)
}

/// The program of a check's output.
#[doc(hidden)]
pub struct Output {
    pub program: Program,
    /// Whether [`lower_with`] may give another one, as something in it depends on the input.
    pub rests_on_input: bool,
}

/// Lowers the output of a check.
#[doc(hidden)]
pub fn lower_output(function: &Function, interface: Interface, input: &Function) -> Result<Output, Unsupported> {
    lower_beside(function, interface, InputOfCheck::new(input))
}

fn lower_beside(function: &Function, interface: Interface, input: InputOfCheck) -> Result<Output, Unsupported> {
    let whole_function = |construct| Unsupported { construct, line: 0 };
    if !function.target.is_modelled() {
        return Err(whole_function(format!("the target {}", function.target.cpu())));
    }
    let &(mut entry) = function.layout.first().ok_or_else(|| whole_function("a function without blocks".into()))?;
    if let Some(inst) = indexing::first_displaced(function) {
        return Err(Unsupported { construct: format!("`{}` in VGPR index mode", inst.opcode.name), line: inst.line });
    }
    if let Some(inst) = function.insts().find(|inst| hardware_registers::may_skip_vectors(function, inst)) {
        return Err(Unsupported { construct: format!("VSKIP, which `{}` may set", inst.opcode.name), line: inst.line });
    }
    if let Some(fault) = function.selects_windows().then(|| function.window_faults().into_iter().next()).flatten() {
        return Err(Unsupported { construct: format!("code in which {}", fault.problem), line: fault.line });
    }
    let lowering = Lowering::new(function, interface, input);
    let lowered = Blocks::new(&lowering)?;
    let mut blocks = vec![Vec::new(); function.blocks.len()];
    for (position, &block) in function.layout.iter().enumerate() {
        blocks[block.index()] = lowered.lower(block, function.layout.get(position + 1).copied())?;
    }
    blocks.extend(lowered.early_end()?);
    blocks.extend(lowered.trap_blocks()?);
    if lowering.modes.has_live_mask()
        && function.blocks.iter().flat_map(|block| &block.successors).any(|it| it.block == entry)
    {
        return Err(whole_function("kills or helper lanes in a function that loops back to its entry".into()));
    }
    if lowering.mode_changes || !lowering.ghosts().is_empty() {
        let mut nodes = blocks.iter().flatten().flat_map(|step| &step.nodes);
        let is_loop_header = nodes.any(|node| matches!(node.op, Op::Jump { to, .. } if to == entry));
        let steps = lowered.enter(entry, is_loop_header)?;
        if is_loop_header {
            entry = BlockId(blocks.len() as u32);
            blocks.push(steps);
        } else {
            blocks[entry.index()].splice(..0, steps);
        }
    }
    let (wave_size, slots) = (function.target.wave_size(), lowering.slots.into_inner().table);
    Ok(Output { program: Program { wave_size, slots, blocks, entry }, rests_on_input: lowering.input.has_mattered() })
}

/// The tier of each instruction of a function, in the order of [`Function::insts`]; `None` where it is unsupported.
pub fn tiers(function: &Function) -> Vec<Option<Tier>> {
    let lowering = Lowering::new(function, Interface::default(), InputOfCheck::default());
    let tier = |inst: &Inst| {
        if inst.is_phi() {
            return Some(Tier::Exact);
        }
        let (lowered, tier) = instruction(&lowering, inst, Reach::Exec)?;
        let is_inexact = |nature| match nature {
            Nature::Modelled(model) => !model.is_exact() && model != Model::Likely,
            _ => true,
        };
        let has_core = lowered.nodes.iter().any(|node| matches!(&node.op, Op::Core(core) if is_inexact(core.nature)));
        Some(if has_core { tier.max(Tier::Shaped) } else { tier })
    };
    function.insts().map(tier).collect()
}

fn instruction(lowering: &Lowering, inst: &Inst, reach: Reach) -> Option<(Lowered, Tier)> {
    if lowering.interface.keeps_lifetimes && inst.opcode.is(Traits::LIFETIME) {
        return Some((lowering.step(inst, reach, events::lifetime)?, Tier::Exact));
    }
    if inst.opcode.effects.contains(Effects::ANNOTATION) || inst.opcode.operation == "BUNDLE" {
        return Some((Lowered { nodes: Vec::new(), leaves: false }, Tier::Exact));
    }
    // What a generic instruction leaves open is part of its meaning, so an unknown one has none.
    let is_generic = inst.regs().filter_map(|it| it.reg.as_virtual()).any(|it| lowering.function[it].class.is_none());
    [Tier::Exact, Tier::Shaped, Tier::Unknown].into_iter().take(if is_generic { 1 } else { 3 }).find_map(|tier| {
        let lowered = lowering.step(inst, reach, |cx| {
            events::keep_place(cx);
            match tier {
                Tier::Exact | Tier::Shaped if !cx.fits_row() => return None,
                Tier::Exact => exact(cx)?,
                Tier::Shaped => alu::shaped(cx).or_else(|| opaque::shaped(cx))?,
                Tier::Unknown => events::unknown(cx),
            }
            cx.settle_flags();
            cx.undefine_unwritten();
            Some(())
        });
        Some((lowered?, tier))
    })
}

/// A family returns `None` for an operation that is not its own before it has written anything.
fn exact(cx: Context) -> Option<()> {
    let any = |families: &[fn(Context) -> Option<()>]| families.iter().find_map(|lower| lower(cx));
    match cx.inst.opcode.encoding {
        Encoding::Generic => any(&[generic::lower, copies::lower, events::lower]),
        Encoding::Pseudo => any(&[
            control::lower,
            kills::lower,
            copies::lower,
            events::lower,
            lanes::lower,
            indexing::lower,
            spills::lower,
            memory::spill,
            alu::scalar,
            alu::vector,
        ]),
        Encoding::Scalar => {
            any(&[hardware_registers::lower, alu::scalar, control::lower, events::lower, indexing::lower])
        }
        Encoding::Matrix => matrix::lower(cx),
        Encoding::Export => events::lower(cx),
        Encoding::Dual => alu::dual(cx),
        Encoding::Dpp8 => lanes::lower(cx),
        Encoding::Unknown => generic::lower(cx),
        _ if cx.inst.opcode.is_vector_alu() => {
            any(&[alu::vector, lanes::lower, quads::lower, copies::lower, indexing::lower, events::lower])
        }
        _ => any(&[quads::lower, memory::lower, lanes::lower, events::lower]),
    }
}
