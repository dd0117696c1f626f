//! `#[retry(…)]` on an `impl` block or a trait. It only hands its options to the `#[retry]` of each marked
//! method, so it does not matter which other attributes have run or have yet to.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Token, Visibility};

use super::macro_calls;
use crate::options::{Options, value_of};
use crate::tokens::{contains_ident, group, is_ident, is_punct, respan};

/// A marker in a method's attribute. The block's options follow it.
const DEFAULTS: &str = "__defaults";

/// What the attributes and keywords of an `impl` block or a trait say about it.
pub struct Header {
    is_trait: bool,
    /// mockall's `#[automock]` has yet to run.
    is_mocked: bool,
}

impl Header {
    /// Returns `None` for any other item.
    pub fn of(item: &TokenStream) -> Option<Self> {
        let header = |input: ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            input.parse::<Visibility>()?;
            input.parse::<Option<Token![unsafe]>>()?;
            let is_trait = input.parse::<Option<Token![trait]>>()?.is_some();
            if !is_trait {
                input.parse::<Token![impl]>()?;
            }
            input.parse::<TokenStream>()?;
            let is_mocked =
                attributes.iter().any(|it| contains_ident(it.path().to_token_stream(), "automock"));
            Ok(Self { is_trait, is_mocked })
        };
        header.parse2(item.clone()).ok()
    }
}

/// ```text
/// #[retry(tries = 5)] impl Client { #[retry(on = [Io])] fn get() … }
///
/// impl Client { #[retry(__defaults(tries = 5) on = [Io])] fn get() … }
/// ```
pub fn pass_on(defaults: &TokenStream, header: &Header, item: &TokenStream) -> Result<TokenStream> {
    let options = parse(defaults.clone())?;
    options.check_block()?;
    let krate = value_of(&options.krate).map_or(quote!(::retry_core), |path| quote!(#path));
    let unmocked = header.is_mocked.then(|| quote!(#krate::__private::unmocked::instrument));
    let mut marks = Marks { defaults, path: unmocked, count: 0 };

    let (mut tokens, mut macro_call) = (item.clone().into_iter().collect::<Vec<_>>(), None);
    if let Some(TokenTree::Group(items)) = tokens.last_mut() {
        macro_call = macro_calls::first(items.stream()).filter(|_| !defaults.is_empty());
        *items = group(items.delimiter(), items.span(), in_items(items.stream(), &mut marks));
    }
    if marks.count == 0 {
        let message =
            "no method here would be retried; mark each one that should be with `#[retry]`";
        return Err(Error::new(Span::call_site(), message));
    }
    let block = tokens.into_iter().collect();
    match macro_call {
        None => Ok(block),
        // The scope that `mark` adds would hide the trait.
        Some(call) if header.is_trait => Err(Error::new(
            call,
            "the trait's options cannot reach a method that this macro writes; move them to each method's `#[retry]`",
        )),
        Some(_) => Ok(macro_calls::mark(&block)),
    }
}

/// How the `#[retry]` of each method is rewritten.
struct Marks<'a> {
    defaults: &'a TokenStream,
    /// Another name for the attribute, if it needs one.
    path: Option<TokenStream>,
    count: usize,
}

/// Whether a method's `options` begin with defaults from its block.
pub fn has_defaults(options: &TokenStream) -> bool {
    options.clone().into_iter().next().is_some_and(|first| is_ident(&first, DEFAULTS))
}

/// Parses a method's options, which override any defaults from its block.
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

/// Rewrites the attributes of the block's items. It skips their bodies, as a function nested in a
/// method does not take the block's options.
fn in_items(items: TokenStream, marks: &mut Marks<'_>) -> TokenStream {
    let mut follows_hash = false;
    let edit = |token: TokenTree| match (
        std::mem::replace(&mut follows_hash, is_punct(&token, '#')),
        token,
    ) {
        (true, TokenTree::Group(attribute)) => {
            group(attribute.delimiter(), attribute.span(), in_attribute(attribute.stream(), marks))
                .into()
        }
        // An `$item` of `macro_rules!`.
        (_, TokenTree::Group(item)) if item.delimiter() == Delimiter::None => {
            group(Delimiter::None, item.span(), in_items(item.stream(), marks)).into()
        }
        (_, token) => token,
    };
    items.into_iter().map(edit).collect()
}

fn in_attribute(meta: TokenStream, marks: &mut Marks<'_>) -> TokenStream {
    let tokens: Vec<TokenTree> = meta.clone().into_iter().collect();
    let (path, arguments) = match tokens.split_last() {
        // A `$meta` of `macro_rules!`.
        Some((TokenTree::Group(inner), [])) => {
            return in_attribute(inner.stream(), marks);
        }
        Some((TokenTree::Group(arguments), path)) => (path, Some(arguments)),
        _ => (&tokens[..], None),
    };
    let own = arguments.map(proc_macro2::Group::stream).unwrap_or_default();
    let mut new_path = None;
    let contents = match path.last() {
        _ if path.iter().any(|token| is_punct(token, '=')) => return meta,
        Some(name) if is_ident(name, "retry") => {
            marks.count += 1;
            new_path = marks.path.clone().map(|path| respan(path, name.span()));
            let (mark, defaults) = (Ident::new(DEFAULTS, name.span()), marks.defaults);
            quote!(#mark(#defaults) #own)
        }
        Some(name) if is_ident(name, "cfg_attr") => {
            let own: Vec<TokenTree> = own.into_iter().collect();
            let mut parts =
                own.split(|token| is_punct(token, ',')).map(|part| part.iter().cloned().collect());
            let condition: Option<TokenStream> = parts.next();
            let attributes = parts.map(|part| in_attribute(part, marks));
            quote!(#condition #(, #attributes)*)
        }
        _ => return meta,
    };
    let span = arguments.map_or_else(|| path[0].span(), proc_macro2::Group::span);
    let contents = group(Delimiter::Parenthesis, span, contents);
    let path = new_path.unwrap_or_else(|| quote!(#(#path)*));
    quote!(#path #contents)
}
