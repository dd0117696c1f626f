//! Shares options between a `#[retry]` and a `#[job]` on the same function.
//!
//! A macro cannot tell what another attribute is, as `use … as` may have renamed it. So a `#[job]`
//! that expands first leaves a marker, and other attributes are recognised by their options.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, FnArg, Meta, Signature};

use crate::function::Function;
use crate::tokens::{is_ident, is_punct};

/// The attribute that a `#[job]` leaves on its function, for a `#[retry]` that has yet to expand.
#[cfg(feature = "job")]
pub fn marker(krate: &TokenStream, handle: Option<&Ident>, has_secrets: bool) -> Option<Attribute> {
    let (handle, secrets) =
        (handle.map(|it| quote!(handle = #it,)), has_secrets.then(|| quote!(secrets)));
    (handle.is_some() || has_secrets)
        .then(|| syn::parse_quote!(#[#krate::__private::under_job(#handle #secrets)]))
}

/// For a `#[job]`: takes on the `redact` of a `#[retry]` below it.
#[cfg(feature = "job")]
pub fn learn_of_retry(of_job: &mut TokenStream, function: &Function) {
    for list in function.attributes.iter().filter_map(|it| it.meta.require_list().ok()) {
        pass_on_redact(&list.tokens, of_job);
    }
}

/// For a `#[retry]`: exchanges `redact` with a `#[job]` above or below it, and returns the name of
/// that job's handle.
pub fn learn_of_job(of_retry: &mut TokenStream, function: &mut Function) -> Option<Ident> {
    if !cfg!(feature = "job") {
        return None;
    }
    let (mut handle, mut needs_redact) = (None, has_secrets(&function.signature));
    for attribute in &mut function.attributes {
        let is_named = |name| attribute.path().segments.last().is_some_and(|it| it.ident == name);
        let (is_job, is_marker) = (is_named("job"), is_named("under_job"));
        if let (Meta::Path(path), true) = (&attribute.meta, is_job) {
            attribute.meta = syn::parse_quote!(#path());
        }
        let Meta::List(list) = &mut attribute.meta else { continue };
        let own_handle = match find(&list.tokens, "handle") {
            Some(Some(TokenTree::Ident(name))) => Some(name),
            _ => None,
        };
        if is_marker {
            needs_redact |= find(&list.tokens, "secrets").is_some();
        } else if is_job || own_handle.is_some() {
            pass_on_redact(of_retry, &mut list.tokens);
        }
        handle = handle.or(own_handle);
    }
    // Only the job can mask its `#[secret]` arguments in an error's text, so `#[retry]` must hide
    // the whole text.
    if needs_redact && redacts(of_retry).is_none() {
        *of_retry = quote!(redact, #of_retry);
    }
    handle
}

/// Otherwise the job would store the error text that `#[retry(redact)]` hides. An explicit `redact`
/// of the job's is never overridden.
fn pass_on_redact(of_retry: &TokenStream, of_job: &mut TokenStream) {
    if (redacts(of_retry), redacts(of_job)) == (Some(true), None) {
        *of_job = quote!(redact, #of_job);
    }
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
