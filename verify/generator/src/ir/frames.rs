//! What gives a function a frame: private arrays, calls, and more live values than registers.

use gcn_tv_mir::Generation;

use super::Writer;
use super::types::Type;

const PRIVATE: Type = Type::pointer(5);

/// An `alloca`.
struct Array {
    name: String,
    element: Type,
    length: u32,
}

impl Array {
    fn bytes(&self) -> u32 {
        self.length * self.element.stride()
    }
}

impl Writer<'_, '_> {
    /// Fills an array in private memory, then changes and reads parts of it, not always as its elements.
    pub(super) fn array(&mut self, ty: Type, depth: usize) -> String {
        let element = match self.dice.below(10) {
            0..5 => ty,
            5..7 => ty.scalar(),
            _ => self.type_in_memory(),
        };
        let length = self.dice.pick(&[1, 2, 3, 4, 4, 6, 8]).max(ty.stride().div_ceil(element.stride()));
        let element = if length > 16 { ty } else { element };
        let array = self.filled_array(element, if length > 16 { 2 } else { length }, ty.stride());
        for _ in 0..self.dice.pick(&[0, 1, 1, 1, 2]) {
            if self.dice.percent(25) {
                let moved = Type::integer(8)
                    .times(self.dice.pick(&[1, element.stride(), 2 * element.stride()]).min(array.bytes()));
                let [to, from] = [(); 2].map(|()| (PRIVATE, self.somewhere(&array, moved)));
                let from = Some(from).filter(|_| self.dice.percent(70));
                self.transfer(to, from, moved.count, true);
            } else {
                let stored = self.dice.pick(&[ty, ty, element, element.scalar()]);
                let (value, address) = (self.value(stored, depth.min(1)), self.somewhere(&array, stored));
                self.line(format!(
                    "store {stored} {value}, {PRIVATE} {address}, align {}",
                    stored.scalar().stride().min(element.scalar().stride())
                ));
            }
        }
        let (address, volatile) = (self.somewhere(&array, ty), if self.dice.percent(20) { "volatile " } else { "" });
        self.define(
            ty,
            format!(
                "load {volatile}{ty}, {PRIVATE} {address}, align {}",
                ty.scalar().stride().min(element.scalar().stride())
            ),
        )
    }

    fn filled_array(&mut self, element: Type, length: u32, alignment: u32) -> Array {
        let (name, padding) = (format!("%{}", self.label()), self.dice.pick(&[0, 0, 0, 0, 60, 4090, 9000]));
        if padding > 0 {
            self.entry.push(format!("  {name}.pad = alloca [{padding} x i8], align 4, addrspace(5)"));
            self.line(format!("store volatile i8 1, {PRIVATE} {name}.pad"));
        }
        let shape = match self.dice.below(6) {
            0 if length.is_multiple_of(2) => format!("[2 x [{} x {element}]]", length / 2),
            1 if element.count == 1 && element.width.is_power_of_two() => format!("<{length} x {element}>"),
            _ => format!("[{length} x {element}]"),
        };
        let align = self.dice.pick(&[4, 16, 16, 64]).max(element.stride()).max(alignment);
        self.entry.push(format!("  {name} = alloca {shape}, align {align}, addrspace(5)"));
        let array = Array { name, element, length };
        if self.dice.percent(25) {
            self.transfer((PRIVATE, array.name.clone()), None, array.bytes(), false);
            return array;
        }
        for index in 0..length {
            let value = if self.dice.percent(60) { self.constant(element) } else { self.value(element, 0) };
            let address = self.emit(format!("getelementptr inbounds {element}, {PRIVATE} {}, i32 {index}", array.name));
            self.line(format!("store {element} {value}, {PRIVATE} {address}"));
        }
        array
    }

    /// A place in `array` with room for `ty`. It comes in steps of one or two sizes, of which one may go backwards.
    fn somewhere(&mut self, array: &Array, ty: Type) -> String {
        let (mut address, mut room) = (array.name.clone(), array.bytes() - ty.bits() / 8);
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let unit = self.dice.pick(&[ty.scalar(), array.element, array.element, array.element.scalar()]);
            let count = room / unit.stride() + 1;
            let (index, last) = match self.dice.below(count as usize) as u32 {
                _ if count > 1 && self.dice.percent(50) => (self.index_below(count, 0), (1 << count.ilog2()) - 1),
                constant => (constant.to_string(), constant),
            };
            room -= last * unit.stride();
            let index = match self.dice.below(8) {
                0 => format!("i64 {}", self.emit(format!("zext i32 {index} to i64"))),
                1 => {
                    address = self.emit(format!("getelementptr inbounds {unit}, {PRIVATE} {address}, i32 {last}"));
                    let narrow = Type::integer(self.dice.pick(&[8, 16]));
                    let back = self.emit(format!("sub i32 0, {index}"));
                    format!("{narrow} {}", self.emit(format!("trunc i32 {back} to {narrow}")))
                }
                _ => format!("i32 {index}"),
            };
            address = self.emit(format!("getelementptr inbounds {unit}, {PRIVATE} {address}, {index}"));
        }
        address
    }

    /// A call of a function that is not known, with values that live across it.
    pub(super) fn external_call(&mut self, ty: Type, depth: usize) -> String {
        let across = self.dice.percent(70).then(|| self.value(ty, depth.min(1)));
        let (mut name, mut parameters, mut arguments) = (format!("@callee.{}", ty.mangled()), Vec::new(), Vec::new());
        for _ in 0..self.dice.below(4) {
            let own = Type::any(self.dice);
            let extension = self.extension(own);
            name += &format!(".{}{}", own.mangled(), extension.trim());
            parameters.push(format!("{own}{extension}"));
            arguments.push(format!("{own}{extension} {}", self.value(own, 0)));
        }
        let (convention, name) =
            if self.vocabulary.has_shaders() { ("amdgpu_gfx ", name + ".gfx") } else { ("", name) };
        // A run cannot follow the address that finished code computes for a name.
        let name = if self.dice.percent(80) { self.parameter("ptr", true) } else { name };
        let declaration = format!("declare {convention}{ty} {name}({})", parameters.join(", "));
        self.declarations.extend(name.starts_with('@').then_some(declaration));
        let tail = if across.is_none() && self.dice.percent(50) { "tail " } else { "" };
        let result = self.define(ty, format!("{tail}call {convention}{ty} {name}({})", arguments.join(", ")));
        across.map_or(result.clone(), |across| self.combined(ty, &result, &across))
    }

    /// Keeps more values alive than there are registers, while another is computed.
    pub(super) fn pressure(&mut self, ty: Type, depth: usize) -> String {
        let scalars = if self.vocabulary.target.generation() <= Generation::Gfx9 { 48 } else { 40 };
        self.signature.attributes.insert(format!("\"amdgpu-num-vgpr\"=\"24\" \"amdgpu-num-sgpr\"=\"{scalars}\""));
        let wide = Type::I32.times(self.dice.pick(&[3, 4, 5, 6, 8, 8]));
        let pointer = Type::pointer(self.dice.pick(&[1, 1, 4]));
        let base = self.input(pointer);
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
