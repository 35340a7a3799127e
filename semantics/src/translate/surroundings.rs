//! What the ABI leaves to the compiler, and the compiler then states: where a function's inputs and objects lie.

use std::collections::BTreeMap;

use gcn_tv_mir::{CallingConvention, Feature, FrameObject, Function, Generation, PhysReg, RegFile, Traits};

const ARGUMENT_INFO: &str = "machineFunctionInfo.argumentInfo.";

/// The bits of a register that has all three ids of a work-item.
const ID_BITS: u32 = 10;

/// The most work-items of a workgroup.
const LARGEST_WORKGROUP: u32 = 1024;

/// The inputs that every function is called with, each with its first scalar register and its dwords.
pub(super) const SCALAR_INPUTS: [(&str, u16, u16); 8] = [
    ("dispatchPtr", 4, 2),
    ("queuePtr", 6, 2),
    ("implicitArgPtr", 8, 2),
    ("dispatchID", 10, 2),
    ("workGroupIDX", 12, 1),
    ("workGroupIDY", 13, 1),
    ("workGroupIDZ", 14, 1),
    ("LDSKernelId", 15, 1),
];

pub(super) const WORK_ITEM_IDS: [&str; 3] = ["workItemIDX", "workItemIDY", "workItemIDZ"];

/// Where a callee gets the ids of its work-item.
pub(super) const PACKED_IDS: PhysReg = PhysReg::new(RegFile::Vgpr, 31, 1);

/// Where a function's inputs and objects lie.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// By the keys of `argumentInfo`, a register and the bits of it that count.
    pub(super) inputs: BTreeMap<String, (PhysReg, u32)>,
    /// What only machine code settles. Without it, the function is compared with other IR.
    pub(super) machine: Option<Machine>,
}

/// What the header of a machine function says.
#[derive(Clone, Debug, Default)]
pub(super) struct Machine {
    pub frame: Vec<FrameObject>,
    pub lds_size: u32,
    /// `psInputAddr`: the arguments of a pixel shader that have registers.
    pub pixel_inputs: u32,
    pub preloaded_dwords: u32,
    pub has_barrier: bool,
    pub live_ins: Vec<PhysReg>,
}

/// What a register is sure to hold on entry, in the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryFact {
    /// No other bits than these.
    Only(PhysReg, u32),
    /// A signed number of so many bits.
    Signed(PhysReg, u8),
}

impl EntryFact {
    /// The register.
    pub fn register(self) -> PhysReg {
        match self {
            Self::Only(register, _) | Self::Signed(register, _) => register,
        }
    }

    /// The nearest value of which it holds.
    pub fn fit(self, value: u32) -> u32 {
        match self {
            Self::Only(_, bits) => value & bits,
            Self::Signed(_, width) => crate::operator::signed(value.into(), width) as u32,
        }
    }
}

impl Surroundings {
    /// Those of a function whose header llc has written.
    pub fn of(function: &Function) -> Self {
        let entries = function.header_entries();
        let number = |path: &str| entries.get(path).and_then(|text| text.parse::<u32>().ok());
        let input = |(path, name): (&String, &String)| {
            let key = path.strip_prefix(ARGUMENT_INFO)?.strip_suffix(".reg")?;
            let mask = number(&format!("{ARGUMENT_INFO}{key}.mask")).unwrap_or(u32::MAX);
            Some((key.to_owned(), (PhysReg::named(name.trim_start_matches('$'))?, mask)))
        };
        let mut inputs: BTreeMap<_, _> = entries.iter().filter_map(input).collect();
        if inputs.is_empty() && !function.abi.is_entry {
            inputs = Self::usual(function).inputs;
        }
        let machine = Machine {
            frame: function.frame.clone(),
            lds_size: function.abi.lds_size,
            pixel_inputs: number("machineFunctionInfo.psInputAddr").unwrap_or(0),
            preloaded_dwords: number("machineFunctionInfo.numKernargPreloadSGPRs").unwrap_or(0),
            live_ins: function.layout.first().map(|&entry| function[entry].live_ins.clone()).unwrap_or_default(),
            has_barrier: function.insts().any(|inst| inst.opcode.is(Traits::BARRIER)),
        };
        Self { inputs, machine: Some(machine) }.with_architected_ids(function)
    }

    /// Those that llc gives a function which may need every input.
    pub(super) fn usual(function: &Function) -> Self {
        let is_kernel = function.abi.convention == CallingConvention::Kernel;
        let scalar = |&(key, first, dwords): &(&str, u16, u16)| {
            let key = if is_kernel && key == "implicitArgPtr" { "kernargSegmentPtr" } else { key };
            (key.to_owned(), (PhysReg::new(RegFile::Sgpr, first, dwords), u32::MAX))
        };
        let is_packed = function.target.has(Feature::Gfx90aInsts) || function.target.generation() >= Generation::Gfx11;
        let id = |(key, dimension): (&&str, u16)| {
            let field = ((1 << ID_BITS) - 1) << (ID_BITS * u32::from(dimension));
            let place = match (is_kernel, is_packed) {
                (false, _) => (PACKED_IDS, field),
                (true, true) => (PhysReg::new(RegFile::Vgpr, 0, 1), field),
                (true, false) => (PhysReg::new(RegFile::Vgpr, dimension, 1), u32::MAX),
            };
            (key.to_string(), place)
        };
        let has_inputs = is_kernel || function.abi.convention == CallingConvention::Callable;
        let inputs =
            SCALAR_INPUTS.iter().map(scalar).chain(WORK_ITEM_IDS.iter().zip(0..).map(id)).filter(|_| has_inputs);
        Self { inputs: inputs.collect(), machine: None }
    }

    /// Whether a function that is called looks for each input where every caller puts it.
    pub fn suit_callers(function: &Function) -> bool {
        let usual = Self::usual(function).with_architected_ids(function).inputs;
        function.abi.convention != CallingConvention::Callable
            || Self::of(function).inputs.iter().all(|(key, place)| usual.get(key).is_none_or(|usual| usual == place))
    }

    /// From gfx12 on, the hardware keeps the ids of a workgroup in trap registers.
    fn with_architected_ids(mut self, function: &Function) -> Self {
        if function.target.generation() >= Generation::Gfx12 {
            let [x, yz] = [9, 7].map(|index| PhysReg::new(RegFile::Ttmp, index, 1));
            let places =
                [("workGroupIDX", (x, u32::MAX)), ("workGroupIDY", (yz, 0xffff)), ("workGroupIDZ", (yz, 0xffff_0000))];
            self.inputs.extend(places.map(|(key, place)| (key.to_owned(), place)));
        }
        self
    }

    /// The register of an input, by its key in `argumentInfo`, and the bits of it that count.
    pub fn input(&self, key: &str) -> Option<(PhysReg, u32)> {
        self.inputs.get(key).copied()
    }

    /// What the launch guarantees of the inputs of `function`.
    pub fn entry_facts(&self, function: &Function) -> Vec<EntryFact> {
        let (mut allowed, is_kernel) = (BTreeMap::new(), function.abi.convention == CallingConvention::Kernel);
        for (key, size) in WORK_ITEM_IDS.iter().zip(workgroup_sizes(function)) {
            if let Some((register, mask)) = self.input(key) {
                // A caller may leave anything in the fields that are not needed.
                let others = if is_kernel { 0 } else { u32::MAX };
                let bits = allowed.entry(register).or_insert(others);
                *bits = *bits & !mask | (size.next_power_of_two() - 1) << mask.trailing_zeros() & mask;
            }
        }
        for (key, alignment) in
            [("kernargSegmentPtr", 16_u32), ("implicitArgPtr", 4), ("dispatchPtr", 4), ("queuePtr", 4)]
        {
            let low = self.input(key).map(|(pair, _)| PhysReg { halves: 2, ..pair });
            allowed.extend(low.map(|low| (low, alignment.wrapping_neg())));
        }
        if let Some((register, mask @ 0xffff)) = self.input("workGroupIDY")
            && function.abi.is_entry
            && function.attribute("amdgpu-no-workgroup-id-z").is_some()
            && (!function.target.has(Feature::Clusters) || function.attribute("amdgpu-no-cluster-id-z").is_some())
        {
            allowed.insert(register, mask);
        }
        allowed.into_iter().map(|(register, bits)| EntryFact::Only(register, bits)).collect()
    }
}

/// The sizes of the function's workgroups, if `!reqd_work_group_size` fixes them.
pub(super) fn required_sizes(function: &Function) -> Option<[u32; 3]> {
    let (module, definition) = function.ir()?;
    let sizes = module.integers(definition.metadata.get("reqd_work_group_size")?)?;
    let size = |size: &gcn_tv_ir::Integer| {
        u32::try_from(size.to_u64()?).ok().filter(|size| (1..=LARGEST_WORKGROUP).contains(size))
    };
    sizes.into_iter().map(size).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// The most work-items of one of the function's workgroups.
pub(super) fn largest_workgroup(function: &Function) -> u32 {
    let stated = function
        .attribute("amdgpu-flat-work-group-size")
        .and_then(|sizes| sizes.split_once(',')?.1.trim().parse().ok());
    let is_graphics = ["amdgpu_vs", "amdgpu_ls", "amdgpu_hs", "amdgpu_es", "amdgpu_gs", "amdgpu_ps"]
        .iter()
        .any(|it| function.has_convention(it));
    let usual = if is_graphics { function.target.wave_size() } else { LARGEST_WORKGROUP };
    stated.filter(|most| (1..=LARGEST_WORKGROUP).contains(most)).unwrap_or(usual)
}

/// The most work-items in each dimension.
fn workgroup_sizes(function: &Function) -> [u32; 3] {
    required_sizes(function).unwrap_or([largest_workgroup(function); 3])
}
