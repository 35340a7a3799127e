//! The language of AMD's pseudocode.

use super::value::Value;

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    Name(String),
    /// `x.u32`, and `WAVE_MODE.IEEE`.
    Member(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    /// `x[high : low]`
    Slice(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `32'I(x)`
    Cast(u32, char, Box<Expr>),
    Concat(Vec<Expr>),
    Call(String, Vec<Expr>),
    Unary(String, Box<Expr>),
    Binary(String, Box<Expr>, Box<Expr>),
    Choice(Box<[Expr; 3]>),
    Assign(Box<Expr>, Box<Expr>),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Evaluate(Expr),
    /// Each condition with its branch; the last may be `else`.
    If(Vec<(Option<Expr>, Vec<Statement>)>),
    For(String, Expr, Expr, Vec<Statement>),
    Break,
    Return(Expr),
    DeclareArray(String),
    Lambda(String, Vec<String>, Vec<Statement>),
}

const SYMBOLS: [&str; 18] =
    ["**", "<<", ">>", "<=", ">=", "==", "!=", "<>", "&&", "||", "+=", "-=", "&=", "|=", "^=", "*=", "+:", "//"];

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!=", "<>"],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["**"],
];

fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in text.lines() {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next() {
            let is_number = first.is_ascii_digit();
            let continues = |(at, next): &(usize, char)| {
                let is_fraction =
                    is_number && *next == '.' && rest[at + 1..].starts_with(|it: char| it.is_ascii_digit());
                next.is_ascii_alphanumeric() || *next == '_' || is_fraction
            };
            let word = rest.char_indices().take_while(continues).count();
            let symbol =
                SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)).map_or(first.len_utf8(), |it| it.len());
            let (token, after) = rest.split_at(if word > 0 { word } else { symbol });
            if token == "//" {
                break;
            }
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens
}

pub fn parse(text: &str) -> Option<Vec<Statement>> {
    let mut parser = Parser { tokens: tokens(text), at: 0 };
    parser.block().filter(|_| parser.peek().is_empty())
}

struct Parser<'t> {
    tokens: Vec<&'t str>,
    at: usize,
}

impl<'t> Parser<'t> {
    fn peek(&self) -> &'t str {
        self.tokens.get(self.at).unwrap_or(&"")
    }

    fn next(&mut self) -> &'t str {
        let token = self.peek();
        self.at += 1;
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn until(&mut self, token: &str) -> Option<Expr> {
        self.expression().filter(|_| self.eat(token))
    }

    fn list(&mut self, close: &str) -> Option<Vec<Expr>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.expression()?);
            self.eat(",");
        }
        Some(items)
    }

    fn block(&mut self) -> Option<Vec<Statement>> {
        let mut statements = Vec::new();
        while !matches!(self.peek(), "" | ")" | "elsif" | "else" | "endif" | "endfor") {
            statements.extend(self.statement()?);
            self.eat(";");
        }
        Some(statements)
    }

    /// A declaration of anything but an array is no statement.
    fn statement(&mut self) -> Option<Option<Statement>> {
        Some(Some(match self.next() {
            "break" => Statement::Break,
            "return" => Statement::Return(self.expression()?),
            "if" => {
                let mut branches = vec![(Some(self.until("then")?), self.block()?)];
                while self.eat("elsif") {
                    branches.push((Some(self.until("then")?), self.block()?));
                }
                if self.eat("else") {
                    branches.push((None, self.block()?));
                }
                self.expect("endif")?;
                Statement::If(branches)
            }
            "for" => {
                let name = self.next().into();
                self.expect("in")?;
                let statement = Statement::For(name, self.until(":")?, self.until("do")?, self.block()?);
                self.expect("endfor")?;
                statement
            }
            "declare" => {
                let name = self.next().into();
                self.at += ": 32 ' B".split(' ').count();
                if !self.eat("[") {
                    return Some(None);
                }
                self.until("]")?;
                Statement::DeclareArray(name)
            }
            name if self.tokens.get(self.at + 1) == Some(&"lambda") => {
                self.at += "= lambda (".split(' ').count();
                let names =
                    self.list(")")?.into_iter().map(|it| if let Expr::Name(name) = it { Some(name) } else { None });
                self.expect("(")?;
                let statement = Statement::Lambda(name.into(), names.collect::<Option<_>>()?, self.block()?);
                self.expect(")")?;
                statement
            }
            _ => {
                self.at -= 1;
                Statement::Evaluate(self.expression()?)
            }
        }))
    }

    fn expression(&mut self) -> Option<Expr> {
        let first = self.binary(0)?;
        Some(match self.next() {
            "?" => Expr::Choice(Box::new([first, self.until(":")?, self.expression()?])),
            "=" => Expr::Assign(first.into(), self.expression()?.into()),
            token @ ("+=" | "-=" | "&=" | "|=" | "^=" | "*=") => {
                let value = Expr::Binary(token[..1].into(), first.clone().into(), self.expression()?.into());
                Expr::Assign(first.into(), value.into())
            }
            _ => {
                self.at -= 1;
                first
            }
        })
    }

    fn binary(&mut self, level: usize) -> Option<Expr> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while operators.contains(&self.peek()) {
            left = Expr::Binary(self.next().into(), left.into(), self.binary(level + 1)?.into());
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expr> {
        if matches!(self.peek(), "-" | "+" | "~" | "!") {
            return Some(Expr::Unary(self.next().into(), self.unary()?.into()));
        }
        let mut value = self.primary()?;
        loop {
            value = if self.eat(".") {
                Expr::Member(value.into(), self.next().into())
            } else if self.eat("[") {
                let first = self.expression()?;
                let add = |a, b| Expr::Binary("+".into(), Box::new(a), Box::new(b));
                match self.next() {
                    "]" => Expr::Index(value.into(), first.into()),
                    ":" => Expr::Slice(value.into(), first.into(), self.until("]")?.into()),
                    "+:" => {
                        let high = add(add(first.clone(), self.until("]")?), Expr::Literal(Value::int(-1, 32)));
                        Expr::Slice(value.into(), high.into(), first.into())
                    }
                    _ => return None,
                }
            } else {
                return Some(value);
            };
        }
    }

    fn primary(&mut self) -> Option<Expr> {
        Some(match self.next() {
            "(" => self.until(")")?,
            "{" => Expr::Concat(self.list("}")?),
            width if self.eat("'") => match (width.parse().ok()?, self.next()) {
                (width, kind @ ("B" | "U" | "I" | "F")) if self.eat("(") => {
                    Expr::Cast(width, kind.chars().next()?, self.until(")")?.into())
                }
                (width, digits) => Expr::Literal(literal(digits, Some(width))?),
            },
            digits if digits.starts_with(|it: char| it.is_ascii_digit()) => Expr::Literal(literal(digits, None)?),
            name if !name.starts_with(|it: char| it.is_ascii_alphabetic()) => return None,
            name if self.eat("(") => Expr::Call(name.into(), self.list(")")?),
            name => Expr::Name(name.into()),
        })
    }
}

fn literal(text: &str, width: Option<u32>) -> Option<Value> {
    if text.contains('.') {
        let width = width.unwrap_or(if text.ends_with('F') { 32 } else { 64 });
        return Some(Value::float(text.trim_end_matches('F').parse().ok()?, width));
    }
    let digits = text.trim_end_matches(['U', 'L']);
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
    Some(Value::int(value.ok()?, width.unwrap_or(if text.ends_with("LL") { 64 } else { 32 })))
}
