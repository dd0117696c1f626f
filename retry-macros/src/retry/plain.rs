//! The two short expansions of a plain function: one whose only state is its count of failures, and
//! whose only hook is a filter.

use proc_macro2::TokenStream;

use super::retry_loop::{Loop, counts_only};
use crate::options::hook::Hook;
use crate::options::{Fact, value_of};
use crate::tokens::code;

impl Loop<'_> {
    pub(super) fn is_plain(&self) -> bool {
        let options = self.options;
        options.all_are(Fact::Plain)
            && options.job_handle.is_none()
            && counts_only(options)
            && value_of(&options.when).and_then(Hook::async_keyword).is_none()
    }

    /// The whole function as one call, if its body can be a closure that the library calls again.
    ///
    /// ```text
    /// retry_blocking(move || -> Output { body }, split, describe, block)
    /// ```
    pub(super) fn as_one_call(&self) -> Option<TokenStream> {
        let Self { options, arguments, .. } = self;
        if !(arguments.fit_in_a_closure && self.is_plain() && options.attempt.is_none()) {
            return None;
        }
        let (output, block) = (&self.output.ty, &self.body.attempt);
        let body = if arguments.reborrows.is_empty() {
            quote::quote_spanned!(block.span_open()=> move || -> #output #block)
        } else {
            let run = self.call_body(|closure| code!(__retry::once(#closure)));
            code!(move || #run)
        };
        let sleep = options.sleep.as_ref().map_or(code!(__retry::block), |_| {
            let wait = self.wait();
            code!(|__wait| #wait)
        });
        let (before, split, describe) = (&arguments.before_loop, self.split(), self.describe());
        let arguments = code!(#body, #split, #describe, #sleep);
        Some(if self.is_watched() {
            let (rules, injector) = (&self.rules, super::watch::injector());
            code!(#before __retry::test::retry_blocking(#arguments, #rules, #injector))
        } else {
            code!(#before __retry::retry_blocking(#arguments))
        })
    }

    /// An expression that handles `__outcome`. It returns from the function if the call is over,
    /// and otherwise its value is the wait.
    pub(super) fn settle_plainly(&self) -> TokenStream {
        let (split, describe) = (self.split(), self.describe());
        let (arguments, rules) = (code!(&__outcome, #split, #describe), &self.rules);
        let settle = if self.is_watched() {
            code!(settle_watched(#arguments, #rules))
        } else {
            code!(settle(#arguments))
        };
        code!(match __call.#settle {
            __retry::Some(__wait) => __wait,
            __retry::None => return __outcome,
        })
    }

    /// The closure that gives the library this function's `Particulars`.
    fn describe(&self) -> TokenStream {
        let (rules, bind_lens) = (&self.rules_value, self.bind_lens());
        let allows_retry = self.options.filter().map_or(code!(true), |test| {
            code!(match __to_filter {
                __retry::Some((__error, __wanted)) => #test,
                _ => true,
            })
        });
        code!(|__to_filter| {
            let __probe = __retry::probe_filtered(__to_filter);
            #bind_lens
            (#rules, __lens, __probe.__printer(), #allows_retry)
        })
    }
}
