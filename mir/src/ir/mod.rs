//! The LLVM IR that a MIR file embeds.
//!
//! It is kept as text. Reading a file only finds where each function and attribute group stands; pointers and metadata
//! are looked at when somebody asks. Whatever is not understood comes out as unknown.

mod capture;
mod likeness;
mod metadata;
mod module;
mod pointer;
mod token;
mod types;

pub use self::likeness::Likeness;
pub use self::metadata::{AliasScope, TbaaTag};
pub(crate) use self::module::IrModule;
use self::pointer::Scope;
pub use self::pointer::{Object, ObjectKind, Pointer};
use crate::{Function, Pointee};

impl Function {
    /// The value of a string attribute of its IR function, such as `"no-signed-zeros-fp-math"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.source.ir.as_ref()?.attribute(self.source.definition?, key)
    }

    /// Whether its IR function has a keyword attribute, such as `strictfp`.
    #[doc(hidden)]
    pub fn has_attribute(&self, keyword: &str) -> bool {
        self.scope().is_some_and(|scope| scope.module.attribute_words(scope.function).any(|word| word == keyword))
    }

    /// Whether its IR function has a calling convention such as `amdgpu_gs`.
    #[doc(hidden)]
    pub fn has_convention(&self, name: &str) -> bool {
        self.scope().is_some_and(|scope| scope.module.convention_words(scope.function).contains(&name))
    }

    /// The text of its file's IR, and that of its own definition there.
    #[doc(hidden)]
    pub fn embedded_ir(&self) -> Option<[&str; 2]> {
        Some(self.source.ir.as_ref()?.texts(self.source.definition?))
    }

    /// Whether its IR function has `internal` or `private` linkage.
    #[doc(hidden)]
    pub fn is_local(&self) -> bool {
        self.scope().is_some_and(|scope| scope.module.is_local(scope.function))
    }

    fn scope(&self) -> Option<Scope<'_>> {
        Some(Scope { module: self.source.ir.as_ref()?, function: self.source.definition? })
    }

    /// What the IR says of a [`Pointee::Ir`]. Each call walks the IR anew, so keep the answer.
    pub fn pointer(&self, pointee: &Pointee) -> Option<Pointer> {
        match pointee {
            Pointee::Ir(value) => Some(self.scope()?.pointer(value)),
            _ => None,
        }
    }

    /// The address space of an access that states none.
    pub(crate) fn implied_address_space(&self, pointee: &Pointee) -> u32 {
        match pointee {
            Pointee::Ir(value) => self.scope().map_or(0, |scope| scope.address_space(value)),
            Pointee::Frame(_) => 5,
            Pointee::Pseudo(name) if &**name == "stack" => 5,
            Pointee::Pseudo(name) if !name.starts_with("custom") => 4,
            _ => 0,
        }
    }
}
