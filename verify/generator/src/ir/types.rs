//! The types of generated values, and their constants.

use std::fmt;

use crate::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Integer,
    Float,
    BFloat,
    /// With its address space.
    Pointer(u32),
}

/// A scalar, or a vector of `count` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Type {
    pub kind: Kind,
    pub width: u32,
    pub count: u32,
}

impl Type {
    pub const BOOL: Self = Self::integer(1);
    pub const I32: Self = Self::integer(32);

    pub const fn integer(width: u32) -> Self {
        Self { kind: Kind::Integer, width, count: 1 }
    }

    pub const fn float(width: u32) -> Self {
        Self { kind: Kind::Float, width, count: 1 }
    }

    pub const fn pointer(space: u32) -> Self {
        let width = match space {
            3 | 5 | 6 => 32,
            7 => 160,
            8 => 128,
            _ => 64,
        };
        Self { kind: Kind::Pointer(space), width, count: 1 }
    }

    /// The type that is spelled as in an intrinsic's name: `i32`, `v2f16`, `p3`.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(space) = name.strip_prefix('p') {
            return space.parse().ok().map(Self::pointer);
        }
        let (count, scalar) = match name.strip_prefix('v') {
            Some(rest) => rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?),
            None => ("1", name),
        };
        let (letters, width) = scalar.split_at(scalar.find(|it: char| it.is_ascii_digit())?);
        let kind =
            [("i", Kind::Integer), ("f", Kind::Float), ("bf", Kind::BFloat)].into_iter().find(|it| it.0 == letters)?.1;
        Some(Self { kind, width: width.parse().ok()?, count: count.parse().ok()? })
    }

    pub fn any_integer(dice: &mut Dice) -> Self {
        let odd = dice.pick(&[2, 3, 4, 7, 12, 17, 24, 24, 31, 33, 40, 48, 63, 65, 96, 128, 128]);
        Self::integer(dice.weighted(&[(40, 32), (22, 64), (22, 16), (10, 8), (9, odd)]))
    }

    pub fn any_float(dice: &mut Dice) -> Self {
        let bfloat = Self { kind: Kind::BFloat, ..Self::float(16) };
        dice.weighted(&[(42, Self::float(32)), (32, Self::float(16)), (16, Self::float(64)), (10, bfloat)])
    }

    pub fn any_scalar(dice: &mut Dice) -> Self {
        if dice.percent(65) { Self::any_integer(dice) } else { Self::any_float(dice) }
    }

    pub fn any(dice: &mut Dice) -> Self {
        Self::any_scalar(dice).perhaps_vector(dice)
    }

    /// Pairs of 16-bit values have instructions of their own.
    pub fn perhaps_vector(self, dice: &mut Dice) -> Self {
        let is_element = self.width <= 64 && !self.is_pointer();
        let is_vector = is_element && dice.percent(if self.width == 16 { 35 } else { 14 });
        let longest = if self.width <= 16 { 8 } else { 4 };
        if is_vector { self.times(dice.pick(&[2, 2, 2, 2, 2, 2, 3, 3, 4, 4, 5, 8]).min(longest)) } else { self }
    }

    pub fn any_vector(dice: &mut Dice) -> Self {
        let element = Some(Self::any_scalar(dice)).filter(|it| it.width <= 64).unwrap_or(Self::integer(8));
        element.times(dice.pick(&[2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 16]))
    }

    pub fn times(self, count: u32) -> Self {
        Self { count, ..self }
    }

    pub fn scalar(self) -> Self {
        self.times(1)
    }

    pub fn is_integer(self) -> bool {
        self.kind == Kind::Integer
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BFloat)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, Kind::Pointer(_))
    }

    /// Whether its elements are whole bytes. A load of another type is defined only after a store of that type.
    ///
    /// Vectors of odd elements are left out, as GlobalISel never ends on some.
    pub fn fills_bytes(self) -> bool {
        self.width.is_multiple_of(8) && (self.count == 1 || self.width.is_power_of_two())
    }

    /// The bytes from one of its values in an array to the next.
    pub fn stride(self) -> u32 {
        self.bits().div_ceil(8).next_power_of_two()
    }

    pub fn bits(self) -> u32 {
        self.width * self.count
    }

    /// As an intrinsic's name spells it.
    pub fn mangled(self) -> String {
        let count = if self.count > 1 { format!("v{}", self.count) } else { String::new() };
        match self.kind {
            Kind::Integer => format!("{count}i{}", self.width),
            Kind::Float => format!("{count}f{}", self.width),
            Kind::BFloat => format!("{count}bf16"),
            Kind::Pointer(space) => format!("{count}p{space}"),
        }
    }

    /// A constant with these elements, each of which is given by its bits.
    pub fn constant(self, mut bits: impl FnMut() -> u128) -> String {
        self.partial_constant(|| Some(bits()))
    }

    /// The same, with poison for an element that has no bits.
    pub fn partial_constant(self, mut bits: impl FnMut() -> Option<u128>) -> String {
        let mut element = || {
            let unused = 128_u32.saturating_sub(self.width);
            let Some(bits) = bits().map(|bits| bits << unused >> unused) else { return "poison".into() };
            match (self.kind, self.width) {
                (Kind::Pointer(_), _) => "null".into(),
                (Kind::Integer, 1) => (bits == 1).to_string(),
                (Kind::Integer, _) => ((bits << unused) as i128 >> unused).to_string(),
                (Kind::BFloat, _) => format!("0xR{bits:04X}"),
                (Kind::Float, 16) => format!("0xH{bits:04X}"),
                (Kind::Float, 32) => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
                (Kind::Float, _) => format!("0x{bits:016X}"),
            }
        };
        match self.count {
            1 => element(),
            count => format!(
                "<{}>",
                (0..count).map(|_| format!("{} {}", self.scalar(), element())).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    fn fraction_width(self) -> u32 {
        match (self.kind, self.width) {
            (Kind::BFloat, _) => 7,
            (_, 16) => 10,
            (_, 32) => 23,
            _ => 52,
        }
    }

    pub fn infinity(self) -> u128 {
        ((1 << (self.width - 1)) - 1) >> self.fraction_width() << self.fraction_width()
    }

    /// The bits of a float that is zero or normal in every format. The fraction is cut short.
    pub fn float_bits(self, value: f64) -> u128 {
        let (bits, fraction) = (u128::from(value.abs().to_bits()), self.fraction_width());
        let one = self.infinity() >> (fraction + 1) << fraction;
        let magnitude = if value == 0.0 { 0 } else { (bits >> (52 - fraction)) + one - (1023 << fraction) };
        u128::from(value.is_sign_negative()) << (self.width - 1) | magnitude
    }

    /// The bits of an element that is often at an edge of its type, of a narrower one, or of the inline constants.
    pub fn sample(self, dice: &mut Dice) -> u128 {
        let any = u128::from(dice.bits()) << 64 | u128::from(dice.bits());
        if self.is_pointer() {
            return 0;
        }
        if self.is_integer() {
            let edge = dice.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63, self.width - 1]).min(self.width - 1);
            let (edge, power) = (1_u128 << edge, 1_u128 << dice.below(self.width as usize));
            let (small, halves) = (dice.below(66) as u128, any & 0xffff_ffff << (32 * dice.below(2)));
            let value = dice.pick(&[
                0,
                1,
                1,
                small,
                small,
                edge,
                edge,
                edge - 1,
                edge - 1,
                edge + 1,
                power,
                power - 1,
                halves,
                any,
            ]);
            return if dice.percent(25) { value.wrapping_neg() } else { value };
        }
        let plain = dice.pick(&[
            0.0,
            0.0,
            0.0,
            1.0,
            1.0,
            1.0,
            0.5,
            2.0,
            4.0,
            3.0,
            10.0,
            255.0,
            0.25,
            1024.0,
            0.159_154_943_091_895_35,
        ]);
        let (normal, infinity) = (1 << self.fraction_width(), self.infinity());
        let rare = dice.pick(&[
            1,
            normal - 1,
            normal,
            infinity - 1,
            infinity,
            infinity,
            infinity | normal >> 1,
            any % infinity,
        ]);
        u128::from(dice.percent(30)) << (self.width - 1) | if dice.percent(75) { self.float_bits(plain) } else { rare }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.count, self.kind) {
            (1, Kind::Integer) => write!(f, "i{}", self.width),
            (1, Kind::BFloat) => f.write_str("bfloat"),
            (1, Kind::Float) => f.write_str(["half", "float", "double"][self.width as usize / 32]),
            (1, Kind::Pointer(0)) => f.write_str("ptr"),
            (1, Kind::Pointer(space)) => write!(f, "ptr addrspace({space})"),
            (count, _) => write!(f, "<{count} x {}>", self.scalar()),
        }
    }
}
