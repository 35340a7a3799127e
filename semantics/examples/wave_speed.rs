//! Times the concrete interpreter beside native loops that do the same to 64 lanes.
//!
//! Prints a line for each kind of instruction: its name, the interpreter's seconds and the native seconds. Both keep
//! their registers in memory and use the same vector instructions, and their results must agree.

use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

use gcn_tv_mir::{Function, PhysReg, RegFile, Target};
use gcn_tv_semantics::concrete::{Executable, Input, LANES, Machine, Settings};
use gcn_tv_semantics::lower::lower;

const ITERATIONS: u32 = 4_000;
/// How often the instructions of a kind stand in the loop.
const REPEATS: usize = 8;
/// Each time is the least of this many, which leaves out what other programs took.
const SAMPLES: usize = 100;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([u32; LANES]);

type Registers = [Row; 8];

/// Defines a kind: each instruction with its result, its sources and what it does to one lane of them.
macro_rules! kind {
    ($name:ident: $($text:literal $to:literal <- $a:literal $b:literal $c:literal $lane:expr;)*) => {
        mod $name {
            use super::*;

            pub const TEXT: &[&str] = &[$($text),*];

            #[inline(always)]
            fn anywhere(registers: &mut Registers) {
                for _ in 0..ITERATIONS as usize * REPEATS {
                    $(apply(black_box(&mut *registers), $to, [$a, $b, $c], $lane);)*
                }
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma")]
            fn with_avx2(registers: &mut Registers) {
                anywhere(registers);
            }

            pub fn native(registers: &mut Registers) {
                #[cfg(target_arch = "x86_64")]
                if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                    // SAFETY: the host has the features that the function is compiled for.
                    #[allow(unsafe_code)]
                    return unsafe { with_avx2(registers) };
                }
                anywhere(registers);
            }
        }
    };
}

kind!(integer:
    "$vgpr2 = V_ADD_U32_e32 $vgpr0, $vgpr1" 2 <- 0 1 0 |a, b, _| a.wrapping_add(b);
    "$vgpr3 = V_XOR_B32_e32 $vgpr2, $vgpr0" 3 <- 2 0 0 |a, b, _| a ^ b;
    "$vgpr4 = V_LSHRREV_B32_e32 3, $vgpr3" 4 <- 3 0 0 |a, _, _| a >> 3;
    "$vgpr5 = V_MUL_LO_U32_e64 $vgpr4, $vgpr1" 5 <- 4 1 0 |a, b, _| a.wrapping_mul(b);
    "$vgpr6 = V_AND_B32_e32 $vgpr5, $vgpr2" 6 <- 5 2 0 |a, b, _| a & b;
    "$vgpr0 = V_SUB_U32_e32 $vgpr3, $vgpr6" 0 <- 3 6 0 |a, b, _| a.wrapping_sub(b);
);

kind!(single:
    "$vgpr2 = V_MUL_F32_e32 $vgpr0, $vgpr1" 2 <- 0 1 0 floats(|a, b, _| a * b);
    "$vgpr3 = V_ADD_F32_e32 $vgpr2, $vgpr7" 3 <- 2 7 0 floats(|a, b, _| a + b);
    "$vgpr4 = V_FMA_F32_e64 0, $vgpr3, 0, $vgpr1, 0, $vgpr2, 0, 0" 4 <- 3 1 2 floats(f32::mul_add);
    "$vgpr0 = V_MUL_F32_e32 $vgpr4, $vgpr1" 0 <- 4 1 0 floats(|a, b, _| a * b);
);

#[inline(always)]
fn floats(lane: impl Fn(f32, f32, f32) -> f32) -> impl Fn(u32, u32, u32) -> u32 {
    move |a, b, c| lane(f32::from_bits(a), f32::from_bits(b), f32::from_bits(c)).to_bits()
}

#[inline(always)]
fn apply(registers: &mut Registers, to: usize, [a, b, c]: [usize; 3], lane: impl Fn(u32, u32, u32) -> u32) {
    for index in 0..LANES {
        registers[to].0[index] = lane(registers[a].0[index], registers[b].0[index], registers[c].0[index]);
    }
}

fn function(instructions: &[&str]) -> Function {
    let mut body = format!("bb.0:\n$sgpr0 = S_MOV_B32 {ITERATIONS}\nbb.1:\n");
    for instruction in instructions.repeat(REPEATS) {
        let mode = if instruction.contains("F32") { ", implicit $mode" } else { "" };
        writeln!(body, "{instruction}{mode}, implicit $exec").unwrap();
    }
    body += "$sgpr0 = S_SUB_I32 $sgpr0, 1, implicit-def $scc\nS_CMP_LG_U32 $sgpr0, 0, implicit-def $scc\n";
    body += "S_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0, implicit $vgpr0\n";
    Function::parse_body(&body, Target::new("gfx900", "").unwrap()).unwrap()
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

fn main() {
    let start: Registers =
        std::array::from_fn(|_| Row(std::array::from_fn(|lane| (0.1 + lane as f32 / 200.0).to_bits())));
    let mut input = Input::default();
    input.registers.extend((0..).zip(start).map(|(index, row)| (PhysReg::new(RegFile::Vgpr, index, 1), row.0)));
    for (name, text, native) in
        [("integer", integer::TEXT, integer::native as fn(&mut _)), ("f32", single::TEXT, single::native)]
    {
        let program = lower(&function(text), &[]).unwrap();
        let mut machine = Machine::new(Executable::new(&program));
        let mut least = [f64::INFINITY; 2];
        for _ in 0..SAMPLES {
            let mut registers = start;
            let (ours, run) = timed(|| machine.run(&mut input, Settings::specification(u64::MAX)));
            let (theirs, ()) = timed(|| native(&mut registers));
            let results = run.events[0].args[0].values.iter().map(|bits| bits.value as u32);
            assert!(results.eq(registers[0].0), "the {name} results differ");
            least = [least[0].min(ours), least[1].min(theirs)];
        }
        println!("{name} {} {}", least[0], least[1]);
    }
}
