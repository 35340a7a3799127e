//! A code object's memory, as a loader leaves it: its sections at their addresses, with the relocations applied.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags,
    RelocationTarget, SectionIndex, SymbolIndex, elf,
};
use rustc_hash::FxHashMap;

use super::{Error, Result, fail};

/// The most memory that an object's sections may take.
const MOST_BYTES: u64 = 1 << 30;

/// What a code object brings into memory.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// What lies from [`Self::START`] on.
    pub bytes: Vec<u8>,
    /// The address of each symbol.
    pub symbols: BTreeMap<String, u64>,
    /// By a section's number, what the addresses in the file are moved by.
    pub(super) moves: FxHashMap<usize, u64>,
    /// The addresses of the words that were filled in.
    pub(super) relocated: BTreeMap<u64, usize>,
}

impl Memory {
    /// Where an object is loaded. Each address in it fits a literal.
    pub const START: u64 = 0x1000_0000;

    pub(super) fn new(bytes: &[u8]) -> Result<Self> {
        let (file, mut memory) = (ElfFile64::<LittleEndian>::parse(bytes)?, Self::default());
        let is_linked = file.kind() != ObjectKind::Relocatable;
        let sections: Vec<_> = (file.sections())
            .filter(|it| it.elf_section_header().sh_flags(LittleEndian) & u64::from(elf::SHF_ALLOC) != 0)
            .collect();
        for section in &sections {
            let next = (memory.bytes.len() as u64).next_multiple_of(section.align().clamp(256, 1 << 16));
            let start = if is_linked { section.address() } else { next };
            let Some(end) = start.checked_add(section.size()).filter(|&end| end <= MOST_BYTES) else {
                return fail("its sections take more than 1 GiB");
            };
            memory.bytes.resize(memory.bytes.len().max(end as usize), 0);
            let data = section.data()?;
            memory.bytes[start as usize..end as usize].iter_mut().zip(data).for_each(|(to, from)| *to = *from);
            memory.moves.insert(section.index().0, (Self::START + start).wrapping_sub(section.address()));
        }
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if let Some(address) = memory.address(symbol.section_index(), symbol.address()) {
                memory.symbols.insert(symbol.name()?.into(), address);
            }
        }
        let mut relocate = |place: u64, relocation: Relocation| {
            let table = if is_linked { file.dynamic_symbol_table() } else { file.symbol_table() };
            let index = if let RelocationTarget::Symbol(index) = relocation.target() { index } else { SymbolIndex(0) };
            let symbol = table.and_then(|table| table.symbol_by_index(index).ok());
            // An undefined symbol is at 0, where any access fails.
            let address = symbol.map(|it| memory.address(it.section_index(), it.address()).unwrap_or(it.address()));
            memory.relocate(place, address.unwrap_or(0), &relocation)
        };
        if is_linked {
            let mut all = file.dynamic_relocations().into_iter().flatten();
            all.try_for_each(|(place, relocation)| relocate(place.wrapping_add(Self::START), relocation))?;
            return Ok(memory);
        }
        let mut start = 0u64;
        for section in &sections {
            start = start.next_multiple_of(section.align().clamp(256, 1 << 16));
            let mut own = section.relocations();
            own.try_for_each(|(place, relocation)| relocate(place.wrapping_add(Self::START + start), relocation))?;
            start += section.size();
        }
        Ok(memory)
    }

    fn address(&self, section: Option<SectionIndex>, address: u64) -> Option<u64> {
        Some(address.wrapping_add(*self.moves.get(&section?.0)?))
    }

    /// The numbers are those of `AMDGPUUsage`, Relocation Records.
    fn relocate(&mut self, place: u64, symbol: u64, relocation: &Relocation) -> Result<()> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return Ok(()) };
        let target = match r_type {
            // Each use gets an entry of its own in the table of global offsets.
            7..=9 => {
                self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
                self.bytes.extend(symbol.to_le_bytes());
                Self::START + self.bytes.len() as u64 - 8
            }
            13 => Self::START,
            _ => symbol,
        };
        let absolute = target.wrapping_add_signed(relocation.addend());
        let relative = absolute.wrapping_sub(place);
        let (value, size) = match r_type {
            // A branch is followed by its symbol, and not by its bits.
            0 | 14 => return Ok(()),
            1 | 6 => (absolute, 4),
            2 => (absolute >> 32, 4),
            3 | 13 => (absolute, 8),
            4 | 7 | 8 | 10 => (relative, 4),
            5 => (relative, 8),
            9 | 11 => (relative >> 32, 4),
            _ => return fail(format!("its relocation of type {r_type} is not known")),
        };
        let bytes = self.bytes.get_mut(place.wrapping_sub(Self::START) as usize..).and_then(|it| it.get_mut(..size));
        bytes
            .ok_or_else(|| Error("a relocation lies outside its sections".into()))?
            .copy_from_slice(&value.to_le_bytes()[..size]);
        self.relocated.insert(place, size);
        Ok(())
    }

    /// The literal of 32 or 64 bits at `address`, if a relocation has filled it in.
    pub(super) fn relocated_literal(&self, address: u64) -> Option<i64> {
        let (size, bytes) = (self.relocated.get(&address)?, self.bytes.get((address - Self::START) as usize..)?);
        Some(if *size == 8 {
            i64::from_le_bytes(*bytes.first_chunk()?)
        } else {
            i32::from_le_bytes(*bytes.first_chunk()?).into()
        })
    }
}
