//! Generated and mutated functions are legal, by our checks and by llc's verifier.
//!
//! `GENERATED` sets the number of functions for each profile and target.

use std::fs;
use std::path::Path;
use std::process::Command;

use gcn_tv_checker::legality;
use gcn_tv_generator::ir::{Sample, Vocabulary};
use gcn_tv_generator::{Dice, Profile, generate, generate_steps, mutate, splice, targets};
use gcn_tv_mir::{Dialect, Function, Module, Target};

/// A pass of each profile.
fn passes() -> Vec<&'static str> {
    Profile::passes().chain(["any"]).collect()
}

/// Functions of every profile. Every fourth is then mutated and spliced.
fn functions(target: Target, first_seed: u64) -> Vec<Function> {
    let each: u64 = std::env::var("GENERATED").map_or(8, |count| count.parse().unwrap());
    let mut functions: Vec<Function> = Vec::new();
    for (pass, index) in passes().into_iter().flat_map(|pass| (0..each).map(move |index| (pass, index))) {
        let seed = first_seed + functions.len() as u64;
        let (dice, profile) = (&mut Dice::seeded(seed), Profile::for_pass(pass));
        let mut function = generate(dice, profile, target, Dialect::default());
        if index % 4 == 3 {
            (0..3).for_each(|_| mutate(&mut function, dice, profile));
            splice(&mut function, &functions[functions.len() / 2], dice, profile);
        }
        function.name = format!("seed{seed}");
        functions.push(function);
    }
    functions
}

#[test]
fn functions_are_legal() {
    let mut faults = Vec::new();
    for (index, target) in targets(Dialect::default()).into_iter().enumerate() {
        let mut functions = functions(target, index as u64 * 1_000_000);
        functions.retain(|function| {
            let found = legality::faults(function);
            faults.extend(found.iter().map(|fault| format!("{target} {}: {}", function.name, fault.message)));
            found.is_empty()
        });
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{index}.mir"));
        fs::write(&path, Module::new(functions).to_string()).unwrap();
        let mut llc = Command::new("llc-22");
        llc.args([format!("-mtriple={}", target.triple()), format!("-mcpu={}", target.cpu())]);
        llc.arg(format!("-mattr={}", target.mattr())).args(["-run-pass=none", "-verify-machineinstrs", "-o", "-"]);
        let output = llc.arg(&path).output().expect("llc-22 is installed");
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            let from_fault =
                errors.lines().skip_while(|line| !line.contains("Bad machine code") && !line.contains("error"));
            faults.push(format!("{target}: {}", from_fault.take(6).collect::<Vec<_>>().join(" ")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn functions_have_calls_inline_assembly_bundles_spills_and_waits() {
    let functions = functions(targets(Dialect::default())[0], 0);
    for name in ["SI_CALL", "INLINEASM", "BUNDLE", "SI_SPILL_V", "S_WAITCNT", "S_CBRANCH_EXECZ"] {
        assert!(functions.iter().flat_map(Function::insts).any(|inst| inst.opcode.name.starts_with(name)), "no {name}");
    }
}

#[test]
fn a_seed_fixes_the_function() {
    let target = targets(Dialect::default())[0];
    let text = |seed| {
        generate_steps(&mut Dice::seeded(seed), Profile::for_pass("any"), target, Dialect::default(), 8).to_string()
    };
    assert_eq!(text(1), text(1));
    assert_ne!(text(1), text(2));
}

#[test]
fn any_bytes_give_a_legal_function_in_every_dialect() {
    for release in 13..=22 {
        for bytes in [&[][..], &[0; 4096], &[0xff; 4096], &[1, 2, 3, 4, 5, 6, 7].repeat(500)] {
            let dice = &mut Dice::new(bytes);
            let (pass, target) = (dice.pick(&passes()), dice.pick(&targets(Dialect(release))));
            let function = generate(dice, Profile::for_pass(pass), target, Dialect(release));
            assert_eq!(legality::faults(&function), []);
        }
    }
}

#[test]
fn generated_mutated_and_reduced_ir_is_well_typed() {
    let read = |sample: &Sample| {
        let text = Sample::module([sample]);
        gcn_tv_ir::Module::parse(&text)
            .and_then(|it| it.read_bodies())
            .unwrap_or_else(|error| panic!("{error}\n{text}"));
    };
    let vocabularies =
        ["gfx700", "gfx950", "gfx1100"].map(|cpu| Vocabulary::new(Target::new(cpu, "").unwrap(), Dialect::default()));
    for seed in 0..6000 {
        let dice = &mut Dice::seeded(seed);
        let sample = vocabularies[seed as usize % 3].generate(dice);
        read(&sample);
        if seed % 100 == 0 {
            sample.mutated(dice).iter().for_each(read);
            assert!(sample.simpler().inspect(read).all(|simpler| simpler.size() < sample.size()));
        }
    }
}
