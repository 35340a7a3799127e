//! The LLVM IR that a MIR file embeds.
//!
//! [`gcn_tv_ir`] reads it. A definition that it refuses does not stop the file: what rests on that comes out as unknown.

mod capture;
mod likeness;
mod metadata;
mod module;
mod pointer;

use std::sync::Arc;

use gcn_tv_ir as ir;

pub use self::likeness::Likeness;
pub use self::metadata::{AliasScope, TbaaTag};
pub(crate) use self::module::IrModule;
use self::pointer::Scope;
pub use self::pointer::{Object, ObjectKind, Pointer};
use crate::{Function, Pointee, Target};

impl Function {
    /// The value of a string attribute of its IR function, such as `"no-signed-zeros-fp-math"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.source.ir.as_ref()?.attribute(self.source.definition?, key)
    }

    /// A function without code that stands for the definition of `name` in `module`.
    #[doc(hidden)]
    pub fn declared_by(module: Arc<ir::Module>, name: &str, target: Target) -> Self {
        let (ir, mut function) = (IrModule::from(module), Self::new(name, target));
        function.source.definition = ir.find(name);
        function.abi.convention = function.source.definition.map(|index| ir.convention(index)).unwrap_or_default();
        function.source.ir = Some(Arc::new(ir));
        function
    }

    /// Whether it has IR and no code, as before instruction selection. It then stands for its IR.
    #[doc(hidden)]
    pub fn is_ir(&self) -> bool {
        self.blocks.is_empty() && self.source.definition.is_some()
    }

    /// The function that stands for its IR.
    #[doc(hidden)]
    pub fn without_code(&self) -> Self {
        let mut function = Self::new(&self.name, self.target);
        (function.dialect, function.abi.convention) = (self.dialect, self.abi.convention);
        (function.source.ir, function.source.definition) = (self.source.ir.clone(), self.source.definition);
        function
    }

    /// A file that holds it: MIR, or all of its module if it [stands for its IR](Self::is_ir), on the same lines.
    #[doc(hidden)]
    pub fn to_file(&self) -> String {
        let Some((module, function)) = self.ir().filter(|_| self.is_ir()) else { return self.to_string() };
        let indent = module.text()[..function.span.start as usize].rsplit(|it| it != ' ').next().unwrap_or_default();
        module.text().split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect()
    }

    /// Its file's IR, and its own definition there. The module lacks any definition that could not be read.
    #[doc(hidden)]
    pub fn ir(&self) -> Option<(&Arc<ir::Module>, &ir::Function)> {
        let module = &self.source.ir.as_ref()?.module;
        Some((module, &module.functions[self.source.definition?]))
    }

    /// Whether its IR function has a keyword attribute, such as `strictfp`.
    #[doc(hidden)]
    pub fn has_attribute(&self, keyword: &str) -> bool {
        self.ir().is_some_and(|(_, function)| function.attributes.has(keyword))
    }

    /// Whether its IR function has a calling convention such as `amdgpu_gs`.
    #[doc(hidden)]
    pub fn has_convention(&self, name: &str) -> bool {
        self.ir().is_some_and(|(_, function)| function.convention.keyword() == name)
    }

    /// The text of its file's IR, and that of its own definition there.
    #[doc(hidden)]
    pub fn embedded_ir(&self) -> Option<[&str; 2]> {
        self.ir().map(|(module, function)| [module.text(), module.text_of(&function.span)])
    }

    /// Whether its IR function has `internal` or `private` linkage.
    #[doc(hidden)]
    pub fn is_local(&self) -> bool {
        self.ir().is_some_and(|(_, function)| function.linkage.is_local())
    }

    fn scope(&self) -> Option<Scope<'_>> {
        self.ir().map(|(module, function)| Scope { module, function, body: module.body(function).ok() })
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
