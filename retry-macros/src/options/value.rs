//! The values of options: literals, which are checked here, or run-time expressions.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use retry_grammar::{ParseError, Schedule};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Lit, LitStr, Path, Result, Token};

use super::{Key, OptionValue, assigned, equals};
use crate::tokens::{code, generated_at};

pub enum TriesValue {
    Count(u32),
    Forever,
    Expression(Expr),
}

pub enum BackoffValue {
    Text(LitStr, Box<Schedule>),
    Expression(Expr),
}

pub enum DurationValue {
    Nanos(u64),
    Expression(Expr),
}

/// A static, a field or an argument, which is borrowed afresh at each use.
pub struct PlaceExpr(pub Expr);

/// `[a, b]`
pub struct Names(pub Vec<Ident>);

/// Text that is safe in a log and as a stored kind.
pub struct Name(pub String);

/// A variant of `LogLevel`.
pub struct Level(pub Ident);

/// Anything that is `Display`. It is evaluated only for an event.
pub struct Label(pub Expr);

/// A boolean option: `redact` alone is `true`, and `redact = false` is `false`.
pub struct Switch(pub bool);

/// An option with no value.
pub struct Flag;

impl OptionValue for Expr {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let mut expression = assigned(key, input)?;
        // Unwrap the invisible group of a `macro_rules!` fragment, to reach the literal or closure
        // inside it.
        while let Self::Group(group) = expression {
            expression = *group.expr;
        }
        Ok(expression)
    }
}

impl OptionValue for Ident {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        assigned(key, input)
    }
}

impl OptionValue for Path {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        assigned(key, input)
    }
}

impl OptionValue for TriesValue {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let refuse = |message| Err(Error::new_spanned(&expression, message));
        let is_negative =
            matches!(&expression, Expr::Unary(unary) if literal(&unary.expr).is_some());
        match (literal(&expression), &expression) {
            (Some(Lit::Int(count)), _) => match count.base10_parse() {
                Ok(0) => refuse(
                    "`tries` counts the first call too, so it cannot be 0; write `tries = 1` for no retry, or `tries = forever`",
                ),
                Ok(count) => Ok(Self::Count(count)),
                Err(_) => refuse(
                    "`tries` must be from 1 to 4294967295; for no limit, write `tries = forever`",
                ),
            },
            (None, Expr::Path(path)) if path.path.is_ident("forever") => Ok(Self::Forever),
            (None, _) if !is_negative => Ok(Self::Expression(expression)),
            _ => refuse("expected a number of calls, as in `tries = 3`, or `tries = forever`"),
        }
    }
}

impl OptionValue for BackoffValue {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let written = expression.to_token_stream().to_string();
        let message = match (literal(&expression), retry_grammar::parse_backoff(&written)) {
            (Some(Lit::Str(text)), _) => {
                let schedule = parse_text(key, text, retry_grammar::parse_backoff)?;
                return Ok(Self::Text(text.clone(), Box::new(schedule)));
            }
            (_, Ok(schedule)) => format!("a back-off goes in quotes: `{key} = \"{schedule}\"`"),
            (Some(_), _) => format!("expected text, as in {}", key.example),
            (None, _) => return Ok(Self::Expression(expression)),
        };
        Err(Error::new_spanned(expression, message))
    }
}

impl OptionValue for DurationValue {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let written = expression.to_token_stream().to_string();
        let message = match literal(&expression) {
            None => return Ok(Self::Expression(expression)),
            Some(Lit::Str(text)) => match parse_text(key, text, retry_grammar::parse_duration)? {
                0 if key != "max_retry_after" => {
                    format!("`{key}` cannot be zero; to have none, leave it out")
                }
                nanos => return Ok(Self::Nanos(nanos)),
            },
            Some(_) if written.parse::<f64>().is_ok() => {
                format!(
                    "`{written}` has no unit; write `{key} = \"{written}s\"` or `{key} = \"{written}ms\"`"
                )
            }
            Some(_) if retry_grammar::parse_duration(&written).is_ok() => {
                format!("a duration goes in quotes: `{key} = \"{written}\"`")
            }
            Some(_) => format!("expected a duration, as in {}", key.example),
        };
        Err(Error::new_spanned(expression, message))
    }
}

impl OptionValue for PlaceExpr {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        if is_constructed(&expression) {
            let message = format!(
                "this makes a new value at each use, so nothing would be shared; keep it in a static, a field or an argument, as in {}",
                key.example
            );
            return Err(Error::new_spanned(expression, message));
        }
        if literal(&expression).is_some() {
            let message =
                format!("expected a static, a field or an argument, as in {}", key.example);
            return Err(Error::new_spanned(expression, message));
        }
        Ok(Self(expression))
    }

    fn code_between_attempts(&self) -> TokenStream {
        self.0.to_token_stream()
    }
}

impl PlaceExpr {
    /// A statement that does not compile if the place is a `const`, or a field of one.
    pub fn require_not_const(&self) -> Option<TokenStream> {
        let mut place = &self.0;
        while let Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. }) = place
        {
            place = expr;
        }
        let mut root = place;
        while let Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. }) = root
        {
            root = base;
        }
        let Expr::Path(path) = root else { return None };
        let is_item = path.path.segments.last()?.ident.to_string().starts_with(char::is_uppercase);
        let advice = "a_const_gets_new_guards_at_each_use__make_it_a_static";
        let advice = Ident::new(advice, generated_at(path.span()));
        is_item.then(|| code!(@path.span()=> __retry::#advice!(#place);))
    }
}

impl ToTokens for PlaceExpr {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

impl OptionValue for Names {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        list(key, input, Ident::parse_any).map(Self)
    }
}

impl OptionValue for Name {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        if let Some(Lit::Str(text)) = literal(&expression) {
            let name = text.value();
            if (1..=200).contains(&name.len()) && !name.contains(char::is_control) {
                return Ok(Self(name));
            }
        }
        let message = "expected text of 1 to 200 bytes with no control characters, as in `name = \"mail.send\"`";
        Err(Error::new_spanned(expression, message))
    }
}

impl OptionValue for Level {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let written = expression.to_token_stream().to_string();
        let mut levels = ["Off", "Trace", "Debug", "Info", "Warn", "Error"].into_iter();
        let level = levels.find(|level| level.eq_ignore_ascii_case(written.trim_matches('"')));
        level.map(|level| Self(Ident::new(level, key.span()))).ok_or_else(|| {
            let message =
                "expected `off`, `trace`, `debug`, `info`, `warn` or `error`, as in `log = debug`";
            Error::new_spanned(expression, message)
        })
    }
}

impl OptionValue for Label {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        match Expr::parse_after(key, input)? {
            Expr::Closure(closure) => Err(Error::new_spanned(
                closure,
                "`label` takes the value itself, as in `label = url`; it is evaluated only for an event",
            )),
            expression => Ok(Self(expression)),
        }
    }

    fn code_between_attempts(&self) -> TokenStream {
        self.0.to_token_stream()
    }
}

impl OptionValue for Switch {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(Token![=]) {
            return Ok(Self(true));
        }
        let expression = Expr::parse_after(key, input)?;
        let Some(Lit::Bool(switch)) = literal(&expression) else {
            let message = format!("write `{key}` alone, or `{key} = false`");
            return Err(Error::new_spanned(expression, message));
        };
        Ok(Self(switch.value))
    }
}

impl OptionValue for Flag {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        if input.peek(Token![=]) {
            return Err(
                input.error(format!("`{key}` takes no value; write it alone, or leave it out"))
            );
        }
        Ok(Self)
    }
}

/// Reads `= [entry, …]`, with at least one entry.
pub fn list<T>(
    key: &Key,
    input: ParseStream<'_>,
    entry: fn(ParseStream<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    equals(key, input)?;
    if !input.peek(syn::token::Bracket) {
        let example = &key.example;
        return Err(input.error(format!("`{key}` takes a list in brackets, as in {example}")));
    }
    let entries;
    let brackets = syn::bracketed!(entries in input);
    if entries.is_empty() {
        let message = if key == "on" {
            "an empty `on` would retry nothing; list some errors, or leave it out to retry them all"
                .to_owned()
        } else {
            format!("an empty `{key}` does nothing; leave it out")
        };
        return Err(Error::new(brackets.span.join(), message));
    }
    Ok(Punctuated::<T, Token![,]>::parse_terminated_with(&entries, entry)?.into_iter().collect())
}

fn literal(expression: &Expr) -> Option<&Lit> {
    match expression {
        Expr::Lit(literal) => Some(&literal.lit),
        _ => None,
    }
}

fn parse_text<T>(
    key: &Key,
    text: &LitStr,
    parse: fn(&str) -> std::result::Result<T, ParseError>,
) -> Result<T> {
    parse(&text.value())
        .map_err(|error| Error::new(text.span(), format!("invalid `{key}`: {error}")))
}

/// `Breaker::new().min_calls(5)`, with or without `&`.
fn is_constructed(expression: &Expr) -> bool {
    match expression {
        Expr::Reference(reference) => is_constructed(&reference.expr),
        Expr::MethodCall(call) => is_constructed(&call.receiver),
        Expr::Call(call) => matches!(&*call.func, Expr::Path(function)
            if function.path.segments.last().is_some_and(|last| last.ident == "new" || last.ident == "default")),
        _ => false,
    }
}
