//! The retry loop. An option that is not written adds no code to it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use retry_grammar::Curve;
use syn::ext::IdentExt;

use super::arguments::Arguments;
use super::body::Body;
use super::output::Output;
use super::{Mode, watch};
use crate::function::Function;
use crate::options::hook::Hook;
use crate::options::value::{BackoffValue, DurationValue, Place};
use crate::options::{Fact, Options, span_of, value_of};
use crate::tokens::code;

pub(super) struct Loop<'a> {
    pub options: &'a Options,
    pub body: &'a Body,
    pub arguments: &'a Arguments,
    pub output: Output,
    pub mode: Mode,
    /// An expression of type `&Rules`.
    pub rules: TokenStream,
    /// An expression of type `Rules`.
    pub rules_value: TokenStream,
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
        rules: rules_reference(options),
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
    let require_places = places.filter_map(Place::require_not_const);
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
    is_stateless && !options.has(Fact::NeedsProgress)
}

impl Loop<'_> {
    fn statements(&self) -> TokenStream {
        let Arguments {
            before_loop, before_attempt, before_retry, before_wait, after_wait, ..
        } = self.arguments;
        let (options, rules) = (self.options, &self.rules);
        let memory = if counts_only(options) { code!(u32) } else { code!(Progress) };
        let timing =
            if options.has(Fact::NeedsStopwatch) { code!(__retry::Stopwatch) } else { code!(()) };
        let (call, return_success, after_failure) = if self.is_plain() {
            (code!(__retry::plain_call()), TokenStream::new(), self.settle_plainly())
        } else {
            let call = code!(__retry::Call::<__retry::#memory, #timing>::start(#rules));
            (call, self.return_success(), self.after_failure())
        };
        let (attempt, mut wait) = (self.attempt(), self.wait());
        let mut state = TokenStream::new();
        if options.hedge.is_some() {
            state.extend(code!(let mut __attempts = __retry::pin!(__retry::Attempts::none());));
            wait = code!(if !__attempts.is_running() { #wait; });
        }
        let keep_error = value_of(&options.aborted).filter(|hook| hook.takes_two()).map(|_| {
            let (output, span) = (&self.output.ty, self.result_span());
            state.extend(code!(@span=> let mut __previous = __retry::previous::<#output>();));
            let keep =
                code!(@span=> __previous.keep(__retry::error_of(__outcome).ok(), __aborted););
            if options.catch_panics.is_some() {
                code!(if let __retry::Ok(__outcome) = __outcome { #keep })
            } else {
                keep
            }
        });
        let take_back = self.take_back();
        let drop_follow_ups =
            options.job_handle.as_ref().map(|handle| code!(#handle.__attempt_failed();));
        code! {
            let mut __call = #call;
            #state
            #before_loop
            loop {
                let __wait = {
                    #before_attempt
                    #attempt
                    #return_success
                    #drop_follow_ups
                    let __wait = #after_failure;
                    #keep_error
                    #before_retry
                    #take_back
                    __wait
                };
                #before_wait
                #wait;
                #after_wait
            }
        }
    }

    /// Statements that return from the function on success. Otherwise they bind `__error`, if there is
    /// one, and with `classify_ok`, `__classed: Option<Failure>`.
    fn return_success(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let drop_other =
            options.hedge.as_ref().map(|_| code!(__attempts.as_mut().succeeded(#rules);));
        let (scope, permit) = (options.scope(rules), options.permit());
        let tell_engine = code!(__call.succeed(#scope, #permit));
        let on_success = value_of(&options.on_success).map(Hook::notify);
        let on_success =
            on_success.map(|call| code!({ let __event = &__call.success_event(#rules); #call; }));
        let output = options.output(Span::call_site());
        let succeed = code!({ #drop_other #tell_engine; #on_success return #output; });
        let mut on_value = self.unless_answer_is_lost(succeed);
        if let Some(until) = value_of(&options.until) {
            let is_good = until.call(&["__value"], &code!(::core::primitive::bool));
            on_value = code!(if #is_good #on_value else { __retry::None });
        }
        let mut declare = None;
        if let Some(classify) = value_of(&options.classify_ok) {
            let classification = classify.classify("__value");
            declare = Some(code!(let mut __classed = __retry::None;));
            on_value = code!({
                __classed = __retry::Failure::of_value(#classification);
                if __classed.is_some() { __retry::None } else { #on_value }
            });
        }
        let takes_any_type = options.needing_result().is_none();
        let split = options.split_outcome(self.result_span(), |output| {
            if takes_any_type && options.has(Fact::JudgesValues) {
                code!(__retry::probe(#output).__split(#output))
            } else if takes_any_type && options.catch_panics.is_some() {
                code!(__retry::probe(#output).__split_any(#output))
            } else {
                let split = self.split();
                code!(@self.result_span()=> #split(#output))
            }
        });
        code! {
            #declare
            let __error = match #split { __retry::Ok(__value) => #on_value, __retry::Err(__error) => __error };
        }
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
