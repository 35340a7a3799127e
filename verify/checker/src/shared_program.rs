//! Hands a program on from one check to the next, since the output of one pass is often the input of another.
//!
//! **Why it is sound.** A program is kept only if it is what [`lower_with`](gcn_tv_semantics::lower::lower_with) makes of
//! its function, and is given out only for the same function and interface. The functions are held here, so
//! none changes or moves, and an address tells them apart.

use std::fmt;
use std::sync::{Arc, Mutex};

use gcn_tv_mir::{Function, PhysReg};
use gcn_tv_semantics::lower::{Interface, Kept};
use gcn_tv_semantics::program::Program;

struct Place {
    functions: Vec<Arc<Function>>,
    last: Mutex<Option<Entry>>,
}

/// A program, with what it was made of.
struct Entry {
    function: usize,
    ambient: Vec<PhysReg>,
    kept: Vec<Kept>,
    program: Program,
}

impl Entry {
    /// Nearly all code before register allocation has an interface like this. Other programs are not kept.
    fn interface(&self) -> Interface<'_> {
        Interface { ambient: &self.ambient, kept: &self.kept, expands_traps: true, ..Interface::default() }
    }
}

/// Where a check leaves a program for the next. By default there is no such place.
#[derive(Clone, Default)]
pub struct SharedProgram(Option<Arc<Place>>);

impl SharedProgram {
    /// A place for the programs of `functions`, which its clones share.
    pub fn of(functions: Vec<Arc<Function>>) -> Self {
        Self(Some(Arc::new(Place { functions, last: Mutex::default() })))
    }

    fn find(&self, function: &Function) -> Option<(&Place, usize)> {
        let place = self.0.as_ref()?;
        Some((place, place.functions.iter().position(|held| std::ptr::eq(&**held, function))?))
    }

    pub(crate) fn take(&self, function: &Function, interface: Interface) -> Option<Program> {
        let (place, index) = self.find(function)?;
        let last = place.last.lock().ok()?.take()?;
        (last.function == index && last.interface() == interface).then_some(last.program)
    }

    pub(crate) fn keep(&self, function: &Function, interface: Interface, program: Program) {
        if let Some((place, function)) = self.find(function)
            && let Ok(mut last) = place.last.lock()
        {
            let entry = Entry { function, ambient: interface.ambient.into(), kept: interface.kept.into(), program };
            *last = Some(entry).filter(|entry| entry.interface() == interface);
        }
    }
}

impl fmt::Debug for SharedProgram {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SharedProgram").finish_non_exhaustive()
    }
}
