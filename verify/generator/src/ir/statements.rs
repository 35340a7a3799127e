//! Values that come from control flow, memory and calls.

use gcn_tv_mir::Generation;

use super::Writer;
use super::types::Type;

/// Offsets at the edges of the instructions' fields.
const OFFSETS: [i64; 16] = [0, 0, 4, 8, 16, 255, 1020, 2044, 2048, 4092, 4096, 8192, 65532, 65536, 1 << 20, 1 << 23];

impl Writer<'_, '_> {
    fn label(&mut self) -> String {
        self.names += 1;
        format!("b{}", self.names)
    }

    fn begin(&mut self, label: &str) {
        self.lines.push(format!("{label}:"));
        self.block = label.into();
    }

    /// Runs `write` in a block whose values no later one sees.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.values.len();
        let result = write(self);
        self.values.truncate(outer);
        result
    }

    /// An `if`, or a `switch`, whose arms may have effects.
    pub(super) fn branch(&mut self, ty: Type, depth: usize) -> String {
        let (join, arms) = (self.label(), self.dice.pick(&[1, 1, 2, 2, 3]));
        let labels: Vec<_> = (0..arms).map(|_| self.label()).collect();
        let mut incoming = Vec::new();
        if arms == 1 {
            let value = if self.dice.percent(40) { self.constant(ty) } else { self.value(ty, 0) };
            let condition = self.value(Type::BOOL, depth);
            incoming.push(format!("[ {value}, %{} ]", self.block));
            self.line(format!("br i1 {condition}, label %{}, label %{join}", labels[0]));
        } else if arms == 2 {
            let condition = self.value(Type::BOOL, depth);
            self.line(format!("br i1 {condition}, label %{}, label %{}", labels[0], labels[1]));
        } else {
            let (value, [default, a, b]) = (self.index_below(4, depth), [0, 1, 2].map(|at| &labels[at]));
            self.line(format!("switch i32 {value}, label %{default} [ i32 0, label %{a} i32 2, label %{b} ]"));
        }
        for label in labels {
            self.begin(&label);
            let value = self.scoped(|it| {
                let value = it.value(ty, depth);
                if it.dice.percent(40) {
                    it.keep(ty, &value);
                }
                value
            });
            incoming.push(format!("[ {value}, %{} ]", self.block));
            self.line(format!("br label %{join}"));
        }
        self.begin(&join);
        self.define(ty, format!("phi {ty} {}", incoming.join(", ")))
    }

    /// A loop whose values stay visible, so that lanes use them after leaving at different times.
    pub(super) fn repeat(&mut self, ty: Type, depth: usize) -> String {
        let (last, first) =
            (self.index_below(4, 0), if self.dice.percent(50) { self.constant(ty) } else { self.value(ty, 0) });
        let (before, header, exit) = (self.block.clone(), self.label(), self.label());
        self.line(format!("br label %{header}"));
        self.begin(&header);
        let phis = self.lines.len();
        let (counter, carried) = (self.define(Type::I32, String::new()), self.define(ty, String::new()));
        let value = self.step(ty, &carried, depth);
        let next = self.define(Type::I32, format!("add i32 {counter}, 1"));
        let mut again = self.define(Type::BOOL, format!("icmp ult i32 {counter}, {last}"));
        if self.dice.percent(40) {
            let other = self.value(Type::BOOL, depth.min(1));
            again = self.emit(format!("and i1 {again}, {other}"));
        }
        self.line(format!("br i1 {again}, label %{header}, label %{exit}"));
        self.lines[phis] += &format!("phi i32 [ 0, %{before} ], [ {next}, %{} ]", self.block);
        self.lines[phis + 1] += &format!("phi {ty} [ {first}, %{before} ], [ {value}, %{} ]", self.block);
        self.begin(&exit);
        if self.dice.percent(50) { value } else { self.step(ty, &value, 1) }
    }

    /// A value that depends on `earlier`.
    fn step(&mut self, ty: Type, earlier: &str, depth: usize) -> String {
        let (other, opcode) =
            (self.value(ty, depth), self.word(if ty.is_integer() { "add sub xor" } else { "fadd fsub" }));
        self.define(ty, format!("{opcode} {ty} {other}, {earlier}"))
    }

    /// Blocks with any edges, irreducible ones too. Each passes on a value and the number of blocks so far, which ends loops.
    pub(super) fn graph(&mut self, ty: Type) -> String {
        let count = 3 + self.dice.below(4);
        let labels: Vec<_> = (0..=count).map(|_| self.label()).collect();
        let first = if self.dice.percent(50) { self.constant(ty) } else { self.value(ty, 0) };
        let (mut edges, mut phis) = (vec![(0, self.block.clone(), [first, "0".into()])], Vec::new());
        self.line(format!("br label %{}", labels[0]));
        for at in 0..count {
            self.begin(&labels[at]);
            phis.push(self.lines.len());
            self.scoped(|it| {
                let (carried, steps) = (it.define(ty, String::new()), it.define(Type::I32, String::new()));
                let value = if it.dice.percent(70) { it.step(ty, &carried, 0) } else { carried };
                let (steps, mut condition) =
                    (it.define(Type::I32, format!("add i32 {steps}, 1")), it.value(Type::BOOL, 0));
                let other = (at + 2 + it.dice.below(count)) % (count + 1);
                if other <= at {
                    let is_early = it.emit(format!("icmp ult i32 {steps}, 9"));
                    condition = it.emit(format!("and i1 {condition}, {is_early}"));
                }
                it.line(format!("br i1 {condition}, label %{}, label %{}", labels[other], labels[at + 1]));
                edges.extend([other, at + 1].map(|to| (to, it.block.clone(), [value.clone(), steps.clone()])));
            });
        }
        let phi = |to: usize, which: usize| {
            let incoming = edges
                .iter()
                .filter(|edge| edge.0 == to)
                .map(|(_, from, values)| format!("[ {}, %{from} ]", values[which]));
            format!("phi {} {}", [ty, Type::I32][which], incoming.collect::<Vec<_>>().join(", "))
        };
        for (to, line) in phis.into_iter().enumerate() {
            (0..2).for_each(|which| self.lines[line + which] += &phi(to, which));
        }
        self.begin(&labels[count]);
        self.define(ty, phi(count, 0))
    }

    /// A pointer with its type: a parameter plus, perhaps, a scaled index and a constant.
    fn address(&mut self, spaces: &[u32], depth: usize) -> String {
        let space = self.dice.pick(spaces);
        let ty = if space == 0 { "ptr".into() } else { format!("ptr addrspace({space})") };
        let mut pointer = self.pointer(space, &ty);
        for _ in 0..self.dice.pick(&[0, 1, 1, 2, 2]) {
            let (index, flags) = (Type::integer(self.dice.pick(&[32, 32, 64])), self.dice.pick(&["", "inbounds "]));
            let offset =
                self.dice.pick(&OFFSETS) * self.dice.pick(&[1, 1, -1]) % if space == 3 { 1 << 16 } else { 1 << 30 };
            let step = match self.dice.below(4) {
                0 => format!("i32, {ty} {pointer}, {index} {}", self.value(index, depth.min(1))),
                1 => {
                    let (narrow, extend, promise) =
                        (self.value(Type::I32, 0), self.word("zext sext"), self.dice.pick(&["", "nuw ", "nsw "]));
                    let sum = self.emit(format!("add {promise}i32 {narrow}, {offset}"));
                    format!(
                        "{}, {ty} {pointer}, i64 {}",
                        self.word("i8 i32"),
                        self.emit(format!("{extend} i32 {sum} to i64"))
                    )
                }
                _ => format!("i8, {ty} {pointer}, {index} {offset}"),
            };
            pointer = self.emit(format!("getelementptr {flags}{step}"));
        }
        format!("{ty} {pointer}")
    }

    /// Loads and stores next to each other, of which the last load is the result.
    pub(super) fn accesses(&mut self, ty: Type, depth: usize) -> String {
        let stores = self.dice.percent(50);
        let base = self.address(if stores { &[0, 1, 1, 3, 3, 5, 7] } else { &[0, 1, 1, 3, 4, 4, 5, 7] }, depth);
        let pointer = base.rsplit_once(' ').map_or("", |it| it.0).to_owned();
        let mut result = None;
        for is_last in (0..self.dice.pick(&[1, 1, 2, 3, 4])).rev().map(|left| left == 0) {
            let own = if is_last || self.dice.percent(70) { ty } else { Type::any(self.dice) };
            let size = own.bits().div_ceil(8).next_power_of_two();
            let offset = self.dice.below(4) as u32 * self.dice.pick(&[size, size, size, 1, 256]);
            let align = self.dice.pick(&[1, 2, 4, size, size, size]).min(if offset == 0 {
                16
            } else {
                1 << offset.trailing_zeros()
            });
            let address = self.emit(format!("getelementptr inbounds i8, {base}, i32 {offset}"));
            if stores && !is_last && self.dice.percent(70) {
                let value = self.value(own, depth.min(1));
                self.line(format!("store {own} {value}, {pointer} {address}, align {align}"));
            } else {
                let value = self.define(own, format!("load {own}, {pointer} {address}, align {align}"));
                match result.take().filter(|_| own == ty) {
                    Some(earlier) if ty.is_integer() => {
                        result = Some(self.define(ty, format!("sub {ty} {earlier}, {value}")))
                    }
                    Some(earlier) => result = Some(self.define(ty, format!("fsub {ty} {earlier}, {value}"))),
                    None if own == ty => result = Some(value),
                    None => self.keep(own, &value),
                }
            }
        }
        result.unwrap_or_default()
    }

    pub(super) fn atomic(&mut self, ty: Type, depth: usize) -> String {
        let (address, value) = (self.address(&[0, 1, 1, 3, 3], 0), self.value(ty, depth));
        let scope =
            self.dice.pick(&["", "syncscope(\"agent\") ", "syncscope(\"workgroup\") ", "syncscope(\"wavefront\") "]);
        let ordering = self.word("monotonic monotonic acquire release acq_rel seq_cst");
        if self.dice.percent(20) {
            let fence = self.word("acquire release acq_rel seq_cst");
            self.line(format!("fence {scope}{fence}"));
        }
        if ty.is_integer() && self.dice.percent(15) {
            let expected = self.value(ty, 0);
            let pair =
                self.emit(format!("cmpxchg {address}, {ty} {expected}, {ty} {value} {scope}{ordering} monotonic"));
            return self.define(ty, format!("extractvalue {{ {ty}, i1 }} {pair}, 0"));
        }
        let operator = self.word(match self.vocabulary.dialect.0 {
            _ if !ty.is_integer() => "fadd fsub xchg",
            ..20 => "add sub and nand or xor max min umax umin xchg",
            _ => "add add sub and nand or xor max min umax umin xchg uinc_wrap udec_wrap usub_cond usub_sat",
        });
        self.define(ty, format!("atomicrmw {operator} {address}, {ty} {value} {scope}{ordering}"))
    }

    /// Fills an array in private memory, then changes and reads parts of it, not always as its elements.
    pub(super) fn array(&mut self, ty: Type, depth: usize) -> String {
        let element = if self.dice.percent(65) { ty } else { Type::any(self.dice) };
        let size = |ty: Type| ty.bits().div_ceil(8).next_power_of_two();
        let length = self.dice.pick(&[2, 3, 4, 4, 8]).max(size(ty).div_ceil(size(element))).min(16);
        let (name, padding) = (format!("%{}", self.label()), self.dice.pick(&[0, 0, 0, 0, 60, 4090, 9000]));
        if padding > 0 {
            self.entry.push(format!("  {name}.pad = alloca [{padding} x i8], align 4, addrspace(5)"));
            self.line(format!("store volatile i8 1, ptr addrspace(5) {name}.pad"));
        }
        let ty_or_element = if size(ty) > length * size(element) { element } else { ty };
        let align = self.dice.pick(&[16, 16, 64]).max(size(element)).max(size(ty));
        self.entry.push(format!("  {name} = alloca [{length} x {element}], align {align}, addrspace(5)"));
        let volatile = if self.dice.percent(20) { "volatile " } else { "" };
        let at = |it: &mut Self, ty: Type, index: String| {
            it.emit(format!("getelementptr inbounds {ty}, ptr addrspace(5) {name}, i32 {index}"))
        };
        for index in 0..length {
            let value = if self.dice.percent(60) { self.constant(element) } else { self.value(element, 0) };
            let address = at(self, element, index.to_string());
            self.line(format!("store {element} {value}, ptr addrspace(5) {address}"));
        }
        let somewhere = |it: &mut Self, ty: Type| {
            let count = (length * size(element) / size(ty)).max(1);
            let index =
                if it.dice.percent(60) { it.index_below(count, 0) } else { it.dice.below(count as usize).to_string() };
            at(it, ty, index)
        };
        match self.dice.below(4) {
            0 => {
                let ([to, from], bytes) = ([0, 1].map(|_| somewhere(self, element)), size(element));
                self.declarations
                    .insert("declare void @llvm.memmove.p5.p5.i32(ptr addrspace(5), ptr addrspace(5), i32, i1)".into());
                self.line(format!("call void @llvm.memmove.p5.p5.i32(ptr addrspace(5) {to}, ptr addrspace(5) {from}, i32 {bytes}, i1 false)"));
            }
            1 => {}
            _ => {
                let (value, address) = (self.value(ty_or_element, depth.min(1)), somewhere(self, ty_or_element));
                self.line(format!("store {volatile}{ty_or_element} {value}, ptr addrspace(5) {address}"));
            }
        }
        if ty_or_element != ty {
            return self.value(ty, 0);
        }
        let address = somewhere(self, ty);
        self.define(ty, format!("load {volatile}{ty}, ptr addrspace(5) {address}"))
    }

    /// A call of a function that is only declared, with values that live across it.
    pub(super) fn external_call(&mut self, ty: Type, depth: usize) -> String {
        let across = self.value(ty, depth.min(1));
        let types: Vec<_> = (0..self.dice.below(4)).map(|_| Type::any(self.dice)).collect();
        // The first 31 words go in registers.
        let types = [&[Type::I32.times(32)][..usize::from(self.dice.percent(20))], &types].concat();
        let name =
            types.iter().fold(format!("@callee.{}", ty.mangled()), |name, ty| format!("{name}.{}", ty.mangled()));
        let (convention, name) = if self.is_shader { ("amdgpu_gfx ", name + ".gfx") } else { ("", name) };
        let argument =
            |it: &mut Self, ty: Type| if ty.count == 32 { "zeroinitializer".into() } else { it.value(ty, 0) };
        let arguments: Vec<_> = types.iter().map(|&ty| format!("{ty} {}", argument(self, ty))).collect();
        let parameters: Vec<_> = types.iter().map(Type::to_string).collect();
        self.declarations.insert(format!("declare {convention}{ty} {name}({})", parameters.join(", ")));
        let result = self.define(ty, format!("call {convention}{ty} {name}({})", arguments.join(", ")));
        self.define(ty, format!("{} {ty} {result}, {across}", if ty.is_integer() { "sub" } else { "fsub" }))
    }

    /// Keeps more values alive than there are registers, while another is computed.
    pub(super) fn pressure(&mut self, ty: Type, depth: usize) -> String {
        self.attributes = match self.vocabulary.target.generation() {
            Generation::Gfx8 | Generation::Gfx9 => " \"amdgpu-num-vgpr\"=\"24\" \"amdgpu-num-sgpr\"=\"48\"",
            _ => " \"amdgpu-num-vgpr\"=\"24\" \"amdgpu-num-sgpr\"=\"40\"",
        };
        let (space, wide) = (self.dice.pick(&[1, 1, 4]), Type::I32.times(self.dice.pick(&[4, 5, 6, 8, 8])));
        let pointer = format!("ptr addrspace({space})");
        let base = self.pointer(space, &pointer);
        let loads: Vec<_> = (0..self.dice.pick(&[3, 4, 6]))
            .map(|_| self.emit(format!("load volatile {wide}, {pointer} {base}, align 4")))
            .collect();
        let result = match self.dice.below(3) {
            0 => self.branch(ty, depth),
            1 => self.repeat(ty, depth),
            _ => self.array(ty, depth),
        };
        loads.iter().for_each(|value| self.keep(wide, value));
        result
    }
}
