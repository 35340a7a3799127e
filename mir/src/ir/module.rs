//! Where things stand in the text of an IR module.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::token::{Tokens, quote_global, unquote};
use crate::CallingConvention;

/// What a definition may say before its name, and a declaration may not.
const LINKAGES: [&str; 7] =
    ["private", "internal", "available_externally", "linkonce", "weak", "linkonce_odr", "weak_odr"];

pub(crate) struct IrModule {
    /// The lines, indented as in the file.
    text: String,
    definitions: Vec<Definition>,
    by_name: FxHashMap<String, usize>,
    /// Each `attributes #N`, by its `#N`.
    groups: FxHashMap<String, Range<usize>>,
    /// The lines that declare functions.
    declarations: Vec<Range<usize>>,
    /// The lines that define types, globals and metadata.
    other_lines: Vec<Range<usize>>,
    /// What follows the `=` of those lines, by the name before it.
    globals: OnceLock<FxHashMap<String, Range<usize>>>,
    triple: Option<String>,
}

/// A function of the IR, as ranges of its text.
struct Definition {
    /// All of its lines.
    whole: Range<usize>,
    name: Range<usize>,
    /// What follows the parameters, up to the body.
    attributes: Range<usize>,
    /// The name and the text of each parameter and instruction, by the name without its `%`.
    locals: OnceLock<FxHashMap<String, [Range<usize>; 2]>>,
}

/// A named value of a function.
pub(super) struct Local<'a> {
    /// With its `%`.
    pub name: &'a str,
    /// The whole parameter, or what follows an instruction's `=`.
    pub text: &'a str,
    pub is_parameter: bool,
}

impl fmt::Debug for IrModule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("IrModule").field("bytes", &self.text.len()).finish_non_exhaustive()
    }
}

fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length + 1)
}

/// The end of the line that closes the brace before `at`.
fn closing_line(text: &str, mut at: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 1;
    while depth > 0 {
        let brace = at + memchr::memchr2(b'{', b'}', &bytes[at..])?;
        let line_start = memchr::memrchr(b'\n', &bytes[at..brace]).map_or(at, |newline| at + newline);
        at = line_end(text, brace);
        for token in Tokens::new(&text[line_start..at]) {
            depth += i64::from(token == "{") - i64::from(token == "}");
        }
    }
    Some(at)
}

/// The two sides of `NAME = TEXT`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let mut tokens = Tokens::new(line);
    let name = tokens.next()?;
    tokens.eat("=").then_some((name, tokens.rest))
}

impl Definition {
    fn read(text: &str, start: usize) -> Option<Self> {
        let mut tokens = Tokens::new(&text[start..]);
        let at = |tokens: &Tokens| text.len() - tokens.rest.len();
        let name = tokens.find(|token| token.starts_with('@'))?;
        let name = at(&tokens) - name.len()..at(&tokens);
        tokens.next();
        tokens.items();
        let parameters_end = at(&tokens);
        tokens.find(|token| *token == "{")?;
        let whole = start..closing_line(text, at(&tokens))?;
        Some(Self { whole, name, attributes: parameters_end..at(&tokens) - 1, locals: OnceLock::new() })
    }
}

impl IrModule {
    /// Finds the parts of indented IR. `None` means that a function is not closed.
    pub fn new(written: &str) -> Option<Self> {
        let is_clean = memchr::memchr2(b'\r', b'\t', written.as_bytes()).is_none() && written.ends_with('\n');
        let text: String = if is_clean {
            written.into()
        } else {
            written.lines().flat_map(|line| ["  ", line.trim(), "\n"]).collect()
        };
        let mut module = Self {
            text: String::new(),
            definitions: Vec::new(),
            by_name: FxHashMap::default(),
            groups: FxHashMap::default(),
            declarations: Vec::new(),
            other_lines: Vec::new(),
            globals: OnceLock::new(),
            triple: None,
        };
        let mut start = 0;
        while start < text.len() {
            let mut end = line_end(&text, start);
            let mut tokens = Tokens::new(&text[start..end]);
            match tokens.next() {
                Some("define") => {
                    let definition = Definition::read(&text, start)?;
                    end = definition.whole.end;
                    module.by_name.insert(unquote(&text[definition.name.clone()]).into(), module.definitions.len());
                    module.definitions.push(definition);
                }
                Some("declare") => module.declarations.push(start..end),
                Some("attributes") => _ = module.groups.insert(tokens.next().unwrap_or_default().into(), start..end),
                Some("target") if tokens.eat("triple") => {
                    module.triple = tokens.nth(1).map(|name| unquote(name).into())
                }
                Some(name) if name.starts_with(['%', '@', '!']) => module.other_lines.push(start..end),
                _ => {}
            }
            start = end;
        }
        Some(Self { text, ..module })
    }

    /// The index of the function called `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        // A function without a name is `@0` in the IR.
        self.by_name.get(if name.is_empty() { "0" } else { name }).copied()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// The text of each parameter of a function.
    pub(super) fn parameters(&self, index: usize) -> Vec<&str> {
        let definition = &self.definitions[index];
        let mut tokens = Tokens::new(&self.text[definition.name.end..definition.attributes.start]);
        tokens.next();
        tokens.items()
    }

    /// The text of each parameter of a function that is declared or defined, and is named with its `@`.
    pub(super) fn parameters_of(&self, name: &str) -> Vec<&str> {
        if let Some(index) = self.find(&unquote(name)) {
            return self.parameters(index);
        }
        let declarations = self.declarations.iter().map(|line| Tokens::new(&self.text[line.clone()]));
        let mut named = declarations.filter_map(|mut tokens| {
            (tokens.find(|it| it.starts_with('@')) == Some(name) && tokens.eat("(")).then_some(tokens)
        });
        named.next().map_or(Vec::new(), |mut tokens| tokens.items())
    }

    /// Whether a function that is declared, and is named with its `@`, has a `noalias` result.
    pub(super) fn allocates(&self, name: &str) -> bool {
        self.declarations.iter().any(|line| {
            let tokens = Tokens::new(&self.text[line.clone()]);
            tokens.clone().find(|it| it.starts_with('@')) == Some(name)
                && tokens.take_while(|it| !it.starts_with('@')).any(|it| it == "noalias")
        })
    }

    /// The lines of a function's body.
    pub(super) fn body(&self, index: usize) -> &str {
        let definition = &self.definitions[index];
        &self.text[definition.attributes.end..definition.whole.end]
    }

    pub(super) fn is_local(&self, index: usize) -> bool {
        Tokens::new(self.prefix(index)).any(|word| matches!(word, "internal" | "private"))
    }

    /// The words that name a function's calling convention, if it is one of the GPU's.
    pub(super) fn convention_words(&self, index: usize) -> Vec<&str> {
        Tokens::new(self.prefix(index))
            .filter(|word| word.starts_with("amdgpu_") || word.starts_with("spir_"))
            .collect()
    }

    /// The index of the function without a name whose machine function has `earlier` such before it.
    ///
    /// llc writes functions in the order of the IR, except that callees come first.
    pub fn unnamed(&self, earlier: usize) -> Result<Option<usize>, &'static str> {
        let name = |index: usize| &self.text[self.definitions[index].name.clone()];
        let is_numbered = |name: &str| name[1..].bytes().all(|byte| byte.is_ascii_digit());
        let unnamed: Vec<_> = (0..self.definitions.len()).filter(|&index| is_numbered(name(index))).collect();
        let is_called = |&index: &usize| self.text.matches(&format!("{}(", name(index))).count() > 1;
        if unnamed.len() > 1 && unnamed.iter().any(is_called) {
            return Err("functions without a name cannot be told apart if one is called; \
                        `opt -passes=name-anon-globals` names them in the IR");
        }
        Ok(unnamed.get(earlier).copied())
    }

    pub fn triple(&self) -> Option<&str> {
        self.triple.as_deref().filter(|triple| !triple.is_empty())
    }

    /// The whole text, and that of one function.
    pub fn texts(&self, index: usize) -> [&str; 2] {
        [&self.text, &self.text[self.definitions[index].whole.clone()]]
    }

    /// The value of a string attribute of a function.
    pub fn attribute(&self, index: usize, key: &str) -> Option<&str> {
        let own = &self.text[self.definitions[index].attributes.clone()];
        let groups = Tokens::new(own).filter_map(|token| self.groups.get(token));
        let quoted = format!("\"{key}\"");
        [own].into_iter().chain(groups.map(|group| &self.text[group.clone()])).find_map(|text| {
            let mut tokens = Tokens::new(&text[text.find(&quoted)? + quoted.len()..]);
            Some(if tokens.eat("=") { tokens.next()?.trim_matches('"') } else { "" })
        })
    }

    /// The tokens of a function's attributes, with those of its groups in their place.
    pub(super) fn attribute_words(&self, index: usize) -> impl Iterator<Item = &str> {
        Tokens::new(&self.text[self.definitions[index].attributes.clone()]).flat_map(|token| {
            let group = self.groups.get(token).and_then(|group| self.text[group.clone()].split_once('{'));
            Tokens::new(group.map_or(token, |(_, words)| words.trim_end().trim_end_matches('}')))
        })
    }

    /// Where `part`, a slice of the text, stands in it.
    fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr() as usize - self.text.as_ptr() as usize;
        start..start + part.len()
    }

    /// What defines the type, global or metadata node called `name`, which includes its sigil.
    pub(super) fn global(&self, name: &str) -> Option<&str> {
        let globals = self.globals.get_or_init(|| {
            let assignments = self.other_lines.iter().filter_map(|line| assignment(&self.text[line.clone()]));
            assignments.map(|(name, text)| (name.into(), self.range_of(text))).collect()
        });
        Some(&self.text[globals.get(name)?.clone()])
    }

    /// The value of a function that is called `name`, without a sigil.
    pub(super) fn local(&self, index: usize, name: &str) -> Option<Local<'_>> {
        let definition = &self.definitions[index];
        let locals = definition.locals.get_or_init(|| {
            let parameters =
                self.parameters(index).into_iter().filter_map(|text| Some((Tokens::new(text).last()?, text)));
            let instructions = self.body(index).lines().filter_map(assignment);
            let named = parameters.chain(instructions).filter(|(name, _)| name.starts_with('%'));
            named.map(|(name, text)| (unquote(name).into(), [self.range_of(name), self.range_of(text)])).collect()
        });
        let [name, text] = locals.get(&*unquote(name))?.clone();
        Some(Local {
            is_parameter: text.start < definition.attributes.start,
            name: &self.text[name],
            text: &self.text[text],
        })
    }

    /// The words before a function's name.
    fn prefix(&self, index: usize) -> &str {
        let definition = &self.definitions[index];
        &self.text[definition.whole.start..definition.name.start]
    }

    pub fn convention(&self, index: usize) -> CallingConvention {
        let named = Tokens::new(self.prefix(index)).find_map(|token| match token {
            "amdgpu_kernel" | "spir_kernel" => Some(CallingConvention::Kernel),
            "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => Some(CallingConvention::Graphics),
            "amdgpu_ps" => Some(CallingConvention::PixelShader),
            "amdgpu_cs_chain" | "amdgpu_cs_chain_preserve" => Some(CallingConvention::Chain),
            _ => token.starts_with("amdgpu_").then_some(CallingConvention::Shader),
        });
        named.unwrap_or_default()
    }

    /// Appends the IR for these machine functions, each given by its definition and its name.
    ///
    /// llc makes up an empty machine function for any other definition, and passes may crash on that. So the others
    /// become declarations. A machine function that was renamed gets a copy of its definition.
    pub fn write<'a>(&self, out: &mut String, functions: impl Iterator<Item = (usize, &'a str)>) {
        let mut names = vec![Vec::new(); self.definitions.len()];
        functions.for_each(|(index, name)| names[index].push(name));
        let needs_bodies = || {
            let mut lines = self.other_lines.iter().map(|line| Tokens::new(&self.text[line.clone()]));
            lines.any(|mut tokens| tokens.any(|token| matches!(token, "alias" | "ifunc" | "blockaddress")))
        };
        let mut may_declare = None;
        let mut done = 0;
        for (index, (definition, names)) in self.definitions.iter().zip(names).enumerate() {
            out.push_str(&self.text[done..definition.whole.start]);
            done = definition.whole.end;
            let is_own = |name: &&str| self.find(name) == Some(index);
            if names.iter().any(is_own) || !*may_declare.get_or_insert_with(|| !needs_bodies()) {
                out.push_str(&self.text[definition.whole.clone()]);
            } else {
                self.declare(out, index);
            }
            for name in names.into_iter().filter(|name| !is_own(name)) {
                out.extend([self.prefix(index), &quote_global(name), &self.text[definition.name.end..done]]);
            }
        }
        out.push_str(&self.text[done..]);
    }

    fn declare(&self, out: &mut String, index: usize) {
        let definition = &self.definitions[index];
        let (indent, words) = self.prefix(index).split_once("define").unwrap_or_default();
        out.extend([indent, "declare"]);
        for word in words.split_whitespace().filter(|word| !LINKAGES.contains(word)) {
            out.extend([" ", word]);
        }
        out.extend([" ", &self.text[definition.name.start..definition.attributes.start]]);
        for group in Tokens::new(&self.text[definition.attributes.clone()]).filter(|token| token.starts_with('#')) {
            out.extend([" ", group]);
        }
        out.push('\n');
    }
}
