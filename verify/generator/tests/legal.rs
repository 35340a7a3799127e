//! Generated and mutated functions are legal, by our checks and by llc's verifier.
//!
//! `GENERATED` sets the number of functions for each profile and target.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use gcn_tv_checker::legality;
use gcn_tv_generator::ir::{Sample, Vocabulary};
use gcn_tv_generator::{Dice, Profile, generate, generate_steps, mutate, splice, targets};
use gcn_tv_mir::{Dialect, Function, Module, Operand, RegFile, Target};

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

/// Functions of one profile.
fn functions_for(pass: &str) -> Vec<Function> {
    let (profile, target) = (Profile::for_pass(pass), targets(Dialect::default())[0]);
    (0..100).map(|seed| generate(&mut Dice::seeded(seed), profile, target, Dialect::default())).collect()
}

#[test]
fn spills_of_sgprs_and_calls_stand_in_the_header() {
    for (pass, opcode, entry) in [
        ("si-lower-sgpr-spills", "SI_SPILL_S64_SAVE", "hasSpilledSGPRs: true"),
        ("si-lower-sgpr-spills", "SI_CALL", "hasCalls: true"),
        ("prologepilog", "SI_SPILL_S32_RESTORE", "stack-id: sgpr-spill"),
        ("prologepilog", "SI_SPILL_S32_TO_VGPR", "wwmReservedRegs"),
        ("prologepilog", "SI_CALL", "hasCalls: true"),
    ] {
        let mut texts: Vec<_> = functions_for(pass).iter().map(Function::to_string).collect();
        texts.retain(|text| text.contains(opcode));
        assert!(!texts.is_empty(), "{pass} gets no {opcode}");
        assert!(texts.iter().all(|text| text.contains(entry)), "{pass} gets {opcode} without `{entry}`");
    }
}

#[test]
fn allocated_code_has_loops_of_both_kinds() {
    let functions = functions_for("si-insert-waitcnts");
    for name in ["S_CBRANCH_SCC1", "S_CBRANCH_EXECNZ"] {
        let goes_back = |function: &Function, position: usize| {
            let branches = function[function.layout[position]].insts.iter().filter(|inst| inst.opcode.name == name);
            let mut operands = branches.flat_map(|inst| &inst.operands);
            operands.any(|it| matches!(it, Operand::Block(to) if function.layout[..=position].contains(to)))
        };
        assert!(functions.iter().any(|it| (0..it.layout.len()).any(|position| goes_back(it, position))), "no {name}");
    }
}

#[test]
fn allocated_values_of_both_kinds_live_across_calls() {
    let (functions, mut files) = (functions_for("prologepilog"), Vec::new());
    for block in functions.iter().flat_map(|function| &function.blocks) {
        // The registers that hold a value, each with whether a call has come since it was written.
        let mut held = HashMap::new();
        for inst in &block.insts {
            let registers =
                |written| inst.regs().filter(move |it| it.is_def() == written).filter_map(|it| it.reg.as_physical());
            files.extend(registers(false).filter(|reg| held.get(reg) == Some(&true)).map(|reg| reg.file));
            held.values_mut().for_each(|has_met_call| *has_met_call |= inst.opcode.name == "SI_CALL");
            for written in registers(true) {
                held.retain(|&reg, _| !written.overlaps(reg));
                held.insert(written, false);
            }
        }
    }
    assert!(files.contains(&RegFile::Sgpr) && files.contains(&RegFile::Vgpr), "{files:?}");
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
