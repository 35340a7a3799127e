//! From the output of `llvm-objdump` to functions.

use std::ops::Range;

use gcn_tv_mir::{
    BlockId, CallingConvention, Dialect, Effects, Feature, Function, Generation, Inst, Opcode, Operand, PhysReg, Role,
    Successor, Target,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::elf::{CodeObject, Section, Symbol};
use super::jumps::{Jump, Jumps, RUNS_ON, UNRESOLVED};
use super::link::{Exits, Linker};
use super::{Decoder, Descriptor, Finished, Result, fail};
use crate::Site;

/// What an object says of a function beside its code.
pub struct Listing {
    /// The text of all instructions.
    text: String,
    /// For each instruction, its address, its line in the source or 0, and the end of its text.
    places: Vec<(u64, u32, u32)>,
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
    relocated: Vec<usize>,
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

/// One instruction of the disassembly.
pub(super) struct Line<'a> {
    pub address: u64,
    pub text: &'a str,
    pub words: SmallVec<[u32; 4]>,
}

fn hexadecimal(digits: &[u8]) -> Option<u64> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(u64::from);
    digits.iter().try_fold(0, |value: u64, byte| Some(value << 4 | digit(byte)?))
}

impl<'a> Line<'a> {
    /// Reads `\ts_nop 0   // 000000001A40: BF800000`.
    fn parse(line: &'a str) -> Option<Self> {
        let bytes = line.as_bytes();
        let slashes = memchr::memchr_iter(b'/', bytes).find(|&at| bytes[at..].starts_with(b"// "))?;
        let (address, words) = bytes[slashes + 3..].split_at(memchr::memchr(b':', &bytes[slashes + 3..])?);
        let words =
            words[1..].chunks_exact(9).map_while(|word| hexadecimal(word.strip_prefix(b" ")?).map(|word| word as u32));
        let text = line[..slashes].strip_prefix('\t')?.trim_ascii_end();
        Some(Self { address: hexadecimal(address)?, text, words: words.collect() })
    }
}

/// The instructions of each section, in the file's order.
fn sections(disassembly: &str) -> Vec<(&str, Vec<Line<'_>>)> {
    let (mut sections, mut start) = (Vec::<(&str, Vec<_>)>::new(), 0);
    for end in memchr::memchr_iter(b'\n', disassembly.as_bytes()) {
        let line = &disassembly[std::mem::replace(&mut start, end + 1)..end];
        if let Some(name) = line.strip_prefix("Disassembly of section ") {
            sections.push((name.trim_end().strip_suffix(':').unwrap_or(name), Vec::new()));
        } else if let Some((section, line)) = sections.last_mut().zip(Line::parse(line)) {
            section.1.push(line);
        }
    }
    sections
}

impl CodeObject {
    /// Its functions, from what `llvm-objdump` prints with [`Self::disassembler_flags`]. `features` are the user's.
    pub fn functions(&self, disassembly: &str, features: &str) -> Result<Vec<Finished>> {
        let (mut printed, mut functions) = (sections(disassembly).into_iter(), Vec::new());
        let mut decoders = FxHashMap::default();
        for section in &self.sections {
            let Some((_, lines)) = printed.find(|(name, _)| *name == section.name) else {
                return fail(format!("the disassembly lacks the section `{}`", section.name));
            };
            let (mut of_section, mut exits) = (Vec::new(), Vec::new());
            for symbol in &section.functions {
                let Range { start, end } = symbol.addresses;
                let [first, last] = [start, end].map(|address| lines.partition_point(|line| line.address < address));
                let own = lines.get(first..last).unwrap_or_default();
                let ends = |line: &Line| line.address.wrapping_add(4 * line.words.len() as u64);
                let is_whole =
                    own.is_sorted_by(|a, b| ends(a) == b.address || a.words.is_empty() && a.address < b.address);
                if own.first().is_none_or(|line| line.address != start) || !is_whole {
                    return fail(format!("the disassembly does not cover all of `{}`", symbol.name));
                }
                let target = self.target_of(symbol, own, features)?;
                let decoder = decoders.entry(target.wave_size()).or_insert_with(|| Decoder::new(target));
                let (mut finished, jumps) = build(section, symbol, own, target, decoder);
                let has_spill_counts = symbol.descriptor.as_ref().is_some_and(|it| it.recorded.counts_spills);
                finished.listing.is_compiled = self.is_compiled || symbol.has_size && has_spill_counts;
                finished.listing.asks_for_xnack = self.asks_for_xnack || features.contains("+xnack");
                of_section.push(finished);
                exits.push(jumps);
            }
            let linker = Linker { functions: &of_section, exits: &exits };
            let link = |(index, it): (usize, &Finished)| (!it.listing.is_compiled).then(|| linker.linked(index))?;
            let linked: Vec<_> = of_section.iter().enumerate().map(link).zip(linker.registers_of_callees()).collect();
            for (mut finished, (linked, registers)) in of_section.into_iter().zip(linked) {
                (finished.listing.linked, finished.listing.registers_of_callees) = (linked.map(Box::new), registers);
                functions.push(finished);
            }
        }
        Ok(functions)
    }

    /// Only a kernel's descriptor records the size of a wave. Other code shows it by how it treats EXEC.
    fn target_of(&self, symbol: &Symbol, lines: &[Line], features: &str) -> Result<Target> {
        let target = self.target(features)?;
        if target.generation() < Generation::Gfx10 {
            return Ok(target);
        }
        let uses_64_lanes = |line: &Line| line.text.contains("exec_b64") || line.text.contains("_b64 exec,");
        let is_wave64 = match &symbol.descriptor {
            _ if target.has(Feature::Gfx1250Insts) => return Ok(target),
            Some(descriptor) => !descriptor.is_wave32(),
            None if features.contains("+wavefrontsize") => return Ok(target),
            None => self.is_wave64().unwrap_or_else(|| lines.iter().any(uses_64_lanes)),
        };
        let (on, off) = if is_wave64 { (64, 32) } else { (32, 64) };
        self.target(&format!("{features},+wavefrontsize{on},-wavefrontsize{off}"))
    }
}

/// All instructions of a disassembly as one function, for fuzzing without an object.
pub(super) fn bare_function(disassembly: &str, processor: &str) -> Option<Finished> {
    let lines: Vec<_> = disassembly.lines().filter_map(Line::parse).collect();
    let addresses = lines.first().filter(|_| lines.is_sorted_by(|a, b| a.address < b.address))?.address..u64::MAX;
    let (lines_of, relocations, distances) = Default::default();
    let section =
        Section { number: 0, name: String::new(), functions: Vec::new(), lines: lines_of, relocations, distances };
    let (symbol, target) = (
        Symbol { name: "f".into(), addresses, descriptor: None, has_size: false, may_run_on: false },
        Target::new(processor, "").ok()?,
    );
    Some(build(&section, &symbol, &lines, target, &mut Decoder::new(target)).0)
}

fn build(
    section: &Section,
    symbol: &Symbol,
    lines: &[Line],
    target: Target,
    decoder: &mut Decoder,
) -> (Finished, Exits) {
    let bare = |name| Inst::new(Opcode::named(name, Dialect::default()), Vec::new());
    let mut listing = Listing {
        text: String::new(),
        places: Vec::with_capacity(lines.len()),
        section: section.number,
        descriptor: symbol.descriptor.clone(),
        is_compiled: false,
        asks_for_xnack: false,
        registers_of_callees: Vec::new(),
        relocated: Vec::new(),
        returns: Vec::new(),
        linked: None,
    };
    let mut insts = Vec::with_capacity(lines.len());
    for line in lines {
        let mut inst = decoder.decode(line.text, &line.words).unwrap_or_else(|| bare("UNDECODED"));
        if !section.lines.is_empty() {
            inst.line = section.lines.range(..=line.address).next_back().map_or(0, |(_, &line)| line);
        }
        let literal = line.address.saturating_add(4)..line.address.saturating_add(4 * line.words.len().max(1) as u64);
        listing.relocated.extend(section.relocations.range(literal).next().map(|_| insts.len()));
        listing.text += line.text;
        listing.places.push((line.address, inst.line, listing.text.len() as u32));
        insts.push(inst);
    }

    let is_kernel = symbol.descriptor.is_some();
    let mut finder =
        Jumps { section, function: symbol.addresses.clone(), is_kernel, lines, insts: &insts, joins: Vec::new() };
    let is_direct =
        |inst: &Inst| inst.opcode.effects.contains(Effects::BRANCH) && inst.opcode.position(Role::Target).is_some();
    let direct = (0..insts.len()).filter(|&index| is_direct(&insts[index])).filter_map(|index| finder.of(index));
    finder.joins = direct.filter_map(|jump| if let Jump::To(address) = jump { Some(address) } else { None }).collect();
    finder.joins.sort_unstable();
    let may_jump = |&index: &usize| {
        insts[index].opcode.effects.intersects(Effects::BRANCH | Effects::CALL)
            || insts[index].opcode.encoding == gcn_tv_mir::Encoding::Unknown
    };
    let exit = |index: usize| Some((index, finder.of(index)?, insts[index].clone()));
    let exits: Exits = (0..insts.len()).filter(may_jump).filter_map(exit).collect();
    let edge = |&(index, jump, _): &(usize, Jump, Inst)| match jump {
        Jump::To(address) if address == symbol.addresses.end => Edge { index, jump, to: Some(lines.len()) },
        Jump::To(address) => Edge { index, jump, to: listing.place_of(address) },
        _ => Edge { index, jump, to: None },
    };
    let mut edges: Vec<_> = exits.iter().map(edge).collect();
    let runs_on = |inst: &&mut Inst| symbol.may_run_on && !inst.opcode.effects.contains(Effects::NO_FALL_THROUGH);
    if let Some(last) = insts.last_mut().filter(runs_on) {
        last.opcode = Opcode::named(RUNS_ON, Dialect::default());
        edges.retain(|edge| edge.index + 1 < lines.len());
    }
    (Finished { function: connect(&symbol.name, target, &listing, insts, &edges), listing }, exits)
}

/// The jump of the instruction at `index`, and the instruction that it leads to.
pub(super) struct Edge {
    pub index: usize,
    pub jump: Jump,
    pub to: Option<usize>,
}

/// Cuts the instructions into blocks.
pub(super) fn connect(name: &str, target: Target, listing: &Listing, mut insts: Vec<Inst>, edges: &[Edge]) -> Function {
    let mut starts = vec![0];
    starts
        .extend((0..insts.len()).filter(|&at| insts[at].opcode.effects.contains(Effects::TERMINATOR)).map(|at| at + 1));
    starts.extend(edges.iter().filter_map(|edge| Some([edge.to?, edge.index + 1])).flatten());
    let reaches_end = edges.iter().any(|edge| edge.to == Some(insts.len()));
    starts.retain(|&start| start < insts.len() || reaches_end);
    starts.sort_unstable();
    starts.dedup();
    let block_of = |index: usize| BlockId(starts.partition_point(|&start| start <= index) as u32 - 1);

    let mut function = Function::new(name, target);
    starts.iter().for_each(|_| _ = function.new_block());
    let (is_kernel, mut leaves) = (listing.is_kernel(), false);
    for &Edge { index, jump, to } in edges {
        let inst = &mut insts[index];
        let rename = |inst: &mut Inst, name| inst.opcode = Opcode::named(name, Dialect::default());
        match (jump, to) {
            (_, Some(to)) => {
                match inst.opcode.position(Role::Target) {
                    Some(position) => inst.operands[position] = Operand::Block(block_of(to)),
                    None if !matches!(inst.opcode.name, "S_SETPC_B64" | "S_ADD_PC_I64") => {
                        inst.operands = vec![Operand::Block(block_of(to))]
                    }
                    None => {}
                }
                function[block_of(index)].successors.push(Successor { block: block_of(to), probability: None });
            }
            (Jump::Return, _) => rename(inst, "S_SETPC_B64_return"),
            (Jump::TailCall(_), _) => {
                rename(inst, "SI_TCRETURN");
                inst.operands.extend([Operand::Imm(0), Operand::Imm(0)]);
            }
            (Jump::Call(_), _) => {}
            (Jump::To(_) | Jump::Away(_) | Jump::Subroutine(_) | Jump::Unresolved, _) => rename(inst, UNRESOLVED),
        }
        leaves |= to.is_none() && matches!(jump, Jump::Return | Jump::TailCall(_));
    }
    for (number, &start) in starts.iter().enumerate().rev() {
        let (block, next) =
            (&mut function.blocks[number], Successor { block: BlockId(number as u32 + 1), probability: None });
        block.insts = if start == 0 { std::mem::take(&mut insts) } else { insts.split_off(start) };
        let stops = block.insts.last().is_some_and(|inst| inst.opcode.effects.contains(Effects::NO_FALL_THROUGH));
        if !stops && number + 1 < starts.len() && !block.successors.contains(&next) {
            block.successors.push(next);
        }
    }
    (function.is_ssa, function.tracks_liveness, function.abi.is_entry) = (false, false, is_kernel || !leaves);
    function.abi.convention = match (is_kernel, leaves) {
        (true, _) => CallingConvention::Kernel,
        (false, true) => CallingConvention::Callable,
        (false, false) => CallingConvention::Shader,
    };
    function.abi.lds_size = listing.descriptor.as_ref().map_or(0, |descriptor| descriptor.lds);
    if target.has(Feature::VgprWindows) {
        function.apply_windows();
    }
    function
}
