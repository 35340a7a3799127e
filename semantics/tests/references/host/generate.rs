//! Random functions in LLVM IR that have one result on every machine: values, memory and control flow.
//!
//! Inputs and outputs are rows, with a cell for each lane. A uniform input is its row's first cell.

use super::types::Type;
use crate::kernels::NATIVE_ATOMIC;
use crate::support::Random;

pub const CELL: usize = 32;
pub const ROW: usize = 64 * CELL;
pub const INPUT_ROWS: usize = 12;
pub const OUTPUT_ROWS: usize = 8;

/// A function's body, which may use `%in`, `%out` and `%lane`; and what goes with it.
pub struct Generated {
    pub globals: String,
    pub body: String,
    pub input: Vec<u8>,
    /// The size of the value in each output row.
    pub output_sizes: Vec<usize>,
}

struct Variable {
    name: String,
    ty: Type,
    is_uniform: bool,
    is_used: bool,
}

pub(super) struct Builder {
    pub(super) random: Random,
    seed: u64,
    globals: String,
    allocas: String,
    lines: Vec<String>,
    block: String,
    visible: Vec<Variable>,
    /// Whether the statement being written takes only uniform values, so that the scalar unit computes it.
    uniform: bool,
    input: Vec<u8>,
    output_sizes: Vec<usize>,
}

pub fn generate(seed: u64) -> Generated {
    let mut builder = Builder {
        random: Random(seed),
        seed,
        globals: String::new(),
        allocas: String::new(),
        lines: vec![format!("%cell = mul i32 %lane, {CELL}")],
        block: "%entry".into(),
        visible: Vec::new(),
        uniform: false,
        input: Vec::new(),
        output_sizes: Vec::new(),
    };
    let count = 2 + builder.random.below(4);
    builder.statements(count, 2);
    for variable in std::mem::take(&mut builder.visible).into_iter().rev().filter(|variable| !variable.is_used) {
        if builder.output_sizes.len() < OUTPUT_ROWS {
            let (value, cell) = (builder.without_nan(variable.ty, &variable.name), builder.output_cell(variable.ty));
            builder.line(format!("store {} {value}, ptr addrspace(1) {cell}", variable.ty));
        }
    }
    builder.input.resize(INPUT_ROWS * ROW, 0);
    let Builder { globals, allocas, lines, input, output_sizes, .. } = builder;
    Generated { globals, body: format!("{allocas}{}\nret void", lines.join("\n")), input, output_sizes }
}

impl Builder {
    fn line(&mut self, text: String) {
        self.lines.push(text);
    }

    pub(super) fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn begin(&mut self, block: &str) {
        self.line(format!("{}:", &block[1..]));
        self.block = block.into();
    }

    fn define(&mut self, ty: Type, name: String) {
        self.visible.push(Variable { name, ty, is_uniform: self.uniform, is_used: false });
    }

    /// A NaN's bits differ between machines, so it is replaced before they can show.
    pub(super) fn without_nan(&mut self, ty: Type, value: &str) -> String {
        if !ty.is_float {
            return value.into();
        }
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        self.emit(format!("select {} {is_nan}, {ty} {}, {ty} {value}", ty.condition(), ty.constant(|| 77)))
    }

    fn output_cell(&mut self, ty: Type) -> String {
        let own = self.emit("getelementptr inbounds i8, ptr addrspace(1) %out, i32 %cell".into());
        let offset = self.output_sizes.len() * ROW;
        self.output_sizes.push(usize::from(ty.width / 8 * ty.count));
        self.emit(format!("getelementptr inbounds i8, ptr addrspace(1) {own}, i32 {offset}"))
    }

    /// A value that is no constant: an earlier one, or a new input.
    pub(super) fn variable(&mut self, ty: Type) -> String {
        let fits = |variable: &Variable| variable.ty == ty && (variable.is_uniform || !self.uniform);
        let candidates: Vec<_> = (0..self.visible.len()).filter(|&index| fits(&self.visible[index])).collect();
        let unused = candidates.iter().rev().copied().find(|&index| !self.visible[index].is_used);
        let is_full = self.input.len() == INPUT_ROWS * ROW;
        if !candidates.is_empty() && (is_full || self.random.chance(if unused.is_some() { 80 } else { 25 })) {
            let variable = &mut self.visible[unused.unwrap_or_else(|| self.random.pick(&candidates))];
            variable.is_used = true;
            return variable.name.clone();
        }
        let offset = if is_full { self.random.below(INPUT_ROWS) * ROW } else { self.new_row(ty) };
        let is_uniform = self.uniform || self.random.chance(15);
        let own = self.emit(format!(
            "getelementptr inbounds i8, ptr addrspace(4) %in, i32 {}",
            if is_uniform { "0" } else { "%cell" }
        ));
        let cell = self.emit(format!("getelementptr inbounds i8, ptr addrspace(4) {own}, i32 {offset}"));
        let name = self.emit(format!("load {ty}, ptr addrspace(4) {cell}, align {CELL}"));
        self.visible.push(Variable { name: name.clone(), ty, is_uniform, is_used: true });
        name
    }

    /// Adds a row of inputs, and gives its offset.
    fn new_row(&mut self, ty: Type) -> usize {
        let offset = self.input.len();
        for lane in 0..64 {
            for _ in 0..ty.count {
                self.input.extend(&ty.sample(&mut self.random).to_le_bytes()[..usize::from(ty.width / 8)]);
            }
            self.input.resize(offset + (lane + 1) * CELL, 0);
        }
        offset
    }

    pub(super) fn operand(&mut self, ty: Type) -> String {
        if self.random.chance(25) { ty.constant(|| ty.sample(&mut self.random)) } else { self.variable(ty) }
    }

    /// Often the type of an earlier value, so that statements feed each other.
    pub(super) fn some_type(&mut self) -> Type {
        match self.visible.iter().rfind(|variable| !variable.is_used) {
            Some(variable) if self.random.chance(70) => variable.ty,
            _ => Type::random(&mut self.random),
        }
    }

    pub(super) fn index_below(&mut self, bound: usize) -> String {
        let value = self.variable(Type::I32);
        let small = self.emit(format!("and i32 {value}, {}", bound.next_power_of_two() - 1));
        self.emit(format!("call i32 @llvm.umin(i32 {small}, i32 {})", bound - 1))
    }

    fn statements(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            self.uniform = self.random.chance(20);
            let ty = self.some_type();
            let name = match self.random.below(100) {
                0..7 if depth > 0 => self.branch(ty, depth - 1),
                7..12 if depth > 0 => self.repeat(ty, depth - 1),
                12..18 => self.array(ty),
                18..20 if !ty.is_float && ty.count == 1 && self.output_sizes.len() < 2 => self.atomic(ty),
                _ => self.expression(ty),
            };
            self.define(ty, name);
        }
    }

    /// Some statements, and then a value of `ty` that is made from them.
    fn region(&mut self, ty: Type, depth: usize) -> String {
        let count = self.random.below(2);
        self.statements(count, depth);
        self.uniform = self.random.chance(20);
        self.expression(ty)
    }

    fn branch(&mut self, ty: Type, depth: usize) -> String {
        let compared = self.some_type().scalar();
        let (condition, label) = (self.compare(compared), format!("%b{}", self.lines.len()));
        self.line(format!("br i1 {condition}, label {label}.0, label {label}.1"));
        let incoming = [0, 1].map(|side| {
            let outer = self.visible.len();
            self.begin(&format!("{label}.{side}"));
            let value = if side == 1 && self.random.chance(40) { self.operand(ty) } else { self.region(ty, depth) };
            self.line(format!("br label {label}"));
            self.visible.truncate(outer);
            format!("[{value}, {}]", self.block)
        });
        self.begin(&label);
        self.emit(format!("phi {ty} {}", incoming.join(", ")))
    }

    /// Values of the loop's body stay visible, so lanes use them after leaving at different times.
    fn repeat(&mut self, ty: Type, depth: usize) -> String {
        let (last, first, label) = (self.index_below(4), self.operand(ty), format!("%b{}", self.lines.len()));
        let before = self.block.clone();
        self.line(format!("br label {label}"));
        self.begin(&label);
        let header = self.lines.len();
        let (counter, carried) = (self.emit(String::new()), self.emit(String::new()));
        self.define(Type::I32, counter.clone());
        self.define(ty, carried.clone());
        let value = self.region(ty, depth);
        let (next, again) =
            (self.emit(format!("add i32 {counter}, 1")), self.emit(format!("icmp ult i32 {counter}, {last}")));
        self.line(format!("br i1 {again}, label {label}, label {label}.exit"));
        self.lines[header] += &format!("phi i32 [0, {before}], [{next}, {}]", self.block);
        self.lines[header + 1] += &format!("phi {ty} [{first}, {before}], [{value}, {}]", self.block);
        self.begin(&format!("{label}.exit"));
        value
    }

    /// Fills an array, of values or of structs, in private memory or in LDS; then changes and reads an element.
    fn array(&mut self, ty: Type) -> String {
        // A long array becomes a tuple of registers that is indexed at run time.
        let length = if ty.count == 1 && self.random.chance(20) { 10 } else { 2 + self.random.below(3) };
        let at = self.lines.len();
        let (element, field) =
            if self.random.chance(40) { (format!("{{i8, {ty}}}"), ", i32 1") } else { (ty.to_string(), "") };
        let array = format!("[{length} x {element}]");
        let (pointer, start) = if self.random.chance(35) && self.globals.is_empty() {
            let name = format!("@shared{}", self.seed);
            self.globals = format!("{name} = internal addrspace(3) global [64 x {array}] poison\n");
            (
                "ptr addrspace(3)",
                self.emit(format!("getelementptr inbounds {array}, ptr addrspace(3) {name}, i32 %lane")),
            )
        } else {
            self.allocas += &format!("%a{at} = alloca {array}, addrspace(5)\n");
            ("ptr addrspace(5)", format!("%a{at}"))
        };
        let volatile = if self.random.chance(20) { "volatile " } else { "" };
        let address = |this: &mut Self, index| {
            this.emit(format!("getelementptr inbounds {array}, {pointer} {start}, i32 0, i32 {index}{field}"))
        };
        for index in (0..length).map(|index| index.to_string()).chain([self.index_below(length)]) {
            let (value, address) = (self.operand(ty), address(self, index));
            self.line(format!("store {volatile}{ty} {value}, {pointer} {address}"));
        }
        let index = self.index_below(length);
        let address = address(self, index);
        self.emit(format!("load {volatile}{ty}, {pointer} {address}"))
    }

    fn atomic(&mut self, ty: Type) -> String {
        let (cell, first, value) = (self.output_cell(ty), self.operand(ty), self.operand(ty));
        self.line(format!("store {ty} {first}, ptr addrspace(1) {cell}"));
        let names =
            ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];
        let name = self.random.pick(&names);
        self.emit(format!("atomicrmw {name} ptr addrspace(1) {cell}, {ty} {value} {NATIVE_ATOMIC}"))
    }
}
