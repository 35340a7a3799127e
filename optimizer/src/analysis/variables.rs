//! What liveness follows: virtual registers as wholes, and physical ones by their 16-bit halves.

use gcn_tv_mir::{PhysReg, RegFile, VReg};

/// What is live or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Variable {
    Virtual(VReg),
    Half(RegFile, u16),
}

/// The halves of a physical register.
pub(crate) fn halves(reg: PhysReg) -> impl Iterator<Item = Variable> {
    (reg.first..reg.first + reg.halves).map(move |half| Variable::Half(reg.file, half))
}

/// A value for each variable, at first the default. It grows as it is written.
#[derive(Default)]
pub(crate) struct ByVariable<T> {
    /// One for virtual registers, and one for each file.
    tables: [Vec<T>; 6],
}

impl<T: Copy + Default> ByVariable<T> {
    fn place(variable: Variable) -> (usize, usize) {
        match variable {
            Variable::Virtual(vreg) => (0, vreg.index()),
            Variable::Half(file, half) => (file as usize + 1, half.into()),
        }
    }

    #[inline]
    pub fn get(&self, variable: Variable) -> T {
        let (table, index) = Self::place(variable);
        self.tables[table].get(index).copied().unwrap_or_default()
    }

    #[inline]
    pub fn entry(&mut self, variable: Variable) -> &mut T {
        let (table, index) = Self::place(variable);
        let table = &mut self.tables[table];
        if table.len() <= index {
            table.resize(index * 2 + 64, T::default());
        }
        &mut table[index]
    }
}
