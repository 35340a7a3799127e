//! Prints the seconds that it takes to read and print the given MIR files: the best of a few rounds for each.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Module, ReadOptions};

const ROUNDS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let mut total = Duration::ZERO;
    for path in std::env::args().skip(1) {
        let mut best = Duration::MAX;
        for _ in 0..ROUNDS {
            let start = Instant::now();
            black_box(Module::parse(&std::fs::read_to_string(&path)?, &ReadOptions::default())?.to_string());
            best = best.min(start.elapsed());
        }
        total += best;
    }
    println!("{}", total.as_secs_f64());
    Ok(())
}
