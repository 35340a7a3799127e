//! Finds values of which the IR does not say on which lanes they are computed.
//!
//! What a *marker* such as `llvm.amdgcn.strict.wwm` reads is computed on all lanes, but only for as long as the marker has
//! a use. So another use of that value may find it computed on all lanes or on the active ones, as llc pleases. The two
//! differ if the computation looks across lanes.

use gcn_tv_ir::{Body, Instruction, Value};

const MARKERS: [&str; 3] = ["wwm", "strict.wwm", "strict.wqm"];

fn intrinsic(instruction: &Instruction) -> Option<&str> {
    instruction.operation.call()?.callee_name()?.strip_prefix("llvm.amdgcn.")
}

fn is_marker(instruction: &Instruction) -> bool {
    intrinsic(instruction).is_some_and(|name| MARKERS.iter().any(|marker| name.starts_with(marker)))
}

fn sources(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let operands = instruction.operation.operands().into_iter();
    operands.filter_map(|it| if let Value::Local(local) = it.value { Some(local.0 as usize) } else { None })
}

/// Whether a value that an intrinsic has computed for a marker is also used without it.
pub(super) fn is_used_both_ways(body: &Body) -> bool {
    if !body.instructions.iter().any(is_marker) {
        return false;
    }
    let (mut definitions, mut users) = (vec![None; body.locals.len()], vec![Vec::new(); body.locals.len()]);
    for instruction in &body.instructions {
        instruction.result.into_iter().for_each(|local| definitions[local.0 as usize] = Some(instruction));
        sources(instruction).for_each(|local| users[local].push(instruction));
    }
    // What a marker or `set.inactive` reads has its own lanes.
    let is_boundary =
        |it: &Instruction| is_marker(it) || intrinsic(it).is_some_and(|it| it.starts_with("set.inactive"));
    let (mut is_whole, mut suspects) = (vec![false; body.locals.len()], Vec::new());
    let mut open: Vec<_> = body.instructions.iter().filter(|it| is_marker(it)).flat_map(sources).collect();
    while let Some(local) = open.pop() {
        let is_new = !std::mem::replace(&mut is_whole[local], true);
        if let Some(definition) = definitions[local].filter(|it| is_new && !is_boundary(it)) {
            suspects.extend(intrinsic(definition).filter(|name| !name.contains(".id.")).map(|_| local));
            open.extend(sources(definition));
        }
    }
    let mut is_seen = vec![false; body.locals.len()];
    while let Some(local) = suspects.pop() {
        for user in users[local].iter().filter(|it| !is_marker(it)) {
            let Some(result) = user.result.map(|it| it.0 as usize).filter(|&it| is_whole[it]) else { return true };
            suspects.extend((!std::mem::replace(&mut is_seen[result], true)).then_some(result));
        }
    }
    false
}
