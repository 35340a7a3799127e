//! The registers that a kernel's wave starts with.

use gcn_tv_lint::read::{Loaded, Memory as Image};
use gcn_tv_mir::{Function, Generation, PhysReg, RegFile};
use gcn_tv_semantics::concrete::{Fill, Input, LANES, Location, Memory};

use crate::Launch;
use crate::launch::{ARGUMENTS, PACKET, QUEUE};

const ID_BITS: u32 = 0x3ff;

/// Where a function's header says that its inputs arrive.
pub struct Entry {
    /// Each key of `argumentInfo`, with its register and the bits of it.
    inputs: Vec<(&'static str, PhysReg, u32)>,
    /// The dwords of the arguments that arrive in registers.
    preloaded: u16,
    wave_size: u32,
    generation: Generation,
}

const INPUTS: [&str; 15] = [
    "privateSegmentBuffer",
    "dispatchPtr",
    "queuePtr",
    "kernargSegmentPtr",
    "dispatchID",
    "flatScratchInit",
    "firstKernArgPreloadReg",
    "workGroupIDX",
    "workGroupIDY",
    "workGroupIDZ",
    "workGroupInfo",
    "privateSegmentWaveByteOffset",
    "workItemIDX",
    "workItemIDY",
    "workItemIDZ",
];

fn dword(register: PhysReg, index: u16) -> PhysReg {
    PhysReg::new(register.file, register.first / 2 + index, 1)
}

impl Entry {
    /// Reads the header.
    pub fn of(function: &Function) -> Self {
        let entry = |path: &str| function.header_entry(&format!("machineFunctionInfo.{path}"));
        let input = |name| {
            let register = PhysReg::named(entry(&format!("argumentInfo.{name}.reg"))?.strip_prefix('$')?)?;
            let mask = entry(&format!("argumentInfo.{name}.mask")).and_then(|mask| mask.parse().ok());
            Some((name, register, mask.filter(|&mask| mask != 0).unwrap_or(u32::MAX)))
        };
        Self {
            inputs: INPUTS.into_iter().filter_map(input).collect(),
            preloaded: entry("numKernargPreloadSGPRs").and_then(|count| count.parse().ok()).unwrap_or(0),
            wave_size: function.target.wave_size(),
            generation: function.target.generation(),
        }
    }

    /// The waves of one workgroup.
    pub(crate) fn waves(&self, launch: &Launch) -> u32 {
        launch.work_items().div_ceil(self.wave_size)
    }

    /// The registers of a wave. `arguments` is the argument segment. All other registers hold garbage.
    pub fn input(&self, launch: &Launch, arguments: &[u8], group: [u32; 3], wave: u32) -> Input {
        let mut input = Input::default();
        let (first, [width, height, _]) = (wave * self.wave_size, launch.size);
        input.exec = u64::MAX >> (64 - (launch.work_items() - first).min(self.wave_size));
        (input.fill, input.seed) = (Fill::Random, wave.into());
        let mut set = |register: PhysReg, mask: u32, value: &dyn Fn(u32) -> u64| {
            for index in 0..register.halves / 2 {
                let lanes = input.registers.entry(dword(register, index)).or_insert([0; LANES]);
                for (lane, bits) in (0..).zip(lanes) {
                    let value = value(first + lane).checked_shr(32 * u32::from(index)).unwrap_or(0) as u32;
                    *bits |= value << mask.trailing_zeros() & mask;
                }
            }
        };
        for &(name, register, mask) in &self.inputs {
            let mut constant = |value: u64| set(register, mask, &|_| value);
            match name {
                "dispatchPtr" => constant(PACKET),
                "queuePtr" => constant(QUEUE),
                "kernargSegmentPtr" => constant(ARGUMENTS),
                "workGroupIDX" => constant(group[0].into()),
                "workGroupIDY" => constant(group[1].into()),
                "workGroupIDZ" => constant(group[2].into()),
                "workGroupInfo" => constant(u64::from(wave == 0) << 31 | u64::from(self.waves(launch))),
                "workItemIDX" => set(register, mask, &|item| (item % width).into()),
                "workItemIDY" => set(register, mask, &|item| (item / width % height).into()),
                "workItemIDZ" => set(register, mask, &|item| (item / (width * height) & ID_BITS).into()),
                "firstKernArgPreloadReg" => {
                    for (index, bytes) in (0..self.preloaded).zip(arguments.as_chunks().0) {
                        set(dword(register, index), u32::MAX, &|_| u32::from_le_bytes(*bytes).into());
                    }
                }
                // Scratch is counted from wherever it lies.
                _ => constant(0),
            }
        }
        if self.generation >= Generation::Gfx12 {
            for (index, value) in [(9, group[0]), (7, group[2] << 16 | group[1] & 0xffff), (8, wave << 25)] {
                set(PhysReg::new(RegFile::Ttmp, index, 1), u32::MAX, &|_| value.into());
            }
        }
        input
    }
}

/// What the only wave of a grid finds beside its arguments: its ids, the dispatch packet, and the object's data.
pub fn first_wave(loaded: &Loaded) -> Input {
    let entry = Entry::of(&loaded.function);
    let launch = Launch { groups: [1; 3], size: [entry.wave_size, 1, 1], dynamic_lds: None, arguments: Vec::new() };
    let mut input = if loaded.signature.is_some() { entry.input(&launch, &[], [0; 3], 0) } else { Input::default() };
    let image = if loaded.uses_addresses { &loaded.memory.bytes[..] } else { &[] };
    for (start, bytes) in [(Image::START, image), (PACKET, &launch.packet(loaded.function.abi.lds_size))] {
        for (address, bytes) in (start..).step_by(4).zip(bytes.chunks(4)) {
            let dword = bytes.iter().rev().fold(0, |dword, &byte| dword << 8 | u32::from(byte));
            input.memory.extend((dword != 0).then_some(((Location { memory: Memory::Global, address }, 0), dword)));
        }
    }
    input
}
