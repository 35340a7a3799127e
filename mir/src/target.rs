//! The GPU that a function is compiled for, and the LLVM release that wrote it down.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::processor::GROUPS;
use crate::{Feature, PhysReg, RegClass};

/// The major version of LLVM whose spelling of MIR is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dialect(pub u8);

impl Default for Dialect {
    fn default() -> Self {
        Self(22)
    }
}

/// A generation of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Generation {
    /// Southern Islands.
    Gfx6,
    /// Sea Islands.
    Gfx7,
    /// Volcanic Islands.
    Gfx8,
    /// Vega and CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4.
    Gfx12,
}

/// Why a name is no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// llc has no such processor.
    #[error("unknown processor `{0}`; {advice}", advice = processor_advice(.0))]
    Processor(String),
    /// The triple is for another architecture.
    #[error("the triple `{0}` is {what}", what = kind_of_triple(.0))]
    Triple(String),
    /// Both wave sizes are asked for.
    #[error("the features ask for both wavefrontsize32 and wavefrontsize64")]
    WaveSize,
}

fn processor_advice(name: &str) -> String {
    let (lower, newest) = (name.to_lowercase(), Dialect::default().0);
    if Target::processors().any(|known| known == Target::split_id(&lower).0) {
        format!("names are in lower case, so write `{lower}`")
    } else if name.contains(':') {
        "a target id is a processor with `:sramecc+`, `:xnack-` or the like".into()
    } else {
        format!("`llc -mtriple=amdgcn -mcpu=help` lists them, and gcn-tv knows none that is newer than LLVM {newest}")
    }
}

fn kind_of_triple(triple: &str) -> String {
    match triple.starts_with("amdgpu") {
        true => {
            format!("for a processor that is newer than LLVM {}, the newest that gcn-tv knows", Dialect::default().0)
        }
        false => "not for amdgcn".into(),
    }
}

/// A processor with its features. Two are equal when the hardware is, however they were spelled.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    cpu: &'static str,
    triple: &'static str,
    generation: Generation,
    wave_size: u8,
    features: u128,
    /// The features that `-mattr` named. Defaults differ between releases, so only these are passed on.
    named: u128,
}

impl Target {
    /// The triple that is meant where none is given.
    pub const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";

    /// The target of `-mcpu=CPU -mattr=FEATURES` under [`Self::DEFAULT_TRIPLE`].
    pub fn new(cpu: &str, features: &str) -> Result<Self, TargetError> {
        Self::for_triple(Self::DEFAULT_TRIPLE, cpu, features)
    }

    /// The processor of a target id such as `gfx90a:xnack-`, and its features as `-mattr` takes them.
    #[doc(hidden)]
    pub fn split_id(id: &str) -> (&str, String) {
        let feature = |part: &str| {
            let name = part.strip_suffix(['+', '-']).filter(|name| ["sramecc", "xnack"].contains(name))?;
            Some(format!("{}{name}", &part[name.len()..]))
        };
        let mut parts = id.split(':');
        let cpu = parts.next().unwrap_or_default();
        parts.map(feature).collect::<Option<Vec<_>>>().map_or((id, String::new()), |list| (cpu, list.join(",")))
    }

    /// The processor that a triple names by its architecture, as from LLVM 23 on: `amdgpu9.0a` is gfx90a, and `amdgpu9.4`
    /// is gfx9-4-generic.
    #[doc(hidden)]
    pub fn processor_in(triple: &str) -> Option<&'static str> {
        let version = triple.split('-').next()?.strip_prefix("amdgpu")?;
        let name = match version.split_once('.') {
            Some((major, rest)) if rest.len() > 1 => format!("gfx{major}{rest}"),
            // Before gfx9 there are no generic processors, and code for the first runs on all.
            None if matches!(version, "6" | "7") => format!("gfx{version}00"),
            None if version == "8" => "gfx801".into(),
            _ => format!("gfx{}-generic", version.replace('.', "-")),
        };
        Self::processors().find(|known| *known == name)
    }

    /// The target that llc would use. `cpu` may be a target id, or empty for llc's default. Features that change
    /// nothing here are ignored.
    pub fn for_triple(triple: &str, cpu: &str, features: &str) -> Result<Self, TargetError> {
        let implied = Self::processor_in(triple);
        if implied.is_none() && !matches!(triple.split('-').next(), Some("amdgcn" | "amdgpu")) {
            return Err(TargetError::Triple(triple.into()));
        }
        let triple = [Self::DEFAULT_TRIPLE, "amdgcn-amd-amdpal", "amdgcn-mesa-mesa3d"]
            .into_iter()
            .find(|known| triple.split('-').any(|part| known.rsplit('-').next() == Some(part)))
            .unwrap_or("amdgcn--");
        let hsa = triple == Self::DEFAULT_TRIPLE;
        let (processor, id_features) = Self::split_id(cpu);
        let wanted = match implied.filter(|_| processor.is_empty()).unwrap_or(processor) {
            "" if hsa => "generic-hsa",
            "" => "generic",
            named => named,
        };
        let (group, cpu) = GROUPS
            .iter()
            .find_map(|group| Some((group, *group.names.iter().find(|name| **name == wanted)?)))
            .ok_or_else(|| TargetError::Processor(cpu.into()))?;
        let mut target =
            Self { cpu, triple, generation: group.generation, wave_size: 64, features: group.features, named: 0 };
        if hsa {
            target.features |= Feature::UnalignedAccessMode.bit();
        }
        target.apply(&id_features)?;
        target.apply(features)?;
        Ok(target)
    }

    fn apply(&mut self, features: &str) -> Result<(), TargetError> {
        let (mut wave32, mut wave64) = (false, false);
        for item in features.split(',').map(str::trim) {
            let on = !item.starts_with('-');
            match item.trim_start_matches(['+', '-']) {
                "wavefrontsize32" => wave32 = on,
                "wavefrontsize64" => wave64 = on,
                name => {
                    let bit = Feature::ALL.iter().find(|feature| feature.name() == name).map_or(0, |known| known.bit());
                    self.named |= bit;
                    self.features = if on { self.features | bit } else { self.features & !bit };
                }
            }
        }
        self.wave_size = match (wave32, wave64) {
            (true, true) => return Err(TargetError::WaveSize),
            (true, false) => 32,
            (false, true) => 64,
            (false, false) => self.default_wave_size(),
        };
        Ok(())
    }

    fn default_wave_size(self) -> u8 {
        if self.generation >= Generation::Gfx10 { 32 } else { 64 }
    }

    /// The name of every processor and alias.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        GROUPS.iter().flat_map(|group| group.names).copied()
    }

    /// The processor's name, as `-mcpu` takes it.
    pub fn cpu(self) -> &'static str {
        self.cpu
    }

    /// The triple, as `-mtriple` takes it.
    pub fn triple(self) -> &'static str {
        self.triple
    }

    /// What `-mattr` must say to give this target; often nothing.
    pub fn mattr(self) -> String {
        let wave = (self.wave_size != self.default_wave_size()).then(|| format!("+wavefrontsize{}", self.wave_size));
        let named = Feature::ALL.iter().filter(|feature| self.named & feature.bit() != 0);
        let named = named.map(|&feature| format!("{}{}", if self.has(feature) { '+' } else { '-' }, feature.name()));
        wave.into_iter().chain(named).collect::<Vec<_>>().join(",")
    }

    /// The generation of its instruction set.
    pub fn generation(self) -> Generation {
        self.generation
    }

    /// The number of lanes: 32 or 64.
    pub fn wave_size(self) -> u32 {
        self.wave_size.into()
    }

    /// Whether it has a feature.
    pub fn has(self, feature: Feature) -> bool {
        self.features & feature.bit() != 0
    }

    /// Whether its instructions have a meaning here. MIR for a wave size that it lacks is only read and printed.
    pub fn is_modelled(self) -> bool {
        match self.wave_size {
            32 => self.generation >= Generation::Gfx10,
            _ => !self.has(Feature::Gfx1250Insts),
        }
    }

    /// Whether the stack is reached by `SCRATCH_` instructions, and not through a buffer.
    pub fn uses_flat_scratch(self) -> bool {
        self.has(Feature::ArchitectedFlatScratch)
            || (self.has(Feature::EnableFlatScratch) && self.has(Feature::ScratchInsts))
    }

    /// Whether a d16 load surely keeps the other half of its register.
    pub fn d16_preserves_unused_bits(self) -> bool {
        self.generation >= Generation::Gfx9 && !(self.has(Feature::SramEccSupport) && self.has(Feature::SramEcc))
    }

    /// Whether `S_GETPC_B64` gives 48 bits, and zeros above them.
    #[doc(hidden)]
    pub fn reads_pc_without_sign(self) -> bool {
        self.generation >= Generation::Gfx12 && !self.has(Feature::Gfx1250Insts)
    }

    /// `$exec`, or `$exec_lo` in wave32.
    pub fn exec(self) -> PhysReg {
        if self.wave_size == 32 { PhysReg::EXEC_LO } else { PhysReg::EXEC }
    }

    /// `$vcc`, or `$vcc_lo` in wave32.
    pub fn vcc(self) -> PhysReg {
        if self.wave_size == 32 { PhysReg::VCC_LO } else { PhysReg::VCC }
    }

    /// The class of a lane mask that may stand in any operand: `sreg_64_xexec` or `sreg_32_xm0_xexec`.
    pub fn lane_mask_class(self) -> RegClass {
        RegClass::known(if self.wave_size == 32 { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" })
    }

    fn hardware(self) -> (Generation, u8, u128) {
        (self.generation, self.wave_size, self.features)
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.hardware() == other.hardware()
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hardware().hash(state);
    }
}

/// The processor, with the wave size where that is not its default: `gfx1100/wave64`.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.cpu)?;
        if self.wave_size != self.default_wave_size() {
            write!(out, "/wave{}", self.wave_size)?;
        }
        Ok(())
    }
}
