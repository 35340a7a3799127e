//! Makes a [`Side`] of a machine function. The prover and the refuter see MIR through this module alone.

use std::cell::{OnceCell, RefCell};

use gcn_tv_mir::{CallingConvention, Cfg, Function, Generation, Inst, MemFlags, MemOperand, PhysReg, RegFile, Role};
use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::lower::KEPT_REGISTERS;
use gcn_tv_semantics::program::{Class, Op, Origin, Program, Slot};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::descriptions::{MemOperands, Part, speaks_of_its_time};
use crate::side::{Access, Bytes, Descriptions, Facts, FrameObject, Iterations, Side, Source, Support};
use crate::{alias, late, legality};

/// A machine function with its facts.
pub(crate) struct MirSide<'f> {
    function: &'f Function,
    facts: Facts,
    aliases: alias::Facts<'f>,
    /// For an input, the output, and where each of them has an access.
    output: Option<&'f Function>,
    places: OnceCell<[Places<'f>; 2]>,
}

/// The position of the last instruction with some memory operands.
type Places<'f> = FxHashMap<&'f [MemOperand], usize>;

impl<'f> MirSide<'f> {
    pub fn new(function: &'f Function) -> Self {
        let frame = function.frame.iter();
        let swizzles = if function.target.generation() >= Generation::Gfx11 { 3 << 30 } else { 1 << 31 };
        let facts = Facts {
            accesses: accesses(function),
            frame: frame.map(|it| FrameObject { index: it.index, size: it.size, alignment: it.alignment }).collect(),
            is_allocated: late::has_met_allocator(function),
            is_kernel: function.abi.convention == CallingConvention::Kernel,
            has_no_caller: function.abi.is_entry || function.insts().any(alias::is_unclobbered),
            work_item_id: work_item_id(function),
            swizzle_bits: [0, swizzles, 0, 1 << 23],
            blocks: Cfg::new(function).reverse_postorder().to_vec(),
            ir: None,
        };
        Self { function, facts, aliases: alias::Facts::new(function), output: None, places: OnceCell::new() }
    }

    /// The input and the output of a check.
    pub fn both([before, after]: [&'f Function; 2]) -> [Self; 2] {
        [Self { output: Some(after), ..Self::new(before) }, Self::new(after)]
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether LLVM may know two accesses to be apart for a reason that is not followed here.
    pub fn may_be_known_apart(&self, sites: [Site; 2]) -> bool {
        matches!(sites.map(|site| inst_at(self.function, site)), [Some(a), Some(b)] if self.aliases.may_be_known_apart(a, b))
    }

    /// The side, with a `program` that the function was lowered to.
    pub fn with<'a>(&'a self, program: &'a Program) -> Side<'a> {
        Side { program, facts: &self.facts, source: self }
    }
}

/// The instruction of a step. Steps that enter the function or leave a block may have none.
pub(crate) fn inst_at(function: &Function, (block, position): Site) -> Option<&Inst> {
    function.blocks.get(block.index())?.insts.get(position as usize)
}

fn accesses(function: &Function) -> FxHashMap<Site, Access> {
    let mut classes = FxHashMap::<&[MemOperand], usize>::from_iter([(&[][..], Access::default().alias_class)]);
    let mut accesses = FxHashMap::default();
    for &block in &function.layout {
        for (inst, position) in function[block].insts.iter().zip(0..) {
            let (descriptor, speaks_of_its_time) = (descriptor(inst), speaks_of_its_time(inst));
            if inst.memory.is_empty() && descriptor.is_none() && !speaks_of_its_time {
                continue;
            }
            let next_class = classes.len();
            let access = Access {
                is_dereferenceable: alias::is_dereferenceable(inst),
                is_unclobbered: alias::is_unclobbered(inst),
                is_last_use: inst.memory.iter().any(|operand| operand.flags.contains(MemFlags::LAST_USE)),
                speaks_of_its_time,
                has_range: inst.memory.iter().any(|operand| operand.range.is_some()),
                alignment: inst.memory.iter().map(MemOperand::alignment).min(),
                asked_bytes: inst.memory.first().filter(|_| inst.opcode.name == "G_LOAD").and_then(|it| it.bytes),
                alias_class: *classes.entry(&inst.memory).or_insert(next_class),
                descriptor,
            };
            accesses.insert((block, position), access);
        }
    }
    accesses
}

/// A kernel has the id in the first dimension in the low ten bits of `$vgpr0`. The others may lie above, if it asks for them.
fn work_item_id(function: &Function) -> Option<(PhysReg, u32)> {
    const FIRST_ID: u32 = 0x3ff;
    let sizes = function.attribute("amdgpu-flat-work-group-size");
    let (_, most) = sizes.filter(|_| function.abi.convention == CallingConvention::Kernel)?.split_once(',')?;
    let bits =
        most.trim().parse().ok().filter(|most| (1..=FIRST_ID + 1).contains(most)).map(u32::next_power_of_two)? - 1;
    let is_alone =
        ["amdgpu-no-workitem-id-y", "amdgpu-no-workitem-id-z"].iter().all(|name| function.attribute(name).is_some());
    Some((PhysReg::new(RegFile::Vgpr, 0, 1), if is_alone { bits } else { bits | !FIRST_ID }))
}

fn descriptor(inst: &Inst) -> Option<[Origin; 4]> {
    let resource = inst.operand(Role::Resource)?.as_reg()?;
    let dwords = [0u8, 1, 2, 3];
    if let Some(vreg) = resource.reg.as_virtual() {
        return Some(dwords.map(|dword| Origin::Virtual(vreg, resource.sub.map_or(0, |sub| sub.first / 2) + dword)));
    }
    let whole = resource.reg.as_physical()?;
    Some(dwords.map(|dword| Origin::Physical(PhysReg::new(whole.file, whole.first / 2 + u16::from(dword), 1))))
}

impl Source for MirSide<'_> {
    fn is_invariant(&self, site: Site) -> bool {
        inst_at(self.function, site).is_some_and(|inst| self.aliases.is_invariant(inst))
    }

    fn are_disjoint(&self, sites: [Site; 2], iterations: Iterations) -> bool {
        let [a, b] = sites.map(|site| inst_at(self.function, site));
        a.zip(b).is_some_and(|(a, b)| self.aliases.disjoint(a, b, iterations))
    }

    fn may_be_rightly_swapped(&self, sites: [Site; 2]) -> bool {
        let [Some(a), Some(b)] = sites.map(|site| inst_at(self.function, site)) else { return false };
        let Some(output) = self.output.filter(|_| self.aliases.may_be_known_apart(a, b)) else { return false };
        let [old, new] = self.places.get_or_init(|| {
            [self.function, output].map(|function| function.insts().map(|inst| &inst.memory[..]).zip(0..).collect())
        });
        let order = |places: &Places| Some(places.get(&a.memory[..])? < places.get(&b.memory[..])?);
        order(old).zip(order(new)).is_some_and(|(old, new)| old != new)
    }

    fn dead_on_entry(&self, program: &Program) -> Vec<Slot> {
        let function = self.function;
        if !function.tracks_liveness || !legality::faults(function).is_empty() {
            return Vec::new();
        }
        let arguments = || function.arguments.iter().map(|(register, _)| register);
        let is_listed = |register| {
            function[function.layout[0]].live_ins.iter().chain(arguments()).any(|live| live.overlaps(register))
        };
        // What the caller expects back has a value, though no list says so.
        let events = program.blocks.iter().flatten().flat_map(|step| &step.nodes).filter_map(|node| match &node.op {
            Op::Event(event) if event.signature.operation == KEPT_REGISTERS => Some(&event.signature),
            _ => None,
        });
        let owed: FxHashSet<_> =
            events.filter(|it| it.class != Class::Marker).flat_map(|it| it.registers.iter().flatten()).collect();
        let is_dead = |origin| match origin {
            Origin::Physical(register) => {
                !function.is_reserved(register) && !is_listed(register) && !owed.contains(&register)
            }
            _ => false,
        };
        (0..).zip(&program.slots).filter(|(_, slot)| is_dead(slot.origin)).map(|(index, _)| Slot(index)).collect()
    }

    fn operation(&self, site: Site) -> Option<&str> {
        inst_at(self.function, site).map(|inst| inst.opcode.name)
    }

    fn line(&self, site: Site) -> u32 {
        inst_at(self.function, site).map_or(0, |inst| inst.line)
    }

    fn text(&self, site: Site) -> String {
        match (inst_at(self.function, site), self.function.blocks.get(site.0.index())) {
            (Some(inst), _) => self.function.show(inst).to_string(),
            (None, Some(block)) => format!("(the end of bb.{})", block.number),
            (None, None) => "(the entry)".into(),
        }
    }

    fn name(&self, origin: Origin) -> Option<String> {
        match origin {
            Origin::Physical(register) => Some(register.to_string()),
            Origin::Virtual(vreg, dword) => {
                let info = &self.function[vreg];
                let is_tuple = dword > 0 || info.class.is_some_and(|class| class.bits() > 32);
                Some(if is_tuple { format!("{}.sub{dword}", info.label) } else { info.label.to_string() })
            }
            Origin::Hidden => None,
        }
    }
}

/// The memory operands of an input and an output.
pub(crate) struct MirDescriptions<'f> {
    functions: [&'f Function; 2],
    operands: RefCell<MemOperands<'f>>,
}

impl<'f> MirDescriptions<'f> {
    pub fn new(before: &'f Function, after: &'f Function) -> Self {
        Self { functions: [before, after], operands: MemOperands::new(before, after).into() }
    }
}

impl Descriptions for MirDescriptions<'_> {
    fn support(&self, input: Bytes, output: Bytes, is_unclobbered: bool) -> Support {
        let part = |function, Bytes { site, position, count }| {
            Some(Part { inst: inst_at(function, site)?, position, bytes: count, is_unclobbered })
        };
        let parts = part(self.functions[0], input).zip(part(self.functions[1], output));
        parts.map_or(Support::None, |(input, output)| self.operands.borrow_mut().support(input, output))
    }

    fn are_kept(&self, input: Site, output: Site) -> bool {
        let insts = inst_at(self.functions[0], input).zip(inst_at(self.functions[1], output));
        insts.is_none_or(|(input, output)| self.operands.borrow_mut().are_kept(input, output))
    }
}
