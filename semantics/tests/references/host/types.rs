//! The types of generated functions.

use std::fmt;

use crate::support::Random;

/// A scalar, or a vector of up to four.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub is_float: bool,
    pub width: u8,
    pub count: u8,
}

impl Type {
    pub const I32: Self = Self { is_float: false, width: 32, count: 1 };

    pub fn random(random: &mut Random) -> Self {
        let is_float = random.chance(45);
        let width = random.pick(if is_float { &[16, 32, 32, 64] } else { &[8, 16, 16, 32, 32, 32, 64] });
        // Pairs of 16-bit values have instructions of their own.
        let count = if random.chance(if width == 16 { 45 } else { 15 }) { random.pick(&[2, 2, 2, 3, 4]) } else { 1 };
        Self { is_float, width, count }
    }

    pub fn scalar(self) -> Self {
        Self { count: 1, ..self }
    }

    pub fn integer(self, width: u8) -> Self {
        Self { is_float: false, width, ..self }
    }

    /// The type of a compare's result.
    pub fn condition(self) -> Self {
        self.integer(1)
    }

    /// The bits of an element that is often a corner case.
    pub fn sample(self, random: &mut Random) -> u64 {
        if self.is_float { random.float(self.width) } else { random.integer(self.width) }
    }

    /// A constant whose elements have these bits.
    pub fn constant(self, mut bits: impl FnMut() -> u64) -> String {
        let scalar = self.scalar();
        let mut element = || match self.is_float {
            true => format!("bitcast (i{} {} to {scalar})", self.width, bits()),
            false => bits().to_string(),
        };
        match self.count {
            1 => element(),
            count => {
                format!("<{}>", (0..count).map(|_| format!("{scalar} {}", element())).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.count, self.is_float) {
            (1, false) => write!(f, "i{}", self.width),
            (1, true) => f.write_str(["half", "float", "double"][usize::from(self.width / 32)]),
            (count, _) => write!(f, "<{count} x {}>", self.scalar()),
        }
    }
}
