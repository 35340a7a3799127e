//! Checks finished code against the LLVM IR that any compiler made it from.
//!
//! The code is linted. A kernel is then tested on whole workgroups, which share LDS and meet at barriers. Last comes the
//! check of one wave, which may prove it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use gcn_tv_checker::{Counterexample, IrFunction, Options, Remark, Report, Runs, Verdict, Version, check_selection};
use gcn_tv_grid::{IrKernel, Mismatch, Tested, Trial};
use gcn_tv_ir::{Instruction, Operation};
use gcn_tv_lint::Outcome;
use gcn_tv_lint::read::Loaded;
use gcn_tv_mir::{CallingConvention, Effects, Encoding, Function, Generation, Inst, Operand, Role, Traits};
use gcn_tv_semantics::lower::lower;
use gcn_tv_semantics::translate::Surroundings;

use crate::finished::Object;
use crate::kernel_replay::{self, Sources};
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
            let kept = self.out.map(|out| kernel_replay::keep(out, &sources, &mismatch.replay, mismatch.size));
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
        let of_one_wave = match () {
            _ if code.uses_addresses => {
                unproved("its addresses of functions and data are only tested".into(), Runs::default())
            }
            _ if !is_kernel => check_function(input, without_waits(&code.function), &options),
            _ => check_selection(input, &without_waits(&code.function), &options).verdict,
        };
        if let Verdict::Unproved { runs: own, .. } = of_one_wave
            && !is_kernel
        {
            runs = own;
        }
        let reason = match (of_one_wave, &linted.unsupported) {
            (Verdict::Refuted(witness), _) => match doubt(input, &code.function, &witness) {
                Some(doubt) => format!("one wave shows a difference, but {doubt}"),
                None => return Verdict::Refuted(witness),
            },
            (_, Some(unsupported)) => format!("lint cannot follow all paths: {unsupported}"),
            (Verdict::Proved { .. }, None) if !linted.notes.is_empty() || !keeps_memory_in_order(&code.function) => {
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

/// Why right code may differ from its IR on one wave.
fn doubt(input: &IrFunction, code: &Function, witness: &Counterexample) -> Option<&'static str> {
    let (reference, definition) = (input.translate(None, Version::Before).ok()?, input.module.function(&input.name)?);
    let depends_on_order = |inst: &Inst| {
        let name = inst.opcode.name;
        name.starts_with("G_ATOMICRMW_F") || name.starts_with("G_ATOMIC") && reference.diverges
    };
    let has_one_lane = u64::from_str_radix(witness.exec.trim_start_matches("0x"), 16).is_ok_and(u64::is_power_of_two);
    if reference.function.insts().any(depends_on_order) && !has_one_lane && !lanes_are_alike(input) {
        return Some("the IR leaves the order of its lanes' atomics open");
    }
    let vectors = definition.parameters.iter().filter(|parameter| !parameter.attributes.has("inreg"));
    if reference.function.abi.convention == CallingConvention::PixelShader && vectors.count() > 1 {
        return Some("the code does not say which of a pixel shader's inputs have registers");
    }
    has_images(code).then_some(IMAGES)
}

/// Whether it is a kernel in which nothing tells one lane from another, so that their order cannot matter: it calls
/// nothing, and only its last instruction before the end is an atomic.
fn lanes_are_alike(input: &IrFunction) -> bool {
    let Some(definition) = input.module.function(&input.name) else { return false };
    let Ok(body) = input.module.body(definition) else { return false };
    let parts_lanes = |it: &Instruction| {
        matches!(it.operation, Operation::Call(_) | Operation::AtomicRmw { .. } | Operation::CmpXchg { .. })
    };
    let first = body.instructions.iter().position(parts_lanes);
    let rest = first.map(|first| &body.instructions[first..]);
    definition.convention == gcn_tv_ir::CallingConvention::Kernel
        && matches!(rest, Some([atomic, Instruction { operation: Operation::Ret { .. }, .. }]) if matches!(atomic.operation, Operation::AtomicRmw { .. }))
}

const IMAGES: &str = "what an image holds is made up for each side";

fn has_images(code: &Function) -> bool {
    code.insts().any(|inst| inst.opcode.encoding == Encoding::Image)
}

/// The code without what only passes time, which lint has judged.
fn without_waits(code: &Function) -> Function {
    const DEALLOC_VGPRS: i64 = 3;
    let is_idle = |inst: &Inst| match inst.opcode.operation {
        "S_NOP" | "V_NOP" | "S_DELAY_ALU" | "S_CLAUSE" | "S_INST_PREFETCH" => true,
        "S_SENDMSG" => code.target.generation() >= Generation::Gfx11 && inst.imm(Role::Imm) == Some(DEALLOC_VGPRS),
        operation => operation.starts_with("S_WAIT") && operation != "S_WAIT_EVENT",
    };
    let mut bare = code.clone();
    bare.blocks.iter_mut().for_each(|block| block.insts.retain(|inst| !is_idle(inst)));
    bare
}

/// Whether a kernel's accesses need no wait that lint cannot ask for, as those of the scalar unit and direct loads into
/// LDS may. A scalar load of the arguments needs none.
fn keeps_memory_in_order(code: &Function) -> bool {
    let Some((arguments, _)) = Surroundings::of(code).input("kernargSegmentPtr") else { return false };
    let is_scalar_access = |inst: &Inst| inst.opcode.encoding == Encoding::ScalarMemory;
    let reads_arguments =
        |inst: &Inst| inst.operand(Role::SAddr).and_then(Operand::as_reg).is_some_and(|it| it.reg == arguments.into());
    let moves_them = |inst: &Inst| {
        inst.regs().any(|it| it.is_def() && it.reg.as_physical().is_some_and(|it| it.overlaps(arguments)))
    };
    let mut jumps = code.layout.iter().flat_map(|&from| code[from].successors.iter().map(move |to| (from, to.block)));
    let has_loop = jumps.any(|(from, to)| to <= from);
    // Without a loop, the pointer is as on entry up to the first instruction that writes it.
    let last_safe = code.insts().position(moves_them).map_or(Some(usize::MAX), |first| (!has_loop).then_some(first));
    code.insts().enumerate().all(|(at, inst)| {
        !inst.opcode.is(Traits::TO_LDS) && (!is_scalar_access(inst) || reads_arguments(inst) && Some(at) <= last_safe)
    })
}

/// An object does not say how a function is called, nor what it returns, so the IR's convention is taken. It can be
/// refuted so. A proof would also need the registers and the stack that its caller keeps.
fn check_function(input: &IrFunction, mut code: Function, options: &Options) -> Verdict {
    let reference = match input.translate(None, Version::Before) {
        Ok(translation) => translation.function,
        Err(unsupported) => return Verdict::Unsupported(unsupported),
    };
    (code.mode, code.abi.convention, code.abi.is_entry) =
        (reference.mode, reference.abi.convention, reference.abi.is_entry);
    let is_return = |inst: &Inst| inst.opcode.effects.contains(Effects::RETURN) && !inst.opcode.is(Traits::ENDS_WAVE);
    if let Some(returned) = reference.insts().find(|inst| is_return(inst)) {
        for block in &mut code.blocks {
            match block.insts.last_mut() {
                Some(last) if is_return(last) => {
                    (last.opcode, last.operands) = (returned.opcode, returned.operands.clone())
                }
                Some(last) if last.opcode.effects.contains(Effects::NO_FALL_THROUGH) => {}
                // A shader runs on into its epilog.
                _ if block.successors.is_empty() && code.abi.is_entry => block.insts.push(returned.clone()),
                _ => {}
            }
        }
    }
    match check_selection(input, &code, options).verdict {
        Verdict::Proved { .. } => {
            unproved("its results are proved, but not that it keeps its caller's registers".into(), Runs::default())
        }
        verdict => verdict,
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
