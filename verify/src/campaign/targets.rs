//! The bodies of the cargo-fuzz targets in `fuzz/`. Each panics on a fault, with the MIR in its message.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gcn_tv_checker::{IrFunction, Options, State, Verdict, accepted_forgery, check, check_ir, execute};
use gcn_tv_generator::ir::{Sample, Vocabulary};
use gcn_tv_generator::{Dice, Profile, generate, mutate, targets};
use gcn_tv_mir::{
    Bank, Dialect, Function, Inst, Module, Opcode, Operand, ReadOptions, RegClass, RegFlags, RegOperand, Role, VReg,
};
use gcn_tv_optimizer::Pass;

pub use super::weakened_waits::late_delivery;
use crate::reduction::{Subject, Trial, canonical, shrink};

fn options() -> Options {
    let mut options = Options::default();
    options.time_limit = Duration::from_millis(500);
    options
}

/// Nearly all the time of full checks goes to the few right functions that need the solver.
fn hurried() -> Options {
    let mut options = options();
    options.hurries = true;
    options
}

fn function(dice: &mut Dice, profile: &Profile) -> Function {
    let target = dice.pick(&targets(Dialect::default()));
    canonical(generate(dice, profile, target, Dialect::default())).expect("a printed function reads back")
}

/// The passes and the function that a target makes of `bytes`. A target is named for its pass, or is `pipeline`.
pub fn decode(target: &str, bytes: &[u8]) -> Result<(String, Function)> {
    let dice = &mut Dice::new(bytes);
    if target != "pipeline" {
        let Ok(pass) = target.parse::<Pass>() else { bail!("the fuzz target `{target}` runs no pass") };
        return Ok((pass.name().into(), function(dice, Profile::for_pass(pass.name()))));
    }
    // Passes may come in any order until SSA form is left.
    let all: Vec<_> = Pass::all().map(Pass::name).collect();
    let (in_ssa, leaving) =
        all.split_at(all.iter().position(|&name| name == "phi-node-elimination").unwrap_or(all.len()));
    let mut passes: Vec<_> = (0..2 + dice.below(4)).map(|_| dice.pick(in_ssa)).collect();
    passes.extend(&leaving[..dice.below(leaving.len() + 1)]);
    let profile = Profile::for_pipeline(&passes, dice.below(passes.len()));
    Ok((passes.join(","), function(dice, &profile)))
}

/// Our passes neither crash, nor change what a function does, nor make it illegal.
pub fn optimizer(target: &str, bytes: &[u8]) {
    let (passes, original) = decode(target, bytes).expect("the target is named for a pass");
    let one_by_one = passes.split(',').try_fold(original.clone(), |function, pass| checked_run(pass, function, None));
    // In a row the passes share their analyses.
    if let Some(expected) = one_by_one.filter(|_| passes.contains(',')) {
        checked_run(&passes, original, Some(&expected));
    }
}

/// What our passes make of `function`, if they take it. An output that is `known` to be right is not checked again.
fn checked_run(passes: &str, function: Function, known: Option<&Function>) -> Option<Function> {
    let subject = Subject::new(passes, None, Duration::ZERO).expect("they are ours");
    let run = subject.run(vec![function]).expect("our passes always start").remove(0).ok()?;
    if run.after.as_deref().is_ok_and(|after| Some(after) == known) {
        return known.cloned();
    }
    let trial = Trial::new(run, &hurried());
    if !trial.verdict.is_wrong()
        && let Ok(after) = trial.run.after
    {
        return Some(Arc::unwrap_or_clone(after));
    }
    let deadline = Instant::now() + Duration::from_secs(10);
    let Trial { run, verdict } = shrink(&subject, trial, &options(), deadline).expect("it ran before");
    let after = run.after.map_or_else(|_| String::new(), |after| after.body().to_string());
    panic!("{passes} on {}: {verdict}\n{}\n{after}", run.before.target, run.before);
}

/// The reader takes any text without a panic, and what it reads prints as text that reads the same.
pub fn reader(bytes: &[u8]) {
    let options = ReadOptions::for_cpu("gfx90a");
    // Random bytes are seldom MIR, so they also damage a text that is.
    let dice = &mut Dice::new(bytes);
    let mut damaged = function(dice, Profile::for_pass("")).to_string().into_bytes();
    for _ in 0..dice.below(4) {
        let (start, from) = (dice.below(damaged.len()), dice.below(bytes.len()));
        let end = (start + dice.below(12)).min(damaged.len());
        damaged.splice(start..end, bytes.iter().skip(from).take(dice.below(12)).copied());
    }
    for text in [bytes, &damaged].map(String::from_utf8_lossy) {
        let Ok(module) = Module::parse(&text, &options) else { continue };
        module.functions.iter().for_each(|function| _ = gcn_tv_checker::legality::faults(function));
        let printed = module.to_string();
        let again = Module::parse(&printed, &options).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        assert_eq!(again.to_string(), printed, "printing changed it:\n{text}");
    }
}

fn original_and_mutant(dice: &mut Dice) -> (Function, Function) {
    let passes: Vec<_> = Pass::all().map(Pass::name).collect();
    let profile = Profile::for_pass(dice.pick(&passes));
    let original = function(dice, profile);
    let mut mutant = original.clone();
    mutate(&mut mutant, dice, profile);
    (original, mutant)
}

/// The proof engine never proves a mutant that concrete runs tell from its original.
pub fn checker(bytes: &[u8]) {
    let (original, mutant) = original_and_mutant(&mut Dice::new(bytes));
    let mut proof_alone = options();
    proof_alone.random_runs = false;
    for (before, after) in [(&original, &mutant), (&mutant, &original)] {
        if let Verdict::Refuted(counterexample) = check(before, after, &options()).verdict {
            let verdict = check(before, after, &proof_alone).verdict;
            assert!(!verdict.is_right(), "proved on {}, yet {counterexample}\n{before}\n{after}", before.target);
        }
    }
}

/// The same for LLVM IR, which must also never be told from itself.
pub fn ir_checker(bytes: &[u8]) {
    let (dice, dialect) = (&mut Dice::new(bytes), Dialect::default());
    let target = dice.pick(&targets(dialect));
    let original = Vocabulary::new(target, dialect).generate(dice);
    let read =
        |text: &str| IrFunction::new(gcn_tv_ir::Module::parse(text).expect("it is well typed").into(), "f0", target);
    let text = Sample::module([&original]);
    // Other names keep the checker from taking the two for the same text.
    let verdict = check_ir(&read(&text), &read(&text.replace("%v", "%w")), &hurried()).verdict;
    assert!(!verdict.is_wrong(), "on {target}, it differs from itself: {verdict}\n{text}");
    let Some(mutant) = original.mutated(dice).map(|mutant| Sample::module([&mutant])) else { return };
    let mut proof_alone = options();
    proof_alone.random_runs = false;
    if let Verdict::Refuted(counterexample) = check_ir(&read(&text), &read(&mutant), &hurried()).verdict {
        let verdict = check_ir(&read(&text), &read(&mutant), &proof_alone).verdict;
        assert!(!verdict.is_right(), "proved on {target}, yet {counterexample}\n{text}\n{mutant}");
    }
}

/// The kernel accepts no witness, however it is corrupted, for a mutant that concrete runs tell from its original.
pub fn kernel(bytes: &[u8]) {
    const FORGERIES: u64 = 24;
    let dice = &mut Dice::new(bytes);
    let (before, after) = original_and_mutant(dice);
    let Verdict::Refuted(counterexample) = check(&before, &after, &hurried()).verdict else { return };
    let deadline = Instant::now() + options().time_limit;
    if let Ok(Some(witness)) = accepted_forgery([&before, &after], dice.bits(), FORGERIES, deadline) {
        panic!("accepted on {}, yet {counterexample}\n{before}\n{after}\n{witness}", before.target);
    }
}

/// The symbolic interpreter never rules out a value that the concrete one computes.
///
/// Most inputs are pinned to constants, so that the two are compared at one point and not only in outline.
pub fn interpreters(bytes: &[u8]) {
    let dice = &mut Dice::new(bytes);
    let profile = Profile::for_pass(dice.pick(&["", "si-fold-operands", "gcn-dpp-combine", "si-peephole-sdwa"]));
    let mut function = function(dice, profile);
    pin_inputs(&mut function, dice);
    let is_dword = |vreg: &VReg| {
        function[*vreg]
            .class
            .is_some_and(|class| class.bits() == 32 && matches!(class.bank(), Bank::Vector | Bank::Scalar))
    };
    let end = function.insts().last().into_iter().flat_map(Inst::regs);
    let observed: Vec<_> = end.filter_map(|operand| operand.reg.as_virtual()).filter(is_dword).collect();
    let Some(&value) = dice.choose(&observed) else { return };

    let shown = ending_with(&function, value, &[]);
    let Ok(run) = execute(&shown, &State::default(), 100_000, None) else { return };
    let end = run.events.last().filter(|_| run.stopped.is_none() && run.warning.is_none());
    let entry = end.and_then(|end| end.values.iter().find(|entry| entry.name == shown[value].label.to_string()));
    let Some(computed) = entry.and_then(|entry| u32::from_str_radix(entry.value.trim_start_matches("0x"), 16).ok())
    else {
        return;
    };

    // The claim that the value always differs from the one computed: min(1, value ^ computed) is 1.
    let steps = [("V_OR_B32_e64", 0), ("V_XOR_B32_e32", computed as i32), ("V_MIN_U32_e32", 1), ("V_OR_B32_e32", 1)];
    let (before, after) = (ending_with(&function, value, &steps[..3]), ending_with(&function, value, &steps));
    let mut proof_alone = options();
    proof_alone.random_runs = false;
    let verdict = check(&before, &after, &proof_alone).verdict;
    assert!(!verdict.is_right(), "on {}, {computed:#x} is computed, yet proved impossible\n{shown}", shown.target);
}

fn pin_inputs(function: &mut Function, dice: &mut Dice) {
    let (entry, dialect) = (function.layout[0], function.dialect);
    for copy in function[entry].insts.iter_mut().take_while(|inst| inst.opcode.name == "COPY") {
        let name = match copy.regs().nth(1).and_then(|source| source.reg.as_physical()).filter(|reg| reg.bits() == 32) {
            Some(reg) if reg.file == gcn_tv_mir::RegFile::Vgpr => "V_MOV_B32_e32",
            Some(reg) if reg.file == gcn_tv_mir::RegFile::Sgpr => "S_MOV_B32",
            _ => continue,
        };
        let value = Operand::Imm((dice.bits() as i32 >> dice.pick(&[0, 0, 16, 27, 31])).into());
        if dice.percent(90) {
            *copy =
                copy.converted(Opcode::named(name, dialect), [(Role::Src0, value)]).expect("a move has these operands");
        }
    }
}

/// `function`, showing at its end only `value` after these operations with a constant.
fn ending_with(function: &Function, mut value: VReg, steps: &[(&str, i32)]) -> Function {
    let (mut function, last) = (function.clone(), function.layout[function.layout.len() - 1]);
    let mut end = function[last].insts.pop().expect("a generated function has an end");
    for &(name, constant) in steps {
        let result = function.new_vreg(RegClass::known("vgpr_32"));
        let source = RegOperand::read(std::mem::replace(&mut value, result)).into();
        let operands = [
            (Role::Dst, RegOperand::read(result).into()),
            (Role::Src0, Operand::Imm(constant.into())),
            (Role::Src1, source),
        ];
        let inst = Inst::build(Opcode::named(name, function.dialect), operands).expect("these have two sources");
        function[last].insts.push(inst);
    }
    end.operands.splice(1.., [RegOperand { flags: RegFlags::IMPLICIT, ..RegOperand::read(value) }.into()]);
    function[last].insts.push(end);
    function
}
