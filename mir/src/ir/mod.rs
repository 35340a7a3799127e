//! The LLVM IR that a MIR file embeds.
//!
//! It is kept as text. Reading a file only finds where each function and attribute group stands; pointers and metadata
//! are looked at when somebody asks. Whatever is not understood comes out as unknown.

mod module;
mod token;

pub(crate) use self::module::IrModule;
use crate::{Function, Pointee};

impl Function {
    /// The value of a string attribute of its IR function, such as `"no-signed-zeros-fp-math"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.source.ir.as_ref()?.attribute(self.source.definition?, key)
    }

    /// The address space of an access that states none.
    pub(crate) fn implied_address_space(&self, pointee: &Pointee) -> u32 {
        match pointee {
            Pointee::Frame(_) => 5,
            Pointee::Pseudo(name) if &**name == "stack" => 5,
            Pointee::Pseudo(name) if !name.starts_with("custom") => 4,
            _ => 0,
        }
    }
}
