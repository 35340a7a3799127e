//! Values that come from memory outside the function, and those that go there.

use gcn_tv_mir::Generation;

use super::Writer;
use super::types::Type;

/// Offsets at the edges of the instructions' fields.
const OFFSETS: [i64; 18] =
    [0, 0, 1, 2, 4, 8, 16, 255, 1020, 2044, 2048, 4092, 4096, 8192, 65532, 65536, 1 << 20, 1 << 23];

const WRITTEN_SPACES: &[u32] = &[0, 1, 1, 3, 3, 5, 7];
pub(super) const READ_SPACES: &[u32] = &[0, 1, 1, 1, 3, 3, 4, 4, 5, 7];

/// A pointer's type and name.
type Address = (Type, String);

impl Writer<'_, '_> {
    /// An alignment for an access, most often that of its size.
    pub(super) fn alignment(&mut self, ty: Type) -> u32 {
        self.dice.pick(&[1, 2, 4, 4, 8, ty.stride(), ty.stride(), ty.stride(), ty.stride()])
    }

    /// A type that can be loaded from any memory.
    pub(super) fn type_in_memory(&mut self) -> Type {
        let ty = if self.dice.percent(15) { Type::any_vector(self.dice) } else { Type::any(self.dice) };
        if ty.fills_bytes() { ty } else { Type::integer(24) }
    }

    /// A parameter plus, perhaps, a scaled index and a constant.
    fn address(&mut self, spaces: &[u32], depth: usize) -> Address {
        let ty = Type::pointer(self.dice.pick(spaces));
        let mut pointer = self.input(ty);
        for _ in 0..self.dice.pick(&[0, 1, 1, 2, 2]) {
            let index = Type::integer(self.dice.pick(&[32, 32, 32, 64, 64, 16]));
            let flags = match self.dice.pick(&["", "", "inbounds ", "inbounds ", "nuw ", "nusw "]) {
                "nuw " | "nusw " if self.vocabulary.dialect.0 < 19 => "",
                flags => flags,
            };
            let reach = if ty == Type::pointer(3) { 1 << 16 } else { 1 << 30 };
            let offset = self.dice.pick(&OFFSETS) * self.dice.pick(&[1, 1, -1]) % reach;
            let step = match self.dice.below(4) {
                0 => {
                    let element = self.word("i8 i16 i32 i32 i64");
                    format!("{element}, {ty} {pointer}, {index} {}", self.value(index, depth.min(1)))
                }
                1 => {
                    let (narrow, extend) = (self.value(Type::I32, 0), self.word("zext sext"));
                    let operator = self.dice.pick(&["add", "add nuw", "add nsw", "or", "xor", "sub"]);
                    let sum = self.emit(format!("{operator} i32 {narrow}, {offset}"));
                    let wide = self.emit(format!("{extend} i32 {sum} to i64"));
                    format!("{}, {ty} {pointer}, i64 {wide}", self.word("i8 i32"))
                }
                _ => format!("i8, {ty} {pointer}, i{} {offset}", index.width.max(32)),
            };
            pointer = self.emit(format!("getelementptr {flags}{step}"));
        }
        (ty, pointer)
    }

    /// Stores a value anywhere.
    pub(super) fn store(&mut self, ty: Type, value: &str) {
        let ((pointer, address), align) = (self.address(WRITTEN_SPACES, 0), self.alignment(ty));
        self.line(format!("store {ty} {value}, {pointer} {address}, align {align}"));
    }

    /// Loads and stores next to each other, of which the last load is the result.
    pub(super) fn accesses(&mut self, ty: Type, depth: usize) -> String {
        let stores = self.dice.percent(50);
        let (pointer, base) = self.address(if stores { WRITTEN_SPACES } else { READ_SPACES }, depth);
        let (mut result, mut end) = (None::<String>, 0);
        for is_last in (0..self.dice.pick(&[1, 1, 2, 3, 4, 5])).rev().map(|left| left == 0) {
            let own = if is_last || self.dice.percent(60) { ty } else { self.type_in_memory() };
            let size = own.stride();
            let anywhere = self.dice.below(4) as u32 * self.dice.pick(&[size, size, size, 1, 256]);
            let offset = if self.dice.percent(45) { end } else { anywhere };
            end = offset + own.bits() / 8;
            let align = self.alignment(own).min(1 << (offset | 16).trailing_zeros());
            let address = self.emit(format!("getelementptr inbounds i8, {pointer} {base}, i32 {offset}"));
            let volatile = if self.dice.percent(6) { "volatile " } else { "" };
            if stores && !is_last && self.dice.percent(70) {
                let value = self.value(own, depth.min(1));
                self.line(format!("store {volatile}{own} {value}, {pointer} {address}, align {align}"));
            } else {
                let value = self.define(own, format!("load {volatile}{own}, {pointer} {address}, align {align}"));
                match result.take().filter(|_| own == ty) {
                    Some(earlier) => result = Some(self.combined(ty, &earlier, &value)),
                    None if own == ty => result = Some(value),
                    None => self.keep(own, &value),
                }
            }
        }
        result.unwrap_or_default()
    }

    /// An array or a structure around `ty`, with the indices that lead to a member of that type.
    pub(super) fn aggregate_around(&mut self, ty: Type) -> (String, String) {
        let (mut whole, mut path) = (ty.to_string(), Vec::new());
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let (other, length) = (self.type_in_memory(), 2 + self.dice.below(2));
            let (around, index) = match self.dice.below(6) {
                0..3 => (format!("[{length} x {whole}]"), self.dice.below(length)),
                3 => (format!("{{ {other}, {whole} }}"), 1),
                4 => (format!("{{ {whole}, {other} }}"), 0),
                _ => (format!("<{{ {other}, {whole} }}>"), 1),
            };
            whole = around;
            path.insert(0, index.to_string());
        }
        (whole, path.join(", "))
    }

    /// A member of an aggregate that is loaded, and perhaps stored again with another value there.
    pub(super) fn aggregate(&mut self, ty: Type) -> String {
        let ((whole, path), align) = (self.aggregate_around(ty), self.alignment(ty));
        let (pointer, address) = self.address(&[1, 3, 4, 5, 7, 7, 7], 0);
        let loaded = self.emit(format!("load {whole}, {pointer} {address}, align {align}"));
        if self.dice.percent(30) {
            let (value, (pointer, address)) = (self.value(ty, 0), self.address(WRITTEN_SPACES, 0));
            let changed = self.emit(format!("insertvalue {whole} {loaded}, {ty} {value}, {path}"));
            self.line(format!("store {whole} {changed}, {pointer} {address}, align {align}"));
        }
        self.define(ty, format!("extractvalue {whole} {loaded}, {path}"))
    }

    /// Calls `llvm.memset` if there is no source, and else `llvm.memcpy` or `llvm.memmove`.
    pub(super) fn transfer(&mut self, to: Address, from: Option<Address>, bytes: u32, may_overlap: bool) {
        let length = Type::integer(self.dice.pick(&[32, 64]));
        let (name, source) = match from {
            Some(from) => {
                let name = if may_overlap { "memmove" } else { "memcpy" };
                (format!("{name}.{}.{}", to.0.mangled(), from.0.mangled()), from)
            }
            None => {
                let byte = Type::integer(8);
                let value = if self.dice.percent(50) { self.constant(byte) } else { self.value(byte, 0) };
                (format!("memset.{}", to.0.mangled()), (byte, value))
            }
        };
        let operands = [to, source, (length, bytes.to_string()), (Type::BOOL, "false".into())];
        self.call("void", &format!("{name}.{}", length.mangled()), &operands);
    }

    /// Copies or fills bytes, and then loads from where they went.
    pub(super) fn transferred(&mut self, ty: Type) -> String {
        let (mut to, mut from) = (self.address(WRITTEN_SPACES, 0), self.address(READ_SPACES, 0));
        let bytes = self.dice.pick(&[0, 0, 0, 16, 32, 64, 256]) + 1 + self.dice.below(24) as u32;
        let is_apart = |it: &Address| [3, 5].map(Type::pointer).contains(&it.0);
        let may_overlap = to.0 == from.0
            || [&to, &from].iter().any(|it| it.0 == Type::pointer(0))
            || !is_apart(&to) && !is_apart(&from);
        let load = format!("load {ty}, {} {}, align 1", to.0, to.1);
        for (_, name) in [&mut to, &mut from] {
            *name = format!("align {} {name}", self.dice.pick(&[1, 2, 4, 4, 8, 16]));
        }
        // llc has no `memmove` for buffers.
        let is_possible = !may_overlap || [&to, &from].iter().all(|it| it.0 != Type::pointer(7));
        let from = Some(from).filter(|_| is_possible && self.dice.percent(70));
        self.transfer(to, from, bytes, may_overlap);
        self.define(ty, load)
    }

    pub(super) fn atomic(&mut self, ty: Type, depth: usize) -> String {
        let has_buffer_atomics =
            ty.bits() >= 32 && ty.is_integer() && self.vocabulary.target.generation() >= Generation::Gfx8;
        let (pointer, address) = self.address(&[0, 1, 1, 3, 3, if has_buffer_atomics { 7 } else { 1 }], 0);
        let address = format!("{pointer} {address}");
        let value = if self.dice.percent(25) { self.constant(ty) } else { self.value(ty, depth) };
        let scope = match self.word("system agent agent workgroup wavefront agent-one-as") {
            "system" => String::new(),
            name => format!("syncscope(\"{name}\") "),
        };
        let ordering = self.word("monotonic monotonic acquire release acq_rel seq_cst");
        if self.dice.percent(15) {
            let fence = self.word("acquire release acq_rel seq_cst");
            self.line(format!("fence {scope}{fence}"));
        }
        if ty.count == 1 && self.dice.percent(15) {
            let (stores, loads) = (self.word("monotonic release seq_cst"), self.word("monotonic acquire seq_cst"));
            self.line(format!("store atomic {ty} {value}, {address} {scope}{stores}, align {}", ty.stride()));
            return self.define(ty, format!("load atomic {ty}, {address} {scope}{loads}, align {}", ty.stride()));
        }
        if ty.is_integer() && self.dice.percent(15) {
            let (expected, pair) = (self.value(ty, 0), format!("{{ {ty}, i1 }}"));
            let both =
                self.emit(format!("cmpxchg {address}, {ty} {expected}, {ty} {value} {scope}{ordering} monotonic"));
            let succeeded = self.define(Type::BOOL, format!("extractvalue {pair} {both}, 1"));
            self.dice.percent(50).then(|| self.keep(Type::BOOL, &succeeded));
            return self.define(ty, format!("extractvalue {pair} {both}, 0"));
        }
        let operator = self.word(match self.vocabulary.dialect.0 {
            _ if ty.is_float() => "fadd fadd fsub fmin fmax",
            ..20 => "add sub and nand or xor max min umax umin xchg",
            _ => "add add sub and nand or xor max min umax umin xchg uinc_wrap udec_wrap usub_cond usub_sat",
        });
        self.define(ty, format!("atomicrmw {operator} {address}, {ty} {value} {scope}{ordering}"))
    }
}
