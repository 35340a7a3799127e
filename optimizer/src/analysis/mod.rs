//! Analyses that passes share. Those of control flow stay true as long as no edge or write of exec changes.

pub(crate) mod alias;
mod dominators;
pub(crate) mod effects;
pub(crate) mod exec;
mod forest;
pub(crate) mod liveness;
mod loops;
pub(crate) mod physical;
pub(crate) mod values;

use gcn_tv_mir::{BlockId, Cfg, Function};

pub(crate) use dominators::Dominators;
pub(crate) use exec::ExecRegions;
pub(crate) use liveness::{LiveRange, PhysicalLiveness};
pub(crate) use loops::{Loop, Loops};

/// The shape of a function's control flow.
pub(crate) struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(function, &cfg);
        let loops = Loops::new(function, &cfg, &dominators);
        Self { cfg, dominators, loops }
    }

    /// The reachable predecessors of `block` that don't come before it in reverse postorder.
    pub fn backward_edges(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        let predecessors = self.cfg.predecessors(block).iter().copied();
        predecessors.filter(move |&from| from == block || self.dominators.comes_before(block, from))
    }
}
