//! The two places where the loop spends time: an attempt and a wait.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::expand::Loop;
use crate::options::answers::{Stage, run_stage};
use crate::options::hook::{Hook, typed_async};
use crate::options::value_of;
use crate::tokens::code;

impl Loop<'_> {
    /// Statements that run one attempt and bind `__outcome`. With an option that can abort, they
    /// also bind `__aborted`, and with a breaker, `__permit`.
    ///
    /// ```text
    /// let __outcome = once(|| -> Output { body });    // or: async { body }.await
    /// ```
    pub(super) fn attempt(&self) -> TokenStream {
        let Self { options, arguments, rules, .. } = self;
        let (reborrows, after_attempt) = (&arguments.reborrows, &arguments.after_attempt);
        let (output, block) = (&self.output.ty, &self.body.attempt);
        let future = || typed_async(output, reborrows, block, block.span());
        let run = || {
            if self.body.is_async {
                let future = future();
                return code!(#future.await);
            }
            // With the body's span, rustc's errors name the variables that it captures.
            let closure = quote::quote_spanned!(block.span_open()=> || -> #output #block);
            code!({ #reborrows __retry::once(#closure) })
        };
        let Some(span) = options.aborting() else {
            // Nothing can refuse the attempt, so the engine is told of it only to time it.
            let admit = options.reset_after.as_ref().map(|_| self.admit()).into_iter();
            let run = run();
            return code!(#(let _ = #admit;)* let mut __outcome = #run; #after_attempt);
        };

        let ran = if options.timeout.is_some() {
            let sleep =
                value_of(&options.sleep).map_or(code!(__retry::AsyncWait::timer), Hook::as_sleep);
            let future = future();
            code!({
                let __limit = __call.time_limit(#rules, __timeout);
                let __interruption = __retry::pin!(__retry::expire(__limit, #sleep));
                let __work = __retry::pin!(#future);
                let __race = __retry::Race { work: __work, interruption: __interruption };
                __race.await.ok_or(__retry::Aborted::TimedOut)
            })
        } else {
            let run = run();
            code!(__retry::Ok(#run))
        };
        let permit = options.breaker.as_ref().map(
            |_| code!(let mut __permit = <__retry::Permit as ::core::default::Default>::default();),
        );
        let admit = self.admit();
        let error = value_of(&options.aborted)
            .map_or(code!(@span=> __retry::from_aborted(__aborted)), |hook| {
                hook.call(&["__aborted"], &code!(_))
            });
        let failed = code!(@self.result_span()=> {
            let __outcome: #output = __retry::with_error(#error);
            __outcome
        });
        code! {
            #permit
            let __admitted = #admit;
            let __ran = match __admitted {
                __retry::Ok(()) => #ran,
                __retry::Err(__refused) => __retry::Err(__refused),
            };
            #after_attempt
            let (mut __outcome, __aborted) = match __ran {
                __retry::Ok(__outcome) => (__outcome, __retry::None),
                __retry::Err(__aborted) => (#failed, __retry::Some(__aborted)),
            };
        }
    }

    /// An expression of type `Result<(), Aborted>`.
    fn admit(&self) -> TokenStream {
        let rules = &self.rules;
        run_stage(&code!(__call.admit(#rules)), &self.options.answers(Stage::Admission))
    }

    /// An expression that lets the variable `__wait` pass.
    pub(super) fn wait(&self) -> TokenStream {
        let sleep = value_of(&self.options.sleep);
        let span = sleep.map_or(proc_macro2::Span::call_site(), Spanned::span);
        let sleep = sleep.map(Hook::as_sleep);
        // Through a tuple, so that a value that is no token gets one error and not two.
        let cancelled = value_of(&self.options.cancel).zip(self.options.is_cancelled()).map(
            |(token, is_cancelled)| code!(@token.span()=> (#is_cancelled, &(#token)).1.cancelled()),
        );

        if !self.body.is_async {
            return match (sleep, cancelled) {
                (Some(sleep), _) => code!(@span=> __retry::block_with(__wait, #sleep)),
                (None, Some(cancelled)) => code!(__retry::block_unless(__wait, #cancelled)),
                (None, None) => code!(__retry::block(__wait)),
            };
        }
        let timer = sleep.map_or(
            code!(__retry::wait(__wait)),
            |sleep| code!(@span=> __retry::wait_with(__wait, #sleep)),
        );
        match cancelled {
            Some(cancelled) => code!(__retry::wait_unless(#timer, #cancelled).await),
            None => code!(#timer.await),
        }
    }
}
