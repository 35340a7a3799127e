//! Reads a function's document: the keys that matter, and then its body.

use std::fmt::Write;
use std::sync::Arc;

use super::body::Reader;
use super::document::{FunctionText, is_blank};
use super::field::{Field, expand_tabs};
use super::{Result, fault};
use crate::ir::IrModule;
use crate::source::{Header, Key};
use crate::spelling::mode_keys;
use crate::yaml::Node;
use crate::{CallingConvention, Effects, Encoding, FrameIndex, FrameObject, Function, Generation};
use crate::{ReadOptions, Target};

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

impl Field<'_> {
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
