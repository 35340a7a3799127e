//! How values enter and leave a function: its convention, parameters, result and attributes.

use std::collections::BTreeSet;

use gcn_tv_mir::Feature;

use super::memory::READ_SPACES;
use super::types::{Kind, Type};
use super::{Sample, Vocabulary, Writer};
use crate::Dice;

/// More would not fit the scalar registers of every convention.
const MOST_SCALAR_PARAMETERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Convention {
    Callable,
    /// What shaders call.
    Graphics,
    Kernel,
    Shader,
}

impl Convention {
    fn is_called(self) -> bool {
        matches!(self, Self::Callable | Self::Graphics)
    }
}

pub(super) struct Signature {
    convention: Convention,
    /// The type of the value that the function computes.
    pub result: Type,
    /// Whether it returns that value, and does not store it.
    returns: bool,
    parameters: Vec<String>,
    /// Whether a kernel's arguments are loaded into registers before it starts.
    preloads: bool,
    pub attributes: BTreeSet<String>,
    /// The pointer that inputs are loaded from, and the bytes that they have taken so far.
    source: Option<(Type, String, u32)>,
    /// The number of values that are stored to be seen.
    kept: usize,
}

impl Signature {
    pub fn new(vocabulary: &Vocabulary, result: Type, dice: &mut Dice) -> Self {
        let convention = match vocabulary.has_shaders() {
            true => dice.weighted(&[(70, Convention::Shader), (30, Convention::Graphics)]),
            false => dice.weighted(&[(22, Convention::Kernel), (78, Convention::Callable)]),
        };
        Self {
            convention,
            result,
            returns: convention.is_called() && dice.percent(88),
            parameters: Vec::new(),
            preloads: vocabulary.target.has(Feature::Gfx90aInsts) && dice.percent(30),
            attributes: BTreeSet::new(),
            source: None,
            kept: 0,
        }
    }

    fn is_kernel(&self) -> bool {
        self.convention == Convention::Kernel
    }
}

impl Writer<'_, '_> {
    /// Perhaps the attribute by which a narrow integer fills its register, after a space.
    pub(super) fn extension(&mut self, ty: Type) -> &'static str {
        let is_narrow = ty.is_integer() && ty.count == 1 && ty.width < 32;
        if is_narrow { self.dice.pick(&["", "", "", " signext", " zeroext"]) } else { "" }
    }

    pub(super) fn parameter(&mut self, ty: &str, is_uniform: bool) -> String {
        let Signature { parameters, convention, preloads, .. } = &mut self.signature;
        let name = format!("%a{}", parameters.len());
        let has_room = parameters.iter().filter(|it| it.contains("inreg")).count() < MOST_SCALAR_PARAMETERS;
        let is_in_register = if *convention == Convention::Kernel { *preloads } else { is_uniform };
        parameters.push(format!("{ty}{} {name}", if is_in_register && has_room { " inreg" } else { "" }));
        name
    }

    /// Emits an instruction in the entry block.
    fn at_entry(&mut self, instruction: String) -> String {
        self.names += 1;
        self.entry.push(format!("  %v{} = {instruction}", self.names));
        format!("%v{}", self.names)
    }

    /// A cell of a kernel's buffer that only this lane has.
    fn cell(&mut self, buffer: &str, row: usize) -> String {
        self.at_entry(format!(
            "getelementptr inbounds [1024 x [256 x i8]], ptr addrspace(1) {buffer}, i32 {row}, i32 %lane"
        ))
    }

    /// A new value from outside.
    pub(super) fn input(&mut self, ty: Type) -> String {
        let is_uniform = self.dice.percent(self.habits.uniform.max(if ty.is_pointer() { 30 } else { 0 }));
        let name = match ty.kind {
            Kind::Pointer(7) => {
                let resource = self.parameter("ptr addrspace(8)", true);
                self.at_entry(format!("addrspacecast ptr addrspace(8) {resource} to {ty}"))
            }
            Kind::Pointer(space) => self.parameter(&ty.to_string(), is_uniform || space == 6 || space == 8),
            // A wide parameter would soon lie on the stack, where a run cannot follow it in finished code.
            _ if ty.fills_bytes() && (ty.bits() > 256 || self.dice.percent(self.habits.loads)) => self.loaded(ty),
            _ if self.signature.is_kernel() && !is_uniform && ty.fills_bytes() => {
                let cell = self.cell("%in", self.inputs.len());
                self.at_entry(format!("load {ty}, ptr addrspace(1) {cell}, align 16"))
            }
            // The convention has no register for a single bit.
            _ if ty.width == 1 && self.signature.convention == Convention::Graphics => {
                let byte = Type::integer(8).times(ty.count);
                let parameter = self.parameter(&byte.to_string(), is_uniform);
                self.at_entry(format!("trunc {byte} {parameter} to {ty}"))
            }
            _ if ty.bits() <= 64 && self.dice.percent(3) => {
                let (whole, path) = self.aggregate_around(ty);
                let parameter = self.parameter(&whole, false);
                self.at_entry(format!("extractvalue {whole} {parameter}, {path}"))
            }
            _ => {
                let extension = if self.signature.convention == Convention::Shader { "" } else { self.extension(ty) };
                self.parameter(&format!("{ty}{extension}"), is_uniform && ty.bits() <= 128)
            }
        };
        self.inputs.push((ty, name.clone()));
        name
    }

    /// An input from memory, just behind the last one.
    fn loaded(&mut self, ty: Type) -> String {
        let (pointer, base, offset) = self.signature.source.take().unwrap_or_else(|| {
            let pointer = Type::pointer(self.dice.pick(READ_SPACES));
            (pointer, self.input(pointer), self.dice.pick(&[0, 0, 0, 1, 2, 4]))
        });
        let address = self.at_entry(format!("getelementptr inbounds i8, {pointer} {base}, i32 {offset}"));
        let align = self.alignment(ty).min(1 << (offset | 16).trailing_zeros());
        self.signature.source = Some((pointer, base, offset + ty.bits() / 8));
        self.at_entry(format!("load {ty}, {pointer} {address}, align {align}"))
    }

    /// Stores a value, so that it is observed.
    pub(super) fn keep(&mut self, ty: Type, value: &str) {
        let (is_kernel, row) = (self.signature.is_kernel(), self.signature.kept);
        self.signature.kept += 1;
        let address = if is_kernel { self.cell("%out", row) } else { "%out".into() };
        let volatile = if is_kernel { "" } else { "volatile " };
        // Memory has no place for a part of a byte.
        let stored =
            if ty.fills_bytes() { ty } else { Type::integer(ty.width.next_power_of_two().max(8)).times(ty.count) };
        let value = if stored == ty { value.into() } else { self.emit(format!("sext {ty} {value} to {stored}")) };
        self.line(format!("store {volatile}{stored} {value}, ptr addrspace(1) {address}, align 16"));
    }

    /// Ends a block by returning or storing the function's value.
    pub(super) fn return_value(&mut self, value: &str) {
        let ty = self.signature.result;
        if self.signature.returns {
            return self.line(format!("ret {ty} {value}"));
        }
        let odds = if self.signature.convention.is_called() { 100 } else { 15 };
        if (ty.fills_bytes() || ty.width == 1 && ty.count.is_multiple_of(8)) && self.dice.percent(odds) {
            self.store(ty, value);
        } else {
            self.keep(ty, value);
        }
        self.line("ret void".into());
    }

    fn some_attributes(&mut self) {
        let has_floats = self.lines.iter().any(|line| ["half", "float", "double"].iter().any(|it| line.contains(it)));
        let has_denormal_strings = has_floats && self.vocabulary.dialect.0 <= 22;
        // Output modifiers need both of the first two.
        let is_like_shader = has_floats && self.dice.percent(12);
        let choices = [
            (has_denormal_strings, if is_like_shader { 80 } else { 8 }, r#""denormal-fp-math"="preserve-sign""#),
            (is_like_shader, 100, r#""amdgpu-ieee"="false""#),
            (has_denormal_strings, 12, r#""denormal-fp-math-f32"="preserve-sign""#),
            (has_floats, 4, r#""amdgpu-dx10-clamp"="false""#),
            (true, 3, "minsize optsize"),
            (true, 1, r#""frame-pointer"="all""#),
            (true, 1, r#""stackrealign""#),
            (self.signature.is_kernel(), 15, r#""amdgpu-flat-work-group-size"="1,64""#),
        ];
        let chosen = choices.into_iter().filter(|&(fits, odds, _)| fits && self.dice.percent(odds));
        self.signature.attributes.extend(chosen.map(|it| it.2.into()));
    }

    pub(super) fn finish(mut self, value: &str) -> Sample {
        self.return_value(value);
        self.some_attributes();
        let extension = self.extension(self.signature.result).trim_start();
        let Signature { convention, result, returns, mut parameters, attributes, kept, .. } = self.signature;
        parameters.extend((kept > 0).then(|| "ptr addrspace(1) %out".into()));
        if convention == Convention::Kernel {
            parameters.push("ptr addrspace(1) noalias %in".into());
            self.declarations.insert("declare i32 @llvm.amdgcn.workitem.id.x()".into());
            self.entry.insert(0, "  %lane = call i32 @llvm.amdgcn.workitem.id.x()".into());
        }
        let convention = match convention {
            Convention::Kernel => "amdgpu_kernel",
            Convention::Shader => "amdgpu_cs",
            Convention::Graphics => "amdgpu_gfx",
            Convention::Callable => "",
        };
        let result = if returns { result.to_string() } else { "void".into() };
        let head = ["define", convention, if returns { extension } else { "" }, &result];
        let head = head.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
        let attributes: String = attributes.iter().flat_map(|it| [" ", it]).collect();
        let (parameters, body) = (parameters.join(", "), [self.entry, self.lines].concat().join("\n"));
        let function = format!("{head} @f({parameters}){attributes} {{\nentry:\n{body}\n}}");
        Sample { function, surroundings: self.declarations.into_iter().collect() }
    }
}
