//! Makes a counterexample small: few lanes, few inputs that are not 0, and small values.
//!
//! Every simpler input is confirmed afresh, and may show another difference than the one that was found first.

use std::time::Instant;

use gcn_tv_semantics::concrete::{Input, LANES, lanes_of};

use super::{Pair, Trial};

/// The most steps that shrinking takes.
const STEPS: u64 = 1 << 19;

/// It leaves the time of so many trials: one more of its own, and the explanation.
const RESERVED_TRIALS: u32 = 4;

/// The most dwords whose values are made smaller one by one.
const DWORDS: usize = 32;

/// A simpler input than `input`, which must be a counterexample, that is one too.
pub(super) fn shrink(pair: &mut Pair, input: Input, step_limit: u64) -> Input {
    let mut shrinker =
        Shrinker { last_step: pair.steps + STEPS, pair, best: input, step_limit, lane: None, is_visible: false };
    shrinker.accepts(|_| ());
    shrinker.accepts(|input| input.seed = 0);
    shrinker.fewer_lanes();
    shrinker.accepts(|input| input.memory.retain(|&(_, event), _| event == 0));
    for _ in 0..2 {
        shrinker.drop_all(|input| input.memory.keys().copied().collect(), |input, key| _ = input.memory.remove(&key));
        shrinker
            .drop_all(|input| input.registers.keys().copied().collect(), |input, key| _ = input.registers.remove(&key));
        shrinker.smaller_registers();
    }
    for key in shrinker.best.memory.keys().copied().take(DWORDS).collect::<Vec<_>>() {
        shrinker.smaller(shrinker.best.memory[&key], |input, value| _ = input.memory.insert(key, value));
    }
    shrinker.best
}

struct Shrinker<'s, 'a> {
    pair: &'s mut Pair<'a>,
    best: Input,
    step_limit: u64,
    last_step: u64,
    /// The lane that shows the difference on `best`.
    lane: Option<u8>,
    /// Whether that is a difference in values, which is worth keeping.
    is_visible: bool,
}

impl Shrinker<'_, '_> {
    fn is_spent(&self) -> bool {
        self.pair.steps >= self.last_step
            || Instant::now() + RESERVED_TRIALS * self.pair.trial_time >= self.pair.deadline
    }

    /// Keeps an edit if it leaves a counterexample.
    fn accepts(&mut self, edit: impl FnOnce(&mut Input)) -> bool {
        if self.is_spent() {
            return false;
        }
        let mut input = self.best.clone();
        edit(&mut input);
        if input.exec == 0 {
            return false;
        }
        self.pair.steps += input.memory.len() as u64 / 16;
        let Trial::Differs(difference) = self.pair.confirm(&mut input, self.step_limit) else { return false };
        if self.is_visible && !difference.is_visible {
            return false;
        }
        (self.best, self.lane, self.is_visible) = (input, difference.lane, difference.is_visible);
        true
    }

    fn fewer_lanes(&mut self) {
        let lane = self.lane.map_or(self.best.exec.trailing_zeros() as usize, usize::from);
        if !self.accepts(|input| input.exec = 1 << lane) {
            self.drop_all(|input| lanes_of(input.exec).collect(), |input, lane| input.exec &= !(1 << lane));
        }
        // Where it does not matter which lanes they are, make them the first.
        let lanes: Vec<usize> = lanes_of(self.best.exec).collect();
        self.accepts(|input| {
            input.exec = u64::MAX >> (LANES - lanes.len());
            for (_, values) in input.registers.iter_mut().filter(|(register, _)| register.is_vector()) {
                lanes.iter().enumerate().for_each(|(to, &from)| values.swap(to, from));
            }
        });
    }

    /// Drops as many items as it can, in ever shorter runs.
    fn drop_all<T: Copy>(&mut self, list: impl Fn(&Input) -> Vec<T>, drop: impl Fn(&mut Input, T)) {
        let mut length = list(&self.best).len();
        while length > 0 && !self.is_spent() {
            for run in list(&self.best).rchunks(length) {
                self.accepts(|input| run.iter().for_each(|&item| drop(input, item)));
            }
            length = length.min(list(&self.best).len() + 1) / 2;
        }
    }

    fn smaller_registers(&mut self) {
        for register in self.best.registers.keys().copied().collect::<Vec<_>>() {
            let set = |input: &mut Input, lane: usize, value| {
                input.registers.entry(register).and_modify(|lanes| lanes[lane] = value);
            };
            let in_use = |input: &Input| (0..LANES).filter(|&lane| input.registers[&register][lane] != 0).collect();
            let unread = if register.is_vector() { self.pair.before.program.wave_size as usize } else { 1 };
            (unread..LANES).for_each(|lane| set(&mut self.best, lane, 0));
            self.accepts(|input| lanes_of(!input.exec & !u64::from(unread == 1)).for_each(|lane| set(input, lane, 0)));
            self.drop_all(in_use, |input, lane| set(input, lane, 0));
            let lanes: Vec<usize> = in_use(&self.best);
            for &lane in lanes.iter().take(4) {
                self.smaller(self.best.registers[&register][lane], |input, value| set(input, lane, value));
            }
        }
    }

    /// Replaces a value by the first of some rounder ones that works.
    fn smaller(&mut self, value: u32, set: impl Fn(&mut Input, u32)) {
        let top_bit = value.checked_ilog2().map_or(0, |bit| 1 << bit);
        let looks_like_a_float = (0x3c..0x44).contains(&(value >> 24 & 0x7f));
        let rounder = if looks_like_a_float {
            [1_f32.to_bits(), value & 0xff80_0000, value & 0xffe0_0000, value & 0xffff_0000, 1, 2, 4, 16]
        } else {
            [1, 2, 4, 16, value & 0xff, top_bit, value & 0xffff, value & 0xffff_0000]
        };
        for candidate in rounder.into_iter().take_while(|&candidate| candidate != value) {
            if candidate != 0
                && (candidate < value || looks_like_a_float)
                && self.accepts(|input| set(input, candidate))
            {
                return;
            }
        }
    }
}
