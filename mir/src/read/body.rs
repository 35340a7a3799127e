//! Reads the blocks of a function.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::Cursor;
use super::{Result, fault};
use crate::{Block, BlockId, FrameIndex, Function, Inst, InstFlags, Opcode, Operand, PhysReg, Successor, VReg};

/// The state of reading one function. The header's registers go through it too.
pub(super) struct Reader<'a, 'f> {
    pub cursor: Cursor<'a>,
    pub function: &'f mut Function,
    pub numbered: FxHashMap<u32, VReg>,
    pub named: FxHashMap<Arc<str>, VReg>,
    /// Where each virtual register is first named.
    pub mentions: Vec<usize>,
    pub blocks: FxHashMap<u32, BlockId>,
    pub frame: FxHashSet<FrameIndex>,
    pub opcodes: FxHashMap<&'a str, Opcode>,
    pub physical: FxHashMap<&'a str, PhysReg>,
    pub shared: FxHashMap<&'a str, Arc<str>>,
    /// Holds an instruction's operands until their number is known.
    pub operands: Vec<Operand>,
}

impl<'a, 'f> Reader<'a, 'f> {
    pub fn new(text: &'a str, function: &'f mut Function) -> Self {
        Self {
            cursor: Cursor { text, at: 0, line: 1 },
            function,
            numbered: FxHashMap::default(),
            named: FxHashMap::default(),
            mentions: Vec::new(),
            blocks: FxHashMap::default(),
            frame: FxHashSet::default(),
            opcodes: FxHashMap::default(),
            physical: FxHashMap::default(),
            shared: FxHashMap::default(),
            operands: Vec::new(),
        }
    }

    /// One allocation for all equal texts.
    pub fn share(&mut self, text: &'a str) -> Arc<str> {
        self.shared.entry(text).or_insert_with(|| text.into()).clone()
    }

    /// Reads the blocks in `range`, which starts on `line`.
    pub fn read_body(&mut self, range: Range<usize>, line: u32, entry_label_is_optional: bool) -> Result<()> {
        self.cursor = Cursor { text: &self.cursor.text[..range.end], at: range.start, line };
        self.frame = self.function.frame.iter().map(|object| object.index).collect();
        if self.cursor.next_line() && !self.at_label() {
            if !entry_label_is_optional {
                return self.cursor.fail("a block label such as `bb.0:`");
            }
            self.declare_block(0);
        }
        self.declare_labelled_blocks()?;
        while self.cursor.next_line() {
            let id = if self.at_label() { self.label()? } else { BlockId(0) };
            self.block(id)?;
        }
        for position in 0..self.function.layout.len() {
            if self.function.blocks[position].successors_are_implied {
                let implied = self.function.implied_successors(position);
                self.function.blocks[position].successors = implied;
            }
        }
        self.require_classes()
    }

    fn at_label(&self) -> bool {
        self.cursor.peek() == b'b' && self.cursor.rest().starts_with("bb.")
    }

    fn declare_block(&mut self, number: u32) -> bool {
        let id = self.function.new_block();
        self.function[id] = Block { number, successors_are_implied: true, ..Block::default() };
        self.function.next_block_number = (self.function.next_block_number - 1).max(number + 1);
        self.blocks.insert(number, id).is_none()
    }

    /// Numbers the blocks in their order, before any branch names them.
    fn declare_labelled_blocks(&mut self) -> Result<()> {
        let (text, start) = (self.cursor.text, self.cursor.at);
        for found in memchr::memmem::find_iter(&text.as_bytes()[start..], b"bb.") {
            let at = start + found;
            if matches!(text[..at].trim_end_matches([' ', '\t']).bytes().last(), None | Some(b'\n')) {
                self.cursor.at = at + 3;
                let number = self.label_number()?;
                if !self.declare_block(number) {
                    return fault(at, format!("bb.{number} is defined twice"));
                }
            }
        }
        self.cursor.at = start;
        Ok(())
    }

    /// The number of a block or a register. It leaves room for the numbers of new ones.
    pub fn label_number(&mut self) -> Result<u32> {
        Ok(self.cursor.unsigned::<i32>()? as u32)
    }

    /// The block whose number stands at the cursor.
    fn numbered_block(&mut self) -> Result<BlockId> {
        let at = self.cursor.at;
        let number = self.label_number()?;
        match self.blocks.get(&number) {
            Some(&block) => Ok(block),
            None => fault(at, format!("there is no block bb.{number}; is the file cut off?")),
        }
    }

    /// What follows `%bb.`.
    pub fn block_reference(&mut self) -> Result<BlockId> {
        let block = self.numbered_block()?;
        self.skip_name_suffix()?;
        Ok(block)
    }

    /// Skips the IR name that may repeat what a number says.
    pub fn skip_name_suffix(&mut self) -> Result<()> {
        if self.cursor.eat_prefix(".") {
            self.cursor.name()?;
        }
        self.cursor.space();
        Ok(())
    }

    fn label(&mut self) -> Result<BlockId> {
        self.cursor.at += "bb.".len();
        let block = self.numbered_block()?;
        let suffix = self.cursor.balanced(b":")?;
        self.function[block].label_suffix = (!suffix.is_empty()).then(|| suffix.into());
        self.cursor.expect(b':')?;
        Ok(block)
    }

    fn block(&mut self, id: BlockId) -> Result<()> {
        while self.cursor.next_line() {
            if self.cursor.eat_word("successors") {
                self.function[id].successors_are_implied = false;
                self.list(|reader| reader.successor(id))?;
            } else if self.cursor.eat_word("liveins") {
                self.list(|reader| reader.live_in(id))?;
            } else {
                break;
            }
        }
        let mut insts: Vec<Inst> = Vec::new();
        let mut bundle = None;
        while self.cursor.next_line() && !self.at_label() {
            if bundle.is_some() && self.cursor.eat(b'}') {
                bundle = None;
                continue;
            }
            let mut inst = self.inst()?;
            inst.flags.set(InstFlags::IN_BUNDLE, bundle.is_some());
            insts.push(inst);
            if bundle.is_none() && self.cursor.peek() == b'{' {
                bundle = Some(self.cursor.at);
                self.cursor.at += 1;
            } else if !self.cursor.at_line_end() {
                return self.cursor.fail("`,` or the end of the line");
            }
        }
        self.function[id].insts = insts;
        bundle.map_or(Ok(()), |brace| fault(brace, "this bundle is not closed"))
    }

    /// A colon, and then items up to the end of the line.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.cursor.expect(b':')?;
        while !self.cursor.at_line_end() {
            item(self)?;
            if !self.cursor.at_line_end() {
                self.cursor.expect(b',')?;
            }
        }
        Ok(())
    }

    fn successor(&mut self, of: BlockId) -> Result<()> {
        if !self.cursor.eat_prefix("%bb.") {
            return self.cursor.fail("a block such as `%bb.1`");
        }
        let block = self.block_reference()?;
        let mut probability = None;
        if self.cursor.eat(b'(') {
            probability = Some(self.cursor.unsigned()?);
            self.cursor.space();
            self.cursor.expect(b')')?;
        }
        self.function[of].successors.push(Successor { block, probability });
        Ok(())
    }

    fn live_in(&mut self, of: BlockId) -> Result<()> {
        self.cursor.expect(b'$')?;
        let at = self.cursor.at;
        let Some(reg) = self.physical_register()? else { return fault(at, "`$noreg` cannot be live") };
        self.cursor.space();
        if self.cursor.eat(b':') {
            let mask = self.cursor.unsigned()?;
            self.function[of].live_in_masks.push((reg, mask));
            self.cursor.space();
        }
        self.function[of].live_ins.push(reg);
        Ok(())
    }

    fn require_classes(&self) -> Result<()> {
        let mut vregs = self.function.vregs.iter().zip(&self.mentions);
        match vregs.find(|(info, _)| info.class.is_none() && info.details.is_none()) {
            Some((info, &at)) => fault(at, format!("{} is given no register class", info.label)),
            None => Ok(()),
        }
    }
}
