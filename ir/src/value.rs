//! What an instruction takes: a value of the function, or a constant.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{LocalId, Metadata, Name, Operation, Type};

/// A value with its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// Its type.
    pub ty: Type,
    /// The value.
    pub value: Value,
}

/// A value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A parameter, or the result of an instruction.
    Local(LocalId),
    /// An integer.
    Integer(Integer),
    /// The bits of a floating-point number, in the format of its type.
    Float(u128),
    /// The pointer `null`.
    Null,
    /// The token `none`.
    NoToken,
    /// `undef`.
    Undef,
    /// `poison`.
    Poison,
    /// `zeroinitializer`.
    Zero,
    /// Each element of a vector or an array, or each field of a struct.
    Aggregate(Arc<[Operand]>),
    /// A vector with this in each element.
    Splat(Arc<Operand>),
    /// An array of `i8`.
    String(Arc<[u8]>),
    /// The address of a variable, an alias or a function. An intrinsic needs no declaration.
    Global(Name),
    /// A constant expression.
    Expression(Arc<Operation>),
    /// An argument of type `metadata`.
    Metadata(Arc<Metadata>),
    /// A callee that is inline assembly.
    InlineAsm(Arc<InlineAsm>),
    /// A constant that only the linker knows, as it is spelled: `blockaddress(...)`, `no_cfi @f`.
    Opaque(Name),
}

impl Value {
    /// Whether it is `undef`, or a constant with that among its parts.
    pub fn has_undef(&self) -> bool {
        match self {
            Self::Undef => true,
            Self::Aggregate(parts) => parts.iter().any(|it| it.value.has_undef()),
            Self::Splat(part) => part.value.has_undef(),
            Self::Expression(operation) => operation.operands().into_iter().any(|it| it.value.has_undef()),
            _ => false,
        }
    }
}

/// Inline assembly.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    /// The template.
    pub text: Name,
    /// The constraints, with their commas.
    pub constraints: Name,
    /// `sideeffect`.
    pub has_side_effects: bool,
    /// `alignstack`.
    pub aligns_stack: bool,
}

/// The bits of an integer of any width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Integer {
    width: u32,
    words: SmallVec<[u64; 2]>,
}

impl Integer {
    /// The low `width` bits of `words`, of which the first is the lowest. Missing ones are zero.
    pub fn new(width: u32, words: impl IntoIterator<Item = u64>) -> Self {
        let mut words: SmallVec<_> =
            words.into_iter().chain(std::iter::repeat(0)).take(width.div_ceil(64) as usize).collect();
        if let Some(top) = words.last_mut() {
            *top &= u64::MAX >> (width.wrapping_neg() % 64);
        }
        Self { width, words }
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The bits, lowest word first. Those past the width are zero.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// One bit. Those past the width are zero.
    pub fn bit(&self, index: u32) -> bool {
        self.words.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// The unsigned value, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        let word = |index: usize| u128::from(self.words.get(index).copied().unwrap_or(0));
        self.words.iter().skip(2).all(|&word| word == 0).then(|| word(0) | word(1) << 64)
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        self.to_u128()?.try_into().ok()
    }

    /// The signed value, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        let unused = 64_u32.saturating_sub(self.width);
        let low = (*self.words.first()? as i64) << unused >> unused;
        (64..self.width).all(|index| self.bit(index) == (low < 0)).then_some(low)
    }
}

impl Operand {
    /// The unsigned value of an integer constant, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        match (&self.value, &self.ty) {
            (Value::Integer(integer), _) => integer.to_u64(),
            (Value::Zero, Type::Integer(_)) => Some(0),
            _ => None,
        }
    }

    /// An element or a field of a constant vector, array or struct, however that is spelled.
    pub fn part(&self, index: u64) -> Option<Self> {
        let ty = self.ty.part(index).filter(|_| Some(index) < self.ty.part_count())?.clone();
        let value = match &self.value {
            Value::Undef | Value::Poison | Value::Zero => self.value.clone(),
            Value::Aggregate(parts) => parts.get(index as usize)?.value.clone(),
            Value::Splat(element) => element.value.clone(),
            Value::String(bytes) => Value::Integer(Integer::new(8, [(*bytes.get(index as usize)?).into()])),
            _ => return None,
        };
        Some(Self { ty, value })
    }
}
