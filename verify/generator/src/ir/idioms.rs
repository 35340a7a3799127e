//! The table of expressions in `idioms.txt`, which explains its notation.

use std::iter::Peekable;
use std::sync::LazyLock;

use gcn_tv_mir::{Dialect, Opcode, Target};

use super::types::Type;
use crate::Dice;

/// An operation with its operands, or a leaf.
#[derive(Debug)]
pub(super) struct Node {
    /// What stands before its `:`.
    pub ty: Option<&'static str>,
    pub word: &'static str,
    pub operands: Vec<Node>,
}

#[derive(Debug)]
pub(super) struct Idiom {
    types: &'static str,
    need: &'static str,
    pub root: Node,
}

static ALL: LazyLock<Vec<Idiom>> = LazyLock::new(|| {
    let rows = include_str!("idioms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
    let idiom = |row: &'static str| {
        let [types, need, expression] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        let pieces = expression.split_inclusive(['(', ')', ' ', ':']);
        let words = pieces.flat_map(|it| it.strip_suffix(')').map_or([it.trim(), ""], |word| [word, ")"]));
        Idiom { types, need, root: node(&mut words.filter(|word| !word.is_empty()).peekable()) }
    };
    rows.map(idiom).collect()
});

fn node(words: &mut Peekable<impl Iterator<Item = &'static str>>) -> Node {
    let ty = words.next_if(|word| word.ends_with(':')).map(|word| word.trim_end_matches(':'));
    let is_operation = words.next_if_eq(&"(").is_some();
    let (word, mut operands) = (words.next().expect("each bracket of the table is closed"), Vec::new());
    while is_operation && words.next_if_eq(&")").is_none() {
        operands.push(node(words));
    }
    Node { ty, word, operands }
}

/// The idioms that a release can compile for a target.
pub(super) fn on(target: Target, dialect: Dialect) -> Vec<&'static Idiom> {
    let has = |need: &str| match need.parse() {
        Ok(release) => dialect >= Dialect(release),
        Err(_) => need.is_empty() || Opcode::all_on(target, dialect).any(|opcode| opcode.name.starts_with(need)),
    };
    ALL.iter().filter(|idiom| has(idiom.need)).collect()
}

impl Idiom {
    pub fn gives(&self, ty: Type) -> bool {
        self.types.split(' ').any(|name| match name {
            "int" => ty.is_integer() && ty.width > 1,
            "flt" => !ty.is_integer(),
            "vector" => ty.count > 1,
            _ => {
                name.strip_prefix('=').map_or(Type::named(name) == Some(ty.scalar()), |it| Type::named(it) == Some(ty))
            }
        })
    }

    /// One of the types that it gives.
    pub fn some_type(&self, dice: &mut Dice) -> Type {
        match dice.pick(&self.types.split(' ').collect::<Vec<_>>()) {
            "int" => Type::any_integer(dice).perhaps_vector(dice),
            "flt" => Type::any_float(dice).perhaps_vector(dice),
            "vector" => {
                let element = Some(Type::any_scalar(dice)).filter(|it| it.width.is_power_of_two() && it.width <= 64);
                element.unwrap_or(Type::I32).times(dice.pick(&[2, 2, 3, 4, 4, 5, 8, 16]))
            }
            name => match Type::named(name.trim_start_matches('=')).expect("the table names types") {
                ty if name.starts_with('=') => ty,
                ty => ty.perhaps_vector(dice),
            },
        }
    }
}
