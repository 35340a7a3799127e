//! Types. A named one stands for its definition, and a typed pointer forgets what it points to.

use super::lexer::{Kind, unquote};
use super::{MAX_DEPTH, MAX_TYPE_PARTS, MAX_WIDTH, Parser, Result, fault};
use crate::{FloatType, FunctionType, StructType, Type};

/// A type, with how large it is when its named structs are spelled out.
#[derive(Clone, Debug)]
pub(super) struct Measured {
    ty: Type,
    parts: u32,
    depth: u32,
}

impl From<Type> for Measured {
    fn from(ty: Type) -> Self {
        Self { ty, parts: 1, depth: 0 }
    }
}

/// The type that one word names. The width of an integer is yet to be checked.
fn simple(word: &str) -> Option<Type> {
    if let Some(bits) = word.strip_prefix('i').and_then(|digits| digits.parse().ok()) {
        return Some(Type::Integer(bits));
    }
    Some(match word {
        "ptr" => Type::Pointer(0),
        "void" => Type::Void,
        "label" => Type::Label,
        "metadata" => Type::Metadata,
        "token" => Type::Token,
        "x86_mmx" | "x86_amx" | "opaque" => Type::Opaque(word.into()),
        // A byte type, which may hold a pointer or an integer.
        _ if word.strip_prefix('b').is_some_and(|bits| bits.parse::<u32>().is_ok()) => Type::Opaque(word.into()),
        _ => Type::Float(FloatType::NAMES.iter().find(|it| it.0 == word)?.1),
    })
}

pub(super) fn starts_type(word: &str) -> bool {
    word == "target" || simple(word).is_some()
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        let ty = self.measured()?.ty;
        match self.missing_types.pop() {
            Some(name) => fault(name.start, format!("the type `{}` is not defined", name.text)),
            None => Ok(ty),
        }
    }

    /// `addrspace(N)`, if it comes next.
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat("addrspace") {
            return Ok(None);
        }
        let layout = &self.module.layout;
        let space = |text: &str| match text {
            "\"A\"" => Some(layout.alloca_address_space),
            "\"G\"" => Some(layout.global_address_space),
            "\"P\"" => Some(layout.program_address_space),
            _ => text.parse().ok(),
        };
        self.in_parentheses(|it| it.required(space, "an address space")).map(Some)
    }

    /// A type that may hold named ones which are not defined so far. They are added to `missing_types`.
    pub(super) fn measured(&mut self) -> Result<Measured> {
        let (start, missing) = (self.token.start, self.missing_types.len());
        let mut ty = self.without_suffix()?;
        loop {
            if ty.parts > MAX_TYPE_PARTS || ty.depth > MAX_DEPTH {
                let message = format!("this type passes the limit of {MAX_TYPE_PARTS} parts or of {MAX_DEPTH} levels");
                return fault(start, message);
            }
            ty = match self.token.text {
                "*" | "addrspace" => {
                    let space = self.address_space()?.unwrap_or(0);
                    self.expect("*")?;
                    self.missing_types.truncate(missing);
                    Type::Pointer(space).into()
                }
                "(" => self.nested(|it| it.function_type(ty))?,
                _ => return Ok(ty),
            };
        }
    }

    fn without_suffix(&mut self) -> Result<Measured> {
        let token = self.token;
        if let Some(ty) = self.keyword(simple) {
            return Ok(Measured::from(match ty {
                Type::Pointer(_) => Type::Pointer(self.address_space()?.unwrap_or(0)),
                Type::Integer(bits) if !(1..=MAX_WIDTH).contains(&bits) => {
                    return fault(token.start, format!("an integer must have 1 to {MAX_WIDTH} bits"));
                }
                _ => ty,
            }));
        }
        match token.text {
            "{" => self.nested(|it| it.struct_type(false)),
            "<" if self.peek().text == "{" => {
                self.next();
                let ty = self.nested(|it| it.struct_type(true))?;
                self.expect(">").map(|()| ty)
            }
            "<" | "[" => self.nested(Self::sequence_type),
            "target" => {
                self.next();
                Ok(Type::Opaque(format!("target({})", self.skip_group()?).into()).into())
            }
            _ if token.kind == Kind::Local => {
                self.next();
                Ok(self.module.definitions.types.get(&*unquote(token.text)).cloned().unwrap_or_else(|| {
                    self.missing_types.push(token);
                    Type::Opaque(token.text.into()).into()
                }))
            }
            _ => self.expected("a type"),
        }
    }

    fn sequence_type(&mut self) -> Result<Measured> {
        let open = self.next();
        let is_vector = open.text == "<";
        let is_scalable = is_vector && self.eat("vscale") && self.eat("x");
        let length: u64 = self.number()?;
        self.expect("x")?;
        let Measured { ty: element, parts, depth } = self.measured()?;
        self.expect(if is_vector { ">" } else { "]" })?;
        let ty = match element {
            _ if is_scalable => Type::Opaque(self.text[open.start..self.previous_end].into()),
            _ if !is_vector => Type::Array(length, element.into()),
            Type::Integer(_) | Type::Float(_) | Type::Pointer(_) | Type::Opaque(_)
                if (1..=MAX_WIDTH.into()).contains(&length) =>
            {
                Type::Vector(length as u32, element.into())
            }
            _ => return fault(open.start, format!("a vector must have 1 to {MAX_WIDTH} numbers or pointers")),
        };
        Ok(Measured { ty, parts: parts + 1, depth: depth + 1 })
    }

    fn struct_type(&mut self, is_packed: bool) -> Result<Measured> {
        self.next();
        let fields = self.list("}", Self::measured)?;
        Ok(made_of(fields, |fields| Type::Struct(StructType { fields, is_packed }.into())))
    }

    fn function_type(&mut self, result: Measured) -> Result<Measured> {
        self.next();
        let mut is_variadic = false;
        let parameters = self.list(")", |it| {
            is_variadic = it.eat("...");
            if is_variadic { Ok(None) } else { it.measured().map(Some) }
        })?;
        Ok(made_of([result].into_iter().chain(parameters.into_iter().flatten()).collect(), |mut parameters| {
            let result = parameters.remove(0);
            Type::Function(FunctionType { result, parameters, is_variadic }.into())
        }))
    }
}

fn made_of(inner: Vec<Measured>, make: impl FnOnce(Vec<Type>) -> Type) -> Measured {
    let parts = inner.iter().fold(1_u32, |sum, it| sum.saturating_add(it.parts));
    let depth = inner.iter().map(|it| it.depth).max().unwrap_or(0) + 1;
    Measured { ty: make(inner.into_iter().map(|it| it.ty).collect()), parts, depth }
}
