//! Reads a function as llc's `-print-changed` lists it.
//!
//! A listing is nearly the body of a MIR function. It has no header and no IR, so those come from real MIR of the same
//! function in the same run of llc. What a listing spells otherwise, such as inline asm, is an error and never a guess.

use std::borrow::Cow;

use super::body::Reader;
use super::{Result, fault};
use crate::{FrameIndex, FrameObject, Function, Inst, Operand, PhysReg, ReadError};

impl Function {
    /// Reads a listing of this function, from `# Machine code` up to `# End machine code`, at another point of the
    /// same compilation. Metadata that a pass made is listed by address alone, and is read as a node of unknown contents.
    pub fn parse_listing(&self, listing: &str) -> Result<Self, ReadError> {
        let text = self.respell(listing);
        self.read_listing(&text).map_err(|fault| fault.locate(&text))
    }

    /// Rewrites what only a listing says.
    fn respell<'a>(&self, listing: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(listing);
        if let Some((_, rest)) = listing.split_once("<regmask")
            && let Some((registers, _)) = rest.split_once('>')
        {
            // A mask is listed by its first registers. It can be named where the function has only one.
            let operands = self.insts().flat_map(|inst| &inst.operands);
            let mut masks =
                operands.filter_map(|operand| if let Operand::RegMask(mask) = operand { Some(mask) } else { None });
            if let Some(mask) = masks.next().filter(|&first| masks.all(|other| other == first)) {
                text = text.replace(&format!("<regmask{registers}>"), mask).into();
            }
        }
        text
    }

    fn read_listing(&self, text: &str) -> Result<Self> {
        if let Some(at) = text.find("<regmask") {
            return fault(at, "the listing does not name this register mask");
        }
        let (head, _) = text.split_once("\n\n").unwrap_or((text, ""));
        let properties = head.lines().next().and_then(|line| line.rsplit_once(": ")).unwrap_or_default().1;
        let mut function = Self {
            dialect: self.dialect,
            mode: self.mode,
            abi: self.abi.clone(),
            source: self.source.clone(),
            is_ssa: properties.contains("IsSSA"),
            tracks_liveness: properties.contains("TracksLiveness"),
            frame: self.listed_frame(head),
            ..Self::new(&self.name, self.target)
        };
        let mut reader = Reader::new(text, &mut function);
        reader.read_body(head.len()..text.len(), head.lines().count() as u32, false)?;
        let arguments = head.lines().find_map(|line| line.strip_prefix("Function Live Ins: ")).unwrap_or_default();
        for argument in arguments.split(", ") {
            let (reg, vreg) = argument.split_once(" in %").unwrap_or((argument, ""));
            let vreg = vreg.parse().ok().and_then(|number| reader.numbered.get(&number).copied());
            reader.function.arguments.extend(reg.strip_prefix('$').and_then(PhysReg::named).map(|reg| (reg, vreg)));
        }
        for block in &mut function.blocks {
            if std::mem::take(&mut block.successors_are_implied) {
                block.successors.clear();
            }
            block.insts.iter_mut().for_each(drop_usual_ties);
        }
        Ok(function)
    }

    /// The objects in lines such as `fi#-1: size=4, align=4, fixed, at location [SP+8]`.
    fn listed_frame(&self, head: &str) -> Vec<FrameObject> {
        let lines: Vec<_> = head.lines().filter_map(|line| line.strip_prefix("  fi#")?.split_once(':')).collect();
        let fixed = lines.iter().filter(|(number, _)| number.starts_with('-')).count() as u32;
        let object = |(position, (_, line)): (u32, &(&str, &str))| {
            let number = |key| line.split_once(key)?.1.split([',', ']']).next()?.parse::<i64>().ok();
            let index = FrameIndex { fixed: position < fixed, id: position.checked_sub(fixed).unwrap_or(position) };
            let known = self.frame_object(index).cloned().unwrap_or_else(|| FrameObject::new(index, 0, 1));
            let (size, alignment) = (number("size=").unwrap_or(0) as u64, number("align=")? as u64);
            Some(FrameObject { size, alignment, offset: number("[SP").unwrap_or(0), ..known })
        };
        (0..).zip(&lines).filter_map(object).collect()
    }
}

/// A listing shows every tie. MIR shows them only where they differ from the opcode's own.
fn drop_usual_ties(inst: &mut Inst) {
    let specs = inst.opcode.operands;
    let is_usual = |(position, operand): (usize, &Operand)| {
        let own = specs.get(position).and_then(|spec| spec.tied_to).map(u16::from);
        operand.as_reg().is_none_or(|reg| reg.tied_def == own)
    };
    if inst.operands.iter().enumerate().all(is_usual) {
        inst.regs_mut().for_each(|reg| reg.tied_def = None);
    }
}
