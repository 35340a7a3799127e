//! Instructions. What one does is an [`Operation`], which a constant expression has too.

use std::ops::Range;
use std::sync::Arc;

use crate::{Attachments, Attributes, BlockId, CallingConvention, FunctionType, LocalId, Name, Operand, Type, Value};

/// An instruction.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The value that it defines, unless its type is `void`.
    pub result: Option<LocalId>,
    /// The type of the result.
    pub ty: Type,
    /// What it does.
    pub operation: Operation,
    /// `!range`, `!dbg` and their like.
    pub metadata: Attachments,
    /// The line of the module's text on which it starts, counted from 1.
    pub line: u32,
    /// Its bytes in the module's text. See [`crate::Module::text_of`].
    pub span: Range<u32>,
}

bitflags::bitflags! {
    /// The promises of an operation.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// `nuw`.
        const NUW = 1;
        /// `nsw`.
        const NSW = 1 << 1;
        /// `exact`.
        const EXACT = 1 << 2;
        /// `disjoint`.
        const DISJOINT = 1 << 3;
        /// `nneg`.
        const NNEG = 1 << 4;
        /// `samesign`.
        const SAMESIGN = 1 << 5;
        /// `inbounds`. The reader sets `NUSW` with it.
        const INBOUNDS = 1 << 6;
        /// `nusw`.
        const NUSW = 1 << 7;
        /// `nnan`.
        const NNAN = 1 << 8;
        /// `ninf`.
        const NINF = 1 << 9;
        /// `nsz`.
        const NSZ = 1 << 10;
        /// `arcp`.
        const ARCP = 1 << 11;
        /// `contract`.
        const CONTRACT = 1 << 12;
        /// `afn`.
        const AFN = 1 << 13;
        /// `reassoc`.
        const REASSOC = 1 << 14;
        /// `fast`: all the fast-math flags.
        const FAST = 0x7f << 8;
    }
}

/// Declares an enum whose variants are keywords.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $(#[doc = concat!("`", $word, "`.")] $variant,)* }

        impl $name {
            /// The one with this keyword.
            pub fn from_keyword(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }

            /// As the IR spells it.
            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    /// An operator with two operands of the result's type.
    BinaryOperator {
        Add "add" Sub "sub" Mul "mul" UDiv "udiv" SDiv "sdiv" URem "urem" SRem "srem"
        Shl "shl" LShr "lshr" AShr "ashr" And "and" Or "or" Xor "xor"
        FAdd "fadd" FSub "fsub" FMul "fmul" FDiv "fdiv" FRem "frem"
    }
}

keywords! {
    /// A conversion.
    CastOperator {
        Trunc "trunc" ZExt "zext" SExt "sext" FPTrunc "fptrunc" FPExt "fpext"
        FPToUI "fptoui" FPToSI "fptosi" UIToFP "uitofp" SIToFP "sitofp"
        PtrToInt "ptrtoint" PtrToAddr "ptrtoaddr" IntToPtr "inttoptr" BitCast "bitcast" AddrSpaceCast "addrspacecast"
    }
}

keywords! {
    /// The condition of an `icmp`.
    IntPredicate { Eq "eq" Ne "ne" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Sgt "sgt" Sge "sge" Slt "slt" Sle "sle" }
}

keywords! {
    /// The condition of an `fcmp`. As a number, it has a bit each for equal, greater, less and unordered, from the lowest.
    FloatPredicate {
        False "false" Oeq "oeq" Ogt "ogt" Oge "oge" Olt "olt" Ole "ole" One "one" Ord "ord"
        Uno "uno" Ueq "ueq" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Une "une" True "true"
    }
}

keywords! {
    /// What an `atomicrmw` does.
    AtomicOperator {
        Xchg "xchg" Add "add" Sub "sub" And "and" Nand "nand" Or "or" Xor "xor"
        Max "max" Min "min" UMax "umax" UMin "umin"
        FAdd "fadd" FSub "fsub" FMax "fmax" FMin "fmin" FMaximum "fmaximum" FMinimum "fminimum"
        FMaximumNum "fmaximumnum" FMinimumNum "fminimumnum"
        UIncWrap "uinc_wrap" UDecWrap "udec_wrap" USubCond "usub_cond" USubSat "usub_sat"
    }
}

keywords! {
    /// An atomic ordering.
    Ordering {
        Unordered "unordered" Monotonic "monotonic" Acquire "acquire" Release "release" AcqRel "acq_rel" SeqCst "seq_cst"
    }
}

keywords! {
    /// What a call says of being a tail call.
    TailKind { Tail "tail" MustTail "musttail" NoTail "notail" }
}

/// How an atomic operation synchronizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// Of a `cmpxchg`, the ordering on success.
    pub ordering: Ordering,
    /// The name in `syncscope`. That of the system is empty.
    pub scope: Name,
}

/// Where and how an instruction accesses memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address.
    pub pointer: Operand,
    /// In bytes. Where the text has none, the one that LLVM takes.
    pub align: u64,
    /// `volatile`.
    pub is_volatile: bool,
    /// Always there for `atomicrmw` and `cmpxchg`.
    pub atomic: Option<Atomic>,
}

/// An argument of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// The value.
    pub operand: Operand,
    /// Those at the call. The callee's parameter may have more.
    pub attributes: Attributes,
}

/// An operand bundle: `"convergencectrl"(token %t)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bundle {
    /// Without its quotes.
    pub tag: Name,
    /// The values.
    pub operands: Vec<Operand>,
}

/// A call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// A pointer, or inline assembly.
    pub callee: Operand,
    /// The type with which it is called.
    pub ty: Arc<FunctionType>,
    /// The arguments.
    pub arguments: Vec<Argument>,
    /// The convention that the call uses.
    pub convention: CallingConvention,
    /// `tail` and its like.
    pub tail: Option<TailKind>,
    /// Fast-math flags.
    pub flags: Flags,
    /// The function attributes at the call. The callee may have more.
    pub attributes: Attributes,
    /// The attributes of the result at the call.
    pub result_attributes: Attributes,
    /// The operand bundles.
    pub bundles: Vec<Bundle>,
}

impl Call {
    /// The function that is called, if the call names one.
    pub fn callee_name(&self) -> Option<&Name> {
        if let Value::Global(name) = &self.callee.value { Some(name) } else { None }
    }
}

/// What an instruction or a constant expression does. The fields are named as in the language reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operation {
    Binary {
        operator: BinaryOperator,
        flags: Flags,
        left: Operand,
        right: Operand,
    },
    FNeg {
        flags: Flags,
        operand: Operand,
    },
    Cast {
        operator: CastOperator,
        flags: Flags,
        operand: Operand,
        to: Type,
    },
    ICmp {
        predicate: IntPredicate,
        flags: Flags,
        left: Operand,
        right: Operand,
    },
    FCmp {
        predicate: FloatPredicate,
        flags: Flags,
        left: Operand,
        right: Operand,
    },
    Select {
        flags: Flags,
        condition: Operand,
        if_true: Operand,
        if_false: Operand,
    },
    Freeze {
        operand: Operand,
    },
    Phi {
        flags: Flags,
        incoming: Vec<(Operand, BlockId)>,
    },
    GetElementPtr {
        flags: Flags,
        element: Type,
        pointer: Operand,
        indices: Vec<Operand>,
    },
    ExtractElement {
        vector: Operand,
        index: Operand,
    },
    InsertElement {
        vector: Operand,
        element: Operand,
        index: Operand,
    },
    /// An element of the mask that is `poison` or `undef` is `None`.
    ShuffleVector {
        left: Operand,
        right: Operand,
        mask: Vec<Option<u32>>,
    },
    ExtractValue {
        aggregate: Operand,
        indices: Vec<u32>,
    },
    InsertValue {
        aggregate: Operand,
        element: Operand,
        indices: Vec<u32>,
    },
    /// Without a `count`, there is one element.
    Alloca {
        element: Type,
        count: Option<Operand>,
        align: u64,
        address_space: u32,
    },
    Load {
        ty: Type,
        access: Access,
    },
    Store {
        value: Operand,
        access: Access,
    },
    AtomicRmw {
        operator: AtomicOperator,
        value: Operand,
        access: Access,
    },
    CmpXchg {
        expected: Operand,
        new: Operand,
        access: Access,
        failure: Ordering,
        is_weak: bool,
    },
    Fence {
        atomic: Atomic,
    },
    Call(Box<Call>),
    VaArg {
        list: Operand,
        ty: Type,
    },
    Ret {
        value: Option<Operand>,
    },
    Br {
        target: BlockId,
    },
    CondBr {
        condition: Operand,
        if_true: BlockId,
        if_false: BlockId,
    },
    Switch {
        value: Operand,
        default: BlockId,
        cases: Vec<(crate::Integer, BlockId)>,
    },
    IndirectBr {
        address: Operand,
        targets: Vec<BlockId>,
    },
    CallBr {
        call: Box<Call>,
        fallthrough: BlockId,
        targets: Vec<BlockId>,
    },
    Invoke {
        call: Box<Call>,
        normal: BlockId,
        unwind: BlockId,
    },
    LandingPad {
        ty: Type,
        is_cleanup: bool,
        clauses: Vec<Operand>,
    },
    Resume {
        value: Operand,
    },
    Unreachable,
}

impl Operation {
    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Ret { .. } | Self::Resume { .. } | Self::Unreachable | Self::IndirectBr { .. })
            || !self.successors().is_empty()
    }

    /// The blocks to which it may branch, one for each edge.
    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Self::Br { target } => vec![*target],
            Self::CondBr { if_true, if_false, .. } => vec![*if_true, *if_false],
            Self::Switch { default, cases, .. } => [*default].into_iter().chain(cases.iter().map(|it| it.1)).collect(),
            Self::IndirectBr { targets, .. } => targets.clone(),
            Self::CallBr { fallthrough, targets, .. } => [&[*fallthrough], &targets[..]].concat(),
            Self::Invoke { normal, unwind, .. } => vec![*normal, *unwind],
            _ => Vec::new(),
        }
    }

    /// The call that it makes.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) | Self::CallBr { call, .. } | Self::Invoke { call, .. } => Some(call),
            _ => None,
        }
    }

    /// All its operands, in the order of the text.
    pub fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::Binary { left, right, .. }
            | Self::ICmp { left, right, .. }
            | Self::FCmp { left, right, .. }
            | Self::ShuffleVector { left, right, .. } => vec![left, right],
            Self::FNeg { operand, .. }
            | Self::Cast { operand, .. }
            | Self::Freeze { operand }
            | Self::ExtractValue { aggregate: operand, .. }
            | Self::VaArg { list: operand, .. }
            | Self::CondBr { condition: operand, .. }
            | Self::Switch { value: operand, .. }
            | Self::IndirectBr { address: operand, .. }
            | Self::Resume { value: operand } => vec![operand],
            Self::Select { condition, if_true, if_false, .. } => vec![condition, if_true, if_false],
            Self::Phi { incoming, .. } => incoming.iter().map(|it| &it.0).collect(),
            Self::GetElementPtr { pointer, indices, .. } => [pointer].into_iter().chain(indices).collect(),
            Self::ExtractElement { vector, index } => vec![vector, index],
            Self::InsertElement { vector, element, index } => vec![vector, element, index],
            Self::InsertValue { aggregate, element, .. } => vec![aggregate, element],
            Self::Alloca { count: operand, .. } | Self::Ret { value: operand } => operand.iter().collect(),
            Self::Load { access, .. } => vec![&access.pointer],
            Self::Store { value, access } => vec![value, &access.pointer],
            Self::AtomicRmw { value, access, .. } => vec![&access.pointer, value],
            Self::CmpXchg { expected, new, access, .. } => vec![&access.pointer, expected, new],
            Self::Call(call) | Self::CallBr { call, .. } | Self::Invoke { call, .. } => {
                let arguments = call.arguments.iter().map(|argument| &argument.operand);
                let bundled = call.bundles.iter().flat_map(|bundle| &bundle.operands);
                [&call.callee].into_iter().chain(arguments).chain(bundled).collect()
            }
            Self::LandingPad { clauses, .. } => clauses.iter().collect(),
            Self::Fence { .. } | Self::Br { .. } | Self::Unreachable => Vec::new(),
        }
    }
}
