//! Groups failed members by their likely cause, so that one bug that meets a thousand opcodes is listed once.

use gcn_tv_checker::Verdict;
use gcn_tv_mir::{Function, Inst, Role};

use crate::campaign::{change_of_lanes, difference};
use crate::record::PassRun;

/// A line that members with one cause share. `rules` are those of our pass that fired, if it was ours that ran.
pub(super) fn cause(run: &PassRun, verdict: &Verdict, rules: &[&str]) -> String {
    let detail = match (verdict, &run.after) {
        (Verdict::Refuted(_), Ok(after)) => rewritten(&run.before, after),
        (Verdict::Illegal(faults), _) => {
            without_names(faults.first().and_then(|fault| fault.message.split(": ").next()).unwrap_or_default())
        }
        (Verdict::Unproved { reason, .. }, Ok(after)) => {
            format!(
                "{}, in {}",
                without_names(reason.split([';', '(']).next().unwrap_or_default().trim()),
                rewritten(&run.before, after)
            )
        }
        _ => without_names(&verdict.reason().unwrap_or_default()),
    };
    let by = if rules.is_empty() { String::new() } else { format!(" by {}", rules.join(" and ")) };
    format!("{}{by}: {detail}", verdict.name())
}

/// The change of lanes in the function. Without one, the encoding and source type of the last instruction that the pass
/// made, or else of the last that it removed.
fn rewritten(before: &Function, after: &Function) -> String {
    let [went, came] = difference(before, after);
    if let Some(change) = change_of_lanes(before, &went) {
        return change;
    }
    let tells = |inst: &&Inst| !inst.opcode.operands.is_empty() && inst.opcode.name != "S_ENDPGM";
    went.into_iter().chain(came).rfind(tells).map_or("the order of instructions".into(), |&Inst { opcode, .. }| {
        if opcode.position(Role::DppCtrl).is_some() {
            return "DPP".into();
        }
        let ty = opcode.spec(Role::Src0).map_or(String::new(), |source| format!(" on {:?}", source.ty));
        format!("the encoding {:?}{ty}", opcode.encoding)
    })
}

/// The first line of a message, without the words that name an opcode, a register or a number.
fn without_names(message: &str) -> String {
    let is_name = |word: &str| word.contains(|character: char| character.is_ascii_digit() || "_%$".contains(character));
    let words = message.lines().next().unwrap_or_default().split(' ');
    words.map(|word| if is_name(word) { "…" } else { word }).collect::<Vec<_>>().join(" ")
}
