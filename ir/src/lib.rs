//! LLVM IR as data, read from the text of releases 13 to 24.
//!
//! Spellings of different releases give the same data: a typed pointer is a pointer, a debug record is dropped like a
//! call of `llvm.dbg.value`, and a named struct is its fields. The reader checks syntax and the types of operands. It is
//! not LLVM's verifier: that a definition dominates its uses, for one, is left to whoever needs it.
//!
//! ```
//! let module = gcn_tv_ir::Module::parse("define i32 @twice(i32 %x) {\n  %y = shl i32 %x, 1\n  ret i32 %y\n}\n")?;
//! assert_eq!(module.definitions().map(|function| &*function.name).collect::<Vec<_>>(), ["twice"]);
//! # Ok::<(), gcn_tv_ir::Error>(())
//! ```

mod attribute;
mod error;
mod function;
mod instruction;
mod layout;
mod metadata;
mod module;
mod read;
mod types;
mod value;

#[doc(hidden)]
pub use self::read::{spell, tokens, unquote};
#[doc(hidden)]
pub use self::{attribute::*, function::*, instruction::*, layout::*, metadata::*, module::*, types::*, value::*};
pub use self::{error::Error, module::Module};

/// A name without its sigil, quotes and escapes. That of a value without a name is its number.
#[doc(hidden)]
pub type Name = std::sync::Arc<str>;

/// Reads arbitrary bytes, and asks for all that is read on demand. None of it may panic.
#[doc(hidden)]
pub fn fuzz(bytes: &[u8]) {
    let (module, _) = Module::parse_partly(&String::from_utf8_lossy(bytes));
    for variable in &module.variables {
        std::hint::black_box((module.layout.alloc_size(&variable.ty), module.absolute_address(variable)));
    }
    for body in module.definitions().filter_map(|function| module.body(function).ok()) {
        for instruction in body.blocks.iter().flat_map(Block::instructions).map(|id| &body[id]) {
            assert!(instruction.operation.successors().iter().all(|block| (block.0 as usize) < body.blocks.len()));
            std::hint::black_box((module.text_of(&instruction.span), module.source_location(instruction)));
            std::hint::black_box(module.layout.alloc_size(&instruction.ty));
        }
    }
}
