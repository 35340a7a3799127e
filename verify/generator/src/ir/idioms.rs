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
    /// The heading that it stands under.
    pub topic: &'static str,
    pub root: Node,
}

/// The topic of the operations that patterns look through.
pub(super) const MODIFIERS: &str = "Modifiers";
pub(super) const ACROSS_LANES: &str = "Across lanes";

/// An idiom that few targets have counts as so many on those.
const WEIGHT_OF_RARE: usize = 3;

static ALL: LazyLock<Vec<Idiom>> = LazyLock::new(|| {
    let (mut all, mut topic) = (Vec::new(), "");
    for row in include_str!("idioms.txt").lines().filter(|line| !line.is_empty()) {
        if let Some(comment) = row.strip_prefix(';') {
            topic = comment.trim();
            continue;
        }
        let [types, need, expression] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        let pieces = expression.split_inclusive(['(', ')', ' ', ':']);
        let words = pieces.flat_map(|it| it.strip_suffix(')').map_or([it.trim(), ""], |word| [word, ")"]));
        all.push(Idiom { types, need, topic, root: node(&mut words.filter(|word| !word.is_empty()).peekable()) });
    }
    all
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
    let opcodes: Vec<_> = Opcode::all_on(target, dialect).map(|opcode| opcode.name).collect();
    let has = |need: &str| match need.parse() {
        Ok(release) => dialect >= Dialect(release),
        Err(_) if need.starts_with("amd") => target.triple().ends_with(need),
        Err(_) => opcodes.iter().any(|name| name.starts_with(need)),
    };
    let weight = |idiom: &Idiom| if idiom.need.ends_with('!') { WEIGHT_OF_RARE } else { 1 };
    let fitting = ALL.iter().filter(|idiom| idiom.need.trim_end_matches('!').split_whitespace().all(has));
    fitting.flat_map(|idiom| std::iter::repeat_n(idiom, weight(idiom))).collect()
}

impl Idiom {
    pub fn gives(&self, ty: Type) -> bool {
        self.types.split(' ').any(|name| match name {
            "int" => ty.is_integer() && ty.width > 1,
            "flt" => ty.is_float(),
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
            "vector" => Type::any_vector(dice),
            name => match Type::named(name.trim_start_matches('=')).expect("the table names types") {
                ty if name.starts_with('=') => ty,
                ty => ty.perhaps_vector(dice),
            },
        }
    }
}
