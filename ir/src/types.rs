//! Types. They are compared by structure, and a clone copies no more than a pointer.

use std::fmt;
use std::sync::Arc;

use crate::Name;

/// A type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `void`.
    Void,
    /// `label`.
    Label,
    /// `metadata`.
    Metadata,
    /// `token`.
    Token,
    /// An integer of so many bits.
    Integer(u32),
    /// A floating-point number.
    Float(FloatType),
    /// A pointer into this address space.
    Pointer(u32),
    /// So many elements of a scalar type.
    Vector(u32, Arc<Type>),
    /// So many elements of any type.
    Array(u64, Arc<Type>),
    /// A struct, named or not.
    Struct(Arc<StructType>),
    /// What is called.
    Function(Arc<FunctionType>),
    /// A type of unknown layout, as it is spelled: an opaque struct, a `target(...)` type, a scalable vector.
    Opaque(Name),
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FloatType {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

/// The fields of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    /// In order.
    pub fields: Vec<Type>,
    /// Whether there is no padding.
    pub is_packed: bool,
}

/// What a function takes and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    /// Perhaps `void`.
    pub result: Type,
    /// The fixed parameters.
    pub parameters: Vec<Type>,
    /// Whether more may follow.
    pub is_variadic: bool,
}

impl FloatType {
    pub(crate) const NAMES: [(&str, Self); 7] = [
        ("half", Self::Half),
        ("bfloat", Self::BFloat),
        ("float", Self::Float),
        ("double", Self::Double),
        ("x86_fp80", Self::X86Fp80),
        ("fp128", Self::Fp128),
        ("ppc_fp128", Self::PpcFp128),
    ];

    /// The width.
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }
}

impl Type {
    /// `i1`.
    pub const BOOL: Self = Self::Integer(1);

    /// The element of a vector, and any other type itself.
    pub fn scalar(&self) -> &Self {
        if let Self::Vector(_, element) = self { element } else { self }
    }

    /// The number of elements of a vector.
    pub fn vector_length(&self) -> Option<u32> {
        if let Self::Vector(length, _) = self { Some(*length) } else { None }
    }

    /// `scalar`, as a vector if this is one.
    pub fn with_scalar(&self, scalar: Self) -> Self {
        match self {
            Self::Vector(length, _) => Self::Vector(*length, scalar.into()),
            _ => scalar,
        }
    }

    /// The address space of a pointer, or of a vector of pointers.
    pub fn address_space(&self) -> Option<u32> {
        if let Self::Pointer(space) = self.scalar() { Some(*space) } else { None }
    }

    /// The number of elements or fields of a vector, an array or a struct.
    pub fn part_count(&self) -> Option<u64> {
        match self {
            Self::Vector(length, _) => Some((*length).into()),
            Self::Array(length, _) => Some(*length),
            Self::Struct(it) => Some(it.fields.len() as u64),
            _ => None,
        }
    }

    /// The type of an element or a field. Only a struct has a bound on `index`.
    pub fn part(&self, index: u64) -> Option<&Self> {
        match self {
            Self::Vector(_, element) | Self::Array(_, element) => Some(element),
            Self::Struct(it) => it.fields.get(usize::try_from(index).ok()?),
            _ => None,
        }
    }
}

fn write_list(f: &mut fmt::Formatter, types: &[Type]) -> fmt::Result {
    types.iter().enumerate().try_for_each(|(at, ty)| write!(f, "{}{ty}", if at == 0 { "" } else { ", " }))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Label => f.write_str("label"),
            Self::Metadata => f.write_str("metadata"),
            Self::Token => f.write_str("token"),
            Self::Integer(bits) => write!(f, "i{bits}"),
            Self::Float(format) => f.write_str(FloatType::NAMES[*format as usize].0),
            Self::Pointer(0) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Vector(length, element) => write!(f, "<{length} x {element}>"),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(it) => {
                f.write_str(if it.is_packed { "<{ " } else { "{ " })?;
                write_list(f, &it.fields)?;
                f.write_str(if it.is_packed { " }>" } else { " }" })
            }
            Self::Function(it) => {
                write!(f, "{} (", it.result)?;
                write_list(f, &it.parameters)?;
                f.write_str(match (it.is_variadic, it.parameters.is_empty()) {
                    (false, _) => ")",
                    (true, true) => "...)",
                    (true, false) => ", ...)",
                })
            }
            Self::Opaque(spelling) => f.write_str(spelling),
        }
    }
}
