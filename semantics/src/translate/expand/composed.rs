//! Intrinsics that no row of the [table](super::table) can give: they are several instructions, or one whose operands are
//! not simply their arguments.

use gcn_tv_mir::Role::{self, Clamp, Dst, Other, Src0, Src1, Src2};
use gcn_tv_mir::{Generation, GenericType, Inst, Operand};

use super::table::THREE;
use super::{Call, Expander};
use crate::translate::builder::{read, text, write};
use crate::translate::surroundings::largest_workgroup;

impl Expander<'_> {
    pub(super) fn composed(&mut self, name: &str, call: &Call) -> Option<()> {
        let result_bits = call.result().map(|result| self.out.type_of(result).bits);
        match name {
            "s.barrier" => {
                let function = &self.out.function;
                let is_one_wave = largest_workgroup(function) <= function.target.wave_size();
                if is_one_wave && self.surroundings.machine.as_ref().is_none_or(|it| !it.has_barrier) {
                    self.out.emit("WAVE_BARRIER", []);
                } else if function.target.generation() >= Generation::Gfx12 {
                    self.out.emit("S_BARRIER_SIGNAL_IMM", [Operand::Imm(-1)]);
                    self.out.emit("S_BARRIER_WAIT", [Operand::Imm(-1)]);
                } else {
                    self.out.emit("S_BARRIER", []);
                }
            }
            "s.barrier.signal" | "s.barrier.wait" => {
                let opcode = if name == "s.barrier.wait" { "S_BARRIER_WAIT" } else { "S_BARRIER_SIGNAL_IMM" };
                let (opcode, barrier) = (self.out.opcode(opcode, |_| true)?, self.number(call, 0)? as i16);
                self.out.push(Inst::new(opcode, vec![Operand::Imm(barrier.into())]));
            }
            "mul.i24" | "mul.u24" if result_bits == Some(64) => {
                let extension = if name == "mul.i24" { "G_SEXT" } else { "G_ZEXT" };
                let [a, b] = [call.register(0)?, call.register(1)?].map(|factor| {
                    let low = self.out.resize(factor, 24, extension);
                    self.out.resize(low, 64, extension)
                });
                let product = self.out.binary("G_MUL", a, b);
                self.finish(call, product)?;
            }
            "MAD_U64_U32" | "MAD_I64_I32" => {
                let extension = if name == "MAD_I64_I32" { "G_SEXT" } else { "G_ZEXT" };
                let [a, b] =
                    [call.register(0)?, call.register(1)?].map(|factor| self.out.resize(factor, 64, extension));
                let (product, &[sum, carry]) = (self.out.binary("G_MUL", a, b), &call.results[..]) else { return None };
                self.out.emit("G_UADDO", [write(sum), write(carry), read(product), call.args.get(2)?.clone()]);
            }
            "CLAMP" => {
                let packed = if self.out.type_of(call.result()?).count > 1 { "PK_" } else { "" };
                let opcode = self.out.opcode(&format!("V_{packed}MAX_F{}", result_bits?), |_| true)?;
                let source = call.args.first()?;
                self.out.target(
                    opcode,
                    &[
                        (Dst, write(call.result()?)),
                        (Src0, source.clone()),
                        (Src1, source.clone()),
                        (Clamp, Operand::Imm(1)),
                    ],
                )?;
            }
            "div.scale" => {
                let opcode =
                    self.out.opcode(&format!("V_DIV_SCALE_F{}", self.out.type_of(call.register(0)?).bits), |_| true)?;
                let (&[scaled, carry], [dividend, divisor, _]) = (&call.results[..], call.args) else { return None };
                let chosen = if self.is_set(call, 2)? { dividend } else { divisor };
                let sources = [(Src0, chosen), (Src1, divisor), (Src2, dividend)].map(|(role, it)| (role, it.clone()));
                self.out.target(
                    opcode,
                    &[&[(Dst, write(scaled)), (Role::CarryOut, write(carry))], &sources[..]].concat(),
                )?;
            }
            "div.fmas" => {
                let opcode = self.out.opcode(&format!("V_DIV_FMAS_F{}", result_bits?), |_| true)?;
                self.out.copy(self.out.function.target.vcc(), call.register(3)?);
                self.out.target(
                    opcode,
                    &Call { args: &call.args[..3], results: call.results.clone(), ..*call }.in_roles(&[Dst], THREE)?,
                )?;
            }
            "fdiv.fast" => {
                let (a, b) = (call.register(0)?, call.register(1)?);
                let [limit, factor, one] = [2f32.powi(96), 2f32.powi(-32), 1.0]
                    .map(|it| self.out.constant(GenericType::DWORD, it.to_bits().into()));
                let magnitude = self.out.unary("G_FABS", GenericType::DWORD, b);
                let is_huge =
                    self.out.pure("G_FCMP", GenericType::BOOL, [text("floatpred(ogt)"), read(magnitude), read(limit)]);
                let scale = self.out.select(is_huge, factor, one);
                let (scaled, inverse) =
                    (self.out.binary("G_FMUL", b, scale), self.out.register(GenericType::DWORD, false));
                self.out
                    .target(self.out.opcode("V_RCP_F32", |_| true)?, &[(Dst, write(inverse)), (Src0, read(scaled))])?;
                let quotient = self.out.binary("G_FMUL", a, inverse);
                let result = self.out.binary("G_FMUL", scale, quotient);
                self.finish(call, result)?;
            }
            "exp" | "exp.compr" => {
                let last = call.args.len().checked_sub(1).filter(|&last| last == if name == "exp" { 7 } else { 5 })?;
                let opcode =
                    self.out.opcode(if self.is_set(call, last - 1)? { "EXP_DONE" } else { "EXP" }, |_| true)?;
                let unused = read(self.out.varying("G_IMPLICIT_DEF", GenericType::DWORD, []));
                let data = call.args[2..last - 1].iter().cloned().chain([unused.clone(), unused]);
                let fields = [
                    call.args[0].clone(),
                    call.args[last].clone(),
                    Operand::Imm(-i64::from(name != "exp")),
                    call.args[1].clone(),
                ];
                let operands =
                    [Src0, Src1, Src2, Role::Src3].into_iter().zip(data).chain(fields.map(|field| (Other, field)));
                self.out.target(opcode, &operands.collect::<Vec<_>>())?;
            }
            "groupstaticsize" => {
                let size = self.out.constant(GenericType::DWORD, self.surroundings.machine.as_ref()?.lds_size.into());
                self.finish(call, size)?;
            }
            _ => return None,
        }
        Some(())
    }
}
