//! Checks finished code against the LLVM IR that any compiler made it from.
//!
//! The code is linted. A kernel is then tested on whole workgroups, which share LDS and meet at barriers. Last comes the
//! check of one wave, which may prove it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use gcn_tv_checker::{Counterexample, IrFunction, Options, Remark, Report, Runs, Verdict, Version, check_selection};
use gcn_tv_grid::{IrKernel, Mismatch, Tested, Trial};
use gcn_tv_lint::Outcome;
use gcn_tv_lint::read::Loaded;
use gcn_tv_mir::{CallingConvention, Function};
use gcn_tv_semantics::lower::lower;

use crate::finished::Object;
use crate::owed;
use crate::record::{PassRun, Record, as_ir};

/// A function of the IR, and the function of an object that was made of it.
pub(crate) struct Pair<'a> {
    pub input: Function,
    pub object: &'a Object,
    pub index: usize,
    /// The LDS that its launches add, where that is known.
    pub dynamic_lds: Option<u32>,
}

impl Pair<'_> {
    /// The verdict. The proof may take this share of the time.
    pub fn check(&self, file: &str, options: &Options, proof_share: f64) -> Result<Record> {
        let (start, finished) = (Instant::now(), &self.object.functions[self.index]);
        let mut rules = gcn_tv_lint::Options::default();
        rules.listing = Some(&finished.listing);
        let linted = owed::lint(&finished.function, &rules);
        let verdict = match as_ir(&self.input).filter(|_| linted.faults.is_empty()) {
            None => owed::verdict(&linted),
            Some(mut input) => {
                input.target = finished.function.target;
                // The code does not say whether its compiler was allowed to fuse.
                input.contracts = true;
                let code = Loaded::new(&self.object.bytes, &self.object.functions, self.index)?;
                let compared =
                    catch_unwind(AssertUnwindSafe(|| self.compare(&input, &code, &linted, options, proof_share)));
                compared.unwrap_or_else(|_| {
                    unproved("the checker failed, which is a bug in gcn-tv".into(), Runs::default())
                })
            }
        };
        Ok(self.record(file, Report::new(verdict, start.elapsed()), Some(linted)))
    }

    pub fn record(&self, file: &str, report: Report, linted: Option<Outcome>) -> Record {
        let mut before = self.input.clone();
        before.target = self.object.functions[self.index].function.target;
        let before = Arc::new(before);
        let run = PassRun { pass: None, instance: 0, before: before.clone(), after: Ok(before), llc: None };
        let mut record = Record::new(file, run, report).with_lint(linted);
        record.evidence = None;
        if !matches!(record.report.verdict, Verdict::Illegal(_)) {
            record.text = Some(describe(&record.report.verdict));
        }
        record
    }

    fn compare(
        &self,
        input: &IrFunction,
        code: &Loaded,
        linted: &Outcome,
        options: &Options,
        proof_share: f64,
    ) -> Verdict {
        let (start, is_kernel) = (Instant::now(), self.input.abi.convention == CallingConvention::Kernel);
        if is_kernel && code.signature.is_none() {
            return Verdict::Unsupported(Remark::new("a kernel without a descriptor", Version::After, 0));
        }
        let tested = match is_kernel.then(|| self.test(input, code, options)).transpose() {
            Ok(tested) => tested.unwrap_or_default(),
            Err(unsupported) => return Verdict::Unsupported(unsupported),
        };
        if let Some(mismatch) = tested.mismatch {
            return Verdict::Refuted(Box::new(counterexample(mismatch, code)));
        }
        let mut runs = Runs::default();
        (runs.tried, runs.compared, runs.blocks, runs.blocks_reached) =
            (tested.tried, tested.compared, tested.blocks, tested.blocks_reached);
        let mut options = options.clone();
        let limit = options.time_limit;
        (options.time_limit, options.leaves_to_final) =
            (limit.saturating_sub(start.elapsed()).min(limit.mul_f64(proof_share)), true);
        let of_one_wave = match () {
            _ if code.uses_addresses => {
                unproved("its addresses of functions and data are only tested".into(), Runs::default())
            }
            _ if !is_kernel => unproved("an object does not say how a function is called".into(), Runs::default()),
            _ => check_selection(input, &code.function, &options).verdict,
        };
        let reason = match (of_one_wave, &linted.unsupported) {
            (verdict @ Verdict::Refuted(_), _) => return verdict,
            (_, Some(unsupported)) => format!("lint cannot follow all paths: {unsupported}"),
            (verdict @ Verdict::Proved { .. }, None) => return verdict,
            (verdict, None) => verdict.reason().unwrap_or_default(),
        };
        match tested.obstacle.filter(|_| runs.compared == 0) {
            Some(obstacle) => unproved(format!("{reason}\n  no launch could be compared: {obstacle}"), runs),
            None => unproved(reason, runs),
        }
    }

    fn test(&self, input: &IrFunction, code: &Loaded, options: &Options) -> Result<Tested, Remark> {
        let deadline = Instant::now() + options.time_limit / 2;
        let remark = |side| move |it: gcn_tv_semantics::lower::Unsupported| Remark::new(it.construct, side, it.line);
        let reference =
            IrKernel::new(&input.module, &input.name, input.target, Some(code)).map_err(remark(Version::Before))?;
        let program = lower(&code.function, &[]).map_err(remark(Version::After))?;
        Ok(Trial::new(&reference, code, &program, self.dynamic_lds, options.seed).run(deadline))
    }
}

fn unproved(reason: String, runs: Runs) -> Verdict {
    Verdict::Unproved { reason, runs }
}

/// What the launches showed, in one line.
pub(crate) fn launches(runs: Runs) -> String {
    let Runs { compared, tried, blocks, blocks_reached, .. } = runs;
    format!("no difference in {compared} launches of {tried} tried, which reach {blocks_reached} of {blocks} blocks")
}

fn describe(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Unproved { reason, runs } if runs.compared > 0 => format!("unproved: {reason}\n  {}", launches(*runs)),
        verdict => verdict.to_string(),
    }
}

fn counterexample(
    Mismatch { what, expected, actual, lane, inputs, site, cause }: Mismatch,
    code: &Loaded,
) -> Counterexample {
    let first = match site.map(|site| code.site(site)) {
        Some(site) if site.line.is_some() => Remark::new(site.text, Version::After, site.line.unwrap_or(0)),
        Some(site) => Remark::new(site.to_string(), Version::After, 0),
        None => Remark::new("(its end)", Version::After, 0),
    };
    let mut counterexample = Counterexample::of_launch(what, [expected, actual], inputs, first);
    (counterexample.lane, counterexample.cause) = (lane.map(Into::into), Some(cause));
    counterexample
}
