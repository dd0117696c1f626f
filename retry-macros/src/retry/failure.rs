//! The part of the loop between a failed attempt and the wait.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::expand::{Loop, counts_only};
use crate::options::hook::Hook;
use crate::options::{Options, value_of};
use crate::tokens::code;

impl Loop<'_> {
    /// An expression about `error: Option<&E>`. It returns from the function if the call is over,
    /// and otherwise its value is the wait.
    pub(super) fn after_failure(&self) -> TokenStream {
        if let Some(call) = self.in_one_call() {
            return call;
        }
        let (decide, act) = (self.decide(), self.act_on_verdict());
        if !counts_only(self.options) {
            return code!({ #decide #act });
        }
        code!({
            let mut progress = __retry::Progress::after(failures);
            #decide
            let wait = #act;
            failures = progress.failures;
            wait
        })
    }

    /// Without hooks, guards or a clock, one cold function does it all. That spares the success
    /// path registers, and the build time.
    fn in_one_call(&self) -> Option<TokenStream> {
        let Options { when, on_retry, before_retry, on_give_up, fallback, budget, .. } =
            self.options;
        let is_plain = counts_only(self.options)
            && !self.is_timed()
            && self.options.aborting().is_none()
            && budget.is_none()
            && self.options.until.is_none()
            && [on_retry, before_retry, on_give_up, fallback].iter().all(|hook| hook.is_none())
            && value_of(when).and_then(Hook::async_keyword).is_none();
        if !is_plain {
            return None;
        }
        let (rules, split) = (&self.rules, self.split());
        let (lens, printer) = (self.lens(&code!(probe)), self.printer(&code!(probe)));
        let filter = self
            .options
            .filter()
            .map_or(code!(__retry::any_error), |test| code!(|error, lens, failure| #test));
        Some(code!({
            let probe = __retry::probe_error(error);
            failures = __retry::count_failure(failures);
            match __retry::wait_after(failures, #rules, (&outcome, #split), #lens, #printer, #filter) {
                __retry::Some(wait) => wait,
                __retry::None => return outcome,
            }
        }))
    }

    fn lens(&self, probe: &TokenStream) -> TokenStream {
        if self.output.has_borrowed_dyn_error {
            code!(__retry::Blind)
        } else {
            code!(#probe.__lens())
        }
    }

    fn printer(&self, probe: &TokenStream) -> TokenStream {
        if self.options.redact.is_some() {
            code!(__retry::redacted)
        } else {
            code!(#probe.__printer())
        }
    }

    /// Statements that bind `verdict`.
    fn decide(&self) -> TokenStream {
        let (options, rules, elapsed) = (self.options, &self.rules, self.elapsed());
        let reset = options
            .reset_after
            .as_ref()
            .map(|_| code!(watch.reset_if_healthy(#rules, &mut progress);));
        let lens = self.lens(&code!(__retry::probe(error)));
        let aborted = options.aborting().map(|_| code!(aborted));
        let judge = options.judge(&lens, aborted.as_ref(), &self.attempt_of(&code!(progress)));
        let budget = value_of(&options.budget).map(|budget| {
            code!(@budget.span()=> verdict = __retry::withdraw(__retry::budget(&(#budget)), &failure, verdict);)
        });
        let breaker = value_of(&options.breaker).map(|breaker| {
            code!(@breaker.span()=> verdict = __retry::record_failure(__retry::breaker(&(#breaker)), ticket, &failure, verdict);)
        });
        code! {
            #reset
            let mut verdict = {
                let failure = match error {
                    __retry::Some(error) => #judge,
                    __retry::None => __retry::Failure::PLAIN,
                };
                let mut verdict = progress.step(#rules, &failure, #elapsed);
                #budget
                #breaker
                verdict
            };
        }
    }

    /// Runs the hooks, and returns from the function if the verdict is to stop. Otherwise its
    /// value is the wait.
    fn act_on_verdict(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let repair = self.repair();
        let printer = self.printer(&code!(__retry::probe_error(error)));
        let notify = |hook, event: TokenStream| {
            let call = value_of::<Hook>(hook)?.notify();
            Some(code!({ let event = &#event; #call; }))
        };
        let on_retry = notify(&options.on_retry, code!(progress.retry_event(#rules, error, wait)));
        let on_give_up = notify(&options.on_give_up, code!(progress.give_up_event(error, reason)));
        let last = value_of(&options.fallback).map_or(code!(outcome), |fallback| {
            let replacement = fallback.call(&["error"], &self.output.ty);
            let error_of = code!(@self.result_span()=> __retry::error_of(outcome));
            code!(match #error_of { __retry::Ok(error) => #replacement, __retry::Err(rejected) => rejected })
        });

        let act = code!({
            #repair
            progress.report(#rules, &verdict, error.map_or(__retry::Text::None, #printer));
            match verdict {
                __retry::Ok(wait) => { #on_retry wait }
                __retry::Err(reason) => { #on_give_up return #last; }
            }
        });
        // A retry that the token will refuse is neither prepared nor announced.
        match self.is_cancelled() {
            Some(is_cancelled) => {
                code!(if verdict.is_ok() && #is_cancelled { __retry::Duration::ZERO } else #act)
            }
            None => act,
        }
    }

    /// Runs `before_retry`, which may change `verdict`, `outcome` and so `error`.
    fn repair(&self) -> Option<TokenStream> {
        let hook = value_of(&self.options.before_retry)?;
        let call = hook.call(&["error"], &code!(__retry::Result<(), _>));
        let rules = &self.rules;
        let recheck = self.is_timed().then(|| code!(verdict = watch.recheck(#rules, verdict);));
        let replace = code!(@self.result_span()=> outcome = __retry::with_error(error););
        let split = code!(@self.result_span()=> __retry::split_result(&outcome));
        Some(code! {
            if let (true, __retry::Some(error)) = (verdict.is_ok(), error) {
                let repaired = __retry::repaired(__retry::probe(error), #call);
                match repaired {
                    __retry::Ok(()) => { #recheck }
                    __retry::Err(error) => {
                        #replace
                        verdict = __retry::Err(__retry::StopReason::Stopped);
                    }
                }
            }
            let error = #split.err().flatten();
        })
    }
}
