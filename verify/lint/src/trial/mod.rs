//! Two checks of the rules themselves: that they flag wrong code, and that the code which they accept is right.

mod delivery;
mod mutants;

pub use self::delivery::late_delivery;
pub use self::mutants::{Mutation, mutations};
