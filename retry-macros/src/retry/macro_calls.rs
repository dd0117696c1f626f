//! Macro calls among a block's items. They expand after the block's attribute has run, so a `#[retry]`
//! that one of them writes is never handed the block's options. That must be an error, and any other
//! macro call must work. `private/block.rs` in retry-core explains how the two are told apart.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Macro};

use crate::tokens::{code, is_punct};

/// The place of the first item that is a macro call.
pub fn first(items: TokenStream) -> Option<Span> {
    let ends_item = |token: &TokenTree| match token {
        TokenTree::Group(group) => matches!(group.delimiter(), Delimiter::Brace | Delimiter::None),
        _ => is_punct(token, ';'),
    };
    let find = |input: ParseStream<'_>| {
        input.call(Attribute::parse_inner)?;
        let mut found = None;
        while !input.is_empty() {
            input.call(Attribute::parse_outer)?;
            found = found.or_else(|| Some(input.fork().parse::<Macro>().ok()?.path.span()));
            while input.parse::<Option<TokenTree>>()?.is_some_and(|token| !ends_item(&token)) {}
        }
        Ok(found)
    };
    find.parse2(items).ok().flatten()
}

/// Puts an `impl` block in a scope where [`refuse_if_marked`] does not compile.
pub fn mark(block: &TokenStream) -> TokenStream {
    code! {
        const _: () = {
            const __retry_outside_block: ::core::primitive::u8 = 0;
            #block
        };
    }
}

/// A statement for a function that was handed no block's options. It does nothing at run time, and
/// needs the `__retry` that the rest of the body imports.
pub fn refuse_if_marked() -> TokenStream {
    code!({
        let __retry_outside_block = __retry::outside_block(0);
    })
}
