//! Reads a state file. Each part is checked as it is deserialized, so that a mistake comes with its place.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use gcn_tv_mir::{FrameIndex, PhysReg};
use gcn_tv_semantics::concrete::{Fill, Input, LANES, Location, Memory};
use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::operator::ones;
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{State, StateError, VERSION, set_bytes, set_register};

impl FromStr for State {
    type Err = StateError;

    fn from_str(text: &str) -> Result<Self, StateError> {
        // A newer format may have fields that would be refused before its version is seen.
        toml::from_str::<Versioned>(text)?;
        let file: File = toml::from_str(text)?;
        let mut input = file.registers.0;
        (input.seed, input.fill) = (file.seed, if file.fill == Filling::Random { Fill::Random } else { Fill::Zero });
        input.exec = file.exec.map_or(input.exec, |exec| exec.0);
        input.shared_aperture = file.shared_aperture.unwrap_or(input.shared_aperture);
        input.private_aperture = file.private_aperture.unwrap_or(input.private_aperture);
        input.frame.extend(file.frame.into_iter().map(|(name, address)| (name.0, address)));
        input.symbols.extend(file.symbols.into_iter().map(|(name, value)| (name.into(), value.0)));
        for Range { start, event, bytes } in file.memory {
            set_bytes(&mut input, start, event, &bytes);
        }
        let mut arguments = Vec::new();
        for Argument { bytes, alignment } in file.arguments {
            arguments.resize(arguments.len().next_multiple_of(alignment), 0);
            arguments.extend(bytes);
        }
        Ok(Self { input, arguments })
    }
}

#[derive(Deserialize)]
struct Versioned {
    #[serde(rename = "version")]
    _version: Version,
}

#[derive(Deserialize)]
#[serde(try_from = "u32")]
struct Version;

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            ..=VERSION => Ok(Self),
            _ => Err(format!("version {version} is newer than this gcn-tv, which reads version {VERSION}")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    fill: Filling,
    exec: Option<Word>,
    shared_aperture: Option<u32>,
    private_aperture: Option<u32>,
    #[serde(default)]
    arguments: Vec<Argument>,
    #[serde(default)]
    registers: Registers,
    #[serde(default)]
    memory: Vec<Range>,
    #[serde(default)]
    frame: BTreeMap<ObjectName, u32>,
    #[serde(default)]
    symbols: BTreeMap<String, Word>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Filling {
    #[default]
    Zero,
    Random,
}

/// A number as written. Which bits it stands for depends on where it goes.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a number")]
enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

impl Number {
    /// The bits of an integer of either sign.
    fn integer(self, width: u8) -> Result<u64, String> {
        match self {
            Self::Unsigned(value) if value <= ones(width) => Ok(value),
            Self::Signed(value) if value >> (width - 1) == -1 => Ok(value as u64 & ones(width)),
            Self::Float(value) => Err(format!("{value} stands where a whole number is needed")),
            _ => Err(format!("a value does not fit in {width} bits")),
        }
    }

    fn float(self, format: Format) -> u64 {
        format.encode(match self {
            Self::Unsigned(value) => value as f64,
            Self::Signed(value) => value as f64,
            Self::Float(value) => value,
        })
    }

    /// The bits of a register: a float if it was written with a point.
    fn bits(self, width: u8) -> Result<u64, String> {
        match self {
            Self::Float(_) => Ok(self.float(if width == 32 { Format::F32 } else { Format::F64 })),
            _ => self.integer(width),
        }
    }
}

/// 64 bits.
#[derive(Deserialize)]
#[serde(try_from = "Number")]
struct Word(u64);

impl TryFrom<Number> for Word {
    type Error = String;

    fn try_from(number: Number) -> Result<Self, String> {
        number.integer(64).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a number, a list of numbers, or { first = N, step = N }")]
enum Values {
    One(Number),
    List(Vec<Number>),
    Series { first: Number, step: i64 },
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct RegisterName(PhysReg);

impl TryFrom<String> for RegisterName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match PhysReg::named(name.trim_start_matches('$')) {
            None => Err(format!("`{name}` is no register; MIR's names are like `sgpr4_sgpr5` and `vgpr0`")),
            Some(register) if register.overlaps(PhysReg::EXEC) => Err("`exec` stands above `[registers]`".into()),
            Some(register) if register.halves % 2 == 1 => Err("set the whole 32-bit register, not a half".into()),
            Some(register) => Ok(Self(register)),
        }
    }
}

/// An input with only its registers set.
#[derive(Default)]
struct Registers(Input);

impl<'de> Deserialize<'de> for Registers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Registers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table of registers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(RegisterName(register)) = map.next_key()? {
            map.next_value_seed(Assignment { input: &mut self.0, register })?;
        }
        Ok(self)
    }
}

/// Reads the value of one register.
struct Assignment<'a> {
    input: &'a mut Input,
    register: PhysReg,
}

impl<'de> DeserializeSeed<'de> for Assignment<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.assign(Values::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Assignment<'_> {
    fn assign(self, values: Values) -> Result<(), String> {
        let Self { input, register } = self;
        let (dwords, width) = (register.halves / 2, register.bits().min(64) as u8);
        let lanes: Vec<u64> = match values {
            Values::List(list) if !register.is_vector() => {
                if list.len() != dwords.into() {
                    return Err(format!("a list gives the dwords of a scalar register, and {register} has {dwords}"));
                }
                for (index, number) in (register.first / 2..).zip(list) {
                    let value = number.bits(32)?;
                    set_register(input, PhysReg::new(register.file, index, 1), |_| value);
                }
                return Ok(());
            }
            _ if dwords > 2 => return Err(format!("{register} is wider than a number; set its parts")),
            Values::List(list) if list.len() > LANES => return Err(format!("a wave has at most {LANES} lanes")),
            Values::List(list) => list.into_iter().map(|number| number.bits(width)).collect::<Result<_, _>>()?,
            Values::One(number) => vec![number.bits(width)?; LANES],
            Values::Series { first, step } => {
                let first = first.integer(width)?;
                (0..LANES as i64).map(|lane| first.wrapping_add_signed(step.wrapping_mul(lane))).collect()
            }
        };
        set_register(input, register, |lane| lanes.get(lane).copied().unwrap_or(0));
        Ok(())
    }
}

/// The name of a type, as the key of its values.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[serde(alias = "i8")]
    U8,
    #[serde(alias = "i16")]
    U16,
    #[serde(alias = "i32")]
    U32,
    #[serde(alias = "i64")]
    U64,
    F16,
    F32,
    F64,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a list of numbers")]
enum Numbers {
    One(Number),
    List(Vec<Number>),
}

/// The bytes of values of one type.
fn lay_out(typed: BTreeMap<Type, Numbers>) -> Result<Vec<u8>, String> {
    let Ok([(ty, numbers)]) = <[_; 1]>::try_from(Vec::from_iter(typed)) else {
        return Err("give values under exactly one of u8, u16, u32, u64, f16, f32 and f64".into());
    };
    let numbers = match numbers {
        Numbers::One(number) => vec![number],
        Numbers::List(list) => list,
    };
    let (width, format) = match ty {
        Type::U8 => (8, None),
        Type::U16 => (16, None),
        Type::U32 => (32, None),
        Type::U64 => (64, None),
        Type::F16 => (16, Some(Format::F16)),
        Type::F32 => (32, Some(Format::F32)),
        Type::F64 => (64, Some(Format::F64)),
    };
    let mut bytes = Vec::new();
    for number in numbers {
        let bits = format.map_or_else(|| number.integer(width), |format| Ok(number.float(format)))?;
        bytes.extend(&bits.to_le_bytes()[..usize::from(width / 8)]);
    }
    Ok(bytes)
}

/// One argument of a kernel. A list is a vector, which is aligned as a whole.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<Type, Numbers>")]
struct Argument {
    bytes: Vec<u8>,
    alignment: usize,
}

impl TryFrom<BTreeMap<Type, Numbers>> for Argument {
    type Error = String;

    fn try_from(typed: BTreeMap<Type, Numbers>) -> Result<Self, String> {
        let mut bytes = lay_out(typed)?;
        let alignment = bytes.len().next_power_of_two();
        bytes.resize(alignment, 0);
        Ok(Self { bytes, alignment })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenRange")]
struct Range {
    start: Location,
    event: u32,
    bytes: Vec<u8>,
}

#[derive(Deserialize)]
struct WrittenRange {
    #[serde(default)]
    space: Space,
    lane: Option<u8>,
    address: Word,
    #[serde(default)]
    event: u32,
    #[serde(flatten)]
    values: BTreeMap<Type, Numbers>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Space {
    #[default]
    Global,
    Lds,
    Gds,
    Scratch,
}

impl TryFrom<WrittenRange> for Range {
    type Error = String;

    fn try_from(WrittenRange { space, lane, address, event, values }: WrittenRange) -> Result<Self, String> {
        let memory = match (space, lane) {
            (Space::Global, None) => Memory::Global,
            (Space::Lds, None) => Memory::Shared,
            (Space::Gds, None) => Memory::Region,
            (Space::Scratch, Some(lane @ ..64)) => Memory::Private(lane),
            _ => return Err(format!("scratch, and no other space, needs a `lane` below {LANES}")),
        };
        let start = Location { memory, address: address.0 };
        if start.plus(0) != start {
            return Err("only global addresses have more than 32 bits".into());
        }
        Ok(Self { start, event, bytes: lay_out(values)? })
    }
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct ObjectName(FrameIndex);

impl TryFrom<String> for ObjectName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let index = name.trim_start_matches('%').split_once('.').and_then(|(kind, id)| {
            let fixed = kind == "fixed-stack";
            (fixed || kind == "stack").then_some(FrameIndex { fixed, id: id.parse().ok()? })
        });
        index.map(Self).ok_or_else(|| format!("`{name}` is no frame object; write it like \"stack.0\", in quotes"))
    }
}
