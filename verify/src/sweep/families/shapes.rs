//! Small shapes of control flow, with the places where a family can put code.
//!
//! A shape is one construct, or two: the second within an arm of the first, or after it. Every condition and trip count
//! comes from an input, and loops run at most four times.

use super::code::Code;
use crate::sweep::choices::Choices;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Construct {
    UniformIf,
    UniformIfElse,
    UniformLoop,
    If,
    IfElse,
    Loop,
    /// Exec is narrowed and restored within a block.
    Masked,
    Waterfall,
}

use Construct::*;

const CONSTRUCTS: [Construct; 8] = [UniformIf, UniformIfElse, UniformLoop, If, IfElse, Loop, Masked, Waterfall];

impl Construct {
    fn arms(self) -> usize {
        if matches!(self, UniformIfElse | IfElse) { 2 } else { 1 }
    }
}

#[derive(Clone, Copy)]
enum Second {
    None,
    Within(usize, Construct),
    After(Construct),
}

/// A place for code. Places are numbered in the order of the text.
#[derive(Clone)]
pub(super) struct Place {
    pub number: usize,
    /// The places that every path to it passes, itself last.
    pub above: Vec<usize>,
    /// A scalar and a vector register that change with each iteration of the latest loop, if one comes before.
    pub counters: Option<[String; 2]>,
    /// Whether nothing follows it.
    pub is_last: bool,
}

/// The top of a block with two predecessors.
pub(super) struct Join {
    pub number: usize,
    /// Each predecessor, with the last place on the way through it.
    pub edges: [(usize, usize); 2],
}

/// What a family puts into a shape.
pub(super) trait Filling {
    fn at_place(&mut self, code: &mut Code, place: &Place);
    fn at_join(&mut self, _code: &mut Code, _join: &Join) {}
}

/// A shape, with what a family needs to know to choose places in it.
pub(super) struct Shape {
    first: Construct,
    second: Second,
    pub places: Vec<Place>,
    /// With the first place after each.
    pub joins: Vec<(Join, usize)>,
}

impl Shape {
    /// Chooses a shape of exactly `constructs` constructs, 1 or 2.
    pub fn pick(choices: &mut Choices, constructs: usize) -> Self {
        let first = choices.of(CONSTRUCTS);
        let second = match (constructs > 1).then(|| choices.below(first.arms() + 1)) {
            None => Second::None,
            Some(0) => Second::After(choices.of(CONSTRUCTS)),
            Some(arm) => Second::Within(arm - 1, choices.of(CONSTRUCTS)),
        };
        let mut survey = Self { first, second, places: Vec::new(), joins: Vec::new() };
        write(first, second, &mut Code::on("gfx900", choices), &mut survey);
        survey
    }

    pub fn write(&self, code: &mut Code, filling: &mut impl Filling) {
        write(self.first, self.second, code, filling);
    }

    /// The places that `place` dominates, itself first.
    pub fn below(&self, place: usize) -> impl Iterator<Item = usize> + '_ {
        self.places.iter().filter(move |it| it.above.contains(&place)).map(|it| it.number)
    }
}

impl Filling for Shape {
    fn at_place(&mut self, _: &mut Code, place: &Place) {
        self.places.push(place.clone());
    }

    fn at_join(&mut self, _: &mut Code, join: &Join) {
        self.joins.push((Join { number: join.number, edges: join.edges }, self.places.len()));
    }
}

fn write(first: Construct, second: Second, code: &mut Code, filling: &mut impl Filling) {
    let place = Place { number: 0, above: Vec::new(), counters: None, is_last: false };
    let mut writer = Writer { code, filling, place, places: 0, joins: 0, block: 0 };
    writer.place(false);
    writer.construct(first, second);
    if let Second::After(second) = second {
        writer.place(false);
        writer.construct(second, Second::None);
    }
    writer.place(true);
}

/// How many blocks and places an arm adds, which a loop's header must know in advance.
fn extent(inner: Option<Construct>) -> (usize, usize) {
    let blocks = match inner {
        None => return (0, 1),
        Some(Masked) => 0,
        Some(UniformIf | If | UniformLoop | Loop) => 2,
        Some(UniformIfElse | Waterfall) => 3,
        Some(IfElse) => 4,
    };
    (blocks, 2 + inner.map_or(0, Construct::arms))
}

struct Writer<'a, F> {
    code: &'a mut Code,
    filling: &'a mut F,
    /// The latest place on the current path.
    place: Place,
    places: usize,
    joins: usize,
    block: usize,
}

impl<F: Filling> Writer<'_, F> {
    fn place(&mut self, is_last: bool) {
        self.place.above.push(self.places);
        (self.place.number, self.place.is_last) = (self.places, is_last);
        self.places += 1;
        self.filling.at_place(self.code, &self.place);
    }

    fn next_block(&mut self) {
        self.block += 1;
        self.code.line(format_args!("bb.{}:", self.block));
    }

    fn join(&mut self, edges: [(usize, usize); 2]) {
        self.next_block();
        self.filling.at_join(self.code, &Join { number: self.joins, edges });
        self.joins += 1;
    }

    fn edge(&self) -> (usize, usize) {
        (self.block, self.place.number)
    }

    fn arm(&mut self, inner: Option<Construct>) {
        self.place(false);
        if let Some(inner) = inner {
            self.construct(inner, Second::None);
            self.place(false);
        }
    }

    /// An arm that not every path takes, in a block of its own. Returns the edge out of it.
    fn branch_arm(&mut self, inner: Option<Construct>) -> (usize, usize) {
        let before = self.place.clone();
        self.next_block();
        self.arm(inner);
        let edge = self.edge();
        self.place = before;
        edge
    }

    /// A value from 0 to 3 for the wave or for each lane.
    fn small(&mut self, per_lane: bool) -> String {
        if per_lane {
            let input = self.code.vector();
            self.code.define("vgpr_32", format_args!("V_AND_B32_e32 3, {input}, EXEC"))
        } else {
            let input = self.code.scalar();
            self.code.define("sreg_32", format_args!("S_AND_B32 3, {input}, NO_SCC"))
        }
    }

    /// What a condition compares with, so that it changes from one iteration to the next.
    fn pivot(&self) -> String {
        self.place.counters.as_ref().map_or("1".to_owned(), |counters| counters[0].clone())
    }

    fn condition(&mut self) -> String {
        let (value, pivot) = (self.small(true), self.pivot());
        self.code.define("mask", format_args!("V_CMP_NE_U32_e64 {pivot}, {value}, EXEC"))
    }

    fn construct(&mut self, construct: Construct, second: Second) {
        let inner =
            |arm| if let Second::Within(within, inner) = second { (within == arm).then_some(inner) } else { None };
        let (entry, after_first) = (self.edge(), self.block + extent(inner(0)).0 + 2);
        match construct {
            UniformIf | UniformIfElse => {
                let (value, pivot) = (self.small(false), self.pivot());
                self.code.line(format_args!("S_CMP_EQ_U32 {pivot}, {value}, implicit-def $scc"));
                self.code.line(format_args!("S_CBRANCH_SCC1 %bb.{after_first}, implicit $scc"));
                let first = self.branch_arm(inner(0));
                if construct == UniformIf {
                    return self.join([entry, first]);
                }
                self.code.line(format_args!("S_BRANCH %bb.{}", after_first + extent(inner(1)).0 + 1));
                let second = self.branch_arm(inner(1));
                self.join([first, second]);
            }
            If | IfElse => {
                let condition = self.condition();
                let mut saved = self.code.define("mask", format_args!("SI_IF {condition}, %bb.{after_first}, FLOW"));
                self.code.line(format_args!("S_BRANCH %bb.{}", self.block + 1));
                let first = self.branch_arm(inner(0));
                self.join([entry, first]);
                if construct == IfElse {
                    let (flow, end) = (self.edge(), after_first + extent(inner(1)).0 + 2);
                    saved = self.code.define("mask", format_args!("SI_ELSE {saved}, %bb.{end}, FLOW"));
                    self.code.line(format_args!("S_BRANCH %bb.{}", self.block + 1));
                    let second = self.branch_arm(inner(1));
                    self.join([flow, second]);
                }
                self.code.line(format_args!("SI_END_CF {saved}, FLOW"));
            }
            UniformLoop | Loop => self.counted_loop(construct == Loop, inner(0)),
            Masked => {
                let condition = self.condition();
                let saved = self
                    .code
                    .define("mask", format_args!("S_AND_SAVEEXEC_WAVE {condition}, implicit-def $exec, NO_SCC, EXEC"));
                self.arm(inner(0));
                self.code.restore_exec(&saved);
            }
            Waterfall => self.waterfall(inner(0)),
        }
    }

    /// Starts a loop whose body has `extra` blocks beside those of the arm. Returns its latch.
    fn loop_header(&mut self, inner: Option<Construct>, extra: usize) -> usize {
        let (blocks, places) = extent(inner);
        let latch = self.block + 1 + extra + blocks;
        self.join([self.edge(), (latch, self.places + places - 1)]);
        latch
    }

    fn counted_loop(&mut self, divergent: bool, inner: Option<Construct>) {
        let (limit, entry, header) = (self.small(divergent), self.block, self.block + 1);
        let zero = self.code.define("sreg_32", "S_MOV_B32 0");
        let none = divergent.then(|| self.code.define("mask", "S_MOV_WAVE 0"));
        let latch = self.loop_header(inner, 0);
        let (next, finished) = (self.code.fresh(), self.code.fresh());
        let count = self.code.define("sreg_32", format_args!("PHI {zero}, %bb.{entry}, {next}, %bb.{latch}"));
        let earlier =
            none.map(|none| self.code.define("mask", format_args!("PHI {none}, %bb.{entry}, {finished}, %bb.{latch}")));
        let offset = self.code.vector();
        let per_lane = self.code.define("vgpr_32", format_args!("V_XOR_B32_e32 {count}, {offset}, EXEC"));
        self.place.counters = Some([count.clone(), per_lane]);
        self.arm(inner);
        self.code.define_as(&next, "sreg_32", format_args!("S_ADD_I32 {count}, 1, NO_SCC"));
        if let Some(earlier) = earlier {
            let done = self.code.define("mask", format_args!("V_CMP_GE_U32_e64 {count}, {limit}, EXEC"));
            self.code.define_as(&finished, "mask", format_args!("SI_IF_BREAK {done}, {earlier}, NO_SCC"));
            self.code.line(format_args!("SI_LOOP {finished}, %bb.{header}, FLOW"));
            self.code.line(format_args!("S_BRANCH %bb.{}", latch + 1));
            self.next_block();
            self.code.line(format_args!("SI_END_CF {finished}, FLOW"));
        } else {
            self.code.line(format_args!("S_CMP_LT_U32 {count}, {limit}, implicit-def $scc"));
            self.code.line(format_args!("S_CBRANCH_SCC1 %bb.{header}, implicit $scc"));
            self.next_block();
        }
    }

    fn waterfall(&mut self, inner: Option<Construct>) {
        let (value, header) = (self.small(true), self.block + 1);
        let saved = self.code.define("mask", "S_MOV_WAVE $LANES");
        self.loop_header(inner, 1);
        let first = self.code.define("sreg_32_xm0", format_args!("V_READFIRSTLANE_B32 {value}, EXEC"));
        let alike = self.code.define("mask", format_args!("V_CMP_EQ_U32_e64 {first}, {value}, EXEC"));
        let remaining =
            self.code.define("mask", format_args!("S_AND_SAVEEXEC_WAVE {alike}, implicit-def $exec, NO_SCC, EXEC"));
        self.next_block();
        let per_lane = self.code.define("vgpr_32", format_args!("V_NOT_B32_e32 {first}, EXEC"));
        self.place.counters = Some([first, per_lane]);
        self.arm(inner);
        self.code.line(format_args!("$LANES = S_XOR_WAVE_term $LANES, {remaining}, NO_SCC"));
        self.code.line(format_args!("SI_WATERFALL_LOOP %bb.{header}, EXEC"));
        self.next_block();
        self.code.restore_exec(&saved);
    }
}
