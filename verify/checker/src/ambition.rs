//! How much work a check spends where it has no quick answer.
//!
//! A proof that succeeds mostly does so soon, while one that fails takes all that it is given. So the checks of a whole
//! compile get a share of work that grows with the function and with the time limit. It is counted, not timed.

use std::time::Duration;

use crate::refute::Testing;
use crate::side::Side;

/// How hard a check tries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ambition {
    /// A proof may take all of its time.
    #[default]
    Full,
    /// For what is mostly proved, such as instruction selection.
    Routine,
    /// For what is either proved at once or only tested, such as all passes on LLVM IR together.
    Low,
}

impl Ambition {
    /// The steps of the term graph that the proofs of one check may take.
    pub(crate) fn work(self, sides: [Side; 2], time_limit: Duration) -> u64 {
        let (for_each_second, for_each_step) = match self {
            Self::Full => return u64::MAX,
            Self::Routine => (80_000.0, 200),
            Self::Low => (3_000.0, 10),
        };
        let steps = sides.iter().map(|side| side.step_count() as u64).sum::<u64>();
        ((time_limit.as_secs_f64() * for_each_second) as u64).saturating_add(steps * for_each_step)
    }

    /// The fewest rounds of random runs that follow a failed proof from LLVM IR, and the fewest runs that are compared.
    pub(crate) fn testing(self) -> Testing {
        match self {
            Self::Full => Testing { rounds: 12, runs: 16 },
            Self::Routine => Testing { rounds: 4, runs: 12 },
            Self::Low => Testing { rounds: 1, runs: 6 },
        }
    }
}
