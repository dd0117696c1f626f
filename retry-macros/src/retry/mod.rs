//! `#[retry]`: parse, validate, expand.

mod arguments;
mod attempt;
mod bindings;
mod block;
mod body;
mod expand;
mod failure;
mod hedge;
mod lints;
mod macro_calls;
mod output;
mod plain;
mod retry_loop;
mod validate;
mod watch;

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::Result;

use crate::function::Function;
use crate::options::Options;
use crate::retry_with_job;
use crate::tokens::{is_ident, is_punct};

/// Whether a test's recording can count, fail and disturb the attempts.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Unwatched,
    Watched,
}

pub fn rewrite(options: TokenStream, item: &TokenStream, mode: Mode) -> TokenStream {
    let rewritten = match block::Header::of(item) {
        Some(header) => block::pass_on(&options, &header, item),
        None => try_rewrite(options.clone(), item.clone(), mode),
    };
    rewritten.unwrap_or_else(|error| item_with_error(options, item, &error))
}

fn try_rewrite(mut options: TokenStream, item: TokenStream, mode: Mode) -> Result<TokenStream> {
    let mut function = Function::parse(item, "retry")?;
    let has_defaults = block::has_defaults(&options);
    // A job is a free function, so a method that has its block's defaults is not one.
    let job_handle =
        if has_defaults { None } else { retry_with_job::learn_of_job(&mut options, &mut function) };
    let options = Options { job_handle, ..block::options_of_method(options)? };
    let mut body = body::Body::find(&function)?;
    validate::check(&function, &body, &options)?;
    let arguments = arguments::Arguments::plan(&mut function.signature, &mut body, &options)?;
    lints::prevent_new_warnings(&mut function, &arguments.rebound, arguments.has_hidden_mut);
    let statements = expand::statements(&function, &body, &arguments, &options, mode);
    let may_miss_defaults = !has_defaults && options.no_defaults.is_none();
    let check = may_miss_defaults.then(macro_calls::refuse_if_marked);
    Ok(function.with_body(&quote!(#check #statements)))
}

/// Emits the original item with the error, so that its callers get no further errors.
pub fn item_with_error(
    options: TokenStream,
    item: &TokenStream,
    error: &syn::Error,
) -> TokenStream {
    let error = error.to_compile_error();
    // The body may use the name that `attempt = name` or `handle = name` would have bound.
    let options: Vec<TokenTree> = options.into_iter().collect();
    let names = options.windows(3).filter_map(|option| match option {
        [key, equals, TokenTree::Ident(name)]
            if (is_ident(key, "attempt") || is_ident(key, "handle")) && is_punct(equals, '=') =>
        {
            syn::parse2::<syn::Ident>(quote!(#name)).ok()
        }
        _ => None,
    });
    match (&names.collect::<Vec<_>>()[..], Function::parse(item.clone(), "retry")) {
        ([name, others @ ..], Ok(function)) => {
            let statements = function.body.stream();
            function.with_body(&quote!(let #name = #error; #(let #others = #name;)* #statements))
        }
        _ => quote!(#error #item),
    }
}
