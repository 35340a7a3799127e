//! The registers that a kernel's wave starts with.

use std::collections::BTreeMap;

use gcn_tv_lint::read::{Loaded, Memory as Image};
use gcn_tv_mir::{Function, Generation, PhysReg, RegFile};
use gcn_tv_semantics::concrete::{Fill, Input, LANES, Location, Memory};
use gcn_tv_semantics::translate::Surroundings;

use crate::Launch;
use crate::launch::{ARGUMENTS, PACKET, QUEUE};

const PRELOADED: &str = "machineFunctionInfo.numKernargPreloadSGPRs";
const ID_BITS: u32 = 0x3ff;

/// Where a function's header says that its inputs arrive.
pub(crate) struct Entry {
    /// Each key of `argumentInfo`, with its register and the bits of it.
    inputs: Vec<(&'static str, PhysReg, u32)>,
    /// The dwords of the arguments that arrive in registers.
    preloaded: u16,
    /// The addresses that its program has only names for.
    symbols: BTreeMap<Box<str>, u64>,
    wave_size: u32,
    generation: Generation,
}

/// The bits of `ttmp8` in which gfx12 numbers the waves of a workgroup.
const WAVE_ID: u32 = 0x1f << 25;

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
    pub(crate) fn of(function: &Function) -> Self {
        let (surroundings, header) = (Surroundings::of(function), function.header_entry(PRELOADED));
        let entry = Self::new(function, &surroundings, BTreeMap::new());
        Self { preloaded: header.and_then(|count| count.parse().ok()).unwrap_or(0), ..entry }
    }

    pub(crate) fn new(function: &Function, surroundings: &Surroundings, symbols: BTreeMap<Box<str>, u64>) -> Self {
        let input = |name| surroundings.input(name).map(|(register, mask)| (name, register, mask));
        Self {
            inputs: INPUTS.into_iter().filter_map(input).filter(|it| it.2 != 0).collect(),
            preloaded: 0,
            symbols,
            wave_size: function.target.wave_size(),
            generation: function.target.generation(),
        }
    }

    /// The waves of one workgroup.
    pub(crate) fn waves(&self, launch: &Launch) -> u32 {
        launch.work_items().div_ceil(self.wave_size)
    }

    /// The registers of a wave. `arguments` is the argument segment. All other registers hold garbage.
    pub(crate) fn input(&self, launch: &Launch, arguments: &[u8], group: [u32; 3], wave: u32) -> Input {
        let mut input = Input::default();
        let (first, [width, height, _]) = (wave * self.wave_size, launch.size);
        input.exec = u64::MAX >> (64 - (launch.work_items() - first).min(self.wave_size));
        (input.fill, input.seed, input.symbols) = (Fill::Random, wave.into(), self.symbols.clone());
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
                "workItemIDZ" => set(register, mask, &|item| ((item / (width * height)) & ID_BITS).into()),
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
            set(PhysReg::new(RegFile::Ttmp, 8, 1), WAVE_ID, &|_| wave.into());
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
