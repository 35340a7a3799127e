//! One function of LLVM IR as text, with the definitions that it needs.

use std::collections::{BTreeSet, HashMap};

use gcn_tv_ir::{Module, Operation, tokens};

use super::types::Type;

/// A function called `@f`. Several with the same origin can share a module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    pub(super) function: String,
    /// The types, globals, other functions, attribute groups and metadata that it may name.
    pub(super) surroundings: Vec<String>,
}

/// The name that a definition of the module gives.
fn defined_name(entity: &str) -> &str {
    let is_function = entity.starts_with("de");
    tokens(entity)
        .find(|token| if is_function { token.starts_with('@') } else { token.starts_with(['%', '@', '!', '#', '$']) })
        .unwrap_or_default()
}

/// `text` with some tokens replaced.
pub(super) fn substitute(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (token, new) in tokens(text).filter_map(|token| Some((token, replacement(token)?))) {
        let start = token.as_ptr() as usize - text.as_ptr() as usize;
        out.extend([&text[done..start], &new]);
        done = start + token.len();
    }
    out + &text[done..]
}

impl Sample {
    /// Each function of a module that can be read, without its debug information.
    pub fn all_of(text: &str) -> Vec<Self> {
        let (module, _) = Module::parse_partly(text);
        let groups = text.lines().filter(|line| line.starts_with("attributes #") || line.starts_with('$'));
        let functions = module.functions.iter().map(|function| module.text_of(&function.span));
        let entities: Vec<_> =
            module.assignments().chain(functions).chain(groups).map(without_debug_information).collect();
        let sample = |function: &gcn_tv_ir::Function| {
            let own = module.text_of(&function.name_span);
            let others = entities.iter().filter(|entity| defined_name(entity) != own).cloned();
            let function = super::edits::normalized(&module, function)?;
            let rename =
                |token: &str| (token == own).then(|| "@f".into()).or((token == "@f").then(|| "@f.other".into()));
            let surroundings =
                others.map(|it| substitute(&it, |token| (token == "@f").then(|| "@f.other".into()))).collect();
            Some(Self { function: substitute(&without_debug_information(&function), rename), surroundings }.pruned())
        };
        module.definitions().filter_map(sample).collect()
    }

    /// Without the surroundings that it does not need.
    pub(super) fn pruned(self) -> Self {
        let mut unused: HashMap<_, _> =
            self.surroundings.iter().enumerate().map(|(at, it)| (defined_name(it), at)).collect();
        let (mut needed, mut pending) = (BTreeSet::new(), vec![&self.function]);
        while let Some(text) = pending.pop() {
            for at in tokens(text).filter_map(|token| unused.remove(token)) {
                needed.insert(at);
                pending.push(&self.surroundings[at]);
            }
        }
        Self { surroundings: needed.into_iter().map(|at| self.surroundings[at].clone()).collect(), ..self }
    }

    /// A module of the samples, which are called `f0`, `f1` and so on.
    pub fn module<'a>(samples: impl IntoIterator<Item = &'a Self>) -> String {
        Self::numbered_module(samples.into_iter().enumerate())
    }

    /// The same, with a number for each name.
    pub fn numbered_module<'a>(samples: impl IntoIterator<Item = (usize, &'a Self)>) -> String {
        let (mut text, mut surroundings, mut seen) = (String::new(), Vec::new(), BTreeSet::new());
        for (index, sample) in samples {
            text += &substitute(&sample.function, |token| (token == "@f").then(|| format!("@f{index}")));
            text += "\n\n";
            surroundings.extend(sample.surroundings.iter().filter(|entity| seen.insert(defined_name(entity))));
        }
        // llc reads a type only after its definition.
        let (types, others): (Vec<_>, Vec<_>) = surroundings.into_iter().partition(|entity| entity.starts_with('%'));
        let lines = |entities: Vec<&String>| entities.into_iter().flat_map(|entity| [entity, "\n"]).collect::<String>();
        lines(types) + &text + &lines(others)
    }

    /// What reduction lowers: the number of its lines, and then of its characters.
    pub fn size(&self) -> (usize, usize) {
        (self.function.lines().filter(|line| line.starts_with(' ')).count(), self.function.len())
    }

    /// The opcodes and intrinsics that it has, and those of its types that few instructions take: `bfloat`, and `iN` for any
    /// odd width.
    pub fn operations(&self) -> BTreeSet<String> {
        let (module, _) = Module::parse_partly(&Self::module([self]));
        let body = module.function("f0").and_then(|function| module.body(function).ok());
        let name = |instruction: &gcn_tv_ir::Instruction| match &instruction.operation {
            Operation::Ret { .. } => None,
            Operation::Call(call) => {
                Some(call.callee_name().and_then(|it| it.strip_prefix("llvm.")).map_or("call".into(), |name| {
                    name.split('.').filter(|part| Type::named(part).is_none()).collect::<Vec<_>>().join(".")
                }))
            }
            _ => tokens(module.text_of(&instruction.span)).find(|it| !it.starts_with(['%', '='])).map(Into::into),
        };
        let is_rare = |ty: &&str| {
            *ty == "bfloat"
                || Type::named(ty).is_some_and(|it| it.is_integer() && !matches!(it.width, 1 | 8 | 16 | 32 | 64))
        };
        let types = tokens(&self.function).filter(is_rare).map(|ty| if ty == "bfloat" { ty } else { "iN" }.into());
        body.into_iter().flat_map(|body| &body.instructions).filter_map(name).chain(types).collect()
    }
}

/// A node of debug information belongs to one function, and so cannot be on its copies.
fn without_debug_information(text: &str) -> String {
    let mut parts = text.split("!dbg !");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |out, part| {
        out.trim_end_matches([',', ' ']).to_owned() + part.trim_start_matches(|it: char| it.is_ascii_digit())
    })
}
