//! The state at a node, from those on its edges.
//!
//! Each half of each register, in each group of lanes, arrives as a list of [`Piece`]s. If they all have one value, it
//! keeps that. Otherwise it gets a variable, which stands for whatever arrives, and which it shares with all that
//! arrive as the same list. The output is joined first, so that a value of the input that is undefined on some edge can
//! note which values of the output agree with it on the others.

use std::collections::BTreeMap;

use gcn_tv_semantics::program::Slot;
use gcn_tv_semantics::term::{Kind, Name, Term};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lanes::{self, Set};
use super::survey::{Enablers, Need, Survey};
use super::value::{Cases, Half, Register, Values, Word, whole, word};
use super::{File, Mismatch, Point, State};

/// Where a join takes place.
pub(super) struct Site<'a> {
    pub rank: u32,
    pub points: [Point; 2],
    pub surveys: &'a [Survey; 2],
    pub enablers: &'a Enablers,
    /// The state from which the edges that close a loop were reached, if the loop has since been entered anew.
    pub outdated: Option<&'a State>,
}

/// What arrives on an edge, and on which lanes of the group if not on all.
type Piece = (u32, Term, Half);

type Pieces = SmallVec<[Piece; 2]>;

/// A register of the input (0) or the output (1), or one of its pins.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Location {
    side: usize,
    slot: Slot,
    pin: Option<u8>,
}

impl Location {
    fn number(self) -> u64 {
        u64::from(self.slot.0) << 16 | self.pin.map_or(0, |lane| u64::from(lane) + 1) << 1 | self.side as u64
    }
}

/// The group of a scalar.
const SHARED: usize = usize::MAX;

struct Join<'a> {
    values: &'a mut Values,
    site: Site<'a>,
    /// Each with whether it closes a loop.
    edges: Vec<(bool, &'a State)>,
    variables: FxHashMap<(usize, Pieces), Half>,
    masks: FxHashMap<Vec<Term>, Term>,
    /// The masks of the input's enablers.
    enablers: Vec<Set>,
    /// Whether the last of those is a low dword's, which has not met its high one.
    has_lone_low: bool,
    /// What arrives in the output's registers, with what it became.
    outputs: Vec<(usize, Pieces, Half)>,
    /// The first `indexed` of those, by each group, edge and value that they have.
    index: FxHashMap<(usize, u32, Half), Vec<usize>>,
    indexed: usize,
    /// For each group, the one case of a register that its lanes are in. Many registers have the same sets of lanes.
    meetings: Vec<Vec<Option<usize>>>,
    meeting_numbers: FxHashMap<(usize, SmallVec<[Term; 4]>), usize>,
    is_provisional: bool,
}

/// The joined state, and whether it disregards an outdated edge, so that it must be joined again.
pub(super) fn join<'a>(
    values: &'a mut Values,
    site: Site<'a>,
    edges: &'a BTreeMap<(u32, usize), State>,
) -> Result<(State, bool), Mismatch> {
    values.rank = site.rank;
    let edges: Vec<_> = edges.iter().map(|(&(from, _), state)| (from >= site.rank, state)).collect();
    let (variables, masks, enablers, outputs, index, meetings, meeting_numbers) = Default::default();
    let mut join = Join {
        values,
        site,
        edges,
        variables,
        masks,
        enablers,
        outputs,
        index,
        indexed: 0,
        has_lone_low: false,
        meetings,
        meeting_numbers,
        is_provisional: false,
    };
    let mut files = [File::new(), File::new()];
    for side in [1, 0] {
        files[side] = join.scalars(side);
    }
    let active = join.active(&files[0]).ok_or(Mismatch::general("EXEC is undefined"))?;
    let incoming: Vec<_> = join.edges.iter().map(|(_, edge)| &edge.lanes).collect();
    let (groups, lanes) = lanes::groups(&mut join.values.terms, &incoming, &active, &join.enablers);
    for side in [1, 0] {
        for (slot, register) in files[side].iter_mut().filter(|(slot, _)| join.site.surveys[side].is_per_lane(*slot)) {
            register.cases = join.cases(Location { side, slot: *slot, pin: None }, &groups);
        }
        files[side].retain(|(_, register)| !register.pins.is_empty() || register.halves().any(|it| it != Half::Lost));
    }
    Ok((State { files, lanes }, join.is_provisional))
}

fn find(file: &File, slot: Slot) -> Option<&Register> {
    file.binary_search_by_key(&slot, |entry| entry.0).ok().map(|index| &file[index].1)
}

impl<'a> Join<'a> {
    /// What a register holds on each edge.
    fn incoming(&self, side: usize, slot: Slot) -> SmallVec<[Option<&'a Register>; 4]> {
        self.edges.iter().map(|(_, edge)| find(&edge.files[side], slot)).collect()
    }

    /// All registers of one side, with the scalar ones and the pins joined.
    fn scalars(&mut self, side: usize) -> File {
        let mut slots: Vec<Slot> = self.edges.iter().flat_map(|(_, edge)| &edge.files[side]).map(|it| it.0).collect();
        slots.sort_unstable();
        slots.dedup();
        let mut file = File::with_capacity(slots.len());
        for slot in slots {
            let (incoming, mut joined) = (self.incoming(side, slot), Register::plain([Half::Lost; 2]));
            let is_scalar = !self.site.surveys[side].is_per_lane(slot);
            let is_enabler = side == 0 && self.site.enablers.contains_key(&slot);
            if let Some(word) = self
                .unchanged(incoming.iter().map(|it| it.and_then(Register::only)))
                .filter(|_| is_scalar && !is_enabler)
            {
                joined = Register::plain(word);
            } else if is_scalar {
                let words = incoming.iter().map(|it| it.unwrap_or(&joined).cases.clone());
                let words: SmallVec<[_; 4]> = words.collect();
                joined = Register::plain(self.scalar(Location { side, slot, pin: None }, &words));
            }
            let pinned = incoming.iter().flatten().flat_map(|it| &it.pins).fold(0u64, |lanes, pin| lanes | 1 << pin.0);
            for lane in (0..64).filter(|lane| pinned >> lane & 1 != 0) {
                let pins = incoming.iter().map(|it| it.and_then(|it| it.pin(lane)));
                let is_enabler = is_enabler && self.site.enablers[&slot] >> lane & 1 != 0;
                if let Some(word) = self.unchanged(pins).filter(|_| !is_enabler) {
                    joined.pins.push((lane, word));
                    continue;
                }
                let words: SmallVec<[_; 4]> = incoming.iter().map(|register| self.in_lane(*register, lane)).collect();
                joined.pins.push((lane, self.scalar(Location { side, slot, pin: Some(lane) }, &words)));
            }
            file.push((slot, joined));
        }
        file
    }

    /// The word that arrives on every edge, if it may stay. Most do, and need no pieces.
    fn unchanged(&self, mut words: impl Iterator<Item = Option<Word>>) -> Option<Word> {
        let first = words.next()??;
        (first.iter().all(|&half| self.may_stay(half)) && words.all(|word| word == Some(first))).then_some(first)
    }

    fn may_stay(&self, half: Half) -> bool {
        self.is_older(half) || half == Half::UNDEFINED || half == Half::Lost
    }

    /// What one lane of a register holds, by the sets that the lane may be in.
    fn in_lane(&mut self, register: Option<&Register>, lane: u8) -> Cases {
        let Some(register) = register else { return Register::plain([Half::Lost; 2]).cases };
        if let Some(pin) = register.pin(lane) {
            return Register::plain(pin).cases;
        }
        let terms = &mut self.values.terms;
        let index = terms.constant(32, lane.into());
        let is_lane = terms.equal(Term::LANE, index);
        let narrow = |&(lanes, held): &(Term, Word)| {
            let open = held.map(|half| if half == Half::UNDEFINED { half } else { Half::Lost });
            let lanes = if register.cases.len() == 1 { Term::TRUE } else { terms.and(lanes, is_lane) };
            (lanes, whole(held).map_or(open, |term| word(terms.at_lane(term, index))))
        };
        register.cases.iter().map(narrow).collect()
    }

    fn scalar(&mut self, location: Location, incoming: &[Cases]) -> Word {
        let pieces = [0, 1].map(|half| {
            let on_edge = |(edge, cases): (u32, &'_ Cases)| {
                cases.iter().map(|case| (edge, case.0, case.1[half])).collect::<Pieces>()
            };
            let mut pieces: Pieces = (0..).zip(incoming).flat_map(on_edge).collect();
            pieces.sort_unstable();
            pieces
        });
        let only = |cases: &Cases| if let [(_, word)] = cases[..] { word } else { [Half::Lost; 2] };
        let words: &[Word] = &incoming.iter().map(only).collect::<SmallVec<[_; 4]>>();
        let kept = [0, 1].map(|half| self.kept(location, half, &pieces[half]));
        let mask = if kept.contains(&None) { self.mask(location, words) } else { None };
        let mut joined = [Half::Lost; 2];
        for (half, pieces) in pieces.into_iter().enumerate() {
            joined[half] = self.half(location, SHARED, half, pieces, mask.map(|mask| mask[half]).or(kept[half]));
        }
        let lanes = self.site.enablers.get(&location.slot).filter(|_| location.side == 0);
        if lanes.is_some_and(|lanes| lanes >> location.pin.unwrap_or(0) & 1 != 0)
            && let Some(term) = whole(joined)
            && let Kind::Ballot { high } = self.values.terms[term].kind
            && let Some(incoming) = self.bits(words, high)
        {
            self.add_enabler(Set { joined: self.values.terms[term].args[0], incoming }, high);
        }
        joined
    }

    /// The two dwords of a mask follow one another. They are one condition, unless scalar code has picked a lane from it.
    fn add_enabler(&mut self, mut mask: Set, high: bool) {
        let follows_low = std::mem::take(&mut self.has_lone_low) && high;
        if let Some(low) = self.enablers.pop_if(|low| follows_low && *low != mask) {
            let terms = &mut self.values.terms;
            let mut both = |low: Term, high: Term| {
                let halves = [terms.ballot(low, false), terms.ballot(high, true)];
                terms.mask_bit(halves)
            };
            let incoming = low.incoming.iter().zip(&mask.incoming).map(|(&low, &high)| both(low, high)).collect();
            mask = Set { joined: both(low.joined, mask.joined), incoming };
        }
        if !self.enablers.contains(&mask) {
            self.enablers.push(mask);
            self.has_lone_low = !high;
        }
    }

    /// For each word, the condition that it is the ballot of.
    fn bits(&mut self, words: &[Word], high: bool) -> Option<Vec<Term>> {
        words.iter().map(|&word| Some(self.values.terms.half_bit(whole(word)?, high))).collect()
    }

    /// A lane mask is joined as a condition, which both of its dwords then share.
    fn mask(&mut self, location: Location, words: &[Word]) -> Option<Word> {
        let high = words.iter().find_map(|&word| match self.values.terms[whole(word)?].kind {
            Kind::Ballot { high } => Some(high),
            _ => None,
        })?;
        let bits = self.bits(words, high)?;
        let values = &mut *self.values;
        let variable = || values.variable(Name::Numbered("joined mask", location.number()), 1, true, &[]);
        let bit = *self.masks.entry(bits).or_insert_with(variable);
        Some(word(self.values.terms.ballot(bit, high)))
    }

    /// The lanes that are active in the input.
    fn active(&mut self, joined: &File) -> Option<Set> {
        let terms = &mut self.values.terms;
        let mut bit = |file: &File| {
            let [low, high] = Slot::EXEC.map(|slot| whole(find(file, slot)?.cases.first()?.1));
            Some(terms.mask_bit([low?, if terms.wave_size() == 64 { high? } else { low? }]))
        };
        let incoming = self.edges.iter().map(|(_, edge)| bit(&edge.files[0])).collect::<Option<_>>()?;
        Some(Set { joined: bit(joined)?, incoming })
    }

    fn cases(&mut self, location: Location, groups: &[Set]) -> Cases {
        let Location { side, slot, .. } = location;
        let incoming = self.incoming(side, slot);
        let need = self.site.surveys[side].need(slot, self.site.points[side]);
        let mut cases = Cases::new();
        let meetings: SmallVec<[_; 4]> =
            incoming.iter().enumerate().map(|(edge, register)| self.meeting(edge, *register, groups)).collect();
        for (number, group) in groups.iter().enumerate().filter(|(_, group)| !lanes::is_empty(group)) {
            let mut joined = [Half::Lost; 2];
            let arrives = (incoming.iter().zip(&meetings).zip(&group.incoming)).filter(|it| *it.1 != Term::FALSE);
            let words = arrives.map(|((register, &meeting), _)| match register {
                Some(register) => self.meetings[meeting][number].map(|case| register.cases[case].1),
                None => Some([Half::Lost; 2]),
            });
            if number == 0 && need != Need::All {
                // These lanes are written before they are read.
            } else if let Some(word) = self.unchanged(words) {
                joined = word;
            } else {
                for (half, pieces) in self.pieces(&incoming, group).into_iter().enumerate() {
                    let kept = self.kept(location, half, &pieces);
                    joined[half] = self.half(location, number, half, pieces, kept);
                }
            }
            match cases.iter_mut().find(|case| case.1 == joined) {
                Some(case) => case.0 = self.values.terms.or(case.0, group.joined),
                None => cases.push((group.joined, joined)),
            }
        }
        if let [only] = &mut cases[..] {
            only.0 = Term::TRUE;
        }
        cases
    }

    /// The number of the [meeting](Self::meetings) of a register's cases on an edge with the groups.
    fn meeting(&mut self, edge: usize, register: Option<&Register>, groups: &[Set]) -> usize {
        let sets: SmallVec<[Term; 4]> = register.into_iter().flat_map(|it| &it.cases).map(|case| case.0).collect();
        *self.meeting_numbers.entry((edge, sets)).or_insert_with_key(|(_, sets)| {
            let only = |group: &Set| {
                let meets =
                    |&case: &usize| sets.len() == 1 || self.values.terms.overlap(sets[case], group.incoming[edge]);
                let mut met = (0..sets.len()).filter(meets);
                met.next().filter(|_| met.next().is_none())
            };
            self.meetings.push(groups.iter().map(only).collect());
            self.meetings.len() - 1
        })
    }

    /// What arrives in the two halves of a register, for one group.
    fn pieces(&mut self, incoming: &[Option<&Register>], group: &Set) -> [Pieces; 2] {
        let terms = &mut self.values.terms;
        let mut halves = [Pieces::new(), Pieces::new()];
        for ((edge, register), &lanes) in (0..).zip(incoming).zip(&group.incoming).filter(|it| *it.1 != Term::FALSE) {
            let cases = register.map_or(&[(Term::TRUE, [Half::Lost; 2])][..], |register| &register.cases);
            let met: SmallVec<[_; 4]> =
                cases.iter().filter(|it| cases.len() == 1 || terms.overlap(it.0, lanes)).collect();
            for (half, pieces) in halves.iter_mut().enumerate() {
                if let Some(first) = met.first().filter(|first| met.iter().all(|it| it.1[half] == first.1[half])) {
                    pieces.push((edge, Term::TRUE, first.1[half]));
                    continue;
                }
                let start = pieces.len();
                for &&(within, word) in &met {
                    let within = terms.and(within, lanes);
                    match pieces[start..].iter_mut().find(|piece| piece.2 == word[half]) {
                        Some(piece) => piece.1 = terms.or(piece.1, within),
                        None => pieces.push((edge, within, word[half])),
                    }
                }
                pieces[start..].sort_unstable();
            }
        }
        halves
    }

    /// Whether a value names only variables of lower ranks.
    fn is_older(&self, half: Half) -> bool {
        matches!(half, Half::Known(term, _) if self.values.terms[term].scope.0 < self.site.rank)
    }

    /// The one value that all pieces have, if it may stay.
    fn kept(&mut self, location: Location, half: usize, pieces: &Pieces) -> Option<Half> {
        let first = pieces.first()?.2;
        let mut others = pieces.iter().filter(|piece| piece.2 != first).peekable();
        if !self.may_stay(first) {
            return None;
        }
        if others.peek().is_none() {
            return Some(first);
        }
        // What a loop left alone when it was last entered, it will likely leave alone again.
        let earlier = find(&self.site.outdated?.files[location.side], location.slot)?;
        let was_held = |value: Half| match location.pin {
            Some(lane) => earlier.pin(lane).is_some_and(|word| word[half] == value),
            None => earlier.cases.iter().any(|case| case.1[half] == value),
        };
        let is_left_alone =
            others.all(|&(edge, _, value)| self.edges[edge as usize].0 && self.is_older(value) && was_held(value));
        self.is_provisional |= is_left_alone;
        is_left_alone.then_some(first)
    }

    /// What one half becomes, unless that is `known` already.
    fn half(&mut self, location: Location, group: usize, half: usize, pieces: Pieces, known: Option<Half>) -> Half {
        let has_lost = pieces.iter().any(|piece| piece.2 == Half::Lost);
        let has_open = pieces.iter().any(|piece| matches!(piece.2, Half::Open(_)));
        let own = |values: &mut Values| {
            let name = Name::Numbered("joined", location.number());
            Half::Known(values.variable(name, 32, group != SHARED, &[]), half == 1)
        };
        let joined = match known {
            Some(known) => known,
            None if has_lost && location.side == 0 => Half::Lost,
            None if has_lost => own(self.values),
            None if has_open => self.open(group, &pieces),
            None => *self.variables.entry((group, pieces.clone())).or_insert_with(|| own(self.values)),
        };
        if location.side == 1 && joined != Half::Lost {
            self.outputs.push((group, pieces, joined));
        }
        joined
    }

    /// What a value of the input becomes that is undefined on some of its ways here.
    fn open(&mut self, group: usize, pieces: &Pieces) -> Half {
        for (number, (group, pieces, _)) in self.outputs.iter().enumerate().skip(self.indexed) {
            pieces
                .iter()
                .for_each(|&(edge, _, value)| self.index.entry((*group, edge, value)).or_default().push(number));
        }
        self.indexed = self.outputs.len();
        let Some(&(edge, _, seed)) = pieces.iter().find(|piece| piece.2 != Half::UNDEFINED) else { return Half::Lost };
        let mut members = Vec::new();
        for value in self.values.members(&seed).to_vec() {
            if self.is_older(value) && pieces.iter().all(|piece| self.values.allows(piece.2, value)) {
                members.push(value);
            }
            for &candidate in self.index.get(&(group, edge, value)).into_iter().flatten() {
                let (_, theirs, joined) = &self.outputs[candidate];
                let agrees = |&(edge, lanes, ours): &Piece| {
                    let mut on_edge = theirs.iter().filter(|piece| piece.0 == edge);
                    on_edge.all(|piece| self.values.allows(ours, piece.2) || !self.values.terms.overlap(lanes, piece.1))
                };
                members.extend(pieces.iter().all(agrees).then_some(*joined));
            }
        }
        self.values.open(members)
    }
}
