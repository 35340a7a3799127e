//! Types and operands as registers.

use gcn_tv_ir::{self as ir, Attachments, FloatType, Type, Value};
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
}
