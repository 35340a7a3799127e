//! The top level of a module. A fault spoils only the entity that it is in.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::lexer::{Kind, Token, unquote};
use super::{Fault, Lines, MAX_BYTES, MAX_DEPTH, Parser, Result, fault};
use crate::module::Symbol;
use crate::{
    Alias, Attachments, DataLayout, Error, Function, Linkage, MetadataId, Module, Name, Parameter, Type, Variable,
};

/// The words before a function or a variable that say nothing of what code computes.
const LINKER_WORDS: [&str; 10] = [
    "dso_local",
    "dso_preemptable",
    "default",
    "hidden",
    "protected",
    "dllimport",
    "dllexport",
    "unnamed_addr",
    "local_unnamed_addr",
    "thread_local",
];

/// A definition, a declaration or a directive.
#[derive(Clone, Copy)]
struct Entity<'a> {
    first: Token<'a>,
    end: usize,
}

impl Entity<'_> {
    fn span(&self) -> Range<u32> {
        self.first.start as u32..self.end as u32
    }
}

/// Finds the entities. One ends where the next starts, outside all brackets.
fn outline<'a>(mut parser: Parser<'a>, entities: &mut Vec<Entity<'a>>) -> Result<()> {
    while parser.token.kind != Kind::End {
        let first = parser.token;
        let starts_one = match (first.kind, first.text) {
            (Kind::Local | Kind::Global | Kind::Metadata | Kind::OtherName, _) => parser.peek().text == "=",
            (_, "target") => parser.peek().text != "(",
            (_, word) => {
                matches!(word, "define" | "declare" | "attributes" | "source_filename" | "module")
                    || word.starts_with("uselistorder")
            }
        };
        if !matches!(first.text, "(" | "[" | "{") {
            parser.next();
        } else if let Err(fault) = parser.skip_group() {
            entities.pop();
            return Err(fault);
        }
        match entities.last_mut() {
            Some(last) if !starts_one => last.end = parser.previous_end,
            _ => entities.push(Entity { first, end: parser.previous_end }),
        }
    }
    Ok(())
}

struct Reader<'a> {
    text: &'a str,
    module: Module,
    lines: Lines,
    /// The earliest in the text.
    fault: Option<Box<Fault>>,
}

/// All of a module that can be read, and the first fault.
pub(crate) fn module(text: &str) -> (Module, Option<Error>) {
    let mut reader = Reader { text, module: Module::default(), lines: Lines::START, fault: None };
    let (mut entities, empty) = (Vec::new(), Module::default());
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    reader.note(match text.len() {
        ..=MAX_BYTES => outline(Parser::new(text, start, &empty), &mut entities),
        _ => fault(0, format!("the module is larger than the limit of {} MiB", MAX_BYTES >> 20)),
    });
    reader.module.is_cut_off = reader.fault.is_some();
    let is_assignment = |it: &&Entity| matches!(it.first.kind, Kind::Local | Kind::Global | Kind::Metadata);
    reader.module.assignments = entities.iter().filter(is_assignment).map(Entity::span).collect();
    let of = |wanted: fn(&Token) -> bool| entities.iter().copied().filter(move |entity| wanted(&entity.first));
    let types: FxHashMap<_, _> = of(|it| it.kind == Kind::Local).map(|it| (unquote(it.first.text), it)).collect();
    for entity in of(|it| it.text == "target") {
        reader.read(entity);
    }
    for entity in of(|it| it.kind == Kind::Local) {
        reader.define_type(entity, &|name| types.get(name).copied(), 0);
    }
    let rest = of(|it| it.kind != Kind::Local && !matches!(it.text, "target" | "attributes"));
    of(|it| it.text == "attributes").chain(rest).for_each(|entity| reader.read(entity));
    reader.module.text = text.into();
    (reader.module, reader.fault.map(|fault| Lines::START.error(text, *fault)))
}

impl<'a> Reader<'a> {
    fn note(&mut self, result: Result<()>) {
        self.fault = self.fault.take().into_iter().chain(result.err()).min_by_key(|fault| fault.at);
    }

    /// Reads all that follows an entity's first token.
    fn parse<T>(&self, entity: Entity, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
        let mut parser = Parser::new(&self.text[..entity.end], entity.first.end(), &self.module);
        if entity.first.kind != Kind::Word {
            parser.expect("=")?;
        }
        let result = read(&mut parser)?;
        parser.take(Kind::End, "a definition or a declaration").map(|_| result)
    }

    /// Defines a named type after those that it holds by value. One that cannot be read is opaque.
    fn define_type(&mut self, entity: Entity<'a>, find: &dyn Fn(&str) -> Option<Entity<'a>>, depth: u32) {
        let name = unquote(entity.first.text);
        if self.module.definitions.types.contains_key(&*name) {
            return;
        }
        let held = self.parse(entity, |it| {
            it.expect("type").and_then(|()| it.measured())?;
            Ok(it.missing_types.iter().filter_map(|name| find(&unquote(name.text))).collect::<Vec<_>>())
        });
        for inner in held.into_iter().flatten().filter(|_| depth < MAX_DEPTH) {
            self.define_type(inner, find, depth + 1);
        }
        let ty =
            self.parse(entity, |it| match (it.expect("type").and_then(|()| it.measured())?, it.missing_types.pop()) {
                (ty, None) => Ok(ty),
                (_, Some(name)) => {
                    fault(name.start, format!("the type `{}` is not defined, or holds itself", name.text))
                }
            });
        let opaque = || Type::Opaque(entity.first.text.into()).into();
        self.module.definitions.types.insert(name.into(), ty.as_ref().map_or_else(|_| opaque(), Clone::clone));
        self.note(ty.map(drop));
    }

    fn read(&mut self, entity: Entity) {
        let result = self.entity(entity);
        self.note(result);
    }

    fn entity(&mut self, entity: Entity) -> Result<()> {
        let first = entity.first;
        match (first.kind, first.text) {
            (Kind::Global, _) => match self.parse(entity, |it| it.global_entity(entity))? {
                Global::Variable(variable) => {
                    self.name(entity, &variable.name, Symbol::Variable(self.module.variables.len()))?;
                    self.module.variables.push(variable);
                }
                Global::Alias(alias) => {
                    self.name(entity, &alias.name, Symbol::Alias(self.module.aliases.len()))?;
                    self.module.aliases.push(alias);
                }
            },
            (_, "define" | "declare") => {
                let line = self.lines.at(self.text, first.start);
                let function = self.parse(entity, |it| it.function(entity, line)).or_else(|fault| {
                    let error = self.lines.error(self.text, Fault { at: fault.at, message: fault.message.clone() });
                    self.note(Err(fault));
                    self.parse(entity, |it| it.unreadable_function(entity, line, error))
                })?;
                let symbol = Symbol::Function(self.module.functions.len());
                let is_declared = self.module.function(&function.name).is_some_and(|it| !it.is_definition());
                match self.name(entity, &function.name, symbol) {
                    // Of the two, a partial reading keeps the one with a body.
                    Err(fault) if is_declared && function.is_definition() => {
                        self.note(Err(fault));
                        self.module.symbols.insert(function.name.clone(), symbol);
                    }
                    named => named?,
                }
                self.module.functions.push(function);
            }
            (Kind::Metadata, name) => match (name[1..].parse(), self.parse(entity, |it| it.metadata())?) {
                (Ok(number), node) => _ = self.module.nodes.insert(MetadataId(number), node),
                (_, crate::Metadata::Tuple(nodes)) => {
                    self.module.named_metadata.entry(unquote(name).into()).or_default().extend(nodes);
                }
                _ => return fault(first.start, "named metadata must be a list of nodes"),
            },
            (_, "attributes") => {
                let (number, group) = self.parse(entity, |it| {
                    let number = it.required(|text| text.strip_prefix('#')?.parse().ok(), "the number of a group")?;
                    let group = it.expect("=").and_then(|()| it.expect("{")).and_then(|()| it.attributes())?;
                    it.expect("}").map(|()| (number, group))
                })?;
                let earlier = self.module.definitions.groups.entry(number).or_default();
                *earlier = earlier.iter().chain(group.iter()).cloned().collect();
            }
            (_, "target") => {
                let (is_triple, value) = self.parse(entity, |it| {
                    let is_triple = it.eat("triple") || it.expect("datalayout").map(|()| false)?;
                    it.expect("=").and_then(|()| Ok((is_triple, it.string()?)))
                })?;
                match DataLayout::parse(&value) {
                    _ if is_triple => self.module.triple = (*value).into(),
                    _ if value.is_empty() => {}
                    Some(layout) => self.module.layout = layout,
                    None => return fault(first.start, "this data layout is malformed, or big-endian"),
                }
            }
            (Kind::OtherName, _) | (_, "source_filename" | "module" | "uselistorder" | "uselistorder_bb") => {}
            _ => return Parser::new(self.text, first.start, &self.module).expected("a definition or a declaration"),
        }
        Ok(())
    }

    fn name(&mut self, entity: Entity, name: &Name, symbol: Symbol) -> Result<()> {
        if self.module.symbols.contains_key(name) {
            return fault(entity.first.start, format!("`@{name}` is defined twice"));
        }
        self.module.symbols.insert(name.clone(), symbol);
        Ok(())
    }
}

enum Global {
    Variable(Variable),
    Alias(Alias),
}

impl Parser<'_> {
    fn skip_linker_words(&mut self) -> Result<()> {
        while LINKER_WORDS.contains(&self.token.text) {
            if self.next().text == "thread_local" && self.is("(") {
                self.skip_group()?;
            }
        }
        Ok(())
    }

    /// Passes over a word with its operand: `section "name"`, `comdat($name)`, `no_sanitize_address`.
    fn skip_property(&mut self) -> Result<()> {
        self.take(Kind::Word, "a property")?;
        match self.token.kind {
            Kind::String => self.string().map(drop),
            _ if self.is("(") => self.skip_group().map(drop),
            _ => Ok(()),
        }
    }

    fn global_entity(&mut self, entity: Entity) -> Result<Global> {
        let (name, span) = (unquote(entity.first.text).into(), entity.span());
        let stated = self.keyword(Linkage::from_keyword);
        let linkage = stated.unwrap_or(Linkage::External);
        self.skip_linker_words()?;
        let address_space = self.address_space()?.unwrap_or(0);
        let is_externally_initialized = self.eat("externally_initialized");
        let kinds = |word: &str| ["global", "constant", "alias", "ifunc"].into_iter().find(|it| *it == word);
        let (kind, ty) = (self.required(kinds, "`global`, `constant` or `alias`")?, self.ty()?);
        if matches!(kind, "alias" | "ifunc") {
            self.expect(",")?;
            let aliasee =
                if super::constants::starts_value(self.token.text) { self.expression()? } else { self.operand()? };
            self.resume_at(entity.end);
            return Ok(Global::Alias(Alias { name, linkage, ty, aliasee, is_ifunc: kind == "ifunc", span }));
        }
        let is_declared = matches!(stated, Some(Linkage::External | Linkage::ExternWeak));
        let initializer = if is_declared { None } else { Some(self.operand_of(ty.clone())?) };
        let (mut align, mut metadata) = (None, Attachments::default());
        while self.eat(",") {
            if self.is("align") {
                align = Some(self.alignment()?);
            } else if !self.attachment(&mut metadata)? {
                self.skip_property()?;
            }
        }
        let (attributes, is_constant) = (self.attributes()?, kind == "constant");
        Ok(Global::Variable(Variable {
            name,
            linkage,
            address_space,
            ty,
            is_constant,
            is_externally_initialized,
            initializer,
            align,
            attributes,
            metadata,
            span,
        }))
    }

    /// The parameters, and whether more may follow.
    fn parameters(&mut self) -> Result<(Vec<Parameter>, bool)> {
        self.expect("(")?;
        let (mut is_variadic, mut next_number) = (false, 0_u64);
        let parameters = self.list(")", |it| {
            is_variadic = it.eat("...");
            if is_variadic {
                return Ok(None);
            }
            let (ty, attributes) = (it.ty()?, it.attributes()?);
            let name =
                if it.token.kind == Kind::Local { unquote(it.next().text) } else { next_number.to_string().into() };
            next_number = name.parse::<u32>().map_or(next_number, |number| u64::from(number) + 1);
            Ok(Some(Parameter { name: name.into(), ty, attributes }))
        })?;
        Ok((parameters.into_iter().flatten().collect(), is_variadic))
    }

    /// The linkage, the convention, the name and the attributes of a function whose signature has a fault.
    fn unreadable_function(&mut self, entity: Entity, line: u32, error: Error) -> Result<Function> {
        let linkage = self.keyword(Linkage::from_keyword).unwrap_or(Linkage::External);
        self.skip_linker_words()?;
        let convention = self.convention()?;
        while !matches!(self.token.kind, Kind::Global | Kind::End) {
            self.next();
        }
        let name = self.take(Kind::Global, "the function's name")?;
        self.skip_group()?;
        let parameters_end = self.previous_end as u32;
        self.skip_linker_words()?;
        let (address_space, attributes) = (self.address_space()?.unwrap_or(0), self.attributes()?);
        self.resume_at(entity.end);
        Ok(Function {
            name: unquote(name.text).into(),
            linkage,
            convention,
            result: Type::Void,
            result_attributes: Default::default(),
            parameters: Vec::new(),
            is_variadic: true,
            attributes,
            address_space,
            metadata: Attachments::default(),
            line,
            span: entity.span(),
            name_span: name.start as u32..name.end() as u32,
            parameters_end,
            body_start: (entity.first.text == "define").then_some(parameters_end),
            body: Err(error).into(),
        })
    }

    fn function(&mut self, entity: Entity, line: u32) -> Result<Function> {
        let mut metadata = Attachments::default();
        while self.attachment(&mut metadata)? {}
        let linkage = self.keyword(Linkage::from_keyword).unwrap_or(Linkage::External);
        self.skip_linker_words()?;
        let (convention, result_attributes, result) = (self.convention()?, self.attributes()?, self.ty()?);
        let name = self.take(Kind::Global, "the function's name")?;
        let (parameters, is_variadic) = self.parameters()?;
        let parameters_end = self.previous_end;
        self.skip_linker_words()?;
        let address_space = self.address_space()?.unwrap_or(self.module.layout.program_address_space);
        let attributes = self.attributes()?;
        while self.token.kind == Kind::Word {
            match self.token.text {
                "prefix" | "prologue" | "personality" => (self.next(), self.operand()).1.map(drop)?,
                "align" => self.alignment().map(drop)?,
                _ => self.skip_property()?,
            }
        }
        while self.attachment(&mut metadata)? {}
        let body_start = (entity.first.text == "define").then_some(self.token.start as u32);
        if body_start.is_some() {
            if self.is("{") {
                self.skip_group()?
            } else {
                self.expected("`{`")?
            };
        }
        Ok(Function {
            name: unquote(name.text).into(),
            linkage,
            convention,
            result,
            result_attributes,
            parameters,
            is_variadic,
            attributes,
            address_space,
            metadata,
            line,
            span: entity.span(),
            name_span: name.start as u32..name.end() as u32,
            parameters_end: parameters_end as u32,
            body_start,
            body: OnceLock::new(),
        })
    }
}
