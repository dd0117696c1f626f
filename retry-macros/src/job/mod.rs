//! `#[job]`: parse, validate, expand.

mod expand;
mod parse;
mod values;

use proc_macro2::TokenStream;
use quote::quote;

use crate::function::Function;
use crate::retry::item_with_error;
use crate::retry_with_job;
use parse::{Argument, JobOptions};

pub fn rewrite(options: &TokenStream, item: &TokenStream) -> TokenStream {
    let mut function = match Function::parse(item.clone(), "job") {
        Ok(function) => function,
        Err(error) => return item_with_error(options.clone(), item, &error),
    };
    let mut options = options.clone();
    retry_with_job::learn_of_retry(&mut options, &function);
    let arguments = Argument::take_from(&mut function.signature);
    let fail = |error| {
        let plain = function.with_body(&function.body.stream());
        item_with_error(options.clone(), &plain, &error)
    };
    let arguments = match arguments {
        Ok(arguments) => arguments,
        Err(error) => return fail(error),
    };
    match JobOptions::parse(options.clone(), &function.signature, &arguments) {
        Ok(options) => {
            let function_item = expand::function(&function, &arguments, &options);
            let job = expand::job(&function, &arguments, &options);
            quote!(#function_item #job)
        }
        // Emit the job's type too, so that code which uses it gets no further errors.
        Err(error) => {
            let function_item = fail(error);
            let job = expand::job(&function, &arguments, &JobOptions::default());
            quote!(#function_item #job)
        }
    }
}

pub fn begin_with(statements: &TokenStream, item: TokenStream) -> TokenStream {
    let Ok(function) = Function::parse(item.clone(), "job") else { return item };
    let body = function.body.stream();
    function.with_body(&quote!(#statements #body))
}
