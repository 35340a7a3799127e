//! Random functions of LLVM IR, aimed at what the back end matches.
//!
//! A function computes one value from its parameters, top down. Each value is an idiom of `idioms.txt`, or comes from a
//! branch, a loop, memory or a call, and its operands are made in the same way. Most functions are a handful of
//! instructions, so that a fault stands alone. Loops end, and indices stay in bounds. A division or a promise such as `nsw`
//! may be undefined for some inputs, which the checker then leaves out: a guard would hide the bits that patterns ask for.

mod edits;
mod expressions;
mod idioms;
mod sample;
mod statements;
mod types;

use std::collections::BTreeSet;

use gcn_tv_mir::{Dialect, Target};

use self::idioms::Idiom;
pub use self::sample::Sample;
use self::types::Type;
use crate::Dice;

/// Beyond this many parameters, earlier values are taken where there are any.
const MANY_PARAMETERS: usize = 6;

/// What can be written for one target and release.
pub struct Vocabulary {
    target: Target,
    dialect: Dialect,
    idioms: Vec<&'static Idiom>,
}

impl Vocabulary {
    /// The IR has opaque pointers, so the release must be 15 or later.
    pub fn new(target: Target, dialect: Dialect) -> Self {
        Self { target, dialect, idioms: idioms::on(target, dialect) }
    }

    /// A random function: a shader unless the triple is that of HSA, and then perhaps a kernel.
    pub fn generate(&self, dice: &mut Dice) -> Sample {
        let is_shader = !self.target.triple().contains("amdhsa");
        let is_kernel = !is_shader && dice.percent(20);
        let mut writer = Writer {
            vocabulary: self,
            is_kernel,
            is_shader,
            uniform: dice.weighted(&[(55, 0), (20, 100), (25, 45)]),
            promises: dice.weighted(&[(70, 0), (30, 30)]),
            statements: dice.weighted(&[(60, 0), (40, 25)]),
            dice,
            attributes: "",
            declarations: BTreeSet::new(),
            parameters: Vec::new(),
            entry: Vec::new(),
            lines: Vec::new(),
            block: "entry".into(),
            values: Vec::new(),
            inputs: Vec::new(),
            names: 0,
            kept: 0,
        };
        let (idiom, depth) = (writer.dice.pick(&self.idioms), writer.dice.pick(&[0, 0, 1, 1, 2]));
        let (ty, value) = if writer.statements > 0 {
            let ty = if writer.dice.percent(10) { Type::BOOL } else { Type::any(writer.dice) };
            (ty, writer.statement(ty, depth.max(1)))
        } else {
            let ty = idiom.some_type(writer.dice);
            (ty, writer.idiom(idiom, ty, depth))
        };
        writer.finish(ty, &value)
    }
}

/// A function that is being written.
struct Writer<'a, 'd> {
    vocabulary: &'a Vocabulary,
    dice: &'a mut Dice<'d>,
    is_kernel: bool,
    is_shader: bool,
    /// The percentage of parameters that are the same in all lanes, so that the scalar unit computes with them.
    uniform: usize,
    /// The percentage of possible flags that are set.
    promises: usize,
    /// The percentage of values that come from statements.
    statements: usize,
    attributes: &'static str,
    declarations: BTreeSet<String>,
    parameters: Vec<String>,
    /// What the entry block starts with.
    entry: Vec<String>,
    lines: Vec<String>,
    block: String,
    /// The results that dominate the next line.
    values: Vec<(Type, String)>,
    /// The values that come from outside.
    inputs: Vec<(Type, String)>,
    names: usize,
    /// The number of values that are stored to be seen.
    kept: usize,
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
        let flags = ["nnan ", "ninf ", "nsz "].into_iter().filter(|_| is_float && self.dice.percent(self.promises));
        let flags: String = flags.collect();
        self.emit(format!("call {flags}{result} @llvm.{name}({})", list(|it| format!("{} {}", it.0, it.1))))
    }

    fn constant(&mut self, ty: Type) -> String {
        let (first, is_splat) = (ty.sample(self.dice), self.dice.percent(50));
        ty.constant(|| if is_splat { first } else { ty.sample(self.dice) })
    }

    /// Any value of a type. The deeper it may be, the more seldom it is a parameter or an earlier value.
    fn value(&mut self, ty: Type, depth: usize) -> String {
        if depth > 0 && self.dice.percent(self.statements) {
            return self.statement(ty, depth - 1);
        }
        let is_computed = self.lines.len() < 60 && self.dice.percent([0, 40, 55][depth.min(2)]);
        let earlier: Vec<_> =
            self.inputs.iter().chain(&self.values).filter(|it| it.0 == ty).map(|it| it.1.clone()).collect();
        if is_computed || ty.width == 1 && (earlier.is_empty() || self.dice.percent(75)) {
            let fitting: Vec<_> = self.vocabulary.idioms.iter().copied().filter(|idiom| idiom.gives(ty)).collect();
            // The first idioms of a condition are plain comparisons.
            let plain = fitting.iter().copied().filter(|idiom| idiom.root.word.ends_with("cmp")).take(3);
            let fitting = if is_computed { fitting } else { plain.collect() };
            if let Some(&idiom) = self.dice.choose(&fitting) {
                return self.idiom(idiom, ty, depth.saturating_sub(1));
            }
        }
        let reuses = self.dice.percent(if self.inputs.len() >= MANY_PARAMETERS {
            100
        } else if self.statements > 0 {
            40
        } else {
            8
        });
        self.dice.recent(&earlier).filter(|_| reuses).cloned().unwrap_or_else(|| self.input(ty))
    }

    fn statement(&mut self, ty: Type, depth: usize) -> String {
        let is_word = ty.count == 1 && ty.width.is_power_of_two() && (8..=64).contains(&ty.width);
        let is_stored = ty.width >= 8 && ty.width.is_power_of_two();
        match self.dice.weighted(&[(20, 0), (18, 1), (10, 2), (22, 3), (9, 4), (12, 5), (4, 6), (5, 7)]) {
            1 => self.repeat(ty, depth),
            2 => self.graph(ty),
            3 if ty.width > 1 => self.accesses(ty, depth),
            4 if is_word => self.atomic(ty, depth),
            5 if is_stored => self.array(ty, depth),
            6 => self.external_call(ty, depth),
            7 if is_stored && self.attributes.is_empty() => self.pressure(ty, depth),
            _ => self.branch(ty, depth),
        }
    }

    fn index_below(&mut self, bound: u32, depth: usize) -> String {
        let value = self.value(Type::I32, depth.min(1));
        self.emit(format!("and i32 {value}, {}", (1 << bound.ilog2()) - 1))
    }

    fn parameter(&mut self, ty: &str, is_uniform: bool) -> String {
        let name = format!("%a{}", self.parameters.len());
        let has_room = self.parameters.iter().filter(|it| it.contains("inreg")).count() < 4;
        let place = if is_uniform && has_room && !self.is_kernel { " inreg" } else { "" };
        self.parameters.push(format!("{ty}{place} {name}"));
        name
    }

    /// A cell of a kernel's buffer that only this lane has. It is computed in the entry block.
    fn cell(&mut self, buffer: &str, row: usize) -> String {
        self.names += 1;
        let name = format!("%cell{}", self.names);
        self.entry.push(format!(
            "  {name} = getelementptr inbounds [1024 x [256 x i8]], ptr addrspace(1) {buffer}, i32 {row}, i32 %lane"
        ));
        name
    }

    /// A new value from outside.
    fn input(&mut self, ty: Type) -> String {
        let is_uniform = self.dice.percent(self.uniform);
        let name = if self.is_kernel && !is_uniform {
            let cell = self.cell("%in", self.inputs.len());
            self.entry.push(format!("  {cell}.value = load {ty}, ptr addrspace(1) {cell}, align 16"));
            cell + ".value"
        } else {
            self.parameter(&ty.to_string(), is_uniform && ty.bits() <= 128)
        };
        self.inputs.push((ty, name.clone()));
        name
    }

    /// A pointer from outside.
    fn pointer(&mut self, space: u32, ty: &str) -> String {
        if space == 7 {
            let resource = self.parameter("ptr addrspace(8)", true);
            return self.emit(format!("addrspacecast ptr addrspace(8) {resource} to {ty}"));
        }
        let is_uniform = self.dice.percent(self.uniform.max(30));
        self.parameter(ty, is_uniform)
    }

    /// Stores a value, so that it is observed.
    fn keep(&mut self, ty: Type, value: &str) {
        self.kept += 1;
        let address = if self.is_kernel { self.cell("%out", self.kept - 1) } else { "%out".into() };
        let volatile = if self.is_kernel { "" } else { "volatile " };
        // Memory has no place for a part of a byte.
        let stored = if ty.width.is_multiple_of(8) {
            ty
        } else {
            Type::integer(ty.width.next_power_of_two().max(8)).times(ty.count)
        };
        let value = if stored == ty { value.into() } else { self.emit(format!("sext {ty} {value} to {stored}")) };
        self.line(format!("store {volatile}{stored} {value}, ptr addrspace(1) {address}, align 16"));
    }

    fn finish(mut self, ty: Type, value: &str) -> Sample {
        let is_returned = !self.is_kernel && !self.is_shader;
        if !is_returned {
            self.keep(ty, value);
        }
        self.line(if is_returned { format!("ret {ty} {value}") } else { "ret void".into() });
        self.parameters.extend((self.kept > 0).then(|| "ptr addrspace(1) %out".into()));
        if self.is_kernel {
            self.parameters.push("ptr addrspace(1) noalias %in".into());
            self.declarations.insert("declare i32 @llvm.amdgcn.workitem.id.x()".into());
            self.entry.insert(0, "  %lane = call i32 @llvm.amdgcn.workitem.id.x()".into());
        }
        let head = match (self.is_kernel, self.is_shader) {
            (true, _) => "amdgpu_kernel void".into(),
            (_, true) => "amdgpu_cs void".into(),
            _ => ty.to_string(),
        };
        let has_floats = self.lines.iter().any(|line| ["half", "float", "double"].iter().any(|it| line.contains(it)));
        let modes = ["", " \"denormal-fp-math-f32\"=\"preserve-sign\"", " \"denormal-fp-math\"=\"preserve-sign\""];
        let mode =
            modes[if has_floats && self.vocabulary.dialect.0 <= 22 { self.dice.pick(&[0, 0, 0, 0, 1, 2]) } else { 0 }];
        let (parameters, body) = (self.parameters.join(", "), [self.entry, self.lines].concat().join("\n"));
        let function = format!("define {head} @f({parameters}){}{mode} {{\nentry:\n{body}\n}}", self.attributes);
        Sample { function, surroundings: self.declarations.into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_mutated_and_reduced_functions_are_well_typed() {
        let read = |sample: &Sample| {
            let text = Sample::module([sample]);
            gcn_tv_ir::Module::parse(&text)
                .and_then(|it| it.read_bodies())
                .unwrap_or_else(|error| panic!("{error}\n{text}"));
        };
        let vocabulary = Vocabulary::new(Target::new("gfx950", "").unwrap(), Dialect::default());
        for seed in 0..3000 {
            let dice = &mut Dice::seeded(seed);
            let sample = vocabulary.generate(dice);
            read(&sample);
            if seed % 30 == 0 {
                sample.mutated(dice).iter().chain(&sample.simpler()).for_each(read);
                assert!(sample.simpler().iter().all(|simpler| simpler.size() < sample.size()));
            }
        }
    }
}
