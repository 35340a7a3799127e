//! What attributes and metadata promise of a value, such as `range` and `noundef`.
//!
//! Each promise is a generic instruction on the value, whose lowering says what a breach of it means.

use gcn_tv_ir::{Attachments, Attributes, Integer};
use gcn_tv_mir::{GenericType, Operand, VReg};

use super::Translator;
use crate::translate::builder::read;

impl Translator<'_> {
    /// `value`, or poison where it breaks a promise that `opcode` makes with these numbers.
    pub(super) fn promised(&mut self, opcode: &str, value: VReg, numbers: &[i64]) -> VReg {
        let operands = [read(value)].into_iter().chain(numbers.iter().copied().map(Operand::Imm));
        self.out.pure(opcode, self.out.type_of(value), operands)
    }

    /// `value`, which comes from outside the function's own values and so may be poison. Machine code has no poison.
    pub(super) fn foreign(&mut self, value: VReg) -> VReg {
        if self.is_compiled() { value } else { self.promised("G_FOREIGN", value, &[]) }
    }

    /// Keeps the random runs that get here from counting, since LLVM may assume that none does.
    pub(super) fn discard_runs(&mut self) {
        let never = self.out.constant(GenericType::BOOL, 0);
        self.out.emit("G_EXPECT", [read(never)]);
    }

    /// `value`, or poison if it lies in none of the ranges, whose bounds come in pairs. A bound that does not fit an
    /// immediate leaves a doubt instead.
    fn within(&mut self, value: VReg, bounds: &[&Integer]) -> VReg {
        let Some(numbers) = bounds.iter().map(|bound| bound.to_i64()).collect::<Option<Vec<_>>>() else {
            self.doubt = Some("a range has more than 64 bits");
            return value;
        };
        self.promised("G_WITHIN", value, &numbers)
    }

    /// `value`, after each of these promises that is made. One that is has its numbers.
    fn with_promises(&mut self, value: VReg, promises: &[(&str, Option<Vec<i64>>)]) -> VReg {
        promises.iter().fold(value, |value, (opcode, numbers)| {
            numbers.as_ref().map_or(value, |it| self.promised(opcode, value, it))
        })
    }

    fn cannot_read_null(&self, pointer: VReg) -> bool {
        self.out.type_of(pointer).address_space() == Some(0)
            && !self.out.function.has_attribute("null_pointer_is_valid")
    }

    /// A parameter, an argument or a result, after what its attributes promise.
    pub(super) fn with_attributes(&mut self, leaves: Vec<VReg>, attributes: &Attributes) -> Vec<VReg> {
        let is_in_memory = attributes.has("byval") || attributes.has("byref");
        let promise = |mut value: VReg| {
            if let Some((start, end)) = attributes.range() {
                value = self.within(value, &[start, end]);
            }
            let is_there = attributes.has("dereferenceable") && self.cannot_read_null(value);
            let promises = [
                ("G_WITHIN", (attributes.has("nonnull") || is_there).then(|| vec![1, 0])),
                (
                    "G_ALIGNED",
                    attributes.integer("align").filter(|&it| it > 1 && !is_in_memory).map(|it| vec![it as i64]),
                ),
                ("G_NOT_FPCLASS", attributes.integer("nofpclass").map(|it| vec![it as i64])),
                ("G_NOUNDEF", (attributes.has("noundef") || attributes.has("dereferenceable")).then(Vec::new)),
            ];
            self.with_promises(value, &promises)
        };
        leaves.into_iter().map(promise).collect()
    }

    /// The result of a load or a call, after what its metadata promises.
    pub(super) fn with_metadata(&mut self, leaves: Vec<VReg>, metadata: &Attachments) -> Vec<VReg> {
        let module = self.module;
        let integers = |kind| module.integers(metadata.get(kind)?);
        let number = |kind| Some(integers(kind)?.first()?.to_u64()? as i64);
        let promise = |mut value: VReg| {
            if let Some(bounds) = integers("range") {
                value = self.within(value, &bounds);
            }
            let is_there = metadata.get("dereferenceable").filter(|_| self.cannot_read_null(value));
            let promises = [
                ("G_WITHIN", metadata.get("nonnull").or(is_there).map(|_| vec![1, 0])),
                ("G_ALIGNED", number("align").filter(|&it| it > 1).map(|it| vec![it])),
                ("G_NOT_FPCLASS", number("nofpclass").map(|it| vec![it])),
                ("G_NOUNDEF", metadata.get("noundef").map(|_| Vec::new())),
            ];
            self.with_promises(value, &promises)
        };
        if metadata.0.is_empty() { leaves } else { leaves.into_iter().map(promise).collect() }
    }
}
