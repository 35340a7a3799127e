//! The hardware registers that other instructions depend on: MODE, and on gfx10 FLAT_SCR.

use gcn_tv_mir::{Feature, FloatMode, Function, Generation, Inst, PhysReg, Role};

use super::bits::Bits;
use super::context::Context;
use super::events;
use super::opaque::Call;
use super::place::Place;
use crate::operator::ones;
use crate::program::{EventKind, Given};
use crate::timing;

const MODE_ID: u64 = 1;
const FLAT_SCR_IDS: [u64; 2] = [20, 21];
/// The field of `IB_STS2` that numbers a wave's cluster, as `S_GETREG` names it. It is 0 outside a cluster.
pub(crate) const CLUSTER_ID: i64 = 3 << 11 | 6 << 6 | 28;

/// The low bits of MODE, which [`FloatMode`] describes. Rounding starts out to nearest.
const FLOAT_MODE_WIDTH: u8 = 10;
/// The bits of MODE whose effect is not modelled, such as `EXCP_EN` and `DEBUG`.
const UNMODELLED: u64 = 0xffff_ffff >> FLOAT_MODE_WIDTH << FLOAT_MODE_WIDTH & !(1 << FP16_OVERFLOW);
/// The number of the bit `FP16_OVFL`, from gfx9 on.
const FP16_OVERFLOW: u8 = 23;
/// The bit of MODE that makes vector instructions add an index to their register numbers, before gfx10.
pub(super) const INDEXING_MODE: u64 = 1 << 27;

/// The bits that `S_GETREG` or `S_SETREG` names.
struct Field {
    register: u64,
    offset: u64,
    size: u8,
}

impl Field {
    fn of(inst: &Inst) -> Option<Self> {
        let field = inst.imm(Role::Imm)? as u64;
        Some(Self { register: field & 63, offset: field >> 6 & 31, size: (field >> 11 & 31) as u8 + 1 })
    }

    fn written_by(inst: &Inst) -> Option<Self> {
        Self::of(inst).filter(|_| matches!(inst.opcode.operation, "S_SETREG_B32" | "S_SETREG_IMM32_B32"))
    }

    fn mask(&self) -> u64 {
        ones(self.size) << self.offset
    }

    fn set<'a>(&self, cx: Context<'a>, register: Place, value: Bits<'a>) {
        cx.write(register, cx.read(register, 32) & !self.mask() | value << self.offset & self.mask());
    }
}

pub(super) fn lower(cx: Context) -> Option<()> {
    let mode = PhysReg::MODE.into();
    let nibble = |offset| Field { register: MODE_ID, offset, size: 4 };
    match cx.inst.opcode.operation {
        _ if timing::of(cx.inst, cx.function().target).is_some() => return None,
        // A function is lowered only if its windows give each instruction the registers that it names.
        "S_SET_VGPR_MSB" if cx.target_has(Feature::VgprWindows) => {}
        "S_GETREG_B32" if cx.target_has(Feature::Clusters) && cx.inst.imm(Role::Imm) == Some(CLUSTER_ID) => {
            cx.write(cx.result(Role::Dst), cx.given(Given::Named("the cluster's id".into())).low(4).resize(32));
        }
        "S_ROUND_MODE" => nibble(0).set(cx, mode, cx.constant(cx.field(Role::Imm), 32)),
        "S_DENORM_MODE" => nibble(4).set(cx, mode, cx.constant(cx.field(Role::Imm), 32)),
        "S_GETREG_B32" if cx.generation() < Generation::Gfx12 => {
            let Field { offset, size, .. } = Field::of(cx.inst).filter(|field| field.register == MODE_ID)?;
            cx.write(cx.result(Role::Dst), cx.read(mode, 32) >> offset & ones(size));
        }
        _ => match Field::written_by(cx.inst)? {
            field if field.register == MODE_ID => {
                let value = cx.source(Role::Src0, 32);
                field.set(cx, mode, value);
                let indexing = if cx.generation() < Generation::Gfx10 { INDEXING_MODE } else { 0 };
                let others = field.mask() & UNMODELLED & !indexing;
                if others != 0 {
                    let mut call = Call::for_event(cx, cx.always()).named("the other bits of MODE");
                    call.field(Role::Imm, others);
                    call.args.push(value << field.offset & others);
                    events::marker(call, EventKind::Ordered);
                }
                let stray = cx.inst.stray_window_bits(cx.function().target);
                if cx.inst.imm(Role::Src0).unwrap_or(-1) & stray != 0 {
                    let mut call = Call::for_event(cx, cx.always()).named("the VGPR windows");
                    call.args.push(value & stray as u64);
                    events::marker(call, EventKind::Ordered);
                }
            }
            field => {
                let half = flat_scratch_half(cx.function(), cx.inst)?;
                field.set(cx, Place::from(PhysReg::FLAT_SCR).dword(half), cx.source(Role::Src0, 32));
                // Where a kernel's prologue must set it, its accesses and calls show the value.
                if cx.lowering.interface.frame.is_none_or(|frame| frame.flat_scratch_init.is_none()) {
                    events::lower(cx)?;
                }
            }
        },
    }
    Some(())
}

/// Whether a write of MODE keeps all bits that a value may depend on as they are on entry.
pub(super) fn leaves_values_alone(function: &Function, inst: &Inst) -> bool {
    let restates = |(field, value): (Field, i64)| {
        let differences = (value as u64) << field.offset ^ float_mode_bits(function.mode);
        field.register == MODE_ID && field.mask() >> FLOAT_MODE_WIDTH == 0 && differences & field.mask() == 0
    };
    inst.opcode.operation == "S_SET_VGPR_MSB"
        || timing::sets_replay_mode(inst, function.target)
        || Field::written_by(inst).zip(inst.imm(Role::Src0)).is_some_and(restates)
}

/// Whether some instruction writes FLAT_SCR.
pub fn writes_flat_scratch(function: &Function) -> bool {
    let mut defined = function.insts().flat_map(Inst::regs).filter(|operand| operand.is_def());
    defined.any(|operand| operand.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::FLAT_SCR)))
        || function.insts().any(|inst| flat_scratch_half(function, inst).is_some())
}

/// The dword of FLAT_SCR that an `S_SETREG` writes.
fn flat_scratch_half(function: &Function, inst: &Inst) -> Option<u16> {
    let field = Field::written_by(inst).filter(|_| function.target.generation() >= Generation::Gfx10)?;
    FLAT_SCR_IDS.iter().position(|&id| id == field.register).map(|half| half as u16)
}

/// Whether index mode may be on after an instruction that switches it.
pub(super) fn sets_indexing(function: &Function, inst: &Inst) -> Option<bool> {
    match inst.opcode.operation {
        _ if function.target.generation() >= Generation::Gfx10 => None,
        "S_SET_GPR_IDX_ON" => Some(true),
        "S_SET_GPR_IDX_OFF" => Some(false),
        _ => {
            let field =
                Field::written_by(inst).filter(|it| it.register == MODE_ID && it.mask() & INDEXING_MODE != 0)?;
            Some(inst.imm(Role::Src0).is_none_or(|value| (value as u64) << field.offset & INDEXING_MODE != 0))
        }
    }
}

/// Whether an instruction may set VSKIP, which switches all vector instructions off before gfx10.
pub(super) fn may_skip_vectors(function: &Function, inst: &Inst) -> bool {
    const VSKIP: u64 = 1 << 28;
    let sets = |field: Field| {
        let value = inst.imm(Role::Src0).map_or(u64::MAX, |value| (value as u64) << field.offset);
        field.register == MODE_ID && field.mask() & value & VSKIP != 0
    };
    function.target.generation() < Generation::Gfx10
        && (inst.opcode.name == "S_SETVSKIP" || Field::written_by(inst).is_some_and(sets))
}

fn float_mode_bits(mode: FloatMode) -> u64 {
    let from_bit_4 = [
        mode.f32_input_denormals,
        mode.f32_output_denormals,
        mode.f64_f16_input_denormals,
        mode.f64_f16_output_denormals,
        mode.dx10_clamp,
        mode.ieee,
    ];
    from_bit_4.into_iter().zip(4..).map(|(set, bit)| u64::from(set) << bit).sum()
}

impl<'a> Context<'a> {
    /// The fields of MODE that govern floating point: its low bits, and above them `FP16_OVFL`.
    pub(super) fn mode_fields(self) -> Bits<'a> {
        self.saturates_f16().above(match self.lowering.mode_changes {
            true => self.read(PhysReg::MODE.into(), 32).low(FLOAT_MODE_WIDTH),
            false => self.constant(float_mode_bits(self.function().mode), FLOAT_MODE_WIDTH),
        })
    }

    /// Whether `FP16_OVFL` is set.
    pub(super) fn saturates_f16(self) -> Bits<'a> {
        match self.lowering.mode_changes && self.generation() >= Generation::Gfx9 {
            true => self.read(PhysReg::MODE.into(), 32).bit(FP16_OVERFLOW),
            false => self.constant(0, 1),
        }
    }

    /// MODE on entry. As LLVM takes it, `FP16_OVFL` and index mode are off.
    pub(super) fn initial_mode(self) -> Bits<'a> {
        let (rest, off) = (self.given(Given::Named("$mode".into())), self.constant(0, 1));
        let indexing = INDEXING_MODE.ilog2() as u8;
        let between = |low: u8, end: u8| rest.field(low, end - low);
        Bits::join([
            self.constant(float_mode_bits(self.function().mode), FLOAT_MODE_WIDTH),
            between(FLOAT_MODE_WIDTH, FP16_OVERFLOW),
            off,
            between(FP16_OVERFLOW + 1, indexing),
            if self.generation() < Generation::Gfx10 { off } else { rest.bit(indexing) },
            between(indexing + 1, 32),
        ])
    }
}
