//! The syntax of each instruction. A constant expression has the same, with its operands in parentheses.

use super::lexer::Kind;
use super::{Parser, Result, fault, typing};
use crate::{
    Access, Argument, Atomic, AtomicOperator, BinaryOperator, BlockId, Bundle, Call, CastOperator, Flags,
    FloatPredicate, FunctionType, IntPredicate, Operand, Operation, Ordering, TailKind, Type, Value,
};

/// Whether a word starts an instruction that no constant expression is like.
pub(super) fn is_opcode(word: &str) -> bool {
    matches!(word, "ret" | "br" | "switch" | "indirectbr" | "callbr" | "invoke" | "resume" | "unreachable")
        || matches!(word, "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence")
        || matches!(word, "call" | "tail" | "musttail" | "notail" | "phi" | "freeze" | "va_arg" | "landingpad")
}

fn flag(word: &str) -> Option<Flags> {
    Some(match word {
        "nuw" => Flags::NUW,
        "nsw" => Flags::NSW,
        "exact" => Flags::EXACT,
        "disjoint" => Flags::DISJOINT,
        "nneg" => Flags::NNEG,
        "samesign" => Flags::SAMESIGN,
        "inbounds" => Flags::INBOUNDS | Flags::NUSW,
        "nusw" => Flags::NUSW,
        "nnan" => Flags::NNAN,
        "ninf" => Flags::NINF,
        "nsz" => Flags::NSZ,
        "arcp" => Flags::ARCP,
        "contract" => Flags::CONTRACT,
        "afn" => Flags::AFN,
        "reassoc" => Flags::REASSOC,
        "fast" => Flags::FAST,
        _ => return None,
    })
}

impl Parser<'_> {
    /// An instruction without its result's name and its metadata, and the type of its result.
    pub(super) fn operation(&mut self) -> Result<(Operation, Type)> {
        let start = self.token.start;
        let operation = match self.token.text {
            "phi" => return self.phi(),
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => self.memory()?,
            word if is_opcode(word) => self.control()?,
            _ => self.computation(false)?,
        };
        let ty = typing::result(&operation, &self.module.layout).or_else(|message| fault(start, message))?;
        Ok((operation, ty))
    }

    fn flags(&mut self) -> Flags {
        std::iter::from_fn(|| self.keyword(flag)).collect()
    }

    /// Takes a comma, unless metadata follows it.
    fn has_more(&mut self) -> bool {
        self.is(",") && self.peek().kind != Kind::Metadata && self.eat(",")
    }

    fn next_operand(&mut self) -> Result<Operand> {
        self.expect(",")?;
        self.operand()
    }

    /// Two operands of one type, which only a constant expression repeats.
    fn pair(&mut self, is_constant: bool) -> Result<(Operand, Operand)> {
        let left = self.operand()?;
        self.expect(",")?;
        let right = if is_constant { self.operand()? } else { self.operand_of(left.ty.clone())? };
        Ok((left, right))
    }

    fn rest<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.has_more().then(|| item(self))).collect()
    }

    /// An operation that has no effect.
    pub(super) fn computation(&mut self, is_constant: bool) -> Result<Operation> {
        let opcode = self.take(Kind::Word, "an instruction")?;
        let flags = self.flags();
        let predicate = matches!(opcode.text, "icmp" | "fcmp").then(|| self.next().text).unwrap_or_default();
        if self.eat("inrange") {
            self.skip_group()?;
        }
        if is_constant {
            self.expect("(")?;
        }
        let no_predicate = || fault(opcode.start, format!("`{}` has no predicate `{predicate}`", opcode.text));
        let operation = match opcode.text {
            "icmp" => {
                let Some(predicate) = IntPredicate::from_keyword(predicate) else { return no_predicate() };
                self.pair(is_constant).map(|(left, right)| Operation::ICmp { predicate, flags, left, right })?
            }
            "fcmp" => {
                let Some(predicate) = FloatPredicate::from_keyword(predicate) else { return no_predicate() };
                self.pair(is_constant).map(|(left, right)| Operation::FCmp { predicate, flags, left, right })?
            }
            "fneg" => Operation::FNeg { flags, operand: self.operand()? },
            "select" => {
                let condition = self.operand()?;
                Operation::Select { flags, condition, if_true: self.next_operand()?, if_false: self.next_operand()? }
            }
            "getelementptr" => {
                let (element, pointer) = (self.ty()?, self.next_operand()?);
                let indices = self.rest(|it| (it.eat("inrange"), it.operand()).1)?;
                Operation::GetElementPtr { flags, element, pointer, indices }
            }
            "extractelement" => Operation::ExtractElement { vector: self.operand()?, index: self.next_operand()? },
            "insertelement" => {
                let vector = self.operand()?;
                Operation::InsertElement { vector, element: self.next_operand()?, index: self.next_operand()? }
            }
            "shufflevector" => {
                Operation::ShuffleVector { left: self.operand()?, right: self.next_operand()?, mask: self.mask()? }
            }
            "extractvalue" => Operation::ExtractValue { aggregate: self.operand()?, indices: self.rest(Self::number)? },
            "insertvalue" => {
                let (aggregate, element) = (self.operand()?, self.next_operand()?);
                Operation::InsertValue { aggregate, element, indices: self.rest(Self::number)? }
            }
            word => match (BinaryOperator::from_keyword(word), CastOperator::from_keyword(word)) {
                (Some(operator), _) => {
                    self.pair(is_constant).map(|(left, right)| Operation::Binary { operator, flags, left, right })?
                }
                (_, Some(operator)) => {
                    let operand = self.operand()?;
                    self.expect("to")?;
                    Operation::Cast { operator, flags, operand, to: self.ty()? }
                }
                _ => return fault(opcode.start, format!("`{word}` is not a known instruction")),
            },
        };
        if is_constant {
            self.expect(")")?;
        }
        Ok(operation)
    }

    fn mask(&mut self) -> Result<Vec<Option<u32>>> {
        let (start, mask) = (self.token.start, self.next_operand()?);
        let element = |index: u32| match mask.part(index.into())? {
            Operand { value: Value::Undef | Value::Poison, .. } => Some(None),
            element => element.to_u64()?.try_into().ok().map(Some),
        };
        let elements = mask.ty.vector_length().and_then(|length| (0..length).map(element).collect());
        elements.map_or_else(|| fault(start, "the mask must be a vector of constants"), Ok)
    }

    fn phi(&mut self) -> Result<(Operation, Type)> {
        self.next();
        let (flags, ty, mut incoming) = (self.flags(), self.ty()?, Vec::new());
        while if incoming.is_empty() { self.is("[") } else { self.has_more() } {
            self.expect("[")?;
            let value = self.operand_of(ty.clone())?;
            self.expect(",")?;
            incoming.push((value, self.block()?));
            self.expect("]")?;
        }
        Ok((Operation::Phi { flags, incoming }, ty))
    }

    fn atomic(&mut self) -> Result<Atomic> {
        let scope = if self.eat("syncscope") { self.in_parentheses(Self::string)? } else { "".into() };
        Ok(Atomic { ordering: self.required(Ordering::from_keyword, "an ordering")?, scope })
    }

    /// The number after `align`.
    pub(super) fn alignment(&mut self) -> Result<u64> {
        self.expect("align")?;
        self.required(|text| text.parse().ok().filter(|it: &u64| it.is_power_of_two()), "a power of two")
    }

    fn memory(&mut self) -> Result<Operation> {
        let (opcode, layout) = (self.next().text, &self.module.layout);
        let [is_atomic, is_weak, is_volatile] = ["atomic", "weak", "volatile"].map(|word| self.eat(word));
        let access = |it: &mut Self, pointer, atomic, default| {
            Ok::<_, Box<_>>(Access {
                pointer,
                atomic,
                is_volatile,
                align: if it.has_more() { it.alignment()? } else { default },
            })
        };
        let natural = |ty| layout.store_size(ty).checked_next_power_of_two().unwrap_or(1);
        Ok(match opcode {
            "alloca" => self.alloca()?,
            "fence" => Operation::Fence { atomic: self.atomic()? },
            "load" => {
                let (ty, pointer) = (self.ty()?, self.next_operand()?);
                let atomic = is_atomic.then(|| self.atomic()).transpose()?;
                Operation::Load { access: access(self, pointer, atomic, layout.alignment(&ty))?, ty }
            }
            "store" => {
                let (value, pointer) = (self.operand()?, self.next_operand()?);
                let atomic = is_atomic.then(|| self.atomic()).transpose()?;
                Operation::Store { access: access(self, pointer, atomic, layout.alignment(&value.ty))?, value }
            }
            "atomicrmw" => {
                let operator = self.required(AtomicOperator::from_keyword, "an atomic operation")?;
                let (pointer, value, atomic) = (self.operand()?, self.next_operand()?, self.atomic()?);
                Operation::AtomicRmw {
                    operator,
                    access: access(self, pointer, Some(atomic), natural(&value.ty))?,
                    value,
                }
            }
            _ => {
                let (pointer, expected, new) = (self.operand()?, self.next_operand()?, self.next_operand()?);
                let (atomic, failure) = (self.atomic()?, self.required(Ordering::from_keyword, "an ordering")?);
                let access = access(self, pointer, Some(atomic), natural(&new.ty))?;
                Operation::CmpXchg { expected, new, access, failure, is_weak }
            }
        })
    }

    fn alloca(&mut self) -> Result<Operation> {
        while self.eat("inalloca") || self.eat("swifterror") {}
        let element = self.ty()?;
        let (mut count, mut align, mut address_space) = (None, self.module.layout.preferred_alignment(&element), 0);
        while self.has_more() {
            match self.address_space()? {
                Some(space) => address_space = space,
                None if self.is("align") => align = self.alignment()?,
                None => count = Some(self.operand()?),
            }
        }
        Ok(Operation::Alloca { element, count, align, address_space })
    }

    fn label(&mut self) -> Result<BlockId> {
        self.expect("label")?;
        self.block()
    }

    fn label_after(&mut self, word: &str) -> Result<BlockId> {
        self.expect(word)?;
        self.label()
    }

    fn labels(&mut self) -> Result<Vec<BlockId>> {
        self.expect("[")?;
        self.list("]", Self::label)
    }

    /// Calls, terminators, and the few others that a constant cannot hold.
    fn control(&mut self) -> Result<Operation> {
        let tail = self.keyword(TailKind::from_keyword);
        if tail.is_some() && !self.is("call") {
            return self.expected("`call`");
        }
        Ok(match self.next().text {
            "call" => Operation::Call(self.call(tail)?),
            "callbr" => Operation::CallBr {
                call: self.call(None)?,
                fallthrough: self.label_after("to")?,
                targets: self.labels()?,
            },
            "invoke" => Operation::Invoke {
                call: self.call(None)?,
                normal: self.label_after("to")?,
                unwind: self.label_after("unwind")?,
            },
            "ret" => match self.ty()? {
                Type::Void => Operation::Ret { value: None },
                ty => Operation::Ret { value: Some(self.operand_of(ty)?) },
            },
            "br" if self.is("label") => Operation::Br { target: self.label()? },
            "br" => Operation::CondBr {
                condition: self.operand()?,
                if_true: self.label_after(",")?,
                if_false: self.label_after(",")?,
            },
            "switch" => self.switch()?,
            "indirectbr" => {
                let address = self.operand()?;
                self.expect(",")?;
                Operation::IndirectBr { address, targets: self.labels()? }
            }
            "resume" => Operation::Resume { value: self.operand()? },
            "freeze" => Operation::Freeze { operand: self.operand()? },
            "va_arg" => {
                let list = self.operand()?;
                self.expect(",")?;
                Operation::VaArg { list, ty: self.ty()? }
            }
            "landingpad" => {
                let (ty, is_cleanup) = (self.ty()?, self.eat("cleanup"));
                let clauses = std::iter::from_fn(|| (self.eat("catch") || self.eat("filter")).then(|| self.operand()));
                Operation::LandingPad { ty, is_cleanup, clauses: clauses.collect::<Result<_>>()? }
            }
            _ => Operation::Unreachable,
        })
    }

    fn switch(&mut self) -> Result<Operation> {
        let (value, default, mut cases) = (self.operand()?, self.label_after(",")?, Vec::new());
        self.expect("[")?;
        while !self.eat("]") {
            let (start, case) = (self.token.start, self.operand()?);
            self.same_type(start, &case.ty, &value.ty)?;
            let Value::Integer(case) = case.value else { return fault(start, "a case must be an integer") };
            cases.push((case, self.label_after(",")?));
        }
        Ok(Operation::Switch { value, default, cases })
    }

    fn call(&mut self, tail: Option<TailKind>) -> Result<Box<Call>> {
        let (flags, convention, result_attributes) = (self.flags(), self.convention()?, self.attributes()?);
        let space = self.address_space()?.unwrap_or(self.module.layout.program_address_space);
        let (stated, callee) = (self.ty()?, self.operand_of(Type::Pointer(space))?);
        self.expect("(")?;
        let arguments = self.list(")", |it| {
            // A `musttail` call may pass its own variable arguments on.
            if it.eat("...") {
                return Ok(None);
            }
            let (ty, attributes) = (it.ty()?, it.attributes()?);
            Ok(Some(Argument { operand: it.operand_of(ty)?, attributes }))
        })?;
        let arguments: Vec<_> = arguments.into_iter().flatten().collect();
        let ty = match stated {
            Type::Function(ty) => ty,
            result => {
                let parameters = arguments.iter().map(|argument| argument.operand.ty.clone()).collect();
                FunctionType { result, parameters, is_variadic: false }.into()
            }
        };
        let attributes = self.call_attributes()?;
        let bundle = |it: &mut Self| {
            let tag = it.string()?;
            it.expect("(")?;
            Ok(Bundle { tag, operands: it.list(")", Self::operand)? })
        };
        let bundles = if self.eat("[") { self.list("]", bundle)? } else { Vec::new() };
        Ok(Call { callee, ty, arguments, convention, tail, flags, attributes, result_attributes, bundles }.into())
    }
}
