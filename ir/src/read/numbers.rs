//! The bits of integer and floating-point literals.

use crate::{FloatType, Integer};

/// Enough digits for the widest integer.
const MAX_DIGITS: usize = 20_000;

/// The literal, cut to `width` bits as LLVM cuts it.
pub(super) fn integer(text: &str, width: u32) -> Option<Integer> {
    match text {
        "true" | "false" => return (width == 1).then(|| Integer::new(1, [(text == "true").into()])),
        _ if text.len() > MAX_DIGITS => return None,
        _ => {}
    }
    if let Ok(small) = text.parse::<i64>() {
        return Some(Integer::new(width, [small as u64].into_iter().chain(std::iter::repeat((small >> 63) as u64))));
    }
    let hexadecimal = text.strip_prefix("u0x").or(text.strip_prefix("s0x"));
    let (digits, radix) = hexadecimal.map_or((text.strip_prefix('-').unwrap_or(text), 10), |digits| (digits, 16));
    let mut words = vec![0_u64; (width.div_ceil(64) as usize).max(digits.len().div_ceil(16))];
    for digit in digits.chars() {
        let mut carry = u128::from(digit.to_digit(radix)?);
        for word in &mut words {
            carry += u128::from(*word) * u128::from(radix);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    }
    if text.starts_with('-') {
        let mut carry = true;
        words.iter_mut().for_each(|word| (*word, carry) = (!*word).overflowing_add(carry.into()));
    } else if let Some(top) = words.iter().rposition(|&word| word != 0).filter(|_| text.starts_with('s')) {
        // The highest bit that is set is the sign.
        words[top] |= u64::MAX << words[top].ilog2();
        words[top + 1..].fill(u64::MAX);
    }
    (!digits.is_empty()).then(|| Integer::new(width, words))
}

/// A binary format of IEEE 754.
#[derive(Clone, Copy)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    fn infinity(self) -> u128 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    fn quiet_bit(self) -> u128 {
        1 << (self.fraction_bits - 1)
    }

    /// The number nearest to `significand * 2^exponent`, with ties to even. The significand is below 2^124.
    fn round(self, significand: u128, exponent: i32) -> u128 {
        let Some(top) = significand.checked_ilog2() else { return 0 };
        let bias = (1 << (self.exponent_bits - 1)) - 1;
        let scale = (exponent + top as i32).max(1 - bias);
        if scale > bias {
            return self.infinity();
        }
        let kept = match scale - self.fraction_bits as i32 - exponent {
            dropped @ ..=0 => significand << -dropped,
            126.. => 0,
            dropped => (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped,
        };
        // The hidden bit adds one to the exponent's field.
        (((scale + bias - 1) as u128) << self.fraction_bits) + kept
    }

    /// A double without its sign. A NaN keeps the high bits of its fraction.
    fn of_double(self, bits: u64) -> u128 {
        let (field, fraction) = ((bits >> 52 & 0x7ff) as i32, u128::from(bits) & ((1 << 52) - 1));
        match field {
            0x7ff => self.infinity() | fraction << 60 >> (112 - self.fraction_bits),
            0 => self.round(fraction, -1074),
            _ => self.round(fraction | 1 << 52, field - 1075),
        }
    }

    /// `1.8p-3`.
    fn of_hexadecimal(self, text: &str) -> Option<u128> {
        let (digits, exponent) = text.split_once(['p', 'P'])?;
        let (whole, fraction) = digits.split_once('.')?;
        let significand = u128::from_str_radix(&[whole, fraction].concat(), 16).ok().filter(|it| it >> 124 == 0)?;
        let places = i16::try_from(fraction.len()).ok()?;
        Some(self.round(significand, i32::from(exponent.parse::<i16>().ok()?) - 4 * i32::from(places)))
    }

    fn of_decimal(self, text: &str) -> Option<u128> {
        let double: f64 = text.parse().ok().filter(|_| text.contains('.'))?;
        // A double stands in for a wider format only where it plainly is the number itself.
        let is_exact = text.len() <= 15 && double < 1e9 && (double * 1024.0).fract() == 0.0;
        let is_zero = text.split(['e', 'E']).next()?.trim_matches(['0', '.']).is_empty();
        match self.fraction_bits {
            23 => Some(text.parse::<f32>().ok()?.to_bits().into()),
            53.. if !is_exact || (double == 0.0) != is_zero => None,
            _ => Some(self.of_double(double.to_bits())),
        }
    }
}

/// The bits of a literal. `payload` is what follows `nan` or `snan` in parentheses.
pub(super) fn float(text: &str, payload: Option<&str>, ty: FloatType) -> Option<u128> {
    let hexadecimal = |digits: &str| u128::from_str_radix(digits, 16).ok();
    let (own_prefix, exponent_bits, fraction_bits) = match ty {
        FloatType::Half => ("0xH", 5, 10),
        FloatType::BFloat => ("0xR", 8, 7),
        FloatType::Float => ("f0x", 8, 23),
        FloatType::Double => ("f0x", 11, 52),
        FloatType::X86Fp80 => ("0xK", 15, 63),
        FloatType::Fp128 => ("0xL", 15, 112),
        FloatType::PpcFp128 => ("0xM", 11, 52),
    };
    if let Some(digits) = text.strip_prefix("f0x").or(text.strip_prefix(own_prefix)) {
        let bits = hexadecimal(digits).filter(|bits| 128 - bits.leading_zeros() <= ty.bits())?;
        // The old spelling of 128 bits has the low half first.
        let is_swapped = ty.bits() == 128 && text.starts_with('0') && digits.len() > 16;
        return Some(if is_swapped { bits.rotate_left(64) } else { bits });
    }
    let format = Format { exponent_bits, fraction_bits };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let payload = || Some(hexadecimal(payload?.strip_prefix("0x")?)? & (format.quiet_bit() - 1));
    let mut is_negative = text.starts_with('-');
    let magnitude = match (unsigned, unsigned.strip_prefix("0x")) {
        ("inf", _) => format.infinity(),
        ("qnan", _) => format.infinity() | format.quiet_bit(),
        ("nan", _) => format.infinity() | format.quiet_bit() | payload()?,
        ("snan", _) => format.infinity() | Some(payload()?).filter(|&it| it != 0).unwrap_or(format.quiet_bit() >> 1),
        (_, Some(digits)) if digits.contains('.') => format.of_hexadecimal(digits)?,
        (_, Some(digits)) => {
            let bits = u64::from_str_radix(digits, 16).ok().filter(|_| unsigned == text)?;
            is_negative = bits >> 63 == 1;
            format.of_double(bits)
        }
        (_, None) => format.of_decimal(unsigned)?,
    };
    let bits = u128::from(is_negative) << (exponent_bits + fraction_bits) | magnitude;
    // This format spells out the hidden bit.
    let extended = || bits >> 63 << 64 | u128::from(magnitude >> 63 != 0) << 63 | bits & u128::from(u64::MAX >> 1);
    Some(if ty == FloatType::X86Fp80 { extended() } else { bits })
}
