//! Whether the IR beside two machine functions says the same of what their code names.
//!
//! llc reprints IR with other numbers for metadata and attribute groups, and with alignments spelled out. So the two are
//! compared token by token, from a name to all that it refers to, while metadata is paired off one to one.

use gcn_tv_ir::{self as ir, Attribute, AttributeValue, Attributes, tokens};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Function, MetadataId, Pointee};

/// Attributes that llc adds from its flags, or respells, and that machine code does not depend on.
const RESPELLED: [&str; 6] = ["readnone", "readonly", "writeonly", "argmemonly", "inaccessiblememonly", "memory"];

/// A comparison of the IR of an input and an output.
pub struct Likeness<'a> {
    functions: [&'a Function; 2],
    /// Whether both have the very same text, so that equal names mean the same.
    is_verbatim: bool,
    /// Each node of the input with its partner, and the same for the output.
    partners: [FxHashMap<MetadataId, MetadataId>; 2],
    /// The values, globals and types that are alike, or are being compared.
    alike: FxHashSet<&'a str>,
    /// Whether a difference has been met. It may lie behind any pair that was taken as alike meanwhile.
    has_differed: bool,
}

enum Pending<'a> {
    Name(&'a str),
    Nodes([MetadataId; 2]),
}

impl<'a> Likeness<'a> {
    /// Compares nothing yet.
    pub fn new(before: &'a Function, after: &'a Function) -> Self {
        let texts = [before, after].map(|function| function.source.ir.as_ref().map(|ir| ir.module.text()));
        let is_verbatim = (before.shares_ir_with(after) || texts[0] == texts[1])
            && before.source.definition == after.source.definition
            && before.source.header.metadata == after.source.header.metadata;
        let (partners, alike) = Default::default();
        Self { functions: [before, after], is_verbatim, partners, alike, has_differed: false }
    }

    /// Whether nothing in the IR can differ.
    pub fn is_verbatim(&self) -> bool {
        self.is_verbatim
    }

    /// Whether both have the same parameters and attributes. A function without IR has none, like llc's stand-in for it.
    pub fn of_signatures(&self) -> bool {
        let [before, after] = self.functions.map(|function| {
            let Some((module, function)) = function.ir() else { return Default::default() };
            // Of a signature that cannot be read, there is only the text.
            let unread =
                function.is_variadic.then(|| module.text_of(&(function.name_span.end..function.parameters_end)));
            let parameters: Vec<_> = function.parameters.iter().map(parameter).collect();
            let convention = Some(function.convention.keyword()).filter(|name| name.contains('_'));
            (parameters, unread.map(significant), attributes(&function.attributes), convention)
        });
        before == after
    }

    /// Whether both use the same values in the same order. llc's stand-in for a function without IR uses none.
    pub fn of_bodies(&self) -> bool {
        let [before, after] = self.functions.map(|function| {
            let body = function.ir().map_or("", |(module, it)| module.text_of(&(it.parameters_end..it.span.end)));
            // llc respells intrinsics, and numbers the values that have no name.
            let is_value = |token: &&str| token.starts_with(['%', '@']) && !token.starts_with("@llvm.");
            tokens(body).filter(is_value).filter(|token| token[1..].parse::<u32>().is_err())
        });
        before.eq(after)
    }

    /// Whether a global, named with its `@` or `!`, is defined alike.
    pub fn of_global(&mut self, name: &'a str) -> bool {
        self.settle(vec![Pending::Name(name)])
    }

    /// Whether what a memory operand points into is computed alike.
    pub fn of_pointee(&mut self, pointee: &'a Pointee) -> bool {
        let Pointee::Ir(value) = pointee else { return true };
        let names = tokens(value).filter(|token| token.starts_with(['%', '@']));
        self.settle(names.map(Pending::Name).collect())
    }

    /// Whether a node of the input and one of the output are the same.
    pub fn of_nodes(&mut self, before: MetadataId, after: MetadataId) -> bool {
        if self.is_verbatim {
            return before == after;
        }
        // The caller may be trying candidates, so a mismatch must leave no trace.
        let is_new = !self.partners[0].contains_key(&before) && !self.partners[1].contains_key(&after);
        if !is_new {
            return self.partners[0].get(&before) == Some(&after);
        }
        let earlier = (self.partners.clone(), self.alike.clone(), self.has_differed);
        let are_alike = self.settle(vec![Pending::Nodes([before, after])]);
        if !are_alike {
            (self.partners, self.alike, self.has_differed) = earlier;
        }
        are_alike
    }

    fn settle(&mut self, mut pending: Vec<Pending<'a>>) -> bool {
        while let Some(next) = pending.pop().filter(|_| !self.is_verbatim && !self.has_differed) {
            let texts = match next {
                Pending::Name(name) if !self.alike.insert(name) => continue,
                Pending::Name(name) => self.functions.map(|function| definition(function, name)),
                Pending::Nodes([before, after]) => {
                    let known = (self.partners[0].insert(before, after), self.partners[1].insert(after, before));
                    if known != (None, None) {
                        self.has_differed |= known != (Some(after), Some(before));
                        continue;
                    }
                    [(0, before), (1, after)].map(|(side, id)| self.functions[side].node_text(id).map(significant))
                }
            };
            let [before, after] = texts.map(Option::unwrap_or_default);
            self.has_differed |= before.len() != after.len();
            for (mine, theirs) in before.into_iter().zip(after) {
                match (node(mine), node(theirs)) {
                    (Some(mine), Some(theirs)) => pending.push(Pending::Nodes([mine, theirs])),
                    _ if mine != theirs => self.has_differed = true,
                    _ if mine.starts_with(['%', '@']) => pending.push(Pending::Name(mine)),
                    _ => {}
                }
            }
        }
        !self.has_differed
    }
}

fn node(token: &str) -> Option<MetadataId> {
    token.strip_prefix('!')?.parse().ok().map(MetadataId)
}

/// The tokens that define a value, a global or a type. Parameters are compared with the signature.
fn definition<'a>(function: &'a Function, name: &str) -> Option<Vec<&'a str>> {
    let scope = function.scope()?;
    let bare = name.strip_prefix("%ir.").or(name.strip_prefix('%'));
    let Some(local) = bare.and_then(|bare| scope.local(bare)) else {
        // Where the body cannot be read, any value may rest on all of it.
        let unread = (scope.body.is_none() && bare.is_some()).then(|| scope.module.text_of(&scope.function.span));
        return function.source.ir.as_ref()?.assignment(name).or(unread).map(significant);
    };
    let Some(instruction) = scope.definition(local) else {
        return Some(vec!["parameter", &scope.function.parameters[local.0 as usize].name]);
    };
    let mut tokens = significant(scope.module.text_of(&instruction.span));
    if tokens.get(1) == Some(&"=") {
        tokens.drain(..2);
    }
    // llc spells out the alignment of each load and `alloca`.
    if let Some(at) = tokens.iter().position(|&token| token == "align") {
        tokens.drain(at..(at + 2).min(tokens.len()));
    }
    Some(tokens)
}

/// The tokens of a line, but for commas, attribute groups and debug locations.
fn significant(text: &str) -> Vec<&str> {
    let mut tokens = ir::tokens(text);
    let mut kept = Vec::new();
    while let Some(token) = tokens.next() {
        match token {
            "!dbg" => _ = tokens.next(),
            _ if token == "," || token.starts_with('#') => {}
            _ => kept.push(token),
        }
    }
    kept
}

/// A parameter's name, type and attributes. llc names one that has no name by its position.
fn parameter(parameter: &ir::Parameter) -> (Option<&str>, &ir::Type, FxHashSet<Attribute>) {
    let modern = |attribute: &Attribute| match &*attribute.name {
        "nocapture" => Attribute { name: "captures".into(), value: AttributeValue::Other("none".into()) },
        _ => attribute.clone(),
    };
    let name = Some(&*parameter.name).filter(|name| name.parse::<u32>().is_err());
    (name, &parameter.ty, parameter.attributes.iter().map(modern).collect())
}

/// A function's attributes. The processor and its features are compared as the target.
fn attributes(all: &Attributes) -> Vec<&Attribute> {
    all.iter()
        .filter(|it| !RESPELLED.contains(&&*it.name) && !matches!(&*it.name, "target-cpu" | "target-features"))
        .collect()
}
