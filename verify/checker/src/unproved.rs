//! Words an `unproved` verdict: what stopped the proof, the instructions that did not meet, and what to try.
//!
//! The first line names the obstacle and no place, so that runs can be grouped by it. Nothing here is evidence.

use std::collections::VecDeque;
use std::fmt::{Display, Write};

use gcn_tv_mir::{Function, Inst, Operand, Reg, RegOperand, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Version;
use crate::mir_side::inst_at;
use crate::proof::Gap;
use crate::side::Side;

/// Why a change that misleads runs gets none.
pub(crate) const NO_RUNS: &str = "no random run was tried, since the two may then differ although the output is right";

/// The reason of the verdict. `of_runs` is what the random runs have to add.
pub(crate) fn reason(gap: &Gap, functions: [&Function; 2], of_runs: impl Iterator<Item = String>) -> String {
    let insts = [0, 1].map(|index| inst_at(functions[index], gap.sites[index]?));
    let mut text = gap.reason.clone();
    show(&mut text, functions, insts);
    if let [Some(before), Some(after)] = insts
        && are_alike(before, after)
        && let Some(sources) = first_unlike_sources(functions, [before, after])
    {
        text += "\n  what they read is first computed differently by";
        show(&mut text, functions, sources.map(Some));
    }
    of_runs.for_each(|remark| _ = write!(text, "\n  {remark}"));
    text + "\n  try: " + advice(gap, insts.iter().any(Option::is_some))
}

/// The reason of a verdict for which no proof was tried.
pub(crate) fn with_remarks(reason: &str, of_runs: impl Iterator<Item = String>) -> String {
    of_runs.fold(reason.into(), |text, remark| text + "\n  " + &remark)
}

/// As [`reason`], for sides that are not both machine code.
pub(crate) fn reason_of_sides(gap: &Gap, sides: [Side; 2], of_runs: impl Iterator<Item = String>) -> String {
    let mut text = gap.reason.clone();
    for ((side, site), version) in sides.into_iter().zip(gap.sites).zip([Version::Before, Version::After]) {
        site.into_iter().for_each(|site| show_line(&mut text, side.line(site), version, side.text(site)));
    }
    of_runs.for_each(|remark| _ = write!(text, "\n  {remark}"));
    text + "\n  try: " + advice(gap, gap.sites.iter().any(Option::is_some))
}

fn show_line(text: &mut String, line: u32, side: Version, instruction: impl Display) {
    let line = if line == 0 { "in".into() } else { format!("line {line} of") };
    _ = write!(text, "\n    {line} the {side}: {instruction}");
}

fn advice(gap: &Gap, has_place: bool) -> &'static str {
    match (gap.ran_out_of_time, has_place) {
        (true, _) => "a longer --timeout",
        (_, true) => "cut the function down to these instructions, or `gcn-tv run` both sides on a state of your own",
        _ => "read the diff of the two sides, or `gcn-tv run` both on a state of your own",
    }
}

fn show(text: &mut String, functions: [&Function; 2], insts: [Option<&Inst>; 2]) {
    for ((function, inst), side) in functions.into_iter().zip(insts).zip([Version::Before, Version::After]) {
        inst.into_iter().for_each(|inst| show_line(text, inst.line, side, function.show(inst)));
    }
}

/// Whether two instructions differ in nothing but their virtual registers and what they claim of them.
fn are_alike(a: &Inst, b: &Inst) -> bool {
    let same = |pair: (&Operand, &Operand)| match pair {
        (Operand::Reg(a), Operand::Reg(b)) => {
            a.sub == b.sub && (a.reg == b.reg || matches!((a.reg, b.reg), (Reg::Virtual(_), Reg::Virtual(_))))
        }
        (a, b) => a == b,
    };
    a.opcode == b.opcode && a.operands.len() == b.operands.len() && a.operands.iter().zip(&b.operands).all(same)
}

/// Follows the operands of two alike instructions back, to the nearest two definitions that are not alike.
fn first_unlike_sources<'a>(functions: [&'a Function; 2], readers: [&'a Inst; 2]) -> Option<[&'a Inst; 2]> {
    let definitions = functions.map(|function| {
        let defined = |inst: &'a Inst| inst.regs().filter(|reg| reg.is_def()).filter_map(vreg).map(move |v| (v, inst));
        function.insts().flat_map(defined).collect::<FxHashMap<_, _>>()
    });
    let (mut pending, mut seen) = (VecDeque::from([readers]), FxHashSet::default());
    while let Some([before, after]) = pending.pop_front() {
        if !are_alike(before, after) {
            return Some([before, after]);
        }
        let reads = before.regs().zip(after.regs()).filter(|(read, _)| !read.is_def());
        let fresh = reads.filter_map(|(a, b)| vreg(a).zip(vreg(b))).filter(|&pair| seen.insert(pair));
        pending.extend(fresh.filter_map(|(a, b)| Some([*definitions[0].get(&a)?, *definitions[1].get(&b)?])));
    }
    None
}

fn vreg(operand: &RegOperand) -> Option<VReg> {
    match operand.reg {
        Reg::Virtual(vreg) => Some(vreg),
        _ => None,
    }
}
