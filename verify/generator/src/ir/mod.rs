//! Random functions of LLVM IR, aimed at what the back end matches.
//!
//! A function computes one value from its parameters, top down. Each value is an idiom of `idioms.txt`, or comes from a
//! branch, a loop, memory or a call, and its operands are made in the same way. Most functions are a handful of
//! instructions, so that a fault stands alone. Loops end, and indices stay in bounds. A division or a promise such as `nsw`
//! may be undefined for some inputs, which the checker then leaves out: a guard would hide the bits that patterns ask for.

mod control;
mod edits;
mod expressions;
mod frames;
mod idioms;
mod memory;
mod sample;
mod signature;
mod types;

use std::collections::BTreeSet;

use gcn_tv_mir::{Dialect, Generation, Target};

use self::idioms::{ACROSS_LANES, Idiom, MODIFIERS};
pub use self::sample::Sample;
use self::signature::Signature;
use self::types::Type;
use crate::Dice;

/// Beyond this many parameters, earlier values are taken where there are any.
const MANY_PARAMETERS: usize = 6;

/// Beyond this many lines, operands are no longer computed.
const MANY_LINES: usize = 50;

/// Writes a statement that gives a value of a type, with operands of at most a depth.
type Statement<W> = fn(&mut W, Type, usize) -> String;

/// What can be written for one target and release.
pub struct Vocabulary {
    target: Target,
    dialect: Dialect,
    idioms: Vec<&'static Idiom>,
    /// Whether branches and loops are as common as other statements.
    pub favours_branches: bool,
}

impl Vocabulary {
    /// The IR has opaque pointers, so the release must be 15 or later.
    pub fn new(target: Target, dialect: Dialect) -> Self {
        Self { target, dialect, idioms: idioms::on(target, dialect), favours_branches: true }
    }

    /// Whether its entry points are shaders, and not the kernels of HSA.
    fn has_shaders(&self) -> bool {
        !self.target.triple().contains("amdhsa")
    }

    /// A random function.
    pub fn generate(&self, dice: &mut Dice) -> Sample {
        // Before gfx8, llc computes with 16-bit floats more exactly than it may, so nearly every such function is wrong.
        // gfx6 has no flat pointers either.
        let lacks: &[&str] = match self.target.generation() {
            Generation::Gfx6 => &["half", "bfloat", "ptr %", "ptr inreg", "ptr align", "to ptr\n"],
            Generation::Gfx7 => &["half", "bfloat"],
            _ => &[],
        };
        loop {
            let sample = self.any_function(dice);
            if !lacks.iter().any(|it| sample.function.contains(it)) {
                return sample;
            }
        }
    }

    fn any_function(&self, dice: &mut Dice) -> Sample {
        let (idiom, depth) = (dice.pick(&self.idioms), dice.pick(&[0, 0, 0, 1, 1, 2]));
        let habits = Habits::new(idiom.topic, dice);
        let ty = match dice.below(10) {
            _ if habits.statements == 0 => idiom.some_type(dice),
            0 => Type::BOOL.perhaps_vector(dice),
            1 | 2 => Type::any_vector(dice),
            _ => Type::any(dice),
        };
        // llc crashes on a vector of odd elements in a loop.
        let ty = if habits.statements > 0 && !ty.width.is_power_of_two() { ty.scalar() } else { ty };
        let mut writer = Writer {
            vocabulary: self,
            signature: Signature::new(self, ty, dice),
            dice,
            habits,
            declarations: BTreeSet::new(),
            entry: Vec::new(),
            lines: Vec::new(),
            block: "entry".into(),
            values: Vec::new(),
            inputs: Vec::new(),
            offered: None,
            names: 0,
        };
        let mut value = match writer.habits.statements {
            0 => writer.idiom(idiom, ty, depth),
            _ => writer.statement(ty, depth.max(1)),
        };
        for _ in 0..writer.dice.weighted(&[(65, 0), (25, 1), (7, 2), (3, 4)]) {
            value = writer.user_of(ty, value, ty);
        }
        writer.finish(&value)
    }
}

/// What one function does often. A fault that needs several things of one kind shows sooner in functions with habits
/// than in an even mix.
struct Habits {
    /// The topic of half its idioms.
    topic: &'static str,
    /// The percentage of inputs that are the same in all lanes, so that the scalar unit computes with them.
    uniform: usize,
    /// The percentage of inputs that are loaded.
    loads: usize,
    /// The percentage of possible flags that are set.
    promises: usize,
    /// The percentage of values that come from statements.
    statements: usize,
    /// The percentage of operands that pass through a modifier.
    modifiers: usize,
    /// The percentage of operands that are an earlier value.
    reuses: usize,
}

impl Habits {
    fn new(topic: &'static str, dice: &mut Dice) -> Self {
        let statements = dice.weighted(&[(72, 0), (28, 20)]);
        Self {
            topic,
            uniform: dice.weighted(&[(55, 0), (22, 100), (23, 45)]),
            loads: dice.weighted(&[(85, 0), (15, 80)]),
            promises: dice.weighted(&[(68, 0), (22, 30), (10, 90)]),
            statements,
            modifiers: dice.weighted(&[(60, 0), (40, 40)]),
            reuses: if statements > 0 { 40 } else { dice.weighted(&[(80, 6), (20, 50)]) },
        }
    }
}

/// A function that is being written.
struct Writer<'a, 'd> {
    vocabulary: &'a Vocabulary,
    dice: &'a mut Dice<'d>,
    habits: Habits,
    signature: Signature,
    declarations: BTreeSet<String>,
    /// What the entry block starts with.
    entry: Vec<String>,
    lines: Vec<String>,
    block: String,
    /// The results that dominate the next line.
    values: Vec<(Type, String)>,
    /// The values that come from outside.
    inputs: Vec<(Type, String)>,
    /// A value that the next operand of its type takes.
    offered: Option<(Type, String)>,
    names: usize,
}

impl Writer<'_, '_> {
    fn word(&mut self, words: &'static str) -> &'static str {
        self.dice.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn line(&mut self, text: String) {
        self.lines.push(format!("  {text}"));
    }

    fn emit(&mut self, instruction: String) -> String {
        self.names += 1;
        self.line(format!("%v{} = {instruction}", self.names));
        format!("%v{}", self.names)
    }

    fn visible(&mut self, ty: Type, name: String) -> String {
        self.values.push((ty, name.clone()));
        name
    }

    /// Emits an instruction whose result later ones may take.
    fn define(&mut self, ty: Type, instruction: String) -> String {
        let name = self.emit(instruction);
        self.visible(ty, name)
    }

    /// Calls the intrinsic `llvm.NAME`.
    fn call(&mut self, result: &str, name: &str, operands: &[(Type, String)]) -> String {
        let list = |show: fn(&(Type, String)) -> String| operands.iter().map(show).collect::<Vec<_>>().join(", ");
        self.declarations.insert(format!("declare {result} @llvm.{name}({})", list(|it| it.0.to_string())));
        let is_float = ["half", "float", "double"].iter().any(|it| result.contains(it)) && !result.starts_with('{');
        let flags = if is_float { self.flags("call", Type::float(32)) } else { String::new() };
        let call = format!("call {flags}{result} @llvm.{name}({})", list(|it| format!("{} {}", it.0, it.1)));
        if result == "void" {
            self.line(call);
            return String::new();
        }
        self.emit(call)
    }

    /// A constant. Some have the bits of a constant of another type, and so may be inline constants only as that type.
    fn constant(&mut self, ty: Type) -> String {
        let other = Type::float(self.dice.pick(&[16, 32, 32, 64, 64]));
        let other = if self.dice.percent(30) { Type::integer(other.width) } else { other };
        if ty.width.is_power_of_two()
            && ty.bits() >= 16
            && ty.width <= 64
            && self.dice.percent(if ty.count > 1 { 25 } else { 8 })
        {
            let unit = other.sample(self.dice) & ((1 << other.width) - 1);
            let mut bits = (0..128).step_by(other.width as usize).fold(0, |all, at| all | unit << at);
            return ty.constant(|| {
                let element = bits;
                bits = bits.rotate_right(ty.width);
                element
            });
        }
        let (first, is_splat) = (ty.sample(self.dice), self.dice.percent(50));
        let poison = if ty.count > 1 { self.dice.weighted(&[(85, 0), (15, 35)]) } else { 0 };
        ty.partial_constant(|| {
            (!self.dice.percent(poison)).then(|| if is_splat { first } else { ty.sample(self.dice) })
        })
    }

    /// An input or a result that is at hand, most often a late one.
    fn earlier(&mut self, ty: Type) -> Option<String> {
        let all: Vec<_> = self.inputs.iter().chain(&self.values).filter(|it| it.0 == ty).collect();
        self.dice.recent(&all).map(|it| it.1.clone())
    }

    /// An idiom that gives `ty`, of `topic` if that has one.
    fn idiom_for(&mut self, ty: Type, topic: Option<&str>) -> Option<&'static Idiom> {
        let idioms = &self.vocabulary.idioms;
        let of_topic: Vec<_> = idioms.iter().filter(|it| Some(it.topic) == topic && it.gives(ty)).collect();
        let any = |dice: &mut Dice| (0..200).map(|_| dice.pick(idioms)).find(|idiom| idiom.gives(ty));
        self.dice.choose(&of_topic).map(|it| **it).or_else(|| any(self.dice))
    }

    /// Any value of a type. The deeper it may be, the more seldom it is a parameter or an earlier value.
    fn value(&mut self, ty: Type, depth: usize) -> String {
        if let Some((_, value)) = self.offered.take_if(|it| it.0 == ty) {
            return value;
        }
        let has_room = self.lines.len() < MANY_LINES;
        if depth > 0 && has_room && !ty.is_pointer() && self.dice.percent(self.habits.statements) {
            return self.statement(ty, depth - 1);
        }
        if has_room && self.dice.percent([0, 35, 50][depth.min(2)]) {
            let topic = Some(self.habits.topic).filter(|_| self.dice.percent(50));
            if let Some(idiom) = self.idiom_for(ty, topic) {
                return self.idiom(idiom, ty, depth - 1);
            }
        }
        let reuses = self.dice.percent(if self.inputs.len() >= MANY_PARAMETERS { 100 } else { self.habits.reuses });
        match self.earlier(ty).filter(|_| reuses) {
            Some(value) => value,
            None if ty.width == 1 && self.dice.percent(90) => self.condition(ty),
            None if has_room && !ty.is_pointer() && ty.width > 1 && self.dice.percent(self.habits.modifiers) => {
                let odds = self.habits.modifiers;
                self.habits.modifiers /= 3;
                let value = self.idiom_for(ty, Some(MODIFIERS)).map(|idiom| self.idiom(idiom, ty, 0));
                self.habits.modifiers = odds;
                value.unwrap_or_else(|| self.input(ty))
            }
            None => self.input(ty),
        }
    }

    /// A plain comparison: one of the table's first three.
    fn condition(&mut self, ty: Type) -> String {
        let plain = self.vocabulary.idioms.iter().filter(|idiom| idiom.root.word.ends_with("cmp"));
        let idiom = *plain.take(3).nth(self.dice.below(3)).expect("the table has comparisons");
        self.idiom(idiom, ty, 0)
    }

    /// An idiom of type `ty` that takes `value`, if it has an operand of that type. Else the value is stored.
    fn user_of(&mut self, of_value: Type, value: String, ty: Type) -> String {
        let topic = self.dice.pick(&[Some(MODIFIERS), Some(self.habits.topic), None]);
        let topic = if of_value == Type::BOOL && self.dice.percent(50) { Some(ACROSS_LANES) } else { topic };
        let (outer, idiom) = (self.offered.take(), self.idiom_for(ty, topic));
        let Some(idiom) = idiom else { return if of_value == ty { value } else { self.input(ty) } };
        let statements = std::mem::take(&mut self.habits.statements);
        self.offered = Some((of_value, value));
        let result = self.idiom(idiom, ty, 0);
        self.habits.statements = statements;
        if let Some((_, unused)) = std::mem::replace(&mut self.offered, outer) {
            self.keep(of_value, &unused);
        }
        result
    }

    /// A value that depends on both of two others.
    fn combined(&mut self, ty: Type, a: &str, b: &str) -> String {
        let opcode = self.word(if ty.is_integer() { "add sub xor" } else { "fadd fsub" });
        self.define(ty, format!("{opcode} {ty} {a}, {b}"))
    }

    fn statement(&mut self, ty: Type, depth: usize) -> String {
        let is_word = ty.width.is_power_of_two() && (8..=64).contains(&ty.width);
        let is_atomic =
            is_word && (ty.count == 1 || ty.is_float() && ty.bits() == 32 && self.vocabulary.dialect.0 >= 19);
        let flow = if self.vocabulary.favours_branches { 10 } else { 1 };
        let kinds: [(usize, bool, Statement<Self>); 10] = [
            (2 * flow, true, Self::branch),
            (2 * flow, true, Self::repeat),
            (flow - 1, true, |it, ty, _| it.graph(ty)),
            (20, ty.fills_bytes(), Self::accesses),
            (5, ty.fills_bytes(), |it, ty, _| it.aggregate(ty)),
            (4, ty.fills_bytes(), |it, ty, _| it.transferred(ty)),
            (12, is_atomic, Self::atomic),
            (14, ty.fills_bytes(), Self::array),
            (4, true, Self::external_call),
            (flow / 3, is_word && self.signature.attributes.is_empty(), Self::pressure),
        ];
        let fitting: Vec<_> = kinds.into_iter().filter(|it| it.1).map(|(weight, _, write)| (weight, write)).collect();
        self.dice.weighted(&fitting)(self, ty, depth)
    }

    fn index_below(&mut self, bound: u32, depth: usize) -> String {
        let value = self.value(Type::I32, depth.min(1));
        self.emit(format!("and i32 {value}, {}", (1 << bound.ilog2()) - 1))
    }
}
