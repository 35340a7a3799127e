//! The IR of a MIR file: which function a machine function belongs to, and how the IR is printed with it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use gcn_tv_ir::{self as ir, Linkage, spell, tokens, unquote};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::CallingConvention;

pub(crate) struct IrModule {
    /// All that could be read of it.
    pub module: Arc<ir::Module>,
    /// For the name of each type, global and node, with its sigil, its place among the module's assignments.
    assignments: OnceLock<FxHashMap<String, std::ops::Range<usize>>>,
}

impl fmt::Debug for IrModule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("IrModule").field("bytes", &self.module.text().len()).finish_non_exhaustive()
    }
}

impl From<Arc<ir::Module>> for IrModule {
    fn from(module: Arc<ir::Module>) -> Self {
        Self { module, assignments: OnceLock::new() }
    }
}

impl IrModule {
    /// Reads indented IR. `None` means that a function is not closed.
    pub fn new(written: &str) -> Option<Self> {
        let is_clean = memchr::memchr2(b'\r', b'\t', written.as_bytes()).is_none() && written.ends_with('\n');
        let cleaned = || written.lines().flat_map(|line| ["  ", line.trim(), "\n"]).collect::<String>();
        let (module, _) =
            if is_clean { ir::Module::parse_partly(written) } else { ir::Module::parse_partly(&cleaned()) };
        (!module.is_cut_off).then(|| Arc::new(module).into())
    }

    /// The index of the function called `name`, if it has a body.
    pub fn find(&self, name: &str) -> Option<usize> {
        // A function without a name is `@0` in the IR.
        let index = self.module.function_index(if name.is_empty() { "0" } else { name })?;
        self.module.functions[index].is_definition().then_some(index)
    }

    /// The index of the function without a name whose machine function has `earlier` such before it.
    ///
    /// llc writes functions in the order of the IR, except that callees come first.
    pub fn unnamed(&self, earlier: usize) -> Result<Option<usize>, &'static str> {
        let is_numbered = |function: &&ir::Function| function.name.bytes().all(|byte| byte.is_ascii_digit());
        let unnamed: Vec<_> = self.module.definitions().filter(is_numbered).map(|function| &function.name).collect();
        let is_called = |name: &&ir::Name| self.module.text().matches(&format!("@{name}(")).count() > 1;
        if unnamed.len() > 1 && unnamed.iter().any(is_called) {
            return Err("functions without a name cannot be told apart if one is called; \
                        `opt -passes=name-anon-globals` names them in the IR");
        }
        Ok(unnamed.get(earlier).and_then(|name| self.find(name)))
    }

    pub fn triple(&self) -> Option<&str> {
        Some(&*self.module.triple).filter(|triple| !triple.is_empty())
    }

    /// The value of a string attribute of a function.
    pub fn attribute(&self, index: usize, key: &str) -> Option<&str> {
        self.module.functions[index].attributes.string(key)
    }

    /// The text that defines the type, global or metadata node called `name`, which includes its sigil.
    pub(super) fn assignment(&self, name: &str) -> Option<&str> {
        let text = self.module.text();
        let key = |name: &str| name.chars().take(1).chain(unquote(name).chars()).collect::<String>();
        let entry = |assignment: &str| {
            let (name, equals) = tokens(assignment).zip(tokens(assignment).skip(1)).next()?;
            let offset = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
            Some((key(name), offset(equals) + equals.len()..offset(assignment) + assignment.len()))
        };
        let all = self.assignments.get_or_init(|| self.module.assignments().filter_map(entry).collect());
        Some(&text[all.get(&key(name))?.clone()])
    }

    pub fn convention(&self, index: usize) -> CallingConvention {
        use ir::CallingConvention::*;
        match self.module.functions[index].convention {
            Kernel | SpirKernel => CallingConvention::Kernel,
            Gfx | GfxWholeWave => CallingConvention::Graphics,
            Ps => CallingConvention::PixelShader,
            CsChain | CsChainPreserve => CallingConvention::Chain,
            Vs | Gs | Cs | Hs | Ls | Es => CallingConvention::Shader,
            C | Fast | Cold | SpirFunction | Other => CallingConvention::Callable,
        }
    }

    /// Appends the IR for these machine functions, each given by its definition and its name.
    ///
    /// llc makes up an empty machine function for any other definition, and passes may crash on that. So the others
    /// become declarations. A machine function that was renamed gets a copy of its definition.
    pub fn write<'a>(&self, out: &mut String, functions: impl Iterator<Item = (usize, &'a str)>) {
        let (module, start) = (&self.module, out.len());
        let mut names = vec![Vec::new(); module.functions.len()];
        functions.for_each(|(index, name)| names[index].push(name));
        let copies: FxHashSet<_> = names.iter().flatten().copied().collect();
        let needs_bodies =
            || module.assignments().flat_map(tokens).any(|token| matches!(token, "alias" | "ifunc" | "blockaddress"));
        let (mut may_declare, mut done) = (None, 0);
        for (index, (function, names)) in module.functions.iter().zip(names).enumerate() {
            if !function.is_definition() {
                continue;
            }
            out.push_str(module.text_of(&(done..function.span.start)));
            done = function.span.end;
            let is_own = |name: &&str| self.find(name) == Some(index);
            if names.iter().any(is_own) || !*may_declare.get_or_insert_with(|| !needs_bodies()) {
                out.push_str(module.text_of(&function.span));
            } else if !copies.contains(&*function.name) {
                self.declare(out, function);
            }
            let indent =
                module.text()[..function.span.start as usize].rsplit(|it| it != ' ').next().unwrap_or_default();
            for name in names.into_iter().filter(|name| !is_own(name)) {
                let around = [function.span.start..function.name_span.start, function.name_span.end..done];
                out.extend(["\n", indent, module.text_of(&around[0]), &spell('@', name), module.text_of(&around[1])]);
            }
        }
        out.push_str(&module.text()[done as usize..]);
        // IR that did not come from a MIR file.
        if module.text().lines().any(|line| line.starts_with("define")) {
            let plain = out.split_off(start);
            out.extend(plain.lines().flat_map(|line| ["  ", line, "\n"]));
        }
    }

    fn declare(&self, out: &mut String, function: &ir::Function) {
        let text = |span| self.module.text_of(&span);
        let words = text(function.span.start..function.name_span.start).split_whitespace().skip(1);
        out.push_str("declare");
        for word in words.filter(|word| Linkage::from_keyword(word).is_none()) {
            out.extend([" ", word]);
        }
        out.extend([" ", text(function.name_span.start..function.parameters_end)]);
        let attributes = tokens(text(function.parameters_end..function.span.end)).take_while(|&token| token != "{");
        for group in attributes.filter(|token| token.starts_with('#')) {
            out.extend([" ", group]);
        }
    }
}
