//! From text to an expression.

use super::{Expression, Result, functions};

/// It also bounds the nesting.
const MOST_OPERANDS: usize = 200;
/// From the weakest bond to the strongest.
const OPERATORS: &[&[&str]] =
    &[&["||"], &["&&"], &["==", "!="], &["<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

struct Parser<'a> {
    whole: &'a str,
    rest: &'a str,
    operands: usize,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        Parser { whole: text, rest: text, operands: 0 }.text(false)
    }
}

impl<'a> Parser<'a> {
    fn text(&mut self, is_quoted: bool) -> Result<Expression> {
        let (mut parts, mut plain) = (Vec::new(), String::new());
        let end = |plain: &mut String| {
            (!plain.is_empty()).then(|| Expression::Literal(std::mem::take(plain).into()))
        };
        loop {
            if self.take_here("$${") {
                plain.push_str("${");
            } else if self.take_here("${") {
                parts.extend(end(&mut plain));
                parts.push(self.choice()?);
                self.expect("}")?;
            } else {
                match (self.character(), is_quoted) {
                    (None, true) => return Err(self.expected("`\"`")),
                    (None, false) | (Some('"'), true) => break,
                    (Some('\\'), true) => plain.push(match self.character() {
                        Some('n') => '\n',
                        Some(own @ ('"' | '\\')) => own,
                        _ => return Err(self.expected(r#"one of \n, \" and \\"#)),
                    }),
                    (Some(other), _) => plain.push(other),
                }
            }
        }
        parts.extend(end(&mut plain));
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression::Text(parts) })
    }

    fn choice(&mut self) -> Result<Expression> {
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Ok(condition);
        }
        let first = self.choice()?;
        self.expect(":")?;
        Ok(Expression::Choice([condition, first, self.choice()?].into()))
    }

    /// Takes the operators of this level and of stronger ones.
    fn binary(&mut self, weakest: usize) -> Result<Expression> {
        let mut left = self.operand()?;
        loop {
            let levels = OPERATORS.iter().enumerate().skip(weakest);
            let mut all = levels.flat_map(|(level, own)| own.iter().map(move |operator| (level, *operator)));
            let Some((level, operator)) = all.find(|(_, operator)| self.take(operator)) else {
                return Ok(left);
            };
            left = Expression::Binary(operator, [left, self.binary(level + 1)?].into());
        }
    }

    fn operand(&mut self) -> Result<Expression> {
        self.operands += 1;
        if self.operands > MOST_OPERANDS {
            return Err(format!("it has more than {MOST_OPERANDS} operands"));
        }
        let mut operand = if self.take("!") {
            Expression::Not(self.operand()?.into())
        } else if self.take("-") {
            Expression::Binary("-", [Expression::Literal(0.into()), self.operand()?].into())
        } else if self.take("(") {
            let inner = self.choice()?;
            self.expect(")").map(|()| inner)?
        } else if self.take("\"") {
            self.text(true)?
        } else {
            self.word()?
        };
        while self.take("[") {
            operand = Expression::Index([operand, self.choice()?].into());
            self.expect("]")?;
        }
        Ok(operand)
    }

    fn word(&mut self) -> Result<Expression> {
        if !self.rest.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            let digits = self.take_while(|c| c.is_ascii_digit() || c == '.');
            return digits.parse().map(Expression::Literal).map_err(|_| self.expected("a value"));
        }
        let name = self.take_while(|c| c.is_alphanumeric() || "_-.".contains(c));
        if !self.take("(") {
            return Ok(name
                .parse::<bool>()
                .map_or(Expression::Name(name.into()), |own| Expression::Literal(own.into())));
        }
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.choice()?);
        }
        Ok(Expression::Call(functions::find(name, arguments.len())?, arguments))
    }

    fn character(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn take_here(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.take_here(token)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        let read = &self.whole[..self.whole.len() - self.rest.len()];
        format!("expected {what} at character {}", read.chars().count() + 1)
    }
}
