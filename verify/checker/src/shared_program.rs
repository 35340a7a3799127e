//! Hands a program on from one check to the next, since the output of one pass is often the input of another.
//!
//! **Why it is sound.** A program is kept only if it is what [`lower_with`](gcn_tv_semantics::lower::lower_with) makes of
//! its function under one fixed interface, and is given out only for that same function. The functions are held here, so
//! none changes or moves, and an address tells them apart.

use std::fmt;
use std::sync::{Arc, Mutex};

use gcn_tv_mir::Function;
use gcn_tv_semantics::lower::Interface;
use gcn_tv_semantics::program::Program;

struct Place {
    functions: Vec<Arc<Function>>,
    /// With the index of its function.
    last: Mutex<Option<(usize, Program)>>,
}

/// Where a check leaves a program for the next. By default there is no such place.
#[derive(Clone, Default)]
pub struct SharedProgram(Option<Arc<Place>>);

impl SharedProgram {
    /// A place for the programs of `functions`, which its clones share.
    pub fn of(functions: Vec<Arc<Function>>) -> Self {
        Self(Some(Arc::new(Place { functions, last: Mutex::default() })))
    }

    /// Nearly all code before register allocation has the one interface that is shared.
    fn find(&self, function: &Function, interface: Interface) -> Option<(&Place, usize)> {
        let place =
            self.0.as_ref().filter(|_| interface == Interface { expands_traps: true, ..Interface::default() })?;
        Some((place, place.functions.iter().position(|held| std::ptr::eq(&**held, function))?))
    }

    pub(crate) fn take(&self, function: &Function, interface: Interface) -> Option<Program> {
        let (place, index) = self.find(function, interface)?;
        place.last.lock().ok()?.take().filter(|(own, _)| *own == index).map(|(_, program)| program)
    }

    pub(crate) fn keep(&self, function: &Function, interface: Interface, program: Program) {
        if let Some((place, index)) = self.find(function, interface)
            && let Ok(mut last) = place.last.lock()
        {
            *last = Some((index, program));
        }
    }
}

impl fmt::Debug for SharedProgram {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SharedProgram").finish_non_exhaustive()
    }
}
