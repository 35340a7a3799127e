//! One machine instruction.

use std::sync::Arc;

use crate::{MemOperand, Opcode, Operand, RegOperand, Role, Traits};

bitflags::bitflags! {
    /// The words before an opcode, and its place in a bundle.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        /// `nnan`
        const NO_NANS = 1 << 0;
        /// `ninf`
        const NO_INFS = 1 << 1;
        /// `nsz`
        const NO_SIGNED_ZEROS = 1 << 2;
        /// `arcp`
        const RECIPROCAL = 1 << 3;
        /// `contract`
        const CONTRACT = 1 << 4;
        /// `afn`
        const APPROXIMATE = 1 << 5;
        /// `reassoc`
        const REASSOCIATE = 1 << 6;
        /// `nuw`
        const NO_UNSIGNED_WRAP = 1 << 7;
        /// `nsw`
        const NO_SIGNED_WRAP = 1 << 8;
        /// `exact`
        const EXACT = 1 << 9;
        /// `nofpexcept`
        const NO_FP_EXCEPT = 1 << 10;
        /// `disjoint`
        const DISJOINT = 1 << 11;
        /// `frame-setup`
        const FRAME_SETUP = 1 << 12;
        /// `frame-destroy`
        const FRAME_DESTROY = 1 << 13;
        /// `noconvergent`
        const NO_CONVERGENT = 1 << 14;
        /// `unpredictable`
        const UNPREDICTABLE = 1 << 15;
        /// `nneg`
        const NON_NEGATIVE = 1 << 16;
        /// `nusw`
        const NO_UNSIGNED_SIGNED_WRAP = 1 << 17;
        /// `samesign`
        const SAME_SIGN = 1 << 18;
        /// `inbounds`
        const IN_BOUNDS = 1 << 19;
        /// `nomerge`
        const NO_MERGE = 1 << 20;
        /// `lr-split`: a copy that splits a live range.
        const LIVE_RANGE_SPLIT = 1 << 21;
        /// It stands within the braces of a bundle that an earlier instruction opened.
        const IN_BUNDLE = 1 << 31;
    }
}

/// One machine instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// The words before the opcode.
    pub flags: InstFlags,
    /// In LLVM's order: results, explicit sources, implicit operands.
    pub operands: Vec<Operand>,
    /// Facts about the memory that it touches.
    pub memory: Vec<MemOperand>,
    /// What follows the operands, as written: `debug-location !4` and the like.
    pub annotations: Option<Arc<str>>,
    /// The line of the file that it was read from, or 0.
    pub line: u32,
}

impl Inst {
    /// An instruction with exactly these operands.
    pub fn new(opcode: Opcode, operands: Vec<Operand>) -> Self {
        Self { opcode, flags: InstFlags::empty(), operands, memory: Vec::new(), annotations: None, line: 0 }
    }

    /// Whether it is a `PHI`.
    pub fn is_phi(&self) -> bool {
        self.opcode.is(Traits::PHI)
    }

    /// The operand that plays `role`.
    pub fn operand(&self, role: Role) -> Option<&Operand> {
        self.operands.get(self.opcode.position(role)?)
    }

    /// The operand that plays `role`.
    pub fn operand_mut(&mut self, role: Role) -> Option<&mut Operand> {
        self.operands.get_mut(self.opcode.position(role)?)
    }

    /// The immediate that plays `role`.
    pub fn imm(&self, role: Role) -> Option<i64> {
        self.operand(role)?.as_imm()
    }

    /// The annotations that are more than debug information, such as `mmra !0`.
    #[doc(hidden)]
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        let all = self.annotations.iter().flat_map(|text| text.split(',')).map(str::trim);
        let is_in_location = |word: &str| word.split(' ').next().is_some_and(|key| key.ends_with(':'));
        all.filter(move |it| it.starts_with(char::is_alphabetic) && !it.starts_with("debug-") && !is_in_location(it))
    }

    /// Whether the two have the same opcode and flags, and operands that `is_same` accepts in pairs. Memory operands and
    /// annotations are left to the caller.
    #[doc(hidden)]
    pub fn has_same_operation(&self, other: &Self, is_same: impl Fn(&Operand, &Operand) -> bool) -> bool {
        (self.opcode, self.flags, self.operands.len()) == (other.opcode, other.flags, other.operands.len())
            && self.operands.iter().zip(&other.operands).all(|(own, theirs)| is_same(own, theirs))
    }

    /// Every register operand, implicit ones too.
    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    /// Every register operand, implicit ones too.
    pub fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }
}
