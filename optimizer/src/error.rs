//! Why a pass did not run.

/// Why a pass did not run. The function is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No pass has this name.
    #[error("unknown pass `{name}`; the passes are {}", crate::Pass::all().map(|pass| pass.name()).collect::<Vec<_>>().join(", "))]
    UnknownPass {
        /// The name that was asked for.
        name: String,
    },
    /// The function is not of the form that the pass takes.
    #[error("{pass} cannot take function `{function}`: {reason}")]
    Unsuitable {
        /// The pass's name.
        pass: &'static str,
        /// The function's name.
        function: String,
        /// What is in the way.
        reason: String,
    },
}
