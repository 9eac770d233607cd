//! Parses a user's expression. Only arithmetic gets through, so no expression can reach memory.

use std::f64::consts::{E, PI};

use crate::error::{Result, ensure, invalid};

/// Bounds the recursion of the parser and of the driver's compiler.
const MOST_TOKENS: usize = 512;

/// Keeps the parser's recursion well inside a thread's stack, even unoptimised.
const MOST_NESTING: usize = 32;

/// A function's name, its number of arguments, and its meaning.
type Function = (&'static str, usize, fn(&[f64]) -> f64);

const FUNCTIONS: &[Function] = &[
    ("acos", 1, |x| x[0].acos()),
    ("asin", 1, |x| x[0].asin()),
    ("atan", 1, |x| x[0].atan()),
    ("atan2", 2, |x| x[0].atan2(x[1])),
    ("cbrt", 1, |x| x[0].cbrt()),
    ("ceil", 1, |x| x[0].ceil()),
    ("clamp", 3, |x| x[0].max(x[1]).min(x[2])),
    ("copysign", 2, |x| x[0].copysign(x[1])),
    ("cos", 1, |x| x[0].cos()),
    ("cosh", 1, |x| x[0].cosh()),
    ("erf", 1, |x| libm::erf(x[0])),
    ("erfc", 1, |x| libm::erfc(x[0])),
    ("exp", 1, |x| x[0].exp()),
    ("exp2", 1, |x| x[0].exp2()),
    ("expm1", 1, |x| x[0].exp_m1()),
    ("fabs", 1, |x| x[0].abs()),
    ("floor", 1, |x| x[0].floor()),
    ("fma", 3, |x| x[0] * x[1] + x[2]),
    ("fmax", 2, |x| x[0].max(x[1])),
    ("fmin", 2, |x| x[0].min(x[1])),
    ("fmod", 2, |x| x[0] % x[1]),
    ("hypot", 2, |x| x[0].hypot(x[1])),
    ("lgamma", 1, |x| libm::lgamma(x[0])),
    ("log", 1, |x| x[0].ln()),
    ("log10", 1, |x| x[0].log10()),
    ("log1p", 1, |x| x[0].ln_1p()),
    ("log2", 1, |x| x[0].log2()),
    ("max", 2, |x| x[0].max(x[1])),
    ("min", 2, |x| x[0].min(x[1])),
    ("pow", 2, |x| x[0].powf(x[1])),
    ("rint", 1, |x| x[0].round_ties_even()),
    ("round", 1, |x| x[0].round()),
    ("rsqrt", 1, |x| x[0].sqrt().recip()),
    ("sign", 1, |x| f64::from(x[0] > 0.0) - f64::from(x[0] < 0.0)),
    ("sin", 1, |x| x[0].sin()),
    ("sinh", 1, |x| x[0].sinh()),
    ("sqrt", 1, |x| x[0].sqrt()),
    ("tan", 1, |x| x[0].tan()),
    ("tanh", 1, |x| x[0].tanh()),
    ("trunc", 1, |x| x[0].trunc()),
    ("isfinite", 1, |x| x[0].is_finite().into()),
    ("isinf", 1, |x| x[0].is_infinite().into()),
    ("isnan", 1, |x| x[0].is_nan().into()),
];

/// An operator's symbol, its precedence, and its meaning.
type Operator = (&'static str, u8, fn(&[f64]) -> f64);

const OPERATORS: &[Operator] = &[
    ("||", 1, |x| (x[0] != 0.0 || x[1] != 0.0).into()),
    ("&&", 2, |x| (x[0] != 0.0 && x[1] != 0.0).into()),
    ("==", 3, |x| (x[0] == x[1]).into()),
    ("!=", 3, |x| (x[0] != x[1]).into()),
    ("<=", 4, |x| (x[0] <= x[1]).into()),
    (">=", 4, |x| (x[0] >= x[1]).into()),
    ("<", 4, |x| (x[0] < x[1]).into()),
    (">", 4, |x| (x[0] > x[1]).into()),
    ("+", 5, |x| x[0] + x[1]),
    ("-", 5, |x| x[0] - x[1]),
    ("*", 6, |x| x[0] * x[1]),
    ("/", 6, |x| x[0] / x[1]),
];

pub enum Node {
    Number(f32),
    /// The caller's name of this index.
    Variable(usize),
    /// Source text, in which `$0`, `$1` and `$2` stand for the arguments; its meaning; and the arguments.
    Apply(String, fn(&[f64]) -> f64, Vec<Node>),
}

impl Node {
    pub fn parse(text: &str, names: &[&str]) -> Result<Self> {
        let mut parser = Parser { rest: text.trim_start(), names, tokens: 0, nesting: 0 };
        let node = parser.choice().and_then(|node| {
            ensure!(parser.rest.is_empty(), "expected an operator at `{}`", parser.rest);
            Ok(node)
        });
        node.map_err(|error| invalid!("expression `{text}`: {error}"))
    }

    /// OpenCL C of type `realv`, given that of each variable.
    pub fn source(&self, variables: &[String]) -> String {
        match self {
            Self::Number(value) if value.is_nan() => "(realv)(NAN)".into(),
            Self::Number(value) if value.is_infinite() => "(realv)(INFINITY)".into(),
            Self::Number(value) => format!("(realv)({value:e}f)"),
            Self::Variable(index) => variables[*index].clone(),
            Self::Apply(pattern, _, arguments) => {
                arguments.iter().enumerate().fold(pattern.clone(), |text, (n, argument)| {
                    text.replace(&format!("${n}"), &argument.source(variables))
                })
            }
        }
    }

    pub fn value(&self, variables: &[f64]) -> f64 {
        match self {
            Self::Number(value) => f64::from(*value),
            Self::Variable(index) => variables[*index],
            Self::Apply(_, meaning, arguments) => {
                meaning(&arguments.iter().map(|argument| argument.value(variables)).collect::<Vec<_>>())
            }
        }
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// A comparison as 1 or 0.
fn truth(comparison: &str) -> String {
    format!("({comparison} ? (realv)1.0f : (realv)0.0f)")
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a [&'a str],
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

    fn choice(&mut self) -> Result<Node> {
        let condition = self.operations(1)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let first = self.choice()?;
        self.expect(":")?;
        let arguments = vec![condition, first, self.choice()?];
        Ok(Node::Apply("($0 != 0.0f ? $1 : $2)".into(), |x| if x[0] != 0.0 { x[1] } else { x[2] }, arguments))
    }

    fn operations(&mut self, least_precedence: u8) -> Result<Node> {
        let mut left = self.operand()?;
        while let Some(&(symbol, precedence, meaning)) =
            OPERATORS.iter().find(|operator| operator.1 >= least_precedence && self.accept(operator.0))
        {
            let pattern = match precedence {
                1 | 2 => truth(&format!("$0 != 0.0f {symbol} $1 != 0.0f")),
                3 | 4 => truth(&format!("$0 {symbol} $1")),
                _ => format!("($0 {symbol} $1)"),
            };
            left = Node::Apply(pattern, meaning, vec![left, self.operations(precedence + 1)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node> {
        ensure!(self.tokens < MOST_TOKENS, "too large: it has over {MOST_TOKENS} tokens");
        ensure!(self.nesting < MOST_NESTING, "too large: it is nested over {MOST_NESTING} deep");
        self.nesting += 1;
        let operand = self.nested_operand();
        self.nesting -= 1;
        operand
    }

    fn nested_operand(&mut self) -> Result<Node> {
        if self.accept("-") {
            Ok(Node::Apply("(-$0)".into(), |x| -x[0], vec![self.operand()?]))
        } else if self.accept("!") {
            Ok(Node::Apply(truth("$0 == 0.0f"), |x| (x[0] == 0.0).into(), vec![self.operand()?]))
        } else if self.accept("(") {
            let inner = self.choice()?;
            self.expect(")").map(|()| inner)
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.number()
        } else {
            self.name()
        }
    }

    fn number(&mut self) -> Result<Node> {
        let is_exponent_sign = |at: usize, character| "+-".contains(character) && self.rest[..at].ends_with(['e', 'E']);
        let ends = |&(at, c): &(usize, char)| !(is_name_character(c) || c == '.' || is_exponent_sign(at, c));
        let text = self.take(self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at));
        text.strip_suffix('f')
            .unwrap_or(text)
            .parse()
            .map(Node::Number)
            .map_err(|_| invalid!("`{text}` is not a number"))
    }

    fn name(&mut self) -> Result<Node> {
        let name = self.take(self.rest.find(|character| !is_name_character(character)).unwrap_or(self.rest.len()));
        ensure!(!name.is_empty(), "expected a number, a name or `(` at `{}`", self.rest);
        if self.accept("(") {
            return self.call(name);
        }
        let constants = [("INFINITY", f64::INFINITY), ("NAN", f64::NAN), ("M_PI_F", PI), ("M_E_F", E)];
        let constant =
            constants.iter().find(|constant| constant.0 == name).map(|constant| Node::Number(constant.1 as f32));
        let variable = self.names.iter().position(|&known| known == name).map(Node::Variable);
        variable.or(constant).ok_or_else(|| invalid!("`{name}` is not one of the inputs and scalars {:?}", self.names))
    }

    fn call(&mut self, name: &str) -> Result<Node> {
        let &(_, count, meaning) = FUNCTIONS.iter().find(|function| function.0 == name).ok_or_else(|| {
            invalid!("unknown function `{name}`; choose from {:?}", FUNCTIONS.iter().map(|f| f.0).collect::<Vec<_>>())
        })?;
        let mut arguments = vec![self.choice()?];
        while self.accept(",") {
            arguments.push(self.choice()?);
        }
        self.expect(")")?;
        ensure!(arguments.len() == count, "{name} takes {count} arguments, not {}", arguments.len());
        let kernel_name = match name {
            "exp" => "exponential",
            "tanh" => "tanh_of",
            "max" => "fmax",
            "min" => "fmin",
            _ => name,
        };
        let call = format!("{kernel_name}({})", ["$0", "$1", "$2"][..count].join(", "));
        Ok(Node::Apply(if name.starts_with("is") { truth(&call) } else { call }, meaning, arguments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_in_c() {
        let value = |text| Node::parse(text, &["x"]).unwrap().value(&[3.0]);
        assert_eq!(value("10 - x - 2 * -x / 4"), 8.5);
        assert_eq!(value("x < 2 ? 1 : x <= 3 && !0 ? 2.5e-1f : 7"), 0.25);
        assert_eq!(value("1 || 0 && 0 == x"), 1.0);
        assert_eq!(value("pow(x, 2) + fma(x, 1e+1, .5)"), 39.5);
    }

    #[test]
    fn only_arithmetic_is_accepted() {
        let deep = "(".repeat(100_000);
        for text in ["", "x[1]", "*&x", "x; x", "x = 1", "(float)x", "vload4(0, x)", "pow(x)", "1.2.3", "x é", &deep] {
            assert!(Node::parse(text, &["x"]).is_err(), "{text}");
        }
    }
}
