//! `#[retry(…)]` on an `impl` block. It only hands its options to the `#[retry]` of each marked method,
//! so it does not matter which other attributes have run or have yet to.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Token};

use super::macro_calls;
use crate::options::Options;
use crate::tokens::{group, is_ident, is_punct};

/// Stands before the block's options, in the attribute of a method.
const DEFAULTS: &str = "__defaults";

pub fn is_impl(item: &TokenStream) -> bool {
    let starts_impl = |input: ParseStream<'_>| {
        input.call(Attribute::parse_outer)?;
        input.parse::<Option<Token![unsafe]>>()?;
        input.parse::<Token![impl]>()?;
        input.parse::<TokenStream>()
    };
    starts_impl.parse2(item.clone()).is_ok()
}

/// ```text
/// #[retry(tries = 5)] impl Client { #[retry(on = [Io])] fn get() … }
///
/// impl Client { #[retry(__defaults(tries = 5) on = [Io])] fn get() … }
/// ```
pub fn pass_on(defaults: &TokenStream, item: &TokenStream) -> Result<TokenStream> {
    parse(defaults.clone())?.check_block()?;
    let mut tokens: Vec<TokenTree> = item.clone().into_iter().collect();
    let (mut marked, mut macro_call) = (0, None);
    if let Some(TokenTree::Group(items)) = tokens.last_mut() {
        macro_call = macro_calls::first(items.stream()).filter(|_| !defaults.is_empty());
        *items =
            group(items.delimiter(), items.span(), in_items(items.stream(), defaults, &mut marked));
    }
    if marked == 0 {
        let message =
            "no method here would be retried; mark each one that should be with `#[retry]`";
        return Err(Error::new(Span::call_site(), message));
    }
    let block = tokens.into_iter().collect();
    Ok(if macro_call.is_some() { macro_calls::mark(&block) } else { block })
}

/// Whether a block has passed its options on to the method with these.
pub fn has_defaults(options: &TokenStream) -> bool {
    options.clone().into_iter().next().is_some_and(|first| is_ident(&first, DEFAULTS))
}

/// Its own, over any that its block has passed on.
pub fn options_of_method(tokens: TokenStream) -> Result<Options> {
    let mut rest = tokens.clone().into_iter();
    match (rest.next(), rest.next()) {
        (Some(mark), Some(TokenTree::Group(defaults))) if is_ident(&mark, DEFAULTS) => {
            parse(rest.collect())?.with_defaults(parse(defaults.stream())?)
        }
        _ => parse(tokens)?.with_defaults(Options::default()),
    }
}

fn parse(tokens: TokenStream) -> Result<Options> {
    Options::parse(tokens, Options::NAMES, |_, _| Ok(()))
}

/// Leaves the bodies alone: a function inside a method is no method.
fn in_items(items: TokenStream, defaults: &TokenStream, marked: &mut usize) -> TokenStream {
    let mut follows_hash = false;
    let edit = |token: TokenTree| match (
        std::mem::replace(&mut follows_hash, is_punct(&token, '#')),
        token,
    ) {
        (true, TokenTree::Group(attribute)) => group(
            attribute.delimiter(),
            attribute.span(),
            in_attribute(attribute.stream(), defaults, marked),
        )
        .into(),
        // An `$item` of `macro_rules!`.
        (_, TokenTree::Group(item)) if item.delimiter() == Delimiter::None => {
            group(Delimiter::None, item.span(), in_items(item.stream(), defaults, marked)).into()
        }
        (_, token) => token,
    };
    items.into_iter().map(edit).collect()
}

fn in_attribute(meta: TokenStream, defaults: &TokenStream, marked: &mut usize) -> TokenStream {
    let tokens: Vec<TokenTree> = meta.clone().into_iter().collect();
    let (path, arguments) = match tokens.split_last() {
        // A `$meta` of `macro_rules!`.
        Some((TokenTree::Group(inner), [])) => {
            return in_attribute(inner.stream(), defaults, marked);
        }
        Some((TokenTree::Group(arguments), path)) => (path, Some(arguments)),
        _ => (&tokens[..], None),
    };
    let own = arguments.map(proc_macro2::Group::stream).unwrap_or_default();
    let contents = match path.last() {
        _ if path.iter().any(|token| is_punct(token, '=')) => return meta,
        Some(name) if is_ident(name, "retry") => {
            *marked += 1;
            let mark = Ident::new(DEFAULTS, name.span());
            quote!(#mark(#defaults) #own)
        }
        Some(name) if is_ident(name, "cfg_attr") => {
            let own: Vec<TokenTree> = own.into_iter().collect();
            let mut parts =
                own.split(|token| is_punct(token, ',')).map(|part| part.iter().cloned().collect());
            let condition: Option<TokenStream> = parts.next();
            let attributes = parts.map(|part| in_attribute(part, defaults, marked));
            quote!(#condition #(, #attributes)*)
        }
        _ => return meta,
    };
    let span = arguments.map_or_else(|| path[0].span(), proc_macro2::Group::span);
    let contents = group(Delimiter::Parenthesis, span, contents);
    quote!(#(#path)* #contents)
}
