//! What a row says of its operation beyond the operands: the unit, the stem, the types and the traits.
//!
//! These say what an opcode *is*, never what it computes: that stays with each reader, so the optimizer and the semantics
//! share no meaning.

/// The part of a compute unit that executes an opcode, or the code that a pseudo-instruction stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The scalar ALU, with program control.
    Scalar,
    /// The vector ALU, with the matrix cores.
    Vector,
    /// Scalar or vector memory, LDS, or the export unit.
    Memory,
    /// No single one.
    None,
}

/// How the bits of a [`Type`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    /// `B`
    Bits,
    /// `U`
    Unsigned,
    /// `I`
    Signed,
    /// `IU`: a modifier says which.
    EitherSign,
    /// `F`
    Float,
    /// `BF`
    BrainFloat,
    /// `FP`: a float of 8 bits or fewer.
    SmallFloat,
}

/// A type in a mnemonic, such as `U24`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// How it is read.
    pub number: Number,
    /// Its size in bits.
    pub width: u8,
}

bitflags::bitflags! {
    /// The classes that an opcode belongs to. In a family's file each is its name in lower case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Traits: u64 {
        /// `PHI`, and GlobalISel's.
        const PHI = 1 << 0;
        /// It describes values or labels to a debugger.
        const DEBUG = 1 << 1;
        /// It names a place in the code.
        const LABEL = 1 << 2;
        /// It starts or ends the life of a frame object.
        const LIFETIME = 1 << 3;
        /// It opens or closes the frame of a call.
        const CALL_FRAME = 1 << 4;
        /// It saves a register in a frame object, or restores one.
        const SPILL = 1 << 5;
        /// Its result depends on more than its operands list, as on its place in the code.
        const HIDDEN_STATE = 1 << 6;
        /// M0 or the indexing mode selects one of its registers.
        const RELATIVE = 1 << 7;
        /// It writes EXEC without listing it.
        const UNLISTED_EXEC = 1 << 8;
        /// It kills or demotes lanes.
        const KILLS = 1 << 9;
        /// It ends the wave.
        const ENDS_WAVE = 1 << 10;
        /// It traps.
        const TRAP = 1 << 11;
        /// It signals or waits for other waves.
        const BARRIER = 1 << 12;
        /// It invalidates a cache or writes one back.
        const CACHE_CONTROL = 1 << 13;
        /// It sends a message.
        const MESSAGE = 1 << 14;
        /// It reads a hardware register or a clock.
        const GETS_REGISTER = 1 << 15;
        /// It writes a hardware register.
        const SETS_REGISTER = 1 << 16;
        /// It waits for a counter or an event.
        const WAIT = 1 << 17;
        /// It only fills a cache.
        const PREFETCH = 1 << 18;

        /// It works on each half of its operands by itself.
        const PACKED = 1 << 19;
        /// Its stem is a relation.
        const COMPARES = 1 << 20;
        /// It converts its last type to its first.
        const CONVERTS = 1 << 21;
        /// It is a dot product.
        const DOT = 1 << 22;
        /// Each source is f16 or f32, as its modifiers say.
        const MIXED = 1 << 23;
        /// Its result is the old EXEC.
        const SAVES_EXEC = 1 << 24;
        /// It interpolates an attribute.
        const INTERPOLATES = 1 << 25;
        /// It reads MODE, but LLVM knows that it raises no exception, and so never marks it `nofpexcept`.
        const QUIET = 1 << 26;

        /// It reads, changes and writes memory in one step.
        const ATOMIC = 1 << 27;
        /// It loads into LDS.
        const TO_LDS = 1 << 28;
        /// The lanes exchange what they load.
        const TRANSPOSES = 1 << 29;
        /// It loads a dword of status too.
        const STATUS = 1 << 30;
        /// A buffer format converts its components.
        const FORMATTED = 1 << 31;
        /// Its 16-bit components take a register each, as on gfx80.
        const UNPACKED = 1 << 32;
        /// Its two offsets count 64 elements each.
        const STRIDE_64 = 1 << 33;
        /// Its address is the lane's number.
        const BY_LANE = 1 << 34;
        /// It reads one channel of four texels or samples.
        const GATHERS = 1 << 35;
        /// It moves data between global memory and LDS until a wait that only the program itself places.
        const ASYNCHRONOUS = 1 << 36;
    }
}

/// What a load or a store moves for each lane and address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The number of values, or of a format's components.
    pub count: u16,
    /// The bits of each: 8, 16 or 32.
    pub width: u8,
    /// Whether a load extends the sign.
    pub signed: bool,
    /// The half of the register, if it is not the whole: 0 or 1.
    pub half: Option<u16>,
}

/// A matrix operation's result is `size` by `size`, and sums `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// M and N.
    pub size: u8,
    /// K.
    pub depth: u8,
}

/// What an image's address holds beside the coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageAddress {
    /// Offset, bias, comparison, level and clamp, each a dword.
    pub extras: u32,
    /// The bits of each gradient, or 0 without them.
    pub gradient_bits: u32,
}

/// The facts that all forms of an operation share.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Where it executes.
    pub unit: Unit,
    /// The operation without its unit, its types, and the words that only state a trait: `MUL_HI` for
    /// `V_MUL_HI_I32_I24`, `LT` for `S_CMP_LT_U32`, `MIN` for `DS_MIN_RTN_I64`, `LOAD` for `DS_READ_B64`.
    pub stem: &'static str,
    /// Its types, the result's first.
    pub types: &'static [Type],
    /// The classes that it belongs to.
    pub traits: Traits,
    /// For a load or a store, other than of an image.
    pub transfer: Option<Transfer>,
    /// For a matrix operation.
    pub matrix: Option<MatrixShape>,
    /// For an image operation.
    pub image_address: ImageAddress,
}

impl Type {
    /// Whether it is `B`, `U` or `I`.
    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Bits | Number::Unsigned | Number::Signed)
    }
}
