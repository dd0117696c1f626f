//! Rejects the functions that cannot be retried. Once this and `Arguments::plan` have passed,
//! expansion cannot fail.

use quote::ToTokens;
use syn::{Error, Result, Type};

use super::body::Body;
use super::output;
use crate::function::Function;
use crate::options::{Fact, Options};
use crate::tokens::{bare_type, is_ident, is_punct, leaves, mentions};

pub fn check(function: &Function, body: &Body, options: &Options) -> Result<()> {
    let signature = &function.signature;
    if let Some(keyword) = signature.constness {
        return Err(Error::new(keyword.span, "a `const fn` cannot wait or retry; remove `const`"));
    }
    if let Some(attribute) = function.attributes.iter().find(|a| a.path().is_ident("track_caller"))
    {
        let message = "`#[track_caller]` cannot reach into a retried body; keep it on a function that calls this one";
        return Err(Error::new_spanned(attribute, message));
    }
    let handle = options.job_handle.as_ref().filter(|it| mentions(function.body.stream(), it));
    if let Some((hedge, handle)) = options.hedge.as_ref().zip(handle) {
        let message = format!(
            "two attempts at once cannot share the handle `{handle}`; move `hedge` to a function that this one calls"
        );
        return Err(Error::new(hedge.key.span(), message));
    }
    check_output(function, body, options)?;
    if body.is_async { Ok(()) } else { options.check_blocking(", or use `deadline`") }
}

fn check_output(function: &Function, body: &Body, options: &Options) -> Result<()> {
    let signature = &function.signature;
    let cannot_fail = "this function cannot fail, so there is nothing to retry; return a `Result`, an `Option` or a `bool` (to retry a panic, add `catch_panics`)";
    let takes_any_type = options.has(Fact::JudgesValues) || options.catch_panics.is_some();
    let Some(output) = output::declared(signature) else {
        return if takes_any_type {
            Ok(())
        } else {
            Err(Error::new(signature.ident.span(), cannot_fail))
        };
    };
    let is_unit = matches!(bare_type(output), Type::Tuple(tuple) if tuple.elems.is_empty());
    let is_never = matches!(bare_type(output), Type::Never(_));
    if is_never && takes_any_type {
        let message = "a retried function cannot return `!`; return `std::convert::Infallible`";
        return Err(Error::new_spanned(output, message));
    }
    if is_never || (is_unit && !takes_any_type) {
        return Err(Error::new_spanned(output, cannot_fail));
    }
    if !body.is_async && output::is_future(output) {
        let message = "`#[retry]` cannot see where this future is made; make this an `async fn`, or end the body with `async move { … }` or `Box::pin(async move { … })`";
        return Err(Error::new_spanned(output, message));
    }

    // With no lifetime of its own, a returned `&mut` can only come from an argument.
    let tokens = leaves(output.to_token_stream());
    let takes_fn = tokens
        .iter()
        .any(|token| ["fn", "Fn", "FnMut", "FnOnce"].iter().any(|f| is_ident(token, f)));
    match tokens.windows(2).find(|pair| is_punct(&pair[0], '&') && is_ident(&pair[1], "mut")) {
        Some(borrow) if !takes_fn => Err(Error::new_spanned(
            borrow.iter().cloned().collect::<proc_macro2::TokenStream>(),
            "a retry loop cannot return a mutable borrow of an argument; retry a function that returns an index or an owned value, and borrow afterwards",
        )),
        _ => Ok(()),
    }
}
