//! The keys by which failures of one cause are known, and which failures are worth reducing.

use std::collections::BTreeSet;

use gcn_tv_checker::Verdict;
use gcn_tv_generator::ir::Sample;

use super::setup::Setup;
use crate::campaign::State;
use crate::owed;
use crate::reduction::cause;
use crate::system::process::NO_RESULT;

/// What takes one operation down another path of llc: vectors, scalar registers, and some widths.
const SHAPES: [&str; 5] = ["<", "inreg", "i16", "i64", "double"];

/// How a function fails, in terms that reduction leaves as they are.
pub(super) fn symptom(verdict: &Verdict) -> String {
    let detail = match verdict {
        Verdict::Illegal(faults) => owed::rule_of(&faults[0]).map(String::from),
        Verdict::Crashed(message) => Some(cause::general(message).split([':']).take(4).collect()),
        _ => None,
    };
    format!("{} {}", verdict.name(), detail.unwrap_or_default()).trim_end().into()
}

/// The key that findings of one cause share: the pass, and the operations of the reduced IR.
pub(crate) fn cause_of(pass: &str, source: &str) -> String {
    let operations: BTreeSet<_> = Sample::all_of(source).iter().flat_map(Sample::operations).collect();
    format!("{pass}: {}", Vec::from_iter(operations).join(" "))
}

/// Whether a key has the start of a `known` one, and all its operations.
pub(crate) fn is_covered(key: &str, known: &str) -> bool {
    let ((head, own), (known_head, needed)) =
        (key.rsplit_once(": ").unwrap_or((key, "")), known.rsplit_once(": ").unwrap_or((known, "")));
    head == known_head
        && own.is_empty() == needed.is_empty()
        && needed.split_whitespace().all(|operation| own.split(' ').any(|it| it == operation))
}

/// A failure's selector and symptom.
pub(super) fn head(setup: &Setup, verdict: &Verdict) -> String {
    format!("{} {}", if setup.is_global_isel() { "GlobalISel" } else { "SelectionDAG" }, symptom(verdict))
}

/// The head of a failure, and unless it is a crash, its operations and shapes.
pub(super) fn key(head: &str, sample: &Sample) -> String {
    if head.contains(" crashed ") {
        return format!("{head}: ");
    }
    let text = Sample::module([sample]);
    let shapes = SHAPES.into_iter().filter(|shape| text.contains(shape)).map(String::from);
    format!("{head}: {}", Vec::from_iter(sample.operations().into_iter().chain(shapes)).join(" "))
}

/// For code that breaks a rule, the rule and the kind of instruction that began it. Any IR may lead to such code.
pub(super) fn breach(verdict: &Verdict) -> Option<String> {
    let Verdict::Illegal(faults) = verdict else { return None };
    let kind: Vec<_> = owed::producer_of(faults.get(1)?)?.split('_').take(2).collect();
    Some(format!("{}: {}", symptom(verdict), kind.join("_")))
}

pub(super) fn is_hang(symptom: &str) -> bool {
    symptom.contains(NO_RESULT)
}

/// Whether llc is known to hang. Further hangs are only counted, so it is not worth waiting to be sure of them.
pub(super) fn has_hang(state: &State) -> bool {
    state.symptoms.keys().any(|key| is_hang(key))
}

/// A few causes make most failures, and reducing costs far more than finding. So a failure that has all the operations
/// of a reduced one, or its `breach`, is reduced ever more seldom.
pub(super) fn is_due(state: &mut State, head: &str, sample: &Sample, breach: Option<&String>) -> bool {
    let own = key(head, sample);
    let is_alike = |known: &String| is_covered(&own, known) || Some(known) == breach;
    let known = state.symptoms.iter_mut().filter(|(known, _)| is_alike(known)).max_by_key(|it| *it.1);
    known.is_none_or(|(_, count)| {
        *count += 1;
        !head.contains(" crashed ") && count.is_power_of_two() && *count > 2
    })
}

#[cfg(test)]
mod tests {
    use gcn_tv_checker::{Remark, Verdict, Version};

    use super::breach;

    #[test]
    fn a_breach_is_a_rule_and_a_kind_of_instruction() {
        let of = |producer: &str| {
            let messages = ["v8 is read too early [read-before-wait]; wait".into(), format!("  from `{producer}`")];
            breach(&Verdict::Illegal(messages.map(|message| Remark::new(message, Version::After, 0)).into()))
        };
        assert_eq!(of("$vgpr8 = DS_READ_B32 $vgpr1").as_deref(), Some("illegal read-before-wait: DS_READ"));
        assert_eq!(of("$vgpr8 = DS_READ_U16 $vgpr2"), of("$vgpr8 = DS_READ_B32 $vgpr1"));
        assert_ne!(of("$vgpr8 = FLAT_LOAD_DWORD $vgpr0_vgpr1"), of("$vgpr8 = DS_READ_B32 $vgpr1"));
    }
}
