//! The stage `final`: the rules of `lint` on the last MIR and on llc's object, and the pass to blame for a fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use gcn_tv_lint::read::{CodeObject, Finished};
use gcn_tv_lint::{Options, Outcome, Rule, RuleSet};
use gcn_tv_mir::{Function, Generation};

use super::pipeline::Compilation;
use crate::finished::Tools;
use crate::owed::{self, OF_MIR};
use crate::record::PassRun;

impl Compilation<'_> {
    /// What the rules find in the code that `last` ends with. For a fault, also the run of the pass that owed it, whose
    /// output the outcome is then about.
    pub(super) fn last_stage(&self, last: &PassRun) -> Result<(PassRun, Outcome)> {
        let (code, mut options) = (&*last.before, Options::default());
        options.sets = &OF_MIR;
        let mut outcome = owed::lint(code, &options);
        // Fences leave no trace of their own, so they are checked where they still can be placed.
        if let Some(waited) =
            self.position_of(RuleSet::Waits).filter(|_| code.embedded_ir().is_none_or(|[_, own]| has_fences(own)))
        {
            let fenced = self.fences(waited, code)?;
            if let Some(fault) = fenced.faults.first() {
                let run = self.stretch(waited..waited + 1, &code.name)?;
                return Ok(self.blame(fault.rule, &code.name)?.unwrap_or((run, fenced)));
            }
            outcome.assumes.remove(gcn_tv_lint::FENCES_ASSUMED);
            outcome.extend(fenced);
        }
        if let Some(fault) =
            outcome.faults.iter().filter(|fault| owed::is_llcs(fault)).min_by_key(|fault| fault.rule.set())
        {
            return Ok(self.blame(fault.rule, &code.name)?.unwrap_or((last.clone(), outcome)));
        }
        // Inline assembly that cannot be read in MIR can still be in the object.
        let is_hopeless = outcome.unsupported.is_some() && code.insts().all(|inst| inst.as_inline_asm().is_none());
        if !outcome.faults.is_empty() || is_hopeless {
            return Ok((last.clone(), outcome));
        }
        if code.target.generation() < Generation::Gfx8 {
            outcome.assumes.insert("the object and its descriptor match the MIR; LLVM has no disassembler to show it");
            return Ok((last.clone(), outcome));
        }
        let is_own = |it: &&Finished| it.function.name == code.name && it.function.target.cpu() == code.target.cpu();
        let found = self.object().map(|functions| functions.iter().find(is_own));
        let encoded = match found {
            Ok(Some(Finished { function, listing })) => {
                // The object has the waits of the MIR if it has its instructions, and MIR says more about them.
                let sets = [RuleSet::Hazards, RuleSet::Resources, RuleSet::Encoding];
                (options.listing, options.last_mir) = (Some(listing), Some(code));
                options.sets = if outcome.unsupported.is_some() { &RuleSet::ALL } else { &sets };
                owed::lint(function, &options)
            }
            Ok(None) => Outcome::unsupported("the object has no symbol for the function"),
            Err(why) => Outcome::unsupported(&format!("the object cannot be read: {why}")),
        };
        let pass =
            encoded.faults.first().filter(|_| outcome.unsupported.is_none()).map(|_| RuleSet::Encoding.pass().into());
        outcome.extend(encoded);
        Ok((PassRun { pass, ..last.clone() }, outcome))
    }

    /// What the rules of the memory model find in the output of the pass at `waited`, and in the last `code`.
    fn fences(&self, waited: usize, code: &Function) -> Result<Outcome> {
        let lint = |earlier: Option<&Arc<Function>>, with_waits: &Function| {
            let mut outcome = owed::lint_set(with_waits, RuleSet::MemoryModel, earlier.map(Arc::as_ref), &[]);
            outcome.extend(owed::lint_set(code, RuleSet::MemoryModel, Some(with_waits), &[]));
            outcome
        };
        let (start, name) = (self.position_of(RuleSet::MemoryModel), &code.name);
        let glimpses = start.and_then(|start| self.glimpse(start, name)).zip(self.glimpse(waited + 1, name));
        match glimpses.map(|(earlier, with_waits)| lint(Some(earlier), with_waits)) {
            Some(outcome) if outcome.faults.is_empty() && outcome.unsupported.is_none() => Ok(outcome),
            _ => Ok(lint(start.map(|at| self.function_at(at, name)).transpose()?, self.function_at(waited + 1, name)?)),
        }
    }

    /// Where the pass that establishes a set stands. Before LLVM 21, the hazard recognizer also kept gfx12's SGPRs.
    pub(super) fn position_of(&self, set: RuleSet) -> Option<usize> {
        let find = |set: RuleSet| self.passes.iter().rposition(|pass| pass == set.pass());
        find(set)
            .or_else(|| find(RuleSet::Hazards).filter(|_| set == RuleSet::SgprHazards))
            .filter(|at| self.range.contains(at))
    }

    /// What the output of the pass at `position` lacks of a set.
    fn owed_at(&self, set: RuleSet, position: usize, name: &str) -> Result<Outcome> {
        // Up to the pass that inserts waits the fences must be honoured, and from there on what was made of them.
        let is_early = Some(position) <= self.position_of(RuleSet::Waits);
        let start = if is_early { self.position_of(RuleSet::MemoryModel) } else { Some(position) };
        let earlier = start.map(|start| self.function_at(start, name)).transpose()?;
        Ok(owed::lint_set(self.function_at(position + 1, name)?, set, earlier.map(Arc::as_ref), &[]))
    }

    /// The first pass, from the one that establishes the rule on, whose output breaks it.
    fn blame(&self, rule: Rule, name: &str) -> Result<Option<(PassRun, Outcome)>> {
        for position in self.position_of(rule.set()).into_iter().flat_map(|owner| owner..self.range.end) {
            let outcome = self.owed_at(rule.set(), position, name)?;
            if outcome.faults.iter().any(|fault| fault.rule == rule) {
                return Ok(Some((self.stretch(position..position + 1, name)?, outcome)));
            }
        }
        Ok(None)
    }

    fn object(&self) -> Result<&[Finished], &String> {
        let read = || -> Result<_> {
            let flags = [&self.flags[..], &["-filetype=obj".into()]].concat();
            let bytes = self.llc.run(&flags, &self.input, self.limit_up_to(self.passes.len()))?.stdout;
            ensure!(!bytes.is_empty() || !self.listing.is_new, "llc writes none under the new pass manager");
            let targets: Vec<_> = self.functions(self.passes.len())?.iter().map(|function| function.target).collect();
            let features = if targets.iter().any(|target| target.wave_size() == 64) { "+wavefrontsize64" } else { "" };
            let mut functions = Vec::new();
            let readable = targets.iter().filter(|target| target.generation() >= Generation::Gfx8);
            for processor in readable.map(|target| target.cpu()).collect::<BTreeSet<_>>() {
                let object = CodeObject::parse_for(&bytes, Some(processor))?;
                functions.extend(Tools::For(self.llc).disassemble(&object, &bytes, features)?);
            }
            Ok(functions)
        };
        self.object.get_or_init(|| read().map_err(|error| format!("{error:#}"))).as_deref()
    }
}

/// Whether IR has fences, or waits of its own that must be kept.
pub(super) fn has_fences(ir: &str) -> bool {
    ir.contains(" fence ") || ir.contains("@llvm.amdgcn.s.wait")
}
