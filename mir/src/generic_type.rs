//! The types and banks of GlobalISel's generic registers.

use std::fmt;

use crate::function::VRegDetails;
use crate::memory_operand::pointer_bits;
use crate::{Function, VReg, VRegInfo, VRegLabel};

/// The type of a generic register: `s32`, `p1`, `<2 x s16>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GenericType {
    /// What each element is.
    pub kind: ElementKind,
    /// The width of each.
    pub bits: u32,
    /// How many there are. A scalar has one.
    pub count: u32,
}

/// What the elements of a [`GenericType`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementKind {
    /// An integer, or the IEEE float of its width.
    Scalar,
    /// A `bfloat`.
    BFloat,
    /// A pointer into this address space.
    Pointer(u32),
}

impl GenericType {
    /// `s1`
    pub const BOOL: Self = Self::scalar(1);
    /// `s32`
    pub const DWORD: Self = Self::scalar(32);

    /// A scalar of so many bits.
    pub const fn scalar(bits: u32) -> Self {
        Self { kind: ElementKind::Scalar, bits, count: 1 }
    }

    /// A pointer into an address space.
    pub fn pointer(address_space: u32) -> Self {
        Self { kind: ElementKind::Pointer(address_space), bits: pointer_bits(address_space) as u32, count: 1 }
    }

    /// The type of one element.
    pub fn element(self) -> Self {
        Self { count: 1, ..self }
    }

    /// As many scalars of another width.
    pub fn with_bits(self, bits: u32) -> Self {
        Self { kind: ElementKind::Scalar, bits, count: self.count }
    }

    /// The bits of all elements.
    pub fn size(self) -> u32 {
        self.bits.saturating_mul(self.count)
    }

    /// The address space of a pointer.
    pub fn address_space(self) -> Option<u32> {
        if let ElementKind::Pointer(space) = self.kind { Some(space) } else { None }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(vector) = text.strip_prefix('<') {
            let (count, element) = vector.strip_suffix('>')?.split_once('x')?;
            return Some(Self { count: count.trim().parse().ok()?, ..Self::parse(element.trim())? });
        }
        let (letters, number) = text.split_at(text.find(|it: char| it.is_ascii_digit())?);
        let number = number.parse().ok()?;
        match letters {
            "s" | "i" | "f" => Some(Self::scalar(number)),
            "bf" => Some(Self { kind: ElementKind::BFloat, ..Self::scalar(number) }),
            "p" => Some(Self::pointer(number)),
            _ => None,
        }
    }
}

impl fmt::Display for GenericType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if self.count != 1 => write!(out, "<{} x {}>", self.count, self.element()),
            ElementKind::Scalar => write!(out, "s{}", self.bits),
            ElementKind::BFloat => write!(out, "bf{}", self.bits),
            ElementKind::Pointer(space) => write!(out, "p{space}"),
        }
    }
}

#[doc(hidden)]
impl VRegInfo {
    /// Its type, if it has one. A register with a class may have one too.
    pub fn generic_type(&self) -> Option<GenericType> {
        GenericType::parse(self.details.as_ref()?.ty.as_deref()?).filter(|ty| ty.size() > 0)
    }

    /// Whether its bank is `sgpr`, so that all lanes share its value.
    pub fn is_in_scalar_bank(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.bank.as_deref() == Some("sgpr"))
    }
}

impl Function {
    /// Adds a generic register, in the bank `sgpr` or in none.
    #[doc(hidden)]
    pub fn new_generic_vreg(&mut self, ty: GenericType, is_in_scalar_bank: bool) -> VReg {
        let bank = Some(if is_in_scalar_bank { "sgpr" } else { "_" }.into());
        let details = VRegDetails { bank, ty: Some(ty.to_string().into()), ..VRegDetails::default() };
        let label = VRegLabel::Number(self.next_vreg_number);
        self.next_vreg_number += 1;
        self.vregs.push(VRegInfo { label, class: None, is_listed: false, details: Some(details.into()) });
        VReg(self.vregs.len() as u32 - 1)
    }
}
