//! The GPU that a function is compiled for, and the LLVM release that wrote it down.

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

/// A processor with its features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    cpu: &'static str,
    generation: Generation,
    wave_size: u8,
}

impl Target {
    /// The processor's name, as `-mcpu` takes it.
    pub fn cpu(self) -> &'static str {
        self.cpu
    }

    /// The generation of its instruction set.
    pub fn generation(self) -> Generation {
        self.generation
    }

    /// The number of lanes: 32 or 64.
    pub fn wave_size(self) -> u32 {
        self.wave_size.into()
    }
}
