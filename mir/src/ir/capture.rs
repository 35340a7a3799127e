//! Where the IR takes a pointer, and where it declares its alias scopes.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::module::IrModule;
use super::token::Tokens;
use crate::{Function, MetadataId};

/// The intrinsics that keep no copy of their pointers.
const FORGETFUL: [&str; 5] = ["@llvm.lifetime.", "@llvm.memcpy", "@llvm.memmove", "@llvm.memset", "@llvm.dbg."];

/// What an instruction does with a pointer among its operands.
enum Use {
    /// It goes to the memory there.
    Accesses,
    /// Its result is based on the pointer.
    Derives,
    Captures,
}

/// Whether a call passes `pointer` only as parameters that it or the callee marks as not captured.
fn is_forgotten(pointer: &str, call: &str, module: &IrModule) -> bool {
    let mut tokens = Tokens::new(call);
    let Some(callee) = tokens.find(|token| token.starts_with('@')).filter(|_| tokens.eat("(")) else { return false };
    let parameters = module.parameters_of(callee);
    let is_marked = |text: &&str| text.contains("nocapture") || text.contains("captures(none)");
    let mut arguments = tokens
        .items()
        .into_iter()
        .enumerate()
        .filter(|(_, it)| Tokens::new(it).any(|token| token == pointer))
        .peekable();
    arguments.peek().is_some()
        && arguments.all(|(at, argument)| is_marked(&argument) || parameters.get(at).is_some_and(is_marked))
}

fn use_of(pointer: &str, instruction: &str, module: &IrModule) -> Use {
    let mut tokens = Tokens::new(instruction);
    let opcode = tokens.find(|word| !matches!(*word, "tail" | "notail" | "musttail")).unwrap_or_default();
    let operands = tokens.items();
    let is_in = |items: &[&str]| items.iter().any(|item| Tokens::new(item).any(|token| token == pointer));
    match (opcode, &operands[..]) {
        ("load", _) => Use::Accesses,
        ("store", [value, ..]) if !is_in(&[value]) => Use::Accesses,
        ("atomicrmw" | "cmpxchg", [_, values @ ..]) if !is_in(values) => Use::Accesses,
        // No pointer is based on another for having been compared with it.
        ("icmp", _) => Use::Accesses,
        ("getelementptr" | "bitcast" | "addrspacecast" | "phi" | "select" | "freeze", _) => Use::Derives,
        ("call", _) if instruction.contains("@llvm.amdgcn.make.buffer.rsrc") => Use::Derives,
        ("call", _) if FORGETFUL.iter().any(|name| instruction.contains(name)) => Use::Accesses,
        ("call", _) if instruction.contains("@llvm.amdgcn.") && instruction.contains(".ptr.buffer.") => {
            // Data comes first. A load has none.
            let first = instruction
                .split_once('@')
                .and_then(|(_, call)| call.split_once('('))
                .map(|it| Tokens::new(it.1).item());
            if instruction.contains(".buffer.load") || !is_in(first.as_slice()) { Use::Accesses } else { Use::Captures }
        }
        ("call", _) if is_forgotten(pointer, instruction, module) => Use::Accesses,
        _ => Use::Captures,
    }
}

impl Function {
    /// The values of the IR that are based on the local `object`, itself among them. `None` if it is captured, so that
    /// a pointer from memory or from a call may be based on it too.
    #[doc(hidden)]
    pub fn values_based_on(&self, object: &str) -> Option<FxHashSet<Arc<str>>> {
        let scope = self.scope()?;
        let local = scope.module.local(scope.function, object.strip_prefix('%')?)?;
        let mut users: FxHashMap<&str, Vec<(Option<&str>, &str)>> = FxHashMap::default();
        for line in scope.module.body(scope.function).lines().filter(|line| !line.trim_start().starts_with("#dbg")) {
            let mut tokens = Tokens::new(line);
            let result = tokens.next().filter(|_| tokens.eat("="));
            let instruction = if result.is_some() { tokens.rest } else { line };
            for name in Tokens::new(instruction).filter(|token| token.starts_with('%')) {
                users.entry(name).or_default().push((result, instruction));
            }
        }
        let (mut based, mut pending) = (FxHashSet::default(), vec![local.name]);
        while let Some(pointer) = pending.pop() {
            if based.insert(pointer.into()) {
                for &(result, instruction) in users.get(pointer).into_iter().flatten() {
                    match use_of(pointer, instruction, scope.module) {
                        Use::Accesses => {}
                        Use::Captures => return None,
                        Use::Derives => pending.extend(result),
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
        let node = |token: &str| token.strip_prefix('!')?.parse().ok().map(MetadataId);
        let body = self.scope().map_or("", |scope| scope.module.body(scope.function));
        let branches =
            |line: &&str| matches!(Tokens::new(line).next(), Some("br" | "switch" | "callbr" | "indirectbr"));
        let declarations =
            body.lines().skip_while(|line| !branches(line)).filter(|line| line.contains("noalias.scope.decl"));
        let lists = declarations.filter_map(|line| Tokens::new(line).find_map(node));
        let declared = lists.filter_map(|list| self.alias_scopes(list)).flatten().map(|entry| entry.scope);
        let made = self.source.header.metadata.iter().filter_map(|text| node(Tokens::new(text).next()?));
        declared.chain(made).collect()
    }
}
