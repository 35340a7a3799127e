//! Prints a function's document.

use std::fmt::{self, Write};

use super::body::{Printer, class_or_bank};
use crate::source::Key;
use crate::spelling::mode_keys;
use crate::yaml::{Node, Value, write_scalar};
use crate::{Dialect, VReg, VRegLabel};

/// The keys that a function may need although its text had none.
const ADDED_KEYS: [Key; 7] =
    [Key::TracksLiveness, Key::IsSsa, Key::Registers, Key::LiveIns, Key::FixedStack, Key::Stack, Key::Info];

impl Printer<'_> {
    pub fn document(&mut self) -> fmt::Result {
        let header = &*self.function.source.header;
        self.text("---\nname: ");
        write_scalar(self.out, &self.function.name)?;
        self.text("\n");
        for (key, range) in &header.sections {
            self.section(*key, Some(&header.text[range.clone()]))?;
        }
        for key in ADDED_KEYS {
            if header.sections.iter().all(|(written, _)| *written != key) {
                self.section(key, None)?;
            }
        }
        self.text("body: |\n");
        self.blocks()?;
        self.text("...\n");
        Ok(())
    }

    /// Prints one key. `written` is `Some` if the text had it, with the lines that were kept.
    fn section(&mut self, key: Key, written: Option<&str>) -> fmt::Result {
        let function = self.function;
        match key {
            Key::TracksLiveness if function.tracks_liveness => self.text("tracksRegLiveness: true\n"),
            // Older releases do not know this key, and always ask the code.
            Key::IsSsa if written.is_some() || (function.dialect >= Dialect(20) && self.hides_leaving_ssa()) => {
                writeln!(self.out, "isSSA: {}", function.is_ssa)?;
            }
            Key::NoPhis => {
                let has_phi = function.has_phi();
                let said = function.source.header.no_phis.filter(|&(_, then)| then == [has_phi, function.is_ssa]);
                writeln!(self.out, "noPhis: {}", said.map_or(!has_phi, |(said, _)| said))?;
            }
            Key::NoVRegs if !function.vregs.is_empty() => self.text("noVRegs: false\n"),
            Key::Registers => self.registers()?,
            Key::LiveIns => self.arguments()?,
            Key::FixedStack | Key::Stack => self.frame(key == Key::FixedStack)?,
            Key::Info => self.function_info(written.unwrap_or_default())?,
            _ => self.text(written.unwrap_or_default()),
        }
        Ok(())
    }

    fn hides_leaving_ssa(&self) -> bool {
        !self.function.is_ssa && self.function.has_single_definitions()
    }

    fn registers(&mut self) -> fmt::Result {
        let function = self.function;
        // An argument's register may be named nowhere else.
        let arguments = function.arguments.iter().filter_map(|&(_, vreg)| vreg);
        let mut unnamed: Vec<_> = arguments.filter(|&vreg| self.is_undefined(vreg)).collect();
        unnamed.sort_unstable();
        let mut title = "registers:\n";
        for (vreg, info) in (0..).map(VReg).zip(&function.vregs) {
            let VRegLabel::Number(number) = info.label else { continue };
            if !info.is_listed && unnamed.binary_search(&vreg).is_err() {
                continue;
            }
            self.text(std::mem::take(&mut title));
            self.text("  - { id: ");
            self.number(number);
            self.text(", class: ");
            self.text(class_or_bank(info));
            if let Some(details) = &info.details {
                if let Some(preferred) = &details.preferred {
                    write!(self.out, ", preferred-register: {}", Node::scalar(&**preferred))?;
                }
                if !details.flags.is_empty() {
                    let flags = details.flags.iter().map(|flag| Node::scalar(&**flag)).collect();
                    write!(self.out, ", flags: {}", Node::new(Value::Sequence(flags)))?;
                }
                details.other_keys.iter().try_for_each(|(key, value)| write!(self.out, ", {key}: {value}"))?;
            }
            self.text(" }\n");
        }
        Ok(())
    }

    fn arguments(&mut self) -> fmt::Result {
        let mut title = "liveins:\n";
        for &(reg, vreg) in &self.function.arguments {
            write!(self.out, "{}  - {{ reg: '{reg}'", std::mem::take(&mut title))?;
            if let Some(vreg) = vreg {
                write!(self.out, ", virtual-reg: '{}'", self.function[vreg].label)?;
            }
            self.text(" }\n");
        }
        Ok(())
    }

    fn frame(&mut self, fixed: bool) -> fmt::Result {
        let mut title = if fixed { "fixedStack:\n" } else { "stack:\n" };
        for object in self.function.frame.iter().filter(|object| object.index.fixed == fixed) {
            write!(self.out, "{}  - {{ id: {}", std::mem::take(&mut title), object.index.id)?;
            if let Some(name) = &object.name {
                write!(self.out, ", name: {}", Node::scalar(&**name))?;
            }
            if !object.other_keys.contains("type: variable-sized") {
                write!(self.out, ", size: {}", object.size)?;
            }
            writeln!(self.out, ", offset: {}, alignment: {}{} }}", object.offset, object.alignment, object.other_keys)?;
        }
        Ok(())
    }

    /// Prints `written`, with the entries replaced that have changed since.
    fn function_info(&mut self, written: &str) -> fmt::Result {
        let (abi, header) = (&self.function.abi, &self.function.source.header);
        let mut changes = Vec::new();
        if abi.is_entry != header.abi.is_entry {
            changes.push(("isEntryFunction", Node::scalar(abi.is_entry.to_string())));
        }
        for (key, now, then) in [
            ("scratchRSrcReg", abi.scratch_resource, header.abi.scratch_resource),
            ("frameOffsetReg", abi.frame_pointer, header.abi.frame_pointer),
            ("stackPtrOffsetReg", abi.stack_pointer, header.abi.stack_pointer),
        ] {
            if now != then {
                changes.push((key, Node::scalar(now.to_string())));
            }
        }
        let mut mode = self.function.mode;
        if mode != header.mode {
            let bits = mode_keys(&mut mode).map(|(key, bit)| (key.into(), Node::scalar(bit.to_string())));
            changes.push(("mode", Node::new(Value::Mapping(bits.into()))));
        }
        if changes.is_empty() {
            self.text(written);
            return Ok(());
        }
        let old = Node::parse(written.split_once(':').unwrap_or_default().1).map_err(|_| fmt::Error)?;
        let kept = old.entries().iter().filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key));
        self.text("machineFunctionInfo:\n");
        for (key, node) in kept.map(|(key, node)| (&**key, node)).chain(changes.iter().map(|(key, node)| (*key, node)))
        {
            writeln!(self.out, "  {key}: {node}")?;
        }
        Ok(())
    }
}
