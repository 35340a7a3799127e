//! The exit status.

use gcn_tv_checker::Verdict;

/// How a command ends. Of many outcomes, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// 0: all is `identical` or `proved`.
    #[default]
    Right,
    /// 3: something is `unproved` or `unsupported`, or was not checked.
    Unknown,
    /// 1: something is `refuted`, `illegal` or `crashed`.
    Wrong,
    /// 2: bad usage, or input that cannot be read.
    Error,
}

impl From<&Verdict> for Exit {
    fn from(verdict: &Verdict) -> Self {
        match (verdict.is_right(), verdict.is_wrong()) {
            (true, _) => Self::Right,
            (_, true) => Self::Wrong,
            _ => Self::Unknown,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Right => 0,
            Exit::Wrong => 1,
            Exit::Error => 2,
            Exit::Unknown => 3,
        })
    }
}
