//! Small changes to a [`Sample`]: random ones, to find faults near a function, and simplifying ones, to reduce it.
//!
//! A value is only ever replaced by one that dominates it, so llc's verifier takes what the reader's type check takes.

use std::collections::HashSet;

use gcn_tv_ir::{self as ir, Module, Operation, Value, spell, tokens};

use super::expressions::FAMILIES;
use super::sample::{Sample, substitute};
use super::types::Type;
use crate::Dice;

const FLAGS: [&str; 14] = [
    "nuw", "nsw", "exact", "disjoint", "nneg", "inbounds", "nnan", "ninf", "nsz", "contract", "volatile", "inreg",
    "signext", "zeroext",
];

#[derive(Clone)]
struct Line {
    /// With its `%`.
    result: Option<String>,
    ty: ir::Type,
    /// What follows the `=`.
    text: String,
    /// The values that it takes, with their types. A `phi`'s do not dominate it, and are left out.
    operands: Vec<(String, ir::Type)>,
    /// Whether it may go once nothing uses it.
    is_pure: bool,
}

/// A function in parts.
#[derive(Clone)]
struct Draft {
    /// What stands before its result, and after its parameters.
    around: [String; 2],
    result: String,
    name: String,
    parameters: Vec<String>,
    blocks: Vec<(String, Vec<Line>)>,
}

/// The text of a function with a name for each value and block, and a line for each instruction.
pub(super) fn normalized(module: &Module, function: &ir::Function) -> Option<String> {
    Some(Draft::new(module, function)?.text())
}

/// A number would have to change whenever a value goes.
fn named(token: &str) -> Option<String> {
    token.strip_prefix('%').filter(|name| name.parse::<u32>().is_ok()).map(|number| format!("%n{number}"))
}

impl Draft {
    fn new(module: &Module, function: &ir::Function) -> Option<Self> {
        let body = module.body(function).ok().filter(|_| !function.is_variadic)?;
        let name = |name: &str| named(&spell('%', name)).unwrap_or_else(|| spell('%', name));
        let line = |instruction: &ir::Instruction| {
            let text = module.text_of(&instruction.span);
            let text = if text.starts_with('%') { text.split_once('=').map_or(text, |it| it.1) } else { text };
            let operands = instruction.operation.operands().into_iter().filter_map(|operand| match operand.value {
                Value::Local(id) => Some((name(&body[id].name), operand.ty.clone())),
                _ => None,
            });
            let is_pure = match &instruction.operation {
                Operation::Load { access, .. } => !access.is_volatile,
                Operation::Call(call) => {
                    call.callee_name().is_some_and(|it| it.starts_with("llvm.") && !it.contains("atomic"))
                }
                Operation::AtomicRmw { .. } | Operation::CmpXchg { .. } => false,
                _ => true,
            };
            let is_phi = matches!(instruction.operation, Operation::Phi { .. });
            Line {
                result: instruction.result.map(|id| name(&body[id].name)),
                ty: instruction.ty.clone(),
                text: substitute(&text.split_whitespace().collect::<Vec<_>>().join(" "), named),
                operands: operands.filter(|_| !is_phi).collect(),
                is_pure: is_pure && instruction.result.is_some(),
            }
        };
        let parameter = |it: &ir::Parameter| {
            let attribute = |it: &ir::Attribute| match &it.value {
                ir::AttributeValue::None if !matches!(&*it.name, "returned" | "nocapture") => {
                    Some(format!(" {}", it.name))
                }
                ir::AttributeValue::Type(ty) => Some(format!(" {}({ty})", it.name)),
                _ => None,
            };
            format!("{}{} {}", it.ty, it.attributes.iter().filter_map(attribute).collect::<String>(), name(&it.name))
        };
        let rest = module.text_of(&(function.parameters_end..function.span.end));
        let brace = tokens(rest).find(|token| *token == "{")?.as_ptr() as usize - rest.as_ptr() as usize;
        let convention = Some(function.convention.keyword()).filter(|it| it.contains('_')).map(|it| format!("{it} "));
        let extension = ["signext", "zeroext"].into_iter().find(|it| function.result_attributes.has(it));
        Some(Self {
            around: [convention.unwrap_or_default(), rest[..brace].trim_end().replace(" comdat", "")],
            result: extension.map(|it| format!("{it} ")).unwrap_or_default() + &function.result.to_string(),
            name: module.text_of(&function.name_span).into(),
            parameters: function.parameters.iter().map(parameter).collect(),
            blocks: body
                .blocks
                .iter()
                .map(|it| (name(&it.name), it.instructions().map(|id| line(&body[id])).collect()))
                .collect(),
        })
    }

    fn text(&self) -> String {
        let Self { around: [convention, rest], result, name, .. } = self;
        let mut text = format!("define {convention}{result} {name}({}){rest} {{\n", self.parameters.join(", "));
        for (label, lines) in &self.blocks {
            text += &format!("{}:\n", &label[1..]);
            for line in lines {
                text += &format!(
                    "  {}{}\n",
                    line.result.as_ref().map(|it| format!("{it} = ")).unwrap_or_default(),
                    line.text
                );
            }
        }
        text + "}"
    }

    fn lines(&mut self) -> impl Iterator<Item = &mut Line> {
        self.blocks.iter_mut().flat_map(|block| &mut block.1)
    }

    /// The block and the position of each line.
    fn places(&self) -> Vec<(usize, usize)> {
        self.blocks.iter().enumerate().flat_map(|(block, it)| (0..it.1.len()).map(move |at| (block, at))).collect()
    }

    /// Removes a line, and gives its users `value` instead.
    fn replace(&mut self, (block, at): (usize, usize), value: &str) {
        if let Some(old) = self.blocks[block].1.remove(at).result {
            self.lines()
                .for_each(|line| line.text = substitute(&line.text, |token| (token == old).then(|| value.into())));
        }
    }

    fn successors(&self, block: usize) -> Vec<&str> {
        let words = tokens(self.blocks[block].1.last().map_or("", |line| &line.text));
        words.clone().zip(words.skip(1)).filter(|it| it.0 == "label").map(|it| it.1).collect()
    }

    /// Drops the blocks that nothing leads to and the entries of each `phi` whose edge is gone, and joins blocks in a row.
    fn tidy_blocks(&mut self) {
        let mut reached = vec![self.blocks[0].0.clone()];
        for next in 0.. {
            let Some(block) = reached.get(next).and_then(|label| self.blocks.iter().position(|it| it.0 == *label))
            else {
                break;
            };
            for label in self.successors(block) {
                reached.extend((!reached.iter().any(|it| it == label)).then(|| label.into()));
            }
        }
        self.blocks.retain(|block| reached.contains(&block.0));
        let mut block = 1;
        while block < self.blocks.len() {
            let label = self.blocks[block].0.clone();
            let edges = (0..self.blocks.len())
                .flat_map(|from| self.successors(from).into_iter().filter(|it| *it == label).map(move |_| from));
            let edges: Vec<_> = edges.collect();
            let sources: Vec<_> = edges.iter().map(|&from| self.blocks[from].0.clone()).collect();
            for at in (0..self.blocks[block].1.len()).rev() {
                let line = &mut self.blocks[block].1[at];
                let Some((head, rest)) = line.text.split_once(" [ ").filter(|it| it.0.starts_with("phi")) else {
                    continue;
                };
                let entries: Vec<_> = rest
                    .rsplit_once(" ]")
                    .unwrap_or_default()
                    .0
                    .split(" ], [ ")
                    .filter_map(|it| it.rsplit_once(", "))
                    .collect();
                let kept: Vec<_> =
                    sources.iter().filter_map(|source| entries.iter().find(|it| it.1 == source)).collect();
                if let [(only, _)] = kept[..] {
                    let only = (*only).to_owned();
                    self.replace((block, at), &only);
                } else {
                    line.text = format!(
                        "{head} {}",
                        kept.iter().map(|(value, from)| format!("[ {value}, {from} ]")).collect::<Vec<_>>().join(", ")
                    );
                }
            }
            match edges[..] {
                [from] if from != block && self.successors(from).len() == 1 => {
                    let (into, lines) = (self.blocks[from].0.clone(), std::mem::take(&mut self.blocks[block].1));
                    self.blocks[from].1.pop();
                    self.blocks[from].1.extend(lines);
                    self.blocks.remove(block);
                    self.lines().for_each(|line| {
                        line.text = substitute(&line.text, |token| (token == label).then(|| into.clone()))
                    });
                }
                _ => block += 1,
            }
        }
    }

    /// Drops the values and parameters that nothing with an effect needs.
    fn drop_unused(&mut self) {
        let mut needed = HashSet::new();
        loop {
            let count = needed.len();
            for line in self.blocks.iter().flat_map(|block| &block.1).rev() {
                if !line.is_pure || line.result.as_ref().is_some_and(|it| needed.contains(it)) {
                    needed.extend(tokens(&line.text).filter(|it| it.starts_with('%')).map(String::from));
                }
            }
            if needed.len() == count {
                break;
            }
        }
        for (_, lines) in &mut self.blocks {
            lines.retain(|line| !line.is_pure || line.result.as_ref().is_some_and(|it| needed.contains(it)));
        }
        self.parameters.retain(|parameter| tokens(parameter).last().is_some_and(|name| needed.contains(name)));
    }

    /// Each draft in which the line at `place` is gone or simpler.
    fn simpler_at(&self, place: (usize, usize)) -> Vec<Self> {
        let (line, mut drafts) = (&self.blocks[place.0].1[place.1], Vec::new());
        let mut add = |edit: &dyn Fn(&mut Self)| {
            drafts.push(self.clone());
            drafts.last_mut().into_iter().for_each(edit);
        };
        if place.1 + 1 == self.blocks[place.0].1.len() {
            for label in Some(self.successors(place.0)).filter(|all| all.len() > 1).into_iter().flatten() {
                add(&|it| it.blocks[place.0].1[place.1].text = format!("br label {label}"));
            }
            return drafts;
        }
        let Some(result) = &line.result else {
            add(&|it| it.replace(place, ""));
            return drafts;
        };
        let is_after_phis = !self.blocks[place.0].1[place.1 + 1].text.starts_with("phi");
        if line.ty.address_space().is_none() && is_after_phis {
            add(&|it| {
                it.around[0] =
                    if it.around[0].is_empty() || it.around[0].contains("kernel") { "" } else { "amdgpu_gfx " }.into();
                it.lines()
                    .filter(|line| line.text.starts_with("ret "))
                    .for_each(|line| line.text = "unreachable".into());
                let text = format!("ret {} {result}", line.ty);
                it.blocks[place.0]
                    .1
                    .splice(place.1 + 1.., [Line { result: None, text, is_pure: false, ..line.clone() }]);
                it.result = line.ty.to_string();
            });
        }
        for (operand, _) in line.operands.iter().filter(|operand| operand.1 == line.ty) {
            add(&|it| it.replace(place, operand));
        }
        for place_in_abi in ["", " inreg"] {
            add(&|it| {
                it.parameters.push(format!("{}{place_in_abi} {result}", line.ty));
                it.blocks[place.0].1.remove(place.1);
            });
        }
        if line.ty.address_space().is_none() {
            add(&|it| it.replace(place, if matches!(line.ty, ir::Type::Integer(_)) { "0" } else { "zeroinitializer" }));
        }
        drafts
    }

    fn mutate(&mut self, dice: &mut Dice) {
        let (block, at) = dice.pick(&self.places());
        let earlier =
            self.blocks[block].1[..at].iter().filter_map(|line| Some((line.result.clone()?, line.ty.clone())));
        let earlier: Vec<_> = earlier.collect();
        let line = &mut self.blocks[block].1[at];
        let words: Vec<_> = tokens(&line.text).collect();
        let family = |word: &str| FAMILIES.iter().find(|family| family.split(' ').any(|it| it == word));
        let is_arithmetic = ir::BinaryOperator::from_keyword(words[0]).is_some() || words[0].ends_with("cmp");
        let operand = dice.choose(&line.operands).cloned();
        let ty = line.operands.first().and_then(|it| match it.1.scalar() {
            ir::Type::Integer(width @ ..=128) => Some(Type::integer(*width).times(it.1.vector_length().unwrap_or(1))),
            ir::Type::Float(format @ (ir::FloatType::Half | ir::FloatType::Float | ir::FloatType::Double)) => {
                Some(Type::float(format.bits()).times(it.1.vector_length().unwrap_or(1)))
            }
            _ => None,
        });
        line.text = match (dice.below(3), operand) {
            (0, _) if !words[0].starts_with("atomic") => {
                let Some((old, family)) = words.iter().find_map(|word| Some((*word, family(word)?))) else { return };
                let new = dice.pick(&family.split(' ').collect::<Vec<_>>());
                substitute(&line.text, |token| {
                    if token == old { Some(new.into()) } else { FLAGS.contains(&token).then(String::new) }
                })
            }
            (1, _) if is_arithmetic => {
                let (Some(ty), Some((head, _))) = (ty, line.text.split_once(", ")) else { return };
                format!("{head}, {}", ty.constant(|| ty.sample(dice)))
            }
            (_, Some((old, ty))) => {
                let alike: Vec<_> = earlier.iter().chain(&line.operands).filter(|it| it.1 == ty).collect();
                let new = &dice.pick(&alike).0;
                substitute(&line.text, |token| (token == old).then(|| new.clone()))
            }
            _ => return,
        };
    }
}

impl Sample {
    fn draft(&self) -> Option<Draft> {
        let (module, _) = Module::parse_partly(&Self::module([self]));
        Some(Draft { name: "@f".into(), ..Draft::new(&module, module.function("f0")?)? })
    }

    /// The sample with another function, if that is well typed.
    fn with(&self, function: String) -> Option<Self> {
        let sample = Self { function, surroundings: self.surroundings.clone() }.pruned();
        sample.draft().map(|_| sample)
    }

    /// With a few operations, constants or operands changed, if that leaves it valid and different.
    pub fn mutated(&self, dice: &mut Dice) -> Option<Self> {
        let mut draft = self.draft()?;
        (0..=dice.below(4)).for_each(|_| draft.mutate(dice));
        self.with(draft.text()).filter(|mutant| mutant != self)
    }

    /// The smaller samples that one edit makes of it, the smallest first.
    pub fn simpler(&self) -> impl Iterator<Item = Self> {
        let texts = self.draft().map(|draft| self.simpler_texts(&draft));
        texts.into_iter().flatten().filter_map(|text| self.with(text))
    }

    fn simpler_texts(&self, draft: &Draft) -> Vec<String> {
        let mut drafts: Vec<_> = draft.places().into_iter().flat_map(|place| draft.simpler_at(place)).collect();
        drafts.extend([draft.clone(), Draft { around: [draft.around[0].clone(), String::new()], ..draft.clone() }]);
        drafts.push(Draft { around: [String::new(), draft.around[1].clone()], ..draft.clone() });
        for attribute in draft.around[1].split(' ').filter(|it| it.starts_with('"')) {
            let rest = draft.around[1].replace(&format!(" {attribute}"), "");
            drafts.push(Draft { around: [draft.around[0].clone(), rest], ..draft.clone() });
        }
        let tidy = |mut draft: Draft| {
            draft.tidy_blocks();
            draft.drop_unused();
            draft.text()
        };
        let without = |flag| self.function.replace(&format!(" {flag} "), " ");
        let texts = drafts.into_iter().map(tidy).chain(FLAGS.map(without));
        let size = |function: &String| Self { function: function.clone(), surroundings: Vec::new() }.size();
        let mut texts: Vec<_> = texts.map(|text| (size(&text), text)).filter(|it| it.0 < self.size()).collect();
        texts.sort();
        texts.dedup();
        texts.into_iter().map(|(_, text)| text).collect()
    }
}
