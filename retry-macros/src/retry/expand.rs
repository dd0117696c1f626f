//! The retry loop. An option that is not written adds no code to it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use retry_grammar::Curve;
use syn::ext::IdentExt;

use super::arguments::Arguments;
use super::body::Body;
use super::output::Output;
use crate::function::Function;
use crate::options::answers::{Stage, run_stage};
use crate::options::value::{BackoffValue, DurationValue};
use crate::options::{Options, span_of, value_of};
use crate::tokens::code;

pub(super) struct Loop<'a> {
    pub options: &'a Options,
    pub body: &'a Body,
    pub arguments: &'a Arguments,
    pub output: Output,
    /// An expression of type `&Rules`.
    pub rules: TokenStream,
}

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
) -> TokenStream {
    let output = Output::of(&function.signature, body.is_returned_future);
    let retry_loop = Loop { options, body, arguments, output, rules: rules_reference(options) };
    let statements = body.around(&retry_loop.statements());

    let krate = value_of(&options.krate).map_or(code!(::retry_core), |path| quote!(#path));
    let name = format!("::{}", function.signature.ident.unraw());
    let name = code!(__retry::concat!(__retry::module_path!(), #name));
    let rules = options.rules(&name, body.is_async, code!(__retry::Policy::new()));
    // A constant takes no room in a future.
    let rules = if options.rules_are_constant() {
        code!(const __RETRY_RULES: &__retry::Rules = &#rules;)
    } else {
        code!(let __rules = #rules;)
    };
    let timeout = value_of(&options.timeout).map(DurationValue::optional).into_iter();
    let require_clock = span_of(&options.timeout).or(span_of(&options.reset_after));
    let require_clock = require_clock.map(|span| code!(@span=> __retry::require_clock(());));
    code! {
        use #krate::__private as __retry;
        #require_clock
        #rules
        #(let __timeout = #timeout;)*
        #statements
    }
}

pub fn rules_reference(options: &Options) -> TokenStream {
    if options.rules_are_constant() { code!(__RETRY_RULES) } else { code!(&__rules) }
}

/// Whether a count is all that the call has to remember. It keeps a future 12 bytes smaller.
pub(super) fn counts_only(options: &Options) -> bool {
    let is_stateless = match value_of(&options.backoff) {
        Some(BackoffValue::Text(_, schedule)) => !matches!(schedule.curve, Curve::Decorrelated(_)),
        Some(BackoffValue::Expression(_)) => false,
        None => options.policy.is_none(),
    };
    is_stateless && options.decide.is_none()
}

/// Whether the call can have a deadline or a `reset_after`.
pub(super) fn is_timed(options: &Options) -> bool {
    options.deadline.is_some() || options.policy.is_some() || options.reset_after.is_some()
}

impl Loop<'_> {
    fn statements(&self) -> TokenStream {
        let Arguments {
            before_loop, before_attempt, before_retry, before_wait, after_wait, ..
        } = self.arguments;
        let (options, rules) = (self.options, &self.rules);
        let memory = if counts_only(options) { code!(u32) } else { code!(Progress) };
        let timing = if is_timed(options) { code!(__retry::Stopwatch) } else { code!(()) };
        let bind_attempt =
            value_of(&options.attempt).map(|name| code!(let #name = __call.attempt(#rules);));
        let (attempt, return_success) = (self.attempt(), self.return_success());
        let (after_failure, wait) = (self.after_failure(), self.wait());
        code! {
            let mut __call = __retry::Call::<__retry::#memory, #timing>::start(#rules);
            #before_loop
            loop {
                let __wait = {
                    #before_attempt
                    #bind_attempt
                    #attempt
                    let __error = #return_success;
                    let __wait = #after_failure;
                    #before_retry
                    __wait
                };
                #before_wait
                #wait;
                #after_wait
            }
        }
    }

    /// Returns from the function on success. Otherwise its value is the error, if there is one.
    fn return_success(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let tell_engine =
            run_stage(&code!(__call.succeed(#rules)), &options.answers(Stage::Succeeded));
        let succeed = code!({ #tell_engine; return __outcome; });
        let on_value = match value_of(&options.until) {
            Some(until) => {
                let is_good = until.call(&["__value"], &code!(::core::primitive::bool));
                code!(__retry::Ok(__value) => if #is_good #succeed else { __retry::None })
            }
            None => code!(__retry::Ok(_) => #succeed),
        };
        let split = if options.until.is_some() && options.needing_result().is_none() {
            code!(__retry::probe(&__outcome).__split(&__outcome))
        } else {
            let split = self.split();
            code!(@self.result_span()=> #split(&__outcome))
        };
        code!(match #split { #on_value, __retry::Err(__error) => __error })
    }

    /// The function that tells success from failure, and checks the return type.
    pub(super) fn split(&self) -> TokenStream {
        match self.options.needing_result() {
            Some(span) => code!(@span=> __retry::split_result),
            None => code!(@self.output.span=> __retry::split),
        }
    }

    /// Every check that the function returns a `Result` points here, so that they fail as one.
    pub(super) fn result_span(&self) -> Span {
        self.options.needing_result().unwrap_or(self.output.span)
    }
}
