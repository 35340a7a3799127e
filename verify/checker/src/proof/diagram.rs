//! Reduced, ordered decision diagrams over numbered variables. Equal functions have the same diagram.

use hashbrown::HashTable;

/// A diagram: an index into [`Table::nodes`].
pub(super) type Bit = u32;

pub(super) const FALSE: Bit = 0;
pub(super) const TRUE: Bit = 1;

/// How many choices are remembered at first. Most tables stay small.
const FIRST_CHOICES: usize = 256;

pub(super) struct Table {
    /// A variable, and the diagrams if it is set and if it is clear. The highest variable is at the top.
    nodes: Vec<[u32; 3]>,
    numbers: HashTable<Bit>,
    /// Recent choices with their results. A new one replaces that with the same hash.
    choices: Vec<([Bit; 3], Bit)>,
    /// How many more choices may be worked out.
    pub steps: usize,
}

fn hash([a, b, c]: [u32; 3]) -> u64 {
    let mixed =
        (u64::from(a) << 42 ^ u64::from(b) << 21 ^ u64::from(c) ^ u64::from(a)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 32
}

impl Table {
    pub fn new(steps: usize) -> Self {
        // A constant condition is never looked up, so it marks a free place.
        Self {
            nodes: vec![[0; 3]; 2],
            numbers: HashTable::new(),
            choices: vec![([FALSE; 3], FALSE); FIRST_CHOICES],
            steps,
        }
    }

    pub fn top(&self, bit: Bit) -> [u32; 3] {
        self.nodes[bit as usize]
    }

    /// `if condition { then } else { otherwise }`, unless the steps are used up.
    pub fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Option<Bit> {
        let then = if then == condition { TRUE } else { then };
        let otherwise = if otherwise == condition { FALSE } else { otherwise };
        let key = match [condition, then, otherwise] {
            [TRUE, result, _] | [FALSE, _, result] | [result, TRUE, FALSE] => return Some(result),
            _ if then == otherwise => return Some(then),
            key => key,
        };
        let (known, result) = *self.place(key);
        if known == key {
            return Some(result);
        }
        self.steps = self.steps.checked_sub(1)?;
        let nodes = [self.top(key[0]), self.top(key[1]), self.top(key[2])];
        let top = nodes[0][0].max(nodes[1][0]).max(nodes[2][0]);
        let part = |at: usize, arm: usize| if nodes[at][0] == top { nodes[at][arm] } else { key[at] };
        let set = self.choose(part(0, 1), part(1, 1), part(2, 1))?;
        let clear = self.choose(part(0, 2), part(1, 2), part(2, 2))?;
        let result = self.node(top, set, clear);
        *self.place(key) = (key, result);
        Some(result)
    }

    fn place(&mut self, key: [Bit; 3]) -> &mut ([Bit; 3], Bit) {
        let at = hash(key) as usize & (self.choices.len() - 1);
        &mut self.choices[at]
    }

    pub fn node(&mut self, variable: u32, set: Bit, clear: Bit) -> Bit {
        if set == clear {
            return set;
        }
        let (node, nodes) = ([variable, set, clear], &mut self.nodes);
        if let Some(&bit) = self.numbers.find(hash(node), |&bit| nodes[bit as usize] == node) {
            return bit;
        }
        let bit = nodes.len() as Bit;
        nodes.push(node);
        self.numbers.insert_unique(hash(node), bit, |&bit| hash(nodes[bit as usize]));
        if nodes.len() > self.choices.len() {
            self.choices = self.choices.repeat(4);
            self.numbers.reserve(2 * nodes.len(), |&bit| hash(nodes[bit as usize]));
        }
        bit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The truth tables of six variables, as the bits of a word.
    const VARIABLES: [u64; 6] = [
        0xaaaa_aaaa_aaaa_aaaa,
        0xcccc_cccc_cccc_cccc,
        0xf0f0_f0f0_f0f0_f0f0,
        0xff00_ff00_ff00_ff00,
        0xffff_0000_ffff_0000,
        0xffff_ffff_0000_0000,
    ];

    #[test]
    fn diagrams_are_equal_just_if_their_truth_tables_are() {
        let (mut table, mut random) = (Table::new(usize::MAX), fastrand::Rng::with_seed(0));
        let mut known = vec![(FALSE, 0), (TRUE, u64::MAX)];
        known.extend((1..).zip(VARIABLES).map(|(variable, truths)| (table.node(variable, TRUE, FALSE), truths)));
        for _ in 0..1500 {
            let [a, b, c] = [(); 3].map(|()| known[random.usize(..known.len())]);
            let made = (table.choose(a.0, b.0, c.0).unwrap(), a.1 & b.1 | !a.1 & c.1);
            assert!(known.iter().all(|other| (other.0 == made.0) == (other.1 == made.1)));
            known.push(made);
        }
        assert!(table.choices.len() > FIRST_CHOICES, "the table has grown");
    }
}
