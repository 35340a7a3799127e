//! What a function keeps of the text that it was read from.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::ir::IrModule;
use crate::{Abi, Entries, FloatMode};

/// A function's surroundings in its file. They take no part in comparisons.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    pub ir: Option<Arc<IrModule>>,
    /// Its definition in `ir`. A machine function may be renamed and still keep it.
    pub definition: Option<usize>,
    pub header: Arc<Header>,
}

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The YAML around a function's body. Most of it means nothing here, and is printed as it was written.
#[derive(Debug, Default)]
pub(crate) struct Header {
    pub text: String,
    /// Each key, with its lines in `text` if they are kept.
    pub sections: Vec<(Key, Range<usize>)>,
    /// What `machineFunctionInfo` said, so that it is rewritten only after a change.
    pub mode: FloatMode,
    pub abi: Abi,
    /// What `noPhis` said, with whether the code had a `PHI` and whether it was in SSA form.
    pub no_phis: Option<(bool, [bool; 2])>,
    /// The entries of `machineMetadataNodes`.
    pub metadata: Vec<String>,
    /// What `text` says, once that has been asked.
    pub entries: OnceLock<Entries>,
}

/// The keys of a function's document that mean something here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Name,
    TracksLiveness,
    NoPhis,
    IsSsa,
    NoVRegs,
    Registers,
    LiveIns,
    FixedStack,
    Stack,
    Info,
    Metadata,
    Body,
    Other,
}

impl Key {
    pub fn named(name: &str) -> Self {
        match name {
            "name" => Self::Name,
            "tracksRegLiveness" => Self::TracksLiveness,
            "noPhis" => Self::NoPhis,
            "isSSA" => Self::IsSsa,
            "noVRegs" => Self::NoVRegs,
            "registers" => Self::Registers,
            "liveins" => Self::LiveIns,
            "fixedStack" => Self::FixedStack,
            "stack" => Self::Stack,
            "machineFunctionInfo" => Self::Info,
            "machineMetadataNodes" => Self::Metadata,
            "body" => Self::Body,
            _ => Self::Other,
        }
    }
}
