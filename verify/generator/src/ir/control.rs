//! Values that come from branches and loops.

use super::Writer;
use super::types::Type;

impl Writer<'_, '_> {
    pub(super) fn label(&mut self) -> String {
        self.names += 1;
        format!("b{}", self.names)
    }

    fn begin(&mut self, label: &str) {
        self.lines.push(format!("{label}:"));
        self.block = label.into();
    }

    /// Runs `write` in a block whose values no later one sees.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.values.len();
        let result = write(self);
        self.values.truncate(outer);
        result
    }

    /// An `if`, or a `switch`, whose arms may have effects, and may leave the function.
    pub(super) fn branch(&mut self, ty: Type, depth: usize) -> String {
        let (join, arms) = (self.label(), self.dice.pick(&[1, 1, 1, 2, 2, 2, 3, 4]));
        let labels: Vec<_> = (0..arms).map(|_| self.label()).collect();
        let mut incoming = Vec::new();
        if arms == 1 {
            let value = self.start(ty);
            let condition = self.value(Type::BOOL, depth);
            incoming.push(format!("[ {value}, %{} ]", self.block));
            self.line(format!("br i1 {condition}, label %{}, label %{join}", labels[0]));
        } else if arms == 2 {
            let condition = self.value(Type::BOOL, depth);
            self.line(format!("br i1 {condition}, label %{}, label %{}", labels[0], labels[1]));
        } else {
            self.switch(&labels, depth);
        }
        for label in labels {
            self.begin(&label);
            if !incoming.is_empty() && self.dice.percent(12) {
                self.scoped(Self::leave);
                continue;
            }
            let value = self.scoped(|it| {
                let value = if it.dice.percent(15) { it.start(ty) } else { it.value(ty, depth) };
                if it.dice.percent(40) {
                    it.keep(ty, &value);
                }
                value
            });
            incoming.push(format!("[ {value}, %{} ]", self.block));
            self.line(format!("br label %{join}"));
        }
        self.begin(&join);
        self.define(ty, format!("phi {ty} {}", incoming.join(", ")))
    }

    /// A switch whose cases lie close together, so that they form ranges, and may wrap around.
    fn switch(&mut self, labels: &[String], depth: usize) {
        let ty = Type::integer(self.dice.pick(&[32, 32, 32, 3, 8, 16, 64]));
        let (value, mut case) =
            (self.value(ty, depth), self.dice.pick(&[0, 0, 1, u128::MAX - 1, (1 << (ty.width - 1)) - 2]));
        let mut cases = String::new();
        for label in labels[1..].iter().cycle().take(labels.len() - 1 + self.dice.below(2)) {
            cases += &format!("{ty} {}, label %{label} ", ty.constant(|| case));
            case = case.wrapping_add(self.dice.pick(&[1, 1, 2]));
        }
        self.line(format!("switch {ty} {value}, label %{} [ {cases}]", labels[0]));
    }

    /// Ends a block with a return of its own, or with `unreachable`.
    fn leave(&mut self) {
        if self.dice.percent(25) {
            return self.line("unreachable".into());
        }
        let ty = self.signature.result;
        let value = self.start(ty);
        self.return_value(&value);
    }

    /// What a `phi` starts from.
    fn start(&mut self, ty: Type) -> String {
        match self.dice.below(20) {
            0 => "poison".into(),
            1..9 => self.constant(ty),
            _ => self.value(ty, 0),
        }
    }

    /// A loop whose values stay visible, so that lanes use them after leaving at different times.
    pub(super) fn repeat(&mut self, ty: Type, depth: usize) -> String {
        let (last, first) = (self.index_below(4, 0), self.start(ty));
        let (before, header, exit) = (self.block.clone(), self.label(), self.label());
        self.line(format!("br label %{header}"));
        self.begin(&header);
        let phis = self.lines.len();
        let (counter, carried) = (self.define(Type::I32, String::new()), self.define(ty, String::new()));
        let value = self.step(ty, &carried, depth);
        let next = self.define(Type::I32, format!("add i32 {counter}, 1"));
        // It is the same in all lanes of one iteration, and differs between lanes after the loop.
        let is_odd = self.dice.percent(40).then(|| self.define(Type::BOOL, format!("trunc i32 {counter} to i1")));
        let mut again = self.emit(format!("icmp ult i32 {counter}, {last}"));
        if self.dice.percent(40) {
            let other = self.value(Type::BOOL, depth.min(1));
            again = self.emit(format!("and i1 {again}, {other}"));
        }
        self.line(format!("br i1 {again}, label %{header}, label %{exit}"));
        self.lines[phis] += &format!("phi i32 [ 0, %{before} ], [ {next}, %{} ]", self.block);
        self.lines[phis + 1] += &format!("phi {ty} [ {first}, %{before} ], [ {value}, %{} ]", self.block);
        self.begin(&exit);
        let (inner, name) = match is_odd {
            Some(name) => (Type::BOOL, name),
            None if self.dice.percent(50) => return value,
            None => (Type::I32, next),
        };
        let other = self.user_of(inner, name, ty);
        self.combined(ty, &other, &value)
    }

    /// A value that depends on `earlier`.
    fn step(&mut self, ty: Type, earlier: &str, depth: usize) -> String {
        if self.dice.percent(30) {
            return self.user_of(ty, earlier.into(), ty);
        }
        let other = self.value(ty, depth);
        self.combined(ty, &other, earlier)
    }

    /// Blocks with any edges, irreducible ones too. Each passes on a value, and a count of the blocks that have run. An
    /// edge leads back only while that count is low, so loops end.
    pub(super) fn graph(&mut self, ty: Type) -> String {
        let count = 3 + self.dice.below(4);
        let labels: Vec<_> = (0..=count).map(|_| self.label()).collect();
        let first = self.start(ty);
        let (mut edges, mut phis) = (vec![(0, self.block.clone(), [first, "0".into()])], Vec::new());
        self.line(format!("br label %{}", labels[0]));
        for at in 0..count {
            self.begin(&labels[at]);
            phis.push(self.lines.len());
            self.scoped(|it| {
                let (carried, steps) = (it.define(ty, String::new()), it.define(Type::I32, String::new()));
                let value = if it.dice.percent(70) { it.step(ty, &carried, 0) } else { carried };
                let (steps, mut condition) =
                    (it.define(Type::I32, format!("add i32 {steps}, 1")), it.value(Type::BOOL, 0));
                let other = (at + 2 + it.dice.below(count)) % (count + 1);
                if other <= at {
                    let is_early = it.emit(format!("icmp ult i32 {steps}, 9"));
                    condition = it.emit(format!("and i1 {condition}, {is_early}"));
                }
                it.line(format!("br i1 {condition}, label %{}, label %{}", labels[other], labels[at + 1]));
                edges.extend([other, at + 1].map(|to| (to, it.block.clone(), [value.clone(), steps.clone()])));
            });
        }
        let phi = |to: usize, which: usize| {
            let incoming = edges
                .iter()
                .filter(|edge| edge.0 == to)
                .map(|(_, from, values)| format!("[ {}, %{from} ]", values[which]));
            format!("phi {} {}", [ty, Type::I32][which], incoming.collect::<Vec<_>>().join(", "))
        };
        for (to, line) in phis.into_iter().enumerate() {
            (0..2).for_each(|which| self.lines[line + which] += &phi(to, which));
        }
        self.begin(&labels[count]);
        self.define(ty, phi(count, 0))
    }
}
