//! Turns a disassembled function into one that the interpreter can run with no knowledge of its object.
//!
//! MIR says in its header what an object says in its descriptor, so the function gets such a header. The object is
//! loaded at a fixed address, which makes the program counter a constant. The functions that it may call are appended,
//! and a call or a return goes to a block that compares its address with each place where it may lead.

use std::fmt::Write;

use gcn_tv_mir::{
    Accepts, BlockId, CallingConvention, Dialect, Effects, Function, Inst, Opcode, Operand, PhysReg, ReadOptions,
    RegFile, Role, Successor,
};
use rustc_hash::FxHashMap;

use super::jumps::{RUNS_ON, UNRESOLVED};
use super::memory::Memory;
use super::{Decoder, Descriptor, Error, Finished, Result, Signature, fail};
use crate::Site;

/// Firmware that preloads a kernel's arguments skips this many bytes of its code.
const PRELOAD_HEADER: u64 = 256;

/// A function that is ready to run.
pub struct Loaded {
    /// Its code, with that of its callees.
    pub function: Function,
    /// The object's sections.
    pub memory: Memory,
    /// What a launch must give it, if it is a kernel.
    pub signature: Option<Signature>,
    /// Whether it takes its own address, to call or to reach data.
    pub uses_addresses: bool,
    /// By block and position, the instruction of the object that each stands for.
    sites: Vec<Vec<Site>>,
}

/// The code so far, and the blocks that begin at each address that a jump through registers may lead to.
struct Loader<'a> {
    loaded: Loaded,
    decoder: Decoder,
    /// Where jumps through registers go first, with their address in `ttmp0`.
    switch: Option<BlockId>,
    cases: Vec<(u64, BlockId)>,
    functions: &'a [Finished],
}

impl Loaded {
    /// Loads `functions[index]`, where `functions` are those of the code object `bytes`.
    pub fn new(bytes: &[u8], functions: &[Finished], index: usize) -> Result<Self> {
        let Finished { function, listing } = &functions[index];
        let is_call = |inst: &Inst| inst.opcode.effects.contains(Effects::CALL) || inst.opcode.name == "S_CALL_B64";
        let calls = function.insts().any(is_call);
        let loaded = Self {
            function: with_header(function, listing.descriptor.as_ref())?,
            memory: Memory::new(bytes)?,
            signature: listing.descriptor.as_ref().map(Descriptor::signature),
            uses_addresses: calls,
            sites: Vec::new(),
        };
        let mut loader =
            Loader { loaded, decoder: Decoder::new(function.target), switch: None, cases: Vec::new(), functions };
        loader.link(index, calls)?;
        Ok(loader.loaded)
    }

    /// The instruction of the object that the one at this place of the function stands for.
    pub fn site(&self, (block, position): (BlockId, u32)) -> Site {
        let sites = self.sites.get(block.index()).map_or(&[][..], Vec::as_slice);
        sites.get(position as usize).or(sites.last()).cloned().unwrap_or_default()
    }
}

/// An empty function with the header that llc would have given it.
fn with_header(code: &Function, descriptor: Option<&Descriptor>) -> Result<Function> {
    let mut text = format!("---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: {}\n", code.abi.is_entry);
    if let Some(descriptor) = descriptor {
        let preloaded = descriptor.preloaded()?;
        _ = writeln!(text, "  numKernargPreloadSGPRs: {preloaded}\n  argumentInfo:");
        for (name, register, mask) in descriptor.inputs(code.target) {
            let mask = mask.map(|mask| format!(", mask: {mask}")).unwrap_or_default();
            _ = writeln!(text, "    {name}: {{ reg: '{register}'{mask} }}");
        }
    }
    text += "body: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
    let options = ReadOptions::for_target(code.target, Dialect::default());
    let mut function = Function::parse(&text, &options).map_err(|error| Error(error.message))?;
    function.blocks.clear();
    function.layout.clear();
    (function.name, function.is_ssa, function.tracks_liveness) = (code.name.clone(), false, false);
    (function.abi.convention, function.abi.lds_size) = (code.abi.convention, code.abi.lds_size);
    function.abi.scratch_resource = match descriptor {
        Some(descriptor) if descriptor.has_scratch_buffer() && descriptor.enables_scratch() => scratch_buffer(code),
        None if code.abi.convention == CallingConvention::Callable && !code.target.uses_flat_scratch() => {
            PhysReg::ABI_SCRATCH_DESCRIPTOR
        }
        _ => PhysReg::PRIVATE_RSRC,
    };
    if let Some(descriptor) = descriptor {
        function.mode = descriptor.float_mode(code.target);
    }
    Ok(function)
}

/// Where a kernel keeps the descriptor of its scratch. llc's prologue may move it out of the way.
fn scratch_buffer(code: &Function) -> PhysReg {
    let (low, high) = (PhysReg::new(RegFile::Sgpr, 0, 2), PhysReg::new(RegFile::Sgpr, 2, 2));
    let register = |inst: &Inst, role| inst.operand(role)?.as_reg()?.reg.as_physical();
    let prologue = || {
        code.insts()
            .take_while(|inst| register(inst, Role::Dst).is_none_or(|it| !it.overlaps(PhysReg::ABI_SCRATCH_DESCRIPTOR)))
    };
    let copy = |of| {
        register(
            prologue().find(|it| it.opcode.name == "S_MOV_B64" && register(it, Role::Src0) == Some(of))?,
            Role::Dst,
        )
    };
    let moved = copy(low).zip(copy(high)).filter(|(low, high)| high.first == low.first + 4);
    moved.map_or(PhysReg::ABI_SCRATCH_DESCRIPTOR, |(low, _)| PhysReg { halves: 8, ..low })
}

impl Loader<'_> {
    fn link(&mut self, index: usize, calls: bool) -> Result<()> {
        let (functions, entry) = (self.functions, self.new_block());
        let listing = &functions[index].listing;
        let first = Site { text: "(the entry)".into(), ..listing.site(0) };
        for (field, value) in listing.descriptor.iter().flat_map(Descriptor::other_modes) {
            let operands = vec![Operand::Imm(value), Operand::Imm(field)];
            self.push(entry, self.decoder.complete("S_SETREG_IMM32_B32", operands), &first);
        }
        self.switch = calls.then(|| self.new_block());
        let own = self.append(&functions[index], false)?;
        self.jump(entry, "S_BRANCH", own, &first);
        let Some(switch) = self.switch else { return Ok(()) };
        let is_callee =
            |it: &&Finished| it.listing.descriptor.is_none() && it.function.target == functions[index].function.target;
        for callee in functions.iter().filter(is_callee) {
            self.append(callee, true)?;
        }
        let site = Site {
            text: "(a jump to an address where no function begins and no call returns)".into(),
            ..Site::default()
        };
        for (address, block) in std::mem::take(&mut self.cases) {
            self.assemble(switch, &format!("s_cmp_eq_u32 ttmp0, {address}"), &site)?;
            self.jump(switch, "S_CBRANCH_SCC1", block, &site);
        }
        self.push(switch, Inst::new(Opcode::named(UNRESOLVED, Dialect::default()), Vec::new()), &site);
        self.assemble(switch, "s_endpgm", &site)
    }

    fn new_block(&mut self) -> BlockId {
        self.loaded.sites.push(Vec::new());
        self.loaded.function.new_block()
    }

    fn push(&mut self, block: BlockId, mut inst: Inst, site: &Site) {
        inst.line = site.line.unwrap_or(0);
        for operand in &inst.operands {
            if let &Operand::Block(to) = operand {
                self.connect(block, to);
            }
        }
        self.loaded.function[block].insts.push(inst);
        self.loaded.sites[block.index()].push(site.clone());
    }

    fn connect(&mut self, from: BlockId, block: BlockId) {
        let (successors, successor) =
            (&mut self.loaded.function[from].successors, Successor { block, probability: None });
        if !successors.contains(&successor) {
            successors.push(successor);
        }
    }

    fn jump(&mut self, block: BlockId, name: &str, to: BlockId, site: &Site) {
        self.push(block, self.decoder.complete(name, vec![Operand::Block(to)]), site);
    }

    fn assemble(&mut self, block: BlockId, text: &str, site: &Site) -> Result<()> {
        let Some(inst) = self.decoder.decode(text, &[]) else { return fail(format!("`{}` cannot be run", site.text)) };
        self.push(block, inst, site);
        Ok(())
    }

    /// Appends a function's blocks, and returns the first.
    fn append(&mut self, Finished { function, listing }: &Finished, is_callee: bool) -> Result<BlockId> {
        let moved = self.loaded.memory.moves.get(&listing.section).copied().unwrap_or(0);
        let start = listing.site(0).address.unwrap_or(0).wrapping_add(moved);
        let skipped = listing.descriptor.as_ref().is_some_and(|it| it.preloaded().is_ok_and(|count| count > 0));
        let blocks: FxHashMap<_, _> = function.layout.iter().map(|&block| (block, self.new_block())).collect();
        let mut sites = (0..).map(|ordinal| listing.site(ordinal));
        for (position, &old) in function.layout.iter().enumerate() {
            let mut block = blocks[&old];
            for (inst, site) in function[old].insts.iter().zip(&mut sites) {
                let address = site.address.unwrap_or(0).wrapping_add(moved);
                if !(skipped && address - start < PRELOAD_HEADER) {
                    let mut inst = inst.clone();
                    if let Some(to) = function[old]
                        .successors
                        .first()
                        .filter(|_| matches!(inst.opcode.name, "S_SETPC_B64" | "S_ADD_PC_I64"))
                    {
                        inst = self.decoder.complete("S_BRANCH", vec![Operand::Block(to.block)]);
                    }
                    for operand in &mut inst.operands {
                        if let Operand::Block(to) = operand {
                            *to = blocks[to];
                        }
                    }
                    block = self.place(block, inst, address, &site, is_callee)?;
                }
            }
            let last = self.loaded.function[block].insts.last();
            if !last.is_some_and(|inst| inst.opcode.effects.contains(Effects::NO_FALL_THROUGH)) {
                let site = self.loaded.site((block, u32::MAX));
                match function.layout.get(position + 1) {
                    Some(next) => self.jump(block, "S_BRANCH", blocks[next], &site),
                    None if function.abi.convention == CallingConvention::Shader => {}
                    None => self.push(block, Inst::new(Opcode::named(RUNS_ON, Dialect::default()), Vec::new()), &site),
                }
            }
        }
        let first = blocks[&function.layout[0]];
        self.cases.extend(is_callee.then_some((start, first)));
        Ok(first)
    }

    /// Puts an instruction into `block`, and returns the block in which the next one goes.
    fn place(&mut self, block: BlockId, mut inst: Inst, address: u64, site: &Site, is_callee: bool) -> Result<BlockId> {
        let register = |inst: &Inst, at: usize| inst.operands.get(at).and_then(|it| it.as_reg()?.reg.as_physical());
        let name = |at| register(&inst, at).map(super::register_name).unwrap_or_default();
        let low =
            |at| register(&inst, at).map(|it| super::register_name(PhysReg { halves: 2, ..it })).unwrap_or_default();
        match (inst.opcode.name, self.switch) {
            ("S_GETPC_B64", _) => {
                self.loaded.uses_addresses = true;
                self.assemble(block, &format!("s_mov_b64 {}, {}", name(0), address + 4), site)?;
            }
            ("S_SWAPPC_B64", Some(switch)) => {
                self.assemble(block, &format!("s_mov_b32 ttmp0, {}", low(1)), site)?;
                self.assemble(block, &format!("s_mov_b64 {}, {}", name(0), address + 4), site)?;
                self.jump(block, "S_BRANCH", switch, site);
                let next = self.new_block();
                self.cases.push((address + 4, next));
                return Ok(next);
            }
            (name @ ("SI_TCRETURN" | "S_SETPC_B64_return"), Some(switch)) if is_callee || name == "SI_TCRETURN" => {
                self.assemble(block, &format!("s_mov_b32 ttmp0, {}", low(0)), site)?;
                self.jump(block, "S_BRANCH", switch, site);
            }
            _ => {
                // A literal follows an encoding of one or two words.
                let size = if inst.opcode.name.ends_with("_e64") { 8 } else { 4 };
                let word = self.loaded.memory.relocated_literal(address + size);
                let mut operands = inst.opcode.operands.iter().zip(&mut inst.operands).rev();
                let literal =
                    operands.find(|(spec, it)| spec.accepts.contains(Accepts::LITERAL) && it.as_imm().is_some());
                if let Some((word, (_, literal))) = word.zip(literal) {
                    (*literal, self.loaded.uses_addresses) = (Operand::Imm(word), true);
                }
                self.push(block, inst, site);
            }
        }
        Ok(block)
    }
}
