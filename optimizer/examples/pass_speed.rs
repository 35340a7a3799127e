//! Prints the seconds that passes in a row take on some files, reading aside: `pass_speed PASS,PASS... NAME.CPU.mir...`.

use std::error::Error;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Module, ReadOptions};
use gcn_tv_optimizer::{Pass, Stats, run_passes};

/// The one that `gcn-tv` uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let names = arguments.next().ok_or("name the passes")?;
    let passes: Vec<Pass> = names.split(',').map(str::parse).collect::<Result<_, _>>()?;
    let (mut stats, mut spent) = (Stats::default(), Duration::ZERO);
    for path in arguments {
        let cpu = path.rsplit('.').nth(1).ok_or_else(|| format!("{path} does not name a processor"))?;
        let mut module = Module::parse(&std::fs::read_to_string(&path)?, &ReadOptions::for_cpu(cpu))?;
        let start = Instant::now();
        for function in &mut module.functions {
            run_passes(&passes, function, &mut stats)?;
        }
        spent += start.elapsed();
    }
    println!("{}", spent.as_secs_f64());
    Ok(())
}
