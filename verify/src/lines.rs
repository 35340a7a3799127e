//! Makes the line numbers in a verdict mean a file that the user can open.
//!
//! Nobody sees the text that llc wrote, so a line of it becomes that of the function's print, which is what `--out`
//! keeps.

use std::collections::HashMap;
use std::sync::Arc;

use gcn_tv_checker::{Remark, Verdict, Version};
use gcn_tv_mir::{Function, ReadOptions};

use crate::record::PassRun;

/// Moves the lines of `run` and of its verdict into the prints. With `keeps_input`, those of the input stay.
pub(crate) fn point_into_prints(run: &mut PassRun, verdict: &mut Verdict, keeps_input: bool) {
    if verdict.is_right() || matches!(verdict, Verdict::Crashed(_) | Verdict::Unsupported(Remark { line: None, .. })) {
        return;
    }
    // The print of LLVM IR has the lines that it had.
    let before = (!keeps_input && !run.before.is_ir()).then(|| renumber(&mut run.before));
    let after = run.after.as_mut().ok().filter(|after| !after.is_ir()).map(renumber);
    let moved = |side, line| match if side == Version::Before { &before } else { &after } {
        Some(lines) => lines.get(&line).copied(),
        None => Some(line),
    };
    let move_remark = |remark: &mut Remark| remark.line = remark.line.and_then(|line| moved(remark.side, line));
    match verdict {
        Verdict::Refuted(witness) => move_remark(&mut witness.first_difference),
        Verdict::Illegal(faults) => faults.iter_mut().for_each(move_remark),
        Verdict::Unsupported(construct) => move_remark(construct),
        Verdict::Unproved { reason, .. } => {
            let move_line = |text: &str| {
                let (line, rest) = text.strip_prefix("    line ")?.split_once(" of the ")?;
                let side = if rest.starts_with("input") { Version::Before } else { Version::After };
                let place = moved(side, line.parse().ok()?).map_or("in".into(), |line| format!("line {line} of"));
                Some(format!("    {place} the {rest}"))
            };
            *reason = reason.lines().map(|text| move_line(text).unwrap_or(text.into())).collect::<Vec<_>>().join("\n");
        }
        Verdict::Identical | Verdict::Proved { .. } | Verdict::Crashed(_) => {}
    }
}

/// Gives each instruction its line in the function's print, and returns the new lines by the old.
fn renumber(function: &mut Arc<Function>) -> HashMap<u32, u32> {
    let options = ReadOptions::for_target(function.target, function.dialect);
    let Ok(printed) = Function::parse(&function.to_string(), &options) else { return HashMap::new() };
    let moves = function.insts().zip(printed.insts()).map(|(old, new)| (old.line, new.line)).collect();
    number(Arc::make_mut(function), printed.insts().map(|inst| inst.line));
    moves
}

/// Gives the instructions these lines, in the order of the blocks' layout.
pub(crate) fn number(function: &mut Function, mut lines: impl Iterator<Item = u32>) {
    for block in function.layout.clone() {
        function[block].insts.iter_mut().zip(&mut lines).for_each(|(inst, line)| inst.line = line);
    }
}
