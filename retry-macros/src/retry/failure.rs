//! The part of the loop between a failed attempt and the wait.

use proc_macro2::TokenStream;

use super::expand::{Loop, counts_only, is_timed};
use crate::options::answers::{Stage, run_stage};
use crate::options::hook::Hook;
use crate::options::value_of;
use crate::tokens::code;

impl Loop<'_> {
    /// An expression about `__error: Option<&E>`. It returns from the function if the call is over,
    /// and otherwise its value is the wait.
    pub(super) fn after_failure(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let lens = if self.output.has_borrowed_dyn_error {
            code!(__retry::Blind)
        } else {
            code!(__probe.__lens())
        };
        let lens = options.checked_lens(lens);
        let printer = if options.redact.is_some() {
            code!(__retry::redacted)
        } else {
            code!(__probe.__printer())
        };
        let (mut answers, filter) = (options.answers(Stage::Failed), options.filter());

        if answers.len() == usize::from(filter.is_some()) && self.needs_only_the_wait() {
            let split = self.split();
            let filter = filter
                .map_or(code!(__retry::any_error), |test| code!(|__error, __lens, __wanted| #test));
            return code!({
                let __probe = __retry::probe_error(__error);
                match __call.fail_plain(#rules, (&__outcome, #split), #lens, #printer, #filter) {
                    __retry::Some(__wait) => __wait,
                    __retry::None => return __outcome,
                }
            });
        }

        answers.push(code! {
            __retry::Question::Report => __stage.report(__error.map_or(__retry::Text::None, #printer)),
        });
        let made_from = options.aborting().map(|_| code!(.made_from(__aborted)));
        let mut failure = options.examine();
        if options.classify_ok.is_some() {
            failure = code!(match __classed { __retry::Some(__failure) => __failure, __retry::None => #failure });
        }
        if let Some(made_from) = made_from {
            failure = code!((#failure) #made_from);
        }
        let mut drop_other = None;
        if options.hedge.is_some() {
            failure = code!(__attempts.as_mut().weigh(#failure));
            drop_other = Some(code!(__attempts.as_mut().abandon();));
        }
        let verdict = run_stage(&code!(__call.fail(#rules, __failure)), &answers);
        let last = self.last_result();
        let on_give_up = value_of(&options.on_give_up)
            .map(Hook::notify)
            .map(|call| code!({ let __event = &__call.give_up_event(#rules, __error, __reason); #call; }));
        code!({
            let __probe = __retry::probe_error(__error);
            let __lens = #lens;
            let mut __error = __error;
            let __failure = #failure;
            let __verdict = #verdict;
            match __verdict {
                __retry::Ok(__wait) => __wait,
                __retry::Err(__reason) => { #drop_other #on_give_up return #last; }
            }
        })
    }

    /// Whether `fail_plain` has all it needs, and can run the filter as a closure.
    fn needs_only_the_wait(&self) -> bool {
        let options = self.options;
        counts_only(options)
            && !is_timed(options)
            && options.aborting().is_none()
            && !options.judges_values()
            && options.classify.is_none()
            && options.fallback.is_none()
            && value_of(&options.when).and_then(Hook::async_keyword).is_none()
    }

    /// What a call that has failed for good returns.
    fn last_result(&self) -> TokenStream {
        value_of(&self.options.fallback).map_or(code!(__outcome), |fallback| {
            let replacement = fallback.call(&["__error"], &self.output.ty);
            let error_of = code!(@self.result_span()=> __retry::error_of(__outcome));
            code!(match #error_of {
                __retry::Ok(__error) => #replacement,
                __retry::Err(__rejected) => __rejected,
            })
        })
    }
}
