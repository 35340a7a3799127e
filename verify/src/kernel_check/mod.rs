//! Checks finished code against the LLVM IR that any compiler made it from.
//!
//! The code is linted. A kernel is then tested on whole workgroups, which share LDS and meet at barriers. Last comes the
//! check of one wave, which may prove it.

mod one_wave;
mod replay;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use gcn_tv_checker::{Counterexample, IrFunction, Options, Remark, Report, Runs, Verdict, Version};
use gcn_tv_grid::{IrKernel, Mismatch, Tested, Trial};
use gcn_tv_lint::Outcome;
use gcn_tv_lint::read::Loaded;
use gcn_tv_mir::{CallingConvention, Encoding, Function, Inst};
use gcn_tv_semantics::lower::lower;

use self::replay::Sources;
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
    /// Where a launch that shows a difference is kept.
    pub out: Option<&'a Path>,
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
                input.contracts = has_sums(&input);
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
            record.text =
                Some(describe(&record.report.verdict, self.input.abi.convention == CallingConvention::Kernel));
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
            let sources = Sources {
                name: &input.name,
                target: input.target,
                ir: input.module.text(),
                object: &self.object.bytes,
            };
            let kept = self.out.map(|out| replay::keep(out, &sources, &mismatch.replay, mismatch.size));
            let mut counterexample = counterexample(mismatch, code);
            counterexample.replay = kept.map(|kept| match kept {
                Ok(script) => format!("sh {}", script.display()),
                Err(why) => format!("not kept: {why:#}"),
            });
            return Verdict::Refuted(Box::new(counterexample));
        }
        let mut runs = Runs::default();
        (runs.tried, runs.compared, runs.blocks, runs.blocks_reached) =
            (tested.tried, tested.compared, tested.blocks, tested.blocks_reached);
        let mut options = options.clone();
        let limit = options.time_limit;
        (options.time_limit, options.leaves_to_final) =
            (limit.saturating_sub(start.elapsed()).min(limit.mul_f64(proof_share)), true);
        let of_one_wave = one_wave::check(input, code, is_kernel, &options);
        if let Verdict::Unproved { runs: own, .. } = of_one_wave
            && !is_kernel
        {
            runs = own;
        }
        let reason = match (of_one_wave, &linted.unsupported) {
            (Verdict::Refuted(witness), _) => match one_wave::doubt(input, &code.function, &witness) {
                Some(doubt) => format!("one wave shows a difference, but {doubt}"),
                None => return Verdict::Refuted(witness),
            },
            (_, Some(unsupported)) => format!("lint cannot follow all paths: {unsupported}"),
            (Verdict::Proved { .. }, None)
                if !linted.notes.is_empty() || !one_wave::keeps_memory_in_order(&code.function) =>
            {
                "its values are proved, but not that it waits wherever it must".into()
            }
            (verdict @ Verdict::Proved { .. }, None) => return verdict,
            (verdict, None) => verdict.reason().unwrap_or_default(),
        };
        match tested.obstacle.filter(|_| runs.compared == 0) {
            Some(obstacle) => unproved(format!("{reason}\n  no launch could be compared: {obstacle}"), runs),
            None => unproved(reason, runs),
        }
    }

    fn test(&self, input: &IrFunction, code: &Loaded, options: &Options) -> Result<Tested, Remark> {
        if has_images(&code.function) {
            let mut tested = Tested::default();
            tested.obstacle = Some(IMAGES.into());
            return Ok(tested);
        }
        let deadline = Instant::now() + options.time_limit / 2;
        let remark = |side| move |it: gcn_tv_semantics::lower::Unsupported| Remark::new(it.construct, side, it.line);
        let reference =
            IrKernel::new(&input.module, &input.name, input.target, Some(code)).map_err(remark(Version::Before))?;
        let program = lower(&code.function, &[]).map_err(remark(Version::After))?;
        Ok(Trial::new(&reference, code, &program, self.dynamic_lds, options.seed).run(deadline))
    }
}

/// Whether the function has something that a product can be fused with.
fn has_sums(input: &IrFunction) -> bool {
    let is_sum = |inst: &Inst| ["G_FADD", "G_FSUB", "G_FMA"].iter().any(|name| inst.opcode.name.starts_with(name));
    input.translate(None, Version::Before).is_ok_and(|reference| reference.function.insts().any(is_sum))
}

const IMAGES: &str = "what an image holds is made up for each side";

fn has_images(code: &Function) -> bool {
    code.insts().any(|inst| inst.opcode.encoding == Encoding::Image)
}

fn unproved(reason: String, runs: Runs) -> Verdict {
    Verdict::Unproved { reason, runs }
}

/// What the launches showed, in one line.
pub(crate) fn launches(runs: Runs) -> String {
    let Runs { compared, tried, blocks, blocks_reached, .. } = runs;
    format!("no difference in {compared} launches of {tried} tried, which reach {blocks_reached} of {blocks} blocks")
}

fn describe(verdict: &Verdict, is_kernel: bool) -> String {
    match verdict {
        Verdict::Unproved { reason, runs } if runs.compared > 0 && is_kernel => {
            format!("unproved: {reason}\n  {}", launches(*runs))
        }
        verdict => verdict.to_string(),
    }
}

fn counterexample(
    Mismatch { what, expected, actual, lane, inputs, site, cause, .. }: Mismatch,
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
