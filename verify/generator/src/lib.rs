//! Random legal AMDGPU machine functions.
//!
//! A function is a run of steps, each on a topic such as vector arithmetic, neighbouring accesses or a loop. A step picks
//! an opcode from the table and asks for its operands, which are earlier values or are made on the spot: by a move of a
//! constant, a copy, a tuple. So chains that passes look for arise of themselves, with every variation that the table
//! allows. A [`Profile`] weighs the topics for one pass. Every instruction passes the legality check before it is kept,
//! and every value that nothing else reads is an operand of the final `S_ENDPGM`, so that it is observed.
//!
//! ```
//! use gcn_tv_generator::{Dice, Profile, generate, targets};
//! use gcn_tv_mir::Dialect;
//!
//! let mut dice = Dice::seeded(7);
//! let target = dice.pick(&targets(Dialect::default()));
//! let function = generate(&mut dice, Profile::for_pass("machine-cse"), target, Dialect::default());
//! assert!(function.insts().all(|inst| function.fault_in(inst).is_none()));
//! ```

mod allocate;
mod builder;
mod bundles;
mod catalog;
mod control;
mod dice;
mod echo;
mod frames;
mod header;
mod idioms;
mod instruction;
#[doc(hidden)]
pub mod ir;
mod kills;
mod liveness;
mod memory;
mod mutate;
mod opaque;
mod profile;
mod spills;
mod timing;
mod values;

use gcn_tv_mir::{Dialect, Function, PhysReg, RegFile, Target};

use builder::Builder;
pub use dice::Dice;
pub use mutate::{mutate, splice};
pub use profile::Profile;

/// One target of each kind that the release knows.
pub fn targets(dialect: Dialect) -> Vec<Target> {
    const WAVE64: &str = "+wavefrontsize64";
    let known_since = [
        ("gfx900", "", 13),
        ("gfx803", "", 13),
        ("gfx906", "", 13),
        ("gfx908", "", 13),
        ("gfx90a", "", 13),
        ("gfx942", "", 17),
        ("gfx950", "", 20),
        ("gfx1010", "", 13),
        ("gfx1030", "", 13),
        ("gfx1030", WAVE64, 13),
        ("gfx1100", "", 16),
        ("gfx1100", WAVE64, 16),
        ("gfx1150", "-real-true16", 18),
        ("gfx1200", "", 18),
    ];
    let known = known_since.into_iter().filter(|&(_, _, release)| dialect >= Dialect(release));
    known.filter_map(|(cpu, features, _)| Target::new(cpu, features).ok()).collect()
}

/// A function of a few dozen instructions.
pub fn generate(dice: &mut Dice, profile: &Profile, target: Target, dialect: Dialect) -> Function {
    let steps = 1 + dice.below(6);
    generate_steps(dice, profile, target, dialect, steps)
}

/// A function of `steps` steps, each of which is about six instructions.
pub fn generate_steps(dice: &mut Dice, profile: &Profile, target: Target, dialect: Dialect, steps: usize) -> Function {
    let mut function = Function::new("generated", target);
    function.dialect = dialect;
    function.abi.scratch_resource = PhysReg::ABI_SCRATCH_DESCRIPTOR;
    function.abi.stack_pointer = PhysReg::new(RegFile::Sgpr, 100, 1);
    if profile.saves_registers {
        function.abi.frame_pointer = PhysReg::new(RegFile::Sgpr, 101, 1);
    }
    if dice.percent(profile.other_modes) {
        // Output modifiers work only without IEEE mode and denormals, so that combination is the commonest.
        let mode = &mut function.mode;
        (mode.ieee, mode.dx10_clamp) = (dice.percent(15), dice.percent(85));
        let (single, others) = (dice.percent(20), dice.percent(30));
        (mode.f32_input_denormals, mode.f32_output_denormals) = (single, single);
        (mode.f64_f16_input_denormals, mode.f64_f16_output_denormals) = (others, others);
    }
    let entry = function.new_block();
    let mut builder = Builder::new(&mut function, entry, dice, profile);
    builder.steps(steps);
    builder.finish();
    if profile.allocated {
        allocate::allocate(&mut function, dice, profile);
    }
    kills::mark_kills(&mut function, dice);
    if profile.allocated {
        bundles::bundle(&mut function, dice);
        return header::with_header(function);
    }
    function
}
