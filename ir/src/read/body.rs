//! A function's body: its blocks, and the names of its values.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::lexer::{Kind, unquote};
use super::{Lines, Parser, Result, fault};
use crate::{
    Attachments, Block, BlockId, Body, Error, Function, InstId, Instruction, Local, LocalId, Module, Operation, Type,
    Value,
};

/// The names in a body. A value or a block gets its id where it is first named, which may be before its definition.
#[derive(Default)]
pub(super) struct Names<'a> {
    /// Each with the offset at which it was first named.
    values: FxHashMap<Cow<'a, str>, (LocalId, usize)>,
    blocks: FxHashMap<Cow<'a, str>, (BlockId, usize)>,
    locals: Vec<Local>,
    /// For each block, its place in the text's order.
    places: Vec<Option<BlockId>>,
    /// The number of the next value or block that has no name.
    next_number: u64,
}

impl<'a> Names<'a> {
    /// The name of what is being defined.
    fn name(&mut self, written: Option<&'a str>) -> Cow<'a, str> {
        let name = written.map_or_else(|| self.next_number.to_string().into(), unquote);
        if let Ok(number) = name.parse::<u32>() {
            self.next_number = u64::from(number) + 1;
        }
        name
    }

    fn value(&mut self, name: Cow<'a, str>, ty: &Type, at: usize) -> Result<LocalId> {
        let entry = self.values.entry(name).or_insert_with_key(|name| {
            self.locals.push(Local { name: (**name).into(), ty: ty.clone(), definition: None });
            (LocalId(self.locals.len() as u32 - 1), at)
        });
        match &self.locals[entry.0.0 as usize] {
            local if local.ty == *ty => Ok(entry.0),
            local => fault(at, format!("`%{}` has type `{ty}` here, and `{}` earlier", local.name, local.ty)),
        }
    }

    fn block(&mut self, name: Cow<'a, str>, at: usize) -> BlockId {
        let entry = self.blocks.entry(name).or_insert_with(|| {
            self.places.push(None);
            (BlockId(self.places.len() as u32 - 1), at)
        });
        entry.0
    }
}

pub(crate) fn body(module: &Module, function: &Function) -> std::result::Result<Body, Error> {
    let start = Lines { offset: function.span.start as usize, line: function.line };
    let text = &module.text[..function.span.end as usize];
    let read = || {
        let Some(brace) = function.body_start else { return fault(start.offset, "this function is only declared") };
        let mut parser = Parser::new(text, brace as usize + 1, module);
        parser.body(function, start)
    };
    read().map_err(|fault| start.error(text, *fault))
}

impl<'a> Parser<'a> {
    fn names(&mut self) -> &mut Names<'a> {
        self.names.get_or_insert_default()
    }

    pub(super) fn local(&mut self, ty: &Type) -> Result<Value> {
        if self.names.is_none() {
            return self.expected("a constant");
        }
        let token = self.next();
        self.names().value(unquote(token.text), ty, token.start).map(Value::Local)
    }

    pub(super) fn block(&mut self) -> Result<BlockId> {
        let token = self.take(Kind::Local, "a block")?;
        Ok(self.names().block(unquote(token.text), token.start))
    }

    fn body(&mut self, function: &'a Function, mut lines: Lines) -> Result<Body> {
        let names = self.names();
        for (index, parameter) in function.parameters.iter().enumerate() {
            if let Ok(number) = parameter.name.parse::<u32>() {
                names.next_number = u64::from(number) + 1;
            }
            if names.value(Cow::Borrowed(&parameter.name), &parameter.ty, lines.offset)?.0 as usize != index {
                return fault(lines.offset, format!("two parameters are called `%{}`", parameter.name));
            }
        }
        let mut body = Body::default();
        while body.blocks.is_empty() || !(self.is("}") || self.is("uselistorder")) {
            let at = self.token.start;
            let label = (self.token.kind == Kind::Label).then(|| self.next().text).and_then(|it| it.strip_suffix(':'));
            let name = self.names().name(label);
            let id = self.names().block(name.clone(), at);
            if self.names().places[id.0 as usize].replace(BlockId(body.blocks.len() as u32)).is_some() {
                return fault(at, format!("the block `%{name}` is defined twice"));
            }
            let first = body.instructions.len() as u32;
            while !self.instruction(function, &mut body, &mut lines)? {}
            body.blocks.push(Block { name: name.into(), range: first..body.instructions.len() as u32 });
        }
        finish(body, self.names.take().unwrap_or_default(), function.parameters.len())
    }

    /// Reads an instruction or a debug record, and tells whether it ends the block.
    fn instruction(&mut self, function: &Function, body: &mut Body, lines: &mut Lines) -> Result<bool> {
        if self.token.text.starts_with("#dbg_") {
            self.next();
            return self.skip_group().map(|_| false);
        }
        let start = self.token.start;
        let written = (self.token.kind == Kind::Local).then(|| self.next().text);
        if written.is_some() {
            self.expect("=")?;
        }
        let (operation, ty) = self.operation()?;
        let mut metadata = Attachments::default();
        while self.eat(",") {
            if !self.attachment(&mut metadata)? {
                return self.expected("metadata");
            }
        }
        if let Operation::Ret { value } = &operation {
            self.same_type(start, value.as_ref().map_or(&Type::Void, |it| &it.ty), &function.result)?;
        }
        let result = match ty {
            Type::Void if written.is_some() => return fault(start, "this instruction has no result to name"),
            Type::Void => None,
            _ => {
                let names = self.names();
                let name = names.name(written);
                let id = names.value(name, &ty, start)?;
                let local = &mut names.locals[id.0 as usize];
                let definition = InstId(body.instructions.len() as u32);
                if (id.0 as usize) < function.parameters.len() || local.definition.replace(definition).is_some() {
                    return fault(start, format!("`%{}` is defined twice", local.name));
                }
                Some(id)
            }
        };
        let is_terminator = operation.is_terminator();
        let callee = operation.call().and_then(|call| call.callee_name());
        if is_terminator || result.is_some() || !callee.is_some_and(|name| name.starts_with("llvm.dbg.")) {
            let (line, span) = (lines.at(self.text, start), start as u32..self.previous_end as u32);
            body.instructions.push(Instruction { result, ty, operation, metadata, line, span });
        }
        Ok(is_terminator)
    }
}

/// Checks that all names are defined, and numbers the blocks in the order of the text.
fn finish(mut body: Body, names: Names, parameters: usize) -> Result<Body> {
    let is_undefined = |id: LocalId| id.0 as usize >= parameters && names.locals[id.0 as usize].definition.is_none();
    let values = names.values.iter().filter(|(_, it)| is_undefined(it.0)).map(|(name, it)| (it.1, name));
    let blocks = names.blocks.iter().filter(|(_, it)| names.places[it.0.0 as usize].is_none());
    if let Some((at, name)) = values.chain(blocks.map(|(name, it)| (it.1, name))).min() {
        return fault(at, format!("`%{name}` is not defined"));
    }
    let place = |block: &mut BlockId| *block = names.places[block.0 as usize].unwrap_or(*block);
    for instruction in &mut body.instructions {
        match &mut instruction.operation {
            Operation::Phi { incoming, .. } => incoming.iter_mut().for_each(|it| place(&mut it.1)),
            Operation::Br { target } => place(target),
            Operation::CondBr { if_true: a, if_false: b, .. } | Operation::Invoke { normal: a, unwind: b, .. } => {
                [a, b].into_iter().for_each(place);
            }
            Operation::Switch { default, cases, .. } => {
                cases.iter_mut().map(|it| &mut it.1).chain([default]).for_each(place)
            }
            Operation::IndirectBr { targets, .. } => targets.iter_mut().for_each(place),
            Operation::CallBr { fallthrough, targets, .. } => targets.iter_mut().chain([fallthrough]).for_each(place),
            _ => {}
        }
    }
    Ok(Body { locals: names.locals, ..body })
}
