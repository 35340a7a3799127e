//! A family is a function that makes choices and builds a member. Running it once for each sequence of choices
//! enumerates the family; answering at random samples it.

use gcn_tv_mir::Dialect;

/// The answers to one run's choices.
pub(super) struct Choices {
    /// The dialect that members are written in.
    pub dialect: Dialect,
    /// Each answer, with the number of options that there were.
    path: Vec<(usize, usize)>,
    depth: usize,
    random: Option<fastrand::Rng>,
}

impl Choices {
    /// Starts at the first sequence.
    pub fn in_order(dialect: Dialect) -> Self {
        Self { dialect, path: Vec::new(), depth: 0, random: None }
    }

    pub fn at_random(dialect: Dialect, seed: u64) -> Self {
        Self { random: Some(fastrand::Rng::with_seed(seed)), ..Self::in_order(dialect) }
    }

    /// Moves on to the next sequence, after a run. False if that was the last.
    pub fn advance(&mut self) -> bool {
        self.depth = 0;
        if self.random.is_some() {
            self.path.clear();
            return true;
        }
        while let Some((answer, options)) = self.path.pop() {
            if answer + 1 < options {
                self.path.push((answer + 1, options));
                return true;
            }
        }
        false
    }

    /// The answers of this run, which name the member within its family.
    pub fn name(&self) -> String {
        self.path.iter().map(|(answer, _)| answer.to_string()).collect::<Vec<_>>().join(".")
    }

    /// A number below `options`, which is not 0.
    pub fn below(&mut self, options: usize) -> usize {
        if self.depth == self.path.len() {
            self.path.push((self.random.as_mut().map_or(0, |random| random.usize(..options)), options));
        }
        self.depth += 1;
        self.path[self.depth - 1].0
    }

    pub fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    pub fn of<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.below(N)]
    }

    /// One of the options, if there are any.
    pub fn among<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        let mut options: Vec<_> = options.into_iter().collect();
        (!options.is_empty()).then(|| options.swap_remove(self.below(options.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sequence_comes_once_even_if_later_choices_depend_on_earlier_ones() {
        let mut choices = Choices::in_order(Dialect::default());
        let mut seen = Vec::new();
        loop {
            let first = choices.below(3);
            seen.push((first, choices.among(0..first)));
            if !choices.advance() {
                break;
            }
        }
        assert_eq!(seen, [(0, None), (1, Some(0)), (2, Some(0)), (2, Some(1))]);
    }
}
