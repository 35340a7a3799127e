//! The sizes of IR types, under the data layout of amdgcn.

use super::token::Tokens;
use crate::memory_operand::pointer_bits;

/// How many types one question may visit. It bounds both nesting and repeated named types.
const BUDGET: u32 = 400;

/// What a `getelementptr` needs to know of a type.
#[derive(Clone, Debug, Default)]
pub(super) struct Type {
    /// The distance between neighbours in an array.
    pub size: u64,
    alignment: u64,
    /// The width of a scalar, which is its share of a vector.
    bits: u64,
    parts: Parts,
}

#[derive(Clone, Debug, Default)]
enum Parts {
    #[default]
    None,
    Elements(Box<Type>),
    Fields(Vec<(u64, Type)>),
}

impl Type {
    fn of_bits(bits: u64, max_alignment: u64) -> Option<Self> {
        let alignment = bits.div_ceil(8).checked_next_power_of_two()?.min(max_alignment);
        Some(Self { size: bits.div_ceil(8).checked_next_multiple_of(alignment)?, alignment, bits, parts: Parts::None })
    }

    fn pointer(address_space: u32) -> Option<Self> {
        Self::of_bits(pointer_bits(address_space), u64::MAX)
    }

    /// The offset and the type of the part at `index`.
    pub fn part(&self, index: i64) -> Option<(i64, &Self)> {
        match &self.parts {
            Parts::None => None,
            Parts::Elements(element) => Some((index.checked_mul(element.size.try_into().ok()?)?, element)),
            Parts::Fields(fields) => {
                let (offset, field) = fields.get(usize::try_from(index).ok()?)?;
                Some(((*offset).try_into().ok()?, field))
            }
        }
    }

    /// Reads a type. `named` gives the text of a named one.
    pub fn parse<'a>(text: &'a str, named: &dyn Fn(&str) -> Option<&'a str>) -> Option<Self> {
        Parser { named, budget: BUDGET }.any(&mut Tokens::new(text))
    }
}

/// The `addrspace(N)` that comes next, or else 0.
pub(super) fn address_space(tokens: &mut Tokens) -> Option<u32> {
    if !tokens.eat("addrspace") {
        return Some(0);
    }
    let number = tokens.nth(1)?.parse().ok();
    tokens.next();
    number
}

struct Parser<'a, 'n> {
    named: &'n dyn Fn(&str) -> Option<&'a str>,
    budget: u32,
}

impl<'a> Parser<'a, '_> {
    fn any(&mut self, tokens: &mut Tokens<'a>) -> Option<Type> {
        self.budget = self.budget.checked_sub(1)?;
        let first = tokens.next()?;
        let mut ty = match first {
            "ptr" => Type::pointer(address_space(tokens)?),
            "half" | "bfloat" => Type::of_bits(16, 8),
            "float" => Type::of_bits(32, 8),
            "double" => Type::of_bits(64, 8),
            "{" => self.fields(tokens, false),
            "<" if tokens.eat("{") => self.fields(tokens, true).filter(|_| tokens.eat(">")),
            "<" | "[" => self.elements(tokens, first == "<"),
            _ if matches!(tokens.peek(), Some("*" | "addrspace")) => Some(Type::default()),
            _ if first.starts_with('%') => self.any(&mut Tokens::new((self.named)(first)?)),
            // Releases differ on the alignment of wider integers.
            _ => Type::of_bits(first.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits))?, 8),
        }?;
        while matches!(tokens.peek(), Some("*" | "addrspace")) {
            ty = Type::pointer(address_space(tokens)?)?;
            tokens.next();
        }
        Some(ty)
    }

    fn elements(&mut self, tokens: &mut Tokens<'a>, is_vector: bool) -> Option<Type> {
        let count: u64 = tokens.next()?.parse().ok()?;
        tokens.next();
        let element = self.any(tokens)?;
        tokens.next();
        let whole = match is_vector {
            true if element.bits == element.size * 8 => Type::of_bits(count.checked_mul(element.bits)?, u64::MAX)?,
            true => return None,
            false => Type { size: count.checked_mul(element.size)?, alignment: element.alignment, ..Type::default() },
        };
        Some(Type { parts: Parts::Elements(Box::new(element)), ..whole })
    }

    fn fields(&mut self, tokens: &mut Tokens<'a>, is_packed: bool) -> Option<Type> {
        let (mut size, mut alignment, mut fields) = (0_u64, 1, Vec::new());
        while !tokens.eat("}") {
            let field = self.any(tokens)?;
            let field_alignment = if is_packed { 1 } else { field.alignment };
            let offset = size.checked_next_multiple_of(field_alignment)?;
            (size, alignment) = (offset.checked_add(field.size)?, alignment.max(field_alignment));
            fields.push((offset, field));
            tokens.eat(",");
        }
        Some(Type { size: size.checked_next_multiple_of(alignment)?, alignment, bits: 0, parts: Parts::Fields(fields) })
    }
}
