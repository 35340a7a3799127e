//! Checks the passes of the stage `virtual` on one function, whose code is at hand after each of them.
//!
//! Refinement is transitive, and a proof of many passes costs little more than that of one. So a chain of passes is tried
//! as a whole, and halved if that fails. Only a single pass gets a verdict other than `proved`. Illegal code may compute
//! what it should, so a pass that writes some is always checked by itself.

use std::sync::Arc;

use gcn_tv_checker::legality::new_faults;
use gcn_tv_checker::{Options, Report};

use super::Candidate;
use crate::record::PassRun;

/// Some of the passes.
pub(super) enum Link<'c, 'a> {
    Proved(&'c [Candidate<'a>], Report),
    /// A pass that is still to be checked.
    Single(&'c Candidate<'a>),
}

/// The run from the input of the first of `passes` to the output of the last.
pub(super) fn joined(passes: &[Candidate]) -> PassRun {
    PassRun { before: passes[0].run.before.clone(), ..passes[passes.len() - 1].run.clone() }
}

pub(super) fn names(passes: &[Candidate]) -> Vec<String> {
    passes.iter().filter_map(|it| it.run.pass.clone()).collect()
}

/// Links that cover `passes`, in their order.
pub(super) fn links<'c, 'a>(passes: &'c [Candidate<'a>], options: &Options) -> Vec<Link<'c, 'a>> {
    let mut tentative = options.clone();
    tentative.is_tentative = true;
    let (mut links, mut rest) = (Vec::new(), passes);
    while let Some(suspect) = rest.iter().position(|pass| is_suspect(&pass.run)) {
        cover(&rest[..suspect], &tentative, &mut links);
        links.push(Link::Single(&rest[suspect]));
        rest = &rest[suspect + 1..];
    }
    cover(rest, &tentative, &mut links);
    links
}

pub(super) fn has_changed(run: &PassRun) -> bool {
    !run.after.as_ref().is_ok_and(|after| Arc::ptr_eq(after, &run.before) || *after == run.before)
}

/// Whether a pass crashed, or wrote illegal code.
pub(super) fn is_suspect(run: &PassRun) -> bool {
    has_changed(run) && !run.after.as_ref().is_ok_and(|after| new_faults(&run.before, after).is_empty())
}

fn cover<'c, 'a>(passes: &'c [Candidate<'a>], tentative: &Options, links: &mut Vec<Link<'c, 'a>>) {
    if passes.len() < 2 {
        return links.extend(passes.iter().map(Link::Single));
    }
    let report = joined(passes).check_computation(Some(names(passes).join(",")), tentative);
    if report.verdict.is_right() {
        return links.push(Link::Proved(passes, report));
    }
    let changed: Vec<_> = (0..passes.len()).filter(|&at| has_changed(&passes[at].run)).collect();
    if changed.len() < 2 {
        links.extend(passes.iter().map(Link::Single));
    } else {
        let (first, second) = passes.split_at(changed[changed.len() / 2]);
        cover(first, tentative, links);
        cover(second, tentative, links);
    }
}
