//! Operands: local values, constants and constant expressions.

use super::lexer::{Kind, unescape, unquote};
use super::{Parser, Result, fault, numbers, typing};
use crate::{BinaryOperator, CastOperator, InlineAsm, Operand, Operation, Type, Value};

const EXPRESSIONS: [&str; 10] = [
    "getelementptr",
    "select",
    "icmp",
    "fcmp",
    "fneg",
    "extractelement",
    "insertelement",
    "shufflevector",
    "extractvalue",
    "insertvalue",
];

fn starts_expression(word: &str) -> bool {
    CastOperator::from_keyword(word).is_some()
        || BinaryOperator::from_keyword(word).is_some()
        || EXPRESSIONS.contains(&word)
}

pub(super) fn starts_value(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer" | "c" | "splat" | "asm")
        || matches!(word, "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth")
        || word.get(1..3) == Some("0x")
        || starts_expression(word)
}

impl Parser<'_> {
    /// A type and a value.
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    /// A value whose type was given before.
    pub(super) fn operand_of(&mut self, ty: Type) -> Result<Operand> {
        let value = match (self.token.kind, &ty) {
            (_, Type::Metadata) => Value::Metadata(self.metadata()?.into()),
            // No constant holds a local value, but metadata may.
            (Kind::Local, _) if self.depth == 0 => self.local(&ty)?,
            _ => self.nested(|it| it.constant(&ty))?,
        };
        Ok(Operand { ty, value })
    }

    fn constant(&mut self, ty: &Type) -> Result<Value> {
        let token = self.token;
        if token.kind == Kind::Word && starts_expression(token.text) {
            let operand = self.expression()?;
            return self.same_type(token.start, &operand.ty, ty).map(|()| operand.value);
        }
        let value = match (token.text, ty) {
            (_, Type::Void | Type::Label | Type::Function(_)) => None,
            ("undef", _) => Some(Value::Undef),
            ("poison", _) => Some(Value::Poison),
            ("zeroinitializer", _) => Some(Value::Zero),
            ("null", Type::Pointer(_)) => Some(Value::Null),
            ("none", Type::Token) => Some(Value::NoToken),
            ("<", Type::Vector(..)) | ("[", Type::Array(..)) | ("<" | "{", Type::Struct(_)) => {
                return self.aggregate(ty);
            }
            ("splat", Type::Vector(_, element)) => {
                self.next();
                return Ok(Value::Splat(self.in_parentheses(|it| it.operand_that_is(element))?.into()));
            }
            ("c", Type::Array(length, element)) if **element == Type::Integer(8) => {
                self.next();
                let bytes = unescape(self.take(Kind::String, "a string")?.text.trim_matches('"'));
                return match bytes.len() as u64 == *length {
                    true => Ok(Value::String(bytes.into())),
                    false => fault(token.start, format!("this string has {} bytes, and not {length}", bytes.len())),
                };
            }
            ("asm", Type::Pointer(_)) => return self.inline_asm(),
            ("blockaddress" | "ptrauth" | "dso_local_equivalent" | "no_cfi", Type::Pointer(_)) => {
                self.next();
                if self.is("(") {
                    self.skip_group().map(drop)
                } else {
                    self.take(Kind::Global, "a function").map(drop)
                }?;
                return Ok(Value::Opaque(self.text[token.start..self.previous_end].into()));
            }
            (_, Type::Pointer(_)) if token.kind == Kind::Global => Some(self.global()?),
            (text, Type::Integer(width)) => numbers::integer(text, *width).map(Value::Integer),
            (text, Type::Float(format)) => {
                let has_payload = text.ends_with("nan") && self.peek().text == "(";
                let payload = has_payload.then(|| (self.next(), self.in_parentheses(|it| Ok(it.next().text))).1);
                match numbers::float(text, payload.transpose()?, *format) {
                    Some(bits) if has_payload => return Ok(Value::Float(bits)),
                    bits => bits.map(Value::Float),
                }
            }
            (_, Type::Opaque(_)) if token.kind == Kind::Number => Some(Value::Opaque(token.text.into())),
            _ => None,
        };
        let Some(value) = value else { return self.expected(&format!("a value of type `{ty}`")) };
        self.next();
        Ok(value)
    }

    /// The current token as a global. Only in a body are all of them known.
    fn global(&self) -> Result<Value> {
        let name = unquote(self.token.text);
        match self.module.symbols.get_key_value(&*name) {
            Some((name, _)) => Ok(Value::Global(name.clone())),
            None if self.names.is_none() || name.starts_with("llvm.") => Ok(Value::Global(name.into())),
            None => fault(self.token.start, format!("`{}` is not defined", self.token.text)),
        }
    }

    pub(super) fn same_type(&self, at: usize, found: &Type, wanted: &Type) -> Result<()> {
        if found == wanted { Ok(()) } else { fault(at, format!("this has type `{found}`, and not `{wanted}`")) }
    }

    fn operand_that_is(&mut self, ty: &Type) -> Result<Operand> {
        let (start, stated) = (self.token.start, self.ty()?);
        self.same_type(start, &stated, ty)?;
        self.operand_of(ty.clone())
    }

    fn aggregate(&mut self, ty: &Type) -> Result<Value> {
        let open = self.next();
        let is_packed = open.text == "<" && matches!(ty, Type::Struct(_));
        if is_packed {
            self.expect("{")?;
        }
        let close = match ty {
            Type::Vector(..) => ">",
            Type::Array(..) => "]",
            _ => "}",
        };
        let mut types = (0..).map(|index| ty.part(index));
        let parts = self.list(close, |it| match types.next().flatten() {
            Some(part) => it.operand_that_is(part),
            None => it.operand(),
        })?;
        if is_packed {
            self.expect(">")?;
        }
        match Some(parts.len() as u64) == ty.part_count() {
            true => Ok(Value::Aggregate(parts.into())),
            false => fault(open.start, format!("{} elements do not make a `{ty}`", parts.len())),
        }
    }

    /// A constant expression, which gives its own type.
    pub(super) fn expression(&mut self) -> Result<Operand> {
        let start = self.token.start;
        let operation = self.nested(|it| it.computation(true))?;
        let ty = typing::result(&operation, &self.module.layout).or_else(|message| fault(start, message))?;
        Ok(match operation {
            // Typed pointers need such casts.
            Operation::Cast { operator: CastOperator::BitCast, operand, .. } if operand.ty == ty => operand,
            _ => Operand { ty, value: Value::Expression(operation.into()) },
        })
    }

    fn inline_asm(&mut self) -> Result<Value> {
        self.next();
        let [has_side_effects, aligns_stack, ..] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|it| self.eat(it));
        let text = self.string()?;
        self.expect(",")?;
        Ok(Value::InlineAsm(InlineAsm { text, constraints: self.string()?, has_side_effects, aligns_stack }.into()))
    }
}
