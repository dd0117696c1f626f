//! The part of the loop between a failed attempt and the wait.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::retry_loop::Loop;
use crate::options::hook::Hook;
use crate::options::value_of;
use crate::tokens::code;

impl Loop<'_> {
    /// An expression that handles the failure in `__error: Option<&E>`. It returns from the
    /// function if the call is over, and otherwise its value is the wait.
    pub(super) fn after_failure(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let bind_lens = self.bind_lens();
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
            failure = code!(__attempts.as_mut().merge_with_other_attempt(#failure));
            drop_other = Some(code!(__attempts.as_mut().abandon();));
        }
        let without_error = match options.catch_panics {
            Some(_) => code!(__retry::panic_text(&__outcome)),
            None => code!(__retry::Text::None),
        };
        let verdict =
            options.verdict(rules, &code!(__error.map_or(#without_error, __probe.__printer())));
        let (failed, last) =
            (self.unless_disturbed(code!(__call.fail(#rules, __failure))), self.last_result());
        let on_give_up = value_of(&options.on_give_up)
            .map(Hook::notify)
            .map(|call| code!({ let __event = &__call.give_up_event(#rules, __error, __reason); #call; }));
        code!({
            let __probe = __retry::probe_error(__error);
            #bind_lens
            let mut __error = __error;
            let __failure = #failure;
            let mut __failed = #failed;
            let __verdict = #verdict;
            match __verdict {
                __retry::Ok(__wait) => __wait,
                __retry::Err(__reason) => { #drop_other #on_give_up return #last; }
            }
        })
    }

    /// Statements that bind `__lens`, the way to look into the error of `__probe`.
    pub(super) fn bind_lens(&self) -> TokenStream {
        self.options.bind_lens(if self.output.has_borrowed_dyn_error {
            code!(__retry::Blind)
        } else {
            code!(__probe.__lens())
        })
    }

    /// A statement that gives the next attempt its argument, out of this one's error.
    pub(super) fn take_back(&self) -> Option<TokenStream> {
        let (hook, slot) =
            (&value_of(&self.options.take_back)?.hook, self.arguments.taken_back.as_ref()?);
        let error = code!(@self.result_span()=> __retry::retried_error(__outcome));
        let argument = hook.call(&["__error"], &code!(_));
        Some(code!(@hook.span()=> let __error = #error; #slot = #argument;))
    }

    /// What a call that has failed for good returns.
    fn last_result(&self) -> TokenStream {
        let output = self.options.output(self.result_span());
        value_of(&self.options.fallback).map_or(output.clone(), |fallback| {
            let replacement = fallback.call(&["__error"], &self.output.ty);
            let error_of = code!(@self.result_span()=> __retry::error_of(#output));
            code!(match #error_of {
                __retry::Ok(__error) => #replacement,
                __retry::Err(__rejected) => __rejected,
            })
        })
    }
}
