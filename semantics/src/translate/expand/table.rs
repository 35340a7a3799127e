//! Intrinsics that are one instruction, with their arguments as its operands.

use gcn_tv_mir::Role::{self, Abid, Blgp, Cbsz, Clamp, Data0, Dst, Imm, Offset, Old, Other, Src0, Src1, Src2, VAddr};
use gcn_tv_mir::{InstFlags, MemFlags, MemOperand, Opcode, Operand, PhysReg, Traits};

use super::{Call, Expander};
use crate::translate::builder::{read, write};
use crate::translate::{LOOSE, intrinsic_name, space};

const ONE: &[Role] = &[Src0];
const TWO: &[Role] = &[Src0, Src1];
pub(super) const THREE: &[Role] = &[Src0, Src1, Src2];
const CLAMPED: &[Role] = &[Src0, Src1, Src2, Clamp];

/// Each name with its operation and the roles of its arguments. `$` stands for the width of the first argument. Names in
/// capitals are those of generic instructions.
const INSTRUCTIONS: &[(&str, &str, &[Role])] = &[
    ("rcp", "V_RCP_F$", ONE),
    ("rsq", "V_RSQ_F$", ONE),
    ("sqrt", "V_SQRT_F$", ONE),
    ("exp2", "V_EXP_F$", ONE),
    ("log", "V_LOG_F$", ONE),
    ("sin", "V_SIN_F$", ONE),
    ("cos", "V_COS_F$", ONE),
    ("fract", "V_FRACT_F$", ONE),
    ("frexp.mant", "V_FREXP_MANT_F$", ONE),
    ("frexp.exp", "V_FREXP_EXP_I32_F$", ONE),
    ("frexp.exp", "V_FREXP_EXP_I16_F$", ONE),
    ("ldexp", "V_LDEXP_F$", TWO),
    ("trig.preop", "V_TRIG_PREOP_F$", TWO),
    ("class", "V_CMP_CLASS_F$", TWO),
    ("fmed3", "V_MED3_F$", THREE),
    ("div.fixup", "V_DIV_FIXUP_F$", THREE),
    ("fmul.legacy", "V_MUL_LEGACY_F32", TWO),
    ("fma.legacy", "V_FMA_LEGACY_F32", THREE),
    ("fmad.ftz", "V_MAD_F$", THREE),
    ("cubeid", "V_CUBEID_F32", THREE),
    ("cubesc", "V_CUBESC_F32", THREE),
    ("cubetc", "V_CUBETC_F32", THREE),
    ("cubema", "V_CUBEMA_F32", THREE),
    ("cvt.pkrtz", "V_CVT_PKRTZ_F16_F32", TWO),
    ("cvt.pknorm.i16", "V_CVT_PKNORM_I16_F32", TWO),
    ("cvt.pknorm.u16", "V_CVT_PKNORM_U16_F32", TWO),
    ("cvt.pk.i16", "V_CVT_PK_I16_I32", TWO),
    ("cvt.pk.u16", "V_CVT_PK_U16_U32", TWO),
    ("cvt.pk.u8.f32", "V_CVT_PK_U8_F32", THREE),
    ("mul.i24", "V_MUL_I32_I24", TWO),
    ("mul.u24", "V_MUL_U32_U24", TWO),
    ("mulhi.i24", "V_MUL_HI_I32_I24", TWO),
    ("mulhi.u24", "V_MUL_HI_U32_U24", TWO),
    ("ubfe", "V_BFE_U$", THREE),
    ("sbfe", "V_BFE_I$", THREE),
    ("sffbh", "V_FFBH_I$", ONE),
    ("perm", "V_PERM_B32", THREE),
    ("alignbyte", "V_ALIGNBYTE_B32", THREE),
    ("lerp", "V_LERP_U8", THREE),
    ("sad.u8", "V_SAD_U8", THREE),
    ("sad.hi.u8", "V_SAD_HI_U8", THREE),
    ("sad.u16", "V_SAD_U16", THREE),
    ("msad.u8", "V_MSAD_U8", THREE),
    ("qsad.pk.u16.u8", "V_QSAD_PK_U16_U8", THREE),
    ("mqsad.pk.u16.u8", "V_MQSAD_PK_U16_U8", THREE),
    ("mqsad.u32.u8", "V_MQSAD_U32_U8", THREE),
    ("mbcnt.lo", "V_MBCNT_LO_U32_B32", TWO),
    ("mbcnt.hi", "V_MBCNT_HI_U32_B32", TWO),
    ("prng.b32", "V_PRNG_B32", ONE),
    ("bitop3", "V_BITOP3_B$", &[Src0, Src1, Src2, Role::BitOp]),
    ("fdot2", "V_DOT2_F32_F16", CLAMPED),
    ("sdot2", "V_DOT2_I32_I16", CLAMPED),
    ("udot2", "V_DOT2_U32_U16", CLAMPED),
    ("sdot4", "V_DOT4_I32_I8", CLAMPED),
    ("udot4", "V_DOT4_U32_U8", CLAMPED),
    ("sdot8", "V_DOT8_I32_I4", CLAMPED),
    ("udot8", "V_DOT8_U32_U4", CLAMPED),
    ("ds.swizzle", "DS_SWIZZLE_B32", &[VAddr, Offset]),
    ("ds.permute", "DS_PERMUTE_B32", &[VAddr, Data0]),
    ("ds.bpermute", "DS_BPERMUTE_B32", &[VAddr, Data0]),
    ("ds.read.tr4.b64", "DS_READ_B64_TR_B4", &[VAddr]),
    ("ds.read.tr8.b64", "DS_READ_B64_TR_B8", &[VAddr]),
    ("ds.read.tr16.b64", "DS_READ_B64_TR_B16", &[VAddr]),
    ("ds.read.tr6.b96", "DS_READ_B96_TR_B6", &[VAddr]),
    ("interp.inreg.p10", "V_INTERP_P10_F32_inreg", THREE),
    ("interp.inreg.p2", "V_INTERP_P2_F32_inreg", THREE),
    ("ps.live", "SI_PS_LIVE", &[]),
    ("live.mask", "SI_LIVE_MASK", &[]),
    ("kill", "SI_KILL_I1_PSEUDO", ONE),
    ("wqm.demote", "SI_DEMOTE_I1", ONE),
    ("init.exec", "SI_INIT_EXEC", &[Imm]),
    ("wave.barrier", "WAVE_BARRIER", &[]),
    ("s.waitcnt", "S_WAITCNT", &[Imm]),
    ("s.sleep", "S_SLEEP", &[Imm]),
    ("s.setprio", "S_SETPRIO", &[Imm]),
    ("s.nop", "S_NOP", &[Imm]),
    ("s.memtime", "S_MEMTIME", &[]),
    ("s.memrealtime", "S_MEMREALTIME", &[]),
    ("sched.barrier", "SCHED_BARRIER", &[Other]),
    ("sched.group.barrier", "SCHED_GROUP_BARRIER", &[Other, Other, Other]),
    ("iglp.opt", "IGLP_OPT", &[Other]),
    ("FFBH_U32", "V_FFBH_U32", ONE),
    ("FFBL_B32", "V_FFBL_B32", ONE),
    ("RCP_IFLAG", "V_RCP_IFLAG_F32", ONE),
    ("SMED3", "V_MED3_I$", THREE),
    ("UMED3", "V_MED3_U$", THREE),
    ("FMED3", "V_MED3_F$", THREE),
    ("CVT_PK_I16_I32", "V_CVT_PK_I16_I32", TWO),
    ("CVT_F32_UBYTE0", "V_CVT_F32_UBYTE0", ONE),
    ("CVT_F32_UBYTE1", "V_CVT_F32_UBYTE1", ONE),
    ("CVT_F32_UBYTE2", "V_CVT_F32_UBYTE2", ONE),
    ("CVT_F32_UBYTE3", "V_CVT_F32_UBYTE3", ONE),
];

/// The roles of an instruction's operands, each with the argument that it gets.
type Places = &'static [(Role, usize)];

/// Intrinsics whose last argument goes to M0, with the arguments in the order of the instruction's operands.
const THROUGH_M0: &[(&str, &str, Places)] = &[
    ("interp.p1", "V_INTERP_P1_F32", &[(Src0, 0), (Other, 2), (Other, 1)]),
    ("interp.p2", "V_INTERP_P2_F32", &[(Old, 0), (Src0, 1), (Other, 3), (Other, 2)]),
    ("interp.mov", "V_INTERP_MOV_F32", &[(Other, 0), (Other, 2), (Other, 1)]),
    ("lds.param.load", "LDS_PARAM_LOAD", &[(Other, 1), (Other, 0)]),
    ("s.sendmsg", "S_SENDMSG", &[(Imm, 0)]),
];

impl Expander<'_> {
    /// An intrinsic of the tables, or a [composed](Self::composed) one, with its fast-math flags.
    pub(super) fn listed(&mut self, name: &str, call: &Call) -> Option<()> {
        let start = self.out.function[self.out.block].insts.len();
        self.composed(name, call).or_else(|| self.matrix(name, call)).or_else(|| self.plain(name, call))?;
        // An opcode is chosen by the width of its type, which `half` and `bfloat` share.
        let opcodes: Vec<_> = self.out.function[self.out.block].insts[start..].iter().map(|inst| inst.opcode).collect();
        let is_of_bfloat = intrinsic_name(call.inst).is_some_and(|name| name.contains("bf16"));
        if is_of_bfloat && opcodes.iter().any(|it| it.name.contains("_F16") && !it.name.contains("BF16")) {
            return None;
        }
        // The flags stand on a generic instruction, which knows what they mean for each reading.
        let is_float = |opcode: Opcode| opcode.implicit_uses.contains(&PhysReg::MODE) && opcode.is_vector_alu();
        let computes = opcodes.iter().copied().any(is_float);
        let flags = call.inst.flags & (LOOSE | InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS);
        if let Some(result) =
            call.result().filter(|&it| computes && self.out.type_of(it).count == 1 && self.out.type_of(it).bits > 1)
        {
            let plain = self.out.register(self.out.type_of(result), false);
            self.out.last().operands[0] = write(plain);
            let is_alike = |operand: &&Operand| {
                operand.as_reg().and_then(|it| it.reg.as_virtual()).is_some_and(|it| self.out.type_of(it).bits >= 16)
            };
            let sources: Vec<_> = call.args.iter().filter(is_alike).cloned().collect();
            self.out.emit("G_WITH_FLAGS", [write(result), read(plain)].into_iter().chain(sources)).flags = flags;
        }
        Some(())
    }

    fn plain(&mut self, name: &str, call: &Call) -> Option<()> {
        let results = &[Dst][..call.results.len().min(1)];
        if let Some(&(_, operation, places)) =
            THROUGH_M0.iter().find(|it| it.0 == name && it.2.len() + 1 == call.args.len())
        {
            let opcode = self.out.opcode(operation, |_| true)?;
            self.out.copy(PhysReg::M0, call.register(places.len())?);
            let mut operands: Vec<_> = places.iter().map(|&(role, index)| (role, call.args[index].clone())).collect();
            operands.extend(call.result().map(|result| (Dst, write(result))));
            return self.out.target(opcode, &operands).map(drop);
        }
        let width = call.register(0).map_or(32, |first| self.out.type_of(first).bits).to_string();
        let is_vector = call.register(0).is_some_and(|first| self.out.type_of(first).count > 1);
        let find = |&(_, operation, roles): &(&str, &str, &'static [Role])| {
            Some((self.out.opcode(&operation.replace('$', &width), |_| true)?, roles))
        };
        let (opcode, roles) =
            INSTRUCTIONS.iter().filter(|it| it.0 == name && !(is_vector && it.1.contains('$'))).find_map(find)?;
        let inst = self.out.target(opcode, &call.in_roles(results, roles)?)?;
        if opcode.is(Traits::TRANSPOSES) {
            inst.memory = call.memory(MemOperand::new(
                MemFlags::LOAD,
                opcode.spec(Dst).map(|it| u64::from(it.bits / 8)),
                space::LOCAL,
            ));
        }
        Some(())
    }

    /// The name of a matrix intrinsic is that of its operation, in one of two spellings.
    fn matrix(&mut self, name: &str, call: &Call) -> Option<()> {
        let roles: &[Role] = match name.split_once('.')?.0 {
            "mfma" => &[Src0, Src1, Src2, Cbsz, Abid, Blgp],
            "wmma" => THREE,
            _ => return None,
        };
        let opcode = self.out.opcode(&format!("V_{}", name.replace('.', "_").to_uppercase()), |_| true)?;
        self.out.target(opcode, &call.in_roles(&[Dst], roles)?).map(drop)
    }
}
