//! Compiling kernels with `llc`, and running them on one wave.
//!
//! A kernel takes a pointer to its input and one to its output.

use std::path::Path;
use std::sync::Arc;

use gcn_tv_mir::{Dialect, Function, InstFlags, Module, ReadOptions, RegClass, RegFlags, Target, VReg};
use gcn_tv_semantics::concrete::{Input, Location, Memory, Run};
use gcn_tv_semantics::lower::{Interface, Reading, lower_with};
use gcn_tv_semantics::translate::translate;

use crate::support::{input_with, output, run_program, run_then, setting, sgpr, vgpr};

/// The targets of the full runs. gfx6 is not among them, as llc's code for rounding an `f64` is not exact there.
const ALL_TARGETS: &str = "gfx700 gfx803 gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1030+wavefrontsize64 gfx1100 \
                           gfx1100+wavefrontsize64 gfx1201 gfx1250";

/// What makes an `atomicrmw` one instruction, and no loop.
pub const NATIVE_ATOMIC: &str = "syncscope(\"agent\") monotonic, !amdgpu.no.remote.memory !{}";

/// The passes after which code is run: instruction selection, and the last that changes it.
pub const STAGES: [&str; 2] = ["finalize-isel", "branch-relaxation"];

const ARGUMENTS: u64 = 0x7000_0000_1000;
/// Both buffers straddle a carry into the high half of an address.
const INPUT: u64 = 0x11_ffff_f000;
const OUTPUT: u64 = 0x22_ffff_f000;

/// The names of the targets to run on: `quick`, unless others are asked for.
pub fn targets(quick: &str) -> Vec<String> {
    let names = setting("GCN_TV_TARGETS", quick.to_owned());
    if names == "all" { ALL_TARGETS } else { &names }.split_whitespace().map(str::to_owned).collect()
}

/// The kernels of an IR file in `directory` after `stage`, without the faults that `llc` is known to leave there.
pub fn compile(directory: &Path, file: &str, target: Target, stage: &str, options: &[&str]) -> Vec<Function> {
    let mut functions = compile_unrepaired(directory, file, target, stage, options);
    functions.iter_mut().for_each(if stage == STAGES[0] { widen_copies } else { forget_liveness });
    functions
}

pub fn compile_unrepaired(
    directory: &Path,
    file: &str,
    target: Target,
    stage: &str,
    options: &[&str],
) -> Vec<Function> {
    let (cpu, features, stop) =
        (format!("-mcpu={}", target.cpu()), format!("-mattr={}", target.mattr()), format!("-stop-after={stage}"));
    let args = [&["-mtriple=amdgcn-amd-amdhsa", &cpu, &features, &stop, file, "-o", "-"], options].concat();
    let text = String::from_utf8(output(directory, "llc-22", &args)).unwrap();
    let module = Module::parse(&text, &ReadOptions::for_target(target, Dialect::default()));
    module.unwrap_or_else(|error| panic!("{error}")).functions
}

/// With true16, `llc` 22 may pass a whole dword through a 16-bit register, and counts on the copies to be folded.
fn widen_copies(function: &mut Function) {
    let [half, whole] = ["vgpr_16", "vgpr_32"].map(RegClass::named);
    let copies = function.insts().filter(|inst| inst.opcode.name == "COPY");
    let results: Vec<_> = copies.filter_map(|copy| copy.regs().next()?.reg.as_virtual()).collect();
    for result in results.into_iter().map(VReg::index) {
        if function.vregs[result].class == half {
            function.vregs[result].class = whole;
        }
    }
}

/// Claims about liveness do not reach the hardware, and some that `llc` 22 leaves at the end are false.
fn forget_liveness(function: &mut Function) {
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        inst.operands.retain(|operand| !operand.as_reg().is_some_and(|reg| reg.is_def() && reg.is_implicit()));
        inst.regs_mut().for_each(|reg| reg.flags.remove(RegFlags::UNDEF));
    }
}

/// The state in which a kernel starts, with these bytes as its input.
pub fn launch(exec: u64, bytes: &[u8]) -> Input {
    let mut input = input_with(exec);
    // Which pair holds the address of the arguments depends on the kernel, and the others are not used.
    input.registers.extend((0..16).map(|index| (sgpr(index), [(ARGUMENTS >> (index % 2 * 32)) as u32; 64])));
    input.registers.insert(vgpr(0), std::array::from_fn(|lane| lane as u32));
    let arguments = [INPUT.to_le_bytes(), OUTPUT.to_le_bytes()].concat();
    for (start, bytes) in [(ARGUMENTS, &arguments[..]), (INPUT, bytes)] {
        let dwords = bytes.chunks(4).map(|dword| u32::from_le_bytes(dword.try_into().unwrap()));
        let addresses = (start..).step_by(4).map(|address| (Location { memory: Memory::Global, address }, 0));
        input.memory.extend(addresses.zip(dwords).filter(|&(_, dword)| dword != 0));
    }
    input
}

/// The `size` bytes of output that a kernel leaves. Those that it does not write are 0.
pub fn run(kernel: &Function, input: &mut Input, size: usize) -> Result<Vec<u8>, String> {
    run_then(kernel, input, |run| written(run, size))?
}

/// The same for the function of `module` that `kernel` was compiled from.
pub fn run_ir(
    module: &Arc<gcn_tv_ir::Module>,
    kernel: &Function,
    reading: Reading,
    input: &mut Input,
    size: usize,
) -> Result<Vec<u8>, String> {
    let translation = translate(module, &kernel.name, kernel.target, Some(kernel), InstFlags::empty())
        .map_err(|error| error.to_string())?;
    let program = lower_with(&translation.function, Interface { reading: Some(reading), ..Interface::default() });
    run_program(&program.map_err(|error| error.to_string())?, input, |run| written(run, size))?
}

fn written(run: &Run, size: usize) -> Result<Vec<u8>, String> {
    let mut bytes = vec![0; size];
    let stores = run.accesses.iter().filter(|access| access.is_store && access.at.memory == Memory::Global);
    for (at, byte) in stores.flat_map(|access| access.each_byte()) {
        let place = bytes.get_mut(at.address.wrapping_sub(OUTPUT) as usize);
        *place.ok_or_else(|| format!("it stores to {:#x}", at.address))? = byte.value as u8;
    }
    Ok(bytes)
}
