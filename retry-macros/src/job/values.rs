//! The values of the options that only a job has.

use proc_macro2::Ident;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Lit, Path, Result, Token};

use crate::options::OptionValue;
use crate::options::value::list;

pub struct Tags(pub Vec<Expr>);

/// Paths such as `order.coupon`.
pub struct Retired(pub Vec<syn::LitStr>);

pub struct Derives(pub Vec<Path>);

/// The nanoseconds between two starts.
pub struct Rate(pub u64);

impl OptionValue for Tags {
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self> {
        list(key, input, Expr::parse).map(Self)
    }
}

impl OptionValue for Retired {
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self> {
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
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self> {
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
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self> {
        let expression = Expr::parse_after(key, input)?;
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = &expression else {
            return Err(Error::new_spanned(expression, "expected text, as in `rate = \"10/s\"`"));
        };
        let interval = retry_grammar::parse_rate(&text.value());
        interval
            .map(Self)
            .map_err(|error| Error::new(text.span(), format!("invalid `rate`: {error}")))
    }
}
