//! Reads a function's document: the keys that matter, and then its body.

use std::borrow::Cow;
use std::fmt::Write;
use std::str::FromStr;
use std::sync::Arc;

use super::body::Reader;
use super::document::{FunctionText, Section, is_blank};
use super::{Result, fault};
use crate::ir::IrModule;
use crate::source::{Header, Key};
use crate::spelling::mode_keys;
use crate::yaml::{Node, Place, Value};
use crate::{CallingConvention, Effects, Encoding, FrameIndex, FrameObject, Function, Generation, PhysReg};
use crate::{ReadOptions, Target, VReg};

pub(super) fn read_function(
    text: &str,
    document: &FunctionText,
    ir: Option<&Arc<IrModule>>,
    options: &ReadOptions,
    unnamed: &mut usize,
) -> Result<Function> {
    let mut function = identify(text, document, ir, options, unnamed)?;
    let mut header = Header::default();
    let mut reader = Reader::new(text, &mut function);
    let (mut is_ssa, mut no_phis) = (None, None);
    // llc creates the listed registers first, wherever the key stands, and prints them in that order.
    if let Some(section) = document.section(Key::Registers) {
        reader.registers(text, section)?;
    }
    for section in &document.sections {
        let start = header.text.len();
        if matches!(section.key, Key::Other | Key::Info | Key::Metadata) {
            keep(&mut header.text, &text[section.start..section.value.end], document.indent);
        }
        match header.sections.last_mut() {
            Some((Key::Other, range)) if section.key == Key::Other => range.end = header.text.len(),
            _ => header.sections.push((section.key, start..header.text.len())),
        }
        if matches!(section.key, Key::Other | Key::Name | Key::NoVRegs | Key::Registers | Key::Body) {
            continue;
        }
        let field = Field::new(text, section);
        let node = field.parse()?;
        match section.key {
            Key::TracksLiveness => reader.function.tracks_liveness = field.boolean(&node)?,
            Key::IsSsa => is_ssa = Some(field.boolean(&node)?),
            Key::NoPhis => no_phis = Some(field.boolean(&node)?),
            Key::LiveIns => reader.arguments(&field, &node)?,
            Key::Info => field.function_info(&node, reader.function)?,
            Key::Metadata => {
                header.metadata = field.items(&node)?.iter().flat_map(Node::text).map(Into::into).collect()
            }
            _ => field.frame(&node, section.key == Key::FixedStack, reader.function)?,
        }
    }
    if let Some(section) = document.section(Key::Body) {
        let value = &text[section.value.clone()];
        let first_line = value.split('\n').next().unwrap_or_default();
        if !first_line.trim_start().starts_with('|') && !matches!(value.trim(), "" | "''") {
            return fault(section.value.start, "expected `|` after `body:`");
        }
        reader.read_body(section.value.start + first_line.len()..section.value.end, section.line, false)?;
    }
    if !document.is_closed && looks_cut_off(text, document, &function) {
        return fault(text.len(), format!("the file ends within function `{}`; is it cut off?", function.name));
    }
    function.is_ssa = is_ssa.unwrap_or_else(|| function.has_single_definitions());
    header.no_phis = no_phis.map(|said| (said, [function.has_phi(), function.is_ssa]));
    header.mode = function.mode;
    header.abi = function.abi.clone();
    function.source.header = Arc::new(header);
    Ok(function)
}

/// An empty function with the name, the IR and the target that the document means.
///
/// `unnamed` counts the functions without a name so far.
fn identify(
    text: &str,
    document: &FunctionText,
    ir: Option<&Arc<IrModule>>,
    options: &ReadOptions,
    unnamed: &mut usize,
) -> Result<Function> {
    let Some(section) = document.section(Key::Name) else {
        return fault(document.start, "this function has no `name:`");
    };
    let field = Field::new(text, section);
    let node = field.parse()?;
    let name = field.text(&node)?;
    let definition = match ir {
        Some(ir) if name.is_empty() => ir.unnamed(*unnamed).or_else(|why| fault(section.start, why))?,
        _ => ir.and_then(|ir| ir.find(name)),
    };
    // Where several have no name, each gets one that llc can read back.
    let is_one_of_several = name.is_empty() && (*unnamed > 0 || ir.is_some_and(|ir| ir.unnamed(1) != Ok(None)));
    let given = is_one_of_several.then(|| format!("__unnamed_{unnamed}"));
    *unnamed += usize::from(name.is_empty());
    let name = given.as_deref().unwrap_or(name);
    if ir.is_some() && definition.is_none() {
        return fault(section.start, format!("the file's IR has no function `{name}`"));
    }
    declared(name, ir, definition, options).or_else(|why| fault(section.start, why))
}

/// A function without code, with the target that its IR and the options give it.
pub(super) fn declared(
    name: &str,
    ir: Option<&Arc<IrModule>>,
    definition: Option<usize>,
    options: &ReadOptions,
) -> Result<Function, String> {
    let attribute = |key| ir.zip(definition).and_then(|(ir, index)| ir.attribute(index, key));
    let (own_cpu, own_features) = (attribute("target-cpu"), attribute("target-features").unwrap_or_default());
    let id = options.cpu.as_deref().map(Target::split_id);
    let (given_cpu, id_features) = (id.as_ref().map(|id| id.0), id.as_ref().map_or("", |id| &id.1));
    let triple = options.triple.as_deref().or_else(|| ir?.triple()).unwrap_or(Target::DEFAULT_TRIPLE);
    let named = if options.as_llc { own_cpu.or(given_cpu) } else { given_cpu.or(own_cpu) };
    let Some(cpu) = named.or(Target::processor_in(triple)) else {
        return Err(format!("function `{name}` has no `target-cpu` attribute; name one with --mcpu"));
    };
    let features = match &options.features {
        Some(given) if options.as_llc => format!("{own_features},{given}"),
        Some(given) => given.clone(),
        None if own_cpu.is_none_or(|own| own == cpu) => own_features.into(),
        None => String::new(),
    };
    let features = format!("{features},{id_features}");
    let target = Target::for_triple(triple, cpu, &features).map_err(|error| error.to_string())?;

    let mut function = Function::new(name, target);
    function.dialect = options.dialect;
    function.tracks_liveness = false;
    function.abi.convention = ir.zip(definition).map(|(ir, index)| ir.convention(index)).unwrap_or_default();
    function.source.ir = ir.cloned();
    function.source.definition = definition;
    // llc takes the mode from the header alone and not from the IR, except for the bits that gfx12 lacks.
    if target.generation() >= Generation::Gfx12 {
        function.mode.ieee = matches!(function.abi.convention, CallingConvention::Callable | CallingConvention::Kernel);
    }
    Ok(function)
}

/// Whether the last function of a file without its closing `...` stops short. Tests often leave the marker out.
fn looks_cut_off(text: &str, document: &FunctionText, function: &Function) -> bool {
    let llc_wrote_it = document.sections.iter().any(|section| section.name == "hasWinCFI");
    let Some(last) = function.layout.last().and_then(|&block| function[block].insts.last()) else {
        return llc_wrote_it || function.layout.is_empty() || !text.ends_with('\n');
    };
    let row = &*last.opcode;
    let is_partial = row.encoding == Encoding::Unknown || last.operands.len() < row.operands.len();
    (is_partial && !text.ends_with('\n')) || (llc_wrote_it && !row.effects.contains(Effects::NO_FALL_THROUGH))
}

/// Appends `lines` as llc can read them: without carriage returns, tabs for indentation, or a common indent.
fn keep(kept: &mut String, lines: &str, indent: usize) {
    if indent == 0 && !lines.contains(['\r', '\t', '#']) && lines.ends_with('\n') {
        return kept.push_str(lines);
    }
    for line in expand_tabs(lines).lines().filter(|line| !is_blank(line)) {
        let blanks = line.len() - line.trim_start_matches(' ').len();
        kept.push_str(&line[blanks.min(indent)..]);
        kept.push('\n');
    }
}

/// YAML forbids tabs for indentation. Alone, each stands for a level; beside lines of spaces, for two.
fn expand_tabs(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\t', text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace('\t', if text.contains("\n ") { "    " } else { "  " }).into()
}

/// The value of one key, which knows where it lies in the file.
struct Field<'a> {
    start: usize,
    written: &'a str,
    yaml: Cow<'a, str>,
}

impl<'a> Field<'a> {
    fn new(text: &'a str, section: &Section) -> Self {
        let written = &text[section.value.clone()];
        Self { start: section.value.start, written, yaml: expand_tabs(written) }
    }

    fn parse(&self) -> Result<Node<'_>> {
        match self.written.trim() {
            "[]" => Ok(Node::scalar("")),
            word if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => Ok(Node::scalar(word)),
            _ => Node::parse(&self.yaml).or_else(|(place, message)| fault(self.position(place), message)),
        }
    }

    fn position(&self, (line, column): Place) -> usize {
        let mut lines = self.written.split_inclusive('\n');
        let before: usize = lines.by_ref().take(line).map(str::len).sum();
        self.start + before + lines.next().map_or(0, |line| column.min(line.trim_end().len()))
    }

    fn fail<T>(&self, node: &Node, expected: &str) -> Result<T> {
        fault(self.position(node.place), format!("expected {expected}"))
    }

    fn text<'n>(&self, node: &'n Node) -> Result<&'n str> {
        node.text().map_or_else(|| self.fail(node, "a single value"), Ok)
    }

    fn items<'n>(&self, node: &'n Node<'n>) -> Result<&'n [Node<'n>]> {
        match &node.value {
            Value::Sequence(items) => Ok(items),
            _ if node.is_empty() => Ok(&[]),
            _ => self.fail(node, "a list"),
        }
    }

    fn require<'n>(&self, node: &'n Node<'n>, key: &str) -> Result<&'n Node<'n>> {
        node.get(key).map_or_else(|| self.fail(node, &format!("an entry with `{key}:`")), Ok)
    }

    fn boolean(&self, node: &Node) -> Result<bool> {
        match self.text(node)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Ok(true),
            "false" | "no" | "off" | "n" => Ok(false),
            _ => self.fail(node, "`true` or `false`"),
        }
    }

    fn number<T: FromStr>(&self, node: &Node) -> Result<T> {
        self.text(node)?.parse().or_else(|_| self.fail(node, "a number"))
    }

    fn physical(&self, node: &Node) -> Result<Option<PhysReg>> {
        match self.text(node)? {
            "" | "$noreg" => Ok(None),
            name => match name.strip_prefix('$').and_then(PhysReg::named) {
                None => self.fail(node, "a physical register"),
                reg => Ok(reg),
            },
        }
    }

    fn frame(&self, node: &Node, fixed: bool, function: &mut Function) -> Result<()> {
        for item in self.items(node)? {
            let index = FrameIndex { fixed, id: self.number(self.require(item, "id")?)? };
            let mut object = FrameObject::new(index, 0, 1);
            for (key, value) in item.entries() {
                match &**key {
                    "id" => {}
                    "name" => object.name = Some(self.text(value)?).filter(|name| !name.is_empty()).map(Into::into),
                    "size" => object.size = self.number(value)?,
                    "alignment" => object.alignment = self.number::<u64>(value)?.max(1),
                    "offset" => object.offset = self.number(value)?,
                    _ => _ = write!(object.other_keys, ", {key}: {value}"),
                }
            }
            function.frame.push(object);
        }
        Ok(())
    }

    fn function_info(&self, node: &Node, function: &mut Function) -> Result<()> {
        let abi = &mut function.abi;
        for (key, value) in node.entries() {
            match &**key {
                "isEntryFunction" => abi.is_entry = self.boolean(value)?,
                "ldsSize" => abi.lds_size = self.number(value)?,
                "scratchRSrcReg" => abi.scratch_resource = self.physical(value)?.unwrap_or(abi.scratch_resource),
                "stackPtrOffsetReg" => abi.stack_pointer = self.physical(value)?.unwrap_or(abi.stack_pointer),
                "frameOffsetReg" => abi.frame_pointer = self.physical(value)?.unwrap_or(abi.frame_pointer),
                "sgprForEXECCopy" | "longBranchReservedReg" | "vgprForAGPRCopy" => {
                    abi.set_aside.extend(self.physical(value)?);
                }
                "wwmReservedRegs" => {
                    for item in self.items(value)? {
                        abi.set_aside.extend(self.physical(item)?);
                    }
                }
                "argumentInfo" => {
                    let reg = value.get("kernargSegmentPtr").and_then(|argument| argument.get("reg"));
                    abi.kernel_arguments = reg.map_or(Ok(None), |reg| self.physical(reg))?;
                }
                _ => {}
            }
        }
        let lacks_bits = function.target.generation() >= Generation::Gfx12;
        for (key, bit) in mode_keys(&mut function.mode).into_iter().skip(if lacks_bits { 2 } else { 0 }) {
            if let Some(value) = node.get("mode").and_then(|mode| mode.get(key)) {
                *bit = self.boolean(value)?;
            }
        }
        Ok(())
    }
}

/// The number and the class in a line of `registers` as llc writes it for a plain register.
fn plain_register(line: &str) -> Option<(u32, &str)> {
    let line = line.strip_prefix("  - { id: ")?;
    let line = line.strip_suffix(", preferred-register: '', flags: [  ] }");
    let (number, class) = line?.split_once(',')?;
    let class = class.strip_prefix(" class: ")?;
    Some((number.parse::<u32>().ok().filter(|&number| i32::try_from(number).is_ok())?, class))
}

impl Reader<'_, '_> {
    /// This list is a third of a dump, so llc's own spelling of it bypasses the YAML parser.
    fn registers(&mut self, text: &str, section: &Section) -> Result<()> {
        let mut field = Field::new(text, section);
        if let Some(mut rest) = field.written.strip_prefix('\n') {
            while let Some(length) = memchr::memchr(b'\n', rest.as_bytes())
                && let Some((number, class)) = plain_register(&rest[..length])
            {
                self.listed_vreg(number, class, section.value.end - rest.len())?;
                rest = &rest[length + 1..];
            }
            field = Field { start: section.value.end - rest.len(), written: rest, yaml: expand_tabs(rest) };
        }
        let node = field.parse()?;
        for item in field.items(&node)? {
            let number = field.number::<i32>(field.require(item, "id")?)?.unsigned_abs().min(i32::MAX as u32);
            let class = field.text(field.require(item, "class")?)?;
            let vreg = self.listed_vreg(number, class, field.start).map_err(|mut fault| {
                fault.at = field.position(item.place);
                fault
            })?;
            let info = &mut self.function[vreg];
            if let Some(preferred) = item.get("preferred-register").and_then(Node::text).filter(|reg| !reg.is_empty()) {
                info.details.get_or_insert_default().preferred = Some(preferred.into());
            }
            let is_known = |key: &str| matches!(key, "id" | "class" | "preferred-register" | "flags");
            for (key, value) in item.entries().iter().filter(|(key, value)| !is_known(key) && value.text() != Some(""))
            {
                info.details.get_or_insert_default().other_keys.push((key.to_string(), value.to_string()));
            }
            for flag in item.get("flags").map_or(Ok(&[][..]), |flags| field.items(flags))? {
                info.details.get_or_insert_default().flags.push(field.text(flag)?.into());
            }
        }
        Ok(())
    }

    fn listed_vreg(&mut self, number: u32, class: &str, at: usize) -> Result<VReg> {
        let vreg = self.numbered_vreg(number, at);
        self.function[vreg].is_listed = true;
        self.set_class(vreg, class, at)?;
        Ok(vreg)
    }

    fn arguments(&mut self, field: &Field, node: &Node) -> Result<()> {
        for item in field.items(node)? {
            let Some(reg) = field.physical(field.require(item, "reg")?)? else {
                return field.fail(item, "a physical register");
            };
            let name = item.get("virtual-reg").and_then(Node::text).and_then(|name| name.strip_prefix('%'));
            let vreg = name.map(|name| match name.parse::<i32>().map(u32::try_from) {
                Ok(Ok(number)) => self.numbered_vreg(number, field.start),
                _ => self.named_vreg(name, field.start),
            });
            self.function.arguments.push((reg, vreg));
        }
        Ok(())
    }
}
