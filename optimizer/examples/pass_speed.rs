//! Prints the seconds that a pass takes on some files, reading aside: `pass_speed PASS NAME.CPU.RUN.before.mir...`.

use std::error::Error;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Module, ReadOptions};
use gcn_tv_optimizer::{Pass, Stats};

/// The one that `gcn-tv` uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let pass: Pass = arguments.next().ok_or("name a pass")?.parse()?;
    let (mut stats, mut spent) = (Stats::default(), Duration::ZERO);
    for path in arguments {
        let cpu = path.rsplit('.').nth(3).ok_or_else(|| format!("{path} does not name a processor"))?;
        let mut module = Module::parse(&std::fs::read_to_string(&path)?, &ReadOptions::for_cpu(cpu))?;
        let start = Instant::now();
        for function in &mut module.functions {
            pass.run(function, &mut stats)?;
        }
        spent += start.elapsed();
    }
    println!("{}", spent.as_secs_f64());
    Ok(())
}
