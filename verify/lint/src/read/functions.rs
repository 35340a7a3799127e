//! From a code object and its disassembly to functions.

use std::ops::Range;

use gcn_tv_mir::{Dialect, Effects, Encoding, Feature, Generation, Inst, Opcode, Role, Target};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::blocks::{Edge, connect};
use super::disassembly::{Line, sections};
use super::elf::{CodeObject, Section, Symbol};
use super::jumps::{Jump, Jumps, RUNS_ON};
use super::link::{Exits, Linker};
use super::{Decoder, Finished, Listing, Result, fail};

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
        text: String::with_capacity(lines.iter().map(|line| line.text.len()).sum()),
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
    let mut insts: Vec<Inst> = Vec::with_capacity(lines.len());
    // Unrolled code repeats most of its instructions, so each encoding is decoded only where it first stands.
    let mut firsts = FxHashMap::with_capacity_and_hasher(lines.len(), FxBuildHasher);
    for line in lines {
        let first = *firsts.entry(&line.words[..]).or_insert(insts.len());
        let mut inst = match insts.get(first).filter(|_| lines[first].text == line.text) {
            Some(same) => same.clone(),
            None => decoder.decode(line.text, &line.words).unwrap_or_else(|| bare("UNDECODED")),
        };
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
            || insts[index].opcode.encoding == Encoding::Unknown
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
