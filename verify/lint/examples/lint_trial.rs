//! The trial of `lint`: takes code objects that llc made, weakens one wait or wait state at a time, and counts how many
//! of these mutants are flagged. Each mutant that is accepted, like each original, must survive late delivery.
//!
//! Usage: `lint_trial WAITS WAIT_STATES OBJECT...`. It prints each accepted mutant, and the counts last.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};

use gcn_tv_lint::read::{CodeObject, Finished};
use gcn_tv_lint::trial::{late_delivery, mutations};
use gcn_tv_lint::{Options, lint};

/// Larger functions would take most of the draws, and most of the time.
const MOST_INSTRUCTIONS: usize = 5000;
const PATHS: u64 = 20;
const STEPS: usize = 5000;

fn read(path: &str) -> Result<Vec<Finished>, Box<dyn std::error::Error>> {
    let object = CodeObject::parse(&std::fs::read(path)?)?;
    let output = Command::new("llvm-objdump-22").args(object.disassembler_flags("")).arg(path).output()?;
    Ok(object.functions(&String::from_utf8_lossy(&output.stdout), "")?)
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [waits, wait_states, paths @ ..] = &arguments[..] else {
        return Err("expected two counts, and objects".into());
    };
    let is_flagged = |function: &_, original: &Finished| {
        let mut options = Options::default();
        options.listing = Some(&original.listing);
        !lint(function, &options).faults.is_empty()
    };
    let fails_late = |function: &_| (0..PATHS).any(|seed| late_delivery(function, seed, STEPS).is_some());
    let mut originals =
        paths.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect::<Vec<_>>();
    originals.retain(|it| it.function.insts().count() <= MOST_INSTRUCTIONS && !is_flagged(&it.function, it));
    let mut unsound = originals
        .iter()
        .filter(|it| fails_late(&it.function))
        .inspect(|it| println!("UNSOUND {}", it.function.name))
        .count();

    let mut all: Vec<_> =
        originals.iter().flat_map(|it| mutations(&it.function).into_iter().map(move |one| (it, one))).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut all);
    // By kind and processor: the mutants, those that are flagged, and those that late delivery shows to be wrong.
    let mut counts = BTreeMap::<_, [usize; 3]>::new();
    for (kind, wanted) in [("waits", waits), ("wait states", wait_states)] {
        for &(original, mutation) in
            all.iter().filter(|it| it.1.is_wait_state == (kind != "waits")).take(wanted.parse()?)
        {
            let mutant = mutation.apply(&original.function);
            let (flagged, fails) = (is_flagged(&mutant, original), !mutation.is_wait_state && fails_late(&mutant));
            for processor in [mutant.target.cpu(), "all"] {
                let count = counts.entry((kind, processor)).or_default();
                *count = [count[0] + 1, count[1] + usize::from(flagged), count[2] + usize::from(fails)];
            }
            if !flagged {
                let around = (mutation.ordinal.saturating_sub(2)..mutation.ordinal + 3)
                    .take_while(|&at| at < mutant.insts().count());
                let code: Vec<_> = around.map(|at| original.listing.site(at).text).collect();
                let (word, place) =
                    (if fails { "UNSOUND" } else { "accepted" }, original.listing.site(mutation.ordinal).place());
                println!(
                    "{word} {} {} {place} {:x?}: {}",
                    mutant.target,
                    mutant.name,
                    mutation.immediate,
                    code.join("; ")
                );
                unsound += usize::from(fails);
            }
        }
    }
    for ((kind, processor), [tried, flagged, failing]) in counts {
        println!("{kind} on {processor}: {flagged} of {tried} flagged; {failing} fail with late delivery");
    }
    println!("{} functions; {unsound} accepted that fail with late delivery", originals.len());
    Ok(if unsound == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
