//! Parses a user's expression. Only arithmetic gets through, so no expression can reach memory.

use std::f64::consts::{E, PI};

use super::program::{Given, Kind, Program, Value};
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::shape::resolve_axis;

/// Bounds the recursion of the parser, and the work of the driver's compiler.
const MOST_TOKENS: usize = 512;

/// Keeps the parser's recursion well inside a thread's stack, even unoptimised.
const MOST_NESTING: usize = 32;

/// The operators between two values, from those that bind most loosely, as in C.
const OPERATORS: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

const CONSTANTS: &[(&str, f64)] = &[
    ("INFINITY", f64::INFINITY),
    ("NAN", f64::NAN),
    ("M_PI", PI),
    ("M_E", E),
    ("M_PI_F", PI as f32 as f64),
    ("M_E_F", E as f32 as f64),
];

/// A name that the caller has declared.
pub type Name<'a> = (&'a str, Given, Kind);

/// Adds the steps of `text` to `program`, and gives those that are its results. `rank` is that of its shape.
pub fn parse(text: &str, names: &[Name<'_>], rank: usize, program: &mut Program) -> Result<Vec<usize>> {
    let mut parser = Parser { rest: text.trim_start(), names, rank, program, named: Vec::new(), tokens: 0, nesting: 0 };
    parser.statements().map_err(|error| invalid!("expression `{text}`: {error}"))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Each method that reads a value gives the number of its step.
struct Parser<'a> {
    rest: &'a str,
    names: &'a [Name<'a>],
    rank: usize,
    program: &'a mut Program,
    /// The values that the text has named so far.
    named: Vec<(&'a str, usize)>,
    tokens: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        (self.rest, self.tokens) = (rest.trim_start(), self.tokens + 1);
        token
    }

    fn accept(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.take(symbol.len()).is_empty()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        ensure!(self.accept(symbol), "expected `{symbol}` at `{}`", self.rest);
        Ok(())
    }

    fn word_length(&self) -> usize {
        self.rest.find(|character| !is_name_character(character)).unwrap_or(self.rest.len())
    }

    fn statements(&mut self) -> Result<Vec<usize>> {
        let mut results = Vec::new();
        loop {
            let (name, after) = self.rest.split_at(self.word_length());
            if is_name(name) && after.trim_start().strip_prefix('=').is_some_and(|after| !after.starts_with('=')) {
                let mut taken = self.names.iter().map(|known| known.0).chain(self.named.iter().map(|known| known.0));
                ensure!(taken.all(|known| known != name), "the name `{name}` is given twice");
                self.take(name.len());
                self.expect("=")?;
                let step = self.choice()?;
                self.named.push((name, step));
            } else {
                results.push(self.choice()?);
            }
            ensure!(self.accept(";") || self.rest.is_empty(), "expected an operator at `{}`", self.rest);
            if self.rest.is_empty() {
                ensure!(!results.is_empty(), "it names values, but has no result");
                return Ok(results);
            }
        }
    }

    fn choice(&mut self) -> Result<usize> {
        let condition = self.operations(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let first = self.choice()?;
        self.expect(":")?;
        let second = self.choice()?;
        Ok(self.program.choose(condition, first, second))
    }

    /// The longest operator that comes next, and its precedence.
    fn next_operator(&self) -> Option<(usize, &'static str)> {
        let all = OPERATORS.iter().enumerate().flat_map(|(level, symbols)| symbols.iter().map(move |&s| (level, s)));
        all.filter(|(_, symbol)| self.rest.starts_with(symbol)).max_by_key(|(_, symbol)| symbol.len())
    }

    fn operations(&mut self, least_precedence: usize) -> Result<usize> {
        let mut left = self.operand()?;
        while let Some((precedence, symbol)) = self.next_operator().filter(|next| next.0 >= least_precedence) {
            self.take(symbol.len());
            let right = self.operations(precedence + 1)?;
            left = self.program.apply(symbol, &[left, right])?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<usize> {
        ensure!(self.tokens < MOST_TOKENS, "too large: it has over {MOST_TOKENS} tokens");
        ensure!(self.nesting < MOST_NESTING, "too large: it is nested over {MOST_NESTING} deep");
        self.nesting += 1;
        let operand = self.nested_operand();
        self.nesting -= 1;
        operand
    }

    fn nested_operand(&mut self) -> Result<usize> {
        if let Some((_, name)) = [("-", "neg"), ("!", "!"), ("~", "~")].into_iter().find(|sign| self.accept(sign.0)) {
            let operand = self.operand()?;
            self.program.apply(name, &[operand])
        } else if self.accept("(") {
            let inner = self.choice()?;
            self.expect(")").map(|()| inner)
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.number().map(|value| self.program.constant(value))
        } else {
            self.name()
        }
    }

    fn number(&mut self) -> Result<Value> {
        let is_exponent_sign = |at: usize, character| "+-".contains(character) && self.rest[..at].ends_with(['e', 'E']);
        let ends = |&(at, c): &(usize, char)| !(is_name_character(c) || c == '.' || is_exponent_sign(at, c));
        let text = self.take(self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at));
        if self.program.is_typed && text.bytes().all(|byte| byte.is_ascii_digit()) {
            // 2^63 wraps to the least i64, so that it can be written with a minus sign.
            let whole = text.parse::<u64>().ok().filter(|&whole| whole <= 1 << 63);
            return whole
                .map(|whole| Value::Whole(whole as i64))
                .ok_or_else(|| invalid!("`{text}` is too large an i64"));
        }
        let real = match text.strip_suffix('f') {
            None if self.program.real == DType::F64 => text.parse(),
            digits => digits.unwrap_or(text).parse::<f32>().map(f64::from),
        };
        real.map(Value::Real).map_err(|_| invalid!("`{text}` is not a number"))
    }

    fn name(&mut self) -> Result<usize> {
        let name = self.take(self.word_length());
        ensure!(!name.is_empty(), "expected a number, a name or `(` at `{}`", self.rest);
        if self.accept("(") {
            let step = if name == "index" { self.index() } else { self.call(name) }?;
            self.expect(")").map(|()| step)
        } else if let Some(&(_, step)) = self.named.iter().find(|known| known.0 == name) {
            Ok(step)
        } else if let Some(&(_, given, kind)) = self.names.iter().find(|known| known.0 == name) {
            Ok(self.program.read(given, kind))
        } else if let Some(&(_, value)) = CONSTANTS.iter().find(|constant| constant.0 == name) {
            Ok(self.program.constant(Value::Real(value)))
        } else {
            let names = Vec::from_iter(self.names.iter().map(|known| known.0));
            Err(invalid!("`{name}` is not one of the inputs and scalars {names:?}"))
        }
    }

    fn index(&mut self) -> Result<usize> {
        let sign = if self.accept("-") { -1 } else { 1 };
        let axis =
            self.take(self.word_length()).parse::<i64>().map_err(|_| invalid!("index takes an axis's number"))?;
        Ok(self.program.read(Given::Index(resolve_axis("index", sign * axis, self.rank)?), Kind::Long))
    }

    fn call(&mut self, name: &str) -> Result<usize> {
        let mut arguments = vec![self.choice()?];
        while self.accept(",") {
            arguments.push(self.choice()?);
        }
        let cast = DType::EVERY.iter().copied().find(|&dtype| dtype.name() == name && dtype != DType::F64);
        if cast.is_none() && name != "real" {
            return self.program.apply(name, &arguments);
        }
        ensure!(arguments.len() == 1, "{name} takes 1 argument, not {}", arguments.len());
        Ok(match cast {
            Some(dtype) => self.program.cast(arguments[0], dtype),
            None => self.program.convert(arguments[0], Kind::Real),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last result, where the i32 `x` is 3.
    fn value(text: &str, is_typed: bool) -> Result<Value> {
        let mut program = Program::new(is_typed, DType::F32);
        let results = parse(text, &[("x", Given::Input(0), Kind::Int)], 1, &mut program)?;
        Ok(program.values(|_| 3.0)[results[results.len() - 1]])
    }

    #[test]
    fn operators_bind_as_in_c() {
        let real = |text| value(text, false).unwrap().real();
        assert_eq!(real("10 - x - 2 * -x / 4"), 8.5);
        assert_eq!(real("x < 2 ? 1 : x <= 3 && !0 ? 2.5e-1f : 7"), 0.25);
        assert_eq!(real("1 || 0 && 0 == x"), 1.0);
        assert_eq!(real("pow(x, 2) + fma(x, 1e+1, .5)"), 39.5);
        assert_eq!(real("(x > 0) / ((x > 1) + (x > 2))"), 0.5);
        assert_eq!(value("1 | x << 1 + 1 & 6 ^ 16", true).unwrap(), Value::Whole(21));
    }

    #[test]
    fn a_typed_expression_promotes_and_wraps_as_c_does() {
        for (text, expected) in [
            ("x / 2", Value::Whole(1)),
            ("x / 2.0", Value::Real(1.5)),
            ("-x % 2 + 10 * remainder(-x, 2)", Value::Whole(9)),
            ("x * 1000000000", Value::Whole(-1_294_967_296)),
            ("i64(x) * 1000000000", Value::Whole(3_000_000_000)),
            ("i8(x * 100) + u8(-x) + u8(1e9)", Value::Whole(44 + 253 + 255)),
            ("~(x > 0); half = x / 0; half - 9223372036854775808;", Value::Whole(i64::MIN)),
            ("f16(2049)", Value::Real(2048.0)),
        ] {
            assert_eq!(value(text, true).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn only_arithmetic_is_accepted() {
        let deep = "(".repeat(100_000);
        let c = ["", "x[1]", "*&x", "x = 1; x", "(float)x", "vload4(0, x)", "pow(x)", "1.2.3", "x é", &deep];
        for text in c.into_iter().chain([";", "t = 1", "x & 1.0", "index(1)", "index(x)", "i32(x, x)"]) {
            assert!(value(text, true).is_err() && value(text, false).is_err(), "{text}");
        }
    }
}
