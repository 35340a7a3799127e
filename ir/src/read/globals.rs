//! The syntax of variables, aliases and the headers of functions.

use std::sync::OnceLock;

use super::entities::Entity;
use super::lexer::{Kind, unquote};
use super::{Parser, Result};
use crate::{Alias, Attachments, Error, Function, Linkage, Parameter, Type, Variable};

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

pub(super) enum Global {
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

    pub(super) fn global_entity(&mut self, entity: Entity) -> Result<Global> {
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
    pub(super) fn unreadable_function(&mut self, entity: Entity, line: u32, error: Error) -> Result<Function> {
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

    pub(super) fn function(&mut self, entity: Entity, line: u32) -> Result<Function> {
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
