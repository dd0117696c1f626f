//! The code for `hedge`, which starts a second attempt while the first is still running.

use proc_macro2::TokenStream;

use super::retry_loop::Loop;
use crate::options::hook::typed_statements;
use crate::options::value_of;
use crate::tokens::code;

impl Loop<'_> {
    /// An expression for the output of the next attempt to end. The other attempt may still be
    /// running in `__attempts`.
    ///
    /// ```text
    /// loop {
    ///     if /* none is running and it is admitted, or one is slow and may be hedged */ {
    ///         let arg = arg.clone();
    ///         __attempts.start(async move { body }, delay, permits);
    ///     }
    ///     if let Some(ended) = __attempts.next().await { break ended }
    /// }
    /// ```
    pub(super) fn hedged_attempt(&self) -> TokenStream {
        let (options, rules, block) = (self.options, &self.rules, &self.body.attempt);
        let statements = typed_statements(&self.output.ty, &TokenStream::new(), block);
        let mut future =
            self.around_future(quote::quote_spanned!(block.span()=> async move { #statements }));
        let mut refuse = None;
        if options.aborting().is_some() {
            future = self.limited(&future);
            refuse = Some(code!(if let __retry::Err(__refused) = __admitted {
                break __retry::Err(__refused);
            }));
        }
        let (admit, copies) = (self.admit(), &self.arguments.copies);
        let scope = options.cancellable_scope(rules);
        let bind = value_of(&options.attempt).map(|name| code!(let #name = __attempt;));
        let delay = self.alarm(&code!(__delay));
        code!({
            let mut __is_slow = false;
            loop {
                let mut __hedge_permit = __retry::Permit::new();
                let __start = if __is_slow {
                    __call.hedge(#scope, &mut __hedge_permit)
                } else if __attempts.is_running() {
                    __retry::None
                } else {
                    let __admitted = #admit;
                    #refuse
                    __retry::Some(__call.attempt(#rules))
                };
                if let __retry::Some(__attempt) = __start {
                    let __alarm = #delay;
                    let __future = { #bind #copies #future };
                    __attempts.as_mut().start(__future, __alarm, [&mut __permit, &mut __hedge_permit]);
                }
                match __attempts.as_mut().next(&mut __permit).await {
                    __retry::Some(__ran) => break __ran,
                    __retry::None => __is_slow = true,
                }
            }
        })
    }
}
