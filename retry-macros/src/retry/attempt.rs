//! The two places where the loop spends time: an attempt and a wait.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::expand::Loop;
use crate::options::hook::{Hook, typed_async};
use crate::options::value_of;
use crate::tokens::code;

impl Loop<'_> {
    /// Statements that run one attempt and bind `outcome`. With an option that can abort, they
    /// also bind `aborted`, and with a breaker, `ticket`.
    ///
    /// ```text
    /// let outcome = once(|| -> Output { body });    // or: async { body }.await
    /// ```
    pub(super) fn attempt(&self) -> TokenStream {
        let Self { options, arguments, rules, .. } = self;
        let (reborrows, after_attempt) = (&arguments.reborrows, &arguments.after_attempt);
        let (output, block) = (&self.output.ty, &self.body.attempt);
        let begin = options.reset_after.as_ref().map(|_| code!(watch.begin_attempt(#rules);));
        let future = typed_async(output, reborrows, block, block.span());
        // With the body's span, rustc's errors name the variables that it captures.
        let closure = quote::quote_spanned!(block.span_open()=> || -> #output #block);
        let run = if self.body.is_async {
            code!(#future.await)
        } else {
            code!({ #reborrows __retry::once(#closure) })
        };
        let Some(span) = options.aborting() else {
            return code!(let mut outcome = { #begin #run }; #after_attempt);
        };

        let mut ran = if options.timeout.is_some() {
            let sleep =
                value_of(&options.sleep).map_or(code!(__retry::AsyncWait::timer), Hook::as_sleep);
            let limit = if self.is_timed() {
                code!(watch.cut_at_deadline(#rules, timeout))
            } else {
                code!(timeout)
            };
            code!({
                #begin
                let interruption = __retry::pin!(__retry::expire(#limit, #sleep));
                let work = __retry::pin!(#future);
                __retry::Race { work, interruption }.await.ok_or(__retry::Aborted::TimedOut)
            })
        } else {
            code!({ #begin __retry::Ok(#run) })
        };
        let ticket = options.breaker.as_ref().map(|_| code!(let mut ticket = __retry::None;));
        if let Some(breaker) = value_of(&options.breaker) {
            let clock = self.clock();
            let admit =
                code!(@breaker.span()=> __retry::admit(__retry::breaker(&(#breaker)), #clock));
            ran = code!({
                let admitted = #admit;
                match admitted {
                    __retry::Ok(granted) => { ticket = __retry::Some(granted); #ran }
                    __retry::Err(refused) => __retry::Err(refused),
                }
            });
        }
        if let Some(is_cancelled) = self.is_cancelled() {
            ran = code!(if #is_cancelled { __retry::Err(__retry::Aborted::Cancelled) } else #ran);
        }

        let error = value_of(&options.aborted)
            .map_or(code!(@span=> __retry::from_aborted(aborted)), |hook| {
                hook.call(&["aborted"], &code!(_))
            });
        let failed = code!(@self.result_span()=> { let outcome: #output = __retry::with_error(#error); outcome });
        code! {
            #ticket
            let ran = #ran;
            #after_attempt
            let (mut outcome, aborted) = match ran {
                __retry::Ok(outcome) => (outcome, __retry::None),
                __retry::Err(aborted) => (#failed, __retry::Some(aborted)),
            };
        }
    }

    /// Any token with `is_cancelled()` and `cancelled()` will do, so tokio-util's needs no feature.
    pub(super) fn is_cancelled(&self) -> Option<TokenStream> {
        value_of(&self.options.cancel).map(|token| code!(@token.span()=> (#token).is_cancelled()))
    }

    /// An expression that lets the variable `wait` pass.
    pub(super) fn wait(&self) -> TokenStream {
        let sleep = value_of(&self.options.sleep);
        let span = sleep.map_or(proc_macro2::Span::call_site(), Spanned::span);
        let sleep = sleep.map(Hook::as_sleep);
        // Through a tuple, so that a value that is no token gets one error and not two.
        let cancelled = value_of(&self.options.cancel).zip(self.is_cancelled()).map(
            |(token, is_cancelled)| code!(@token.span()=> (#is_cancelled, &(#token)).1.cancelled()),
        );

        if !self.body.is_async {
            return match (sleep, cancelled) {
                (Some(sleep), _) => code!(@span=> __retry::block_with(wait, #sleep)),
                (None, Some(cancelled)) => code!(__retry::block_unless(wait, #cancelled)),
                (None, None) => code!(__retry::block(wait)),
            };
        }
        let timer = sleep.map_or(
            code!(__retry::wait(wait)),
            |sleep| code!(@span=> __retry::wait_with(wait, #sleep)),
        );
        match cancelled {
            Some(cancelled) => code!(__retry::wait_unless(#timer, #cancelled).await),
            None => code!(#timer.await),
        }
    }
}
