//! Finds what finished AMD GPU code owes and lacks: waits, wait states, the memory model's sequences, and resources.
//!
//! These are properties of one function, so they take dataflow and no solver. [`lint`] covers all paths of a function,
//! which may come from MIR or, through [`read`], from assembly or a code object.

mod chip;
mod code;
mod encoding;
mod fault;
mod findings;
mod hazards;
mod memory_model;
#[doc(hidden)]
pub mod read;
mod resources;
mod rule;
#[doc(hidden)]
pub mod trial;
mod waits;

use gcn_tv_mir::{Encoding, Function, Inst};

use self::code::{Code, InlineCode, Kind, ReturnAddress};
pub use self::fault::{Fault, Outcome, Site, Unsupported};
use self::findings::Findings;
#[doc(hidden)]
pub use self::memory_model::FENCES_ASSUMED;
use self::read::Listing;
pub use self::rule::{Rule, RuleSet};

/// What to check, and what is known beyond the function.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options<'a> {
    /// The sets of rules to run. Those that lack their input are left out.
    pub sets: &'a [RuleSet],
    /// The rules to keep silent about.
    pub allowed: &'a [Rule],
    /// The rules whose breach is a fault, even where it would be only a note.
    pub denied: &'a [Rule],
    /// The function before a pass that must honour its fences and waits.
    pub earlier: Option<&'a Function>,
    /// The MIR that the function was encoded from.
    pub last_mir: Option<&'a Function>,
    /// Where a disassembled function's instructions stand, and its kernel descriptor.
    #[doc(hidden)]
    pub listing: Option<&'a Listing>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { sets: &RuleSet::ALL, allowed: &[], denied: &[], earlier: None, last_mir: None, listing: None }
    }
}

/// Runs the rules on every path of a function.
pub fn lint(function: &Function, options: &Options) -> Outcome {
    let linked = options.listing.and_then(Listing::linked);
    let (function, listing) = linked.map_or((function, options.listing), |it| (&it.function, Some(&it.listing)));
    let inline = InlineCode::new(function);
    let mut code = Code::new(function, listing, &inline);
    let outcome = run_rules(&code, options);
    // llc itself takes every branch either way, so its MIR is held to that.
    match !outcome.faults.is_empty() && listing.is_some() && code.correlate_branches() {
        true => run_rules(&code, options),
        false => outcome,
    }
}

fn run_rules(code: &Code, options: &Options) -> Outcome {
    let (mut findings, target) = (Findings::new(code, options), code.chip.target);
    if !target.is_modelled() {
        findings.unsupported(None, &format!("the rules of {target} are not known"));
        return findings.finish();
    }
    if let Some(at) = code.all(Kind::UNKNOWN).next() {
        findings.unsupported(Some(at), why_unknown(code[at].inst));
    }
    for (at, address) in code.returns() {
        match address {
            ReturnAddress::Kept => {}
            ReturnAddress::Restored => findings.assume("a return address that is saved comes back as it was"),
            ReturnAddress::Lost => findings.unsupported(Some(at), "the target of this jump is not known"),
        }
    }
    // llc leaves the end open after `unreachable`, and a shader runs on into its epilog.
    match code.open_end() {
        Some(at) if code.is_handwritten() && code.descriptor().is_some() => {
            findings.unsupported(Some(at), "the kernel runs past its end; a path lacks `s_endpgm`")
        }
        Some(_) => findings.assume("no code that runs after the function's last instruction depends on it"),
        None => {}
    }
    let unreached = code.runs.iter().filter(|run| !run.is_reachable).flat_map(|run| &code.ops[run.ops.clone()]);
    let mut unreached = unreached.filter(|op| !op.accesses.is_empty());
    if !code.has(Kind::UNKNOWN) && unreached.next().is_some() {
        findings.assume("the instructions that no path reaches never run");
    }
    let mut ran = Vec::new();
    for &set in options.sets {
        match set {
            RuleSet::MemoryModel => {
                with_code(options.earlier, |earlier| memory_model::check(code, earlier, &mut findings))
            }
            RuleSet::Waits => waits::check(code, &mut findings),
            RuleSet::Hazards => hazards::check(code, &mut findings),
            RuleSet::SgprHazards if !code.chip.is_gfx12() || code.chip.is_gfx1250() => continue,
            RuleSet::SgprHazards => hazards::check_sgpr_writes(code, &mut findings),
            RuleSet::Resources => match code.descriptor() {
                Some(descriptor) => resources::check(code, descriptor, options.last_mir, &mut findings),
                None => continue,
            },
            RuleSet::Encoding if options.last_mir.is_none() => continue,
            RuleSet::Encoding => with_code(options.last_mir, |mir| {
                mir.into_iter().for_each(|mir| encoding::check(code, mir, &mut findings))
            }),
        }
        ran.push(set);
    }
    Outcome { rules: ran, ..findings.finish() }
}

fn with_code(function: Option<&Function>, run: impl FnOnce(Option<&Code>)) {
    let inline = function.map(InlineCode::new);
    run(function.zip(inline.as_ref()).map(|(function, inline)| Code::new(function, None, inline)).as_ref());
}

fn why_unknown(inst: &Inst) -> &'static str {
    match inst.opcode.name {
        _ if inst.regs().any(|operand| operand.reg.as_virtual().is_some()) => "the code still has virtual registers",
        "S_SETPC_B64" | read::UNRESOLVED => "the target of this jump is not known",
        read::RUNS_ON => "the code runs on past a global label; mark the functions with `.type NAME,@function`",
        "INLINEASM_statement" => "this inline assembly cannot be read; lint the object instead",
        _ if inst.opcode.encoding == Encoding::Unknown => "this instruction is not known",
        _ => "the code still has pseudo-instructions",
    }
}
