//! Runs the mutant trial, and prints its table. It fails if a wrong mutant is proved.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use gcn_tv::input::read_module;
use gcn_tv::jobs::{Event, Job, in_order};
use gcn_tv::options::seconds;
use gcn_tv::trial::{Tally, generated_pair};
use gcn_tv_checker::{Finding, Options, check};
use gcn_tv_generator::Dice;
use gcn_tv_mir::{Function, ReadOptions};

/// Mutate the outputs of passes, and see that no wrong one is proved
#[derive(Parser)]
struct Args {
    /// Outputs to mutate first, each called NAME.after.mir and beside its NAME.before.mir. Generated functions follow
    files: Vec<PathBuf>,
    /// Go on until the proof has decided this many wrong mutants
    #[arg(long, default_value_t = 20_000)]
    count: usize,
    /// The mutants of each function
    #[arg(long, default_value_t = 20)]
    each: usize,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The time limit for each mutant
    #[arg(long, default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// The passes that made the outputs, with commas between. Waits and their like are then left to the stage `final`
    #[arg(long)]
    after_pass: Option<String>,
    /// Try only the proofs that need no solver, which is much faster
    #[arg(long)]
    no_solver: bool,
    /// Mutate the outputs again and again, and no generated functions
    #[arg(long, requires = "files")]
    only_files: bool,
    /// Take the files as dumps at `finalize-isel`, and try the proof from the IR in each
    #[arg(long, requires = "only_files")]
    selection: bool,
    /// The number of threads
    #[arg(long, default_value_t = std::thread::available_parallelism().map_or(1, usize::from))]
    jobs: usize,
    /// Where falsely proved mutants are kept, as findings
    #[arg(long, default_value = "target/false-proofs")]
    out: PathBuf,
}

fn read_pair(after: &Path) -> Result<[Function; 2]> {
    let name = after.to_str().and_then(|name| name.strip_suffix(".after.mir"));
    let before = format!("{}.before.mir", name.with_context(|| format!("{} is no NAME.after.mir", after.display()))?);
    Ok([first_function(before.as_ref())?, first_function(after)?])
}

fn first_function(path: &Path) -> Result<Function> {
    Ok(read_module(path, &ReadOptions::default())?.functions.swap_remove(0))
}

fn try_one(args: &Args, index: usize, options: &Options) -> Result<Tally> {
    let seed = args.seed.wrapping_add(index as u64);
    let dice = &mut Dice::seeded(seed);
    let file = args.files.get(if args.only_files { index % args.files.len() } else { index });
    let tally = match file.filter(|_| args.selection) {
        Some(file) => Tally::of_selection(&first_function(file)?, args.each, dice, options),
        None => {
            let pair = file.map(|file| read_pair(file)).transpose()?.or_else(|| generated_pair(dice));
            pair.map(|pair| Tally::of(&pair, args.each, dice, options)).unwrap_or_default()
        }
    };
    for (number, (before, mutant)) in tally.false_proofs.iter().enumerate() {
        let folder = args.out.join(format!("{seed}-{number}"));
        eprintln!("falsely proved ({}): {}", mutant.kind, folder.display());
        Finding::new(mutant.kind, before, Some(&mutant.function), &check(before, &mutant.function, options).verdict)
            .write(&folder)?;
    }
    Ok(tally)
}

fn main() -> Result<ExitCode> {
    let (args, mut options) = (&Args::parse(), Options::default());
    (options.time_limit, options.hurries) = (args.timeout, args.no_solver);
    (options.pass, options.leaves_to_final) = (args.after_pass.clone(), args.after_pass.is_some());
    let (mut tally, mut failure, decided, options) = (Tally::default(), None, AtomicUsize::new(0), &options);
    let indices = (0..).take_while(|_| decided.load(Ordering::Relaxed) < args.count);
    let job = |index| vec![Box::new(move || try_one(args, index, options)) as Job<_>];
    in_order(args.jobs, indices, job, |event| match event {
        // Later results depend on how far the other threads had got.
        Event::Result(Ok(more)) if failure.is_none() && tally.decided() < args.count => {
            tally.add(more);
            decided.store(tally.decided(), Ordering::Relaxed);
        }
        Event::Result(Err(error)) => {
            failure.get_or_insert(error);
            decided.store(usize::MAX, Ordering::Relaxed);
        }
        _ => {}
    });
    failure.map_or(Ok(()), Err)?;
    print!("{tally}");
    Ok(if tally.false_proofs.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
