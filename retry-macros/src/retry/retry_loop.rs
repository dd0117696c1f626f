//! The retry loop. An option that is not written adds no code to it.

use proc_macro2::{Span, TokenStream};
use retry_grammar::Curve;

use super::Mode;
use super::arguments::Arguments;
use super::body::Body;
use super::output::Output;
use crate::options::hook::Hook;
use crate::options::value::BackoffValue;
use crate::options::{Fact, Options, value_of};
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

/// Whether the call needs to store only its count of failures. That makes its future 12 bytes
/// smaller.
pub(super) fn counts_only(options: &Options) -> bool {
    let is_stateless = match value_of(&options.backoff) {
        Some(BackoffValue::Text(_, schedule)) => !matches!(schedule.curve, Curve::Decorrelated(_)),
        Some(BackoffValue::Expression(_)) => false,
        None => options.policy.is_none(),
    };
    is_stateless && !options.has(Fact::NeedsProgress)
}

impl Loop<'_> {
    pub(super) fn statements(&self) -> TokenStream {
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

    /// The span of every check that the function returns a `Result`. They share it so that rustc
    /// reports one error.
    pub(super) fn result_span(&self) -> Span {
        self.options.needing_result().unwrap_or(self.output.span)
    }
}
