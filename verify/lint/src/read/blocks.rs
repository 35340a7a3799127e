//! Cuts disassembled instructions into the blocks of a function.

use gcn_tv_mir::{
    BlockId, CallingConvention, Dialect, Effects, Feature, Function, Inst, Opcode, Operand, Role, Successor, Target,
};

use super::Listing;
use super::jumps::{Jump, UNRESOLVED};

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
