//! The new body of a retried function: compile-time checks, the rules, and then the loop.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::arguments::Arguments;
use super::body::Body;
use super::output::Output;
use super::retry_loop::Loop;
use super::{Mode, watch};
use crate::function::Function;
use crate::options::value::{DurationValue, PlaceExpr};
use crate::options::{Fact, Options, span_of, value_of};
use crate::tokens::code;

/// ```text
/// use retry_core::__private as __retry;
/// const __RETRY_RULES: &Rules = &Rules::new(…);
/// let mut __call = Call::start(rules);
/// loop {
///     let __wait = {
///         let __outcome = /* one attempt, if the engine admits it */;
///         let __error = /* on success, tell the engine and return */;
///         match /* tell the engine of the failure, and answer its questions */ {
///             Ok(wait) => wait,
///             Err(reason) => return __outcome,
///         }
///     };  // the failure is dropped here, so it need not be `Send`
///     /* wait */
/// }
/// ```
pub fn statements(
    function: &Function,
    body: &Body,
    arguments: &Arguments,
    options: &Options,
    mode: Mode,
) -> TokenStream {
    let krate = value_of(&options.krate).map_or(code!(::retry_core), |path| quote!(#path));
    let name = format!("::{}", function.signature.ident.unraw());
    let name = code!(__retry::concat!(__retry::module_path!(), #name));
    let mut rules = options.rules(&name, body.is_async, code!(__retry::Policy::new()));
    rules.extend(watch::needing_real_errors(options, mode));
    let is_constant = options.rules_are_constant();
    let retry_loop = Loop {
        options,
        body,
        arguments,
        mode,
        output: Output::of(&function.signature, body.is_returned_future),
        rules: options.rules_reference(),
        rules_value: if is_constant { rules.clone() } else { code!(__rules) },
    };
    let statements =
        body.around(&retry_loop.as_one_call().unwrap_or_else(|| retry_loop.statements()));

    // A constant takes no room in a future.
    let rules = if is_constant {
        let is_used = !retry_loop.is_plain()
            || options.attempt.is_some()
            || arguments.reads_rules
            || retry_loop.is_watched();
        is_used.then(|| code!(const __RETRY_RULES: &__retry::Rules = &#rules;))
    } else {
        Some(code!(let __rules = #rules;))
    };
    let delay = value_of(&options.hedge).map(DurationValue::optional).into_iter();
    let places = [&options.profile, &options.throttle].into_iter().filter_map(value_of);
    let require_places = places.filter_map(PlaceExpr::require_not_const);
    let require_clock = options.key_with(Fact::NeedsClock);
    let require_clock = require_clock.map(|span| code!(@span=> __retry::require_clock(());));
    let require_unwinding =
        span_of(&options.catch_panics).map(|span| code!(@span=> __retry::require_unwinding(());));
    code! {
        use #krate::__private as __retry;
        #require_clock
        #require_unwinding
        #(#require_places)*
        #rules
        #(let __delay = #delay;)*
        #statements
    }
}
