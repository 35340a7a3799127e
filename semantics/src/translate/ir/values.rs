//! Types and operands as registers, and what attributes and metadata promise of them.

use gcn_tv_ir::{self as ir, Attachments, Attributes, FloatType, Integer, Type, Value};
use gcn_tv_mir::{ElementKind, GenericType, Operand, VReg};

use super::{Outcome, Translator};
use crate::translate::builder::read;

/// The most leaves of an aggregate, and the most bits of one.
const MAX_LEAVES: usize = 4096;
const MAX_BITS: u32 = 8192;

/// A scalar or a vector within a value.
#[derive(Clone)]
pub(super) struct Leaf {
    pub ty: GenericType,
    pub is_float: bool,
    /// In memory.
    pub offset: u64,
}

impl Translator<'_> {
    /// The type of a scalar or a vector.
    pub(super) fn generic_type(&self, ty: &Type) -> Outcome<GenericType> {
        let element = match ty.scalar() {
            Type::Integer(bits) => GenericType::scalar(*bits),
            Type::Float(FloatType::BFloat) => GenericType { kind: ElementKind::BFloat, ..GenericType::scalar(16) },
            Type::Float(format) => GenericType::scalar(format.bits()),
            Type::Pointer(space) => GenericType::pointer(*space),
            _ => return self.refuse(format!("a value of the type `{ty}`")),
        };
        let whole = GenericType { count: ty.vector_length().unwrap_or(1), ..element };
        if (1..=MAX_BITS).contains(&whole.size()) {
            Ok(whole)
        } else {
            self.refuse(format!("a value of more than {MAX_BITS} bits"))
        }
    }

    pub(super) fn leaves(&self, ty: &Type) -> Outcome<Vec<Leaf>> {
        let mut leaves = Vec::new();
        self.add_leaves(ty, 0, &mut leaves).map(|()| leaves)
    }

    fn add_leaves(&self, ty: &Type, offset: u64, leaves: &mut Vec<Leaf>) -> Outcome<()> {
        match ty {
            _ if leaves.len() > MAX_LEAVES => {
                return self.refuse(format!("an aggregate of more than {MAX_LEAVES} values"));
            }
            Type::Void | Type::Token | Type::Metadata => {}
            Type::Struct(fields) => {
                for (field, start) in fields.fields.iter().zip(self.module.layout.field_offsets(fields)) {
                    self.add_leaves(field, offset.wrapping_add(start), leaves)?;
                }
            }
            Type::Array(count, element) => {
                let stride = self.module.layout.alloc_size(element);
                for index in (0..*count).take_while(|_| stride > 0) {
                    self.add_leaves(element, offset.wrapping_add(index.wrapping_mul(stride)), leaves)?;
                }
            }
            _ => leaves.push(Leaf {
                ty: self.generic_type(ty)?,
                is_float: matches!(ty.scalar(), Type::Float(_)),
                offset,
            }),
        }
        Ok(())
    }

    /// The register of a scalar or a vector.
    pub(super) fn value(&mut self, operand: &ir::Operand) -> Outcome<VReg> {
        match self.values(operand)?[..] {
            [only] => Ok(only),
            _ => self.refuse(format!("an operand of the type `{}`", operand.ty)),
        }
    }

    pub(super) fn read(&mut self, operand: &ir::Operand) -> Outcome<Operand> {
        self.value(operand).map(read)
    }

    /// The registers of an operand's leaves. A constant is made anew for each use.
    pub(super) fn values(&mut self, operand: &ir::Operand) -> Outcome<Vec<VReg>> {
        // By its place in the call, since one value may be passed twice with different attributes.
        if let Some((_, leaves)) = self.passed.iter().find(|it| std::ptr::eq(it.0, operand)) {
            return Ok(leaves.clone());
        }
        let ty = || self.generic_type(&operand.ty);
        Ok(vec![match &operand.value {
            Value::Local(local) => {
                let undefined = || {
                    self.refuse(format!("a use of `%{}` that its definition does not dominate", self.body[*local].name))
                };
                return self.locals[local.0 as usize].clone().map_or_else(undefined, Ok);
            }
            Value::Expression(operation) => return self.operation(operation, &operand.ty, &Attachments::default()),
            Value::Undef | Value::Poison | Value::Zero | Value::Null | Value::NoToken | Value::Metadata(_) => {
                let leaves = self.leaves(&operand.ty)?.into_iter();
                return Ok(leaves
                    .map(|leaf| match operand.value {
                        Value::Undef => self.out.varying("G_IMPLICIT_DEF", leaf.ty, []),
                        Value::Poison => self.out.varying("G_POISON", leaf.ty, []),
                        _ => self.out.constant(leaf.ty, 0),
                    })
                    .collect());
            }
            Value::Integer(integer) => self.out.wide_constant(ty()?, integer.words()),
            Value::Float(bits) => self.out.wide_constant(ty()?, &[*bits as u64, (bits >> 64) as u64]),
            Value::Global(name) => self.global(name, ty()?),
            Value::Aggregate(_) | Value::Splat(_) | Value::String(_) => {
                self.leaves(&operand.ty)?;
                let mut parts = Vec::new();
                for part in (0..).map_while(|index| operand.part(index)) {
                    parts.extend(self.values(&part)?);
                }
                if operand.ty.vector_length().is_none() {
                    return Ok(parts);
                }
                self.out.pure("G_BUILD_VECTOR", self.generic_type(&operand.ty)?, parts.into_iter().map(read))
            }
            Value::InlineAsm(_) | Value::Opaque(_) => return self.refuse("a constant that only the linker knows"),
        }])
    }

    /// `value`, or poison where it breaks a promise that `opcode` makes with these numbers.
    pub(super) fn promised(&mut self, opcode: &str, value: VReg, numbers: &[i64]) -> VReg {
        let operands = [read(value)].into_iter().chain(numbers.iter().copied().map(Operand::Imm));
        self.out.pure(opcode, self.out.type_of(value), operands)
    }

    /// `value`, which comes from outside the function's own values and so may be poison. Machine code has no poison.
    pub(super) fn foreign(&mut self, value: VReg) -> VReg {
        if self.is_compiled() { value } else { self.promised("G_FOREIGN", value, &[]) }
    }

    /// Keeps the random runs that get here from counting, since LLVM may assume that none does.
    pub(super) fn discard_runs(&mut self) {
        let never = self.out.constant(GenericType::BOOL, 0);
        self.out.emit("G_EXPECT", [read(never)]);
    }

    /// `value`, or poison if it lies in none of the ranges, whose bounds come in pairs. A bound that does not fit an
    /// immediate leaves a doubt instead.
    fn within(&mut self, value: VReg, bounds: &[&Integer]) -> VReg {
        let Some(numbers) = bounds.iter().map(|bound| bound.to_i64()).collect::<Option<Vec<_>>>() else {
            self.doubt = Some("a range has more than 64 bits");
            return value;
        };
        self.promised("G_WITHIN", value, &numbers)
    }

    /// `value`, after each of these promises that is made. One that is has its numbers.
    fn with_promises(&mut self, value: VReg, promises: &[(&str, Option<Vec<i64>>)]) -> VReg {
        promises.iter().fold(value, |value, (opcode, numbers)| {
            numbers.as_ref().map_or(value, |it| self.promised(opcode, value, it))
        })
    }

    /// A parameter, an argument or a result, after what its attributes promise.
    pub(super) fn with_attributes(&mut self, leaves: Vec<VReg>, attributes: &Attributes) -> Vec<VReg> {
        let is_in_memory = attributes.has("byval") || attributes.has("byref");
        let promise = |mut value: VReg| {
            if let Some((start, end)) = attributes.range() {
                value = self.within(value, &[start, end]);
            }
            let is_flat = self.out.type_of(value).address_space() == Some(0);
            let is_there = is_flat && attributes.has("dereferenceable");
            let promises = [
                ("G_WITHIN", (attributes.has("nonnull") || is_there).then(|| vec![1, 0])),
                (
                    "G_ALIGNED",
                    attributes.integer("align").filter(|&it| it > 1 && !is_in_memory).map(|it| vec![it as i64]),
                ),
                ("G_NOT_FPCLASS", attributes.integer("nofpclass").map(|it| vec![it as i64])),
                ("G_NOUNDEF", (attributes.has("noundef") || attributes.has("dereferenceable")).then(Vec::new)),
            ];
            self.with_promises(value, &promises)
        };
        leaves.into_iter().map(promise).collect()
    }

    /// The result of a load or a call, after what its metadata promises.
    pub(super) fn with_metadata(&mut self, leaves: Vec<VReg>, metadata: &Attachments) -> Vec<VReg> {
        let module = self.module;
        let integers = |kind| module.integers(metadata.get(kind)?);
        let number = |kind| Some(integers(kind)?.first()?.to_u64()? as i64);
        let promise = |mut value: VReg| {
            if let Some(bounds) = integers("range") {
                value = self.within(value, &bounds);
            }
            let is_there =
                metadata.get("dereferenceable").filter(|_| self.out.type_of(value).address_space() == Some(0));
            let promises = [
                ("G_WITHIN", metadata.get("nonnull").or(is_there).map(|_| vec![1, 0])),
                ("G_ALIGNED", number("align").filter(|&it| it > 1).map(|it| vec![it])),
                ("G_NOT_FPCLASS", number("nofpclass").map(|it| vec![it])),
                ("G_NOUNDEF", metadata.get("noundef").map(|_| Vec::new())),
            ];
            self.with_promises(value, &promises)
        };
        if metadata.0.is_empty() { leaves } else { leaves.into_iter().map(promise).collect() }
    }
}
