//! The arithmetic of generated functions. Each operand that could make a result undefined is first made harmless.

use std::cmp::Ordering;

use gcn_tv_semantics::operator::ones;

use super::generate::Builder;
use super::types::Type;

impl Builder {
    pub(super) fn expression(&mut self, ty: Type) -> String {
        match self.random.below(100) {
            0..10 => {
                let compared = Type { count: ty.count, ..self.some_type() };
                let (condition, a, b) = (self.compare(compared), self.operand(ty), self.operand(ty));
                self.emit(format!("select {} {condition}, {ty} {a}, {ty} {b}", ty.condition()))
            }
            10..28 => self.conversion(ty),
            28..36 => self.rearrangement(ty),
            _ if ty.is_float => self.float(ty),
            _ => self.integer(ty),
        }
    }

    pub(super) fn compare(&mut self, ty: Type) -> String {
        let a = self.variable(ty);
        if ty.is_float && self.random.chance(15) {
            let (a, classes) = (self.without_nan(ty, &a), self.random.below(1024));
            return self.emit(format!("call {} @llvm.is.fpclass({ty} {a}, i32 {classes})", ty.condition()));
        }
        let (instruction, relations) = match ty.is_float {
            true => ("fcmp", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"),
            false => ("icmp", "eq ne ugt uge ult ule sgt sge slt sle"),
        };
        let (relation, b) = (self.word(relations), self.operand(ty));
        self.emit(format!("{instruction} {relation} {ty} {a}, {b}"))
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.random.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn call(&mut self, ty: Type, names: &'static str, args: &[&str]) -> String {
        let (name, args) = (self.word(names), args.iter().map(|arg| format!("{ty} {arg}")).collect::<Vec<_>>());
        self.emit(format!("call {ty} @llvm.{name}({})", args.join(", ")))
    }

    fn binary(&mut self, ty: Type, names: &'static str, a: &str, b: &str) -> String {
        let name = self.word(names);
        self.emit(format!("{name} {ty} {a}, {b}"))
    }

    fn integer(&mut self, ty: Type) -> String {
        let (a, b) = (self.variable(ty), self.operand(ty));
        match self.random.below(100) {
            0..22 => self.binary(ty, "add sub mul and or xor", &a, &b),
            22..36 => {
                let (inner, c) = (self.binary(ty, "add mul and or xor", &a, &b), self.operand(ty));
                self.binary(ty, "add add sub and or xor", &c, &inner)
            }
            36..52 => {
                let amount = self.binary(ty, "and", &b, &ty.constant(|| u64::from(ty.width - 1)));
                let (shifted, c) = (self.binary(ty, "shl lshr ashr", &a, &amount), self.operand(ty));
                if self.random.chance(50) { shifted } else { self.binary(ty, "add and or", &shifted, &c) }
            }
            52..57 if ty.count < 3 => {
                let harmful = self.binary(ty, "add", &b, &ty.constant(|| 1));
                let harmful = self.emit(format!("icmp ult {ty} {harmful}, {}", ty.constant(|| 2)));
                let divisor =
                    self.emit(format!("select {} {harmful}, {ty} {}, {ty} {b}", ty.condition(), ty.constant(|| 7)));
                self.binary(ty, "udiv sdiv urem srem", &a, &divisor)
            }
            57..61 => self.call(ty, "sadd.sat ssub.sat", &[&a, &b]),
            61..66 => {
                // On gfx803, `llc` 22 drops the clamp to make room for a literal, which is a bug.
                let b = if ty.width == 32 { self.variable(ty) } else { b };
                self.call(ty, "uadd.sat usub.sat", &[&a, &b])
            }
            66..72 => {
                let c = self.operand(ty);
                self.call(ty, "fshl fshr", &[&a, &c, &b])
            }
            72..77 => self.call(ty, if ty.width == 8 { "ctpop bitreverse" } else { "ctpop bitreverse bswap" }, &[&a]),
            77..82 => {
                let name = self.word("ctlz cttz abs");
                self.emit(format!("call {ty} @llvm.{name}({ty} {a}, i1 false)"))
            }
            82..86 => {
                let (wide, extend) = (ty.integer(ty.width * 2), self.word("zext sext"));
                let [a, b] = [a, b].map(|value| self.emit(format!("{extend} {ty} {value} to {wide}")));
                let product = self.binary(wide, "mul", &a, &b);
                let high = self.binary(wide, "lshr", &product, &wide.constant(|| ty.width.into()));
                self.emit(format!("trunc {wide} {high} to {ty}"))
            }
            86..90 => {
                let (pair, name) =
                    (format!("{{{ty}, {}}}", ty.condition()), self.word("uadd sadd usub ssub umul smul"));
                let both = self.emit(format!("call {pair} @llvm.{name}.with.overflow({ty} {a}, {ty} {b})"));
                let [value, overflows] = [0, 1].map(|field| self.emit(format!("extractvalue {pair} {both}, {field}")));
                let overflows = self.emit(format!("zext {} {overflows} to {ty}", ty.condition()));
                self.binary(ty, "add sub", &value, &overflows)
            }
            _ => {
                let (inner, c) = (self.call(ty, "smin smax umin umax", &[&a, &b]), self.operand(ty));
                if self.random.chance(50) { inner } else { self.call(ty, "smin smax umin umax", &[&inner, &c]) }
            }
        }
    }

    /// An operand, often under what becomes a source modifier.
    fn modified(&mut self, ty: Type) -> String {
        let value = self.operand(ty);
        let value = if self.random.chance(15) { self.call(ty, "fabs", &[&value]) } else { value };
        if self.random.chance(15) { self.emit(format!("fneg {ty} {value}")) } else { value }
    }

    fn quieted(&mut self, ty: Type, value: &str) -> String {
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        let quiet = ty.constant(|| ones(ty.width - 1));
        self.emit(format!("select {} {is_nan}, {ty} {quiet}, {ty} {value}", ty.condition()))
    }

    fn float(&mut self, ty: Type) -> String {
        let (a, b) = (self.variable(ty), self.modified(ty));
        match self.random.below(100) {
            0..32 => self.binary(ty, "fadd fsub fmul", &a, &b),
            32..40 => self.binary(ty, "fdiv", &b, &a),
            40..52 => {
                let c = self.modified(ty);
                self.call(ty, "fma", &[&a, &b, &c])
            }
            52..65 => {
                // `llc` 22 turns two nested `minimumnum` into a `V_MIN3` without quieting a signalling NaN, which is a bug.
                let c = self.modified(ty);
                let [a, b, c] = [a, b, c].map(|value| self.quieted(ty, &value));
                let names = "minimum maximum minimumnum maximumnum minimumnum maximumnum";
                let inner = self.call(ty, names, &[&a, &b]);
                if self.random.chance(50) { inner } else { self.call(ty, names, &[&inner, &c]) }
            }
            65..70 => {
                let one = [0x3c00, 0x3f80_0000, 0x3ff << 52][usize::from(ty.width / 32)];
                let sum = self.binary(ty, "fadd fmul", &a, &b);
                let above = self.call(ty, "maximumnum", &[&sum, "zeroinitializer"]);
                self.call(ty, "minimumnum", &[&above, &ty.constant(|| one)])
            }
            70..75 => {
                let sign = self.without_nan(ty, &a);
                self.call(ty, "copysign", &[&b, &sign])
            }
            75..80 if ty.count == 1 => {
                let (power, most) = (self.variable(Type::I32), self.random.pick(&[3, 300]));
                let power = self.emit(format!("srem i32 {power}, {most}"));
                self.emit(format!("call {ty} @llvm.ldexp({ty} {a}, i32 {power})"))
            }
            80..84 if ty.count == 1 => {
                let both = self.emit(format!("call {{{ty}, i32}} @llvm.frexp({ty} {a})"));
                let [mantissa, exponent] =
                    [0, 1].map(|field| self.emit(format!("extractvalue {{{ty}, i32}} {both}, {field}")));
                // Where the exponent is unspecified, the mantissa is not finite and hides it.
                let exponent = self.emit(format!("and i32 {exponent}, 255"));
                let exponent = self.emit(format!("sitofp i32 {exponent} to {ty}"));
                self.binary(ty, "fadd", &mantissa, &exponent)
            }
            _ => self.call(ty, "floor ceil trunc roundeven round sqrt", &[&a]),
        }
    }

    fn conversion(&mut self, to: Type) -> String {
        let from = Type { count: to.count, ..Type::random(&mut self.random) };
        let value = if from.is_float && self.random.chance(30) { self.float(from) } else { self.variable(from) };
        let instruction = match (from.is_float, to.is_float, from.width.cmp(&to.width)) {
            (true, false, _) => {
                let name = self.word("fptosi fptoui");
                return self.emit(format!("call {to} @llvm.{name}.sat({from} {value})"));
            }
            (false, true, _) => self.word("sitofp uitofp"),
            (_, _, Ordering::Equal) => return value,
            (true, true, Ordering::Less) => "fpext",
            (true, true, Ordering::Greater) => "fptrunc",
            (false, false, Ordering::Less) => self.word("zext sext"),
            (false, false, Ordering::Greater) => "trunc",
        };
        self.emit(format!("{instruction} {from} {value} to {to}"))
    }

    /// Moves elements or bits about.
    fn rearrangement(&mut self, ty: Type) -> String {
        let (count, bits) = (self.random.pick(&[2, 4]), u32::from(ty.width) * u32::from(ty.count));
        let index = |this: &mut Self, bound: u8| match this.random.chance(50) {
            true => this.index_below(bound.into()),
            false => this.random.below(bound.into()).to_string(),
        };
        match (self.random.below(3), ty.count) {
            (0, _) if matches!(bits, 32 | 64) => {
                let width = self.random.pick(&[bits / 4, bits / 2, bits]) as u8;
                let from = Type { is_float: width > 8 && !ty.is_float, width, count: bits as u8 / width };
                let value = self.variable(from);
                let value = self.without_nan(from, &value);
                self.emit(format!("bitcast {from} {value} to {ty}"))
            }
            (_, 1) => {
                let vector = Type { count, ..ty };
                let (value, index) = (self.variable(vector), index(self, count));
                self.emit(format!("extractelement {vector} {value}, i32 {index}"))
            }
            (1, _) => {
                let (vector, value, index) = (self.variable(ty), self.operand(ty.scalar()), index(self, ty.count));
                self.emit(format!("insertelement {ty} {vector}, {} {value}, i32 {index}", ty.scalar()))
            }
            _ => {
                let (a, b, mask) = (self.variable(ty), self.operand(ty), ty.integer(32));
                let lanes = mask.constant(|| self.random.bits() % u64::from(2 * ty.count));
                self.emit(format!("shufflevector {ty} {a}, {ty} {b}, {mask} {lanes}"))
            }
        }
    }
}
