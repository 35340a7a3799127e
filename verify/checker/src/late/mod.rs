//! What is particular to register allocation and the passes after it.
//!
//! These passes owe more than the input's meaning, and some of what they add has none. A [`Step`] works out which of
//! them lie between two functions, from their names or else from the code, and what follows from that:
//!
//! - [`layout`]: where the output has put its frame objects, and whether they are apart;
//! - [`kept`]: which registers the caller expects back;
//! - [`addresses`]: the sequences that compute an address of code, as the one instruction that they stand for;
//! - [`chains`]: a chain call, as the two instructions that it becomes;
//! - [`descriptor`]: the scratch descriptor that a shader's prologue builds, and that a call may destroy;
//! - [`epilog`]: the empty block that stands for the returns of a shader;
//! - [`preload`]: the loads of kernel arguments that only older firmware runs;
//! - [`rounding`]: instructions with a rounding mode of their own;
//! - [`spill_claims`]: the memory operands of spills;
//! - [`overlaps`]: the parts of sources that an early result overwrites;
//! - [`windows`]: the instructions that let gfx1250 name its upper VGPRs;
//! - [`finish`]: the waits and cache controls that are left to the stage `final`.

mod addresses;
mod chains;
mod descriptor;
mod epilog;
mod finish;
mod kept;
mod layout;
mod overlaps;
mod preload;
mod rounding;
mod spill_claims;
mod windows;

use std::borrow::Cow;
use std::collections::BTreeSet;

use gcn_tv_mir::{Bank, Encoding, Function, Inst, Operand, Traits};
use gcn_tv_semantics::lower::Frame;

pub(crate) use self::finish::keep_swapped_values;
pub(crate) use self::kept::{is_callee_saved, kept_registers};
use self::layout::Layout;
pub(crate) use self::overlaps::overwrites_only_parts;
pub(crate) use self::preload::entry_past_preloads;
use crate::legality::Restored;
use crate::observed::just_ends;
use crate::unread::{Change, is_allocated};
use crate::{Assumption, Options, Remark, Version};

/// The passes between two functions.
#[derive(Default)]
pub(crate) struct Step {
    /// Whether one gives registers or spill slots, or moves SGPRs into lanes.
    pub allocates: bool,
    /// Whether one must save the callee-saved SGPRs.
    pub saves_scalars: bool,
    /// Whether one must switch the rounding mode for some instructions.
    pub sets_rounding: bool,
    /// The layout of the frame, if one has made it.
    pub frame: Option<Frame>,
    /// Whether the input already has its prologue, for all that their names tell.
    pub follows_prologue: bool,
    /// What is wrong with the layout.
    pub faults: Vec<Remark>,
    /// What keeps the layout or the spills from being proved.
    pub obstacle: Option<Change>,
    /// Whether timing is another stage's concern.
    pub leaves_timing: bool,
}

const ALLOCATORS: [&str; 7] = [
    "greedy",
    "regallocfast",
    "regallocbasic",
    "virtregrewriter",
    "virt-reg-rewriter",
    "si-pre-allocate-wwm-regs",
    "amdgpu-reserve-wwm-regs",
];

/// The passes that only ever run after `prologepilog`, beside those that [finish] the code.
const AFTER_PROLOGUE: [&str; 9] = [
    "machine-latecleanup",
    "branch-folder",
    "tailduplication",
    "postrapseudos",
    "si-post-ra-bundler",
    "postmisched",
    "post-RA-sched",
    "block-placement",
    "gcn-create-vopd",
];

fn virtual_banks(function: &Function) -> impl Iterator<Item = Bank> {
    let vregs = function.insts().flat_map(Inst::regs).filter_map(|operand| operand.reg.as_virtual());
    vregs.filter_map(|vreg| function[vreg].class).map(|class| class.bank())
}

pub(crate) fn has_virtual_scalars(function: &Function) -> bool {
    virtual_banks(function).any(|bank| bank == Bank::Scalar)
}

/// Whether a function has spills, or only physical registers.
pub(crate) fn has_met_allocator(function: &Function) -> bool {
    let spills = |inst: &Inst| inst.opcode.is(Traits::SPILL) || inst.opcode.operation == "SI_SPILL_S32_TO_VGPR";
    is_allocated(function) || function.insts().any(spills)
}

fn passes(options: &Options) -> Vec<&str> {
    options.pass.iter().flat_map(|list| list.split(',')).collect()
}

impl Step {
    pub fn new(before: &Function, after: &Function, options: &Options) -> Self {
        let passes = passes(options);
        let has = |names: &[&str]| passes.iter().any(|pass| names.contains(pass));
        let spills = |function: &Function| function.insts().filter(|inst| inst.opcode.is(Traits::SPILL)).count();
        let has_lanes =
            |function: &Function| function.insts().any(|inst| inst.opcode.operation == "SI_SPILL_S32_TO_VGPR");
        let gives_registers = !before.is_ssa
            && (!is_allocated(before) && is_allocated(after)
                || has_virtual_scalars(before) && !has_virtual_scalars(after));
        let lays_out = is_allocated(after)
            && (has(&["prologepilog", "prolog-epilog"]) || passes.is_empty() && layout::is_new(before, after));
        let saves_scalars =
            has(&["si-lower-sgpr-spills"]) && !has_virtual_scalars(after) || lays_out && has_virtual_scalars(before);
        let mut step = Self {
            allocates: has(&ALLOCATORS)
                || saves_scalars
                || passes.is_empty()
                    && (gives_registers || spills(before) != spills(after) || has_lanes(after) != has_lanes(before)),
            saves_scalars,
            sets_rounding: rounding::is_owed(before, after, has(&["si-mode-register"])),
            follows_prologue: !lays_out
                && (has(&AFTER_PROLOGUE) || has(&finish::PASSES) || layout::has_prologue(before)),
            leaves_timing: options.leaves_to_final && is_allocated(before),
            ..Self::default()
        };
        if lays_out {
            match layout::read(before, after) {
                Ok(Layout { frame, faults, obstacle }) => {
                    (step.frame, step.faults, step.obstacle) = (Some(frame), faults, obstacle);
                }
                Err(obstacle) => step.obstacle = Some(obstacle),
            }
        }
        step.obstacle =
            step.obstacle.take().or_else(|| chains::obstacle(before, after)).or_else(|| new_mask(before, after));
        step.obstacle = step.obstacle.take().or_else(|| spill_claims::change(before, after, step.frame.as_ref()));
        let is_unfinished =
            has(&["prologepilog", "prolog-epilog"]) && !lays_out || has(&["si-lower-sgpr-spills"]) && !saves_scalars;
        let doubts = [
            is_unfinished.then_some("virtual registers are left, so the saves cannot be checked"),
            is_allocated(before)
                .then(|| epilog::loses_end(before, after).then_some("the code no longer ends where the epilog starts"))
                .flatten(),
            (is_allocated(after) && may_leave_unseen(after))
                .then_some("an unknown instruction may return to the caller"),
            preload::flaw(before, after, has(&["amdgpu-preload-kern-arg-prolog"])),
            rounding::flaw(before, has(&["si-mode-register"])),
            step.leaves_timing.then(|| finish::flaw(before, after)).flatten(),
        ];
        let doubt = doubts.into_iter().flatten().next();
        step.obstacle =
            step.obstacle.take().or(doubt.map(|detail| Change::new("the output may lack what it owes", detail)));
        let (lowers_returns, finishes) = (has(&["si-late-branch-lowering"]), has(&finish::PASSES));
        let must_end = lowers_returns || finishes && epilog::misplaced_return(before).is_none();
        if (lowers_returns || finishes) && [before, after].into_iter().any(epilog::ends_with_work) {
            step.obstacle =
                Some(Change::misleading("nothing says what the epilog reads", "the last block is not empty"));
        }
        let early = must_end.then(|| epilog::misplaced_return(after)).flatten();
        step.faults
            .extend(early.map(|inst| Remark::new("code follows a return to the epilog", Version::After, inst.line)));
        step.faults.extend(has(&["si-mode-register"]).then(|| rounding::left_over(after)).flatten());
        windows::judge(&mut step, [before, after], has);
        step
    }

    /// The callee-saved registers that are restored before these passes, and after them.
    pub fn restored(&self, before: &Function, options: &Options) -> [Restored; 2] {
        let passes = passes(options);
        // The fast allocator calls the restore of an SGPR dead, as the return does not list it.
        if passes.contains(&"regallocfast") || passes.is_empty() && self.allocates {
            return [Restored::None; 2];
        }
        let has_scalars = !has_virtual_scalars(before) && (is_allocated(before) || !before.is_ssa);
        let level = |all, scalars| {
            if all {
                Restored::All
            } else if scalars {
                Restored::Scalars
            } else {
                Restored::None
            }
        };
        let so_far = level(self.follows_prologue && is_allocated(before), has_scalars && !self.saves_scalars);
        [so_far, so_far.max(level(self.frame.is_some(), self.saves_scalars))]
    }

    /// Whether code that has not changed may be wrong all the same.
    pub fn owes_code(&self) -> bool {
        self.saves_scalars || self.frame.is_some() || self.sets_rounding || !self.faults.is_empty()
    }

    /// Both functions with only what they compute, and what a proof of those then rests on.
    pub fn reduce<'a>(
        &self,
        functions: [&'a Function; 2],
        options: &Options,
    ) -> ([Cow<'a, Function>; 2], BTreeSet<Assumption>) {
        let (mut functions, mut assumptions) = (functions.map(Cow::Borrowed), BTreeSet::new());
        functions.iter_mut().for_each(overlaps::spoil);
        functions.iter_mut().for_each(windows::leave_out);
        // An access that leaves its object could reach a spill.
        assumptions
            .extend(self.frame.iter().filter(|frame| !frame.spill_areas.is_empty()).map(|_| Assumption::AliasFacts));
        if self.frame.as_ref().is_some_and(|frame| frame.descriptor == Some(descriptor::STAND_IN)) {
            descriptor::take_as_given(&mut functions[1]);
            assumptions.insert(Assumption::ShaderDescriptor);
        }
        if is_allocated(&functions[1]) {
            if is_allocated(&functions[0]) {
                epilog::show_all(&mut functions);
            }
            epilog::restore_return(&mut functions);
            preload::leave_out(&mut functions);
            chains::spell_out(&mut functions);
            functions.iter_mut().for_each(|function| assumptions.extend(addresses::fold(function)));
        }
        assumptions.extend(passes(options).contains(&"branch-relaxation").then_some(Assumption::LongBranches));
        if self.sets_rounding {
            rounding::spell_out(&mut functions[0]);
        }
        let finishes = |pass: &&str| finish::PASSES.contains(pass);
        if passes(options).iter().any(finishes) {
            // Before those passes, an `undef` means what it says.
            let first = usize::from(!passes(options).iter().all(finishes));
            functions[first..].iter_mut().for_each(finish::keep_swapped_values);
        }
        if passes(options).contains(&"gcn-create-vopd") {
            finish::drop_open_results(&mut functions);
        }
        if self.leaves_timing && finish::leave_out(&mut functions, &passes(options)) {
            assumptions.insert(Assumption::FinalStage);
        }
        (functions, assumptions)
    }
}

/// llc tells a caller what a callee of its module really destroys only in a run that gets to the callee's end.
fn new_mask(before: &Function, after: &Function) -> Option<Change> {
    let is_custom = |operand: &Operand| matches!(operand, Operand::RegMask(mask) if mask.starts_with("CustomRegMask"));
    let has_one = |function: &Function| function.insts().flat_map(|inst| &inst.operands).any(is_custom);
    (has_one(after) && !has_one(before)).then(|| {
        let detail =
            "llc finds that out only if it is not stopped; `--llc-flag=-enable-ipra=false` keeps it from doing so";
        Change::misleading("the output relies on what a callee really destroys", detail)
    })
}

/// Whether a function that owes its caller something may leave by an opcode that has no row.
fn may_leave_unseen(function: &Function) -> bool {
    let lacks_return = function.blocks.iter().any(just_ends);
    let mut unknown = function.insts().map(|inst| inst.opcode).filter(|it| it.encoding == Encoding::Unknown);
    !function.abi.is_entry && unknown.any(|it| lacks_return || it.name.contains("RET"))
}
