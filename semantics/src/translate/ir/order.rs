//! The order in which a wave visits the blocks that its lanes want to run.
//!
//! It is topological, but for cycles. Each of those stands in one piece, and is repeated until no lane wants another
//! round. So lanes meet again as early as they can. A cycle may have several entries.

use gcn_tv_ir::Body;

/// The most cycles within each other.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Debug)]
pub(super) enum Visit {
    Block(usize),
    /// The end of the cycle that starts with this block.
    Repeat(usize),
}

pub(super) struct Order {
    pub visits: Vec<Visit>,
    /// By block, those that lead to it and that some run reaches.
    pub predecessors: Vec<Vec<usize>>,
    /// By block, the first block of the innermost cycle that it lies in, and that of the innermost cycle which it lies in
    /// and does not start.
    pub cycles: Vec<[Option<usize>; 2]>,
}

impl Order {
    /// `None` if the cycles are nested too deeply.
    pub fn new(body: &Body) -> Option<Self> {
        let successors = |block: usize| {
            body[body.blocks[block].terminator()].operation.successors().into_iter().map(|it| it.0 as usize)
        };
        let (mut postorder, mut predecessors) = (Vec::new(), vec![Vec::new(); body.blocks.len()]);
        let mut path = vec![(0, successors(0).rev())];
        while let Some((block, rest)) = path.last_mut() {
            let (block, next) = (*block, rest.next());
            match next {
                Some(next) if predecessors[next].contains(&block) => {}
                Some(next) => {
                    predecessors[next].push(block);
                    path.extend((next != 0 && predecessors[next].len() == 1).then(|| (next, successors(next).rev())));
                }
                None => postorder.extend(path.pop().map(|it| it.0)),
            }
        }
        postorder.reverse();
        let mut order = Self { visits: Vec::new(), predecessors, cycles: vec![[None; 2]; body.blocks.len()] };
        order.arrange(&postorder, None, 0).map(|()| order)
    }

    /// Appends `blocks`, which are in reverse postorder, one strongly connected part after the other.
    fn arrange(&mut self, blocks: &[usize], around: Option<usize>, depth: usize) -> Option<()> {
        let mut positions: rustc_hash::FxHashMap<usize, usize> = blocks.iter().copied().zip(0..).collect();
        for &first in blocks {
            let Some(position) = positions.remove(&first) else { continue };
            let (mut part, mut next) = (vec![(position, first)], 0);
            while let Some(&(_, block)) = part.get(next) {
                part.extend(self.predecessors[block].iter().filter_map(|&from| Some((positions.remove(&from)?, from))));
                next += 1;
            }
            self.visits.push(Visit::Block(first));
            let is_cycle = part.len() > 1 || self.predecessors[first].contains(&first);
            self.cycles[first] = [if is_cycle { Some(first) } else { around }, around];
            if is_cycle {
                part.sort_unstable();
                let rest: Vec<usize> = part[1..].iter().map(|it| it.1).collect();
                self.arrange(&rest, Some(first), Some(depth + 1).filter(|&depth| depth < MAX_DEPTH)?)?;
                self.visits.push(Visit::Repeat(first));
            }
        }
        Some(())
    }

    pub fn blocks(&self) -> impl Iterator<Item = usize> {
        self.visits.iter().filter_map(|visit| if let Visit::Block(block) = visit { Some(*block) } else { None })
    }

    /// The nearest block up from `block` at which LLVM's rules leave open which lanes meet, if there is one.
    ///
    /// The rules leave nothing open where lanes only split, or go round a loop that has one way in and one way back.
    pub fn open_meeting(&self, mut block: usize) -> Option<usize> {
        loop {
            let [own, around] = self.cycles[block];
            let (latches, entries): (Vec<usize>, Vec<usize>) = self.predecessors[block]
                .iter()
                .partition(|&&from| own == Some(block) && self.cycles[from].contains(&own));
            match entries[..] {
                [] => return None,
                [from] if latches.len() <= 1 && self.cycles[from][0] == around => block = from,
                _ => return Some(block),
            }
        }
    }
}
