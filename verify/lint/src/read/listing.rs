//! What a code object says of a function beside its code.

use gcn_tv_mir::PhysReg;

use super::{Descriptor, Finished};
use crate::Site;

/// What an object says of a function beside its code.
pub struct Listing {
    /// The text of all instructions.
    pub(super) text: String,
    /// For each instruction, its address, its line in the source or 0, and the end of its text.
    pub(super) places: Vec<(u64, u32, u32)>,
    /// The number of the section that holds the code.
    pub(super) section: usize,
    pub(crate) descriptor: Option<Descriptor>,
    /// Whether LLVM's back end made the code.
    pub(crate) is_compiled: bool,
    /// Whether the object or the user says that XNACK is on, and not only that it may be.
    pub(crate) asks_for_xnack: bool,
    /// Of a kernel, the highest register of each file that the functions which it calls directly use.
    pub(crate) registers_of_callees: Vec<PhysReg>,
    /// The places of the instructions whose literal a linker fills in, in order.
    pub(super) relocated: Vec<usize>,
    /// In linked code, the place of each return from a callee, and that of its call.
    pub(crate) returns: Vec<(usize, usize)>,
    pub(super) linked: Option<Box<Finished>>,
}

impl Listing {
    /// Whether the function has a kernel descriptor.
    pub fn is_kernel(&self) -> bool {
        self.descriptor.is_some()
    }

    pub(crate) fn address(&self, index: usize) -> Option<u64> {
        self.places.get(index).map(|place| place.0)
    }

    pub(crate) fn is_relocated(&self, index: usize) -> bool {
        self.relocated.binary_search(&index).is_ok()
    }

    pub(super) fn place_of(&self, address: u64) -> Option<usize> {
        self.places.binary_search_by_key(&address, |place| place.0).ok()
    }

    pub(super) fn without_code(&self) -> Self {
        let (descriptor, registers_of_callees) = (self.descriptor.clone(), self.registers_of_callees.clone());
        let (text, places, relocated, returns) = Default::default();
        Self { text, places, relocated, returns, descriptor, registers_of_callees, linked: None, ..*self }
    }

    /// Appends an instruction of another listing.
    pub(super) fn copy_from(&mut self, other: &Self, index: usize) {
        self.relocated.extend(other.is_relocated(index).then_some(self.places.len()));
        self.text += &other.site(index).text;
        self.places.push((other.places[index].0, other.places[index].1, self.text.len() as u32));
    }

    /// Where the instruction with this place in the layout stands.
    pub fn site(&self, index: usize) -> Site {
        let (address, line, end) = self.places[index];
        let start = index.checked_sub(1).map_or(0, |before| self.places[before].2);
        let text = self.text[start as usize..end as usize].into();
        Site { line: (line != 0).then_some(line), address: Some(address), text, is_inline_asm: false }
    }
}
