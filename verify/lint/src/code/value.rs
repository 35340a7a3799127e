//! A dword in each work-item of a workgroup: a known number, or an unknown one plus a known one.

use std::rc::Rc;

use gcn_tv_mir::PhysReg;

use super::Origin;

/// What a dword held when control last passed its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol {
    pub origin: Origin,
    pub dword: PhysReg,
}

/// A number for each work-item, or one for all.
#[derive(Clone, Debug)]
pub(crate) enum Numbers {
    Same(u32),
    Each(Rc<[u32]>),
}

/// The symbol, if there is one, plus the numbers.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub symbol: Option<Symbol>,
    pub numbers: Numbers,
}

impl Numbers {
    pub fn of(&self, item: usize) -> u32 {
        match self {
            Self::Same(number) => *number,
            Self::Each(numbers) => numbers[item],
        }
    }

    fn with(&self, other: &Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        match (self, other) {
            (&Self::Same(a), &Self::Same(b)) => Self::Same(operation(a, b)),
            (Self::Each(a), &Self::Same(b)) => Self::Each(a.iter().map(|&a| operation(a, b)).collect()),
            (&Self::Same(a), Self::Each(b)) => Self::Each(b.iter().map(|&b| operation(a, b)).collect()),
            (Self::Each(a), Self::Each(b)) => Self::Each(a.iter().zip(&**b).map(|(&a, &b)| operation(a, b)).collect()),
        }
    }
}

impl Value {
    pub fn constant(number: u32) -> Self {
        Self { symbol: None, numbers: Numbers::Same(number) }
    }

    pub fn each(numbers: impl Iterator<Item = u32>) -> Self {
        Self { symbol: None, numbers: Numbers::Each(numbers.collect()) }
    }

    pub fn as_constant(&self) -> Option<u32> {
        if let (None, &Numbers::Same(number)) = (self.symbol, &self.numbers) { Some(number) } else { None }
    }

    pub fn as_symbol(&self) -> Option<Symbol> {
        self.symbol.filter(|_| matches!(self.numbers, Numbers::Same(0)))
    }

    pub fn has_bits(&self, bits: u32) -> bool {
        self.symbol.is_none()
            && match &self.numbers {
                Numbers::Same(number) => number & bits == bits,
                Numbers::Each(numbers) => numbers.iter().fold(bits, |all, number| all & number) == bits,
            }
    }

    pub fn known(self) -> Option<Numbers> {
        self.symbol.is_none().then_some(self.numbers)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let symbol = self.symbol.xor(other.symbol);
        (symbol == self.symbol.or(other.symbol))
            .then(|| Self { symbol, numbers: self.numbers.with(&other.numbers, u32::wrapping_add) })
    }

    pub fn minus(self, other: Self) -> Option<Self> {
        Some(Self { numbers: self.numbers.with(&other.known()?, u32::wrapping_sub), ..self })
    }

    pub fn with(self, other: Self, operation: impl Fn(u32, u32) -> u32) -> Option<Self> {
        Some(Self { symbol: None, numbers: self.known()?.with(&other.known()?, operation) })
    }
}

impl From<Symbol> for Value {
    fn from(symbol: Symbol) -> Self {
        Self { symbol: Some(symbol), numbers: Numbers::Same(0) }
    }
}
