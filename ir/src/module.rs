//! A module: its variables, functions and metadata, with the text that they came from.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::read::{self, Definitions};
use crate::{
    Attachments, Attributes, Body, DataLayout, Error, Function, Instruction, Integer, Linkage, Metadata, MetadataId,
    Name, Operand, SourceLocation, Type, Value,
};

/// A module of LLVM IR.
#[derive(Debug, Default)]
pub struct Module {
    pub(crate) text: Box<str>,
    /// The target triple. It is empty if the text names none.
    pub triple: String,
    /// The text's data layout, or else that of amdgcn.
    #[doc(hidden)]
    pub layout: DataLayout,
    /// The global variables, in the order of the text.
    #[doc(hidden)]
    pub variables: Vec<Variable>,
    /// The aliases and ifuncs.
    #[doc(hidden)]
    pub aliases: Vec<Alias>,
    /// The functions, defined or declared, in the order of the text.
    #[doc(hidden)]
    pub functions: Vec<Function>,
    /// `!llvm.module.flags` and its like, without the `!`.
    #[doc(hidden)]
    pub named_metadata: FxHashMap<Name, Vec<Metadata>>,
    pub(crate) nodes: FxHashMap<MetadataId, Metadata>,
    pub(crate) symbols: FxHashMap<Name, Symbol>,
    pub(crate) definitions: Definitions,
    /// The bytes of each `NAME = ...`, whether or not it could be read.
    pub(crate) assignments: Vec<Range<u32>>,
    /// Whether the text ends within a bracket.
    #[doc(hidden)]
    pub is_cut_off: bool,
}

/// What a global name stands for, by its index.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Symbol {
    Variable(usize),
    Alias(usize),
    Function(usize),
}

/// A global variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Without its `@`.
    pub name: Name,
    /// Who else may see or replace it.
    pub linkage: Linkage,
    /// Where it lies.
    pub address_space: u32,
    /// The type of what it holds.
    pub ty: Type,
    /// `constant` rather than `global`.
    pub is_constant: bool,
    /// `externally_initialized`: the initializer says nothing of what it holds.
    pub is_externally_initialized: bool,
    /// A declaration has none.
    pub initializer: Option<Operand>,
    /// In bytes, if the text states it.
    pub align: Option<u64>,
    /// Its attributes.
    pub attributes: Attributes,
    /// `!absolute_symbol` and its like.
    pub metadata: Attachments,
    /// Its bytes in the module's text.
    pub span: Range<u32>,
}

/// Another name for an address.
#[derive(Clone, Debug)]
pub struct Alias {
    /// Without its `@`.
    pub name: Name,
    /// Who else may see or replace it.
    pub linkage: Linkage,
    /// The type of what is there.
    pub ty: Type,
    /// The address, or the resolver of an ifunc.
    pub aliasee: Operand,
    /// `ifunc` rather than `alias`.
    pub is_ifunc: bool,
    /// Its bytes in the module's text.
    pub span: Range<u32>,
}

impl Module {
    /// Reads a module. Of each function's body it only finds the end: [`Module::read_bodies`] reads them all.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (module, fault) = read::module(text);
        fault.map_or(Ok(module), Err)
    }

    /// Reads the body of each function, and gives the first fault.
    pub fn read_bodies(&self) -> Result<(), Error> {
        self.definitions().try_for_each(|function| self.body(function).map(drop))
    }

    /// The text that it was read from.
    pub fn text(&self) -> &str {
        &self.text
    }
}

#[doc(hidden)]
impl Module {
    /// Reads a module without the definitions that have a fault, and gives the first such fault. A function whose
    /// signature has one stays, with no parameters and a body that cannot be read.
    pub fn parse_partly(text: &str) -> (Self, Option<Error>) {
        read::module(text)
    }

    /// Reads a constant with its type, which may name this module's types.
    pub fn parse_constant(&self, text: &str) -> Option<Operand> {
        read::constant(self, text)
    }

    /// Reads a node that stands outside the module.
    pub fn parse_node(&self, text: &str) -> Option<Metadata> {
        read::node(self, text)
    }

    /// The text of an instruction, a function or a variable.
    pub fn text_of(&self, span: &Range<u32>) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    /// The text of each definition of a type, a variable, an alias or a node, with its name.
    pub fn assignments(&self) -> impl Iterator<Item = &str> {
        self.assignments.iter().map(|span| self.text_of(span))
    }

    /// The numbers of all nodes, in no order.
    pub fn node_ids(&self) -> impl Iterator<Item = MetadataId> {
        self.nodes.keys().copied()
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_definition())
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.get(self.function_index(name)?)
    }

    /// The index of the function of this name.
    pub fn function_index(&self, name: &str) -> Option<usize> {
        if let Symbol::Function(index) = self.symbols.get(name)? { Some(*index) } else { None }
    }

    /// The variable of this name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        if let Symbol::Variable(index) = self.symbols.get(name)? { self.variables.get(*index) } else { None }
    }

    /// The alias of this name.
    pub fn alias(&self, name: &str) -> Option<&Alias> {
        if let Symbol::Alias(index) = self.symbols.get(name)? { self.aliases.get(*index) } else { None }
    }

    /// The code of a function of this module, which is read once. It is an error that a declaration has none.
    pub fn body<'a>(&self, function: &'a Function) -> Result<&'a Body, Error> {
        function.body.get_or_init(|| read::body(self, function)).as_ref().map_err(Error::clone)
    }

    /// The node of this number.
    pub fn node(&self, id: MetadataId) -> Option<&Metadata> {
        self.nodes.get(&id)
    }

    /// The node that a reference names, and other metadata itself.
    pub fn resolve<'a>(&'a self, metadata: &'a Metadata) -> Option<&'a Metadata> {
        if let Metadata::Reference(id) = metadata { self.node(*id) } else { Some(metadata) }
    }

    /// The operands of a tuple.
    pub fn tuple<'a>(&'a self, metadata: &'a Metadata) -> Option<&'a [Metadata]> {
        if let Metadata::Tuple(operands) = self.resolve(metadata)? { Some(operands) } else { None }
    }

    /// The operands of a tuple that holds only integers, such as that of `!range` or `!reqd_work_group_size`.
    pub fn integers<'a>(&'a self, metadata: &'a Metadata) -> Option<Vec<&'a Integer>> {
        let integer = |operand: &'a Metadata| match operand {
            Metadata::Value(Operand { value: Value::Integer(integer), .. }) => Some(integer),
            _ => None,
        };
        self.tuple(metadata)?.iter().map(integer).collect()
    }

    /// The value of a module flag, such as `amdhsa_code_object_version`.
    pub fn flag(&self, name: &str) -> Option<&Metadata> {
        self.named_metadata.get("llvm.module.flags")?.iter().find_map(|flag| match self.tuple(flag)? {
            [_, Metadata::String(key), value] if **key == *name => Some(value),
            _ => None,
        })
    }

    /// The address that `!absolute_symbol` gives a variable, if it leaves only one.
    pub fn absolute_address(&self, variable: &Variable) -> Option<u64> {
        let [start, end] = self.integers(variable.metadata.get("absolute_symbol")?)?[..] else { return None };
        start.to_u64().filter(|start| start.checked_add(1) == end.to_u64())
    }

    /// Where the debug information says that an instruction came from.
    pub fn source_location(&self, instruction: &Instruction) -> Option<SourceLocation> {
        let location = self.resolve(instruction.metadata.get("dbg")?)?;
        let number = |name| read::field(location, name)?.parse().ok();
        let follow = |node, name| self.node(MetadataId(read::field(node, name)?.strip_prefix('!')?.parse().ok()?));
        let file = follow(location, "scope").and_then(|scope| read::field(follow(scope, "file")?, "filename"));
        Some(SourceLocation {
            file: file.map(read::unquote).unwrap_or_default().into(),
            line: number("line").filter(|&line| line != 0)?,
            column: number("column").unwrap_or(0),
        })
    }
}
