//! Runs AMD's pseudocode for one lane.

use rustc_hash::FxHashMap;

use super::Manual;
use super::syntax::{Expr, Statement};
use super::value::{Value, binary, builtin, mask};

/// Why a block ended early.
enum Exit {
    Break,
    Return(Value),
    /// Something is not understood.
    Failure(String),
}

#[derive(Clone)]
pub struct State<'m> {
    manual: &'m Manual,
    pub variables: FxHashMap<&'m str, Value>,
    pub arrays: FxHashMap<&'m str, [Value; 8]>,
    lambdas: FxHashMap<&'m str, (&'m [String], &'m [Statement])>,
    /// Whether each operation flushes denormals, which the manuals say in words.
    pub flushes: bool,
}

fn understood<T>(result: Option<T>, what: &str) -> Result<T, Exit> {
    result.ok_or_else(|| Exit::Failure(what.into()))
}

fn is_signed_zero(expr: &Expr) -> bool {
    matches!(expr, Expr::Unary(_, of) if matches!(**of, Expr::Literal(value) if value.is_float && value.bits == 0))
}

/// The kind and the width of a type such as `u32`.
fn type_named(name: &str) -> Option<(char, u32)> {
    Some((name.chars().next()?.to_ascii_uppercase(), name[1..].parse().ok()?))
}

impl<'m> State<'m> {
    pub fn new(manual: &'m Manual) -> Self {
        Self {
            manual,
            variables: Default::default(),
            arrays: Default::default(),
            lambdas: Default::default(),
            flushes: false,
        }
    }

    pub fn run(&mut self, program: &'m [Statement]) -> Result<(), String> {
        match self.block(program) {
            Err(Exit::Failure(what)) => Err(what),
            _ => Ok(()),
        }
    }

    /// The value of the last expression.
    fn block(&mut self, statements: &'m [Statement]) -> Result<Value, Exit> {
        let mut last = Value::bit(false);
        for statement in statements {
            match statement {
                Statement::Evaluate(expr) => last = self.value(expr)?,
                Statement::Break => return Err(Exit::Break),
                Statement::Return(expr) => return Err(Exit::Return(self.value(expr)?)),
                Statement::DeclareArray(name) => _ = self.arrays.entry(name).or_insert([last; 8]),
                Statement::Lambda(name, parameters, body) => _ = self.lambdas.insert(name, (parameters, body)),
                Statement::If(branches) => {
                    for (condition, body) in branches {
                        if condition.as_ref().map_or(Ok(true), |it| self.value(it).map(|it| it.bits != 0))? {
                            self.block(body)?;
                            break;
                        }
                    }
                }
                Statement::For(name, first, last, body) => {
                    for index in self.value(first)?.bits..=self.value(last)?.bits {
                        self.variables.insert(name, Value::int(index, 32));
                        match self.block(body) {
                            Err(Exit::Break) => break,
                            other => _ = other?,
                        }
                    }
                }
            }
        }
        Ok(last)
    }

    fn value(&mut self, expr: &'m Expr) -> Result<Value, Exit> {
        Ok(match expr {
            Expr::Literal(value) => *value,
            Expr::Name(name) => match name.as_str() {
                "INF" => Value::float(f64::INFINITY, 64),
                "ROUND_TOWARD_ZERO" => Value::int(3, 2),
                "ROUND_NEAREST_EVEN" => Value::int(0, 2),
                "UNDERFLOW_F32" | "UNDERFLOW_F64" => Value::float(0.0, 64),
                "OVERFLOW_F32" | "OVERFLOW_F64" => Value::float(f64::INFINITY, 64),
                name => *understood(self.variables.get(name), name)?,
            },
            Expr::Member(of, member) => match (type_named(member), &**of) {
                (Some((_, width)), Expr::Name(name)) if name == "INF" => Value::float(f64::INFINITY, width),
                (Some((kind, width)), _) => self.value(of)?.reinterpret(kind, width),
                (None, _) => *understood(self.variables.get(member.as_str()), member)?,
            },
            Expr::Index(of, index) => match (&**of, self.value(index)?.bits) {
                (Expr::Name(name), _) if name == "MEM" => self.value(of)?,
                (Expr::Name(name), index) if self.arrays.contains_key(name.as_str()) => {
                    self.arrays[name.as_str()][index as usize]
                }
                (_, index) => Value::bit(self.value(of)?.bits >> index & 1 != 0),
            },
            Expr::Slice(of, high, low) => {
                let (bits, high, low) =
                    (self.value(of)?.bits, self.value(high)?.bits as u32, self.value(low)?.bits as u32);
                let width = high.abs_diff(low) + 1;
                let field = bits >> high.min(low) & mask(width);
                Value::int(if high < low { field.reverse_bits() >> (128 - width) & mask(width) } else { field }, width)
            }
            Expr::Cast(width, kind, of) => match self.value(of)? {
                value if value.is_float && *kind == 'F' => value.converted(*width),
                value => value.reinterpret(*kind, *width),
            },
            Expr::Concat(parts) => parts.iter().try_fold(Value::int(0, 0), |high, part| {
                let low = self.value(part)?;
                Ok(Value::int(high.bits << low.width | low.bits & mask(low.width), high.width + low.width))
            })?,
            Expr::Unary(operator, of) => match (operator.as_str(), self.value(of)?) {
                ("-", value) if value.is_float => Value { bits: value.bits ^ 1 << (value.width - 1), ..value },
                ("-", value) => Value { bits: -value.bits, ..value },
                ("~", value) => Value { bits: !value.bits, ..value },
                ("!", value) => Value::bit(value.bits == 0),
                (_, value) => value,
            },
            // The CDNA manual writes `== +0.0` and `== -0.0` to tell the zeros apart, and `== 0.0` for either.
            Expr::Binary(operator, a, b) if operator == "==" && is_signed_zero(b) => {
                Value::bit(self.value(a)?.number().to_bits() == self.value(b)?.number().to_bits())
            }
            Expr::Binary(operator, a, b) => {
                let flush = if self.flushes { Value::flushed } else { |value| value };
                flush(understood(binary(operator, flush(self.value(a)?), flush(self.value(b)?)), operator)?)
            }
            Expr::Choice(parts) => {
                let holds = self.value(&parts[0])?.bits != 0;
                self.value(&parts[if holds { 1 } else { 2 }])?
            }
            Expr::Call(name, args) => {
                let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()?;
                self.call(name, &args)?
            }
            Expr::Assign(to, from) => {
                let value = self.value(from)?;
                self.store(to, value)?;
                value
            }
        })
    }

    fn call(&self, name: &str, args: &[Value]) -> Result<Value, Exit> {
        if let Some(value) = builtin(name, args, self.variables["ROUND_MODE"].bits == 3) {
            return Ok(value);
        }
        let mut callee = self.clone();
        if let Some(&(parameters, body)) = self.lambdas.get(name) {
            callee.variables.extend(parameters.iter().map(String::as_str).zip(args.iter().copied()));
            return callee
                .block(body)
                .or_else(|exit| if let Exit::Return(value) = exit { Ok(value) } else { Err(exit) });
        }
        callee.variables.extend(["S0", "S1", "S2"].into_iter().zip(args.iter().copied()));
        callee.block(understood(self.manual.program(&name.to_uppercase()), name)?)?;
        let (kind, width) = understood(name.rsplit('_').next().and_then(type_named), name)?;
        Ok(callee.variables["D0"].reinterpret(kind, if width == 8 { 32 } else { width }))
    }

    fn store(&mut self, to: &'m Expr, value: Value) -> Result<(), Exit> {
        match to {
            Expr::Name(name) => _ = self.variables.insert(name, value),
            Expr::Member(of, member) => match type_named(member) {
                Some(('F', width)) if value.is_float => self.store_field(of, 0, width, value.converted(width).bits)?,
                Some((_, width)) => self.store_field(of, 0, width, value.bits)?,
                None => _ = self.variables.insert(member, value),
            },
            Expr::Index(of, index) => match (&**of, self.value(index)?.bits as u32) {
                (Expr::Name(name), _) if name == "MEM" => self.store(of, value)?,
                (Expr::Name(name), index) if self.arrays.contains_key(name.as_str()) => {
                    self.arrays.entry(name).and_modify(|array| array[index as usize] = value);
                }
                (_, index) => self.store_field(of, index, 1, value.bits)?,
            },
            Expr::Slice(of, high, low) => {
                let (high, low) = (self.value(high)?.bits as u32, self.value(low)?.bits as u32);
                self.store_field(of, low, high - low + 1, value.bits)?;
            }
            Expr::Concat(parts) => {
                let mut rest = value.bits;
                for part in parts.iter().rev() {
                    let width = self.value(part)?.width;
                    self.store(part, Value::int(rest, width))?;
                    rest >>= width;
                }
            }
            _ => return Err(Exit::Failure(format!("a store to {to:?}"))),
        }
        Ok(())
    }

    fn store_field(&mut self, of: &'m Expr, low: u32, width: u32, bits: i128) -> Result<(), Exit> {
        let old = self.value(of).unwrap_or(Value::int(0, 32));
        self.store(of, Value::int(old.bits & !(mask(width) << low) | (bits & mask(width)) << low, old.width))
    }
}
