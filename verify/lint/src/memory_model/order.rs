//! What an atomic or a fence asks for: its ordering, its scope, and the address spaces that it orders.

use gcn_tv_ir::Metadata;
use gcn_tv_mir::{Function, Inst, MetadataId, Operand};

use crate::chip::Chip;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Wave,
    Workgroup,
    /// Only gfx1250 tells it from the agent.
    Cluster,
    Agent,
    System,
}

bitflags::bitflags! {
    /// The memories that waves share.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Spaces: u8 {
        const GLOBAL = 1;
        const LDS = 2;
        const GDS = 4;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Order {
    pub acquires: bool,
    pub releases: bool,
    pub is_sequential: bool,
    pub scope: Scope,
    /// The memories that it orders.
    pub orders: Spaces,
    /// Whether it orders accesses to one of them against those to another.
    pub crosses: bool,
}

/// LLVM's orderings from `monotonic` on, each with its number.
const ORDERINGS: [(&str, i64); 5] = [("monotonic", 2), ("acquire", 4), ("release", 5), ("acq_rel", 6), ("seq_cst", 7)];

/// The memories that an instruction may access.
pub(super) fn spaces(inst: &Inst) -> Spaces {
    let of = |space| match space {
        0 => Spaces::GLOBAL | Spaces::LDS,
        1 | 7..=9 => Spaces::GLOBAL,
        2 => Spaces::GDS,
        3 => Spaces::LDS,
        _ => Spaces::empty(),
    };
    inst.memory.iter().map(|operand| of(operand.address_space)).collect()
}

/// The name within the first `syncscope("...")`, or that of the system's scope.
fn scope_name(text: &str) -> &str {
    text.split_once("syncscope(\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("")
}

impl Order {
    fn new(orderings: &[&str], scope: &str) -> Option<Self> {
        let has = |names: &[&str]| orderings.iter().any(|ordering| names.contains(ordering));
        let one_space = scope.strip_suffix("one-as");
        Some(Self {
            acquires: has(&["acquire", "acq_rel", "seq_cst"]),
            releases: has(&["release", "acq_rel", "seq_cst"]),
            is_sequential: has(&["seq_cst"]),
            scope: match one_space.unwrap_or(scope).trim_end_matches('-') {
                "singlethread" | "wavefront" => Scope::Wave,
                "workgroup" => Scope::Workgroup,
                "cluster" => Scope::Cluster,
                "agent" => Scope::Agent,
                "" => Scope::System,
                _ => return None,
            },
            orders: Spaces::all(),
            crosses: one_space.is_none(),
        })
    }

    /// As the processor carries it out.
    pub fn on(self, chip: &Chip) -> Self {
        Self {
            scope: if self.scope == Scope::Cluster && !chip.is_gfx1250() { Scope::Agent } else { self.scope },
            ..self
        }
    }

    /// `Ok(None)` if the access is not atomic, and `Err` if its scope is unknown.
    pub fn of_access(inst: &Inst) -> Result<Option<Self>, ()> {
        let Some(text) = inst.memory.iter().find_map(|operand| operand.ordering.as_deref()) else { return Ok(None) };
        let words: Vec<_> = text.split(' ').filter(|word| ORDERINGS.iter().any(|known| known.0 == *word)).collect();
        if words.is_empty() {
            return Ok(None);
        }
        let (mut order, own) = (Self::new(&words, scope_name(text)).ok_or(())?, spaces(inst));
        order.scope = order.scope.min(match own {
            _ if own.contains(Spaces::GLOBAL) => Scope::System,
            _ if own.contains(Spaces::GDS) => Scope::Agent,
            Spaces::LDS => Scope::Workgroup,
            _ => Scope::Wave,
        });
        if !order.crosses {
            order.orders = own;
        }
        Ok(Some(order))
    }

    /// The order of an `ATOMIC_FENCE`.
    pub fn of_fence(function: &Function, scopes: &Scopes, inst: &Inst) -> Option<Self> {
        let number = |position: usize| inst.operands.get(position).and_then(Operand::as_imm);
        let ordering = ORDERINGS.iter().find(|known| Some(known.1) == number(0))?.0;
        let mut order = Self::new(&[ordering], scopes.of_fence(ordering, number(1)?)?)?;
        let node = inst.annotations.as_deref().and_then(|text| text.split_once("mmra ").map(|it| it.1));
        if let Some(node) = node {
            // llc prints a node that the IR lacks as an address. Then the fence is held to the least that it may mean.
            let id = node.strip_prefix('!').and_then(|rest| rest.split([',', ' ']).next()?.parse().ok());
            let named = id.and_then(|id| synchronized_spaces(function, id, 2)).unwrap_or(Some(Spaces::empty()));
            order.orders = named.unwrap_or(Spaces::all());
        }
        Some(order)
    }
}

/// The memories that a relaxation annotation limits a fence to, if it does. The outer `None`: it cannot be read.
fn synchronized_spaces(function: &Function, node: u32, depth: u8) -> Option<Option<Spaces>> {
    match &function.metadata(MetadataId(node))?[..] {
        [Metadata::String(key), value] => Some(match (&**key, value) {
            ("amdgpu-synchronize-as" | "amdgpu-as", Metadata::String(space)) if &**space == "local" => {
                Some(Spaces::LDS)
            }
            ("amdgpu-synchronize-as" | "amdgpu-as", Metadata::String(space)) if &**space == "global" => {
                Some(Spaces::GLOBAL)
            }
            _ => None,
        }),
        tags => {
            let each = tags.iter().map(|tag| match tag {
                Metadata::Reference(id) => synchronized_spaces(function, id.0, depth.checked_sub(1)?),
                _ => None,
            });
            Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().reduce(Spaces::union))
        }
    }
}

/// MIR gives a fence's scope as a number, which LLVM hands out in the order in which it meets the names.
pub(super) struct Scopes<'f> {
    names: Vec<&'f str>,
    /// The ordering and the scope of each fence of the function's IR.
    fences: Vec<(&'f str, &'f str)>,
}

impl<'f> Scopes<'f> {
    pub fn new(function: &'f Function) -> Self {
        let [module, own] = function.embedded_ir().unwrap_or_default();
        let in_ir = module.match_indices("syncscope(\"").map(|(at, _)| scope_name(&module[at..]));
        let in_mir = function.insts().flat_map(|inst| &inst.memory).filter_map(|it| it.ordering.as_deref());
        let cluster = |name| (function.dialect.0 >= 22).then_some(name);
        let builtin = ["agent", "workgroup", "wavefront"].into_iter().chain(cluster("cluster"));
        let one_space = ["one-as", "agent-one-as", "workgroup-one-as", "wavefront-one-as", "singlethread-one-as"];
        let mut names = vec!["singlethread", ""];
        for name in in_ir.chain(in_mir.map(scope_name)).chain(builtin).chain(one_space).chain(cluster("cluster-one-as"))
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let fence = |line: &'f str| {
            let words = line.trim_start().strip_prefix("fence ")?;
            let ordering = ORDERINGS.iter().find(|known| words.split([' ', ',']).any(|word| word == known.0))?;
            Some((ordering.0, scope_name(words)))
        };
        let mut fences: Vec<_> = own.lines().filter_map(fence).collect();
        fences.sort_unstable();
        fences.dedup();
        Self { names, fences }
    }

    /// A pass may have dropped the IR that gave a name its number, so the function's own fences have the last word.
    fn of_fence(&self, ordering: &str, number: i64) -> Option<&'f str> {
        let numbered = self.names.get(usize::try_from(number).ok()?).copied();
        let written: Vec<_> = self.fences.iter().filter(|fence| fence.0 == ordering).map(|fence| fence.1).collect();
        match written[..] {
            _ if number < 2 || written.is_empty() => numbered,
            [only] => Some(only),
            _ => numbered.filter(|name| written.contains(name)),
        }
    }
}
