//! The bodies of the cargo-fuzz targets in `fuzz/`. Each panics on a fault, with the MIR in its message.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gcn_tv_checker::{Options, Verdict, check};
use gcn_tv_generator::{Dice, Profile, generate, mutate, targets};
use gcn_tv_mir::{Dialect, Function, Module, ReadOptions};
use gcn_tv_optimizer::Pass;

use super::tidy::canonical;
use super::{Subject, Trial, reduce};

fn options() -> Options {
    let mut options = Options::default();
    options.time_limit = Duration::from_millis(500);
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
    let (passes, mut function) = decode(target, bytes).expect("the target is named for a pass");
    for pass in passes.split(',') {
        let subject = Subject::new(pass, None, Duration::ZERO).expect("it is one of ours");
        let Ok(run) = subject.run(vec![function]).expect("our passes always start").remove(0) else { return };
        let trial = Trial::new(run, &options());
        match &trial.run.after {
            Ok(after) if !trial.verdict.is_wrong() => function = Function::clone(after),
            _ => {
                let deadline = Instant::now() + Duration::from_secs(10);
                let Trial { run, verdict } =
                    reduce::shrink(&subject, trial, &options(), deadline).expect("it ran before");
                let after = run.after.map_or_else(|_| String::new(), |after| after.body().to_string());
                panic!("{pass} on {}: {verdict}\n{}\n{after}", run.before.target, run.before);
            }
        }
    }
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

/// The proof engine never proves a mutant that concrete runs tell from its original.
pub fn checker(bytes: &[u8]) {
    let dice = &mut Dice::new(bytes);
    let passes: Vec<_> = Pass::all().map(Pass::name).collect();
    let profile = Profile::for_pass(dice.pick(&passes));
    let original = function(dice, profile);
    let mut mutant = original.clone();
    mutate(&mut mutant, dice, profile);
    let mut proof_alone = options();
    proof_alone.random_runs = false;
    for (before, after) in [(&original, &mutant), (&mutant, &original)] {
        if let Verdict::Refuted(counterexample) = check(before, after, &options()).verdict {
            let verdict = check(before, after, &proof_alone).verdict;
            assert!(!verdict.is_right(), "proved on {}, yet {counterexample}\n{before}\n{after}", before.target);
        }
    }
}
