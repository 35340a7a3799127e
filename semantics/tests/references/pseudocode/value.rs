//! The values of AMD's pseudocode. They use the host's arithmetic, and nothing of the code under test.

use half::f16;

/// An integer, which is cut to its width only when it is stored or reinterpreted; or the bits of a float.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub bits: i128,
    pub width: u32,
    pub is_float: bool,
}

pub fn mask(width: u32) -> i128 {
    if width >= 128 { -1 } else { (1i128 << width).wrapping_sub(1) }
}

impl Value {
    pub fn int(bits: i128, width: u32) -> Self {
        Self { bits, width, is_float: false }
    }

    pub fn bit(set: bool) -> Self {
        Self::int(set.into(), 1)
    }

    /// The nearest float of `width` bits.
    pub fn float(number: f64, width: u32) -> Self {
        let bits = match width {
            16 => f16::from_f64(to_half(number, f64::round_ties_even)).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits().into(),
        };
        Self { bits, width, is_float: true }
    }

    /// The low bits as the type `B`, `U`, `I` or `F`.
    pub fn reinterpret(self, kind: char, width: u32) -> Self {
        let unused = 128 - width;
        let bits = if kind == 'I' { self.bits << unused >> unused } else { self.bits & mask(width) };
        Self { bits, width, is_float: kind == 'F' }
    }

    pub fn number(self) -> f64 {
        match (self.is_float, self.width) {
            (false, _) => self.bits as f64,
            (true, 16) => f16::from_bits(self.bits as u16).to_f64(),
            (true, 32) => f32::from_bits(self.bits as u32).into(),
            (true, _) => f64::from_bits(self.bits as u64),
        }
    }

    pub fn fraction_width(self) -> u32 {
        [10, 23, 52][self.width as usize / 32]
    }

    pub fn exponent_field(self) -> i128 {
        (self.bits & mask(self.width - 1)) >> self.fraction_width()
    }

    pub fn is_signalling(self) -> bool {
        self.number().is_nan() && self.bits >> (self.fraction_width() - 1) & 1 == 0
    }

    /// The same number in another width. A signalling NaN stays one.
    pub fn converted(self, width: u32) -> Self {
        match self.is_signalling() {
            _ if width == self.width => self,
            true => Self { bits: Self::float(f64::INFINITY, width).bits | 1, width, is_float: true },
            false => Self::float(self.number(), width),
        }
    }

    /// The number, or a zero of its sign if it is denormal.
    pub fn flushed(self) -> Self {
        if self.is_float && self.exponent_field() == 0 {
            Self { bits: self.bits & !mask(self.width - 1), ..self }
        } else {
            self
        }
    }
}

/// `number` rounded to the precision of an f16.
pub fn to_half(number: f64, round: fn(f64) -> f64) -> f64 {
    let exponent = ((number.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(-14);
    let unit = 2f64.powi(exponent - 10);
    if number.is_finite() { round(number / unit) * unit } else { number }
}

pub fn binary(operator: &str, a: Value, b: Value) -> Option<Value> {
    let is_float = a.is_float || b.is_float;
    let order = if is_float { a.number().partial_cmp(&b.number()) } else { Some(a.bits.cmp(&b.bits)) };
    let holds = |test: fn(std::cmp::Ordering) -> bool| Value::bit(order.is_some_and(test));
    Some(match operator {
        "==" => holds(|it| it.is_eq()),
        "!=" => Value::bit(order.is_none_or(|it| it.is_ne())),
        "<>" => holds(|it| it.is_ne()),
        "<" => holds(|it| it.is_lt()),
        "<=" => holds(|it| it.is_le()),
        ">" => holds(|it| it.is_gt()),
        ">=" => holds(|it| it.is_ge()),
        "&&" => Value::bit(a.bits != 0 && b.bits != 0),
        "||" => Value::bit(a.bits != 0 || b.bits != 0),
        _ if is_float => {
            let width = [a, b].iter().filter(|it| it.is_float).map(|it| it.width).max()?;
            let (a, b) = (a.number(), b.number());
            Value::float(
                match operator {
                    "+" => a + b,
                    "-" => a - b,
                    "*" => a * b,
                    "/" => a / b,
                    "**" => a.powf(b),
                    _ => return None,
                },
                width,
            )
        }
        "<<" => Value::int(a.bits.checked_shl(b.bits as u32).unwrap_or(0), a.width),
        ">>" => Value::int(a.bits >> b.bits.min(127), a.width),
        _ => Value::int(
            match operator {
                "+" => a.bits.wrapping_add(b.bits),
                "-" => a.bits.wrapping_sub(b.bits),
                "*" => a.bits.wrapping_mul(b.bits),
                "&" => a.bits & b.bits,
                "|" => a.bits | b.bits,
                "^" => a.bits ^ b.bits,
                _ => return None,
            },
            a.width.max(b.width),
        ),
    })
}

/// The functions that the manuals describe in words.
pub fn builtin(name: &str, args: &[Value], toward_zero: bool) -> Option<Value> {
    let a = *args.first()?;
    let same = |number| Value::float(number, a.width);
    Some(match name {
        "signext" => a.reinterpret('I', a.width),
        "signext_from_bit" if args[1].bits == 0 => Value::int(0, a.width),
        "signext_from_bit" => a.reinterpret('I', args[1].bits.min(a.width.into()) as u32),
        "abs" => Value { bits: a.bits & mask(a.width - 1), ..a },
        "sign" => Value::bit(a.bits >> (a.width - 1) != 0),
        "floor" => same(a.number().floor()),
        "trunc" => same(a.number().trunc()),
        "fract" => same(a.number() - a.number().floor()),
        "isEven" => Value::bit(a.number() % 2.0 == 0.0),
        "isNAN" => Value::bit(a.number().is_nan()),
        "isSignalNAN" => Value::bit(a.is_signalling()),
        "isQuietNAN" => Value::bit(a.number().is_nan() && !a.is_signalling()),
        "cvtToQuietNAN" => same(f64::NAN),
        "exponent" => Value::int(a.exponent_field(), 32),
        "mantissa" => Value { bits: a.bits & !same(f64::INFINITY).bits | same(0.5).bits, ..a },
        "fma" if a.width == 32 => {
            same((a.number() as f32).mul_add(args[1].number() as f32, args[2].number() as f32).into())
        }
        "fma" => same(a.number().mul_add(args[1].number(), args[2].number())),
        "f32_to_f16" if toward_zero && a.number().is_finite() => {
            Value::float(to_half(a.number(), f64::trunc).clamp(-65504.0, 65504.0), 16)
        }
        _ if name.starts_with("Calc") => Value::int(0, 64),
        _ => {
            let to =
                name.split_once("_to_").map(|(_, to)| to).or_else(|| name.strip_prefix("v_cvt_")?.split('_').next())?;
            let width = to[1..].parse().ok()?;
            let whole = if a.is_float { a.number() as i128 } else { a.bits };
            match &to[..1] {
                "f" => Value::float(a.number(), width),
                "i" => Value::int(whole.clamp(!mask(width - 1), mask(width - 1)), width),
                _ => Value::int(whole.clamp(0, mask(width)), width),
            }
        }
    })
}
