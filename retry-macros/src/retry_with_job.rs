//! Shares options between a `#[retry]` and a `#[job]` on the same function. The attribute that
//! expands first edits the options of both.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, FnArg, Meta, Signature};

use crate::tokens::{is_ident, is_punct};

/// A marker at the start of a `#[retry]`'s options. The name of the job's handle follows it.
const HANDLE: &str = "__handle";

/// The options of each attribute of this name.
pub fn options_of<'a>(
    attributes: &'a mut [Attribute],
    name: &str,
) -> impl Iterator<Item = &'a mut TokenStream> {
    let is_named =
        move |it: &&mut Attribute| it.path().segments.last().is_some_and(|it| it.ident == name);
    attributes.iter_mut().filter(is_named).filter_map(|attribute| {
        if let Meta::Path(path) = &attribute.meta {
            attribute.meta = syn::parse_quote!(#path());
        }
        match &mut attribute.meta {
            Meta::List(list) => Some(&mut list.tokens),
            _ => None,
        }
    })
}

/// Passes `redact` and the job's handle between the two lists of options. An explicit `redact` is
/// never overridden.
pub fn exchange(of_retry: &mut TokenStream, of_job: &mut TokenStream, signature: &Signature) {
    match (redacts(of_retry), redacts(of_job)) {
        // Otherwise the job would store the error text that `#[retry(redact)]` hides.
        (Some(true), None) => *of_job = quote!(redact, #of_job),
        // Only the job can mask its `#[secret]` arguments in an error's text, so `#[retry]` must
        // hide the whole text.
        (None, _) if has_secrets(signature) => *of_retry = quote!(redact, #of_retry),
        _ => {}
    }
    if let Some(Some(name @ TokenTree::Ident(_))) = find(of_job, "handle") {
        *of_retry = quote!(__handle #name #of_retry);
    }
}

/// Removes the name of the job's handle from the options of a `#[retry]`.
pub fn take_handle(of_retry: &mut TokenStream) -> Option<Ident> {
    let mut tokens = of_retry.clone().into_iter();
    tokens.next().filter(|first| is_ident(first, HANDLE))?;
    let TokenTree::Ident(name) = tokens.next()? else { return None };
    *of_retry = tokens.collect();
    Some(name)
}

fn has_secrets(signature: &Signature) -> bool {
    let is_secret = |attribute: &Attribute| attribute.path().is_ident("secret");
    signature
        .inputs
        .iter()
        .any(|it| matches!(it, FnArg::Typed(it) if it.attrs.iter().any(is_secret)))
}

fn redacts(options: &TokenStream) -> Option<bool> {
    find(options, "redact").map(|value| value.is_none_or(|value| is_ident(&value, "true")))
}

/// The option with this name, and its value if it has one.
#[expect(clippy::option_option, reason = "an option may be written with no value")]
fn find(options: &TokenStream, name: &str) -> Option<Option<TokenTree>> {
    let tokens: Vec<TokenTree> = options.clone().into_iter().collect();
    tokens.split(|token| is_punct(token, ',')).find_map(|option| match option {
        [key] if is_ident(key, name) => Some(None),
        [key, _, value] if is_ident(key, name) => {
            Some(crate::tokens::leaves(value.clone().into()).pop())
        }
        _ => None,
    })
}
