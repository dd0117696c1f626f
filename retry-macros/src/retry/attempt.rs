//! The code for one attempt and for one wait.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::retry_loop::Loop;
use crate::options::hook::{Hook, typed_async};
use crate::options::{Fact, value_of};
use crate::tokens::code;

impl Loop<'_> {
    /// Statements that run one attempt and bind `__outcome`. With an option that can abort, they
    /// also bind `__aborted`, and with a guard, `__permit`.
    ///
    /// ```text
    /// let __outcome = once(|| -> Output { body });    // or: async { body }.await
    /// ```
    pub(super) fn attempt(&self) -> TokenStream {
        let Self { options, arguments, rules, .. } = self;
        let (note_end, restore) = (self.note_end(), &arguments.after_attempt);
        let after_attempt = code!(#note_end #restore);
        let permit = options
            .has(Fact::NeedsPermit)
            .then(|| code!(let mut __permit = __retry::Permit::new();));
        let bind =
            value_of(&options.attempt).map(|name| code!(let #name = __call.attempt(#rules);));
        let Some(span) = options.aborting() else {
            if options.hedge.is_some() {
                let ran = self.hedged_attempt();
                return code!(#permit let mut __outcome = #ran; #note_end);
            }
            // Nothing can refuse the attempt, so `admit` is called only to time it for
            // `reset_after`.
            let admit = options.reset_after.as_ref().map(|_| self.admit()).into_iter();
            let run = self.run();
            return code!(#bind #(let _ = #admit;)* let mut __outcome = #run; #after_attempt);
        };

        let ran = if options.hedge.is_some() {
            let ran = self.hedged_attempt();
            code!(let __ran = #ran;)
        } else {
            let run = if self.can_be_cut() {
                let limited = self.limited(&self.future());
                code!(#limited.await)
            } else {
                let run = self.run();
                code!(__retry::Ok(#run))
            };
            let admit = self.admit();
            // Hooks may use the attempt too.
            code! {
                let __admitted = #admit;
                #bind
                let __ran = match __admitted {
                    __retry::Ok(_) => #run,
                    __retry::Err(__refused) => __retry::Err(__refused),
                };
            }
        };
        let error = match value_of(&options.aborted) {
            Some(hook) if hook.takes_two() => {
                let call = hook.call(&["__aborted", "__earlier"], &code!(_));
                code!({ let __earlier = __previous.take(); #call })
            }
            Some(hook) => hook.call(&["__aborted"], &code!(_)),
            None => code!(@span=> __retry::from_aborted(__aborted)),
        };
        let output = &self.output.ty;
        let failed = code!(@self.result_span()=> {
            let __outcome: #output = __retry::with_error(#error);
            __outcome
        });
        let failed = options.as_outcome(failed);
        code! {
            #permit
            #ran
            #after_attempt
            let (mut __outcome, __aborted) = match __ran {
                __retry::Ok(__outcome) => (__outcome, __retry::None),
                __retry::Err(__aborted) => (#failed, __retry::Some(__aborted)),
            };
        }
    }

    fn future(&self) -> TokenStream {
        let block = &self.body.attempt;
        self.around_future(typed_async(
            &self.output.ty,
            &self.arguments.reborrows,
            block,
            block.span(),
        ))
    }

    /// Wraps an attempt's future for `test-util` and `catch_panics`.
    pub(super) fn around_future(&self, future: TokenStream) -> TokenStream {
        let future = self.watch_future(future);
        if self.options.catch_panics.is_some() { code!(__retry::catching(#future)) } else { future }
    }

    /// An expression for the `__outcome` of one attempt.
    fn run(&self) -> TokenStream {
        if self.body.is_async {
            let future = self.future();
            return code!(#future.await);
        }
        let call = self.call_body(|closure| self.call_once(closure));
        if self.options.catch_panics.is_some() { code!(__retry::catch(|| #call)) } else { call }
    }

    /// An expression that runs a sync body. `call` calls the closure that holds it.
    pub(super) fn call_body(&self, call: impl FnOnce(&TokenStream) -> TokenStream) -> TokenStream {
        let (reborrows, output, block) =
            (&self.arguments.reborrows, &self.output.ty, &self.body.attempt);
        // With the body's span, rustc's errors name the variables that it captures.
        let closure = quote::quote_spanned!(block.span_open()=> || -> #output #block);
        let call = call(&closure);
        code!({ #reborrows #call })
    }

    fn can_be_cut(&self) -> bool {
        self.body.is_async && (self.options.timeout.is_some() || self.options.profile.is_some())
    }

    /// A future of `Result<Output, Aborted>`.
    pub(super) fn limited(&self, future: &TokenStream) -> TokenStream {
        let rules = &self.rules;
        let alarm = self.alarm(&code!(__call.time_limit(#rules)));
        code!((__retry::Limited { alarm: #alarm, work: #future }))
    }

    /// A future that ends after `time`, an `Option<Duration>`.
    pub(super) fn alarm(&self, time: &TokenStream) -> TokenStream {
        value_of(&self.options.sleep).map(Hook::as_sleep).map_or(
            code!(__retry::Alarm::new(#time)),
            |sleep| code!(__retry::expire(#time, #sleep)),
        )
    }

    /// An expression of type `Result<_, Aborted>`, which waits for a turn if there can be a throttle.
    pub(super) fn admit(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let (scope, permit) = (options.cancellable_scope(rules), options.permit());
        let admit = code!(__call.admit(#scope, #permit));
        if options.throttle.is_none() && options.profile.is_none() {
            return admit;
        }
        let wait = self.wait();
        code!(loop {
            let __admitted = #admit;
            let __retry::Ok(__retry::Some(__wait)) = __admitted else { break __admitted };
            #wait;
        })
    }

    /// An expression that waits for the duration in the variable `__wait`.
    pub(super) fn wait(&self) -> TokenStream {
        let sleep = value_of(&self.options.sleep);
        let span = sleep.map_or(proc_macro2::Span::call_site(), Spanned::span);
        let sleep = sleep.map(Hook::as_sleep);
        // Go through a tuple, so that a value which is not a cancel token gets one error and not
        // two.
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
