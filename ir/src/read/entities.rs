//! The top level of a module. A fault spoils only the entity that it is in.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::globals::Global;
use super::lexer::{Kind, Token, unquote};
use super::{Fault, Lines, MAX_BYTES, MAX_DEPTH, Parser, Result, fault};
use crate::module::Symbol;
use crate::{DataLayout, Error, MetadataId, Module, Name, Type};

/// A definition, a declaration or a directive.
#[derive(Clone, Copy)]
pub(super) struct Entity<'a> {
    pub first: Token<'a>,
    pub end: usize,
}

impl Entity<'_> {
    pub fn span(&self) -> Range<u32> {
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
