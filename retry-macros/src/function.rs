//! A function with its signature parsed and its body left as tokens, so that half-typed code
//! still expands and every line keeps its span.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Signature, Token, Visibility};

use crate::tokens::group;

#[derive(Clone)]
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub inner_attributes: Vec<Attribute>,
    /// In the user's braces, without the inner attributes.
    pub body: Group,
}

impl Function {
    /// `attribute` is the macro's name, for messages.
    pub fn parse(item: TokenStream, attribute: &str) -> Result<Self> {
        let parser = |input: ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            let visibility = input.parse()?;
            if !starts_function(input) {
                let or_block =
                    if attribute == "retry" { ", an `impl` block or a trait" } else { "" };
                return Err(input.error(format!(
                    "`#[{attribute}]` goes on a function{or_block}; put it on each `fn` that should be retried"
                )));
            }
            let signature: Signature = input.parse()?;
            if let Some(semicolon) = input.parse::<Option<Token![;]>>()? {
                let message = format!(
                    "`#[{attribute}]` needs a body to retry; put it on each implementation, or give the method a default body"
                );
                return Err(Error::new(semicolon.span, message));
            }
            let (inner_attributes, body) = split_body(input.parse()?)?;
            Ok(Self { attributes, visibility, signature, inner_attributes, body })
        };
        parser.parse2(item)
    }

    /// The function, with `statements` for a body.
    pub fn with_body(&self, statements: &TokenStream) -> TokenStream {
        let Self { attributes, visibility, signature, inner_attributes, body } = self;
        // Use the span of the user's braces, or lints would skip the function as macro-generated.
        let body = group(Delimiter::Brace, body.span(), quote!(#(#inner_attributes)* #statements));
        quote!(#(#attributes)* #visibility #signature #body)
    }
}

fn starts_function(input: ParseStream<'_>) -> bool {
    let mut cursor = input.cursor();
    loop {
        cursor = match (cursor.ident(), cursor.literal()) {
            (Some((word, _)), _) if word == "fn" => return true,
            (Some((word, rest)), _)
                if ["const", "async", "unsafe", "extern"].iter().any(|w| word == w) =>
            {
                rest
            }
            (None, Some((_abi, rest))) => rest,
            _ => return false,
        };
    }
}

fn split_body(body: TokenTree) -> Result<(Vec<Attribute>, Group)> {
    let braces = match body {
        TokenTree::Group(braces) if braces.delimiter() == Delimiter::Brace => braces,
        // A `$body:block` of `macro_rules!`.
        TokenTree::Group(wrapper) if wrapper.delimiter() == Delimiter::None => {
            let inner = wrapper.stream().into_iter().next();
            return split_body(inner.ok_or_else(|| Error::new(wrapper.span(), "expected a body"))?);
        }
        other => return Err(Error::new_spanned(other.into_token_stream(), "expected a body")),
    };
    let split = |input: ParseStream<'_>| Ok((input.call(Attribute::parse_inner)?, input.parse()?));
    let (attributes, statements): (Vec<Attribute>, TokenStream) = split.parse2(braces.stream())?;
    let body = if attributes.is_empty() {
        braces
    } else {
        group(Delimiter::Brace, braces.span(), statements)
    };
    Ok((attributes, body))
}
