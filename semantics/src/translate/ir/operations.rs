//! Instructions and constant expressions that only compute.

use gcn_tv_ir::{self as ir, Attachments, BinaryOperator, CastOperator, Flags, Operation, Type};
use gcn_tv_mir::{Feature, Generation, GenericType, InstFlags, MemFlags, MemOperand, Operand, VReg};

use super::{Outcome, Translator};
use crate::translate::builder::{read, text};
use crate::translate::space;

const FLAGS: [(Flags, InstFlags); 15] = [
    (Flags::NUW, InstFlags::NO_UNSIGNED_WRAP),
    (Flags::NSW, InstFlags::NO_SIGNED_WRAP),
    (Flags::EXACT, InstFlags::EXACT),
    (Flags::DISJOINT, InstFlags::DISJOINT),
    (Flags::NNEG, InstFlags::NON_NEGATIVE),
    (Flags::SAMESIGN, InstFlags::SAME_SIGN),
    (Flags::INBOUNDS, InstFlags::IN_BOUNDS),
    (Flags::NUSW, InstFlags::NO_UNSIGNED_SIGNED_WRAP),
    (Flags::NNAN, InstFlags::NO_NANS),
    (Flags::NINF, InstFlags::NO_INFS),
    (Flags::NSZ, InstFlags::NO_SIGNED_ZEROS),
    (Flags::ARCP, InstFlags::RECIPROCAL),
    (Flags::CONTRACT, InstFlags::CONTRACT),
    (Flags::AFN, InstFlags::APPROXIMATE),
    (Flags::REASSOC, InstFlags::REASSOCIATE),
];

impl Translator<'_> {
    /// The flags of an operation on values of a type.
    pub(super) fn flags(&self, flags: Flags, ty: &Type) -> InstFlags {
        let own: InstFlags = FLAGS.iter().filter(|it| flags.contains(it.0)).map(|it| it.1).collect();
        if matches!(ty.scalar(), Type::Float(_)) { own | self.float_flags } else { own }
    }

    /// The accuracy that `!fpmath` asks for, as a last operand.
    pub(super) fn accuracy(&self, metadata: &Attachments) -> Option<Operand> {
        metadata.get("fpmath").map(|node| text(format!("{:?}", self.module.resolve(node))))
    }

    pub(super) fn operation(&mut self, operation: &Operation, ty: &Type, metadata: &Attachments) -> Outcome<Vec<VReg>> {
        let (name, flags, operands) = match operation {
            Operation::Binary { operator, flags, left, right } => {
                let mut operands = vec![self.read(left)?, self.read(right)?];
                operands.extend(self.accuracy(metadata).filter(|_| *operator == BinaryOperator::FDiv));
                (operator.keyword().to_uppercase(), self.flags(*flags, ty), operands)
            }
            Operation::FNeg { flags, operand } => ("FNEG".into(), self.flags(*flags, ty), vec![self.read(operand)?]),
            Operation::Cast { operator: CastOperator::AddrSpaceCast, operand, .. } => {
                return Ok(vec![self.cast_pointer(operand, ty)?]);
            }
            Operation::Cast { operator, flags, operand, .. } => {
                let name = if *operator == CastOperator::PtrToAddr { "ptrtoint" } else { operator.keyword() };
                let of = if matches!(operator, CastOperator::FPExt | CastOperator::FPTrunc) { ty } else { &Type::BOOL };
                (name.to_uppercase(), self.flags(*flags, of), vec![self.read(operand)?])
            }
            Operation::ICmp { predicate, flags, left, right } => {
                let predicate = text(format!("intpred({})", predicate.keyword()));
                ("ICMP".into(), self.flags(*flags, ty), vec![predicate, self.read(left)?, self.read(right)?])
            }
            Operation::FCmp { predicate, flags, left, right } => {
                let predicate = text(format!("floatpred({})", predicate.keyword()));
                ("FCMP".into(), self.flags(*flags, &left.ty), vec![predicate, self.read(left)?, self.read(right)?])
            }
            Operation::Select { flags, condition, if_true, if_false } => {
                let (condition, arms) =
                    (self.value(condition)?, self.values(if_true)?.into_iter().zip(self.values(if_false)?));
                let flags = self.flags(*flags, ty);
                let choose = |(then, otherwise)| {
                    let result = self.out.select(condition, then, otherwise);
                    self.out.flag(flags);
                    result
                };
                return Ok(arms.map(choose).collect());
            }
            Operation::Freeze { operand } => {
                let leaves = self.values(operand)?.into_iter();
                return Ok(leaves.map(|leaf| self.out.unary("G_FREEZE", self.out.type_of(leaf), leaf)).collect());
            }
            Operation::GetElementPtr { flags, element, pointer, indices } => {
                return Ok(vec![self.address(*flags, element, pointer, indices, ty)?]);
            }
            Operation::ExtractElement { vector, index } => {
                ("EXTRACT_VECTOR_ELT".into(), InstFlags::empty(), vec![self.read(vector)?, self.read(index)?])
            }
            Operation::InsertElement { vector, element, index } => (
                "INSERT_VECTOR_ELT".into(),
                InstFlags::empty(),
                vec![self.read(vector)?, self.read(element)?, self.read(index)?],
            ),
            Operation::ShuffleVector { left, right, mask } => {
                let words: Vec<_> = mask.iter().map(|at| at.map_or("undef".into(), |at| at.to_string())).collect();
                let mask = text(format!("shufflemask({})", words.join(", ")));
                ("SHUFFLE_VECTOR".into(), InstFlags::empty(), vec![self.read(left)?, self.read(right)?, mask])
            }
            Operation::ExtractValue { aggregate, indices } => {
                let range = self.leaves_at(&aggregate.ty, indices)?;
                return Ok(self.values(aggregate)?[range].to_vec());
            }
            Operation::InsertValue { aggregate, element, indices } => {
                let (range, mut leaves) = (self.leaves_at(&aggregate.ty, indices)?, self.values(aggregate)?);
                leaves.splice(range, self.values(element)?);
                return Ok(leaves);
            }
            Operation::VaArg { .. } => return self.refuse("`va_arg`"),
            _ => return self.refuse("exception handling"),
        };
        let result = self.out.pure(&format!("G_{name}"), self.generic_type(ty)?, operands);
        self.out.flag(flags);
        Ok(vec![result])
    }

    /// The positions of a part's leaves among those of its aggregate.
    fn leaves_at(&self, mut ty: &Type, indices: &[u32]) -> Outcome<std::ops::Range<usize>> {
        let mut start = 0;
        for &index in indices {
            let Some(part) = ty.part(index.into()).filter(|_| Some(index.into()) < ty.part_count()) else {
                return self.refuse("an index beyond its aggregate");
            };
            start += match ty {
                Type::Struct(it) => it.fields[..index as usize]
                    .iter()
                    .map(|field| Ok(self.leaves(field)?.len()))
                    .sum::<Outcome<usize>>()?,
                _ => index as usize * self.leaves(part)?.len(),
            };
            ty = part;
        }
        Ok(start..start + self.leaves(ty)?.len())
    }

    /// `getelementptr`: one sum for each index. Its flags speak of each product too.
    fn address(
        &mut self,
        flags: Flags,
        element: &Type,
        pointer: &ir::Operand,
        indices: &[ir::Operand],
        ty: &Type,
    ) -> Outcome<VReg> {
        let (layout, result_type) = (&self.module.layout, self.generic_type(ty)?);
        let offset_type = GenericType::scalar(layout.index_bits(result_type.address_space().unwrap_or(0)));
        let mut of_sums = self.flags(flags, ty);
        let mut of_products = of_sums & InstFlags::NO_UNSIGNED_WRAP;
        of_products.set(InstFlags::NO_SIGNED_WRAP, flags.contains(Flags::NUSW));
        let (mut address, mut current) = (self.value(pointer)?, None::<&Type>);
        for index in indices {
            let number =
                index.to_u64().or_else(|| index.part(0).filter(|_| matches!(current, Some(Type::Struct(_))))?.to_u64());
            let Some(next) = current.map_or(Some(element), |it| it.part(number.unwrap_or(0))) else {
                return self.refuse("an index into what has no parts");
            };
            let offset = match (current.replace(next), layout.alloc_size(next)) {
                _ if number == Some(0) => continue,
                (Some(Type::Struct(fields)), _) => {
                    self.out.constant(offset_type, layout.field_offsets(fields)[number.unwrap_or(0) as usize] as i64)
                }
                (_, stride) => {
                    let value = self.value(index)?;
                    let value = self.out.resize(value, offset_type.bits, "G_SEXT");
                    if self.out.type_of(value).bits < self.generic_type(&index.ty)?.bits {
                        self.out.flag(of_products);
                    }
                    if stride == 1 { value } else { self.scaled(value, stride, of_products) }
                }
            };
            // Such a flag says nothing that is not known.
            if self.objects.stays_inside(pointer, element, indices) {
                of_sums -= InstFlags::IN_BOUNDS | InstFlags::NO_UNSIGNED_SIGNED_WRAP;
            }
            address = self.out.pure("G_PTR_ADD", result_type, [read(address), read(offset)]);
            self.out.flag(of_sums);
        }
        Ok(if self.out.type_of(address) == result_type {
            address
        } else {
            self.out.unary("G_INTTOPTR", result_type, address)
        })
    }

    fn scaled(&mut self, index: VReg, stride: u64, flags: InstFlags) -> VReg {
        let product = match stride.is_power_of_two() && stride.ilog2() + 1 < self.out.type_of(index).bits {
            true => self.out.with_number("G_SHL", index, stride.ilog2().into()),
            false => self.out.with_number("G_MUL", index, stride as i64),
        };
        self.out.flag(flags);
        product
    }

    /// `addrspacecast`. Before gfx9, compiled code loads the apertures from what its launch gave it.
    pub(super) fn cast_pointer(&mut self, pointer: &ir::Operand, to: &Type) -> Outcome<VReg> {
        let (from, ty) = (pointer.ty.address_space().unwrap_or(0), self.generic_type(to)?);
        let mut operands = vec![self.read(pointer)?];
        if matches!(from, space::LOCAL | space::PRIVATE)
            && self.is_compiled()
            && self.out.function.target.generation() < Generation::Gfx9
        {
            let is_old = matches!(self.module.flag("amdhsa_code_object_version"), Some(ir::Metadata::Value(it)) if it.to_u64() < Some(500));
            let (base, offsets) = if is_old { ("queue.ptr", [64, 68]) } else { ("implicitarg.ptr", [196, 192]) };
            let base = self.out.intrinsic(base, GenericType::pointer(space::CONSTANT), true);
            let address = self.out.with_number("G_PTR_ADD", base, offsets[usize::from(from == space::PRIVATE)]);
            operands.push(read(self.out.unary("G_LOAD", GenericType::DWORD, address)));
            self.out.last().memory = vec![MemOperand::new(
                MemFlags::LOAD | MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE,
                Some(4),
                space::CONSTANT,
            )];
            self.doubt = Some("before gfx9, the apertures are loaded from memory");
        }
        let names_lane = from == space::PRIVATE && self.out.function.target.has(Feature::GloballyAddressableScratch);
        let result = match names_lane {
            true => self.out.varying("G_ADDRSPACE_CAST", ty, operands),
            false => self.out.pure("G_ADDRSPACE_CAST", ty, operands),
        };
        if self.objects.is_object(pointer) {
            self.out.flag(InstFlags::NO_UNSIGNED_WRAP);
        }
        Ok(result)
    }
}
