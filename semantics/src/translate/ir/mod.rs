//! Translates one function of LLVM IR to generic instructions, one instruction after the other.
//!
//! An aggregate is as many registers as it has scalars and vectors, its *leaves*. Each instruction keeps the line of
//! the IR that it comes from.

mod buffer_pointers;
mod calls;
mod constants;
mod convention;
mod entry;
mod flow;
mod intrinsics;
mod kernel;
mod memory;
mod mode;
mod objects;
mod operations;
mod order;
mod promises;
mod results;
mod transfers;
mod values;
mod whole_wave;

use std::collections::BTreeMap;
use std::sync::Arc;

use gcn_tv_ir::{self as ir, Body, Instruction, Module};
use gcn_tv_mir::{BlockId, CallingConvention, Function, InstFlags, PhysReg, Target, VReg, VRegLabel};

pub use self::constants::Constant;
pub(super) use self::kernel::kernel_arguments;
use self::objects::Objects;
pub use self::objects::named_globals;
use super::builder::Builder;
use super::surroundings::largest_workgroup;
use super::{EntryFact, Surroundings, expand};
use crate::lower::Unsupported;

/// A function of LLVM IR as machine code.
#[derive(Clone, Debug)]
pub struct Translation {
    /// The code.
    pub function: Function,
    /// The blocks that stand for those of the IR, but for any that is unreachable or ends so.
    pub blocks: Vec<BlockId>,
    /// Where its parameters arrive.
    pub arguments: Vec<Argument>,
    /// What the ABI and the launch guarantee.
    pub entry_facts: Vec<EntryFact>,
    /// The register that has its work-item's id in x.
    pub work_item_ids: Option<PhysReg>,
    /// Whether a workgroup of it is one wave.
    pub is_one_wave: bool,
    /// The constants that it may load.
    pub constants: Vec<Constant>,
    /// Whether its lanes may take different branches, in an order that the IR leaves open.
    pub diverges: bool,
    /// The registers of its result of which only so many low bits count, where those are fewer than 16.
    pub narrow_results: BTreeMap<PhysReg, u32>,
    /// The sizes of the allocas whose addresses may be seen.
    pub escaping_allocas: Vec<u64>,
    /// The variables in LDS that it names.
    pub lds_variables: Vec<ir::Name>,
    /// Whether the address of one of them may be seen.
    pub lds_escapes: bool,
    /// Why it may differ from a right compilation of it. A difference between runs is then no counterexample.
    pub doubt: Option<&'static str>,
    /// Where its inputs lie.
    pub surroundings: Surroundings,
}

/// A parameter.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Its name, with `%`.
    pub name: String,
    /// Where its parts lie, the lowest first.
    pub homes: Vec<Home>,
}

/// Where a part of a parameter arrives.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// In so many low bits of a register.
    Register(PhysReg, u32),
    /// In so many bytes at an offset among a kernel's arguments.
    Segment(u64, u64),
}

type Outcome<T> = Result<T, Unsupported>;

/// Translates the function `name`. With `compiled`, its inputs and objects lie where that machine function says.
pub fn translate(
    module: &Arc<Module>,
    name: &str,
    target: Target,
    compiled: Option<&Function>,
    flags: InstFlags,
) -> Outcome<Translation> {
    let definition = module.function(name).filter(|it| it.is_definition());
    let definition =
        definition.ok_or_else(|| Unsupported::new(format!("`{name}`, which the IR does not define"), 0))?;
    let body = module.body(definition).map_err(|error| Unsupported::new(error.to_string(), definition.line))?;
    let mut function = Function::declared_by(module.clone(), name, target);
    function.dialect = compiled.map_or(function.dialect, |it| it.dialect);
    function.abi.is_entry = !matches!(
        function.abi.convention,
        CallingConvention::Callable | CallingConvention::Graphics | CallingConvention::Chain
    );
    function.mode = mode::of(&function, &definition.attributes, compiled);
    (function.is_ssa, function.tracks_liveness) = (false, false);
    let surroundings = compiled.map_or_else(|| Surroundings::usual(&function), Surroundings::of);
    function.abi.kernel_arguments = surroundings.input("kernargSegmentPtr").map(|(register, _)| register);
    let (entry_facts, entry) = (surroundings.entry_facts(&function), function.new_block());

    let mut translator = Translator {
        module,
        definition,
        body,
        surroundings: &surroundings,
        out: Builder::new(function, entry),
        locals: vec![None; body.locals.len()],
        passed: Vec::new(),
        objects: Objects::new(module, body),
        float_flags: flags | mode::flags_of(&definition.attributes),
        packed_ids: None,
        result_address: None,
        arguments: Vec::new(),
        entry_facts,
        narrow_results: BTreeMap::new(),
        doubt: None,
    };
    translator.out.line = definition.line;
    translator.lay_out_frame()?;
    translator.enter()?;
    let (blocks, diverges) = translator.blocks()?;
    let Translator { out, objects, arguments, entry_facts, narrow_results, doubt, .. } = translator;
    let function = expand(out.function, &surroundings)?;
    let (constants, are_complete) = constants::of(module, body);
    let atomics = function.insts().filter(|inst| inst.memory.iter().any(|it| it.ordering.is_some())).count();
    let doubt = doubt
        .or((!are_complete).then_some("a constant is too large or too involved to be laid out"))
        .or((diverges && crate::lower::has_helper_lanes(&function))
            .then_some("helper lanes branch where the IR leaves the order open"))
        .or(whole_wave::is_used_both_ways(body).then_some("a value of the whole wave is also used without its marker"))
        .or((diverges && atomics > 1).then_some(Translation::ORDER_OF_ATOMICS));
    let (escaping_allocas, lds_variables, lds_escapes) = objects.summary();
    let work_item_ids = surroundings.input("workItemIDX").map(|(register, _)| register);
    let is_one_wave = largest_workgroup(&function) <= target.wave_size();
    Ok(Translation {
        work_item_ids,
        is_one_wave,
        function,
        blocks,
        arguments,
        entry_facts,
        constants,
        diverges,
        narrow_results,
        escaping_allocas,
        lds_variables,
        lds_escapes,
        doubt,
        surroundings,
    })
}

struct Translator<'a> {
    module: &'a Module,
    definition: &'a ir::Function,
    body: &'a Body,
    surroundings: &'a Surroundings,
    out: Builder,
    /// The leaves of each parameter and result so far.
    locals: Vec<Option<Vec<VReg>>>,
    /// The arguments of the current call that differ from their values elsewhere, each with its leaves.
    passed: Vec<(&'a ir::Operand, Vec<VReg>)>,
    objects: Objects<'a>,
    /// The fast-math flags that the function's attributes give to every operation.
    float_flags: InstFlags,
    /// What a callee gets as the ids of its work-item, if the function got them in one register.
    packed_ids: Option<VReg>,
    /// Where a result goes that does not fit the registers.
    result_address: Option<VReg>,
    arguments: Vec<Argument>,
    entry_facts: Vec<EntryFact>,
    narrow_results: BTreeMap<PhysReg, u32>,
    doubt: Option<&'static str>,
}

impl Translator<'_> {
    fn refuse<T>(&self, construct: impl Into<String>) -> Outcome<T> {
        Err(Unsupported::new(construct, self.out.line))
    }

    fn is_compiled(&self) -> bool {
        self.surroundings.machine.is_some()
    }

    /// Translates an instruction that is no `phi` and no terminator.
    fn instruction(&mut self, id: ir::InstId) -> Outcome<()> {
        let instruction: &Instruction = &self.body[id];
        self.out.line = instruction.line;
        let first_new = self.out.function.vregs.len();
        let leaves = match &instruction.operation {
            ir::Operation::Alloca { .. } => vec![self.alloca(id)?],
            ir::Operation::Call(call) => self.call(call, instruction)?,
            operation => match self.access(instruction)? {
                Some(leaves) => leaves,
                None => self.operation(operation, &instruction.ty, &instruction.metadata)?,
            },
        };
        let leaves = self.with_metadata(leaves, &instruction.metadata);
        if let Some(result) = instruction.result {
            self.define(result, leaves, first_new);
        }
        Ok(())
    }

    /// Gives a local its leaves. Those that are new, from the register `first_new` on, take its name.
    fn define(&mut self, local: ir::LocalId, leaves: Vec<VReg>, first_new: usize) {
        let name = gcn_tv_ir::spell('%', &self.body[local].name);
        for (leaf, position) in leaves.iter().zip(0..).filter(|(leaf, _)| leaf.index() >= first_new) {
            let label = if leaves.len() == 1 { name[1..].into() } else { format!("{}.{position}", &name[1..]) };
            self.out.function[*leaf].label = VRegLabel::Name(label.into());
        }
        self.locals[local.0 as usize] = Some(leaves);
    }
}

impl Translation {
    /// A [doubt](Self::doubt) that is given only where there is no other.
    #[doc(hidden)]
    pub const ORDER_OF_ATOMICS: &'static str = "lanes reach atomics in an order that the IR leaves open";
}
