//! Why random runs showed nothing.

use std::collections::BTreeMap;

use gcn_tv_semantics::concrete::{Ending, FlawKind, Run};
use gcn_tv_semantics::program::EventKind;

use crate::Assumption;
use crate::side::Side;

/// How often each cause has made a run void.
#[derive(Default)]
pub(super) struct Voids(BTreeMap<String, u32>);

impl Voids {
    /// Counts an input on which the input function made `run`. `differed` says that a difference was seen on it.
    pub fn add(&mut self, side: Side, run: &Run, differed: bool) {
        let returns = run.events.last().is_some_and(|last| last.event.kind == EventKind::End);
        let cause = match run.flaw {
            Some(flaw) => {
                let what = match flaw.kind {
                    FlawKind::UnknownBranch => "a branch depends on undefined or approximate bits".into(),
                    FlawKind::UnknownAddress => "a store's address depends on undefined or approximate bits".into(),
                    FlawKind::Broken(assumption) => format!("the state breaks {}", Assumption::from(assumption)),
                };
                format!("{what}, at `{}`", side.text(flaw.site))
            }
            None if run.ending != Ending::Finished => "the input's loops did not end in time".into(),
            None if !returns => "the input reached no return and no S_ENDPGM".into(),
            None if differed => "the two differed only where lanes race, or alias facts or alignments fail".into(),
            None => "what the two sides did rests on undefined bits, or on an instruction that is not modelled".into(),
        };
        *self.0.entry(cause).or_default() += 1;
    }

    /// The cause that was met most often.
    pub fn commonest(&self) -> &str {
        let commonest = self.0.iter().max_by_key(|&(_, count)| count);
        commonest.map_or("the time limit came before the first", |(cause, _)| cause)
    }
}
