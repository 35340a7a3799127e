//! The classes of instruction that the rules speak of.

use gcn_tv_mir::{Effects, Encoding, Opcode, Role, Traits};

bitflags::bitflags! {
    /// The classes that an instruction belongs to.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Kind: u64 {
        // The unit that runs it.
        const SALU = 1;
        const VALU = 1 << 1;
        const SMEM = 1 << 2;
        const DS = 1 << 3;
        const BUFFER = 1 << 4;
        const IMAGE = 1 << 5;
        const FLAT = 1 << 6;
        const GLOBAL = 1 << 7;
        const SCRATCH = 1 << 8;
        const EXPORT = 1 << 9;
        /// gfx11's loads of parameters and of single words from LDS.
        const LDS_DIRECT = 1 << 10;
        const VMEM = Self::BUFFER.bits() | Self::IMAGE.bits() | Self::FLAT.bits() | Self::GLOBAL.bits()
            | Self::SCRATCH.bits();
        /// What reads its VGPRs through the memory pipelines.
        const VECTOR_MEMORY = Self::VMEM.bits() | Self::DS.bits();

        // Memory instructions.
        const LOADS = 1 << 11;
        const STORES = 1 << 12;
        const ATOMIC = 1 << 13;
        /// A load from memory straight into LDS.
        const LDS_DMA = 1 << 14;
        const GDS = 1 << 15;
        const INVALIDATE = 1 << 16;
        const WRITE_BACK = 1 << 17;
        const SAMPLE = 1 << 18;
        const BVH = 1 << 19;
        /// gfx1250's transfers between memory and LDS, which have counters of their own.
        const ASYNC = 1 << 53;

        // The vector ALU.
        const TRANS = 1 << 20;
        const DOT = 1 << 21;
        const MFMA = 1 << 22;
        const WMMA = 1 << 23;
        const DPP = 1 << 24;
        const READ_LANE = 1 << 25;
        const WRITE_LANE = 1 << 26;
        const PERMLANE = 1 << 27;
        const COMPARE = 1 << 28;
        const DIV_FMAS = 1 << 29;
        const INTERP = 1 << 30;
        const ACCVGPR = 1 << 31;
        /// It takes a lane mask as a condition or as a carry.
        const READS_MASK = 1 << 32;
        /// It writes the upper part of a register, or a part that a field selects.
        const PARTIAL = 1 << 33;

        // Program control.
        const WAIT = 1 << 34;
        const DEPCTR = 1 << 35;
        const SETREG = 1 << 36;
        const GETREG = 1 << 37;
        const MESSAGE = 1 << 38;
        const BARRIER = 1 << 39;
        const BRANCH = 1 << 40;
        const CALL = 1 << 41;
        const RETURN = 1 << 42;
        const END = 1 << 43;
        /// It names a register relative to M0, or switches that on.
        const INDEXED = 1 << 44;
        const VSKIP = 1 << 45;
        /// Inline assembly without instructions, which stands for a use of its operands.
        const INLINE_ASM = 1 << 46;

        // From the operands.
        const WRITES_SCALAR = 1 << 47;
        const WRITES_EXEC = 1 << 48;
        const WRITES_M0 = 1 << 49;
        const READS_M0 = 1 << 50;
        /// It names an SGPR or VCC as a source.
        const READS_SCALAR = 1 << 51;
        const READS_ZERO_FLAG = 1 << 52;
        /// The message that frees the wave's VGPRs.
        const DEALLOC = 1 << 60;

        /// In MIR, the end of a block that has no branch there. It gives the rules a place to speak of.
        const BLOCK_END = 1 << 61;
        /// It emits no code.
        const META = 1 << 62;
        /// Its effects are not known.
        const UNKNOWN = 1 << 63;
    }
}

/// Pseudo-instructions that last to the end and emit nothing.
const META: &[&str] = &[
    "BUNDLE",
    "FAKE_USE",
    "IGLP_OPT",
    "IMPLICIT_DEF",
    "KILL",
    "MEMBARRIER",
    "SCHED_BARRIER",
    "SCHED_GROUP_BARRIER",
    "SI_MASKED_UNREACHABLE",
    "WAVE_BARRIER",
];

/// Instructions that have no row in the opcode table, by the start of their name: their classes, and how many of their
/// operands are results.
const WITHOUT_ROW: &[(&str, Kind, usize)] = &[
    ("S_SETVSKIP", Kind::SALU.union(Kind::VSKIP), 0),
    ("S_RFE", Kind::SALU.union(Kind::END), 0),
    ("S_ENDPGM_ORDERED_PS_DONE", Kind::SALU.union(Kind::END), 0),
    ("S_CODE_END", Kind::SALU.union(Kind::END), 0),
    ("S_CALL_B64", Kind::SALU.union(Kind::CALL), 1),
    ("S_CBRANCH_CDBG", Kind::SALU.union(Kind::BRANCH), 0),
    ("S_SET_INST_PREFETCH_DISTANCE", Kind::SALU, 0),
    ("S_BARRIER_LEAVE", Kind::SALU, 0),
    ("S_WAKEUP_BARRIER", Kind::SALU, 0),
    ("S_MOVRELSD_2_B32", Kind::SALU.union(Kind::INDEXED).union(Kind::READS_M0), 1),
    ("S_PREFETCH_", Kind::SMEM, 0),
    ("S_BUFFER_PREFETCH_", Kind::SMEM, 0),
    ("S_ATC_PROBE", Kind::SMEM, 0),
    ("S_DCACHE_DISCARD", Kind::SMEM, 0),
    ("S_GET_WAVEID_IN_WORKGROUP", Kind::SMEM, 1),
    ("V_NOP", Kind::VALU, 0),
    ("V_PIPEFLUSH", Kind::VALU, 0),
    ("V_CLREXCP", Kind::VALU, 0),
    ("V_ILLEGAL", Kind::VALU.union(Kind::END), 0),
    ("V_MOVRELSD", Kind::VALU.union(Kind::INDEXED), 1),
    ("V_SWAPREL", Kind::VALU.union(Kind::INDEXED), 2),
    ("V_SCREEN_PARTITION_4SE", Kind::VALU, 1),
    ("V_CVT_PKACCUM_U8_F32", Kind::VALU, 1),
    ("V_INTERP_P2_", Kind::VALU.union(Kind::INTERP).union(Kind::READS_M0), 1),
    ("V_INTERP_MOV_F32", Kind::VALU.union(Kind::INTERP).union(Kind::READS_M0), 1),
    ("DS_NOP", Kind::DS, 0),
    ("DS_BPERMUTE_FI_B32", Kind::DS, 1),
    ("DS_BVH_STACK", Kind::DS.union(Kind::LOADS).union(Kind::STORES), 2),
    ("GLOBAL_LOAD_DWORD_ADDTID", Kind::GLOBAL.union(Kind::LOADS), 1),
    ("GLOBAL_LOAD_ADDTID", Kind::GLOBAL.union(Kind::LOADS), 1),
    ("GLOBAL_STORE_DWORD_ADDTID", Kind::GLOBAL.union(Kind::STORES), 0),
    ("GLOBAL_STORE_ADDTID", Kind::GLOBAL.union(Kind::STORES), 0),
    ("GLOBAL_LOAD_BLOCK", Kind::GLOBAL.union(Kind::LOADS), 1),
    ("GLOBAL_STORE_BLOCK", Kind::GLOBAL.union(Kind::STORES), 0),
    ("SCRATCH_LOAD_BLOCK", Kind::SCRATCH.union(Kind::LOADS), 1),
    ("SCRATCH_STORE_BLOCK", Kind::SCRATCH.union(Kind::STORES), 0),
    ("IMAGE_ATOMIC_F", Kind::IMAGE.union(Kind::LOADS).union(Kind::STORES).union(Kind::ATOMIC), 0),
    ("IMAGE_MSAA_LOAD", Kind::IMAGE.union(Kind::LOADS).union(Kind::SAMPLE), 1),
    ("IMAGE_BVH_INTERSECT_RAY", Kind::IMAGE.union(Kind::LOADS).union(Kind::BVH), 1),
    ("IMAGE_BVH64_INTERSECT_RAY", Kind::IMAGE.union(Kind::LOADS).union(Kind::BVH), 1),
];

/// How many results an instruction has that the rules know, although the opcode table does not.
pub(crate) fn results_without_row(name: &str) -> Option<usize> {
    WITHOUT_ROW.iter().find(|(start, ..)| name.starts_with(start)).map(|row| row.2)
}

/// The row that lays out an opcode's operands. DPP8 has rows only for moves; others borrow the form without it.
pub(crate) fn layout(opcode: Opcode) -> Opcode {
    let plain = opcode.name.strip_suffix("_dpp8").filter(|_| opcode.encoding == Encoding::Unknown);
    plain.and_then(|name| Opcode::find(name, opcode.dialect)).unwrap_or(opcode)
}

impl Kind {
    /// The classes that follow from the opcode alone.
    pub fn of(opcode: Opcode) -> Self {
        let row = layout(opcode);
        if row.effects.contains(Effects::ANNOTATION) || META.contains(&row.name) {
            return Self::META;
        }
        let memory = || Self::of_memory(row);
        match row.encoding {
            Encoding::Scalar => Self::SALU | Self::of_scalar(row),
            Encoding::Dual => row.halves().into_iter().flatten().map(Self::of).collect(),
            Encoding::Dpp | Encoding::E64Dpp | Encoding::Dpp8 => Self::VALU | Self::DPP | Self::of_vector(row),
            _ if row.is_vector_alu() => Self::VALU | Self::of_vector(row),
            Encoding::ScalarMemory => Self::SMEM | memory(),
            Encoding::DataShare if row.name.ends_with("_LOAD") => Self::LDS_DIRECT,
            Encoding::DataShare => Self::DS | memory(),
            Encoding::Buffer | Encoding::TypedBuffer => Self::BUFFER | memory(),
            Encoding::Flat => Self::FLAT | memory(),
            Encoding::Global => Self::GLOBAL | memory(),
            Encoding::Scratch => Self::SCRATCH | memory(),
            Encoding::Image => Self::IMAGE | memory(),
            Encoding::Export => Self::EXPORT,
            Encoding::Unknown => {
                WITHOUT_ROW.iter().find(|(start, ..)| row.name.starts_with(start)).map_or(Self::UNKNOWN, |row| row.1)
            }
            _ => Self::of_pseudo(row),
        }
    }

    fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::empty() }
    }

    fn of_pseudo(row: Opcode) -> Self {
        let (calls, returns) = (row.effects.contains(Effects::CALL), row.effects.contains(Effects::RETURN));
        match row.name {
            "INLINEASM" => Self::INLINE_ASM,
            // The memory model's rules report it. To the others it is nothing.
            "ATOMIC_FENCE" => Self::META,
            // It stands for the branch that `si-late-branch-lowering` makes of it.
            "SI_EARLY_TERMINATE_SCC0" => Self::SALU,
            // Until llc expands it, a copy depends on its operands as a move does.
            "COPY" => Self::INLINE_ASM,
            _ if calls || returns => Self::SALU | Self::CALL.when(calls) | Self::RETURN.when(returns),
            _ => Self::UNKNOWN,
        }
    }

    fn of_scalar(row: Opcode) -> Self {
        let starts = |start| row.operation.starts_with(start);
        match row.operation {
            "S_WAITCNT_DEPCTR" => Self::DEPCTR,
            "S_WAIT_EVENT" | "S_BARRIER_WAIT" => Self::empty(),
            _ if starts("S_WAIT") => Self::WAIT,
            _ if starts("S_SETREG") => Self::SETREG,
            _ if starts("S_GETREG") => Self::GETREG,
            _ if starts("S_SENDMSG") => Self::MESSAGE,
            _ if row.is(Traits::ENDS_WAVE) && row.effects.contains(Effects::RETURN) => Self::END,
            _ if starts("S_MOVREL") || starts("S_SET_GPR_IDX_ON") => Self::INDEXED,
            _ if row.operation == "S_BARRIER" || starts("S_BARRIER_SIGNAL") => Self::BARRIER,
            _ if row.effects.contains(Effects::RETURN) => Self::RETURN,
            _ if row.effects.contains(Effects::CALL) => Self::CALL,
            _ => Self::BRANCH.when(row.effects.contains(Effects::BRANCH)),
        }
    }

    fn of_vector(row: Opcode) -> Self {
        let word = row.operation.split('_').nth(1).unwrap_or_default();
        match word {
            "EXP" | "LOG" | "RCP" | "RSQ" | "SQRT" | "SIN" | "COS" | "TANH" | "S" => Self::TRANS,
            "MFMA" | "SMFMAC" => Self::MFMA,
            "WMMA" | "SWMMAC" => Self::WMMA,
            "READLANE" | "READFIRSTLANE" => Self::READ_LANE,
            "WRITELANE" => Self::WRITE_LANE,
            _ if row.is(Traits::COMPARES) => Self::COMPARE,
            _ if row.is(Traits::INTERPOLATES) => Self::INTERP,
            "CNDMASK" | "ADDC" | "SUBB" | "SUBBREV" => Self::READS_MASK,
            "ACCVGPR" => Self::ACCVGPR.when(!row.has_word("MOV")),
            "DIV" if row.has_word("FMAS") => Self::DIV_FMAS | Self::READS_MASK,
            _ if row.is(Traits::DOT) => Self::DOT,
            _ if word.starts_with("PERMLANE") => Self::PERMLANE,
            _ => Self::INDEXED.when(word.starts_with("MOVREL") || row.has_word("indirect")),
        }
    }

    fn of_memory(row: Opcode) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| row.has_word(word));
        let caches = Self::INVALIDATE.when(has(&["INV", "INVL2", "WBINV", "WBINVL1"]))
            | Self::WRITE_BACK.when(has(&["WB", "WBL2", "WBINV"]));
        if row.is(Traits::ASYNCHRONOUS) {
            return Self::ASYNC | (Self::LOADS | Self::LDS_DMA).when(row.has_word("LOAD"));
        } else if row.is(Traits::TO_LDS) {
            return Self::LOADS | Self::LDS_DMA;
        }
        let (loads, stores) = (row.effects.contains(Effects::LOADS), row.effects.contains(Effects::STORES));
        caches
            | Self::LOADS.when(loads)
            | Self::STORES.when(stores)
            | Self::ATOMIC.when(loads && stores)
            | Self::GDS.when(has(&["GWS", "GS"]) || row.name == "DS_ORDERED_COUNT")
            | Self::SAMPLE.when(row.position(Role::Sampler).is_some() || has(&["MSAA"]))
    }
}
