//! Carries the `redact` of a `#[retry]` over to the `#[job]` on the same function, which would otherwise
//! store the text that was to be left out. Whichever of the two is written first does it.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Meta};

use crate::tokens::{is_ident, is_punct};

/// The options of the attribute of this name, if there is one.
pub fn options_of<'a>(attributes: &'a mut [Attribute], name: &str) -> Option<&'a mut TokenStream> {
    let is_named =
        |it: &&mut Attribute| it.path().segments.last().is_some_and(|it| it.ident == name);
    let attribute = attributes.iter_mut().find(is_named)?;
    if let Meta::Path(path) = &attribute.meta {
        attribute.meta = syn::parse_quote!(#path());
    }
    match &mut attribute.meta {
        Meta::List(list) => Some(&mut list.tokens),
        _ => None,
    }
}

/// A job's own `redact` stands.
pub fn pass_on(of_retry: &TokenStream, of_job: &mut TokenStream) {
    if let (Some(true), None) = (setting(of_retry), setting(of_job)) {
        *of_job = quote::quote!(redact, #of_job);
    }
}

fn setting(options: &TokenStream) -> Option<bool> {
    let tokens: Vec<TokenTree> = options.clone().into_iter().collect();
    tokens.split(|token| is_punct(token, ',')).find_map(|option| match option {
        [key] if is_ident(key, "redact") => Some(true),
        [key, _, value] if is_ident(key, "redact") => Some(is_ident(value, "true")),
        _ => None,
    })
}
