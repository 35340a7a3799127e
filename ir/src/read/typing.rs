//! The type of an operation's result, and the language reference's rules for the types of its operands.

use crate::{AtomicOperator, BinaryOperator, Call, CastOperator, DataLayout, Operand, Operation, Type};

fn is_integer(ty: &Type) -> bool {
    matches!(ty.scalar(), Type::Integer(_))
}

fn is_float(ty: &Type) -> bool {
    matches!(ty.scalar(), Type::Float(_))
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(_))
}

fn is_sized(ty: &Type) -> bool {
    !matches!(ty, Type::Void | Type::Label | Type::Metadata | Type::Token | Type::Function(_))
}

fn may_cast(operator: CastOperator, from: &Type, to: &Type, layout: &DataLayout) -> bool {
    use CastOperator::*;
    use Type::{Float, Integer, Opaque, Pointer};
    let is_elementwise = from.vector_length() == to.vector_length();
    match (operator, from.scalar(), to.scalar()) {
        (BitCast, Integer(_) | Float(_), Integer(_) | Float(_)) => layout.bits(from) == layout.bits(to),
        (BitCast, Pointer(a), Pointer(b)) => a == b && layout.bits(from) == layout.bits(to),
        (BitCast, Opaque(_), _) | (BitCast, _, Opaque(_)) => is_sized(to),
        (Trunc, Integer(a), Integer(b)) | (ZExt | SExt, Integer(b), Integer(a)) => is_elementwise && a > b,
        (FPTrunc, Float(a), Float(b)) | (FPExt, Float(b), Float(a)) => is_elementwise && a.bits() > b.bits(),
        (AddrSpaceCast, Pointer(a), Pointer(b)) => is_elementwise && a != b,
        (FPToUI | FPToSI, Float(_), Integer(_))
        | (UIToFP | SIToFP, Integer(_), Float(_))
        | (PtrToInt | PtrToAddr, Pointer(_), Integer(_))
        | (IntToPtr, Integer(_), Pointer(_)) => is_elementwise,
        _ => false,
    }
}

fn member<'a>(aggregate: &'a Type, indices: &[u32]) -> Option<&'a Type> {
    let step = |ty: &'a Type, &index: &u32| {
        ty.part(index.into()).filter(|_| ty.vector_length().is_none() && Some(index.into()) < ty.part_count())
    };
    indices.iter().try_fold(aggregate, step).filter(|_| !indices.is_empty())
}

fn address(element: &Type, pointer: &Operand, indices: &[Operand]) -> Option<Type> {
    let space = pointer.ty.address_space().filter(|_| indices.iter().all(|index| is_integer(&index.ty)))?;
    indices.iter().skip(1).try_fold(element, |ty, index| match ty {
        Type::Struct(_) => ty.part(index.to_u64().or_else(|| index.part(0)?.to_u64())?),
        _ => ty.part(0),
    })?;
    let mut lengths = [pointer].into_iter().chain(indices).filter_map(|it| it.ty.vector_length());
    let Some(length) = lengths.next() else { return Some(Type::Pointer(space)) };
    lengths.all(|it| it == length).then(|| Type::Vector(length, Type::Pointer(space).into()))
}

fn called(call: &Call) -> Option<Type> {
    let (given, wanted) = (call.arguments.len(), call.ty.parameters.len());
    let are_alike = call.arguments.iter().zip(&call.ty.parameters).all(|(argument, ty)| argument.operand.ty == *ty);
    (are_alike && (given == wanted || (call.ty.is_variadic && given > wanted))).then(|| call.ty.result.clone())
}

/// The type of the result, or what is wrong.
pub(super) fn result(operation: &Operation, layout: &DataLayout) -> Result<Type, String> {
    use BinaryOperator::{FAdd, FDiv, FMul, FRem, FSub};
    let when = |holds: bool, ty: &Type| holds.then(|| ty.clone());
    let is_index = |index: &Operand| matches!(index.ty, Type::Integer(_));
    let ty = match operation {
        Operation::Binary { operator, left, right, .. } => {
            let takes = if matches!(operator, FAdd | FSub | FMul | FDiv | FRem) { is_float } else { is_integer };
            when(takes(&left.ty) && left.ty == right.ty, &left.ty)
        }
        Operation::FNeg { operand, .. } => when(is_float(&operand.ty), &operand.ty),
        Operation::Cast { operator, operand, to, .. } => when(may_cast(*operator, &operand.ty, to, layout), to),
        Operation::ICmp { left, right, .. } => {
            let fits = left.ty == right.ty && (is_integer(&left.ty) || is_pointer(left.ty.scalar()));
            fits.then(|| left.ty.with_scalar(Type::BOOL))
        }
        Operation::FCmp { left, right, .. } => {
            (left.ty == right.ty && is_float(&left.ty)).then(|| left.ty.with_scalar(Type::BOOL))
        }
        Operation::Select { condition, if_true, if_false, .. } => {
            let fits = condition.ty == Type::BOOL || condition.ty == if_true.ty.with_scalar(Type::BOOL);
            when(fits && if_true.ty == if_false.ty, &if_true.ty)
        }
        Operation::Freeze { operand } => Some(operand.ty.clone()),
        Operation::GetElementPtr { element, pointer, indices, .. } => address(element, pointer, indices),
        Operation::ExtractElement { vector, index } => {
            when(vector.ty.vector_length().is_some() && is_index(index), vector.ty.scalar())
        }
        Operation::InsertElement { vector, element, index } => when(
            vector.ty.vector_length().is_some() && *vector.ty.scalar() == element.ty && is_index(index),
            &vector.ty,
        ),
        Operation::ShuffleVector { left, right, mask } => {
            let fits = |length: &u32| left.ty == right.ty && mask.iter().flatten().all(|&index| index < 2 * length);
            left.ty
                .vector_length()
                .filter(fits)
                .map(|_| Type::Vector(mask.len() as u32, left.ty.scalar().clone().into()))
        }
        Operation::ExtractValue { aggregate, indices } => member(&aggregate.ty, indices).cloned(),
        Operation::InsertValue { aggregate, element, indices } => {
            when(member(&aggregate.ty, indices) == Some(&element.ty), &aggregate.ty)
        }
        Operation::Alloca { element, count, address_space, .. } => {
            when(is_sized(element) && count.iter().all(is_index), &Type::Pointer(*address_space))
        }
        Operation::Load { ty, access } => when(is_sized(ty) && is_pointer(&access.pointer.ty), ty),
        Operation::Store { value, access } => when(is_sized(&value.ty) && is_pointer(&access.pointer.ty), &Type::Void),
        Operation::AtomicRmw { operator, value, access } => {
            let fits = match operator {
                AtomicOperator::Xchg => is_integer(&value.ty) || is_float(&value.ty) || is_pointer(value.ty.scalar()),
                _ if operator.keyword().starts_with('f') => is_float(&value.ty),
                _ => is_integer(&value.ty),
            };
            when(fits && is_pointer(&access.pointer.ty), &value.ty)
        }
        Operation::CmpXchg { expected, new, access, .. } => {
            let fits = expected.ty == new.ty && (is_integer(&new.ty) || is_pointer(&new.ty));
            let pair = crate::StructType { fields: vec![new.ty.clone(), Type::BOOL], is_packed: false };
            when(fits && is_pointer(&access.pointer.ty), &Type::Struct(pair.into()))
        }
        Operation::Call(call) | Operation::CallBr { call, .. } | Operation::Invoke { call, .. } => called(call),
        Operation::VaArg { ty, .. } | Operation::LandingPad { ty, .. } => when(is_sized(ty), ty),
        Operation::CondBr { condition, .. } => when(condition.ty == Type::BOOL, &Type::Void),
        Operation::Switch { value, .. } => when(is_index(value), &Type::Void),
        // The reader has the type of a `phi`, which may have no operand.
        Operation::Phi { .. }
        | Operation::Fence { .. }
        | Operation::Ret { .. }
        | Operation::Br { .. }
        | Operation::IndirectBr { .. }
        | Operation::Resume { .. }
        | Operation::Unreachable => Some(Type::Void),
    };
    ty.ok_or_else(|| {
        let types: Vec<_> = operation.operands().iter().take(8).map(|it| format!("`{}`", it.ty)).collect();
        format!("this operation cannot be applied so to {}", types.join(", "))
    })
}
