//! Families that put a few instructions into every small shape of control flow.

use gcn_tv_mir::{Bank, RegClass};

use super::code::Code;
use super::shapes::{Filling, Join, Place, Shape};
use super::{Family, Member};
use crate::sweep::choices::Choices;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: "machine-cse",
        name: "control-flow",
        members: "two equal instructions of each kind at each pair of places, on fixed or loop-varying sources, with \
                  each kind of reader; shapes of one construct in both wave sizes, and of two with four kinds in \
                  wave64",
        build: equal_pair,
    },
    Family {
        pass: "machine-cse",
        name: "copies",
        members: "a copy of a fixed or loop-varying register at each place, and its reader at each place below",
        build: copy_and_reader,
    },
    Family {
        pass: "si-fold-operands",
        name: "control-flow",
        members: "a copy of a fixed or loop-varying register at each place, and its reader at each place below",
        build: copy_and_reader,
    },
    Family {
        pass: "early-machinelicm",
        name: "control-flow",
        members: "an instruction of each kind at each place, on fixed or loop-varying sources, with each kind of \
                  reader there or at the end, and with or without its twin at the top",
        build: invariant,
    },
    Family {
        pass: "si-opt-vgpr-liverange",
        name: "control-flow",
        members: "a VGPR written at each place and read at one or two places below, lane by lane or across lanes",
        build: vector_range,
    },
    Family { pass: "phi-node-elimination", name: "control-flow", members: PHIS, build: phis },
    Family { pass: "dead-mi-elimination", name: "control-flow", members: PHIS, build: phis },
    Family { pass: "livevars", name: "control-flow", members: PHIS, build: phis },
    Family { pass: "detect-dead-lanes", name: "control-flow", members: PHIS, build: phis },
];

const PHIS: &str = "a scalar or vector PHI at each join, each source undefined, the latest value, the first, or in a \
                    loop a second PHI; with the result, the sources, both or neither read later";

/// Chooses a shape, and a processor for it: of each wave size for the small shapes.
fn start(choices: &mut Choices) -> (Code, Shape, bool) {
    let is_small = choices.flag();
    let cpu = if is_small { choices.of(["gfx900", "gfx1030"]) } else { "gfx900" };
    (Code::on(cpu, choices), Shape::pick(choices, if is_small { 1 } else { 2 }), is_small)
}

/// What an instruction gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Scalar,
    Vector,
    Mask,
}

/// An instruction: the kind and class of its result, and its text. `S`, `V` and `P` in braces are its sources.
type Kind = (Value, &'static str, &'static str);

const MAIN_KINDS: [Kind; 4] = [
    (Value::Scalar, "sreg_32", "S_MUL_I32 {S}, 5"),
    (Value::Vector, "vgpr_32", "V_ADD_U32_e64 {S}, {V}, 0, EXEC"),
    (Value::Mask, "mask", "V_CMP_LT_U32_e64 {S}, {V}, EXEC"),
    (Value::Scalar, "sreg_32_xm0", "V_READFIRSTLANE_B32 {V}, EXEC"),
];

const OTHER_KINDS: [Kind; 9] = [
    (Value::Scalar, "sreg_32", "S_ADD_I32 {S}, 5, NO_SCC"),
    (Value::Scalar, "sreg_32_xm0", "V_READLANE_B32 {V}, 1"),
    (Value::Scalar, "sreg_32_xm0_xexec", "S_LOAD_DWORD_IMM {P}, 0, 0 :: (invariant load (s32), addrspace 4)"),
    (Value::Vector, "vgpr_32", "V_MOV_B32_e32 77, EXEC"),
    (Value::Vector, "vgpr_32", "COPY {S}"),
    (Value::Vector, "vgpr_32", "V_MOV_B32_dpp {V}, {V}, 177, 15, 15, 0, EXEC"),
    (Value::Vector, "vgpr_32", "GLOBAL_LOAD_DWORD_SADDR {P}, {V}, 0, 0, EXEC :: (invariant load (s32), addrspace 1)"),
    (Value::Vector, "vgpr_32", "DS_READ_B32_gfx9 {V}, 0, 0, EXEC :: (load (s32), addrspace 3)"),
    (Value::Mask, "mask", "S_AND_WAVE $LANES, 21, NO_SCC"),
];

fn pick_kind(choices: &mut Choices, all: bool) -> Kind {
    if all && choices.flag() { choices.of(OTHER_KINDS) } else { choices.of(MAIN_KINDS) }
}

/// Reads a value and shows the outcome: lane by lane, or in a way that sees lanes that are not active.
fn read(code: &mut Code, place: &Place, (value, name): (Value, &str), across_lanes: bool) {
    let seen = match (value, across_lanes) {
        (Value::Vector, true) => code.define("sreg_32_xm0", format_args!("V_READLANE_B32 {name}, 1")),
        (Value::Mask, true) => code.define("sreg_32", format_args!("S_BCNT1_I32_WAVE {name}, NO_SCC")),
        (Value::Mask, false) => code.define("vgpr_32", format_args!("V_CNDMASK_B32_e64 0, 1, 0, 2, {name}, EXEC")),
        _ => name.to_owned(),
    };
    let shown = code.define("vgpr_32", format_args!("V_BFREV_B32_e32 {seen}, EXEC"));
    if place.is_last { code.observe(shown) } else { code.show(&shown) }
}

/// One instruction and its reader.
struct Use {
    written_at: usize,
    read_at: usize,
    across_lanes: bool,
    name: String,
}

/// Equal instructions, whose sources are chosen where the first stands.
struct Equals {
    kind: Kind,
    varying: bool,
    text: Option<String>,
    uses: Vec<Use>,
}

impl Filling for Equals {
    fn at_place(&mut self, code: &mut Code, place: &Place) {
        for used in &mut self.uses {
            if used.written_at == place.number {
                let text = self.text.get_or_insert_with(|| {
                    let counters = place.counters.clone().filter(|_| self.varying);
                    let [scalar, vector] = counters.unwrap_or_else(|| [code.scalar(), code.vector()]);
                    let pointer = code.input(RegClass::known("sgpr_64"));
                    self.kind.2.replace("{S}", &scalar).replace("{V}", &vector).replace("{P}", &pointer)
                });
                used.name = code.define(self.kind.1, text);
            }
            if used.read_at == place.number {
                read(code, place, (self.kind.0, &used.name), used.across_lanes);
            }
        }
    }
}

/// Chooses how and where the instruction at `written_at` is read: there, or at the end if it dominates that.
fn pick_use(choices: &mut Choices, shape: &Shape, kind: Kind, written_at: usize) -> Use {
    let last = shape.places.len() - 1;
    let late = written_at != last && shape.places[last].above.contains(&written_at) && choices.flag();
    let across_lanes = kind.0 != Value::Scalar && choices.flag();
    Use { written_at, read_at: if late { last } else { written_at }, across_lanes, name: String::new() }
}

fn plain_use(at: usize) -> Use {
    Use { written_at: at, read_at: at, across_lanes: false, name: String::new() }
}

fn equal_pair(choices: &mut Choices) -> Option<Member> {
    let (mut code, shape, is_small) = start(choices);
    let first = choices.below(shape.places.len());
    let second = choices.among(first + usize::from(!is_small)..shape.places.len())?;
    let kind = pick_kind(choices, is_small);
    let same_counters = shape.places[first].counters.is_some() && shape.places[second].above.contains(&first);
    let varying = same_counters && choices.flag();
    let uses = vec![plain_use(first), pick_use(choices, &shape, kind, second)];
    shape.write(&mut code, &mut Equals { kind, varying, text: None, uses });
    code.end()
}

fn invariant(choices: &mut Choices) -> Option<Member> {
    let (mut code, shape, is_small) = start(choices);
    let place = choices.among(shape.places.iter().filter(|place| place.counters.is_some() && !place.is_last))?.number;
    let kind = pick_kind(choices, true);
    let varying = !is_small && choices.flag();
    let mut uses = Vec::from_iter((is_small && choices.flag()).then(|| plain_use(0)));
    uses.push(pick_use(choices, &shape, kind, place));
    shape.write(&mut code, &mut Equals { kind, varying, text: None, uses });
    code.end()
}

fn copy_and_reader(choices: &mut Choices) -> Option<Member> {
    let (mut code, shape, _) = start(choices);
    let written_at = choices.below(shape.places.len());
    let read_at = choices.among(shape.below(written_at))?;
    let kind = choices.of([(Value::Vector, "vgpr_32", "COPY {S}"), (Value::Vector, "vgpr_32", "COPY {V}")]);
    let varying = shape.places[written_at].counters.is_some() && choices.flag();
    let uses = vec![Use { written_at, read_at, across_lanes: choices.flag(), name: String::new() }];
    shape.write(&mut code, &mut Equals { kind, varying, text: None, uses });
    code.end()
}

/// One VGPR with its readers, each at a place and across lanes or not.
struct Range {
    written_at: usize,
    readers: Vec<(usize, bool)>,
    name: String,
}

impl Filling for Range {
    fn at_place(&mut self, code: &mut Code, place: &Place) {
        if place.number == self.written_at {
            let source = place.counters.as_ref().map_or_else(|| code.vector(), |counters| counters[1].clone());
            self.name = code.define("vgpr_32", format_args!("V_NOT_B32_e32 {source}, EXEC"));
        }
        for &(_, across_lanes) in self.readers.iter().filter(|reader| reader.0 == place.number) {
            read(code, place, (Value::Vector, &self.name), across_lanes);
        }
    }
}

fn vector_range(choices: &mut Choices) -> Option<Member> {
    let (mut code, shape, _) = start(choices);
    let written_at = choices.below(shape.places.len());
    let last = choices.among(shape.below(written_at).skip(1))?;
    let other = choices.among(shape.below(written_at).filter(|&it| it <= last).skip(1))?;
    let mut readers = vec![(last, choices.flag())];
    readers.extend((other != last).then_some((other, false)));
    shape.write(&mut code, &mut Range { written_at, readers, name: String::new() });
    code.end()
}

#[derive(Clone, Copy)]
enum Source {
    Undefined,
    /// The value that the place of this number defines.
    Place(usize),
    /// A second `PHI`, which takes this one's result in turn.
    Partner,
}

/// A value at each place that a `PHI` names, and the `PHI`.
struct Phis {
    value: Value,
    class: RegClass,
    join: usize,
    sources: [Source; 2],
    /// The place after the join, where they are read.
    read_at: usize,
    reads_result: bool,
    reads_first_value: bool,
}

impl Filling for Phis {
    fn at_place(&mut self, code: &mut Code, place: &Place) {
        let number = place.number;
        if number == 0 || self.sources.iter().any(|source| matches!(source, Source::Place(it) if *it == number)) {
            let input = code.scalar();
            let varying = place.counters.as_ref().map_or(&input, |counters| &counters[0]);
            let text = match self.value {
                Value::Vector => format!("V_XOR_B32_e32 {varying}, {}, EXEC", code.vector()),
                _ => format!("S_MUL_I32 {varying}, {input}"),
            };
            code.define_as(&format!("%at{number}"), self.class.name(), text);
        }
        for (name, wanted) in [("%merged", self.reads_result), ("%at0", self.reads_first_value)] {
            if wanted && number == self.read_at {
                read(code, place, (self.value, name), false);
            }
        }
    }

    fn at_join(&mut self, code: &mut Code, join: &Join) {
        if join.number != self.join {
            return;
        }
        let class = self.class.name();
        let [a, b] = self.sources.map(|source| match source {
            Source::Undefined => format!("undef %nothing:{class}"),
            Source::Place(number) => format!("%at{number}"),
            Source::Partner => "%partner".to_owned(),
        });
        let [(from_a, _), (from_b, _)] = join.edges;
        code.define_as("%merged", class, format_args!("PHI {a}, %bb.{from_a}, {b}, %bb.{from_b}"));
        if matches!(self.sources[1], Source::Partner) {
            code.define_as("%partner", class, format_args!("PHI %at0, %bb.{from_a}, %merged, %bb.{from_b}"));
        }
    }
}

fn phis(choices: &mut Choices) -> Option<Member> {
    let (mut code, shape, is_small) = start(choices);
    let (join, after) = choices.among(&shape.joins)?;
    let (value, bank) = choices.of([(Value::Scalar, Bank::Scalar), (Value::Vector, Bank::Vector)]);
    let mut source = |(_, last): (usize, usize)| {
        let others = [(is_small && last != 0).then_some(Source::Place(0)), (last >= *after).then_some(Source::Partner)];
        choices.among([Source::Undefined, Source::Place(last)].into_iter().chain(others.into_iter().flatten()))
    };
    let sources = [source(join.edges[0])?, source(join.edges[1])?];

    let read_at = if is_small { choices.among(shape.below(*after))? } else { *after };
    let (reads_result, reads_first_value) = (!is_small || choices.flag(), choices.flag());
    let class = code.class(bank, 32)?;
    shape.write(
        &mut code,
        &mut Phis { value, class, join: join.number, sources, read_at, reads_result, reads_first_value },
    );
    code.end()
}
