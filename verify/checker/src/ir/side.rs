//! Makes a [`Side`] of a function of the IR, which speaks of it in the IR's terms.

use gcn_tv_mir::{PhysReg, VRegLabel};
use gcn_tv_semantics::concrete::{Input, Location, Memory, Site, Source as _, lanes_of};
use gcn_tv_semantics::program::{Origin, Program, Slot};
use gcn_tv_semantics::translate::{Home, Translation};

use crate::Version;
use crate::mir_side::{MirSide, inst_at};
use crate::side::{Facts, IrFacts, Iterations, Side, Source};

/// The most lanes of one argument that are shown.
const SHOWN_LANES: usize = 12;

pub(super) struct IrSide<'a> {
    translation: &'a Translation,
    code: MirSide<'a>,
    pub facts: Facts,
}

impl<'a> IrSide<'a> {
    pub fn new(translation: &'a Translation, version: Version) -> Self {
        let code = MirSide::new(&translation.function);
        let lds_has_owner = translation.function.ir().is_some_and(|(_, function)| {
            function
                .parameters
                .iter()
                .any(|it| it.attributes.has("noalias") && matches!(it.ty.address_space(), Some(0 | 3)))
        });
        let ir = (version == Version::Before).then(|| IrFacts {
            entry: translation.entry_facts.clone(),
            work_item_ids: translation.work_item_ids,
            constants: translation.constants.clone(),
            watches_lds: !lds_has_owner,
            diverges: translation.diverges,
            has_short_addresses: false,
            doubt: translation.doubt,
        });
        Self {
            translation,
            facts: Facts { ir, blocks: translation.blocks.clone(), work_item_id: None, ..code.facts().clone() },
            code,
        }
    }

    pub fn with<'p>(&'p self, program: &'p Program) -> Side<'p> {
        Side { program, facts: &self.facts, source: self }
    }

    fn instruction(&self, site: Site) -> Option<(&gcn_tv_ir::Module, &gcn_tv_ir::Instruction)> {
        let (module, function) = self.translation.function.ir()?;
        let (line, all) = (self.line(site), &module.body(function).ok()?.instructions);
        Some((module, all.get(all.partition_point(|it| it.line < line)).filter(|it| it.line == line)?))
    }
}

impl Source for IrSide<'_> {
    fn is_invariant(&self, site: Site) -> bool {
        self.code.is_invariant(site)
    }

    fn are_disjoint(&self, sites: [Site; 2], iterations: Iterations) -> bool {
        self.code.are_disjoint(sites, iterations)
    }

    fn may_be_rightly_swapped(&self, sites: [Site; 2]) -> bool {
        self.code.may_be_known_apart(sites)
    }

    fn dead_on_entry(&self, _: &Program) -> Vec<Slot> {
        Vec::new()
    }

    fn operation(&self, site: Site) -> Option<&str> {
        Some(match inst_at(&self.translation.function, site)?.opcode.name {
            "SI_RETURN" | "SI_RETURN_TO_EPILOG" | "S_ENDPGM" => "ret",
            "SI_CALL" => "call",
            name => name,
        })
    }

    fn line(&self, site: Site) -> u32 {
        self.code.line(site)
    }

    fn text(&self, site: Site) -> String {
        let Some((module, instruction)) = self.instruction(site) else { return "(the entry)".into() };
        let place = module.source_location(instruction).map(|at| format!("  ; {}:{}:{}", at.file, at.line, at.column));
        module.text_of(&instruction.span).lines().next().unwrap_or_default().to_owned() + &place.unwrap_or_default()
    }

    fn name(&self, origin: Origin) -> Option<String> {
        let Origin::Virtual(vreg, dword) = origin else { return None };
        let info = &self.translation.function[vreg];
        let VRegLabel::Name(name) = &info.label else { return None };
        Some(if info.generic_type()?.size() > 32 { format!("%{name}, dword {dword}") } else { format!("%{name}") })
    }

    fn result_name(&self, register: PhysReg) -> Option<String> {
        Some(format!("the value in {register}"))
    }

    fn take_arguments(&self, input: &mut Input) -> Vec<String> {
        let segment = self.translation.function.abi.kernel_arguments.map_or(0, |pair| {
            let half = |index| PhysReg::new(pair.file, pair.first / 2 + index, 1);
            u64::from(input.register(half(1))[0]) << 32 | u64::from(input.register(half(0))[0])
        });
        let byte = |input: &mut Input, offset: u64| {
            let at = Location { memory: Memory::Global, address: segment }.plus(offset);
            (input.memory(at.dword(), None) >> (8 * (at.address & 3))) as u8
        };
        let mut lines = Vec::new();
        for argument in &self.translation.arguments {
            let in_lane = |input: &mut Input, lane: usize| {
                let digits = argument.homes.iter().rev().map(|home| match *home {
                    Home::Register(register, bits) => {
                        let value = input.register(register)[if register.is_vector() { lane } else { 0 }];
                        format!("{:01$x}", value & u32::MAX >> (32 - bits), bits.div_ceil(4) as usize)
                    }
                    Home::Segment(offset, bytes) => {
                        (offset..offset + bytes.min(64)).rev().map(|at| format!("{:02x}", byte(input, at))).collect()
                    }
                });
                digits.collect::<String>().trim_start_matches('0').to_owned()
            };
            let differs_by_lane =
                argument.homes.iter().any(|home| matches!(home, Home::Register(register, _) if register.is_vector()));
            let values = lanes_of(if differs_by_lane { input.exec } else { 1 })
                .map(|lane| (lane, in_lane(input, lane)))
                .filter(|it| !it.1.is_empty());
            let shown: Vec<_> = values
                .take(SHOWN_LANES)
                .map(|(lane, digits)| {
                    format!("0x{digits}") + &if differs_by_lane { format!(" in lane {lane}") } else { String::new() }
                })
                .collect();
            lines.extend((!shown.is_empty()).then(|| format!("{} = {}", argument.name, shown.join(", "))));
        }
        for home in self.translation.arguments.iter().flat_map(|argument| &argument.homes) {
            match *home {
                Home::Register(register, _) => _ = input.registers.remove(&register),
                Home::Segment(offset, bytes) => input.memory.retain(|(at, _), _| {
                    at.memory != Memory::Global || at.address.wrapping_sub(segment.wrapping_add(offset) & !3) >= bytes
                }),
            }
        }
        lines
    }
}
