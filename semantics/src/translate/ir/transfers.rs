//! `llvm.memcpy`, `llvm.memmove` and `llvm.memset`.

use gcn_tv_ir::{Access, Attachments, Call};
use gcn_tv_mir::{GenericType, MemFlags, Operand, Pointee, VReg};

use super::{Outcome, Translator};
use crate::translate::builder::read;

/// The most bytes that are moved without a loop.
const UNROLLED: u64 = 1024;

impl<'a> Translator<'a> {
    pub(super) fn transfer(&mut self, name: &str, call: &'a Call) -> Outcome<()> {
        let [to, from, length, volatile] = &call.arguments[..] else {
            return self.refuse("these operands of a transfer");
        };
        let bytes = length.operand.to_u64().filter(|&bytes| bytes <= UNROLLED);
        if length.operand.to_u64() > Some(0) && self.is_never_written(&to.operand) {
            self.discard_runs();
        }
        let destination = self.pointer(&to.operand, length.operand.to_u64().unwrap_or(0))?;
        let source = if name == "memset" {
            self.value(&from.operand)?
        } else {
            self.pointer(&from.operand, length.operand.to_u64().unwrap_or(0))?
        };
        let describe = |translator: &Self, side: &gcn_tv_ir::Argument, flags, offset, ty| {
            let align = side.attributes.integer("align").filter(|_| bytes.is_some()).unwrap_or(1);
            let access = Access {
                pointer: side.operand.clone(),
                align,
                is_volatile: volatile.operand.to_u64() != Some(0),
                atomic: None,
            };
            let mut operand = translator.described(&access, &Attachments::default(), flags, offset, ty);
            operand.pointee = if bytes.is_some() { operand.pointee } else { Pointee::Unknown };
            operand
        };
        let fetch = |translator: &mut Self, source: VReg, offset, ty: GenericType| match name {
            "memset" => translator.out.pure("G_BUILD_VECTOR", ty, (0..ty.count).map(|_| read(source))),
            _ => translator.load(ty, source, offset, describe(translator, from, MemFlags::LOAD, offset, ty)),
        };
        if let Some(bytes) = bytes {
            let parts = (0..bytes).step_by(16).map(|offset| {
                (offset, GenericType { count: (bytes - offset).min(16) as u32, ..GenericType::scalar(8) })
            });
            let values: Vec<_> = parts.map(|(offset, ty)| (offset, fetch(self, source, offset, ty))).collect();
            for (offset, value) in values {
                self.store(
                    value,
                    destination,
                    offset,
                    describe(self, to, MemFlags::STORE, offset, self.out.type_of(value)),
                );
            }
            return Ok(());
        }

        let (length, byte) = (self.value(&length.operand)?, GenericType::scalar(8));
        // LLVM takes the two not to overlap, and both to lie in their objects, which is not followed here.
        self.doubt = Some("a transfer of memory has a length that is large or not fixed");
        let goes_down = (name == "memmove" && self.out.type_of(source) == self.out.type_of(destination))
            .then(|| self.out.compare("ult", source, destination));
        self.repeat(length, |translator, count| {
            let out = &mut translator.out;
            let index = goes_down.map_or(count, |goes_down| {
                let rest = out.binary("G_SUB", length, count);
                let last = out.with_number("G_SUB", rest, 1);
                out.select(goes_down, last, count)
            });
            let mut advance = |pointer: VReg| {
                let ty = out.type_of(pointer);
                let offset = out.resize(index, if ty.bits > 64 { 32 } else { ty.bits }, "G_ZEXT");
                out.pure("G_PTR_ADD", ty, [read(pointer), read(offset)])
            };
            let (destination, source) = (advance(destination), if name == "memset" { source } else { advance(source) });
            let value = fetch(translator, source, 0, byte);
            translator.store(value, destination, 0, describe(translator, to, MemFlags::STORE, 0, byte));
        });
        Ok(())
    }

    /// Runs `body` on each lane for the numbers below that lane's `count`.
    fn repeat(&mut self, count: VReg, body: impl FnOnce(&mut Self, VReg)) {
        let (ty, exec) = (self.out.type_of(count), self.out.function.target.exec());
        let [head, round, done] = [(); 3].map(|()| self.out.function.new_block());
        let (saved, zero, index) = (self.out.mask_register(), self.out.constant(ty, 0), self.out.register(ty, false));
        self.out.on_masks("S_MOV", saved, [read(exec)]);
        self.out.copy(index, zero);
        self.out.jump(head);

        self.out.block = head;
        let goes_on = self.out.compare("ult", index, count);
        let staying = self.out.mask_of(goes_on);
        self.out.on_masks("S_MOV", exec, [read(staying)]);
        self.out.emit("S_CBRANCH_EXECZ", [Operand::Block(done)]);
        self.out.jump(round);

        self.out.block = round;
        body(self, index);
        let next = self.out.with_number("G_ADD", index, 1);
        self.out.copy(index, next);
        self.out.jump(head);

        self.out.block = done;
        self.out.on_masks("S_MOV", exec, [read(saved)]);
    }
}
