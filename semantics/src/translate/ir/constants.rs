//! The bytes of the constants that a function may load. A pass may fold such a load, so a run must find them there.

use gcn_tv_ir::{self as ir, Body, CastOperator, Module, Name, Operation, Type, Value};
use rustc_hash::FxHashSet;

use super::objects::{constant_offset, globals_in, named_globals};

/// The most bytes of one constant.
const MAX_BYTES: u64 = 1 << 22;

/// A constant variable.
#[derive(Clone, Debug)]
pub struct Constant {
    /// Its name, with `@`.
    pub symbol: Box<str>,
    /// What it holds. In place of an address it has the distance from its symbol.
    pub bytes: Vec<u8>,
    /// The addresses in it: where each lies, and its symbol.
    pub addresses: Vec<(std::ops::Range<usize>, Box<str>)>,
}

/// Those that `body` names, or that they name in turn; and whether that is all of them.
pub(super) fn of(module: &Module, body: &Body) -> (Vec<Constant>, bool) {
    let mut pending = named_globals(body);
    let (mut seen, mut constants, mut are_complete) = (FxHashSet::default(), Vec::new(), true);
    while let Some(name) = pending.pop() {
        are_complete &= module.alias(name).is_none();
        let variable = module.variable(name).filter(|it| it.is_constant && seen.insert(name));
        let Some(initializer) = variable.and_then(|it| it.initializer.as_ref()) else { continue };
        pending.extend(globals_in(initializer));
        let size = module.layout.alloc_size(&initializer.ty);
        let mut constant =
            Constant { symbol: gcn_tv_ir::spell('@', name).into(), bytes: Vec::new(), addresses: Vec::new() };
        are_complete &= size <= MAX_BYTES && {
            constant.bytes.resize(size as usize, 0);
            constant.fill(module, initializer, 0).is_some()
        };
        constants.push(constant);
    }
    (constants, are_complete)
}

impl Constant {
    /// Undefined bytes make it fail, as a pass may take them to be anything.
    fn fill(&mut self, module: &Module, value: &ir::Operand, at: usize) -> Option<()> {
        let (layout, place) = (&module.layout, at..at + module.layout.store_size(&value.ty) as usize);
        let mut put = |bytes: &mut dyn Iterator<Item = u8>| {
            self.bytes.get_mut(place.clone())?.iter_mut().zip(bytes).for_each(|(byte, value)| *byte = value);
            Some(())
        };
        match &value.value {
            Value::Zero | Value::Null => Some(()),
            Value::Integer(integer) => put(&mut integer.words().iter().flat_map(|word| word.to_le_bytes())),
            Value::Float(bits) => put(&mut bits.to_le_bytes().into_iter()),
            Value::String(bytes) => put(&mut bytes.iter().copied()),
            Value::Aggregate(_) | Value::Splat(_) => {
                (0..).map_while(|index| Some((index, value.part(index)?))).try_for_each(|(index, part)| {
                    let offset = match &value.ty {
                        Type::Struct(fields) => layout.field_offsets(fields)[index as usize],
                        Type::Vector(..) => index * Some(layout.bits(&part.ty)).filter(|bits| bits % 8 == 0)? / 8,
                        _ => index * layout.alloc_size(&part.ty),
                    };
                    self.fill(module, &part, at + offset as usize)
                })
            }
            _ => {
                let (symbol, distance) = address(module, value).filter(|_| place.len() <= 8)?;
                put(&mut distance.to_le_bytes().into_iter())?;
                self.addresses.push((place, gcn_tv_ir::spell('@', symbol).into()));
                Some(())
            }
        }
    }
}

fn address<'a>(module: &Module, value: &'a ir::Operand) -> Option<(&'a Name, i64)> {
    let Value::Expression(operation) = &value.value else {
        return if let Value::Global(name) = &value.value { Some((name, 0)) } else { None };
    };
    match &**operation {
        Operation::GetElementPtr { element, pointer, indices, .. } => {
            let (name, start) = address(module, pointer)?;
            Some((name, start.wrapping_add(constant_offset(module, element, indices)?)))
        }
        Operation::Cast {
            operator: CastOperator::BitCast | CastOperator::PtrToInt | CastOperator::AddrSpaceCast,
            operand,
            ..
        } if module.layout.bits(&operand.ty) == module.layout.bits(&value.ty) => address(module, operand),
        _ => None,
    }
}
