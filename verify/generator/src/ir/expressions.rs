//! Writes an idiom out. Patterns go wrong where they take a near miss for a match, so each part may come out a little
//! different: another operation of its family, another constant, its operands the other way round.

use std::collections::HashMap;

use super::Writer;
use super::idioms::{Idiom, Node};
use super::types::{Kind, Type};

const INTEGER_PREDICATES: &str = "eq ne ugt uge ult ule sgt sge slt sle";
const FLOAT_PREDICATES: &str = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno";

/// Operations that may stand for each other.
pub(super) const FAMILIES: [&str; 14] = [
    "add sub",
    "and or xor",
    "shl lshr ashr",
    "udiv sdiv urem srem",
    "zext sext",
    "smin smax umin umax",
    "uadd.sat usub.sat sadd.sat ssub.sat",
    "fshl fshr",
    "fadd fsub fmul",
    "minnum maxnum minimum maximum",
    "sitofp uitofp",
    "fptosi fptoui",
    INTEGER_PREDICATES,
    FLOAT_PREDICATES,
];

/// An intrinsic's name, with the types that `$` and `$N` stand for.
fn mangled(name: &str, result: Type, operands: &[(Type, String)]) -> String {
    let numbered = operands.iter().enumerate();
    numbered
        .fold(name.to_owned(), |name, (at, it)| name.replace(&format!("${at}"), &it.0.mangled()))
        .replace('$', &result.mangled())
}

/// One use of an idiom.
struct Use {
    /// The idiom's own type.
    ty: Type,
    depth: usize,
    /// In how many of a hundred places it departs from the table.
    drift: usize,
    /// The percentage of its values that are constants, which llc may fold.
    constants: usize,
    /// What each leaf has stood for so far, so that a name means one value throughout the idiom.
    values: HashMap<(&'static str, Type), String>,
    /// The same for the random numbers from which its constants are made.
    numbers: HashMap<&'static str, u32>,
}

impl Writer<'_, '_> {
    pub(super) fn idiom(&mut self, idiom: &Idiom, ty: Type, depth: usize) -> String {
        let drift = self.dice.pick(&[0, 0, 8, 20]);
        let own = if ty.width == 1 { Type::I32.times(ty.count) } else { ty };
        let constants = self.dice.weighted(&[(80, drift / 2), (14, 30), (6, 80)]);
        let (values, numbers) = Default::default();
        self.node(&idiom.root, ty, &mut Use { ty: own, depth, drift, constants, values, numbers })
    }

    /// The type that `name` gives to an operand of an operation of type `ty`.
    fn type_named(&mut self, name: &str, ty: Type, used: &Use) -> Type {
        let widths = [1, 8, 8, 16, 16, 24, 32, 32, 64, 64, 128];
        let mut among = |fits: &dyn Fn(u32) -> bool| {
            let odd = self.dice.percent(12).then(|| 2 + self.dice.below(62) as u32);
            let fitting: Vec<_> = widths.into_iter().chain(odd).filter(|&it| fits(it)).collect();
            Type::integer(self.dice.choose(&fitting).copied().unwrap_or(ty.width))
        };
        let scalar = match name {
            "T" => return used.ty,
            "N" => among(&|width| width < ty.width && (width > 1 || ty.width <= 8)),
            "X" => among(&|width| width > ty.width && (width < 128 || ty.width >= 64)),
            "H" => Type::integer(ty.width.div_ceil(2)),
            "D" => Type::integer((ty.width * 2).min(128)),
            "I" => Type::integer(ty.width),
            "F" => Type::float(ty.width),
            "WAVE" => Type::integer(self.vocabulary.target.wave_size()),
            "any" => return Type::any(self.dice),
            "bools" => return Type::BOOL.times(ty.bits()),
            "int" if ty.count > 1 => among(&|width| (8..=64).contains(&width)),
            "int" => Type::any_integer(self.dice),
            "flt" => Type::any_float(self.dice),
            _ => match Type::named(name.trim_start_matches('=')).expect("the table names types") {
                named if named.count > 1 || named.is_pointer() || name.starts_with('=') => return named,
                named => named,
            },
        };
        scalar.times(ty.count)
    }

    /// An operand of an operation of type `ty`, and its own type, which is that of `default` unless it names one.
    fn operand(&mut self, node: &Node, default: &str, ty: Type, used: &mut Use) -> (Type, String) {
        let element = node.operands.first().filter(|_| node.word == "extract").and_then(|it| Type::named(it.ty?));
        let ty = match (node.ty, element) {
            (None, Some(vector)) => vector.scalar(),
            (None, None) if default.is_empty() => ty,
            (Some(name), _) if node.word.starts_with('#') || node.word == "DPP" => {
                self.type_named(name, ty, used).scalar()
            }
            (name, _) => self.type_named(name.unwrap_or(default), ty, used),
        };
        (ty, self.node(node, ty, used))
    }

    fn node(&mut self, node: &Node, ty: Type, used: &mut Use) -> String {
        if node.operands.is_empty() {
            let known =
                used.values.get(&(node.word, ty)).filter(|_| !node.word.starts_with('#') && node.word != "it").cloned();
            let value = known.unwrap_or_else(|| self.leaf(node.word, ty, used));
            used.values.insert((node.word, ty), value.clone());
            return value;
        }
        let mut word = self.dice.pick(&node.word.split('/').collect::<Vec<_>>());
        if let Some(family) = FAMILIES.iter().find(|family| family.split(' ').any(|it| it == word))
            && self.dice.percent(used.drift)
        {
            word = self.word(family);
        }
        let value = self.operation(word, &node.operands, ty, used);
        // Many rewrites ask whether a value has one use.
        if self.dice.percent(used.drift / 3) {
            self.keep(ty, &value);
        }
        value
    }

    fn leaf(&mut self, word: &'static str, ty: Type, used: &mut Use) -> String {
        if let Some(range) = word.strip_prefix('#') {
            let [low, high] =
                <[_; 2]>::from(range.split_once('-').unwrap_or((range, range))).map(|it| it.parse().unwrap_or(0));
            let value = low + self.dice.below(high - low + 1);
            return ty.constant(|| value as u128);
        }
        if word.starts_with('@') {
            let name = self.dice.pick(&word.split('/').collect::<Vec<_>>());
            return self.call(&ty.to_string(), &name[1..], &[]);
        }
        if word.starts_with(|first: char| first.is_ascii_lowercase()) {
            return match self.earlier(ty).filter(|_| word == "it") {
                Some(value) => value,
                None if !ty.is_pointer() && self.dice.percent(used.constants) => self.constant(ty),
                None => self.value(ty, used.depth),
            };
        }
        let (dice, width) = (&mut *self.dice, ty.width);
        let mut number =
            |name, bound: u32| *used.numbers.entry(name).or_insert_with(|| dice.below(bound as usize) as u32) % bound;
        let bits = match word {
            "K" | "L" => return self.constant(ty),
            "NULL" => return "zeroinitializer".into(),
            "POISON" => return "poison".into(),
            "DPP" => {
                let step = 1 + dice.below(15);
                let controls = [dice.below(256), 0x100 + step, 0x110 + step, 0x120 + step, 0x140, 0x141];
                return dice.pick(&controls).to_string();
            }
            "S" | "R" => {
                let (any, usual) = (number(word, width), [1, 8, 16, 24, 32, width / 2, width - 1]);
                (usual.get(number(if word == "S" { "s" } else { "r" }, 13) as usize).unwrap_or(&any) % width).into()
            }
            "W-S" => {
                width.saturating_sub(used.values.get(&("S", ty)).and_then(|it| it.parse().ok()).unwrap_or(1)).into()
            }
            "B" | "C" => (number(word, width.div_ceil(8)) * 8).into(),
            "M" => (1 << dice.pick(&[1, 4, 5, 7, 8, 12, 15, 16, 23, 24, 25, 31, 32, 33]).min(width - 1)) - 1,
            "Y" | "Z" => {
                let bytes = if word == "Z" && number("z", 10) < 7 { !number("Y", 256) } else { number(word, 256) };
                (0..8).filter(|byte| bytes >> byte & 1 == 1).map(|byte| 0xff << (8 * byte)).sum()
            }
            "W" => width.into(),
            "W-1" => (width - 1).into(),
            "MIN" => 1 << (width - 1),
            "MAX" => (1 << (width - 1)) - 1,
            "INF" => ty.infinity(),
            "ALMOST1" => ty.float_bits(1.0) - 1,
            _ if !ty.is_integer() => ty.float_bits(word.parse().expect("the table has numbers")),
            _ => word
                .strip_prefix("0x")
                .map_or(word.parse(), |it| i128::from_str_radix(it, 16))
                .expect("the table has numbers") as u128,
        };
        if !self.dice.percent(used.drift) {
            return ty.constant(|| bits);
        }
        let others = match ty.is_integer() {
            true => [bits.wrapping_add(1), bits.wrapping_sub(1), bits << 1 | 1, bits >> 1],
            false => [bits ^ 1 << (width - 1), bits ^ 1 << (width - 1), ty.sample(self.dice), bits],
        };
        let other = self.dice.pick(&others);
        ty.constant(|| if self.dice.percent(80) { other } else { bits })
    }

    fn operation(&mut self, word: &str, nodes: &[Node], ty: Type, used: &mut Use) -> String {
        let is_in = |words: &str| words.split(' ').any(|it| it == word);
        let first = &nodes[0];
        if is_in("cmp fcmp") || is_in(INTEGER_PREDICATES) || word.starts_with("f.") || word.starts_with("overflow.") {
            return self.comparison(word, nodes, ty, used);
        }
        if is_in("extract insert shuffle vector") || word.starts_with("reduce.") {
            return self.on_vectors(word, nodes, ty, used);
        }
        if is_in("ext zext sext trunc fpcast sitofp uitofp fptosi fptoui bitcast ptrtoint inttoptr addrspacecast") {
            return self.cast(word, first, ty, used);
        }
        if let Some(name) = word.strip_prefix('!') {
            return self.beside_effect(name, nodes, ty, used);
        }
        if word == "select" {
            let (condition, chosen) = self.operand(first, "i1", ty, used);
            let ([a, b], flags) = ([1, 2].map(|at| self.node(&nodes[at], ty, used)), self.flags(word, ty));
            return self.define(ty, format!("select {flags}{condition} {chosen}, {ty} {a}, {ty} {b}"));
        }
        let arity = if is_in("fneg fabs not neg") {
            1
        } else if is_in("fmul") {
            2
        } else {
            nodes.len()
        };
        let mut operands: Vec<(Type, String)> = Vec::new();
        for node in &nodes[..arity] {
            // The two sides of `scmp` have one type, which is not that of its result.
            let like = operands.first().filter(|_| word.contains("cmp.$.$0")).map_or(ty, |it| it.0);
            operands.push(self.operand(node, "", like, used));
        }
        let may_swap = !word.starts_with('@') && arity == 2 && !word.contains("sh") && word != "gep";
        if may_swap && self.dice.percent(used.drift * 2) {
            operands.swap(0, 1);
        }
        let (a, b) = (operands[0].1.clone(), operands.get(1).map_or("", |it| &it.1));
        let text = match word {
            "gep" => format!("getelementptr i8, {ty} {a}, {} {b}", operands[1].0),
            "load" => format!("load {ty}, {} {a}, align {}", operands[0].0, self.alignment(ty)),
            "not" | "fneg" if ty.is_integer() => format!("xor {ty} {a}, {}", ty.constant(|| !0)),
            "not" | "fneg" => format!("fneg {}{ty} {a}", self.flags("fneg", ty)),
            "neg" => format!("sub {ty} zeroinitializer, {a}"),
            "freeze" => format!("freeze {ty} {a}"),
            "frexp.mantissa" | "frexp.exponent" => {
                let (float, exponent) = (operands[0].0, Type::I32.times(ty.count));
                let pair = format!("{{ {float}, {exponent} }}");
                let both = self.call(&pair, &format!("frexp.{}.{}", float.mangled(), exponent.mangled()), &operands);
                format!("extractvalue {pair} {both}, {}", u8::from(word == "frexp.exponent"))
            }
            _ if gcn_tv_ir::BinaryOperator::from_keyword(word).is_some() => {
                format!("{word} {}{ty} {a}, {b}", self.flags(word, ty))
            }
            _ => {
                operands.extend(is_in("ctlz cttz abs").then(|| (Type::BOOL, self.dice.percent(25).to_string())));
                let generic = || format!("{}.$", if word == "ftrunc" { "trunc" } else { word });
                let name = word.strip_prefix('@').map_or_else(generic, Into::into);
                let value = self.call(&ty.to_string(), &mangled(&name, ty, &operands), &operands);
                return self.visible(ty, value);
            }
        };
        self.define(ty, text)
    }

    /// Calls an intrinsic without a result on all operands but the last, whose value comes before or after that.
    fn beside_effect(&mut self, name: &str, nodes: &[Node], ty: Type, used: &mut Use) -> String {
        let (last, arguments) = nodes.split_last().expect("an operation has operands");
        let early = self.dice.percent(50).then(|| self.node(last, ty, used));
        let operands: Vec<_> = arguments.iter().map(|node| self.operand(node, "", ty, used)).collect();
        self.call("void", &mangled(name, ty, &operands), &operands);
        early.unwrap_or_else(|| self.node(last, ty, used))
    }

    /// Promises that an operation may make, each with a space after it.
    pub(super) fn flags(&mut self, word: &str, ty: Type) -> String {
        let release = self.vocabulary.dialect.0;
        let possible = match word {
            "add" | "sub" | "mul" | "shl" => "nuw nsw",
            "trunc" if release >= 19 => "nuw nsw",
            "zext" | "uitofp" if release >= 19 => "nneg",
            "lshr" | "ashr" | "udiv" | "sdiv" => "exact",
            "or" if release >= 18 => "disjoint",
            "fadd" | "fsub" | "fmul" => "nnan ninf nsz contract",
            "fneg" | "fdiv" | "fcmp" | "select" | "call" if ty.is_float() => "nnan ninf nsz",
            _ => return String::new(),
        };
        let odds = self.habits.promises;
        possible.split(' ').filter(|_| self.dice.percent(odds)).flat_map(|flag| [flag, " "]).collect()
    }

    fn comparison(&mut self, word: &str, nodes: &[Node], ty: Type, used: &mut Use) -> String {
        let is_float = word.starts_with('f');
        let default = if used.ty.is_float() == is_float && used.ty.count == ty.count {
            "T"
        } else if is_float {
            "flt"
        } else {
            "int"
        };
        let (compared, a) = self.operand(&nodes[0], default, ty, used);
        let b = self.node(&nodes[1], compared, used);
        let text = match (word, word.strip_prefix("overflow.")) {
            (_, Some(name)) => {
                let (pair, name) =
                    (format!("{{ {compared}, {ty} }}"), format!("{name}.with.overflow.{}", compared.mangled()));
                format!("extractvalue {pair} {}, 1", self.call(&pair, &name, &[(compared, a), (compared, b)]))
            }
            ("cmp", _) => format!("icmp {} {compared} {a}, {b}", self.word(INTEGER_PREDICATES)),
            ("fcmp", _) => {
                format!("fcmp {}{} {compared} {a}, {b}", self.flags(word, compared), self.word(FLOAT_PREDICATES))
            }
            _ if is_float => format!("fcmp {} {compared} {a}, {b}", &word[2..]),
            _ => format!("icmp {word} {compared} {a}, {b}"),
        };
        self.define(ty, text)
    }

    fn cast(&mut self, word: &str, node: &Node, ty: Type, used: &mut Use) -> String {
        let (from, value) = match word {
            "bitcast" if node.ty.is_none() => {
                let fits = |width: &u32| ty.bits().is_multiple_of(*width) && ty.bits() / width <= 32;
                let widths: Vec<_> =
                    [4, 8, 8, 16, 16, 32, 32, 64, 64, ty.bits().min(128)].into_iter().filter(fits).collect();
                let width = self.dice.choose(&widths).copied().unwrap_or(ty.width);
                let kind = if width >= 16 && width.is_power_of_two() && width <= 64 && self.dice.percent(40) {
                    Kind::Float
                } else {
                    Kind::Integer
                };
                let from = Type { kind, width, count: ty.bits() / width };
                (from, self.node(node, from, used))
            }
            "trunc" => self.operand(node, "X", ty, used),
            "sitofp" | "uitofp" => self.operand(node, "int", ty, used),
            "fpcast" | "fptosi" | "fptoui" => self.operand(node, "flt", ty, used),
            _ => self.operand(node, "N", ty, used),
        };
        let opcode = match word {
            "bitcast" if from.bits() != ty.bits() => return self.value(ty, 0),
            _ if from == ty => return value,
            "fpcast" if from.width == ty.width => "bitcast",
            "fpcast" if from.width < ty.width => "fpext",
            "fpcast" => "fptrunc",
            "ext" | "zext" | "sext" | "trunc" if from.width > ty.width => "trunc",
            "ext" | "trunc" => self.word("zext sext"),
            _ => word,
        };
        let flags = self.flags(opcode, ty);
        self.define(ty, format!("{opcode} {flags}{from} {value} to {ty}"))
    }

    /// An index below `count`, which is constant or not if the table says `ANY`.
    fn index(&mut self, node: &Node, count: u32, used: &Use) -> String {
        match node.word.parse::<u32>() {
            Ok(index) => (index % count).to_string(),
            // llc moves the constant of a sum to the register that the index counts from.
            Err(_) if node.word == "ANY" && count >= 4 && self.dice.percent(15) => {
                let (base, lowest) = (self.index_below(count / 2, used.depth), self.dice.pick(&[0, 0, count / 2]));
                let base = self.emit(format!("or i32 {base}, -{lowest}"));
                self.emit(format!("add i32 {base}, {}", count / 2))
            }
            Err(_) if node.word == "ANY" && self.dice.percent(45) => self.index_below(count, used.depth),
            Err(_) if node.word == "ANY" && self.dice.percent(15) => self.value(Type::I32, used.depth),
            Err(_) => self.dice.below(count as usize).to_string(),
        }
    }

    fn on_vectors(&mut self, word: &str, nodes: &[Node], ty: Type, used: &mut Use) -> String {
        let longer = ty.times(self.dice.pick(&[2, 2, 3, 3, 4, 4, 5, 7, 8, 16]));
        let text = match word {
            "extract" => {
                let (vector, value) = self.operand(&nodes[0], "", longer, used);
                format!("extractelement {vector} {value}, i32 {}", self.index(&nodes[1], vector.count, used))
            }
            "insert" => {
                let (vector, element) = (self.node(&nodes[0], ty, used), self.node(&nodes[1], ty.scalar(), used));
                format!(
                    "insertelement {ty} {vector}, {} {element}, i32 {}",
                    ty.scalar(),
                    self.index(&nodes[2], ty.count, used)
                )
            }
            "shuffle" => {
                let from = if self.dice.percent(65) { ty } else { longer };
                let [a, b] = [0, 1].map(|at| self.node(&nodes[at], from, used));
                let mask = Type::I32.times(ty.count);
                let (poison, bound) = (self.dice.pick(&[0, 0, 25]), 2 * from.count as usize);
                let lanes =
                    mask.partial_constant(|| (!self.dice.percent(poison)).then(|| self.dice.below(bound) as u128));
                format!("shufflevector {from} {a}, {from} {b}, {mask} {lanes}")
            }
            "vector" => {
                let elements = nodes.iter().cycle().zip(0..ty.count);
                return elements.fold("poison".into(), |vector, (node, at)| {
                    let element = self.node(node, ty.scalar(), used);
                    let text = format!("insertelement {ty} {vector}, {} {element}, i32 {at}", ty.scalar());
                    if at + 1 == ty.count { self.define(ty, text) } else { self.emit(text) }
                });
            }
            _ => {
                let vector = self.node(&nodes[0], longer, used);
                let value =
                    self.call(&ty.to_string(), &format!("vector.{word}.{}", longer.mangled()), &[(longer, vector)]);
                return self.visible(ty, value);
            }
        };
        self.define(ty, text)
    }
}
