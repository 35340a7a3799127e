//! Calls of intrinsics and of inline assembly. A target-independent intrinsic becomes its generic instruction.

use gcn_tv_ir::{self as ir, AttributeValue, Call, Instruction, Metadata, Type, Value};
use gcn_tv_mir::{GenericType, InstFlags, MemFlags, MemOperand, Operand, PhysReg, Pointee, VReg};

use super::{Outcome, Translator};
use crate::translate::builder::{read, text, write};
use crate::translate::without_suffixes;

/// Each intrinsic with its generic instruction, and how many of its arguments that takes.
const GENERIC: &[(&str, &str, usize)] = &[
    ("smin", "SMIN", 2),
    ("smax", "SMAX", 2),
    ("umin", "UMIN", 2),
    ("umax", "UMAX", 2),
    ("scmp", "SCMP", 2),
    ("ucmp", "UCMP", 2),
    ("abs", "ABS", 1),
    ("ctpop", "CTPOP", 1),
    ("ctlz", "CTLZ", 1),
    ("cttz", "CTTZ", 1),
    ("bswap", "BSWAP", 1),
    ("bitreverse", "BITREVERSE", 1),
    ("fshl", "FSHL", 3),
    ("fshr", "FSHR", 3),
    ("ptrmask", "PTRMASK", 2),
    ("sadd.with.overflow", "SADDO", 2),
    ("uadd.with.overflow", "UADDO", 2),
    ("ssub.with.overflow", "SSUBO", 2),
    ("usub.with.overflow", "USUBO", 2),
    ("smul.with.overflow", "SMULO", 2),
    ("umul.with.overflow", "UMULO", 2),
    ("sadd.sat", "SADDSAT", 2),
    ("uadd.sat", "UADDSAT", 2),
    ("ssub.sat", "SSUBSAT", 2),
    ("usub.sat", "USUBSAT", 2),
    ("sshl.sat", "SSHLSAT", 2),
    ("ushl.sat", "USHLSAT", 2),
    ("fabs", "FABS", 1),
    ("copysign", "FCOPYSIGN", 2),
    ("canonicalize", "FCANONICALIZE", 1),
    ("fma", "FMA", 3),
    ("fmuladd", "FMULADD", 3),
    ("sqrt", "FSQRT", 1),
    ("minnum", "FMINNUM", 2),
    ("maxnum", "FMAXNUM", 2),
    ("minimum", "FMINIMUM", 2),
    ("maximum", "FMAXIMUM", 2),
    ("minimumnum", "FMINIMUMNUM", 2),
    ("maximumnum", "FMAXIMUMNUM", 2),
    ("floor", "FFLOOR", 1),
    ("ceil", "FCEIL", 1),
    ("trunc", "INTRINSIC_TRUNC", 1),
    ("rint", "FRINT", 1),
    ("nearbyint", "FNEARBYINT", 1),
    ("round", "INTRINSIC_ROUND", 1),
    ("roundeven", "INTRINSIC_ROUNDEVEN", 1),
    ("ldexp", "FLDEXP", 2),
    ("frexp", "FFREXP", 1),
    ("fptosi.sat", "FPTOSI_SAT", 1),
    ("fptoui.sat", "FPTOUI_SAT", 1),
    ("convert.to.fp16", "FPTRUNC", 1),
    ("convert.from.fp16", "FPEXT", 1),
    ("is.fpclass", "IS_FPCLASS", 1),
    ("pow", "FPOW", 2),
    ("powi", "FPOWI", 2),
    ("exp", "FEXP", 1),
    ("exp2", "FEXP2", 1),
    ("exp10", "FEXP10", 1),
    ("log", "FLOG", 1),
    ("log2", "FLOG2", 1),
    ("log10", "FLOG10", 1),
    ("sin", "FSIN", 1),
    ("cos", "FCOS", 1),
];

/// The intrinsics that give their first argument.
const IDENTITIES: [&str; 5] =
    ["expect", "expect.with.probability", "ssa.copy", "launder.invariant.group", "strip.invariant.group"];

/// Those that only tell passes something.
const HINTS: [&str; 8] = [
    "donothing",
    "sideeffect",
    "prefetch",
    "invariant.end",
    "experimental.noalias.scope.decl",
    "experimental.convergence.entry",
    "experimental.convergence.anchor",
    "experimental.convergence.loop",
];

impl<'a> Translator<'a> {
    /// `name` lacks its `llvm.`.
    pub(super) fn intrinsic(&mut self, name: &str, call: &'a Call, instruction: &Instruction) -> Outcome<Vec<VReg>> {
        for name in without_suffixes(name) {
            if let Some(results) = self.generic(name, call, instruction)? {
                return Ok(results);
            }
        }
        self.opaque(&format!("llvm.{name}"), call, instruction)
    }

    fn generic(&mut self, name: &str, call: &'a Call, instruction: &Instruction) -> Outcome<Option<Vec<VReg>>> {
        let args: Vec<&ir::Operand> = call.arguments.iter().map(|it| &it.operand).collect();
        let flags = self.flags(call.flags, args.first().map_or(&Type::Void, |first| &first.ty));
        Ok(Some(match (name, &args[..]) {
            _ if HINTS.contains(&name) => Vec::new(),
            (_, [first, ..]) if IDENTITIES.contains(&name) => self.values(first)?,
            ("arithmetic.fence", [number]) => {
                let number = self.value(number)?;
                vec![self.promised("G_ARITHMETIC_FENCE", number, &[])]
            }
            ("assume", [condition]) => {
                let condition = self.read(condition)?;
                self.out.emit("G_ASSUME", [condition]);
                self.doubt = self.doubt.or((!call.bundles.is_empty()).then_some("`llvm.assume` has an operand bundle"));
                Vec::new()
            }
            ("lifetime.start" | "lifetime.end", [.., pointer]) => {
                let base = if let Value::Local(local) = self.objects.base(pointer).pointer.value {
                    self.frame_index(local)
                } else {
                    None
                };
                base.into_iter().for_each(|index| {
                    _ = self.out.emit(&name.replace('.', "_").to_uppercase(), [Operand::Frame(index)])
                });
                Vec::new()
            }
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", _) => {
                self.transfer(name.trim_end_matches(".inline"), call).map(|()| Vec::new())?
            }
            ("amdgcn.addrspacecast.nonnull", [pointer]) => {
                let cast = self.cast_pointer(pointer, &instruction.ty)?;
                self.out.flag(InstFlags::NO_UNSIGNED_WRAP);
                vec![cast]
            }
            ("read_register", [ir::Operand { value: Value::Metadata(node), .. }]) => {
                let Some([Metadata::String(register)]) = self.module.tuple(node) else { return Ok(None) };
                let (ty, named) = (self.generic_type(&instruction.ty)?, PhysReg::named(register));
                let Some(exec) = named.filter(|it| it.bits() == ty.size() && PhysReg::EXEC.contains(*it)) else {
                    return Ok(None);
                };
                vec![self.out.copy_of(exec, ty, false)]
            }
            ("vector.insert" | "vector.extract", [whole, .., index]) => {
                let (whole, ty) = (self.value(whole)?, self.generic_type(&instruction.ty)?);
                let part = (name == "vector.insert").then(|| self.value(args[1])).transpose()?;
                let (all, count) = (self.out.type_of(whole).count, part.map_or(ty, |it| self.out.type_of(it)).count);
                let Some(first) = index.to_u64().and_then(|it| u32::try_from(it).ok()) else { return Ok(None) };
                if first.saturating_add(count) > all {
                    return Ok(None);
                }
                let source = |at: u32| match part {
                    None => (whole, first + at),
                    Some(part) if (first..first + count).contains(&at) => (part, at - first),
                    Some(_) => (whole, at),
                };
                let elements =
                    (0..ty.count).map(source).map(|(from, at)| self.out.extract(from, at * ty.bits, ty.element()));
                let elements: Vec<_> = elements.collect();
                vec![self.out.merge(&elements, ty)]
            }
            (_, [.., vector]) if name.strip_prefix("vector.reduce.").is_some_and(|rest| !rest.contains('.')) => {
                let operator = name["vector.reduce.".len()..].to_uppercase();
                let opcode = format!("G_{operator}{}", if matches!(&*operator, "FMIN" | "FMAX") { "NUM" } else { "" });
                let (whole, mut result) =
                    (self.value(vector)?, args[..args.len() - 1].first().map(|it| self.value(it)).transpose()?);
                let ty = self.out.type_of(whole);
                for index in 0..ty.count {
                    let element = self.out.extract(whole, index * ty.bits, ty.element());
                    result = Some(result.map_or(element, |so_far| {
                        let next = self.out.binary(&opcode, so_far, element);
                        self.out.flag(flags);
                        next
                    }));
                }
                result.into_iter().collect()
            }
            _ => {
                let Some(&(_, opcode, count)) = GENERIC.iter().find(|it| it.0 == name && it.2 <= args.len()) else {
                    return Ok(None);
                };
                let mut operands = args[..count].iter().map(|it| self.read(it)).collect::<Outcome<Vec<_>>>()?;
                let (mut opcode, mut flags, extra) =
                    (format!("G_{opcode}"), flags, args.get(count).and_then(|it| it.to_u64()));
                match (name, extra) {
                    ("ctlz" | "cttz", Some(1)) => opcode += "_ZERO_UNDEF",
                    ("abs", Some(1)) => flags |= InstFlags::NO_SIGNED_WRAP,
                    ("is.fpclass", Some(classes)) => operands.push(Operand::Imm(classes as i64)),
                    _ => operands.extend(self.accuracy(&instruction.metadata).filter(|_| name == "sqrt")),
                }
                let is_shared =
                    operands.iter().filter_map(|it| it.as_reg()?.reg.as_virtual()).all(|it| self.out.is_shared(it));
                let results: Vec<_> =
                    self.leaves(&instruction.ty)?.iter().map(|leaf| self.out.register(leaf.ty, is_shared)).collect();
                self.out.emit(&opcode, results.iter().copied().map(write).chain(operands)).flags = flags;
                results
            }
        }))
    }

    /// An intrinsic of the target, or one that is not known, or inline assembly. Its attributes say what it may do.
    pub(super) fn opaque(&mut self, name: &str, call: &'a Call, instruction: &Instruction) -> Outcome<Vec<VReg>> {
        let declared = call.callee_name().and_then(|name| self.module.function(name)).map(|it| &it.attributes);
        let attribute = |keyword| call.attributes.get(keyword).or_else(|| declared?.get(keyword));
        let has_effects = matches!(&call.callee.value, Value::InlineAsm(asm) if asm.has_side_effects);
        let is_pure = !has_effects
            && (attribute("readnone").is_some()
                || matches!(attribute("memory"), Some(AttributeValue::Other(it)) if it.trim() == "none"));
        let opcode = match (is_pure, attribute("convergent").is_some()) {
            (false, _) => "G_INTRINSIC_W_SIDE_EFFECTS",
            (true, true) => "G_INTRINSIC_CONVERGENT",
            (true, false) => "G_INTRINSIC",
        };
        let mut operands = vec![text(format!("intrinsic(@{name})"))];
        for argument in &call.arguments {
            match &argument.operand.value {
                Value::Metadata(node) => operands.push(text(format!("{:?}", self.module.resolve(node)))),
                _ => operands.extend(self.values(&argument.operand)?.into_iter().map(read)),
            }
        }
        // The condition of `if` and its like is that of a branch.
        if ["llvm.amdgcn.if.i", "llvm.amdgcn.if.break"].iter().any(|it| name.starts_with(it))
            && let Some(condition) = operands.get(1).and_then(|it| it.as_reg()?.reg.as_virtual())
        {
            operands[1] = read(self.promised("G_NOUNDEF", condition, &[]));
        }
        let is_shared = is_fixed_for_wave(name);
        let results: Vec<_> =
            self.leaves(&instruction.ty)?.iter().map(|leaf| self.out.register(leaf.ty, is_shared)).collect();
        let mut access = self.with_aliases(MemOperand::new(MemFlags::empty(), None, 0), &instruction.metadata);
        access.range = None;
        access.flags.set(MemFlags::INVARIANT, instruction.metadata.get("invariant.load").is_some());
        let pointer = call.arguments.iter().find(|it| it.operand.ty.address_space().is_some());
        access.pointee = pointer.map_or(Pointee::Unknown, |it| self.pointee(&it.operand));
        let flags = self.flags(call.flags, &instruction.ty);
        let inst = self.out.emit(opcode, results.iter().copied().map(write).chain(operands));
        (inst.flags, inst.memory) = (flags, vec![access]);
        Ok(results)
    }
}

/// Whether an intrinsic becomes one generic instruction, which keeps its flags. `name` lacks its `llvm.`.
pub(super) fn has_generic_instruction(name: &str) -> bool {
    without_suffixes(name).any(|name| GENERIC.iter().any(|it| it.0 == name))
}

/// Whether an intrinsic gives every lane the same value, whenever it is called.
pub(super) fn is_fixed_for_wave(name: &str) -> bool {
    let inputs = [
        "workgroup.id.",
        "dispatch.",
        "queue.ptr",
        "implicitarg.ptr",
        "kernarg.segment.ptr",
        "lds.kernel.id",
        "wavefrontsize",
    ];
    name.strip_prefix("llvm.amdgcn.").is_some_and(|name| inputs.iter().any(|input| name.starts_with(input)))
}

/// The type of a pointer to constant memory.
pub(super) fn constant_pointer() -> GenericType {
    GenericType::pointer(crate::translate::space::CONSTANT)
}
