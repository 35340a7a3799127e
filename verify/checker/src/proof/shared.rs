//! One term graph for the proofs of several passes on one function.
//!
//! A pass leaves most of a function as it is, so most terms of its proof are in the graph of the last one, and finding a
//! term costs a fraction of making it. A graph holds definitions and what follows from them, and no fact about a
//! function. So it changes what a proof costs, and never what it shows.

use std::fmt;
use std::sync::{Arc, Mutex};

use gcn_tv_semantics::term::Terms;

use super::search::Lessons;

/// A larger graph is not kept, so that it leaves room for the next proof.
const MAX_KEPT: usize = 2_000_000;

/// A graph, and the search's guesses in its terms.
pub(super) struct Legacy {
    pub terms: Terms,
    pub lessons: Lessons,
}

/// Where a proof leaves its graph for the next. By default there is no such place.
#[derive(Clone, Default)]
pub struct SharedTerms(Option<Arc<Mutex<Option<Legacy>>>>);

impl SharedTerms {
    /// A place that its clones share.
    pub fn new() -> Self {
        Self(Some(Arc::default()))
    }

    pub(super) fn take(&self, wave_size: u32) -> Option<Legacy> {
        self.0.as_ref()?.lock().ok()?.take().filter(|it| it.terms.wave_size() == wave_size)
    }

    /// What an exhausted graph remembers is void.
    pub(super) fn keep(&self, legacy: Legacy) {
        if let Some(Ok(mut place)) = self.0.as_ref().map(|place| place.lock())
            && !legacy.terms.exhausted()
            && legacy.terms.size() <= MAX_KEPT
        {
            *place = Some(legacy);
        }
    }
}

impl fmt::Debug for SharedTerms {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SharedTerms").finish_non_exhaustive()
    }
}
