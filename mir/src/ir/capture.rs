//! Where the IR takes a pointer, and where it declares its alias scopes.

use std::sync::Arc;

use gcn_tv_ir::{self as ir, AttributeValue, Attributes, Call, CastOperator, Metadata, Operand, Operation, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Function, MetadataId};

/// The intrinsics that keep no copy of their pointers.
const FORGETFUL: [&str; 4] = ["llvm.lifetime.", "llvm.memcpy", "llvm.memmove", "llvm.memset"];

/// What an instruction does with a pointer among its operands.
enum Use {
    /// It goes to the memory there.
    Accesses,
    /// Its result is based on the pointer.
    Derives,
    Captures,
}

/// Whether a call passes `pointer` only as parameters that it or the callee marks as not captured.
fn is_forgotten(pointer: &Value, call: &Call, module: &ir::Module) -> bool {
    let Some(name) = call.callee_name() else { return false };
    let parameters = module.function(name).map_or(&[][..], |callee| &callee.parameters);
    let is_marked =
        |it: &Attributes| it.has("nocapture") || it.get("captures") == Some(&AttributeValue::Other("none".into()));
    let mut arguments = call.arguments.iter().enumerate().filter(|(_, it)| it.operand.value == *pointer).peekable();
    arguments.peek().is_some()
        && arguments
            .all(|(at, it)| is_marked(&it.attributes) || parameters.get(at).is_some_and(|it| is_marked(&it.attributes)))
}

fn use_of(pointer: &Value, operation: &Operation, module: &ir::Module) -> Use {
    let unless_among =
        |data: &[&Operand]| if data.iter().any(|it| it.value == *pointer) { Use::Captures } else { Use::Accesses };
    match operation {
        // No pointer is based on another for having been compared with it.
        Operation::Load { .. } | Operation::ICmp { .. } => Use::Accesses,
        Operation::Store { value, .. } | Operation::AtomicRmw { value, .. } => unless_among(&[value]),
        Operation::CmpXchg { expected, new, .. } => unless_among(&[expected, new]),
        Operation::Cast { operator: CastOperator::BitCast | CastOperator::AddrSpaceCast, .. }
        | Operation::GetElementPtr { .. }
        | Operation::Phi { .. }
        | Operation::Select { .. }
        | Operation::Freeze { .. } => Use::Derives,
        Operation::Call(call) => match call.callee_name().map_or("", |name| name) {
            name if name.starts_with("llvm.amdgcn.make.buffer.rsrc") => Use::Derives,
            name if FORGETFUL.iter().any(|start| name.starts_with(start)) => Use::Accesses,
            // Data comes first. A load has none.
            name if name.starts_with("llvm.amdgcn.") && name.contains(".ptr.buffer.") => unless_among(
                call.arguments.first().filter(|_| !name.contains(".buffer.load")).map(|it| &it.operand).as_slice(),
            ),
            _ if is_forgotten(pointer, call, module) => Use::Accesses,
            _ => Use::Captures,
        },
        _ => Use::Captures,
    }
}

impl Function {
    /// The values of the IR that are based on the local `object`, itself among them. `None` if it is captured, so that
    /// a pointer from memory or from a call may be based on it too.
    #[doc(hidden)]
    pub fn values_based_on(&self, object: &str) -> Option<FxHashSet<Arc<str>>> {
        let scope = self.scope()?;
        let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for instruction in &scope.body?.instructions {
            for operand in instruction.operation.operands() {
                if let Value::Local(local) = operand.value {
                    users.entry(local).or_default().push(instruction);
                }
            }
        }
        let (mut based, mut pending) = (FxHashSet::default(), vec![scope.local(object.strip_prefix('%')?)?]);
        while let Some(local) = pending.pop() {
            let pointer = Value::Local(local);
            if based.insert(scope.name(&pointer).into()) {
                for instruction in users.get(&local).into_iter().flatten() {
                    match use_of(&pointer, &instruction.operation, scope.module) {
                        Use::Accesses => {}
                        Use::Captures => return None,
                        Use::Derives => pending.extend(instruction.result),
                    }
                }
            }
        }
        Some(based)
    }

    /// The alias scopes that may be declared anew in each iteration of a loop: those whose declaration stands after the
    /// entry block, and those that instruction selection has made.
    #[doc(hidden)]
    pub fn scopes_of_iterations(&self) -> FxHashSet<MetadataId> {
        let mut scopes: FxHashSet<_> = self.header_nodes().map(|(id, _)| id).collect();
        let Some(scope) = self.scope() else { return scopes };
        let Some(body) = scope.body else {
            scopes.extend(scope.module.node_ids().map(|id| MetadataId(id.0)));
            return scopes;
        };
        let calls = body.instructions[body.blocks[0].range.end as usize..].iter().filter_map(|it| it.operation.call());
        for call in calls.filter(|call| call.callee_name().is_some_and(|name| name.ends_with("noalias.scope.decl"))) {
            if let Some(Value::Metadata(list)) = call.arguments.first().map(|it| &it.operand.value)
                && let Some(list) = scope.module.tuple(list)
            {
                scopes.extend(
                    list.iter()
                        .filter_map(|it| if let Metadata::Reference(id) = it { Some(MetadataId(id.0)) } else { None }),
                );
            }
        }
        scopes
    }
}
