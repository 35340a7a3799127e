//! A code object: its target, its functions and their descriptors.

use std::collections::BTreeMap;
use std::ops::Range;

use gcn_tv_mir::{Feature, Generation, Target};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, elf};
use rustc_hash::FxHashMap;

use super::assembly::LINE_MARK;
use super::{Descriptor, Error, Result, fail, signature};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The processors by `EF_AMDGPU_MACH`, from 0x20 on.
const PROCESSORS: &str = "600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 \
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a \
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 \
    - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - - 9-4-generic";

const COMPILERS_SECTIONS: [&str; 3] = [".AMDGPU.gpr_maximums", ".AMDGPU.csdata", ".note.GNU-stack"];

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
/// The size of the `amd_kernel_code_t` that such a kernel begins with, as Mesa's still do.
const OLD_HEADER: u64 = 256;

/// An ELF file for an AMD GPU, relocatable or linked.
pub struct CodeObject {
    pub(super) triple: &'static str,
    processor: String,
    pub(super) features: String,
    pub(super) sections: Vec<Section>,
    /// Whether it has a section that LLVM's back end always writes, and people do not.
    pub(super) is_compiled: bool,
    pub(super) asks_for_xnack: bool,
}

/// A section with code.
pub(super) struct Section {
    /// Its place among all sections of the file.
    pub number: usize,
    pub name: String,
    pub functions: Vec<Symbol>,
    /// The source line of the code from each address on.
    pub lines: BTreeMap<u64, u32>,
    /// The words that a linker fills in, each with the address in this section that it refers to, if any.
    pub relocations: BTreeMap<u64, Option<u64>>,
    /// The values of those that are a half of a distance within this section.
    pub distances: BTreeMap<u64, u32>,
}

pub(super) struct Symbol {
    pub name: String,
    pub addresses: Range<u64>,
    pub descriptor: Option<Descriptor>,
    pub has_size: bool,
    /// Only a label parts it from the code that follows, so it may be meant to run into that.
    pub may_run_on: bool,
}

impl CodeObject {
    /// Reads all but the instructions.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_for(bytes, None)
    }

    /// The same, to read its code as that of `processor`. llc's header names the processor of its command line, if any,
    /// and a function's attributes may name another.
    pub fn parse_for(bytes: &[u8], processor: Option<&str>) -> Result<Self> {
        let file = Elf::parse(bytes)?;
        let (ident, flags) = (file.elf_header().e_ident(), file.elf_header().e_flags(LittleEndian));
        let machine = flags as usize & 0xff;
        let name =
            machine.checked_sub(0x20).and_then(|index| PROCESSORS.split(' ').nth(index)).filter(|&name| name != "-");
        let Some(processor) = processor.map(String::from).or(name.map(|name| format!("gfx{name}"))) else {
            return fail(match machine {
                0 => "it names no processor; give llc `-mcpu`".into(),
                _ => format!("its processor, number {machine:#x}, is not known"),
            });
        };
        let is_hsa = ident.os_abi == ELFOSABI_AMDGPU_HSA;
        if is_hsa && ident.abi_version == 0 {
            return fail("it has code object version 2, and only later versions can be read");
        }
        // From version 4 on, a feature has two bits, of which the value 2 means off.
        let [xnack, sramecc] = match is_hsa && ident.abi_version >= 2 {
            true => [8, 10].map(|shift| flags >> shift & 3 != 2),
            false => [8, 9].map(|shift| flags >> shift & 1 != 0),
        };
        let features = [(xnack, "-xnack"), (sramecc, "-sramecc")].into_iter().filter(|it| !it.0).map(|it| it.1);
        let triple = if is_hsa { Target::DEFAULT_TRIPLE } else { "amdgcn-amd-amdpal" };
        let comment = file.section_by_name(".comment").and_then(|it| it.data().ok()).unwrap_or_default();
        Ok(Self {
            triple,
            processor,
            features: features.collect::<Vec<_>>().join(","),
            sections: sections(&file)?,
            is_compiled: COMPILERS_SECTIONS.iter().any(|name| file.section_by_name(name).is_some())
                || memchr::memmem::find(comment, b"clang version").is_some(),
            asks_for_xnack: xnack && (!is_hsa || ident.abi_version < 2 || flags >> 8 & 3 == 3),
        })
    }

    /// Why `llvm-objdump` cannot decode it, if so.
    pub fn obstacle(&self) -> Option<String> {
        let is_old = self.target("").is_ok_and(|target| target.generation() < Generation::Gfx8);
        is_old.then(|| format!("LLVM has no disassembler for {}; only its MIR can be read", self.processor))
    }

    /// The processor.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    pub(super) fn target(&self, more_features: &str) -> Result<Target> {
        let features = format!("{},{more_features}", self.features);
        Target::for_triple(self.triple, &self.processor, &features).map_err(|error| Error(error.to_string()))
    }

    /// Whether all its kernels run in wave64 on a processor that has a choice. `None` if it has no kernel.
    pub(super) fn is_wave64(&self) -> Option<bool> {
        let mut descriptors =
            self.sections.iter().flat_map(|it| &it.functions).filter_map(|it| it.descriptor.as_ref()).peekable();
        descriptors.peek()?;
        Some(descriptors.all(|descriptor| !descriptor.is_wave32()))
    }

    /// The flags with which `llvm-objdump` prints what [`Self::functions`] takes. `features` are the user's.
    pub fn disassembler_flags(&self, features: &str) -> Vec<String> {
        // LLVM has dropped gfx940 and gfx941, which decode as gfx942 does.
        let processor = if matches!(&*self.processor, "gfx940" | "gfx941") { "gfx942" } else { &self.processor };
        let since = |generation| self.target("").is_ok_and(|target| target.generation() >= generation);
        let has_choice = since(Generation::Gfx10) && !self.target("").is_ok_and(|it| it.has(Feature::Gfx1250Insts));
        let is_wave64 = has_choice && self.is_wave64().unwrap_or(features.contains("+wavefrontsize64"));
        // Without `real-true16` the disassembly does not show which half of a register is meant.
        let own = [(is_wave64, "--mattr=+wavefrontsize64"), (since(Generation::Gfx11), "--mattr=+real-true16")];
        let flags = [
            "--disassemble".into(),
            "--disassemble-zeroes".into(),
            format!("--mcpu={processor}"),
            format!("--triple={}", self.triple),
        ];
        flags.into_iter().chain(own.into_iter().filter(|it| it.0).map(|it| it.1.into())).collect()
    }
}

fn descriptors(file: &Elf) -> Result<FxHashMap<String, Descriptor>> {
    let mut recorded = FxHashMap::default();
    for section in file.sections() {
        let Some(mut notes) = section.elf_section_header().notes(LittleEndian, file.data())? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                recorded.extend(signature::recorded(note.desc()));
            }
        }
    }
    let mut descriptors = FxHashMap::default();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = symbol.name()?;
        let Some((kernel, section)) = name.strip_suffix(".kd").zip(symbol.section_index()) else { continue };
        let bytes = file.section_by_index(section)?.data_range(symbol.address(), Descriptor::SIZE as u64)?;
        let bytes =
            bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(|| Error(format!("`{name}` is cut off")))?;
        descriptors.insert(kernel.to_owned(), Descriptor::new(bytes, recorded.get(name).cloned().unwrap_or_default()));
    }
    Ok(descriptors)
}

/// A symbol that may begin a function. Of several at one address, the greatest names it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Start<'a> {
    is_kernel: bool,
    is_function: bool,
    is_global: bool,
    size: u64,
    header: u64,
    name: &'a str,
}

fn sections(file: &Elf) -> Result<Vec<Section>> {
    let mut descriptors = descriptors(file)?;
    let mut symbols: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        symbols.entry(symbol.section_index()).or_default().push(symbol);
    }
    let mut sections = Vec::new();
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text && section.size() > 0) {
        let first = section.address();
        let end = first.saturating_add(section.data()?.len() as u64);
        let (mut starts, mut lines) = (BTreeMap::<u64, Start>::new(), BTreeMap::new());
        for symbol in
            symbols.get(&Some(section.index())).into_iter().flatten().filter(|it| (first..end).contains(&it.address()))
        {
            let (name, kind) = (symbol.name()?, symbol.elf_symbol().st_type());
            if let Some(line) = name.strip_prefix(LINE_MARK).and_then(|line| line.parse::<u32>().ok()) {
                lines.entry(symbol.address()).and_modify(|known: &mut u32| *known = line.max(*known)).or_insert(line);
            } else if matches!(kind, elf::STT_FUNC | elf::STT_NOTYPE | STT_AMDGPU_HSA_KERNEL) && !name.is_empty() {
                let (is_kernel, is_function) = (descriptors.contains_key(name), kind != elf::STT_NOTYPE);
                let header = if kind == STT_AMDGPU_HSA_KERNEL { OLD_HEADER } else { 0 };
                let start =
                    Start { is_kernel, is_function, is_global: symbol.is_global(), size: symbol.size(), header, name };
                let greatest = starts.remove(&symbol.address()).into_iter().chain([start]).max();
                starts.extend(greatest.map(|start| (symbol.address(), start)));
            }
        }
        // People leave out `.type`. Then the global labels begin the functions, and so does the section's start.
        let has_types = starts.values().any(|start| start.is_function || start.is_kernel);
        starts.retain(|&address, it| it.is_kernel || it.is_function || it.is_global && !has_types || address == first);
        let name = section.name()?;
        let unnamed = Start { is_kernel: false, is_function: false, is_global: false, size: 0, header: 0, name };
        if !has_types || lines.contains_key(&first) {
            starts.entry(first).or_insert(unnamed);
        }
        let ends = starts.keys().skip(1).copied().chain([end]);
        let functions = starts.iter().zip(ends).map(|((&address, start), next)| Symbol {
            name: start.name.into(),
            addresses: address.saturating_add(start.header)..if start.size == 0 {
                next
            } else {
                address.saturating_add(start.size).min(next)
            },
            descriptor: descriptors.remove(start.name),
            has_size: start.size > 0,
            may_run_on: !has_types && next != end,
        });
        let functions = functions.collect();
        let relocations = section.relocations().map(|(offset, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return (offset, None) };
            let symbol = file.symbol_by_index(index).ok().filter(|it| it.section_index() == Some(section.index()));
            (offset, symbol.map(|symbol| symbol.address().wrapping_add_signed(relocation.addend())))
        });
        let relocations: BTreeMap<_, _> = relocations.collect();
        let distances = section.relocations().filter_map(|(offset, relocation)| {
            let distance = relocations.get(&offset)?.as_ref()?.wrapping_sub(offset);
            match relocation.flags() {
                RelocationFlags::Elf { r_type: R_AMDGPU_REL32_LO } => Some((offset, distance as u32)),
                RelocationFlags::Elf { r_type: R_AMDGPU_REL32_HI } => Some((offset, (distance >> 32) as u32)),
                _ => None,
            }
        });
        let distances = distances.collect();
        sections.push(Section {
            number: section.index().0,
            name: name.into(),
            functions,
            lines,
            relocations,
            distances,
        });
    }
    match descriptors.keys().min() {
        Some(kernel) => fail(format!("it has a descriptor for `{kernel}`, but no code under that name")),
        None => Ok(sections),
    }
}
