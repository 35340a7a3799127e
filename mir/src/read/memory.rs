//! Reads one memory operand.

use super::body::Reader;
use super::{Result, fault};
use crate::memory_operand::pointer_bits;
use crate::spelling::{MEM_FLAGS, look_up};
use crate::{MemFlags, MemOperand, MetadataId, Pointee};

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// The bits of a type such as `s32`, `p3` or `<4 x s16>`.
fn type_bits(ty: &str) -> Option<u64> {
    let vector = ty.strip_prefix('<').and_then(|inside| inside.strip_suffix('>')?.split_once('x'));
    let (count, element) = vector.unwrap_or(("1", ty));
    let element = element.trim();
    let bits = match element.split_at(element.find(|it: char| it.is_ascii_digit())?) {
        ("s" | "i" | "f" | "bf", bits) => bits.parse().ok()?,
        ("p", space) => pointer_bits(space.parse().ok()?),
        _ => return None,
    };
    count.trim().parse::<u64>().ok()?.checked_mul(bits)
}

impl Reader<'_, '_> {
    pub fn memory_operand(&mut self) -> Result<MemOperand> {
        self.cursor.expect(b'(')?;
        let mut memory = MemOperand::new(self.memory_flags()?, None, 0);
        self.ordering(&mut memory)?;
        self.size(&mut memory)?;
        if ["from", "into", "on"].iter().any(|word| self.cursor.eat_word(word)) {
            memory.pointee = self.pointee()?;
            memory.offset = self.cursor.offset()?;
        }
        let mut address_space = None;
        while self.cursor.eat(b',') {
            let at = self.cursor.at;
            self.cursor.eat_prefix("!");
            let key = self.cursor.name()?;
            self.cursor.space();
            match key {
                "addrspace" => address_space = Some(self.cursor.unsigned()?),
                "align" | "basealign" => match self.cursor.unsigned::<u64>()? {
                    bytes if bytes.is_power_of_two() => memory.base_alignment = Some(bytes),
                    _ => return fault(at, "an alignment must be a power of two"),
                },
                "tbaa" => memory.tbaa = Some(self.metadata_id()?),
                "alias.scope" => memory.alias_scope = Some(self.metadata_id()?),
                "noalias" => memory.noalias = Some(self.metadata_id()?),
                "noalias.addrspace" => memory.noalias_address_space = Some(self.metadata_id()?),
                "mem.cache_hint" => memory.cache_hint = Some(self.metadata_id()?),
                "range" => memory.range = Some(self.metadata_id()?),
                _ => return fault(at, "expected `align`, `addrspace` or metadata such as `!tbaa`"),
            }
            self.cursor.space();
        }
        self.cursor.expect(b')')?;
        memory.address_space = address_space.unwrap_or_else(|| self.function.implied_address_space(&memory.pointee));
        Ok(memory)
    }

    fn memory_flags(&mut self) -> Result<MemFlags> {
        let mut flags = MemFlags::empty();
        loop {
            let start = self.cursor.at;
            let Some(flag) = look_up(MEM_FLAGS, self.cursor.name()?) else {
                self.cursor.at = start;
                let has_kind = flags.intersects(MemFlags::LOAD | MemFlags::STORE);
                return if has_kind { Ok(flags) } else { self.cursor.fail("`load` or `store`") };
            };
            flags |= flag;
            self.cursor.space();
        }
    }

    fn ordering(&mut self, memory: &mut MemOperand) -> Result<()> {
        let start = self.cursor.at;
        if self.cursor.peek() == b'(' {
            return Ok(());
        }
        if self.cursor.eat_word("syncscope") {
            self.cursor.parenthesized()?;
        }
        while ORDERINGS.iter().any(|word| self.cursor.eat_word(word)) {}
        let text = self.cursor.since(start).trim_end();
        memory.ordering = (!text.is_empty()).then(|| self.share(text));
        Ok(())
    }

    fn size(&mut self, memory: &mut MemOperand) -> Result<()> {
        let at = self.cursor.at;
        if self.cursor.peek() == b'(' {
            let ty = self.cursor.parenthesized()?;
            let Some(bits) = type_bits(ty) else { return fault(at + 1, format!("unknown type `{ty}`")) };
            memory.bytes = Some(bits.div_ceil(8));
            if !ty.starts_with('s') || bits % 8 != 0 {
                memory.written_type = Some((self.share(ty), bits.div_ceil(8)));
            }
        } else if !self.cursor.eat_word("unknown-size") {
            memory.bytes = Some(self.cursor.unsigned::<u32>()?.into());
            self.cursor.space();
        }
        Ok(())
    }

    fn pointee(&mut self) -> Result<Pointee> {
        let start = self.cursor.at;
        if let Some(index) = self.frame_index()? {
            return Ok(Pointee::Frame(index));
        }
        if self.cursor.eat_prefix("%ir.") || self.cursor.eat_prefix("@") {
            self.cursor.name()?;
            return Ok(Pointee::Ir(self.share(self.cursor.since(start))));
        }
        if self.cursor.peek() == b'`' {
            let text = self.cursor.quoted()?;
            return Ok(Pointee::Ir(self.share(text)));
        }
        match self.cursor.word() {
            "unknown-address" => return Ok(Pointee::Unknown),
            "stack" | "got" | "jump-table" | "constant-pool" => {}
            "custom" | "call-entry" => {
                self.cursor.space();
                let _ = self.cursor.eat_prefix("@") || self.cursor.eat_prefix("&");
                self.cursor.name()?;
            }
            _ => return fault(start, "expected what the access points into, such as `%ir.p` or `%stack.0`"),
        }
        Ok(Pointee::Pseudo(self.share(self.cursor.since(start))))
    }

    fn metadata_id(&mut self) -> Result<MetadataId> {
        // llc prints the address of a node that it has made itself, such as the range of a load that it has narrowed.
        if self.cursor.eat_prefix("<0x") {
            while self.cursor.peek().is_ascii_hexdigit() {
                self.cursor.eat(self.cursor.peek());
            }
            return self.cursor.expect(b'>').map(|()| MetadataId::UNPRINTED);
        }
        self.cursor.expect(b'!')?;
        Ok(MetadataId(self.cursor.unsigned()?))
    }
}
