//! What the checks share: seeded values, other programs, and running a function.

use std::path::Path;
use std::process::Command;

use gcn_tv_mir::{Function, PhysReg, RegFile, Target};
use gcn_tv_semantics::concrete::{Ending, Executable, Input, Machine, Run, Settings, mix};
use gcn_tv_semantics::lower::lower;
use gcn_tv_semantics::operator::ones;
use gcn_tv_semantics::program::Program;

/// A setting from the environment, by which `ci/references` asks for more.
pub fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text}")))
}

/// A target such as `gfx1030` or `gfx1030+wavefrontsize64`.
pub fn target(name: &str) -> Target {
    let (cpu, features) = name.split_at(name.find(['+', '-']).unwrap_or(name.len()));
    Target::new(cpu, features).unwrap()
}

pub fn vgpr(index: u16) -> PhysReg {
    PhysReg::new(RegFile::Vgpr, index, 1)
}

pub fn sgpr(index: u16) -> PhysReg {
    PhysReg::new(RegFile::Sgpr, index, 1)
}

/// An input of zeros, but for EXEC.
pub fn input_with(exec: u64) -> Input {
    let mut input = Input::default();
    input.exec = exec;
    input
}

/// Runs a program in `directory`, and gives what it printed.
pub fn output(directory: &Path, program: &str, args: &[&str]) -> Vec<u8> {
    let result = Command::new(program).args(args).current_dir(directory).output();
    let result = result.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(result.status.success(), "{program} {args:?} failed: {}", String::from_utf8_lossy(&result.stderr));
    result.stdout
}

/// Runs a function to its end. Approximations count as values, and whatever is left open is garbage.
pub fn run_then<T>(function: &Function, input: &mut Input, inspect: impl FnOnce(&Run) -> T) -> Result<T, String> {
    run_program(&lower(function, &[]).map_err(|error| error.to_string())?, input, inspect)
}

pub fn run_program<T>(program: &Program, input: &mut Input, inspect: impl FnOnce(&Run) -> T) -> Result<T, String> {
    let mut settings = Settings::implementation(1_000_000);
    settings.doubts_unmodelled = false;
    let run = Machine::new(Executable::new(program)).run(input, settings);
    match run.ending {
        Ending::Finished => Ok(inspect(&run)),
        ending => Err(format!("it ends as {ending:?}, with the flaw {:?}", run.flaw)),
    }
}

/// The operands of the last event of one run, each by lane.
pub fn final_operands(run: &Run) -> Vec<[u64; 64]> {
    let args = &run.events.last().expect("a run ends with an event").args;
    args.iter().map(|arg| std::array::from_fn(|lane| arg.lane(lane % arg.values.len()).value)).collect()
}

/// Seeded numbers.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = mix(self.0, 1);
        self.0
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// An integer that is often small, extreme, or next to a power of two.
    pub fn integer(&mut self, width: u8) -> u64 {
        let power = 1u64 << self.below(width.into());
        let sign = 1u64 << (width - 1);
        let (any, small) = (self.bits(), self.bits() % 70);
        let bytes = self.bits() & 0x0f0f_0f0f_0f0f_0f0f;
        let choices =
            [0, 1, !0, sign, sign - 1, power, power - 1, !power, small, !small, bytes, any % power, any, any, any];
        self.pick(&choices) & ones(width)
    }

    /// The bits of a float that is often special, denormal, huge, near 1, or a multiple of one half.
    pub fn float(&mut self, width: u8) -> u64 {
        let fraction_width = [10, 23, 52][usize::from(width / 32)];
        let top = ones(width - 1 - fraction_width);
        let near_one = top / 2 - 2 + self.bits() % 8;
        let (any, whole) = (self.bits(), top / 2 + self.bits() % u64::from(width + 1).min(top / 2));
        let exponent = self.pick(&[0, 1, top - 1, top, any % top, any % top, whole, near_one, near_one, near_one]);
        let (any, few) = (self.bits(), self.bits() << (fraction_width - 3));
        let fraction = self.pick(&[0, 0, 1, !0, few, few, any, any, any]) & ones(fraction_width);
        (self.bits() & 1) << (width - 1) | exponent << fraction_width | fraction
    }
}
