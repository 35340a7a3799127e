//! Intrinsics that look at other lanes. Most take any type, and move it dword by dword.

use gcn_tv_mir::Role::{self, BankMask, BoundCtrl, DppCtrl, Dst, FetchInactive, Old, RowMask, Src0, Src1, Src2};
use gcn_tv_mir::{Encoding, GenericType, Opcode, Operand, VReg};

use super::{Call, Expander};
use crate::translate::builder::{read, text, write};

/// The conditions of `llvm.amdgcn.icmp`, from number 32 on, and of `llvm.amdgcn.fcmp`.
const INTEGER_CONDITIONS: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
const FLOAT_CONDITIONS: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

/// The bit of a source's modifiers in which a permute keeps "fetch inactive" or "bound control".
const OP_SEL: i64 = 4;

impl Expander<'_> {
    pub(super) fn lanes(&mut self, name: &str, call: &Call) -> Option<()> {
        let arg = |index: usize| call.args.get(index).cloned();
        let of = |expander: &Self, operation: &str| expander.out.opcode(operation, |_| true);
        let value = match name {
            "ballot" => self.ballot(call.register(0)?, call)?,
            "icmp" | "fcmp" => {
                let (code, a, b) = (self.number(call, 2)? as usize, arg(0)?, arg(1)?);
                let (opcode, condition) = match name {
                    "icmp" => ("G_ICMP", format!("intpred({})", INTEGER_CONDITIONS.get(code.checked_sub(32)?)?)),
                    _ => ("G_FCMP", format!("floatpred({})", FLOAT_CONDITIONS.get(code)?)),
                };
                let holds = self.out.pure(opcode, GenericType::BOOL, [text(condition), a, b]);
                self.ballot(holds, call)?
            }
            "inverse.ballot" => {
                let mask = self.out.mask_register();
                self.out.copy(mask, call.register(0)?);
                self.out.varying("COPY", GenericType::BOOL, [read(mask)])
            }
            "readfirstlane" => self.by_dwords(call, of(self, "V_READFIRSTLANE_B32")?, &[(Src0, 0)], &[])?,
            "readlane" => {
                let value = self.by_dwords(call, of(self, "V_READLANE_B32")?, &[(Src0, 0)], &[(Src1, arg(1)?)])?;
                self.out.varying("G_FROM_ACTIVE_LANE", self.out.type_of(value), [read(value), arg(1)?])
            }
            "writelane" => {
                self.by_dwords(call, of(self, "V_WRITELANE_B32")?, &[(Src0, 0), (Old, 2)], &[(Src1, arg(1)?)])?
            }
            "permlane64" => self.by_dwords(
                call,
                of(self, "V_PERMLANE64_B32").filter(|_| self.out.function.target.wave_size() == 64)?,
                &[(Src0, 0)],
                &[],
            )?,
            "permlane16" | "permlanex16" | "permlane16.var" | "permlanex16.var" => {
                let opcode = of(self, &format!("V_{}_B32", name.replace('.', "_").to_uppercase()))?;
                let last = call.args.len().checked_sub(1).filter(|&last| last >= 4)?;
                let bit = |index| Some(Operand::Imm(OP_SEL * i64::from(self.is_set(call, index)?)));
                let mut rest = vec![(Role::Src0Modifiers, bit(last - 1)?), (Role::Src1Modifiers, bit(last)?)];
                rest.extend([Src1, Src2].into_iter().zip(call.args[2..last - 1].iter().cloned()));
                self.by_dwords(call, opcode, &[(Old, 0), (Src0, 1)], &rest)?
            }
            "permlane16.swap" | "permlane32.swap" => {
                let opcode = of(self, &format!("V_{}_B32", name.replace('.', "_").to_uppercase()))?;
                let operands = call.in_roles(&[Dst, Role::Other], &[Old, Src0, FetchInactive, BoundCtrl])?;
                return self.out.target(opcode, &operands).map(drop);
            }
            "update.dpp" | "mov.dpp" => {
                let opcode = self.out.opcode("V_MOV_B32", |opcode| opcode.encoding == Encoding::Dpp)?;
                let source = usize::from(name == "update.dpp");
                let fields = [DppCtrl, RowMask, BankMask, BoundCtrl]
                    .into_iter()
                    .zip(call.args.get(source + 1..)?.iter().cloned());
                self.by_dwords(call, opcode, &[(Old, 0), (Src0, source)], &fields.collect::<Vec<_>>())?
            }
            "set.inactive" => {
                let opcode = of(self, "V_SET_INACTIVE_B32")?;
                let unset = opcode.position(Src2).map(|_| (Src2, read(self.out.mask_register())));
                self.by_dwords(call, opcode, &[(Src0, 0), (Src1, 1)], unset.as_slice())?
            }
            "wwm" | "strict.wwm" | "strict.wqm" | "wqm" | "softwqm" => {
                let operation = match name {
                    "wwm" => "STRICT_WWM".into(),
                    "softwqm" => "SOFT_WQM".into(),
                    _ => name.replace('.', "_").to_uppercase(),
                };
                self.by_dwords(call, of(self, &operation)?, &[(Src0, 0)], &[])?
            }
            "wave.shuffle" => self.out.varying("G_WAVE_SHUFFLE", self.out.type_of(call.result()?), [arg(0)?, arg(1)?]),
            _ => {
                let operator =
                    name.strip_prefix("wave.reduce.").filter(|it| !it.starts_with('f') && !it.contains('.'))?;
                self.out.varying(
                    &format!("G_WAVE_REDUCE_{}", operator.to_uppercase()),
                    self.out.type_of(call.result()?),
                    [arg(0)?],
                )
            }
        };
        self.finish(call, value)
    }

    fn ballot(&mut self, condition: VReg, call: &Call) -> Option<VReg> {
        let mask = self.out.mask_of(condition);
        let whole = self.out.varying("COPY", GenericType::scalar(self.out.function.target.wave_size()), [read(mask)]);
        Some(self.out.resize(whole, self.out.type_of(call.result()?).size(), "G_ZEXT"))
    }

    /// The result of one instruction for each dword of the arguments that are `moved`, with the `rest` of its operands.
    fn by_dwords(
        &mut self,
        call: &Call,
        opcode: Opcode,
        moved: &[(Role, usize)],
        rest: &[(Role, Operand)],
    ) -> Option<VReg> {
        let ty = self.out.type_of(call.result()?);
        let mut sources = Vec::new();
        for &(role, index) in moved {
            let value = call.register(index).filter(|&it| self.out.type_of(it).size() == ty.size())?;
            // One element that is poison must not spoil the others of its dword.
            let value = if ty.count > 1 && ty.bits < 32 {
                self.out.unary("G_FREEZE", self.out.type_of(value), value)
            } else {
                value
            };
            sources.push((role, self.out.dwords(value)));
        }
        let mut dwords = Vec::new();
        for index in 0..ty.size().div_ceil(32) as usize {
            // A single bit would be taken for a lane mask.
            let mut widened = |dword| if ty.size() == 1 { self.out.resize(dword, 32, "G_ZEXT") } else { dword };
            let own: Vec<_> = sources.iter().map(|(role, dwords)| (*role, read(widened(dwords[index])))).collect();
            let result = self.out.register(
                GenericType::scalar((ty.size() - 32 * index as u32).clamp(16, 32).next_multiple_of(16)),
                false,
            );
            self.out.target(opcode, &[&[(Dst, write(result))], &own[..], rest].concat())?;
            dwords.push(result);
        }
        Some(self.out.merge(&dwords, ty))
    }
}
