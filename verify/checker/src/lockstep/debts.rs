//! What is compared once all nodes have run, since an allocator may compute a value anew far from where it first was.

use std::collections::{BTreeMap, BTreeSet};

use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::term::Term;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Mismatch;
use crate::side::{Bytes, Descriptions, Support};
use crate::{Assumption, Version};

pub(super) const NEW_FLAG: &str = "the output has a flag or an assumption that the input does not";

/// A scalar load of bytes that never change. Its value depends on its address alone.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub value: Term,
    pub bytes: Bytes,
    pub is_dereferenceable: bool,
    /// How many events that may end the wave came before it since the node.
    pub exits: u32,
}

/// A computed value, with a hash of the flags that may spoil it, or 0.
pub(super) type Computed = (Term, u64);

/// What the two programs did from one node on.
#[derive(Default)]
pub(super) struct Debts {
    pub constants: [Vec<Constant>; 2],
    /// The results that are said to raise no exception, which holds of a value wherever it is computed.
    pub quiet: [Vec<(Term, Site)>; 2],
    pub results: [Vec<(Computed, Site)>; 2],
    /// The results of the output that have a flag which the input does not have here.
    pub moved: Vec<(Computed, Site)>,
    pub assumptions: BTreeSet<Assumption>,
}

/// By rank, the debts of each node and the ranks that lead to it. Rank 0 is the caller.
pub(super) type Nodes<'a> = BTreeMap<u32, (&'a Debts, Vec<u32>)>;

/// Checks the debts of all nodes, and returns what the proof rests on.
pub(super) fn settle(nodes: &Nodes, descriptions: &dyn Descriptions) -> Result<BTreeSet<Assumption>, Mismatch> {
    let debts = || nodes.values().map(|node| node.0);
    check_constants(nodes, descriptions)?;
    check_flags(&debts().collect::<Vec<_>>())?;
    let trusts_facts = debts().any(|debts| !debts.constants[1].is_empty()).then_some(Assumption::AliasFacts);
    Ok(debts().flat_map(|debts| debts.assumptions.iter().copied()).chain(trusts_facts).collect())
}

/// The output may load a constant that the input calls dereferenceable, or that it has loaded on every path so far.
fn check_constants(nodes: &Nodes, descriptions: &dyn Descriptions) -> Result<(), Mismatch> {
    let mut by_input = FxHashMap::<Term, Vec<(u32, Constant)>>::default();
    for (&rank, (debts, _)) in nodes {
        debts.constants[0].iter().for_each(|&load| by_input.entry(load.value).or_default().push((rank, load)));
    }
    // The nodes at whose end the input has surely made a load, with the load that it must support unless all do.
    let mut covered = FxHashSet::default();
    for (&rank, (debts, sources)) in nodes {
        for load in &debts.constants[1] {
            let fail = Mismatch::at("a load has no counterpart", Version::After, load.bytes.site);
            let all = by_input.get(&load.value).ok_or(fail)?;
            let supports = |old: &Constant| descriptions.support(old.bytes, load.bytes, false) == Support::Full;
            let at = |rank| all[all.partition_point(|it| it.0 < rank)..].iter().take_while(move |it| it.0 == rank);
            if at(rank).any(|(_, old)| old.exits <= load.exits && supports(old)) {
                continue;
            }
            let all_support = all.iter().all(|(_, old)| supports(old));
            let may_be_anywhere = all_support && all.iter().all(|(_, old)| old.is_dereferenceable);
            let mut pending = if may_be_anywhere { Vec::new() } else { sources.clone() };
            while let Some(earlier) = pending.pop() {
                let key = (load.value, earlier, (!all_support).then_some(load.bytes.site));
                if !at(earlier).any(|(_, old)| supports(old)) && covered.insert(key) {
                    pending.extend(&nodes.get(&earlier).ok_or(fail)?.1);
                }
            }
        }
    }
    Ok(())
}

/// The instructions of both programs whose flags may spoil a value that the input also computes with other flags. Both
/// are one term, so the proof cannot tell which of them a later instruction reads.
pub(super) fn twins(nodes: &Nodes) -> [FxHashSet<Site>; 2] {
    let results = |side: usize| nodes.values().flat_map(move |node| &node.0.results[side]);
    let flags_of = flags_by_result(results(0));
    let kept: FxHashSet<Computed> =
        results(1).map(|it| it.0).filter(|it| it.1 != 0 && flags_of.get(&it.0) == Some(&None)).collect();
    [0, 1].map(|side| results(side).filter(|it| kept.contains(&it.0)).map(|it| it.1).collect())
}

/// For each result, its flags if they are always the same.
fn flags_by_result<'a>(results: impl Iterator<Item = &'a (Computed, Site)>) -> FxHashMap<Term, Option<u64>> {
    let mut flags_of = FxHashMap::default();
    for &((result, flags), _) in results {
        flags_of.entry(result).or_insert(Some(flags)).take_if(|known| *known != flags);
    }
    flags_of
}

fn check_flags(debts: &[&Debts]) -> Result<(), Mismatch> {
    // A flag spoils only its result. If the input never has that without the flag, it is as spoilt wherever it is used.
    let flags_of = flags_by_result(debts.iter().flat_map(|it| &it.results[0]));
    let is_new = |(result, flags): Computed| flags_of.get(&result) != Some(&Some(flags));
    let moved = debts.iter().flat_map(|it| &it.moved).filter(|it| is_new(it.0)).map(|it| it.1);
    let quiet: FxHashSet<Term> = debts.iter().flat_map(|it| &it.quiet[0]).map(|it| it.0).collect();
    let loud = debts.iter().flat_map(|it| &it.quiet[1]).filter(|it| !quiet.contains(&it.0)).map(|it| it.1);
    moved.chain(loud).next().map_or(Ok(()), |site| Err(Mismatch::at(NEW_FLAG, Version::After, site)))
}
