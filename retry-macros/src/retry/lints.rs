//! Keeps the user's lint attributes in force when an argument is bound again for each attempt.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Attribute, FnArg, Meta};

use crate::function::Function;
use crate::tokens::{contains_ident, is_ident, replace};

const LEVELS: &[&str] = &["allow", "expect", "warn", "deny", "forbid"];

/// Lints that may stop firing on an argument once the loop uses it.
const ARGUMENT_LINTS: &[&str] = &[
    "unused",
    "unused_variables",
    "unused_assignments",
    "needless_pass_by_value",
    "needless_pass_by_ref_mut",
    "boxed_local",
];

/// The argument's `#[cfg]` and lint attributes, which the generated statements that use it need
/// too.
pub fn for_statements(attributes: &[Attribute]) -> Vec<Attribute> {
    let needed = attributes.iter().filter(|a| a.path().is_ident("cfg") || sets_a_level(a));
    needed
        .cloned()
        .map(|mut attribute| {
            expect_to_allow(&mut attribute);
            attribute
        })
        .collect()
}

/// `rebound` and `has_hidden_mut` are the fields of `Arguments` with those names.
pub fn prevent_new_warnings(function: &mut Function, rebound: &[Ident], has_hidden_mut: bool) {
    if has_hidden_mut {
        function.attributes.push(syn::parse_quote!(#[allow(unused_mut)]));
    }
    relax_expectations(function, rebound);
}

/// An `expect` about one of the `rebound` arguments could go unfulfilled.
fn relax_expectations(function: &mut Function, rebound: &[Ident]) {
    if rebound.is_empty() {
        return;
    }
    let on_function = function.attributes.iter_mut().chain(&mut function.inner_attributes);
    on_function.filter(|attribute| names_any(attribute, ARGUMENT_LINTS)).for_each(expect_to_allow);
    for argument in &mut function.signature.inputs {
        let (pattern, attributes) = match argument {
            FnArg::Typed(typed) => (typed.pat.to_token_stream(), &mut typed.attrs),
            FnArg::Receiver(receiver) => {
                (receiver.self_token.to_token_stream(), &mut receiver.attrs)
            }
        };
        if rebound.iter().any(|name| contains_ident(pattern.clone(), &name.to_string())) {
            attributes.iter_mut().for_each(expect_to_allow);
        }
    }
}

fn sets_a_level(attribute: &Attribute) -> bool {
    LEVELS.iter().any(|level| attribute.path().is_ident(level))
        || attribute.path().is_ident("cfg_attr") && names_any(attribute, LEVELS)
}

fn names_any(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| contains_ident(attribute.meta.to_token_stream(), name))
}

/// Turns `expect` into `allow`, inside `cfg_attr` too.
fn expect_to_allow(attribute: &mut Attribute) {
    if sets_a_level(attribute) {
        let relaxed: TokenStream = replace(attribute.meta.to_token_stream(), &mut |token| {
            is_ident(token, "expect").then(|| {
                Ident::new("allow", crate::tokens::generated_at(token.span())).into_token_stream()
            })
        });
        if let Ok(meta) = syn::parse2::<Meta>(relaxed) {
            attribute.meta = meta;
        }
    }
}
