//! Splitting edges of the control-flow graph.
//!
//! Only an edge that a uniform branch takes is split. `SI_IF` and its kin change exec and name the block where it is
//! restored, so code on their edges would run with other lanes.

use gcn_tv_mir::{BlockId, Effects, Operand, Successor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::build;
use crate::editor::{Editor, InstId, Place};

/// The probability of an edge that is always taken.
const CERTAIN: u32 = 1 << 31;

fn terminators(editor: &Editor, block: BlockId) -> Vec<InstId> {
    let Place::Before(first) = editor.before_terminators(block) else { return Vec::new() };
    let rest = [first].into_iter().chain(editor.after(first));
    rest.filter(|&id| editor[id].opcode.effects.contains(Effects::TERMINATOR)).collect()
}

/// Whether the block ends in a two-way uniform branch, and nothing else.
pub(super) fn can_split_after(editor: &Editor, block: BlockId) -> bool {
    let names = || terminators(editor, block).into_iter().map(|id| editor[id].opcode.name).collect::<Vec<_>>();
    let distinct = matches!(&editor.function[block].successors[..], [a, b] if a.block != b.block);
    distinct
        && matches!(
            names()[..],
            ["S_CBRANCH_SCC0" | "S_CBRANCH_SCC1" | "S_CBRANCH_VCCZ" | "S_CBRANCH_VCCNZ", ref rest @ ..]
                if matches!(rest, [] | ["S_BRANCH"])
        )
}

/// Puts an empty block on each edge, just after its source in the layout. Each must pass [`can_split_after`].
pub(super) fn split(editor: &mut Editor, edges: &[(BlockId, BlockId)]) {
    if edges.is_empty() {
        return;
    }
    editor.forget_flow();
    let layout = editor.function.layout.clone();
    let following: FxHashMap<_, _> = layout.windows(2).map(|pair| (pair[0], pair[1])).collect();
    let mut inserted: FxHashMap<BlockId, Vec<(BlockId, BlockId)>> = FxHashMap::default();
    for &(from, to) in edges {
        if let ([_], Some(&next)) = (&terminators(editor, from)[..], following.get(&from)) {
            editor.insert(Place::End(from), build(editor, "S_BRANCH", [Operand::Block(next)]));
        }
        let middle = editor.function.new_block();
        editor.function[middle].live_ins = editor.function[to].live_ins.clone();
        editor.function[middle].successors = vec![Successor { block: to, probability: Some(CERTAIN) }];
        editor.insert(Place::End(middle), build(editor, "S_BRANCH", [Operand::Block(to)]));
        for successor in editor.function[from].successors.iter_mut().filter(|successor| successor.block == to) {
            successor.block = middle;
        }
        for branch in terminators(editor, from) {
            rename_blocks(editor, branch, |block| (block == to).then_some(middle));
        }
        inserted.entry(from).or_default().push((to, middle));
    }

    let mut renamed = FxHashSet::default();
    for &(_, to) in edges.iter().filter(|edge| renamed.insert(edge.1)) {
        for phi in editor.insts(to).take_while(|&id| editor[id].is_phi()).collect::<Vec<_>>() {
            rename_blocks(editor, phi, |from| Some(inserted.get(&from)?.iter().find(|edge| edge.0 == to)?.1));
        }
    }
    let with_new = |block| [block].into_iter().chain(inserted.get(&block).into_iter().flatten().map(|edge| edge.1));
    editor.function.layout = layout.into_iter().flat_map(with_new).collect();
}

fn rename_blocks(editor: &mut Editor, id: InstId, new_name: impl Fn(BlockId) -> Option<BlockId>) {
    editor.edit(id, |inst| {
        for operand in &mut inst.operands {
            if let Operand::Block(block) = operand {
                *block = new_name(*block).unwrap_or(*block);
            }
        }
    });
}
