//! The values of the options that only a job has.

use std::ops::RangeInclusive;

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Lit, Path, Result, Token};

use crate::options::value::list;
use crate::options::{Key, OptionValue};

pub struct Tags(pub Vec<Expr>);

/// Paths such as `order.coupon`.
pub struct Retired(pub Vec<syn::LitStr>);

pub struct Derives(pub Vec<Path>);

/// The nanoseconds between two starts.
pub struct Rate(pub u64);

/// An `i16`, which may depend on the arguments.
pub struct Priority(pub Expr);

/// A constant `u32` that is not zero.
pub struct Concurrency(pub Expr);

/// Rejects a literal that is not an integer in `range`. Other expressions are left to rustc.
fn check_number(expression: &Expr, range: RangeInclusive<i64>, message: &str) -> Result<()> {
    let (sign, unsigned) = match expression {
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => (-1, &**expr),
        _ => (1, expression),
    };
    let is_valid = match unsigned {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => {
            number.base10_parse::<i64>().is_ok_and(|number| range.contains(&(sign * number)))
        }
        other => !matches!(other, Expr::Lit(_)),
    };
    if is_valid { Ok(()) } else { Err(Error::new_spanned(expression, message)) }
}

impl OptionValue for Priority {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let message =
            "expected a number from -32768 to 32767, as in `priority = 10`; higher goes first";
        check_number(&expression, i16::MIN.into()..=i16::MAX.into(), message)
            .map(|()| Self(expression))
    }
}

impl OptionValue for Concurrency {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let message = "expected a number of at least 1, as in `concurrency = 3`; to stop a kind, use `Queue::pause`";
        check_number(&expression, 1..=u32::MAX.into(), message).map(|()| Self(expression))
    }
}

impl OptionValue for Tags {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        list(key, input, Expr::parse).map(Self)
    }
}

impl OptionValue for Retired {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let path = |input: ParseStream<'_>| {
            let (span, path) = (input.span(), input.parse::<syn::LitStr>().ok());
            let is_name = |part: &str| !part.is_empty() && part.trim() == part;
            path.filter(|path| path.value().split('.').all(is_name)).ok_or_else(|| {
                Error::new(span, "expected a stored name in quotes, as in `retired = [\"cents\", \"order.coupon\"]`")
            })
        };
        list(key, input, path).map(Self)
    }
}

impl OptionValue for Derives {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(syn::token::Paren) {
            return Err(Error::new(
                key.span(),
                "`derive` takes a list in parentheses, as in `derive(Debug, Clone)`",
            ));
        }
        let paths;
        syn::parenthesized!(paths in input);
        let paths = Punctuated::<Path, Token![,]>::parse_terminated(&paths)?;
        let is_serdes = |path: &&Path| {
            path.segments
                .last()
                .is_some_and(|last| last.ident == "Serialize" || last.ident == "Deserialize")
        };
        match paths.iter().find(is_serdes) {
            Some(path) => Err(Error::new_spanned(path, "a job's type has this already; remove it")),
            None => Ok(Self(paths.into_iter().collect())),
        }
    }
}

impl OptionValue for Rate {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = &expression else {
            return Err(Error::new_spanned(
                expression,
                format!("expected text, as in `{key} = \"10/s\"`"),
            ));
        };
        let interval = retry_grammar::parse_rate(&text.value());
        interval
            .map(Self)
            .map_err(|error| Error::new(text.span(), format!("invalid `{key}`: {error}")))
    }
}
